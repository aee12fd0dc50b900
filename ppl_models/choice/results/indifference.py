"""Solve for the payoffs at which a theory's log odds are 0."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from pytensor.graph.traversal import truncated_graph_inputs
from pytensor.tensor import TensorVariable
from scipy.optimize.elementwise import bracket_root, find_root

from custom_ops.jit.formula import INTERPRETED
from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.data.lotteries import Lotteries
from ppl_models.errors import DataError
from ppl_models.theories.base import RankDependent, Theory, Values, compute_signed_tails
from ppl_models.theories.evaluation import MenuEvaluator
from ppl_models.theories.option import Option, OptionLayout, compute_option_columns

ROOTS_PER_BATCH = 2**16
# These are shares of the lottery's range, or where amounts must be positive, of its log's.
_TOLERANCE, _VERIFICATION_STEPS = 1e-11, (1e-4, 1e-2)
_MAX_DOUBLINGS = 40
_ZERO_FOR_SURE = Lotteries(np.zeros((1, 2, 1)), np.ones((1, 2, 1)))
_LOG_RATIO_GRID = np.linspace(-7, 7, 42)

# From an amount for each of some rows of `latent`, and their indices, to their log odds.
type _EvaluateAmounts = Callable[[FloatArray, IntArray], FloatArray]


def requires_positive_payoffs(theory: Theory) -> bool:
    """Return whether `theory` is undefined at a payoff of 0, as CRRA with any r is."""
    return theory.select_form(_ZERO_FOR_SURE) is not theory


def get_neutral_columns(theory: Theory, row_count: int) -> dict[str, FloatArray]:
    """Return the theory's columns for problems outside the data: defaults, or 0 for an amount."""
    if missing := [c.name for c in theory.columns if c.default is None and not c.is_payoff]:
        raise DataError(f"{theory.name} reads the column {missing[0]}, which has no default.")
    return {c.name: np.full((row_count, 2), c.default or 0.0) for c in theory.columns}


def solve_loss_ratios(
    latent_class: LatentClass, scale: float, latent: FloatArray, loss: float
) -> FloatArray:
    """For each row of `latent`, return the gain over `loss` at which a 50/50 gamble ties with 0.

    Under MVS a large enough gain is refused again, so this is the smallest such ratio. It is NaN if
    there is none between about 1/1,000 and 1,000.
    """
    compile_gains = (
        _compile_for_gains
        if latent_class.theory.reads_raw_lotteries
        else _compile_for_prepared_gains
    )
    with np.errstate(all="ignore"):
        evaluate_gains = compile_gains(latent_class, scale, latent, loss)

        def evaluate_ratio(log_ratio: FloatArray, rows: IntArray) -> FloatArray:
            return evaluate_gains(loss * np.exp(log_ratio), rows)

        index = _find_first_crossings(evaluate_ratio, len(latent))
        rows, ratios = np.flatnonzero(index), np.full(len(latent), np.nan)
        if len(rows):
            root: Any = find_root(
                evaluate_ratio,
                (_LOG_RATIO_GRID[index[rows] - 1], _LOG_RATIO_GRID[index[rows]]),
                args=(rows,),
                tolerances={"xatol": _TOLERANCE, "fatol": 0},
            )
            ratios[rows] = np.where(root.success, np.exp(root.x), np.nan)
    return ratios


def _find_first_crossings(evaluate_ratio: _EvaluateAmounts, row_count: int) -> IntArray:
    """Return each row's first index in `_LOG_RATIO_GRID` where the log odds rise to 0, or 0."""
    crossings, rows = np.zeros(row_count, np.int64), np.arange(row_count)
    was_negative = np.zeros(row_count, bool)
    for index, log_ratio in enumerate(_LOG_RATIO_GRID):
        log_odds = evaluate_ratio(np.full(len(rows), log_ratio), rows)
        crosses = was_negative & (log_odds >= 0)
        crossings[rows[crosses]] = index
        rows, was_negative = rows[~crosses], (log_odds < 0)[~crosses]
        if not len(rows):
            break
    return crossings


def solve_certainty_equivalents(
    latent_class: LatentClass,
    scale: float,
    latent: FloatArray,
    lotteries: Lotteries,
    offer: IntArray,
) -> FloatArray:
    """For each row of `latent`, return the certainty equivalent of its `offer`'s option a.

    It is in the data's units, and NaN unless smaller amounts are refused and larger ones taken:
    as for someone who guesses, or where a bounded utility rounds all amounts to one value.
    """
    theory, scaled = latent_class.theory, latent_class.scale_lotteries(lotteries, scale)
    unit = scale if theory.is_scaled else 1.0
    outcomes = np.where(lotteries.probabilities[:, 0] > 0, lotteries.outcomes[:, 0] / unit, np.nan)
    only_positive = requires_positive_payoffs(theory)
    axis = np.log(outcomes) if only_positive else outcomes
    start, span = np.nanmin(axis, axis=1), np.nanmax(axis, axis=1) - np.nanmin(axis, axis=1)
    start, span = start[offer], np.where(span > 0, span, np.maximum(np.abs(start), 1))[offer]

    def compute_amount(position: FloatArray, rows: IntArray) -> FloatArray:
        amount = start[rows] + position * span[rows]
        return np.exp(amount) if only_positive else amount

    with np.errstate(all="ignore"):
        evaluate_amounts = (
            _compile_against_sure_amounts(latent_class, scale, latent, scaled, offer)
            if theory.reads_raw_lotteries
            else _compile_against_prepared_amounts(latent_class, scale, latent, lotteries, offer)
        )

        def evaluate_position(position: FloatArray, rows: IntArray) -> FloatArray:
            return evaluate_amounts(compute_amount(position, rows), rows)

        # Under MVS the root can lie beyond the outcomes, so the bracket may have to grow.
        rows = np.arange(len(latent))
        bracket = bracket_root(
            evaluate_position, 0.0, 1.0, args=(rows,), maxiter=_MAX_DOUBLINGS
        ).bracket
        root = find_root(
            evaluate_position, bracket, args=(rows,), tolerances={"xatol": _TOLERANCE, "fatol": 0}
        )
        is_solved, at = root.success & np.isfinite(root.f_x), np.asarray(root.x)
        for step in _VERIFICATION_STEPS:
            # A NaN passes: the root may be at the edge of the amounts that a theory allows.
            is_solved &= ~(evaluate_position(at - step, rows) <= 0) & ~(
                evaluate_position(at + step, rows) >= 0
            )
        amounts = compute_amount(np.where(is_solved, at, np.nan), rows)
    return amounts * unit


def _compile_log_odds(
    latent_class: LatentClass, scale: float, latent: FloatArray
) -> Callable[[Lotteries, IntArray], FloatArray]:
    """Return a function of lotteries in the data's units, and of each one's row of `latent`."""
    theory, unit = latent_class.theory, scale if latent_class.theory.is_scaled else 1.0
    linked = latent_class.compute_model_values([pt.as_tensor(x) for x in latent.T], scale)
    tensors = [pt.broadcast_to(value, (len(latent),)) for value in linked.values()]
    with np.errstate(all="ignore"):
        arrays = dict(zip(linked, pytensor.function([], tensors, mode=INTERPRETED)(), strict=True))
    evaluator = MenuEvaluator(theory, lambda ab, values: [theory.log_odds(ab[0], ab[1], values)])

    def evaluate_lotteries(lotteries: Lotteries, rows: IntArray) -> FloatArray:
        values = {name: array[rows] for name, array in arrays.items()}
        result = evaluator.evaluate_rows(values, theory.prepare_lotteries(lotteries, unit))[0]
        return np.clip(result, -1e100, 1e100)

    return evaluate_lotteries


def _compile_for_prepared_gains(
    latent_class: LatentClass, scale: float, latent: FloatArray, loss: float
) -> _EvaluateAmounts:
    """As `_compile_for_gains`, for a theory that must see each gain as data."""
    evaluate_lotteries = _compile_log_odds(latent_class, scale, latent)

    def evaluate_log_odds(gains: FloatArray, rows: IntArray) -> FloatArray:
        outcomes = np.zeros((len(rows), 2, 2))
        outcomes[:, 0, 0], outcomes[:, 0, 1] = -loss, gains
        probabilities = np.broadcast_to([[0.5, 0.5], [1, 0]], outcomes.shape)
        columns = get_neutral_columns(latent_class.theory, len(rows))
        return evaluate_lotteries(Lotteries(outcomes, probabilities, columns), rows)

    return evaluate_log_odds


def _compile_for_gains(
    latent_class: LatentClass, scale: float, latent: FloatArray, loss: float
) -> _EvaluateAmounts:
    """Compile the log odds of taking a 50/50 gamble of a gain or `loss`, instead of 0."""
    theory, unit = latent_class.theory, scale if latent_class.theory.is_scaled else 1.0
    linked = latent_class.compute_model_values([pt.as_tensor(column) for column in latent.T], scale)
    gain, values = pt.dvector(), {name: pt.dvector() for name in linked}
    gamble = _build_option(theory, [pt.constant(np.float64(-loss / unit)), gain / unit], values, 2)
    zero = _build_option(theory, [pt.constant(np.float64(0))], values, 2)
    inputs = {values[name]: value for name, value in linked.items()}
    return _compile_for_amounts(theory.log_odds(gamble, zero, values), gain, inputs, len(latent))


def _compile_against_prepared_amounts(
    latent_class: LatentClass, scale: float, latent: FloatArray, offers: Lotteries, offer: IntArray
) -> _EvaluateAmounts:
    """As `_compile_against_sure_amounts`, for a theory that must see each amount as data."""
    theory, unit = latent_class.theory, scale if latent_class.theory.is_scaled else 1.0
    evaluate_lotteries = _compile_log_odds(latent_class, scale, latent)

    def evaluate_log_odds(amounts: FloatArray, rows: IntArray) -> FloatArray:
        pairs = replace(offers, states=None).select_rows(offer[rows.ravel()])
        pairs.outcomes[:, 1], pairs.probabilities[:, 1] = 0, 0
        pairs.outcomes[:, 1, 0], pairs.probabilities[:, 1, 0] = amounts.ravel() * unit, 1
        for column in theory.columns:
            if column.default is not None:
                pairs.columns[column.name][:, 1] = column.default
        return evaluate_lotteries(pairs, rows.ravel()).reshape(amounts.shape)

    return evaluate_log_odds


def _compile_against_sure_amounts(
    latent_class: LatentClass, scale: float, latent: FloatArray, scaled: Lotteries, offer: IntArray
) -> _EvaluateAmounts:
    """Return a function that gives some rows' log odds of taking option a instead of an amount."""
    theory, amount = latent_class.theory, pt.dvector()
    linked = latent_class.compute_model_values([pt.as_tensor(column) for column in latent.T], scale)
    layout, columns = (
        OptionLayout.from_lotteries(scaled),
        compute_option_columns(scaled)[:1, :, offer],
    )
    tails = [tail.T[:, :1, offer] for tail in compute_signed_tails(scaled)]
    of_a = theory.assemble_options(linked, columns, tails, layout, 1)[0].weighted_utility
    known = [
        pt.as_tensor(x) for x in (0.0 if of_a is None else of_a, *linked.values(), *columns[0])
    ]

    # These stand for any number of rows, as the solvers drop those that are done.
    inputs = [pt.dvector() for _ in known]
    values = dict(zip(linked, inputs[1:], strict=False))
    lottery = Option.from_columns(
        inputs[1 + len(linked) :], None if of_a is None else inputs[0], layout
    )
    sure = _build_option(theory, [amount], values, len(lottery.outcomes))
    log_odds = theory.log_odds(lottery, sure, values)
    return _compile_for_amounts(log_odds, amount, dict(zip(inputs, known, strict=True)), len(offer))


def _compile_for_amounts(
    log_odds: TensorVariable, amount: TensorVariable, inputs: dict[Any, Any], row_count: int
) -> _EvaluateAmounts:
    """Compile `log_odds`. `inputs` maps its other input vectors to their values in all rows."""
    log_odds = pt.broadcast_to(log_odds, amount.shape)
    # What does not depend on the amount is computed once.
    fixed = [x for x in truncated_graph_inputs([log_odds], [amount]) if x is not amount]
    fixed = [x for x in fixed if x.type.shape == (None,)]
    by_row = {x: pt.broadcast_to(column, (row_count,)) for x, column in inputs.items()}
    constants = pytensor.function(
        [], graph_replace(fixed, by_row, strict=False), mode=INTERPRETED
    )()
    compiled = pytensor.function([amount, *fixed], log_odds, mode=INTERPRETED)

    def evaluate_log_odds(amounts: FloatArray, rows: IntArray) -> FloatArray:
        result = compiled(amounts.ravel(), *(column[rows.ravel()] for column in constants))
        # The solvers stop at an infinite value, although its sign is all that they need.
        return np.clip(result, -1e100, 1e100).reshape(amounts.shape)

    return evaluate_log_odds


def _build_option(
    theory: Theory, outcomes: list[TensorVariable], values: Values, slot_count: int
) -> Option:
    """Build a sure amount, or a 50/50 gamble of a loss and a gain."""
    zero, p = pt.constant(np.float64(0)), pt.constant(np.float64(1 / len(outcomes)))
    weighted = None
    if isinstance(theory, RankDependent):
        loss, none, gain = (theory.compute_signed_weight(tail, values) for tail in (-p, zero, p))
        weighted = reduce(
            add,
            (
                pt.switch(pt.lt(x, 0), loss - none, gain - none) * theory.utility(x, values)
                for x in outcomes
            ),
        )
    low, high, padding = outcomes[0], outcomes[-1], slot_count - len(outcomes)
    mean, variance = (low, zero) if low is high else ((low + high) / 2, pt.square((high - low) / 2))
    probabilities = (*[p] * len(outcomes), *[zero] * padding)
    return Option(mean, variance, zero, (*outcomes, *[high] * padding), probabilities, weighted)
