"""Columns of the data that a theory reads besides the lotteries."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
import pandas as pd

from ppl_models.arrays import BoolArray, FloatArray
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.tasks import OPTION_NAMES
from ppl_models.errors import DataError


@dataclass(frozen=True)
class Column:
    """A numeric column that a theory reads, as `option.columns[name]`.

    Option a reads `a_<name>`, option b reads `b_<name>`, and so on. If the data have none of
    these, every option reads the column `<name>`.

    Parameters
    ----------
    name
        The column's name, without an option's prefix.
    is_payoff
        Whether it is an amount of money, which is scaled with the outcomes.
    default
        The value for an option whose cell is blank or that has no column. By default that is an
        error.

    Examples
    --------
    >>> Column("endowment", is_payoff=True).name
    'endowment'
    """

    name: str
    _: KW_ONLY
    is_payoff: bool = False
    default: float | None = None

    def list_sources(self, frame: pd.DataFrame, option_count: int) -> list[str]:
        """Return the name that each option reads. `frame` may lack some of them."""
        names = [f"{option}_{self.name}" for option in OPTION_NAMES[:option_count]]
        return names if any(name in frame for name in names) else [self.name] * option_count

    def read_values(self, frame: pd.DataFrame, lotteries: Lotteries) -> FloatArray:
        """Return `(row, option)` values, with 0 where the option is not offered."""
        return _read_column(frame, self, lotteries.is_offered)


def list_source_columns(frame: pd.DataFrame, columns: Iterable[Column]) -> list[str]:
    """Return the names in `frame` that `columns` read."""
    names = (n for column in columns for n in column.list_sources(frame, len(OPTION_NAMES)))
    return [name for name in dict.fromkeys(names) if name in frame]


def attach_columns(
    lotteries: Lotteries, frame: pd.DataFrame, columns: Iterable[Column]
) -> Lotteries:
    """Return the lotteries of `frame` with the values of `columns`."""
    arrays = {column.name: column.read_values(frame, lotteries) for column in columns}
    return replace(lotteries, columns=arrays) if arrays else lotteries


def _read_column(frame: pd.DataFrame, column: Column, is_offered: BoolArray) -> FloatArray:
    names = column.list_sources(frame, is_offered.shape[1])
    if not any(name in frame for name in names):
        raise DataError(
            f"The theory reads the column {column.name}, or one per option (a_{column.name}, "
            f"b_{column.name}), but the data have neither."
        )
    result = np.zeros(is_offered.shape)
    for option, name in enumerate(names):
        if name not in frame and column.default is None:
            raise DataError(f"The theory reads the column {name}, which the data do not have.")
        cells = frame[name] if name in frame else pd.Series(np.nan, frame.index)
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        if column.default is not None:
            values = np.where(cells.isna(), column.default, values)
        if (is_invalid := ~np.isfinite(values) & is_offered[:, option]).any():
            row = int(is_invalid.argmax())
            raise DataError(
                f"The theory reads the column {name}, which has no finite number in "
                f"{is_invalid.sum():,} rows. The first is row {row + 1}: {cells.iloc[row]}."
            )
        result[:, option] = np.where(is_offered[:, option], values, 0.0)
    return result
