"""Convert between populations and the named variables of the PyMC graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.class_variables import ClassVariable, list_class_variables
from ppl_models.choice.model.population import Populations
from ppl_models.choice.model.specification import CLASS_EFFECT, MEMBERSHIP, SHARE, Specification
from ppl_models.data.choices import Choices
from ppl_models.data.task_rows import list_observations
from ppl_models.data.tasks import BINARY, Task
from ppl_models.inference.chains import Draws
from ppl_models.responses.binary import BINARY_CHOICE


def list_variables(spec: Specification) -> list[ClassVariable]:
    return [variable for c in spec.classes for variable in list_class_variables(c)]


def list_population_variables(spec: Specification) -> list[str]:
    """List the names of the variables that do not have a value for each person."""
    names = [variable.name for variable in list_variables(spec) if variable.array != "person"]
    return names + [CLASS_EFFECT] * bool(spec.class_terms) + [SHARE] * spec.is_mixture


def list_person_variables(spec: Specification) -> list[str]:
    return [variable.name for variable in list_variables(spec) if variable.array == "person"]


def get_observed_name(spec: Specification, task: Task | None = None) -> str:
    """Return the name of a task's observed variable, or that of the log-likelihood of all tasks."""
    if len(spec.tasks) > 1 and task:
        return f"answer_{task.name}"
    is_binary = [task.response_type for task in spec.tasks] == [BINARY]
    return BINARY_CHOICE.variable if is_binary else "answer"


def build_observed_data(spec: Specification, choices: Choices) -> dict[str, Any]:
    """Return each task's codes of answers, as in `data.answers`."""
    return {
        get_observed_name(spec, part.task): (
            part.answers.astype(int) if part.task.response_type == BINARY else part.padded_answers
        )
        for part in choices.task_rows
    }


def get_coordinates(spec: Specification, choices: Choices) -> dict[str, Any]:
    coordinates: dict[str, Any] = {"theory": spec.names, "person": list(choices.people)}
    coordinates["row"] = choices.observation_rows
    for part in choices.task_rows:
        suffix = f"_{part.task.name}" * (len(spec.tasks) > 1)
        coordinates[f"row{suffix}"] = list_observations([part])[0]
        if part.task.response_type != BINARY:
            coordinates[f"position{suffix}"] = np.arange(part.sizes.max())
    coordinates |= {v.dimension: list(v.labels) for v in list_variables(spec) if v.dimension}
    if spec.class_terms:
        coordinates |= {"other_theory": spec.names[1:], "class_term": list(spec.class_terms)}
    return coordinates


def get_dimensions(spec: Specification) -> dict[str, list[str]]:
    """Return the dimensions of each variable that is not a scalar."""
    dimensions = {
        v.name: ["person"] * (v.array == "person") + [v.dimension] * bool(v.dimension)
        for v in list_variables(spec)
        if v.dimension or v.array == "person"
    }
    dimensions |= {MEMBERSHIP: ["person"], SHARE: ["theory"]}
    for task in spec.tasks:
        suffix = f"_{task.name}" * (len(spec.tasks) > 1)
        axes = [f"row{suffix}"] + [f"position{suffix}"] * (task.response_type != BINARY)
        dimensions[get_observed_name(spec, task)] = axes
    return dimensions | {CLASS_EFFECT: ["other_theory", "class_term"]}


def name_variables(
    spec: Specification,
    populations: Populations,
    sample_shape: tuple[int, ...],
    random_values: Sequence[FloatArray] | None = None,
) -> Draws:
    """Return the population's variables, and people's if `random_values` is given, by name.

    The draw axis is reshaped to `sample_shape`.
    """
    variables = {}
    for class_index, population in enumerate(populations.classes):
        for name, array, index, _, _ in list_class_variables(population.latent_class):
            if array != "person":
                variables[name] = getattr(population, array)[..., index]
            elif random_values is not None:
                # An integer index gives a view, where an array of no dimensions would give a copy.
                variables[name] = random_values[class_index][..., index[()]]
    if spec.class_terms:
        variables[CLASS_EFFECT] = populations.class_effect[:, 1:]
    if spec.is_mixture:
        variables[SHARE] = populations.share
    return {name: v.reshape(sample_shape + v.shape[1:]) for name, v in variables.items()}


def get_scalar_variables(
    spec: Specification, variables: Mapping[Any, Any]
) -> dict[str, FloatArray]:
    """Return each population parameter as `(chain, draw)`. The convergence rule covers these."""
    labels: dict[str, Sequence[str]] = {
        v.name: v.labels for v in list_variables(spec) if v.dimension
    }
    labels[CLASS_EFFECT] = [
        f"{name}, {term}" for name in spec.names[1:] for term in spec.class_terms
    ]
    labels[SHARE] = spec.names
    scalars: dict[str, FloatArray] = {}
    for name in list_population_variables(spec):
        values = np.asarray(variables[name])
        if name in labels:
            columns = values.reshape(*values.shape[:2], -1)
            scalars |= {f"{name}[{label}]": columns[..., j] for j, label in enumerate(labels[name])}
        else:
            scalars[name] = values
    return scalars
