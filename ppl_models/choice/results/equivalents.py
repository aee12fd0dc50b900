"""Certainty equivalents and risk premia, of fitted people and of the population."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.model.population import draw_classes
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.specification import Specification, list_theory_columns
from ppl_models.choice.model.trials import DesignMatrices
from ppl_models.choice.results.indifference import ROOTS_PER_BATCH, solve_certainty_equivalents
from ppl_models.choice.results.tables import (
    MIN_CLASS_PROBABILITY,
    compute_mean_shares,
)
from ppl_models.choice.results.warnings import find_class_warnings, warn_of_assumptions
from ppl_models.data.choices import OPTIONS, Choices, get_lottery_columns, get_response_columns
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.lottery_columns import extract_lotteries
from ppl_models.data.trial_columns import attach_columns, list_source_columns
from ppl_models.errors import DataError, emit_warning, format_truncated_list
from ppl_models.inference.intervals import compute_median_and_hdi
from ppl_models.readers.choices import Source, open_source, read_problems
from ppl_models.readers.layout import Layout

type Offers = Source | Mapping[float, float]

_NEW_PERSON_COUNT = 16_000
_MAX_UNDEFINED_SHARE = 0.01
_CE, _CENTRE = ["ce", "ce_low", "ce_high"], ["centre", "centre_low", "centre_high"]
_PREMIUM = ["premium", "premium_low", "premium_high"]
_SUMMARIES = [*_CE, *_PREMIUM, "p_risk_averse", "p_defined"]


def build_equivalents_table(
    posterior: Posterior,
    choices: Choices,
    offers: Offers,
    people: Any,
    at: DesignMatrices,
    rng: Generator,
) -> pd.DataFrame:
    """The table of `ChoiceFit.certainty_equivalents`."""
    labels, lotteries = _read_offers(offers, posterior.spec)
    positions = _find_person_indices(people, choices.people)
    fitted = posterior.spec.build_trials(choices).design_pairs
    warn_of_assumptions(posterior.spec, fitted, _pair_with_sure_amounts(lotteries))
    distinct = lotteries.select_rows(lotteries.distinct_rows)
    if positions is None:
        table = _summarize_population(posterior, distinct, at, rng)
    else:
        table = _summarize_people(posterior, distinct, at, positions)
        table["person"] = choices.people[table["person"]]
    if (undefined_share := 1 - table["p_defined"].min()) > _MAX_UNDEFINED_SHARE:
        emit_warning(
            f"In up to {undefined_share:.0%} of draws no one sure amount is as good as the "
            "lottery, as when a person guesses. The summaries are of the other draws: see "
            "p_defined."
        )
    return labels.assign(key=lotteries.problem_index).merge(table, on="key").drop(columns="key")


def _read_offers(offers: Offers, spec: Specification) -> tuple[pd.DataFrame, Lotteries]:
    """A row for each option: what names it, and the option as both a and b."""
    source = _convert_to_table(offers) if isinstance(offers, Mapping) else offers
    if isinstance(source, Choices):
        raise DataError("Give the lotteries alone, as a table with a_x1, a_p1, ... or as a dict.")
    table = open_source(source, Layout())
    has_b = any(table.find(f"b_{kind}{slot}") for kind in "xp" for slot in (1, 2))
    if table.find("c_x1"):
        raise DataError("The table of lotteries may have the options a and b only.")
    rows = read_problems(source, mapping=None if has_b else {"b": 0})
    rows = rows.drop(columns=get_response_columns(rows, with_answers=False))
    covariates = {name for formula in spec.formulas.values() for name in formula.columns}
    if ignored := sorted({"person", *covariates} & set(rows) - set(get_lottery_columns(rows))):
        raise DataError(
            f"The table of lotteries has the column {ignored[0]}. Leave it out, and name people "
            "with people= and the formulas' columns with at=."
        )
    columns = list_theory_columns(spec.classes)
    defaults = {
        column.name: column.default
        for column in columns
        if column.default is not None and not list_source_columns(rows, [column])
    }
    if not has_b:  # option b is a placeholder
        defaults |= {f"b_{c.name}": 0.0 for c in columns if f"a_{c.name}" in rows}
    both = attach_columns(extract_lotteries(rows), rows.assign(**defaults), columns)
    options = 1 + has_b
    row, option = np.divmod(np.arange(len(rows) * options), options)
    twice = row[:, None], np.c_[option, option]
    lotteries = Lotteries.from_arrays(both.outcomes[twice], both.probabilities[twice])
    lotteries = lotteries.assign_columns(**{n: array[twice] for n, array in both.columns.items()})
    labels = {
        "problem": rows["problem"].to_numpy()[row] if "problem" in rows else row + 1,
        "option": np.array(OPTIONS)[option],
    }
    return pd.DataFrame(labels), lotteries


def _convert_to_table(lottery: Mapping[float, float]) -> pd.DataFrame:
    if not lottery or not all(isinstance(n, Real) for pair in lottery.items() for n in pair):
        raise DataError(
            f"Give a lottery as each outcome's probability, {{10: 0.5, 0: 0.5}}, and several as a "
            f"DataFrame: not {lottery!r}."
        )
    slots = enumerate(lottery.items(), start=1)
    return pd.DataFrame(
        [{f"a_{c}{k}": n for k, pair in slots for c, n in zip("xp", pair, strict=True)}]
    )


def _find_person_indices(people: Any, fitted: pd.Index) -> IntArray | None:
    if people is None or people is False:
        return None
    if people is True:
        return np.arange(len(fitted))
    ids = list(people) if pd.api.types.is_list_like(people) else [people]
    if (unknown := [repr(name) for name in ids if name not in fitted]) or not ids:
        raise DataError(
            f"people takes True, or fitted ids as text, such as {fitted[0]!r}: not "
            f"{format_truncated_list(unknown, 3) or 'an empty list'}."
        )
    return np.asarray(fitted.get_indexer(pd.Index(ids)))


def _pair_with_sure_amounts(lotteries: Lotteries) -> Lotteries:
    """The choices that a certainty equivalent stands for."""
    both = lotteries.select_rows(np.arange(len(lotteries)).repeat(2))
    outcomes, probabilities = both.outcomes.copy(), both.probabilities.copy()
    worst, share = outcomes[:, 0, 0], np.resize([0.3, 0.7], len(both))
    outcomes[:, 1, 0] = worst + share * (both.moments[0, 0] - worst)
    probabilities[:, 1] = np.arange(outcomes.shape[-1]) == 0
    return Lotteries.from_arrays(outcomes, probabilities)


def _solve_amounts(
    spec: Specification, c: int, latent: FloatArray, lotteries: Lotteries
) -> FloatArray:
    """`(draw, lottery)`, from class `c`'s `(draw, parameter)` values."""
    result = np.empty(len(latent) * len(lotteries))
    for start in range(0, len(result), ROOTS_PER_BATCH):
        part = np.arange(start, min(start + ROOTS_PER_BATCH, len(result)))
        draw, row = np.divmod(part, len(lotteries))
        result[part] = solve_certainty_equivalents(
            spec.classes[c], spec.scale, latent[draw], lotteries, row
        )
    return result.reshape(len(latent), len(lotteries))


def _summarize_people(
    posterior: Posterior, lotteries: Lotteries, at: DesignMatrices, positions: IntArray
) -> pd.DataFrame:
    """Each draw is under the class that the person has in it."""
    spec, rows = posterior.spec, []
    latent = [posterior.get_latent_at(c, at) for c in range(len(spec.classes))]
    batch_size = max(16 * ROOTS_PER_BATCH // (len(posterior) * len(lotteries)), 1)
    for group in np.split(positions, range(batch_size, len(positions), batch_size)):
        amounts = np.empty((len(posterior), len(group), len(lotteries)))
        for c, class_latent in enumerate(latent):
            member = posterior.membership[:, group] == c
            amounts[member] = _solve_amounts(spec, c, class_latent[:, group][member], lotteries)
        for k, person in enumerate(group):
            rows += [
                {"person": person} | row for row in _iterate_summaries(amounts[:, k], lotteries)
            ]
    return pd.DataFrame(rows, columns=["key", "person", "expected_value", *_SUMMARIES, "note"])


def _summarize_population(
    posterior: Posterior, lotteries: Lotteries, at: DesignMatrices, rng: Generator
) -> pd.DataFrame:
    """A new person from each class, and in a mixture one whose class is unknown."""
    spec, class_warnings = posterior.spec, find_class_warnings(posterior)
    populations = posterior.get_populations_at(at)
    draws, people_per_draw = len(posterior), -(-_NEW_PERSON_COUNT // len(posterior))
    membership = draw_classes(
        compute_mean_shares(populations, at)[:, None].repeat(people_per_draw, axis=1), rng
    )
    mixture_amounts, rows = np.empty((draws, people_per_draw, len(lotteries))), []
    for c, latent_class in enumerate(spec.classes):
        # The person at the centre comes first, and then the new ones.
        latent = np.hstack(
            [
                populations.centres[c][:, None],
                populations.draw_latent(c, people_per_draw, rng),
            ]
        )
        latent = latent.reshape(draws * (1 + people_per_draw), -1)
        amounts = _solve_amounts(spec, c, latent, lotteries).reshape(draws, 1 + people_per_draw, -1)
        mixture_amounts[membership == c] = amounts[:, 1:][membership == c]
        amounts = amounts[posterior.has_members(c) & (not class_warnings[c].empty)]
        for row in _iterate_summaries(amounts[:, 1:], lotteries, class_warnings[c].label):
            centre = dict(zip(_CENTRE, _summarize_defined(amounts[:, 0, row["key"]]), strict=True))
            rows.append({"theory": latent_class.name} | row | centre)
    if spec.is_mixture:
        rows += [
            {"theory": "+".join(spec.names)} | row
            for row in _iterate_summaries(mixture_amounts, lotteries)
        ]
    columns = ["key", "theory", "expected_value", *_SUMMARIES, *_CENTRE, "note"]
    return pd.DataFrame(rows, columns=columns)


def _iterate_summaries(
    amounts: FloatArray, lotteries: Lotteries, note: str = ""
) -> Iterator[dict[str, Any]]:
    """Yield each lottery's summary of `(..., lottery)` draws."""
    for key, mean in enumerate(lotteries.moments[0, 0]):
        outcomes = lotteries.outcomes[key, 0][lotteries.probabilities[key, 0] > 0]
        draws, rounding = amounts[..., key].ravel(), 1e-9 * (np.abs(outcomes).max() or 1)
        # Someone risk neutral has no premium, rather than one of either sign.
        draws = np.where(np.abs(draws - mean) <= rounding, mean, draws)
        defined, (median, low, high) = draws[~np.isnan(draws)], _summarize_defined(draws)
        averse = np.nan if np.isnan(median) else np.mean(defined < mean)
        values = [median, low, high, mean - median, mean - high, mean - low, averse]
        values.append(len(defined) / len(draws) if len(draws) else np.nan)
        beyond = median < outcomes[0] - rounding or median > outcomes[-1] + rounding
        notes = "; ".join(filter(None, [note, "beyond the outcomes" * bool(beyond)]))
        summaries = dict(zip(_SUMMARIES, values, strict=True))
        yield {"key": key, "expected_value": mean, **summaries, "note": notes}


def _summarize_defined(draws: FloatArray) -> list[float]:
    """The median and HDI of those that are defined, unless they are too few."""
    defined = draws[~np.isnan(draws)]
    if len(defined) < max(MIN_CLASS_PROBABILITY * len(draws), 2):
        return [np.nan] * 3
    return list(compute_median_and_hdi(defined))
