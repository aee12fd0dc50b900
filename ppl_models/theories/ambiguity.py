"""Ambiguity about a winning probability (Levy, Snell, Nelson, Rustichini & Glimcher, 2010)."""

import math

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.data.lotteries import Lotteries
from ppl_models.data.trial_columns import Column
from ppl_models.errors import DataError
from ppl_models.theories.base import RankDependent, Values
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.priors import create_default_priors

AMBIGUITY = Column("ambiguity", default=0.0)
AMBIGUITY_AVERSION = Parameter(
    "beta", lower=-math.inf, **create_default_priors(0, 1, 0.75), threshold=0.0, role="ambiguity"
)


def validate_ambiguity(lotteries: Lotteries) -> Lotteries:
    """Return `lotteries` with an ambiguity of 0 for sure amounts. Raise DataError if invalid."""
    ambiguity = lotteries.columns[AMBIGUITY.name]
    outcome_counts = np.count_nonzero(lotteries.probabilities, axis=-1)
    if (is_outside := (ambiguity < 0) | (ambiguity > 1)).any():
        raise DataError(
            f"ambiguity is the hidden share of the probability, from 0 to 1, not "
            f"{ambiguity[is_outside][0]:g}. Divide percentages by 100."
        )
    if (counts := outcome_counts[ambiguity > 0]).max(initial=0) > 2:
        raise DataError(f"An ambiguous option must have two outcomes, but one has {counts.max()}.")
    return lotteries.assign_columns(ambiguity=ambiguity * (outcome_counts == 2))


def compute_ambiguous_value(
    theory: RankDependent, option: Option, values: Values
) -> TensorVariable:
    """Return the value when the better outcome has the probability p - beta * ambiguity / 2.

    As in the paper that number is not clipped. Outside [0, 1] it is its own weight.
    """
    ambiguity, low, high = option.columns[AMBIGUITY.name], option.outcomes[0], option.outcomes[-1]
    p_high = 1 - option.probabilities[0] - values["beta"] * ambiguity / 2
    gain_weight, loss_weight = theory.weight(p_high, values), theory.loss_weight(1 - p_high, values)
    if loss_weight is None:
        loss_weight = theory.weight(1 - p_high, values)
    value = pt.switch(pt.lt(high, 0), 1 - loss_weight, gain_weight) * theory.utility(high, values)
    value += pt.switch(pt.lt(low, 0), loss_weight, 1 - gain_weight) * theory.utility(low, values)
    return pt.switch(pt.gt(ambiguity, 0), value, option.weighted_utility)
