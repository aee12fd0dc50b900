"""Draw parameters and data from the prior, start a sampler at those parameters, and run it.

The start is an exact draw from the posterior, so a correct sampler changes no quantity on average.
This needs no convergence, and so it is far quicker than `python -m benchmarks.calibration`.
"""

import numpy as np
import pandas as pd
from pymc.step_methods.compound import CompoundStep
from scipy.special import expit, logit

import ppl_models as ppl
from benchmarks.calibration.survey_study import SurveyStudy
from tests.support.drift import assert_no_drift

PEOPLE = "belief_and_price_triangle__"


def compute_survey_quantities(point):
    belief, share = expit(point[PEOPLE]).mean(axis=0)
    free = {name: np.exp(point[f"{name}_log__"]) for name in "abcde"}
    return pd.Series(free | {"pi": belief, "p / pi": share})


def test_hybrid_steps_preserve_joint_distribution():
    model, rng, changes = ppl.SurveyModel(e=None), np.random.default_rng(0), []
    for truth in SurveyStudy(model, "hybrid", people=8).simulate(80, rng):
        pi, p = truth["belief_and_price"].T
        answers = pd.DataFrame({"heads": truth["heads"], "price": truth["price_steps"]})
        steps = CompoundStep(ppl.hybrid_steps(model.to_pymc(answers, latent=True), rounds=5))
        steps.setup_chain(rng, 0, 20)
        point = start = {f"{name}_log__": np.log(truth[name]) for name in "abcde"}
        start[PEOPLE] = logit(np.column_stack([pi, p / pi]))
        for _ in range(20):
            point = steps.step(point)[0]
        changes.append(compute_survey_quantities(point) - compute_survey_quantities(start))
    assert_no_drift(changes)
