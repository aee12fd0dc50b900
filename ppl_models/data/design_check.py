"""The result of a design check, its warnings and its text."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc, ndtri

from ppl_models.arrays import BoolArray
from ppl_models.data.cells import format_quoted_list

_WIDTH = 96
_SIGNIFICANCE_LEVEL = 0.01
_MAX_DOMINATED_RATE = 0.35
_MIN_CORRELATION = -0.15


@dataclass(frozen=True, eq=False, repr=False)
class DesignCheck:
    """The result of `Choices.check`. It prints as a report.

    Attributes
    ----------
    people
        By person: `choices`, `share_a`, `dominance_trials` (in which one option dominates),
        `dominated_choices`, `repeat_pairs` (of answers to one problem), `repeats_agreeing`,
        `one_answer` and `mean_correlation`.
    problems
        How many different pairs of lotteries there are.
    domains
        The number of choices among `gains`, among `losses`, and `mixed`.
    mean_correlation
        Within people, between choosing a and its lead in expected value. NaN if either is constant.
    higher_mean_rate
        How often the option with the higher expected value was chosen.
    against_the_mean
        Whether that option was avoided both where it was the riskier and where it was the safer.
    unidentified
        The parameters that these lotteries cannot identify, with the reason.
    notes
        What reading dropped or adjusted.
    repeated_trial_numbers
        How many people have some value of `trial` twice.
    responses
        For other tasks than binary choice, sentences on each task's answers.
    task_warnings
        The `warnings` that concern such tasks.
    """

    heading: str
    people: pd.DataFrame
    problems: int
    domains: dict[str, int]
    mean_correlation: float
    higher_mean_rate: float
    against_the_mean: bool
    unidentified: dict[str, str]
    notes: tuple[str, ...]
    repeated_trial_numbers: int
    # Costly, and needed only to confirm a suspicion.
    _matches_reference: Callable[[], tuple[BoolArray, bool]]
    responses: tuple[str, ...] = ()
    task_warnings: tuple[str, ...] = ()

    @property
    def dominated_rate(self) -> float:
        """How often a dominated option was chosen, where there was one."""
        return self._compute_rate("dominated_choices", "dominance_trials")

    @property
    def consistency(self) -> float:
        """How often two answers of one person to one problem agree."""
        return self._compute_rate("repeats_agreeing", "repeat_pairs")

    @property
    def looks_reversed(self) -> bool:
        """Whether a and b seem swapped: by dominance, or else by expected value."""
        chosen, offered = self._dominance_counts
        if _exceeds_rate(chosen, offered, 0.5, level=0.05):
            return True
        if _exceeds_rate(offered - chosen, offered, 0.5):
            return False
        free_choices = self.people["choices"].sum() - len(self.people)
        limit = min(_MIN_CORRELATION, -3 / np.sqrt(max(free_choices, 1)))
        suspect = self.against_the_mean or bool(self.mean_correlation < limit)
        return suspect and not self._matches_reference()[1]

    @property
    def warnings(self) -> tuple[str, ...]:
        """What suggests that the data were misread, or limits the design. A fit repeats these."""
        return self._list_coding_warnings() + self.task_warnings

    def _list_coding_warnings(self) -> tuple[str, ...]:
        chosen, offered = self._dominance_counts
        dominance = f"a dominated option was chosen in {chosen:,} of {offered:,} chances"
        if self.looks_reversed:
            evidence = "the better an option's expected value, the less it was chosen"
            return (
                f"THE CODING LOOKS REVERSED: {dominance if 2 * chosen > offered else evidence}. "
                "Check which answer means a, and the sign of losses, before using any result.",
            )
        if _exceeds_rate(chosen, offered, _MAX_DOMINATED_RATE):
            return (
                f"The answers hardly follow the lotteries: {dominance}. Check that the sides were "
                "not swapped in some rows, and that each answer has the right problem.",
            )
        people = self.people
        contrary = _exceeds_rate(
            people["dominated_choices"],
            people["dominance_trials"],
            0.5,
            _SIGNIFICANCE_LEVEL / len(people),
        )
        limit = np.minimum(
            2 * _MIN_CORRELATION,
            ndtri(_SIGNIFICANCE_LEVEL / len(people)) / np.sqrt(people["choices"]),
        )
        if (suspect := people["mean_correlation"] < limit).any():
            contrary |= suspect & ~self._matches_reference()[0]
        if contrary.any():
            return (
                "The coding looks reversed for some people, who went for the worse options: "
                f"{contrary.sum():,} ({format_quoted_list(people.index[contrary])}).",
            )
        return ()

    @property
    def _dominance_counts(self) -> tuple[int, int]:
        return int(self.people["dominated_choices"].sum()), int(
            self.people["dominance_trials"].sum()
        )

    def _compute_rate(self, count_column: str, total_column: str) -> float:
        total = self.people[total_column].sum()
        return float(self.people[count_column].sum() / total) if total else np.nan

    def format_findings(self) -> dict[str, list[str]]:
        """Return the sentences of the printed check, by title."""
        chosen, offered = self._dominance_counts
        pairs, constant_ids = (
            self.people["repeat_pairs"].sum(),
            self.people.index[self.people["one_answer"]],
        )
        findings = {
            "Domains": [", ".join(f"{name} {count:,}" for name, count in self.domains.items())],
            "Reading": list(self.notes) or ["Nothing was dropped or adjusted."],
            "Responses": list(self.responses),
            "Dominance": [
                f"A dominated option was chosen in {chosen:,} of {offered:,} chances "
                f"({self.dominated_rate:.1%})."
                if offered
                else "No problem has a dominated option."
            ],
            "Expected value": [f"The higher one was taken {self.higher_mean_rate:.1%} of the time."]
            * bool(np.isfinite(self.higher_mean_rate)),
            "One answer": [
                f"People who always chose a, or always b: {len(constant_ids):,} "
                f"({format_quoted_list(constant_ids)})."
                if len(constant_ids)
                else "Nobody always chose a, or always b."
            ]
            * bool(self.people["share_a"].notna().any()),
            "Repeats": [
                f"Answers to the same problem agree in {self.consistency:.1%} of {pairs:,} pairs."
                if pairs
                else "Nobody met a problem twice."
            ],
            "Trials": [
                f"People who have a trial number twice: {self.repeated_trial_numbers:,}. If ids "
                "start again in each session, list the session's column in person."
            ]
            * bool(self.repeated_trial_numbers),
            "Not identified": [
                f"{name}, because {reason}." for name, reason in self.unidentified.items()
            ]
            or ["None: the lotteries identify every parameter."],
        }
        if not self.responses:
            del findings["Responses"]
        elif not offered:  # only pairs and menus are examined for dominance
            del findings["Dominance"]
        return findings

    def __repr__(self) -> str:
        lines = [
            f"{self.heading}, on {self.problems:,} different problem{'s' * (self.problems > 1)}"
        ]
        for title, sentences in self.format_findings().items():
            for number, sentence in enumerate(sentences):
                start = f"  {'' if number else title:<16}"
                lines += textwrap.wrap(
                    sentence, _WIDTH, initial_indent=start, subsequent_indent=" " * 20
                )
        for warning in self.warnings:
            lines += ["", *textwrap.wrap(f"WARNING: {warning}", _WIDTH, subsequent_indent="  ")]
        return "\n".join(lines)


def _exceeds_rate(count: Any, total: Any, rate: float, level: float = _SIGNIFICANCE_LEVEL) -> Any:
    """Whether `count` in `total` is too many for a chance of `rate`."""
    return (count > 0) & (bdtrc(np.maximum(count - 1, 0), total, rate) < level)
