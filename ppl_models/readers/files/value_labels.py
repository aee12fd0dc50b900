"""The value labels of Stata, SPSS and R's haven."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def apply_value_labels(column: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """Return a categorical in the order of the codes, if every value has a distinct label."""
    levels = [labels.get(value) for value in sorted(column.dropna().unique())]
    if len(set(levels) - {None}) < len(levels):
        return column
    return column.map(labels).astype(pd.CategoricalDtype(pd.Index(levels)))
