"""The posterior predictive check of a survey's answers."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from ppl_models.arrays import FloatArray
from ppl_models.data.survey_answers import PRICE_STEPS, Survey, compute_step_size
from ppl_models.survey.model.answer_probabilities import compute_log_probabilities

_REPLICATES, _BATCH_SIZE = 1000, 100


def build_predictive_table(answers: Survey, parameters: FloatArray, rng: Generator) -> pd.DataFrame:
    """Return one row per count. `low` to `high` holds the central 95% of replicated surveys."""
    labels, membership = _build_count_indicators(answers)
    observed, replicated = answers.counts.ravel() @ membership, []
    for rows in rng.integers(len(parameters), size=(_REPLICATES // _BATCH_SIZE, _BATCH_SIZE)):
        tables = np.exp(compute_log_probabilities(parameters[rows], answers.tosses)).reshape(
            _BATCH_SIZE, -1
        )
        surveys = rng.multinomial(len(answers), tables / tables.sum(axis=1, keepdims=True))
        replicated.append(surveys @ membership)
    counts = np.concatenate(replicated)
    low, high = np.quantile(counts, [0.025, 0.975], axis=0, method="inverted_cdf").astype(int)
    tail = np.minimum((counts <= observed).sum(axis=0), (counts >= observed).sum(axis=0))
    return labels.assign(
        observed=observed.astype(int),
        expected=counts.mean(axis=0),
        sd=counts.std(axis=0),
        low=low,
        high=high,
        p_value=np.minimum(2 * (tail + 1) / (len(counts) + 1), 1),
    )


def _build_count_indicators(answers: Survey) -> tuple[pd.DataFrame, FloatArray]:
    """Return each count's `check` and `value`, and a `(cell, count)` indicator matrix."""
    heads, steps = np.indices(answers.counts.shape).reshape(2, -1)
    step = compute_step_size(answers)
    excess = steps * answers.tosses - heads * PRICE_STEPS
    checks = [
        *(("heads", x, heads == x) for x in range(answers.tosses + 1)),
        *(("price", round(y * step, 12), steps == y) for y in range(PRICE_STEPS + 1)),
        ("on the diagonal", np.nan, excess == 0),
        ("above the diagonal", np.nan, excess > 0),
        ("round price", np.nan, (steps > 0) & (steps % 5 == 0)),
    ]
    names, values, members = zip(*checks, strict=True)
    return pd.DataFrame({"check": names, "value": values}), np.array(members, dtype=float).T
