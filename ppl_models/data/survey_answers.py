"""Survey answers: how many heads a person expects, and the most that they would pay to play."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.display.summaries import build_preview, format_notes, render_summary
from ppl_models.errors import DataError, require_count, require_positive

PRICE_STEPS = 100
TOSSES, PRIZE = 10, 10.0
# The value of the column `source` in simulated answers.
SIMULATED = "simulated"
_MAX_TOSSES = 100


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """One answer per person, as `read_survey` returns them.

    Attributes
    ----------
    tosses, prize
        The game: a coin is tossed `tosses` times, and each head pays `prize`.
    notes
        Descriptions of the rows that `read_survey` dropped or adjusted.
    """

    _frame: pd.DataFrame
    tosses: int = TOSSES
    prize: float = PRIZE
    notes: tuple[str, ...] = ()

    @property
    def frame(self) -> pd.DataFrame:
        """A copy of the table, with prices as given and the rows in the order given."""
        return self._frame.copy(deep=False)

    @cached_property
    def heads(self) -> IntArray:
        return self._frame["heads"].to_numpy(dtype=np.int64)

    @cached_property
    def exact_steps(self) -> FloatArray:
        """Prices in hundredths of the game's maximum payoff."""
        return convert_to_steps(self._frame["price"].to_numpy(), self.tosses * self.prize)

    @cached_property
    def steps(self) -> IntArray:
        """Prices rounded to whole steps, with ties to even so that rounding is unbiased."""
        return np.rint(self.exact_steps).astype(np.int64)

    @cached_property
    def cells(self) -> IntArray:
        """Each answer's index in the flattened `counts`."""
        return self.heads * (PRICE_STEPS + 1) + self.steps

    @cached_property
    def counts(self) -> IntArray:
        """The count of each answer, as `(heads, price step)`."""
        shape = (self.tosses + 1, PRICE_STEPS + 1)
        return np.bincount(self.cells, minlength=math.prod(shape)).reshape(shape)

    def __len__(self) -> int:
        return len(self._frame)

    def _repr_html_(self) -> str:
        return render_summary(str(self), *build_preview(self._frame), *format_notes(self.notes))

    def __repr__(self) -> str:
        game = f"{self.tosses} toss{'es' * (self.tosses > 1)} at {self.prize:g} a head"
        kind = f"{SIMULATED} answer" if is_simulated(self._frame) else "answer"
        return f"{len(self):,} {kind}{'s' * (len(self) > 1)} on {game}"


def validate_game(tosses: int, prize: float) -> tuple[int, float]:
    if require_count("tosses", tosses) > _MAX_TOSSES:
        raise DataError(f"tosses must be at most {_MAX_TOSSES}, not {tosses}.")
    require_positive(**{"prize, what one head pays,": prize})
    return int(tosses), float(prize)


def convert_to_steps(prices: FloatArray, max_price: float) -> FloatArray:
    # Without the rounding, a change of currency could move a price across a half step.
    return np.round(prices * (PRICE_STEPS / max_price), 9)


def is_simulated(frame: pd.DataFrame) -> bool:
    """Return whether every answer in `frame` is marked as simulated."""
    return "source" in frame and bool(frame["source"].isin([SIMULATED]).all())


def compute_step_size(survey: Survey) -> float:
    """Return the money amount of one price step."""
    return survey.tosses * survey.prize / PRICE_STEPS
