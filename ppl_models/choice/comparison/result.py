"""The result of a model comparison."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOOKFold

from ppl_models.choice.comparison.scores import Scores
from ppl_models.choice.comparison.splits import QUESTIONS
from ppl_models.choice.comparison.warnings import (
    describe_rule,
    format_convergence_warning,
    list_selection_warnings,
)
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.errors import DataError
from ppl_models.inference.stored_data import KeepColumns

GROUP = "cross_validation"
_LEADING_COLUMNS = ["theories", "lcv", "lcv_se", "hit_rate", "elpd", "elpd_diff", "dse", "selected"]


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonResult:
    """The result of `compare`. `Comparison(ppl.load(path))` restores a saved one.

    Attributes
    ----------
    fit
        The selected model, fitted to all the choices. Its `idata` holds the held-out predictions.
    """

    fit: ChoiceResult

    def __post_init__(self) -> None:
        if not isinstance(self.fit, ChoiceResult) or GROUP not in self.fit.idata:
            raise DataError("This is not the fit of a competition's winner. Run compare first.")

    @cached_property
    def scores(self) -> Scores:
        return Scores(self.fit.idata[GROUP].to_dataset())

    @property
    def selected(self) -> str:
        """The selected model's name, such as `cpt+mvs`."""
        return self.scores.select_winner()

    @property
    def table(self) -> pd.DataFrame:
        """Each model's scores, from the highest down: by lcv, or under `rule="elpd"` by elpd."""
        score = "elpd" if self.scores.rule == "elpd" else "lcv"
        table = self.scores.table.sort_values(score, ascending=False, kind="stable").reset_index()
        table["selected"] = table["theories"] == self.selected
        table["held_out"] = self.scores.dataset.attrs["hold_out"]
        return table[list(dict.fromkeys([*_LEADING_COLUMNS, *table.columns]))]

    @property
    def excluded(self) -> pd.DataFrame:
        """Each `theory` that `theories="all"` left out, with the `reason`."""
        reasons = json.loads(self.scores.dataset.attrs.get("exclusions", "{}"))
        return pd.DataFrame(list(reasons.items()), columns=["theory", "reason"])

    @property
    def question(self) -> str:
        """The prediction task that the cross-validation scored, in a sentence."""
        return QUESTIONS[self.scores.dataset.attrs["hold_out"]]

    @property
    def answer(self) -> str:
        """The selected model and the selection rule, in a sentence."""
        rule = describe_rule(self.scores, self.scores.rule)
        return f"Selected: {self.selected}, {rule}."

    @property
    def design(self) -> str:
        """The data, folds and seed, in a few words."""
        sizes = self.scores.dataset.sizes
        splits = f", over {sizes['repeat']} splits" * (sizes["repeat"] > 1)
        return (
            f"{sizes['fold']}-fold cross-validation of {self.fit.choices}{splits} "
            f"(seed {self.fit.seed})"
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings that the selection depends on the rule, the score or the split; exclusions."""
        exclusions = (
            f"{name} did not compete. {reason}" for name, reason in self.excluded.to_numpy()
        )
        return (*list_selection_warnings(self.scores), *exclusions)

    @property
    def converged(self) -> bool:
        """Whether every fold met its Monte Carlo error limit and the final fit converged."""
        return self.fit.converged and not format_convergence_warning(self.scores)

    @property
    def verdict(self) -> str:
        """The convergence status of the folds, in a sentence."""
        lcv, elpd = self.scores.table[["lcv_mcse", "elpd_mcse"]].max()
        return format_convergence_warning(self.scores) or (
            f"Every fold converged: the Monte Carlo error is at most {lcv:.4f} for lcv and "
            f"{elpd:.1f} for elpd."
        )

    @property
    def elpds(self) -> dict[str, ELPDDataLOOKFold]:
        """Each model's held-out log densities, for `az.compare`."""
        table, data = self.scores.table, self.scores.dataset
        return {
            name: ELPDDataLOOKFold(
                elpd=table["elpd"][name],
                se=table["elpd_se"][name],
                p=np.nan,  # it needs a fit of every model to all the choices
                n_samples=int(data["draws"].sel(model=name).min()),
                n_data_points=len(pointwise),
                scale="log",
                warning=not table["converged"][name],
                good_k=None,
                elpd_i=xr.DataArray(pointwise, dims="unit"),
                n_folds=data.sizes["fold"],
            )
            for name, pointwise in zip(
                self.scores.model_names, self.scores.pointwise_elpd, strict=True
            )
        }

    def predictions(self, model: str | None = None) -> pd.DataFrame:
        """Return the choices with `p_a`, a model's held-out probability of choosing a.

        Parameters
        ----------
        model
            A name in the column `theories` of `table`. By default the selected model.

        Returns
        -------
        DataFrame
            One row per choice. With several repeats, `p_a` is their mean. Other tasks have one row
            per observation, with `p_answer`: the held-out probability of the answer that was given.
        """
        model = self.selected if model is None else model
        if model not in self.scores.model_names:
            raise DataError(f"No model is called {model!r}: {', '.join(self.scores.model_names)}.")
        p_chosen = self.scores.dataset["p_chosen"].sel(model=model).mean("repeat").to_numpy()
        if not (choices := self.fit.choices).is_binary:
            return choices.frame.iloc[choices.observation_rows].assign(p_answer=p_chosen)
        return choices.frame.assign(p_a=np.where(choices.chose_a, p_chosen, 1 - p_chosen))

    def save(self, path: str | os.PathLike[str], *, keep_columns: KeepColumns = False) -> None:
        """Write the selected model's fit, with every model's scores, to one netCDF file.

        Parameters
        ----------
        path
            The file to write. Only a saved fit or an empty file is replaced, and a failure leaves
            it unchanged.
        keep_columns
            Columns of the data to store besides those that the fit uses, or True for all.

        Raises
        ------
        DataError
            If `path` holds another kind of file, or `keep_columns` names a missing column.
        OSError
            If the file is read-only or cannot be written.
        """
        self.fit.save(path, keep_columns=keep_columns)

    def format_table(self) -> pd.DataFrame:
        """Return the main columns of `table` as text, for display."""
        table = self.table
        digits = {"lcv": 4, "lcv_se": 4, "hit_rate": 3, "elpd": 1, "elpd_diff": 1, "dse": 1}
        digits = {name: n for name, n in digits.items() if table[name].notna().any()}
        return table[["theories"]].assign(
            **{name: [f"{value:.{n}f}" for value in table[name]] for name, n in digits.items()},
            note=np.select(
                [~table["converged"], table["selected"]], ["NOT CONVERGED", "selected"], ""
            ),
        )

    def __repr__(self) -> str:
        table_text = self.format_table().to_string(index=False)
        notes = [f"Note: {note}" for note in (*self.notes, *self.fit.notes)]
        ending = [self.verdict, f"The fit of {self.selected}: {self.fit.verdict}"]
        return "\n".join([self.design, self.question, table_text, self.answer, *notes, *ending])


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonResults(Mapping[str, ComparisonResult]):
    """The comparisons of several data sets, by name."""

    _results: Mapping[str, ComparisonResult]

    @property
    def table(self) -> pd.DataFrame:
        """Every comparison's table, concatenated, with the column `data`."""
        tables = {name: result.table for name, result in self.items()}
        return pd.concat(tables, names=["data"]).reset_index("data").reset_index(drop=True)

    @property
    def selected(self) -> dict[str, str]:
        """The selected model of each data set."""
        return {name: result.selected for name, result in self.items()}

    @property
    def converged(self) -> bool:
        """Whether every comparison converged."""
        return all(result.converged for result in self.values())

    def winners(self) -> pd.DataFrame:
        """Return the paper's Table 3: the selected model's class shares and lcv.

        Returns
        -------
        DataFrame
            A row per quantity and theory, and a column per data set.
        """
        return self._build_wide_table(every_model=False)

    def performance(self) -> pd.DataFrame:
        """Return the paper's Table D.8: the selected model's shares, and every model's scores.

        Returns
        -------
        DataFrame
            A row per quantity and theory, and a column per data set.
        """
        return self._build_wide_table(every_model=True)

    def _build_wide_table(self, *, every_model: bool) -> pd.DataFrame:
        theories = dict.fromkeys(t for r in self.values() for t in r.fit.spec.names)
        columns = {}
        for name, result in self.items():
            classes = result.fit.classes().set_index("theory").reindex(list(theories))
            scores = result.scores.table
            column = {
                (quantity, theory): value
                for quantity in ("share", "hdi_low", "hdi_high")
                for theory, value in classes.fillna({"share": 0.0})[quantity].items()
            }
            if every_model:
                for score in ("lcv", "lcv_se", "hit_rate", "elpd"):
                    column |= {(score, model): value for model, value in scores[score].items()}
            else:
                column["lcv", "winner"] = scores["lcv"][result.selected]
            columns[name] = column | {("converged", "all fits"): float(result.converged)}
        return pd.DataFrame(columns).rename_axis(["quantity", "theories"])

    def __getitem__(self, name: str) -> ComparisonResult:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}: {result}" for name, result in self.items())
