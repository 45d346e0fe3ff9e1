"""Response files with one row for each response."""

import re
import string
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.parallel import prefetch_items
from scoregauge.core.progress import track_progress
from scoregauge.core.types import IntArray
from scoregauge.io.response_coding import ResponseEncoder
from scoregauge.io.response_columns import (
    PERSON_PATTERN,
    Batch,
    find_column,
    label_columns,
    trim_cells,
)
from scoregauge.io.streaming import Stream
from scoregauge.io.string_index import StringIndex
from scoregauge.model.responses import INVALID_CODE, MISSING_CODE, EncodedResponses
from scoregauge.model.test import MAX_CATEGORY_COUNT, Test

_COLUMN_PATTERNS = (
    PERSON_PATTERN,
    re.compile(r"item[\W_]?(id|name)?", re.I),
    re.compile(r"resp(onse)?|(item[\W_]?)?score|value|correct", re.I),
)
MAX_IN_MEMORY_BYTE_COUNT = 1 << 24
_ABSENT_CODE = -3
_RECORD_TYPE = np.dtype([("row", np.uint16), ("item", np.uint16), ("code", np.int8)])
_MAX_PARTITION_SIZE = _MAX_ITEM_COUNT = 1 << 16  # the range of the records' fields
PARTITION_CELL_COUNT = 2_000_000


def find_long_columns(header: list[str], names: Sequence[str] | None) -> list[int] | None:
    """Return the examinee, item and response columns, or None if the file is wide."""
    if names:
        return [find_column(header, name) for name in names]
    matches = [
        [index for index, name in enumerate(header) if name and pattern.fullmatch(name)]
        for pattern in _COLUMN_PATTERNS
    ]
    if not (matches[1] and matches[2]):
        return None
    if any(len(indices) != 1 for indices in matches):
        raise InputError(
            "it seems to have one row for each response. Name its columns: "
            "`long=(id, item, response)`."
        )
    return [indices[0] for indices in matches]


class ResponseSpool:
    """Responses in a temporary file, which are read back for one range of examinees at a time."""

    def __init__(self, file: IO[bytes], partition_size: int) -> None:
        self._file, self.partition_size = file, partition_size
        self._segments: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def write_responses(self, examinees: IntArray, items: IntArray, codes: IntArray) -> None:
        partitions = examinees // self.partition_size
        order = np.argsort(partitions, kind="stable")
        records = np.empty(len(order), _RECORD_TYPE)
        records["row"] = (examinees - partitions * self.partition_size)[order]
        records["item"], records["code"] = items[order], codes[order]
        position = self._file.tell()
        record_counts = np.bincount(partitions)
        for partition in np.flatnonzero(record_counts).tolist():
            byte_count = int(record_counts[partition]) * _RECORD_TYPE.itemsize
            self._segments[partition].append((position, byte_count))
            position += byte_count
        try:
            self._file.write(records.tobytes())
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"its responses cannot be sorted in '{tempfile.gettempdir()}' ({error.strerror}). "
                "Set TMPDIR to a directory with 5 bytes free for each row."
            ) from None

    def read_partition(self, partition: int) -> np.ndarray:
        segments = []
        for position, byte_count in self._segments[partition]:
            self._file.seek(position)
            segments.append(self._file.read(byte_count))
        return np.frombuffer(b"".join(segments), _RECORD_TYPE)


class ExamineeColumn:
    """Collects each examinee's value of a column, for as long as all their rows agree."""

    def __init__(self) -> None:
        self.chunks: list[pa.Array] = []
        self._value_index = StringIndex()
        self._examinee_values = np.empty(0, dtype=np.int32)

    def add_rows(self, cells: pa.Array, examinees: IntArray, first_rows: IntArray) -> bool:
        """Return whether the rows agree. `first_rows` has the first row of each new examinee."""
        if pa.types.is_nested(cells.type):
            return False
        values = self._value_index.add_strings(cells)
        if len(first_rows):
            if (examinee_count := examinees[first_rows[-1]] + 1) > len(self._examinee_values):
                self._examinee_values = np.resize(self._examinee_values, 2 * examinee_count)
            self._examinee_values[examinees[first_rows]] = values[first_rows]
            self.chunks.append(cells.take(first_rows))
        return np.array_equal(self._examinee_values[examinees], values)


class LongReader:
    """Yields examinees in order of first appearance. Only their IDs stay in memory."""

    def __init__(
        self, stream: Stream, columns: list[int], test: Test | None, encoder: ResponseEncoder
    ) -> None:
        self._stream, self._test, self._encoder = stream, test, encoder
        self._examinee_column, self._item_column, self._response_column = columns
        # The empty string comes first, so that index - 1 is -1 for a blank label.
        self._examinee_index, self._item_index = StringIndex(), StringIndex()
        self._examinee_index.add_strings(pa.array([""]))
        self._item_index.add_strings(pa.array(["", *(test.names if test else ())]))
        self._item_names = list(test.names) if test else []
        self._is_item_present = np.zeros(len(self._item_names), dtype=bool)
        other_columns = [index for index in range(len(stream.header)) if index not in columns]
        self._extra_indices = label_columns(stream.header, [columns[0], *other_columns])
        self._id_label, *labels = self._extra_indices
        self._id_chunks: list[pa.Array] = []
        self._extra_columns = {label: ExamineeColumn() for label in labels}

    @property
    def examinee_count(self) -> int:
        return len(self._examinee_index) - 1

    def read_batches(self) -> Iterator[Batch]:
        """Read the whole stream, and then yield the examinees."""
        item_count = len(self._item_names) or 1
        partition_size = min(_MAX_PARTITION_SIZE, PARTITION_CELL_COUNT // item_count)
        with tempfile.SpooledTemporaryFile(MAX_IN_MEMORY_BYTE_COUNT) as file:
            spool, first_row = ResponseSpool(file, partition_size), 1
            with track_progress("Reading", self._stream.row_count, "rows") as advance_progress:
                for batch in prefetch_items(self._stream.batches):
                    self._add_rows(batch, first_row, spool)
                    first_row += len(batch)
                    advance_progress(len(batch))
            names = self._get_item_names()
            self._encoder.validate_key(names)
            chunks = {label: column.chunks for label, column in self._extra_columns.items()}
            chunks = {self._id_label: self._id_chunks, **chunks}
            for partition, start in enumerate(range(0, self.examinee_count, partition_size)):
                extra_columns = {
                    label: pa.chunked_array(arrays).slice(start, partition_size).combine_chunks()
                    for label, arrays in chunks.items()
                }
                records = spool.read_partition(partition)
                codes = _build_code_matrix(records, extra_columns[self._id_label], names)
                yield Batch(EncodedResponses(codes, names), extra_columns)

    def _get_item_names(self) -> list[str]:
        if self._test is None:
            return self._item_names
        # Other forms' items may share the file, but a misspelled name must not pass for one.
        names, unknown_names = list(self._test.names), self._item_names[len(self._test) :]
        if unknown_names and not self._is_item_present.all():
            raise InputError(
                f"item {format_list(unknown_names)} is not in the item table, and "
                f"{format_list(np.array(names)[~self._is_item_present])} is not in the file."
            )
        spellings = {_normalize_name(name): name for name in names}
        for unknown_name in unknown_names:
            if name := spellings.get(_normalize_name(unknown_name)):
                raise InputError(
                    f"it has both item {name} and item {unknown_name!r}, which the item table "
                    "lacks. Spell them alike, or remove the second one's rows."
                )
        if unknown_names:
            message = f"Item {format_list(unknown_names)} is left out: the item table lacks it."
            warnings.warn(message, stacklevel=2)
        return names

    def _add_rows(self, batch: pa.RecordBatch, first_row: int, spool: ResponseSpool) -> None:
        known_count = self.examinee_count
        ids = trim_cells(batch.column(self._examinee_column))
        examinees = self._examinee_index.add_strings(_convert_to_labels(ids)) - 1
        items = self._index_items(batch.column(self._item_column))
        cells = batch.column(self._response_column)
        codes = self._encode_responses(cells, items)
        is_used = (examinees >= 0) & (items >= 0)
        is_incomplete = ~is_used & ((examinees >= 0) | (items >= 0) | (codes != MISSING_CODE))
        if is_incomplete.any():
            raise InputError(
                f"row {first_row + is_incomplete.argmax()} lacks its examinee or item."
            )
        self._validate_codes(cells, codes, items, first_row)
        if not is_used.all():
            batch, ids = batch.filter(is_used), ids.filter(is_used)
            examinees, items, codes = examinees[is_used], items[is_used], codes[is_used]

        # Indices are assigned in order, so an examinee's first row raises the running maximum.
        running_maxima = np.maximum.accumulate(np.append(known_count - 1, examinees))
        first_rows = np.flatnonzero(running_maxima[1:] > running_maxima[:-1])
        if len(first_rows):
            self._id_chunks.append(ids.take(first_rows))
        for label, column in list(self._extra_columns.items()):
            values = trim_cells(batch.column(self._extra_indices[label]))
            if not column.add_rows(values, examinees, first_rows):
                del self._extra_columns[label]  # it describes responses, not examinees

        if self._test is not None:
            if not (is_in_test := items < len(self._test)).all():
                examinees, items, codes = (x[is_in_test] for x in (examinees, items, codes))
            self._is_item_present[items] = True
        spool.write_responses(examinees, items, codes)

    def _index_items(self, cells: pa.Array) -> IntArray:
        items = self._item_index.add_strings(_convert_to_labels(trim_cells(cells))) - 1
        self._item_names += self._item_index.get_strings(len(self._item_names) + 1).to_pylist()
        if self._test is None and len(self._item_names) > _MAX_ITEM_COUNT:
            raise InputError(
                f"it has over {_MAX_ITEM_COUNT:,} distinct items. Check the order of "
                "`long=(id, item, response)`."
            )
        return items

    def _encode_responses(self, cells: pa.Array, items: IntArray) -> IntArray:
        codes = self._encoder.encode_cells(cells)
        keys = list(map(self._encoder.get_key, self._item_names)) if self._encoder.key else []
        for key in set(keys) - {None}:
            has_key = np.array([*(other == key for other in keys), False])[items]
            codes[has_key] = self._encoder.encode_cells(cells.filter(has_key), key)
        return codes

    def _validate_codes(
        self, cells: pa.Array, codes: IntArray, items: IntArray, first_row: int
    ) -> None:
        category_counts = np.full(len(self._item_names) + 1, MAX_CATEGORY_COUNT)
        is_checked = items >= 0
        if self._test is not None:
            category_counts[: len(self._test)] = self._encoder.count_codes(self._test)
            is_checked &= items < len(self._test)
        is_invalid = is_checked & ((codes == INVALID_CODE) | (codes >= category_counts[items]))
        if is_invalid.any():
            index = int(is_invalid.argmax())
            name, cell = self._item_names[items[index]], cells[index].as_py()
            problem = self._encoder.describe_invalid_cell(cell, name, category_counts[items[index]])
            remedy = self._encoder.describe_remedy([cell], bool((codes == 0).any()))
            raise InputError(f"row {first_row + index}, item {name}: {problem}. {remedy}")


def _normalize_name(name: str) -> str:
    """Remove letter case, spaces and surrounding punctuation."""
    return "".join(name.casefold().split()).strip(string.punctuation)


def _convert_to_labels(cells: pa.Array) -> pa.Array:
    return cells if pa.types.is_string(cells.type) else trim_cells(cells.cast(pa.string()))


def _build_code_matrix(records: np.ndarray, ids: pa.Array, item_names: list[str]) -> IntArray:
    codes = np.full((len(ids), len(item_names)), _ABSENT_CODE, dtype=np.int8)
    cell_indices = records["row"].astype(np.int64) * len(item_names) + records["item"]
    codes.ravel()[cell_indices] = records["code"]
    if np.count_nonzero(codes != _ABSENT_CODE) < len(records):
        row, item, _ = records[pd.Index(cell_indices).duplicated().argmax()].tolist()
        raise InputError(
            f"examinee {ids[row]} answers item {item_names[item]} twice. Keep one row."
        )
    return np.maximum(codes, MISSING_CODE, out=codes)
