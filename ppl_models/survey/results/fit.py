"""A fitted survey model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np
import pandas as pd
import xarray as xr

from ppl_models.arrays import FloatArray
from ppl_models.data.survey_answers import Survey, is_simulated
from ppl_models.errors import DataError
from ppl_models.inference.base_fit import BaseFit
from ppl_models.inference.convergence import Verdict
from ppl_models.inference.settings import Settings, resolve_seed
from ppl_models.inference.storage import SerializedFit, deserialize_run, serialize_run, write_fit
from ppl_models.inference.stored_data import KeepColumns, select_stored_data
from ppl_models.survey.model import importance
from ppl_models.survey.model.hyperparameters import stack_hyperparameters
from ppl_models.survey.model.simulation import simulate_survey
from ppl_models.survey.results import tables, warnings
from ppl_models.survey.results.descriptives import Descriptives
from ppl_models.survey.results.link import Link, evaluate_link
from ppl_models.survey.results.migration import add_exact_reporting
from ppl_models.survey.results.predictive import build_predictive_table

_MAX_PERSON_DRAWS = 50_000_000
_USED_COLUMNS = ("person", "heads", "price", "income", "risk_class")
_SIMULATED_COLUMNS = ("source", "true_pi", "true_p", "true_z")


def select_stored_answers(answers: Survey, keep_columns: KeepColumns) -> Survey:
    """Return `answers` with only the columns and the notes that a saved fit stores."""
    frame = answers.frame
    used_columns = [*_USED_COLUMNS, *(_SIMULATED_COLUMNS if is_simulated(frame) else ())]
    frame, notes = select_stored_data(frame, answers.notes, used_columns, keep_columns)
    return replace(answers, _frame=frame, notes=notes)


@dataclass(frozen=True, eq=False, repr=False)
class SurveyResult(BaseFit):
    """The result of `SurveyModel.fit` or `load`. Every table has a `converged` column.

    Attributes
    ----------
    e
        The fixed exponent of pi - p, or None if it was estimated.
    idata
        The draws, for ArviZ: the hyperparameters and what they imply.
    verdict
        Whether the chains converged: `converged`, the diagnostics in `table`, and a sentence.
    versions
        Of the libraries that made the draws.
    """

    e: float | None
    answers: Survey
    idata: xr.DataTree
    verdict: Verdict
    settings: Settings
    versions: dict[str, str]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Warnings about the data and the fit, such as heaping of the answers."""
        posterior_notes = warnings.generate_posterior_notes(self._posterior_dataset, self.e)
        return (
            *self.answers.notes,
            *posterior_notes,
            *warnings.generate_predictive_notes(self._predictive_table),
        )

    @cached_property
    def has_misfit(self) -> bool:
        """Whether the predictive check fails, which makes the consensus belief uninterpretable."""
        return any(warnings.generate_predictive_notes(self._predictive_table))

    @cached_property
    def link(self) -> Link:
        """Whether optimism and risk aversion are linked under exact and binomial reporting."""
        gap = float(np.mean(self._posterior_dataset["gap"].to_numpy()))
        return evaluate_link(gap, self._calibration_dataset, converged=self.converged)

    @cached_property
    def descriptives(self) -> Descriptives:
        """Model-free descriptive statistics of the answers."""
        return Descriptives(self.answers)

    def summary(self) -> pd.DataFrame:
        """Summarise the posterior of the hyperparameters and the population's quantities.

        Compare `gap` and `rank_correlation` with their `_without_link` rows, not with 0. Their
        `note` holds the conclusion, which `summarize_link` gives in full.

        Returns
        -------
        pandas.DataFrame
            `quantity`, `mean`, `sd`, `hdi_low`, `hdi_high`, `median`, `paper` and `note`. A `mean`
            that does not exist is infinite.
        """
        table = tables.build_summary_table(self.idata, self.e)
        is_tested = table["quantity"].isin(["gap", "rank_correlation"]) & (table["note"] == "")
        table.loc[is_tested, "note"] = f"link: {self.link.direction}"
        if self.has_misfit:
            is_consensus = table["quantity"].str.startswith("consensus_") & (table["note"] == "")
            table.loc[is_consensus, "note"] = "not interpretable: model misfit"
        return self._add_converged_column(table)

    def summarize_link(self) -> pd.DataFrame:
        """Return the test of a link under each reporting model of `heads`, and under both.

        Returns
        -------
        pandas.DataFrame
            `reporting` (`"exact"`, `"binomial"`, `"both"`), `direction` and `p_value`. Only the
            last row, which is `link`, supports a claim.
        """
        link = self.link
        rows: list[tuple[object, ...]] = [
            (reporting, *test) for reporting, test in link.by_reporting.items()
        ]
        rows.append(("both", link.direction, link.p_value))
        table = pd.DataFrame(rows, columns=["reporting", "direction", "p_value"])
        return self._add_converged_column(table)

    def calibration(self) -> pd.DataFrame:
        """Return the statistics of the surveys simulated with no link.

        Returns
        -------
        pandas.DataFrame
            A row per `survey`: `gap`, `rank_correlation` and `association` under binomial
            reporting, and `association_exact` under exact reporting. The associations are
            relative to the observed survey's.
        """
        if self._calibration_dataset is None:
            raise DataError("This fit was made with calibration=0. Fit again without it.")
        return self._add_converged_column(self._calibration_dataset.to_dataframe().reset_index())

    def predictive_check(self) -> pd.DataFrame:
        """Compare the count of each number of heads and each price with the model's prediction.

        The last rows count those on and above the diagonal, and the prices on every fifth step.

        Returns
        -------
        pandas.DataFrame
            `check`, `value`, `observed`, `expected`, `sd`, `p_value`, and the central 95% of
            replicated surveys in `low` and `high`.
        """
        return self._add_converged_column(self._predictive_table)

    def people(self) -> pd.DataFrame:
        """Estimate each person's belief, price and risk aversion.

        Returns
        -------
        pandas.DataFrame
            The answers, the medians `pi`, `p` and `z`, and 95% HDIs in `pi_low`, `pi_high`, etc.
        """
        rng = self.settings.create_generator("people")
        return self._add_converged_column(
            tables.build_people_table(self.answers, self._parameter_draws, rng)
        )

    def person_draws(self, rows: Sequence[int] | None = None) -> xr.Dataset:
        """Draw `pi`, `p` and `z` exactly, once for each draw of the hyperparameters.

        Parameters
        ----------
        rows
            Indices into `answers.frame`; by default all.

        Returns
        -------
        xarray.Dataset
            `pi`, `p` and `z`, with the dimensions `chain`, `draw` and `row`.
        """
        all_rows = np.arange(len(self.answers))
        selected_rows = all_rows if rows is None else np.atleast_1d(np.asarray(rows))
        if (
            selected_rows.dtype.kind not in "iu"
            or not selected_rows.size
            or not np.isin(selected_rows, all_rows).all()
        ):
            raise DataError(f"rows must be whole numbers from 0 to {all_rows[-1]}.")
        if len(selected_rows) > (max_rows := _MAX_PERSON_DRAWS // len(self._parameter_draws)):
            raise DataError(
                f"rows selects {len(selected_rows):,} people; the limit is {max_rows:,}."
            )
        # Rows requested in separate calls must not share random numbers.
        stream = cast(np.random.PCG64, self.settings.create_generator("person draws").bit_generator)
        cells, rng = (
            self.answers.cells[selected_rows],
            np.random.Generator(stream.jumped(int(selected_rows[0]))),
        )
        draws = tables.draw_latent_values(self._parameter_draws, cells, self.answers.tosses, rng)
        coords = {dim: self._posterior_dataset[dim].to_numpy() for dim in ("chain", "draw")}
        coords["row"] = selected_rows
        shape = [len(labels) for labels in coords.values()]
        variables = {name: (list(coords), x.reshape(shape)) for name, x in draws.items()}
        return xr.Dataset(variables, coords, self._posterior_dataset.attrs)

    def importance_sampling(self, *, draws: int = importance.DRAWS) -> pd.DataFrame:
        """Estimate the posterior means of I3 and I4 by the paper's importance sampler.

        Parameters
        ----------
        draws
            The number of importance draws.

        Returns
        -------
        pandas.DataFrame
            `quantity`, `estimate` and `monte_carlo_error`, for I3, I4 and their ratio.
        """
        if self.e is None:
            raise DataError("I3 and I4 have no posterior mean when e is estimated. Fix e.")
        rng = self.settings.create_generator("importance")
        return self._add_converged_column(
            importance.estimate_by_importance_sampling(self._parameter_draws, draws, rng)
        )

    def simulate(
        self, *, people: int | None = None, link: bool = True, seed: int | None = None
    ) -> Survey:
        """Simulate a survey of new people from one posterior draw.

        Parameters
        ----------
        people
            The number of answers; by default as many as were fitted.
        link, seed
            As in `SurveyModel.simulate`.

        Returns
        -------
        Survey
        """
        rng, answers = np.random.default_rng(resolve_seed(seed)), self.answers
        people = len(answers) if people is None else people
        draw = self._parameter_draws[rng.integers(len(self._parameter_draws))]
        return simulate_survey(
            draw, people, tosses=answers.tosses, prize=answers.prize, link=link, rng=rng
        )

    def save(self, path: str | os.PathLike[str], *, keep_columns: KeepColumns = False) -> None:
        """Write the fit to one netCDF file, with only the columns of the data that it uses.

        Parameters
        ----------
        path
            The file to write. If writing fails, an existing file is left unchanged.
        keep_columns
            Columns to store besides `person`, `heads`, `price`, `income` and `risk_class`, or True
            for all.
        """
        answers = select_stored_answers(self.answers, keep_columns)
        metadata = {"kind": "survey", "e": self.e, "tosses": answers.tosses, "prize": answers.prize}
        metadata |= serialize_run(self.verdict, self.settings, self.versions)
        write_fit(
            path, SerializedFit(self.idata, answers.frame, metadata | {"data_notes": answers.notes})
        )

    @classmethod
    def from_stored(cls, stored: SerializedFit) -> Self:
        """Rebuild a fit from the contents of a saved file."""
        idata, data, metadata = stored
        answers = Survey(data, metadata["tosses"], metadata["prize"], tuple(metadata["data_notes"]))
        verdict, settings, versions = deserialize_run(metadata)
        add_exact_reporting(idata, answers.counts, settings)
        return cls(metadata["e"], answers, idata, verdict, settings, versions)

    @property
    def heading(self) -> str:
        e = "e estimated" if self.e is None else f"e = {self.e:g}"
        return f"Survey fit to {self.answers} ({e}, {self.settings.method}, seed {self.seed})"

    def __repr__(self) -> str:
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([self.heading, str(self.link), str(self.verdict), *notes])

    @property
    def _posterior_dataset(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @property
    def _calibration_dataset(self) -> xr.Dataset | None:
        return self.idata["calibration"].to_dataset() if "calibration" in self.idata else None

    @property
    def _parameter_draws(self) -> FloatArray:
        return stack_hyperparameters(self._posterior_dataset, self.e).reshape(-1, 5)

    @cached_property
    def _predictive_table(self) -> pd.DataFrame:
        rng = self.settings.create_generator("predictive check")
        return build_predictive_table(self.answers, self._parameter_draws, rng)
