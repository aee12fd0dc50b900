"""Noisy logarithmic coding of payoffs (Khaw, Li & Woodford, 2021)."""

import math
from typing import Self

import numpy as np
from pytensor.tensor import TensorVariable

from ppl_models.data.lotteries import Lotteries
from ppl_models.errors import DataError, require_bool
from ppl_models.theories.base import Values
from ppl_models.theories.builtin import BuiltIn
from ppl_models.theories.choice_rule import LAPSE, add_lapses, compute_probit_log_odds
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.priors import create_default_priors

# Stands for the infinite log ratio of a gain to 0 or to a loss.
_MAX_LOG_RATIO = 20.0


class NoisyCoding(BuiltIn):
    """Noisy coding: a person sees each log payoff with noise, and maximizes the posterior mean.

    For gains, P(a) = Phi((log(x_a / x_b) + log(p_a / p_b) / beta) / (sqrt(2) nu)). `nu` is the SD
    of the noise, and `beta` is s^2 / (s^2 + nu^2) for a prior SD s. Losses are reflected. It is
    defined for two options that each have one outcome besides 0.

    Parameters
    ----------
    lapse, name
        As for `CPT`.

    Examples
    --------
    >>> [parameter.name for parameter in NoisyCoding().parameters]
    ['beta', 'nu']
    """

    kind = "noisy_coding"

    def __init__(self, *, lapse: bool = False, name: str | None = None) -> None:
        super().__init__(name, lapse=require_bool("lapse", lapse))
        self.parameters = (
            Parameter("beta", upper=1.0, **create_default_priors(1, 1.5, 1)),
            Parameter("nu", **create_default_priors(-1, 1.25, 0.75)),
            *[LAPSE] * lapse,
        )

    def select_form(self, lotteries: Lotteries) -> Self:
        if (count := np.count_nonzero(lotteries.outcomes, axis=-1).max()) > 1:
            raise DataError(
                f"{self.name} is defined for options with one outcome besides 0, but an option has "
                f"{count} such outcomes."
            )
        return self

    def transform_lotteries(self, lotteries: Lotteries) -> Lotteries:
        is_prize = lotteries.outcomes != 0
        x = np.where(is_prize.sum(axis=-1) > 1, np.nan, lotteries.outcomes.sum(axis=-1))
        p, sign = (lotteries.probabilities * is_prize).sum(axis=-1), np.sign(x)
        has_same_sign = sign * sign[:, ::-1] > 0
        log_x, log_p = (sign * np.log(np.where(has_same_sign, np.abs(a), 1)) for a in (x, p))
        log_x = np.where(has_same_sign, log_x, sign * _MAX_LOG_RATIO)
        return lotteries.assign_columns(log_payoff=log_x, log_probability=log_p)

    def log_odds(self, a: Option, b: Option, values: Values) -> TensorVariable:
        log_x, log_p = (a.columns[n] - b.columns[n] for n in ("log_payoff", "log_probability"))
        z = (log_x + log_p * (1 / values["beta"])) * (math.sqrt(0.5) / values["nu"])
        log_odds = compute_probit_log_odds(z)
        return add_lapses(log_odds, values["lapse"]) if self.options["lapse"] else log_odds
