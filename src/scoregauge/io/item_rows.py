"""The cells of an item table: its header, its item rows, and their numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.io.item_headings import classify_heading, is_header, list_heading_roles
from scoregauge.io.tabular import FOOTNOTE, Rows, is_number, parse_number
from scoregauge.model.test import MAX_CATEGORY_COUNT, MAX_ITEM_COUNT

_MAX_ROW_COUNT = 10 * MAX_ITEM_COUNT  # `where` may select from a larger bank
_MAX_COLUMN_COUNT = 2_000
_MARKDOWN_RULE = re.compile(r"```\w*|:?---[-:]*")
_FOOTNOTE_MARKER = re.compile(r"#|\*|(notes?|source)\b", re.I)


def is_fraction(cell: str) -> bool:
    """Return whether `cell` holds a number that is not whole."""
    return bool(cell) and is_number(cell) and parse_number(cell) % 1 > 0


def _is_footnote(row: list[str]) -> bool:
    first, *rest = filter(None, row)
    return bool(FOOTNOTE.fullmatch(first)) and (first.startswith("# ") or not rest)


def _remove_footnotes(body: Rows, notes: list[str]) -> Rows:
    """Return the item rows. Between them, unmarked text could be an item without parameters."""
    is_footnote = list(map(_is_footnote, body))
    stop = len(body) - is_footnote[::-1].index(False) if not all(is_footnote) else 0
    item_rows, skipped_labels = [], []
    for index, row in enumerate(body):
        label = next(filter(None, row))
        is_marked = bool(_FOOTNOTE_MARKER.match(label))
        if not is_footnote[index] or (index < stop and not is_marked):
            item_rows.append(row)
        elif not is_marked or sum(map(bool, row)) > 1:
            skipped_labels.append(label[:60])
    if skipped_labels:
        notes.append(f"Comment rows, left out: {format_list(skipped_labels)}.")
    return item_rows


def find_header_rows(rows: Rows, user_roles: Mapping[str, str]) -> list[int]:
    """Return the index of each table's header. A "label, value" title is not a header."""
    candidates = [index for index, row in enumerate(rows) if is_header(row, user_roles)]
    headers = []
    for start, stop in pairwise([*candidates, len(rows)]):
        has_numbers = any(re.search(r"\d", "".join(row)) for row in rows[start + 1 : stop])
        if has_numbers and len(list_heading_roles(rows[start], user_roles)) > 1:
            headers.append(start)
    widest = sorted(candidates, key=lambda index: sum(map(bool, rows[index])))
    return headers or widest[-1:]


def _validate_title_rows(titles: Rows, header: list[str]) -> None:
    """Refuse a row above the header that has numbers in the parameters' columns."""
    columns = [k for k, heading in enumerate(header) if classify_heading(heading) in ("a", "b")]
    for row in titles:
        cells = [row[k] if k < len(row) else "" for k in columns]
        numbers = [cell for cell in row if re.search(r"\d", cell) and is_number(cell)]
        fills_columns = all(cell in numbers for cell in cells)
        if len(numbers) > 1 and fills_columns and any(map(is_fraction, numbers)):
            raise InputError(
                f"the row '{format_list(filter(None, row), 6)}' is above the header but looks "
                "like an item. Give its table a header with the usual names, or remove the row."
            )


def _validate_later_title(title: str) -> None:
    if re.search(r"\b(standard errors?|std\.? ?err\w*|s\.?e\.?s?)\b", title, re.I):
        raise InputError(
            f"the table below '{title[:60]}' may hold standard errors, not more items. Remove that "
            "table, or its title if it holds items."
        )


def _align_rows(header: list[str], body: Rows) -> tuple[list[str], Rows]:
    """Return the header and the rows with equal lengths."""
    has_row_names = body and all(len(row) == len(header) + 1 and row[-1] for row in body)
    if has_row_names and not is_number(body[0][0]):
        header = ["", *header]  # R writes row names without a heading
    for row in body:
        if any(row[len(header) :]):
            raise InputError(
                f"the row starting '{row[0]}' has more cells than the header. If numbers have "
                "decimal commas, separate the cells with semicolons."
            )
    return header, [row[: len(header)] + [""] * (len(header) - len(row)) for row in body]


def _stack_tables(tables: list[tuple[list[str], Rows]]) -> tuple[list[str], Rows]:
    """Stack tables, matching columns by heading and, for a repeated heading, by occurrence."""
    columns: dict[tuple[str, int], int] = {}
    records = []
    for header, body in tables:
        occurrences: Counter[str] = Counter()
        indices = []
        for heading in header:
            occurrences[heading] += 1
            indices.append(columns.setdefault((heading, occurrences[heading]), len(columns)))
        records += [dict(zip(indices, row, strict=True)) for row in body]
    body = [[record.get(index, "") for index in range(len(columns))] for record in records]
    return [heading for heading, _ in columns], body


def _is_equal_value(cell: str, value: object) -> bool:
    text = str(value).strip()
    if cell == text or (cell.lower() == text.lower() and text.lower() in ("true", "false")):
        return True
    # A column with blanks shows 6 as 6.0. Codes such as 06 and 6.10 remain distinct.
    return bool(text) and cell.removesuffix(".0") == text.removesuffix(".0")


def list_where_values(value: object) -> list[object]:
    """Return the alternatives in one entry of `where`."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


@dataclass
class RawItemTable:
    """An item table as text. Errors are collected, so that one message can list them all."""

    header: list[str]
    body: Rows
    notes: list[str] = field(default_factory=list)
    annotations: list[str] = field(default_factory=list)
    """The text of the titles and footnotes."""
    roles: dict[str, int] = field(default_factory=dict)
    """The column of each role."""
    stated_columns: set[int] = field(default_factory=set)
    """The columns to which the `column` argument gives a role."""
    ignored_columns: set[int] = field(default_factory=set)
    cell_errors: dict[tuple[int, int], str] = field(default_factory=dict)
    row_errors: list[tuple[BoolArray, str]] = field(default_factory=list)

    @classmethod
    def from_rows(cls, rows: Rows, user_roles: Mapping[str, str]) -> RawItemTable:
        """Find the table below any titles. Several tables, one below another, are stacked."""
        rows = [row for row in rows if any(row) and not _MARKDOWN_RULE.fullmatch("".join(row))]
        if len(rows) > _MAX_ROW_COUNT:
            raise InputError(
                f"it has {len(rows):,} rows. A test has at most {MAX_ITEM_COUNT:,} items."
            )
        if (column_count := max(map(len, rows), default=0)) > _MAX_COLUMN_COUNT:
            raise InputError(
                f"it has {column_count:,} columns. An item table has one row for each item, and at "
                f"most {_MAX_COLUMN_COUNT:,} columns."
            )
        if not (starts := find_header_rows(rows, user_roles)):
            first_row = format_list((cell[:30] for cell in rows[0]), 8) if rows else "empty"
            raise InputError(
                f"no row names a difficulty column (its first row is {first_row}). An item table "
                "needs a header such as item, a, b, c. Name other headings with `column`, as in "
                "`column={'b': 'HEADING'}`. Each item needs one row, and each parameter one column."
            )
        _validate_title_rows(rows[: starts[0]], rows[starts[0]])
        tables = []
        notes: list[str] = []
        for start, stop in pairwise([*starts, len(rows)]):
            body = rows[start + 1 : stop]
            while stop < len(rows) and body and sum(map(bool, body[-1])) == 1:
                _validate_later_title("".join(body.pop()))
            body = _remove_footnotes([row for row in body if row != rows[start]], notes)
            tables.append(_align_rows(rows[start], body))
        header, body = tables[0] if len(tables) == 1 else _stack_tables(tables)
        if not body:
            raise InputError("it has no item rows below its header.")
        if len(tables) > 1:
            notes.append(f"The file's {len(tables)} tables were read as one test.")
        annotations = rows[: starts[0]] + [row for row in rows if _is_footnote(row)]
        return cls(header, body, notes, [" ".join(row) for row in annotations])

    def get_heading(self, column: int) -> str:
        return self.header[column] or f"column {column + 1}"

    def find_column(self, heading: str, parameter: str) -> int:
        """Return the column with this heading, in any letter case. An exact match is preferred."""
        headings = [self.get_heading(column) for column in range(len(self.header))]
        lowercase_headings = [each.lower() for each in headings]
        if heading.strip().lower() not in lowercase_headings:
            message = format_unknown_value_message("column", heading, headings)
            raise InputError(f"`{parameter}`: {message}")
        if heading in headings:
            return headings.index(heading)
        return lowercase_headings.index(heading.strip().lower())

    def select_where(self, where: Mapping[str, object]) -> list[int]:
        """Return the rows that have, in each column of `where`, one of its values."""
        rows = list(range(len(self.body)))
        values_by_column: dict[int, list[object]] = {}
        for heading, value in where.items():
            column = self.find_column(str(heading), "where")
            values_by_column.setdefault(column, []).extend(list_where_values(value))
        for column, values in values_by_column.items():
            heading, cells = self.get_heading(column), self.get_cells(column)
            present = dict.fromkeys(cells[row] for row in rows)
            accepted: set[str] = set()
            for value in values or [None]:
                if not (matches := {cell for cell in present if _is_equal_value(cell, value)}):
                    message = format_unknown_value_message(f"value of {heading}", value, present)
                    raise InputError(f"`where`: {message}")
                accepted |= matches
            rows = [row for row in rows if cells[row] in accepted]
        return rows

    def get_cells(self, column: int) -> list[str]:
        return [row[column] for row in self.body]

    def is_numeric(self, column: int) -> bool:
        cells = set(self.get_cells(column))
        return any(re.search(r"\d", cell) for cell in cells) and all(map(is_number, cells))

    def parse_column(self, column: int) -> FloatArray:
        """Return a column's numbers. A cell that is not one becomes NaN and is recorded."""
        values = np.full(len(self.body), np.nan)
        for row, cell in enumerate(self.get_cells(column)):
            try:
                values[row] = parse_number(cell) if cell else np.nan
            except InputError as error:
                self.cell_errors[row, column] = f"in column {self.get_heading(column)}, {error}"
        return values

    def parse_role(self, *roles: str) -> FloatArray:
        """Return the numbers of the first of `roles` that has a column, or else NaN."""
        columns = [self.roles[role] for role in roles if role in self.roles]
        return self.parse_column(columns[0]) if columns else np.full(len(self.body), np.nan)

    def parse_series(self, role: str, first: int = 1) -> FloatArray:
        """Return the numbered columns of `role` side by side, in at least one column."""
        numbers = [int(name.split("#")[1]) for name in self.roles if name.startswith(f"{role}#")]
        last = max([first, *numbers])
        if last > MAX_CATEGORY_COUNT:
            heading = self.get_heading(self.roles[f"{role}#{last}"])
            raise InputError(
                f"the column '{heading}' would be step {last}, but an item has at most "
                f"{MAX_CATEGORY_COUNT} categories. Pass `column={{'ignore': '{heading}'}}`."
            )
        return np.column_stack([self.parse_role(f"{role}#{k}") for k in range(first, last + 1)])

    def has_role(self, *roles: str) -> bool:
        """Return whether a column has one of `roles`, with or without a number."""
        return any(name.split("#")[0] in roles for name in self.roles)

    def list_errors(self, names: list[str]) -> list[str]:
        errors = [(row, message) for (row, _), message in self.cell_errors.items()]
        for has_error, message in self.row_errors:
            errors += [(row, message) for row in np.flatnonzero(has_error).tolist()]
        return [f"item {names[row]}: {message}" for row, message in errors]
