"""The document model of every report, and its rendering as one self-contained HTML file."""

import base64
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import jinja2
import pandas as pd

from scoregauge.core.version import VERSION
from scoregauge.reporting.text_tables import format_table

MAX_DISPLAYED_ROW_COUNT = 2000
_CSS_PIXELS_PER_IMAGE_PIXEL = 0.58


@dataclass(frozen=True)
class ReportTable:
    """A captioned table.

    Attributes
    ----------
    digits
        The decimal places of real numbers. `column_digits` overrides it by column name.
    headings
        The displayed heading of a column. By default, its name with spaces for underscores.
    note
        Shown below the table.
    key_column_count
        The number of leading columns in which a repeated value is shown once.
    name
        The table's file name in a chapter.
    label
        Such as "Table 3", set by `number_parts`.
    """

    caption: str
    table: pd.DataFrame
    digits: int = 3
    column_digits: Mapping[str, int] = field(default_factory=dict)
    headings: Mapping[str, str] = field(default_factory=dict)
    note: str = ""
    key_column_count: int = 0
    name: str = ""
    label: str = ""

    @property
    def header(self) -> list[str]:
        return [self.headings.get(name, str(name).replace("_", " ")) for name in self.table]

    @property
    def numeric_flags(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.table.dtypes]

    @cached_property
    def rows(self) -> list[list[str]]:
        """The displayed cells, as text."""
        table = self.table.head(MAX_DISPLAYED_ROW_COUNT)
        rows = format_table(table, self.digits, self.column_digits).to_numpy().tolist()
        for previous_row, row in reversed(list(itertools.pairwise(rows))):
            for index in range(self.key_column_count):
                if row[index] != previous_row[index]:
                    break
                row[index] = ""
        return rows

    @property
    def full_note(self) -> str:
        if len(self.table) <= MAX_DISPLAYED_ROW_COUNT:
            return self.note
        return f"The first {len(self.rows):,} of {len(self.table):,} rows are shown. {self.note}"


@dataclass(frozen=True)
class ReportFigure:
    """A captioned PNG file."""

    caption: str
    png: Path
    label: str = ""

    @property
    def base64_data(self) -> str:
        return base64.b64encode(self.png.read_bytes()).decode()

    @property
    def pixel_width(self) -> int:
        return int.from_bytes(self.png.read_bytes()[16:20])  # in the PNG's IHDR chunk

    @property
    def css_width(self) -> int:
        """A fixed multiple of the pixel width, so that all figures' text has one size."""
        return round(_CSS_PIXELS_PER_IMAGE_PIXEL * self.pixel_width)


Part = str | ReportTable | ReportFigure


@dataclass(frozen=True)
class Section:
    """A heading and its paragraphs, tables and figures. `level` 2 makes it a subsection."""

    heading: str
    parts: list[Part] = field(default_factory=list)
    level: int = 1


def iterate_tables(sections: Sequence[Section]) -> Iterator[ReportTable]:
    for section in sections:
        yield from (part for part in section.parts if isinstance(part, ReportTable))


def number_parts(sections: Sequence[Section], prefix: str = "") -> list[Section]:
    """Return `sections` with labels such as "Table <prefix>1" and "Figure <prefix>1"."""
    counters = {"Table": itertools.count(1), "Figure": itertools.count(1)}

    def label_part(part: Part) -> Part:
        if isinstance(part, str):
            return part
        kind = "Table" if isinstance(part, ReportTable) else "Figure"
        return replace(part, label=f"{kind} {prefix}{next(counters[kind])}")

    return [replace(section, parts=list(map(label_part, section.parts))) for section in sections]


def write_page(title: str, sections: Sequence[Section], path: Path) -> None:
    """Write `sections` as HTML that works offline. All text is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = templates.get_template("page.html").render(
        title=title, sections=sections, version=VERSION
    )
    path.write_text(page, encoding="utf-8", errors="replace")
