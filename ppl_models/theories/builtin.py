"""The base classes of the built-in theories."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, ClassVar, Self

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.data.lotteries import Lotteries
from ppl_models.errors import require_bool, require_one_of
from ppl_models.theories import random_preference
from ppl_models.theories.base import RankDependent, Theory, Values
from ppl_models.theories.choice_rule import (
    CHOICE_RULES,
    LAPSE,
    add_lapses,
    add_menu_lapses,
    compute_probit_log_odds,
    create_precision_parameter,
)
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter, PayoffPower
from ppl_models.theories.random_preference import RANDOM_PREFERENCE
from ppl_models.theories.utility import Utility, create_utilities


class BuiltIn(Theory):
    """A theory fully defined by `kind` and `options`, so that a saved fit can rebuild it."""

    kind: ClassVar[str]
    # Whether identification is checked by `find_unidentified_numerically`, and not by roles.
    is_checked_numerically: bool = False
    name: str

    def __init__(self, name: str | None, **options: Any) -> None:
        self.name, self.options = self.kind if name is None else name, options

    @property
    def label(self) -> str:
        option_labels = [
            key if value is True else value if key == "weighting" else f"{key}={value}"
            for key, value in self._list_non_default_options()
        ]
        return (
            f"{self.name}({', '.join(option_labels)})"
            if option_labels and self.name == self.kind
            else self.name
        )

    def _list_non_default_options(self) -> list[tuple[str, Any]]:
        built_in_class = next(base for base in type(self).__mro__ if "kind" in vars(base))
        defaults = built_in_class.__init__.__kwdefaults__  # type: ignore[misc]
        return [(key, value) for key, value in self.options.items() if value != defaults[key]]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        arguments = self._list_non_default_options() + [("name", self.name)] * (
            self.name != self.kind
        )
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in arguments)})"


class ValueBasedTheory(BuiltIn):
    """A theory that assigns a value to each option and applies one of `choice_rules`."""

    choice_rules: ClassVar[tuple[str, ...]] = CHOICE_RULES

    def __init__(
        self,
        name: str | None,
        parameters: list[Parameter],
        payoff_power: PayoffPower,
        *,
        choice: str,
        lapse: bool,
        **options: Any,
    ) -> None:
        self._choice = require_one_of("choice", choice, self.choice_rules)
        super().__init__(name, **options, choice=choice, lapse=require_bool("lapse", lapse))
        tau = create_precision_parameter(0 if choice == "contextual" else payoff_power)
        self.parameters = (*parameters, tau, *[LAPSE] * lapse)

    def utility(self, x: TensorVariable, values: Values) -> TensorVariable:
        """Return the value of the certain outcome `x`."""
        return x

    def log_odds(self, a: Option, b: Option, values: Values) -> TensorVariable:
        log_odds = super().log_odds(a, b, values)
        if self._choice == RANDOM_PREFERENCE:
            risk = values[self.parameters[0].name]
            log_odds = random_preference.compute_log_odds(a, risk, values["tau"])
        if self._choice == "contextual":
            log_odds = log_odds / self._compute_utility_range((a, b), values)
        if self._choice == "probit":
            log_odds = compute_probit_log_odds(log_odds)
        return add_lapses(log_odds, values["lapse"]) if self.options["lapse"] else log_odds

    def compute_logits(self, options: Sequence[Option], values: Values) -> list[TensorVariable]:
        logits = super().compute_logits(options, values)
        if self._choice == "contextual":
            utility_range = self._compute_utility_range(options, values)
            logits = [logit / utility_range for logit in logits]
        if not self.options["lapse"]:
            return logits
        return add_menu_lapses(logits, [option.is_offered for option in options], values["lapse"])

    @property
    def is_pairwise(self) -> bool:
        is_pairwise_rule = self._choice in ("probit", RANDOM_PREFERENCE)
        return is_pairwise_rule or self._overrides_method("log_odds", ValueBasedTheory)

    def _compute_utility_range(self, options: Sequence[Option], values: Values) -> TensorVariable:
        """Return u(best) - u(worst) over the offered outcomes, or 1 if they are all equal."""
        best = reduce(
            pt.maximum, (pt.switch(o.is_offered, o.outcomes[-1], -math.inf) for o in options)
        )
        worst = reduce(
            pt.minimum, (pt.switch(o.is_offered, o.outcomes[0], math.inf) for o in options)
        )
        utility_range = self.utility(best, values) - self.utility(worst, values)
        return pt.switch(pt.eq(best, worst), 1.0, utility_range)


class UtilityBasedTheory(ValueBasedTheory, RankDependent):
    """A rank-dependent theory whose utility function comes from `create_utilities`."""

    _utility: Utility

    def select_form(self, lotteries: Lotteries) -> Self:
        """Restrict CRRA to r < 1 if any outcome is <= 0, where it is otherwise undefined."""
        keeps_outcomes = self.reads_raw_lotteries or self._choice == RANDOM_PREFERENCE
        if self.options["utility"] != "crra" or (
            keeps_outcomes and lotteries.outcomes[lotteries.probabilities > 0].min() > 0
        ):
            return self
        options: dict[str, Any] = self.options | {"utility": "crra_below_one", "name": self.name}
        return type(self)(**options)

    @property
    def utility_parameters(self) -> tuple[Parameter, ...]:
        return self._utility.parameters

    def _compute_gain_utility(self, x: TensorVariable, values: Values) -> TensorVariable:
        return self._utility.function(x, *(values[p.name] for p in self._utility.parameters))


def get_utility(name: str, exponent_name: str) -> Utility:
    forms = create_utilities(exponent_name)
    return forms[require_one_of("utility", name, forms)]
