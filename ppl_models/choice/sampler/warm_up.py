"""Warm several chains up together, in stages, for as long as their posterior needs.

After each stage the chains in one mode average what they have learnt, but never their positions.
"""

from collections.abc import Sequence

import numpy as np
from arviz_stats.base import array_stats
from scipy.sparse.csgraph import connected_components

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.label_switching import find_exchangeable_groups
from ppl_models.choice.sampler.adaptation import adapt_population_moves, compute_transport_reach
from ppl_models.choice.sampler.chain import DEFAULT_PARTICLE_BLOCKS, Chain
from ppl_models.choice.sampler.particle_move import MAX_PARTICLE_BLOCKS
from ppl_models.choice.sampler.state import (
    MOVING_CLASSES,
    MOVING_PEOPLE,
    MOVING_POPULATIONS,
    SAMPLING,
)
from ppl_models.inference.chains import Advance, Draws, Schedule

SCHEDULE = Schedule(
    first_draws=400,
    min_thinning_interval=1,
    sweeps_per_warm_up_sweep=2,
    early_stop_sweeps=10_000,
    sweeps_per_fixed_draw=3,
)
MAX_WARM_UP_SWEEPS, _MAX_SWEEPS_IN_SEPARATE_MODES = 800, 12_000
_SEARCH_STAGE, _SEARCH_PARTICLE_BLOCKS, _POPULATION_STAGES = 20, 4, (14, 22)
_FIRST_FULL_STAGE, _STAGE_GROWTH, _MAX_STAGE, _FINAL_STAGE = 36, 1.5, 400, 12
_MIN_SWEEPS, _MIN_SWEEPS_OF_MIXTURE = 90, 200
# Of the slowest population parameter, in the last stage.
_MIN_ESS_PER_CHAIN = 7
# In SDs of the narrower chain, on any parameter.
_MAX_MODE_DISTANCE = 6.0
# Where transport cannot move far, and where it can.
_TARGET_STAY_PROBABILITIES, _MIN_WALK_COUNTS = (0.08, 0.22), (0.4, 0.02)
# In a large class transport moves the population further than more particles would let it.
_LARGE_CLASS_MEMBERS, _LARGE_CLASS_STAY_FACTORS = (100, 500), (1.0, 2.0)
# A class that a person is rarely in gets particles in only some sweeps.
_RARE_CLASS_FREQUENCY, _MIN_INCLUSION_PROBABILITY = 0.03, 0.15
_WALKS_PER_STAY_PROBABILITY, _WALK_THRESHOLD = 6, 0.35
_MAX_FLOAT32_ERROR, _MAX_RELATIVE_FLOAT32_ERROR = 0.005, 2e-5
_MAX_CHECKED_PEOPLE = 2000


def warm_up_chains(
    chains: Sequence[Chain], advance: Advance, max_sweeps: int = MAX_WARM_UP_SWEEPS
) -> None:
    """Run stages of growing length, until one has mixed or about `max_sweeps` are made.

    `max_sweeps` counts as at most `MAX_WARM_UP_SWEEPS`, unless the chains are in separate modes. A
    chain needs longer to leave a mode of negligible weight than to mix within one.
    """
    spec, all_chains = chains[0].target.spec, list(range(len(chains)))
    _run_initial_stages(chains, advance)
    min_sweeps = _MIN_SWEEPS_OF_MIXTURE if spec.is_mixture else _MIN_SWEEPS
    stage_length = _FIRST_FULL_STAGE
    while True:
        draws = advance(stage_length, 1)
        groups = _adapt_chains(chains, draws)
        for group in groups:
            _pool_sites([chains[index] for index in group])
            _allocate_particles([chains[index] for index in group])
        # Exchangeable classes can have other labels in each chain. Otherwise all must agree.
        compared = groups if find_exchangeable_groups(spec) else [all_chains]
        if chains[0].sweeps >= min_sweeps and all(
            _has_mixed(draws["position"][g]) for g in compared
        ):
            break
        limit = (
            MAX_WARM_UP_SWEEPS if len(groups) == len(compared) else _MAX_SWEEPS_IN_SEPARATE_MODES
        )
        stage_length = min(int(stage_length * _STAGE_GROWTH), _MAX_STAGE)
        if chains[0].sweeps + stage_length / 2 > min(max(max_sweeps, _MIN_SWEEPS), limit):
            break
    _select_precision(chains)
    advance(1, _FINAL_STAGE)
    _set_phase(chains, SAMPLING)
    advance(1, _FINAL_STAGE // 2)  # from here on the moves are exact
    for chain in chains:
        chain.warm_up_sweeps = chain.sweeps


def _run_initial_stages(chains: Sequence[Chain], advance: Advance) -> None:
    """Let people find their modes under wide, fixed populations, and then the populations theirs.

    Nobody changes class yet, or a poor start would empty a class.
    """
    _set_phase(chains, MOVING_PEOPLE)
    for chain in chains:
        chain.state.tuning.particle_blocks[:] = _SEARCH_PARTICLE_BLOCKS
    advance(1, _SEARCH_STAGE)
    _select_precision(chains)
    for chain in chains:
        chain.state.tuning.particle_blocks[:] = DEFAULT_PARTICLE_BLOCKS
    _set_phase(chains, MOVING_POPULATIONS)
    for stage_length in _POPULATION_STAGES:
        _adapt_chains(chains, advance(stage_length, 1))
    _set_phase(chains, MOVING_CLASSES)


def _adapt_chains(chains: Sequence[Chain], draws: Draws) -> list[list[int]]:
    """Tune the population moves for each group of chains in one mode, and return the groups."""
    groups = _group_by_mode(draws["position"])
    for group in groups:
        group_draws = {name: values[group] for name, values in draws.items()}
        adapt_population_moves([chains[index] for index in group], group_draws)
    return groups


def _set_phase(chains: Sequence[Chain], phase: int) -> None:
    for chain in chains:
        chain.state.counters["phase"] = phase


def _group_by_mode(positions: FloatArray) -> list[list[int]]:
    """Return groups of chain indices whose `(chain, draw, parameter)` positions overlap.

    Tuning that is averaged over separate modes suits none of them.
    """
    means, variances = positions.mean(axis=1), positions.var(axis=1)
    min_variances = np.minimum(variances[:, None], variances)
    is_near = (means[:, None] - means) ** 2 <= _MAX_MODE_DISTANCE**2 * min_variances
    count, labels = connected_components(is_near.all(axis=-1))
    return [np.flatnonzero(labels == label).tolist() for label in range(count)]


def _has_mixed(positions: FloatArray) -> bool:
    with np.errstate(all="ignore"):
        parameters = np.moveaxis(positions, -1, 0)
        return all(
            array_stats.ess(x, method="mean") >= _MIN_ESS_PER_CHAIN * len(x) for x in parameters
        )


def _pool_sites(chains: Sequence[Chain]) -> None:
    for arrays in zip(*(chain.state.sites for chain in chains), strict=True):
        mean = np.mean(arrays, axis=0)
        for array in arrays:
            array[:] = mean


def _allocate_particles(chains: Sequence[Chain]) -> None:
    """Give more particles and random-walk steps to people who often keep their values."""
    sites, tuning = chains[0].state.sites, chains[0].state.tuning
    blocks, reach = np.ceil(tuning.particle_blocks), compute_transport_reach(tuning)[:, None]
    member_counts = tuning.member_counts[chains[0].target.spec.owners, None]
    target_stay = np.interp(reach, [0, 1], _TARGET_STAY_PROBABILITIES)
    target_stay *= np.interp(member_counts, _LARGE_CLASS_MEMBERS, _LARGE_CLASS_STAY_FACTORS)
    required_blocks = blocks * sites.stay_probability / target_stay
    new_blocks = np.round(required_blocks * np.sqrt(sites.class_frequency)).clip(
        1, MAX_PARTICLE_BLOCKS
    )
    inclusion = (sites.class_frequency / _RARE_CLASS_FREQUENCY).clip(_MIN_INCLUSION_PROBABILITY, 1)
    stay_probability = np.minimum(sites.stay_probability * blocks / new_blocks, 1)
    for chain in chains:
        chain.state.sites.stay_probability[:] = stay_probability
        chain.state.tuning.particle_blocks[:] = np.where(inclusion < 1, inclusion, new_blocks)
        chain.state.tuning.walk_counts[:] = np.maximum(
            _WALKS_PER_STAY_PROBABILITY * (stay_probability - _WALK_THRESHOLD),
            np.interp(reach, [0, 1], _MIN_WALK_COUNTS),
        )


def _select_precision(chains: Sequence[Chain]) -> None:
    """Switch a class to float64 if float32 changes a member's log-likelihood noticeably."""
    target = chains[0].target
    people = np.unique(np.linspace(0, target.person_count - 1, _MAX_CHECKED_PEOPLE, dtype=int))
    for class_index, layout in enumerate(target.model.classes):
        common_index = target.model.common_index[class_index, : layout["common_count"]]
        common = np.array([chain.state.population.values[common_index] for chain in chains])
        values = np.array(
            [chain.state.people.values[class_index, : layout["random_count"]] for chain in chains]
        )
        is_member = np.array([chain.state.people.membership == class_index for chain in chains])
        single = np.array([chain.state.people.log_likelihood[class_index] for chain in chains])
        likelihood = target.get_likelihood(class_index, np.float64)
        for person in people[is_member[:, people].any(axis=0)]:
            exact = likelihood.compute_total(person, np.hstack([values[..., person], common]))
            is_close = np.isclose(
                single[:, person], exact, _MAX_RELATIVE_FLOAT32_ERROR, _MAX_FLOAT32_ERROR
            )
            if not is_close[is_member[:, person]].all():
                for chain in chains:
                    chain.set_precision(class_index, np.float64)
                break
