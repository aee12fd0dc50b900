"""Pairs of priors, for mu and sigma, that the built-in parameters share."""

from typing import Any

from ppl_models.inference.prior import Prior


def create_default_priors(mu_mean: float, mu_sd: float, sigma_scale: float) -> dict[str, Any]:
    """Return the default `mu` and `sigma` priors, as keyword arguments of `Parameter`."""
    # A log-normal population has a finite mean only while `sigma_scale` is at most 1.
    return {
        "mu": Prior("Normal", mu=mu_mean, sigma=mu_sd),
        "sigma": Prior("HalfNormal", sigma=sigma_scale),
    }


def create_uniform_priors(lower: float, upper: float, max_sigma: float = 1) -> tuple[Prior, Prior]:
    """Return uniform priors for mu and sigma, as in the 2019 paper's appendix D.4."""
    return Prior("Uniform", lower=lower, upper=upper), Prior("Uniform", lower=0, upper=max_sigma)
