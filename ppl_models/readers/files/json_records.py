"""JSON with one object per trial, as jsPsych, JATOS and pandas write it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ppl_models.errors import DataError
from ppl_models.readers.limits import require_shape

JSON_START = re.compile(r'\s*(\[\s*)*(\{\s*"|\[\s*(\[|"[^"\n]*"\s*,))')
_SEPARATOR = re.compile(r"[\s,]*")


def read_json_records(path: Path, text: str) -> pd.DataFrame:
    """Read one or more JSON documents. A nested key becomes a column such as `response.Q0`."""
    records, position, decoder = list[dict[str, Any]](), 0, json.JSONDecoder()
    try:
        while (gap := _SEPARATOR.match(text, position)) and gap.end() < len(text):
            document, position = decoder.raw_decode(text, gap.end())
            records += _iterate_records(path, document)
    except (json.JSONDecodeError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON: {error}.") from None
    require_shape(str(path), len(records), len({key for record in records for key in record}))
    return pd.DataFrame(records, index=pd.RangeIndex(1, len(records) + 1), dtype=object)


def _iterate_records(path: Path, node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, list):
        for element in node:
            yield from _iterate_records(path, element)
    elif not isinstance(node, dict):
        raise DataError(f"{path} is JSON, but not a list with an object for each trial.")
    elif key := next((k for k in ("trials", "data") if _is_record_list(node.get(k))), None):
        shared = dict(_flatten_object({k: value for k, value in node.items() if k != key}))
        yield from (shared | record for record in _iterate_records(path, node[key]))
    else:
        yield dict(_flatten_object(node))


def _is_record_list(node: Any) -> bool:
    return isinstance(node, list) and bool(node) and isinstance(node[0], dict)


def _flatten_object(node: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from _flatten_object(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value) if isinstance(value, list) else value
