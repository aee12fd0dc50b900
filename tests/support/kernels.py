"""Evaluate a theory on given problems, through the compiled kernel or the PyTensor formulas."""

import numpy as np
import pytensor.tensor as pt

import ppl_models as ppl
from custom_ops.jit.formula import INTERPRETED
from ppl_models.choice.likelihood.tables import Likelihood
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.specification import Specification
from tests.support import reference_implementation


def build_choices(problems, *, states=False, **columns):
    """Return one person's choices of a, from pairs of lists of `(outcome, probability)`."""
    frame = reference_implementation.table([("p", "a", a, b) for a, b in problems])
    return ppl.read_choices(frame.assign(**columns), states=states)


def _build_trials(theory, choices, fixed=None):
    spec = Specification((LatentClass(theory, fixed or {}),), {}, (), 1.0)
    return spec, spec.build_trials(choices)


def evaluate_kernel(theory, choices, values, fixed=None, dtype=np.float64):
    """Return the log odds of a in each of one person's rows."""
    spec, trials = _build_trials(theory, choices, fixed)
    likelihood = Likelihood(spec, 0, trials, dtype=dtype)
    latent = [p.to_latent(values[p.name]) for p in spec.classes[0].free_parameters]
    return likelihood.compute_log_odds(0, np.array([latent]))[0, likelihood.get_rows(0).argsort()]


def prepare_lotteries(theory, choices):
    return theory.prepare_lotteries(_build_trials(theory, choices)[1].lotteries)


def evaluate_graph(theory, choices, values):
    tensors = {name: pt.constant(value, dtype="float64") for name, value in values.items()}
    log_odds = theory.compute_row_log_odds(tensors, prepare_lotteries(theory, choices))
    return log_odds.eval(mode=INTERPRETED)
