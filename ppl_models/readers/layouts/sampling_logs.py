"""A log of decisions from experience, one row per draw, as the frequencies that people saw."""

from itertools import chain

import numpy as np
import pandas as pd
from msgspec.structs import replace as replace_fields

from ppl_models.arrays import BoolArray, FloatArray, IntArray
from ppl_models.data.cells import factorize_column, is_blank, normalize_value, normalize_values
from ppl_models.data.choices import OPTIONS
from ppl_models.data.groups import group_rows
from ppl_models.errors import DataError
from ppl_models.readers.layout import Layout
from ppl_models.readers.layouts.coding import ANSWER, UNANSWERED, decode_options, unswap_options
from ppl_models.readers.layouts.filters import Filter
from ppl_models.readers.layouts.ids import PERSON, format_counts_by_person
from ppl_models.readers.layouts.options import read_amounts
from ppl_models.readers.limits import require_outcomes
from ppl_models.readers.table.table import Table, get_display_name, make_internal_column_name

_MIN_MATCHING_DECISIONS = 20
_SAMPLE_SIZE = 1_000
_TRIAL_ADVICE = (
    "If a person met a problem more than once, name the column that tells those apart in trial. "
    "If ids start again in each session, list the session's column in person."
)
_FINAL_ADVICE = (
    'Name the rows that are the decision, and not a draw, as in final={"phase": "choice"}.'
)


def compute_observed_frequencies(table: Table, layout: Layout) -> tuple[Table, Layout]:
    """One row per trial, and the layout of that table. `table` has the column `ANSWER`."""
    assert layout.payoff
    table, amounts = read_amounts(table, layout, [layout.payoff], [])
    payoff, option = amounts[layout.payoff], _decode_sampled_options(table, layout)
    if not layout.sampled:
        option[np.isnan(payoff)] = UNANSWERED
    for name, values in (layout.final or {}).items():
        is_decision = Filter(name, values, keeps=True).select_rows(table)[0]
        option[is_decision], payoff[is_decision] = UNANSWERED, np.nan
        table = table.assign({ANSWER: np.where(is_decision, table.cells[ANSWER], UNANSWERED)})
    is_draw = option >= 0
    table.errors.add_rows(is_draw & np.isnan(payoff), f"{layout.payoff} is blank in a draw.")
    table.errors.add_rows(
        (option == UNANSWERED) & np.isfinite(payoff),
        f"{layout.sampled} is blank, but there is a payoff.",
        _FINAL_ADVICE,
    )
    trial, first = _group_trials(table, layout)
    order = _sort_draws(table, layout, trial, is_draw)
    answer = _get_final_answers(table, trial, len(first))
    table.errors.raise_any()
    if layout.final is None and layout.sampled:
        _check_decisions_are_not_draws(table, option, trial)

    trials = _select_constant_columns(table, layout, trial, first).assign({ANSWER: answer})
    unsampled = np.zeros(len(first), dtype=bool)
    for number, name in enumerate(OPTIONS):
        if getattr(layout, name):  # described, and not sampled
            continue
        rows = order.compress(option[order] == number)
        counts = np.bincount(trial_index := trial[rows], minlength=len(first))
        x, p = _compute_frequencies(table.label, trial_index, payoff[rows], counts, layout.recency)
        prefix = make_internal_column_name(name)
        pairs = [(f"{prefix}_x{k}", f"{prefix}_p{k}") for k in range(len(x))]
        columns = dict(zip(chain(*pairs), chain(*zip(x, p, strict=True)), strict=True))
        trials = trials.assign(columns | {f"{name}_draws": counts})
        layout = replace_fields(layout, **{name: pairs})
        unsampled |= counts == 0
    if unsampled.all():
        raise DataError(
            f"{table.label}: no trial has draws from both options. problem and trial must be "
            "the same in all draws before one choice; the column that counts the draws is draw."
        )
    notes = []
    if unsampled.any():
        dropped = format_counts_by_person(trials, unsampled)
        notes += [f"Trials in which an option was never sampled were dropped: {dropped}."]
    if recency := layout.recency:
        notes += [f"Each draw weighs {1 - recency:g} times as much as the option's next one."]
    return trials.take(~unsampled).add_notes(*notes), layout


def _decode_sampled_options(table: Table, layout: Layout) -> IntArray:
    if layout.sampled:
        codes = layout.sampled_codes or layout.codes
        option_codes = normalize_values(chain(*layout.sampled_codes.values()))
        missing = [value for value in layout.missing if normalize_value(value) not in option_codes]
        options = decode_options(table, layout.sampled, codes, missing, "sampled_codes")
        return unswap_options(table, layout, options)
    if not (layout.a or layout.b):
        raise DataError("A sampling log needs sampled, the column of the option drawn from.")
    return np.full(len(table), int(bool(layout.a)))


def _group_trials(table: Table, layout: Layout) -> tuple[IntArray, IntArray]:
    """Each row's trial, and each trial's first row."""
    names = [*layout.problem, *layout.trial]
    if not names:
        table.require_columns(["problem"], "Name the column that tells one decision from the next.")
    codes: list[IntArray] = [np.asarray(table.cells[PERSON].cat.codes, dtype=np.int64)]
    for name in names:
        code, texts = table.factorize(name)
        table.errors.add_rows(is_blank(texts)[code], f"{get_display_name(name)} is blank.")
        codes.append(code)
    trial, first = group_rows(codes)
    # A column called trial counts draws in some logs and decisions in others.
    if not layout.trial and not layout.draw and table.find("trial"):
        runs = len(group_rows([trial, table.factorize("trial").code])[1])
        if len(first) < runs < len(table):
            table.errors.raise_with(f"the column trial changes within a problem. {_TRIAL_ADVICE}")
    return trial, first


def _sort_draws(table: Table, layout: Layout, trial: IntArray, is_draw: BoolArray) -> IntArray:
    """The rows of draws, trial by trial, from first to last."""
    rows = np.flatnonzero(is_draw)
    is_faulty = np.zeros(len(table), dtype=bool)
    if not layout.draw:
        starts = rows[np.diff(trial[rows], prepend=-1) != 0]
        is_faulty[starts[pd.Index(trial[starts]).duplicated()]] = True
        table.errors.add_rows(
            is_faulty,
            "this person's draws of this problem start again, after those of another.",
            f"{_TRIAL_ADVICE} If the rows are just out of order, name the draws' numbers in draw.",
        )
        return rows[np.argsort(trial[rows], kind="stable")]
    number = read_amounts(table, Layout(losses=[]), [], [layout.draw])[1][layout.draw]
    table.errors.add_rows(is_draw & np.isnan(number), f"{layout.draw} is blank in a draw.")
    rows = rows[np.lexsort((number[rows], trial[rows]))]
    # Some logs count each option's draws apart.
    keys = [trial, table.factorize(layout.sampled or PERSON).code, pd.factorize(number)[0] + 1]
    is_faulty[np.delete(rows, group_rows([key[rows] for key in keys])[1])] = True
    table.errors.add_rows(
        is_faulty & ~np.isnan(number),
        lambda i: f"this person has {layout.draw} {number[i]:g} twice in this problem.",
        _TRIAL_ADVICE,
    )
    return rows


def _get_final_answers(table: Table, trial: IntArray, count: int) -> IntArray:
    """Each trial's answer, which may be on every row or on one."""
    answers = table.cells[ANSWER].to_numpy()
    is_answered = answers >= 0
    final = np.full(count, UNANSWERED)
    final[trial[is_answered]] = answers[is_answered]
    table.errors.add_rows(
        is_answered & (answers != final[trial]),
        "the final choice differs from that in a later row of this person and problem.",
        f"{_TRIAL_ADVICE} {_FINAL_ADVICE}",
    )
    return final


def _check_decisions_are_not_draws(table: Table, option: IntArray, trial: IntArray) -> None:
    """The payoff of the decision itself came too late to inform it."""
    answers = table.cells[ANSWER].to_numpy()
    rows = np.flatnonzero(answers >= 0)
    is_one_per_trial = _MIN_MATCHING_DECISIONS <= len(rows) <= trial.max() + 1
    if is_one_per_trial and (option[rows] == answers[rows]).all():
        raise DataError(
            f"{table.label}: each row with a final choice has a payoff from the option chosen, "
            f"which may be what it paid. {_FINAL_ADVICE} If these are draws too, give final={{}}."
        )


def _select_constant_columns(
    table: Table, layout: Layout, trial: IntArray, first: IntArray
) -> Table:
    """Each trial's first row, without the columns that describe single draws."""

    def varies_within_trial(name: str, rows: int) -> bool:
        cells = table.cells[name][:rows]
        if cells.dtype != "str" or cells.hasnans:
            cells = pd.Series(factorize_column(cells)[0])
        return not cells.array.equals(cells.array.take(first[trial[:rows]]))

    ids = set(map(table.find, (*layout.person_columns, *layout.problem, *layout.trial)))
    constant = [name for name in table.names if name not in ids]
    for row_count in (_SAMPLE_SIZE, len(table)):  # the first rows rule out most columns
        constant = [name for name in constant if not varies_within_trial(name, row_count)]
    return table.drop_columns(set(table.names) - {*ids, *constant}).take(first)


def _compute_frequencies(
    label: str, trial: IntArray, payoff: FloatArray, counts: IntArray, recency: float
) -> tuple[FloatArray, FloatArray]:
    """One option's outcomes and weighted frequencies as `(slot, trial)`, from its sorted draws."""
    later_draws = np.cumsum(counts)[trial] - 1 - np.arange(len(trial))
    weights = ((1 - recency) ** np.arange(counts.max()))[later_draws]
    code, payoffs = pd.factorize(payoff + 0.0, sort=True, size_hint=_SAMPLE_SIZE)
    outcome, keys = pd.factorize(trial * len(payoffs) + code, sort=True, size_hint=_SAMPLE_SIZE)
    row, rank = np.divmod(keys, len(payoffs))
    slot = np.arange(len(row)) - np.searchsorted(row, row)
    require_outcomes(label, len(counts), slots := int(slot.max(initial=0)) + 1)
    x, p = np.full((2, slots, len(counts)), np.nan)
    x[slot, row] = payoffs[rank]
    p[slot, row] = np.bincount(outcome, weights) / np.bincount(trial, weights)[row]
    return x, p
