"""Rules for choosing a model. Those by lcv are the paper's (appendix D.5)."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.class_pool import find_population_group
from ppl_models.choice.model.definition import ModelDefinition
from ppl_models.errors import DataError

LCV_RULES = ("threshold", "one_se")
RULES = (*LCV_RULES, "elpd")
THRESHOLD = 0.01
# In floating point 0.675 - 0.665 is above 0.01, and 0.563 - 0.553 below.
_DECIMALS = 12


def require_threshold(threshold: object) -> float:
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise DataError(f"threshold must be a difference in lcv from 0 to 1, not {threshold!r}.")
    return float(threshold)


def select_simplest_within(
    scores: pd.Series, complexity: pd.DataFrame, margin: float | FloatArray
) -> str:
    """Return the simplest model whose score is less than its `margin` below the best.

    Models are ordered by the columns `classes` and `parameters` of `complexity`, then by score.
    """
    deficit = (scores.max() - scores).round(_DECIMALS)
    candidates = complexity.assign(deficit=deficit)[
        (deficit < np.round(margin, _DECIMALS)) | (deficit == 0)
    ]
    return str(candidates.sort_values(["classes", "parameters", "deficit"], kind="stable").index[0])


def select_model(lcv: Mapping[str, float] | pd.Series, *, threshold: float = THRESHOLD) -> str:
    """Return the most parsimonious model whose lcv is less than `threshold` below the best.

    This applies the rule of `compare` to scores computed elsewhere.

    Parameters
    ----------
    lcv
        The cross-validated likelihood by model name, such as `"cpt+mvs"`.
    threshold
        A difference in lcv. For the one-standard-error rule, pass the best model's standard error.

    Returns
    -------
    str
        The name of the selected model.

    Examples
    --------
    >>> select_model({"cpt+mvs": 0.675, "cpt": 0.666, "mvs": 0.641})
    'cpt'
    """
    scores = pd.Series(dict(lcv), dtype=float)
    if scores.empty or not all(map(math.isfinite, scores)):
        raise DataError("lcv must be finite for each model, as {'cpt+mvs': 0.675, 'cpt': 0.665}.")
    complexity = pd.DataFrame(
        [_compute_complexity(ModelDefinition(name)) for name in scores.index],
        index=scores.index,
        columns=["classes", "parameters"],
    )
    return select_simplest_within(scores, complexity, require_threshold(threshold))


def _compute_complexity(model: ModelDefinition) -> tuple[int, int]:
    """Return the numbers of classes and of population parameters."""
    counts = {
        tuple(find_population_group(c, model.classes, model.priors)): c.parameter_count
        for c in model.classes
    }
    return len(model.classes), sum(counts.values())
