"""Describe an experiment's lotteries (Tables 1 and A.6)."""

import numpy as np
import pandas as pd

from ppl_models.data.choices import OPTIONS
from ppl_models.readers.choices import Source, read_choices

MOMENTS = ("mean", "variance", "third_moment")


def describe(choices: Source) -> pd.DataFrame:
    """Describe the people and lotteries of an experiment, as the paper's Table 1.

    Parameters
    ----------
    choices
        From `read_choices`, or anything that it reads.

    Returns
    -------
    DataFrame
        One row. `outcomes_a` and `outcomes_b` are the option's largest number of outcomes. `gains`,
        `losses`, `mixed` and `with_sure_option` are shares of the choices.
    """
    choices = read_choices(choices)
    choices.require_pairs("describe")
    lotteries, trials = choices.lotteries, np.bincount(choices.person)
    outcomes = np.count_nonzero(lotteries.probabilities, axis=-1)
    row = {
        "people": len(trials),
        "choices": len(choices),
        "least_trials": trials.min(),
        "most_trials": trials.max(),
        "problems": len(lotteries.distinct_rows),
        "outcomes_a": outcomes[:, 0].max(),
        "outcomes_b": outcomes[:, 1].max(),
        **{domain: count / len(choices) for domain, count in choices.check().domains.items()},
        "with_sure_option": np.mean(outcomes.min(axis=1) == 1),
    }
    return pd.DataFrame([row])


def moment_correlations(choices: Source) -> pd.DataFrame:
    """Compute Pearson correlations between the lotteries' moments, over all choices.

    Parameters
    ----------
    choices
        From `read_choices`, or anything that it reads.

    Returns
    -------
    DataFrame
        By `option`: `a`, `b`, or `both` pooled, which is the paper's Table A.6. A moment that does
        not vary, as with a sure amount, is NaN.
    """
    choices = read_choices(choices)
    choices.require_pairs("moment_correlations")
    moments = choices.lotteries.moments
    by_option = dict(zip(OPTIONS, moments, strict=True)) | {"both": np.hstack(list(moments))}
    size = np.sqrt(moments[:, 1].max()) ** np.arange(1, 4)
    tables = {}
    for option, values in by_option.items():
        table = pd.DataFrame(values.T, columns=MOMENTS)
        # What rounding leaves of a symmetric lottery's third moment is no variation.
        table.loc[:, np.ptp(values, axis=1) <= 1e-9 * size] = np.nan
        tables[option] = table.corr()
    return pd.concat(tables, names=["option", "moment"]).reset_index()
