"""Hamiltonian Monte Carlo on a class's population parameters and its members' z-scores.

The z-scores are under the members' Gaussians, which follow the population. So the target is close
to a standard normal whether the data are weak or strong. The likelihood's gradient comes from
finite differences, which affect only the acceptance rate. This is the only move of the common
coefficients.
"""

import math

import numpy as np
from numpy.random import Generator

from custom_ops.jit.lanes import (
    LANE_COUNT,
    compute_maximum,
    compute_sqrt,
    convert_to_lanes,
    reduce_sum,
    select_less,
    view_lanes,
)
from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray
from ppl_models.choice.likelihood.calling import TOTAL, evaluate_person
from ppl_models.choice.sampler.differences import (
    DISPLACED_LANES,
    compute_difference,
    write_displaced_inputs,
)
from ppl_models.choice.sampler.gaussians import set_gaussians
from ppl_models.choice.sampler.hamiltonian import (
    adapt_step_size,
    copy_vector,
    update_momentum,
    update_position,
)
from ppl_models.choice.sampler.linear_algebra import solve_lower, solve_transposed
from ppl_models.choice.sampler.population_terms import set_population, write_population_gradient
from ppl_models.choice.sampler.random_choice import compute_acceptance
from ppl_models.choice.sampler.state import SAMPLING, TRANSPORT, State
from ppl_models.choice.sampler.transport import mark_members, set_candidate

TRAJECTORY_LENGTH, MAX_LEAPFROG_STEPS = 1.6, 10
_TARGET_ACCEPTANCE, _MAX_STEP_SIZE, _STEP_JITTER = 0.7, 0.7, 0.4
_MAX_ENERGY_RANGE = 30.0
# The members' energy errors add up. Beyond this many members their steps shrink, so that the
# population's need not. The particle move then does most of the mixing of the z-scores.
_FULL_STEP_MEMBERS, _MEMBER_STEP_EXPONENT = 64, 0.6
_FORCE_LEARNING_RATE, _MIN_FORCE_VARIANCE, _MAX_SQUARED_FORCE = 0.04, 0.7, 50.0


@jit_kernel
def _differentiate_likelihood(state: State, class_index: int) -> float:
    """Return the members' log-likelihood at the candidate, and write each one's gradient."""
    model, work, person_work = state.model, state.work, state.person_work
    size = model.classes[class_index].random_count
    site_precision = state.sites.precision[class_index]
    count, total = size + model.classes[class_index].common_count, 0.0
    point, differences, output = person_work.vectors[0], person_work.vectors[1], person_work.output
    for k in range(size, count):
        point[k] = state.population.values[model.common_index[class_index, k - size]]
    for person, current_class in enumerate(state.people.membership):
        if current_class != class_index:
            continue
        for k in range(count):
            differences[k] = compute_difference(site_precision[k, k, person])
            if k < size:
                point[k] = work.candidate_values[0, k, person]
        for first in range(0, max(count, 1), DISPLACED_LANES):
            stop = write_displaced_inputs(point, differences, count, first, person_work.inputs)
            evaluate_person(
                model.likelihoods[class_index, person],
                person_work.inputs,
                person_work.kernel,
                output,
                TOTAL,
            )
            for k in range(first, stop):
                slope = (output[k - first] - output[LANE_COUNT - 1]) / differences[k]
                # The curvature biases a forward difference, and the bias adds up over the members.
                bias = -0.5 * differences[k] * site_precision[k, k, person]
                work.likelihood_gradients[k, person] = slope - bias
        work.candidate_log_likelihood[person] = output[LANE_COUNT - 1]
        total += output[LANE_COUNT - 1]
    return total


@jit_kernel
def _write_gradients(state: State, class_index: int, gradient: FloatArray) -> None:
    """Write the gradient of the position, and leave that of the z-scores in `person_forces`.

    The log density is the sites' marginal posterior, plus the z-scores' standard normal, plus the
    members' log-likelihood less their sites. The last part enters by the chain rule.
    """
    model, population, work, sites = state.model, state.population, state.work, state.sites
    layout, zero = model.classes[class_index], convert_to_lanes(0, np.float64)
    size, common_index = layout.random_count, model.common_index[class_index]
    factor = view_lanes(state.gaussians.precision_factor[class_index])
    centre = view_lanes(state.gaussians.centre[class_index])
    precision = view_lanes(sites.precision[class_index])
    information = view_lanes(sites.information[class_index])
    deviations = view_lanes(work.deviations[class_index])
    moments = view_lanes(work.second_moments[class_index])
    scores = view_lanes(work.residuals)
    forces = view_lanes(work.person_forces)
    values = view_lanes(work.candidate_values[0])
    likelihood_gradients = view_lanes(work.likelihood_gradients)
    matrix = view_lanes(work.lane_matrix)
    is_member = view_lanes(work.class_weights[class_index])
    means = view_lanes(population.means[class_index])
    shift = view_lanes(state.person_work.vectors[0])
    common_sums = view_lanes(state.person_work.vectors[1])
    for row in range(size):
        for column in range(size):
            moments[row, column] = zero
    for common in range(layout.common_count):
        common_sums[common] = zero

    for block in range(len(is_member)):
        for row in range(size):
            excess = likelihood_gradients[row, block] - information[row, block]
            for k in range(size):
                excess += precision[row, k, block] * values[k, block]
            for k in range(layout.common_count):
                excess += precision[row, size + k, block] * population.values[common_index[k]]
            shift[row] = select_less(0, is_member[block], excess, zero)
        solve_lower(factor, block, size, shift)
        for row in range(size):
            forces[row, block] = shift[row] - scores[row, block]
            for column in range(row + 1):  # from the derivative of the Cholesky factor
                matrix[row, column] = matrix[column, row] = scores[row, block] * shift[column]
            matrix[row, row] += is_member[block]
        solve_transposed(factor, block, size, shift)
        for row in range(size):
            solve_transposed(factor, block, size, matrix[row])
        for column in range(size):
            solve_transposed(factor, block, size, matrix[:, column])
        for row in range(size):
            offset = is_member[block] * (centre[row, block] - means[row, block])
            deviations[row, block] = offset + shift[row]
            for column in range(row + 1):
                product = (
                    deviations[row, block] * deviations[column, block] - shift[row] * shift[column]
                )
                moments[row, column] += matrix[row, column] + product
        for common in range(layout.common_count):
            total = likelihood_gradients[size + common, block]
            for k in range(size):
                total += precision[size + common, k, block] * (
                    values[k, block] - centre[k, block] - shift[k]
                )
            common_sums[common] += select_less(0, is_member[block], total, zero)

    write_population_gradient(
        model, work.candidate_positions[0], population, class_index, work, gradient
    )
    for common, index in enumerate(common_index[: layout.common_count]):
        gradient[index] += population.derivatives[index] * reduce_sum(common_sums[common])


@jit_kernel
def _update_members(
    state: State, class_index: int, force_step: float, velocity_step: float
) -> float:
    """Update the momenta of the z-scores, then the z-scores. Return the kinetic energy."""
    work, energy = state.work, convert_to_lanes(0, np.float64)
    scores = view_lanes(work.residuals)
    momenta = view_lanes(work.person_momenta)
    forces = view_lanes(work.person_forces)
    scales = view_lanes(state.sites.velocity_scale[class_index])
    is_member = view_lanes(work.class_weights[class_index])
    for k in range(state.model.classes[class_index].random_count):
        for block in range(len(is_member)):
            scale = is_member[block] * scales[k, block]
            momenta[k, block] += force_step * scale * forces[k, block]
            scores[k, block] += velocity_step * scale * momenta[k, block]
            energy += 0.5 * momenta[k, block] * momenta[k, block]
    return reduce_sum(energy)


@jit_kernel
def _learn_velocity_scales(state: State, class_index: int) -> None:
    """Slow down the z-scores that feel larger forces than a standard normal would exert."""
    scales = view_lanes(state.sites.velocity_scale[class_index])
    forces = view_lanes(state.work.person_forces)
    rates = view_lanes(state.work.class_weights[class_index])
    for k in range(state.model.classes[class_index].random_count):
        for block in range(len(rates)):
            variance = 1 / (scales[k, block] * scales[k, block])
            square = forces[k, block] * forces[k, block]
            square = select_less(square, _MAX_SQUARED_FORCE, square, _MAX_SQUARED_FORCE)
            variance += _FORCE_LEARNING_RATE * rates[block] * (square - variance)
            scales[k, block] = 1 / compute_sqrt(compute_maximum(variance, _MIN_FORCE_VARIANCE))


@jit_kernel
def run_transport_moves(state: State, acceptance: FloatArray, rng: Generator) -> None:
    """Run a trajectory for each class at its rate, leaving its terms and Gaussians current."""
    work, tuning, counters, people = state.work, state.tuning, state.counters[0], state.people
    factor, proposal = tuning.metric_factors[1], work.candidate_positions[0]
    scales, momentum, gradient = work.vectors[4], work.vectors[2], work.vectors[3]
    for class_index, layout in enumerate(state.model.classes):
        start, stop, size = layout.start, layout.stop, layout.random_count
        has_population = stop > start and layout.owner == class_index
        if not has_population or rng.random() >= tuning.transport_rates[class_index]:
            continue
        member_count = mark_members(people, class_index, work.class_weights)
        copy_vector(state.position, proposal, start, stop)
        for index in range(start, stop):
            # The data's share of the precision grows with the member count, which stays fixed here.
            prior_share = min(
                (tuning.metric_scales[1, index] / tuning.prior_scales[index]) ** 2, 0.7
            )
            count_ratio = member_count / max(tuning.member_counts[class_index], 0.5)
            scales[index] = 1 / math.sqrt(prior_share + (1 - prior_share) * count_ratio)
            momentum[index] = rng.standard_normal()
        for k in range(size):
            for person, is_member in enumerate(work.class_weights[class_index]):
                work.person_momenta[k, person] = rng.standard_normal() if is_member else 0.0
        step = tuning.step_sizes[1 + class_index] * math.exp(_STEP_JITTER * rng.standard_normal())
        member_step = step * max(member_count / _FULL_STEP_MEMBERS, 1) ** -_MEMBER_STEP_EXPONENT
        step_count = min(
            math.ceil(TRAJECTORY_LENGTH / tuning.step_sizes[1 + class_index]),
            MAX_LEAPFROG_STEPS,
        )

        initial_energy = min_energy = max_energy = energy = 0.0
        lane = np.intp(0)  # numba would compile `set_candidate` again for a literal
        for step_index in range(step_count + 1):
            energy = -set_candidate(state, class_index, lane, step_index == 0)
            energy -= _differentiate_likelihood(state, class_index)
            _write_gradients(state, class_index, gradient)
            half_step = step / 2 if step_index else 0.0
            energy += update_momentum(momentum, gradient, factor, scales, half_step, start, stop)
            energy += _update_members(state, class_index, member_step / 2 * (step_index > 0), 0.0)
            if step_index == 0:
                initial_energy = min_energy = max_energy = energy
                copy_vector(gradient, work.gradients[1], start, stop)
                if counters.phase < SAMPLING:
                    _learn_velocity_scales(state, class_index)
            min_energy, max_energy = min(min_energy, energy), max(max_energy, energy)
            if not (max_energy - min_energy < _MAX_ENERGY_RANGE and math.isfinite(energy)):
                energy = np.inf  # the reverse trajectory has the same range, so this is symmetric
                break
            if step_index < step_count:
                update_momentum(momentum, gradient, factor, scales, step / 2, start, stop)
                update_position(proposal, momentum, factor, scales, step, start, stop)
                _update_members(state, class_index, member_step / 2, member_step)

        probability = compute_acceptance(initial_energy - energy)
        if rng.random() < probability:
            copy_vector(proposal, state.position, start, stop)
            for person, current_class in enumerate(people.membership):
                if current_class == class_index:
                    people.log_likelihood[class_index, person] = work.candidate_log_likelihood[
                        person
                    ]
                    for k in range(size):
                        people.values[class_index, k, person] = work.candidate_values[0, k, person]
        else:
            set_population(state.model, state.position, state.population, class_index)
            set_gaussians(
                state.model,
                state.population,
                state.sites,
                state.gaussians,
                class_index,
                state.person_work,
            )
        acceptance[TRANSPORT, 0] += probability
        acceptance[TRANSPORT, 1] += 1
        if counters.phase < SAMPLING:
            tuning.step_sizes[1 + class_index] = adapt_step_size(
                tuning.step_sizes[1 + class_index],
                probability - _TARGET_ACCEPTANCE,
                _MAX_STEP_SIZE,
                counters.sweep,
            )
