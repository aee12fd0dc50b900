"""Learn each person's sites and residual moments in warm-up."""

import math

from numpy.random import Generator

from custom_ops.jit.lanes import (
    LANE_COUNT,
    compute_maximum,
    compute_minimum,
    reduce_sum,
    view_lanes,
)
from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray
from ppl_models.choice.likelihood.calling import LOG_LIKELIHOOD_BY_ROW, evaluate_person
from ppl_models.choice.sampler.differences import (
    DISPLACED_LANES,
    compute_difference,
    write_displaced_inputs,
)
from ppl_models.choice.sampler.gaussians import set_common_inputs
from ppl_models.choice.sampler.linear_algebra import factorize_cholesky, multiply_transposed
from ppl_models.choice.sampler.random_choice import draw_log_weighted
from ppl_models.choice.sampler.state import MOVING_CLASSES, State

# Until this sweep only the last few sweeps count, so that nothing is left of the chain's start.
INITIAL_SWEEPS = 50
# With fewer members a population is close to its prior, and says nothing of where others would be.
MIN_INFORMATIVE_MEMBERS = 5
_SITE_INTERVAL = 3
_MAX_INFORMATION, _MAX_INFORMATION_RATIO = 1e12, 10.0
_MAX_RESIDUAL, _MIN_RESIDUAL_VARIANCE = 8.0, 0.01


@jit_kernel
def _get_learning_rate(sweep: int, initial_memory: float, interval: int) -> float:
    """Return the weight of the newest observation, if one is made every `interval` sweeps."""
    return 1 / (initial_memory + max(sweep - INITIAL_SWEEPS, 0) / (1.5 * interval))


@jit_kernel
def _learns_from_others(state: State, class_index: int) -> bool:
    """Return whether the class also learns about the people who are not in it."""
    classes, member_count = state.model.classes, 0
    for current_class in state.people.membership:
        member_count += classes[current_class].owner == classes[class_index].owner
    return member_count >= MIN_INFORMATIVE_MEMBERS or state.counters[0].phase < MOVING_CLASSES


@jit_kernel
def learn_residuals(state: State, _acceptance: FloatArray, rng: Generator) -> None:
    """Average in the weighted particles, and select people's values in the classes they are not in.

    The particles' weights, and the Gaussians that they were drawn from, must be current.
    """
    particles, sites, class_count = state.particles, state.sites, len(state.model.classes)
    rate = _get_learning_rate(state.counters[0].sweep, 10, 1)
    scores, weights = view_lanes(state.person_work.vectors[0]), view_lanes(particles.log_weight)
    for class_index, layout in enumerate(state.model.classes):
        size = layout.random_count
        mean = sites.residual_mean[class_index]
        moment = sites.residual_moment[class_index]
        factor = state.gaussians.residual_factor[class_index]
        learns_from_others = _learns_from_others(state, class_index)
        for person, current_class in enumerate(state.people.membership):
            class_weight = state.work.class_weights[class_index, person]
            if not math.isnan(class_weight):
                sites.class_frequency[class_index, person] += rate * (
                    class_weight - sites.class_frequency[class_index, person]
                )
            first_block = particles.first_block[person * class_count + class_index]
            stop_block = particles.first_block[person * class_count + class_index + 1]
            start = first_block * LANE_COUNT
            selected = draw_log_weighted(
                particles.log_weight[start : stop_block * LANE_COUNT], -1, rng
            )
            if selected < 0:
                continue
            for k in range(size if class_index != current_class else 0):
                state.people.values[class_index, k, person] = particles.values[k, start + selected]
            if not (learns_from_others or class_index == current_class):
                continue
            sites.stay_probability[class_index, person] += rate * (
                particles.log_weight[start] - sites.stay_probability[class_index, person]
            )

            for row in range(size):
                mean[row, person] *= 1 - rate
                for column in range(row + 1):
                    moment[row, column, person] *= 1 - rate
            for block in range(first_block, stop_block):
                for k in range(size):
                    scores[k] = (
                        view_lanes(particles.values)[k, block]
                        - state.gaussians.centre[class_index, k, person]
                    )
                multiply_transposed(
                    state.gaussians.precision_factor[class_index], person, size, scores
                )
                for row in range(size):
                    scores[row] = compute_minimum(
                        compute_maximum(scores[row], -_MAX_RESIDUAL), _MAX_RESIDUAL
                    )
                    weighted = rate * weights[block] * scores[row]
                    mean[row, person] += reduce_sum(weighted)
                    for column in range(row + 1):
                        moment[row, column, person] += reduce_sum(weighted * scores[column])
            for row in range(size):
                for column in range(row + 1):
                    factor[row, column, person] = (
                        moment[row, column, person] - mean[row, person] * mean[column, person]
                    )
                factor[row, row, person] += _MIN_RESIDUAL_VARIANCE
            factorize_cholesky(factor, person, size)


@jit_kernel
def learn_sites(state: State, _acceptance: FloatArray, _rng: Generator) -> None:
    """Average in each person's gradient, and the outer products of their rows' gradients.

    Averaged over a person's posterior, these give a Gaussian with the right mean even where the
    likelihood has no maximum. The population terms must be current.
    """
    model, sites, work, sweep = state.model, state.sites, state.person_work, state.counters[0].sweep
    interval = 1 if sweep < INITIAL_SWEEPS // 2 else _SITE_INTERVAL
    if sweep % interval:
        return
    base_rate = _get_learning_rate(sweep, 3, interval) if sweep else 1.0
    scores = state.work.row_scores
    point, differences, gradient = work.vectors[0], work.vectors[1], work.vectors[2]
    for class_index, layout in enumerate(model.classes):
        size, input_count = layout.random_count, layout.random_count + layout.common_count
        precision, information = sites.precision[class_index], sites.information[class_index]
        set_common_inputs(model, state.population, class_index, view_lanes(work.inputs))
        for k in range(size, input_count):
            point[k] = work.inputs[k * LANE_COUNT]
        learns_from_others = _learns_from_others(state, class_index)
        for person, likelihood in enumerate(model.likelihoods[class_index]):
            if not (learns_from_others or class_index == state.people.membership[person]):
                continue
            for k in range(input_count):
                differences[k] = compute_difference(precision[k, k, person])
                if k < size:
                    point[k] = state.people.values[class_index, k, person]
            total_information = 0.0
            for first in range(0, input_count, DISPLACED_LANES):
                stop = write_displaced_inputs(point, differences, input_count, first, work.inputs)
                evaluate_person(
                    likelihood, work.inputs, work.kernel, work.output, LOG_LIKELIHOOD_BY_ROW
                )
                for k in range(first, stop):
                    gradient[k] = 0.0
                    for row in range(likelihood.row_count):
                        change = (
                            work.output[row * LANE_COUNT + k - first]
                            - work.output[(row + 1) * LANE_COUNT - 1]
                        )
                        scores[k, row] = change / differences[k]
                        gradient[k] += scores[k, row]
                        total_information += scores[k, row] ** 2
            if not total_information < _MAX_INFORMATION:
                continue
            # One visit to a steep region must not outweigh all the others.
            rate = base_rate
            for k in range(input_count if sweep >= INITIAL_SWEEPS else 0):
                square = 0.0
                for row in range(likelihood.row_count):
                    square += scores[k, row] ** 2
                rate = min(
                    rate,
                    base_rate * _MAX_INFORMATION_RATIO * (precision[k, k, person] + 1) / square,
                )
            for k in range(input_count):
                for column in range(k + 1):
                    product = 0.0
                    for row in range(likelihood.row_count):
                        product += scores[k, row] * scores[column, row]
                    precision[k, column, person] += rate * (product - precision[k, column, person])
                    precision[column, k, person] = precision[k, column, person]
                    gradient[k] += product * point[column]
                    gradient[column] += product * point[k] * (column < k)
            for k in range(input_count):
                information[k, person] += rate * (gradient[k] - information[k, person])
