"""The directory in which `compare` and `recover` store each finished fit."""

import io
import os
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ppl_models.atomic_write import write_atomically
from ppl_models.errors import DataError
from ppl_models.inference.settings import resolve_seed
from ppl_models.inference.storage import is_saved_fit

type Arrays = dict[str, NDArray[Any]]
type DirectoryPath = str | os.PathLike[str]

KEY_LENGTH = 32
_SEED_FILE = "seed.txt"
_CHECKPOINT_NAME = re.compile(rf"[0-9a-f]{{{KEY_LENGTH}}}\.(npz|nc)|{re.escape(_SEED_FILE)}")
_ARRAY_COUNT_KEY = "number of arrays"  # a damaged zip file can list fewer arrays than it holds


@dataclass(frozen=True)
class CheckpointDirectory(os.PathLike[str]):
    """A directory path that records which of its files the current run uses."""

    path: Path
    _used_names: set[str] = field(default_factory=set)

    @classmethod
    def from_path(cls, path: DirectoryPath) -> Self:
        """Return `path` itself if it is an instance, so that its owner sees the record."""
        return path if isinstance(path, cls) else cls(Path(path).expanduser())

    def __fspath__(self) -> str:
        return str(self.path)

    def reserve_file(self, name: str) -> Path:
        """Return the path of the checkpoint `name`, and record it as used."""
        self._used_names.add(name)
        path = self.path / name
        if path.suffix == ".nc" and path.is_file() and not is_saved_fit(path):
            path.unlink()  # truncated, so `save` would refuse to replace it
        return path

    def resolve_seed(self) -> int:
        """Return the directory's seed, which is drawn and stored on first use."""
        path = self.reserve_file(_SEED_FILE)
        if not path.exists():
            write_atomically(path, b"%d\n" % resolve_seed(None))
        if not (digits := path.read_bytes().strip()).isdigit():
            raise DataError(f"{path} does not hold a seed. Give a seed, or delete that file.")
        return int(digits)

    def list_unused_files(self) -> list[Path]:
        """Return other runs' checkpoints, unless `path` links to a possibly shared directory."""
        if self.path.is_symlink() or not self.path.is_dir():
            return []
        return [
            file
            for file in self.path.iterdir()
            if _CHECKPOINT_NAME.fullmatch(file.name) and file.name not in self._used_names
        ]


def write_checkpoint(path: Path, arrays: Arrays) -> None:
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays, **{_ARRAY_COUNT_KEY: len(arrays)})
    write_atomically(path, content.getvalue())


def read_checkpoint(path: Path) -> Arrays | None:
    """Return None if the file is missing or damaged."""
    try:
        content = path.read_bytes()
        # NumPy stops reading where a header tells it to, and so can miss a wrong checksum.
        if zipfile.ZipFile(io.BytesIO(content)).testzip():
            return None
        arrays = dict(np.load(io.BytesIO(content)))
        return arrays if arrays.pop(_ARRAY_COUNT_KEY) == len(arrays) else None
    except Exception:  # zipfile and NumPy raise many exception types for damaged input
        return None
