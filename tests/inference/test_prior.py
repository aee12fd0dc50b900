import ctypes

import numpy as np
import pymc as pm
import pytest

import ppl_models as ppl
from custom_ops.jit.formula import INTERPRETED

# The families that PyMC defines through other variables, so that their graphs need rewriting.
DERIVED_PRIORS = {
    "AsymmetricLaplace": {"kappa": 2, "mu": 0.1, "b": 1.5},
    "ChiSquared": {"nu": 3},
    "ExGaussian": {"mu": 0.1, "sigma": 0.5, "nu": 0.7},
    "Kumaraswamy": {"a": 2, "b": 3},
    "LogitNormal": {"mu": 0.2, "sigma": 0.8},
    "Weibull": {"alpha": 1.5, "beta": 0.6},
}


@pytest.mark.parametrize(("family", "arguments"), DERIVED_PRIORS.items())
def test_compiled_log_density_matches_pymc(family, arguments):
    prior = ppl.Prior(family, **arguments)
    prior.validate_support("tau_mu", positive=False)
    address, constants = prior.compile_log_density()
    log_density = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_ssize_t)(address)
    values = np.array([-3, -0.2, 0.05, 0.4, 0.9, 2.5])
    with pm.Model(), np.errstate(all="ignore"):
        expected = pm.logp(prior.create_variable("x"), values).eval(mode=INTERPRETED)
    actual = [log_density(value, constants.ctypes.data) for value in values]
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("family", "arguments", "cause"),
    [
        ("HalfFlat", {}, "improper"),
        ("PolyaGamma", {"h": 1, "z": 0}, "cannot be compiled"),
        ("NormalMixture", {"w": [0.5, 0.5], "mu": [0, 1], "sigma": 1}, "takes arrays"),
        ("Truncated", {"lower": 0}, "takes a distribution"),
        ("Truncated", {"dist": ppl.Prior("Normal"), "lower": 0}, "must be numbers"),
        ("Normal", {"mu": [0, 1]}, "mu must be a single number"),
        ("HurdleGamma", {"psi": 0.5, "alpha": 1, "beta": 1}, "continuous"),
        ("ExGaussian", {"mu": 5, "sigma": 0.1, "nu": 1}, "allows negative values"),
    ],
)
def test_validate_support_names_cause(family, arguments, cause):
    with pytest.raises(ppl.DataError, match=cause):
        ppl.Prior(family, **arguments).validate_support("tau_sigma", positive=True)
