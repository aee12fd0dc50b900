"""The convergence rule, and its verdict in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from ppl_models.arrays import FloatArray
from ppl_models.errors import format_truncated_list

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.001
# Vehtari et al. (2021) use the 5% tails and ArviZ's summary the 11% ones. Both must pass.
_TAILS = (0.05, 0.11)
_COLUMNS = ["r_hat", "ess_bulk", "ess_tail"]


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """Whether a fit can be relied on.

    Attributes
    ----------
    table
        `r_hat`, `ess_bulk` and `ess_tail` of each population parameter.
    advice
        What to do if it has not converged.
    divergent
        The share of NUTS transitions that diverged.
    """

    table: pd.DataFrame
    advice: str = ""
    divergent: float = 0.0

    @classmethod
    def from_draws(
        cls, draws: Mapping[str, FloatArray], advice: str = "", divergent: float = 0.0
    ) -> Self:
        """Judge `(chain, draw)` arrays."""
        with np.errstate(all="ignore"):
            rows = {name: _compute_diagnostics(values) for name, values in draws.items()}
        return cls(
            pd.DataFrame(list(rows.values()), list(rows), _COLUMNS, dtype=float), advice, divergent
        )

    @property
    def failing_names(self) -> list[str]:
        """The parameters that break the rule. One whose diagnostics are undefined does."""
        has_enough_ess = (self.table[["ess_bulk", "ess_tail"]] >= MIN_ESS).all(axis=1)
        return list(self.table.index[~(has_enough_ess & (self.table["r_hat"] <= MAX_R_HAT))])

    @property
    def converged(self) -> bool:
        return not self.failing_names and self.divergent <= MAX_DIVERGENT_SHARE

    def format_diagnostics(self) -> str:
        """Return the worst diagnostics, in a few words."""
        if self.table.empty:
            return "nothing to estimate"
        maxima, minima = self.table.max(skipna=False), self.table.min(skipna=False)
        return (
            f"largest R-hat {np.ceil(maxima['r_hat'] * 1000) / 1000:.3f}, smallest ESS "
            f"{np.floor(minima['ess_bulk']):.0f} bulk and {np.floor(minima['ess_tail']):.0f} tail"
        )

    def __repr__(self) -> str:
        diverged = f" {self.divergent:.2%} of transitions diverged." if self.divergent else ""
        if self.converged:
            return f"Converged: {self.format_diagnostics()}.{diverged}"
        rule = f"R-hat <= {MAX_R_HAT} and ESS >= {MIN_ESS}"
        names = format_truncated_list(self.failing_names, 4)
        cause = f" {names} did not reach {rule} ({self.format_diagnostics()})." if names else ""
        return f"NOT CONVERGED: do not report these numbers.{cause}{diverged} {self.advice}"

    def to_dict(self) -> dict[str, Any]:
        """A form for JSON."""
        return {"table": self.table.to_dict(), "advice": self.advice, "divergent": self.divergent}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        return cls(pd.DataFrame(stored["table"]), stored["advice"], stored["divergent"])


def _compute_diagnostics(values: FloatArray) -> dict[str, float]:
    tails = [array_stats.ess(values, method="tail", prob=prob) for prob in _TAILS]
    return {
        "r_hat": float(array_stats.rhat(values)),
        "ess_bulk": float(array_stats.ess(values)),
        "ess_tail": float(np.min(tails)),
    }
