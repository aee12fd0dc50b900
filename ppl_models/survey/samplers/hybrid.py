"""The appendix's sampler as PyMC step methods, and a chain that runs them."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
from numpy.random import Generator
from pymc.step_methods.compound import BlockedStep, CompoundStep, StepMethodState
from pymc.util import get_random_generator

from custom_ops.survey.compiled import compile_kernel
from ppl_models.arrays import FloatArray
from ppl_models.errors import DataError, require_count, require_one_of
from ppl_models.survey.model.graph import PEOPLE, LatentGraph
from ppl_models.survey.model.hyperparameters import (
    PRIOR_RATE,
    Trace,
    complete_hyperparameters,
    get_free_names,
)
from ppl_models.survey.model.pairs import condition_on_answers
from ppl_models.survey.samplers import person_moves
from ppl_models.survey.samplers.hyperparameter_moves import run_gamma_mixture_steps

type Point = dict[str, Any]
type StepResult = tuple[Point, list[dict[str, Any]]]

_ROUNDS = 50


def hybrid_steps(
    model: pm.Model | None = None, *, hyperparameters: str = "gamma", rounds: int = _ROUNDS
) -> list[BlockedStep]:
    """Build the paper's step methods for a model from `SurveyModel.to_pymc(..., latent=True)`.

    Parameters
    ----------
    model
        By default the enclosing one. It must be as `to_pymc` built it.
    hyperparameters
        `"gamma"` is the appendix's Metropolis step, and `"slice"` is `pm.Slice`.
    rounds
        The number of `"gamma"` updates of the hyperparameters per update of the people. The paper
        has 1. A round is cheap, and the hyperparameters are highly correlated.

    Returns
    -------
    list
        The step methods, for `pm.sample(step=...)`.
    """
    people = PersonStep(model=model)
    if require_one_of("hyperparameters", hyperparameters, ("gamma", "slice")) == "gamma":
        return [people, GammaMixtureStep(model=model, rounds=rounds)]
    graph = pm.modelcontext(model)
    free = [graph[name] for name in get_free_names(graph.fixed_e)]
    return [people, pm.Slice(free, model=graph, w=0.1, blocked=True)]


class _SurveyStep(BlockedStep):
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"accepted": (np.float64, [])}
    _state_class = StepMethodState

    def __init__(self, model: pm.Model | None, rng: Generator | int | None) -> None:
        graph = pm.modelcontext(model)
        if not isinstance(graph, LatentGraph) or graph.is_modified:
            raise DataError(
                "The hybrid steps sample the model exactly as to_pymc(answers, latent=True) built "
                "it, and would ignore any change. Sample an extended model with NUTS."
            )
        self.rng = get_random_generator(rng)
        self._answers, self._e = graph.answers, graph.fixed_e
        self._people = graph.rvs_to_values[graph[PEOPLE]]
        self._logs = [graph.rvs_to_values[graph[name]] for name in get_free_names(self._e)]

    def get_free_values(self, point: Point) -> FloatArray:
        """Return the free hyperparameters at `point`."""
        return np.exp([point[variable.name] for variable in self._logs])

    def _with_free_values(self, point: Point, values: FloatArray) -> Point:
        # PyMC records a point by position, so its keys keep their order.
        return point | {x.name: np.array(np.log(values[k])) for k, x in enumerate(self._logs)}


class PersonStep(_SurveyStep):
    """Updates all (pi, p): the appendix's independence Metropolis step, then a random walk."""

    name = "person_step"

    def __init__(
        self, *, model: pm.Model | None = None, rng: Generator | int | None = None
    ) -> None:
        super().__init__(model, rng)
        self.vars = [self._people]

    def draw_initial_point(self) -> Point:
        """The appendix's initialisation: hyperparameters from the prior, people as proposed."""
        point = self._with_free_values({}, self.rng.exponential(1 / PRIOR_RATE, len(self._logs)))
        position, _ = person_moves.draw_proposal(self._get_conditional_shapes(point), self.rng)
        return point | {self._people.name: np.where(np.isfinite(position), position, 0.0)}

    def step(self, point: Point) -> StepResult:
        position, shapes = point[self._people.name].copy(), self._get_conditional_shapes(point)
        moved = person_moves.run_independence_step(position, shapes, self.rng)
        person_moves.run_random_walk_step(position, shapes, self.rng)
        return point | {self._people.name: position}, [{"accepted": moved.mean()}]

    def _get_conditional_shapes(self, point: Point) -> FloatArray:
        answers, values = (
            self._answers,
            complete_hyperparameters(self.get_free_values(point), self._e),
        )
        return condition_on_answers(values, answers.heads, answers.steps, answers.tosses).T.copy()


class GammaMixtureStep(_SurveyStep):
    """Updates each hyperparameter in turn, by Metropolis with a mixture of four Gamma proposals."""

    name = "gamma_mixture_step"

    def __init__(
        self,
        *,
        model: pm.Model | None = None,
        rounds: int = _ROUNDS,
        rng: Generator | int | None = None,
    ) -> None:
        super().__init__(model, rng)
        self.vars, self.rounds = self._logs, require_count("rounds", rounds)

    def step(self, point: Point) -> StepResult:
        values = complete_hyperparameters(self.get_free_values(point), self._e)
        sums = person_moves.compute_log_factors(point[self._people.name]).sum(axis=1)
        slopes = sums[: len(self.vars)] - PRIOR_RATE
        move = compile_kernel(run_gamma_mixture_steps)
        accepted = move(values, slopes, len(self._answers), self.rounds, self.rng)
        share = accepted / (self.rounds * len(slopes))
        return self._with_free_values(point, values), [{"accepted": share}]


class HybridChain:
    """Runs the steps outside `pm.sample`, so that a run can continue until it converges."""

    def __init__(self, steps: list[BlockedStep], tune: int, rng: Generator) -> None:
        self._people, self._steps, self._tune = steps[0], CompoundStep(steps), tune
        self._steps.setup_chain(rng, tune, 0)
        self._point = self._steps.step(self._people.draw_initial_point())[
            0
        ]  # compiles outside the threads
        self._cancelled = False
        self.sweeps = 0

    def halt(self) -> None:
        self._cancelled = True

    def draw(self, draws: int, thinning_interval: int) -> Trace:
        """Continue for `draws` draws, `thinning_interval` sweeps apart."""
        free = np.tile(self._people.get_free_values(self._point), (draws, 1))
        for sweep in range(draws * thinning_interval):
            if self._cancelled:
                break
            if self.sweeps == self._tune:
                self._steps.stop_tuning()
            self._point = self._steps.step(self._point)[0]
            self.sweeps += 1
            free[sweep // thinning_interval] = self._people.get_free_values(self._point)
        return Trace(free)
