"""A model's classes bound to one experiment, from which any mixture of them is specified."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from ppl_models.choice.model.binding import find_unidentified_parameters, fix_parameters
from ppl_models.choice.model.class_variables import CORRELATION, list_prior_variables
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.priors import Priors
from ppl_models.choice.model.specification import (
    Specification,
    class_to_dict,
    list_population_names,
)
from ppl_models.data.lotteries import Lotteries
from ppl_models.theories.cpt import CPT
from ppl_models.theories.reference import OPTION_SPECIFIC_RULES


class ClassPool:
    """Identification is checked once for each class, however many mixtures include it.

    Parameters
    ----------
    bound
        The classes with their forms and terms, and the payoff scale.
    lotteries
        The distinct pairs of the design.
    free_labels
        The parameters that stay free although `lotteries` do not identify them.
    common_population
        Whether classes of CPT that differ only in their reference point have one population.
    """

    def __init__(
        self,
        bound: Specification,
        priors: Priors,
        lotteries: Lotteries,
        free_labels: Collection[str],
        *,
        common_population: bool,
    ) -> None:
        self.names, self._bound, self._priors = bound.names, bound, priors
        self._has_states, self._common_population = lotteries.states is not None, common_population
        self._unidentified = {
            c.name: [
                parameter.name
                for parameter in find_unidentified_parameters(c, lotteries)
                if c.get_label(parameter.name) not in free_labels
            ]
            for c in bound.classes
        }

    def specify_mixture(self, names: Sequence[str]) -> Specification:
        """Return the mixture of the classes `names`.

        A parameter is fixed at its neutral value if no class of its population identifies it.
        """
        indices = [self.names.index(name) for name in names]
        selected = [self._bound.classes[index] for index in indices]
        classes, assumed = [], []
        for latent_class in selected:
            candidates = selected if self._common_population else [latent_class]
            group = find_population_group(latent_class, candidates, self._priors)
            fixed_names = [
                name
                for name in self._unidentified[latent_class.name]
                if all(name in self._unidentified[other] for other in group)
            ]
            owner = "" if group[0] == latent_class.name else group[0]
            classes.append(
                replace(fix_parameters(latent_class, fixed_names), population_owner=owner)
            )
            assumed += [
                latent_class.get_label(parameter.name)
                for parameter in latent_class.free_parameters
                if parameter.name in fixed_names
            ]
        is_mixture, priors = len(classes) > 1, self._priors
        class_formula = self._bound.class_formula if is_mixture else None
        return Specification(
            tuple(classes),
            {name: priors[name] for name in list_population_names(classes, class_formula)},
            tuple(priors.concentration[index] for index in indices) if is_mixture else (1.0,),
            self._bound.scale,
            tuple(assumed),
            class_formula,
            priors.get_lkj_etas([c for c in classes if not c.population_owner]),
            aligns_states=self._has_states and any(c.theory.reads_states for c in classes),
        )


def find_population_group(
    latent_class: LatentClass, classes: Sequence[LatentClass], priors: Priors
) -> list[str]:
    """Return the names of the `classes` that have a common population with `latent_class`."""
    if type(latent_class.theory) is not CPT:
        return [latent_class.name]
    form = _describe_form(latent_class, priors)
    theories = [
        c.theory for c in classes if type(c.theory) is CPT and _describe_form(c, priors) == form
    ]
    # Option-specific rules always have consumption utility. They join the other rules that have it,
    # or if there are none, those that do not.
    optional = [t for t in theories if t.options["reference"] not in OPTION_SPECIFIC_RULES]
    if any(theory.has_consumption for theory in optional):
        has_consumption = latent_class.theory.has_consumption
        theories = [t for t in theories if t.has_consumption == has_consumption]
    references = {theory.name: theory.options["reference"] for theory in theories}
    # Two classes with one reference point can differ only by having separate populations.
    is_distinct = len(set(references.values())) == len(references)
    return list(references) if is_distinct else [latent_class.name]


def _describe_form(latent_class: LatentClass, priors: Priors) -> list[Any]:
    """Return all that defines a class of CPT, apart from name, reference and consumption."""
    fields: dict[str, Any] = class_to_dict(latent_class) | {"name": None}
    fields["options"] = fields["options"] | {"reference": None, "consumption": None}
    names = [variable.name for variable in list_prior_variables(latent_class)]
    names.append(latent_class.get_label(CORRELATION))
    return [fields, *map(priors.get, names)]
