"""Losses that are stored without their sign."""

import re

import numpy as np

from ppl_models.arrays import BoolArray, FloatArray
from ppl_models.data.cells import MISSING, factorize_texts, normalize_column, normalize_column_name
from ppl_models.errors import DataError
from ppl_models.readers.layout import KnownNames, Layout
from ppl_models.readers.layouts.coding import format_literal, quote_text
from ppl_models.readers.layouts.filters import Filter
from ppl_models.readers.table.table import FILE, Table

_LOSS_NAME = re.compile(r"(?<![gb])loss|(?<![a-z])lose(?![a-z])")
_GAIN_OR_LOSS_NAME = re.compile(r"gain|loss|(?<![a-z])win")
_LOSS_LABEL = r"(pure[ _-]?)?(loss(es)?|lose|verlust)([ _-]?(only|frame|domain|trials?))?"
_DOMAIN_NAME = re.compile(r"(.*[._])?(sign|domain|valence|gain_?loss)")
_LOSS_FLAG_NAME = re.compile(r"(is_?)?loss(_?(trial|domain|frame))?")
_FEEDBACK_NAME = re.compile(r"outcome|result|feedback|prev|last")
_FRAMING_NAME = re.compile(r"fram|group|treatment")
_MAX_DOMAIN_COUNT = 6


def apply_signs(table: Table, layout: Layout, payoffs: dict[str, FloatArray]) -> None:
    """Make the losses that `losses` and `loss_rows` declare negative, in `payoffs`."""
    losses = set(map(normalize_column_name, layout.losses or ()))
    rules = {normalize_column_name(name): rule for name, rule in (layout.loss_rows or {}).items()}
    for name, values in payoffs.items():
        key = normalize_column_name(name)
        if key in losses or key in rules:
            is_loss = np.full(len(table), key in losses)
            for column, labels in rules.get(key, {}).items():
                is_loss |= Filter(column, labels, keeps=True).select_rows(table)[0]
                is_unknown = table.factorize(column).match_rows([""]) & (values > 0)
                table.errors.add_rows(is_unknown, f"{column} is blank: the sign is unknown.")
            if (values[is_loss] < 0).any() and (np.isfinite(values) & (values > 0))[is_loss].any():
                table.errors.add(f"{name} is declared as losses, but holds numbers of both signs.")
            payoffs[name] = np.where(is_loss, 0.0 - np.abs(values), values)
        elif layout.losses is None and _LOSS_NAME.search(key) and _is_unsigned(values):
            table.errors.add(
                f"{name} holds no negative number, so it would be read as gains. If these are "
                f'sizes of losses, give losses=["{name}"]; if not, give losses=[].'
            )
    # A DataFrame in the standard layout, such as `Choices.frame`, has signed payoffs by definition.
    if layout.loss_rows is None and (layout.a or layout.b or layout.payoff or FILE in table.cells):
        _refuse_undeclared_domain(table, layout, payoffs)


def validate_sign_arguments(layout: Layout, outcome_columns: list[str]) -> None:
    """Refuse a name in `losses` or `loss_rows` that is not a column of outcomes."""
    answer = layout.has_amounts and str(layout.choice)
    valid = set(map(normalize_column_name, (*outcome_columns, layout.payoff, answer)))
    for argument in ("losses", "loss_rows"):
        for name in getattr(layout, argument) or ():
            if normalize_column_name(name) not in valid:
                raise DataError(f"{argument} names {name}, which is no outcome column of a or b.")


def _is_unsigned(values: FloatArray) -> bool:
    return bool((values > 0).any() and not (values < 0).any())


def _refuse_undeclared_domain(table: Table, layout: Layout, payoffs: dict[str, FloatArray]) -> None:
    unlabelled = (name for name in payoffs if not _GAIN_OR_LOSS_NAME.search(name.lower()))
    unsigned = [name for name in unlabelled if _is_unsigned(payoffs[name])]
    is_answer = KnownNames([*payoffs, str(layout.choice)])
    for column in table.names if unsigned else ():
        if is_answer(column) or not (domain := _find_loss_rows(table, column)):
            continue
        label, is_loss = domain
        names = [name for name in unsigned if (payoffs[name][is_loss] > 0).any()]
        has_losses = any((values[is_loss] < 0).any() for values in payoffs.values())
        if layout.a or layout.b:
            # A frame or a group may describe gains as losses, so only other losses are evidence.
            is_suspect = has_losses or not _FRAMING_NAME.search(column.lower())
        else:  # in the standard layout, one negative payoff shows that all have signs
            is_suspect = not (has_losses or _FRAMING_NAME.search(column.lower()))
        if names and is_suspect:
            rule = f"{{{quote_text(column)}: {format_literal(label)}}}"
            rules = ", ".join(f"{quote_text(name)}: {rule}" for name in names)
            table.errors.add(
                f"{column} is {label!r} in some rows, but no value of {', '.join(names)} is "
                f"negative. If those rows hold the sizes of losses, give loss_rows={{{rules}}}. If "
                "the signs are right as they are, give loss_rows={}."
            )
            return


def _find_loss_rows(table: Table, column: str) -> tuple[str, BoolArray] | None:
    """Return the label and the rows of losses, if `column` looks like a domain column."""
    name, cells = normalize_column_name(column), table.cells[column]
    if _FEEDBACK_NAME.search(name) or len(factorize_texts(cells[:100])[1]) > _MAX_DOMAIN_COUNT:
        return None
    code, texts = table.factorize(column)
    labels = normalize_column(texts[: _MAX_DOMAIN_COUNT + 1])
    distinct, pattern = set(labels) - MISSING, _LOSS_LABEL
    if _DOMAIN_NAME.fullmatch(name) or {"g", "l"} <= distinct <= {"g", "l", "m"}:
        pattern += "|l|-|-1|neg(ative)?"
    elif _LOSS_FLAG_NAME.fullmatch(name) and distinct <= {"0", "1"}:
        pattern = "1"
    matches = np.flatnonzero(labels.str.fullmatch(pattern))
    if len(texts) > _MAX_DOMAIN_COUNT or not len(matches):
        return None
    return texts[matches[0]], np.isin(code, matches)
