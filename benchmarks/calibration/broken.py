"""Show that the check can fail: run a study on a copy of the package with a wrong ratio."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.calibration.ranks import Ranks

NAME, TITLE = "broken", "CPT without a Jacobian"
_STUDY = "cpt"
_FILE, _LINE_END = "ppl_models/choice/sampler/transport.py", "# the Jacobian"


def copy_without_jacobian(directory: Path) -> None:
    for package in ("ppl_models", "custom_ops", "benchmarks"):
        shutil.copytree(Path(__file__).parents[2] / package, directory / package)
    lines = (directory / _FILE).read_text("utf-8").splitlines(keepends=True)
    remaining_lines = [line for line in lines if not line.rstrip().endswith(_LINE_END)]
    if len(remaining_lines) != len(lines) - 1:
        raise LookupError(f"{_FILE} must have exactly one line that ends in {_LINE_END!r}.")
    (directory / _FILE).write_text("".join(remaining_lines), "utf-8")


def run_study(replications: int, *, seed: int, cores: int) -> Ranks:
    with tempfile.TemporaryDirectory() as directory:
        copy_without_jacobian(copy := Path(directory))
        options = {"studies": _STUDY, "replications": replications, "seed": seed, "cores": cores}
        command = [sys.executable, "-m", "benchmarks.calibration", "--out=."]
        command += [f"--{name}={value}" for name, value in options.items()]
        # `-m` imports from the working directory. A crash saves no ranks, so it cannot pass.
        subprocess.run(command, cwd=copy, stdout=subprocess.DEVNULL, check=False)
        return Ranks.load(copy / f"{_STUDY}.npz")
