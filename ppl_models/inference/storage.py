"""One netCDF file per fit: ArviZ's groups, the data as an Arrow table, and JSON for the rest."""

import json
import os
import sys
import zlib
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ppl_models.atomic_write import defer_interrupts, write_atomically
from ppl_models.data.arrow import from_arrow, to_arrow
from ppl_models.errors import DataError
from ppl_models.inference.convergence import Verdict
from ppl_models.inference.migrations import migrate_metadata
from ppl_models.inference.settings import Settings
from ppl_models.version import __version__

FORMAT_VERSION, _FIRST_WITH_CHECKSUM = 5, 3
# HDF5 reads most damage as other numbers. It ignores what follows its data, so a CRC goes there.
_CHECKSUM_MARK, _CHECKSUM_BYTES, _BLOCK_BYTES = b"ppl-models crc32", 4, 2**20
_VERSION_KEY, _METADATA_KEY, _DATA_GROUP = "ppl_models_format", "ppl_models_fit", "ppl_models_data"
_LIBRARIES = ("pymc", "pytensor", "arviz-stats", "numba", "numpy", "scipy", "pandas", "nutpie")


class SerializedFit(NamedTuple):
    idata: xr.DataTree
    data: pd.DataFrame
    metadata: Mapping[str, Any]


def get_library_versions() -> dict[str, str]:
    return {"ppl-models": __version__} | {name: version(name) for name in _LIBRARIES}


def set_run_attributes(
    idata: xr.DataTree, verdict: Verdict, settings: Settings, **attributes: Any
) -> None:
    """Store the verdict and the seed as attributes, for readers of the draws alone."""
    for group in (idata, idata["posterior"]):
        group.attrs |= {"converged": int(verdict.converged), "verdict": str(verdict)}
        group.attrs |= {"seed": str(settings.seed), **attributes}


def serialize_run(verdict: Verdict, settings: Settings, versions: dict[str, str]) -> dict[str, Any]:
    """Return the metadata that every kind of fit has."""
    return {"settings": asdict(settings), "verdict": verdict.to_dict(), "versions": versions}


def deserialize_run(metadata: Mapping[str, Any]) -> tuple[Verdict, Settings, dict[str, str]]:
    """The inverse of `serialize_run`."""
    verdict, settings = Verdict.from_dict(metadata["verdict"]), Settings(**metadata["settings"])
    return verdict, settings, metadata["versions"]


def write_fit(path: str | os.PathLike[str], stored: SerializedFit) -> None:
    """Write `stored` atomically. Raise `DataError` if `path` holds anything but a saved fit."""
    # Python discards a KeyboardInterrupt that is raised in one of h5py's finalizers.
    with defer_interrupts():
        _require_replaceable(Path(path).expanduser())
        content = _encode_fit(stored)
    with defer_interrupts():
        write_atomically(path, content)


def _require_replaceable(path: Path) -> None:
    if path.is_dir():
        raise DataError(f"{path} is a directory. Give a file name, such as {path / 'fit.nc'}.")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_saved_fit(path))):
        raise DataError(
            f"{path} exists and is not a saved fit, so save does not replace it. Choose another "
            "name, such as fit.nc, or delete that file."
        )


def _encode_fit(stored: SerializedFit) -> bytes:
    table = np.frombuffer(bytes(to_arrow(stored.data)), np.uint8)
    tree = stored.idata.copy()
    tree[_DATA_GROUP] = xr.Dataset({"arrow": ("byte", table)})
    tree.attrs |= {_VERSION_KEY: FORMAT_VERSION, _METADATA_KEY: json.dumps(stored.metadata)}
    # With a Dask client, xarray would ask its scheduler for a lock on the buffer, which fails.
    dask = sys.modules.get("dask")
    local_scheduler = dask.config.set(scheduler=dask.get) if dask else nullcontext()
    # Built in memory, because HDF5 does not fail cleanly when a disk fills.
    with local_scheduler, tree.to_netcdf(engine="h5netcdf") as content:
        return b"".join([content, _CHECKSUM_MARK, zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)])


def is_saved_fit(path: Path) -> bool:
    """Return whether `save` wrote the file. A copy that another program rewrote does not count."""
    if _matches_checksum(path) is not None:
        return True
    try:
        with xr.open_dataset(path, engine="h5netcdf", decode_cf=False) as root:
            return root.attrs.get(_VERSION_KEY) in range(1, _FIRST_WITH_CHECKSUM)
    except Exception:  # HDF5 and xarray raise many exception types for other formats
        return False


def read_fit(path: str | os.PathLike[str]) -> SerializedFit:
    """Read a file that `write_fit` wrote. Raise `DataError` for any other file."""
    if not (file := Path(path).expanduser()).is_file():
        raise DataError(f"There is no file {path}.")
    try:
        with defer_interrupts():  # as in write_fit
            return _read_fit(file)
    except DataError:
        raise
    except Exception as error:  # HDF5, Arrow and JSON each have their exception types
        raise DataError(f"{path} is not a saved fit, or is damaged: {error}") from error


def _read_fit(path: Path) -> SerializedFit:
    damage_message = (
        f"{path} is damaged, or was changed after it was saved. Use a copy, or fit again."
    )
    if (is_intact := _matches_checksum(path)) is False:  # first, as damage can crash HDF5
        raise DataError(damage_message)
    tree = xr.load_datatree(path, engine="h5netcdf")
    format_version = tree.attrs.pop(_VERSION_KEY, None)
    if format_version is None:
        raise DataError(f"{path} is a netCDF file, but not one written by fit.save().")
    if format_version > FORMAT_VERSION:
        raise DataError(
            f"{path} has format {format_version}, from a newer ppl-models. Upgrade to open it."
        )
    if format_version >= _FIRST_WITH_CHECKSUM and not is_intact:
        raise DataError(damage_message)
    data = from_arrow(tree[_DATA_GROUP]["arrow"].to_numpy().tobytes())
    metadata = json.loads(tree.attrs.pop(_METADATA_KEY))
    migrate_metadata(metadata, format_version)
    return SerializedFit(tree.drop_nodes(_DATA_GROUP), data, metadata)


def _matches_checksum(path: Path) -> bool | None:
    """Return None if the file does not end in a checksum."""
    size, checksum = max(path.stat().st_size - len(_CHECKSUM_MARK) - _CHECKSUM_BYTES, 0), 0
    with path.open("rb") as file:
        for start in range(0, size, _BLOCK_BYTES):
            checksum = zlib.crc32(file.read(min(_BLOCK_BYTES, size - start)), checksum)
        if file.read(len(_CHECKSUM_MARK)) != _CHECKSUM_MARK:
            return None
        return file.read() == checksum.to_bytes(_CHECKSUM_BYTES)
