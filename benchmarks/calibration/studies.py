"""The studies. All have the default priors."""

from typing import NamedTuple

import ppl_models as ppl
from benchmarks.calibration.choice_study import ChoiceStudy
from benchmarks.calibration.ranks import Study
from benchmarks.calibration.survey_study import SurveyStudy


class Plan(NamedTuple):
    title: str
    study: Study
    thinning: int


_WITH_FORMULAS = ppl.ChoiceModel(
    ["cpt", "mvs"],
    shared="gamma",
    formulas={
        "lambda": "~ age",
        "cpt_tau": "~ condition",
        "mvs_beta_v": "~ condition + (1 | person)",
        "class": "~ age",
    },
)
_REFERENCE_RULES = ppl.ChoiceModel(["cpt", "cpt_maxmin", "cpt_expected_value"], shared="delta")

PLANS = {
    "cpt": Plan("CPT", ChoiceStudy(ppl.ChoiceModel("cpt"), people=16, trials=40), thinning=8),
    "mixture": Plan(
        "CPT + MVS + EUT",
        ChoiceStudy(ppl.ChoiceModel(["cpt", "mvs", "eut"]), people=36, trials=20),
        thinning=8,
    ),
    "formulas": Plan(
        "CPT + MVS with slopes", ChoiceStudy(_WITH_FORMULAS, people=20, trials=40), thinning=8
    ),
    "references": Plan(
        "Three reference rules", ChoiceStudy(_REFERENCE_RULES, people=18, trials=30), thinning=8
    ),
    "survey": Plan(
        "Survey, default", SurveyStudy(ppl.SurveyModel(), "collapsed", people=200), thinning=1
    ),
    "hybrid": Plan(
        "Survey, hybrid", SurveyStudy(ppl.SurveyModel(), "hybrid", people=20), thinning=1
    ),
}
