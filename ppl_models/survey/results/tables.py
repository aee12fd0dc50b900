"""A survey fit's draws as tables."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.random import Generator

from custom_ops.survey.compiled import compute_risk_aversion
from ppl_models.arrays import FloatArray, IntArray
from ppl_models.data.survey_answers import PRICE_STEPS, Survey
from ppl_models.inference.intervals import compute_hdi
from ppl_models.survey.model.hyperparameters import get_free_names
from ppl_models.survey.model.pairs import condition_on_answers, draw_pairs
from ppl_models.survey.model.quantities import Quantities
from ppl_models.survey.samplers.methods import UNBOUNDED

type Row = dict[str, float | str]

# The group of `idata` in which the command stores its refits at other values of e.
SENSITIVITY_GROUP = "sensitivity_to_e"
_WEIGHTED, _TOLERANCE = "tolerance_weighted_belief", "mean_risk_tolerance"
_PAPER_NAMES = {"mean_belief": "I1", UNBOUNDED: "I2", _WEIGHTED: "I3", _TOLERANCE: "I4"}
_PAPER_NAMES |= {"consensus_belief": "I3 / I4", "consensus_ratio_of_means": "I"}
_COLUMNS = ["quantity", "mean", "sd", "hdi_low", "hdi_high", "median", "paper", "note"]
_DRAWS_PER_ANSWER = 2000


def build_summary_table(idata: xr.DataTree, e: float | None) -> pd.DataFrame:
    variables = {**idata["posterior"].data_vars, **idata["unbounded"].data_vars}
    draws = {
        name: variables[name].to_numpy().ravel()
        for name in (*get_free_names(e), *Quantities._fields)
    }
    rows: dict[str, Row] = {}
    for name, values in draws.items():
        rows[name] = _summarize_draws(values)
        if name == "consensus_belief":
            rows["consensus_ratio_of_means"] = {
                "mean": draws[_WEIGHTED].mean() / draws[_TOLERANCE].mean()
            }
        if "calibration" in idata and name in idata["calibration"]:
            null_summary = _summarize_draws(idata["calibration"][name].to_numpy())
            rows[f"{name}_without_link"] = null_summary | {"note": "simulated, binomial reporting"}

    # A pole inside the posterior makes its mean infinite, whatever the mean of the draws.
    infinite: Row = {"mean": np.inf, "sd": np.inf}
    if (draws["c"] <= 1).any() or draws["c"].mean() - 6 * draws["c"].std() <= 1:
        share = (draws["c"] <= 1).mean()
        rows[UNBOUNDED] |= infinite | {"note": f"infinite if c <= 1: {share:.0%} of draws"}
    if e is None:
        for name in (_WEIGHTED, _TOLERANCE):
            rows[name] |= infinite | {"note": "e is estimated: use the median"}
        rows["consensus_ratio_of_means"] = {"note": "undefined when e is estimated"}
    for name, symbol in _PAPER_NAMES.items():
        rows[name]["paper"] = symbol
    labelled = [{"quantity": name, "paper": "", "note": ""} | row for name, row in rows.items()]
    return pd.DataFrame(labelled, columns=_COLUMNS)


def _summarize_draws(draws: FloatArray) -> Row:
    if np.isnan(draws).any():
        return {"note": "could not be integrated accurately"}
    largest = np.finfo(float).max
    low, high = (
        np.inf if end == largest else end for end in compute_hdi(np.minimum(draws, largest))
    )
    with np.errstate(invalid="ignore", over="ignore"):
        moments = {"mean": draws.mean(), "sd": draws.std(ddof=1)}
    return {**moments, "hdi_low": low, "hdi_high": high, "median": np.median(draws)}


def draw_latent_values(
    parameters: FloatArray, cells: IntArray, tosses: int, rng: Generator
) -> dict[str, FloatArray]:
    """Return `(row, cell)` draws of pi, p and z for people who gave the answers in `cells`."""
    heads, steps = np.divmod(cells, PRICE_STEPS + 1)
    pairs = np.empty((len(parameters), len(cells), 2))
    batch_size = 1 + 2**15 // len(cells)
    for start in range(0, len(parameters), batch_size):
        rows = slice(start, start + batch_size)
        pairs[rows] = draw_pairs(
            condition_on_answers(parameters[rows, None], heads, steps, tosses), rng
        )
    pi, p = np.moveaxis(pairs, -1, 0)
    return {"pi": pi, "p": p, "z": compute_risk_aversion(pi, p)}


def build_people_table(answers: Survey, parameters: FloatArray, rng: Generator) -> pd.DataFrame:
    """Summarise each person's posterior. Equal answers have equal posteriors, and share draws."""
    cells, answer = np.unique(answers.cells, return_inverse=True)
    draw_indices = np.linspace(0, len(parameters) - 1, _DRAWS_PER_ANSWER).astype(int)
    columns: dict[str, FloatArray] = {}
    for name, draws in draw_latent_values(
        parameters[draw_indices], cells, answers.tosses, rng
    ).items():
        low, high = compute_hdi(draws)
        columns |= {name: np.median(draws, axis=0), f"{name}_low": low, f"{name}_high": high}
    return answers.frame.assign(**{name: x[answer] for name, x in columns.items()})
