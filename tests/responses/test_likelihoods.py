"""Each response's kernel, against its PyMC graph and against a separate implementation."""

import itertools

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import expit, softmax

import ppl_models as ppl
from benchmarks.responses.designs import VALUES, build_lists, simulate_answers
from custom_ops.jit.formula import INTERPRETED
from ppl_models.choice.likelihood.tables import Likelihood
from ppl_models.responses.registry import get_response
from tests.support.fake_fit import make_fake_fit
from tests.support.response_studies import DESIGNS

RHO, TAU, THRESHOLD, TREMBLE = (VALUES[name] for name in ("rho", "tau", "threshold", "tremble"))


def compute_value(row, option):
    return sum(
        row[f"{option}_p{k}"] * row[f"{option}_x{k}"] ** RHO
        for k in (1, 2)
        if f"{option}_x{k}" in row
    )


def compute_list_probability(rows, level_count, tremble):
    """Integrate over the error, between the points at which some row's answer changes."""
    z = np.array(
        [TAU * (compute_value(r, "a") - compute_value(r, "b")) for _, r in rows.iterrows()]
    )
    band = THRESHOLD * (level_count == 3)
    edges, total = np.r_[-np.inf, np.sort(np.r_[z - band, z + band]), np.inf], 0.0
    for low, high in itertools.pairwise(edges):
        noisy = z - (max(low, -1e3) + min(high, 1e3)) / 2
        intended = np.select([noisy > band, noisy < -band], ["a", "b"], "indifferent")
        emissions = np.where(intended == rows["choice"], 1 - tremble, tremble / (level_count - 1))
        total += (expit(high) - expit(low)) * emissions.prod()
    return total


def compute_row_probability(name, row):
    if name == "menu":
        values = pd.Series({option: compute_value(row, option) for option in "abcd"}).dropna()
        return softmax(TAU * values)[values.index.get_loc(row["choice"])]
    if name == "allocation":
        share = np.linspace(0, 1, 7)
        values = 0.4 * (share * row["b_x1"]) ** RHO + 0.6 * ((1 - share) * row["a_x2"]) ** RHO
        return softmax(TAU * values)[round(6 * row["allocation"] / row["b_x1"])]
    if name == "certainty_equivalent":
        low, high, answer = row["a_x2"], row["a_x1"], row[name]
        normal = stats.norm(compute_value(row, "a") ** (1 / RHO), VALUES["noise"] * (high - low))
        censored = {low: normal.cdf(low), high: normal.sf(high)}
        return censored.get(answer, normal.pdf(answer) * (high - low))
    cutpoints = {"indifference": [-0.8, 0.8], "rating_1_to_4": [-0.8, 0, 0.8]}.get(
        name, [-1.4, -0.8, 0.8, 1.4]
    )
    z = TAU * (compute_value(row, "a") - compute_value(row, "b"))
    level = row["rating"] - 1 if "rating" in row else ["b", "indifferent", "a"].index(row["choice"])
    return np.diff(expit(np.r_[-np.inf, cutpoints, np.inf] - z))[level]


def compute_reference(name, frame):
    if "list_id" not in frame:
        return np.log([compute_row_probability(name, row) for _, row in frame.iterrows()])
    level_count, tremble = 2 + name.endswith("indifference"), TREMBLE * name.startswith("price")
    lists = frame.groupby(["person", "list_id"], sort=False)
    return np.log([compute_list_probability(rows, level_count, tremble) for _, rows in lists])


def evaluate_kernel(model, choices, values, dtype=np.float64):
    """Return the log-likelihood of each observation, and the sum of people's totals."""
    spec = model.specify(choices)
    trials, (latent_class,) = spec.build_trials(choices), spec.classes
    stated = {
        p.name: values.get(p.name) or values[p.name.partition("_")[0]]
        for p in latent_class.free_parameters
    }
    latent = [[p.to_latent(stated[p.name]) for p in latent_class.free_parameters]]
    latent = latent_class.rescale_latent(np.array(latent), spec.scale)
    likelihood, by_row, total = Likelihood(spec, 0, trials, dtype=dtype), np.empty(len(trials)), 0.0
    for person in range(len(choices.people)):
        by_row[likelihood.get_rows(person)] = likelihood.compute_log_likelihoods(person, latent)[0]
        total += likelihood.compute_total(person, latent)[0]
    return by_row, total, latent[0]


def evaluate_graph(model, choices, latent, *, with_gradient=False):
    """Return the marginal graph's log-likelihood where everyone has the values `latent`."""
    graph, (latent_class,) = model.to_pymc(choices, marginal=True), model.specify(choices).classes
    means = {
        graph[f"{label}_mu"]: x for label, x in zip(latent_class.free_labels, latent, strict=True)
    }
    point = {rv: np.zeros(rv.shape.eval(mode=INTERPRETED)) for rv in graph.free_RVs} | means
    total = graph["likelihood"].sum()
    outputs = [total, *(pt.grad(total, list(means)) if with_gradient else [])]
    with np.errstate(all="ignore"):
        return pytensor.function(list(point), outputs, mode=INTERPRETED, on_unused_input="ignore")(
            *point.values()
        )


@pytest.mark.parametrize("name", DESIGNS)
def test_kernel_and_graph_match_reference(name):
    frame, model = (
        simulate_answers(DESIGNS[name], people=6),
        ppl.ChoiceModel("eut", correlated=False),
    )
    choices, expected = ppl.read_choices(frame), compute_reference(name, frame)
    by_row, total, latent = evaluate_kernel(model, choices, VALUES)
    np.testing.assert_allclose(by_row, expected, atol=1e-7)
    graph_total, *gradient = evaluate_graph(model, choices, latent, with_gradient=True)
    assert [total, graph_total] == pytest.approx([expected.sum()] * 2)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize("name", DESIGNS)
def test_simulated_frequencies_match_probabilities_and_likelihood(name):
    """The NumPy methods of a response agree with its formula, on arbitrary predictors."""
    rng, task = (
        np.random.default_rng(0),
        ppl.read_choices(simulate_answers(DESIGNS[name], 2)).tasks[0],
    )
    response, count = get_response(task), 40_000
    width = 3 if task.is_list or name in ("menu", "allocation") else 1
    predictors, exists = (
        np.array([[0.3, 0.9, -0.7][:width]]),
        np.ones((1, 3 if task.is_list else 1), bool),
    )
    values = [np.array([VALUES[parameter.name]]) for parameter in response.parameters]
    arguments = [np.reshape(x, 1) for x in response.compute_arguments(ppl.EUT(), values)]
    draws = response.draw_answers(rng, predictors.repeat(count, 0), exists, *arguments)
    probabilities = response.compute_probabilities(predictors, exists, *arguments)[0]
    np.testing.assert_allclose(
        draws.mean(axis=0), probabilities @ np.arange(probabilities.shape[1]), atol=0.02
    )
    patterns, counts = np.unique(draws[(draws % 1 == 0).all(axis=1)], axis=0, return_counts=True)
    tensors = map(
        pt.as_tensor, (patterns, predictors.repeat(len(patterns), 0), 1.0 * exists, *arguments)
    )
    likelihood = np.exp(response.compute_log_likelihood(*tensors).eval(mode=INTERPRETED))
    np.testing.assert_allclose(counts / count, likelihood, atol=0.01)


@pytest.mark.parametrize("name", ["switch_a_to_b", "price_list_with_indifference"])
def test_list_is_proper_where_log_odds_are_not_monotone(name):
    rows = build_lists([4]).assign(b_x1=[6.0, 2, 9, 5], b_p1=0.9, b_x2=[0.0, 60, 0, 60], b_p2=0.1)
    patterns = list(itertools.product(["a", "indifferent", "b"], repeat=4))
    if name == "switch_a_to_b":
        patterns = ["a" * k + "b" * (4 - k) for k in range(5)]
    frame = pd.concat(
        rows.assign(person=k, choice=list(p), response_type=name) for k, p in enumerate(patterns)
    )
    choices, model = ppl.read_choices(frame), ppl.ChoiceModel("eut", correlated=False)
    by_row, total, latent = evaluate_kernel(model, choices, VALUES | {"rho": 0.3})
    assert np.exp(by_row).sum() == pytest.approx(1)
    assert evaluate_graph(model, choices, latent)[0] == pytest.approx(total)


def test_combined_likelihood_is_the_sum_of_its_tasks():
    names = ["menu", "price_list", "certainty_equivalent"]
    frames = {name: simulate_answers(DESIGNS[name], people=2 + k) for k, name in enumerate(names)}
    choices = ppl.combine_choices({name: ppl.read_choices(frame) for name, frame in frames.items()})
    model, expected = (
        ppl.ChoiceModel("eut", correlated=False),
        [compute_reference(*item) for item in frames.items()],
    )
    by_row, total, latent = evaluate_kernel(model, choices, VALUES)
    np.testing.assert_allclose(by_row, np.concatenate(expected), atol=1e-7)
    assert [total, evaluate_graph(model, choices, latent)[0]] == pytest.approx([by_row.sum()] * 2)
    changed = evaluate_kernel(model, choices, VALUES | {"tau_menu": 5.0})[0]
    assert np.flatnonzero(~np.isclose(changed, by_row)).max() < len(frames["menu"])


def test_menu_with_context_and_lapses_equals_binary_choice_on_two_options():
    pairs = simulate_answers(DESIGNS["indifference"].drop(columns="response_type"), people=1)
    menus = pd.concat([pairs, pairs[:1].assign(c_x1=3.0, c_p1=1.0, choice="c")])
    model = ppl.ChoiceModel(ppl.EUT(choice="contextual", lapse=True), correlated=False)
    by_row, total, latent = evaluate_kernel(model, ppl.read_choices(menus), VALUES)
    values = np.array([[compute_value(row, o) for o in "ab"] for _, row in pairs.iterrows()])
    outcomes = pairs.filter(regex="^[ab]_x").to_numpy() ** RHO
    p_a = 0.05 + 0.9 * expit(TAU * (values[:, 0] - values[:, 1]) / np.ptp(outcomes, axis=1))
    np.testing.assert_allclose(np.exp(by_row[:-1]), np.where(pairs["choice"] == "a", p_a, 1 - p_a))
    assert evaluate_graph(model, ppl.read_choices(menus), latent)[0] == pytest.approx(total)


class SubclassedEUT(ppl.EUT):
    """It has no closed form, because a subclass may change any formula."""


def test_interpolated_certainty_equivalent_matches_closed_form():
    frame = simulate_answers(DESIGNS["certainty_equivalent"], people=3)
    model = ppl.ChoiceModel(SubclassedEUT(), correlated=False)
    by_row, total, latent = evaluate_kernel(model, ppl.read_choices(frame), VALUES)
    np.testing.assert_allclose(by_row, compute_reference("certainty_equivalent", frame), atol=0.01)
    assert evaluate_graph(model, ppl.read_choices(frame), latent)[0] == pytest.approx(total)


@pytest.mark.parametrize(
    ("theory", "shift"),
    [
        (ppl.CPT(loss_exponent=True), -9),
        (ppl.CPT(utility="expo_power"), -9),
        (ppl.EUT(utility="exponential"), -9),
        (ppl.EUT(utility="crra"), 1),
        (ppl.EUT(utility="crra"), -9),
        (ppl.MVS(), 0),
    ],
    ids=repr,
)
def test_closed_form_equals_the_solved_certainty_equivalent(theory, shift):
    design = DESIGNS["certainty_equivalent"].copy()
    design[["a_x1", "a_x2"]] += shift
    choices = ppl.read_choices(design.assign(person="p", certainty_equivalent=design["a_x2"] + 1))
    model, values = ppl.ChoiceModel(theory, correlated=False), VALUES | {"alpha_loss": 0.6}
    fit = make_fake_fit(model, choices, [values])
    solved = fit.certainty_equivalents(design, people=True, draws=2)["ce"].to_numpy()
    spread = VALUES["noise"] * (design["a_x1"] - design["a_x2"])
    expected = stats.norm.logpdf((design["a_x2"] + 1 - solved) / spread) - np.log(VALUES["noise"])
    (latent_class,) = fit.spec.classes
    latent = [
        fit.idata.posterior[f"{label}_mu"].mean().item() for label in latent_class.free_labels
    ]
    assert evaluate_graph(model, choices, latent)[0] == pytest.approx(expected.sum(), abs=1e-3)


@pytest.mark.parametrize(
    ("theory", "name", "message"),
    [
        (ppl.EUT(choice="probit"), "menu", "not defined for menus"),
        (ppl.EUT(choice="probit"), "allocation", "not defined for menus"),
        ("random", "certainty_equivalent", "no certainty equivalent"),
    ],
)
def test_undefined_theory_is_refused(theory, name, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.ChoiceModel(theory).fit(simulate_answers(DESIGNS[name], people=2))
