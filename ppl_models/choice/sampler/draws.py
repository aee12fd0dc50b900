"""Convert the sampler's traces to the model's variables and statistics."""

from typing import Any

import numpy as np
from numpy.random import Generator

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.label_switching import relabel_classes
from ppl_models.choice.model.population import PersonDraws
from ppl_models.choice.model.specification import MEMBERSHIP
from ppl_models.choice.model.variables import get_scalar_variables, name_variables
from ppl_models.choice.sampler.state import MOVES
from ppl_models.choice.sampler.target import Target
from ppl_models.inference.chains import Draws

_DRAWS_PER_BATCH = 20


def get_people(target: Target, draws: Draws) -> PersonDraws:
    """Return people's draws with the chains concatenated. Only a member's values are meaningful."""
    populations = target.unpack_populations(draws["parameters"]).classes
    membership = draws["membership"].reshape(-1, target.person_count)
    values = draws["random_values"].reshape(*membership.shape, draws["random_values"].shape[-1])
    return PersonDraws(
        membership, [values[..., : p.sigma.shape[1]] for p in populations], populations
    )


def complete_people(people: PersonDraws, rng: Generator) -> PersonDraws:
    """Draw people's values in their other classes, which the sampler integrates out.

    To save memory, the class with the most coefficients overwrites the array that all classes view.
    """
    if len(people.populations) == 1:
        return people
    widest = max(people.random_values, key=lambda values: values.shape[-1])
    completed = [values if values is widest else values.copy() for values in people.random_values]
    for class_index, population in enumerate(people.populations):
        values = completed[class_index]
        for start in range(0, len(values), _DRAWS_PER_BATCH):
            batch = slice(start, start + _DRAWS_PER_BATCH)
            drawn = population.select_draws(batch).draw_random_values(values.shape[1], rng)
            is_absent = people.membership[batch] != class_index
            np.copyto(values[batch], drawn, where=is_absent[..., None])
    return people._replace(random_values=completed)


def get_model_variables(target: Target, draws: Draws, rng: Generator) -> Draws:
    """Return all the model's variables, with the leading axes of `draws`, which it overwrites."""
    people = complete_people(get_people(target, draws), rng)
    sample_shape = draws["log_likelihood"].shape
    populations = target.unpack_populations(draws["parameters"])
    variables = name_variables(target.spec, populations, sample_shape, people.random_values)
    # A model with nothing to estimate still needs one variable, to have draws at all.
    needs_membership = target.spec.is_mixture or not variables
    return variables | ({MEMBERSHIP: draws["membership"]} if needs_membership else {})


def get_monitored_variables(target: Target, draws: Draws) -> dict[str, FloatArray]:
    """Return what the convergence rule covers."""
    spec, populations = target.spec, target.unpack_populations(draws["parameters"])
    variables = name_variables(spec, populations, draws["log_likelihood"].shape)
    return get_scalar_variables(spec, relabel_classes(spec, variables))


def get_sample_stats(draws: Draws) -> dict[str, Any]:
    """Return the log-likelihood and each move's acceptance rate, or NaN if it was not tried."""
    with np.errstate(invalid="ignore"):
        rates = draws["acceptance"][..., 0] / draws["acceptance"][..., 1]
    stats = {f"{move}_acceptance_rate": rates[..., index] for index, move in enumerate(MOVES)}
    return {"total_log_likelihood": draws["log_likelihood"]} | stats
