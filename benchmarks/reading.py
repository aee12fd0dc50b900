"""CPU time and memory of reading and checking simulated choices, against `pandas.read_csv`.

Run `python -m benchmarks.reading`. Each measurement has a process of its own.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppl_models.readers.choices import read_choices

_PROBLEMS, _DRAWS, _REPEATS = 200, 10, 2
_SIZES = (100_000, 1_000_000)

type Study = tuple[pd.DataFrame, dict[str, Any]]


def _simulate_lotteries(count: int, rng: np.random.Generator, decimals: int) -> pd.DataFrame:
    p = rng.integers(1, 20, count) / 20
    high, low, sure = rng.uniform(-20, 40, (3, count)).round(decimals)
    columns = {"a_x1": high, "a_p1": p, "a_x2": low, "a_p2": (1 - p).round(2), "b_x1": sure}
    return pd.DataFrame(columns).assign(b_p1=1)


def _simulate_answers(rows: int, rng: np.random.Generator, repeats: int = 1) -> pd.DataFrame:
    person, trial = np.divmod(np.arange(rows) // repeats, _PROBLEMS)
    choice = rng.choice(["a", "b"], rows // repeats).repeat(repeats)
    return pd.DataFrame(
        {"person": np.char.add("s", person.astype(str)), "trial": trial, "choice": choice}
    )


def simulate_standard(rows: int, rng: np.random.Generator) -> Study:
    return _simulate_answers(rows, rng).join(_simulate_lotteries(_PROBLEMS, rng, 1), on="trial"), {}


def simulate_accept_reject(rows: int, rng: np.random.Generator) -> Study:
    gain, loss = rng.integers(5, 41, (2, rows))
    table = _simulate_answers(rows, rng).assign(
        gain=gain, loss=loss, time=rng.gamma(4, 0.4, rows).round(3)
    )
    table["choice"] = table["choice"].map({"a": "accept", "b": "reject"})
    gamble = {"a": [("gain", 0.5), ("loss", 0.5)], "b": 0, "losses": "loss"}
    return table, gamble | {"codes": {"a": "accept", "b": "reject"}}


def simulate_unique_lotteries(rows: int, rng: np.random.Generator) -> Study:
    return _simulate_answers(rows, rng).join(_simulate_lotteries(rows, rng, 2)), {}


def simulate_sampling_log(rows: int, rng: np.random.Generator) -> Study:
    draws = {"option": np.tile(["a", "b"], rows // 2), "payoff": rng.integers(0, 3, rows) * 2.5}
    layout = {"trial": "trial", "sampled": "option", "payoff": "payoff"}
    return _simulate_answers(rows, rng, _DRAWS).assign(**draws), layout


def _simulate_problem_table(rng: np.random.Generator) -> pd.DataFrame:
    return _simulate_lotteries(_PROBLEMS, rng, 1).rename_axis("problem").reset_index()


def simulate_joined(rows: int, rng: np.random.Generator) -> Study:
    table = _simulate_answers(rows, rng)
    order = rng.permuted(table["trial"].to_numpy().reshape(-1, _PROBLEMS), axis=1)
    return table.assign(problem=order.ravel()), {"lotteries": _simulate_problem_table(rng)}


def simulate_matrix(rows: int, rng: np.random.Generator) -> Study:
    table = pd.DataFrame(rng.integers(1, 3, (rows // _PROBLEMS, _PROBLEMS))).add_prefix("Q")
    layout = {"lotteries": _simulate_problem_table(rng), "choice": "Q*", "codes": {"a": 1, "b": 2}}
    return table.assign(person="s" + table.index.astype(str)), layout


def _get_peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def _write_study(study: Callable[..., Study], rows: int, path: Path) -> dict[str, Any]:
    table, layout = study(rows, np.random.default_rng(0))
    table.to_csv(path, index=False)
    table[: max(len(table) // 1000, 20)].to_csv(path.with_suffix(".start"), index=False)
    return layout


def _measure_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def _measure_reading(path: Path, layout: dict[str, Any]) -> dict[str, float]:
    read_choices(path.with_suffix(".start"), layout).check()  # finishes the imports
    before = _get_peak_megabytes()
    durations = [_measure_seconds(lambda: read_choices(path, layout).check())]
    memory = _get_peak_megabytes() - before
    durations += [
        _measure_seconds(lambda: read_choices(path, layout).check()) for _ in range(_REPEATS - 1)
    ]
    pandas = min(_measure_seconds(lambda: pd.read_csv(path)) for _ in range(_REPEATS))
    return {
        "read_csv, s": pandas,
        "ours, s": min(durations),
        "ratio": min(durations) / pandas,
        "MB": memory,
    }


def main() -> None:
    results = {}
    executor = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with executor, tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "choices.csv"
        for study in (
            simulate_standard,
            simulate_accept_reject,
            simulate_unique_lotteries,
            simulate_sampling_log,
            simulate_joined,
            simulate_matrix,
        ):
            for rows in _SIZES:
                layout = executor.submit(_write_study, study, rows, path).result()
                results[study.__name__, rows] = executor.submit(
                    _measure_reading, path, layout
                ).result()
    print(pd.DataFrame(results).T.round(2).to_string())


if __name__ == "__main__":
    main()
