"""Exceptions, warnings and argument validation."""

import inspect
import math
import os
import warnings
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from pathlib import Path
from types import FrameType
from typing import cast


class DataError(ValueError):
    """Invalid input. The message gives the value, its location and the remedy."""


class ConvergenceWarning(UserWarning):
    """The chains have not converged, so the numbers of this fit are not reliable."""


class ModelWarning(UserWarning):
    """A property of the data or the model affects the interpretation of a result."""


def emit_warning(message: str, category: type[Warning] = ModelWarning) -> None:
    """Warn at the first frame outside the package, without deduplication: each fit warns."""
    package = f"{Path(__file__).parent}{os.sep}"
    frame = cast(FrameType, inspect.currentframe())
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
    warnings.warn_explicit(message, category, frame.f_code.co_filename, frame.f_lineno)


def format_truncated_list(items: Sequence[str], max_count: int) -> str:
    """Join `items` with commas, and replace those after `max_count` with an ellipsis."""
    return ", ".join(items[:max_count]) + (", ..." if len(items) > max_count else "")


def require_count(name: str, value: object, least: int = 1) -> int:
    """Return `value` as an int. Raise `DataError` unless it is an integer >= `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def require_positive(**arguments: object) -> None:
    """Raise `DataError` unless each argument is a finite number above 0."""
    for name, value in arguments.items():
        if (
            isinstance(value, bool)
            or not isinstance(value, Real)
            or not 0 < float(value) < math.inf
        ):
            raise DataError(f"{name} must be a positive number, not {value!r}.")


def require_bool(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise DataError(f"{name} must be True or False, not {value!r}.")
    return value


def require_one_of(name: str, value: object, allowed: Collection[str]) -> str:
    """Return `value`. Raise `DataError` unless it is in `allowed`."""
    if not isinstance(value, str) or value not in allowed:
        raise DataError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}.")
    return value
