"""A multiple-proposal random walk (Tjelmeland, 2004), for people whom no Gaussian fits."""

import math

from numpy.random import Generator

from custom_ops.jit.lanes import LANE_COUNT, view_lanes
from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray
from ppl_models.choice.likelihood.calling import TOTAL, evaluate_person
from ppl_models.choice.sampler.gaussians import set_common_inputs
from ppl_models.choice.sampler.linear_algebra import multiply_lower, solve_transposed
from ppl_models.choice.sampler.population_terms import compute_log_population
from ppl_models.choice.sampler.random_choice import draw_log_weighted
from ppl_models.choice.sampler.state import RANDOM_WALK, State


@jit_kernel
def run_random_walks(state: State, acceptance: FloatArray, rng: Generator) -> None:
    """Move people within their class. The population terms and Gaussians must be current.

    The current values and the candidates are exchangeable draws around one centre, so the selection
    is in proportion to the target.
    """
    people, work, population = state.people, state.person_work, state.population
    inputs = view_lanes(work.inputs)
    steps = view_lanes(work.vectors[0])
    log_weights = work.vectors[3, :LANE_COUNT]
    for person, class_index in enumerate(people.membership):
        size, values = state.model.classes[class_index].random_count, people.values[class_index]
        for _ in range(
            int(state.tuning.walk_counts[class_index, person] + rng.random()) if size else 0
        ):
            length = 1.8 / math.sqrt(size) * math.exp(0.6 * rng.standard_normal() - 0.2)
            for index in range(size * LANE_COUNT):
                work.vectors[0, index] = length * rng.standard_normal()
            multiply_lower(state.gaussians.residual_factor[class_index], person, size, steps)
            solve_transposed(state.gaussians.precision_factor[class_index], person, size, steps)
            for k in range(size):  # lane 0 returns to the current values
                inputs[k] = values[k, person] + (steps[k] - work.vectors[0, k * LANE_COUNT])
                steps[k] = inputs[k] - population.means[class_index, k, person]
            set_common_inputs(state.model, population, class_index, inputs)
            evaluate_person(
                state.model.likelihoods[class_index, person],
                work.inputs,
                work.kernel,
                work.output,
                TOTAL,
            )
            log_population = compute_log_population(population, class_index, size, steps)
            view_lanes(log_weights)[0] = view_lanes(work.output)[0] + log_population
            selected = draw_log_weighted(log_weights, 0, rng)
            people.log_likelihood[class_index, person] = work.output[selected]
            for k in range(size):
                values[k, person] = work.inputs[k * LANE_COUNT + selected]
            acceptance[RANDOM_WALK, 0] += selected > 0
            acceptance[RANDOM_WALK, 1] += 1
