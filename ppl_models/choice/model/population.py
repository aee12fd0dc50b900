"""The population model: in each class, one multivariate normal over the random coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.trials import DesignMatrices


@dataclass(frozen=True, eq=False)
class Population:
    """One class's population, in a number of draws.

    Attributes
    ----------
    mean
        `(draw, coefficient)`: each parameter's mu, then the mean effects.
    sigma
        `(draw, random coefficient)`: the SDs between people.
    correlation
        `(draw, pair)`, in the order of `np.triu_indices`. Without pairs they are independent.
    """

    latent_class: LatentClass
    mean: FloatArray
    sigma: FloatArray
    correlation: FloatArray

    @property
    def random_mean(self) -> FloatArray:
        return self.mean[:, self.latent_class.random_indices]

    @property
    def correlation_matrix(self) -> FloatArray:
        draw_count, size = self.sigma.shape
        matrix = np.tile(np.eye(size), (draw_count, 1, 1))
        if self.correlation.shape[1]:
            rows, columns = np.triu_indices(size, 1)
            matrix[:, rows, columns] = matrix[:, columns, rows] = self.correlation
        return matrix

    @cached_property
    def cholesky_factor(self) -> FloatArray:
        """`(draw, size, size)`, of the covariance. It is diagonal under independence."""
        return self.sigma[..., None] * np.linalg.cholesky(self.correlation_matrix)

    def select_draws(self, draws: Any) -> Self:
        arrays = (array[draws] for array in (self.mean, self.sigma, self.correlation))
        return type(self)(self.latent_class, *arrays)

    def transform_standard_normal(self, scores: FloatArray) -> FloatArray:
        """Map `(draw, person, size)` or `(person, size)` z-scores to random coefficients."""
        return self.random_mean[:, None] + scores @ self.cholesky_factor.mT

    def draw_random_values(self, count: int, rng: Generator) -> FloatArray:
        """Return the `(draw, person, size)` random coefficients of `count` new members."""
        draw_count, size = self.sigma.shape
        return self.transform_standard_normal(rng.standard_normal((draw_count, count, size)))

    def compute_log_density(self, random_values: FloatArray) -> FloatArray:
        """Return the `(draw,)` log density of one person's `(draw, size)` random coefficients."""
        deviations = (random_values - self.random_mean)[..., None]
        scores = np.linalg.solve(self.cholesky_factor, deviations)[..., 0]
        diagonal = np.diagonal(self.cholesky_factor, axis1=1, axis2=2)
        return -0.5 * (scores**2 + np.log(2 * np.pi * diagonal**2)).sum(axis=-1)

    def complete_coefficients(self, random_values: FloatArray) -> FloatArray:
        """Return one person's `(draw, coefficient)` values from `(draw, size)` random ones."""
        coefficients = self.mean.copy()
        coefficients[:, self.latent_class.random_indices] = random_values
        return coefficients

    def compute_centre(self, effect_design: FloatArray) -> FloatArray:
        """Return the `(draw, parameter)` latent means at one `(effect,)` row of the design."""
        return self.mean @ self.latent_class.compute_loadings(effect_design)

    def compute_latent(self, random_values: FloatArray, effect_design: FloatArray) -> FloatArray:
        """Return `(draw, person, parameter)` latent values.

        `random_values` is `(draw, person, size)`, and `effect_design` has one row or one row for
        each person.
        """
        latent_class = self.latent_class
        design = latent_class.build_coefficient_design(np.atleast_2d(effect_design))
        random_positions = {index: k for k, index in enumerate(latent_class.random_indices)}
        latent = np.zeros((*random_values.shape[:2], len(latent_class.free_parameters)))
        for index, target in enumerate(latent_class.coefficient_targets):
            position = random_positions.get(index)
            values = self.mean[:, index, None] if position is None else random_values[..., position]
            latent[..., target] += values * design[:, index]
        return latent


class PersonDraws(NamedTuple):
    """People's classes and random coefficients, in a number of draws.

    Where a person is not in a class, their values in it say nothing about them.
    """

    membership: IntArray  # (draw, person)
    random_values: Sequence[FloatArray]  # for each class, (draw, person, size)
    populations: Sequence[Population]

    def get_coefficients(self, class_index: int, person: int) -> FloatArray:
        """Return the person's `(draw, coefficient)` values in one class."""
        values = self.random_values[class_index][:, person]
        return self.populations[class_index].complete_coefficients(values)

    def append_people(self, others: PersonDraws) -> PersonDraws:
        """Return these people followed by `others`, who must have the same populations."""
        values = [
            np.hstack(pair) for pair in zip(self.random_values, others.random_values, strict=True)
        ]
        return PersonDraws(
            np.hstack([self.membership, others.membership]), values, self.populations
        )

    def compute_latent(self, class_index: int, design: DesignMatrices) -> FloatArray:
        """Return `(draw, person, parameter)` latent values, at each person's row of `design`."""
        values, effect_design = self.random_values[class_index], design.effects[class_index]
        return self.populations[class_index].compute_latent(values, effect_design)


@dataclass(frozen=True, eq=False)
class Populations:
    """The classes' shares and populations, in a number of draws.

    Attributes
    ----------
    share, class_effect
        `(draw, class)` and `(draw, class, term)`.
    design
        The covariates whose mean row `centres` and `draw_latent` describe. By default, the mean
        covariates of the fitted people.
    """

    share: FloatArray
    class_effect: FloatArray
    classes: tuple[Population, ...]
    design: DesignMatrices | None = None

    @property
    def centres(self) -> list[FloatArray]:
        """For each class, the `(draw, parameter)` latent values of the person at its centre."""
        return [p.compute_centre(self._get_design_row(c)) for c, p in enumerate(self.classes)]

    def select_draws(self, draws: Any) -> Self:
        classes = tuple(population.select_draws(draws) for population in self.classes)
        return replace(
            self, share=self.share[draws], class_effect=self.class_effect[draws], classes=classes
        )

    def compute_class_probabilities(self, covariates: FloatArray) -> FloatArray:
        """Return the `(draw, person, class)` prior probabilities, for a `(person, term)` design."""
        with np.errstate(divide="ignore"):
            return softmax(np.log(self.share)[:, None] + covariates @ self.class_effect.mT, axis=-1)

    def draw_latent(self, class_index: int, count: int, rng: Generator) -> FloatArray:
        """Return the `(draw, person, parameter)` latent values of `count` new class members."""
        population = self.classes[class_index]
        random_values = population.draw_random_values(count, rng)
        return population.compute_latent(random_values, self._get_design_row(class_index))

    def draw_people(self, covariates: FloatArray, rng: Generator) -> PersonDraws:
        """In each draw, draw a new person for each row of the design of the formula on class."""
        membership = draw_classes(self.compute_class_probabilities(covariates), rng)
        values = [
            population.draw_random_values(len(covariates), rng) for population in self.classes
        ]
        return PersonDraws(membership, values, self.classes)

    def _get_design_row(self, class_index: int) -> FloatArray:
        if self.design:
            return self.design.effects[class_index].mean(axis=0)
        latent_class = self.classes[class_index].latent_class
        return np.zeros(len(latent_class.coefficient_terms) - len(latent_class.free_parameters))


def draw_classes(weights: FloatArray, rng: Generator) -> IntArray:
    """Draw an index along the last axis, in proportion to `weights`."""
    cumulative = weights.cumsum(axis=-1)
    return (cumulative < rng.random((*weights.shape[:-1], 1)) * cumulative[..., -1:]).sum(axis=-1)
