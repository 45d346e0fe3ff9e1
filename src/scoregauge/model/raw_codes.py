"""Responses in the user's own category codes, which may start above 0."""

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError
from scoregauge.core.types import IntArray
from scoregauge.model.responses import (
    EncodedResponses,
    Responses,
    encode_responses,
    select_item_columns,
)
from scoregauge.model.test import Test

RECODED_ATTRIBUTE = "scoregauge_coded_from_zero"
"""Marks, in `DataFrame.attrs`, responses from which `lowest_code` is already subtracted."""


def parse_lowest_code(lowest_code: object) -> int:
    if not isinstance(lowest_code, int | np.integer):
        raise InputError(f"`lowest_code` must be a whole number; got {lowest_code!r}.")
    return int(lowest_code)


def subtract_lowest_code(
    responses: Responses, lowest_code: int, test: Test | None = None
) -> Responses:
    """Return the columns of `test` (default: all) coded from 0, unless they already are."""
    is_recoded = isinstance(responses, pd.DataFrame) and responses.attrs.get(RECODED_ATTRIBUTE)
    if not lowest_code or is_recoded or isinstance(responses, EncodedResponses):
        return responses
    table = pd.DataFrame(responses if test is None else select_item_columns(responses, test.names))
    numbers = table.apply(pd.to_numeric, errors="coerce").astype(float)
    codes = numbers.to_numpy() - lowest_code
    limits = np.inf if test is None else test.categories
    for row, item in np.argwhere((codes < 0) | (codes >= limits)):
        name = table.columns[item] if test is None else test.names[item]
        raise InputError(
            f"`lowest_code` is {lowest_code}, but item {name} has the code "
            f"{numbers.iat[row, item]:g} in row {row + 1}. Make a code for a missing response NaN, "
            "or pass the `lowest_code` of these responses."
        )
    return (numbers - lowest_code).where(numbers.notna(), table)


def encode_coded_responses(responses: Responses, test: Test, lowest_code: int) -> IntArray:
    """Return the codes of `responses`, whose categories are counted from `lowest_code`."""
    recoded = subtract_lowest_code(responses, lowest_code, test)
    return encode_responses(recoded, test.names, test.categories)
