"""Change a class's population while its members keep their z-scores under their Gaussians.

Were the sites exact, this would integrate the members out. Where the data are weak it is a
non-centred parametrisation.
"""

import numpy as np

from custom_ops.jit.lanes import LANE_COUNT, convert_to_lanes, reduce_sum, select_less, view_lanes
from custom_ops.jit.native import jit_inline, jit_kernel
from ppl_models.arrays import FloatArray
from ppl_models.choice.sampler.gaussians import set_gaussians
from ppl_models.choice.sampler.linear_algebra import (
    multiply_transposed,
    solve_transposed,
)
from ppl_models.choice.sampler.population_terms import (
    compute_log_population,
    set_population,
)
from ppl_models.choice.sampler.state import People, State


@jit_inline
def mark_members(people: People, class_index: int, class_weights: FloatArray) -> int:
    """Set the class's weights to 1 for its members and 0 for others. Return the member count."""
    member_count = 0
    for person, current_class in enumerate(people.membership):
        class_weights[class_index, person] = current_class == class_index
        member_count += current_class == class_index
    return member_count


@jit_kernel
def set_candidate(state: State, class_index: int, lane: int, is_current: bool) -> float:
    """Transport the members to the candidate position in `lane`.

    With `is_current`, that is the chain's position, and defines the z-scores in `work.residuals`.
    Returns the log density of the candidate, without the likelihood.
    """
    model, population, work, gaussians = state.model, state.population, state.work, state.gaussians
    log_prior = set_population(model, work.candidate_positions[lane], population, class_index)
    set_gaussians(model, population, state.sites, gaussians, class_index, state.person_work)
    size, zero = model.classes[class_index].random_count, convert_to_lanes(0, np.float64)
    for k in range(model.classes[class_index].common_count):
        state.person_work.vectors[2, (size + k) * LANE_COUNT + lane] = population.values[
            model.common_index[class_index, k]
        ]

    factor = view_lanes(gaussians.precision_factor[class_index])
    centre = view_lanes(gaussians.centre[class_index])
    log_determinants = view_lanes(gaussians.log_determinant[class_index])
    means = view_lanes(population.means[class_index])
    residuals, values = view_lanes(work.residuals), view_lanes(work.candidate_values[lane])
    vector = view_lanes(state.person_work.vectors[0])
    is_member = view_lanes(work.class_weights[class_index])
    log_density = zero
    for block in range(len(is_member)):
        if is_current:
            for k in range(size):
                vector[k] = (
                    view_lanes(state.people.values)[class_index, k, block] - centre[k, block]
                )
            multiply_transposed(factor, block, size, vector)
            for k in range(size):
                residuals[k, block] = vector[k]
        for k in range(size):
            vector[k] = residuals[k, block]
        solve_transposed(factor, block, size, vector)
        for k in range(size):
            values[k, block] = centre[k, block] + vector[k]
            vector[k] = values[k, block] - means[k, block]
        person_density = compute_log_population(population, class_index, size, vector)
        person_density -= log_determinants[block]  # the Jacobian
        log_density += select_less(0, is_member[block], person_density, zero)
    return log_prior + reduce_sum(log_density)
