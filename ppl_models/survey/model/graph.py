"""The survey model in PyMC, with people as variables or integrated out."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from custom_ops import log_g, risk_aversion
from ppl_models.data.survey_answers import PRICE_STEPS, Survey
from ppl_models.inference.graph import BuiltGraph
from ppl_models.survey.model.answer_probabilities import compute_log_binomial_coefficients
from ppl_models.survey.model.distribution import BeliefAndPrice
from ppl_models.survey.model.hyperparameters import PRIOR_RATE, get_free_names

PEOPLE = "belief_and_price"


class LatentGraph(BuiltGraph):
    """A model that stores its `answers` and `fixed_e`, for the hybrid sampler's steps."""

    answers: Survey
    fixed_e: float | None


def build_collapsed_graph(answers: Survey, fixed_e: float | None) -> pm.Model:
    """Build the model with people integrated out. Its cost depends on the distinct answers."""
    heads, steps = np.nonzero(answers.counts)
    with pm.Model(model=None) as graph:
        a, b, c, d, e = _create_hyperparameters(fixed_e)
        tails, unpaid = answers.tosses - heads, PRICE_STEPS - steps
        ratios = log_g(a + heads, b + tails, c + steps, d + unpaid, e) - log_g(a, b, c, d, e)
        log_probabilities = compute_log_binomial_coefficients(answers.tosses)[heads, steps] + ratios
        pm.Potential("answers", pt.sum(answers.counts[heads, steps] * log_probabilities))
    return graph


def build_latent_graph(answers: Survey, fixed_e: float | None) -> LatentGraph:
    """Build the paper's model, with a latent (pi, p) for each `row` of the answers."""
    coords = {"row": np.arange(len(answers)), "pair": ["pi", "p"]}
    with LatentGraph(coords=coords, model=None) as graph:
        people = BeliefAndPrice(PEOPLE, *_create_hyperparameters(fixed_e), dims=("row", "pair"))
        pi, p = people[:, 0], people[:, 1]
        pm.Deterministic("z", risk_aversion(pi, p), dims="row")
        pm.Binomial("heads", n=answers.tosses, p=pi, observed=answers.heads, dims="row")
        pm.Binomial("price_steps", n=PRICE_STEPS, p=p, observed=answers.steps, dims="row")
    graph.answers, graph.fixed_e = answers, fixed_e
    graph.record_model_signature()
    return graph


def _create_hyperparameters(e: float | None) -> list[Any]:
    free = [pm.Exponential(name, lam=PRIOR_RATE) for name in get_free_names(e)]
    return free if e is None else [*free, np.float64(e)]
