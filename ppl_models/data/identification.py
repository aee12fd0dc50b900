"""Which parameters a set of lotteries cannot identify, whatever people choose.

A parameter is identified only if it moves the points of indifference in a way that the others
cannot. Otherwise the shape of the noise would decide its value. This is a question of rank: each
problem is moved to the point at which a risk-neutral reference person is indifferent, and each
parameter gets a column, the derivative of the difference in value there.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.data.groups import hash_uint64
from ppl_models.data.lotteries import MIXED, Lotteries, compute_cumulative_sums, sort_slots

REASONS = {
    "alpha": "it moves the points of indifference much as lambda does, if at all",
    "rho": "it moves no point of indifference",
    "a": "these lotteries cannot tell it from the other parameters",
    "lambda": "no problem weighs a gain against a loss",
    "gamma": "too few probabilities are offered to tell it from the other parameters",
    "delta": "it moves the points of indifference only as utility does, if at all",
    "beta_v": "the options do not differ in variance, or only in step with the mean",
    "beta_s": "it moves the points of indifference only as beta_v does, if at all",
}

_ROUNDING_TOLERANCE = 1e-6
_RANK_TOLERANCE = 1e-3
# Gambles of a prize or 0 measure w(p)^(1 / alpha). Over a narrow range of p, a power of a weighting
# function is almost another of its family, and the noise would outweigh the difference.
_WEIGHTING_TOLERANCE = 0.03
_MAX_CATCH_TRIAL_SHARE = 0.1
# Any value but 1 gives the same ranks. At 1, curvature cancels in a symmetric gamble.
_REFERENCE_LAMBDA = 2.0
_OPTION_SIGNS = np.array([[1.0], [-1.0]])
# Of two parameters that cannot be told apart, the one whose role comes first stays free.
_UTILITY_ROLES = ("lambda", "alpha", "absolute_aversion", "saturation")
_MOMENT_ROLES = ("beta_v", "beta_s")

# The derivative of w(p) at w(p) = p, by weighting function and role.
_WEIGHT_DERIVATIVES: dict[tuple[str, str], Callable[[FloatArray], np.ndarray]] = {
    ("log_odds", "delta"): lambda p: p * (1 - p),
    ("log_odds", "gamma"): lambda p: xlogy(p * (1 - p), p) - xlogy(p * (1 - p), 1 - p),
    ("prelec2", "delta"): lambda p: xlogy(p, p),
    ("prelec2", "gamma"): lambda p: xlogy(xlogy(p, p), -np.log(np.where(p > 0, p, 1))),
}
_WEIGHT_DERIVATIVES |= {
    ("tk", "delta"): _WEIGHT_DERIVATIVES["log_odds", "gamma"],
    ("prelec1", "delta"): _WEIGHT_DERIVATIVES["prelec2", "gamma"],
    ("power", "delta"): _WEIGHT_DERIVATIVES["prelec2", "delta"],
}


class Role(NamedTuple):
    """What a parameter does. `domain` is "gain" or "loss" if it applies to those outcomes only."""

    name: str
    domain: str | None = None


def find_unidentified_defaults(lotteries: Lotteries) -> list[str]:
    """Return the unidentified parameters of the default CPT, EUT and MVS, in `REASONS` order."""
    cpt_roles = {name: Role(name) for name in ("alpha", "gamma", "delta", "lambda")}
    neutral_points = IndifferencePoints([lotteries], loss_averse=False)
    names = {
        *IndifferencePoints([lotteries], loss_averse=True).find_unidentified(cpt_roles),
        *neutral_points.find_unidentified({"rho": Role("alpha")}),
        *neutral_points.find_unidentified({name: Role(name) for name in _MOMENT_ROLES}),
    }
    return [name for name in REASONS if name in names]


def find_dominant_option(lotteries: Lotteries) -> np.ndarray:
    """Return 1 where a dominates b in the first order, -1 where b dominates a, and otherwise 0."""
    arrays = lotteries.outcomes, lotteries.probabilities * _OPTION_SIGNS
    x, p = sort_slots(*(array.reshape(len(array), -1, order="F") for array in arrays))
    # How much likelier a is than b to pay at most each outcome, where the next one is larger.
    excess = compute_cumulative_sums(p)[:, 1:-1] * (x[:, 1:] > x[:, :-1])
    a_is_worse = (excess > _ROUNDING_TOLERANCE).any(axis=1)
    return (excess < -_ROUNDING_TOLERANCE).any(axis=1).astype(np.int8) - a_is_worse


class IndifferencePoints:
    """The points of indifference that some sets of binary problems locate.

    A problem with a dominated option locates none, a price list locates one, and so does any other
    problem. `loss_averse` says whether the theory can have a lambda other than 1.
    """

    def __init__(self, designs: Sequence[Lotteries], *, loss_averse: bool) -> None:
        self._problems = _pool_problems([_drop_catch_trials(design) for design in designs])
        self._lambda = _REFERENCE_LAMBDA if loss_averse else 1.0

    def find_unidentified(
        self, roles: Mapping[str, Role], weighting: str = "log_odds"
    ) -> list[str]:
        """Return the keys of `roles` that must be fixed for the others to be identified."""
        # At a single probability, the weighting function has a height but no curvature.
        weighting_roles = ("delta", "gamma") if self._has_one_probability else ("gamma", "delta")
        order = (*_UTILITY_ROLES, *weighting_roles, *_MOMENT_ROLES)
        names = [name for role in order for name in roles if roles[name].name == role]
        columns = {name: self._compute_derivative(roles[name], weighting) for name in names}
        unidentified = find_dependent_columns(columns, {n: roles[n].name for n in names})
        moments = [name for name in names if roles[name].name in _MOMENT_ROLES]
        if moments and len(self._problems) > 1:
            # As offered, a moment that is proportional to the mean cannot be told from tau. A
            # single problem, which may stand for a whole menu, is no evidence of that.
            mean, variance, skew = _compute_moment_differences(self._problems)
            offered = {"beta_v": variance, "beta_s": skew}
            columns = {"": mean} | {name: offered[roles[name].name] for name in moments}
            unidentified |= find_dependent_columns(columns, {})
        return [name for name in roles if name in unidentified]

    @cached_property
    def _tied_problems(self) -> Lotteries:
        """The problems with a's gains and b's losses scaled until the reference person ties."""
        rows, factors = _locate_ties(self._problems, self._lambda)
        return scale_advantages(self._problems.select_rows(rows), factors)

    @property
    def _has_one_probability(self) -> bool:
        tails = self._tied_problems.tail_probabilities[0][self._tied_problems.outcomes != 0].round(
            6
        )
        return len(np.unique(tails[(tails > 0) & (tails < 1)])) < 2

    def _compute_derivative(self, role: Role, weighting: str) -> FloatArray:
        """The derivative of a's value less b's at each point, up to a constant factor."""
        points = self._tied_problems
        x, p = points.outcomes, points.probabilities
        if role.name in _MOMENT_ROLES:
            return _compute_moment_differences(points)[1 if role.name == "beta_v" else 2]
        if role.name == "lambda":
            terms = p * np.minimum(x, 0)
        elif role.name == "alpha":
            terms = p * xlogy(x, np.abs(x) / (np.median(np.abs(x[x != 0])) if x.any() else 1))
        elif role.name == "absolute_aversion":
            terms = p * x**2
        elif role.name == "saturation":
            terms = p * x * np.abs(x)
        else:
            derivative = _WEIGHT_DERIVATIVES[weighting, role.name]
            tail, beyond = (derivative(tails.round(6)) for tails in points.tail_probabilities)
            terms = (tail - beyond) * x
        terms = terms * _get_slopes(points, self._lambda)
        if role.domain:
            terms = terms * ((x < 0) == (role.domain == "loss"))
        total, size = terms.sum(axis=(1, 2)), np.abs(terms).sum(axis=(1, 2))
        if role.name in ("alpha", "gamma", "delta"):  # whose terms can all be rounding errors
            size += (p * np.abs(x)).sum(axis=(1, 2))
        return np.where(np.abs(total) > 10 * _ROUNDING_TOLERANCE * size, total, 0)


def build_tied_problems(design: Lotteries, payoff_columns: Collection[str]) -> Lotteries:
    """Return a risk-neutral person's points of indifference, with the design's columns and states.

    Rows form a price list only if their other columns are equal and they have no aligned states.
    """
    problems = _drop_catch_trials(design)
    problems = problems.select_rows(problems.distinct_rows)
    others = [array for name, array in problems.columns.items() if name not in payoff_columns]
    if problems.states is not None:
        others.append(np.arange(len(problems), dtype=float))
    flattened = (array.reshape(len(problems), -1) for array in others)
    groups = _hash_slots(np.hstack([np.zeros((len(problems), 1)), *flattened]), 0).sum(axis=1)
    rows, factors = _locate_ties(problems, 1.0, groups)
    return scale_advantages(problems.select_rows(rows), factors, payoff_columns)


def _drop_catch_trials(design: Lotteries) -> Lotteries:
    """Return only the mixed problems, if the others are too few to outweigh the noise's shape."""
    is_mixed = design.classify_domains() == MIXED
    if is_mixed.all() or is_mixed[design.distinct_rows].mean() <= 1 - _MAX_CATCH_TRIAL_SHARE:
        return design
    return design.select_rows(np.flatnonzero(is_mixed))


def _get_slopes(lotteries: Lotteries, loss_aversion: float) -> FloatArray:
    """Return the derivative of a's value less b's by each outcome, before probabilities."""
    return np.where(lotteries.outcomes < 0, loss_aversion, 1) * _OPTION_SIGNS


def _locate_ties(
    problems: Lotteries, loss_aversion: float, groups: np.ndarray | None = None
) -> tuple[IntArray, FloatArray]:
    """Return the rows that locate a point of indifference, and factors for `scale_advantages`."""
    terms = _get_slopes(problems, loss_aversion) * problems.probabilities * problems.outcomes
    for_a, for_b = (np.maximum(sign * terms, 0).sum(axis=(1, 2)) for sign in (1, -1))
    rows = np.flatnonzero((for_a > 0) & (for_b > 0) & (find_dominant_option(problems) == 0))
    factors = for_b[rows] / for_a[rows]
    groups = np.zeros(len(rows), np.uint64) if groups is None else groups[rows]
    selected = _select_one_row_per_list(problems.select_rows(rows), np.abs(np.log(factors)), groups)
    return rows[selected], factors[selected]


def scale_advantages(
    problems: Lotteries, factors: FloatArray, payoff_columns: Collection[str] = ()
) -> Lotteries:
    """Multiply a's gains and b's losses by `factors`, also in states and in columns of branches."""

    def scale_outcomes(x: FloatArray) -> FloatArray:
        return x * np.where(x * _OPTION_SIGNS > 0, factors[:, None, None], 1)

    columns = {
        name: scale_outcomes(array) if name in payoff_columns and array.ndim == 3 else array
        for name, array in problems.columns.items()
    }
    states = None if problems.states is None else scale_advantages(problems.states, factors)
    return Lotteries(scale_outcomes(problems.outcomes), problems.probabilities, columns, states)


def _pool_problems(designs: Sequence[Lotteries]) -> Lotteries:
    """Return the distinct problems of all `designs`, with the riskier option as a."""
    parts = []
    for design in designs:
        both = np.stack([design.outcomes, design.probabilities])
        is_swapped = design.moments[1, 1] > design.moments[0, 1]
        both[:, is_swapped] = both[:, is_swapped, ::-1]
        parts.append(Lotteries(both[0], both[1]))
    pooled = Lotteries.concatenate(parts)
    outcomes, probabilities = pooled.outcomes, pooled.probabilities
    keys = (_hash_slots(outcomes, 0) + _hash_slots(probabilities.round(6), 1)).sum(axis=(1, 2))
    rows = np.unique(keys, return_index=True)[1]
    return Lotteries(outcomes[rows], probabilities[rows])


def _hash_slots(values: FloatArray, salt: int) -> np.ndarray:
    """Hash each `(row, option, slot)` value with its position, so that sums identify rows."""
    positions = np.arange(np.prod(values.shape[1:]), dtype=np.uint64).reshape(values.shape[1:])
    return hash_uint64(hash_uint64((values + 0.0).view(np.uint64)) + 2 * positions + salt)


def _iterate_list_keys(problems: Lotteries) -> Iterator[tuple[IntArray, np.ndarray]]:
    """Yield rows and their keys, which are equal where rows differ in only one number."""
    p = problems.probabilities
    outcome_hashes, probability_hashes = (
        _hash_slots(problems.outcomes, 0),
        _hash_slots(p.round(6), 1),
    )
    outcome_keys = outcome_hashes.sum(axis=(1, 2))
    keys = outcome_keys + probability_hashes.sum(axis=(1, 2))
    for option, slot in np.ndindex(p.shape[1:]):
        rows = np.flatnonzero(p[:, option, slot])
        yield rows, (keys - outcome_hashes[:, option, slot])[rows]
    # With two outcomes an option has one probability. It varies in a, in b, or in both together.
    outcome_counts = np.count_nonzero(p, axis=-1)
    for option in range(2):
        rows = np.flatnonzero(outcome_counts[:, option] == 2)
        yield rows, (keys - probability_hashes[:, option].sum(axis=-1))[rows]
    rows = np.flatnonzero((outcome_counts == 2).all(axis=1))
    gaps = (p[:, :1, :1] - p[:, 1:, :1]).round(6)
    yield rows, (outcome_keys + _hash_slots(gaps, 1)[:, 0, 0])[rows]


def _select_one_row_per_list(
    problems: Lotteries, distance: FloatArray, groups: np.ndarray
) -> IntArray:
    """Return each price list's row with the smallest `distance`, and the rows of no list.

    The rows of a list have the same hash in `groups`.
    """
    order = np.argsort(distance, kind="stable")
    is_listed, is_nearest = np.zeros((2, len(order)), bool)
    for rows, keys in _iterate_list_keys(problems.select_rows(order)):
        index = pd.Index(keys + groups[order][rows])
        is_in_list = index.duplicated(keep=False)
        is_listed[rows] |= is_in_list
        is_nearest[rows] |= is_in_list & ~index.duplicated()
    return order[is_nearest | ~is_listed]


def _compute_moment_differences(lotteries: Lotteries) -> FloatArray:
    """Return a's moments less b's as `(moment, row)`, with rounding errors set to 0."""
    a, b = lotteries.moments
    sizes = np.sqrt(np.maximum(a[1], b[1])) ** np.arange(1, 4)[:, None]
    return np.where(np.abs(a - b) > _ROUNDING_TOLERANCE * sizes, a - b, 0)


def find_dependent_columns(
    columns: Mapping[str, FloatArray], roles: Mapping[str, str | None]
) -> set[str]:
    """Return the names of the columns that are linear combinations of earlier ones."""
    # Columns and rows are normalized, so that a jackpot does not turn other rows into rounding.
    scaled = {n: c / np.median(np.abs(c[c != 0])) if c.any() else c for n, c in columns.items()}
    row_sizes = sum(map(np.abs, scaled.values()), np.array(1e-300))
    basis: list[FloatArray] = []
    dependent = set()
    for name, column in scaled.items():
        residual = column / row_sizes
        for direction in basis:
            residual = residual - direction * np.sum(direction * residual)
        is_weighting = roles.get(name) in ("gamma", "delta")
        if np.any(np.abs(residual) > (_WEIGHTING_TOLERANCE if is_weighting else _RANK_TOLERANCE)):
            basis.append(residual / np.sqrt(np.sum(residual**2)))
        else:
            dependent.add(name)
    return dependent
