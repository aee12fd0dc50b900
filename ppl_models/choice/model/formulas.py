"""A formula such as `~ condition + age`, and its design matrix."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.model.formula_expressions import MAX_TERMS, TransformState
from ppl_models.choice.model.formula_syntax import SYNTAX_ADVICE, parse_formula
from ppl_models.choice.model.trials import compute_person_means
from ppl_models.data.cells import normalize_value
from ppl_models.errors import DataError, format_truncated_list

_STORED_FIELDS = ("terms", "slopes", "centres", "spreads")
_TEXT_NUMBER = r"[-+$€£¥\s]*\d[\d.,'\s]*[$€£¥]?"
_SEPARATED_NUMBER = r"\d[,'\s]\d|\d\.\d{3}(?!\d)"


@dataclass(frozen=True)
class Regression:
    """A formula. `bind` derives its terms and their scaling from the rows to be fitted.

    Attributes
    ----------
    centres, spreads
        Each column is centred on its mean over people, and divided by its range if it is binary
        and otherwise by two SDs, so that one prior suits every term (Gelman, 2008).
    slopes
        The terms whose effect differs between people.
    is_integer_arithmetic
        Whether expressions keep their operands' type. It is true only for a saved fit that was
        made so, and whose matrix differs in floating point.
    """

    text: str
    terms: tuple[str, ...] = ()
    centres: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()
    slopes: tuple[str, ...] = ()
    is_integer_arithmetic: bool = False
    _model_spec: Any = field(default=None, compare=False, repr=False)
    _levels: Mapping[str, pd.Index | None] = field(default_factory=dict, compare=False, repr=False)
    _state: TransformState = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_text(cls, text: object) -> Self:
        if not isinstance(text, str):
            raise DataError(f"A formula must be text, not {text!r}. {SYNTAX_ADVICE}")
        parse_formula(text)
        return cls(text)

    @property
    def columns(self) -> list[str]:
        """The names of the data columns that the formula reads."""
        return parse_formula(self.text).columns

    @property
    def allows_slopes(self) -> bool:
        """Whether a term gets a slope per person if it varies within people."""
        return parse_formula(self.text).slope_terms != []

    @property
    def lists_slopes(self) -> bool:
        """Whether the text names terms in a `(... | person)` group."""
        return bool(parse_formula(self.text).slope_terms)

    def bind(self, rows: pd.DataFrame, person: IntArray) -> Self:
        """Return a copy with the terms, scaling and slopes that `rows` give."""
        # Not in `_fit_encoding`, so that saved fits load whatever their release accepted.
        for expression in parse_formula(self.text).expressions.values():
            expression.validate_logical_operands()
        for name in filter(rows.__contains__, self.columns):
            _validate_text_levels(name, rows[name])
        encoded, table = self._fit_encoding(rows)
        terms, values = tuple(table.columns[1:]), table.to_numpy(dtype=float)[:, 1:]
        if len(terms) > MAX_TERMS:
            raise DataError(f"{self.text!r} makes {len(terms):,} terms; the limit is {MAX_TERMS}.")
        spreads = _compute_spreads(values)
        if not terms or not spreads.all():
            constant = [term for term, spread in zip(terms, spreads, strict=True) if not spread]
            names = format_truncated_list(constant or self.columns, 4)
            raise DataError(f"In {self.text!r}, {names} does not vary.")
        pivots = np.abs(np.diag(np.linalg.qr((values - values.mean(axis=0)) / spreads, mode="r")))
        is_independent = np.pad(pivots > 1e-7 * np.sqrt(len(rows)), (0, len(terms) - len(pivots)))
        if not is_independent.all():
            raise DataError(
                f"In {self.text!r}, {terms[is_independent.argmin()]} is collinear with the "
                "preceding terms, so their effects are not identified. Remove one of them."
            )
        person_means = compute_person_means(values, person)
        slopes = encoded._select_slopes(terms, (values - person_means[person]) / spreads, person)
        centres = tuple(person_means.mean(axis=0).tolist())
        return replace(
            encoded, terms=terms, slopes=slopes, centres=centres, spreads=tuple(spreads.tolist())
        )

    def _select_slopes(
        self, terms: tuple[str, ...], deviations: FloatArray, person: IntArray
    ) -> tuple[str, ...]:
        """Return the terms that the text lists, or by default all that a person's rows identify."""
        listed = parse_formula(self.text).slope_terms
        if listed is None:
            return tuple(terms[index] for index in _find_within_person_columns(deviations, person))
        indices = sorted(i - 1 for term in listed for i in self._model_spec.term_indices[term])
        if constant := [terms[index] for index in indices if not deviations[:, index].any()]:
            raise DataError(
                f"In {self.text!r}, {constant[0]} does not vary within people, so it cannot have "
                "a slope per person."
            )
        return tuple(terms[index] for index in indices)

    def find_omitted_slopes(self, rows: pd.DataFrame, person: IntArray) -> list[str]:
        """Return the terms that `bind` gives a slope per person, but that have none here."""
        matrix = self.build_matrix(rows)
        deviations = matrix - compute_person_means(matrix, person)[person]
        slopes = self._select_slopes(self.terms, deviations, person)
        return [term for term in slopes if term not in self.slopes]

    def build_matrix(self, rows: pd.DataFrame) -> FloatArray:
        """Return the centred and scaled `(row, term)` design matrix."""
        values = self._evaluate_terms(self._model_spec, rows).to_numpy(dtype=float)[:, 1:]
        return (values - self.centres) / self.spreads

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serializable fields."""
        return {name: getattr(self, name) for name in ("text", *_STORED_FIELDS)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], rows: pd.DataFrame) -> Self:
        """Invert `to_dict`. `rows` must be the fitted rows."""
        formula = cls.from_text(stored["text"])
        encoded, table = formula._fit_encoding(rows)
        spreads = _compute_spreads(table.to_numpy(dtype=float)[:, 1:])
        if spreads.shape != np.shape(stored["spreads"]) or not np.allclose(
            spreads, stored["spreads"], atol=0
        ):
            encoded = replace(formula, is_integer_arithmetic=True)._fit_encoding(rows)[0]
        fields: dict[str, Any] = {name: tuple(stored[name]) for name in _STORED_FIELDS}
        return replace(encoded, **fields)

    def _fit_encoding(self, rows: pd.DataFrame) -> tuple[Self, Any]:
        """Return a copy with the levels and transform state of `rows`, and their model matrix."""
        levels = {name: _get_levels(name, rows[name]) for name in self.columns if name in rows}
        unfitted = replace(self, _levels=levels, _state={})
        table = unfitted._evaluate_terms(parse_formula(self.text).terms, rows)
        return replace(unfitted, _model_spec=table.model_spec), table

    def _evaluate_terms(self, formula: Any, rows: pd.DataFrame) -> Any:
        if missing := [name for name in self.columns if name not in rows]:
            raise DataError(
                f"The formula {self.text!r} needs the column {format_truncated_list(missing, 4)}. "
                f"The columns are {format_truncated_list(list(rows.columns), 30)}. "
                "Put a name with spaces in `backticks`."
            )
        columns = {
            name: _convert_to_fitted_type(name, rows[name], self._levels[name])
            for name in self.columns
        }
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                # Otherwise a level that was not fitted would be encoded as the reference level.
                warnings.simplefilter("error", DataMismatchWarning)
                frame = pd.DataFrame(columns, index=range(len(rows)))
                factors = {
                    name: expression.evaluate(
                        frame, self._state, in_float=not self.is_integer_arithmetic
                    )
                    for name, expression in parse_formula(self.text).expressions.items()
                }
                table = formula.get_model_matrix(frame[[]], context=factors, na_action="raise")
                is_finite = np.isfinite(table.to_numpy(dtype=float) ** 2).all()
        except Exception as error:  # the transforms raise errors of many types for bad arguments
            raise DataError(
                f"Cannot apply the formula {self.text!r}: {_format_cause(error)}"
            ) from error
        if not is_finite:
            raise DataError(f"The formula {self.text!r} gives values that are not finite.")
        return table


def _compute_spreads(values: FloatArray) -> FloatArray:
    """Return each column's range if it has at most two values, and otherwise twice its SD."""
    sorted_values = np.sort(values, axis=0)
    step_counts = np.count_nonzero(np.diff(sorted_values, axis=0), axis=0)
    return np.where(step_counts <= 1, np.ptp(values, axis=0), 2 * sorted_values.std(axis=0))


def _find_within_person_columns(deviations: FloatArray, person: IntArray) -> list[int]:
    """Return the columns that, for at least one person, are no combination of the previous ones.

    `deviations` are from each person's mean. So `condition:age` is left out after `condition`.
    """
    indices: list[int] = []
    directions: list[FloatArray] = []
    for index in np.flatnonzero(deviations.any(axis=0)).tolist():
        residual = deviations[:, index]
        for direction in directions:  # Gram-Schmidt, for all people at once
            residual = residual - direction * np.bincount(person, residual * direction)[person]
        lengths = np.sqrt(np.bincount(person, residual**2))
        if (lengths > 1e-7).any():
            indices.append(index)
            directions.append(residual / np.where(lengths > 1e-7, lengths, np.inf)[person])
    return indices


def _get_levels(name: str, column: pd.Series) -> pd.Index | None:
    """Return a categorical column's levels, the reference first, or None for a numeric column."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories().cat.categories
    if pd.api.types.is_numeric_dtype(column):
        return None
    levels = pd.Index(column.dropna().unique()).sort_values()
    if len(levels) > MAX_TERMS:
        raise DataError(f"The column {name} has {len(levels):,} levels; the limit is {MAX_TERMS}.")
    return levels


def _validate_text_levels(name: str, column: pd.Series) -> None:
    """Refuse text that is meant as numbers, which would become a categorical."""
    if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(column):
        return
    levels = pd.Index(column.dropna().unique()).astype("str").sort_values()
    separated = levels[levels.str.contains(_SEPARATED_NUMBER)]
    if len(separated) and levels.str.fullmatch(_TEXT_NUMBER).all():
        raise DataError(
            f"The column {name} holds numbers as text, such as {separated[0]!r}, whose separator "
            "can mark thousands or decimals. Give decimal when reading the file, or convert the "
            "column to numbers or to a Categorical."
        )
    is_number = pd.to_numeric(levels, errors="coerce").notna()
    if is_number.sum() > 5 and not is_number.all():
        non_numeric = format_truncated_list([repr(level) for level in levels[~is_number]], 3)
        raise DataError(f"The column {name} holds numbers, but also {non_numeric}. Correct these.")


def _convert_to_fitted_type(name: str, column: pd.Series, levels: pd.Index | None) -> Any:
    """Convert `column` to numbers if `levels` is None, else to a categorical with `levels`.

    Without this, a fitted level such as 2 would be read as a number in new rows.
    """
    if missing_count := column.isna().sum():
        raise DataError(
            f"The column {name} is blank in {missing_count:,} rows, and a formula uses it. "
            "Fill these in, or leave them out."
        )
    codes, values = pd.factorize(column.astype(object))
    if levels is None:
        numbers = pd.to_numeric(values.to_numpy(), errors="coerce")
        is_known = ~np.isnan(numbers)
        # Narrow integers, as Stata has them, would overflow in a square.
        dtype = np.float64 if numbers.dtype.kind == "f" else np.int64
        converted: Any = numbers.astype(dtype)[codes]
    else:
        normalized_levels = pd.Index(map(normalize_value, levels))
        if normalized_levels.has_duplicates:
            duplicates = format_truncated_list(
                [repr(level) for level in levels[normalized_levels.duplicated(keep=False)]], 4
            )
            raise DataError(
                f"The column {name} holds {duplicates}. If they are one level, spell it one way."
            )
        level_indices = normalized_levels.get_indexer(pd.Index(map(normalize_value, values)))
        is_known, converted = (
            level_indices >= 0,
            pd.Categorical.from_codes(level_indices[codes], levels),
        )
    if not is_known.all():
        fitted = (
            "numbers"
            if levels is None
            else format_truncated_list([repr(level) for level in levels], 8)
        )
        raise DataError(
            f"{name} is {values[int(is_known.argmin())]!r} here, but the fit has only {fitted}."
        )
    return converted


def _format_cause(error: Exception) -> str:
    return str(error).partition("\n")[0].split(" They are being")[0]
