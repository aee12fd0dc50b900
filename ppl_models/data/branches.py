"""Branches with equal outcomes, which `Lotteries` merges although some theories tell them apart."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import ROUNDING_NOISE, Lotteries
from ppl_models.data.tasks import ALLOCATION, OPTION_NAMES, find_tasks
from ppl_models.data.trial_columns import Column


@dataclass(frozen=True)
class _BranchColumn(Column):
    """`(row, option, branch)` outcomes or probabilities of the options that have split branches.

    Other options have zeros.
    """

    def read_values(self, frame: pd.DataFrame, lotteries: Lotteries) -> FloatArray:
        if find_tasks(frame)[0][0].response_type == ALLOCATION:  # its options have no columns
            return np.zeros(lotteries.is_offered.shape)
        options = OPTION_NAMES[: lotteries.outcomes.shape[1]]
        slots = sorted(set(frame.columns.str.extract(r"^[a-z]{1,2}_p(\d+)$")[0].dropna()))
        x, p = (
            frame.reindex(
                columns=[f"{option}_{kind}{slot}" for option, slot in product(options, slots)]
            )
            .to_numpy(float, na_value=0.0)
            .reshape(len(frame), len(options), len(slots))
            for kind in "xp"
        )
        is_used = p > ROUNDING_NOISE
        is_split = is_used.sum(axis=-1) > np.count_nonzero(lotteries.probabilities, axis=-1)
        if not is_split.any():
            return np.zeros(is_split.shape)
        shares = p / np.maximum(p.sum(axis=-1, keepdims=True), ROUNDING_NOISE)
        return np.where(is_used & is_split[..., None], x if self.is_payoff else shares, 0.0)


BRANCH_COLUMNS = (
    _BranchColumn("branch_outcomes", is_payoff=True, default=0.0),
    _BranchColumn("branch_probabilities", default=0.0),
)


def restore_branches(lotteries: Lotteries) -> tuple[FloatArray, FloatArray]:
    """Return unsorted `(row, option, branch)` outcomes and probabilities, with splits restored."""
    merged = lotteries.outcomes, lotteries.probabilities
    split = [lotteries.columns[column.name] for column in BRANCH_COLUMNS]
    if split[0].ndim < 3:
        return merged
    is_split = split[1].any(axis=-1, keepdims=True)
    width = max(merged[0].shape[-1], split[0].shape[-1])
    padded = [np.pad(a, [(0, 0), (0, 0), (0, width - a.shape[-1])]) for a in (*split, *merged)]
    return np.where(is_split, padded[0], padded[2]), np.where(is_split, padded[1], padded[3])
