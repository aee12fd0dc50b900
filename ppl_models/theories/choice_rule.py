"""Choice rules: map a difference in value to the log odds of a choice."""

import math
from collections.abc import Sequence
from functools import reduce

import pytensor.tensor as pt
from pytensor.tensor import TensorLike, TensorVariable

from ppl_models.inference.prior import Prior
from ppl_models.theories.parameter import Parameter, PayoffPower
from ppl_models.theories.priors import create_default_priors, create_uniform_priors

CHOICE_RULES = ("logit", "probit", "contextual")
LAPSE = Parameter(
    "lapse",
    upper=1.0,
    includes_lower=True,
    **create_default_priors(-3, 1.25, 1),
    paper=create_uniform_priors(-6, 0),
)
PRECISION_PRIOR = Prior("Normal", mu=2.5, sigma=2)


def create_precision_parameter(payoff_power: PayoffPower) -> Parameter:
    """Return `tau` for values whose unit is payoff ** `payoff_power`."""
    return Parameter(
        "tau",
        mu=PRECISION_PRIOR,
        # In decisions from experience some people never err, and sigma reaches 2.
        sigma=Prior("TruncatedNormal", mu=1, sigma=0.9, lower=0),
        paper=create_uniform_priors(-3, 1) if payoff_power else create_uniform_priors(-3, 5),
        payoff_power=payoff_power,
        role="tau",
    )


def compute_probit_log_odds(z: TensorVariable) -> TensorVariable:
    """Return logit(Phi(z)), without underflow for large `abs(z)`."""
    sign = pt.switch(pt.lt(z, 0), -1.0, 1.0)  # pt.sign would make the gradient 0 at z = 0
    half_square, scaled_tail = z * z / 2, pt.erfcx(sign * z * math.sqrt(0.5)) / 2
    return sign * (half_square + pt.log(1 / scaled_tail - pt.exp(-half_square)))


def add_lapses(log_odds: TensorVariable, lapse: TensorLike) -> TensorVariable:
    """Return the log odds after mixing in a random choice with probability `lapse`."""
    # The ratio overflows at lapse = 0. An unused branch still enters the gradient, so it gets 0.5.
    is_zero = pt.eq(lapse, 0)
    lapse = pt.switch(is_zero, 0.5, lapse)
    p_without_lapse = (1 - lapse) * pt.sigmoid(log_odds)
    odds = (p_without_lapse + lapse / 2) / ((1 - lapse) - p_without_lapse + lapse / 2)
    return pt.switch(is_zero, log_odds, pt.log(odds))


def add_menu_lapses(
    logits: Sequence[TensorVariable], is_offered: Sequence[TensorVariable], lapse: TensorLike
) -> list[TensorVariable]:
    """Return the logits after mixing in a uniform choice among the offered options."""
    masked = [pt.switch(mask, z, -math.inf) for z, mask in zip(logits, is_offered, strict=True)]
    largest = reduce(pt.maximum, masked)
    weights = [pt.exp(z - largest) for z in masked]
    mean_weight = sum(weights) / sum(pt.cast(mask, "float64") for mask in is_offered)
    is_zero = pt.eq(lapse, 0)
    lapse = pt.switch(is_zero, 0.5, lapse)
    return [
        pt.switch(is_zero, z, pt.log((1 - lapse) * weight + lapse * mean_weight))
        for z, weight in zip(logits, weights, strict=True)
    ]
