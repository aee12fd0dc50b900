"""The posterior mode of the log hyperparameters, for many surveys at once."""

import numpy as np

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.survey.model import answer_probabilities
from ppl_models.survey.model.hyperparameters import (
    PRIOR_RATE,
    complete_hyperparameters,
    get_free_names,
)

_FINITE_DIFFERENCE_STEP = 1e-6
_MAX_ITERATIONS = 200
_SEARCH_COUNT = 3
# A search ends when it is this many posterior SDs from the mode.
_TOLERANCE = 0.02


def log_posterior(free: FloatArray, counts: IntArray, e: float | None) -> FloatArray:
    """Return the unnormalised log posterior of untransformed `(row, free)` values."""
    return answer_probabilities.log_likelihood(
        complete_hyperparameters(free, e), counts
    ) - PRIOR_RATE * free.sum(axis=1)


def find_mode(counts: IntArray, e: float | None) -> FloatArray:
    """Return the free hyperparameters' mode for one `(heads, price step)` table of counts."""
    mode = np.ones(len(get_free_names(e)))
    for _ in range(_SEARCH_COUNT):  # a search from a distant start can stall on an outdated Hessian
        (mode,) = find_modes(counts[None], e, mode)
    return mode


def find_modes(counts: IntArray, e: float | None, start: FloatArray) -> FloatArray:
    """Return `(survey, free)` modes for `(survey, heads, price step)` counts.

    A quasi-Newton search, which starts from the Fisher information at `start`.
    """
    size, logs = len(start), np.tile(np.log(start), (len(counts), 1))
    covariance = np.tile(compute_covariance(start, counts[0], e), (len(counts), 1, 1))

    def compute_objective(points: FloatArray, surveys: IntArray) -> FloatArray:
        return log_posterior(np.exp(points), counts[surveys], e) + points.sum(axis=1)

    def compute_gradient(surveys: IntArray) -> FloatArray:
        moved = [
            compute_objective(logs[surveys] + _FINITE_DIFFERENCE_STEP * unit, surveys)
            for unit in np.eye(size)
        ]
        return (np.transpose(moved) - objectives[surveys, None]) / _FINITE_DIFFERENCE_STEP

    active = np.arange(len(counts))
    objectives, step_sizes = compute_objective(logs, active), np.ones(len(counts))
    gradients = compute_gradient(active)
    for _ in range(_MAX_ITERATIONS):
        steps = np.matvec(covariance[active], gradients[active]) * step_sizes[active, None]
        unconverged = np.vecdot(steps, gradients[active]) > _TOLERANCE**2
        if not unconverged.any():
            break
        active, steps = active[unconverged], steps[unconverged]
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True), 1)
        proposed_objectives = compute_objective(logs[active] + steps, active)
        improved = proposed_objectives > objectives[active]
        step_sizes[active] = np.where(improved, 1, step_sizes[active] / 4)
        if len(moved := active[improved]):
            logs[moved] += steps[improved]
            objectives[moved], previous_gradients = proposed_objectives[improved], gradients[moved]
            gradients[moved] = compute_gradient(moved)
            covariance[moved] = _update_covariance(
                covariance[moved], steps[improved], previous_gradients - gradients[moved]
            )
    return np.exp(logs)


def compute_covariance(free: FloatArray, counts: IntArray, e: float | None) -> FloatArray:
    """Invert the Fisher information of the log hyperparameters plus the priors' curvature."""
    points = free * np.exp(_FINITE_DIFFERENCE_STEP * np.eye(len(free) + 1, len(free), -1))
    tables = answer_probabilities.compute_log_probabilities(
        complete_hyperparameters(points, e), len(counts) - 1
    ).reshape(len(points), -1)
    scores = (tables[1:] - tables[0]) / _FINITE_DIFFERENCE_STEP
    information = counts.sum() * (scores * np.exp(tables[0])) @ scores.T
    return np.linalg.inv(information + np.diag(PRIOR_RATE * free))


def _update_covariance(
    covariance: FloatArray, steps: FloatArray, changes: FloatArray
) -> FloatArray:
    """Apply the BFGS update to the surveys that meet the curvature condition."""
    curvature = np.vecdot(steps, changes)[:, None, None]
    weighted = steps[:, :, None] / np.where(curvature > 0, curvature, np.inf)
    projection = np.eye(steps.shape[1]) - weighted * changes[:, None]
    return projection @ covariance @ projection.mT + weighted * steps[:, None]
