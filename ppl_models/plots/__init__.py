"""Figures: `plots.weighting(fit)` draws one, and `plots.weighting.data(fit)` returns its data."""

from ppl_models.plots.curves import value, weighting
from ppl_models.plots.diagnostics import histograms, prior_posterior, ranks, traces
from ppl_models.plots.intervals import correlations, effects
from ppl_models.plots.leaderboard import leaderboard
from ppl_models.plots.lotteries import moments
from ppl_models.plots.plot import Plot
from ppl_models.plots.population import class_probabilities, joint, marginals
from ppl_models.plots.predictive import (
    calibration,
    comparison,
    predictive_by_person,
    predictive_by_problem,
)
from ppl_models.plots.recovery import confusion, coverage, recovered_people, recovered_population
from ppl_models.plots.survey import beliefs, link_tests, pessimism, predictive_answers, scatter

__all__ = [
    "Plot",
    "beliefs",
    "calibration",
    "class_probabilities",
    "comparison",
    "confusion",
    "correlations",
    "coverage",
    "effects",
    "histograms",
    "joint",
    "leaderboard",
    "link_tests",
    "marginals",
    "moments",
    "pessimism",
    "predictive_answers",
    "predictive_by_person",
    "predictive_by_problem",
    "prior_posterior",
    "ranks",
    "recovered_people",
    "recovered_population",
    "scatter",
    "traces",
    "value",
    "weighting",
]
