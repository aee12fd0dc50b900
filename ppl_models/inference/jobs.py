"""Run many independent fits on any executor, and checkpoint each as it finishes."""

import hashlib
import json
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray
from tqdm import tqdm

import custom_ops
from ppl_models import errors
from ppl_models.errors import DataError
from ppl_models.inference.cancellation import set_cancel_event
from ppl_models.inference.checkpoints import (
    KEY_LENGTH,
    Arrays,
    CheckpointDirectory,
    DirectoryPath,
    read_checkpoint,
    write_checkpoint,
)
from ppl_models.inference.settings import Settings, resolve_seed
from ppl_models.inference.storage import get_library_versions


class Job(Protocol):
    """A fit whose result depends on nothing but its fields, which must pickle."""

    @property
    def key(self) -> str:
        """The checkpoint key, from `compute_job_key`."""

    def run(self) -> Arrays:
        """Return the result. Call `raise_if_cancelled` periodically."""


def compute_job_key(settings: Any, *data: NDArray[Any]) -> str:
    """Hash all that determines a result: JSON-serializable `settings`, `data` and the code."""
    layout = [(array.shape, array.dtype.str) for array in data]
    digest = hashlib.sha256(json.dumps([settings, layout, get_code_fingerprint()]).encode())
    for array in data:
        digest.update(array.tobytes())
    return digest.hexdigest()[:KEY_LENGTH]


@cache
def get_code_fingerprint() -> list[Any]:
    """Return the library versions and a hash of the source, which can change within a version."""
    packages = (Path(package.__file__ or "").parent for package in (errors, custom_ops))
    source = b"".join(file.read_bytes() for root in packages for file in sorted(root.rglob("*.py")))
    return [get_library_versions(), hashlib.sha256(source).hexdigest()]


def resolve_resumable_settings(
    seed: int | None, chains: int, max_sweeps: int, directory: DirectoryPath | None
) -> Settings:
    """Return the settings, with the seed stored in `directory` if `seed` is None."""
    # Validate first, so that invalid arguments create no directory.
    settings = Settings("sweep", 0, chains, None, max_sweeps)
    if seed is None and directory is not None:
        seed = CheckpointDirectory.from_path(directory).resolve_seed()
    return replace(settings, seed=resolve_seed(seed))


@dataclass(frozen=True)
class Runner:
    """The executor, checkpoint directory and progress bar of a set of jobs."""

    executor: Executor | None
    cores: int
    checkpoints: CheckpointDirectory | None
    bar: Any

    def run(self, jobs: Sequence[Job]) -> list[Arrays]:
        """Return each job's result, from its checkpoint if it has one."""
        # A key hashes the job's data, so it is computed only for a checkpoint.
        paths = [self.reserve_path(job.key, ".npz") if self.checkpoints else None for job in jobs]
        results = {
            index: arrays
            for index, path in enumerate(paths)
            if path and (arrays := read_checkpoint(path)) is not None
        }
        self.bar.update(len(results))
        running: dict[Future[Arrays], int] = {}
        with self._open_executor() as executor:
            try:
                for index, job in enumerate(jobs):
                    if index not in results:
                        running[executor.submit(job.run)] = index
                for future in as_completed(running):
                    index = running[future]
                    results[index] = future.result()
                    if path := paths[index]:
                        write_checkpoint(path, results[index])
                    self.bar.update()
            finally:
                for future in running:
                    future.cancel()
        return [results[index] for index in range(len(jobs))]

    def reserve_path(self, key: str, suffix: str) -> Path | None:
        """Return the checkpoint path for `key`, or None without a checkpoint directory."""
        return self.checkpoints.reserve_file(f"{key}{suffix}") if self.checkpoints else None

    @contextmanager
    def _open_executor(self) -> Iterator[Executor]:
        if self.executor:
            yield self.executor
            return
        # Threads, as for chains: they share compiled code, and a script needs no main guard.
        cancel_event = threading.Event()
        with ThreadPoolExecutor(
            self.cores, initializer=set_cancel_event, initargs=(cancel_event,)
        ) as threads:
            try:
                yield threads
            finally:
                cancel_event.set()


@contextmanager
def open_job_runner(
    title: str,
    total: int,
    *,
    executor: Executor | None,
    cores: int,
    checkpoints: DirectoryPath | None,
    progress: bool,
) -> Iterator[Runner]:
    if executor is not None and not isinstance(executor, Executor):
        raise DataError(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
            "For Dask, give client.get_executor()."
        )
    layout = "{desc} |{bar:16}| {n:,}/{total:,} fits, {elapsed}{postfix}"
    with tqdm(desc=title, total=total, bar_format=layout, disable=not progress) as bar:
        directory = None if checkpoints is None else CheckpointDirectory.from_path(checkpoints)
        yield Runner(executor, cores, directory, bar)
