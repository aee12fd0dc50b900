"""How the results depend on the fixed exponent e."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ppl_models.api.survey_model import SurveyModel
from ppl_models.errors import DataError
from ppl_models.inference.settings import resolve_seed
from ppl_models.readers.survey import SurveySource, read_survey
from ppl_models.survey.model.definition import TABLE_3
from ppl_models.survey.results.fit import SurveyResult

_COLUMNS = ["a", "b", "c", "d", "I1", "I2", "mean_price", "I3", "I4", "I"]
_COLUMNS += ["consensus_belief", "gap", "gap_without_link"]


def survey_sensitivity(
    answers: SurveySource,
    *,
    e: Iterable[float] = tuple(TABLE_3),
    seed: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Fit the model at each e, and tabulate it in the layout of the paper's Tables 3 and 4.

    `I2` is the mean risk aversion, as the paper defines it. What it prints there is `mean_price`.

    Parameters
    ----------
    answers
        A `Survey`, or anything that `read_survey` reads with its defaults.
    e
        The fixed values of the exponent.
    seed
        The random seed, which all fits share.
    **options
        Passed to `SurveyModel.fit`.

    Returns
    -------
    pandas.DataFrame
        A row of posterior means per e. `link` is the conclusion, and `link_exact` and
        `link_binomial` are the results under each reporting model.
    """
    models = [SurveyModel(e=value) for value in (e if isinstance(e, Iterable) else [e])]
    if not models or any(model.e is None for model in models):
        raise DataError(f"e must hold one or more fixed values, not {e!r}.")
    answers, seed = read_survey(answers), resolve_seed(seed)
    return pd.DataFrame([_build_row(model.fit(answers, seed=seed, **options)) for model in models])


def _build_row(fit: SurveyResult) -> dict[Any, Any]:
    summary = fit.summary().set_index("quantity")
    means = pd.concat([summary["mean"], summary[summary["paper"] != ""].set_index("paper")["mean"]])
    consensus = summary.loc["consensus_belief"]
    return {
        "e": fit.e,
        **means.reindex(_COLUMNS).to_dict(),
        "consensus_low": consensus["hdi_low"],
        "consensus_high": consensus["hdi_high"],
        "link": fit.link.direction,
        "seed": fit.seed,
        "converged": fit.converged,
        **{f"link_{name}": test.direction for name, test in fit.link.by_reporting.items()},
    }
