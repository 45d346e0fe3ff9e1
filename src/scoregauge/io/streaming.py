"""A response file of any format as a header and a stream of Arrow batches."""

import codecs
import io
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from scoregauge.core.errors import InputError
from scoregauge.core.parallel import map_stream
from scoregauge.io import delimited, tabular
from scoregauge.io.response_header import HEAD_ROW_COUNT, count_footer_rows, find_header

BLOCK_BYTE_COUNT = 1 << 22
_BATCH_CELL_COUNT = 2_000_000
_MAX_QUOTED_CHARACTER_COUNT = 1 << 23
_JSON_LINES_SUFFIXES = (".jsonl", ".jsonlines", ".ndjson")


@dataclass(frozen=True)
class Stream:
    """Text stays text, so that an ID such as 00123 survives. `row_count` is an estimate."""

    header: list[str]
    batches: Iterator[pa.RecordBatch]
    row_count: int | None


def open_stream(
    path: Path | pd.DataFrame,
    item_names: Sequence[str],
    *,
    has_header: bool,
    sheet: str | None,
    response_start: int | None = None,
) -> Stream:
    if isinstance(path, pd.DataFrame):
        return _open_frame(path)
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in tabular.WORKBOOKS:
        raise InputError(f"`responses_sheet` applies to a workbook only; got '{sheet}'.")
    if response_start is not None:
        return _open_fixed_width(path, response_start, len(item_names))
    if suffix in (*tabular.PARQUET, *tabular.STATISTICAL_READERS, *_JSON_LINES_SUFFIXES):
        if not has_header:
            raise InputError(f"`header=False` does not apply: a {suffix} file names its columns.")
        if suffix in _JSON_LINES_SUFFIXES:
            return _open_json_lines(path)
        return _open_parquet(path) if suffix in tabular.PARQUET else _open_statistical_file(path)
    if suffix not in tabular.NOT_TEXT and (stream := _open_delimited(path, item_names, has_header)):
        return stream

    def is_candidate(rows: tabular.Rows) -> bool:
        names = {name.casefold() for name in item_names}
        cells = {cell.casefold() for row in rows[:HEAD_ROW_COUNT] for cell in row}
        return len(rows) > 1 and (not names or not has_header or bool(names & cells))

    try:
        rows = tabular.read_rows(path, sheet, is_candidate)
    except InputError as error:
        raise InputError(str(error).replace("`sheet`", "`responses_sheet`")) from None
    rows = rows[: len(rows) - count_footer_rows(rows)]
    header, start = find_header(rows, item_names, has_header)
    return Stream(header, iter([_build_batch(rows[start:], header, 0)]), len(rows) - start)


def _build_batch(rows: tabular.Rows, header: list[str], previous_count: int) -> pa.RecordBatch:
    """Accept a row of another length only if the difference is trailing separators."""
    width = len(header)
    named_width = max((index + 1 for index, name in enumerate(header) if name), default=0)
    rows = [row for row in rows if row and (len(row) > 1 or width == 1 or row[0])]
    for index, row in enumerate(rows):
        if len(row) < named_width or any(row[width:]):
            raise InputError(
                f"data row {previous_count + index + 1:,} ({', '.join(row)[:40]}) has {len(row)} "
                f"cells, but there are {width} columns. Give each row one cell for each column."
            )
        row += [""] * (width - len(row))
    columns = [pa.array([row[index] for row in rows], pa.string()) for index in range(width)]
    return pa.record_batch(columns, names=header)


def _read_blocks(path: Path) -> Iterator[str]:
    """Yield the text in blocks of whole lines."""
    with tabular.open_text_file(path) as file:
        is_utf_16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        file.seek(0)
        if is_utf_16:  # its line ends cannot be found in bytes
            text_file = io.TextIOWrapper(file, "utf-16")
            while text := text_file.read(BLOCK_BYTE_COUNT) + text_file.readline():
                yield text
        while not is_utf_16 and (data := file.read(BLOCK_BYTE_COUNT) + file.readline()):
            yield delimited.decode_text(data)


def _open_delimited(path: Path, item_names: Sequence[str], has_header: bool) -> Stream | None:
    """Return None if spaces separate the cells."""
    blocks, text = _read_blocks(path), ""
    while text.count("\n") <= HEAD_ROW_COUNT and (block := next(blocks, "")):
        text += block
    delimiter = delimited.detect_delimiter(text)
    if delimiter == delimited.WHITESPACE:
        return None
    *head_lines, tail = text.split("\n", HEAD_ROW_COUNT)
    is_whole_file = len(head_lines) < HEAD_ROW_COUNT
    head = text if is_whole_file else "\n".join(head_lines)
    raw_rows = delimited.parse_raw_rows(head, delimiter, is_complete=is_whole_file)
    rows = [[] if row == [""] else list(map(delimited.clean_cell, row)) for row in raw_rows]
    header, start = find_header(rows[: len(rows) - count_footer_rows(rows)], item_names, has_header)
    line_count = start + sum(cell.count("\n") for row in raw_rows[:start] for cell in row)
    body = "".join(text.split("\n", line_count)[line_count:])
    row_count = None
    if tail and path.suffix.lower() not in (".gz", ".bz2", ".xz", ".zip"):
        row_count = path.stat().st_size * text.count("\n") // len(text)
    batches = _parse_blocks(itertools.chain([body], blocks), delimiter, header)
    return Stream(header, batches, row_count)


def _remove_last_footer(blocks: Iterator[str], delimiter: str) -> Iterator[tuple[str, bool]]:
    """Yield each block, and whether it is the last."""
    text = next(blocks)
    for next_block in blocks:
        # The last block may be short, and the footer may begin before it.
        if len(next_block) < 1 << 16 and next_block.count("\n") < 20:
            text += next_block
        else:
            yield text, False
            text = next_block
    yield _remove_footer(text, delimiter), True


def _parse_blocks(
    blocks: Iterator[str], delimiter: str, header: list[str]
) -> Iterator[pa.RecordBatch]:
    def parse_block(block: tuple[str, bool]) -> tuple[str, bool, pa.Table | None]:
        return *block, delimited.parse_rectangular_block(block[0], delimiter, len(header))

    row_count, open_text = 0, ""
    for text, is_last, table in map_stream(parse_block, _remove_last_footer(blocks, delimiter)):
        if open_text:
            text, _, table = parse_block((open_text + text, is_last))
        if table is None:
            try:
                rows = delimited.split_rows(text, delimiter)
            except delimited.UnclosedQuoteError:
                if is_last or len(text) > _MAX_QUOTED_CHARACTER_COUNT:
                    raise
                open_text = text  # the block ended inside a quoted cell
                continue
            table = pa.table(_build_batch(rows, header, row_count))
        row_count, open_text = row_count + len(table), ""
        yield from table.to_batches()


def _remove_footer(text: str, delimiter: str) -> str:
    lines = text.rstrip("\n").rsplit("\n", 20)
    rows = [
        [
            cell.strip()
            for row in delimited.parse_raw_rows(line, delimiter, is_complete=False)
            for cell in row
        ]
        or [line]
        for line in lines[len(lines) > 20 :]
    ]
    footer_count = count_footer_rows(rows)
    return "\n".join(lines[:-footer_count]) if footer_count else text


def _open_frame(table: pd.DataFrame) -> Stream:
    table = tabular.with_named_index(table)
    header = [str(name).strip() for name in table.columns]
    columns = [
        pa.array(column.astype("string[python]"), pa.string()) for _, column in table.items()
    ]
    return Stream(header, iter([pa.record_batch(columns, names=header)]), len(table))


def _open_parquet(path: Path) -> Stream:
    file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 18)
    names = file.schema_arrow.names
    header = ["" if name.startswith("__index_level_") else name.strip() for name in names]
    # pandas stores an index of consecutive integers as metadata only.
    indices = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    ranges = [
        index for index in indices if isinstance(index, dict) and (index["name"] or index["start"])
    ]

    def read_batches() -> Iterator[pa.RecordBatch]:
        row_count = 0
        for batch in file.iter_batches(max(1000, _BATCH_CELL_COUNT // max(1, len(names)))):
            for index in ranges:
                offsets = row_count + np.arange(len(batch))
                batch = batch.append_column("", pa.array(index["start"] + index["step"] * offsets))
            row_count += len(batch)
            yield batch

    header += [str(index["name"] or "") for index in ranges]
    return Stream(header, read_batches(), file.metadata.num_rows)


def _open_statistical_file(path: Path) -> Stream:
    header = list(tabular.read_statistical_file(path, metadataonly=True).columns)
    batch_size = max(1000, 5 * _BATCH_CELL_COUNT // max(1, len(header)))

    def read_batches() -> Iterator[pa.RecordBatch]:
        for offset in itertools.count(0, batch_size):
            table = tabular.read_statistical_file(path, row_offset=offset, row_limit=batch_size)
            columns = (pa.array(column, from_pandas=True) for _, column in table.items())
            yield pa.record_batch([column.cast(pa.string()) for column in columns], names=header)
            if len(table) < batch_size:
                return

    return Stream(header, read_batches(), None)


def _open_fixed_width(path: Path, response_start: int, item_count: int) -> Stream:
    """Each line has an ID, and from column `response_start` one character for each item."""
    if response_start < 1:
        raise InputError(f"`response_start` counts characters from 1; got {response_start}.")
    lines = [line.rstrip() for line in tabular.read_text(path).split("\n") if line.strip()]
    strings = [line[response_start - 1 :] for line in lines]
    longest = max(map(len, strings), default=0)
    if not longest or longest > (item_count or longest):
        raise InputError(
            f"from `response_start={response_start}` on, lines have up to {longest} characters, "
            f"but there must be one for each item{f' ({item_count})' if item_count else ''}."
        )
    columns = {
        "id": [line[: response_start - 1].strip() for line in lines],
        "responses": [string.ljust(item_count or longest) for string in strings],
    }
    return Stream(list(columns), iter([pa.record_batch(columns)]), len(lines))


def _open_json_lines(path: Path) -> Stream:
    """Read py-irt's layout, as a long table."""
    header = ["subject_id", "item", "response"]

    def read_batches() -> Iterator[pa.RecordBatch]:
        for block in _read_blocks(path):
            try:
                records = [json.loads(line) for line in block.split("\n") if line.strip()]
                rows = [
                    [str(record["subject_id"]), item, str(response)]
                    for record in records
                    for item, response in record["responses"].items()
                ]
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                raise InputError(
                    'each line must be JSON such as {"subject_id": "a", "responses": {"q1": 1}}.'
                ) from None
            yield _build_batch(rows, header, 0)

    return Stream(header, read_batches(), None)
