"""model.stan under CmdStan, which the variable CMDSTAN locates."""

import hashlib
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers import BUILD
from benchmarks.peers.measure import CHAINS, MAX_DRAWS, NUTS_WARM_UP, Reader, get_target_accept
from benchmarks.peers.programs import run_processes
from benchmarks.peers.study import LKJ_ETA, Study


def build_executable() -> Path:
    source = Path(__file__).with_name("model.stan").read_bytes()
    program = BUILD / f"stan_{hashlib.sha256(source).hexdigest()[:12]}"
    if not program.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        program.with_suffix(".stan").write_bytes(source)
        options = ["STANCFLAGS=--O1", "CXXFLAGS_NO_RANGE_CHECKS=-DSTAN_NO_RANGE_CHECKS"]
        make = ["make", "--silent", "-C", os.environ["CMDSTAN"], *options, str(program)]
        subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
    return program


def build_stan_data(study: Study, *, centred: bool) -> dict[str, Any]:
    data = study.build_program_data()
    return data | {
        "mixture": int(study.is_mixture),
        "centred": int(centred),
        "first_trial": np.r_[1, 1 + np.bincount(study.arrays["person"]).cumsum()],
        "correlated": int(study.is_correlated),
        "cpt_count": len(study.class_parameters["cpt"]),
        "lkj_eta": LKJ_ETA,
    }


def build_initial_point(study: Study, start: dict[str, Any]) -> dict[str, Any]:
    factors = {
        f"{theory}_factor": np.eye(len(names))
        for theory, names in study.class_parameters.items()
        if study.is_correlated
    }
    people = {"share": [0.5] * study.is_mixture, "person_values": start["person_values"].T}
    return start | factors | people


def write_json(path: Path, values: dict[str, Any]) -> None:
    path.write_text(json.dumps(values, default=lambda array: array.tolist()))


@contextmanager
def start_sampling(study: Study, seed: int, *, centred: bool = False) -> Iterator[Reader]:
    rng, program = np.random.default_rng(seed), build_executable()
    columns = [
        f"{role}.{k + 1}" for role in ("mu", "sigma") for k in range(len(study.free_parameters))
    ]
    columns += [f"{t}_correlation.{i + 1}.{j + 1}" for t, i, j in study.correlation_pairs.values()]
    names = dict(zip(columns + ["share.1"] * study.is_mixture, study.population_names, strict=True))
    names |= {"n_leapfrog__": "work", "divergent__": "diverged"}
    with TemporaryDirectory() as temporary:
        directory, commands = Path(temporary), []
        write_json(directory / "data.json", build_stan_data(study, centred=centred))
        for c in range(CHAINS):
            write_json(
                directory / f"{c}.json",
                build_initial_point(study, study.draw_initial_values(rng, centred=centred)),
            )
            arguments = (
                f"id={c + 1} random seed={seed} data file=data.json init={c}.json "
                f"output file={c}.csv sample num_warmup={NUTS_WARM_UP} num_samples={MAX_DRAWS} "
                f"save_warmup=1 adapt delta={get_target_accept(mixture=study.is_mixture)}"
            )
            commands.append([str(program), *arguments.split()])
        files = [_GrowingCsv(directory / f"{c}.csv", names) for c in range(CHAINS)]
        with run_processes(commands, directory) as raise_if_exited:

            def read_chains() -> list[pd.DataFrame]:
                raise_if_exited()
                return [file.read_rows() for file in files]

            yield read_chains


class _GrowingCsv:
    def __init__(self, path: Path, names: dict[str, str]) -> None:
        path.touch()
        self._path, self._names, self._position = path, names, 0
        self._column_indices: list[int] = []
        self._rows: list[list[float]] = []

    def read_rows(self) -> pd.DataFrame:
        with self._path.open("rb") as file:
            file.seek(self._position)
            while (line := file.readline()).endswith(b"\n"):
                self._position += len(line)
                fields = line.decode().strip().split(",")
                if fields[0] == "lp__":
                    self._column_indices = [fields.index(name) for name in self._names]
                elif len(fields) > 1 and not line.startswith(b"#"):
                    self._rows.append([float(fields[index]) for index in self._column_indices])
        chain = pd.DataFrame(self._rows, columns=list(self._names.values()))
        return chain.assign(warm_up=chain.index < NUTS_WARM_UP)
