"""log g and z as PyTensor Ops."""

from collections.abc import Sequence
from typing import Any, ClassVar

import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Variable
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from pytensor.scalar import ScalarOp, psi
from pytensor.tensor.elemwise import Elemwise

from custom_ops.survey import normaliser, root
from custom_ops.survey.compiled import compile_scalar_kernel, compute_cache_key

type Variables = Sequence[Variable]


class _KernelOp(ScalarOp):
    """A function of floats that runs the same kernel under every back end."""

    kernel: ClassVar[Any]

    def resolve_dtypes(self, input_dtypes: Sequence[Any]) -> tuple[tuple[str, ...], ...]:
        return ("float64",) * self.nin, ("float64",) * self.nout

    def impl(self, *inputs: float) -> Any:
        return compile_scalar_kernel(type(self).kernel)(*map(float, inputs))

    def pullback(self, inputs: Variables, outputs: Variables, cotangents: Variables) -> Variables:
        return [grad_not_implemented(self, i, variable) for i, variable in enumerate(inputs)]


@register_funcify_and_cache_key(_KernelOp)
def _get_numba_kernel(op: _KernelOp, **_: Any) -> tuple[Any, str]:
    return compile_scalar_kernel(type(op).kernel), compute_cache_key(type(op).kernel)


class LogFGradient(_KernelOp):
    nin, nout, kernel = 5, 5, normaliser.compute_log_f_gradient


class LogG(_KernelOp):
    nin, nout, kernel = 5, 1, normaliser.log_g

    def pullback(self, inputs: Variables, outputs: Variables, cotangents: Variables) -> Variables:
        a, b, c, d, e = inputs
        psi_total, psi_c = psi(a + b + c + d + 2 * e), psi(c + e + 1)
        low, high = psi(a + c + e) - psi_total, psi(b + d + e) - psi_total
        betas = (low, high, low + psi(c) - psi_c, high, low + high + psi(e + 1) - psi_c)
        pairs = zip(betas, LogFGradient()(*inputs), strict=True)
        return [cotangents[0] * (beta_term + series_term) for beta_term, series_term in pairs]


class RiskAversionGradient(_KernelOp):
    nin, nout, kernel = 2, 2, root.compute_z_gradient


class RiskAversion(_KernelOp):
    nin, nout, kernel = 2, 1, root.compute_z

    def pullback(self, inputs: Variables, outputs: Variables, cotangents: Variables) -> Variables:
        return [cotangents[0] * slope for slope in RiskAversionGradient()(*inputs)]


def log_g(a: Any, b: Any, c: Any, d: Any, e: Any) -> pt.TensorVariable:
    """The log of the normalising constant in eq. 2 of Ben Mansour et al. (2007).

    g integrates pi^(a-1) (1-pi)^(b-1) p^(c-1) (1-p)^(d-1) (pi-p)^e over 0 < p < pi < 1. The
    arguments broadcast, and the result has first derivatives. It is NaN unless a, b, c, d > 0,
    e >= 0 and their sum is at most a million.

    Parameters
    ----------
    a, b, c, d, e
        Numbers, arrays or tensors.

    Returns
    -------
    TensorVariable
        log g, in the broadcast shape of the arguments.

    Examples
    --------
    >>> float(pt.exp(log_g(1, 1, 1, 1, 0)).eval().round(12))
    0.5
    """
    return _apply_elementwise(LogG(), a, b, c, d, e)


def risk_aversion(pi: Any, p: Any) -> pt.TensorVariable:
    """The root z, other than 0, of pi exp(z (p - 1)) + (1 - pi) exp(z p) = 1.

    z is positive where the price p is below the belief pi, 0 where they are equal, and negative
    above. Off the diagonal it is infinite at p = 0 or pi = 1, and minus infinity at p = 1 or
    pi = 0. Outside [0, 1] it is NaN. The arguments broadcast, and the result has first derivatives.

    Parameters
    ----------
    pi, p
        The probability of winning 1, and the highest price paid for it.

    Returns
    -------
    TensorVariable
        z, in the broadcast shape of the arguments.

    Examples
    --------
    >>> risk_aversion(0.5, [0.12, 0.5, 0.88]).eval().round(4)
    array([ 5.7497,  0.    , -5.7497])
    """
    return _apply_elementwise(RiskAversion(), pi, p)


def _apply_elementwise(op: _KernelOp, *arguments: Any) -> pt.TensorVariable:
    return Elemwise(op)(*(pt.as_tensor(argument).astype("float64") for argument in arguments))
