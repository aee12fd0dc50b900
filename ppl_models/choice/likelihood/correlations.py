"""The LKJ distribution of a vector of correlations, in the order of `np.triu_indices`.

`pm.LKJCorr` is a distribution of the Cholesky factor. A fit stores the correlations, and PyMC's
predictive functions would redraw a variable that the fit lacks.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCorrTransform, Transform
from pytensor.tensor import TensorVariable


def compute_correlations(factor: TensorVariable, size: int) -> TensorVariable:
    return (factor @ factor.mT)[..., *np.triu_indices(size, 1)]


def compute_cholesky_factor(correlations: TensorVariable, size: int) -> TensorVariable:
    rows, columns = np.triu_indices(size, 1)
    indices = np.full((size, size), len(rows))
    indices[rows, columns] = indices[columns, rows] = np.arange(len(rows))
    entries = pt.concatenate([correlations, pt.ones_like(correlations[..., :1])], axis=-1)
    return pt.linalg.cholesky(entries[..., indices])


def _compute_log_jacobian(factor: TensorVariable, size: int) -> TensorVariable:
    """Return that of `compute_correlations`, with respect to the factor's lower triangle."""
    diagonal = pt.diagonal(factor, axis1=-2, axis2=-1)
    return (np.arange(size)[::-1] * pt.log(diagonal)).sum(axis=-1)


class _CorrelationTransform(Transform):
    name = "correlation"
    ndim_supp = 1

    def __init__(self, size: int) -> None:
        self._size, self._factor_transform = size, CholeskyCorrTransform(size)

    def forward(self, value: TensorVariable, *_inputs: Any) -> TensorVariable:
        return self._factor_transform.forward(compute_cholesky_factor(value, self._size))

    def backward(self, value: TensorVariable, *_inputs: Any) -> TensorVariable:
        return compute_correlations(self._factor_transform.backward(value), self._size)

    def log_jac_det(self, value: TensorVariable, *_inputs: Any) -> TensorVariable:
        factor = self._factor_transform.backward(value)
        return self._factor_transform.log_jac_det(value) + _compute_log_jacobian(factor, self._size)


def create_correlations(name: str, size: int, eta: float, dimension: str) -> TensorVariable:
    """Add the correlations of `size` variables to the enclosing model."""
    pair_count = size * (size - 1) // 2

    def draw_correlations(*_arguments: Any) -> TensorVariable:
        return compute_correlations(pm.LKJCorr.dist(size, eta), size)

    def compute_log_density(value: TensorVariable, *_arguments: Any) -> TensorVariable:
        factor = compute_cholesky_factor(value, size)
        return pm.logp(pm.LKJCorr.dist(size, eta), factor) - _compute_log_jacobian(factor, size)

    return pm.CustomDist(
        name,
        dist=draw_correlations,
        logp=compute_log_density,
        support_point=lambda *_arguments: pt.zeros(pair_count),
        default_transform=_CorrelationTransform(size),
        signature="->(n)",
        class_name="LKJCorrelations",
        dims=dimension,
    )
