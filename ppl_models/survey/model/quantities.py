"""What a population of the form of eq. 2 implies: its means, its consensus belief and its link.

Integrals run over logit pi and log z, where the density is smooth and every singularity has become
an exponential tail. A sinh map of each axis makes those tails doubly exponential, and the
trapezoid rule then converges geometrically. The margins of pi and z are sums along the axes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit, sici

from custom_ops.survey.compiled import compute_log_g_and_means, compute_risk_aversion
from ppl_models.arrays import FloatArray
from ppl_models.survey.model.pairs import compute_log_price

_STEPS = (0.16, 0.08, 0.04, 0.02)
_TARGET_ERROR, _MAX_ERROR = 1e-6, 1e-4
# The grid extends until the log density of a tail has fallen by this much.
_TAIL_LENGTH = 25
_CELL_BATCH_SIZE = 2**17


class Quantities(NamedTuple):
    """One value per row of parameters. z is per unit of the prize for one head."""

    mean_belief: FloatArray  # I1
    mean_price: FloatArray
    mean_risk_aversion: FloatArray  # I2
    median_risk_aversion: FloatArray
    tolerance_weighted_belief: FloatArray  # I3
    mean_risk_tolerance: FloatArray  # I4
    consensus_belief: FloatArray
    gap: FloatArray
    rank_correlation: FloatArray


class _Axis(NamedTuple):
    """Nodes at `centre + scale * sinh(position)`."""

    centre: float
    scale: float
    positions: FloatArray
    step: float

    @classmethod
    def from_tails(
        cls, centres: FloatArray, scale: float, rates: tuple[float, float], step: float
    ) -> _Axis:
        """Build an axis that covers all `centres`, and tails with exponential decay `rates`."""
        extents = [np.ptp(centres) + 8 * scale + _TAIL_LENGTH / rate for rate in rates]
        left, right = np.ceil(np.arcsinh(np.array(extents) / scale) / step)
        return cls(float(np.median(centres)), scale, step * np.arange(-left, right + 1), step)

    def map_positions(self, positions: FloatArray) -> FloatArray:
        return self.centre + self.scale * np.sinh(positions)

    @property
    def node_values(self) -> FloatArray:
        return self.map_positions(self.positions)

    @property
    def log_widths(self) -> FloatArray:
        return np.log(self.step * self.scale * np.cosh(self.positions))

    @property
    def cdf_matrix(self) -> FloatArray:
        """The matrix that maps masses at the nodes to their CDF, as accurately as their sum."""
        k = np.arange(len(self.positions), dtype=float)
        return _integrate_sinc(k - k[:, None])


def compute_implied_quantities(parameters: FloatArray) -> Quantities:
    """Integrate for `(row, 5)` values of a to e, with e > 0. NaN where no grid is fine enough."""
    log_g, belief, price = compute_log_g_and_means(parameters)
    integrals = np.full((5, len(parameters)), np.nan)
    unconverged = np.flatnonzero(np.isfinite(log_g))
    for step in _STEPS:
        if not len(unconverged):
            break
        inputs = (values[unconverged] for values in (parameters, log_g, belief, price))
        with np.errstate(all="ignore"):
            values, errors = _integrate_on_grid(*inputs, step=step)
        integrals[:, unconverged] = np.where(errors < _MAX_ERROR, values, np.nan)
        unconverged = unconverged[~(errors < _TARGET_ERROR).all(axis=0)]
    mean_z, median_z, weighted, tolerance, correlation = integrals
    consensus = weighted / tolerance
    beliefs = weighted, tolerance, consensus, consensus - belief
    return Quantities(belief, price, mean_z, median_z, *beliefs, correlation)


def _integrate_on_grid(
    parameters: FloatArray, log_g: FloatArray, belief: FloatArray, price: FloatArray, *, step: float
) -> tuple[FloatArray, FloatArray]:
    """Return E[z], median z, I3, I4 and the rank correlation as `(5, row)`, and their errors."""
    a, b, c, _, e = parameters.T
    has_mean = (c > 1).astype(int)
    spread = float(np.median(np.sqrt(1 / (a + c + 1) + 1 / (b + 1))))
    beliefs = _Axis.from_tails(logit(belief), 3 * spread, ((a + c).min(), b.min()), step)
    typical_z = compute_risk_aversion(belief, price)
    aversions = _Axis.from_tails(np.log(typical_z), 2.0, (e.min(), (c - has_mean).min()), step)

    # The sums run over mass / z below z = 1, and over mass * z above it where that converges.
    # Computed separately, mass and z would underflow and overflow.
    below, above = np.maximum(-aversions.node_values, 0), np.maximum(aversions.node_values, 0)
    log_terms = _compute_log_terms(beliefs, aversions)
    log_terms[5] += below
    log_terms[6] = above
    weights = np.column_stack([parameters, np.ones(len(c)), has_mean, -log_g])
    lift = below + np.outer([0, 1], above)
    to_mass, to_tolerance = np.exp(-lift)[has_mean], np.exp(-lift - aversions.node_values)[has_mean]
    totals, by_pi, alternate, by_rank = _sum_over_beliefs(beliefs, log_terms, weights, to_mass)

    def integrate_factor(factor: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the integral and its error, about the square of that on every other node."""
        terms = totals * factor
        halves = np.array([np.vecdot(alternate, factor), 2 * terms[:, ::2].sum(axis=1)])
        return terms.sum(axis=1), ((halves / terms.sum(axis=1) - 1) ** 2).max(axis=0)

    mass = totals * to_mass
    ranks = mass @ aversions.cdf_matrix
    total, grid_error = integrate_factor(to_mass)
    deviations = [total - 1, np.vecdot(by_pi, to_mass) / belief - 1, grid_error / 10]
    shape_error = np.abs(deviations).max(axis=0)
    mean_z, mean_z_error = integrate_factor(np.exp(-2 * below))
    tolerance, tolerance_error = integrate_factor(to_tolerance)
    results = [
        (np.where(has_mean, mean_z, np.inf), np.where(has_mean, mean_z_error, 0)),
        (np.exp(aversions.map_positions(_find_median(aversions, mass, ranks))), shape_error),
        (np.vecdot(by_pi, to_tolerance), tolerance_error),
        (tolerance, tolerance_error),
        (12 * np.vecdot(by_rank * to_mass, ranks) - 3, shape_error),
    ]
    values, errors = np.swapaxes(results, 0, 1)
    return values, errors


def _sum_over_beliefs(
    axis: _Axis, log_terms: FloatArray, weights: FloatArray, to_mass: FloatArray
) -> FloatArray:
    """Return `(4, row, aversion)` sums: unweighted, by pi, over odd nodes, and by pi's rank."""
    pi, cdf_matrix = expit(axis.node_values), axis.cdf_matrix
    factors = np.stack([np.ones_like(pi), pi, 2.0 * (np.arange(len(pi)) % 2)])
    sums = np.empty((len(weights), 4, to_mass.shape[1]))
    batch_size = 1 + _CELL_BATCH_SIZE // log_terms[0].size
    for start in range(0, len(weights), batch_size):
        rows = slice(start, start + batch_size)
        cells = np.tensordot(weights[rows], log_terms, 1)
        np.exp(np.maximum(cells, -200, out=cells), out=cells)  # arithmetic near underflow is slow
        ranks = np.matvec(cells, to_mass[rows]) @ cdf_matrix
        sums[rows, :3], sums[rows, 3] = factors @ cells, np.vecmat(ranks, cells)
    return sums.swapaxes(0, 1)


def _compute_log_terms(beliefs: _Axis, aversions: _Axis) -> FloatArray:
    """Return `(8, belief, aversion)` log mass terms: factors of a to e, a remainder, and ones."""
    logit_pi, log_z = beliefs.node_values[:, None], aversions.node_values
    log_pi, log_rest = log_expit(logit_pi), log_expit(-logit_pi)
    log_p, log_unpaid = compute_log_price(logit_pi, log_z)
    # The belief tilted by marginal utility. The price falls by p - tilted per unit of log z.
    tilted = logit_pi - np.exp(np.minimum(log_z, 700))

    def log_distance(logit_other: FloatArray) -> FloatArray:
        """Return log |p - other|, computed from 0 or from 1, whichever is more precise."""
        low = log_p < log_unpaid
        log_price_term = np.where(low, log_p, log_unpaid)
        other = log_expit(np.where(low, logit_other, -logit_other))
        exact = np.maximum(log_price_term, other) + np.log(
            -np.expm1(-np.abs(log_price_term - other))
        )
        return np.where(log_z < -16, log_pi + log_rest + log_z - np.log(2), exact)

    rest = log_distance(tilted) - log_p - log_unpaid
    rest += beliefs.log_widths[:, None] + aversions.log_widths
    terms = log_pi, log_rest, log_p, log_unpaid, log_distance(logit_pi), rest, 1.0, 1.0
    return np.maximum(np.stack(np.broadcast_arrays(*terms)), -1e300)


def _find_median(axis: _Axis, mass: FloatArray, cdf: FloatArray) -> FloatArray:
    """Return the position where `cdf` is 0.5, by Newton's method from between two nodes."""
    rows, right = np.arange(len(cdf)), np.argmax(cdf > 0.5, axis=1)
    node = right - (cdf[rows, right] - 0.5) / (cdf[rows, right] - cdf[rows, right - 1])
    for _ in range(2):
        offsets = node[:, None] - np.arange(mass.shape[1])
        node -= (np.vecdot(mass, _integrate_sinc(offsets)) - 0.5) / np.vecdot(
            mass, np.sinc(offsets)
        )
    return axis.positions[0] + axis.step * node


def _integrate_sinc(offsets: FloatArray) -> FloatArray:
    """Return the share of a node's mass that lies below a point `offsets` nodes above it."""
    return 0.5 + sici(np.pi * offsets)[0] / np.pi
