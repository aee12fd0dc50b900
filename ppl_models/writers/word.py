"""Tables in a Word document, ruled as journals print them."""

from copy import deepcopy
from datetime import UTC, datetime
from io import BytesIO
from typing import Any

from docx import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt
from docx.text.paragraph import Paragraph

from ppl_models.writers.cells import TablesByTitle
from ppl_models.writers.panels import (
    Number,
    Panel,
    build_panels,
    collapse_whitespace,
    iterate_header_spans,
    iterate_rows,
)

_STYLE, _POINTS, _POINTS_PER_CHARACTER = "Table text", 9, 5.7
_SYMBOLS = {"-": "\N{MINUS SIGN}", "inf": "\N{INFINITY}"}


def encode_word(tables: TablesByTitle, digits: int) -> bytes:
    document, file = Document(), BytesIO()
    properties, page = document.core_properties, document.sections[0]
    properties.author = properties.comments = ""  # the template names its library
    properties.created = properties.modified = datetime.now(UTC)
    page.left_margin = page.right_margin = Inches(1)
    style: Any = document.styles.add_style(_STYLE, document.styles["Normal"].type)
    style.font.size, style.font.name = Pt(_POINTS), "Times New Roman"
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1.5)
    style.paragraph_format.line_spacing = 1
    for title, table in tables.items():
        if title:
            caption = document.add_paragraph(style=style)
            caption.add_run(collapse_whitespace(title)).bold = True
            caption.paragraph_format.keep_with_next = True
        for panel in build_panels(table, digits):
            _add_panel(document.add_table(0, len(panel)), panel, style.style_id)
            document.add_paragraph()
    document.save(file)
    return file.getvalue()


def _add_panel(table: Any, panel: Panel, style: str) -> None:
    table.autofit = False
    for column, content in zip(table.columns, panel, strict=True):
        column.width = Pt(content.character_width * _POINTS_PER_CHARACTER)
    right, left = WD_ALIGN_PARAGRAPH.RIGHT, WD_ALIGN_PARAGRAPH.LEFT
    alignments = [right if column.is_numeric else left for column in panel]

    rows = []
    for spans in iterate_header_spans(panel):
        rows.append(table.add_row())
        cells, start = rows[-1].cells, 0
        for text, count in spans:
            merged = cells[start].merge(cells[start + count - 1])
            _write_cell(merged, text, WD_ALIGN_PARAGRAPH.CENTER, style)
            start += count
    header_row_count = len(rows) + 1
    rows.append(table.add_row())
    for cell, column, alignment in zip(rows[-1].cells, panel, alignments, strict=True):
        _write_cell(cell, column.header[-1], alignment, style)
    _add_body(table, panel, alignments, style)
    rows = list(table.rows)

    for row in rows[:header_row_count]:  # repeated on every page
        row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    _add_border(rows[0], "top")
    for last in {header_row_count - 1, len(rows) - 1}:
        _add_border(rows[last], "bottom")


def _add_body(table: Any, panel: Panel, alignments: list[Any], style: str) -> None:
    """Copy one row's XML, which is many times faster than building each cell."""
    template_row = table.add_row()
    for cell, alignment in zip(template_row.cells, alignments, strict=True):
        _write_cell(cell, " ", alignment, style)  # a space, so that any text keeps its spaces
    table._tbl.remove(template_row._tr)
    for contents in iterate_rows(panel):
        table._tbl.append(row := deepcopy(template_row._tr))
        for text, content in zip(list(row.iter(qn("w:t"))), contents, strict=True):
            text.text = (
                content if isinstance(content, str) else _format_number_symbols(content.digits)
            )
            if isinstance(content, Number) and content.exponent:
                paragraph = Paragraph(text.getparent().getparent(), table)
                paragraph.add_run("\N{MULTIPLICATION SIGN}10")
                paragraph.add_run(_format_number_symbols(content.exponent)).font.superscript = True


def _write_cell(cell: Any, text: str, alignment: Any, style: str) -> None:
    paragraph = cell.paragraphs[0]
    paragraph._p.style = style  # the public setter searches every style, for every cell
    paragraph.alignment = alignment
    paragraph.add_run(text)


def _format_number_symbols(number: str) -> str:
    for plain, symbol in _SYMBOLS.items():
        number = number.replace(plain, symbol)
    return number


def _add_border(row: Any, side: str) -> None:
    """Add a border as XML, because python-docx has no API for borders."""
    for cell in row._tr.tc_lst:
        properties = cell.get_or_add_tcPr()
        if (borders := properties.find(qn("w:tcBorders"))) is None:
            properties.append(borders := OxmlElement("w:tcBorders"))
        borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))
