"""Conditional importance sampling of each person's class and values (Andrieu et al., 2010).

A person's current values are one of their particles, and the others are drawn around their
Gaussian in each class. `population_move` then sums people over their particles.
"""

import math

import numpy as np
from numpy.random import Generator

from custom_ops.jit.lanes import (
    LANE_COUNT,
    Lanes,
    LanesArray,
    compute_exp,
    compute_log,
    compute_maximum,
    convert_to_lanes,
    select_less,
    view_lanes,
)
from custom_ops.jit.native import jit_inline, jit_kernel
from ppl_models.arrays import FloatArray
from ppl_models.choice.likelihood.calling import TOTAL, evaluate_person
from ppl_models.choice.sampler.gaussians import set_common_inputs
from ppl_models.choice.sampler.linear_algebra import (
    compute_log_determinant,
    multiply_lower,
    multiply_transposed,
    solve_lower,
    solve_transposed,
    sum_squares,
)
from ppl_models.choice.sampler.random_choice import draw_index
from ppl_models.choice.sampler.state import MOVING_CLASSES, PARTICLE, SAMPLING, State

MAX_PARTICLE_BLOCKS = 8
_DEGREES_OF_FREEDOM = 8
_POPULATION_FRACTION = 0.06
# Subtracted from the log weights of other classes while people must stay in theirs.
_EXCLUSION_PENALTY = 1e6


@jit_inline
def _compute_log_student(scores: LanesArray, size: int) -> Lanes:
    """Return the log density of a standard multivariate Student-t, without its constant."""
    squares = sum_squares(scores, size, convert_to_lanes(0, np.float64))
    return -(_DEGREES_OF_FREEDOM + size) / 2 * compute_log(1 + squares / _DEGREES_OF_FREEDOM)


@jit_kernel
def draw_particles(state: State, _acceptance: FloatArray, rng: Generator) -> None:
    """Draw everyone's particles from the current Gaussians and populations, and evaluate them.

    The proposal is a mixture of two Student-t distributions: one around the person's Gaussian,
    corrected by their residual moments, and one around the population.
    """
    model, people, particles, work = state.model, state.people, state.particles, state.person_work
    class_count, phase, block = len(model.classes), state.counters[0].phase, 0
    for person, current_class in enumerate(people.membership):
        for class_index in range(class_count):
            expected_blocks = state.tuning.particle_blocks[class_index, person]
            is_included = (
                class_index == current_class
                or expected_blocks >= 1
                or rng.random() < expected_blocks
            )
            block += math.ceil(expected_blocks) * is_included
            particles.first_block[person * class_count + class_index + 1] = block

    inputs = view_lanes(work.inputs)
    values = view_lanes(particles.values)
    lane_data = work.vectors[3]
    scores, population_scores = view_lanes(work.vectors[0]), view_lanes(work.vectors[1])
    population_factor = state.population.cholesky_factor
    for class_index, layout in enumerate(model.classes):
        size, means = layout.random_count, state.population.means[class_index]
        centre = state.gaussians.centre[class_index]
        residual_mean = state.sites.residual_mean[class_index]
        precision_factor = state.gaussians.precision_factor[class_index]
        residual_factor = state.gaussians.residual_factor[class_index]
        half_degrees = _DEGREES_OF_FREEDOM / 2
        log_constant = math.lgamma(half_degrees + size / 2) - math.lgamma(half_degrees)
        log_constant -= size / 2 * math.log(_DEGREES_OF_FREEDOM * math.pi)
        population_offset = (
            math.log(_POPULATION_FRACTION) - state.population.log_determinant[class_index]
        )
        set_common_inputs(model, state.population, class_index, inputs)
        for person, current_class in enumerate(people.membership):
            first_block = particles.first_block[person * class_count + class_index]
            stop_block = particles.first_block[person * class_count + class_index + 1]
            if first_block == stop_block:
                continue
            gaussian_offset = (
                math.log(1 - _POPULATION_FRACTION)
                + state.gaussians.log_determinant[class_index, person]
            )
            gaussian_offset -= compute_log_determinant(residual_factor, person, size, 0.0)
            inclusion_probability = min(state.tuning.particle_blocks[class_index, person], 1.0)
            offset = log_constant + math.log((stop_block - first_block) * inclusion_probability)
            offset += _EXCLUSION_PENALTY * (phase < MOVING_CLASSES and class_index != current_class)
            for block in range(first_block, stop_block):
                for lane in range(LANE_COUNT):
                    lane_data[lane] = rng.random()
                    length = math.sqrt(half_degrees / rng.standard_gamma(half_degrees))
                    for k in range(size):
                        work.vectors[0, k * LANE_COUNT + lane] = length * rng.standard_normal()
                for k in range(size):
                    population_scores[k] = scores[k]
                multiply_lower(population_factor, class_index, size, population_scores)
                multiply_lower(residual_factor, person, size, scores)
                for k in range(size):
                    scores[k] += residual_mean[k, person]
                solve_transposed(precision_factor, person, size, scores)
                for k in range(size):
                    inputs[k] = select_less(
                        view_lanes(lane_data)[0],
                        _POPULATION_FRACTION,
                        means[k, person] + population_scores[k],
                        centre[k, person] + scores[k],
                    )
                # In warm-up a person also keeps values in the other classes, to learn their sites.
                if block == first_block and (class_index == current_class or phase < SAMPLING):
                    for k in range(size):
                        work.inputs[k * LANE_COUNT] = people.values[class_index, k, person]

                evaluate_person(
                    model.likelihoods[class_index, person],
                    work.inputs,
                    work.kernel,
                    work.output,
                    TOTAL,
                )
                view_lanes(particles.log_likelihood)[block] = view_lanes(work.output)[0]

                for k in range(size):
                    values[k, block] = inputs[k]
                    scores[k] = inputs[k] - centre[k, person]
                    population_scores[k] = inputs[k] - means[k, person]
                multiply_transposed(precision_factor, person, size, scores)
                for k in range(size):
                    scores[k] -= residual_mean[k, person]
                solve_lower(residual_factor, person, size, scores)
                solve_lower(population_factor, class_index, size, population_scores)
                first = gaussian_offset + _compute_log_student(scores, size)
                second = population_offset + _compute_log_student(population_scores, size)
                log_mixture = compute_maximum(first, second) + compute_log(
                    1 + compute_exp(-abs(first - second))
                )
                view_lanes(particles.log_proposal)[block] = log_mixture + offset


@jit_kernel
def select_particles(state: State, acceptance: FloatArray, rng: Generator) -> None:
    """Draw each person's class and values from their particles' current weights."""
    people, particles, class_count = state.people, state.particles, len(state.model.classes)
    for person, class_index in enumerate(people.membership):
        starts = particles.first_block[person * class_count :]
        start, current = starts[0] * LANE_COUNT, starts[class_index] * LANE_COUNT
        weights = particles.weight[start : starts[class_count] * LANE_COUNT]
        selected, class_index = start + draw_index(weights, current - start, rng), 0
        while selected >= starts[class_index + 1] * LANE_COUNT:
            class_index += 1
        people.membership[person] = class_index
        people.log_likelihood[class_index, person] = particles.log_likelihood[selected]
        for k in range(state.model.classes[class_index].random_count):
            people.values[class_index, k, person] = particles.values[k, selected]
        acceptance[PARTICLE, 0] += selected != current
        acceptance[PARTICLE, 1] += 1
