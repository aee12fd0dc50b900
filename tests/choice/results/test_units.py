"""A shared tau and effects on tau do not depend on the currency unit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ppl_models as ppl
from ppl_models.choice.results.unit_notes import list_unit_notes
from tests.support import reference_implementation
from tests.support.studies import make_design, run_short_fit

FORMULAS = {"rho": "~ group", "tau": "~ group"}
PAYOFFS = ["a_x1", "a_x2", "b_x1"]


@pytest.fixture(scope="module")
def group_study():
    return ppl.ChoiceModel("eut", formulas=FORMULAS).simulate(
        make_design(10, 40),
        population={"rho": (0.75, 0.2), "tau": (1.5, 0.2)},
        effects={"rho": {"group[T.y]": 0.3}},
        seed=1,
    )


@pytest.mark.parametrize("shared", [(), "tau"])
def test_results_are_invariant_to_currency_unit(group_study, shared):
    """The factor is a power of 2, so the scaled payoffs and the chains are exactly equal."""
    model = ppl.ChoiceModel("eut", shared=shared, formulas=FORMULAS)
    first, second = (
        run_short_fit(model, group_study.assign(**group_study[PAYOFFS] * factor), cores=1)
        for factor in (1, 128)
    )
    pd.testing.assert_frame_equal(first.effects(), second.effects())
    pd.testing.assert_series_equal(first.people()["eut_rho"], second.people()["eut_rho"])
    pd.testing.assert_series_equal(first.predict()["p_a"], second.predict()["p_a"])


def test_shared_tau_is_reported_in_data_units(group_study):
    fit = run_short_fit(ppl.ChoiceModel("eut", shared="tau"), group_study, cores=1)
    draw = fit.person_draws().isel(chain=0, draw=0)
    scaled_tau = draw["eut_tau"] * fit.spec.scale ** draw["eut_rho"]
    np.testing.assert_allclose(scaled_tau, scaled_tau[0].item())
    gamble, sure = [(15, 0.5), (0, 0.5)], [(7, 1)]
    values = {name: draw[f"eut_{name}"].sel(person="0").item() for name in ("rho", "tau")}
    log_odds = reference_implementation.compute_log_odds("eut", gamble, sure, values)
    single_draw_fit = replace(fit, idata=fit.idata.isel(chain=[0], draw=[0, 0]))
    problem = reference_implementation.table([("0", "a", gamble, sure)])
    assert single_draw_fit.predict(problem)["p_a"][0] == pytest.approx(expit(log_odds))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, []),
        ({"formulas": FORMULAS}, []),
        ({"fixed": {"tau": 1, "rho": 1}}, []),
        ({"fixed": {"tau": 1}}, ["changes with the currency unit"]),
        ({"shared": "tau"}, ["the same for everyone for payoffs divided by"]),
        ({"shared": "tau", "priors": "paper"}, ["results depend on the currency unit"]),
    ],
)
def test_unit_notes_name_assumption(group_study, options, expected):
    notes = list_unit_notes(
        ppl.ChoiceModel("eut", **options).specify(ppl.read_choices(group_study))
    )
    assert all(phrase in note for phrase, note in zip(expected, notes, strict=True))


def test_saved_fit_has_note_where_tau_effect_changed_units(group_study):
    spec = ppl.ChoiceModel("eut", formulas=FORMULAS).specify(ppl.read_choices(group_study))
    saved = replace(spec, classes=(replace(spec.classes[0], shares_in_data_units=True),))
    (note,) = list_unit_notes(saved)
    assert note.startswith("The effects on eut_tau are for payoffs divided by")
