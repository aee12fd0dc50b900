"""The design check of tasks other than independent binary choice."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd

from ppl_models.arrays import BoolArray, IntArray
from ppl_models.data.answers import get_max_code
from ppl_models.data.check import ChoiceData, check_design
from ppl_models.data.design_check import DesignCheck
from ppl_models.data.groups import group_rows
from ppl_models.data.identification import REASONS, find_dominant_option, find_unidentified_defaults
from ppl_models.data.lotteries import DOMAINS, Lotteries
from ppl_models.data.lottery_columns import select_option_columns
from ppl_models.data.task_rows import TaskRows
from ppl_models.data.tasks import MENU, OPTION_NAMES, SWITCH_TYPES

_COUNTS = ["dominance_trials", "dominated_choices", "repeat_pairs", "repeats_agreeing"]

type _Parts = tuple[TaskRows, ...]


class TaskData(ChoiceData, Protocol):
    @property
    def task_rows(self) -> _Parts: ...
    @property
    def design_pairs(self) -> Lotteries: ...


def check_tasks(
    choices: TaskData, create_choices: Callable[[pd.DataFrame], ChoiceData]
) -> DesignCheck:
    """Screen the answers for a or b as binary choices, and describe each task."""
    parts, frame, person = choices.task_rows, choices.frame, choices.person
    columns = {"choices": 0, "share_a": np.nan, **dict.fromkeys(_COUNTS, 0), "one_answer": False}
    people = pd.DataFrame(columns | {"mean_correlation": np.nan}, choices.people)
    check = DesignCheck("", people, 0, {}, np.nan, np.nan, False, {}, (), 0, _match_nobody)
    if len(rows := _find_binary_rows(parts, frame)):
        names = ["person", "choice", *select_option_columns(frame, "ab")]
        pairs = create_choices(frame.iloc[rows][names])
        check = _reindex_reference(check_design(pairs), pairs.people, choices.people)
        people.loc[pairs.people] = check.people
        people["one_answer"] &= people["choices"] == np.bincount(person)
    for part in parts:
        if not part.task.is_pairwise:
            people[_COUNTS] += _count_by_person(part, person[part.rows], len(people))
    domains = np.concatenate([part.lotteries.classify_domains() for part in parts])
    domain_counts = np.bincount(domains, minlength=3).tolist()
    return replace(
        check,
        heading=repr(choices),
        people=people,
        problems=sum(int(part.problem_index.max()) + 1 for part in parts),
        domains=dict(zip(DOMAINS, domain_counts, strict=True)),
        unidentified={n: REASONS[n] for n in find_unidentified_defaults(choices.design_pairs)},
        notes=choices.notes,
        responses=tuple(map(_describe_answers, parts)),
        task_warnings=(*_list_direction_warnings(parts), *list_noise_warnings(parts, person)),
    )


def _match_nobody() -> tuple[BoolArray, bool]:
    return np.zeros(0, bool), False


def _find_binary_rows(parts: _Parts, frame: pd.DataFrame) -> IntArray:
    rows = np.concatenate([part.rows[: len(part.rows) * part.task.is_pairwise] for part in parts])
    return rows[frame["choice"].iloc[rows].isin(["a", "b"])] if len(rows) else rows


def _reindex_reference(check: DesignCheck, screened: pd.Index, everyone: pd.Index) -> DesignCheck:
    return replace(check, _matches_reference=partial(_match_everyone, check, screened, everyone))


def _match_everyone(
    check: DesignCheck, screened: pd.Index, everyone: pd.Index
) -> tuple[BoolArray, bool]:
    by_person, overall = check._matches_reference()
    return pd.Series(by_person, screened).reindex(everyone, fill_value=True).to_numpy(), overall


def _count_by_person(part: TaskRows, person: IntArray, person_count: int) -> IntArray:
    """Return the `(person, count)` values of `_COUNTS` for a task without pairs."""
    counts = np.zeros((len(_COUNTS), len(person)))
    if part.task.response_type == MENU:
        is_dominated = _find_dominated_options(part.lotteries)
        counts[0] = is_dominated.any(axis=1)
        counts[1] = is_dominated[np.arange(len(person)), part.answers.astype(np.int64)]
    keys = [person, part.problem_index, pd.factorize(part.answers)[0]]
    for key_count in (2, 3):
        group = group_rows(keys[:key_count])[0]
        counts[key_count] = (np.bincount(group)[group] - 1) / 2
    return np.column_stack([np.bincount(person, c, person_count) for c in counts]).astype(np.int64)


def _find_dominated_options(lotteries: Lotteries) -> BoolArray:
    """Return, as `(row, option)`, where another offered option dominates in the first order."""
    menus = lotteries.select_rows(lotteries.distinct_rows)
    is_dominated = np.zeros_like(menus.is_offered)
    for first, second in zip(*np.triu_indices(is_dominated.shape[1], 1), strict=True):
        pair = menus.select_options(np.broadcast_to([first, second], (len(menus), 2)))
        dominant = find_dominant_option(pair) * pair.is_offered.all(axis=1)
        is_dominated[:, first] |= dominant < 0
        is_dominated[:, second] |= dominant > 0
    return is_dominated[lotteries.problem_index]


def _describe_answers(part: TaskRows) -> str:
    task, codes, max_code = part.task, part.answers, get_max_code(part.task, part.lotteries)
    if task.is_list:
        table = codes[part.padded_rows[0]]
        sentence = (
            f"Of {len(part):,} lists, {np.sum(np.ptp(table, axis=1) == 0):,} have no switch and "
            f"{np.sum((np.diff(table, axis=1) > 0).any(axis=1)):,} switch back."
        )
        sentence += f" {np.mean(codes == 1):.1%} of rows are indifferent." * (max_code == 2)
    elif task.is_pairwise or task.response_type == MENU:
        shares = np.bincount(codes.astype(np.int64), minlength=max_code + 1) / len(codes)
        order = "from b to a" if task.is_pairwise else f"from a to {OPTION_NAMES[max_code]}"
        sentence = f"The answers' shares {order} are {', '.join(f'{s:.0%}' for s in shares)}."
    else:
        sentence = (
            f"{np.mean(codes == 0):.1%} of {task.observation_name}s are at the low end of their "
            f"range, and {np.mean(codes == max_code):.1%} at the high end."
        )
    return f"{task.name}: {sentence}" if task.name else sentence


def _list_direction_warnings(parts: _Parts) -> list[str]:
    """Warn of switch points towards the option that loses expected value down the list."""
    warnings = []
    for part in (part for part in parts if part.task.response_type in SWITCH_TYPES):
        mean_a, mean_b = part.lotteries.moments[:, 0]
        leads = (mean_a - mean_b)[part.padded_rows[0]]
        is_rising = leads[:, -1] - leads[:, 0] > 1e-9 * np.abs(part.lotteries.outcomes).max()
        if is_rising.any():
            warnings.append(
                f"THE CODING LOOKS REVERSED: in {is_rising.sum():,} of {len(part):,} price lists, "
                "people are said to switch to the option that gets worse down the list. Correct "
                "price_list, or sort the rows of lotteries so that all lists run the same way."
            )
    return warnings


def list_noise_warnings(parts: _Parts, person: IntArray) -> list[str]:
    """Warn if people have a single observation, in all or in one task. It reads no answer."""
    counts = [np.bincount(person[p.rows[p.starts]], minlength=person.max() + 1) for p in parts]
    if np.median(sum(counts)) <= 1:
        unit = parts[0].task.observation_name if len(parts) == 1 else "answer"
        return [
            f"Most people have one {unit}, so the data cannot separate noise from the spread of "
            "preferences between people. The priors decide that split, and if answers are noisy "
            "the fit overstates the spread. Fit a single theory: one answer cannot show which "
            "theory a person follows."
        ]
    single = [part.task.name for part, count in zip(parts, counts, strict=True) if count.max() == 1]
    warning = (
        f"Each person has one answer in {', '.join(single)}, so the data can hardly separate noise "
        "there from the spread of preferences between people. The priors largely decide that split."
    )
    return [warning] * bool(single)
