"""Test whether the order of presentation changed choices (appendix F.2)."""

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.stats import chi2, false_discovery_control

from ppl_models.choice.results.problems import group_by_problem
from ppl_models.errors import DataError
from ppl_models.readers.choices import Source, read_choices

_MIN_OPTION_COUNT, _MIN_CLUSTER_COUNT, _RESAMPLE_COUNT = 30, 200, 9999
_TOLERANCE = 1e-9


def order_effects(choices: Source) -> pd.DataFrame:
    """Test each problem for an effect of `trial` and its square on the choice.

    Where people answer a problem more than once, the score test is clustered by person, and with
    under 200 people its p-value comes from flipping the signs of their scores. With one answer
    each, it is by permutation if fewer than 30 chose one option.

    Parameters
    ----------
    choices
        From `read_choices`, or anything that it reads, with the order in a column `trial`.

    Returns
    -------
    DataFrame
        By `problem`: the score statistic `chi2`, `df`, `p_value`, and `p_adjusted`, which controls
        the false discovery rate. They are NaN if everyone chose alike, or at the same trial.
    """
    choices = read_choices(choices)
    if "trial" not in choices.frame:
        raise DataError("Order effects need a column trial, with the order of presentation.")
    trial = pd.to_numeric(choices.frame["trial"], errors="coerce").to_numpy(dtype=float)
    if invalid_count := np.count_nonzero(~np.isfinite(trial)):
        raise DataError(f"The column trial is blank or not a number in {invalid_count:,} rows.")
    choices.require_binary("order_effects")
    answers = group_by_problem(choices).assign(trial=trial, person=choices.person)
    tests = [
        (problem, len(rows), *_run_score_test(rows))
        for problem, rows in answers.groupby("problem", sort=False)
    ]
    table = pd.DataFrame(tests, columns=["problem", "choices", "chi2", "df", "p_value"])
    tested = table["p_value"].dropna()
    table["p_adjusted"] = pd.Series(false_discovery_control(tested), tested.index, dtype=float)
    return table


def _run_score_test(rows: pd.DataFrame) -> tuple[float, float, float]:
    """Return the statistic of one problem's `rows`, its degrees of freedom and its p-value."""
    rows = rows.sort_values(["trial", "chose_a", "person"])  # so that their order changes nothing
    trial, chose_a = rows["trial"].to_numpy(), rows["chose_a"].to_numpy()
    if not np.ptp(trial) or chose_a.all() or not chose_a.any():
        return np.nan, np.nan, np.nan
    position, answers = ((x - x.mean()) / x.std() for x in (trial, chose_a))
    basis = orth(np.column_stack([position, position**2 - 1]), rcond=1e-9)
    rng = np.random.default_rng(0)
    resampled: np.ndarray | None = None
    if 1 < rows["person"].nunique() < len(rows):
        scores = pd.DataFrame(answers[:, None] * basis).groupby(rows["person"].to_numpy()).sum()
        if np.abs(scores.to_numpy()).max() < _TOLERANCE:
            return 0.0, basis.shape[1], 1.0
        # Orthonormal columns divide the summed score by its sandwich covariance.
        basis, answers = orth(scores.to_numpy(), rcond=1e-9), np.ones(len(scores))
        if len(scores) < _MIN_CLUSTER_COUNT:
            resampled = rng.choice([-1, 1], (_RESAMPLE_COUNT, len(scores)))
    elif min(chose_a.sum(), (~chose_a).sum()) < _MIN_OPTION_COUNT:
        # Where few chose one option, a chi-squared reference rejects too often.
        resampled = rng.permuted(np.tile(answers, (_RESAMPLE_COUNT, 1)), axis=1)
    statistic, df = float(np.sum((answers @ basis) ** 2)), basis.shape[1]
    if resampled is None:
        return statistic, df, float(chi2.sf(statistic, df))
    exceeding = np.sum(np.sum((resampled @ basis) ** 2, axis=1) >= statistic - _TOLERANCE)
    return statistic, df, float(exceeding + 1) / (_RESAMPLE_COUNT + 1)
