"""Which columns of a response file are items, and which describe examinees."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.model.responses import EncodedResponses, select_item_columns

PERSON_PATTERN = re.compile(
    r"((person|student|examinee|candidate|subject|respondent|case|user)[\W_]?)?(id|name|number|no)?",
    re.I,
)
_COVARIATE_PATTERN = re.compile(
    r"group|form|booklet|sex|gender|grade|age|school|class|country|year|weight|total"
    r"|score|theta",
    re.I,
)


@dataclass(frozen=True)
class Batch:
    """Some examinees' responses, and their other columns."""

    responses: EncodedResponses
    extra_columns: dict[str, pa.Array]


def trim_cells(column: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(column) if pa.types.is_string(column.type) else column


def find_item_columns(header: list[str], names: Sequence[str]) -> list[int]:
    """Return the index of each of `names`. Letter case counts only where it must."""
    folded_header, labels = [label.lower() for label in header], list(header)
    for name in set(names) - set(header):
        if folded_header.count(name.lower()) == 1:
            index = folded_header.index(name.lower())
            labels[index] = header[index] if header[index] in names else name
    indices = pd.DataFrame([range(len(labels))], columns=labels)
    return np.ravel(select_item_columns(indices, names)).tolist()


def find_column(header: list[str], name: str) -> int:
    if name.lower() not in map(str.lower, header):
        raise InputError(format_unknown_value_message("column", name, header))
    return find_item_columns(header, [name])[0]


def label_columns(header: list[str], indices: Sequence[int]) -> dict[str, int]:
    """Return a distinct label for each of the columns `indices`."""
    labels: dict[str, int] = {}
    for index in indices:
        is_usable = header[index] and header[index] not in labels
        labels[header[index] if is_usable else f"{header[index]} column {index + 1}".strip()] = (
            index
        )
    return labels


def infer_item_names(header: list[str], kept_indices: set[int]) -> list[str]:
    """Return the names of all columns but the IDs and `kept_indices`."""
    names = [
        name
        for index, name in enumerate(header)
        if index not in kept_indices and not PERSON_PATTERN.fullmatch(name)
    ]
    if covariates := [name for name in names if _COVARIATE_PATTERN.fullmatch(name)]:
        raise InputError(
            f"the column {format_list(covariates)} does not look like an item. Name it as `groups` "
            "or `keep`, or name the items with `items`."
        )
    if not names:
        raise InputError("it has no item columns.")
    return names
