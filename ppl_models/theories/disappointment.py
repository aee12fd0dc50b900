"""Disappointment aversion (Gul, 1991)."""

from itertools import accumulate

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.theories.base import Values
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.power_utility import PowerUtilityTheory
from ppl_models.theories.priors import create_default_priors


class DisappointmentAversion(PowerUtilityTheory):
    """Disappointment aversion: outcomes below the lottery's own value weigh 1 + beta times as much.

    The value V solves V = E[u] - beta E[max(V - u, 0)].

    Parameters
    ----------
    choice
        `"logit"` or `"probit"`.
    lapse, name
        As for `CPT`.

    Examples
    --------
    >>> [parameter.name for parameter in DisappointmentAversion().parameters]
    ['beta', 'rho', 'tau']
    """

    kind = "disappointment"
    effect_parameters = (
        Parameter("beta", lower=-1.0, **create_default_priors(0, 1, 0.75), threshold=0.0),
    )

    def value(self, option: Option, values: Values) -> TensorVariable:
        # Each split into worse and better outcomes gives a weighted mean. The solution is the
        # lowest of them if beta > 0, and otherwise the highest.
        slots = zip(option.outcomes, option.probabilities, strict=True)
        *partial_sums, expected_utility = accumulate(p * self.utility(x, values) for x, p in slots)
        beta, value = values["beta"], expected_utility
        for partial_sum, share in zip(partial_sums, accumulate(option.probabilities), strict=False):
            candidate = (expected_utility + beta * partial_sum) / (1 + beta * share)
            value = pt.switch(pt.le(beta * (candidate - value), 0), candidate, value)
        return value
