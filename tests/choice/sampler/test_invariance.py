"""Every move leaves the PyMC model's posterior invariant, whatever warm-up has learnt."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import ppl_models as ppl
from benchmarks.calibration.choice_study import ChoiceStudy, compute_ranked_quantities
from ppl_models.choice.likelihood.tables import build_class_likelihoods
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.variables import get_scalar_variables
from ppl_models.choice.sampler import chain as chain_module
from ppl_models.choice.sampler.adaptation import adapt_population_moves
from ppl_models.choice.sampler.chain import Chain
from ppl_models.choice.sampler.draws import get_model_variables, get_monitored_variables
from ppl_models.choice.sampler.scale_move import run_scale_moves
from ppl_models.choice.sampler.state import POPULATION, SWAP, TRANSPORT
from ppl_models.choice.sampler.swap_move import run_swap_move
from ppl_models.choice.sampler.target import Target
from ppl_models.choice.sampler.transport_move import run_transport_moves
from ppl_models.choice.sampler.warm_up import warm_up_chains
from ppl_models.inference.chains import stack_chains
from tests.support import reference_implementation
from tests.support.drift import assert_no_drift
from tests.support.studies import compute_standard_error, make_random_problems, simulate_study

FORMULA_MODEL = ppl.ChoiceModel(
    ["eut", "mvs"],
    shared="beta_s",
    formulas={
        "rho": "~ age + condition",
        "mvs_tau": "~ condition + (1 | person)",
        "class": "~ age",
    },
)
COMMON_POPULATION_MODEL = ppl.ChoiceModel(
    ["cpt", "cpt_maxmin"], fixed={"gamma": 1, "delta": 1}, shared="alpha"
)


def build_target(model, rows):
    choices = ppl.read_choices(rows)
    spec = model.specify(choices)
    return Target(spec, spec.build_trials(choices))


def draw_chains(chains, draws, thinning_interval):
    return stack_chains([chain.draw(draws, thinning_interval) for chain in chains])


def start_chains(target, count, rng):
    chains = [Chain(target, rng) for _ in range(count)]
    warm_up_chains(chains, lambda *arguments: draw_chains(chains, *arguments), 150)
    return chains


def force_all_moves(chain):
    tuning, is_tuned = chain.state.tuning, chain.state.tuning.scale_spacings > 0
    tuning.transport_rates[:], tuning.scale_rates[:], tuning.walk_counts[:] = 1, 0.4 * is_tuned, 1
    tuning.particle_blocks[0, ::2], tuning.particle_blocks[1, ::3] = 0.4, 2.5


@pytest.mark.parametrize(
    "model",
    [
        ppl.ChoiceModel(["cpt", "eut"], priors="paper", fixed={"tau": 0.1}).with_priors(
            share=ppl.Prior("Dirichlet", a=[2, 5]), gamma_sigma=ppl.Prior("Gamma", alpha=2, beta=4)
        ),
        ppl.ChoiceModel(
            ["eut", "mvs", "random"],
            shared="beta_s",
            formulas={"rho": "~ stake + age", "tau": "~ stake + (1 | person)", "class": "~ age"},
        ).with_priors(mvs_correlation=ppl.Prior("LKJCorr", eta=3.5)),
        ppl.ChoiceModel(["cpt", "eut", "cpt_maxmin"], fixed={"gamma": 1, "delta": 1}),
    ],
)
def test_log_target_equals_graph_density_without_inactive_people(model):
    # One person has more rows than one logarithm serves.
    many = make_random_problems(250).assign(person="cy", choice=["a", "b"] * 125)
    rows = pd.concat([reference_implementation.table(reference_implementation.TRIALS), many])
    rows["age"] = rows["person"].map({"ann": 20, "bob": 35, "cy": 70})
    graph = model.to_pymc(rows.assign(stake=np.arange(len(rows)) % 5))
    step, names = ppl.ChoiceStep(model=graph), list(graph.coords["theory"])
    chain, rng, differences = step.get_chain(), np.random.default_rng(0), []
    for class_index in range(len(names)):
        chain.set_precision(class_index, np.float64)
    terms = graph.compile_logp(sum=False, mode="FAST_COMPILE")
    population_names = [v.name for v in graph.continuous_value_vars if "unmasked" not in v.name]
    for _ in range(6):
        point = {name: v + rng.normal(0, 0.2, v.shape) for name, v in graph.initial_point().items()}
        point["person_class"] = rng.integers(len(names), size=3)
        expected = 0.0
        for variable, term in zip(graph.basic_RVs, terms(point), strict=True):
            if variable.name.endswith("_unmasked"):
                owner = max((name for name in names if variable.name.startswith(name)), key=len)
                term = term[point["person_class"] == names.index(owner)]
            expected += term.sum()
        log_target = step.compute_log_target(point)
        position = chain.state.position.copy()
        columns = []
        for name in population_names:  # the two parametrisations differ by a Jacobian
            for unit in np.eye(point[name].size):
                step.compute_log_target(
                    point | {name: point[name] + 1e-7 * unit.reshape(point[name].shape)}
                )
                columns.append((chain.state.position - position) / 1e-7)
        differences.append(log_target + np.linalg.slogdet(columns)[1] - expected)
    np.testing.assert_allclose(differences, differences[0], atol=1e-4)


def test_chains_match_importance_sampling_of_small_study():
    model = ppl.ChoiceModel(["eut", "mvs"])
    rows = simulate_study(["eut", "mvs"], people=3, trials=6)
    rng = np.random.default_rng(0)
    size = 200_000
    target = build_target(model, rows)
    spec = target.spec
    variables = {
        name: pm.draw(
            getattr(pm, p.family).dist(**dict(p.arguments), size=size),
            random_seed=rng,
            mode="FAST_COMPILE",
        )
        for name, p in spec.priors.items()
    }
    variables["share"] = rng.dirichlet(spec.concentration, size)
    for latent_class in spec.classes:  # normalised Wishart matrices follow the LKJ distribution
        dimension = len(latent_class.random_indices)
        vectors = rng.standard_normal((size, dimension, dimension + 3))
        vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
        variables[f"{latent_class.name}_correlation"] = (vectors @ vectors.mT)[
            :, *np.triu_indices(dimension, 1)
        ]
    variables = {name: values[None] for name, values in variables.items()}
    populations = Posterior(spec, variables, target.trials.person_design).populations
    weights, likelihoods = np.ones(size), build_class_likelihoods(spec, target.trials)
    for person in range(3):
        by_class = [
            np.exp(likelihood.compute_total(person, population.draw_random_values(1, rng)[:, 0]))
            for likelihood, population in zip(likelihoods, populations.classes, strict=True)
        ]
        weights *= np.vecdot(populations.share, np.transpose(by_class))
    weights /= weights.sum()

    draws = get_monitored_variables(target, draw_chains(start_chains(target, 4, rng), 5000, 1))
    for name, (prior_draws,) in get_scalar_variables(spec, variables).items():
        for power in (1, 2):
            expected = weights @ prior_draws**power
            weighting_error = np.sqrt(weights**2 @ (prior_draws**power - expected) ** 2)
            error = np.hypot(weighting_error, compute_standard_error(draws[name] ** power))
            assert abs(np.mean(draws[name] ** power) - expected) < 4 * error, (name, power)


@pytest.mark.parametrize("only_step", [None, run_scale_moves, run_transport_moves])
def test_posterior_is_invariant_to_misleading_sites(only_step, monkeypatch):
    """With identical options the posterior is the prior."""
    choices = ppl.read_choices(
        reference_implementation.table([(i, "a", [(1, 1)], [(1, 1)]) for i in range(5)])
    )
    model = ppl.ChoiceModel(["mvs", "eut"]).with_priors(
        beta_s_sigma=ppl.Prior("Uniform", lower=0.2, upper=2)
    )
    spec = model.specify(
        ppl.read_choices(reference_implementation.table(reference_implementation.TRIALS))
    )
    target, rng = Target(spec, spec.build_trials(choices)), np.random.default_rng(0)
    (chain,) = start_chains(target, 1, rng)
    sites = chain.state.sites
    roots = rng.normal(0, 0.25, sites.precision.shape)
    sites.precision[:] = np.einsum("cikp,cjkp->cijp", roots, roots)
    sites.information[:], sites.residual_mean[:] = rng.normal(0, 0.3, (2, *sites.information.shape))
    force_all_moves(chain)
    if only_step:  # most of the population's movement then comes from that step
        steps = chain_module.list_steps(chain.state)
        monkeypatch.setattr(chain_module, "list_steps", lambda _: [*steps[:4], *[only_step] * 4])
    trace = draw_chains([chain], 2000, 8)
    draws = {name: values[0] for name, values in get_monitored_variables(target, trace).items()}
    scores = (trace["random_values"][0, :, 0, 0] - draws["eut_rho_mu"]) / draws["eut_rho_sigma"]
    for values, prior in [
        (draws["share[mvs]"], stats.uniform()),
        (draws["mvs_beta_v_mu"], stats.norm(0, 2)),
        (draws["mvs_beta_v_sigma"], stats.halfnorm(0, 2)),
        (draws["mvs_beta_s_sigma"], stats.uniform(0.2, 1.8)),
        (draws["eut_rho_sigma"], stats.halfnorm(0, 0.5)),
        (draws["mvs_correlation[beta_v, tau]"], stats.beta(2.5, 2.5, -1, 2)),
        (draws["mvs_correlation[beta_s, tau]"], stats.beta(2.5, 2.5, -1, 2)),
        (draws["eut_correlation[rho, tau]"], stats.beta(2, 2, -1, 2)),
        (scores[trace["membership"][0, :, 0] == 1], stats.norm()),
    ]:
        assert stats.kstest(values, prior.cdf).pvalue > 0.0005


def test_swap_move_preserves_unequal_priors(monkeypatch):
    """With identical options the posterior is the prior."""
    means = {"low": -0.5, "middle": 0.0, "high": 0.5}
    model = ppl.ChoiceModel([ppl.EUT(name=name) for name in means]).with_priors(
        share=ppl.Prior("Dirichlet", a=[2, 3, 4]),
        **{f"{name}_rho_mu": ppl.Prior("Normal", mu=mu, sigma=1) for name, mu in means.items()},
    )
    rows = reference_implementation.table([(i, "a", [(1, 1)], [(1, 1)]) for i in range(5)])
    spec = model.specify(
        ppl.read_choices(reference_implementation.table(reference_implementation.TRIALS))
    )
    target = Target(spec, spec.build_trials(ppl.read_choices(rows)))
    (chain,) = start_chains(target, 1, np.random.default_rng(0))
    steps = chain_module.list_steps(chain.state)
    monkeypatch.setattr(chain_module, "list_steps", lambda _: [*steps, *[run_swap_move] * 10])
    trace = draw_chains([chain], 1500, 4)
    assert trace["acceptance"][..., SWAP, 0].sum() > 1500
    draws = get_monitored_variables(target, trace)
    for (name, mu), concentration in zip(means.items(), [2, 3, 4], strict=True):
        assert stats.kstest(draws[f"{name}_rho_mu"][0], stats.norm(mu).cdf).pvalue > 0.001
        prior = stats.beta(concentration, 9 - concentration)
        assert stats.kstest(draws[f"share[{name}]"][0], prior.cdf).pvalue > 0.001


@pytest.mark.parametrize("model", [FORMULA_MODEL, COMMON_POPULATION_MODEL])
def test_mixture_preserves_joint_distribution(model):
    """A chain that starts at the truth starts from the posterior, so nothing drifts on average."""
    study = ChoiceStudy(model, people=12, trials=10)
    rng = np.random.default_rng(0)
    changes = []
    truths = study.simulate(100, rng)
    template = build_target(model, study.build_rows(truths[0]["chose_a"]))
    spec, design = template.spec, template.trials.person_design
    for truth in truths:
        part = replace(template.trials.parts[0], answers=truth["chose_a"].astype(float))
        target = Target(spec, replace(template.trials, parts=(part,)))
        (chain,) = start_chains(target, 1, rng)
        force_all_moves(chain)
        start = Posterior(
            spec, {name: np.asarray(v)[None, None] for name, v in truth.items()}, design
        )
        chain.set_draw(start.populations, start.get_people())
        trace = draw_chains([chain], 20, 1)
        end = Posterior(spec, get_model_variables(target, trace, rng), design)
        before, after = compute_ranked_quantities(start), compute_ranked_quantities(end)
        change = {name: after[name].mean() - before[name].item() for name in before}
        changes.append(
            change | {"fit": trace["log_likelihood"].mean() - truth["total_log_likelihood"]}
        )
    assert_no_drift(changes)


@pytest.mark.parametrize(("model", "people"), [(FORMULA_MODEL, 12), (COMMON_POPULATION_MODEL, 100)])
def test_hamiltonian_moves_conserve_energy_at_small_steps(model, people):
    """With a wrong gradient the energy error would scale with the step, not with its square."""
    study, rng = ChoiceStudy(model, people=people, trials=30), np.random.default_rng(0)
    target = build_target(model, study.build_rows(rng.random(30 * people) < 0.5))
    (chain,) = start_chains(target, 1, rng)
    chain.state.tuning.step_sizes[:], chain.state.tuning.transport_rates[:] = 0.01, 1
    accepted, attempted = chain.draw(1, 100).acceptance[0, [POPULATION, TRANSPORT]].T
    assert (accepted / attempted > 0.997).all()


def test_tuning_ignores_draws_in_which_a_class_is_empty():
    rows = simulate_study(["eut", "mvs"], people=20, trials=20)
    (chain,) = start_chains(
        build_target(ppl.ChoiceModel(["eut", "mvs"]), rows), 1, np.random.default_rng(0)
    )
    draws, index = draw_chains([chain], 200, 1), chain.target.model.classes["start"][1]
    draws["membership"][:, :150], draws["membership"][:, 150:] = np.arange(20) % 2, 0
    draws["position"][:, :150, index] = np.linspace(-0.1, 0.1, 150)
    draws["position"][:, 150:, index] = np.linspace(3, 9, 50)
    adapt_population_moves([chain], draws)
    assert abs(chain.state.tuning.location[index]) < 0.1
    assert chain.state.tuning.noise[index] < 1
    assert chain.state.tuning.member_counts.tolist() == [10, 10]
