"""The options of each row, as validated outcomes and probabilities."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as replace_fields

from ppl_models.arrays import BoolArray, FloatArray
from ppl_models.data.cells import normalize_column_name
from ppl_models.data.choices import OPTIONS
from ppl_models.data.lotteries import ROUNDING_NOISE
from ppl_models.data.lottery_columns import OPTION_COLUMN, list_option_names
from ppl_models.errors import format_truncated_list
from ppl_models.readers.layout import LOTTERY_LIKE_COLUMN, REST, Layout, Term
from ppl_models.readers.layouts.signs import apply_signs, validate_sign_arguments
from ppl_models.readers.limits import require_outcomes
from ppl_models.readers.table.numbers import NumberColumn, infer_decimal_mark
from ppl_models.readers.table.table import Table, get_display_name
from ppl_models.readers.table.validation_errors import ErrorCollector

_FLOAT32_NOISE = 1e-6


class Slot(NamedTuple):
    """One outcome of an option: its number, and a column or a constant for each part."""

    number: int
    outcome: Term
    probability: Term


def get_slots(table: Table, layout: Layout) -> dict[str, list[Slot]]:
    """What the arguments say, or else the columns with the standard names."""
    standard = [normalize_column_name(name) for name in table.names]
    present = {(m[1], int(m[3])) for m in map(OPTION_COLUMN.fullmatch, standard) if m}
    known = list_option_names(standard)
    candidates = filter(LOTTERY_LIKE_COLUMN.fullmatch, standard)
    unknown = [n for n in candidates if not (OPTION_COLUMN.fullmatch(n) and n[0] in known)]
    if unknown and not (layout.a or layout.b):
        table.errors.raise_with(
            f"{format_truncated_list(unknown, 8)} is not understood: options are a, b, c, ... "
            "without a gap, with outcomes counted from 1."
        )
    slots = {}
    for option in layout.option_names:
        numbers = sorted({1} | {number for letter, number in present if letter == option})
        slots[option] = [
            Slot(number, *pair)
            for number, pair in enumerate(layout.options.get(option, []), start=1)
        ] or [Slot(number, f"{option}_x{number}", f"{option}_p{number}") for number in numbers]
        require_outcomes(table.label, len(table), len(slots[option]))
    return slots


def qualify_option_columns(table: Table, layout: Layout) -> Layout:
    """Resolve `Outcome` in `a` to `Option A Outcome`, the name that a two-row header gives it."""

    def qualify_term(term: Term, option: str) -> Term:
        if not isinstance(term, str) or term == REST or table.find(term):
            return term
        pattern = re.compile(f"(.*_)?{option}_{re.escape(normalize_column_name(term))}")
        matches = [name for name in table.names if pattern.fullmatch(normalize_column_name(name))]
        return matches[0] if len(matches) == 1 and " " in matches[0] else term

    pairs = {
        o: [(qualify_term(x, o), qualify_term(p, o)) for x, p in getattr(layout, o)]
        for o in OPTIONS
    }
    return replace_fields(layout, **pairs)


def get_slot_columns(slots: dict[str, list[Slot]]) -> tuple[list[str], list[str]]:
    """The columns of payoffs, and those of probabilities."""
    all_slots = [slot for option in slots.values() for slot in option]
    payoffs = [x for _, x, _ in all_slots if isinstance(x, str)]
    return payoffs, [p for *_, p in all_slots if isinstance(p, str) and p != REST]


def read_amounts(
    table: Table, layout: Layout, payoffs: Sequence[str], proportions: Sequence[str]
) -> tuple[Table, dict[str, FloatArray]]:
    """These columns as numbers, with losses negative."""
    cells = {
        name: NumberColumn(table.get_column(name), is_proportion=name not in payoffs)
        for name in dict.fromkeys([*payoffs, *proportions])
    }
    amounts, shares = ([cells[name] for name in names] for names in (payoffs, proportions))
    mark, notes = infer_decimal_mark(amounts, shares, table.errors, layout.decimal)
    numbers = {name: column.read_rows(mark, table.errors) for name, column in cells.items()}
    for name in dict.fromkeys(proportions):
        if (cell := cells[name].fraction_cell) and (numbers[name] > 1 + _FLOAT32_NOISE).any():
            table.errors.add(
                f"{name} holds both {cell!r} and plain numbers above 1. Write all in one way."
            )
    signed = {name: numbers[name] for name in payoffs}
    apply_signs(table, layout, signed)
    return table.add_notes(*notes), numbers | signed


def read_options(
    table: Table, layout: Layout, slots: dict[str, list[Slot]]
) -> tuple[Table, dict[str, FloatArray]]:
    """The standard layout's lottery columns. Raises any fault that the table has so far."""
    payoffs, proportions = get_slot_columns(slots)
    validate_sign_arguments(layout, payoffs)
    table, numbers = read_amounts(table, layout, payoffs, proportions)

    columns: dict[str, FloatArray] = {}
    rescaled, scales = 0, _infer_scales(table, layout, slots, numbers)
    for (option, members), scale in zip(slots.items(), scales, strict=True):
        outcomes, probabilities = lottery = _build_option(members, numbers, scale, len(table))
        is_absent = _find_absent_rows(option, slots, numbers, len(table))
        outcomes[:, is_absent] = probabilities[:, is_absent] = np.nan
        rescaled += _check_option(members, lottery, ~is_absent, table.errors)
        for slot, x, p in zip(members, outcomes, probabilities, strict=True):
            columns |= {f"{option}_x{slot.number}": x, f"{option}_p{slot.number}": p}
    table.errors.raise_any()
    notes = ["Probabilities were read as percentages."] * (max(scales) > 1 and not layout.out_of)
    if rescaled:
        notes.append(f"Rounded probabilities were rescaled to sum to 1 in {rescaled:,} lotteries.")
    return table.add_notes(*notes), columns


def _find_absent_rows(
    option: str, slots: dict[str, list[Slot]], numbers: dict[str, FloatArray], row_count: int
) -> BoolArray:
    """Return the rows whose menu lacks `option`: all the columns that only it reads are blank."""
    others = set(chain(*get_slot_columns({o: s for o, s in slots.items() if o != option})))
    names = set(chain(*get_slot_columns({option: slots[option]}))) - others
    if len(slots) < 3 or not names:
        return np.zeros(row_count, bool)
    return np.all([np.isnan(numbers[name]) for name in names], axis=0)


def _infer_scales(
    table: Table, layout: Layout, slots: dict[str, list[Slot]], numbers: dict[str, FloatArray]
) -> list[float]:
    """What stands for certainty in each option's columns of probabilities."""
    all_names = (get_slot_columns({option: slots[option]})[1] for option in slots)
    names = [[name for name in members if name == get_display_name(name)] for members in all_names]
    above_1 = [any((numbers[n] > 1 + _FLOAT32_NOISE).any() for n in members) for members in names]
    scales = [
        layout.out_of or _infer_scale(members, columns, numbers) if above else 1
        for members, columns, above in zip(slots.values(), names, above_1, strict=True)
    ]
    for k, members in enumerate(slots.values()):
        if above_1[k] or not names[k]:
            continue
        if (layout.out_of or 1) > 1 and not any(above_1) and len(members) > 1:
            table.errors.add(f"{names[k][0]} is never above 1, so leave out out_of.")
        # With no sum to go by, a chance of 1 in 100 looks like certainty.
        elif max(scales) > 1 and any(slot.probability == REST for slot in members):
            if any(NumberColumn(table.get_column(name)).fraction_cell for name in names[k]):
                continue
            if not layout.out_of:
                table.errors.add(
                    f"{names[k][0]} is never above 1, but the other option is in percent. If both "
                    "are, give out_of=100. If not, put them on one scale."
                )
            scales[k] = max(scales)
    return scales


def _infer_scale(slots: list[Slot], names: list[str], numbers: dict[str, FloatArray]) -> float:
    probabilities = np.array([numbers[name] for name in names])
    totals = _sum_finite(probabilities)[~np.isnan(probabilities).all(axis=0)]
    if len(names) == len(slots):
        return 100 if abs(np.median(totals) - 100) < 2 else 1
    # Without a sum to go by, small numbers may as well be tenths, or sides of a die.
    return 100 if np.median(totals) > 1 and 40 < totals.max() <= 100 else 1


def _build_option(
    slots: list[Slot], numbers: dict[str, FloatArray], scale: float, row_count: int
) -> FloatArray:
    """Return one option's outcomes and probabilities as `(2, slot, row)`."""
    outcomes, probabilities = lottery = np.zeros((2, len(slots), row_count))
    for index, (_, x, p) in enumerate(slots):
        outcomes[index] = numbers[x] if isinstance(x, str) else x
        if p != REST:
            probabilities[index] = numbers[p] / scale if isinstance(p, str) else p
    if any(is_rest := [slot.probability == REST for slot in slots]):
        rest = np.round(1 - _sum_finite(probabilities), 12)
        probabilities[is_rest] = np.where(rest < _FLOAT32_NOISE / 10, 0.0, rest)
    return lottery


def _sum_finite(probabilities: FloatArray) -> FloatArray:
    """Sum the slots that hold a number."""
    return probabilities.sum(axis=0, where=np.isfinite(probabilities))


def _format_term(term: Term) -> str:
    return get_display_name(term) if isinstance(term, str) else f"the constant {term:g}"


def _check_option(
    slots: list[Slot], lottery: FloatArray, is_offered: BoolArray, errors: ErrorCollector
) -> int:
    """Validate one option, and return how many rows miss a sum of 1 through rounding."""
    outcomes, probabilities = lottery
    readable = is_offered.copy()
    for slot, x, p in zip(slots, outcomes, probabilities, strict=True):
        readable &= _check_outcome(slot, x, p, errors)
    totals = _sum_finite(probabilities)
    off = readable & ((totals < 1 - _FLOAT32_NOISE) | (totals > 1 + _FLOAT32_NOISE))
    rounded = np.zeros_like(off)
    tolerance = _compute_rounding_tolerance(np.nan_to_num(probabilities[:, off].T))
    rounded[off] = np.abs(totals[off] - 1) < tolerance

    def describe_sum(i: int) -> str:
        hint = "Is an outcome missing?" if totals[i] < 1 else "Is one mistyped?"
        terms = " + ".join(_format_term(slot.probability) for slot in slots)
        return f"{terms} = {totals[i]:.7g}, not 1. {hint}"

    errors.add_rows(off & ~rounded, describe_sum)
    return int(rounded.sum())


def _check_outcome(slot: Slot, x: FloatArray, p: FloatArray, errors: ErrorCollector) -> BoolArray:
    """Check one outcome. Returns the rows whose probability can go into a sum."""
    if p.min() >= 0 and p.max() <= 1 and not np.isnan(x).any():  # the usual case, in fewer passes
        return np.ones(len(p), dtype=bool)
    outcome, probability = _format_term(slot.outcome), _format_term(slot.probability)
    chance = probability if isinstance(slot.probability, str) else "its probability"
    outside = np.isfinite(p) & ((p < -ROUNDING_NOISE) | (p > 1 + _FLOAT32_NOISE))
    is_blank = np.isnan(p) & np.isfinite(x)
    errors.add_rows(
        outside,
        lambda i: f"{probability} is {p[i]:.7g}, not between 0 and 1.",
        "If probabilities are chances in 10 or in 100, say so: out_of=10."
        * bool(outside.mean() > 0.5),
    )
    errors.add_rows(is_blank, lambda i: f"{probability} is blank, but {outcome} is {x[i]:g}.")
    errors.add_rows(
        np.isnan(x) & (p > ROUNDING_NOISE),
        lambda i: f"{outcome} is blank, but {chance} is {p[i]:g}. Write 0 for no payoff.",
    )
    return ~(outside | is_blank | np.isinf(p))


def _compute_rounding_tolerance(probabilities: FloatArray) -> FloatArray:
    """The most that rounding to each row's number of decimals (at least 2) can move its sum.

    It admits 0.33 three times, but not 0.89 and 0.10, where an outcome may be missing.
    """
    unit = np.full(len(probabilities), 1e-6)
    for decimals in range(5, 1, -1):
        fits = np.abs(probabilities - probabilities.round(decimals)).max(axis=1) < 1e-7
        unit[fits] = 10.0**-decimals
    return np.minimum((probabilities > 0).sum(axis=1) * unit / 2 - 1e-7, 0.025)
