"""The Monte Carlo error of a sum of logarithms of posterior means.

A surprising choice is explained by a few rare draws, so its mean has a heavy tail. The delta method
then understates the error of the logarithm, and ignores its downward bias. A jackknife covers
both, as far as the draws show the tail.
"""

import numpy as np
from scipy.special import logsumexp

from ppl_models.arrays import FloatArray

BATCHES_PER_ROUND = 4
_MAX_BATCHES = 6
_MIN_REMAINDER = 1e-15


class LogMeanJackknife:
    """Holds each chain's draws as a few sums over consecutive batches."""

    def __init__(self) -> None:
        self._log_sums: list[FloatArray] = []
        self._lengths: list[int] = []

    def add_batches(self, log_sums: FloatArray, length: int) -> None:
        """Append `(chain, batch, unit)` logarithms of sums over `length` draws each."""
        self._log_sums += list(log_sums.swapaxes(0, 1))
        self._lengths += [length] * log_sums.shape[1]
        while len(self._lengths) > _MAX_BATCHES:
            index = int(np.add(self._lengths[:-1], self._lengths[1:]).argmin())
            pair = slice(index, index + 2)
            self._log_sums[pair] = [np.logaddexp(*self._log_sums[pair])]
            self._lengths[pair] = [sum(self._lengths[pair])]

    def estimate_error(self) -> float:
        """Return the root mean squared error of the sum, over units, of the log of the mean.

        The variance is the larger of those from deleting a batch and from deleting a chain.
        """
        log_sums = np.array(self._log_sums)
        shares = np.exp(log_sums - logsumexp(log_sums, axis=(0, 1)))
        chain_count = shares.shape[1]
        batch_fractions = np.repeat(self._lengths, chain_count) / (sum(self._lengths) * chain_count)
        by_batch = _estimate_moments(np.concatenate(shares), batch_fractions)
        by_chain = _estimate_moments(shares.sum(axis=0), np.full(chain_count, 1 / chain_count))
        variance, bias = np.maximum(by_batch, by_chain)
        return float(np.sqrt(variance + bias**2))


def _estimate_moments(shares: FloatArray, fractions: FloatArray) -> tuple[float, float]:
    """Return the variance and the absolute bias, by the jackknife for groups of unequal size.

    `shares` is each `(group, unit)` share of the unit's sum, and `fractions` of the draws.
    """
    remainders = np.maximum(1 - shares, _MIN_REMAINDER) / (1 - fractions)[:, None]
    changes = np.log(remainders).sum(axis=1)
    return float(np.mean((1 / fractions - 1) * changes**2)), abs(float((1 - fractions) @ changes))
