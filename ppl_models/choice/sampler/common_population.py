"""Let the transport and scale moves treat the classes of one population as a single class.

Those moves change a population together with all of its members. So before them each member is put
in the class that owns the population, with their own sites and likelihood, and afterwards put back.
"""

from numpy.random import Generator

from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray
from ppl_models.choice.likelihood.calling import exchange_people
from ppl_models.choice.sampler.gaussians import set_gaussians
from ppl_models.choice.sampler.population_terms import set_population
from ppl_models.choice.sampler.state import State


@jit_kernel
def _exchange_columns(array: FloatArray, first: int, second: int, person: int) -> None:
    """Exchange one person's elements between two classes of a `(class, row, person)` array."""
    for row in range(array.shape[1]):
        array[first, row, person], array[second, row, person] = (
            array[second, row, person],
            array[first, row, person],
        )


@jit_kernel
def _exchange_with_owner(state: State, person: int, class_index: int) -> None:
    """Exchange what the moves read of `person` in a class and in its owner. It is an involution."""
    sites, people, owner = state.sites, state.people, state.model.classes[class_index].owner
    for array in (people.values, sites.information, sites.velocity_scale):
        _exchange_columns(array, owner, class_index, person)
    precision = sites.precision
    for row in range(precision.shape[1]):
        for column in range(precision.shape[2]):
            precision[owner, row, column, person], precision[class_index, row, column, person] = (
                precision[class_index, row, column, person],
                precision[owner, row, column, person],
            )
    people.log_likelihood[owner, person], people.log_likelihood[class_index, person] = (
        people.log_likelihood[class_index, person],
        people.log_likelihood[owner, person],
    )
    likelihoods = state.model.likelihoods
    exchange_people(likelihoods[owner, person], likelihoods[class_index, person])


@jit_kernel
def merge_classes(state: State, _acceptance: FloatArray, _rng: Generator) -> None:
    """Put everyone in the class that owns their population."""
    for person, class_index in enumerate(state.people.membership):
        _exchange_with_owner(state, person, class_index)
        state.work.source_classes[person] = class_index
        state.people.membership[person] = state.model.classes[class_index].owner


@jit_kernel
def split_classes(state: State, _acceptance: FloatArray, _rng: Generator) -> None:
    """Invert `merge_classes`, and leave the population terms and Gaussians current."""
    model, population = state.model, state.population
    for person, class_index in enumerate(state.work.source_classes):
        _exchange_with_owner(state, person, class_index)
        state.people.membership[person] = class_index
    for class_index in range(len(model.classes)):
        set_population(model, state.position, population, class_index)
        set_gaussians(
            model, population, state.sites, state.gaussians, class_index, state.person_work
        )
