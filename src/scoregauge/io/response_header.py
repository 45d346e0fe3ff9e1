"""Locating the header of a response file. No row that could be an examinee's is skipped."""

import re
from collections import Counter
from collections.abc import Sequence

from scoregauge.core.errors import InputError
from scoregauge.io.tabular import BLANKS, Rows, is_number

HEAD_ROW_COUNT = 100
_FOOTNOTE_PATTERN = re.compile(r"(#|\*|notes?\b|source\b)\W*\w.* .*|\S+( \S+){5,}", re.I | re.S)
_RESPONSE_STRING_PATTERN = re.compile(r"[0-9.*\-]{3,}|[A-Ha-h0-9.*\-]{5,}")


def is_footnote(row: Sequence[str]) -> bool:
    return bool(row) and not any(row[1:]) and bool(_FOOTNOTE_PATTERN.fullmatch(row[0]))


def count_footer_rows(rows: Rows) -> int:
    """Return the number of last rows that are footnotes, or the empty rows around them."""
    footer = []
    for row in reversed(rows):
        if any(row) and not is_footnote(row):
            break
        footer.append(row)
    return len(footer) if any(map(any, footer)) else 0


def has_response_strings(rows: Rows) -> bool:
    """Return whether each row ends in a string of responses of one length, with no header."""
    rows = [row for row in rows if any(row)]
    is_uniform = len({(len(row), len(row[-1])) for row in rows}) == 1
    return (
        is_uniform
        and len(rows[0]) <= 2
        and all(_RESPONSE_STRING_PATTERN.fullmatch(row[-1]) for row in rows)
    )


def find_header(rows: Rows, item_names: Sequence[str], has_header: bool) -> tuple[list[str], int]:
    """Return the column names, and the number of rows before the first examinee's."""
    rows = rows[:HEAD_ROW_COUNT]
    if not any(map(any, rows)):
        raise InputError("it is empty.")
    if has_response_strings(rows):
        return ["id", "responses"][-len(next(filter(any, rows))) :], 0
    if not has_header:
        return _name_columns(rows, item_names)
    index = _find_header_index(rows, item_names)
    for row in rows[:index]:
        if _is_data_row(row):
            raise InputError(f"the row {', '.join(row)[:60]!r} is above the header. Remove it.")
    header = [" ".join(name.split()) for name in rows[index]]
    numbers = [name for name in header if name and is_number(name)]
    if len(set(numbers)) < len(numbers):
        raise InputError(
            "it has no header of item names. If its columns are the items in order, pass "
            "`header=False`."
        )
    body = [row for row in rows[index + 1 :] if any(row[1:])]
    if body and all(len(row) == len(header) + 1 for row in body):
        # R gives row names no heading, and writes NA. Other programs end each row in a separator.
        header = ["", *header] if any(row[-1] for row in body) else [*header, ""]
        if not header[0] and not all(row[-1] for row in body) and header[1].lower() == "id":
            raise InputError("its rows have one cell more than its header. Name every column.")
    return header, index + 1


def _is_data_row(row: Sequence[str]) -> bool:
    """Titles are words. Several cells that are all short codes, but for an ID, are responses."""
    cells = [cell for cell in row[1:] if cell]
    return len(cells) > 1 and all(is_number(cell) and len(cell) <= 2 for cell in cells)


def _find_header_index(rows: Rows, item_names: Sequence[str]) -> int:
    names = {name.casefold() for name in item_names}
    match_counts = [len(names & {cell.casefold() for cell in row}) for row in rows]
    if max(match_counts) > len(names) / 2:
        return match_counts.index(max(match_counts))
    filled_counts = [sum(map(bool, row)) for row in rows]
    return next(
        index for index, count in enumerate(filled_counts) if count > max(filled_counts) / 2
    )


def _name_columns(rows: Rows, item_names: Sequence[str]) -> tuple[list[str], int]:
    def is_title(row: list[str]) -> bool:
        is_text = bool(row) and len(row[0]) > 2 and not is_number(row[0])
        return not row or (is_text and not any(row[1:]) and row[0].lower() not in BLANKS)

    start = next((index for index, row in enumerate(rows) if not is_title(row)), 0)
    body = [row for row in rows[start:] if row]
    width = Counter(map(len, body)).most_common(1)[0][0]
    if not item_names:
        is_last_empty = not any(row[-1] for row in body)
        return [str(index + 1) for index in range(width - is_last_empty)], start
    if width < len(item_names) or any(any(row[len(item_names) :]) for row in body):
        raise InputError(
            f"without a header it needs {len(item_names)} columns, one for each item; got {width}."
        )
    return list(item_names), start
