"""Eq. 2 of Ben Mansour et al. (2007) as a PyMC distribution."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.distributions.transforms import _default_transform
from pymc.logprob.transforms import Transform
from pytensor.tensor.random.op import RandomVariable

from custom_ops import log_g
from custom_ops.survey.compiled import stack_columns
from ppl_models.arrays import FloatArray
from ppl_models.survey.model.pairs import draw_pairs


class BeliefAndPriceRV(RandomVariable):
    name = "belief_and_price"
    signature = "(),(),(),(),()->(2)"
    dtype = "float64"
    _print_name = ("BeliefAndPrice", "\\operatorname{BeliefAndPrice}")

    def _supp_shape_from_params(self, dist_params: Any, param_shapes: Any = None) -> tuple[int]:
        return (2,)

    @classmethod
    def rng_fn(cls, rng: Generator, *arguments: Any) -> FloatArray:
        *parameters, size = arguments
        rows = stack_columns(*parameters)
        return draw_pairs(rows if size is None else np.broadcast_to(rows, (*size, 5)), rng)


class BeliefAndPrice(pm.Continuous):
    """A belief pi and a price p, along a last axis of length 2, with 0 < p < pi < 1.

    The density is pi^(a-1) (1-pi)^(b-1) p^(c-1) (1-p)^(d-1) (pi-p)^e / g(a, b, c, d, e), for
    a, b, c, d > 0 and e >= 0. Draws are exact.

    Parameters
    ----------
    a, b, c, d, e
        The exponents: numbers, arrays or tensors, which broadcast.

    Examples
    --------
    >>> uniform = BeliefAndPrice.dist(a=1, b=1, c=1, d=1, e=0)
    >>> pm.draw(uniform, draws=3, random_seed=1, mode="FAST_COMPILE").shape
    (3, 2)
    """

    rv_op = BeliefAndPriceRV()

    @classmethod
    def dist(cls, a: Any, b: Any, c: Any, d: Any, e: Any, **options: Any) -> Any:
        return super().dist([pt.as_tensor(x).astype("float64") for x in (a, b, c, d, e)], **options)

    def support_point(rv: Any, size: Any, a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
        pi = (a + c + e) / (a + b + c + e)
        pair = pt.stack(pt.broadcast_arrays(pi, pi * c / (c + d + e + 1)), axis=-1)
        return pair if rv_size_is_none(size) else pt.full(pt.concatenate([size, [2]]), pair)

    def logp(value: Any, a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
        pi, p = value[..., 0], value[..., 1]
        inside = (p > 0) & (p < pi) & (pi < 1)
        pi, p = pt.switch(inside, pi, 0.5), pt.switch(inside, p, 0.25)
        density = (a - 1) * pt.log(pi) + (b - 1) * pt.log1p(-pi) + e * pt.log(pi - p)
        density += (c - 1) * pt.log(p) + (d - 1) * pt.log1p(-p) - log_g(a, b, c, d, e)
        conditions = a > 0, b > 0, c > 0, d > 0, e >= 0
        return check_parameters(
            pt.switch(inside, density, -np.inf), *conditions, msg="a, b, c, d > 0 and e >= 0"
        )


class Triangle(Transform):
    """(pi, p) to (logit pi, logit (p / pi))."""

    name = "triangle"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        pi, p = value[..., 0], value[..., 1]
        return pt.stack([pt.log(pi) - pt.log1p(-pi), pt.log(p) - pt.log(pi - p)], axis=-1)

    def backward(self, value: Any, *inputs: Any) -> Any:
        pi, share = pt.sigmoid(value[..., 0]), pt.sigmoid(value[..., 1])
        return pt.stack([pi, pi * share], axis=-1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        belief, share = value[..., 0], value[..., 1]
        return -3 * pt.softplus(-belief) - belief - 2 * pt.softplus(-share) - share


@_default_transform.register(BeliefAndPriceRV)
def _get_default_transform(op: BeliefAndPriceRV, rv: Any) -> Triangle:
    return Triangle()
