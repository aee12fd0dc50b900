"""A first mapping file for a table, from the names of its columns. It never guesses the coding."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

from ppl_models.data.cells import MISSING, factorize_texts, normalize_column_name
from ppl_models.data.choices import OPTIONS
from ppl_models.data.lottery_columns import OPTION_COLUMN, list_option_names
from ppl_models.data.tasks import INDIFFERENT
from ppl_models.errors import format_truncated_list
from ppl_models.readers.files.input_file import SeveralTablesError
from ppl_models.readers.layout import KnownNames, TableOptions
from ppl_models.readers.layouts.coding import format_literal, quote_text
from ppl_models.readers.layouts.response_types import find_labelled_tasks
from ppl_models.readers.sources import TableSource, open_table
from ppl_models.readers.table.table import PART, Table

# For each role, the usual names, from the most specific to the least.
_NAME_PATTERNS = {
    "person": (
        "person",
        r"participant\.code|response_?id",
        r"(id_?)?(sub(j(ect)?)?|part(icipant)?|pp|pid)_?(id|no|nr|number|code)?",
        "prolific_pid|worker_?id|run_id",
        "id",
    ),
    "choice": (
        "choice",
        r".*final_?(choice|decision|response|answer)",
        r".*(choice|decision|response|answer|preference)|dec|(.*\.)?resp|.*\.keys|gamble|accept.*",
    ),
    "problem": (
        r"(player\.)?problem",
        r"(problem|gamble|lottery|item|pair|game)_?(id|lab|no|nr|number)|item",
    ),
    "trial": ("trial", r"trial_?(no|nr|number|index)|(subsession\.)?round(_number)?|period"),
}
_NON_ANSWER_NAME = re.compile(r"time|date|(?<![a-z])rt(?![a-z])|prev|last|corr|pay|paid|order")
_PROBABILITY_NAME = r"p|pr|.*prob(?!lem).*|p_?(win|gain|loss)|chance.*"
_SIDES = {"a": "a|left", "b": "b|right"}
_KINDS = ("x|o|out|outcome|payoff|amount|value", "p|pr|prob|probability")
_MAX_CODE_COUNT = 8
_UNKNOWN = '"?"'


def draft_mapping(source: TableSource) -> str:
    """TOML with a `?` for all that the user must say. Empty if the layout is the standard one."""
    lines = []
    try:
        table = open_table(source, KnownNames([]))
    except SeveralTablesError as error:
        listing = _format_names(error.sheets)
        lines.append(f"sheet = {quote_text(error.sheets[0])}  # or a list, of {listing}")
        table = open_table(source, KnownNames([]), TableOptions(sheet=error.sheets[:1]))
    if table.find("person") and find_labelled_tasks(table) and not lines:
        return ""
    data_like = [n for n in table.names if re.fullmatch(r"[-+.,\d]+( \(\d+\))?|[abAB]", n)]
    if len(data_like) > 0.9 * len(table.names):
        lines += ["header = false  # the first row looks like data", *_MATRIX_LINES, _LOTTERY_TABLE]
    else:
        lines += _draft_column_lines(table)
    if not lines:
        return ""
    introduction = [
        "A draft, guessed from the names of the columns. Check each line and replace each ?.",
        "Save it as mapping.toml, and add --mapping mapping.toml to the command.",
        *textwrap.wrap(f"Columns: {_format_names(table.names, 80)}", 96, subsequent_indent="  "),
    ]
    return "\n".join([*(f"# {line}" for line in introduction), "", *lines, *_OPTIONAL_LINES])


_OPTIONAL_LINES = [
    "",
    "# If they apply:",
    '# where = { condition = ["gain", "loss"] }  # rows to keep; exclude leaves rows out',
    '# loss_rows = { sure = { type = "loss" } }  # rows in which a column holds unsigned losses',
    '# missing = ["timeout"]  # values that mean no answer',
    "# swapped = { flipped = 1 }  # rows in which a and b changed sides",
    '# people = { file = "people.csv", key = "id" }  # covariates',
    '# price_list = "first b"  # if choice is the row at which a person switched',
    '# price_list = "rows"  # if each row of a list has an answer; problem names the list',
    "# ratings = [1, 2, 3, 4]  # in place of codes: from the surest b to the surest a",
    '# certainty_equivalent = "price"  # in place of choice, codes and b',
    '# budget = { amounts = ["x1", "x2"], maxima = ["max1", "max2"], probability = 0.5 }',
    '# sampled = "option"  # in a log of draws, in place of a and b, with:',
    '# payoff = "outcome"',
]
_CODES = f"codes = {{ a = {_UNKNOWN}, b = {_UNKNOWN} }}"
_MATRIX_LINES = [f'people_in = {_UNKNOWN}  # "rows" or "columns"', _CODES]
_LOTTERY_TABLE = 'lotteries = { file = "?", key = "?" }  # a table with one row per problem'


def _format_names(texts: Iterable[str], max_count: int = 12) -> str:
    return format_truncated_list([quote_text(text[:60]) for text in texts], max_count)


def _match_name(names: Sequence[str], *patterns: str) -> str | None:
    """Return the name that matches the first pattern with a match, or "?" if several do."""
    for pattern in patterns:
        if matches := [n for n in names if re.fullmatch(pattern, normalize_column_name(n))]:
            return matches[0] if len(matches) == 1 else "?"
    return None


def _list_values(table: Table, names: Iterable[str]) -> list[str]:
    texts = {text for name in names for text in factorize_texts(table.cells[name])[1][:100]}
    return sorted(text for text in texts if text.lower() not in MISSING)


def _find_answer_column(table: Table) -> tuple[str | None, list[str]]:
    """Return the only candidate for the answer column or pattern, and its values."""
    counts = {name: len(_list_values(table, [name])) for name in table.names}
    names = [n for n in table.names if counts[n] and not _NON_ANSWER_NAME.search(n.lower())]
    coded = [name for name in names if counts[name] <= _MAX_CODE_COUNT]
    shapes = {name: re.sub(r"\d+(?=\D*$)", "*", name) for name in coded if re.search(r"\d", name)}
    families = [shape for shape, count in Counter(shapes.values()).items() if count >= 3]
    singles = [name for name in coded if shapes.get(name) not in families]
    # A key that only continues, such as PsychoPy's welcome.keys, has a single value.
    singles = [n for n in singles if counts[n] > 1 or len(table) < 3 or n.lower() == "choice"]
    if _is_jspsych(table) or table.find("choice"):
        singles = [name for name in names if name.lower() in ("choice", "response")]
    single = _match_name(singles, *_NAME_PATTERNS["choice"])
    family = _match_name(families, r".*(choice|decision|answer).*", r"q\d*_?\*")
    if single and single != "?" and (not family or single.lower() == "choice"):
        return single, _list_values(table, [single])
    if family in families and not single:
        return family, _list_values(table, [name for name in shapes if shapes[name] == family])
    return None, []


def _is_jspsych(table: Table) -> bool:
    return {"trial_type", "trial_index"} <= set(table.names)


def _draft_column_lines(table: Table) -> list[str]:
    lines = []
    person = _match_name(table.names, *_NAME_PATTERNS["person"])
    choice, values = _find_answer_column(table)
    if not (person or choice) and sum(name.isdigit() for name in table.names) > 1:
        return [*_MATRIX_LINES, *_draft_lottery_lines(table.names)]
    if person and person.lower() == "id" and "*" not in (choice or ""):
        person = "?" if table.cells[person].is_unique else person  # it may number the rows
    if not person and PART in table.cells:
        lines.append("person_from_file = true  # or a regular expression, such as 'sub-\\d+'")
    elif "ztree_session" in table.names and PART in table.cells:
        lines.append('person = ["ztree_session", "Subject"]  # Subject restarts in each session')
    elif normalize_column_name(person) != "person":
        lines.append(f"person = {quote_text(person or '?')}  # or a list, if ids start again")
    if _is_jspsych(table) and len(plugins := _list_values(table, ["trial_type"])) > 1:
        lines.append(f'where = {{ trial_type = "?" }}  # the choices, of {_format_names(plugins)}')
    if normalize_column_name(choice) != "choice":
        lines.append(f"choice = {quote_text(choice or '?')}")
    coded = {value.lower() for value in values}
    valid = {*list_option_names(map(normalize_column_name, table.names)), INDIFFERENT}
    if not coded or not (coded <= valid or (not lines and coded >= set(OPTIONS))):
        listing = format_truncated_list([format_literal(value[:60]) for value in values], 12)
        lines.append(f"{_CODES}  # the values are: {listing}")
    lines += _draft_lottery_lines(table.names)
    for role in ("problem", "trial"):
        name = _match_name(table.names, *_NAME_PATTERNS[role])
        if lines and name and normalize_column_name(name) not in (role, "?"):
            lines.append(f"{role} = {quote_text(name)}")
    return lines


def _draft_lottery_lines(names: Sequence[str]) -> list[str]:
    if any(OPTION_COLUMN.fullmatch(normalize_column_name(name)) for name in names):
        return []
    gain, loss = (_match_name(names, f"(potential_?)?{w}(_?amount)?") for w in ("gain", "loss"))
    if gain and loss:
        sure = _match_name(names, "cert(ain)?|sure|safe")
        p, q = (_UNKNOWN, '"rest"') if _match_name(names, _PROBABILITY_NAME) else ("0.5", "0.5")
        return [
            f"a = [[{quote_text(gain)}, {p}], [{quote_text(loss)}, {q}]]  # outcome, probability",
            f"b = {quote_text(sure or '?')}  # a column of sure amounts, or 0 for rejecting",
            f"losses = [{quote_text(loss)}]",
        ]
    options = {option: _draft_pairs(names, side) for option, side in _SIDES.items()}
    if all(options.values()):
        return [f"{option} = [{', '.join(pairs)}]" for option, pairs in options.items()]
    return [
        'a = [["?", "?"], ["?", "rest"]]  # outcome and probability, each a column or a number',
        f"b = {_UNKNOWN}  # a sure amount, or pairs as for a",
        f"# {_LOTTERY_TABLE}",
    ]


def _draft_pairs(names: Sequence[str], side: str) -> list[str]:
    """An option's columns, if they are named like `A_out1`, `pA1` or `x1_left`."""
    pairs = []
    for slot in range(1, 10):
        side_first = rf"(.*[_.])?({side})_?({{0}})_?{slot}"
        kind_first = rf"({{0}})_?(({side})_?{slot}|{slot}_?({side}))"
        x, p = (_match_name(names, side_first.format(k), kind_first.format(k)) for k in _KINDS)
        if x:
            pairs.append(f"[{quote_text(x)}, {quote_text(p or ('rest' if slot > 1 else '?'))}]")
    return pairs
