"""The default sampler: independence Metropolis on the posterior with people integrated out.

Proposals come from two Student-t densities, whose tails are heavier than the posterior's. One is
for the cube roots of the hyperparameters, on which a posterior like a Gamma is close to normal.
The other is for their own scale, on which the ridge between d and an estimated e is straight.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.survey.model.hyperparameters import Trace
from ppl_models.survey.samplers import mode

WARM_UP_SWEEPS = 25
_PROPOSALS_PER_SWEEP = 2
_SWEEP_BATCH_SIZE = 2000
_DEGREES_OF_FREEDOM = 6
_TRIAL_DRAWS, _MAX_TRIALS = 600, 10


class StudentT(NamedTuple):
    """A Student-t density of the hyperparameters' `order`-th roots, for an odd `order`."""

    order: int
    centre: FloatArray
    covariance: FloatArray

    def draw_points(self, count: int, rng: Generator) -> FloatArray:
        noise = rng.standard_normal((count, len(self.centre)))
        noise /= np.sqrt(rng.chisquare(_DEGREES_OF_FREEDOM, (count, 1)) / _DEGREES_OF_FREEDOM)
        return (self.centre + noise @ np.linalg.cholesky(self.covariance).T) ** self.order

    def log_density(self, free: FloatArray) -> FloatArray:
        """Return the untransformed log density, up to a constant shared by all instances."""
        roots, factor = self._compute_roots(free), np.linalg.cholesky(self.covariance)
        noise = np.linalg.solve(factor, (roots - self.centre).T)
        kernel = (
            -(_DEGREES_OF_FREEDOM + len(factor))
            / 2
            * np.log1p((noise**2).sum(axis=0) / _DEGREES_OF_FREEDOM)
        )
        return kernel - np.log(self.order * roots ** (self.order - 1) * np.diag(factor)).sum(axis=1)

    def match_moments(self, free: FloatArray, weights: FloatArray) -> StudentT:
        """Fit the weighted moments of `free`. 1% of the old covariance prevents singularity."""
        roots = self._compute_roots(free)
        covariance = 0.99 * np.cov(roots.T, aweights=weights) + 0.01 * self.covariance
        return StudentT(self.order, np.average(roots, axis=0, weights=weights), covariance)

    def _compute_roots(self, free: FloatArray) -> FloatArray:
        return np.sign(free) * np.abs(free) ** (1 / self.order)


class Proposal(NamedTuple):
    """An equal-weight mixture, and the log posterior that it approximates."""

    parts: list[StudentT]
    log_posterior: Callable[[FloatArray], FloatArray]

    def draw_points(self, count: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
        """Draw values of the free hyperparameters, and their log importance weights."""
        by_part = np.array([part.draw_points(count, rng) for part in self.parts])
        free = by_part[rng.integers(len(self.parts), size=count), np.arange(count)]
        density = np.logaddexp.reduce([part.log_density(free) for part in self.parts])
        return free, self.log_posterior(free) - density


def fit_proposal(counts: IntArray, e: float | None, rng: Generator) -> Proposal:
    """Start at the mode, and match the posterior's moments by importance sampling."""
    posterior_mode = mode.find_mode(counts, e)
    log_covariance, parts = mode.compute_covariance(posterior_mode, counts, e), []
    for order in (1, 3):
        centre = posterior_mode ** (1 / order)
        parts.append(StudentT(order, centre, log_covariance * np.outer(centre, centre) / order**2))
    proposal = Proposal(parts, partial(mode.log_posterior, counts=counts, e=e))
    for _ in range(_MAX_TRIALS):
        free, log_weights = proposal.draw_points(_TRIAL_DRAWS, rng)
        # Temper the weights until their ESS is large enough to estimate a covariance.
        for power in 0.7 ** np.arange(40):
            weights = np.exp(power * (log_weights - log_weights.max()))
            if (effective := weights.sum() ** 2 / (weights @ weights)) > _TRIAL_DRAWS / 10:
                break
        proposal = proposal._replace(
            parts=[part.match_moments(free, weights) for part in proposal.parts]
        )
        if power == 1 and effective > _TRIAL_DRAWS / 2:
            break
    return proposal


class CollapsedChain:
    """A chain that starts at its first proposal with a positive density."""

    def __init__(self, proposal: Proposal, rng: Generator) -> None:
        self._proposal, self._rng = proposal, rng
        self._point, self._log_weight = proposal.parts[0].centre, -np.inf
        self._cancelled = False
        self.sweeps = 0

    def halt(self) -> None:
        self._cancelled = True

    def draw(self, draws: int, thinning_interval: int) -> Trace:
        """Continue for `draws` draws, `thinning_interval` sweeps apart."""
        free = np.ones((draws, len(self._point)))
        completed, total = 0, draws * thinning_interval
        while completed < total and not self._cancelled:
            points = self._run_sweeps(min(_SWEEP_BATCH_SIZE, total - completed))
            draw, remainder = np.divmod(completed + np.arange(len(points)), thinning_interval)
            is_stored = remainder == thinning_interval - 1
            free[draw[is_stored]] = points[is_stored]
            completed += len(points)
        return Trace(free)

    def _run_sweeps(self, sweeps: int) -> FloatArray:
        """Return the state after each sweep. Proposals are independent, so they are batched."""
        count = sweeps * _PROPOSALS_PER_SWEEP
        points, log_weights = self._proposal.draw_points(count, self._rng)
        thresholds = log_weights + self._rng.standard_exponential(count)
        current, visited = -1, []
        for i, (threshold, log_weight) in enumerate(
            zip(thresholds.tolist(), log_weights.tolist(), strict=True)
        ):
            if threshold > self._log_weight:
                current, self._log_weight = i, log_weight
            visited.append(current)
        ends = visited[_PROPOSALS_PER_SWEEP - 1 :: _PROPOSALS_PER_SWEEP]
        points = np.vstack([points, self._point])[ends]
        self._point = points[-1]
        self.sweeps += sweeps
        return points
