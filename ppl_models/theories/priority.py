"""The priority heuristic (Brandstätter, Gigerenzer & Hertwig, 2006), with a constant error rate."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import Lotteries
from ppl_models.errors import require_bool
from ppl_models.theories.base import Values
from ppl_models.theories.builtin import BuiltIn
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.priors import create_default_priors

_ASPIRATION_SHARE = 0.1
_TOLERANCE = 1e-9
_PROMINENT_DIGITS = np.array([1.0, 2.0, 5.0, 10.0])


class PriorityHeuristic(BuiltIn):
    """The priority heuristic: the first reason that differs enough decides, except for errors.

    The reasons are the minimum gain, its probability, the maximum gain and its probability. Enough
    is a tenth of the largest gain, or a probability of 0.1. A problem without gains uses the sizes
    of its losses. A person picks the other option with the probability `error`.

    Parameters
    ----------
    rounding
        Round the tenth of the largest gain to the nearest of 1, 2, 5, 10, 20, ..., as the paper
        does. The predictions then depend on the currency unit.
    name
        The class's name in tables and parameter labels. By default `"priority"`.

    Examples
    --------
    >>> [parameter.name for parameter in PriorityHeuristic().parameters]
    ['error']
    """

    kind = "priority"
    parameters = (Parameter("error", upper=0.5, **create_default_priors(0, 1.5, 1)),)

    def __init__(self, *, rounding: bool = False, name: str | None = None) -> None:
        super().__init__(name, rounding=require_bool("rounding", rounding))

    def transform_lotteries(self, lotteries: Lotteries) -> Lotteries:
        decision = _apply_heuristic(lotteries, rounding=self.options["rounding"])
        return lotteries.assign_columns(decision=np.column_stack([decision, -decision]))

    def log_odds(self, a: Option, b: Option, values: Values) -> TensorVariable:
        return a.columns["decision"] * pt.log((1 - values["error"]) / values["error"])


def _apply_heuristic(lotteries: Lotteries, *, rounding: bool) -> FloatArray:
    """Return 1 where the heuristic picks a, -1 where it picks b, and 0 where no reason differs."""
    p = lotteries.probabilities
    sign = np.where((lotteries.outcomes > 0).any(axis=(1, 2)), 1.0, -1.0)
    x = np.where(p > 0, sign[:, None, None] * lotteries.outcomes, np.nan)
    low, high = np.nanmin(x, axis=-1), np.nanmax(x, axis=-1)
    p_low, p_high = ((p * (x == extreme[..., None])).sum(axis=-1) for extreme in (low, high))
    aspiration = _ASPIRATION_SHARE * high.max(axis=1)
    if rounding:
        aspiration = _round_to_prominent_number(aspiration)
    # With at most two outcomes per option, any difference in the maximum decides.
    is_multiple = np.count_nonzero(p, axis=-1).max(axis=1) > 2
    reasons = (
        (low, aspiration),
        (-p_low, _ASPIRATION_SHARE),
        (high, aspiration * is_multiple),
        (p_high.round(9), 0.0),
    )
    differences = [reason[:, 0] - reason[:, 1] for reason, _ in reasons]
    is_decisive = [
        np.abs(difference) > threshold * (1 - _TOLERANCE)
        for difference, (_, threshold) in zip(differences, reasons, strict=True)
    ]
    return sign * np.sign(np.select(is_decisive, differences))


def _round_to_prominent_number(amounts: FloatArray) -> FloatArray:
    powers = 10 ** np.floor(np.log10(np.where(amounts > 0, amounts, 1)))
    nearest = np.abs((amounts / powers)[:, None] - _PROMINENT_DIGITS).argmin(axis=1)
    return _PROMINENT_DIGITS[nearest] * powers
