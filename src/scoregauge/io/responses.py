"""Response files, wide or long, read one batch at a time."""

import itertools
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoregauge.core.errors import InputError
from scoregauge.core.parallel import prefetch_items
from scoregauge.core.progress import track_progress
from scoregauge.core.selection import select_names
from scoregauge.core.types import IntArray
from scoregauge.io import tabular
from scoregauge.io.long_responses import LongReader, find_long_columns
from scoregauge.io.response_coding import KeyLike, ResponseEncoder, ResponseOptions
from scoregauge.io.response_columns import (
    Batch,
    find_column,
    find_item_columns,
    infer_item_names,
    label_columns,
    trim_cells,
)
from scoregauge.io.streaming import Stream, open_stream
from scoregauge.model.raw_codes import RECODED_ATTRIBUTE
from scoregauge.model.responses import INVALID_CODE, EncodedResponses
from scoregauge.model.test import MAX_CATEGORY_COUNT, Test

__all__ = ["Batch", "ResponseFile", "ResponseOptions", "read_responses"]

_STRING_COLUMN_PATTERN = re.compile(
    r"(resp(onse)?s?|answers?|items?)([\W_]?(string|vector|pattern))?|pattern", re.I
)
_KEY_ROW_PATTERN = re.compile(r"(answer[\W_]?)?key|correct[\W_]?answers?", re.I)
_MIN_RESPONSE_COUNT_FOR_CODE_CHECK = 100


class ResponseFile:
    """A one-pass iterable of batches. Without a test, all but IDs and `keep` are items."""

    def __init__(
        self,
        source: Path | pd.DataFrame,
        test: Test | None,
        options: ResponseOptions,
        encoder: ResponseEncoder | None = None,
    ) -> None:
        if test is not None and options.items is not None:
            raise InputError("`items` has no effect with a `test`. Select the test's items.")
        self.path = Path("responses") if isinstance(source, pd.DataFrame) else source
        self.test, self.options = test, options
        self._encoder = encoder or ResponseEncoder(options)
        with tabular.translate_read_errors(self.path):
            self._stream = open_stream(
                source,
                test.names if test else (),
                has_header=options.header,
                sheet=options.sheet,
                response_start=options.response_start,
            )
        self.row_count = self._stream.row_count

    def __iter__(self) -> Iterator[Batch]:
        with tabular.translate_read_errors(self.path):
            examinee_count = response_count = max_code = 0
            has_code_zero = self.options.lowest_code is not None or bool(self._encoder.key)
            for batch in self._validate_key_matches(self._read_batches()):
                codes = batch.responses.codes
                examinee_count += len(codes)
                if not has_code_zero and codes.size:
                    has_code_zero, max_code = bool((codes == 0).any()), max(max_code, codes.max())
                    response_count += int((codes > 0).sum())
                if self.options.blanks_as_wrong:  # a row without any response is no examinee's test
                    codes[(codes < 0) & (codes >= 0).any(axis=1, keepdims=True)] = 0
                yield batch
            if not examinee_count:
                raise InputError("it has no examinees.")
            is_informative = max_code > 1 and response_count >= _MIN_RESPONSE_COUNT_FOR_CODE_CHECK
            if is_informative and not has_code_zero:
                raise InputError(
                    "no response is 0. If the codes start at 1, pass `lowest_code=1`. If they do "
                    "start at 0, pass `lowest_code=0`."
                )

    def _validate_key_matches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Yield `batches`, and then check that each keyed item has a correct response."""
        first_batch = next(batches, None)
        if first_batch is None:
            return
        names = first_batch.responses.names
        response_counts, has_correct = np.zeros(len(names), int), np.zeros(len(names), bool)
        for batch in itertools.chain([first_batch], batches):
            if self._encoder.key and not has_correct.all():
                response_counts += (batch.responses.codes >= 0).sum(axis=0)
                has_correct |= (batch.responses.codes > 0).any(axis=0)
            yield batch
        self._encoder.validate_correct_counts(names, response_counts, has_correct)

    def read_all(self) -> tuple[EncodedResponses, pd.DataFrame]:
        """Return all the codes, and the columns that are not items."""
        batches = []
        with track_progress("Reading", self.row_count, "rows") as advance_progress:
            for batch in self:
                batches.append(batch)
                advance_progress(len(batch.responses.codes))
        codes = np.concatenate([batch.responses.codes for batch in batches])
        extra_table = pa.concat_tables([pa.table(batch.extra_columns) for batch in batches])
        return EncodedResponses(codes, batches[0].responses.names), extra_table.to_pandas()

    def _read_batches(self) -> Iterator[Batch]:
        long_columns = find_long_columns(self._stream.header, self.options.long)
        if long_columns is None:
            yield from self._read_wide_batches()
            return
        reader = LongReader(self._stream, long_columns, self.test, self._encoder)
        for batch in reader.read_batches():
            self.row_count = reader.examinee_count
            if self.options.items is None:
                yield batch
                continue
            names = select_names(self.options.items, batch.responses.names)
            codes = batch.responses.codes[:, find_item_columns(list(batch.responses.names), names)]
            yield Batch(EncodedResponses(codes, names), batch.extra_columns)

    def _select_item_names(self, header: list[str]) -> list[str]:
        kept_indices = {find_column(header, name) for name in self.options.keep}
        if self.test is not None:
            return list(self.test.names)
        if self.options.items is None:
            return infer_item_names(header, kept_indices)
        candidates = [
            name for index, name in enumerate(header) if name and index not in kept_indices
        ]
        return select_names(self.options.items, candidates)

    def _read_wide_batches(self) -> Iterator[Batch]:
        batches = filter(len, prefetch_items(self._stream.batches))
        if (first_batch := next(batches, None)) is None:
            return
        stream = Stream(self._stream.header, itertools.chain([first_batch], batches), None)
        stream = _expand_response_strings(stream, first_batch, self.test)
        header, names = stream.header, self._select_item_names(stream.header)
        self._encoder.validate_key(names)
        item_indices, keys = (
            find_item_columns(header, names),
            list(map(self._encoder.get_key, names)),
        )
        extra_indices = sorted(set(range(len(header))) - set(item_indices))
        # A separator at the end of each row makes a last column without a heading or values.
        is_last_empty = not header[-1] and _is_empty(
            first_batch.column(first_batch.num_columns - 1)
        )
        extra_labels = label_columns(header, extra_indices[: -1 if is_last_empty else None])
        category_counts = (
            self._encoder.count_codes(self.test)
            if self.test
            else np.full(len(names), MAX_CATEGORY_COUNT)
        )
        first_row = 1
        for batch in stream.batches:
            if is_last_empty and not _is_empty(batch.column(len(header) - 1)):
                raise InputError("some rows have a value after the last heading. Name that column.")
            columns = [batch.column(index) for index in item_indices]
            codes = np.stack(list(map(self._encoder.encode_cells, columns, keys)))
            if codes.min() == INVALID_CODE or (codes.max(axis=1) >= category_counts).any():
                raise self._build_code_error(columns, codes, names, category_counts, first_row)
            extra_columns = {
                label: trim_cells(batch.column(index)) for label, index in extra_labels.items()
            }
            if first_row == 1 and self._is_key_row(codes[:, 0], extra_columns):
                codes = codes[:, 1:]
                extra_columns = {label: cells[1:] for label, cells in extra_columns.items()}
            first_row += len(batch)
            yield Batch(EncodedResponses(np.ascontiguousarray(codes.T), names), extra_columns)

    def _is_key_row(self, codes: IntArray, extra_columns: Mapping[str, pa.Array]) -> bool:
        """Return whether the first row, with `codes`, repeats `key`, as scanning software does."""
        labels = [str(cells[0]) for cells in extra_columns.values()]
        label = next(filter(_KEY_ROW_PATTERN.fullmatch, labels), None)
        if label is None or (label.istitle() and " " not in label and (codes == 0).any()):
            return False  # Key is also a surname
        if not self._encoder.key or (codes == 0).any():
            raise InputError(
                f"its first row, '{label}', looks like an answer key, and `key` is absent or "
                "differs from it. Remove that row."
            )
        warnings.warn(f"The row '{label}' repeats `key`, and is left out.", stacklevel=2)
        return True

    def _build_code_error(
        self,
        columns: list[pa.Array],
        codes: IntArray,
        names: list[str],
        category_counts: IntArray,
        first_row: int,
    ) -> InputError:
        """`codes` is by item and examinee."""
        is_invalid = (codes == INVALID_CODE) | (codes >= category_counts[:, None])
        lines, cells = [], []
        for item in np.flatnonzero(is_invalid.any(axis=1))[:10]:
            row = int(is_invalid[item].argmax())
            cells.append(columns[item][row].as_py())
            problem = self._encoder.describe_invalid_cell(
                cells[-1], names[item], category_counts[item]
            )
            lines.append(f"\n  item {names[item]}, examinee {first_row + row}: {problem}")
        remedy = self._encoder.describe_remedy(cells, bool((codes == 0).any()))
        return InputError(f"some responses are not valid codes. {remedy}{''.join(lines)}")


def _is_empty(column: pa.Array) -> bool:
    return (
        pa.types.is_string(column.type) and not pc.any(pc.not_equal(trim_cells(column), "")).as_py()
    )


def _expand_response_strings(
    stream: Stream, first_batch: pa.RecordBatch, test: Test | None
) -> Stream:
    """Replace a column with one character for each item by the items' columns, at its position."""
    header = stream.header
    folded_header = {name.casefold() for name in header}
    indices = [
        index
        for index, name in enumerate(header)
        if _STRING_COLUMN_PATTERN.fullmatch(name)
        and first_batch.column(index).type in (pa.string(), pa.large_string())
    ]
    if len(indices) != 1 or (test and any(name.casefold() in folded_header for name in test.names)):
        return stream
    (index,) = indices
    length = len(test) if test else pc.max(pc.utf8_length(first_batch.column(index))).as_py()
    if not length or length < 2:
        return stream
    names = list(test.names) if test else [str(number + 1) for number in range(length)]
    expanded_header = [*header[:index], *names, *header[index + 1 :]]

    def expand_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        strings = batch.column(index).fill_null("")
        lengths = pc.utf8_length(strings).to_numpy()
        if (is_wrong := (lengths != length) & (lengths > 0)).any():
            string = strings[int(is_wrong.argmax())].as_py()
            raise InputError(
                f"the response string '{string[:60]}' has {len(string)} characters, but there are "
                f"{length} items. For fixed-width text, pass `response_start`."
            )
        characters = [pc.utf8_slice_codeunits(strings, start, start + 1) for start in range(length)]
        columns = [*batch.columns[:index], *characters, *batch.columns[index + 1 :]]
        return pa.record_batch(columns, names=expanded_header)

    return Stream(expanded_header, map(expand_batch, stream.batches), stream.row_count)


def read_responses(
    source: str | Path | pd.DataFrame,
    test: Test | None = None,
    *,
    missing: Sequence[str] = (),
    lowest_code: int | None = None,
    blanks_as_wrong: bool = False,
    long: Sequence[str] | None = None,
    keep: Sequence[str] = (),
    header: bool = True,
    sheet: str | None = None,
    key: KeyLike | None = None,
    items: str | Sequence[str] | None = None,
    response_start: int | None = None,
) -> pd.DataFrame:
    """Read a response file.

    Parameters
    ----------
    source : path or DataFrame
        Delimited text (perhaps compressed), a workbook, Parquet, SPSS, Stata or SAS.
    test : Test, optional
        Its items are matched to columns by name, and all other columns are kept.
    missing : list of str
        Codes for a missing response, besides blanks, NA and the like.
    lowest_code : int, optional
        The code of each item's lowest category, if it is not 0.
    blanks_as_wrong : bool
        Score missing responses as 0, except in a row without any response.
    long : (str, str, str), optional
        The examinee, item and response columns of a file with one row for each response.
    keep : list of str
        Columns that are not items.
    header : bool
        False if the file has only the items' columns, in order, without names.
    sheet : str, optional
        The workbook's sheet.
    key : path, DataFrame or mapping, optional
        The correct option of each item whose responses are options, as `item` and `key`.
    items : str or list of str, optional
        Without a `test`, the columns that are items; `*` is a wildcard.
    response_start : int, optional
        In fixed-width text, the position (from 1) of the first response's character.

    Returns
    -------
    DataFrame
        The other columns, and then the items', scored from 0 with NaN for missing responses.

    Examples
    --------
    >>> pd.DataFrame({"id": ["007"], "q1": ["B"], "q2": ["C"]}).to_csv("answers.csv", index=False)
    >>> sg.read_responses("answers.csv", key={"q1": "B", "q2": "A"})
        id   q1   q2
    0  007  1.0  0.0
    """
    keep = [keep] if isinstance(keep, str) else keep
    options = ResponseOptions(
        missing, lowest_code, blanks_as_wrong, long, keep, header, sheet, key, items, response_start
    )
    source = source if isinstance(source, pd.DataFrame) else Path(source)
    encoded, extra_columns = ResponseFile(source, test, options).read_all()
    scores = np.where(encoded.codes < 0, np.float32("nan"), encoded.codes)
    table = pd.concat([extra_columns, pd.DataFrame(scores, columns=list(encoded.names))], axis=1)
    if lowest_code:
        table.attrs[RECODED_ATTRIBUTE] = True
    return table
