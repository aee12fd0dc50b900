"""A theory's parameter: its range, units and priors."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy.special import expit, logit

from ppl_models.errors import DataError
from ppl_models.inference.prior import Prior

type PayoffPower = float | str | Callable[[Mapping[str, Any]], Any]

_DEFAULT_MU_PRIOR = Prior("Normal", mu=0, sigma=1.5)
_DEFAULT_SIGMA_PRIOR = Prior("HalfNormal", sigma=1)


@dataclass(frozen=True)
class Parameter:
    """One parameter of a theory. It is normal across people on its *latent* scale.

    Parameters
    ----------
    name
        Its key in the `values` that the theory's formulas receive.
    lower, upper
        Its range, by default the positive numbers. The latent scale is the log distance from
        a single bound, the log odds between two bounds, or the identity if it is unbounded.
    includes_lower
        Whether the formulas are defined at `lower`, so that it can be fixed at that value.
    mu, sigma
        The priors of the population's mean and SD on the latent scale.
    threshold
        The neutral value that tables compare it with, if it has one.
    payoff_power
        Its unit is payoff ** -payoff_power. A number, the name of the parameter that is the
        exponent, or a function of the parameter values.
    paper
        The priors of mu and sigma under `priors="paper"`. By default `mu` and `sigma`.
    role
        The key under which the design check tests whether it is identified.
    domain
        `"gain"` or `"loss"` if it applies to only those outcomes.

    Examples
    --------
    >>> Parameter("attention", upper=1.0).latent_scale
    'log odds'
    """

    name: str
    _: KW_ONLY
    lower: float = 0.0
    upper: float = math.inf
    includes_lower: bool = False
    mu: Prior = _DEFAULT_MU_PRIOR
    sigma: Prior = _DEFAULT_SIGMA_PRIOR
    threshold: float | None = None
    payoff_power: PayoffPower = 0
    paper: tuple[Prior, Prior] | None = None
    role: str | None = None
    domain: str | None = None

    def __post_init__(self) -> None:
        if not self.lower < self.upper:
            raise DataError(
                f"{self.name}: lower ({self.lower}) must be below upper ({self.upper})."
            )

    @property
    def latent_scale(self) -> str:
        """The name of the latent scale, for tables."""
        if self.lower == -math.inf:
            return "linear" if self.upper == math.inf else f"-log({self.upper:g} - {self.name})"
        if self.upper < math.inf:
            return "log odds"
        return "log" if self.lower == 0 else f"log({self.name} - {self.lower:g})"

    @property
    def allowed_range(self) -> str:
        """A description of the range, to follow "must be" in an error message."""
        if (self.lower, self.upper) == (0, math.inf):
            return "a positive number"
        above = [f" above {self.lower:g}"] * math.isfinite(self.lower)
        below = [f" below {self.upper:g}"] * math.isfinite(self.upper)
        return "a finite number" + " and".join(above + below)

    def can_be_fixed_at(self, value: float) -> bool:
        return self.lower < value < self.upper or (self.includes_lower and value == self.lower)

    def get_priors(self, preset: str) -> tuple[Prior, Prior, Prior]:
        """Return the priors of mu, sigma and an effect. The effect's SD approximates mu's."""
        mu, sigma = self.paper if preset == "paper" and self.paper else (self.mu, self.sigma)
        arguments = dict(mu.arguments)
        width = (
            (arguments["upper"] - arguments["lower"]) / 4
            if mu.family == "Uniform"
            else arguments.get("sigma", 1)
        )
        return mu, sigma, Prior("Normal", mu=0, sigma=width)

    def from_latent(self, latent: Any) -> Any:
        """Map a latent array or tensor to parameter values. The map is increasing."""
        exp, sigmoid = (
            (pt.exp, pt.sigmoid) if isinstance(latent, pt.TensorVariable) else (np.exp, expit)
        )
        if self.lower == -math.inf:
            return latent if self.upper == math.inf else self.upper - exp(-latent)
        if self.upper < math.inf:
            return self.lower + (self.upper - self.lower) * sigmoid(latent)
        return self.lower + exp(latent) if self.lower else exp(latent)

    def to_latent(self, value: Any) -> Any:
        """Invert `from_latent`, for numbers and arrays."""
        if self.lower == -math.inf:
            return value if self.upper == math.inf else -np.log(self.upper - value)
        if self.upper < math.inf:
            return logit((value - self.lower) / (self.upper - self.lower))
        return np.log(value - self.lower)

    def compute_unit_factor(self, scale: Any, values: Mapping[str, Any]) -> Any:
        """Return its value for payoffs divided by `scale`, over its value in the data's units."""
        return scale ** self.compute_payoff_power(values)

    def compute_payoff_power(self, values: Mapping[str, Any]) -> Any:
        power = self.payoff_power
        if isinstance(power, str):
            return values[power]
        return power(values) if callable(power) else power
