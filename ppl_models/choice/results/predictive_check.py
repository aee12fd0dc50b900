"""The posterior predictive check that every fit runs, and its verdict."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.stats import binom

from ppl_models.arrays import BoolArray, FloatArray, IntArray
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.trials import Trials
from ppl_models.choice.results.prediction import LogOdds
from ppl_models.choice.results.problems import label_problems
from ppl_models.data.answers import compute_outcome_range, get_max_code
from ppl_models.data.check import compute_mean_lead
from ppl_models.data.choices import Choices
from ppl_models.data.task_rows import TaskRows
from ppl_models.data.tasks import CERTAINTY_EQUIVALENT
from ppl_models.errors import DataError

GROUPINGS = ("problem", "person", "decile")
MISSING_GROUPINGS = {
    "problem": "most problems were answered only once, or the column problem has blanks",
    "person": "in no problem is one option riskier than the other",
}

_MIN_REPLICATES, _MAX_REPLICATES, _MAX_REPLICATED_CHOICES = 100, 400, 4_000_000
# The limits are on effect sizes, because with enough choices every model is rejected.
_NOTABLE_ERROR, _LARGE_ERROR = 0.05, 0.15
_MIN_EXPLAINED_SHARE, _MIN_SKILL = 0.2, 0.03
_MIN_LEAD_SD, _MIN_CHOICES_PER_PERSON = 0.2, 5
_SIGNIFICANCE_LEVEL = 0.001


@dataclass(frozen=True, eq=False)
class PredictiveCheck:
    """The fitted choices beside replications of the study.

    Attributes
    ----------
    p_a
        Each row's posterior mean probability of choosing a. For other answers it is their expected
        position in their range, from 0 to 1.
    tables
        The table of `check_predictions` for each of `GROUPINGS` that applies to the design.
    excess_error
        The root mean square error of the predicted shares, beyond that of the replications.
    explained_share
        The predicted shares' variance, over the sum of it and the square of `excess_error`.
    skill, skill_error
        The share of a base rate's squared error that the model removes, and its standard error.
    """

    p_a: FloatArray
    tables: dict[str, pd.DataFrame]
    excess_error: float
    explained_share: float
    skill: float
    skill_error: float

    @property
    def main_grouping(self) -> str:
        """The grouping that the verdict is about."""
        return "problem" if "problem" in self.tables else "decile"

    @property
    def has_large_errors(self) -> bool:
        """Whether the shares are missed by more than is ordinary for real choices."""
        return self._is_significant and self.excess_error > _LARGE_ERROR

    @property
    def fails_grossly(self) -> bool:
        """Whether the model describes the choices so badly that its parameters mean nothing."""
        return self._misses_problems or self._lacks_skill

    @property
    def _misses_problems(self) -> bool:
        is_notable = self._is_significant and self.excess_error > _NOTABLE_ERROR
        return is_notable and self.explained_share < _MIN_EXPLAINED_SHARE

    @property
    def _is_significant(self) -> bool:
        outside = self.tables[self.main_grouping]["outside"]
        return bool(binom.sf(outside.sum() - 1, len(outside), 0.05) < _SIGNIFICANCE_LEVEL)

    @property
    def _lacks_skill(self) -> bool:
        return self.skill + 2 * self.skill_error < _MIN_SKILL

    def __str__(self) -> str:
        outside = self.tables[self.main_grouping]["outside"]
        by_problem = self.main_grouping == "problem"
        groups = "problems" if by_problem else "deciles of the lead in expected value"
        result = (
            f"{outside.sum():,} of {len(outside):,} "
            f"{groups} lie outside their "
            "95% predictive interval"
        )
        if by_problem and self._is_significant:
            result += (
                f", and the model explains {self.explained_share:.0%} of the variance between "
                "problems"
            )
        if not self.fails_grossly:
            size = f" Shares are missed by about {100 * self.excess_error:.0f} percentage points."
            return f"Predictive check: {result}.{size * self.has_large_errors}"
        if not self._misses_problems:
            result = "it predicts the answers no better than a base rate that ignores the lotteries"
        return (
            f"THE MODEL FAILS ITS PREDICTIVE CHECK: {result}. Do not interpret its parameters. "
            "Check that each answer was joined to the right lotteries, then try other theories."
        )


class _Grouping(NamedTuple):
    """The `rows` that count, their group `labels`, and whether b rather than a is counted."""

    rows: IntArray
    labels: pd.Series
    counts_b: BoolArray


def run_predictive_check(
    posterior: Posterior, choices: Choices, trials: Trials, rng: Generator
) -> PredictiveCheck:
    """Let the fitted people answer their problems again, once for each of some posterior draws."""
    scores, p_a, squared_error, replicated = _replicate_answers(posterior, trials, rng)
    lead = np.empty(len(scores))
    for part in trials.parts:
        lead[part.rows] = _compute_lead(part)
    tables, replicated_errors = {}, {}
    for name, grouping in _list_groupings(choices, lead).items():
        tables[name], replicated_errors[name] = _compare_shares(grouping, scores, p_a, replicated)
    name = "problem" if "problem" in tables else "decile"
    observed, predicted, sizes = tables[name][["observed", "predicted", "choices"]].to_numpy().T
    excess = max(
        np.average((observed - predicted) ** 2, weights=sizes) - replicated_errors[name], 0
    )
    variance = np.average((predicted - np.average(predicted, weights=sizes)) ** 2, weights=sizes)
    return PredictiveCheck(
        p_a,
        tables,
        float(np.sqrt(excess)),
        float(variance / (variance + excess)) if excess else 1.0,
        *_compute_skill(squared_error, _compute_base_rate_errors(choices, scores, lead)),
    )


def _replicate_answers(
    posterior: Posterior, trials: Trials, rng: Generator
) -> tuple[FloatArray, FloatArray, FloatArray, np.ndarray]:
    """Return each row's score, its posterior mean and squared error, and replicated scores.

    A score is the answer's code over the largest code, so 1 for a and 0 for b. The squared error
    is averaged over draws, which offsets the optimism of scoring in sample.
    """
    row_count = sum(len(part.rows) for part in trials.parts)
    count = np.clip(_MAX_REPLICATED_CHOICES // row_count, _MIN_REPLICATES, _MAX_REPLICATES)
    people = posterior.get_people(np.linspace(0, len(posterior) - 1, count).astype(int))
    scores, mean, squared_error = np.empty((3, row_count))
    is_binary = all(p.task.is_pairwise and p.task.level_count == 2 for p in trials.parts)
    replicated = np.empty((count, row_count), bool if is_binary else float)
    for batch in LogOdds(posterior.spec, trials).iterate_batches(people):
        part, rows = batch.part, batch.part.rows[batch.rows]
        max_code = get_max_code(part.task, part.lotteries)
        expected = batch.compute_probabilities() @ np.linspace(0, 1, max_code + 1)
        scores[rows], mean[rows] = part.answers[batch.rows] / max_code, expected.mean(axis=0)
        squared_error[rows] = np.mean((scores[rows] - expected) ** 2, axis=0)
        replicated[:, rows] = batch.draw_answers(rng) / max_code
    return scores, mean, squared_error, replicated


def _compute_lead(part: TaskRows) -> FloatArray:
    """Return how far expected value favours a high score in each row, from -1 to 1."""
    lotteries = part.lotteries
    if part.task.is_pairwise:
        return compute_mean_lead(lotteries)
    if part.task.response_type == CERTAINTY_EQUIVALENT:
        low, high = compute_outcome_range(lotteries)
        return 2 * (lotteries.moments[0, 0] - low) / (high - low) - 1
    last = lotteries.is_offered.cumsum(axis=1).argmax(axis=1)
    ends = np.column_stack([last, lotteries.is_offered.argmax(axis=1)])
    return compute_mean_lead(lotteries.select_options(ends))


def _list_groupings(choices: Choices, lead: FloatArray) -> dict[str, _Grouping]:
    """Average scores by problem, by decile of `lead` and by person.

    With pairs of options, a person's score is for the riskier one.
    """
    rows, order = np.arange(len(choices)), np.argsort(lead, kind="stable")
    deciles = 1 + np.searchsorted(np.quantile(lead, np.arange(1, 10) / 10), lead[order])
    counts_b, is_counted = np.zeros(len(rows), bool), np.ones(len(rows), bool)
    groupings = {"decile": _Grouping(order, pd.Series(deciles, name="decile"), counts_b.copy())}
    with suppress(DataError):  # most problems have a single answer
        problems = label_problems(choices)
        groupings["problem"] = _Grouping(rows, problems["problem"], problems["mirrored"].to_numpy())
    for part in (part for part in choices.task_rows if part.task.is_pairwise):
        variance_a, variance_b = part.lotteries.moments[:, 1]
        counts_b[part.rows] = variance_b > variance_a
        is_counted[part.rows] = ~np.isclose(variance_a, variance_b, rtol=1e-9, atol=0)
    if len(rows := rows[is_counted]):
        groupings["person"] = _Grouping(rows, choices.frame["person"].iloc[rows], counts_b[rows])
    return groupings


def _compute_base_rate_errors(choices: Choices, scores: FloatArray, lead: FloatArray) -> FloatArray:
    """Return each row's squared error under a base rate that ignores the lotteries.

    The rate is the person's where their problems differ clearly in which option pays more.
    Otherwise a preference shows mainly in that rate, so the reference is everyone's. If people
    have one row each, there is nothing to ignore, and all errors are 0.
    """
    if np.median(np.bincount(choices.person)) == 1 and not choices.is_binary:
        return 0 * scores
    by_person = pd.Series(lead).groupby(choices.person)
    is_varied = (by_person.std() > _MIN_LEAD_SD) & (by_person.size() >= _MIN_CHOICES_PER_PERSON)
    group = np.where(is_varied.to_numpy()[choices.person], choices.person + 1, 0)
    sizes, totals = (np.bincount(group, weights)[group] for weights in (None, scores))
    return (scores - totals / sizes) ** 2 * sizes / np.maximum(sizes - 1, 1)


def _compute_skill(model_errors: FloatArray, base_errors: FloatArray) -> tuple[float, float]:
    """Return the Brier skill score and its standard error; NaN if the base rate never errs."""
    if not base_errors.any():
        return np.nan, np.nan
    gains = (base_errors - model_errors) / base_errors.mean()
    return float(gains.mean()), float(gains.std() / np.sqrt(len(gains)))


def _compare_shares(
    grouping: _Grouping, scores: FloatArray, p_a: FloatArray, replicated: np.ndarray
) -> tuple[pd.DataFrame, float]:
    """Return each group's shares, and the mean squared error of the replicated shares."""
    rows, labels, counts_b = grouping
    group, names = pd.factorize(labels)
    sizes = np.bincount(group)

    def compute_shares(answers: np.ndarray) -> FloatArray:
        return np.bincount(group, np.abs(1.0 * counts_b - answers[rows])) / sizes

    observed, replicates = compute_shares(scores), np.stack(list(map(compute_shares, replicated)))
    predicted = compute_shares(p_a)
    low, high = np.quantile(replicates, [0.025, 0.975], axis=0, method="inverted_cdf")
    shares = {"observed": observed, "predicted": predicted, "low": low, "high": high}
    outside = (observed < low) | (observed > high)
    table = pd.DataFrame({str(labels.name): names, "choices": sizes, **shares, "outside": outside})
    return table, float(np.average(np.mean((replicates - predicted) ** 2, axis=0), weights=sizes))
