"""The maximum-likelihood population of a survey in which belief and risk aversion are independent.

Its margins of pi and z are free weights on grids, fitted by EM. The margins of the fitted eq. 2
are not usable here: under independence, eq. 2 distorts them to fit its built-in dependence.
"""

import math
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.stats import binom

from custom_ops.survey.compiled import compute_risk_aversion
from ppl_models.arrays import FloatArray, IntArray
from ppl_models.data.survey_answers import PRICE_STEPS
from ppl_models.survey.model.pairs import compute_price

# How a belief pi becomes the answer `heads`: round(tosses * pi), or a Binomial(tosses, pi) draw.
type Reporting = Literal["exact", "binomial"]

_STEPS = np.arange(PRICE_STEPS + 1)
# The sets of steps to which a person may round their price. Their weights are fitted too.
_ROUNDING_TARGETS = (_STEPS, _STEPS[::5], _STEPS[::10], np.array([0, 1, 2, 5, 10, 20, 50, 100]))
_EM_TOLERANCE, _MAX_ITERATIONS = 1e-3, 3000
_MIN_WEIGHT, _MIN_PROBABILITY = 1e-100, 1e-30
_MIN_EXACT_BELIEF_NODES = 30
_HEAP_WINDOW = 11


class NullModel(NamedTuple):
    """Functions of the answer, over the flattened `(heads, price step)` cells.

    Attributes
    ----------
    probabilities
        The probability of each answer, rescaled to the survey's observed price margin.
    margin_scores
        `(direction, cell)`: the margins' score functions, by decreasing Fisher information.
    association
        The score function of a link: the expected product of the centred ranks of pi and z.
    """

    probabilities: FloatArray
    margin_scores: FloatArray
    association: FloatArray


def fit_null_model(counts: IntArray, reporting: Reporting) -> NullModel:
    """Fit independent margins of pi and z to `(heads, price step)` counts."""
    heads, prices = _build_answer_probabilities(len(counts) - 1, reporting)
    rules = list(_ROUNDING_TARGETS)
    if reporting == "exact":
        # Fixed rules approximate other heaps by coarser rounding. That understates the dependence
        # of price on heads, so that exact reporting would look like a negative link.
        rules.append(_find_price_heaps(counts.sum(axis=0)))
    roundings = np.array([_build_rounding_matrix(targets) for targets in rules])
    by_aversion, shares = prices.reshape(len(prices), -1), counts / counts.sum()
    beliefs, aversions = (np.full(size, 1 / size) for size in (heads.shape[1], len(prices)))
    rounding_weights, previous = np.full(len(rules), 0.05), -np.inf
    rounding_weights[0] = 1 - rounding_weights[1:].sum()
    by_rule = roundings.reshape(len(roundings), -1)
    for iteration in range(_MAX_ITERATIONS + 1):
        by_belief = (aversions @ by_aversion).reshape(len(beliefs), -1)
        unrounded = (heads * beliefs) @ by_belief
        rounding = (rounding_weights @ by_rule).reshape(roundings.shape[1:])
        table = unrounded @ rounding
        log_likelihood = np.vdot(counts, np.log(table))
        if log_likelihood - previous < _EM_TOLERANCE or iteration == _MAX_ITERATIONS:
            break
        previous, ratios = log_likelihood, shares / table
        gradient = beliefs[:, None] * (heads.T @ (ratios @ rounding.T))
        rounding_weights *= by_rule @ (unrounded.T @ ratios).ravel()
        rounding_weights += _MIN_WEIGHT
        aversions = aversions * (by_aversion @ gradient.ravel()) + _MIN_WEIGHT
        beliefs = np.vecdot(gradient, by_belief) + _MIN_WEIGHT

    # The answers' probabilities given each belief, each risk aversion and each rounding rule.
    conditionals = [
        heads.T[:, :, None] * (by_belief @ rounding)[:, None],
        (heads * beliefs) @ prices @ rounding,
        unrounded @ roundings,
    ]
    scales = np.sqrt(np.concatenate([beliefs, aversions, rounding_weights]))
    scores = scales[:, None] * (np.concatenate(conditionals) / table - 1).reshape(len(scales), -1)
    ranked_prices = np.tensordot(_weight_by_rank(aversions), prices, 1)
    rank_products = (heads * _weight_by_rank(beliefs)) @ ranked_prices @ rounding
    # The gap reacts to any heaping of prices, including what the rounding rules do not describe.
    probabilities = (table * shares.sum(axis=0) / table.sum(axis=0)).ravel()
    _, directions = np.linalg.eigh((scores * probabilities) @ scores.T)
    return NullModel(probabilities, directions.T[::-1] @ scores, (rank_products / table).ravel())


def _weight_by_rank(weights: FloatArray) -> FloatArray:
    """Multiply each grid node's weight by its centred mid-rank."""
    return weights * (np.cumsum(weights) - weights / 2 - 0.5)


@cache
def _build_answer_probabilities(tosses: int, reporting: Reporting) -> tuple[FloatArray, FloatArray]:
    """Return the probabilities of heads as `(heads, pi)`, and of prices as `(z, pi, step)`.

    The grid of z includes risk seekers, since a population may have some and yet no link.
    """
    possible_heads = np.arange(tosses + 1)[:, None]
    if reporting == "exact":
        pi = _build_rounding_grid(tosses)
        heads = possible_heads == np.rint(tosses * pi)
    else:
        pi = _build_binomial_grid(max(tosses, 10), nodes_per_sd=2.4)
        heads = binom.pmf(possible_heads, tosses, pi)
    even_odds_prices = np.r_[1e-6, _build_binomial_grid(PRICE_STEPS, nodes_per_sd=1.27), 1 - 1e-6]
    z = compute_risk_aversion(0.5, even_odds_prices[::-1])
    prices = binom.pmf(_STEPS, PRICE_STEPS, compute_price(pi, z[:, None])[..., None])
    return np.maximum(heads, _MIN_PROBABILITY), np.maximum(prices, _MIN_PROBABILITY)


def _find_price_heaps(price_counts: IntArray) -> IntArray:
    """Return the observed price steps that are at least half as common as the local mean."""
    local_means = uniform_filter1d(price_counts.astype(float), _HEAP_WINDOW, mode="reflect")
    return np.flatnonzero((price_counts > 0) & (price_counts >= local_means / 2))


def _build_rounding_matrix(targets: IntArray) -> FloatArray:
    """Return the `(step, rounded step)` probabilities of rounding to the nearest of `targets`."""
    distances = np.abs(_STEPS[:, None] - targets)
    nearest = distances == distances.min(axis=1, keepdims=True)
    rounding = np.zeros((len(_STEPS), len(_STEPS)))
    rounding[:, targets] = nearest / nearest.sum(axis=1, keepdims=True)
    return rounding


def _build_binomial_grid(trials: int, nodes_per_sd: float) -> FloatArray:
    """Return an even number of probabilities, `nodes_per_sd` per binomial standard deviation."""
    node_count = 2 * round(nodes_per_sd * np.pi * np.sqrt(trials) / 2)
    return np.sin((np.arange(node_count) + 0.5) / node_count * np.pi / 2) ** 2


def _build_rounding_grid(tosses: int) -> FloatArray:
    """Return beliefs, evenly spaced within the interval that rounds to each number of heads."""
    edges = np.clip((np.arange(tosses + 2) - 0.5) / tosses, 0, 1)
    nodes_per_interval = math.ceil(_MIN_EXACT_BELIEF_NODES / tosses)
    offsets = (np.arange(nodes_per_interval) + 0.5) / nodes_per_interval
    return (edges[:-1, None] + np.diff(edges)[:, None] * offsets).ravel()
