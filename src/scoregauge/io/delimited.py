"""Delimited text. One call decodes bytes, and Arrow's CSV reader is the only parser."""

import io
import re
from collections import Counter, defaultdict

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from scoregauge.core.errors import InputError

Rows = list[list[str]]
WHITESPACE = " "
_ESCAPED_FORMULA_PATTERN = re.compile(r"^'(?=[=+\-@])")
_DETECTION_LINE_COUNT = 60
# A last line that is parsed as a row of its own unless a quote is still open.
_SENTINEL = "\x1e"


class UnclosedQuoteError(InputError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            *_ or ['a cell opens a quote (") that is never closed. Close or remove it.']
        )


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, with every line ending as a line feed."""
    # With nothing to judge by, the library takes the first encoding that decodes every byte.
    match = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=9,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError("it is not text. Save it as CSV (UTF-8), xlsx or Parquet.")
    text = text.removeprefix("\ufeff")
    if "\r" not in text:  # a search for one character is many times as fast as one for two
        return text
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def clean_cell(cell: str) -> str:
    """Remove padding, and the apostrophe that keeps a spreadsheet from evaluating text."""
    cell = cell.strip()
    return _ESCAPED_FORMULA_PATTERN.sub("", cell) if cell[:1] == "'" else cell


def _read_csv(
    text: str | bytes, delimiter: str, column_count: int, **parse_options: object
) -> pa.Table:
    data = text.encode() if isinstance(text, str) else text
    names = [str(index) for index in range(column_count)]
    parse_options["newlines_in_values"] = b'"' in data  # allowing for them takes a third longer
    return pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(delimiter=delimiter, **parse_options),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )


def _remove_space_before_quotes(text: str, delimiter: str) -> str:
    if " " not in text or ' "' not in text:
        return text
    return re.sub(rf'(^|{re.escape(delimiter)}) +"', r'\1"', text, flags=re.M)


def parse_raw_rows(text: str, delimiter: str, *, is_complete: bool = True) -> Rows:
    """Return rows of any length, with unstripped cells. An empty line is the row [""]."""
    text = _remove_space_before_quotes(text.removesuffix("\n"), delimiter)
    # Arrow needs the column count, so the first pass sorts the rows by theirs.
    texts_by_width: dict[int, dict[int, str]] = defaultdict(dict)

    def defer_row(row: pyarrow.csv.InvalidRow) -> str:
        texts_by_width[row.actual_columns][row.number - 1] = row.text
        return "skip"

    single_cells = _read_csv(
        f"{text}\n{_SENTINEL}",
        delimiter,
        1,
        ignore_empty_lines=False,
        invalid_row_handler=defer_row,
    )[0].to_pylist()
    rows_by_index: dict[int, list[str]] = {}
    for width, texts in texts_by_width.items():
        columns = _read_csv("\n".join(texts.values()) + "\n", delimiter, width).to_pydict().values()
        rows_by_index.update(zip(texts, map(list, zip(*columns, strict=True)), strict=False))
    cells = iter(single_cells)
    row_count = len(single_cells) + sum(map(len, texts_by_width.values()))
    rows = [rows_by_index.get(index) or [next(cells, "")] for index in range(row_count)]
    if rows.pop() != [_SENTINEL] and is_complete:
        raise UnclosedQuoteError
    return rows


def split_rows(text: str, delimiter: str) -> Rows:
    """Return the cleaned cells of each row. An empty line has no cells."""
    if delimiter == WHITESPACE:
        lines = (re.findall(r'"[^"]*"|\S+', line) for line in text.splitlines())
        return [[clean_cell(cell.strip('"')) for cell in line] for line in lines]
    rows = parse_raw_rows(text, delimiter)
    for row in rows:
        for cell in row:
            if "\n" in cell:
                _validate_multiline_cell(cell, delimiter, len(row))
    return [[] if row == [""] else list(map(clean_cell, row)) for row in rows]


def _validate_multiline_cell(cell: str, delimiter: str, column_count: int) -> None:
    """Two stray quotes would otherwise merge the rows between them into one cell."""
    if cell.count(delimiter) >= max(column_count - 1, 1):
        raise InputError(
            f'a quote (") before {cell.splitlines()[0][:30]!r} takes several rows into one cell. '
            "Close or remove it."
        )


def parse_rectangular_block(text: str, delimiter: str, column_count: int) -> pa.Table | None:
    """Return `text` as string columns, or None unless each line has `column_count` cells."""
    has_quotes = '"' in text
    if has_quotes:
        sentinel_row = _SENTINEL + delimiter * (column_count - 1)
        text = f"{_remove_space_before_quotes(text, delimiter)}\n{sentinel_row}\n"
    data = text.encode()
    try:
        table = _read_csv(data, delimiter, column_count)
    except pa.ArrowInvalid:
        return None
    if not has_quotes:
        return table
    is_line_feed = np.frombuffer(data, np.uint8) == ord("\n")
    line_count = np.count_nonzero(is_line_feed[1:] & ~is_line_feed[:-1])  # of non-empty lines
    is_closed = table[0][-1].as_py() == _SENTINEL
    return table[:-1] if is_closed and len(table) == line_count else None


def detect_delimiter(text: str) -> str:
    """Return the delimiter that gives the most lines the same number of cells."""
    head = "\n".join(text[:1_000_000].split("\n")[:_DETECTION_LINE_COUNT])

    def count_agreeing_rows(delimiter: str) -> int:
        if delimiter == WHITESPACE:
            rows = split_rows(head, delimiter)
        else:
            rows = parse_raw_rows(head, delimiter, is_complete=False) if delimiter in head else []
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    counts = {delimiter: count_agreeing_rows(delimiter) for delimiter in "\t;|,"}
    best = max(counts, key=counts.__getitem__)
    return (
        best if counts[best] > 1 or counts[best] >= count_agreeing_rows(WHITESPACE) else WHITESPACE
    )
