"""Keys and entries of the on-disk cache of machine code, which lives in PyTensor's directory."""

import hashlib
import os
import pickletools
import uuid
from collections import deque
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import pytensor
from pytensor.link.numba.cache import NUMBA_CACHE_PATH

# The packages that define kernels. Their files are read, not imported.
_PACKAGES = ("custom_ops", "ppl_models")
_PROCESS_TOKEN = uuid.uuid4().hex


def _hash_file(path: Path) -> str | None:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:  # an upgrade can remove a file
        return None


_HASHES_AT_IMPORT = {
    path: _hash_file(path)
    for spec in filter(None, map(find_spec, _PACKAGES))
    for directory in spec.submodule_search_locations or ()
    for path in Path(directory).rglob("*.py")
}


def get_source_hash(module: ModuleType) -> str:
    """Return the hash that the source file of `module` had at import.

    If the file has changed since, a lazy import may have loaded either version. The result is
    then unique to this process, so that no other process loads the code compiled here.
    """
    path = Path(module.__file__ or "")
    source_hash = _HASHES_AT_IMPORT.get(path)
    if source_hash is not None and source_hash == _hash_file(path):
        return source_hash
    return f"{module.__name__} {_PROCESS_TOKEN}"


def prepare_cache_entry(key: str) -> bool:
    """Delete the truncated files of the entry `key`, and return whether numba can cache it."""
    if not (pytensor.config.numba__cache and os.access(NUMBA_CACHE_PATH, os.W_OK)):
        return False
    for path in NUMBA_CACHE_PATH.glob(f"*-{key}.*.nb[ic]"):
        if _is_truncated(path):
            path.unlink(missing_ok=True)
    return True


def _is_truncated(path: Path) -> bool:
    """Return whether a numba index file (two pickles) or data file (one pickle) ends early."""
    try:
        with path.open("rb") as file:
            for _ in range(2 if path.suffix == ".nbi" else 1):
                # Parsing does not rebuild the objects, which may be of another numba version.
                deque(pickletools.genops(file), maxlen=0)
    except ValueError, FileNotFoundError:
        return True
    return False
