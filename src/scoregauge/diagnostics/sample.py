"""The responses to be diagnosed, with their case weights and groups."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scoregauge.core.parallel import split_range
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.model.test import Test

CHUNK_CELL_COUNT = 60_000
"""Examinees are processed in chunks of about this many cells, which fit a core's cache."""


def get_category_indices(test: Test) -> IntArray:
    """Return the response code of each category row."""
    return np.arange(test.offsets[-1]) - test.repeat_by_category(test.offsets[:-1])


@dataclass(frozen=True)
class ResponseSample:
    """Encoded responses to `test`, in which every row has at least one response.

    `weights` sum to the effective sample size. `group_indices` index `group_names`, and are -1
    for an examinee in no group.
    """

    test: Test
    codes: IntArray
    weights: FloatArray
    group_indices: IntArray
    group_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def has_missing(self) -> bool:
        return bool(self.codes.min() < 0)

    @cached_property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    @cached_property
    def scores(self) -> IntArray:
        """The points of each response: `codes`, unless a model skips or repeats some points."""
        if (self.test.points == get_category_indices(self.test)).all():
            return self.codes
        points = self.test.points[self.test.offsets[:-1] + np.maximum(self.codes, 0)]
        return np.where(self.codes < 0, -1, points).astype(np.int16)

    def select(self, rows: IntArray | BoolArray | slice) -> ResponseSample:
        """Return the sample of the examinees in `rows`."""
        return replace(
            self,
            codes=np.ascontiguousarray(self.codes[rows]),
            weights=np.ascontiguousarray(self.weights[rows]),
            group_indices=self.group_indices[rows],
        )

    def split_rows(self, column_count: int) -> list[slice]:
        """Return chunks of rows, for arrays with `column_count` columns."""
        return split_range(len(self), max(256, CHUNK_CELL_COUNT // column_count))
