"""Score held-out answers against posterior draws, in running sums that do not grow with the run."""

import numpy as np
from numpy.random import Generator

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.comparison.jackknife import BATCHES_PER_ROUND, LogMeanJackknife
from ppl_models.choice.comparison.marginal_likelihood import MarginalLikelihoodEstimator
from ppl_models.choice.model.population import PersonDraws, Populations
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.model.trials import Trials
from ppl_models.choice.results.prediction import LogOdds
from ppl_models.data.task_rows import compute_answer_widths

_MIN_PROBABILITY = np.finfo(float).tiny


class HeldOutScoreAccumulator:
    """The predictive probability of held-out answers.

    Parameters
    ----------
    fitted_indices
        Each person's index in the fit, or -1 for one who is drawn from the population.
    by_person
        Whether a log density is of all of a person's answers together, rather than of one.
    """

    def __init__(
        self, spec: Specification, trials: Trials, fitted_indices: IntArray, *, by_person: bool
    ) -> None:
        self._fitted_indices, self._covariates = fitted_indices, trials.person_design.membership
        self._rows = LogOdds(spec, trials)
        self._estimator = MarginalLikelihoodEstimator(spec, trials) if by_person else None
        self._draw_count, self._widths = 0, compute_answer_widths(trials.parts, trials.task)
        self.jackknife = LogMeanJackknife()
        self._probability_sums = np.zeros(len(trials))
        self._person_log_sums = np.full(len(fitted_indices), -np.inf)

    @property
    def p_chosen(self) -> FloatArray:
        return self._probability_sums / self._draw_count

    @property
    def log_density(self) -> FloatArray:
        if self._estimator:
            return self._person_log_sums - np.log(self._draw_count)
        return np.log(np.maximum(self.p_chosen / self._widths, _MIN_PROBABILITY))

    def add_draws(
        self, populations: Populations, fitted_people: PersonDraws, chain_count: int, rng: Generator
    ) -> FloatArray:
        """Accumulate draws that are ordered by chain. Return each `(chain, draw)` value of lcv."""
        self._draw_count += len(populations.share)
        lcv, shape = np.zeros(len(populations.share)), (chain_count, BATCHES_PER_ROUND, -1)
        log_sums = np.empty((*shape[:2], len(self._probability_sums)))
        people = self._select_people(populations, fitted_people, rng)
        for rows, log_likelihoods in self._rows.iterate_log_likelihoods(people):
            probability = np.exp(log_likelihoods) * self._widths[rows]
            self._probability_sums[rows] += probability.sum(axis=0)
            lcv += probability.sum(axis=1)
            batch_sums = probability.reshape(*shape, len(rows)).sum(axis=2)
            log_sums[..., rows] = np.log(np.maximum(batch_sums, _MIN_PROBABILITY))
        if self._estimator:
            log_densities = self._estimator.estimate_log_densities(populations, rng)
            log_sums = np.logaddexp.reduce(log_densities.reshape(*shape, log_densities.shape[1]), 2)
            self._person_log_sums = np.logaddexp(
                self._person_log_sums, np.logaddexp.reduce(log_sums, axis=(0, 1))
            )
        self.jackknife.add_batches(log_sums, len(lcv) // (chain_count * BATCHES_PER_ROUND))
        return lcv.reshape(chain_count, -1) / len(self._probability_sums)

    def _select_people(
        self, populations: Populations, fitted: PersonDraws, rng: Generator
    ) -> PersonDraws:
        indices, is_new = self._fitted_indices.copy(), self._fitted_indices < 0
        indices[is_new] = fitted.membership.shape[1] + np.arange(is_new.sum())
        people = fitted.append_people(populations.draw_people(self._covariates[is_new], rng))
        values = [class_values[:, indices] for class_values in people.random_values]
        return PersonDraws(people.membership[:, indices], values, people.populations)
