"""The data frames and matrices in an R file, with their column types.

rdata parses the file. Its converter is not used: it converts every object of a workspace, fails on
functions and matrix columns, merges repeated names, and ignores integer64 and haven's attributes.
"""

import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectType, parse_data
from rdata.parser._xdr import ParserXDR

from ppl_models.readers.files.input_file import Request, decode_text
from ppl_models.readers.files.value_labels import apply_value_labels
from ppl_models.readers.limits import require_shape

_STRING_HEADER = struct.Struct(">Ii")  # flags, and length or -1 for NA
_VECTOR_TYPES = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)


class _StringSharingParser(ParserXDR):
    """Parses each distinct string of a vector once. rdata has no public hook for this."""

    def _parse_vector_value(self, *references: Any) -> list[RObject]:
        length, position, content = self.parse_int(), self.file.tell(), self.file.getvalue()
        if not length or content[position + 3] != RObjectType.CHAR.value:
            return [self.parse_R_object(*references) for _ in range(length)]
        strings, cache = [], dict[bytes, RObject]()
        for _ in range(length):
            size = _STRING_HEADER.unpack_from(content, position)[1]
            end = position + _STRING_HEADER.size + max(size, 0)
            if (string := cache.get(key := content[position:end])) is None:
                self.file.seek(position)
                string = cache[key] = self.parse_R_object(*references)
            strings.append(string)
            position = end
        self.file.seek(position)
        return strings


def read_r_tables(path: Path, content: bytes, request: Request) -> dict[str, pd.DataFrame]:
    """Return the requested data frames or matrices by name. Other objects are ignored."""
    body = memoryview(content)[5 * content.startswith(b"RD") :]
    with warnings.catch_warnings(action="ignore"):  # about the suffix, and tags of other objects
        if body[:2] == b"X\n":
            parsed = _StringSharingParser(
                body[2:], expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP
            ).parse_all()
        else:
            parsed = parse_data(content)
    converter = _Converter(path, request.encoding or parsed.extra.encoding or "utf-8", request)
    tables = dict(converter.find_tables("", parsed.object))
    known_counts = {name: sum(map(request.is_known, map(str, t))) for name, t in tables.items()}
    return {name: tables[name] for name in request.select_sheets(path, known_counts)}


def _iterate_pairs(node: RObject | None) -> Iterator[tuple[str, RObject]]:
    """Yield the names and values of a pairlist, such as a workspace or an object's attributes."""
    while node is not None and node.info.type is RObjectType.LIST and node.tag:
        symbol = node.tag.referenced_object or node.tag
        yield symbol.value.value.decode(errors="replace"), node.value[0]
        node = node.value[1]


class _Converter:
    def __init__(self, path: Path, encoding: str, request: Request) -> None:
        self._path, self._encoding, self._request = path, encoding, request

    def find_tables(self, name: str, node: RObject) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield `node` if it is a table, or else the tables in this workspace or named list."""
        attributes = dict(_iterate_pairs(node.attributes))
        if "row.names" in attributes or (node.info.type in _VECTOR_TYPES and "dim" in attributes):
            if (table := self._convert_table(node, attributes)) is not None:
                yield name, table
        elif not name:
            members = list(_iterate_pairs(node))
            if node.info.type is RObjectType.VEC and "names" in attributes:
                members = list(zip(self._read_values(attributes["names"]), node.value, strict=True))
            for member_name, member in members:
                yield from self.find_tables(member_name or "unnamed", member)

    def _convert_table(self, node: RObject, attributes: dict[str, RObject]) -> pd.DataFrame | None:
        if "dim" in attributes:
            if len(shape := attributes["dim"].value.tolist()) != 2:
                return None
            labels = attributes["dimnames"].value if "dimnames" in attributes else [None, None]
            row_names, names = (n and n.value is not None and self._read_values(n) for n in labels)
            values, (height, width) = self._convert_column(node), shape
            table = pd.DataFrame({k + 1: values[k * height :][:height] for k in range(width)})
            if isinstance(names, np.ndarray):
                table.columns = pd.Index(names)
        else:
            row_names, names = (self._read_values(attributes[n]) for n in ("row.names", "names"))
            columns = []
            for name, column in zip(names, node.value, strict=True):
                if nested := next(self.find_tables("nested", column), None):
                    is_single = nested[1].shape[1] == 1  # as the result of scale()
                    for key, cells in nested[1].items():
                        columns.append((name if is_single else f"{name}.{key}", cells.array))
                elif column.info.type in _VECTOR_TYPES:
                    columns.append((name, self._convert_column(column)))
            table = pd.DataFrame(dict(enumerate(values for _, values in columns)), copy=False)
            table.columns = pd.Index([name for name, _ in columns])
        require_shape(str(self._path), *table.shape)
        has_names = isinstance(row_names, np.ndarray) and row_names.dtype == object
        return table.set_axis(pd.Index(np.asarray(row_names))) if has_names else table

    def _read_values(self, node: RObject) -> Any:
        """Return a vector as a NumPy array: of objects for strings, masked for missing integers."""
        if node.info.type is not RObjectType.STR:
            return node.value
        texts = {key: self._decode_string(s) for key, s in {id(s): s for s in node.value}.items()}
        return np.array([texts[id(string)] for string in node.value], dtype=object)

    def _decode_string(self, string: RObject) -> str | None:
        if string.value is None:
            return None
        flagged = {CharFlags.UTF8: "utf-8", CharFlags.LATIN1: "latin-1"}
        encoding = next((e for flag, e in flagged.items() if string.info.gp & flag), self._encoding)
        return decode_text(self._path, string.value, encoding)

    def _convert_column(self, node: RObject) -> Any:
        attributes = dict(_iterate_pairs(node.attributes))
        values = self._read_values(node)
        classes = self._read_values(attributes["class"]) if "class" in attributes else ()
        if "factor" in classes:
            # addNA() makes NA a level, which factorize gives the code -1.
            level_codes, levels = pd.factorize(self._read_values(attributes["levels"]))
            codes = np.append(-1, level_codes)[np.maximum(np.ma.filled(values, 0), 0)]
            return pd.Categorical.from_codes(codes, pd.Index(levels), "ordered" in classes)
        if "integer64" in classes:
            integers = values.view(np.int64)
            return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)
        column = pd.Series(values, dtype="str" if values.dtype == object else None)
        if "na_values" in attributes:
            column = column.mask(column.isin(self._read_values(attributes["na_values"])))
        if "na_range" in attributes:
            column = column.mask(column.between(*attributes["na_range"].value))
        if "haven_labelled" in classes and "labels" in attributes and self._request.labels:
            names = dict(_iterate_pairs(attributes["labels"].attributes))["names"]
            pairs = self._read_values(attributes["labels"]), self._read_values(names)
            column = apply_value_labels(column, dict(zip(*pairs, strict=True)))
        return column.array
