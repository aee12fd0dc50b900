"""The output directory of a command."""

import tempfile
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ppl_models.atomic_write import FileContent, require_writable, write_together
from ppl_models.errors import DataError
from ppl_models.writers.data_files import format_csv

# A table, a text, or a function that saves a fit to a path.
type Content = pd.DataFrame | str | Callable[[Path], None]

FIT, CHECKPOINTS = "fit.nc", "fits"
# Lists the files of a run, so that --overwrite removes those and none of the user's. A name that
# ends in a slash is a subdirectory of the run, which has its own manifest.
_MANIFEST = ".ppl-models-files"


def prepare_output_directory(
    directory: Path, names: Iterable[str], *, overwrite: bool, inputs: Iterable[Path] = ()
) -> None:
    """Check, before sampling, that the files `names` can be written without loss of data."""
    names = list(names)
    affected = [directory / name for name in names]
    affected += _list_previous_files(directory, _list_previous_subdirectories(directory))
    for path in inputs:
        if path.resolve() in map(Path.resolve, affected):
            raise DataError(f"A result would replace the input file {path}. Choose another --out.")
    if subdirectories := [path for path in affected if path.is_dir()]:
        raise DataError(f"{subdirectories[0]} is a directory. Choose another --out.")
    if overwrite:
        for path in affected:
            require_writable(path)
    elif existing := _list_existing(directory, names):
        raise DataError(
            f"{directory} already holds {', '.join(existing)}. Choose another --out, or add "
            "--overwrite."
        )
    try:
        # The directory is created with its first file, so that a refused run leaves none.
        ancestor = next(filter(Path.exists, (directory, *directory.absolute().parents)))
        tempfile.TemporaryFile(dir=ancestor).close()
    except OSError as error:
        raise DataError(f"Cannot write to the directory {directory}: {error.strerror}.") from error


def write_results(
    directory: Path,
    files: Mapping[str, Content],
    *,
    overwrite: bool,
    stale_checkpoints: Collection[Path] = (),
    subdirectories: Collection[str] = (),
) -> Path:
    """Write `files` by name, and return the directory that holds them.

    That is a new subdirectory if, without `overwrite`, another run has written to `directory`
    since the check. `overwrite` also removes the previous run's files and `stale_checkpoints`.
    If that fails, `files` go to a new subdirectory, which the `OSError` names.
    `subdirectories` hold results of this run, and are recorded for a later `overwrite`.
    """
    if not overwrite:
        if _list_existing(directory, files):
            return _write_to_subdirectory(directory, files)
        _write_files(directory, files, subdirectories)
        return directory
    stale_subdirectories = [
        path
        for path in _list_previous_subdirectories(directory)
        if not any(path.samefile(directory / name) for name in subdirectories)
    ]
    previous_files = _list_previous_files(directory, stale_subdirectories)
    try:
        _write_files(directory, files, subdirectories, [*previous_files, *stale_checkpoints])
    except OSError as error:
        try:
            subdirectory = _write_to_subdirectory(directory, files)
        except OSError:
            raise error from None
        reason = f"{error.strerror}. No result was replaced, and the new ones are in {subdirectory}"
        raise OSError(error.errno, reason, error.filename) from error
    if stale_checkpoints:
        _remove_if_empty(directory / CHECKPOINTS)
    for path in stale_subdirectories:
        _remove_if_empty(path)
    return directory


def _write_files(
    directory: Path,
    files: Mapping[str, Content],
    subdirectories: Iterable[str] = (),
    previous_files: Iterable[Path] = (),
) -> None:
    manifest = "\n".join([*files, *(f"{name}/" for name in subdirectories)])
    contents = {
        directory / name: _encode_content(content)
        for name, content in {_MANIFEST: manifest, **files}.items()
    }
    # Tables are removed first, so that none of a previous fit is ever beside the new fit.nc.
    outdated = {*previous_files, *(directory / name for name in files)}
    if FIT in files:
        outdated.remove(directory / FIT)
    write_together(contents, outdated)


def _write_to_subdirectory(directory: Path, files: Mapping[str, Content]) -> Path:
    subdirectory = directory / f"run-{uuid.uuid4().hex[:8]}"
    try:
        _write_files(subdirectory, files)
    finally:
        _remove_if_empty(subdirectory)
    return subdirectory


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def _encode_content(content: Content) -> FileContent:
    if isinstance(content, pd.DataFrame):
        return format_csv(content).encode()
    return f"{content}\n".encode() if isinstance(content, str) else content


def _list_existing(directory: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if (directory / name).exists()]


def _read_manifest(directory: Path) -> list[str]:
    manifest = directory / _MANIFEST
    return manifest.read_text("utf-8", "replace").splitlines() if manifest.is_file() else []


def _list_previous_subdirectories(directory: Path) -> list[Path]:
    """Return the previous run's subdirectories that still exist, apart from symbolic links."""
    names = set(_read_manifest(directory))
    paths = [path for path in directory.iterdir() if f"{path.name}/" in names] if names else []
    return [path for path in paths if path.is_dir(follow_symlinks=False)]


def _list_previous_files(directory: Path, subdirectories: Collection[Path]) -> list[Path]:
    """Return the previous run's files that still exist in `directory` and `subdirectories`."""
    paths = [
        parent / name
        for parent in (directory, *subdirectories)
        for name in _read_manifest(parent)
        if Path(name).name == name
    ]
    paths += [subdirectory / _MANIFEST for subdirectory in subdirectories]
    return [path for path in paths if path.is_file()]
