"""The transfer of attention exchange model (Birnbaum & Chavez, 1997; Birnbaum, 2008)."""

import math

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.data.branches import BRANCH_COLUMNS, restore_branches
from ppl_models.data.lotteries import Lotteries, sort_slots
from ppl_models.theories.base import Values
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.power_utility import PowerUtilityTheory
from ppl_models.theories.priors import create_default_priors
from ppl_models.theories.utility import compute_signed_power


class TAX(PowerUtilityTheory):
    """The special TAX model: each of n branches has the weight p^gamma, and gives the share
    delta / (n + 1) of it to every worse branch.

    A negative delta moves weight to the better branches instead. Branches with equal outcomes stay
    separate, as in the data. A lottery without gains is valued as minus its reflection.

    Parameters
    ----------
    choice
        `"logit"` or `"probit"`.
    lapse, name
        As for `CPT`.

    Examples
    --------
    >>> [parameter.name for parameter in TAX().parameters]
    ['delta', 'gamma', 'rho', 'tau']
    """

    kind = "tax"
    effect_parameters = (
        Parameter("delta", lower=-math.inf, **create_default_priors(0, 1, 0.5), threshold=0.0),
        Parameter("gamma", **create_default_priors(0, 0.75, 0.5), threshold=1.0),
    )
    columns = BRANCH_COLUMNS

    def transform_lotteries(self, lotteries: Lotteries) -> Lotteries:
        x, p = restore_branches(lotteries)
        sign = np.where((x > 0).any(axis=-1), 1.0, -1.0)
        x, p = sort_slots(np.where(p > 0, sign[..., None] * x, np.inf), p)
        return Lotteries(np.where(p > 0, x, 0.0), p, {"sign": sign})

    def value(self, option: Option, values: Values) -> TensorVariable:
        zero = pt.constant(0.0, dtype="float64")
        # Running sums over the worse branches: of 1, of utility, of weight, and of their product.
        count = utility_sum = weight_sum = weighted_sum = downwards = upwards = zero
        for x, p in zip(option.outcomes, option.probabilities, strict=True):
            utility, weight = self.utility(x, values), compute_signed_power(p, values["gamma"])
            is_used = pt.cast(pt.gt(p, 0), "float64")
            downwards += weight * (count * utility - utility_sum)
            upwards += is_used * (weight_sum * utility - weighted_sum)
            count, utility_sum = count + is_used, utility_sum + utility
            weight_sum, weighted_sum = weight_sum + weight, weighted_sum + weight * utility
        delta = values["delta"]
        transfer = delta * pt.switch(pt.gt(delta, 0), downwards, upwards) * (1 / (count + 1))
        denominator = pt.switch(option.is_offered, weight_sum, 1.0)
        return option.columns["sign"] * (weighted_sum - transfer) / denominator
