import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import ppl_models as ppl
from tests.support.fake_fit import ODD_IDS, make_fake_fit
from tests.support.studies import make_design, simulate_study

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with SIGINT ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def study():
    return simulate_study(["cpt", "mvs"], people=24, trials=100)


@pytest.fixture(scope="session")
def fit(study):
    return ppl.ChoiceModel(["cpt", "mvs"]).fit(study, seed=1, progress=False)


@pytest.fixture(scope="session")
def odd_fit(fit):
    """The session's fit, with three people renamed. Their sort order is unchanged."""
    frame = fit.choices.frame
    ids = dict(zip(fit.choices.people, ODD_IDS, strict=False))
    return replace(fit, choices=ppl.read_choices(frame.replace({"person": ids})))


@pytest.fixture(scope="session")
def fake_slope_fit():
    """gamma and delta correlate at 0.6. lambda has an SD of 0.4, and a slope of 0.5 with SD 0.4."""
    model = ppl.ChoiceModel("cpt", formulas={"lambda": "~ condition + age"}, shared="tau")
    values = {"alpha": 0.8, "gamma": 0.5, "delta": 0.8, "lambda": 2.0, "tau": 1.0}
    population = {name: (value, 0) for name, value in values.items()}
    rows = model.simulate(make_design(8, 30), population=population, seed=0)
    # The pairs of alpha, gamma, delta, lambda and the slope. Those that are 0 have both signs.
    correlations = np.outer(np.resize([0.01, -0.01], 500), np.ones(10))
    correlations[:, 4] = 0.6
    variables = dict.fromkeys(["cpt_gamma_sigma", "cpt_delta_sigma", "cpt_lambda_sigma"], 0.4)
    variables |= {"cpt_alpha_sigma": 0.1, "cpt_correlation": correlations}
    variables |= {"cpt_lambda_scaled_effect": [0.5, 0], "cpt_lambda_scaled_slope_sigma": 0.4}
    return make_fake_fit(model, rows, [values], variables=variables)


@pytest.fixture(scope="session")
def report_path(odd_fit, tmp_path_factory):
    return odd_fit.report(tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture(scope="session")
def small_survey_fit():
    model = ppl.SurveyModel()
    return model.fit(model.simulate(people=300, seed=1), seed=1, progress=False, calibration=100)


@pytest.fixture(scope="session")
def mvs_comparison(study):
    return ppl.compare(study[:400], theories=["mvs"], seed=1, cores=1, progress=False)


@pytest.fixture(scope="session")
def fake_recovery():
    labels = {"study": 1, "theory": "cpt", "parameter": "gamma", "converged": True}
    estimates = pd.DataFrame(
        {"quantity": ["centre", "person", "person"], "truth": [0.5, 0.4, 0.9], **labels}
    ).assign(estimate=[0.55, 0.45, 0.6], hdi_low=0.3, hdi_high=0.7)
    people = pd.DataFrame(
        {"true_theory": ["cpt", "cpt", "mvs"], "likeliest": ["cpt", "mvs", "mvs"]}
    ).assign(p_cpt=0.5, p_mvs=0.5, study=1, converged=True)
    return ppl.Recovery("1 SIMULATED study", estimates, people, ())


@pytest.fixture(scope="session")
def survey_answers():
    return ppl.SurveyModel().simulate(seed=1)


@pytest.fixture(scope="session")
def survey_fit(survey_answers):
    return ppl.SurveyModel().fit(survey_answers, seed=1, progress=False)


@pytest.fixture
def write(tmp_path):
    def write_file(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write_file
