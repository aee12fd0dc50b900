"""Risk attitudes that mean the same under every theory: three points of indifference."""

import math
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.binding import find_unidentified_parameters
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.model.trials import DesignMatrices, Trials
from ppl_models.choice.results.indifference import (
    ROOTS_PER_BATCH,
    get_neutral_columns,
    requires_positive_payoffs,
    solve_certainty_equivalents,
    solve_loss_ratios,
)
from ppl_models.choice.results.tables import compute_mean_shares
from ppl_models.choice.results.warnings import find_class_warnings
from ppl_models.data.choices import Choices
from ppl_models.data.lotteries import Lotteries
from ppl_models.display.numbers import format_number
from ppl_models.errors import DataError
from ppl_models.inference.intervals import compute_hdi

LOSS_RATIO = "loss_ratio"
NOT_MEASURED, NOT_ESTIMATED = "not measured by these lotteries", "set by the model"

# For a stake of 1: the outcomes of each quantity's 50/50 gamble, and a sure amount near its value.
_GAMBLES = {
    LOSS_RATIO: (2.0, -1.0, 0.0),
    "gain_certainty_ratio": (1.0, 0.0, 0.4),
    "loss_certainty_ratio": (-1.0, 0.0, -0.4),
}
_ALMOST_ZERO = 1e-30
_MIN_DEFINED_SHARE = 0.5
_CONSTANT_TOLERANCE = 1e-8


class _Ratios(NamedTuple):
    """Values of one quantity in one class, NaN where it is undefined, and what qualifies them."""

    values: FloatArray
    note: str


def build_risk_attitudes_table(
    posterior: Posterior,
    choices: Choices,
    trials: Trials,
    at: DesignMatrices,
    stake: float | None,
    *,
    by_person: bool,
) -> pd.DataFrame:
    """Return the rows of each person, or those of the centres for `select_centres`."""
    design = trials.design_pairs.select_rows(trials.design_pairs.distinct_rows)
    stake = _resolve_stake(stake, design)
    if by_person:
        rows = _summarize_people(posterior, design, at, stake, choices.people)
    else:
        rows = _summarize_centres(posterior, design, at, stake)
    return pd.DataFrame(rows).assign(stake=stake)


def select_centres(table: pd.DataFrame, *, by_theory: bool) -> pd.DataFrame:
    """Return the rows of each class's centre, or those of the mean of the centres."""
    rows = table[table["theory"].notna() == by_theory].reset_index(drop=True)
    return rows if by_theory else rows.drop(columns="theory")


def format_risk_attitudes(table: pd.DataFrame) -> str:
    """Return the default table as lines of text."""
    lines = [f"Risk attitudes of the typical person, at a stake of {format_stake(table)}:"]
    for row in table.to_dict("records"):
        estimate = format_estimate(row["mean"], row["hdi_low"], row["hdi_high"])
        lines.append(f"  {row['quantity']:<22}{'; '.join(filter(None, [estimate, row['note']]))}")
    return "\n".join(lines)


def format_estimate(centre: float, low: float, high: float) -> str:
    """Return an estimate with its interval, the number alone if that is a point, or "" for NaN."""
    if np.isnan(centre) or low == high:
        return format_number(centre)
    return f"{format_number(centre)} (95% HDI {format_number(low)} to {format_number(high)})"


def format_stake(table: pd.DataFrame) -> str:
    return format_number(table["stake"].iloc[0])


def _resolve_stake(stake: object, design: Lotteries) -> float:
    """Return `stake`, or by default the median size of the design's payoffs other than 0."""
    if stake is None:
        sizes = np.abs(design.outcomes[design.outcomes != 0])
        return float(np.median(sizes)) if len(sizes) else 1.0
    if isinstance(stake, bool) or not isinstance(stake, Real) or not 0 < float(stake) < math.inf:
        raise DataError(f"stake must be a positive number in the data's units, not {stake!r}.")
    return float(stake)


def _summarize_centres(
    posterior: Posterior, design: Lotteries, at: DesignMatrices, stake: float
) -> list[dict[str, Any]]:
    """Summarize each class's centre, and without a `theory` their mean, weighted by the shares."""
    spec, populations = posterior.spec, posterior.get_populations_at(at)
    class_warnings, shares = find_class_warnings(posterior), compute_mean_shares(populations, at)
    occupied = [c for c, warning in enumerate(class_warnings) if not warning.empty]
    has_members = np.column_stack([posterior.has_members(c) for c in occupied])
    rows = []
    for quantity in _GAMBLES:
        ratios = {
            c: _compute_ratios(spec, c, populations.centres[c], quantity, stake, design)
            for c in occupied
        }
        for c, name in enumerate(spec.names):
            values, note = ratios.get(c, _Ratios(np.full(len(posterior), np.nan), ""))
            notes = [class_warnings[c].label, note]
            summary = _summarize_draws(values[posterior.has_members(c)], notes)
            rows.append({"theory": name, "quantity": quantity} | summary)
        values = np.column_stack([ratio.values for ratio in ratios.values()])
        weights = shares[:, occupied] * has_members
        defined_weights = weights * ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            mean = np.nansum(values * defined_weights, axis=1) / defined_weights.sum(axis=1)
        p_defined = float(defined_weights.sum() / weights.sum())
        summary = _summarize_draws(mean, _list_class_notes(spec, ratios), p_defined)
        rows.append({"quantity": quantity} | summary)
    return rows


def _summarize_people(
    posterior: Posterior, design: Lotteries, at: DesignMatrices, stake: float, ids: pd.Index
) -> list[dict[str, Any]]:
    """Summarize each person, in each draw under the class that they have in it."""
    spec, membership = posterior.spec, posterior.membership
    latent = {c: posterior.get_latent_at(c, at)[membership == c] for c in np.unique(membership)}
    summaries = {}
    for quantity in _GAMBLES:
        ratios = {c: _compute_ratios(spec, c, latent[c], quantity, stake, design) for c in latent}
        values, notes = np.empty(membership.shape), _list_class_notes(spec, ratios)
        for c, ratio in ratios.items():
            values[membership == c] = ratio.values
        summaries[quantity] = [_summarize_draws(draws, notes) for draws in values.T]
    return [
        {"person": person, "quantity": quantity} | summaries[quantity][index]
        for index, person in enumerate(ids)
        for quantity in _GAMBLES
    ]


def _list_class_notes(spec: Specification, ratios: dict[int, _Ratios]) -> list[str]:
    """Return the classes' notes, with the class's name unless all have the same note."""
    if len(notes := {ratio.note for ratio in ratios.values()}) == 1:
        return list(notes)
    return [f"{spec.names[c]}: {ratio.note}" for c, ratio in ratios.items() if ratio.note]


def _summarize_draws(
    draws: FloatArray, notes: list[str], p_defined: float | None = None
) -> dict[str, Any]:
    """Return the mean and HDI of the draws that are not NaN, if those are most of them."""
    defined = draws[~np.isnan(draws)]
    if p_defined is None:
        p_defined = len(defined) / max(len(draws), 1)
    mean = low = high = np.nan
    if p_defined >= _MIN_DEFINED_SHARE and len(defined) > 1:
        mean, (low, high) = defined.mean(), compute_hdi(defined)
    if p_defined < 0.99 and (p_defined or not any(notes)):
        notes = [*notes, f"undefined with probability {1 - p_defined:.2f}"]
    summary = {"mean": mean, "hdi_low": low, "hdi_high": high, "p_defined": p_defined}
    return summary | {"note": "; ".join(filter(None, notes))}


def _compute_ratios(
    spec: Specification, c: int, latent: FloatArray, quantity: str, stake: float, design: Lotteries
) -> _Ratios:
    """Return `quantity` for each row of class `c`'s `latent`; NaN if `design` cannot tell."""
    latent_class, values = spec.classes[c], np.full(len(latent), np.nan)
    gamble = _build_gamble(latent_class, quantity, stake)
    relative = latent_class.theory.subtract_reference_column(design)
    if quantity == LOSS_RATIO:
        is_in_domain = relative.has_mixed_problem
    else:
        is_in_domain = bool(np.any(relative.outcomes * _GAMBLES[quantity][0] > 0))
    missing = _list_missing_parameters(spec, latent_class, design, gamble)
    if not is_in_domain or not set(missing) <= set(latent_class.fixed):
        return _Ratios(values, NOT_MEASURED)
    for start in range(0, len(latent), ROOTS_PER_BATCH):
        batch = latent[start : start + ROOTS_PER_BATCH]
        with suppress(DataError):  # a user's theory may be undefined for this gamble
            gamble = gamble.assign_columns(**get_neutral_columns(latent_class.theory, 1))
            values[start : start + len(batch)] = (
                solve_loss_ratios(latent_class, spec.scale, batch, stake)
                if quantity == LOSS_RATIO
                else solve_certainty_equivalents(
                    latent_class, spec.scale, batch, gamble, np.zeros(len(batch), int)
                )
                / gamble.moments[0, 0, 0]
            )
    if np.ptp(values) < _CONSTANT_TOLERANCE:
        if missing:
            return _Ratios(values * np.nan, NOT_MEASURED)
        return _Ratios(np.full(len(values), values[0].round(8)), NOT_ESTIMATED)
    assumed = " and ".join(f"{name} = {latent_class.fixed[name]:g}" for name in missing)
    return _Ratios(values, f"assumes {assumed}" if missing else "")


def _build_gamble(latent_class: LatentClass, quantity: str, stake: float) -> Lotteries:
    """Return the problem of `_GAMBLES[quantity]` at this stake."""
    first, second, sure = _GAMBLES[quantity]
    if requires_positive_payoffs(latent_class.theory):
        second = _ALMOST_ZERO
    outcomes = stake * np.array([[[first, second], [sure, sure]]])
    return Lotteries.from_arrays(outcomes, np.full((1, 2, 2), 0.5))


def _list_missing_parameters(
    spec: Specification, latent_class: LatentClass, design: Lotteries, gamble: Lotteries
) -> list[str]:
    """Return the parameters that `gamble` depends on, although `design` does not identify them."""
    parameters = latent_class.theory.parameters
    assumed = [p for p in parameters if latent_class.get_label(p.name) in spec.assumed]
    if not (unidentified := find_unidentified_parameters(latent_class, design, freed=assumed)):
        return []
    irrelevant = find_unidentified_parameters(latent_class, design, gamble, freed=assumed)
    return [parameter.name for parameter in unidentified if parameter not in irrelevant]
