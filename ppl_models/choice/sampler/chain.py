"""One Markov chain: its start, its state and its draws."""

from typing import Any

import numpy as np
from numpy.random import Generator

from custom_ops.jit.lanes import LANE_COUNT
from ppl_models.arrays import FloatArray
from ppl_models.choice.model.population import PersonDraws, Populations
from ppl_models.choice.sampler import state as types
from ppl_models.choice.sampler.particle_move import MAX_PARTICLE_BLOCKS
from ppl_models.choice.sampler.population_move import draw_reference
from ppl_models.choice.sampler.scalar_priors import unconstrain_values
from ppl_models.choice.sampler.site_learning import learn_residuals, learn_sites
from ppl_models.choice.sampler.state import State, Trace
from ppl_models.choice.sampler.swap_move import refresh_state
from ppl_models.choice.sampler.sweep import compile_steps, compile_sweeps, list_steps
from ppl_models.choice.sampler.target import Target

DEFAULT_PARTICLE_BLOCKS, _INITIAL_STEP_SIZE = 2, 0.3
_MIN_PEOPLE_FOR_COMPACT_DRAWS = 1000


class Chain:
    """A chain that starts at a random point. Without `warm_up` it is valid, but mixes slowly.

    Attributes
    ----------
    warm_up_sweeps
        How many of `sweeps` were warm-up.
    """

    def __init__(
        self, target: Target, rng: Generator, snapshot: dict[str, Any] | None = None
    ) -> None:
        self.target, self.rng, self.warm_up_sweeps = target, rng, 0
        self.state = _allocate_state(target)
        self._dtypes: list[type] = [np.float32] * len(target.spec.classes)
        if snapshot is None:
            self._draw_start()
            return
        for array, stored in zip(self._list_mutable_arrays(), snapshot["arrays"], strict=True):
            array[:] = stored
        self.state.counters[:] = tuple(snapshot["counters"])
        for class_index, name in enumerate(snapshot["dtypes"]):
            self.set_precision(class_index, np.dtype(name).type)

    def take_snapshot(self) -> dict[str, Any]:
        """Return a copy of all that decides the next draws, apart from the generator."""
        return {
            "arrays": [array.copy() for array in self._list_mutable_arrays()],
            "counters": self.state.counters[0].tolist(),
            "dtypes": [dtype.__name__ for dtype in self._dtypes],
        }

    def _list_mutable_arrays(self) -> list[Any]:
        state = self.state
        return [
            state.position,
            *state.people,
            *state.sites,
            *state.tuning,
            state.gaussians.residual_factor,
        ]

    @property
    def sweeps(self) -> int:
        """The sweeps made so far, warm-up included."""
        return int(self.state.counters["sweep"][0])

    def halt(self) -> None:
        """End a running `draw` within one sweep. Its result is then invalid."""
        self.state.counters["is_cancelled"] = 1

    def set_precision(self, class_index: int, dtype: type) -> None:
        """Compute one class's likelihood in `dtype`."""
        self._dtypes[class_index] = dtype
        self.state.model.likelihoods[class_index] = self.target.get_likelihood(
            class_index, dtype
        ).records

    def set_draw(self, populations: Populations, people: PersonDraws) -> float:
        """Take the values of the first draw, and return the log density of the new state."""
        state, person_count = self.state, self.target.person_count
        state.position[:] = self.target.compute_position(populations)
        state.people.membership[:] = people.membership[0]
        self.compute_log_target()
        for class_index, population in enumerate(populations.classes):
            deviations = (people.random_values[class_index][0] - population.random_mean[0]).T
            values = (
                state.population.means[class_index, : len(deviations), :person_count] + deviations
            )
            state.people.values[class_index, : len(values), :person_count] = values
        return self.compute_log_target()

    def compute_log_target(self) -> float:
        """Return the log density of the state on its unconstrained scales, up to a constant."""
        return float(self._run_single_step(refresh_state).acceptance[0, 0, 0])

    def _run_single_step(self, step: Any) -> Trace:
        """Run `step` once, without counting a sweep."""
        trace = self._run_steps([step], 1, 1)
        self.state.counters["sweep"] -= 1
        return trace

    def draw(self, draws: int, thinning_interval: int) -> Trace:
        """Run on for `draws` draws, `thinning_interval` sweeps apart."""
        trace = self._run_steps(list_steps(self.state), draws, thinning_interval)
        if self.target.person_count < _MIN_PEOPLE_FOR_COMPACT_DRAWS:
            return trace
        return trace._replace(
            membership=trace.membership.astype(np.int16),
            random_values=trace.random_values.astype(np.float32),
        )

    def _run_steps(self, steps: list[Any], draws: int, thinning_interval: int) -> Trace:
        trace, addresses = self._allocate_trace(draws), compile_steps(steps, self.state, self.rng)
        # Only a running chain needs particles, and pages that it does not write take no memory.
        state = self.state._replace(particles=_allocate_particle_arrays(self.target))
        compile_sweeps()(state, addresses, trace, thinning_interval, self.rng)
        return trace

    def _allocate_trace(self, draws: int) -> Trace:
        parameter_count, person_count = len(self.state.position), self.target.person_count
        return Trace(
            parameters=np.zeros((draws, parameter_count)),
            membership=np.zeros((draws, person_count), np.int64),
            random_values=np.zeros((draws, person_count, self.state.people.values.shape[1])),
            log_likelihood=np.zeros(draws),
            acceptance=np.zeros((draws, len(types.MOVES), 2)),
            position=np.zeros((draws, parameter_count)),
            gradients=np.zeros((draws, 2, parameter_count)),
        )

    def _draw_start(self) -> None:
        state, rng, model = self.state, self.rng, self.state.model
        levels = rng.uniform(0.2, 0.8, len(state.position))
        is_common = np.zeros(len(state.position), bool)
        for class_index, (latent_class, layout) in enumerate(
            zip(self.target.spec.classes, model.classes, strict=True)
        ):
            if latent_class.population_owner:
                continue
            # Several effects add up, so each starts near 0. Wide SDs let people find distant modes.
            effects = slice(
                layout["start"] + len(latent_class.free_parameters), layout["sigma_start"]
            )
            sigmas = slice(
                layout["sigma_start"], layout["sigma_start"] + len(latent_class.varying_parameters)
            )
            levels[effects], levels[sigmas] = (
                0.5 + (levels[effects] - 0.5) / 6,
                0.8 + 0.2 * levels[sigmas],
            )
            is_common[model.common_index[class_index, : layout["common_count"]]] = True
        start, low, high = quantiles = np.zeros((3, len(levels))) + np.array([[0.0], [-0.5], [0.5]])
        for index, prior in enumerate(self.target.priors):
            if prior:
                quantiles[:, index] = prior.compute_quantile([levels[index], 0.16, 0.84])
        start, low, high = unconstrain_values(model.priors, quantiles)
        state.position[:] = state.tuning.location[:] = start
        state.tuning.prior_scales[:] = (high - low) / 2
        scale = state.tuning.prior_scales / np.sqrt(4 + self.target.person_count)
        state.tuning.metric_scales[:] = scale * ~is_common, scale
        state.tuning.metric_factors[:] = [np.diag(row) for row in state.tuning.metric_scales]
        state.tuning.noise[:] = (
            2 * scale * ~is_common * (np.arange(len(scale)) < model.classes["logit_start"][0])
        )

        state.people.membership[:] = rng.permutation(self.target.person_count) % len(model.classes)
        # Compile now, in the thread that Ctrl-C can reach.
        compile_steps([*list_steps(state), learn_residuals, learn_sites], state, rng)
        self._run_single_step(draw_reference)  # sets the population terms near the position
        deviations = np.diagonal(state.population.cholesky_factor)[..., None]
        state.people.values[:] = state.population.means + deviations * rng.standard_normal(
            state.people.values.shape
        )


def _allocate_particle_arrays(target: Target) -> types.Particles:
    group_count = len(target.model.classes) * target.person_count
    particle_count = group_count * MAX_PARTICLE_BLOCKS * LANE_COUNT
    return types.Particles(
        np.zeros(group_count + 1, np.int64),
        np.zeros((target.model.classes["random_count"].max(), particle_count)),
        *np.zeros((4, particle_count)),
    )


def _allocate_state(target: Target) -> State:
    model = target.model._replace(likelihoods=target.model.likelihoods.copy())
    class_count, parameter_count = len(model.classes), len(model.priors)
    person_count, padded_count = target.person_count, model.class_design.shape[1]
    size = int(model.classes["random_count"].max())
    input_count = max(int((model.classes["random_count"] + model.classes["common_count"]).max()), 1)
    row_count, kernel_size = (
        int(model.likelihoods[name].max()) for name in ("row_count", "work_size")
    )

    def allocate_by_person(*shape: int, fill: float | FloatArray = 0.0) -> FloatArray:
        return np.full((class_count, *shape, padded_count), fill, float)

    identity = np.eye(size)[..., None]
    return State(
        model=model,
        position=np.zeros(parameter_count),
        people=types.People(
            np.zeros(person_count, np.int64), allocate_by_person(size), allocate_by_person()
        ),
        population=types.PopulationTerms(
            values=np.zeros(parameter_count),
            derivatives=np.zeros(parameter_count),
            prior_gradient=np.zeros(parameter_count),
            cholesky_factor=np.zeros((size, size, class_count)),
            precision=np.zeros((size, size, class_count)),
            log_determinant=np.zeros(class_count),
            means=allocate_by_person(size),
            log_class_prior=allocate_by_person(),
        ),
        sites=types.Sites(
            precision=allocate_by_person(input_count, input_count),
            information=allocate_by_person(input_count),
            residual_mean=allocate_by_person(size),
            residual_moment=allocate_by_person(size, size, fill=identity),
            velocity_scale=allocate_by_person(size, fill=1),
            class_frequency=allocate_by_person(fill=1 / class_count),
            stay_probability=allocate_by_person(fill=0.5),
        ),
        gaussians=types.Gaussians(
            centre=allocate_by_person(size),
            precision_factor=allocate_by_person(size, size),
            residual_factor=allocate_by_person(size, size, fill=identity),
            log_determinant=allocate_by_person(),
        ),
        tuning=types.Tuning(
            metric_factors=np.zeros((2, parameter_count, parameter_count)),
            step_sizes=np.full(1 + class_count, _INITIAL_STEP_SIZE),
            location=np.zeros(parameter_count),
            noise=np.zeros(parameter_count),
            shrinkage=np.zeros(parameter_count),
            transport_rates=np.ones(class_count),
            scale_rates=np.zeros((2, parameter_count)),
            scale_spacings=np.zeros((2, parameter_count)),
            prior_scales=np.zeros(parameter_count),
            metric_scales=np.zeros((2, parameter_count)),
            member_counts=np.bincount(model.classes["owner"], minlength=class_count)
            * person_count
            / class_count,
            particle_blocks=allocate_by_person(fill=DEFAULT_PARTICLE_BLOCKS),
            walk_counts=allocate_by_person(fill=1),
        ),
        particles=_allocate_particle_arrays(target),
        person_work=types.PersonWork(
            inputs=np.zeros(input_count * LANE_COUNT),
            kernel=np.zeros(kernel_size * LANE_COUNT),
            output=np.zeros(row_count * LANE_COUNT),
            vectors=np.zeros((4, input_count * LANE_COUNT)),
        ),
        work=types.PopulationWork(
            vectors=np.zeros((5, parameter_count)),
            gradients=np.zeros((2, parameter_count)),
            matrix=np.zeros((size, size, 1)),
            class_weights=allocate_by_person(),
            deviations=allocate_by_person(size),
            second_moments=np.zeros((class_count, size, size * LANE_COUNT)),
            residuals=np.zeros((size, padded_count)),
            person_momenta=np.zeros((size, padded_count)),
            person_forces=np.zeros((size, padded_count)),
            likelihood_gradients=np.zeros((input_count, padded_count)),
            lane_matrix=np.zeros((size, size * LANE_COUNT)),
            candidate_positions=np.zeros((LANE_COUNT, parameter_count)),
            candidate_values=np.zeros((LANE_COUNT, size, padded_count)),
            candidate_log_likelihood=np.zeros(padded_count * LANE_COUNT),
            row_scores=np.zeros((input_count, row_count)),
            source_classes=np.zeros(person_count, np.int64),
        ),
        counters=np.array([(0, types.SAMPLING, 0)], types.COUNTERS),
    )
