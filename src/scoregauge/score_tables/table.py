"""The score table: one row for each class of response patterns, one column for each theta."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from scoregauge.core.types import FloatArray, IntArray

CurveFunction = Callable[[FloatArray], FloatArray]
LOG_FLOOR = -300.0
"""Logarithms stop here before `exp`, which is slow where it underflows."""


class ScoreTable(ABC):
    """Rows with their likelihoods. A table of summed scores also has `scores`, one for each row."""

    scores: IntArray

    @abstractmethod
    def compute_log_likelihood(self, theta: FloatArray) -> FloatArray:
        """Return log P(row | theta). The array may be shared, so callers must not modify it."""

    def sum_item_curves(self, item_curves: CurveFunction, theta: FloatArray) -> FloatArray:
        """Sum `item_curves` over each row's items. If all rows have the same, return one row."""
        return _sum_over_items(item_curves, theta.tobytes())

    def compute_probabilities(self, theta: FloatArray) -> FloatArray:
        return np.exp(np.maximum(self.compute_log_likelihood(theta), LOG_FLOOR))

    def compute_expectations(self, values: FloatArray, theta: FloatArray) -> FloatArray:
        """Return the sum of value * P(row | theta), for `values` with a column for each row."""
        return values @ self.compute_probabilities(theta)


@lru_cache(maxsize=32)
def _sum_over_items(item_curves: CurveFunction, theta_bytes: bytes) -> FloatArray:
    """The estimators share these sums. `item_curves` is a method of a test."""
    theta = np.frombuffer(theta_bytes)
    return item_curves.__self__.sum_over_items(item_curves, theta)[None]  # type: ignore[attr-defined]
