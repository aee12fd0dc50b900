"""Hamiltonian Monte Carlo on the population parameters, with people summed over their particles.

It evaluates no likelihood, so the common coefficients stay fixed. The particles cannot be proposed
from the current population, or their density would pin it. They are proposed from a *reference*
position: a function of a noisy copy of the position, which is an auxiliary variable of the target.
"""

import math

import numpy as np
from numpy.random import Generator

from custom_ops.jit.lanes import (
    compute_exp,
    compute_maximum,
    convert_to_lanes,
    reduce_maximum,
    reduce_sum,
    select_less,
    view_lanes,
)
from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray
from ppl_models.choice.sampler.gaussians import set_gaussians
from ppl_models.choice.sampler.hamiltonian import (
    adapt_step_size,
    copy_vector,
    update_momentum,
    update_position,
)
from ppl_models.choice.sampler.population_terms import (
    compute_log_population,
    set_all_populations,
    write_class_prior_gradient,
    write_population_gradient,
)
from ppl_models.choice.sampler.random_choice import compute_acceptance
from ppl_models.choice.sampler.state import MOVING_PEOPLE, POPULATION, SAMPLING, State

# Beyond about this many SDs of the noisy copy from the posterior mean, it is not shrunk.
_SHRINKAGE_RANGE = 3.5
_LEAPFROG_STEPS, _TARGET_ACCEPTANCE, _MAX_STEP_SIZE = 8, 0.75, 0.35
# The SD of the log step size. Small steps get through where the covariance is nearly singular.
_STEP_JITTER = 0.6


@jit_kernel
def draw_reference(state: State, _acceptance: FloatArray, rng: Generator) -> None:
    """Draw the noisy copy, and set the population terms and Gaussians at the reference position."""
    noisy_copy, reference, tuning = state.work.vectors[0], state.work.vectors[1], state.tuning
    model, velocity_scales = state.model, state.work.vectors[4]
    for index, noise in enumerate(tuning.noise):
        reference[index] = noisy_copy[index] = state.position[index]
        velocity_scales[index] = 1
        if noise > 0:
            noisy_copy[index] += noise * rng.standard_normal()
            deviation = noisy_copy[index] - tuning.location[index]
            distance = deviation * math.sqrt(tuning.shrinkage[index]) / noise / _SHRINKAGE_RANGE
            reference[index] = (
                noisy_copy[index] - tuning.shrinkage[index] / (1 + distance**4) * deviation
            )
    set_all_populations(model, reference, state.population)
    for class_index, layout in enumerate(model.classes):
        set_gaussians(
            model, state.population, state.sites, state.gaussians, class_index, state.person_work
        )
        # Given the particles, a mean's posterior narrows with its SD.
        for index in range(layout.start, layout.sigma_start):
            if model.mean_target[index] >= 0:
                sigma_index = layout.sigma_start + model.mean_target[index]
                velocity_scales[index] = math.exp(
                    min(reference[sigma_index] - tuning.location[sigma_index], 0.0)
                )


@jit_kernel
def _weigh_particles(state: State, position: FloatArray, gradient: FloatArray) -> float:
    """Set the particles' weights at `position`, write the gradient and return the log density."""
    model, population, particles, work = state.model, state.population, state.particles, state.work
    log_density = set_all_populations(model, position, population)
    class_count, zero = len(model.classes), convert_to_lanes(0, np.float64)
    values, weights = view_lanes(particles.values), view_lanes(particles.weight)
    log_weights, moments = view_lanes(particles.log_weight), view_lanes(work.second_moments)
    log_likelihoods = view_lanes(particles.log_likelihood)
    log_proposals = view_lanes(particles.log_proposal)
    deviations = view_lanes(state.person_work.vectors[0])
    sums = view_lanes(state.person_work.vectors[1])
    for element in np.ndindex(moments.shape):
        moments[element] = zero

    for person in range(len(state.people.membership)):
        starts, maxima, masses = particles.first_block[person * class_count :], zero - np.inf, zero
        for class_index, layout in enumerate(model.classes):
            for block in range(starts[class_index], starts[class_index + 1]):
                for k in range(layout.random_count):
                    deviations[k] = values[k, block] - population.means[class_index, k, person]
                log_weight = compute_log_population(
                    population, class_index, layout.random_count, deviations
                )
                log_weight += log_likelihoods[block] - log_proposals[block]
                log_weight += population.log_class_prior[class_index, person]
                log_weights[block] = select_less(log_weight, np.inf, log_weight, -np.inf)
                maxima = compute_maximum(log_weights[block], maxima)
        maximum = reduce_maximum(maxima)
        for block in range(starts[0], starts[class_count]):
            weights[block] = compute_exp(log_weights[block] - maximum)
            masses += weights[block]
        mass = reduce_sum(masses)
        log_density += maximum + math.log(mass)

        for class_index, layout in enumerate(model.classes):
            class_weight = zero
            for k in range(layout.random_count):
                sums[k] = zero
            for block in range(starts[class_index], starts[class_index + 1]):
                weights[block] *= 1 / mass
                class_weight += weights[block]
                for k in range(layout.random_count):
                    deviations[k] = values[k, block] - population.means[class_index, k, person]
                    weighted = weights[block] * deviations[k]
                    sums[k] += weighted
                    for column in range(k + 1):
                        moments[class_index, k, column] += weighted * deviations[column]
            work.class_weights[class_index, person] = reduce_sum(class_weight)
            for k in range(layout.random_count):
                work.deviations[class_index, k, person] = reduce_sum(sums[k])

    for class_index in range(class_count):
        write_population_gradient(model, position, population, class_index, work, gradient)
    write_class_prior_gradient(model, population, work.class_weights, gradient)
    for index, noise in enumerate(state.tuning.noise):
        if noise > 0:
            score = (position[index] - work.vectors[0, index]) / noise
            log_density -= 0.5 * score**2
            gradient[index] -= score / noise
    return log_density


@jit_kernel
def run_population_move(state: State, acceptance: FloatArray, rng: Generator) -> None:
    """Run one trajectory. The particles' weights and the population terms are left current."""
    proposal = state.work.vectors[1]
    momentum = state.work.vectors[2]
    gradient = state.work.vectors[3]
    factor, counters, size = state.tuning.metric_factors[0], state.counters[0], len(proposal)
    scales = state.work.vectors[4]
    log_ratio = -_weigh_particles(state, state.position, gradient)
    copy_vector(gradient, state.work.gradients[0], 0, size)
    if counters.phase == MOVING_PEOPLE:
        return
    copy_vector(state.position, proposal, 0, size)
    for index in range(size):
        momentum[index] = rng.standard_normal()
        log_ratio += 0.5 * momentum[index] ** 2
    step = state.tuning.step_sizes[0] * math.exp(_STEP_JITTER * rng.standard_normal())
    log_density = 0.0
    for leapfrog_index in range(_LEAPFROG_STEPS):
        update_momentum(
            momentum, gradient, factor, scales, step if leapfrog_index else step / 2, 0, size
        )
        update_position(proposal, momentum, factor, scales, step, 0, size)
        log_density = _weigh_particles(state, proposal, gradient)
    log_ratio += log_density - update_momentum(
        momentum, gradient, factor, scales, step / 2, 0, size
    )

    probability = compute_acceptance(log_ratio)
    if rng.random() < probability:
        copy_vector(proposal, state.position, 0, size)
    else:
        _weigh_particles(state, state.position, gradient)
    acceptance[POPULATION, 0] += probability
    acceptance[POPULATION, 1] += 1
    if counters.phase < SAMPLING:
        state.tuning.step_sizes[0] = adapt_step_size(
            state.tuning.step_sizes[0],
            probability - _TARGET_ACCEPTANCE,
            _MAX_STEP_SIZE,
            counters.sweep,
        )
