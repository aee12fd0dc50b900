"""The base class of choice and survey fits."""

import pandas as pd

from ppl_models.inference.convergence import Verdict
from ppl_models.inference.settings import Settings


class BaseFit:
    verdict: Verdict
    settings: Settings

    @property
    def converged(self) -> bool:
        """Whether the chains passed the convergence diagnostics."""
        return self.verdict.converged

    @property
    def seed(self) -> int:
        """The seed that reproduces this fit."""
        return self.settings.seed

    def _add_converged_column(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(converged=self.converged)
