"""The weight of the second mode of CPT + MVS on Rieskamp's data, under the paper's priors.

In the first mode the MVS class is empty, and in the second it has about a third of the people. Each
mode's marginal likelihood is estimated by importance sampling, around the draws of a chain that is
in it. Run `python -m benchmarks.mode_weight`.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logsumexp, softmax
from scipy.stats import beta, multivariate_t, norm

import ppl_models as ppl
from benchmarks.real_data import DATA_DIRECTORY
from ppl_models.arrays import FloatArray
from ppl_models.choice.likelihood.tables import Likelihood, build_class_likelihoods
from ppl_models.choice.model.population import Population
from ppl_models.choice.sampler.chain import Chain
from ppl_models.choice.sampler.state import Trace
from ppl_models.choice.sampler.target import Target
from ppl_models.choice.sampler.warm_up import warm_up_chains
from ppl_models.inference.chains import open_chain_runner

_POPULATION_DRAWS, _PERSON_DRAWS, _MIN_SECOND_MODE_MEMBERS = 3000, 3000, 4


def _find_modes(target: Target, rng: Generator) -> list[Trace]:
    """Return draws from the first mode and from the second."""
    modes: dict[bool, Trace] = {}
    while len(modes) < 2:
        chain = Chain(target, rng)
        with open_chain_runner([chain], cores=1, progress=False) as (advance, _):
            warm_up_chains([chain], advance, 500)
        trace = chain.draw(1000, 1)
        member_counts = trace.membership.sum(axis=1)
        if not member_counts.any() or _MIN_SECOND_MODE_MEMBERS < np.median(member_counts) < 12:
            modes[bool(member_counts.any())] = trace
    return [modes[False], modes[True]]


def _fit_student(draws: FloatArray, log_weights: FloatArray | None = None) -> Any:
    weights = softmax(np.zeros(len(draws)) if log_weights is None else log_weights)
    return multivariate_t(weights @ draws, np.cov(draws.T, aweights=weights), df=6)


def _integrate_person(
    likelihood: Likelihood, person: int, population: Population, rng: Generator
) -> FloatArray:
    """Return the person's log marginal likelihood in each draw of an independent population."""
    pilot = population.draw_random_values(8, rng).reshape(-1, population.sigma.shape[1])
    centre, scale = pilot.mean(axis=0), pilot.std(axis=0)
    tempered = 0.6 * likelihood.compute_total(person, pilot)
    proposal = _fit_student((pilot - centre) / scale, tempered)
    standardized = proposal.rvs(_PERSON_DRAWS, random_state=rng)
    values = centre + scale * standardized
    log_weights = (
        likelihood.compute_total(person, values)
        - proposal.logpdf(standardized)
        + np.log(scale).sum()
    )
    precision = population.sigma**-2
    squares = precision @ values.T**2 - 2 * (precision * population.mean) @ values.T
    squares += (precision * population.mean**2).sum(axis=1, keepdims=True)
    log_constant = np.sum(norm.logpdf(0, 0, population.sigma), axis=1) - np.log(_PERSON_DRAWS)
    return logsumexp(log_weights - squares / 2, axis=1) + log_constant


def _estimate_log_evidence(target: Target, trace: Trace, rng: Generator) -> tuple[float, float]:
    """Return the mode's log marginal likelihood, and the effective sample size of its weights."""
    is_mixture, layouts = bool(trace.membership.any()), target.model.classes
    size = len(target.priors) if is_mixture else layouts["stop"][0]
    centre, scale = trace.position[:, :size].mean(axis=0), trace.position[:, :size].std(axis=0)
    proposal = _fit_student((trace.position[:, :size] - centre) / scale)
    standardized = proposal.rvs(_POPULATION_DRAWS, random_state=rng)
    positions = np.zeros((_POPULATION_DRAWS, len(target.priors)))
    positions[:, :size] = centre + scale * standardized
    # Every prior is uniform on an interval, and its position is the log odds within that interval.
    fractions, priors = expit(positions), target.model.priors[:-1]
    log_weights = np.log(fractions * (1 - fractions))[:, :size].sum(axis=1)
    log_weights += np.log(scale).sum() - proposal.logpdf(standardized)
    positions[:, :-1] = priors["lower"] + (priors["upper"] - priors["lower"]) * fractions[:, :-1]
    populations = target.unpack_populations(positions)

    classes = list(
        zip(build_class_likelihoods(target.spec, target.trials), populations.classes, strict=True)
    )
    for person in range(target.person_count):
        terms = np.array(
            [
                _integrate_person(likelihood, person, p, rng)
                for likelihood, p in classes[: 1 + is_mixture]
            ]
        )
        log_weights += (
            logsumexp(terms + np.log(populations.share.T), axis=0) if is_mixture else terms[0]
        )
    if not is_mixture:  # the prior probability that everyone is in the first class
        log_weights += np.log(beta(1, 1).moment(target.person_count))
    return logsumexp(log_weights) - np.log(_POPULATION_DRAWS), 1 / np.sum(softmax(log_weights) ** 2)


def main() -> None:
    choices, rng = ppl.datasets.rieskamp2008(DATA_DIRECTORY), np.random.default_rng(1)
    spec = ppl.ChoiceModel("cpt+mvs", priors="paper").specify(choices)
    target = Target(spec, spec.build_trials(choices))
    modes = _find_modes(target, rng)
    for _ in range(2):
        (first, first_ess), (second, second_ess) = (
            _estimate_log_evidence(target, mode, rng) for mode in modes
        )
        print(
            f"log evidence {first:.1f} (ESS {first_ess:.0f}) "
            f"and {second:.1f} (ESS {second_ess:.0f}): "
            f"the second mode's weight is {expit(second - first):.1e}"
        )


if __name__ == "__main__":
    main()
