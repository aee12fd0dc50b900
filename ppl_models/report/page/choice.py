"""The report of a choice fit, or of a competition."""

import pandas as pd

from ppl_models import plots
from ppl_models.choice.comparison.result import GROUP, ComparisonResult
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.choice.results.tables import MIN_CLASS_PROBABILITY
from ppl_models.display.blocks import Block, Bullets, Page, Table
from ppl_models.display.numbers import format_intervals, format_number
from ppl_models.plots.inputs import get_people_table
from ppl_models.report import text
from ppl_models.report.notebook import list_alerts
from ppl_models.report.page.diagnostics import build_diagnostics, list_sensitivity_notes
from ppl_models.report.page.figures import render_figures
from ppl_models.report.page.methods import build_choice_methods
from ppl_models.report.page.summary import build_choice_summary

_MAX_PEOPLE = 2000
_CAPTIONS = {
    text.ATTITUDES: (
        "Posterior means for the person at the population's centre. All are 1 under risk "
        "neutrality, and mean the same under every theory."
    ),
    text.PARAMETERS: (
        "The centre is the median person, and its interval is the uncertainty about them. The "
        "interval of a new person also holds the spread between people."
    ),
    text.EFFECTS: (
        "Per unit of each term. On the log scale, exp of an effect is a ratio. Where each person "
        "has a slope, mean is the population's mean slope and sd the SD between people."
    ),
    text.CORRELATIONS: (
        "In the population, on the latent scales and for the payoffs as the priors scale them. The "
        "error in people's estimates does not attenuate them. A name with a colon is a slope."
    ),
}


def build_choice_page(fit: ChoiceResult) -> Page:
    competition = ComparisonResult(fit) if GROUP in fit.idata else None
    check, predictive = fit.choices.check(), fit.predictive_check
    notes = [note for note in fit.notes if note not in (*check.warnings, str(predictive))]
    summary, tables = build_choice_summary(fit), _build_tables(fit)
    shown = [plots.class_probabilities] * fit.spec.is_mixture
    shown += [plots.weighting, plots.value, plots.joint, plots.marginals]
    shown += [plots.effects] * bool(fit.spec.formulas)
    shown += [plots.correlations] * bool(fit.spec.lkj_etas)
    if competition:
        if competition.converged and not predictive.fails_grossly:
            summary.insert(0, f"{competition.question} {competition.answer}")
        notes += competition.notes
        caption = f"{competition.design}. {competition.verdict}"
        tables.insert(0, Table("The competition", competition.format_table(), caption))
        shown.insert(
            0, plots.leaderboard if competition.scores.rule == "elpd" else plots.comparison
        )
    if not predictive.fails_grossly:
        notes += list_sensitivity_notes(fit)
    findings = [
        f"{title}: {' '.join(sentences)}"
        for title, sentences in check.format_findings().items()
        if sentences
    ]
    checks = plots.predictive_by_problem, plots.predictive_by_person, plots.calibration
    simulated = "SIMULATED data. " * ("true_theory" in fit.choices.frame)
    return Page(
        "A competition of theories of risky choice" if competition else "Risk preferences",
        simulated + fit.heading,
        [*list_alerts(fit), *check.warnings],
        {
            "Answer": [*summary, Bullets("Notes", notes)],
            "Data check": [
                Bullets(f"{fit.choices}, on {check.problems:,} different problems", findings),
                *render_figures(fit, plots.moments),
            ],
            "Tables": tables,
            "Figures": render_figures(fit, *shown),
            "Predictive checks": render_figures(fit, *checks),
            "Diagnostics": build_diagnostics(fit),
            "Methods": build_choice_methods(fit, competition),
        },
    )


def _build_tables(fit: ChoiceResult) -> list[Block]:
    main = [
        Table(title, t, _CAPTIONS.get(title, "")) for title, t in text.build_fit_tables(fit).items()
    ]
    return [*main, _build_people_table(fit)]


def _build_people_table(fit: ChoiceResult) -> Table:
    everyone = get_people_table(fit)
    people = everyone.head(_MAX_PEOPLE)
    columns = {"person": people["person"].tolist()}
    if fit.spec.is_mixture:
        columns |= {f"p_{t}": [f"{p:.2f}" for p in people[f"p_{t}"]] for t in fit.spec.names}
    for name in (name for latent_class in fit.spec.classes for name in latent_class.free_labels):
        pairs = zip(
            people[name],
            format_intervals(people[f"{name}_low"], people[f"{name}_high"]),
            strict=True,
        )
        columns[name] = [format_number(x) + f" ({span})" * bool(span) for x, span in pairs]
    caption = (
        "Medians and 95% HDIs given each class, blank where that class has a probability below "
        f"{MIN_CLASS_PROBABILITY} or is empty."
    )
    if len(people) < len(everyone):
        caption += f" These are the first {len(people):,}: people.csv and fit.people() have all."
    return Table(f"People ({len(everyone):,})", pd.DataFrame(columns), caption, folded=True)
