"""Held-out predictions of all models, and the scores and selection computed from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.comparison.selection import select_simplest_within
from ppl_models.choice.model.specification import Specification
from ppl_models.inference.jobs import Arrays

_PER_FOLD_VARIABLES = ("lcv_mcse", "elpd_mcse", "draws", "converged")


@dataclass(frozen=True, eq=False)
class Scores:
    """A cross-validation, held in a dataset that is saved with the winner's fit.

    `p_chosen` is by model, repeat and row. `log_density` is by model, repeat and `unit`, which is
    a row or, where people are held out, a person. Attributes: `hold_out`, `rule`, `threshold`,
    `forward_selection`, and `exclusions` as JSON.
    """

    dataset: xr.Dataset

    @classmethod
    def from_folds(
        cls,
        specs: Mapping[str, Specification],
        fold_of_row: IntArray,
        unit_of_row: IntArray,
        fits: Sequence[Arrays],
        attrs: Mapping[str, Any],
    ) -> Self:
        """Combine `fits`, ordered by model, repeat and fold. `fold_of_row` is `(repeat, row)`."""
        shape = (len(specs), len(fold_of_row), fold_of_row.max() + 1)
        p_chosen = np.empty((*shape[:2], len(unit_of_row)))
        log_density = np.empty((*shape[:2], unit_of_row.max() + 1))
        for (model_index, repeat_index, fold_index), fit in zip(
            np.ndindex(shape), fits, strict=True
        ):
            rows = fold_of_row[repeat_index] == fold_index
            p_chosen[model_index, repeat_index, rows] = fit["p_chosen"]
            log_density[model_index, repeat_index, np.unique(unit_of_row[rows])] = fit[
                "log_density"
            ]
        variables: dict[str, Any] = {
            name: (("model", "repeat", "fold"), np.reshape([fit[name] for fit in fits], shape))
            for name in _PER_FOLD_VARIABLES
        }
        fold_of_unit = fold_of_row[:, np.unique(unit_of_row, return_index=True)[1]]
        variables |= {
            "fold_of_unit": (("repeat", "unit"), fold_of_unit),
            "p_chosen": (("model", "repeat", "row"), p_chosen),
            "log_density": (("model", "repeat", "unit"), log_density),
            "fold_of_row": (("repeat", "row"), fold_of_row),
            "classes": ("model", [len(spec.classes) for spec in specs.values()]),
            "parameters": ("model", [spec.parameter_count for spec in specs.values()]),
        }
        return cls(xr.Dataset(variables, {"model": list(specs)}, dict(attrs)))

    @property
    def is_binary(self) -> bool:
        return bool(self.dataset.attrs.get("is_binary", 1))

    @property
    def rule(self) -> str:
        return str(self.dataset.attrs["rule"])

    @property
    def model_names(self) -> list[str]:
        return self.dataset["model"].to_numpy().tolist()

    @cached_property
    def pointwise_elpd(self) -> FloatArray:
        """The `(model, unit)` log predictive densities, averaged over the repeats."""
        return self.dataset["log_density"].to_numpy().mean(axis=1)

    @cached_property
    def fold_lcv(self) -> FloatArray:
        """The `(model, repeat, fold)` mean probabilities of the held-out choices."""
        p_chosen, fold = self.dataset["p_chosen"], self.dataset["fold_of_row"]
        means = [
            p_chosen.where(fold == fold_index).mean("row")
            for fold_index in range(self.dataset.sizes["fold"])
        ]
        return np.stack(means, axis=-1)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row of scores per model, in input order."""
        data, elpd = self.dataset, self.pointwise_elpd
        p_chosen, (repeat_count, fold_count) = data["p_chosen"].to_numpy(), self.fold_lcv.shape[1:]
        # Among more than two answers, the likeliest one need not have a probability above 0.5.
        hits = np.heaviside(p_chosen - 0.5, 0.5) * (1 if self.is_binary else np.nan)
        difference = elpd - elpd[elpd.sum(axis=1).argmax()]
        columns = {
            "lcv": p_chosen.mean(axis=(1, 2)),
            # Repeats reuse the same choices, so the variance is averaged, not divided, over them.
            "lcv_se": np.sqrt(self.fold_lcv.var(axis=2, ddof=1).mean(axis=1) / fold_count),
            "hit_rate": hits.mean(axis=(1, 2)),
            "elpd": elpd.sum(axis=1),
            "elpd_se": _compute_standard_error_of_sum(elpd),
            "elpd_diff": difference.sum(axis=1),
            "dse": _compute_standard_error_of_sum(difference),
            "classes": data["classes"],
            "parameters": data["parameters"],
            "lcv_mcse": _add_in_quadrature(data["lcv_mcse"]) / (repeat_count * fold_count),
            "elpd_mcse": _add_in_quadrature(data["elpd_mcse"]) / repeat_count,
            "converged": data["converged"].all(["repeat", "fold"]),
        }
        return pd.DataFrame(columns, index=pd.Index(self.model_names, name="theories"))

    def select_winner(self, rule: str | None = None, lcv: FloatArray | None = None) -> str:
        """Return the selected model. `rule` defaults to the saved rule, `lcv` to the table's."""
        if (rule := rule or self.rule) == "elpd":
            return self._select_by_elpd(self.pointwise_elpd)
        scores = self.table["lcv"] if lcv is None else pd.Series(lcv, index=self.table.index)
        margins = {
            "threshold": self.dataset.attrs["threshold"],
            "one_se": self.table["lcv_se"].iloc[scores.argmax()],
        }
        complexity = self.table[["classes", "parameters"]]
        return select_simplest_within(scores, complexity, margins[rule])

    def _select_by_elpd(self, pointwise: FloatArray) -> str:
        elpd = pd.Series(pointwise.sum(axis=1), index=self.table.index)
        margins = _compute_standard_error_of_sum(pointwise - pointwise[elpd.argmax()])
        return select_simplest_within(elpd, self.table[["classes", "parameters"]], margins)

    def is_ahead(self, model: str, other: str, z_score: float) -> bool:
        """Return whether `model` leads `other` in elpd by over `z_score` paired standard errors."""
        first, second = (self.pointwise_elpd[[self.model_names.index(n)]] for n in (model, other))
        return bool(
            (first - second).sum() > z_score * _compute_standard_error_of_sum(first - second)[0]
        )

    @property
    def split_winners(self) -> list[str]:
        """The winner of each repeat or, with one repeat, after omitting each fold in turn."""
        if self.rule == "elpd":
            return [self._select_by_elpd(pointwise) for pointwise in self._split_log_densities()]
        p_chosen, fold = self.dataset["p_chosen"].to_numpy(), self.dataset["fold_of_row"].to_numpy()
        if len(fold) > 1:
            return [self.select_winner(lcv=lcv) for lcv in p_chosen.mean(axis=2).T]
        subsets = (
            p_chosen[:, 0, fold[0] != fold_index]
            for fold_index in range(self.dataset.sizes["fold"])
        )
        return [self.select_winner(lcv=subset.mean(axis=1)) for subset in subsets]

    def _split_log_densities(self) -> list[FloatArray]:
        """Return `(model, unit)` values for each repeat, or else without each fold in turn."""
        values, fold = (self.dataset[name].to_numpy() for name in ("log_density", "fold_of_unit"))
        if len(fold) > 1:
            return list(values.swapaxes(0, 1))
        return [values[:, 0, fold[0] != index] for index in range(self.dataset.sizes["fold"])]


def _compute_standard_error_of_sum(pointwise: FloatArray) -> FloatArray:
    """Return sqrt(n * sample variance) over the last axis, as ArviZ defines `se` and `dse`."""
    return np.sqrt(pointwise.shape[1] * pointwise.var(axis=1, ddof=1))


def _add_in_quadrature(errors: xr.DataArray) -> FloatArray:
    return np.sqrt((errors.to_numpy() ** 2).sum(axis=(1, 2)))
