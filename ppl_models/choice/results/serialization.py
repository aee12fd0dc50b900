"""The fields of a choice fit, and their saved form."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import xarray as xr

from ppl_models.choice.model.specification import Specification
from ppl_models.data.choices import Choices, get_lottery_columns, get_response_columns
from ppl_models.inference.base_fit import BaseFit
from ppl_models.inference.convergence import Verdict
from ppl_models.inference.settings import Settings
from ppl_models.inference.storage import SerializedFit, deserialize_run, serialize_run, write_fit
from ppl_models.inference.stored_data import KeepColumns, select_stored_data
from ppl_models.readers.layout import STANDARD_NAMES
from ppl_models.theories.base import Theory


@dataclass(frozen=True, eq=False, repr=False)
class StorableChoiceFit(BaseFit):
    """The base class of `ChoiceResult`, which documents the fields."""

    spec: Specification
    choices: Choices
    idata: xr.DataTree
    verdict: Verdict
    settings: Settings
    versions: dict[str, str]

    def save(self, path: str | os.PathLike[str], *, keep_columns: KeepColumns = False) -> None:
        """Write the fit to one netCDF file, with only the columns of the data that it uses.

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
        frame, notes = select_stored_data(
            self.choices.frame, self.choices.notes, self.list_used_columns(), keep_columns
        )
        metadata = {
            "kind": "choice",
            "specification": self.spec.to_dict(),
            **serialize_run(self.verdict, self.settings, self.versions),
            "data_notes": notes,
            "citation": self.choices.citation,
        }
        write_fit(path, SerializedFit(self.idata, frame, metadata))

    def list_used_columns(self) -> list[str]:
        """Return the columns that the model, the analyses and the report read."""
        frame = self.choices.frame
        columns = [
            *STANDARD_NAMES,
            *get_lottery_columns(frame),
            *get_response_columns(frame, with_answers=True),
            *self.spec.list_trial_columns(frame),
        ]
        columns += [name for formula in self.spec.formulas.values() for name in formula.columns]
        if "true_theory" in frame:  # simulated data, which the report labels as such
            prefixes = tuple(f"true_{theory}_" for theory in frame["true_theory"].unique())
            columns += [
                "true_theory",
                *(name for name in frame.columns if name.startswith(prefixes)),
            ]
        return columns

    @classmethod
    def from_stored(cls, stored: SerializedFit, theories: Sequence[Theory]) -> Self:
        """The inverse of `save`, for `load`."""
        idata, data, metadata = stored
        spec = Specification.from_dict(metadata["specification"], data, theories)
        choices = Choices(data, tuple(metadata["data_notes"]), metadata["citation"])
        return cls(spec, choices, idata, *deserialize_run(metadata))
