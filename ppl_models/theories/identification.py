"""The identification check of `data.identification`, by differentiating a theory numerically."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize.elementwise import find_root

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.data.identification import (
    build_tied_problems,
    find_dependent_columns,
    scale_advantages,
)
from ppl_models.data.lotteries import Lotteries
from ppl_models.theories.base import Theory
from ppl_models.theories.evaluation import MenuEvaluator
from ppl_models.theories.parameter import Parameter

_STEP, _MIN_DERIVATIVE = 1e-7, 1e-4
# At 1, gains and losses against an option's own outcomes cancel. Above 2 they violate dominance.
_REFERENCE_LAMBDA = 1.5
_MAX_LOG_FACTOR = 3.0
# Of two parameters that cannot be told apart, the one whose role comes first stays free. None is
# the role of the parameters that define a theory.
_ROLE_ORDER = (None, "lambda", "alpha", "ambiguity", "gamma", "delta")


def find_unidentified_numerically(
    theory: Theory,
    parameters: Sequence[Parameter],
    designs: Sequence[Lotteries],
    *,
    loss_averse: bool,
) -> set[str]:
    """Return the names of `parameters` that move no point of indifference in a way of their own.

    At its parameters' `threshold` values, `theory` must rank options by expected value.
    `loss_averse` says whether it can have a lambda other than 1.
    """
    tested = sorted(
        (parameter for parameter in parameters if parameter.threshold is not None),
        key=lambda parameter: _ROLE_ORDER.index(parameter.role),
    )
    evaluator = MenuEvaluator(theory, lambda ab, values: [theory.log_odds(ab[0], ab[1], values)])
    neutral = {
        p.name: p.from_latent(0.0) if p.threshold is None else p.threshold
        for p in theory.parameters
    } | ({"lambda": _REFERENCE_LAMBDA} if loss_averse else {})
    payoff_columns = [column.name for column in theory.columns if column.is_payoff]
    derivatives: dict[str, list[FloatArray]] = {p.name: [np.empty(0)] for p in tested}
    for design in designs:
        points = build_tied_problems(design, payoff_columns)
        if loss_averse and len(points):
            points = _restore_ties(theory, evaluator, neutral, points)
        if not len(points):
            continue
        prepared = theory.prepare_lotteries(points, points.payoff_scale)
        origin = evaluator.evaluate_rows(neutral, prepared)[0]
        sizes = np.abs(points.outcomes).max(axis=(1, 2)) / points.payoff_scale
        for name, parts in derivatives.items():
            moved = evaluator.evaluate_rows(neutral | {name: neutral[name] + _STEP}, prepared)[0]
            slope = (moved - origin) / _STEP
            parts.append(np.where(np.abs(slope) > _MIN_DERIVATIVE * sizes, slope, 0.0))
    columns = {name: np.concatenate(parts) for name, parts in derivatives.items()}
    return find_dependent_columns(columns, {p.name: p.role for p in tested})


def _restore_ties(
    theory: Theory, evaluator: MenuEvaluator, values: Mapping[str, float], points: Lotteries
) -> Lotteries:
    """Return the `points` that can be moved to a tie under `values`, at that tie."""
    scale = points.payoff_scale

    def compute_log_odds(log_factors: FloatArray, rows: IntArray) -> FloatArray:
        moved = scale_advantages(points.select_rows(rows), np.exp(log_factors))
        return evaluator.evaluate_rows(values, theory.prepare_lotteries(moved, scale))[0]

    bracket = -_MAX_LOG_FACTOR, _MAX_LOG_FACTOR
    root: Any = find_root(compute_log_odds, bracket, args=(np.arange(len(points)),))
    rows = np.flatnonzero(root.success)
    return scale_advantages(points.select_rows(rows), np.exp(root.x[rows]))
