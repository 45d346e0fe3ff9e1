"""Responses as the engine takes them: int8 category numbers, with -1 for a missing response."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.errors import InputError, format_list
from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.types import IntArray

MISSING_CODE = -1
INVALID_CODE = -2


@dataclass(frozen=True)
class EncodedResponses:
    """Responses that are already int8 with MISSING_CODE for blanks. Elsewhere, -1 is refused."""

    codes: IntArray
    names: Sequence[str]


Responses: TypeAlias = pd.DataFrame | EncodedResponses | ArrayLike


@partial(compile_kernel, finite=False)
def _convert_codes(values: np.ndarray, lowest: int, limits: IntArray, out: IntArray) -> bool:
    """Copy integers within their limits to `out`. Return whether any value was invalid."""
    min_code = np.int8(0)
    for n in range(len(values)):
        value = values[n]
        is_in_range = (value >= lowest) & (value < limits[n])
        whole = np.int32(value if is_in_range else 0)
        code = np.int8(
            whole
            if is_in_range & (whole == value)
            else INVALID_CODE
            if value == value
            else MISSING_CODE
        )
        out[n] = code
        min_code = min(min_code, code)
    return min_code == INVALID_CODE


def _convert_to_numbers(table: pd.DataFrame) -> np.ndarray:
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in table.dtypes):
        return table.to_numpy()
    numbers = table.apply(pd.to_numeric, errors="coerce").astype(float)
    blank = table.isna() | table.map(lambda cell: isinstance(cell, str) and not cell.strip())
    return numbers.mask(numbers.isna() & ~blank, np.inf).to_numpy()


def select_item_columns(responses: Responses, names: Sequence[str]) -> pd.DataFrame | np.ndarray:
    """The items' columns: a DataFrame's by name, an array's by position."""
    if isinstance(responses, EncodedResponses):
        if list(responses.names) == list(names):
            return responses.codes
        responses = pd.DataFrame(responses.codes, columns=list(responses.names), copy=False)
    if isinstance(responses, pd.Series):
        responses = responses.to_frame().T
    if isinstance(responses, pd.DataFrame):
        labels = [str(label).strip() for label in responses.columns]
        position = {label: k for k, label in enumerate(labels)}
        if not isinstance(responses.columns, pd.RangeIndex) or set(names) <= set(labels):
            if missing_names := [name for name in names if name not in position]:
                raise InputError(
                    f"The responses have no column for item {format_list(missing_names)}; they "
                    f"have {format_list(labels)}. Columns match items by name. Rename them, or add "
                    "an empty column for an item that no one was given."
                )
            if duplicates := sorted(
                set(pd.Index(labels)[pd.Index(labels).duplicated()]) & set(names)
            ):
                raise InputError(f"The responses have two columns named {format_list(duplicates)}.")
            return responses.iloc[:, [position[name] for name in names]]
    if isinstance(responses, np.ma.MaskedArray):
        responses = np.ma.filled(responses.astype(float), np.nan)
    values = np.atleast_2d(responses)
    if values.ndim != 2 or values.shape[1] != len(names):
        raise InputError(
            f"The responses need a row for each examinee and {len(names)} columns, one for each "
            f"item, but their shape is {values.shape}."
        )
    return values


def encode_responses(responses: Responses, names: Sequence[str], categories: IntArray) -> IntArray:
    """Return validated codes for the items `names`. NaN and None are missing."""
    columns = select_item_columns(responses, names)
    is_numeric = isinstance(columns, np.ndarray) and columns.dtype.kind in "biuf"
    values = np.asarray(columns) if is_numeric else _convert_to_numbers(pd.DataFrame(columns))
    codes = np.empty(values.shape, dtype=np.int8)
    step = max(1, 60_000 // len(names))
    limits = np.tile(categories.astype(np.int8), min(step, len(values)))

    def convert_rows(part: slice) -> bool:
        piece, lowest = values[part], MISSING_CODE if isinstance(responses, EncodedResponses) else 0
        kind = np.int8 if piece.dtype == np.int8 else float if piece.dtype.kind == "f" else np.int64
        flat = np.require(piece, kind, ["C", "W"]).ravel()
        return _convert_codes(flat, lowest, limits, codes[part].ravel())

    if any(map_parallel(convert_rows, split_range(len(values), step))):
        raise build_invalid_code_error(np.asarray(columns), codes, names, categories)
    return codes


def build_invalid_code_error(
    cells: np.ndarray,
    codes: IntArray,
    names: Sequence[str],
    categories: IntArray,
) -> InputError:
    """Return the error for INVALID_CODE entries, with the cells that they came from."""
    lines = []
    invalid = codes == INVALID_CODE
    for item in np.flatnonzero(invalid.any(axis=0))[:10]:
        row = int(invalid[:, item].argmax())
        cell = str(cells[row, item]).removesuffix(".0")
        lines.append(
            f"\n  item {names[item]}, examinee {row + 1}: '{cell}' is not a score from 0 "
            f"to {categories[item] - 1}"
        )
    remedy = (
        "If a code marks a missing response, replace it with NaN, or pass the table through "
        "`sg.read_responses` with `missing`, or with `key` for option letters."
        if (codes == 0).any()
        else "No code is 0. If the codes start at 1, pass `lowest_code=1`."
    )
    return InputError(f"Some responses are not valid codes. {remedy}{''.join(lines)}")
