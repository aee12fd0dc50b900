"""Prevent label switching between classes that differ only in name.

Swapping two such classes changes no probability, so chains swap them freely and an average over
draws would blend them. Each draw is therefore put in the order of one parameter's mu.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.model.class_variables import list_class_variables, list_prior_variables
from ppl_models.choice.model.specification import (
    CLASS_EFFECT,
    MEMBERSHIP,
    SHARE,
    Specification,
    class_to_dict,
)
from ppl_models.inference.chains import Draws

_MAX_SEPARATION = 4.0


def find_exchangeable_groups(spec: Specification) -> list[list[int]]:
    """Return the indices of classes that have the same form, assumptions and priors."""
    descriptions = [
        (
            class_to_dict(latent_class) | {"name": None},
            [spec.priors[variable.name] for variable in list_prior_variables(latent_class)],
            spec.lkj_etas.get(latent_class.name),
            concentration,
        )
        for latent_class, concentration in zip(spec.classes, spec.concentration, strict=True)
    ]
    groups = [
        [k for k, other in enumerate(descriptions) if other == description]
        for description in descriptions
    ]
    return [
        g
        for c, g in enumerate(groups)
        if len(g) > 1 and g[0] == c and spec.classes[c].free_parameters
    ]


def get_exchangeable_group_ids(spec: Specification) -> list[int]:
    """Return an id for each class, equal for classes whose parameters have the same roles.

    The sampler may swap these. Exchangeable classes are relabelled instead, and classes with a
    common population have nothing to swap, so each of those has its own id.
    """
    unswapped = {c for group in find_exchangeable_groups(spec) for c in group}
    unswapped |= {c for c in range(len(spec.classes)) if len(spec.list_population_classes(c)) > 1}
    layouts: list[object] = [
        (
            [p.role or p.name for p in latent_class.free_parameters],
            latent_class.random_indices.tolist(),
            latent_class.coefficient_targets.tolist(),
        )
        for latent_class in spec.classes
    ]
    layouts = [c if c in unswapped else layout for c, layout in enumerate(layouts)]
    return [layouts.index(layout) for layout in layouts]


def relabel_classes(spec: Specification, variables: Draws) -> Draws:
    """`(chain, draw, ...)` variables with each group in order of the mu that best divides it."""
    variables = dict(variables)
    for group in find_exchangeable_groups(spec):
        means = [
            _stack_means(spec, group, p.name, variables)
            for p in spec.classes[group[0]].free_parameters
        ]
        order = max(means, key=_compute_separation).argsort(axis=-1)
        _permute_classes(spec, group, order, variables)
    return variables


def align_labels_with_truth(spec: Specification, variables: Draws, truth: Sequence[str]) -> Draws:
    """The variables with each group named so as best to agree with each person's true class."""
    variables = dict(variables)
    for group in find_exchangeable_groups(spec):
        frequencies = np.array([(variables[MEMBERSHIP] == c).mean(axis=(0, 1)) for c in group])
        agreement = np.equal.outer([spec.names[c] for c in group], truth) @ frequencies.T
        order = linear_sum_assignment(agreement, maximize=True)[1]
        _permute_classes(spec, group, np.tile(order, (*variables[SHARE].shape[:2], 1)), variables)
    return variables


def list_relabelling_notes(spec: Specification, variables: Mapping[Any, Any]) -> list[str]:
    notes = []
    for group in find_exchangeable_groups(spec):
        names = [spec.names[c] for c in group]
        free = [parameter.name for parameter in spec.classes[group[0]].free_parameters]
        key = max(
            free, key=lambda name: _compute_separation(_stack_means(spec, group, name, variables))
        )
        notes.append(
            f"{' and '.join(names)} are the same model. In every draw they are named in the order "
            f"of {key}_mu, from the lowest, so a gap in {key} is no evidence of separate classes."
        )
    return notes


def _stack_means(
    spec: Specification, group: list[int], name: str, variables: Mapping[Any, Any]
) -> FloatArray:
    return np.stack([variables[f"{spec.classes[c].get_label(name)}_mu"] for c in group], axis=-1)


def _compute_separation(means: FloatArray) -> float:
    """The smallest gap between neighbours in order, over its SD.

    It is capped, so that of several clear parameters the first is used, which is seldom tau.
    """
    gaps = np.diff(np.sort(means).reshape(-1, means.shape[-1]))
    return min(float(np.min(gaps.mean(axis=0) / gaps.std(axis=0))), _MAX_SEPARATION)


def _permute_classes(
    spec: Specification, group: list[int], order: IntArray, variables: Draws
) -> None:
    def take_classes(stacked: Any, index: IntArray) -> Any:
        return np.take_along_axis(
            stacked, index.reshape(index.shape + (1,) * (stacked.ndim - 3)), 2
        )

    names = [[variable.name for variable in list_class_variables(spec.classes[c])] for c in group]
    for corresponding in zip(*names, strict=True):
        if corresponding[0] in variables:
            stacked = take_classes(
                np.stack([variables[name] for name in corresponding], axis=2), order
            )
            variables |= zip(corresponding, np.moveaxis(stacked, 2, 0), strict=True)

    source = np.tile(np.arange(len(spec.classes)), (*order.shape[:2], 1))
    source[..., group] = np.array(group)[order]
    variables[SHARE] = take_classes(variables[SHARE], source)
    if MEMBERSHIP in variables:
        variables[MEMBERSHIP] = take_classes(source.argsort(axis=-1), variables[MEMBERSHIP])
    if CLASS_EFFECT in variables:
        effects = take_classes(np.insert(variables[CLASS_EFFECT], 0, 0.0, axis=2), source)
        variables[CLASS_EFFECT] = effects[:, :, 1:] - effects[:, :, :1]
