"""A cache directory for users whose home directory is read-only."""

import atexit
import os
import shlex
import shutil
import tempfile
from pathlib import Path


def ensure_writable_cache_directory() -> None:
    """Point PyTensor at a temporary directory if its default, `~/.pytensor`, is not writable.

    Call this before PyTensor is imported, which fixes `base_compiledir`. Child processes inherit
    the directory, and it is deleted at exit.
    """
    default_directory, flags = Path.home() / ".pytensor", os.environ.get("PYTENSOR_FLAGS", "")
    existing_directory = default_directory if default_directory.is_dir() else Path.home()
    if "base_compiledir" in flags or os.access(existing_directory, os.W_OK | os.X_OK):
        return
    directory = tempfile.mkdtemp(prefix="pytensor-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={shlex.quote(directory)},{flags}"
