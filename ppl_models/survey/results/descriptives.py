"""Model-free descriptive statistics: sections 2.2, 2.3 and 3.1 of the paper."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from custom_ops.survey.compiled import compute_risk_aversion
from ppl_models.arrays import FloatArray
from ppl_models.data.survey_answers import PRICE_STEPS, Survey
from ppl_models.errors import DataError, format_truncated_list
from ppl_models.readers.survey import SurveySource, read_survey
from ppl_models.readers.table.numbers import read_numbers
from ppl_models.readers.table.validation_errors import ErrorCollector

_TESTS: dict[str, Any] = {
    "pearson": stats.pearsonr,
    "kendall": stats.kendalltau,
    "spearman": stats.spearmanr,
}


def describe_survey(answers: SurveySource) -> Descriptives:
    """Compute optimism and risk aversion directly from the answers, with unrounded prices.

    Parameters
    ----------
    answers
        A `Survey`, or anything that `read_survey` reads with its defaults.

    Returns
    -------
    Descriptives

    Examples
    --------
    >>> describe_survey(pd.DataFrame({"heads": [4], "price": [10]})).people().round(3)
       heads  price  optimism     ca     oa
    0      4   10.0      -0.2  0.507  0.692
    """
    return Descriptives(read_survey(answers))


@dataclass(frozen=True, eq=False, repr=False)
class Descriptives:
    """`ca` and `oa` are absolute risk aversion per unit of currency (eq. 1).

    `ca` is corrected for the person's own belief, and `oa` uses the objective 1/2. Means leave out
    the values that are not finite, which are counted beside them. Medians keep the infinite ones.
    """

    answers: Survey

    def people(self) -> pd.DataFrame:
        """Compute each person's measures.

        Returns
        -------
        pandas.DataFrame
            The answers, with `optimism`, from -1 (no heads) to 1 (all heads), `ca` and `oa`.
        """
        return self.answers.frame.assign(**self._person_measures)

    def by(self, *columns: str) -> pd.DataFrame:
        """Summarise the answers by group.

        Parameters
        ----------
        *columns
            The columns to group by. With none, the table has one row for all answers.

        Returns
        -------
        pandas.DataFrame
            Counts, means and medians for each group.
        """
        frame = self.answers.frame
        if unknown := [name for name in columns if name not in frame]:
            available = format_truncated_list(list(frame.columns), 15)
            raise DataError(f"There is no column {unknown[0]!r}. Found: {available}.")
        above = self._above_diagonal
        values = {"people": 1, "heads_mean": frame["heads"], "price_mean": frame["price"]}
        values |= {"optimism_mean": self._person_measures["optimism"]}
        values |= {"on_diagonal": above == 0, "above_diagonal": above > 0}
        for name in ("ca", "oa"):
            x = self._person_measures[name]
            values |= {f"{name}_mean": np.where(np.isfinite(x), x, np.nan), f"{name}_median": x}
            values |= {f"{name}_infinite": x == np.inf, f"{name}_minus_infinite": x == -np.inf}
        values["ca_undefined"] = np.isnan(self._person_measures["ca"])
        keys = [frame[name] for name in dict.fromkeys(columns)] or [pd.Series(0, frame.index)]
        aggregations = {name: name.rpartition("_")[2] for name in values}
        aggregations = {
            name: end if end in ("mean", "median") else "sum" for name, end in aggregations.items()
        }
        table = pd.DataFrame(values).groupby(keys, dropna=False).agg(aggregations)
        return table.reset_index(drop=not columns, allow_duplicates=True)

    def table_1(self) -> pd.DataFrame:
        """Build the paper's Table 1: `oa` times `income`, a proxy of relative risk aversion.

        Returns
        -------
        pandas.DataFrame
            Its mean and median in each `risk_class`, with the counts `people` and `left_out`.
        """
        if not self.has_table_1:
            raise DataError("Table 1 needs the columns income and risk_class: see read_survey.")
        frame = self.answers.frame
        errors = ErrorCollector(
            "Income, in rows counted from the first answer kept,", frame.index + 1
        )
        income = read_numbers(frame["income"], errors)
        errors.add_rows(
            income < 0, lambda i: f"income is {income[i]:g}. Leave it blank if unknown."
        )
        errors.raise_any()
        with np.errstate(invalid="ignore"):
            product = pd.Series(self._person_measures["oa"] * income)
        columns = {"product": product, "finite": product.where(np.isfinite(product))}
        classes = pd.DataFrame(columns).groupby(frame["risk_class"])
        table = {
            "people": classes.size(),
            "left_out": classes.size() - classes["finite"].count(),
            "oa_income_mean": classes["finite"].mean(),
            "oa_income_median": classes["product"].median(),
        }
        return pd.DataFrame(table).reset_index()

    @property
    def has_table_1(self) -> bool:
        return {"income", "risk_class"} <= set(self.answers.frame.columns)

    def table_2(self) -> pd.DataFrame:
        """Build the paper's Table 2: `ca` by `heads`. It is never finite at no or all heads.

        Returns
        -------
        pandas.DataFrame
            `heads`, `people`, and the `ca_` columns of `by`.
        """
        table = self.by("heads")
        return table[["heads", "people", *table.filter(regex="^ca_").columns]]

    def tests(self) -> pd.DataFrame:
        """Run Pearson, Kendall and Spearman tests, over people and the means of Tables 1 and 2.

        Those of Table 1 need ordered classes, and are left out if `table_1` refuses the incomes.
        Noise in `heads` raises `ca` with it, so a positive correlation does not show a link.

        Returns
        -------
        pandas.DataFrame
            `over`, `x`, `y`, `test`, `statistic`, `p_value`, `n` and `left_out`.
        """
        heads, table_2 = self.answers.heads, self.table_2()
        pairs = {
            ("people", "heads", "oa"): (heads, self._person_measures["oa"]),
            ("people", "heads", "ca"): (heads, self._person_measures["ca"]),
            ("table 2", "heads", "ca_mean"): (table_2["heads"], table_2["ca_mean"]),
        }
        if (classes := self._get_ordered_classes()) is not None:
            pairs["table 1", "risk_class", "oa_income_mean"] = classes
        rows = [
            {"over": over, "x": x, "y": y, **row}
            for (over, x, y), values in pairs.items()
            for row in run_correlation_tests(
                *(np.asarray(column, dtype=float) for column in values)
            )
        ]
        return pd.DataFrame(rows)

    @property
    def overview_text(self) -> str:
        totals = self.by().iloc[0]
        return (
            f"Mean heads {totals['heads_mean']:.3g}, mean price "
            f"{totals['price_mean']:,.4g}. {totals['on_diagonal']:,.0f} would pay exactly what "
            f"they expect to win, and {totals['above_diagonal']:,.0f} more."
        )

    def __repr__(self) -> str:
        return f"{self.answers}. {self.overview_text}"

    def _get_ordered_classes(self) -> tuple[pd.Series, pd.Series] | None:
        """Return Table 1's classes and means, or None if it is unavailable or unordered."""
        try:
            table = self.table_1()
        except DataError:
            return None
        classes = table["risk_class"]
        if isinstance(classes.dtype, pd.CategoricalDtype) and classes.cat.ordered:
            classes = classes.cat.codes
        return (
            (classes, table["oa_income_mean"]) if pd.api.types.is_numeric_dtype(classes) else None
        )

    @cached_property
    def _above_diagonal(self) -> FloatArray:
        answers = self.answers
        return np.round(answers.exact_steps - answers.heads * PRICE_STEPS / answers.tosses, 7)

    @cached_property
    def _person_measures(self) -> dict[str, FloatArray]:
        answers, on_diagonal = self.answers, self._above_diagonal == 0
        pi, p = answers.heads / answers.tosses, answers.exact_steps / PRICE_STEPS
        corrected = np.where(on_diagonal, 0, compute_risk_aversion(pi, p))
        # At pi = p = 0 or 1, every z solves eq. 1.
        corrected[on_diagonal & (pi % 1 == 0)] = np.nan
        return {
            "optimism": 2 * pi - 1,
            "ca": corrected / answers.prize,
            "oa": compute_risk_aversion(0.5, p) / answers.prize,
        }


def run_correlation_tests(x: FloatArray, y: FloatArray) -> list[dict[str, object]]:
    """Run each test on the pairs with a finite `y`. NaN for under 3 pairs or constant input."""
    finite, rows = np.isfinite(y), []
    for name, test in _TESTS.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", stats.DegenerateDataWarning)
            statistic, p_value = test(x[finite], y[finite]) if finite.sum() > 2 else (np.nan,) * 2
        counts = {"n": int(finite.sum()), "left_out": int((~finite).sum())}
        rows.append({"test": name, "statistic": statistic, "p_value": p_value, **counts})
    return rows
