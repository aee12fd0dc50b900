"""Exchange two classes whole: their populations, shares and members.

Where two theories nearly agree, either can take either group of people. No move of one person at
a time crosses between those modes, and chains that all start in one would seem to have converged.
"""

import numpy as np
from numpy.random import Generator

from custom_ops.jit.lanes import LANE_COUNT, convert_to_lanes, reduce_sum, view_lanes
from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray
from ppl_models.choice.likelihood.calling import TOTAL, evaluate_person
from ppl_models.choice.sampler.gaussians import set_common_inputs
from ppl_models.choice.sampler.population_terms import compute_log_population, set_all_populations
from ppl_models.choice.sampler.random_choice import compute_acceptance
from ppl_models.choice.sampler.state import SWAP, State

_ATTEMPT_PROBABILITY = 0.1


@jit_kernel
def compute_log_target(state: State) -> float:
    """Update the population terms and log-likelihoods, and return the log density of the state."""
    model, people, population, work = state.model, state.people, state.population, state.person_work
    total = set_all_populations(model, state.position, population)
    inputs, deviations = view_lanes(work.inputs), view_lanes(work.vectors[0])
    for person, class_index in enumerate(people.membership):
        size = model.classes[class_index].random_count
        for k in range(size):
            inputs[k] = convert_to_lanes(people.values[class_index, k, person], np.float64)
            deviations[k] = inputs[k] - population.means[class_index, k, person]
        set_common_inputs(model, population, class_index, inputs)
        evaluate_person(
            model.likelihoods[class_index, person], work.inputs, work.kernel, work.output, TOTAL
        )
        people.log_likelihood[class_index, person] = work.output[0]
        total += work.output[0] + population.log_class_prior[class_index, person]
        total += (
            reduce_sum(compute_log_population(population, class_index, size, deviations))
            / LANE_COUNT
        )
    return total


@jit_kernel
def refresh_state(state: State, log_target: FloatArray, _rng: Generator) -> None:
    """Write `compute_log_target` to `log_target[0, 0]`. It has the signature of a move."""
    log_target[0, 0] = compute_log_target(state)


@jit_kernel
def _exchange_classes(state: State, first: int, second: int) -> None:
    """Exchange the classes `first` < `second`. This is its own inverse, and preserves volume."""
    position, classes, values = state.position, state.model.classes, state.people.values
    for offset in range(classes[first].stop - classes[first].start):
        i, j = classes[first].start + offset, classes[second].start + offset
        position[i], position[j] = position[j], position[i]
    for term in range(len(state.model.class_design)):
        j = classes[second].logit_start + term
        if first:
            i = classes[first].logit_start + term
            position[i], position[j] = position[j], position[i]
        else:  # `second` becomes the reference class
            log_odds = position[j]
            for layout in classes[1:]:
                position[layout.logit_start + term] -= log_odds
            position[j] = -log_odds
    for person, class_index in enumerate(state.people.membership):
        for k in range(classes[first].random_count):
            values[first, k, person], values[second, k, person] = (
                values[second, k, person],
                values[first, k, person],
            )
        if class_index in (first, second):
            state.people.membership[person] = first + second - class_index


@jit_kernel
def run_swap_move(state: State, acceptance: FloatArray, rng: Generator) -> None:
    """Sometimes try to exchange one random pair of classes, if they are in one swap group."""
    classes = state.model.classes
    second = int(rng.random() * len(classes))
    first = int(rng.random() * second)
    if first == second or classes[first].swap_group != classes[second].swap_group:
        return
    if rng.random() < _ATTEMPT_PROBABILITY * len(classes):
        log_target = compute_log_target(state)
        _exchange_classes(state, first, second)
        probability = compute_acceptance(compute_log_target(state) - log_target)
        if not rng.random() < probability:
            _exchange_classes(state, first, second)
            compute_log_target(state)
        acceptance[SWAP, 0] += probability
        acceptance[SWAP, 1] += 1
