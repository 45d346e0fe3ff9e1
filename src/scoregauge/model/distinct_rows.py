"""The distinct response patterns of a sample, and its distinct sets of answered items."""

import numpy as np

from scoregauge.core.parallel import split_range
from scoregauge.core.types import IntArray

_CHUNK_CELL_COUNT = 4_000_000


def _index_distinct_rows(rows: np.ndarray) -> tuple[IntArray, IntArray]:
    keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def find_distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, IntArray]:
    """Return the sorted distinct `rows` of one-byte values, and each row's index among them."""
    first_indices, inverse = _index_distinct_rows(rows)
    return rows[first_indices], inverse


def find_item_sets(codes: IntArray) -> tuple[IntArray, IntArray]:
    """Return the first row with each set of answered items, in order, and each row's set."""
    chunks = split_range(len(codes), _CHUNK_CELL_COUNT // codes.shape[1])
    bits = np.concatenate([np.packbits(codes[chunk] >= 0, axis=1) for chunk in chunks])
    first_rows, set_indices = _index_distinct_rows(bits)
    order = np.argsort(first_rows)
    return first_rows[order], np.argsort(order)[set_indices]
