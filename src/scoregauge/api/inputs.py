"""Conversion of the paths and tables that public functions accept."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import scoregauge as sg
from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.core.types import FloatArray
from scoregauge.model.raw_codes import encode_coded_responses, parse_lowest_code
from scoregauge.model.responses import EncodedResponses, Responses
from scoregauge.model.test import Test

if TYPE_CHECKING:
    from scoregauge.calibration.result import Calibration

ItemsLike: TypeAlias = "Test | Calibration | pd.DataFrame | str | os.PathLike[str]"


def load_items(items: ItemsLike, parameter: str = "test") -> Test | Calibration:
    """Return `items` as a test or a calibration. A directory is read as a calibration."""
    if isinstance(items, Test):
        return items
    if isinstance(items, pd.DataFrame):
        return sg.read_items(items)
    if isinstance(items, str | os.PathLike):
        path = Path(items)
        return sg.read_calibration(path) if path.is_dir() else sg.read_items(path)

    from scoregauge.calibration.result import Calibration

    if not isinstance(items, Calibration):
        raise InputError(
            f"`{parameter}` must be a test, a calibration, an item table or the path of one; "
            f"got a {type(items).__name__}."
        )
    return items


def resolve_lowest_code(items: Test | Calibration, lowest_code: int | None) -> int:
    """Return `lowest_code`, or else the one that `items` were calibrated with, or else 0."""
    if lowest_code is None:
        return 0 if isinstance(items, Test) else int(items.lowest_code)
    return parse_lowest_code(lowest_code)


def load_form(items: ItemsLike, group: object | None = None) -> Test:
    """Return the test, or the items and population of a calibration's `group`."""
    source = load_items(items)
    if not isinstance(source, Test):
        return source.form(group)
    if group is not None:
        raise InputError(
            f"`group` needs a calibration, but the items have no groups; got '{group}'."
        )
    return source


def get_response_column(
    responses: Responses, column: ArrayLike | str | None, parameter: str
) -> ArrayLike | None:
    """Return the column of `responses` that `column` names, or `column` if it holds values."""
    if not isinstance(column, str):
        return column
    headings = list(responses.columns) if isinstance(responses, pd.DataFrame) else []
    for index, heading in enumerate(headings):
        if str(heading).strip().lower() == column.strip().lower():
            return np.asarray(pd.DataFrame(responses).iloc[:, index])
    message = format_unknown_value_message("column of `responses`", column, map(str, headings))
    raise InputError(f"`{parameter}`: {message}")


def load_responses(
    responses: Responses | str | os.PathLike[str],
    test: Test,
    lowest_code: int,
    case_weights: ArrayLike | str | None,
) -> tuple[EncodedResponses, FloatArray | None]:
    """Return the encoded responses to `test`, and the validated case weights."""
    from scoregauge.calibration.sample import CaseWeights

    if isinstance(responses, str | os.PathLike):
        responses = sg.read_responses(Path(responses), test, lowest_code=lowest_code or None)
    encoded = EncodedResponses(encode_coded_responses(responses, test, lowest_code), test.names)
    weights = get_response_column(responses, case_weights, "case_weights")
    if weights is None:
        return encoded, None
    return encoded, CaseWeights.from_values(weights, len(encoded.codes)).values
