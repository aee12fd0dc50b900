"""Write files so that a full disk, a locked file or a killed process loses no existing file."""

import errno
import os
import shutil
import signal
import sys
import threading
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# A file's bytes, or a function that writes them to an existing empty file.
type FileContent = bytes | Callable[[Path], None]


def write_atomically(path: str | os.PathLike[str], content: FileContent) -> None:
    """Leave either the complete new file at `path`, or the previous one."""
    write_together({Path(path): content})


def write_together(files: Mapping[Path, FileContent], outdated: Collection[Path] = ()) -> None:
    """Remove `outdated` and then write `files`, or raise `OSError` and change none of them.

    A replaced file keeps its permissions, and a read-only file is neither replaced nor removed.
    A symbolic link is followed, unless it is in `outdated`.
    """
    contents = {
        path if path in outdated else path.expanduser().resolve(): content
        for path, content in files.items()
    }
    for target in (*contents, *outdated):
        require_writable(target)
    staged = {target: _make_temporary_path(target, "partial") for target in contents}
    try:
        for target, content in contents.items():
            with _attribute_errors_to(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                _stage_file(staged[target], content, target)
        with defer_interrupts():
            _commit_files(staged, outdated)
    finally:
        for partial in staged.values():
            with suppress(OSError):
                partial.unlink()


def require_writable(path: Path) -> None:
    """Raise `PermissionError` for a read-only file, which a rename would replace regardless."""
    if path.exists() and not path.is_symlink():
        has_write_bit = path.stat().st_mode & 0o222  # os.access ignores the mode for root
        if not (has_write_bit and os.access(path, os.W_OK)):
            raise PermissionError(errno.EACCES, "The file is read-only", str(path))


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Deliver a SIGINT that arrives during the block when the block ends."""
    handler, received = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            handler(signal.SIGINT, None)


def _make_temporary_path(target: Path, suffix: str) -> Path:
    return target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex}.{suffix}")


@contextmanager
def _attribute_errors_to(target: Path) -> Iterator[None]:
    """Name `target` in an `OSError`, in place of a temporary file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error


def _stage_file(path: Path, content: FileContent, target: Path) -> None:
    """Write `content` to the new file `path`, with the mode and group of `target` if it exists."""
    is_replacement = target.exists()
    path.touch(0o600 if is_replacement else 0o666, exist_ok=False)
    if callable(content):
        content(path)
    else:
        path.write_bytes(content)
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    if is_replacement:
        if sys.platform != "win32":
            with suppress(OSError):  # only a member of the group can assign it
                os.chown(path, -1, target.stat().st_gid)
        with suppress(OSError):  # some file systems have no modes
            shutil.copymode(target, path)


def _commit_files(staged: Mapping[Path, Path], outdated: Collection[Path]) -> None:
    """Rename each staged file to its target. On failure, restore the previous files."""
    backups = {target: _make_temporary_path(target, "backup") for target in (*outdated, *staged)}
    with ExitStack() as rollback:
        for target in filter(os.path.lexists, outdated):
            with _attribute_errors_to(target):
                target.replace(backups[target])
            rollback.callback(backups[target].replace, target)
        for target, partial in staged.items():
            with _attribute_errors_to(target):
                if not target.exists():
                    partial.replace(target)
                    rollback.callback(target.unlink)
                elif len(staged) == 1:
                    partial.replace(target)
                else:
                    _replace_with_backup(partial, target, backups[target])
                    rollback.callback(backups[target].replace, target)
        rollback.pop_all()
    for backup in backups.values():
        backup.unlink(missing_ok=True)


def _replace_with_backup(partial: Path, target: Path, backup: Path) -> None:
    """Copy `target` and do not rename it, so that it exists even if the process is killed."""
    try:
        _stage_file(backup, target.read_bytes(), target)
        partial.replace(target)
    except OSError:
        backup.unlink(missing_ok=True)
        raise
