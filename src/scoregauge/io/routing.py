"""A multistage test's routing table."""

import re
from pathlib import Path

import pandas as pd

from scoregauge.core.errors import InputError, format_list
from scoregauge.io import tabular
from scoregauge.io.tabular import Rows, is_number, parse_number

_LABEL_COLUMNS = ("from", "to")
_NUMERIC_COLUMNS = ("lower", "probability")
_COMMENT_HEADING = re.compile(r"(note|comment|remark|description|label)s?")


def _find_header(rows: Rows) -> int | None:
    is_header = (set(_LABEL_COLUMNS) <= {cell.lower() for cell in row} for row in rows)
    return next((index for index, is_match in enumerate(is_header) if is_match), None)


def _parse_cell(cell: str) -> float | str:
    """Text that is no number is kept, for the design's error message."""
    if cell.endswith("%") and cell[:-1] and is_number(cell[:-1]):
        return parse_number(cell[:-1]) / 100
    return parse_number(cell) if is_number(cell) else cell


def _validate_titles(titles: Rows, header: list[str], body: Rows) -> None:
    """Refuse a row above the header that names a module in the column `to`."""
    column = header.index("to")
    modules = {row[header.index(heading)] for row in body for heading in _LABEL_COLUMNS} - {""}
    for row in titles:
        if sum(map(bool, row)) > 1 and not modules.isdisjoint(row[: column + 1]):
            raise InputError(
                f"the row '{format_list(filter(None, row), 6)}' is above the header but looks "
                "like a routing rule. Move it below the header, or remove it."
            )


def read_routing_table(path: Path) -> pd.DataFrame:
    """Read a routing table, without its titles, footnotes, comments and row numbers."""
    with tabular.translate_read_errors(path):
        rows = tabular.read_rows(path, None, lambda rows: _find_header(rows) is not None)
        rows = [row for row in rows if any(row)]
        if (header_index := _find_header(rows)) is None:
            raise InputError("`routing` needs the headings from, to and lower.")
        header, body = [cell.lower() for cell in rows[header_index]], rows[header_index + 1 :]
        while body and not any(body[-1][1:]) and tabular.FOOTNOTE.fullmatch(body[-1][0]):
            body.pop()
        if long_row := next((row for row in body if any(row[len(header) :])), None):
            raise InputError(
                f"the row '{format_list(long_row, 6)}' has more cells than the header. If numbers "
                "have decimal commas, separate the cells with semicolons."
            )
        body = [(row + [""] * len(header))[: len(header)] for row in body]
        _validate_titles(rows[:header_index], header, body)
        columns = []
        for index, heading in enumerate(header):
            cells = [row[index] for row in body]
            is_row_names = index == 0 and not heading and all(map(str.isdigit, cells))
            if is_row_names or _COMMENT_HEADING.fullmatch(heading) or not (heading or any(cells)):
                continue
            if heading in _NUMERIC_COLUMNS:
                columns.append(pd.Series(list(map(_parse_cell, cells)), name=heading, dtype=object))
            else:
                # R writes a blank `from` as NA.
                labels = ["" if heading == "from" and cell == "NA" else cell for cell in cells]
                columns.append(pd.Series(labels, name=heading, dtype=object))
        return pd.concat(columns, axis=1)
