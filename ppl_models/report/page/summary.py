"""The results of a choice fit, in sentences."""

from typing import Any

import pandas as pd

from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.choice.results.risk_attitudes import format_estimate, format_stake
from ppl_models.display.blocks import Block, Bullets
from ppl_models.plots.inputs import get_population_table
from ppl_models.report.page.labels import format_theory_name, get_parameter_meaning
from ppl_models.report.text import CERTAIN
from ppl_models.theories.base import Theory

WITHHELD = (
    "The chains did not converge, so no conclusion is drawn. The numbers below are unreliable."
)
_MISFIT = "The model does not describe these choices, so no conclusion is drawn from it."
# Each quantity's sentence, and what a value below and above 1 means.
_ATTITUDES = {
    "loss_ratio": (
        "a 50/50 gamble is as good as nothing when its gain is {} times its loss",
        "is gain seeking",
        "is loss aversion",
    ),
    "gain_certainty_ratio": (
        "a 50/50 chance of a gain is worth {} times its expected value",
        "is risk aversion for gains",
        "is risk seeking for gains",
    ),
    "loss_certainty_ratio": (
        "a 50/50 chance of a loss is as bad as a sure loss of {} times its expected value",
        "is risk seeking for losses",
        "is risk aversion for losses",
    ),
}


def build_choice_summary(fit: ChoiceResult) -> list[Block]:
    """Return the report's first section. It draws no conclusion from a fit that is unreliable."""
    check = fit.predictive_check
    if check.fails_grossly:
        return [_MISFIT, str(check)]
    if not fit.converged:
        return [WITHHELD]
    attitudes = fit.summarize_risk_attitudes()
    typical = "typical person" + ", at the sample's mean covariates," * bool(fit.spec.formulas)
    blocks: list[Block] = [
        Bullets(
            f"Risk attitudes of the {typical} at a stake of {format_stake(attitudes)}",
            [_describe_attitude(row) for row in attitudes.to_dict("records")],
        ),
        str(check),
        _describe_classes(fit),
    ]
    population = get_population_table(fit).dropna(subset="centre")
    for latent_class in fit.spec.classes:
        rows = population[population["theory"] == latent_class.name].to_dict("records")
        is_identified = not set(latent_class.free_labels) & set(fit.unidentified_labels)
        sentences = [_describe_parameter(latent_class.theory, row, is_identified) for row in rows]
        blocks.append(Bullets(f"The {typical} in the {latent_class.name} class", sentences))
    return [
        *blocks,
        Bullets("Effects", [_describe_effect(row) for row in fit.effects().to_dict("records")]),
        Bullets("Correlations between people's parameters", _describe_correlations(fit)),
    ]


def _describe_attitude(row: dict[Any, Any]) -> str:
    quantity, low, high = row["quantity"], row["hdi_low"], row["hdi_high"]
    if pd.isna(row["mean"]):
        return f"{quantity}: {row['note']}."
    template, below, above = _ATTITUDES[quantity]
    sentence = f"{quantity}: {template.format(format_estimate(row['mean'], low, high))}"
    if low < high:
        reading = below if high < 1 else above if low > 1 else "cannot be told from neutrality"
        sentence += f", which {reading}"
    return f"{sentence}{_format_caveat(row)}."


def _describe_classes(fit: ChoiceResult) -> str:
    names = {
        latent_class.name: format_theory_name(latent_class.theory)
        for latent_class in fit.spec.classes
    }
    if not fit.spec.is_mixture:
        return f"The model takes everyone to follow {names[fit.spec.names[0]]}."
    sentences = []
    for row in fit.classes().sort_values("share", ascending=False).to_dict("records"):
        share = f"{row['share']:.0%} (95% HDI {row['hdi_low']:.0%} to {row['hdi_high']:.0%})"
        caveat = _format_caveat(row)
        sentences.append(
            f"The class of {names[row['theory']]} may well be empty."
            if row["note"] == "empty"
            else f"An estimated {share} of the population follow {names[row['theory']]}{caveat}."
        )
    certain = fit.posterior.class_probabilities.max(axis=1) > CERTAIN
    sentences.append(
        f"For {certain.sum():,} of {len(certain):,} in the sample, one class has a probability "
        f"above {CERTAIN}."
    )
    return " ".join(sentences)


def _describe_parameter(theory: Theory, row: dict[Any, Any], is_identified: bool) -> str:
    name, neutral, low, high = (
        row[key] for key in ("parameter", "threshold", "centre_low", "centre_high")
    )
    if row["note"] == "fixed":
        return f"{name} was fixed at {row['centre']:g}, not estimated."
    clause = f"{name} is {format_estimate(row['centre'], low, high)}"
    if not is_identified:
        return f"{clause}, which rests on the shape of the noise: see the notes."
    if "mostly prior" in row["note"]:
        return f"{clause}, which mostly repeats the prior."
    if pd.isna(neutral):
        return f"{clause}."
    if low <= neutral <= high:
        return f"{clause}, which cannot be told from the neutral {neutral:g}."
    words = get_parameter_meaning(theory, name, above=low > neutral)
    side = f"{'above' if low > neutral else 'below'} the neutral {neutral:g}"
    return f"{clause}, {side}: {words}." if words else f"{clause}, {side}."


def _describe_effect(row: dict[Any, Any]) -> str:
    subject = f"The effect of {row['term']} on {row['theory']} {row['parameter']}"
    if pd.isna(row["mean"]):
        return f"{subject} is not estimated, as the class may be empty."
    low, high = row["hdi_low"], row["hdi_high"]
    side = "includes 0" if low <= 0 <= high else "is above 0" if low > 0 else "is below 0"
    clause = f"{format_estimate(row['mean'], low, high)}: the interval {side}{_format_caveat(row)}"
    sentence = f"{subject} ({row['scale']}) is {clause}."
    if pd.isna(row["sd"]):
        return sentence
    sd = format_estimate(row["sd"], row["sd_low"], row["sd_high"])
    return f"{sentence} That is the mean of people's slopes, whose SD is {sd}."


def _describe_correlations(fit: ChoiceResult) -> list[str]:
    """Return a sentence for each correlation whose interval excludes 0, and one on the others."""
    if not fit.spec.lkj_etas:
        return []
    table = fit.summarize_correlations().dropna(subset="mean")
    sentences = [
        f"In the {row['theory']} class, {row['first']} and {row['second']} correlate at "
        f"{format_estimate(row['mean'], row['hdi_low'], row['hdi_high'])}{_format_caveat(row)}."
        for row in table[table["hdi_low"] * table["hdi_high"] > 0].to_dict("records")
    ]
    if other_count := len(table) - len(sentences):
        sentences.append(f"The interval includes 0 for {other_count:,} of {len(table):,} pairs.")
    return sentences + [
        f"Here {c.get_label(p.name)} is for payoffs divided by {fit.spec.scale:.4g}. In the data's "
        f"units, which depend on {sources[0]}, it has other correlations."
        for c in fit.spec.classes
        for p in c.varying_parameters
        if fit.spec.scale != 1 and (sources := c.find_unit_sources(p))
    ]


def _format_caveat(row: dict[Any, Any]) -> str:
    return f" [{row['note']}]" if row["note"] else ""
