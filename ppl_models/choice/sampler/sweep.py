"""The order of the moves, and the loop that Python calls."""

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from numpy.random import Generator

from custom_ops.jit import lanes, reference, simd
from custom_ops.jit.native import (
    call_procedure,
    compile_callback,
    compile_entry_point,
    compute_fingerprint,
    jit_kernel,
    synchronize_calls,
)
from ppl_models.arrays import IntArray
from ppl_models.choice.likelihood import calling
from ppl_models.choice.sampler import (
    differences,
    gaussians,
    hamiltonian,
    linear_algebra,
    population_terms,
    random_choice,
    scalar_priors,
    transport,
)
from ppl_models.choice.sampler import state as state_types
from ppl_models.choice.sampler.common_population import merge_classes, split_classes
from ppl_models.choice.sampler.hamiltonian import copy_vector
from ppl_models.choice.sampler.particle_move import draw_particles, select_particles
from ppl_models.choice.sampler.population_move import draw_reference, run_population_move
from ppl_models.choice.sampler.random_walk_move import run_random_walks
from ppl_models.choice.sampler.scale_move import run_scale_moves
from ppl_models.choice.sampler.site_learning import learn_residuals, learn_sites
from ppl_models.choice.sampler.state import MOVING_CLASSES, MOVING_PEOPLE, SAMPLING, State, Trace
from ppl_models.choice.sampler.swap_move import run_swap_move
from ppl_models.choice.sampler.transport_move import run_transport_moves

# The modules whose kernels the steps call. Their source is part of each step's cache key.
_HELPER_MODULES = (
    differences,
    gaussians,
    hamiltonian,
    calling,
    lanes,
    linear_algebra,
    population_terms,
    random_choice,
    reference,
    scalar_priors,
    simd,
    state_types,
    transport,
)
_COMPILED_STEPS: dict[Any, Any] = {}


def list_steps(state: State) -> list[Any]:
    """List the kernels `(state, acceptance, rng)` that make up a sweep in the current phase."""
    phase, swap_groups = state.counters["phase"][0], state.model.classes["swap_group"]
    steps = [draw_reference, draw_particles, run_population_move, select_particles]
    if phase < SAMPLING:
        steps += [learn_residuals, learn_sites]
    if phase > MOVING_PEOPLE:
        moves = [run_transport_moves, run_scale_moves]
        owners = state.model.classes["owner"]
        steps += [merge_classes, *moves, split_classes] if len(set(owners)) < len(owners) else moves
    steps.append(run_random_walks)
    if phase >= MOVING_CLASSES and len(set(swap_groups)) < len(swap_groups):
        steps.append(run_swap_move)
    return steps


@synchronize_calls
def compile_steps(steps: Sequence[Any], state: State, rng: Generator) -> IntArray:
    """Return the addresses of `steps`. `state` and `rng` only give the types."""
    for step in steps:
        if step not in _COMPILED_STEPS:
            key = compute_fingerprint(step.__name__, sys.modules[step.__module__], *_HELPER_MODULES)
            state_type = reference.ReferenceType(numba.typeof(state))
            signature = numba.void(state_type, numba.float64[:, ::1], numba.typeof(rng))
            _COMPILED_STEPS[step] = compile_callback(step, signature, key)
    return np.array([_COMPILED_STEPS[step].address for step in steps])


@jit_kernel
def _run_sweeps(
    state: State, step_addresses: IntArray, trace: Trace, thinning_interval: int, rng: Generator
) -> None:
    """Fill `trace` with a draw after every `thinning_interval` sweeps, unless cancelled."""
    people = state.people
    population = state.population
    counters = state.counters[0]
    size = len(state.position)
    state_reference = reference.create_reference(state)
    for draw in range(len(trace.parameters)):
        for _ in range(thinning_interval):
            for address in step_addresses:
                if counters.is_cancelled:
                    return
                call_procedure(address, (state_reference, trace.acceptance[draw], rng))
            counters.sweep += 1
        copy_vector(population.values, trace.parameters[draw], 0, size)
        copy_vector(state.position, trace.position[draw], 0, size)
        for metric in range(2):
            copy_vector(state.work.gradients[metric], trace.gradients[draw, metric], 0, size)
        for person, class_index in enumerate(people.membership):
            trace.membership[draw, person] = class_index
            trace.log_likelihood[draw] += people.log_likelihood[class_index, person]
            for k in range(state.model.classes[class_index].random_count):
                deviation = (
                    people.values[class_index, k, person] - population.means[class_index, k, person]
                )
                mean = population.values[state.model.random_index[class_index, k]]
                trace.random_values[draw, person, k] = mean + deviation


@synchronize_calls
@cache
def compile_sweeps() -> Any:
    """Return `_run_sweeps` for Python."""
    return compile_entry_point(
        _run_sweeps, compute_fingerprint(hamiltonian, reference, state_types, sys.modules[__name__])
    )
