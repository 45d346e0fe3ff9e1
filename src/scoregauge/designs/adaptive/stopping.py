"""When an adaptive test ends."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray


@dataclass(frozen=True)
class StoppingRule:
    """Stops at `max_items`, or from `min_items` on when any of the other criteria is met."""

    min_items: int
    max_items: int
    max_se: float | None
    min_se_change: float | None
    cuts: FloatArray
    confidence: float

    def is_met(
        self, item_count: int, estimates: FloatArray, se: FloatArray, previous_se: FloatArray
    ) -> BoolArray:
        is_finished = np.full(len(estimates), item_count >= self.max_items)
        if item_count < self.min_items:
            return is_finished
        if self.max_se is not None:
            is_finished |= se <= self.max_se
        if self.min_se_change is not None:
            with np.errstate(invalid="ignore"):  # an MLE's standard error can be infinite twice
                is_finished |= np.abs(previous_se - se) < self.min_se_change
        if len(self.cuts):
            half_widths = NormalDist().inv_cdf((1 + self.confidence) / 2) * se
            is_finished |= np.abs(estimates[:, None] - self.cuts).min(axis=1) > half_widths
        return is_finished
