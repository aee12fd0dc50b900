"""Each person's Gaussian, which approximates their posterior given a population."""

import numpy as np

from custom_ops.jit.lanes import LanesArray, convert_to_lanes, view_lanes
from custom_ops.jit.native import jit_inline, jit_kernel
from ppl_models.choice.sampler.linear_algebra import (
    compute_log_determinant,
    factorize_cholesky,
    solve_lower,
    solve_transposed,
)
from ppl_models.choice.sampler.state import Gaussians, Model, PersonWork, PopulationTerms, Sites


@jit_inline
def set_common_inputs(
    model: Model, population: PopulationTerms, class_index: int, inputs: LanesArray
) -> None:
    """Write the class's common coefficients to every lane of the kernel's inputs."""
    layout = model.classes[class_index]
    for k in range(layout.common_count):
        value = population.values[model.common_index[class_index, k]]
        inputs[layout.random_count + k] = convert_to_lanes(value, np.float64)


@jit_kernel
def set_gaussians(
    model: Model,
    population: PopulationTerms,
    sites: Sites,
    gaussians: Gaussians,
    class_index: int,
    work: PersonWork,
) -> None:
    """Multiply everyone's site by the class's population, given its common coefficients."""
    layout, zero = model.classes[class_index], convert_to_lanes(0, np.float64)
    size, inputs, step = layout.random_count, view_lanes(work.inputs), view_lanes(work.vectors[0])
    precision = view_lanes(sites.precision[class_index])
    information = view_lanes(sites.information[class_index])
    factor = view_lanes(gaussians.precision_factor[class_index])
    centre = view_lanes(gaussians.centre[class_index])
    means = view_lanes(population.means[class_index])
    log_determinants = view_lanes(gaussians.log_determinant[class_index])
    set_common_inputs(model, population, class_index, inputs)
    for block in range(len(log_determinants)):
        for row in range(size):
            inputs[row] = means[row, block]
            for column in range(row + 1):
                prior_precision = population.precision[row, column, class_index]
                factor[row, column, block] = precision[row, column, block] + prior_precision
        factorize_cholesky(factor, block, size)
        log_determinants[block] = compute_log_determinant(factor, block, size, zero)
        for row in range(size):  # one Newton step from the mean
            site_gradient = information[row, block]
            for column in range(size + layout.common_count):
                site_gradient -= precision[row, column, block] * inputs[column]
            step[row] = site_gradient
        solve_lower(factor, block, size, step)
        solve_transposed(factor, block, size, step)
        for row in range(size):
            centre[row, block] = inputs[row] + step[row]
