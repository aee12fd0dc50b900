"""Collect everything that is wrong with a table, for one error."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ppl_models.arrays import BoolArray
from ppl_models.errors import DataError

_MAX_CAUSES_PER_CHECK = 5
_MAX_ROWS_DESCRIBED = 2_000


class RowNames(Protocol):
    def __getitem__(self, position: int, /) -> Any: ...


@dataclass(frozen=True)
class ErrorCollector:
    """Faults of the table `source`, whose rows are known to the user as `rows`.

    A copy made with `dataclasses.replace`, for other rows, adds to the same lists.
    """

    source: str
    rows: RowNames
    _messages: list[tuple[int, str]] = field(default_factory=list)
    _unlisted_counts: list[int] = field(default_factory=list)
    _advice: list[str] = field(default_factory=list)

    def add(self, message: str) -> None:
        """Record a fault of the whole table."""
        self._messages.append((-1, message))

    def raise_with(self, message: str) -> None:
        """Record a fault of the whole table, and raise all faults."""
        self.add(message)
        self.raise_any()

    def add_rows(
        self, is_faulty: BoolArray, describe: str | Callable[[int], str], advice: str = ""
    ) -> None:
        """Record the rows that fail one check. Rows with the same description are one fault."""
        if not (indices := np.flatnonzero(is_faulty).tolist()):
            return
        causes: dict[str, list[int]] = {describe: indices} if isinstance(describe, str) else {}
        if callable(describe):
            for index in indices[:_MAX_ROWS_DESCRIBED]:
                if (cause := describe(index)) in causes or len(causes) < _MAX_CAUSES_PER_CHECK:
                    causes.setdefault(cause, []).append(index)
        for cause, (first, *others) in causes.items():
            count = f" (Also in {len(others):,} more row{'s' * (len(others) > 1)}.)" * bool(others)
            self._messages.append((first, f"row {self.rows[first]}: {cause}{count}"))
        self._unlisted_counts.append(len(indices) - sum(map(len, causes.values())))
        if advice and advice not in self._advice:
            self._advice.append(advice)

    def raise_rows(
        self, is_faulty: BoolArray, describe: str | Callable[[int], str], advice: str = ""
    ) -> None:
        """Call `add_rows`, and raise all faults if there are any."""
        self.add_rows(is_faulty, describe, advice)
        self.raise_any()

    def raise_any(self) -> None:
        if not self._messages:
            return
        messages = sorted(self._messages, key=lambda fault: fault[0])
        lines = list(dict.fromkeys(message for _, message in messages))
        count = f"{len(lines)} fault{'s' * (len(lines) > 1)}"
        if unlisted := sum(self._unlisted_counts):
            count = f"at least {count}"
            lines.append(f"{unlisted:,} more rows fail the same checks.")
        heading = f"{self.source} has {count}:"
        raise DataError("\n".join(["\n  ".join([heading, *lines]), *self._advice]))
