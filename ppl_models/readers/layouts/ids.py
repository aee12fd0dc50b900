"""Each row's person id, from one or more columns or from its file name."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from ppl_models.arrays import BoolArray, IntArray
from ppl_models.data.cells import (
    expand_codes,
    factorize_texts,
    format_quoted_list,
    normalize_column,
)
from ppl_models.data.groups import group_rows
from ppl_models.errors import DataError, format_truncated_list
from ppl_models.readers.layout import Layout
from ppl_models.readers.table.table import FILE, PART, PATH, Table, make_internal_column_name

PERSON = make_internal_column_name("person")
_SUMMARY_LABEL = re.compile(r"((grand )?total|sum|mean|average|median):?", re.IGNORECASE)


def factorize_ids(table: Table, columns: Sequence[pd.Series]) -> tuple[IntArray, pd.Series]:
    """Each row's position among the ids, and these: `Est/7` from two columns, or blank."""
    parts = [factorize_texts(column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    code, first = group_rows([code for code, _ in parts])
    texts = [expand_codes(values, part[first]) for part, values in parts]
    ids = reduce(lambda left, right: left + "/" + right, texts)
    if len(clashes := ids[ids.duplicated()]):
        raise DataError(
            f"{table.label}: different rows give the id {clashes.iloc[0]!r}. Remove the /."
        )
    blank = np.any([text == "" for text in texts], axis=0)
    merged, ids = factorize_texts(ids.mask(blank, ""))
    return merged[code], ids


def factorize_people(table: Table, layout: Layout) -> tuple[IntArray, pd.Series]:
    columns = [table.get_column(name) for name in layout.person_columns]
    if layout.person_from_file:
        columns.insert(0, _extract_file_ids(table, layout.person_from_file))
    return factorize_ids(table, columns)


def add_person_column(table: Table, layout: Layout) -> Table:
    """Add each row's id as the column `PERSON`."""
    code, ids = factorize_people(table, layout)
    if PART in table.cells and not (layout.same_people or layout.person_from_file):
        _refuse_shared_ids(table, layout, code, ids)
    return table.assign({PERSON: pd.Categorical.from_codes(code, pd.Index(ids))})


def validate_people(table: Table) -> Table:
    """Report ids that cannot be a person's, and note those that differ only in spelling."""
    (code, ids), errors = table.factorize(PERSON), table.errors
    patterns = ("", r"(?s).*\n.*", r"#[A-Z/0]+[!?]")
    is_blank, is_multiline, is_error = (ids.str.fullmatch(p).to_numpy()[code] for p in patterns)
    errors.add_rows(is_blank, "person is blank.")
    errors.add_rows(is_multiline, "person runs over several lines. Is a quote left open?")
    errors.add_rows(is_error, lambda i: f"person is the error {ids[code[i]]}.")
    if _SUMMARY_LABEL.fullmatch(last_id := ids[code[-1]]):
        message = f"person is {last_id!r}, the label of a summary row. Leave it out with exclude."
        errors.add_rows(code == code[-1], message)
    all_ids = table.cells[PERSON].cat.categories  # with those of dropped rows
    for name in all_ids[~all_ids.str.isascii()]:
        if (garbled := name.encode().decode("cp1252", "replace")) in all_ids:
            errors.add(
                f"the ids {name!r} and {garbled!r} are one name in two encodings. Save all rows "
                "as UTF-8, and leave out encoding."
            )
    if similar := format_quoted_list(ids[normalize_column(ids).duplicated(keep=False)]):
        return table.add_notes(f"Ids that look alike count as different people: {similar}.")
    return table


def format_counts_by_person(table: Table, rows: BoolArray) -> str:
    """As `3 (ann: 2, bob: 1)`."""
    counts = table.cells[PERSON][rows].value_counts()[:11]
    entries = [f"{person or '(blank)'}: {count}" for person, count in counts.items() if count]
    return f"{rows.sum():,} ({format_truncated_list(entries, 10)})"


def _extract_file_ids(table: Table, rule: bool | str) -> pd.Series:
    if PATH not in table.cells:
        raise DataError("person_from_file needs files, and a DataFrame has no name.")
    if not isinstance(rule, str):
        return table.cells[FILE]
    try:
        pattern = re.compile(rule)
    except re.error as error:
        raise DataError(f"person_from_file is not a regular expression: {error}.") from error
    code, paths = table.factorize(PATH)
    ids = []
    for path in paths:
        # The name first, then each parent directory, then the whole path.
        locations = [*reversed(PurePosixPath(path).parts), path]
        if not (match := next(filter(None, map(pattern.search, locations)), None)):
            raise DataError(f"person_from_file, {rule}, matches nothing in {path}.")
        ids.append("/".join(filter(None, match.groups())) or match[0])
    return expand_codes(pd.Series(ids, dtype="str"), code)


def _refuse_shared_ids(table: Table, layout: Layout, code: IntArray, ids: pd.Series) -> None:
    part, labels = table.factorize(PART)
    first = group_rows([code, part])[1]
    shared = (np.bincount(code[first]) > 1) & (ids != "").to_numpy()
    if shared.any():
        locations = labels[part[first][code[first] == shared.argmax()]].tolist()
        origin = "sheet" if FILE in table.cells and table.cells[FILE].nunique() == 1 else "file"
        raise DataError(
            f"The id {ids[shared.argmax()]!r} is in both {locations[0]} and {locations[1]}. If ids "
            f"start again in each {origin}, give person={[origin, *layout.person_columns]}. If it "
            "is the same person, give same_people=True."
        )


def check_lost_zeros(table: Table, known_people: Iterable[str]) -> None:
    """Refuse a number that was once the id 007: it would pass for another person."""
    if pd.api.types.is_numeric_dtype(table.get_column("person")):
        padded = {str(int(name)): name for name in known_people if re.fullmatch(r"0\d{1,18}", name)}
        code, ids = table.factorize("person")
        table.errors.add_rows(
            ids.isin(padded).to_numpy()[code],
            lambda i: (
                f"person is the number {ids[code[i]]}, which may be the id "
                f"{padded[ids[code[i]]]!r}. Give ids as text: pass the file's path, or read it "
                "with dtype={'person': str}."
            ),
        )
