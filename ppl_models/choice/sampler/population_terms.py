"""From a position to the populations and their log prior, and the chain rule back.

Correlations are parametrised by the inverse tanh of their partial correlations in a C-vine, which
are independent Betas under an LKJ prior (Lewandowski, Kurowicka & Joe, 2009).
"""

import math

import numpy as np

from custom_ops.jit.lanes import (
    Lanes,
    LanesArray,
    compute_exp,
    compute_log,
    compute_maximum,
    convert_to_lanes,
    reduce_sum,
    view_lanes,
)
from custom_ops.jit.native import jit_inline, jit_kernel
from ppl_models.arrays import FloatArray, Record
from ppl_models.choice.sampler.linear_algebra import (
    compute_log_determinant,
    solve_lower,
    solve_transposed,
    sum_squares,
)
from ppl_models.choice.sampler.scalar_priors import evaluate_prior
from ppl_models.choice.sampler.state import Model, PopulationTerms, PopulationWork

_FINITE_DIFFERENCE = 1e-6
_LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)


@jit_inline
def get_pair_index(layout: Record, row: int, column: int) -> int:
    """Return the index in the position of the pair `column` < `row`."""
    preceding = column * layout.random_count - column * (column + 1) // 2
    return layout.pair_start + preceding + row - column - 1


@jit_kernel
def _set_scalars(
    model: Model, position: FloatArray, population: PopulationTerms, start: int, stop: int
) -> float:
    """Transform the parameters from `start` to `stop`, and return their log prior."""
    total = 0.0
    for index in range(start, stop):
        value, derivative, log_prior = evaluate_prior(model.priors[index], position[index])
        shifted = evaluate_prior(model.priors[index], position[index] + _FINITE_DIFFERENCE)[2]
        population.values[index], population.derivatives[index] = value, derivative
        population.prior_gradient[index] = (shifted - log_prior) / _FINITE_DIFFERENCE
        total += log_prior
    return total


@jit_kernel
def set_population(
    model: Model, position: FloatArray, population: PopulationTerms, class_index: int
) -> float:
    """Update one class's terms, and return the log prior of its slice of `position`."""
    layout = model.classes[class_index]
    factor = population.cholesky_factor
    values = population.values
    size, is_correlated = layout.random_count, layout.stop > layout.pair_start
    log_prior = _set_scalars(model, position, population, layout.start, layout.pair_start)
    for row in range(size):
        sigma = remaining_length = values[layout.sigma_start + row]
        for column in range(row if is_correlated else 0):
            pair = get_pair_index(layout, row, column)
            partial, secant = math.tanh(position[pair]), 1 / math.cosh(position[pair])
            factor[row, column, class_index] = partial * remaining_length
            remaining_length *= secant
            population.derivatives[pair] = remaining_length * secant
            shape = layout.lkj_eta + (size - 2 - column) / 2
            log_prior += 2 * shape * math.log(secant)
            population.prior_gradient[pair] = -2 * shape * partial
            covariance = 0.0
            for k in range(column + 1):
                covariance += factor[row, k, class_index] * factor[column, k, class_index]
            values[pair] = covariance / (sigma * values[layout.sigma_start + column])
        factor[row, row, class_index] = remaining_length
    population.log_determinant[class_index] = compute_log_determinant(
        factor, class_index, size, 0.0
    )

    for column in range(size):
        precision_column = population.precision[:, column, class_index]
        for row in range(size):
            precision_column[row] = row == column
        solve_lower(factor, class_index, size, precision_column)
        solve_transposed(factor, class_index, size, precision_column)

    means = view_lanes(population.means[class_index])
    design = view_lanes(model.mean_design[class_index])
    for k in range(size):
        for block in range(means.shape[1]):
            means[k, block] = convert_to_lanes(0, np.float64)
    for index in range(layout.start, layout.sigma_start):
        target = model.mean_target[index]
        for block in range(means.shape[1] if target >= 0 else 0):
            means[target, block] += values[index] * design[index - layout.start, block]
    return log_prior


@jit_kernel
def set_class_priors(model: Model, position: FloatArray, population: PopulationTerms) -> float:
    """Update each person's class probabilities, and return the log prior of their parameters."""
    classes, class_design = model.classes, view_lanes(model.class_design)
    total = _set_scalars(model, position, population, classes[0].logit_start, len(position))
    normalizer, concentration = 1.0, classes[0].concentration
    for layout in classes[1:]:
        normalizer += math.exp(position[layout.logit_start])
        concentration += layout.concentration
    for layout in classes[1:]:  # the Dirichlet density, with the Jacobian of the log odds
        total += layout.concentration * position[layout.logit_start]
        share = math.exp(position[layout.logit_start]) / normalizer
        population.prior_gradient[layout.logit_start] = layout.concentration - concentration * share

    log_priors = view_lanes(population.log_class_prior)
    for block in range(log_priors.shape[1]):
        maximum = mass = zero = convert_to_lanes(0, np.float64)
        for class_index, layout in enumerate(classes):
            log_odds = zero
            for term in range(len(class_design) if class_index else 0):
                log_odds += population.values[layout.logit_start + term] * class_design[term, block]
            log_priors[class_index, block], maximum = log_odds, compute_maximum(log_odds, maximum)
        for class_index in range(len(classes)):
            mass += compute_exp(log_priors[class_index, block] - maximum)
        for class_index in range(len(classes)):
            log_priors[class_index, block] -= maximum + compute_log(mass)
    return total - concentration * math.log(normalizer)


@jit_kernel
def set_all_populations(model: Model, position: FloatArray, population: PopulationTerms) -> float:
    """Update all terms, and return the log prior of `position`."""
    log_prior = set_class_priors(model, position, population)
    for class_index, layout in enumerate(model.classes):
        class_log_prior = set_population(model, position, population, class_index)
        log_prior += class_log_prior if layout.owner == class_index else 0.0
    return log_prior


@jit_inline
def compute_log_population(
    population: PopulationTerms, class_index: int, size: int, deviations: LanesArray
) -> Lanes:
    """Return the log density of `deviations` from the mean, and overwrite them."""
    solve_lower(population.cholesky_factor, class_index, size, deviations)
    squares = sum_squares(deviations, size, convert_to_lanes(0, np.float64))
    return -0.5 * squares - (population.log_determinant[class_index] + size * _LOG_SQRT_TWO_PI)


@jit_kernel
def write_population_gradient(
    model: Model,
    position: FloatArray,
    population: PopulationTerms,
    class_index: int,
    work: PopulationWork,
    gradient: FloatArray,
) -> None:
    """Write the gradient of one class's log prior plus its members' expected log density.

    The expectation is over the weights, deviations and second moments in `work`. A class that does
    not own its population adds to its owner's gradient.
    """
    layout = model.classes[class_index]
    precision = population.precision
    factor = population.cholesky_factor
    size, design = layout.random_count, view_lanes(model.mean_design[class_index])
    deviations = view_lanes(work.deviations[class_index])
    moments = view_lanes(work.second_moments[class_index])
    for index in range(layout.start, layout.stop if layout.owner == class_index else 0):
        gradient[index] = population.prior_gradient[index]
    for index in range(layout.start, layout.sigma_start):
        target, total = model.mean_target[index], convert_to_lanes(0, np.float64)
        for k in range(size if target >= 0 else 0):
            for block in range(design.shape[1]):
                weight = precision[target, k, class_index] * design[index - layout.start, block]
                total += weight * deviations[k, block]
        gradient[index] += population.derivatives[index] * reduce_sum(total)

    # With the second moments S, the gradient of the factor L is L^-T (L^-1 S L^-T - count I).
    member_count, matrix = 0.0, work.matrix[:, :, 0]
    for weight_of_person in work.class_weights[class_index]:
        member_count += weight_of_person
    for row in range(size):
        for column in range(row + 1):
            matrix[row, column] = matrix[column, row] = reduce_sum(moments[row, column])
    for row in range(size):
        solve_lower(factor, class_index, size, matrix[row])
    for column in range(size):
        solve_lower(factor, class_index, size, matrix[:, column])
        matrix[column, column] -= member_count
        solve_transposed(factor, class_index, size, matrix[:, column])
    for row in range(size):
        # The derivative with respect to scaling the row from `column + 1` onwards.
        scaling = matrix[row, row] * factor[row, row, class_index]
        for column in range(row - 1 if layout.stop > layout.pair_start else -1, -1, -1):
            pair = get_pair_index(layout, row, column)
            gradient[pair] += matrix[row, column] * population.derivatives[pair]
            gradient[pair] -= math.tanh(position[pair]) * scaling
            scaling += matrix[row, column] * factor[row, column, class_index]
        index = layout.sigma_start + row
        gradient[index] += scaling * population.derivatives[index] / population.values[index]


@jit_kernel
def write_class_prior_gradient(
    model: Model, population: PopulationTerms, class_weights: FloatArray, gradient: FloatArray
) -> None:
    """Write the gradient of the class parameters, given `(class, person)` posterior weights."""
    design, weights = view_lanes(model.class_design), view_lanes(class_weights)
    log_priors = view_lanes(population.log_class_prior)
    for class_index in range(1, len(model.classes)):
        for term in range(len(design)):
            index = model.classes[class_index].logit_start + term
            total = convert_to_lanes(0, np.float64)
            for block in range(design.shape[1]):
                excess = weights[class_index, block] - compute_exp(log_priors[class_index, block])
                total += design[term, block] * excess
            gradient[index] = population.prior_gradient[index]
            gradient[index] += population.derivatives[index] * reduce_sum(total)
