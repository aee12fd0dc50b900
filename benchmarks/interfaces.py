"""CPU time and memory of each public call and command, on simulated studies of two sizes.

Run `python -m benchmarks.interfaces` on Linux. Each first call is made in a new
process that has imported the models and holds the call's inputs. A slow call is not repeated.
`Compiled` counts the functions that numba compiled: once its cache is filled, there should be none.
"""

import argparse
import multiprocessing
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.interface_calls import COMMANDS, DEMO, SIZES, STATEMENTS

_WORKER = "benchmarks.interface_worker"
_MEASURES = ("first, s", "again, s", "MB")
_NOT_CONVERGED_EXIT_CODE = 3


def _call_in_new_process(function: str, *arguments: Any) -> Any:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([_WORKER])
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_call_worker_function, function, *arguments).result()


def _call_worker_function(function: str, *arguments: Any) -> Any:
    # Not imported at the top: a command's peak memory starts from that of this process.
    return getattr(import_module(_WORKER), function)(*arguments)


def _measure_command(directory: Path, command: str) -> tuple[float, None, float, int]:
    program, *arguments = shlex.split(command)
    if "--out" in arguments:
        arguments.append("--overwrite")
    module = ["-m", "ppl_models"] * (program == "ppl-models")
    with (directory / "output.txt").open("w") as output:
        run = subprocess.Popen(
            [sys.executable, *module, *arguments], cwd=directory, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(run.pid, 0)
    run.returncode = os.waitstatus_to_exitcode(status)
    if run.returncode not in (0, _NOT_CONVERGED_EXIT_CODE):
        raise RuntimeError(f"{command} failed:\n{(directory / 'output.txt').read_text()}")
    return usage.ru_utime + usage.ru_stime, None, usage.ru_maxrss / 1000, 0


def _measure_row(call: str, directories: dict[str, Path]) -> list[str]:
    cells, compiled = [f"`{call}`"], 0
    for size, directory in directories.items():
        if call == DEMO and size != "small":  # the demo simulates its own study
            cells += [""] * len(_MEASURES)
            continue
        first, repeated, peak, count = (
            _measure_command(directory, call)
            if call in COMMANDS
            else _call_in_new_process("measure_statement", directory, size, call)
        )
        cells += [f"{first:.2f}", "" if repeated is None else f"{repeated:.2f}", f"{peak:.0f}"]
        compiled += count
    return [*cells, "" if call in COMMANDS else str(compiled)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--directory", type=Path, help="keep the inputs and the fits here")
    parser.add_argument("--only", default="", help="a pattern; needs the --directory of a full run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(options.directory or temporary).resolve()
        directories = {size: root / size for size in options.sizes}
        for size, directory in directories.items():
            if not directory.exists():
                directory.mkdir(parents=True)
                _call_in_new_process("write_inputs", directory, size)
            print("{}: {:,} people x {} choices; a survey of {:,}".format(size, *SIZES[size]))
        measures = [f"{size}: {measure}" for size in directories for measure in _MEASURES]
        print(f"\n| Call | {' | '.join(measures)} | Compiled |\n{'|---' * (len(measures) + 2)}|")
        for call in filter(re.compile(options.only).search, [*STATEMENTS, *COMMANDS]):
            print(f"| {' | '.join(_measure_row(call, directories))} |", flush=True)


if __name__ == "__main__":
    main()
