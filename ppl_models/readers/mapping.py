"""Arguments, or the same in a TOML file, as a checked `Layout`."""

import difflib
import inspect
import os
import re
import tomllib
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ppl_models.data.examples import STANDARD_TASKS, holt_laury, is_holt_laury
from ppl_models.data.tasks import INDIFFERENT, MAX_RATING_LEVELS, OPTION_NAMES
from ppl_models.errors import DataError, require_one_of
from ppl_models.readers.files.input_file import InputFile, decode_text
from ppl_models.readers.layout import DERIVED_FIELDS, REST, Layout, SideTable

type MappingSource = str | os.PathLike[str] | Mapping[str, Any] | None

_NAME_LISTS = ("sheet", "names", "person", "problem", "trial", "losses", "key", "on")
_SIDE_TABLES = ("lotteries", "people", "answers")
# The valid form of an argument, by a pattern of its name.
_USAGE_HINTS = {
    "a|b|more_options": 'Give an option as [["high", "p"], ["low", "rest"]], or a sure amount.',
    "where|exclude|swapped|final": "Give columns with values, as {'group': [1, 2]}.",
    "loss_rows": "Give outcome columns with their rows, as {'sure': {'type': 'loss'}}.",
    "decimal": 'It is "." or ",".',
    "duplicates": 'It is "keep" or "drop".',
    "(sampled_)?codes": "Give them as {'a': 1, 'b': 2}.",
    "people_in": 'It is "rows" or "columns".',
    "price_list": 'It is "first a", "first b", "last a", "last b" or "rows".',
    "budget": "It needs two columns each in amounts and maxima, and a probability.",
}
# For each way of recording answers, the arguments that it cannot be combined with.
_CONFLICTS = {
    "option": "b c choice swapped payoff price_list ratings certainty_equivalent budget",
    "payoff": "c states price_list ratings certainty_equivalent budget",
    "price_list": "c ratings certainty_equivalent budget",
    "ratings": "c codes certainty_equivalent budget",
    "certainty_equivalent": "b c choice codes swapped budget",
    "budget": "a b c choice codes swapped",
}


def split_mapping(
    source: Any, mapping: MappingSource, arguments: Mapping[str, Any]
) -> dict[str, tuple[Any, Layout]]:
    """Return the source and the layout of each of `tasks`, or else the one pair under "".

    `arguments` override `mapping`. A task's options override both, and its `file` is its source.
    """
    if mapping is None or isinstance(mapping, Mapping):
        options, label = {**(mapping or {}), **arguments}, "The arguments"
    elif isinstance(mapping, str | os.PathLike):
        options, label = _read_mapping(Path(mapping).expanduser()) | dict(arguments), str(mapping)
    else:
        raise DataError(f"mapping must be a TOML file or a dict, not {type(mapping).__name__}.")
    if (tasks := options.pop("tasks", None)) is None:
        return {"": (source, _convert_options(options, label))}
    if not isinstance(tasks, Mapping) or not all(isinstance(t, Mapping) for t in tasks.values()):
        raise DataError('tasks takes the arguments of each task, as {"bomb": {"choice": "boxes"}}.')
    layouts = {}
    for name, task in tasks.items():
        merged = merge_arguments(options, task)
        layouts[name] = merged.pop("file", source), _convert_options(merged, f"The task {name}")
    return layouts


def merge_arguments(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with `overrides`. Their filters add to those of `base`."""
    rules = {"where", "exclude"} & base.keys() & overrides.keys()
    return {**base, **overrides} | {rule: {**base[rule], **overrides[rule]} for rule in rules}


def _convert_options(options: Mapping[str, Any], label: str) -> Layout:
    try:
        layout = msgspec.convert(_normalize_arguments(options, Layout), Layout)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`$.", "`").replace("`array`", "a list")
        hints = (_USAGE_HINTS[n] for n in _USAGE_HINTS if re.search(rf"at `({n})\b", reason))
        raise DataError(f"{label} cannot be used: {reason}. {next(hints, '')}".strip()) from None
    _check_combination(layout)
    if layout.certainty_equivalent:
        return msgspec.structs.replace(layout, choice=layout.certainty_equivalent)
    if budget := layout.budget:  # a and b are the ends of the line
        (max1, max2), p = budget.maxima, budget.probability
        ends: dict[str, Any] = {"a": [(0.0, p), (max2, REST)], "b": [(max1, p), (0.0, REST)]}
        return msgspec.structs.replace(layout, choice=budget.amounts[0], **ends)
    if layout.chosen:  # with a row per option, `a` describes every option
        return msgspec.structs.replace(layout, choice=layout.chosen, b=layout.a)
    return layout


def _read_mapping(path: Path) -> dict[str, Any]:
    try:
        options = tomllib.loads(decode_text(path, InputFile(path).read_bytes()))
    except tomllib.TOMLDecodeError as error:
        raise DataError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, and 'single' ones "
            "if it holds a backslash."
        ) from error
    if unfilled := [option for option, value in options.items() if "'?'" in repr(value)]:
        raise DataError(f'{path} still has a "?" in {", ".join(unfilled)}. Fill in each.')
    if isinstance(tasks := options.get("tasks"), dict):
        options["tasks"] = {name: _resolve_paths(task, path.parent) for name, task in tasks.items()}
    return _resolve_paths(options, path.parent)


def _resolve_paths(node: Any, directory: Path) -> Any:
    """Make the paths in a mapping file, a task or a side table relative to `directory`."""
    if isinstance(node, dict):
        keys = node.keys() & {"file", *_SIDE_TABLES}
        return node | {key: _resolve_paths(node[key], directory) for key in keys}
    if isinstance(node, list):
        return [_resolve_paths(element, directory) for element in node]
    is_path = isinstance(node, str) and node not in STANDARD_TASKS
    return directory / Path(node).expanduser() if is_path else node


def _as_list(value: Any) -> list[Any]:
    many = isinstance(value, list | tuple | set | range | np.ndarray | pd.Index | pd.Series)
    items = list(value) if many else [value]
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def _build_standard_task(side: Mapping[str, Any]) -> tuple[Mapping[str, Any], dict[str, Any]]:
    """Split the options of a table of lotteries into the ordinary ones and a standard task's.

    The task is `file`, or `task` beside its stakes, as in `{"task": "bomb", "boxes": 25}`.
    """
    file = side.get("file")
    if isinstance(file, pd.DataFrame) and _is_holt_laury_list(file):
        return side, {"is_holt_laury": True}
    if "task" not in side and not (isinstance(file, str) and file in STANDARD_TASKS):
        return side, {}
    name = require_one_of("task", side.get("task", file), STANDARD_TASKS)
    signature = inspect.signature(STANDARD_TASKS[name])
    stakes = {key: value for key, value in side.items() if key in signature.parameters}
    try:
        signature.bind(**stakes)
    except TypeError as error:
        example = "".join(f', "{key}": ...' for key in list(signature.parameters)[:3])
        raise DataError(
            f'{name} needs its stakes: lotteries={{"task": "{name}"{example}}}.'
        ) from error
    others = {key: value for key, value in side.items() if key not in (*stakes, "task")}
    return others, {"file": STANDARD_TASKS[name](**stakes), "is_holt_laury": name == "holt-laury"}


def _is_holt_laury_list(frame: pd.DataFrame) -> bool:
    """Return whether `frame` has Holt and Laury's rows, with their order, ids and columns."""
    expected, order = holt_laury(), ["problem", "a_p1"]
    is_unchanged = frame.dtypes.equals(expected.dtypes) and frame[order].equals(expected[order])
    return is_unchanged and is_holt_laury(frame)


def _normalize_arguments(
    options: Mapping[str, Any], kind: type[Layout | SideTable]
) -> dict[str, Any]:
    """With every shorthand in its full form, such as one name as a list of one."""
    normalized: dict[str, Any] = {}
    names = [name for name in kind.__struct_fields__ if name not in DERIVED_FIELDS]
    if kind is Layout:
        normalized["names_problem"] = options.get("problem") is not None
        menu = list(takewhile(lambda name: options.get(name) is not None, OPTION_NAMES[2:]))
        normalized["more_options"] = {
            name: _normalize_argument("a", options[name]) for name in menu
        }
        options = {option: value for option, value in options.items() if option not in menu}
    for option, value in options.items():
        if option not in names:
            close = difflib.get_close_matches(str(option), names, n=1)
            hint = f"Did you mean {close[0]}? " if close else ""
            raise DataError(
                f"{option!r} is not an option here. {hint}They are: {', '.join(names)}."
            )
        if value is not None:
            normalized[option] = _normalize_argument(option, value)
    return normalized


def _normalize_argument(option: str, value: Any) -> Any:
    is_matrix = option in ("choice", "certainty_equivalent") and not isinstance(value, str)
    if option in _NAME_LISTS or is_matrix:
        return [str(name) if isinstance(name, int) else name for name in _as_list(value)]
    if option in ("missing", "never", "ratings"):
        return _as_list(value)
    if option == "budget" and isinstance(value, Mapping):
        return {key: _normalize_argument("", item) for key, item in value.items()}
    if option in _SIDE_TABLES:
        sides = (side if isinstance(side, Mapping) else {"file": side} for side in _as_list(value))
        return [_normalize_arguments(s, SideTable) | t for s, t in map(_build_standard_task, sides)]
    if option in ("a", "b"):
        if isinstance(value, list | tuple):
            return [_as_list(pair) for pair in value]
        return [[*_as_list(value), 1]]
    if isinstance(value, Mapping) and option != "file":
        if option == "loss_rows":
            return {str(name): _normalize_argument("where", rule) for name, rule in value.items()}
        if option.endswith("codes"):
            return _group_codes_by_option(value)
        return {str(name): _as_list(values) for name, values in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def _group_codes_by_option(codes: Mapping[Any, Any]) -> dict[str, list[Any]]:
    """Codes as `{"a": [1], "b": [2]}`, also from `{1: "a", 2: "b"}`."""
    options = {str(option).lower() for option in codes.values()}
    is_inverted = options <= {*OPTION_NAMES, INDIFFERENT} and not options.isdisjoint("ab")
    if is_inverted and not {str(key).lower() for key in codes} >= {"a", "b"}:
        return {o: _as_list([c for c in codes if codes[c].lower() == o]) for o in sorted(options)}
    return {str(option).lower(): _as_list(values) for option, values in codes.items()}


def _check_combination(layout: Layout) -> None:
    """Refuse an option that would otherwise be ignored."""
    values = msgspec.structs.asdict(layout) | layout.options | {"choice": layout.choice != "choice"}
    for name, conflicts in _CONFLICTS.items():
        if values[name] and (extra := [other for other in conflicts.split() if values.get(other)]):
            raise DataError(f"With {name}, leave out {', '.join(extra)}.")
    is_log = any(map(values.get, ("sampled", "sampled_codes", "draw", "final", "recency")))
    options, all_codes = layout.options.values(), (layout.codes, layout.sampled_codes)
    constants = [t for pairs in options for pair in pairs for t in pair if not isinstance(t, str)]
    has_both, has_switch_points = layout.a and layout.b, layout.has_switch_points
    for is_invalid, message in (
        (is_log and not layout.payoff, "A sampling log needs payoff, the column of what was seen."),
        (layout.payoff and has_both, "A sampling log replaces a or b: give at most one."),
        (
            (layout.option or layout.chosen) and not (layout.option and layout.chosen and layout.a),
            "A table with a row per option needs option, chosen, and the row's lottery in a.",
        ),
        (layout.more_options and not has_both, "With the option c, give a and b too."),
        (
            layout.ratings and not 3 <= len(layout.ratings) <= MAX_RATING_LEVELS,
            f"ratings lists 3 to {MAX_RATING_LEVELS} answers, from the surest b to the surest a.",
        ),
        (layout.price_list is True, 'price_list says what the answers are, as "last a" or "rows".'),
        (layout.count is True, "count is the name of a column, or False."),
        (
            any(side.variable or side.value for side in (*layout.lotteries, *layout.answers))
            or any(bool(side.variable) != bool(side.value) for side in layout.people),
            "variable and value go together, in people.",
        ),
        (has_switch_points and not layout.lotteries, "price_list needs its rows in lotteries."),
        (layout.never and not has_switch_points, "never needs price_list."),
        (
            has_switch_points and (layout.codes or layout.swapped),
            "price_list says which option comes first, so leave out codes and swapped.",
        ),
        (not np.isfinite(constants).all(), "The numbers in a and b must be finite."),
        (len(layout.swapped) > 1, "swapped names one column."),
        (len(layout.final or ()) > 1, "final names one column."),
        (
            any(codes and not (codes.get("a") and codes.get("b")) for codes in all_codes),
            "Give the codes of both options, as in codes={'a': 1, 'b': 2}.",
        ),
        (
            any(sum(p == REST for _, p in option) > 1 for option in options),
            'Only one probability of an option can be "rest".',
        ),
    ):
        if is_invalid:
            raise DataError(message)
