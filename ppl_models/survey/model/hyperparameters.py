"""a, b, c, d and e of eq. 2, each with an Exp(1) prior. e is None wherever it is estimated."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ppl_models.arrays import FloatArray

NAMES = ("a", "b", "c", "d", "e")
PRIOR_RATE = 1.0


class Trace(NamedTuple):
    """A chain's `(draw, free hyperparameter)` values."""

    free: FloatArray


def get_free_names(e: float | None) -> tuple[str, ...]:
    return NAMES if e is None else NAMES[:4]


def complete_hyperparameters(free: FloatArray, e: float | None) -> FloatArray:
    """Append a fixed `e` to the free hyperparameters, along the last axis."""
    return free if e is None else np.concatenate([free, np.full_like(free[..., :1], e)], axis=-1)


def stack_hyperparameters(named: Mapping[Any, Any], e: float | None) -> FloatArray:
    """Stack the `named` free hyperparameters and a fixed `e` along a new last axis."""
    return complete_hyperparameters(
        np.stack([named[name] for name in get_free_names(e)], axis=-1, dtype=float), e
    )
