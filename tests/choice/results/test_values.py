import numpy as np

import ppl_models as ppl
from tests.support.fake_fit import make_fake_fit


def test_predict_values_matches_closed_form_when_parameters_vary_by_row():
    rows = ppl.holt_laury().assign(a_x2=0.0, person=1, choice="a", dose=[-1, 1] * 5)
    model = ppl.ChoiceModel(
        "cpt",
        fixed={"delta": 1},
        free=["alpha", "gamma"],
        formulas={"gamma": "~ dose + (1 | person)"},
    )
    stated = {"alpha": 0.5, "gamma": 0.6, "lambda": 1, "tau": 1}
    fit = make_fake_fit(model, rows, [stated], variables={"cpt_gamma_scaled_effect": 0.3})
    gamma = rows["dose"].map({x: fit.people(at={"dose": x})["cpt_gamma"].item() for x in (-1, 1)})
    assert np.ptp(gamma) > 0.1
    weight = rows["a_p1"] ** gamma / (rows["a_p1"] ** gamma + rows["a_p2"] ** gamma)
    expected = weight * rows["a_x1"] ** 0.5
    np.testing.assert_allclose(fit.predict_values(draws=5)["value_a"], expected, rtol=1e-4)
