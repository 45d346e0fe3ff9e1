"""Fast construction of small data frames."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks


@lru_cache(maxsize=64)
def _get_column_index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def repeat_labels(labels: Iterable[str], count: int = 1) -> pd.api.extensions.ExtensionArray:
    """Return a text column with each of `labels` `count` times in a row."""
    return _get_repeated_labels(tuple(labels), count).copy()


@lru_cache(maxsize=16)
def _get_repeated_labels(labels: tuple[str, ...], count: int) -> pd.api.extensions.ExtensionArray:
    return pd.array(labels, dtype="str").repeat(count)


def build_frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Return equally long numeric or extension arrays as a frame, without copying them.

    The usual constructor's checks take longer than computing a short test's conversion table.
    """
    blocks = [
        (values[None] if isinstance(values, np.ndarray) else values, np.array([index]))
        for index, values in enumerate(columns.values())
    ]
    rows = pd.RangeIndex(len(next(iter(columns.values()))))
    return create_dataframe_from_blocks(blocks, rows, _get_column_index(tuple(columns)).view())
