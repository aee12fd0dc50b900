"""Summarize a design and its answers, without a model."""

from copy import copy
from functools import partial
from typing import NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from ppl_models.arrays import BoolArray, FloatArray, IntArray
from ppl_models.data.cells import factorize_column
from ppl_models.data.design_check import DesignCheck
from ppl_models.data.groups import hash_uint64
from ppl_models.data.identification import REASONS, find_dominant_option, find_unidentified_defaults
from ppl_models.data.lotteries import DOMAINS, MIXED, Lotteries
from ppl_models.data.lottery_columns import deduplicate_lottery_columns, stack_slots
from ppl_models.data.tasks import Task

_TOLERANCE = 1e-6
_MIN_HIGHER_MEAN_RATE = 0.45
_MIN_CONSTANT_CHOICES = 5
_ROWS_PER_SLICE = 16_384


class ChoiceData(Protocol):
    """The attributes of `Choices` that the check reads."""

    @property
    def frame(self) -> pd.DataFrame: ...
    @property
    def lotteries(self) -> Lotteries: ...
    @property
    def people(self) -> pd.Index: ...
    @property
    def person(self) -> IntArray: ...
    @property
    def chose_a(self) -> BoolArray: ...
    @property
    def notes(self) -> tuple[str, ...]: ...


class _ProblemSummary(NamedTuple):
    """The summary of each pair of lotteries.

    Attributes
    ----------
    dominant, riskier
        1 where that is a, -1 where it is b, and otherwise 0.
    lead
        From `compute_mean_lead`, so that no large problem outweighs the rest.
    fingerprint, mirrored
        The same for the pair in either order, and which order this is.
    """

    domain: np.ndarray
    dominant: np.ndarray
    riskier: np.ndarray
    lead: FloatArray
    fingerprint: np.ndarray
    mirrored: BoolArray

    @classmethod
    def from_lotteries(cls, lotteries: Lotteries) -> Self:
        x, p = lotteries.outcomes, lotteries.probabilities
        variance_a, variance_b = lotteries.moments[:, 1]
        slots = hash_uint64(hash_uint64(x.view(np.uint64)) + p.round(6).view(np.uint64))
        a, b = hash_uint64(slots.sum(axis=-1)).T
        return cls(
            lotteries.classify_domains(),
            find_dominant_option(lotteries),
            np.sign(variance_a - variance_b).astype(np.int8),
            compute_mean_lead(lotteries),
            a + b,
            a > b,
        )


def compute_mean_lead(lotteries: Lotteries) -> FloatArray:
    """Return a's expected value less b's, normalized to [-1, 1]."""
    (mean_a, variance_a, _), (mean_b, variance_b, _) = lotteries.moments
    lead = mean_a - mean_b
    size = np.sqrt(lead**2 + variance_a + variance_b)
    return np.divide(lead, size, out=np.zeros_like(lead), where=size > 0).round(6)


def check_design(choices: ChoiceData) -> DesignCheck:
    """Check binary choices. Their distinct lotteries are built a slice at a time."""
    columns, position = deduplicate_lottery_columns(choices.frame, Task())

    def build_lotteries(rows: slice) -> Lotteries:
        return Lotteries.from_arrays(*stack_slots(columns, rows))

    parts = []
    for start in range(0, position.max() + 1, _ROWS_PER_SLICE):
        lotteries = build_lotteries(slice(start, start + _ROWS_PER_SLICE))
        parts.append(_ProblemSummary.from_lotteries(lotteries))
        if not start:
            unidentified = find_unidentified_defaults(lotteries)
    problems = _ProblemSummary(*map(np.concatenate, zip(*parts, strict=True)))
    # More problems take no identification away, so the first slice usually settles it.
    undecided = set(unidentified) - (set() if MIXED in problems.domain else {"lambda"})
    if len(parts) > 1 and undecided:
        unidentified = find_unidentified_defaults(build_lotteries(slice(None)))
    fingerprints = np.sort(problems.fingerprint)

    lead, domain = problems.lead[position], problems.domain[position]
    higher = (lead > 0).astype(np.int8) - (lead < 0)
    took_higher = (higher > 0) == choices.chose_a
    unequal = higher != 0
    domains = [int(np.count_nonzero(domain == k)) for k in range(len(DOMAINS))]
    by_person, overall = _compute_correlations(choices, lead)
    return DesignCheck(
        heading=repr(choices),
        people=_summarize_people(choices, problems, position).assign(mean_correlation=by_person),
        problems=1 + int(np.count_nonzero(fingerprints[1:] != fingerprints[:-1])),
        domains=dict(zip(DOMAINS, domains, strict=True)),
        mean_correlation=overall,
        higher_mean_rate=float(took_higher[unequal].mean()) if unequal.any() else np.nan,
        against_the_mean=_avoids_higher_mean(
            domain, higher * problems.riskier[position], took_higher
        ),
        # The choices keep this result, and a reference cycle would delay freeing them.
        _matches_reference=partial(_matches_reference_cpt, copy(choices)),
        unidentified={name: REASONS[name] for name in unidentified},
        notes=choices.notes,
        repeated_trial_numbers=_count_people_with_repeated_trials(choices),
    )


def _summarize_people(
    choices: ChoiceData, problems: _ProblemSummary, position: IntArray
) -> pd.DataFrame:
    person, chose_a, people = choices.person, choices.chose_a, len(choices.people)

    def count_by_person(rows: BoolArray) -> IntArray:
        return np.bincount(person.compress(rows), minlength=people)

    dominant = problems.dominant[position]
    # The last bit is the answer, so without it the keys are still in order.
    keys = (problems.fingerprint << 1)[position]
    keys |= chose_a != problems.mirrored[position]
    answers, low_bits = _sort_by_person(choices, keys)
    count, count_a = np.bincount(person), count_by_person(chose_a)
    columns = {
        "choices": count,
        "share_a": count_a / count,
        "dominance_trials": count_by_person(dominant != 0),
        "dominated_choices": count_by_person(
            ((dominant < 0) & chose_a) | ((dominant > 0) & ~chose_a)
        ),
        "repeat_pairs": _count_equal_pairs(answers >> 1, low_bits - 1, people),
        "repeats_agreeing": _count_equal_pairs(answers, low_bits, people),
        "one_answer": (count >= _MIN_CONSTANT_CHOICES) & (count_a % count == 0),
    }
    return pd.DataFrame(columns, index=choices.people)


def _sort_by_person(choices: ChoiceData, keys: np.ndarray) -> tuple[np.ndarray, int]:
    """Each row's person in the high bits and its key in the low ones, and how many those are."""
    low_bits = 64 - len(choices.people).bit_length()
    joint = choices.person.astype(np.uint64)
    joint <<= low_bits
    joint |= keys & np.uint64(2**low_bits - 1)
    if (joint[1:] < joint[:-1]).any():
        joint.sort()
    return joint, low_bits


def _count_equal_pairs(joint: np.ndarray, low_bits: int, people: int) -> IntArray:
    """For each person, the pairs of equal keys. Sorting is much faster than grouping."""
    duplicates = np.flatnonzero(joint[1:] == joint[:-1])
    runs = np.flatnonzero(np.diff(duplicates, prepend=-2) > 1)
    repeats = np.diff(runs, append=len(duplicates))
    owners = (joint[duplicates[runs]] >> low_bits).astype(np.int64)
    return np.bincount(owners, repeats * (repeats + 1) / 2, people).astype(np.int64)


def _avoids_higher_mean(domain: np.ndarray, riskier: np.ndarray, took_higher: BoolArray) -> bool:
    """An attitude to risk moves the two rates in opposite ways, so their mean stays above a half.

    It may differ between gains and losses, so each domain is taken apart. `riskier` is 1 where the
    option with the higher expected value is the riskier one, -1 where it is the safer, or else 0.
    """
    kind = 6 * domain + 2 * (riskier + 1) + took_higher
    counts = np.bincount(kind, minlength=18).reshape(3, 3, 2)[:, ::2]
    taken, offered = counts[..., 1], counts.sum(axis=-1)
    if not (usable := offered.all(axis=1)).any():
        return False
    precisions = 16 / np.sum(1 / offered[usable], axis=1)
    rate = np.average(np.mean(taken[usable] / offered[usable], axis=1), weights=precisions)
    return bool(rate < min(_MIN_HIGHER_MEAN_RATE, 0.5 - 3 / np.sqrt(precisions.sum())))


def _matches_reference_cpt(choices: ChoiceData) -> tuple[BoolArray, bool]:
    """Whether answers follow the usual attitudes to risk: each person's, and everyone's.

    Designs that show the certainty or the reflection effect set these against expected value. The
    reference is a rank-dependent valuation with round, typical parameters, and estimates nothing.
    """
    x = choices.lotteries.outcomes
    outer, inner = (
        0.8 * p**0.6 / (0.8 * p**0.6 + (1 - p) ** 0.6) for p in choices.lotteries.tail_probabilities
    )
    utility = np.where(x < 0, -2, 1) * np.abs(x) ** 0.8
    a, b = np.sum((outer - inner) * utility, axis=-1).T
    lead = (a - b) / np.abs(utility).max(axis=(1, 2), initial=_TOLERANCE)
    agreement = np.sum(np.sign(lead) * (2.0 * choices.chose_a - 1))
    by_person, overall = _compute_correlations(choices, lead)
    return by_person > 0, bool(agreement > 0 and overall > 0)


def _compute_correlations(choices: ChoiceData, lead: FloatArray) -> tuple[FloatArray, float]:
    """Return the correlation of `lead` with choosing a: by person, and pooled within people."""
    person, chose_a = choices.person, choices.chose_a
    n, x, y = (np.bincount(person, values) for values in (None, lead, chose_a))
    xy, xx = (np.bincount(person, lead * factor) for factor in (chose_a, lead))
    squares = np.array([xy - x * y / n, xx - x**2 / n, y - y**2 / n])
    xy, xx, yy = np.column_stack([squares, squares.sum(axis=1)])
    correlations = xy / np.sqrt(np.where(np.minimum(xx, yy) > _TOLERANCE, xx * yy, np.nan))
    return correlations[:-1], float(correlations[-1])


def _count_people_with_repeated_trials(choices: ChoiceData) -> int:
    if "trial" not in (frame := choices.frame):
        return 0
    code, trials = factorize_column(frame["trial"])
    if trials.hasnans:  # a blank repeats nothing
        code = np.where(frame["trial"].isna(), len(trials) + np.arange(len(code)), code)
    keys, low_bits = _sort_by_person(choices, code.view(np.uint64))
    return int(np.count_nonzero(_count_equal_pairs(keys, low_bits, len(choices.people))))
