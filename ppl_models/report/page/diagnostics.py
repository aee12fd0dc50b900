"""The report's section on convergence and priors, for either model."""

from contextlib import suppress

import numpy as np

from ppl_models import plots
from ppl_models.choice.model.class_variables import CORRELATION
from ppl_models.choice.results.prior_sensitivity import SENSITIVITY_THRESHOLD
from ppl_models.display.blocks import Block, Table
from ppl_models.inference.convergence import MAX_R_HAT, MIN_ESS
from ppl_models.plots.inputs import Fit
from ppl_models.plots.priors import compute_prior_sensitivity
from ppl_models.report.page.figures import render_block_or_error, render_figures
from ppl_models.report.page.labels import join_with_and

# Their number grows with the square of the number of parameters and slopes.
_MAX_CORRELATION_PANELS = 4
_MAX_RANK_PANELS = 6
RULE = (
    f"R-hat of at most {MAX_R_HAT} and bulk and tail effective sample sizes of at least {MIN_ESS}"
)


def build_diagnostics(fit: Fit) -> list[Block]:
    names = _sort_by_convergence(fit)
    correlations = [name for name in names if name.partition("[")[0].endswith(CORRELATION)]
    omitted = correlations[_MAX_CORRELATION_PANELS:]
    rank_note = (
        f"The rank plots show the {_MAX_RANK_PANELS} of {len(names):,} variables that mix worst: "
        "those that fail the rule, then those with the lowest bulk ESS."
    )
    prior_note = f"The figures below leave out the {len(omitted):,} correlations that mix best."
    return [
        str(fit.verdict),
        *[_build_convergence_table(fit)] * (not fit.verdict.table.empty),
        *_render_subset(fit, plots.ranks, names, names[_MAX_RANK_PANELS:], rank_note),
        *render_block_or_error("Prior sensitivity", lambda: _build_sensitivity_table(fit)),
        *_render_subset(fit, plots.prior_posterior, names, omitted, prior_note),
    ]


def _sort_by_convergence(fit: Fit) -> list[str]:
    """Return the variables' names: those that fail first, and then by ascending bulk ESS."""
    ess = fit.verdict.table["ess_bulk"].astype(float).sort_values(na_position="first")
    failing = set(fit.verdict.failing_names)
    return sorted(ess.index, key=lambda name: name not in failing)


def _render_subset(
    fit: Fit, plot: plots.Plot, names: list[str], omitted: list[str], note: str
) -> list[Block]:
    """Render the panels of `names` other than `omitted`, after `note` if there are any such."""
    if not omitted:
        return render_figures(fit, plot)
    only = {"variable": [name for name in names if name not in omitted]}
    return [note, *render_figures(fit, plot, only=only)]


def list_sensitivity_notes(fit: Fit) -> list[str]:
    """Return a note that names the variables that are sensitive to the priors, if any."""
    with suppress(Exception):  # the table in `diagnostics` says why it is missing
        table = compute_prior_sensitivity(fit)
        if fit.converged and (names := list(table["variable"][table["sensitive"]])):
            variables = join_with_and(names)
            return [f"The priors have a noticeable influence on {variables}: see Diagnostics."]
    return []


def _build_convergence_table(fit: Fit) -> Table:
    table = fit.verdict.table.astype(float)
    # Rounded against the fit, so that no number that fails the rule styles as if it passed.
    shown = table.assign(
        r_hat=(np.ceil(table["r_hat"] * 1000) / 1000).map("{:.3f}".format),
        ess_bulk=np.floor(table["ess_bulk"]),
        ess_tail=np.floor(table["ess_tail"]),
        note=np.where(table.index.isin(fit.verdict.failing_names), "FAILS", ""),
    )
    shown = shown.rename_axis("variable").reset_index()
    return Table("R-hat and ESS", shown, f"Each variable needs an {RULE}.")


def _build_sensitivity_table(fit: Fit) -> Table:
    table = compute_prior_sensitivity(fit)
    shown = table.assign(
        sensitivity=table["sensitivity"].map("{:.3f}".format),
        note=np.where(table["sensitive"], "sensitive to the priors", ""),
    ).drop(columns="sensitive")
    caption = (
        "How far each posterior moves when the population's priors are all made a little stronger "
        f"or weaker (power-scaling; Kallioinen et al., 2024). From {SENSITIVITY_THRESHOLD}, refit "
        "with other priors before relying on that variable."
    )
    return Table("Prior sensitivity", shown, caption)
