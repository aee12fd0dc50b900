"""A file on disk or in a zip archive, its content, and the table that is requested from it."""

import bz2
import glob
import gzip
import io
import json
import lzma
import os
import zipfile
from collections.abc import Callable, Mapping, Sequence
from compression import zstd
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from ppl_models.data.cells import format_quoted_list, normalize_column_name
from ppl_models.errors import DataError
from ppl_models.readers.limits import LIMITS, require_within

type NamePredicate = Callable[[str], bool]

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_NON_TABLE_SUFFIXES = ".log .psydat .md .pdf .docx .html .png .jpg .py .r .do .toml .zip"


@dataclass(frozen=True)
class Request:
    """Which table of a file to read, and how. Readers append what they leave out to `notes`."""

    is_known: NamePredicate
    sheets: Sequence[str]
    header: bool
    labels: bool
    encoding: str | None
    notes: list[str] = field(default_factory=list)

    def select_sheets(self, path: Path, known_counts: Mapping[str, int]) -> list[str]:
        """Return the requested sheets, or else the only one with enough known column names."""
        by_name = {normalize_column_name(name): name for name in known_counts}
        listing, selected = format_quoted_list(known_counts, 20), list[str]()
        if not known_counts:
            raise DataError(f"{path} holds no table.")
        for sheet in self.sheets:
            name = sheet if sheet in known_counts else by_name.get(normalize_column_name(sheet))
            if name is None and sheet != "*":
                raise DataError(f"{path} has no sheet named {sheet!r}. It has {listing}.")
            selected += known_counts if name is None else [name]
        if selected:
            return list(dict.fromkeys(selected))
        candidates = [n for n, k in known_counts.items() if 3 * k >= max(known_counts.values())]
        if len(candidates) > 1:
            error = SeveralTablesError(
                f"{path} holds several tables: {listing}. Say which, as in "
                f'sheet="{candidates[0]}", or give a list of those to stack.'
            )
            error.sheets = candidates
            raise error
        return candidates


class SeveralTablesError(DataError):
    """The user must choose among `sheets`."""

    sheets: list[str]


@dataclass(frozen=True)
class InputFile:
    """The file `disk_path`, or its `member` if it is a zip archive."""

    disk_path: Path
    member: str = ""

    @property
    def path(self) -> Path:
        return self.disk_path / self.member

    def read_bytes(self) -> bytes:
        """Return the decompressed content, within the size limit."""
        try:
            if self.member:
                with zipfile.ZipFile(self.disk_path) as archive:
                    content = archive.read(self.member)
            else:
                require_within(str(self.path), "bytes", self.path.stat().st_size)
                content = self.path.read_bytes()
            for signature, open_stream in _DECOMPRESSORS.items():
                if content.startswith(signature):
                    content = open_stream(io.BytesIO(content)).read(LIMITS["bytes"] + 1)
        except DataError, MemoryError:
            raise
        except Exception as error:  # each decompressor has its own error classes
            reason = getattr(error, "strerror", None) or f"it cannot be decompressed ({error})"
            advice = f" To read the files in it, give a pattern: {self.path / '*.csv'}"
            raise DataError(
                f"Cannot read {self.path}: {reason}.{advice * self.path.is_dir()}"
            ) from error
        require_within(str(self.path), "bytes", len(content))
        return content


def decode_text(path: Path, content: bytes, encoding: str | None = None) -> str:
    """Decode with `encoding`, or the UTF form that the first bytes show. Lines end in LF."""
    try:
        text = content.decode(encoding or json.detect_encoding(content)).removeprefix("\ufeff")
    except LookupError:
        raise DataError(f"encoding={encoding!r} is not the name of a text encoding.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{path} is not text in the encoding {error.encoding}: line {line} has the byte "
            f"0x{error.object[error.start]:02x}. Save it as CSV UTF-8, or give this table's "
            'encoding, such as encoding="cp1252" (Windows, Western Europe), "cp1250" (Central '
            'Europe), "cp1251" (Cyrillic) or "mac_roman".'
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def find_files(path: Path) -> list[InputFile]:
    """Expand a path or glob pattern, which may continue inside a zip archive."""
    if archive := next((p for p in path.parents if p.is_file() and _is_archive(p)), None):
        files = _list_members(archive, path.relative_to(archive).as_posix())
    else:
        paths = [path]
        if not os.path.lexists(path) and glob.has_magic(str(path)):
            matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
            # Excel keeps a lock file, ~$name, beside an open workbook.
            paths = [match for match in matches if match.is_file() and match.name[:2] != "~$"]
        files = [f for p in paths for f in (_list_members(p) if _is_archive(p) else [InputFile(p)])]
    if not files:
        raise DataError(f"No file matches {path}.")
    return files


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and zipfile.is_zipfile(path)


def _list_members(path: Path, pattern: str = "") -> list[InputFile]:
    """List the members that match `pattern`, or by default all that may be tables."""

    def is_selected(member: PurePosixPath) -> bool:
        if any(part.startswith((".", "~$", "__MACOSX")) for part in member.parts):
            return False
        if pattern:
            return str(member) == pattern or member.full_match(pattern)
        is_readme = member.stem.lower() == "readme"
        return not is_readme and member.suffix.lower() not in _NON_TABLE_SUFFIXES.split()

    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if is_selected(PurePosixPath(m.filename))]
    require_within(str(path), "bytes", sum(member.file_size for member in members))
    return [InputFile(path, n) for n in sorted(m.filename for m in members if not m.is_dir())]
