"""The result of `recover`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ppl_models.choice.recovery.quantities import PERSON
from ppl_models.inference.jobs import Arrays

KEYS = ["theory", "parameter", "quantity"]


@dataclass(frozen=True, eq=False, repr=False)
class RecoveryResult:
    """Estimates from simulated studies, paired with the true values.

    Attributes
    ----------
    estimates
        A row for each study and quantity: `truth`, the posterior median `estimate`, and its 95%
        HDI. A person's estimate is conditional on their true class, and NaN if the posterior
        probability of that class is below `MIN_CLASS_PROBABILITY`.
    people
        A row for each study and person: `true_theory`, the `likeliest`, and each probability.
    notes
        The assumptions that the fits made.
    """

    heading: str
    estimates: pd.DataFrame
    people: pd.DataFrame
    notes: tuple[str, ...]

    @classmethod
    def from_replications(
        cls,
        heading: str,
        fits: Sequence[Arrays],
        ids: pd.Index,
        names: tuple[list[str], list[str]],
        notes: Sequence[str],
    ) -> Self:
        """Combine the results of all studies. `names` are the simulated and the fitted classes."""
        estimates, people = [], []
        for study, fit in enumerate(fits, start=1):
            study_column, converged_column = {"study": study}, {"converged": bool(fit["converged"])}
            labels = dict(zip([*KEYS, "person"], fit["names"].T, strict=True))
            values = zip(["truth", "estimate", "hdi_low", "hdi_high"], fit["values"].T, strict=True)
            estimates.append(pd.DataFrame(study_column | labels | dict(values) | converged_column))
            classes = {
                "person": ids,
                "true_theory": np.array(names[0])[fit["true_class"]],
                "likeliest": np.array(names[1])[fit["probabilities"].argmax(axis=1)],
            }
            probabilities = zip(
                [f"p_{name}" for name in names[1]], fit["probabilities"].T, strict=True
            )
            people.append(
                pd.DataFrame(study_column | classes | dict(probabilities) | converged_column)
            )
        tables = (pd.concat(frames, ignore_index=True) for frames in (estimates, people))
        return cls(heading, next(tables), next(tables), tuple(notes))

    @property
    def table(self) -> pd.DataFrame:
        """Bias, error, interval coverage and width of each quantity, over all the studies.

        `correlation` is for people's parameters: Spearman's, with the truth, within a study.
        `excludes_zero` is for effects and the population's correlations: the power, or the false
        positive rate if the true value is 0.
        """
        rows = self.estimates.dropna(subset="estimate")
        error = rows["estimate"] - rows["truth"]
        is_tested = rows["quantity"].str.startswith(("effect", "correlation"))
        measures = rows.assign(
            bias=error,
            rmse=error**2,
            coverage=rows["truth"].between(rows["hdi_low"], rows["hdi_high"]),
            width=rows["hdi_high"] - rows["hdi_low"],
            excludes_zero=(rows["hdi_low"] * rows["hdi_high"] > 0).astype(float).where(is_tested),
        )
        columns = ["truth", "bias", "rmse", "coverage", "width", "excludes_zero"]
        grouped = measures.groupby(KEYS, sort=False)
        table = grouped[columns].mean().assign(rmse=lambda t: np.sqrt(t["rmse"]))
        person_groups = rows[rows["quantity"] == PERSON].groupby([*KEYS, "study"])[
            ["truth", "estimate"]
        ]
        correlations = {key: group.corr("spearman").iloc[0, 1] for key, group in person_groups}
        by_study = pd.DataFrame(
            [(*key[:3], correlation) for key, correlation in correlations.items()],
            columns=[*KEYS, "r"],
        )
        table["correlation"] = by_study.groupby(KEYS)["r"].mean().astype(float)
        return table.assign(count=grouped.size(), converged=self.converged).reset_index()

    @property
    def confusion(self) -> pd.DataFrame:
        """For each true class, in rows, the share of people whose likeliest is each column."""
        fitted = [name[2:] for name in self.people.columns if name.startswith("p_")]
        shares = pd.crosstab(
            self.people["true_theory"], self.people["likeliest"], normalize="index"
        )
        return shares.reindex(columns=fitted, fill_value=0.0)

    @property
    def converged(self) -> bool:
        return bool(self.people["converged"].all())

    @property
    def verdict(self) -> str:
        studies = self.people.groupby("study")["converged"].all()
        if self.converged:
            return f"All {len(studies):,} fits converged."
        return (
            f"NOT CONVERGED: {(~studies).sum():,} of {len(studies):,} fits. They are counted, as "
            "excluding them would bias the results. Raise max_sweeps, or simplify the model."
        )

    def format_table(self) -> pd.DataFrame:
        """Return `table` without its empty columns, `count` and `converged`, for display."""
        return self.table.drop(columns=["count", "converged"]).dropna(axis=1, how="all")

    def __repr__(self) -> str:
        table_text = self.format_table().to_string(
            index=False, float_format="{:.3g}".format, na_rep=""
        )
        table_text = (
            table_text if len(self.estimates) else "The two models have no parameter in common."
        )
        confusion = [self.confusion.round(3).to_string()] * (self.confusion.size > 1)
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([self.heading, table_text, *confusion, *notes, self.verdict])
