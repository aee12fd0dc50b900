"""Run chains as external processes."""

import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def run_processes(
    commands: Sequence[Sequence[str]], directory: Path
) -> Iterator[Callable[[], None]]:
    """Run `commands` concurrently. Yield a function that raises if any process has exited."""
    with ExitStack() as stack:
        logs = {}
        for index, command in enumerate(commands):
            path = directory / f"{index}.log"
            log = stack.enter_context(path.open("w"))
            process = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
            logs[process] = path

        def raise_if_exited() -> None:
            for process, path in logs.items():
                if process.poll() is not None:
                    raise RuntimeError(f"A chain stopped early:\n{path.read_text()[-2000:]}")

        yield raise_if_exited
