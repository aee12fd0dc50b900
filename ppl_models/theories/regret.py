"""Regret theory (Loomes & Sugden, 1982)."""

from collections.abc import Mapping, Sequence
from typing import Any

from pytensor.tensor import TensorVariable

from ppl_models.theories.base import Values
from ppl_models.theories.option import Option, iterate_states
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.power_utility import PowerUtilityTheory
from ppl_models.theories.priors import create_default_priors
from ppl_models.theories.utility import compute_signed_power


def _compute_value_power(values: Mapping[str, Any]) -> Any:
    return values["rho"] * values["kappa"]


class Regret(PowerUtilityTheory):
    """Regret theory: the advantage of a is the mean of Q(u(x_a) - u(x_b)) over the states.

    Q(d) = sign(d) |d|^kappa, so kappa > 1 is regret aversion. The values of a and b are plus and
    minus half the advantage. It is defined for two options.

    Parameters
    ----------
    choice
        `"logit"` or `"probit"`.
    lapse, name
        As for `CPT`.

    Examples
    --------
    >>> [parameter.name for parameter in Regret().parameters]
    ['kappa', 'rho', 'tau']
    """

    kind = "regret"
    effect_parameters = (Parameter("kappa", **create_default_priors(0, 0.5, 0.3), threshold=1.0),)
    value_power = staticmethod(_compute_value_power)
    reads_states = is_pairwise = True

    def compute_values(self, options: Sequence[Option], values: Values) -> list[TensorVariable]:
        advantage = sum(
            p
            * compute_signed_power(
                self.utility(x, values) - self.utility(y, values), values["kappa"]
            )
            for p, x, y in iterate_states(*options)
        )
        return [advantage / 2, -advantage / 2]
