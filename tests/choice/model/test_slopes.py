"""Which terms get a slope per person, and simulation with slopes and correlations."""

import numpy as np
import pytest

import ppl_models as ppl
from tests.support.studies import POPULATIONS, make_design, make_random_problems

STRESS = "condition[T.stress]"
MODEL = ppl.ChoiceModel("cpt", formulas={"lambda": "~ condition + age"})


def get_slopes(formula, **options):
    rows = make_design(12, 30).assign(choice="a", trial=lambda t: t.index % 30)
    model = ppl.ChoiceModel("cpt", formulas={"lambda": formula}, **options)
    return model.specify(ppl.read_choices(rows)).classes[0].formulas["lambda"].slopes


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("~ age + group", ()),
        ("~ condition + age", (STRESS,)),
        ("~ condition * age", (STRESS,)),
        ("~ condition * trial", (STRESS, "trial", f"{STRESS}:trial")),
        ("~ condition + (1 | person)", ()),
        ("~ (1 | person) + condition", ()),
        ("~ condition + trial + (trial | person)", ("trial",)),
        ("~ condition + (1 + condition | person) + trial", (STRESS,)),
    ],
)
def test_formula_selects_slopes(formula, expected):
    assert get_slopes(formula) == expected


def test_shared_parameter_has_no_slopes():
    assert get_slopes("~ condition", shared="lambda") == ()
    with pytest.raises(ppl.DataError, match="shared by everyone"):
        get_slopes("~ condition + (condition | person)", shared="lambda")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ age + (condition | person)", "no mean effect"),
        ("~ age + (age | person)", "does not vary within people"),
        ("~ condition + (1 | group)", "one group"),
        ("~ condition + (condition || person)", "correlated=False"),
        ("~ condition + (1 | person) + (condition | person)", "one group"),
        ("~ condition | person", "one group"),
        ("~ condition + (0 + condition | person)", "cannot omit the intercept"),
        ("~ condition * (1 | person)", "Cannot read"),
        ("~ (1 | person)", "term besides the intercept|needs the intercept"),
    ],
)
def test_invalid_person_group_raises_data_error(formula, message):
    with pytest.raises(ppl.DataError, match=message):
        get_slopes(formula)


def test_simulated_people_match_slopes_and_correlations():
    study = MODEL.simulate(
        make_design(4000, 2),
        population=POPULATIONS["cpt"],
        effects={"lambda": {STRESS: (-0.3, 0.25)}},
        correlations={("gamma", "alpha"): 0.6, ("cpt_delta", f"lambda: {STRESS}"): -0.5},
        seed=0,
    )
    logs = np.log(study.set_index(["condition", "person"]).filter(like="true_cpt"))
    calm = logs.loc["calm"]
    slopes = (logs.loc["stress"] - calm)["true_cpt_lambda"]
    assert [slopes.mean(), slopes.std()] == pytest.approx([-0.3, 0.25], abs=0.015)
    assert calm["true_cpt_alpha"].corr(calm["true_cpt_gamma"]) == pytest.approx(0.6, abs=0.04)
    assert calm["true_cpt_delta"].corr(slopes) == pytest.approx(-0.5, abs=0.04)
    assert calm["true_cpt_alpha"].corr(calm["true_cpt_delta"]) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ({"effects": {"lambda": {"age": (0.1, 0.1)}}}, "no slope per person"),
        ({"effects": {"lambda": {STRESS: (0.1, -1)}}}, "sd >= 0"),
        ({"effects": {"lambda": {STRESS: [0.1, [1, 2]]}}}, "sd >= 0"),
        ({"correlations": {("alpha", "rho"): 0.5}}, "These can correlate: cpt_alpha"),
        ({"correlations": {("alpha", "gamma", "alpha"): 0.5}}, "no pair"),
        ({"correlations": {("alpha", "gamma"): 1}}, "between -1 and 1"),
        ({"correlations": {("alpha", "gamma"): 0.5, ("gamma", "alpha"): 0.1}}, "twice"),
        ({"correlations": {("alpha", "gamma"): 0.9, ("alpha", "delta"): 0.9}}, "positive definite"),
    ],
)
def test_invalid_true_parameters_raise_data_error(truth, message):
    with pytest.raises(ppl.DataError, match=message):
        MODEL.simulate(make_design(3, 4), population=POPULATIONS["cpt"], **truth)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"cpt": 2}),
        ({"correlated": False}, {}),
        ({"priors": "paper"}, {}),
        ({"priors": "paper", "correlated": True}, {"cpt": 2}),
        ({"priors": {"correlation": ppl.Prior("LKJCorr", eta=4)}}, {"cpt": 4}),
    ],
)
def test_options_select_lkj_prior(options, expected):
    choices = ppl.read_choices(make_random_problems(30).assign(person=1, choice="a"))
    assert ppl.ChoiceModel("cpt", **options).specify(choices).lkj_etas == expected
