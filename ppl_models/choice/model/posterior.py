"""The posterior's draws, as arrays for computing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ppl_models.arrays import BoolArray, FloatArray, IntArray
from ppl_models.choice.model.class_variables import list_class_variables
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.population import PersonDraws, Population, Populations
from ppl_models.choice.model.specification import CLASS_EFFECT, MEMBERSHIP, SHARE, Specification
from ppl_models.choice.model.trials import DesignMatrices
from ppl_models.choice.model.variables import list_person_variables


@dataclass(frozen=True, eq=False)
class Posterior:
    """The model's variables as `(chain, draw, ...)` arrays, read with the chains concatenated.

    `person_design` is each person's mean row of the design.
    """

    spec: Specification
    variables: Mapping[Any, Any] | xr.Dataset
    person_design: DesignMatrices

    def __len__(self) -> int:
        chain_count, draw_count = np.shape(self.variables[next(iter(self.variables))])[:2]
        return chain_count * draw_count

    @property
    def person_count(self) -> int:
        return len(self.person_design.membership)

    def get_flat_draws(self, name: str) -> Any:
        values = np.asarray(self.variables[name])
        return values.reshape(len(self), *values.shape[2:])

    @property
    def membership(self) -> IntArray:
        """`(draw, person)`: each person's class index."""
        if self.spec.is_mixture:
            return self.get_flat_draws(MEMBERSHIP)
        return np.broadcast_to(0, (len(self), self.person_count))

    @cached_property
    def class_probabilities(self) -> FloatArray:
        """`(person, class)`."""
        membership = self.membership
        return np.stack([(membership == c).mean(axis=0) for c in range(len(self.spec.classes))], 1)

    @cached_property
    def populations(self) -> Populations:
        spec, draw_count = self.spec, len(self)
        class_effect = np.zeros((draw_count, len(spec.classes), len(spec.class_terms)))
        if spec.class_terms:
            class_effect[:, 1:] = self.get_flat_draws(CLASS_EFFECT)
        share = self.get_flat_draws(SHARE) if spec.is_mixture else np.ones((draw_count, 1))
        classes = map(self._build_population, spec.classes, spec.owners, strict=True)
        return Populations(share, class_effect, tuple(classes))

    def get_populations_at(self, person_design: DesignMatrices) -> Populations:
        """Return the populations of people whose covariates are the mean row of `person_design`."""
        return replace(self.populations, design=person_design)

    def select_people(self, people: slice) -> Posterior:
        """Return a view of the same draws with only `people`."""
        by_person = {MEMBERSHIP, *list_person_variables(self.spec)}
        variables = {
            name: np.asarray(values)[:, :, people] if name in by_person else values
            for name, values in self.variables.items()
        }
        return Posterior(self.spec, variables, self.person_design.select_rows(people))

    def has_members(self, class_index: int) -> BoolArray:
        """For each draw, whether the class's population has any. If not, it is from the prior."""
        classes = self.spec.list_population_classes(class_index)
        return np.asarray(np.any([(self.membership == c).any(axis=1) for c in classes], axis=0))

    def get_people(self, draws: Any = slice(None)) -> PersonDraws:
        values = [self.get_random_values(c, draws) for c in range(len(self.spec.classes))]
        return PersonDraws(
            self.membership[draws], values, self.populations.select_draws(draws).classes
        )

    def get_random_values(self, class_index: int, draws: Any = slice(None)) -> FloatArray:
        """Return everyone's unmasked `(draw, person, size)` random coefficients in one class."""
        latent_class = self.spec.classes[class_index]
        values = np.empty((*self.membership[draws].shape, len(latent_class.random_indices)))
        for variable in list_class_variables(latent_class):
            if variable.array == "person":
                values[..., variable.indices] = self.get_flat_draws(variable.name)[draws]
        return values

    def get_latent_at(self, class_index: int, person_design: DesignMatrices) -> FloatArray:
        """Return `(draw, person, parameter)` latent values, at each person's row of the design."""
        population, values = (
            self.populations.classes[class_index],
            self.get_random_values(class_index),
        )
        return population.compute_latent(values, person_design.effects[class_index])

    def _build_population(self, latent_class: LatentClass, owner: int) -> Population:
        elements = {
            "mean": latent_class.coefficient_terms,
            "sigma": latent_class.random_names,
            "correlation": latent_class.correlation_pairs,
        }
        arrays = {name: np.empty((len(self), len(items))) for name, items in elements.items()}
        for variable in list_class_variables(self.spec.classes[owner]):
            if variable.array in arrays:
                arrays[variable.array][:, variable.indices] = self.get_flat_draws(variable.name)
        return Population(latent_class, **arrays)
