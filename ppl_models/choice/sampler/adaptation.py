"""Tune the moves of the population parameters from the draws of one warm-up stage."""

from collections.abc import Sequence

import numpy as np

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.sampler.chain import Chain
from ppl_models.choice.sampler.site_learning import MIN_INFORMATIVE_MEMBERS
from ppl_models.choice.sampler.state import Tuning
from ppl_models.choice.sampler.target import Target
from ppl_models.choice.sampler.transport_move import MAX_LEAPFROG_STEPS, TRAJECTORY_LENGTH
from ppl_models.inference.chains import Draws

# The SD of the noisy copy, in posterior SDs, and at most on the logarithm of an SD.
_RELATIVE_NOISE, _MAX_LOG_SIGMA_NOISE = 2.0, 0.6
# At most in the metric's scales. Where the particles allow only short moves, more noise would not
# lengthen them, and would only make the proposals miss.
_MAX_METRIC_NOISE = 2.5
# An SD with this coefficient of variation gets a scale move in every sweep.
_FULL_RATE_VARIATION, _MIN_SCALE_RATE = 0.6, 0.05
_MAX_MARGINAL_RATE, _MAX_CONDITIONAL_RATE = 1.0, 0.25
_RELATIVE_SPACING = 0.5
# Transport runs in every sweep if the particles narrow the posterior variance by this factor.
_FULL_RATE_CONSTRAINT, _MIN_TRANSPORT_RATE = 9.0, 0.1
_FULL_CLASS_QUANTILE, _MIN_OCCUPANCY, _MIN_SELECTED_DRAWS = 0.9, 0.4, 60


def adapt_population_moves(chains: Sequence[Chain], draws: Draws) -> None:
    """Give all `chains` the same tuning, from their `draws`."""
    target, tuning = chains[0].target, chains[0].state.tuning
    log_step_sizes = [np.log(chain.state.tuning.step_sizes) for chain in chains]
    tuning.step_sizes[:] = np.exp(np.mean(log_step_sizes, axis=0))
    owners = target.model.classes["owner"]
    tuning.step_sizes[1:] = tuning.step_sizes[1 + owners]
    draws, member_counts = _select_occupied_draws(owners, draws)
    tuning.member_counts[:] = member_counts
    _adapt_metrics(target, tuning, draws)
    _adapt_reference(target, tuning, draws["position"])
    _adapt_scale_moves(target, tuning, draws["parameters"])
    for chain in chains[1:]:
        for name in set(Tuning._fields) - {"particle_blocks", "walk_counts"}:
            getattr(chain.state.tuning, name)[:] = getattr(tuning, name)


def _select_occupied_draws(owners: IntArray, draws: Draws) -> tuple[Draws, FloatArray]:
    """Drop the draws in which a class has lost most of its members. Also return the mean counts.

    Such a class's population spreads out to its prior. Tuning for that spread would make all
    proposals miss once the class has its members again.
    """
    membership = owners.astype(np.int16)[draws["membership"]]
    counts = np.stack([(membership == c).sum(axis=-1) for c in range(len(owners))], axis=-1)
    full_counts = np.quantile(counts, _FULL_CLASS_QUANTILE, axis=(0, 1))
    is_occupied = (counts >= _MIN_OCCUPANCY * full_counts) | (full_counts < MIN_INFORMATIVE_MEMBERS)
    is_selected = is_occupied.all(axis=-1)
    if is_selected.all() or is_selected.sum() < _MIN_SELECTED_DRAWS:
        return draws, counts.mean(axis=(0, 1))
    selected = {name: values[is_selected][None] for name, values in draws.items()}
    return selected, counts[is_selected].mean(axis=0)


def compute_transport_reach(tuning: Tuning) -> FloatArray:
    """Return the fraction of a full transport trajectory that each class's step size covers.

    It is small where some members choose almost without error, which makes the likelihood stiff.
    """
    return np.minimum(tuning.step_sizes[1:] * MAX_LEAPFROG_STEPS / TRAJECTORY_LENGTH, 1)


def _compute_within_sd(values: FloatArray) -> FloatArray:
    return np.sqrt(values.var(axis=1).mean(axis=0))


def _adapt_reference(target: Target, tuning: Tuning, positions: FloatArray) -> None:
    scale = np.maximum(_compute_within_sd(positions), tuning.metric_scales[0])
    noise = np.minimum(_RELATIVE_NOISE * scale, _MAX_METRIC_NOISE * tuning.metric_scales[0])
    for layout in target.model.classes:
        sigmas = slice(layout["sigma_start"], layout["pair_start"])
        noise[sigmas] = np.minimum(noise[sigmas], _MAX_LOG_SIGMA_NOISE)
    tuning.location[:] = positions[:, positions.shape[1] // 3 :].mean(axis=(0, 1))
    tuning.noise[:] = noise * (tuning.noise > 0)
    tuning.shrinkage[:] = noise**2 / np.maximum(noise**2 + scale**2, 1e-300)


def _adapt_scale_moves(target: Target, tuning: Tuning, parameters: FloatArray) -> None:
    """Spend scale moves on the SDs that vary most for their size, and so come nearest to 0."""
    for layout, population in zip(
        target.model.classes, target.unpack_populations(parameters).classes, strict=True
    ):
        sigmas = slice(layout["sigma_start"], layout["pair_start"])
        shape = (*parameters.shape[:2], layout["random_count"])
        unique_variances = 1 / np.diagonal(
            np.linalg.pinv(population.correlation_matrix, hermitian=True), axis1=1, axis2=2
        )
        sds = np.stack([population.sigma, population.sigma * np.sqrt(unique_variances)])
        spreads = np.array([_compute_within_sd(values.reshape(shape)) for values in sds])
        variation = spreads / sds.mean(axis=1)
        rates = np.clip((variation / _FULL_RATE_VARIATION) ** 2, _MIN_SCALE_RATE, 1)
        rates[0] /= max(1, rates[0].sum() / _MAX_MARGINAL_RATE)
        rates[1] *= (
            _MAX_CONDITIONAL_RATE / max(rates[1].sum(), 0.5) * bool(population.correlation.size)
        )
        tuning.scale_rates[:, sigmas] = rates
        tuning.scale_spacings[:, sigmas] = _RELATIVE_SPACING * spreads


def _adapt_metrics(target: Target, tuning: Tuning, draws: Draws) -> None:
    positions = _centre_draws(draws["position"])
    gradients = _centre_draws(np.nan_to_num(draws["gradients"], nan=0, posinf=0, neginf=0))
    limit = 4 * np.median(np.abs(gradients), axis=0)  # the tails are heavy where an SD is small
    gradients = gradients.clip(-limit, limit)

    def estimate_factor(metric: int, block: IntArray) -> FloatArray:
        scales = tuning.metric_scales[metric]
        factor = _estimate_metric_factor(
            positions[:, block], gradients[:, metric, block], scales[block]
        )
        scales[block] = np.linalg.norm(factor, axis=1)
        return factor

    is_common = tuning.metric_scales[0] == 0
    block = np.flatnonzero(~is_common)
    tuning.metric_factors[0][np.ix_(block, block)] = estimate_factor(0, block)
    for class_index, layout in enumerate(target.model.classes):
        if layout["owner"] != class_index:
            continue
        block = np.arange(layout["start"], layout["stop"])
        tuning.metric_factors[1][np.ix_(block, block)] = estimate_factor(1, block)
        # The particles constrain the position by this factor more than the posterior does.
        constraint = (positions[:, block].std(axis=0) * gradients[:, 0, block].std(axis=0)).max(
            initial=0
        ) ** 2
        rate = (
            min((constraint - 1) / (_FULL_RATE_CONSTRAINT - 1), 1)
            * compute_transport_reach(tuning)[class_index] ** 2
        )
        rate = max(rate, _MIN_TRANSPORT_RATE)
        tuning.transport_rates[class_index] = 1 if layout["common_count"] else rate


def _centre_draws(values: FloatArray) -> FloatArray:
    """Subtract each chain's median, and concatenate the chains."""
    return np.concatenate(values - np.median(values, axis=1, keepdims=True))


def _estimate_metric_factor(
    positions: FloatArray, gradients: FloatArray, previous_scale: FloatArray
) -> FloatArray:
    """Return a square root of the inverse mass matrix, from centred `(draw, parameter)` arrays.

    That matrix is the geometric mean of the positions' covariance and the gradients' precision.
    For a Gaussian target it is exact long before a chain has mixed.
    """
    with np.errstate(all="ignore"):
        scale = np.nan_to_num(np.sqrt(positions.std(axis=0) / gradients.std(axis=0)))
    scale = scale.clip(previous_scale / 8, previous_scale * 8)
    draw_count, size = positions.shape
    covariance, gradient_covariance = (
        x.T @ x / draw_count for x in (positions / scale, gradients * scale)
    )
    shrinkage = np.diag(
        0.02 + size / draw_count * (np.diag(covariance) + np.diag(gradient_covariance))
    )
    root = _compute_matrix_power(gradient_covariance + shrinkage, 0.5)
    return scale[:, None] * np.linalg.solve(
        root, _compute_matrix_power(root @ (covariance + shrinkage) @ root, 0.25)
    )


def _compute_matrix_power(matrix: FloatArray, power: float) -> FloatArray:
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return eigenvectors * np.maximum(eigenvalues, 1e-12) ** power @ eigenvectors.T
