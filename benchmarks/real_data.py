"""Public experiments in the standard layout, for benchmarks and tests.

The data are not part of this project. docs/data.md says where they come from.
"""

import os
from pathlib import Path

import pandas as pd

from ppl_models import datasets
from ppl_models.data.choices import Choices, get_lottery_columns

# Without the variable the loaders download the data.
DATA_DIRECTORY = Path(path).resolve() if (path := os.environ.get("PPL_MODELS_DATA")) else None


def _select_standard_columns(choices: Choices) -> pd.DataFrame:
    return choices.frame[["person", "choice", *get_lottery_columns(choices.frame)]]


def load_erev(*, described: bool) -> pd.DataFrame:
    """Erev et al. (2010), from Glöckner et al. (2016): D_EER if `described`, or else E_EER."""
    where = {"exp": 5, "description": described}
    return _select_standard_columns(datasets.gloeckner2016(DATA_DIRECTORY, where=where))


def load_rieskamp() -> pd.DataFrame:
    """Rieskamp (2008)."""
    return _select_standard_columns(datasets.rieskamp2008(DATA_DIRECTORY))


def load_frey() -> pd.DataFrame:
    """Frey, Mata & Hertwig (2015)."""
    return _select_standard_columns(datasets.frey2015(DATA_DIRECTORY))


def load_narps() -> pd.DataFrame:
    """Botvinik-Nezer et al. (2019)."""
    return _select_standard_columns(datasets.narps2019(DATA_DIRECTORY))
