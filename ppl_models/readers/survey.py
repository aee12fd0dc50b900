"""Read and validate a table of survey answers."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray
from ppl_models.data.cells import convert_to_text, normalize_column_name
from ppl_models.data.survey_answers import (
    PRICE_STEPS,
    PRIZE,
    TOSSES,
    Survey,
    convert_to_steps,
    validate_game,
)
from ppl_models.errors import DataError, format_truncated_list, require_one_of
from ppl_models.readers.layout import TableOptions
from ppl_models.readers.sources import TableSource, open_table
from ppl_models.readers.table.numbers import NumberColumn, infer_decimal_mark, read_numbers
from ppl_models.readers.table.table import Table
from ppl_models.readers.table.validation_errors import ErrorCollector

_REQUIRED = ("heads", "price")


type SurveySource = TableSource | Survey


def read_survey(
    source: SurveySource,
    *,
    tosses: int | None = None,
    prize: float | None = None,
    heads: str | None = None,
    price: str | None = None,
    person: str | None = None,
    income: str | None = None,
    risk_class: str | None = None,
    sheet: str | int | None = None,
    labels: bool = True,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> Survey:
    """Read one answer per row from a DataFrame, or any file that `read_choices` opens.

    The columns are `heads`, the number of heads that the person expects, and `price`, the most
    that they would pay for the whole game. `person`, `income` and `risk_class` are optional, and
    other columns are kept. Rows that lack either answer are dropped, and counted in `notes`.

    Parameters
    ----------
    source
        A DataFrame, a file, a pattern of files, or a list of these.
    tosses, prize
        A coin is tossed `tosses` times (10 by default), and each head pays `prize` (10 by
        default), in the currency of the prices.
    heads, price, person, income, risk_class
        Your names for these columns.
    sheet
        Of a workbook in which several have them.
    labels
        False for the numbers behind Stata's and SPSS's value labels.
    encoding, decimal
        The encoding of a text file that is not Unicode, such as `"cp1252"`; the decimal mark, `"."`
        or `","`, where amounts such as `1.200` are ambiguous.

    Returns
    -------
    Survey
        The validated answers.

    Raises
    ------
    DataError
        Lists the faults, each with its row and column.

    Examples
    --------
    >>> read_survey(pd.DataFrame({"wins": [4, 5], "price": [1.2, 3]}), heads="wins", prize=1)
    2 answers on 10 tosses at 1 a head
    """
    names = {"heads": heads, "price": price, "person": person}
    names |= {"income": income, "risk_class": risk_class}
    if isinstance(source, Survey):
        same_game = tosses in (None, source.tosses) and prize in (None, source.prize)
        if not same_game or any(names.values()):
            raise DataError(f"These are {source} already. Give the options when reading the file.")
        return source
    tosses, prize = validate_game(
        TOSSES if tosses is None else tosses, PRIZE if prize is None else prize
    )
    if decimal is not None:
        require_one_of("decimal", decimal, (".", ","))
    sheets = [] if sheet is None else [str(sheet)]
    options = TableOptions(sheet=sheets, labels=labels, encoding=encoding, decimal=decimal)
    table, roles = _open_survey_table(source, options, names)
    errors, column = table.errors, {role: table.get_column(name) for name, role in roles.items()}
    answers = [NumberColumn(column[role]) for role in _REQUIRED]
    mark = infer_decimal_mark(answers[1:], [], errors, decimal)[0]
    expected, prices = (answer.read_rows(mark, errors) for answer in answers)
    _check_ranges(expected, prices, tosses, prize, errors)
    missing = np.isnan(expected) | np.isnan(prices)
    if missing.all():
        errors.add("no row has both heads and price.")
    errors.raise_any()

    notes = list(table.notes)
    # A row of a DataFrame with nothing in it is still a person who did not answer.
    empty = len(source) - len(table) if isinstance(source, pd.DataFrame) and not notes else 0
    if dropped := missing.sum() + empty:
        first_rows = np.flatnonzero(missing)[:6].tolist()
        rows = format_truncated_list([str(errors.rows[i]) for i in first_rows], 5)
        where = f" (row {rows})" * bool(rows)
        notes.append(f"Rows that lack an answer were dropped: {dropped:,}{where}.")
    columns: dict[str, Any] = {"heads": expected, "price": prices}
    if "person" in column:
        columns["person"] = convert_to_text(column["person"]).str.normalize("NFC")
    sources = {roles.get(name, name): name for name in table.names}
    frame = pd.DataFrame(
        {n: columns[n] if n in columns else table.convert_column(s) for n, s in sources.items()}
    )
    # Unlike another covariate, an income such as 42.125 stays text, which Table 1 refuses.
    if "income" in column and frame["income"].dtype.kind in "if" and frame["income"].max() < 1000:
        incomes = read_numbers(column["income"], ErrorCollector("", table.cells.index), decimal)
        if np.isinf(incomes).any():
            frame["income"] = convert_to_text(column["income"])
    frame = frame[~missing].astype({"heads": np.int64}).reset_index(drop=True)
    return Survey(frame, tosses, prize, (*notes, *_build_notes(frame, tosses * prize)))


def _open_survey_table(
    source: TableSource, options: TableOptions, custom_names: Mapping[str, str | None]
) -> tuple[Table, dict[str, str]]:
    """The table, and the standard name of each column that has one."""
    expected_names = {role: role if name is None else name for role, name in custom_names.items()}
    known = {normalize_column_name(name) for name in expected_names.values()}
    if len(known) < len(expected_names):
        raise DataError(f"One column cannot have two roles: {expected_names}.")
    table = open_table(source, lambda cell: normalize_column_name(cell) in known, options)
    for role, name in expected_names.items():
        if custom_names[role] is not None or role in _REQUIRED:
            option = role.replace("_", "-")
            table.require_columns([name], f"Name yours with {role}= (--{option} in the command).")
    roles = {column: role for role, name in expected_names.items() if (column := table.find(name))}
    for role in set(roles.values()) & set(table.names) - set(roles):
        table.errors.add(f"2 columns would be called {role}. Rename or remove the other.")
    table.errors.raise_any()
    return table, roles


def _check_ranges(
    heads: FloatArray, prices: FloatArray, tosses: int, prize: float, errors: ErrorCollector
) -> None:
    if_missing = "If it stands for no answer, leave it blank."
    steps = convert_to_steps(prices, tosses * prize)
    errors.add_rows(
        np.isfinite(heads) & ~np.isin(heads, np.arange(tosses + 1)),
        lambda i: (
            f"heads is {heads[i]:.10g}, not a whole number from 0 to {tosses}. "
            f"Is the number of tosses right? {if_missing}"
        ),
    )
    errors.add_rows(
        np.isfinite(prices) & ((steps < 0) | (steps > PRICE_STEPS)),
        lambda i: (
            f"price is {prices[i]:.10g}, not from 0 to {tosses * prize:.10g}, the most that the "
            f"game pays. Is the prize of {prize:g} a head right? {if_missing}"
        ),
    )


def _build_notes(frame: pd.DataFrame, max_payout: float) -> list[str]:
    notes, steps = [], convert_to_steps(frame["price"].to_numpy(), max_payout)
    if between := np.count_nonzero(steps != np.rint(steps)):
        zeroed = np.count_nonzero((steps > 0) & (steps <= 0.5))
        notes.append(
            f"The model takes prices in steps of {max_payout / PRICE_STEPS:g}. Prices rounded to "
            f"the nearest step, halves to the even one: {between:,}"
            + (f", of which {zeroed:,} to 0." if zeroed else ".")
        )
    if len(frame) >= 30 and 0 < steps.max() <= PRICE_STEPS / 10:
        notes.append(
            f"The highest price is {frame['price'].max():g}, in a game that can pay "
            f"{max_payout:g}. Check that the prize is in the currency of the prices, and that they "
            f"are for the whole game."
        )
    if "person" in frame and (repeats := frame["person"][frame["person"] != ""].duplicated().sum()):
        notes.append(f"Rows that repeat a person's id count as further people: {repeats:,}.")
    return notes
