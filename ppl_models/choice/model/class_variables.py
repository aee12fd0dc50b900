"""The names under which one class's population and people appear in the PyMC graph and `idata`."""

from typing import Literal, NamedTuple

import numpy as np

from ppl_models.arrays import IntArray
from ppl_models.choice.model.latent_class import LatentClass

EFFECT, SLOPE_SIGMA, CORRELATION = "scaled_effect", "scaled_slope_sigma", "correlation"


class ClassVariable(NamedTuple):
    """A named part of one array of a `Population`, or of its members' random coefficients.

    Attributes
    ----------
    array
        The attribute of `Population`, or `person`.
    indices
        Into that array's last axis. It has no dimensions if the variable is a scalar.
    dimension, labels
        The name and the coordinates of the variable's axis, if it has one.
    """

    name: str
    array: Literal["mean", "sigma", "correlation", "person"]
    indices: IntArray
    dimension: str = ""
    labels: tuple[str, ...] = ()


def get_person_variable(label: str) -> str:
    """Return the name of people's values of a random coefficient such as `cpt_alpha`.

    In a draw that puts a person in another class, the value is a draw from the population. The
    name warns that it must be masked by class.
    """
    return f"{label}_unmasked"


def list_class_variables(latent_class: LatentClass) -> list[ClassVariable]:
    """List the variables of `latent_class`: by parameter, then effects, then correlations.

    A class that uses another's population has only its people's variables.
    """
    variables, random_indices = [], latent_class.random_indices
    for target, label in enumerate(latent_class.free_labels):
        variables.append(ClassVariable(f"{label}_mu", "mean", np.array(target)))
        if target < len(latent_class.varying_parameters):
            variables.append(ClassVariable(f"{label}_sigma", "sigma", np.array(target)))
            variables.append(ClassVariable(get_person_variable(label), "person", np.array(target)))
    for target, formula in latent_class.indexed_formulas:
        label = latent_class.free_labels[target]
        effects = np.flatnonzero(latent_class.coefficient_targets == target)[1:]
        variables.append(
            ClassVariable(f"{label}_{EFFECT}", "mean", effects, f"{label}_term", formula.terms)
        )
        if len(slopes := np.flatnonzero(np.isin(random_indices, effects))):
            axis = slopes, f"{label}_slope", formula.slopes
            variables.append(ClassVariable(f"{label}_{SLOPE_SIGMA}", "sigma", *axis))
            variables.append(
                ClassVariable(get_person_variable(f"{label}_scaled_slope"), "person", *axis)
            )
    if pairs := latent_class.correlation_pairs:
        name, dimension = map(latent_class.get_label, (CORRELATION, "pair"))
        labels = tuple(", ".join(pair) for pair in pairs)
        variables.append(
            ClassVariable(name, "correlation", np.arange(len(pairs)), dimension, labels)
        )
    return [v for v in variables if v.array == "person" or not latent_class.population_owner]


def list_prior_variables(latent_class: LatentClass) -> list[ClassVariable]:
    """List the variables whose elements each have a scalar prior."""
    return [v for v in list_class_variables(latent_class) if v.array in ("mean", "sigma")]
