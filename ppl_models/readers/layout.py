"""How a lab's table maps onto the standard layout."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec

from ppl_models.data.cells import normalize_column_name
from ppl_models.data.tasks import DEFAULT_ALLOCATION_STEPS, MAX_ALLOCATION_STEPS, Task

Value = str | bool | int | float
Term = str | float
Codes = dict[str, list[Value]]
Pairs = list[tuple[Term, Term]]

REST = "rest"
# The fields that reading derives. They are not arguments.
DERIVED_FIELDS = ("more_options", "task", "option_names", "names_problem", "is_holt_laury")
STANDARD_NAMES = ("person", "choice", "problem", "trial")
LOTTERY_LIKE_COLUMN = re.compile(r"[a-z]_[xp]\d+|[ab]_[xp]\d+\.\d+")


class TableOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where in its file a table is, and how it is written."""

    sheet: list[str] = []
    header: bool = True
    names: list[str] = []
    labels: bool = True
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None


class SideTable(TableOptions, frozen=True, kw_only=True):
    """A table whose row with the same `key` as a choice's `on` is added to that choice."""

    file: Any = None
    key: list[str] = []
    on: list[str] = []
    prefix: str = ""
    variable: str | None = None
    value: str | None = None
    is_holt_laury: bool = False


class Budget(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The columns of a choice on a budget line. `probability` is that of the first state."""

    amounts: tuple[str, str]
    maxima: tuple[str, str]
    probability: Term
    steps: Annotated[int, msgspec.Meta(ge=2, le=MAX_ALLOCATION_STEPS)] = DEFAULT_ALLOCATION_STEPS


class Layout(TableOptions, frozen=True, kw_only=True):
    """The arguments of `read_choices`, which describes them."""

    person: list[str] = []
    person_from_file: bool | str = False
    same_people: bool = False
    problem: list[str] = []
    trial: list[str] = []
    where: dict[str, list[Value]] = {}
    exclude: dict[str, list[Value]] = {}
    choice: str | list[str] = "choice"
    codes: Codes = {}
    missing: list[Value] = []
    swapped: dict[str, list[Value]] = {}
    ratings: list[Value] = []
    certainty_equivalent: str | list[str] | None = None
    budget: Budget | None = None
    a: Pairs = []
    b: Pairs = []
    losses: list[str] | None = None
    loss_rows: dict[str, dict[str, list[Value]]] | None = None
    states: bool = False
    out_of: Annotated[float, msgspec.Meta(gt=0)] | None = None
    lotteries: list[SideTable] = []
    people: list[SideTable] = []
    answers: list[SideTable] = []
    option: str | None = None
    chosen: str | None = None
    count: str | bool | None = None
    duplicates: Literal["keep", "drop"] | None = None
    people_in: Literal["rows", "columns"] | None = None
    price_list: Literal["first a", "first b", "last a", "last b", "rows"] | bool | None = None
    never: list[Value] = []
    sampled: str | None = None
    sampled_codes: Codes = {}
    payoff: str | None = None
    draw: str | None = None
    final: dict[str, list[Value]] | None = None
    recency: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    more_options: dict[str, Pairs] = {}
    task: Task = Task()
    names_problem: bool = False
    option_names: tuple[str, ...] = ("a", "b")

    @property
    def has_switch_points(self) -> bool:
        """Whether `choice` holds the row at which a person switched."""
        return bool(self.price_list) and self.price_list != "rows"

    @property
    def has_amounts(self) -> bool:
        """Whether the answers are numbers, and not codes."""
        return self.task.answer_column == self.task.response_type

    @property
    def side_tables(self) -> list[SideTable]:
        return [*self.lotteries, *self.people, *self.answers]

    @property
    def options(self) -> dict[str, Pairs]:
        """The outcomes and probabilities that the arguments give each option, if any."""
        return {"a": self.a, "b": self.b, **self.more_options}

    @property
    def person_columns(self) -> list[str]:
        """The columns that hold a person's id, or the part of it that the file's name does not."""
        return self.person or ["person"] * (not self.person_from_file)

    @property
    def columns(self) -> list[str]:
        """Every column that the arguments name."""
        terms = [t for pairs in self.options.values() for pair in pairs for t in pair if t != REST]
        terms += self.budget.amounts if self.budget else []
        named = [
            *([self.choice] if isinstance(self.choice, str) else self.choice),
            *(*self.person, *self.problem, *self.trial, *terms),
            *(*self.where, *self.exclude, *self.swapped, self.sampled, self.payoff, self.draw),
            *(*(self.final or ()), self.option, self.count),
            *(name for rule in (self.loss_rows or {}).values() for name in rule),
            *(name for side in self.side_tables for name in side.on),
        ]
        return [name for name in dict.fromkeys(named) if isinstance(name, str)]


class KnownNames:
    """Whether a cell is a standard name, one of `names`, or fits one that has a `*`."""

    def __init__(self, names: Iterable[str]) -> None:
        names = list(names)
        self._exact = {*STANDARD_NAMES, *map(normalize_column_name, names)}
        patterns = [compile_name_pattern(name) for name in names if "*" in name and name != "*"]
        self._pattern = re.compile("|".join(p.pattern for p in (LOTTERY_LIKE_COLUMN, *patterns)))

    def __call__(self, cell: str) -> bool:
        normalized = normalize_column_name(cell)
        return normalized in self._exact or bool(self._pattern.fullmatch(normalized))


@lru_cache
def compile_name_pattern(name: str) -> re.Pattern[str]:
    """Matches the names that `name` stands for, and captures the text at each `*`."""
    pieces = [
        re.escape(piece).replace("_", r"[\s_-]+")
        for piece in normalize_column_name(name).split("*")
    ]
    return re.compile("(.+?)".join(pieces), re.IGNORECASE)
