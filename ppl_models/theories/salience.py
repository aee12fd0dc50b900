"""Salience theory (Bordalo, Gennaioli & Shleifer, 2012)."""

from collections.abc import Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.data.lotteries import Lotteries
from ppl_models.theories.base import Values
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.power_utility import PowerUtilityTheory
from ppl_models.theories.priors import create_default_priors

# The paper's theta, as a share of the row's largest payoff. It only breaks ties, such as between
# two states in which one option pays 0, so the ranking does not depend on the currency unit.
_THETA = 1e-6
_TIE_TOLERANCE = 1e-14


class Salience(PowerUtilityTheory):
    """Salience theory: a state's probability is multiplied by delta^k, then all are normalized.

    k ranks the states by |x_a - x_b| / (|x_a| + |x_b| + theta), from the most salient, with theta
    near 0. It is defined for two options.

    Parameters
    ----------
    choice
        `"logit"` or `"probit"`.
    lapse, name
        As for `CPT`.

    Examples
    --------
    >>> [parameter.name for parameter in Salience().parameters]
    ['delta', 'rho', 'tau']
    """

    kind = "salience"
    effect_parameters = (Parameter("delta", **create_default_priors(0, 0.75, 0.5), threshold=1.0),)
    reads_states = is_pairwise = True

    def transform_lotteries(self, lotteries: Lotteries) -> Lotteries:
        x = lotteries.columns["state_outcomes"]
        sizes = np.abs(x).sum(axis=1)
        theta = _THETA * sizes.max(axis=1, keepdims=True) + np.finfo(float).tiny
        salience = np.abs(x[:, 0] - x[:, 1]) / (sizes + theta)
        # Equally salient states share a rank, and ranks have no gaps.
        order = np.argsort(-salience, axis=1)
        descending = np.take_along_axis(salience, order, axis=1)
        steps = np.diff(descending, axis=1, prepend=descending[:, :1]) < -_TIE_TOLERANCE
        ranks = np.take_along_axis(steps.cumsum(axis=1), order.argsort(axis=1), axis=1)
        return lotteries.assign_columns(rank=np.broadcast_to(ranks[:, None], x.shape).astype(float))

    def compute_values(self, options: Sequence[Option], values: Values) -> list[TensorVariable]:
        columns, log_delta = options[0].columns, pt.log(values["delta"])
        states = zip(columns["state_probabilities"], columns["rank"], strict=True)
        weights = [p * pt.exp(rank * log_delta) for p, rank in states]
        total_weight = sum(weights)
        return [
            sum(
                weight * self.utility(x, values)
                for weight, x in zip(weights, option.columns["state_outcomes"], strict=True)
            )
            / total_weight
            for option in options
        ]
