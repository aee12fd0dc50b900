"""Expected utility theory."""

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.data.lotteries import Lotteries
from ppl_models.errors import require_one_of
from ppl_models.theories import random_preference
from ppl_models.theories.base import Theory, Values
from ppl_models.theories.builtin import UtilityBasedTheory, get_utility
from ppl_models.theories.choice_rule import (
    CHOICE_RULES,
)
from ppl_models.theories.cpt import CPT
from ppl_models.theories.random_preference import RANDOM_PREFERENCE


class EUT(UtilityBasedTheory):
    """Expected utility over income (eq. 3).

    Parameters
    ----------
    utility
        `"power"`, `"crra"`, `"exponential"`, `"expo_power"` or `"linear"`. Exponential utility is
        one function over gains and losses. The others are reflected at 0.
    choice, lapse
        As for `CPT`. `choice="random_preference"` puts the noise in the risk parameter.
    name
        The class's name in tables and parameter labels. By default `"eut"`.

    Examples
    --------
    >>> [parameter.name for parameter in EUT(utility="crra").parameters]
    ['r', 'tau']
    """

    kind = "eut"
    choice_rules = (*CHOICE_RULES, RANDOM_PREFERENCE)

    def __init__(
        self,
        *,
        utility: str = "power",
        choice: str = "logit",
        lapse: bool = False,
        name: str | None = None,
    ) -> None:
        self._utility = get_utility(utility, "rho")
        parameters, payoff_power = list(self._utility.parameters), self._utility.payoff_power
        if choice == RANDOM_PREFERENCE:
            require_one_of(f"With choice={choice!r}, utility", utility, random_preference.FAMILIES)
            payoff_power = -1 if utility == "exponential" else 0
        super().__init__(
            name, parameters, payoff_power, utility=utility, choice=choice, lapse=lapse
        )

    @property
    def reads_raw_lotteries(self) -> bool:
        transforms = self._choice == RANDOM_PREFERENCE or self._overrides_method(
            "transform_lotteries", EUT
        )
        return not (self.columns or self.reads_states or transforms)

    def transform_lotteries(self, lotteries: Lotteries) -> Lotteries:
        if self._choice != RANDOM_PREFERENCE:
            return lotteries
        return random_preference.assign_ties(lotteries, self.options["utility"])

    def utility(self, x: TensorVariable, values: Values) -> TensorVariable:
        if self.options["utility"] == "exponential":
            return self._compute_gain_utility(x, values)
        return pt.sign(x) * self._compute_gain_utility(pt.abs(x), values)

    def is_special_case_of(self, other: Theory) -> bool:
        reflected = type(self) is EUT and self.options["utility"] != "exponential"
        if type(other) is not CPT or not other.reads_raw_lotteries:
            return False
        return reflected and self.options.items() <= other.options.items()
