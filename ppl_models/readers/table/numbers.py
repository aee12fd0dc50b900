"""Numbers as people type them: decimal commas, thousands marks, percentages, fractions."""

import math
import re
from collections.abc import Iterable
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.data.cells import MISSING, convert_to_text, factorize_column
from ppl_models.data.groups import has_repeats
from ppl_models.readers.table.validation_errors import ErrorCollector

_CURRENCY = re.compile("[$€£¥]")
_INNER_CURRENCY = re.compile(r"\d\s*[$€£¥]\s*\d")
_ACCOUNTING_LOSS = re.compile(r"^\( ?(\d.*?) ?\)$")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_FRACTION = re.compile(r"(\d+)/([1-9]\d*)")
_AMBIGUOUS_SEPARATOR = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_OTHER_MARK = {".": ",", ",": "."}
_DECIMAL_MARK = re.compile(r"([.,])\d+(e[+-]?\d+)?%?$", re.IGNORECASE)
_UNAMBIGUOUS_NUMBER = r"-?([0-9]+|(0|[0-9]{4,})?[.,][0-9]+|[0-9]+[.,]([0-9]{1,2}|[0-9]{4,}))"


def _clean_cell(cell: str) -> str:
    if _INNER_CURRENCY.search(cell):  # without its sign, 2€50 would be 250
        return cell
    bare = _CURRENCY.sub("", cell).replace("\N{MINUS SIGN}", "-")
    return _ACCOUNTING_LOSS.sub(r"-\1", " ".join(bare.split()))


def _remove_float32_noise(numbers: FloatArray) -> FloatArray:
    """0.939999997615814, which is how single precision holds 0.94, becomes 0.94 again, in place."""
    with np.errstate(all="ignore"):
        single, steps = numbers.astype(np.float32), numbers * 1024  # 1234567.25 is exact, and meant
        noisy = (np.abs(single / numbers - 1) < 1e-14) & (steps != np.rint(steps))
    numbers[noisy] = pa.array(single[noisy]).cast(pa.string()).cast(pa.float64())
    return numbers


class NumberColumn:
    """A column whose plain numbers are parsed, and whose other cells await the decimal mark.

    Attributes
    ----------
    numbers
        Of the distinct cells, or NaN where a cell is not a plain number.
    evidence
        Cells that show how the column writes numbers, without currency signs.
    """

    def __init__(self, column: pd.Series, *, is_proportion: bool = False) -> None:
        self._column, self._is_proportion = column, is_proportion
        self._code, self.numbers, texts = _split_stored_numbers(column)
        is_plain = texts.str.fullmatch(_UNAMBIGUOUS_NUMBER).to_numpy(dtype=bool)
        plain, others = texts[is_plain], texts[~is_plain]
        self.numbers[plain.index] = pa.array(plain.str.replace(",", ".")).cast(pa.float64())
        cells = others.tolist()
        self._unparsed = dict(zip(others.index.tolist(), map(_clean_cell, cells), strict=True))
        has_mark = [plain.str.contains(mark, regex=False).to_numpy(dtype=bool) for mark in ".,"]
        examples = [plain.iloc[matches.argmax()] for matches in has_mark if matches.any()]
        self.evidence = {*self._unparsed.values(), *examples, *plain.iloc[:1]}
        self.currencies = set(_CURRENCY.findall("".join(cells)))

    @property
    def fraction_cell(self) -> str | None:
        """A cell that says what it is a share of, as `25%` and `1/4` do."""
        return next((c for c in self._unparsed.values() if re.search(r"\d ?%|\d/\d", c)), None)

    def _parse_cells(self, mark: str | None) -> FloatArray:
        """Return the distinct cells' numbers: NaN if blank, infinite if invalid or ambiguous."""
        numbers, cells = self.numbers.copy(), self._unparsed.values()
        numbers[list(self._unparsed)] = [_parse_cell(c, mark, self._is_proportion) for c in cells]
        return numbers

    def parse_rows(self, mark: str | None) -> FloatArray:
        return self._parse_cells(mark)[self._code]

    def read_rows(self, mark: str | None, errors: ErrorCollector) -> FloatArray:
        """Return each row's number: NaN where blank, and infinite where a fault is reported."""
        numbers = _remove_float32_noise(self._parse_cells(mark))[self._code]
        if (is_invalid := np.isinf(numbers)).any():
            name, texts = self._column.name, convert_to_text(self._column)
            cells = texts[is_invalid].unique()
            ambiguous = [c for c in cells if _AMBIGUOUS_SEPARATOR.fullmatch(_clean_cell(c))]
            is_ambiguous = texts.isin(ambiguous).to_numpy() & is_invalid
            errors.add_rows(
                is_invalid & ~is_ambiguous,
                lambda i: f"{name} is {texts.iloc[i][:40]!r}, not a finite number.",
            )
            if ambiguous:
                errors.add_rows(is_ambiguous, _describe_ambiguity(name, ambiguous[0]))
        return numbers


def _split_stored_numbers(column: pd.Series) -> tuple[IntArray | slice, FloatArray, pd.Series]:
    """Return each row's index in the values, the values stored as numbers, and the others' text."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return slice(None), column.to_numpy(float, True, np.nan), pd.Series([], dtype="str")
    is_repetitive = column.dtype == object or has_repeats(column)
    code, values = factorize_column(column) if is_repetitive else (slice(None), column)
    numbers = np.full(len(values), np.nan)
    if values.dtype == object:  # a spreadsheet's numbers need no parsing, even among text
        stored = np.array([isinstance(v, Real) and not isinstance(v, bool) for v in values])
        numbers[stored], values = values[stored], values.mask(stored)
    texts = convert_to_text(values).reset_index(drop=True)
    return code, numbers, texts[~texts.str.lower().isin(MISSING)]


def _parse_cell(cell: str, mark: str | None, is_proportion: bool) -> float:
    if cell.lower() in MISSING:
        return math.nan
    if is_proportion and cell.endswith("%"):
        return _parse_cell(cell[:-1].strip(), mark, is_proportion=False) / 100
    if is_proportion and (fraction := _FRACTION.fullmatch(cell)):
        return int(fraction[1]) / int(fraction[2])
    if _AMBIGUOUS_SEPARATOR.fullmatch(cell):
        if not is_proportion and cell[-4] != mark:
            return float(cell.replace(cell[-4], "")) if mark else math.inf
    elif grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    cell = cell.replace(",", ".")
    return float(cell) if _PLAIN.fullmatch(cell) else math.inf


def find_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the marks that these cells unambiguously use for decimals."""
    marks = set()
    for cell in cells:
        if not _AMBIGUOUS_SEPARATOR.fullmatch(cell) and (end := _DECIMAL_MARK.search(cell)):
            marks.add(end[1] if cell.count(end[1]) == 1 else _OTHER_MARK[end[1]])
    return marks


def find_ambiguous_cells(cells: Iterable[str], mark: str) -> list[str]:
    """Return the cells such as 1.200, in which `mark` may separate decimals or thousands."""
    return [cell for cell in cells if _AMBIGUOUS_SEPARATOR.fullmatch(cell) and cell[-4] == mark]


def infer_decimal_mark(
    payoffs: list[NumberColumn],
    proportions: list[NumberColumn],
    errors: ErrorCollector,
    decimal: str | None,
) -> tuple[str | None, list[str]]:
    """Return `decimal`, or else the mark that all columns show or None if ambiguous, and notes."""
    amounts, shares = ({c for n in kind for c in n.evidence} for kind in (payoffs, proportions))
    currencies = sorted({sign for column in payoffs for sign in column.currencies})
    if len(currencies) > 1:
        errors.add(f"payoffs are in {' and '.join(currencies)}. Convert them to one currency.")
    if decimal or len(marks := find_decimal_marks(amounts | shares)) != 1:
        return decimal, []
    (mark,) = marks
    if find_decimal_marks(amounts):
        return mark, []
    # Payoffs copied from a screen need not follow probabilities written by code. As decimals,
    # 2.500 would be written 2.5, and neither it nor 1.125 is usual beside 400 or a currency sign.
    if ambiguous := find_ambiguous_cells(amounts, mark):
        integers = np.concatenate([column.numbers[~np.isnan(column.numbers)] for column in payoffs])
        is_padded = not len(integers) and any(re.search(r"[.,]\d\d0$", cell) for cell in shares)
        ends_in_zero = any(cell.endswith("0") for cell in ambiguous) and not is_padded
        if currencies or ends_in_zero or np.abs(integers).max(initial=0) >= 100:
            return None, []
    if example := min(find_ambiguous_cells(amounts, _OTHER_MARK[mark]), default=""):
        return mark, [f"Payoffs such as {example} were read as {example.replace(example[-4], '')}."]
    return mark, []


def read_numbers(
    column: pd.Series, errors: ErrorCollector, decimal: str | None = None
) -> FloatArray:
    """Read one column, whose own cells or `decimal` give its decimal mark."""
    numbers = NumberColumn(column)
    return numbers.read_rows(infer_decimal_mark([numbers], [], errors, decimal)[0], errors)


def _describe_ambiguity(column: object, cell: str) -> str:
    number = _clean_cell(cell)
    mark = number[-4]
    return (
        f"{column} is {cell!r}, and the file does not show whether {mark!r} marks decimals or "
        f'thousands. Give decimal="{mark}" to read {float(number.replace(",", ".")):g}, or '
        f'decimal="{_OTHER_MARK[mark]}" to read {number.replace(mark, "")}.'
    )
