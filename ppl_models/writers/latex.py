"""Tables for `\\input` in a LaTeX document."""

import re

from pylatexenc.latexencode import RULE_REGEX, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from ppl_models.writers.cells import TablesByTitle
from ppl_models.writers.panels import (
    MAX_TEXT_WIDTH,
    Number,
    Panel,
    build_panels,
    collapse_whitespace,
    iterate_header_spans,
    iterate_rows,
)

_MAX_ROWS_PER_PAGE = 35
_RULES = {
    r'"': r"\\UseTextSymbol{T1}{\\textquotedbl}",
    r"'": r"{\\textquotesingle}",
    r"`": r"{\\textasciigrave}",
    r"\|": r"{\\textbar}",
    r"[\[\]*]": r"{\g<0>}",  # at the start of a row, they would be options of \\
    r"[-,](?=[-,])": r"\g<0>{}",  # ligatures
    # pdfLaTeX reads Latin letters by itself, and the macros for other scripts need packages.
    r"[^\x00-\x7f\u0391-\u03c9\u2212\u221e\u2248\u2260\u2264\u2265]": r"\g<0>",
}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[
        UnicodeToLatexConversionRule(RULE_REGEX, [(re.compile(k), v) for k, v in _RULES.items()]),
        "defaults",
    ],
    unknown_char_warning=False,
)


def encode_latex(tables: TablesByTitle, digits: int) -> bytes:
    """Return a float per titled table, or a bare `tabular` for a single untitled one."""
    parts: list[str] = []
    for title, table in tables.items():
        panels, caption = build_panels(table, digits), _escape_text(collapse_whitespace(title))
        if len(table) * len(panels) > _MAX_ROWS_PER_PAGE:
            if parts and parts[-1].endswith(r"\end{table}"):
                parts.append(r"\clearpage")  # flush pending floats, to keep the order
            parts += [
                _format_longtable(panel, "" if k else caption) for k, panel in enumerate(panels)
            ]
            continue
        body = "\n\n\\medskip\n".join(map(_format_tabular, panels))
        floating = f"\\begin{{table}}[htbp]\n\\centering\n\\caption{{{caption}}}\n{body}\n"
        parts.append(floating + r"\end{table}" if title else body)
    return "\n\n".join([r"% Needs \usepackage{booktabs,longtable}", *parts]).encode() + b"\n"


def _format_tabular(panel: Panel) -> str:
    return "\\noindent" + _format_environment(
        "tabular", panel, [*_format_header(panel), *_format_body(panel)]
    )


def _format_longtable(panel: Panel, caption: str) -> str:
    first = (
        [rf"\caption{{{caption}}} \\", *_format_header(panel), r"\endfirsthead"] if caption else []
    )
    table = _format_environment(
        "longtable", panel, [*first, *_format_header(panel), r"\endhead", *_format_body(panel)]
    )
    # A longtable increments the table counter even without a caption.
    return table if caption else table + r"\addtocounter{table}{-1}"


def _format_environment(name: str, panel: Panel, lines: list[str]) -> str:
    alignment = "".join("r" if column.is_numeric else "l" for column in panel)
    opening = rf"{{\footnotesize\begin{{{name}}}{{@{{}}{alignment}@{{}}}}"
    return "\n".join([opening, *lines, r"\bottomrule", rf"\end{{{name}}}}}"])


def _format_header(panel: Panel) -> list[str]:
    lines = [r"\toprule"]
    for spans in iterate_header_spans(panel):
        lines.append(
            _format_row([rf"\multicolumn{{{n}}}{{c}}{{{_escape_text(text)}}}" for text, n in spans])
        )
    return [*lines, _format_row([_format_cell(column.header[-1]) for column in panel]), r"\midrule"]


def _format_body(panel: Panel) -> list[str]:
    return [_format_row([_format_cell(cell) for cell in row]) for row in iterate_rows(panel)]


def _format_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _format_cell(cell: str | Number) -> str:
    if isinstance(cell, Number):
        power = rf" \times 10^{{{cell.exponent}}}" if cell.exponent else ""
        return "$" + cell.digits.replace("inf", r"\infty") + power + "$"
    if len(cell) > MAX_TEXT_WIDTH and " " in cell:
        return rf"\parbox[t]{{{MAX_TEXT_WIDTH}ex}}{{\raggedright {_escape_text(cell)}\strut}}"
    return _escape_text(cell)


def _escape_text(text: str) -> str:
    return str(_ENCODER.unicode_to_latex(text))
