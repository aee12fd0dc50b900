"""The default sampler as a PyMC step method."""

from dataclasses import field
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor
from numpy.random import Generator
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pymc.step_methods.state import dataclass_state
from pymc.util import get_random_generator

from custom_ops.jit.formula import INTERPRETED
from ppl_models.choice.likelihood.graph import ChoiceGraph
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.sampler.chain import Chain
from ppl_models.choice.sampler.draws import get_model_variables, get_sample_stats
from ppl_models.choice.sampler.state import MOVES
from ppl_models.choice.sampler.target import Target
from ppl_models.choice.sampler.warm_up import MAX_WARM_UP_SWEEPS, SCHEDULE, warm_up_chains
from ppl_models.errors import DataError, require_count
from ppl_models.inference.chains import open_chain_runner

type Point = dict[str, Any]


@dataclass_state
class ChoiceStepState(StepMethodState):
    _warm_up_sweeps: int
    _snapshot: dict[str, Any] | None
    sweeps: int = field(metadata={"frozen": True})


class ChoiceStep(BlockedStep):
    """Update every variable of a model from `ChoiceModel.to_pymc`, for `pm.sample(step=...)`.

    The first tuning step runs the sampler's whole warm-up. Unless `initvals` is given, it starts
    from a random point.

    Parameters
    ----------
    model
        By default the enclosing one. It must be as `to_pymc` built it.
    sweeps
        The number of sweeps over all variables for each stored draw.
    rng
        A seed or a generator. `pm.sample` replaces it.
    """

    name = "choice_step"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {
        name: (np.float64, [])
        for name in ("total_log_likelihood", *(f"{move}_acceptance_rate" for move in MOVES))
    }
    default_tune_steps = MAX_WARM_UP_SWEEPS // SCHEDULE.sweeps_per_fixed_draw
    _state_class = ChoiceStepState

    def __init__(
        self,
        *,
        model: pm.Model | None = None,
        sweeps: int = SCHEDULE.sweeps_per_fixed_draw,
        rng: Generator | int | None = None,
    ) -> None:
        graph = pm.modelcontext(model)
        if not isinstance(graph, ChoiceGraph) or graph.is_modified:
            raise DataError(
                "ChoiceStep samples the model exactly as to_pymc() built it, and would ignore any "
                "change. To extend the model, use to_pymc(choices, marginal=True) and NUTS."
            )
        self.vars, self.sweeps = graph.value_vars, require_count("sweeps", sweeps)
        self._spec, self._trials = graph.spec, graph.spec.build_trials(graph.choices)
        self._free_dtypes = {variable.name: variable.dtype for variable in graph.free_RVs}
        self._default_point = graph.initial_point()
        outputs = graph.replace_rvs_by_values(graph.free_RVs)
        self._compute_variables = pytensor.function(
            self.vars, outputs, mode=INTERPRETED, on_unused_input="ignore"
        )
        self._transform_values = _compile_forward_transform(graph)
        self.setup_chain(get_random_generator(rng), tune=0, draws=0)

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self._warm_up_sweeps = tune * self.sweeps
        self._snapshot = None

    @property
    def _snapshot(self) -> dict[str, Any] | None:
        """The chain's state without addresses, which mean nothing in another process."""
        return self._chain.take_snapshot() if self._chain else self._pending_snapshot

    @_snapshot.setter
    def _snapshot(self, snapshot: dict[str, Any] | None) -> None:
        self._chain: Chain | None = None
        self._pending_snapshot = snapshot

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_chain": None, "_pending_snapshot": self._snapshot}

    def compute_log_target(self, point: Point) -> float:
        """Move the chain to `point`, and return its log density on the sampler's scales."""
        values = self._compute_variables(*(point[variable.name] for variable in self.vars))
        variables = {
            name: np.asarray(v)[None, None]
            for name, v in zip(self._free_dtypes, values, strict=True)
        }
        draw = Posterior(self._spec, variables, self._trials.person_design)
        return self.get_chain().set_draw(draw.populations, draw.get_people())

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        chain = self.get_chain()
        is_default = all(np.array_equal(point[name], v) for name, v in self._default_point.items())
        if not (self._warm_up_sweeps and is_default):
            self.compute_log_target(point)
        if self._warm_up_sweeps:
            with open_chain_runner([chain], cores=1, progress=False) as (advance, _):
                warm_up_chains([chain], advance, self._warm_up_sweeps)
            self._warm_up_sweeps = 0
        draws = {name: array[0] for name, array in chain.draw(1, self.sweeps)._asdict().items()}

        variables = get_model_variables(chain.target, draws, self.rng)
        values = self._transform_values(
            *(np.asarray(variables[name], dtype) for name, dtype in self._free_dtypes.items())
        )
        # PyMC records a point by position, so its keys keep their order.
        moved = {variable.name: value for variable, value in zip(self.vars, values, strict=True)}
        return point | moved, [get_sample_stats(draws)]

    def get_chain(self) -> Chain:
        """Return the underlying chain, which is built on first use."""
        if self._chain is None:
            self._chain = Chain(Target(self._spec, self._trials), self.rng, self._pending_snapshot)
        return self._chain


def _compile_forward_transform(graph: pm.Model) -> Any:
    """Compile the map from the free variables' own scales to PyMC's transformed values."""
    inputs, outputs = [variable.type() for variable in graph.free_RVs], []
    for variable, value in zip(graph.free_RVs, inputs, strict=True):
        transform = graph.rvs_to_transforms[variable]
        outputs.append(transform.forward(value, *variable.owner.inputs) if transform else value)
    return pytensor.function(inputs, outputs, mode=INTERPRETED)
