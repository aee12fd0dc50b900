"""Transport along an evenly spaced grid of one SD, marginal or conditional.

The other moves work on logarithms, and are slow to leave a covariance matrix that is nearly
singular. On the scale of an SD, reflected at its lower bound, that whole region is one step wide.
"""

import math

import numpy as np
from numpy.random import Generator

from custom_ops.jit.lanes import LANE_COUNT, view_lanes
from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray, Record
from ppl_models.choice.likelihood.calling import TOTAL, evaluate_person
from ppl_models.choice.sampler.gaussians import set_gaussians
from ppl_models.choice.sampler.hamiltonian import copy_vector
from ppl_models.choice.sampler.linear_algebra import factorize_cholesky
from ppl_models.choice.sampler.population_terms import get_pair_index, set_population
from ppl_models.choice.sampler.random_choice import (
    compute_acceptance,
    compute_log_sum,
    draw_log_weighted,
)
from ppl_models.choice.sampler.state import SCALE, State
from ppl_models.choice.sampler.transport import mark_members, set_candidate

MARGINAL, CONDITIONAL = range(2)
_HALF = LANE_COUNT // 2


@jit_kernel
def _write_rescaled_correlations(
    layout: Record,
    values: FloatArray,
    k: int,
    ratio: float,
    matrix: FloatArray,
    position: FloatArray,
) -> float:
    """Write the correlations in `values` to `position`, with coefficient `k`'s times `ratio`.

    Returns the log determinant of the derivative of the correlations with respect to the position.
    """
    size, log_jacobian = layout.random_count, 0.0
    for row in range(size):
        matrix[row, row, 0] = 1
        for column in range(row):
            correlation = values[get_pair_index(layout, row, column)]
            matrix[row, column, 0] = correlation * ratio if k in (row, column) else correlation
    factorize_cholesky(matrix, 0, size)
    for row in range(size):
        remaining_square = matrix[row, row, 0] ** 2
        for column in range(row - 1, -1, -1):
            complement = remaining_square
            remaining_square += matrix[row, column, 0] ** 2
            position[get_pair_index(layout, row, column)] = math.asinh(
                matrix[row, column, 0] / math.sqrt(complement)
            )
            log_jacobian += (size - column) / 2 * math.log(complement / remaining_square)
    return log_jacobian


@jit_kernel
def _select_candidate(
    state: State, class_index: int, current: int, log_weights: FloatArray, rng: Generator
) -> float:
    """Add the likelihood to `log_weights`, select a candidate and return the acceptance rate.

    The candidates lie along a path. Proposing its other half favours distant ones (Betancourt,
    2017). The class's population terms and Gaussians are left current.
    """
    model, people, work, person_work = state.model, state.people, state.work, state.person_work
    layout, inputs, output = model.classes[class_index], person_work.inputs, person_work.output
    size = layout.random_count
    copy_vector(
        person_work.vectors[2], inputs, size * LANE_COUNT, (size + layout.common_count) * LANE_COUNT
    )
    for person, current_class in enumerate(people.membership):
        if current_class == class_index:
            for k in range(size):
                for lane in range(LANE_COUNT):
                    inputs[k * LANE_COUNT + lane] = work.candidate_values[lane, k, person]
            evaluate_person(
                model.likelihoods[class_index, person], inputs, person_work.kernel, output, TOTAL
            )
            view_lanes(work.candidate_log_likelihood)[person] = view_lanes(output)[0]
            view_lanes(log_weights)[0] += view_lanes(output)[0]

    current_half = current // _HALF * _HALF
    other_sum = compute_log_sum(log_weights[_HALF - current_half :][:_HALF])
    probability = compute_acceptance(
        other_sum - compute_log_sum(log_weights[current_half:][:_HALF])
    )
    half = _HALF - current_half if rng.random() < probability else current_half
    selected = half + draw_log_weighted(log_weights[half:][:_HALF], current - half, rng)
    copy_vector(work.candidate_positions[selected], state.position, layout.start, layout.stop)
    for person, current_class in enumerate(people.membership):
        if current_class == class_index:
            people.log_likelihood[class_index, person] = work.candidate_log_likelihood[
                person * LANE_COUNT + selected
            ]
            for k in range(size):
                people.values[class_index, k, person] = work.candidate_values[selected, k, person]
    set_population(model, state.position, state.population, class_index)
    set_gaussians(model, state.population, state.sites, state.gaussians, class_index, person_work)
    return probability


@jit_kernel
def run_scale_moves(state: State, acceptance: FloatArray, rng: Generator) -> None:
    """Try each SD at its rate. The population terms must be current.

    A marginal SD changes with the correlations fixed. The SD of one coefficient given all others
    changes with the other entries of the covariance matrix fixed.
    """
    tuning, population, positions = state.tuning, state.population, state.work.candidate_positions
    log_weights, values = state.person_work.vectors[3, :LANE_COUNT], state.work.vectors[1]
    for class_index, layout in enumerate(state.model.classes):
        if layout.owner != class_index:
            continue
        for index in range(layout.sigma_start, layout.pair_start):
            for kind in (MARGINAL, CONDITIONAL):
                if rng.random() >= tuning.scale_rates[kind, index]:
                    continue
                mark_members(state.people, class_index, state.work.class_weights)
                copy_vector(population.values, values, layout.start, layout.stop)
                prior = state.model.priors[index]
                k = index - layout.sigma_start
                current = int(rng.random() * LANE_COUNT)
                spacing = tuning.scale_spacings[kind, index] * math.exp(0.4 * rng.standard_normal())
                origin = values[index] - prior.lower
                if kind == CONDITIONAL:
                    origin = 1 / math.sqrt(population.precision[k, k, class_index])
                for offset in range(LANE_COUNT):
                    lane = (current + offset) % LANE_COUNT
                    copy_vector(state.position, positions[lane], layout.start, layout.stop)
                    point, log_jacobian = abs(origin + (lane - current) * spacing), 0.0
                    sigma = prior.lower + point
                    if kind == CONDITIONAL:
                        sigma = math.sqrt(values[index] ** 2 + (point**2 - origin**2))
                        log_jacobian = np.log(point) - layout.random_count * np.log(sigma)
                        log_jacobian -= _write_rescaled_correlations(
                            layout,
                            values,
                            k,
                            values[index] / sigma,
                            state.work.matrix,
                            positions[lane],
                        )
                    upper_gap = prior.upper - sigma if prior.upper < np.inf else 1.0
                    # This is NaN outside the prior's bounds.
                    positions[lane, index] = np.log((sigma - prior.lower) / upper_gap)
                    if lane == current:  # without the rounding errors
                        copy_vector(state.position, positions[lane], layout.start, layout.stop)
                    log_weights[lane] = set_candidate(state, class_index, lane, lane == current)
                    log_weights[lane] += log_jacobian - np.log(population.derivatives[index])
                acceptance[SCALE, 0] += _select_candidate(
                    state, class_index, current, log_weights, rng
                )
                acceptance[SCALE, 1] += 1
