"""The base class of theories that combine power utility with an effect of their own."""

from collections.abc import Sequence

from pytensor.tensor import TensorVariable

from ppl_models.errors import require_one_of
from ppl_models.theories.base import Values
from ppl_models.theories.builtin import ValueBasedTheory
from ppl_models.theories.parameter import Parameter, PayoffPower
from ppl_models.theories.utility import compute_signed_power, create_utilities

RHO = create_utilities("rho")["power"].parameters[0]


class PowerUtilityTheory(ValueBasedTheory):
    """u(x) = x^rho, reflected at 0. A subclass sets `effect_parameters`."""

    effect_parameters: Sequence[Parameter]
    value_power: PayoffPower = "rho"
    is_checked_numerically = True

    def __init__(
        self, *, choice: str = "logit", lapse: bool = False, name: str | None = None
    ) -> None:
        require_one_of("choice", choice, ("logit", "probit"))
        parameters = [*self.effect_parameters, RHO]
        super().__init__(name, parameters, self.value_power, choice=choice, lapse=lapse)

    def utility(self, x: TensorVariable, values: Values) -> TensorVariable:
        return compute_signed_power(x, values["rho"])
