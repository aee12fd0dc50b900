"""The chains of either model, and its priors (Figs. 3 and 4 of the 2007 paper)."""

from itertools import cycle

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from matplotlib.axes import Axes

from ppl_models.plots.density import estimate_density
from ppl_models.plots.inputs import Fit, get_fit
from ppl_models.plots.plot import LOW_PANEL, define_plot
from ppl_models.plots.priors import get_population_draws, tabulate_prior_density
from ppl_models.plots.style import (
    GREY,
    INK,
    PALE,
    StylesByTheory,
    add_legend,
    draw_reference_line,
    set_labels,
)

# Greys, because colours encode theories.
_CHAIN_COLOURS = ["#111111", "#555555", "#8c8c8c", "#b8b8b8"]
# ArviZ's test assumes independent draws, and a converged chain's ESS is at least this.
_RANKED_DRAWS = 100
_SIGNIFICANCE_LEVEL = 0.01
_MAX_NAME_LENGTH = 38


def _tabulate_draws(fit: Fit, step: int = 1) -> pd.DataFrame:
    tables = []
    for name, values in get_population_draws(fit).items():
        thinned = values[:, ::step]
        chain, draw = np.indices(thinned.shape).reshape(2, -1)
        columns = {"variable": name, "chain": chain, "draw": step * draw, "value": thinned.ravel()}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def _tabulate_thinned_draws(fit: Fit) -> pd.DataFrame:
    return _tabulate_draws(fit, step=-(-fit.idata["posterior"].sizes["draw"] // _RANKED_DRAWS))


def _format_variable(rows: pd.DataFrame) -> str:
    """Return the panel's variable, with a line break before the index of a long name."""
    name = rows["variable"].iloc[0]
    return name.replace("[", "\n[", 1) if len(name) > _MAX_NAME_LENGTH else name


@define_plot(get_fit, _tabulate_draws, by=["variable"], size=LOW_PANEL)
def traces(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Traces.

    Each shade is a chain, after warm-up. The chains should cover the same band, with no drift.
    """
    for (_, chain), colour in zip(rows.groupby("chain"), cycle(_CHAIN_COLOURS)):
        ax.plot(chain["draw"], chain["value"], color=colour, linewidth=0.4)
    set_labels(ax, "Draw", "Value", _format_variable(rows))


@define_plot(get_fit, _tabulate_thinned_draws, by=["variable"], size=LOW_PANEL)
def ranks(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Rank plots.

    Each shade is a chain, thinned to at most 100 draws: how far the distribution of its ranks is
    from uniform. Chains that mix well stay near 0. p is ArviZ's test that they agree. Where it is
    below 0.01, marks show where they do not.
    """
    # `arviz_plots.plot_rank` draws the same, but its xarray operations double the cost of a panel.
    chains = rows["value"].to_numpy().reshape(rows["chain"].nunique(), -1)
    fractional_ranks = array_stats.compute_ranks(chains.ravel(), relative=True).reshape(
        chains.shape
    )
    x, y = array_stats.ecdf(fractional_ranks, npoints=chains.shape[1], pit=True)
    p_value, by_chain, by_point = array_stats.mchain_uniformity_test(fractional_ranks)
    draw_reference_line(ax, y=0)
    for chain_x, chain_y, colour in zip(x, y, cycle(_CHAIN_COLOURS)):
        ax.step(chain_x, chain_y, color=colour, linewidth=0.9)
    if p_value < _SIGNIFICANCE_LEVEL:
        is_marked = (by_chain.T > 0) & (by_point > 0)
        ax.plot(x[is_marked], y[is_marked], "o", color=INK, markersize=3)
    # The Dvoretzky-Kiefer-Wolfowitz bound, with a margin.
    bound = 1.3 * np.sqrt(np.log(2 / _SIGNIFICANCE_LEVEL) / (2 * chains.shape[1]))
    limit = max(bound, 1.05 * np.abs(y).max())
    ax.set_ylim(-limit, limit)
    if not np.isnan(p_value):  # the chains are too short for the test
        ax.text(0.03, 0.98, f"p = {p_value:.2f}", va="top", transform=ax.transAxes)
    set_labels(ax, "Fractional rank", "ECDF less uniform", _format_variable(rows))


@define_plot(get_fit, _tabulate_draws, by=["variable"], size=LOW_PANEL)
def histograms(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Posterior histograms.

    The draws of all chains, after warm-up.
    """
    ax.hist(rows["value"], bins=40, color=GREY, histtype="stepfilled")
    set_labels(ax, _format_variable(rows), "Draws")


def _tabulate_prior_and_posterior(fit: Fit) -> pd.DataFrame:
    tables = []
    for name, draws in get_population_draws(fit).items():
        prior_curve = tabulate_prior_density(fit, name, draws)
        for stage, curve in (
            ("prior", prior_curve),
            ("posterior", estimate_density(draws.ravel())),
        ):
            tables.append(pd.DataFrame({"variable": name, "stage": stage, **curve}))
    return pd.concat(tables)


@define_plot(get_fit, _tabulate_prior_and_posterior, by=["variable"], size=LOW_PANEL)
def prior_posterior(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Prior against posterior.

    The dashed line is the prior and the filled curve the posterior, on the scale on which the prior
    is stated. Where they look alike, the data have said little.
    """
    prior_curve, posterior_curve = (
        rows[rows["stage"] == stage] for stage in ("prior", "posterior")
    )
    ax.fill_between(
        posterior_curve["x"], posterior_curve["density"], fc=PALE, ec=INK, lw=0.8, label="posterior"
    )
    ax.plot(prior_curve["x"], prior_curve["density"], "--", color=INK, linewidth=1, label="prior")
    ax.set(yticks=[], ylim=(0, None))
    set_labels(ax, _format_variable(rows), "Density")
    add_legend(ax)
