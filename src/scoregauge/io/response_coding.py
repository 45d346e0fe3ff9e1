"""From the cells of a response file to category codes, through an answer key if there is one."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import BoolArray, IntArray
from scoregauge.io import tabular
from scoregauge.io.string_index import StringIndex, get_string_buffers
from scoregauge.model.responses import INVALID_CODE, MISSING_CODE
from scoregauge.model.test import MAX_CATEGORY_COUNT, Test

KeyLike: TypeAlias = Mapping[str, object] | pd.DataFrame | str | Path
_ITEM_HEADINGS: tuple[str, ...] = ("item", "item_id", "itemid", "item id", "id", "name", "question")
_ITEM_HEADINGS += ("item name", "item_name", "item number", "question_id", "question id")
_KEY_HEADINGS = (
    *("key", "answer key", "answer_key", "correct answer", "correct_answer"),
    *("correct response", "correct_response", "correct option", "answer", "correct"),
)
# Several letters, a letter with punctuation, a scoring instruction, or a spreadsheet's error.
_AMBIGUOUS_KEY = re.compile(
    r"[a-h]((\s*[,;/&]\s*|\s+(or\s+|and\s+)?)[a-h])+|\(?[a-h][.)*]|all|any|omit|drop(ped)?|#.+",
    re.I,
)
_SEVERAL_DIGITS = re.compile(r"[1-9]((\s*[,;/&]\s*|\s+(or\s+)?)[1-9])+")
_MAX_OPTION_LENGTH = 8
_OPTION_NUMBERS = frozenset("1234567")
_MIN_NUMBERED_KEY_COUNT = 8
_MIN_RESPONSE_COUNT_FOR_KEY_CHECK = 30
_UNSEEN_BYTE_CODE = 128  # -128 as int8, which is not a response code


@dataclass(frozen=True)
class ResponseOptions:
    """How a response file is laid out and coded. `read_responses` describes the fields."""

    missing: Sequence[str] = ()
    lowest_code: int | None = None
    blanks_as_wrong: bool = False
    long: Sequence[str] | None = None
    keep: Sequence[str] = ()
    header: bool = True
    sheet: str | None = None
    key: KeyLike | None = None
    items: str | Sequence[str] | None = None
    response_start: int | None = None


def normalize_cell(cell: object) -> str:
    """Return the cell's text in lower case, with a whole number as an integer and blanks as ""."""
    text = "" if cell is None else str(cell).strip().strip('"').casefold()
    if not tabular.is_number(text):
        return text
    value = tabular.parse_number(text)
    return "" if np.isnan(value) else f"{value:z.15g}"


def read_key(source: KeyLike) -> dict[str, frozenset[str]]:
    """Return each keyed item's correct options. `A|B` accepts either; a blank key is no key."""
    if isinstance(source, Mapping):
        return _parse_key_rows(
            [["item", "key"], *([str(item), str(key)] for item, key in source.items())]
        )
    if isinstance(source, pd.DataFrame):
        return _parse_key_rows(tabular.list_frame_rows(tabular.with_named_index(source)))
    with tabular.translate_read_errors(Path(source)):
        rows = tabular.read_rows(
            Path(source), None, lambda rows: _find_key_header(rows) is not None
        )
        return _parse_key_rows(rows)


def _find_key_header(rows: tabular.Rows) -> tuple[int, int, int] | None:
    for index, row in enumerate(rows[:100]):
        headings = [cell.casefold() for cell in row]
        item_columns = [headings.index(name) for name in _ITEM_HEADINGS if name in headings]
        key_columns = [headings.index(name) for name in _KEY_HEADINGS if name in headings]
        if item_columns and key_columns:
            return index, item_columns[0], key_columns[0]
    return None


def _parse_key_rows(rows: tabular.Rows) -> dict[str, frozenset[str]]:
    if (header := _find_key_header(rows)) is None:
        raise InputError("`key` needs the columns item and key.")
    header_index, item_column, key_column = header
    key: dict[str, frozenset[str]] = {}
    body = rows[header_index + 1 :]
    key_cells = [row[key_column] for row in body if any(row[key_column : key_column + 1])]
    has_digit_options = 2 * sum(len(c) == 1 and c.isdigit() for c in key_cells) > len(key_cells)
    for row in body:
        cells = dict(enumerate(row))
        item = cells.get(item_column, "")
        text = ",".join(filter(None, [cells.get(key_column), *row[len(rows[header_index]) :]]))
        if _AMBIGUOUS_KEY.fullmatch(text) or (
            has_digit_options and _SEVERAL_DIGITS.fullmatch(text)
        ):
            raise InputError(
                f"`key` has '{text[:40]}' for item {item}, which is not one option. Write A|B to "
                f"accept either option, or '{text[:40]}|' if a response must be exactly that text."
            )
        options = frozenset(map(normalize_cell, cells.get(key_column, "").split("|"))) - {""}
        if options and (not item or key.setdefault(item.casefold(), options) != options):
            raise InputError(
                f"`key` must have one row for each item; got another for '{item}'. Write A|B to "
                "accept either option."
            )
    if not key:
        raise InputError("`key` has no item with a key.")
    return key


class TextEncoder:
    """Applies `encode_cell` to string arrays, calling it once for each distinct string."""

    def __init__(self, encode_cell: Callable[[str], int]) -> None:
        self._encode_cell = encode_cell
        self._index, self._codes = StringIndex(), np.empty(0, dtype=np.int8)
        self._byte_codes = bytearray([_UNSEEN_BYTE_CODE]) * 256

    def encode_strings(self, cells: pa.Array) -> IntArray:
        if len(cells) and not cells.null_count:
            offsets, data = get_string_buffers(cells)
            # Most files have one character in every cell, and UTF-8 makes that an ASCII byte.
            if offsets[-1] - offsets[0] == len(cells) and (offsets[1:] > offsets[:-1]).all():
                return self._encode_bytes(bytearray(data[offsets[0] : offsets[-1]]))
        indices = self._index.add_strings(cells)
        if len(self._index) > len(self._codes):
            new_cells = self._index.get_strings(len(self._codes)).to_pylist()
            new_codes = np.array(list(map(self._encode_cell, new_cells)), dtype=np.int8)
            self._codes = np.append(self._codes, new_codes)
        return self._codes.take(indices)

    def _encode_bytes(self, characters: bytearray) -> IntArray:
        codes = characters.translate(self._byte_codes)
        while (index := codes.find(_UNSEEN_BYTE_CODE)) >= 0:
            byte = characters[index]
            self._byte_codes[byte] = self._encode_cell(chr(byte)) % 256
            codes = characters.translate(self._byte_codes)
        return np.frombuffer(codes, np.int8)


class ResponseEncoder:
    """Converts cells to codes from 0, interpreting each distinct cell once."""

    def __init__(self, options: ResponseOptions) -> None:
        self.options = options
        self.key = {} if options.key is None else read_key(options.key)
        missing = [options.missing] if isinstance(options.missing, str | int) else options.missing
        self._missing_cells = {"", *map(normalize_cell, missing)}
        numeric_keys = [key for key in self.key.values() if any(map(tabular.is_number, key))]
        # Keys that are all small numbers are options; other numbers, such as 9, are then codes.
        self._has_numbered_options = len(numeric_keys) >= _MIN_NUMBERED_KEY_COUNT and all(
            key <= _OPTION_NUMBERS for key in numeric_keys
        )
        self._encode_cell = cache(self._compute_code)
        self._text_encoders: dict[frozenset[str] | None, TextEncoder] = {}

    def get_key(self, item_name: str) -> frozenset[str] | None:
        return self.key.get(item_name.casefold())

    def count_codes(self, test: Test) -> IntArray:
        """Return the number of valid codes of each item."""
        return test.categories

    def validate_key(self, item_names: Sequence[str]) -> None:
        if self.key and not any(map(self.get_key, item_names)):
            raise InputError(
                f"`key` names none of the items: it has {format_list(self.key, 5)}, and the "
                f"responses have {format_list(item_names, 5)}."
            )

    def validate_correct_counts(
        self, item_names: Sequence[str], response_counts: IntArray, has_correct: BoolArray
    ) -> None:
        """Refuse a key that most items' responses never match, and warn of single such items."""
        is_keyed = np.array([self.get_key(name) is not None for name in item_names])
        is_tested = is_keyed & (response_counts >= _MIN_RESPONSE_COUNT_FOR_KEY_CHECK)
        unmatched_names = np.array(item_names)[is_tested & ~has_correct].tolist()
        message = f"no response to item {format_list(unmatched_names, 5)} matches `key`."
        if 2 * len(unmatched_names) > max(is_tested.sum(), 2):
            raise InputError(
                f"{message} If the responses are already scored, leave out `key`; otherwise, give "
                "this form's key, in the responses' own codes."
            )
        if unmatched_names:
            warnings.warn(f"In the responses, {message} Check the key.", stacklevel=2)

    def _compute_code(self, cell: object, key: frozenset[str] | None) -> int:
        text = normalize_cell(cell)
        if text in self._missing_cells:
            return MISSING_CODE
        if key is not None:
            # A number under a key of letters is a missing code, or a response already scored.
            is_comparable = tabular.is_number(text) in map(tabular.is_number, key)
            is_option = is_comparable and len(text) <= max(_MAX_OPTION_LENGTH, *map(len, key)) * 2
            if self._has_numbered_options and key <= _OPTION_NUMBERS:
                is_option = text in _OPTION_NUMBERS or text == "0"
            return int(text in key) if is_option and not text.startswith("#") else INVALID_CODE
        text = {"true": "1", "false": "0"}.get(text, text)
        value = float(text) - (self.options.lowest_code or 0) if tabular.is_number(text) else np.inf
        return int(value) if 0 <= value < MAX_CATEGORY_COUNT and value % 1 == 0 else INVALID_CODE

    def encode_cells(self, cells: pa.Array, key: frozenset[str] | None = None) -> IntArray:
        """Return int8 codes, with MISSING_CODE and INVALID_CODE."""
        if pa.types.is_null(cells.type):
            return np.full(len(cells), MISSING_CODE, dtype=np.int8)
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if pa.types.is_nested(cells.type):
            return np.full(len(cells), INVALID_CODE, dtype=np.int8)
        if not pa.types.is_string(cells.type):
            encoded = cells.dictionary_encode(null_encoding="encode")
            codes = [self._encode_cell(cell, key) for cell in encoded.dictionary.to_pylist()]
            return np.array(codes, dtype=np.int8).take(encoded.indices.to_numpy())
        if key not in self._text_encoders:
            self._text_encoders[key] = TextEncoder(partial(self._encode_cell, key=key))
        return self._text_encoders[key].encode_strings(cells)

    def describe_invalid_cell(self, cell: object, item_name: str, category_count: int) -> str:
        text, lowest_code = str(cell).strip().removesuffix(".0")[:40], self.options.lowest_code or 0
        if (key := self.get_key(item_name)) is not None:
            return f"'{text}' is not an option like the key, {'|'.join(sorted(key)).upper()}"
        return f"'{text}' is not a score from {lowest_code} to {lowest_code + category_count - 1}"

    def describe_remedy(self, cells: Sequence[object], has_lowest_code: bool) -> str:
        """Return the likely remedy for the invalid `cells`."""
        texts = [normalize_cell(cell) for cell in cells]
        if any(text.startswith("#") for text in texts):
            return "Repair these cells, recalculate the workbook, and save it again."
        if any(len(text) == 1 and text.isalpha() for text in texts) and not self.key:
            return "If the responses are option letters, pass `key`; if missing codes, `missing`."
        if not has_lowest_code and self.options.lowest_code is None and not self.key:
            return "No code is 0. If the codes start at 1, pass `lowest_code=1`."
        return (
            "If a code marks a missing response, pass it as `missing`. If a column is not an item, "
            "name it as `keep`."
        )
