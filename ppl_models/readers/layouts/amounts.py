"""Answers that are numbers: certainty equivalents and allocations."""

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray
from ppl_models.data.answers import RANGE_TOLERANCE, compute_outcome_range
from ppl_models.data.lottery_columns import extract_lotteries
from ppl_models.data.tasks import (
    ALLOCATION,
    ALLOCATION_MAX,
    ALLOCATION_STEPS,
    CERTAINTY_EQUIVALENT,
    MAX_ALLOCATION_STEPS,
)
from ppl_models.readers.layout import Budget, Layout
from ppl_models.readers.layouts.options import read_amounts
from ppl_models.readers.limits import require_within
from ppl_models.readers.table.table import Table, get_display_name

# How far the two shares of the maxima may be from a sum of 1, through rounding or a mouse click.
_MAX_BUDGET_ERROR = 0.05


def read_amount_columns(
    table: Table, layout: Layout, *, has_answers: bool
) -> tuple[Table, dict[str, FloatArray]]:
    """Return the standard columns of the task's answers and design.

    Their sources leave the table, so that a simulation cannot leave old answers beside new ones.
    """
    if layout.budget:
        return _read_budget(table, layout, layout.budget)
    sources = {layout.task.answer_column: str(layout.choice)} if has_answers else {}
    sources |= {name: name for name in layout.task.design_columns}
    table.require_columns(sources.values())
    table, numbers = read_amounts(table, layout, list(sources.values()), [])
    columns = {name: numbers[source] for name, source in sources.items()}
    if layout.task.response_type == ALLOCATION:
        _validate_allocations(table, columns, get_display_name(str(layout.choice)))
    return table.drop_columns({str(table.find(source)) for source in sources.values()}), columns


def _read_budget(
    table: Table, layout: Layout, budget: Budget
) -> tuple[Table, dict[str, FloatArray]]:
    table, numbers = read_amounts(table, layout, [*budget.amounts, *budget.maxima], [])
    for amount, maximum in zip(budget.amounts, budget.maxima, strict=True):
        table.errors.add_rows(~(numbers[amount] >= 0), f"{amount} must be 0 or more.")
        table.errors.add_rows(~(numbers[maximum] > 0), f"{maximum} must be above 0.")
    table.errors.raise_any()
    (x1, x2), (max1, max2) = budget.amounts, budget.maxima
    first_share = numbers[x1] / numbers[max1]
    total = first_share + numbers[x2] / numbers[max2]
    table.errors.raise_rows(
        np.abs(total - 1) > _MAX_BUDGET_ERROR,
        lambda i: f"{x1} / {max1} + {x2} / {max2} = {total[i]:.3g}, not 1: off the budget line.",
        "amounts are the payoffs in the two states, and maxima the most that each could be, in the "
        "same order.",
    )
    require_within(table.label, "choices times outcomes per lottery", 2 * len(table) * budget.steps)
    return table.drop_columns({str(table.find(name)) for name in budget.amounts}), {
        ALLOCATION: first_share / total * numbers[max1],
        ALLOCATION_MAX: numbers[max1],
        ALLOCATION_STEPS: np.full(len(table), float(budget.steps)),
    }


def _validate_allocations(table: Table, columns: dict[str, FloatArray], name: str) -> None:
    maxima, steps = columns[ALLOCATION_MAX], columns[ALLOCATION_STEPS]
    table.errors.add_rows(~(maxima > 0), f"{ALLOCATION_MAX} must be above 0.")
    table.errors.add_rows(
        (steps != steps[0]) | ~np.isin(steps, np.arange(2, MAX_ALLOCATION_STEPS + 1)),
        f"{ALLOCATION_STEPS} must be one whole number from 2 to {MAX_ALLOCATION_STEPS}"
        " in all rows.",
    )
    if (amounts := columns.get(ALLOCATION)) is not None:
        table.errors.add_rows(
            np.isfinite(amounts) & ((amounts < 0) | (amounts > maxima * (1 + RANGE_TOLERANCE))),
            lambda i: f"{name} is {amounts[i]:g}, not between 0 and {maxima[i]:g}.",
        )
    table.errors.raise_any()
    require_within(table.label, "choices times outcomes per lottery", int(2 * steps.sum()))


def validate_certainty_equivalents(table: Table, frame: pd.DataFrame, name: str) -> None:
    """Refuse a lottery without risk, and an answer outside its lottery's outcomes."""
    low, high = compute_outcome_range(extract_lotteries(frame))
    table.errors.add_rows(
        low == high,
        lambda i: f"the lottery pays {low[i]:g} for sure, so it measures no attitude to risk.",
        "Leave such rows out with exclude.",
    )
    if CERTAINTY_EQUIVALENT in frame:
        amounts, margin = frame[CERTAINTY_EQUIVALENT].to_numpy(), RANGE_TOLERANCE * (high - low)
        table.errors.add_rows(
            (low < high) & ((amounts < low - margin) | (amounts > high + margin)),
            lambda i: (
                f"{name} is {amounts[i]:g}, outside the lottery's outcomes, {low[i]:g} to "
                f"{high[i]:g}."
            ),
            "Check the unit and the sign of the answers. If people could state such amounts, set "
            "each to the nearest outcome: the likelihood is censored there.",
        )
    table.errors.raise_any()
