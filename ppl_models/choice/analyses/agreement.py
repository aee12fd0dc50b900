"""Predicted against observed choice shares, problem by problem (appendix E)."""

import numpy as np
import pandas as pd

from ppl_models.choice.comparison.result import ComparisonResult
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.choice.results.problems import group_by_problem


def problem_agreement(result: ComparisonResult | ChoiceResult) -> pd.DataFrame:
    """Compute the criteria of Erev et al. (2010), for each model's held-out predictions.

    Observed and predicted choices of a are averaged over people within each problem.

    Parameters
    ----------
    result
        From `compare`, or its winner's fit.

    Returns
    -------
    DataFrame
        By model. `p_agree` is the share of problems in which both lie on the same side of 0.5 (a
        tie counts as half), `pearson` and `spearman` are their correlations, and `msd` is their
        mean squared deviation.
    """
    result = result if isinstance(result, ComparisonResult) else ComparisonResult(result)
    result.fit.choices.require_binary("problem_agreement")
    rows, scores = group_by_problem(result.fit.choices), []
    for model, converged in result.table[["theories", "converged"]].itertuples(index=False):
        p_a = result.predictions(model)["p_a"].to_numpy()
        rows["p_a"] = np.where(rows["mirrored"], 1 - p_a, p_a)
        shares = rows.groupby("problem")[["chose_a", "p_a"]].mean()
        observed, predicted = shares["chose_a"], shares["p_a"]
        scores.append(
            {
                "theories": model,
                "problems": len(shares),
                "p_agree": np.heaviside((observed - 0.5) * (predicted - 0.5), 0.5).mean(),
                "pearson": observed.corr(predicted),
                "spearman": observed.corr(predicted, method="spearman"),
                "msd": np.mean((observed - predicted) ** 2),
                "converged": converged,
            }
        )
    return pd.DataFrame(scores)
