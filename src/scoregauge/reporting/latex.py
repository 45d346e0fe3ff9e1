"""LaTeX tables that fit the page of the `article` class, with only the booktabs package.

Widths are estimated from Computer Modern's metrics. Headings and long text wrap, and a table that
is still too wide or too long continues in further `table` environments.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from scoregauge.reporting.text_tables import format_table

# In em of \footnotesize, which is 8.5 pt: the text is 345 pt wide, and 550 pt or 57 lines high.
_TEXT_WIDTH = 40.2
_COLUMN_GAP = 8 / 8.5
_PAGE_LINE_COUNT = 52
_MIN_WRAPPED_WIDTH = 7.0
_MAX_WORD_LENGTH = 14
_MAX_KEY_WIDTH = _TEXT_WIDTH / 2

_CHARACTER_WIDTHS = {
    character: width
    for characters, width in {
        "il.,:;'!|[]": 0.28,
        " -fj": 0.34,
        "()rst": 0.4,
        "ceIz": 0.45,
        "0123456789/ago*": 0.5,
        "bdhknpquvxyJS": 0.56,
        "mM%": 0.92,
        "W": 1.03,
    }.items()
    for character in characters
}
_DEFAULT_CHARACTER_WIDTH = 0.78
_MATH_SYMBOLS = {
    "±": r"\pm",
    "−": "-",
    "≤": r"\leq",
    "≥": r"\geq",
    "×": r"\times",
    "²": "^2",
    "<": "<",
    ">": ">",
    "|": "|",
    "ο": "o",
}
_GREEK_SYMBOLS = {
    letter: "\\" + unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
        "\r": " ",
        "–": "--",
        "\N{ZERO WIDTH SPACE}": r"\allowbreak{}",
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        **{symbol: f"${{{code}}}$" for symbol, code in (_MATH_SYMBOLS | _GREEK_SYMBOLS).items()},
    }
)


def _estimate_width(text: str) -> float:
    return sum(_CHARACTER_WIDTHS.get(character, _DEFAULT_CHARACTER_WIDTH) for character in text)


def _allow_breaks(text: str) -> str:
    """Insert a break point into each word that is too long for a narrow column."""
    return re.sub(rf"(\S{{{_MAX_WORD_LENGTH}}})(?=\S{{3}})", "\\1\N{ZERO WIDTH SPACE}", text)


def _split_words(text: str) -> list[str]:
    return _allow_breaks(text).replace("\N{ZERO WIDTH SPACE}", " ").split()


def _wrap_text(text: str, width: float) -> list[str]:
    lines: list[str] = []
    for word in _split_words(text):
        if lines and _estimate_width(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines or [""]


@dataclass
class _Column:
    """A column's text. `width` starts at the least that it needs, and grows if there is space."""

    heading: str
    cells: list[str]
    is_numeric: bool

    def __post_init__(self) -> None:
        distinct_cells = set(self.cells)
        self.cell_width = max(map(_estimate_width, distinct_cells), default=0.0)
        words = [word for text in {self.heading, *distinct_cells} for word in _split_words(text)]
        word_width = max(map(_estimate_width, words), default=0.0)
        self.min_width = max(word_width, min(self.cell_width, _MIN_WRAPPED_WIDTH))
        if self.is_numeric:
            self.min_width = max(self.min_width, min(self.cell_width, _MAX_KEY_WIDTH))
        self.width = self.min_width

    @property
    def is_wrapped(self) -> bool:
        return self.cell_width > self.width + 1e-6

    @property
    def alignment(self) -> str:
        return "r" if self.is_numeric else "l"

    def count_lines(self, row: int) -> int:
        return len(_wrap_text(self.cells[row], self.width)) if self.is_wrapped else 1

    def format_heading(self) -> str:
        lines = [line.translate(_ESCAPES) for line in _wrap_text(self.heading, self.width)]
        if len(lines) == 1:
            return lines[0]
        body = r"\\".join(lines)
        return rf"\begin{{tabular}}[b]{{@{{}}{self.alignment}@{{}}}}{body}\end{{tabular}}"

    def format_cell(self, row: int) -> str:
        text = self.cells[row]
        if self.is_wrapped:
            body = _allow_breaks(text).translate(_ESCAPES)
            return rf"\parbox[t]{{{self.width:.2f}em}}{{\raggedright\strut {body}\strut}}"
        return re.sub(r"^-(?=[\d.])", "−", text).translate(_ESCAPES)


def _sum_widths(columns: Sequence[_Column]) -> float:
    return sum(column.width + _COLUMN_GAP for column in columns)


def _split_columns(columns: list[_Column]) -> Iterator[list[_Column]]:
    """Yield groups of columns that fit the page. Each repeats the leading label columns."""
    keys = columns[:1]
    for column in columns[1:]:
        is_label = not column.is_numeric or not any("." in cell for cell in column.cells)
        if not is_label or _sum_widths([*keys, column]) > _MAX_KEY_WIDTH:
            break
        keys.append(column)
    group = list(keys)
    for column in columns[len(keys) :]:
        if len(group) > len(keys) and _sum_widths([*group, column]) > _TEXT_WIDTH:
            yield group
            group = list(keys)
        group.append(column)
    yield group


def _distribute_width(columns: Sequence[_Column]) -> None:
    """Give the spare width to wrapped cells first, and then to wrapped headings."""
    for column in columns:
        column.width = column.min_width
    cell_widths = [column.cell_width for column in columns]
    heading_widths = [_estimate_width(column.heading) for column in columns]
    for targets in cell_widths, heading_widths:
        deficits = [max(0, target - c.width) for target, c in zip(targets, columns, strict=True)]
        spare_width = max(0, _TEXT_WIDTH - _sum_widths(columns))
        proportion = min(1, spare_width / (sum(deficits) or 1))
        for column, deficit in zip(columns, deficits, strict=True):
            column.width += proportion * deficit


def _split_rows(columns: Sequence[_Column], line_count: float) -> Iterator[range]:
    """Yield ranges of rows that need at most `line_count` lines."""
    row_count, start, used_line_count = len(columns[0].cells), 0, 0.0
    row_gap = 0.32 * any(column.is_wrapped for column in columns)
    for row in range(row_count):
        row_line_count = max(column.count_lines(row) for column in columns) + row_gap
        if row > start and used_line_count + row_line_count > line_count:
            yield range(start, row)
            start, used_line_count = row, 0
        used_line_count += row_line_count
    yield range(start, row_count)


def _format_environment(columns: Sequence[_Column], rows: range, caption: str, note: str) -> str:
    row_end = r" \\ \addlinespace[3pt]" if any(column.is_wrapped for column in columns) else r" \\"
    lines = [
        r"\begin{table}[tbp]",
        r"\centering",
        caption,
        r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\begin{{tabular}}{{{''.join(column.alignment for column in columns)}}}",
        r"\toprule",
        " & ".join(column.format_heading() for column in columns) + r" \\",
        r"\midrule",
        *(" & ".join(column.format_cell(row) for column in columns) + row_end for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    if note:
        lines.append(rf"\par\smallskip{{\raggedright\textit{{Note.}} {note}\par}}")
    return "\n".join([*lines, r"\end{table}", ""])


def format_latex_table(table: pd.DataFrame, caption: str, note: str = "") -> str:
    """Return `table` as one `table` environment, or as several if it exceeds a page."""
    columns = [
        _Column(str(heading).replace("_", " "), cells.tolist(), _is_numeric(table[name]))
        for name, (heading, cells) in zip(table, format_table(table).items(), strict=True)
    ]
    if not columns:
        return ""
    # A caption's font is a quarter larger than the table's, in width and in height.
    text_line_count = 1.25 * math.ceil(1.25 * _estimate_width(caption) / _TEXT_WIDTH + 0.5)
    text_line_count += len(_wrap_text(note, _TEXT_WIDTH))
    caption, note = (_allow_breaks(text).translate(_ESCAPES) for text in (caption, note))
    heading = rf"\caption{{\protect\raggedright {caption}}}"
    environments = []
    for group in list(_split_columns(columns)):
        _distribute_width(group)
        heading_line_count = max(len(_wrap_text(c.heading, c.width)) for c in group)
        for rows in _split_rows(group, _PAGE_LINE_COUNT - text_line_count - heading_line_count):
            environments.append(_format_environment(group, rows, heading, note))
            heading = r"{\tablename~\thetable{} (continued)\par}"
    # LaTeX holds a limited number of floats that wait for a page.
    return ("\\clearpage\n" if len(environments) > 10 else "\n").join(environments)


def _is_numeric(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
