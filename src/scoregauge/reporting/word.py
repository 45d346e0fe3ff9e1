"""Rendering the document model as a Word file."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import docx
import numpy as np
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor
from matplotlib import font_manager
from PIL import ImageFont

from scoregauge.core.version import VERSION
from scoregauge.reporting.page import ReportFigure, ReportTable, Section
from scoregauge.reporting.style import FIGURE_DPI

_TEXT_WIDTH_INCHES = 6.5
_MAX_UNBROKEN_WIDTH_INCHES = 1.4
_MAX_HEADING_WIDTH_INCHES = 1.0
_CELL_MARGIN_TWIPS = 60
_TABLE_FONT_POINTS = 8
_MAX_UNBROKEN_ROW_COUNT = 30
_INVALID_XML_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_word_document(title: str, sections: Sequence[Section], path: Path) -> None:
    """Write `sections` with named styles. Text goes into plain runs, never into fields."""
    document = docx.Document()
    _configure_document(document, title)
    document.add_paragraph(_sanitize_text(title), "Title")
    for section in sections:
        document.add_heading(_sanitize_text(section.heading), section.level)
        for part in section.parts:
            if isinstance(part, ReportTable):
                _add_table(document, part)
            elif isinstance(part, ReportFigure):
                _add_figure(document, part)
            else:
                document.add_paragraph(_sanitize_text(part))
    document.save(str(path))


def _sanitize_text(text: str) -> str:
    return _INVALID_XML_PATTERN.sub("\ufffd", text)


def _create_element(tag: str, **attributes: str) -> Any:
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})


def _configure_document(document: Document, title: str) -> None:
    properties = document.core_properties
    properties.title, properties.author = _sanitize_text(title)[:255], ""
    properties.comments = f"Made with scoregauge {VERSION}."
    page = document.sections[0]
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Inches(1)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(_create_element("fldSimple", instr="PAGE"))

    styles: Any = document.styles
    styles["Normal"].font.name, styles["Normal"].font.size = "Arial", Pt(10)
    styles["Caption"].font.bold, styles["Caption"].font.size = False, Pt(9)
    styles["Caption"].font.color.rgb = RGBColor(0, 0, 0)
    styles["Caption"].paragraph_format.space_before = Pt(8)
    styles["Caption"].paragraph_format.space_after = Pt(4)
    for name, space_before, space_after in (
        ("Table Text", 1, 1),
        ("Table Number", 1, 1),
        ("Table Note", 3, 10),
    ):
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = styles["Normal"], Pt(_TABLE_FONT_POINTS)
        style.paragraph_format.line_spacing = 1
        style.paragraph_format.space_before = Pt(space_before)
        style.paragraph_format.space_after = Pt(space_after)
    styles["Title"].font.size = Pt(20)
    styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT


def _add_caption(document: Document, part: ReportTable | ReportFigure) -> Any:
    paragraph = document.add_paragraph(style="Caption")
    if part.label:
        paragraph.add_run(_sanitize_text(f"{part.label}. ")).bold = True
    paragraph.add_run(_sanitize_text(part.caption))
    return paragraph


def _add_figure(document: Document, figure: ReportFigure) -> None:
    width = Inches(min(figure.pixel_width / FIGURE_DPI, _TEXT_WIDTH_INCHES))
    picture = document.add_picture(str(figure.png), width=width)
    picture._inline.docPr.set("descr", _sanitize_text(figure.caption))
    picture_format = document.paragraphs[-1].paragraph_format
    picture_format.keep_with_next, picture_format.space_after = True, Pt(0)
    _add_caption(document, figure).paragraph_format.space_after = Pt(12)


def _add_table(document: Document, part: ReportTable) -> None:
    _add_caption(document, part).paragraph_format.keep_with_next = True
    rows, widths = [part.header, *part.rows], _compute_column_widths(part)
    table = document.add_table(rows=0, cols=len(widths))
    table.autofit = False
    margins = _create_element("tblCellMar")
    for edge in ("left", "right"):
        margins.append(_create_element(edge, w=str(_CELL_MARGIN_TWIPS), type="dxa"))
    table._tbl.tblPr.insert_element_before(margins, "w:tblLook")
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Inches(width)
    style_ids = ["TableNumber" if is_number else "TableText" for is_number in part.numeric_flags]
    for row_index, texts in enumerate(rows):
        row = table.add_row()
        is_header, is_last = row_index == 0, row_index == len(rows) - 1
        row._tr.get_or_add_trPr().append(_create_element("cantSplit"))
        if is_header:
            row._tr.get_or_add_trPr().append(_create_element("tblHeader"))
        starts_group = part.key_column_count > 0 and texts[0] != ""
        edges = ["top"] * (is_header or starts_group) + ["bottom"] * (is_header or is_last)
        keeps_with_next = len(rows) <= _MAX_UNBROKEN_ROW_COUNT or row_index < 3 or is_last
        cells = row.cells
        if part.key_column_count and not is_header:  # a long label then wraps beside its rows
            cells[0]._tc.vMerge = "restart" if starts_group or row_index == 1 else "continue"
        for cell, text, style_id in zip(cells, texts, style_ids, strict=True):
            _add_borders(cell, edges)
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style_id  # a lookup by name would take most of the time
            paragraph.paragraph_format.keep_with_next = keeps_with_next or None
            paragraph.add_run(_sanitize_text(text)).bold = is_header or None
    document.add_paragraph(_sanitize_text(part.full_note), "Table Note")


def _add_borders(cell: Any, edges: list[str]) -> None:
    if edges:
        borders = _create_element("tcBorders")
        borders.extend(
            _create_element(edge, val="single", sz="4", color="555555") for edge in edges
        )
        cell._tc.get_or_add_tcPr().append(borders)


def _compute_column_widths(part: ReportTable) -> list[float]:
    """Return widths in inches. Space goes first to whole words, then to cells, then to headings."""
    widths = []
    for heading, *cells in zip(part.header, *part.rows, strict=True):
        words = " ".join(cells).split()
        word_width = max(_measure_texts(heading.split(), "bold"), _measure_texts(words, "normal"))
        word_width = min(word_width, _MAX_UNBROKEN_WIDTH_INCHES)
        cell_width = max(word_width, _measure_texts(cells, "normal"))
        short_cell_width = min(cell_width, _MAX_UNBROKEN_WIDTH_INCHES)
        heading_width = min(_measure_texts([heading], "bold"), _MAX_HEADING_WIDTH_INCHES)
        widths.append([0, word_width, short_cell_width, cell_width, max(cell_width, heading_width)])
    totals = np.sum(widths, axis=0)
    return [float(np.interp(_TEXT_WIDTH_INCHES, totals, column_widths)) for column_widths in widths]


@cache
def _load_font(weight: str) -> ImageFont.FreeTypeFont:
    """DejaVu Sans is wider than Arial, so its widths also hold where Arial is not installed."""
    path = font_manager.findfont(font_manager.FontProperties(family="DejaVu Sans", weight=weight))
    return ImageFont.truetype(str(path), 10 * _TABLE_FONT_POINTS)


def _measure_texts(texts: Sequence[str], weight: str) -> float:
    """Return the width in inches of a cell that holds any of `texts` on one line."""
    lengths = (_load_font(weight).getlength(_sanitize_text(text[:200])) for text in set(texts))
    return max(lengths, default=0) / 720 + 2 * _CELL_MARGIN_TWIPS / 1440 + 0.02
