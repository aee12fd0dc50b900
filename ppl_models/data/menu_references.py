"""Reference points that depend on all options of a menu (Baillon, Bleichrodt & Spinu, 2020)."""

import numpy as np

from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import Lotteries

_PROBABILITY_TOLERANCE = 1e-9


def _compute_maxmin(lotteries: Lotteries) -> FloatArray:
    """The best of the options' worst outcomes."""
    return lotteries.outcomes[..., 0].max(axis=1, where=lotteries.is_offered, initial=-np.inf)


def _compute_minmax(lotteries: Lotteries) -> FloatArray:
    """The worst of the options' best outcomes."""
    is_possible = lotteries.probabilities > 0
    best = lotteries.outcomes.max(axis=-1, where=is_possible, initial=-np.inf)
    return best.min(axis=1, where=lotteries.is_offered, initial=np.inf)


def _compute_most_likely(lotteries: Lotteries) -> FloatArray:
    """The outcome with the highest probability in any option, and of several the best."""
    p = lotteries.probabilities
    is_mode = p >= p.max(axis=(1, 2), keepdims=True) - _PROBABILITY_TOLERANCE
    return lotteries.outcomes.max(axis=(1, 2), where=is_mode, initial=-np.inf)


MENU_RULES = {
    "maxmin": _compute_maxmin,
    "minmax": _compute_minmax,
    "most_likely": _compute_most_likely,
}


def get_reference_column(rule: str) -> str:
    return f"{rule} of the whole menu"


def assign_menu_references(pairs: Lotteries, menus: Lotteries) -> Lotteries:
    """Return `pairs` with a column for each rule's reference point in the same row of `menus`."""
    columns = {
        get_reference_column(rule): compute_reference(menus)[:, None].repeat(2, axis=1)
        for rule, compute_reference in MENU_RULES.items()
    }
    return pairs.assign_columns(**columns)
