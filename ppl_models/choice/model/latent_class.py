"""One class of people: a theory, and what is assumed of each of its parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.model.formulas import Regression
from ppl_models.choice.model.task_parameters import (
    get_placeholder_value,
    list_class_parameters,
    list_response_parameters,
    list_task_parameters,
)
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.tasks import BINARY_TASKS, RESPONSE_TYPE, Task
from ppl_models.errors import DataError
from ppl_models.responses.base import Response
from ppl_models.responses.registry import get_response
from ppl_models.theories.base import Theory
from ppl_models.theories.custom import is_built_in, require_defined
from ppl_models.theories.parameter import Parameter


@dataclass(frozen=True)
class LatentClass:
    """Each parameter is `fixed` in the data's units, `shared` by everyone, or varies by person.

    A person's *coefficients* are their free parameters on the latent scale, for scaled payoffs and
    at the mean covariates, followed by the effects of the formulas' terms. The *random* ones vary
    between people: the varying parameters, and the slopes.

    Attributes
    ----------
    correlated
        Whether the random coefficients have a full covariance matrix.
    shares_in_data_units
        Whether a shared parameter is constant in the data's units, not for scaled payoffs. Fits
        of formats 1 to 3 assumed this.
    tasks
        Those of the data. They add parameters to the theory's.
    population_owner
        The name of an earlier class whose population is also this one's, or "".
    """

    theory: Theory
    fixed: Mapping[str, float]
    shared: tuple[str, ...] = ()
    formulas: Mapping[str, Regression] = field(default_factory=dict)
    correlated: bool = False
    shares_in_data_units: bool = False
    tasks: tuple[Task, ...] = BINARY_TASKS
    population_owner: str = ""

    @property
    def name(self) -> str:
        return self.theory.name

    def get_label(self, parameter: str) -> str:
        """Return the name of `parameter` in this class, as `cpt_alpha`."""
        return f"{self.name}_{parameter}"

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The theory's parameters that the answers depend on, then the tasks'."""
        return tuple(parameter for parameter, _ in list_class_parameters(self.theory, self.tasks))

    @property
    def placeholder_values(self) -> dict[str, float]:
        """Values for the theory's parameters that are not in `parameters`, as tau among tasks."""
        names = {parameter.name for parameter in self.parameters}
        return {
            p.name: get_placeholder_value(p) for p in self.theory.parameters if p.name not in names
        }

    @property
    def response(self) -> Response:
        """That of a class with one task."""
        (task,) = self.tasks
        return get_response(task)

    def select_task(self, task: Task) -> tuple[Self, IntArray]:
        """Return the class of `task` alone, without formulas, and where its free parameters are.

        The second value has an index into this class's `free_parameters` for each. `task` need not
        be one of `tasks`, if this class has all its parameters.
        """
        view = replace(self, tasks=(task._replace(name=""),), formulas={})
        suffixed = {p.name for p in list_task_parameters(self.theory, task) if len(self.tasks) > 1}
        sources = {
            p.name: f"{p.name}_{task.name}" if p.name in suffixed else p.name
            for p in view.parameters
        }
        fitted = [
            get_response(t) for t in self.tasks if t.name == task.name or len(self.tasks) == 1
        ]
        has_response = not view.response.parameters or view.response in fitted
        if not (has_response and set(sources.values()) <= {p.name for p in self.parameters}):
            labels = " or ".join(repr(fitted_task.label) for fitted_task in self.tasks)
            raise DataError(
                f"This fit has no estimate of the noise in problems of the type {task.label!r}. "
                f"Set their column {RESPONSE_TYPE} to {labels}, or use certainty_equivalents()."
            )
        view.response.validate_theory(self.theory)
        view = replace(
            view,
            fixed={
                name: self.fixed[source] for name, source in sources.items() if source in self.fixed
            },
            shared=tuple(name for name, source in sources.items() if source in self.shared),
        )
        names = [parameter.name for parameter in self.free_parameters]
        return view, np.array(
            [names.index(sources[p.name]) for p in view.free_parameters], np.int64
        )

    def compute_response_arguments(self, values: Mapping[str, Any]) -> list[Any]:
        """Return the arguments of `response`, from arrays or tensors of the parameters."""
        parameters = list_response_parameters(self.theory, self.tasks[0])
        return self.response.compute_arguments(self.theory, [values[p.name] for p in parameters])

    def arrange_lotteries(self, lotteries: Lotteries, scale: float) -> Lotteries:
        """Return the lotteries that the formula of `response` takes."""
        prepare = partial(self.scale_lotteries, scale=scale)
        return self.response.arrange_lotteries(self.theory, lotteries, prepare)

    @cached_property
    def free_parameters(self) -> tuple[Parameter, ...]:
        """The varying parameters, then the shared ones."""
        free = [p for p in self.parameters if p.name not in self.fixed]
        return tuple(sorted(free, key=lambda parameter: parameter.name in self.shared))

    @property
    def varying_parameters(self) -> tuple[Parameter, ...]:
        return tuple(p for p in self.free_parameters if p.name not in self.shared)

    @property
    def free_labels(self) -> tuple[str, ...]:
        return tuple(self.get_label(parameter.name) for parameter in self.free_parameters)

    @property
    def indexed_formulas(self) -> list[tuple[int, Regression]]:
        """Each formula with its parameter's index in `free_parameters`."""
        free = enumerate(self.free_parameters)
        return [(index, self.formulas[p.name]) for index, p in free if p.name in self.formulas]

    @cached_property
    def coefficient_terms(self) -> tuple[tuple[int, str], ...]:
        """Each coefficient's parameter index and term. The term of an intercept is empty."""
        intercepts = [(index, "") for index in range(len(self.free_parameters))]
        effects = [(i, term) for i, formula in self.indexed_formulas for term in formula.terms]
        return (*intercepts, *effects)

    @cached_property
    def coefficient_targets(self) -> IntArray:
        """Each coefficient's parameter index."""
        return np.array([index for index, _ in self.coefficient_terms], dtype=np.int64)

    @cached_property
    def random_indices(self) -> IntArray:
        """The indices of the random coefficients among all coefficients."""
        is_random = [
            index < len(self.varying_parameters)
            and (not term or term in self.formulas[self.free_parameters[index].name].slopes)
            for index, term in self.coefficient_terms
        ]
        return np.flatnonzero(is_random)

    @property
    def random_names(self) -> list[str]:
        """As `alpha`, or for a slope `lambda: condition[T.stress]`."""
        terms = (self.coefficient_terms[index] for index in self.random_indices)
        return [f"{self.free_parameters[i].name}{': ' * bool(term)}{term}" for i, term in terms]

    @property
    def correlation_pairs(self) -> list[tuple[str, str]]:
        """The pairs of random coefficients whose correlation is estimated."""
        return list(combinations(self.random_names, 2)) if self.correlated else []

    @property
    def parameter_count(self) -> int:
        """The number of means, SDs and correlations that this class adds to the model."""
        if self.population_owner:
            return 0
        return len(self.coefficient_terms) + len(self.random_indices) + len(self.correlation_pairs)

    def build_coefficient_design(self, effect_design: FloatArray) -> FloatArray:
        """Return the `(..., coefficient)` design: 1 for each intercept, then `effect_design`."""
        intercepts = np.ones((*effect_design.shape[:-1], len(self.free_parameters)))
        return np.concatenate([intercepts, effect_design], axis=-1)

    def compute_loadings(self, effect_design: FloatArray) -> FloatArray:
        """Return the `(..., coefficient, parameter)` linear map to the latent parameters."""
        is_target = self.coefficient_targets[:, None] == np.arange(len(self.free_parameters))
        return self.build_coefficient_design(effect_design)[..., None] * is_target

    def scale_lotteries(self, lotteries: Lotteries, scale: float) -> Lotteries:
        """Return the lotteries as the theory's formulas take them: scaled, then transformed."""
        if self.theory.select_form(lotteries) is not self.theory:
            raise DataError(
                f"{self.theory.label} was fitted to payoffs above 0, and is not defined for others."
            )
        unit = scale if self.theory.is_scaled else 1.0
        if not is_built_in(self.theory) and lotteries.outcomes.shape[1] == 2:
            require_defined(self.theory, self.fixed, lotteries, unit)
        return self.theory.prepare_lotteries(lotteries, unit)

    def compute_model_values(self, latent: Sequence[Any], scale: Any) -> dict[str, Any]:
        """Return every parameter as the theory's formulas take it, from the free latent tensors."""
        values = self._apply_links(latent)
        for parameter in self.parameters:
            if parameter.name in self.fixed:
                value = pt.as_tensor(values[parameter.name], dtype="float64")
                if parameter.payoff_power:
                    value = value * parameter.compute_unit_factor(scale, values)
                values[parameter.name] = value
            elif self._is_shared_in_data_units(parameter):
                person_factor = parameter.compute_unit_factor(scale, values)
                ratio = person_factor / self._compute_unit_factor(parameter, scale, values)
                values[parameter.name] = values[parameter.name] * ratio
        placeholders = self.placeholder_values.items()
        return values | {name: pt.constant(value, dtype="float64") for name, value in placeholders}

    def compute_data_values(self, latent: FloatArray, scale: float) -> dict[str, FloatArray]:
        """Return the free parameters in the data's units, from `(..., parameter)` latent values."""
        with np.errstate(over="ignore", divide="ignore"):
            values = self._apply_links(list(np.moveaxis(latent, -1, 0)))
            return {
                p.name: values[p.name] / self._compute_unit_factor(p, scale, values)
                for p in self.free_parameters
            }

    def rescale_latent(self, latent: FloatArray, scale: float) -> FloatArray:
        """Convert `(..., parameter)` latent values from the data's units to scaled payoffs."""
        values, result = self._apply_links(list(np.moveaxis(latent, -1, 0))), latent.copy()
        for index, parameter in enumerate(self.free_parameters):
            if parameter.payoff_power:
                factor = parameter.compute_unit_factor(scale, values)
                result[..., index] = parameter.to_latent(values[parameter.name] * factor)
        return result

    def find_unit_sources(self, parameter: Parameter) -> list[str]:
        """Return the free parameters that the units of `parameter` depend on, as tau's on alpha."""
        origin = self._apply_links([0.0] * len(self.free_parameters))
        return [
            other.name
            for other in self.free_parameters
            if parameter.compute_unit_factor(2.0, origin | {other.name: other.from_latent(0.5)})
            != parameter.compute_unit_factor(2.0, origin)
        ]

    def _is_shared_in_data_units(self, parameter: Parameter) -> bool:
        """Whether `parameter` is constant in the data's units although these differ by person."""
        if not self.shares_in_data_units or parameter.name not in self.shared:
            return False
        return bool(set(self.find_unit_sources(parameter)) - set(self.shared))

    def _compute_unit_factor(
        self, parameter: Parameter, scale: Any, values: Mapping[str, Any]
    ) -> Any:
        """From the data's units to those of the latent scale."""
        if self._is_shared_in_data_units(parameter):
            values = self._apply_links([0.0] * len(self.free_parameters))
        return parameter.compute_unit_factor(scale, values)

    def _apply_links(self, latent: Sequence[Any]) -> dict[str, Any]:
        free = zip(self.free_parameters, latent, strict=True)
        return {p.name: p.from_latent(value) for p, value in free} | {**self.fixed}


def describe_assumptions(classes: Sequence[LatentClass], class_formula: Regression | None) -> str:
    """Describe what is fixed, shared or has a formula, to follow a model's name."""
    parts = [f"{c.get_label(name)} = {value:g}" for c in classes for name, value in c.fixed.items()]
    parts += [f"{c.get_label(name)} shared" for c in classes for name in c.shared]
    formulas = {c.get_label(name): formula for c in classes for name, formula in c.formulas.items()}
    formulas |= {"class": class_formula} if class_formula else {}
    parts += [
        f"{label} ~ {formula.text.strip().lstrip('~ ')}" for label, formula in formulas.items()
    ]
    return f", with {', '.join(parts)}" if parts else ""
