"""The probability of all of a new person's answers, with class and parameters integrated out.

Few draws from a population explain a hundred answers at once, so the integral is estimated by
importance sampling. The person's answers decide only where the integrand is evaluated.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import softmax
from scipy.stats import multivariate_t

from ppl_models.arrays import FloatArray
from ppl_models.choice.likelihood.tables import build_class_likelihoods
from ppl_models.choice.model.population import Population, Populations
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.model.trials import Trials

_POPULATION_FRACTION = 0.2
_DEGREES_OF_FREEDOM = 5
_PILOT_ROUNDS = 6
_MIN_PILOT_ESS = 30


class MarginalLikelihoodEstimator:
    """For people who are not in a fit."""

    def __init__(self, spec: Specification, trials: Trials) -> None:
        self._likelihoods = build_class_likelihoods(spec, trials)
        self._covariates = trials.person_design.membership
        self._proposals: dict[tuple[int, int], Any] = {}

    def estimate_log_densities(self, populations: Populations, rng: Generator) -> FloatArray:
        """Return the log of an unbiased estimate for each `(draw, person)`."""
        terms = np.log(populations.compute_class_probabilities(self._covariates))
        for person, class_index in np.ndindex(terms.shape[1:]):
            population, key = populations.classes[class_index], (class_index, person)
            if not population.sigma.size:
                log_weights = self._likelihoods[class_index].compute_total(person, population.mean)
            else:
                if key not in self._proposals:
                    self._fit_proposal(key, population, rng)
                log_weights = self._draw_weighted(key, population, rng)[1]
            terms[:, person, class_index] += log_weights
        return np.logaddexp.reduce(terms, axis=-1)

    def _fit_proposal(self, key: tuple[int, int], population: Population, rng: Generator) -> None:
        values = population.draw_random_values(1, rng)[:, 0]
        self._proposals[key] = _fit_student(values, np.zeros(len(values)))
        for _ in range(_PILOT_ROUNDS):
            self._proposals[key] = _fit_student(*self._draw_weighted(key, population, rng))

    def _draw_weighted(
        self, key: tuple[int, int], population: Population, rng: Generator
    ) -> tuple[FloatArray, FloatArray]:
        """Return one person's random coefficients in one class and their log weight, by draw."""
        (class_index, person), proposal = key, self._proposals[key]
        values = population.draw_random_values(1, rng)[:, 0]
        proposed = proposal.rvs(len(values), random_state=rng).reshape(values.shape)
        np.copyto(values, proposed, where=rng.random((len(values), 1)) >= _POPULATION_FRACTION)
        log_population = population.compute_log_density(values)
        log_proposal = np.logaddexp(
            np.log(_POPULATION_FRACTION) + log_population,
            np.log(1 - _POPULATION_FRACTION) + proposal.logpdf(values),
        )
        log_likelihood = self._likelihoods[class_index].compute_total(
            person, population.complete_coefficients(values)
        )
        return values, log_population + log_likelihood - log_proposal


def _fit_student(values: FloatArray, log_weights: FloatArray) -> Any:
    """Return a Student-t around weighted points. The weights are tempered to a minimum ESS."""
    log_weights = np.maximum(log_weights, -1e100)
    weights = softmax(log_weights)
    while np.sum(weights**2) > 1 / min(_MIN_PILOT_ESS + 2 * values.shape[1], len(values) / 2):
        log_weights = log_weights / 1.5
        weights = softmax(log_weights)
    covariance = np.cov(values.T, aweights=weights)
    return multivariate_t(
        weights @ values, covariance, df=_DEGREES_OF_FREEDOM, allow_singular=False
    )
