"""Decision field theory for two options (Busemeyer & Townsend, 1993)."""

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.errors import require_bool
from ppl_models.theories.base import Values
from ppl_models.theories.builtin import BuiltIn
from ppl_models.theories.choice_rule import LAPSE, add_lapses
from ppl_models.theories.option import Option, iterate_states
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.power_utility import RHO
from ppl_models.theories.priors import create_default_priors
from ppl_models.theories.utility import compute_signed_power

# The SD is at least this share of the mean, so that a certain difference has finite log odds.
_MIN_VARIATION = 0.01
_THETA = Parameter("theta", **create_default_priors(0.5, 1.5, 1))


class DecisionField(BuiltIn):
    """Decision field theory, unbiased and without decay: the log odds are 2 theta d / sigma.

    d and sigma are the mean and SD of u(x_a) - u(x_b) over the states, with u(x) = x^rho. `theta`
    is the decision threshold, in units of sigma. An option's value is its expected utility.

    Parameters
    ----------
    lapse, name
        As for `CPT`.

    Examples
    --------
    >>> [parameter.name for parameter in DecisionField().parameters]
    ['rho', 'theta']
    """

    kind = "dft"
    reads_states = is_scaled = is_checked_numerically = True

    def __init__(self, *, lapse: bool = False, name: str | None = None) -> None:
        super().__init__(name, lapse=require_bool("lapse", lapse))
        self.parameters = (RHO, _THETA, *[LAPSE] * lapse)

    def value(self, option: Option, values: Values) -> TensorVariable:
        return option.expect(lambda x: compute_signed_power(x, values["rho"]))

    def log_odds(self, a: Option, b: Option, values: Values) -> TensorVariable:
        states = [
            (p, compute_signed_power(x, values["rho"]) - compute_signed_power(y, values["rho"]))
            for p, x, y in iterate_states(a, b)
        ]
        mean = sum(p * difference for p, difference in states)
        variance = sum(p * (difference - mean) ** 2 for p, difference in states)
        variance = pt.maximum(variance, (_MIN_VARIATION * mean) ** 2)
        log_odds = (
            2 * values["theta"] * mean / pt.sqrt(pt.switch(pt.eq(variance, 0), 1.0, variance))
        )
        return add_lapses(log_odds, values["lapse"]) if self.options["lapse"] else log_odds
