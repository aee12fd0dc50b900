"""Cumulative prospect theory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.data.lotteries import Lotteries
from ppl_models.data.menu_references import MENU_RULES
from ppl_models.data.trial_columns import Column
from ppl_models.errors import DataError, require_bool, require_one_of
from ppl_models.theories.ambiguity import (
    AMBIGUITY,
    AMBIGUITY_AVERSION,
    compute_ambiguous_value,
    validate_ambiguity,
)
from ppl_models.theories.base import Values
from ppl_models.theories.builtin import UtilityBasedTheory, get_utility
from ppl_models.theories.choice_rule import (
    create_precision_parameter,
)
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.reference import (
    OPTION_SPECIFIC_RULES,
    REFERENCE_RULES,
    apply_reference,
    compute_prospect_value,
)
from ppl_models.theories.weighting import WEIGHTINGS, create_distortion_parameter


class CPT(UtilityBasedTheory):
    """Cumulative prospect theory (eq. 2): u(-x) = -lambda u(x) for a gain x.

    Parameters
    ----------
    weighting
        `"log_odds"` (linear in log odds), `"tk"` (Tversky-Kahneman), `"prelec1"`, `"prelec2"`,
        `"power"` or `"linear"`.
    utility
        `"power"`, `"crra"`, `"exponential"`, `"expo_power"` or `"linear"`.
    choice
        `"logit"`, `"probit"` or `"contextual"`.
    lapse
        Add the probability `lapse` of choosing at random.
    loss_weighting, loss_exponent
        Estimate separate parameters for losses: `gamma_loss` and `delta_loss`, or `alpha_loss`.
        `loss_exponent` requires power utility.
    reference
        What outcomes are gains or losses against (Baillon, Bleichrodt & Spinu, 2020):
        `"status_quo"` (0), `"maxmin"`, `"minmax"`, `"most_likely"`, `"expected_value"`,
        `"prospect"`, or the name of a column of amounts.
    consumption
        The value is the expected payoff plus the value of the gains and losses, both for scaled
        payoffs. This always holds under `"expected_value"` and `"prospect"`.
    ambiguity
        Read `a_ambiguity` and `b_ambiguity`, or `ambiguity` for both. The better outcome's
        probability becomes p - `beta` * ambiguity / 2 (Levy et al., 2010).
    name
        The class's name in tables and parameter labels. By default `"cpt"`.

    Examples
    --------
    >>> [parameter.name for parameter in CPT(weighting="prelec1", lapse=True).parameters]
    ['alpha', 'gamma', 'lambda', 'tau', 'lapse']
    """

    kind = "cpt"

    def __init__(
        self,
        *,
        weighting: str = "log_odds",
        utility: str = "power",
        choice: str = "logit",
        lapse: bool = False,
        loss_weighting: bool = False,
        loss_exponent: bool = False,
        reference: str = "status_quo",
        consumption: bool = False,
        ambiguity: bool = False,
        name: str | None = None,
    ) -> None:
        self._utility = get_utility(utility, "alpha")
        self._weighting = WEIGHTINGS[require_one_of("weighting", weighting, WEIGHTINGS)]
        if require_bool("loss_exponent", loss_exponent) and utility != "power":
            raise DataError(f"loss_exponent=True requires power utility, not utility={utility!r}.")
        loss_aversion = create_distortion_parameter("lambda", "lambda")
        parameters = [
            *_split_by_domain(self._utility.parameters, loss_exponent),
            *_split_by_domain(
                self._weighting.parameters, require_bool("loss_weighting", loss_weighting)
            ),
            replace(loss_aversion, payoff_power=_compute_exponent_difference)
            if loss_exponent
            else loss_aversion,
        ]
        options = {"weighting": weighting, "utility": utility}
        loss_options = {"loss_weighting": loss_weighting, "loss_exponent": loss_exponent}
        self.has_consumption = (
            require_bool("consumption", consumption) or reference in OPTION_SPECIFIC_RULES
        )
        self.is_checked_numerically = require_bool("ambiguity", ambiguity) or self.has_consumption
        self.columns = (*_list_reference_columns(reference), *[AMBIGUITY] * ambiguity)
        parameters += [AMBIGUITY_AVERSION] * ambiguity
        if self.has_consumption and (ambiguity or choice == "contextual"):
            raise DataError(
                "Consumption utility, which the references 'expected_value' and 'prospect' "
                "include, does not combine with ambiguity=True or choice='contextual'."
            )
        super().__init__(
            name,
            parameters,
            1 if self.has_consumption else self._utility.payoff_power,
            choice=choice,
            lapse=lapse,
            **options,
            **loss_options,
            reference=reference,
            consumption=consumption,
            ambiguity=ambiguity,
        )

    @property
    def reads_raw_lotteries(self) -> bool:
        is_plain = self.options["reference"] == "status_quo" and not self.has_consumption
        transforms = self._overrides_method("transform_lotteries", CPT)
        return is_plain and not (self.columns or self.reads_states or transforms)

    @property
    def compares_options(self) -> bool:
        return super().compares_options or self.options["reference"] in MENU_RULES

    @property
    def has_weighted_utility(self) -> bool:
        return self.options["reference"] != "prospect"

    def prepare_unscaled_lotteries(self, lotteries: Lotteries, scale: float) -> Lotteries:
        prepared = self.prepare_lotteries(lotteries)
        return prepared.assign_columns(payoff_scale=np.full(prepared.outcomes.shape[:2], scale))

    def subtract_reference_column(self, lotteries: Lotteries) -> Lotteries:
        reference = self.options["reference"]
        return lotteries if reference in REFERENCE_RULES else apply_reference(lotteries, reference)

    def transform_lotteries(self, lotteries: Lotteries) -> Lotteries:
        if self.options["ambiguity"]:
            lotteries = validate_ambiguity(lotteries)
        shifted = apply_reference(lotteries, self.options["reference"])
        if self.has_consumption:
            return shifted.assign_columns(consumption=lotteries.moments[:, 0].T)
        return shifted

    def value(self, option: Option, values: Values) -> TensorVariable:
        if self.options["ambiguity"]:
            return compute_ambiguous_value(self, option, values)
        if self.options["reference"] == "prospect":
            is_custom = self.options["loss_exponent"] or self._overrides_method("utility", CPT)
            value = compute_prospect_value(self, option, values, is_reflected=not is_custom)
        else:
            value = super().value(option, values)
        if not self.has_consumption:
            return value
        if "payoff_scale" in option.columns:  # convert utility to the data's units
            power = create_precision_parameter(self._utility.payoff_power).compute_payoff_power(
                values
            )
            value = value * option.columns["payoff_scale"] ** (1 - power)
        return option.columns["consumption"] + value

    def utility(self, x: TensorVariable, values: Values) -> TensorVariable:
        is_loss, domain_values = pt.lt(x, 0), dict(values)
        if self.options["loss_exponent"]:
            domain_values["alpha"] = pt.switch(is_loss, values["alpha_loss"], values["alpha"])
        return pt.switch(is_loss, -values["lambda"], 1.0) * self._compute_gain_utility(
            pt.abs(x), domain_values
        )

    def weight(self, p: TensorVariable, values: Values, suffix: str = "") -> TensorVariable:
        return self._weighting(
            p, *(values[parameter.name + suffix] for parameter in self._weighting.parameters)
        )

    def loss_weight(self, p: TensorVariable, values: Values) -> TensorVariable | None:
        return self.weight(p, values, "_loss") if self.options["loss_weighting"] else None


def _list_reference_columns(reference: object) -> list[Column]:
    if not isinstance(reference, str) or not reference:
        raise DataError(
            f"reference must be one of {', '.join(REFERENCE_RULES)} or the name of a column, not "
            f"{reference!r}."
        )
    return [] if reference in REFERENCE_RULES else [Column(reference, is_payoff=True)]


def _split_by_domain(parameters: tuple[Parameter, ...], is_separate: bool) -> list[Parameter]:
    if not is_separate:
        return list(parameters)
    losses = [
        replace(parameter, name=f"{parameter.name}_loss", domain="loss") for parameter in parameters
    ]
    return [replace(parameter, domain="gain") for parameter in parameters] + losses


def _compute_exponent_difference(values: Mapping[str, Any]) -> Any:
    """Return the `payoff_power` of lambda when gains and losses have separate exponents."""
    return values["alpha_loss"] - values["alpha"]
