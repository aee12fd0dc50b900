"""The joint distribution of the options' outcomes."""

import numpy as np

from ppl_models.arrays import BoolArray, FloatArray
from ppl_models.data.lotteries import ROUNDING_NOISE, Lotteries
from ppl_models.errors import DataError

# The column of the standard layout that is true where slot i of every option is the same state.
ALIGNED_STATES = "aligned_states"
MAX_STATES = 100

_PROBABILITY_TOLERANCE = 1e-6


def align_states(
    outcomes: FloatArray, probabilities: FloatArray, is_aligned: BoolArray
) -> Lotteries:
    """Return `Lotteries.states` from `(row, option, slot)` arrays in the data's order.

    An option with a single outcome pays it in every state.
    """
    p = np.where(probabilities > ROUNDING_NOISE, probabilities, 0.0) * is_aligned[:, None, None]
    x = np.where(p > 0, outcomes, 0.0)
    outcome_counts = np.count_nonzero(p, axis=-1)
    shared = p[np.arange(len(p)), outcome_counts.argmax(axis=1)][:, None]
    differs = (np.abs(p - shared) > _PROBABILITY_TOLERANCE).any(axis=-1) & (outcome_counts > 1)
    if (is_invalid := differs.any(axis=1)).any():
        row = int(is_invalid.argmax())
        listed = " and ".join(str(option.round(6).tolist()) for option in p[row] if option.any())
        raise DataError(
            "With states=True, slot i of every option is one state and has one probability. "
            f"{is_invalid.sum():,} rows differ. The first is row {row + 1}: {listed}."
        )
    x = np.where(outcome_counts[..., None] == 1, x.sum(axis=-1, keepdims=True), x) * (shared > 0)
    shared = shared / np.maximum(shared.sum(axis=-1, keepdims=True), ROUNDING_NOISE)
    return Lotteries(x + 0.0, np.broadcast_to(shared, x.shape).copy())


def compute_states(lotteries: Lotteries) -> tuple[FloatArray, FloatArray]:
    """Return the `(row, option, state)` outcomes, and the `(row, state)` probabilities.

    Options are independent in rows without aligned states. Unused states come last, and repeat the
    first state's outcomes with probability 0.
    """
    x, p = _combine_independent_options(lotteries)
    if (aligned := lotteries.states) is not None:
        is_independent = ~aligned.probabilities.any(axis=(1, 2))
        x = np.concatenate([aligned.outcomes, x], axis=-1)
        p = np.concatenate([aligned.probabilities[:, 0], p * is_independent[:, None]], axis=-1)
    x, p = _drop_unused_states(x, p)
    if p.shape[-1] > MAX_STATES:
        raise DataError(
            f"The options' outcomes combine to more than {MAX_STATES} states, the limit for a "
            "theory that compares options state by state."
        )
    return np.where(p[:, None] > 0, x, x[..., :1]), p


def _combine_independent_options(lotteries: Lotteries) -> tuple[FloatArray, FloatArray]:
    x, p = np.empty((len(lotteries), 0, 1)), np.ones((len(lotteries), 1))
    for option in range(lotteries.outcomes.shape[1]):
        outcomes, marginal = lotteries.outcomes[:, [option]], lotteries.probabilities[:, option]
        marginal = np.where(
            marginal.any(axis=1, keepdims=True), marginal, np.eye(1, len(marginal.T))
        )
        x = np.hstack([x.repeat(marginal.shape[1], axis=-1), np.tile(outcomes, p.shape[1])])
        x, p = _drop_unused_states(x, (p[:, :, None] * marginal[:, None]).reshape(len(p), -1))
        if p.shape[-1] > MAX_STATES and lotteries.states is None:
            break
    return x, p


def _drop_unused_states(x: FloatArray, p: FloatArray) -> tuple[FloatArray, FloatArray]:
    order = np.argsort(p == 0, axis=-1, kind="stable")[:, : np.count_nonzero(p, axis=-1).max()]
    return np.take_along_axis(x, order[:, None], axis=-1), np.take_along_axis(p, order, axis=-1)
