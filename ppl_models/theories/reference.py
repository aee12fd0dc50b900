"""Reference points for prospect theory: the six rules of Baillon, Bleichrodt & Spinu (2020)."""

from collections.abc import Callable
from itertools import combinations, pairwise

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import Lotteries, compute_cumulative_sums
from ppl_models.data.menu_references import MENU_RULES
from ppl_models.errors import DataError
from ppl_models.theories.base import RankDependent, Values
from ppl_models.theories.option import Option

REFERENCE_RULES = ("status_quo", "maxmin", "minmax", "most_likely", "expected_value", "prospect")
# Under these a sure amount is its own reference point, so it has only consumption utility.
OPTION_SPECIFIC_RULES = ("expected_value", "prospect")
MAX_PROSPECT_OUTCOMES = 16

_DETERMINISTIC_RULES: dict[str, Callable[[Lotteries], FloatArray]] = {
    **MENU_RULES,
    "expected_value": lambda lotteries: lotteries.moments[:, 0].T,
}


def apply_reference(lotteries: Lotteries, reference: str) -> Lotteries:
    """Return gains and losses under a rule or a column, or what `compute_prospect_value` reads."""
    if reference == "status_quo":
        return lotteries
    if reference == "prospect":
        return _assign_tail_columns(lotteries)
    rule = _DETERMINISTIC_RULES.get(reference)
    return lotteries.subtract_reference(rule(lotteries) if rule else lotteries.columns[reference])


def _assign_tail_columns(lotteries: Lotteries) -> Lotteries:
    """Add the probabilities of being below, and above, each boundary between two slots."""
    if (slot_count := lotteries.outcomes.shape[-1]) > MAX_PROSPECT_OUTCOMES:
        raise DataError(
            f"reference='prospect' compares every pair of an option's outcomes, and takes at most "
            f"{MAX_PROSPECT_OUTCOMES} outcomes. These lotteries have up to {slot_count:,}."
        )
    p = lotteries.probabilities
    below, above = compute_cumulative_sums(p), compute_cumulative_sums(p[..., ::-1])[..., ::-1]
    # Exactly 1 beside unused slots: a weighting function would amplify a rounding error.
    below = np.where(above > 0, below, 1.0)
    return lotteries.assign_columns(below=below[..., 1:-1], above=above[..., 1:-1])


def compute_prospect_value(
    theory: RankDependent, option: Option, values: Values, *, is_reflected: bool
) -> TensorVariable:
    """Return the mean prospect value of `option` when each of its outcomes is the reference point.

    This is the gain-loss utility of Kőszegi & Rabin (2007) with rank-dependent weights.
    `is_reflected` says that u(-x) = -lambda u(x), which halves the evaluations of u.
    """
    above = [1.0, *(theory.compute_signed_weight(p, values) for p in option.columns["above"]), 0.0]
    below = [0.0, *(theory.compute_signed_weight(-p, values) for p in option.columns["below"]), 1.0]
    gain_weights = [first - second for first, second in pairwise(above)]
    loss_weights = [second - first for first, second in pairwise(below)]
    x, p, total = option.outcomes, option.probabilities, pt.constant(0.0, dtype="float64")
    for low, high in combinations(range(len(x)), 2):
        gain = theory.utility(x[high] - x[low], values)
        loss = (
            -values["lambda"] * gain if is_reflected else theory.utility(x[low] - x[high], values)
        )
        total += p[low] * gain_weights[high] * gain + p[high] * loss_weights[low] * loss
    return total
