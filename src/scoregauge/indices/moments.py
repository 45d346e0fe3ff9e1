"""A score's conditional moments: all that any index needs to know about it at each theta."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from scoregauge.core.types import FloatArray, IntArray

_TIE_TOLERANCE = 1e-6  # a score within this many units of a threshold reaches it


@dataclass(frozen=True)
class ConditionalMoments:
    """Moments and probabilities by theta. `passes` has a row for each cut."""

    mean: FloatArray
    variance: FloatArray
    at_bounds: FloatArray
    passes: FloatArray

    def __getitem__(self, columns: slice | IntArray) -> ConditionalMoments:
        return ConditionalMoments(*(values[..., columns] for values in vars(self).values()))


@dataclass(frozen=True)
class MomentSpecification:
    """What to record about a score.

    `origin` is near its mean, which keeps the variance precise. A score passes at or above each of
    `thresholds` or, if `direction` is -1, at or below. `unit` scales the tolerance for ties.
    """

    thresholds: FloatArray
    bounds: tuple[float, float] = (-np.inf, np.inf)
    origin: float = 0.0
    direction: int = 1
    unit: float = 1.0

    @property
    def feature_count(self) -> int:
        return 3 + len(self.thresholds)

    def compute_features(self, scores: FloatArray) -> FloatArray:
        """Return the functions of `scores` whose conditional expectations give the moments."""
        centred = scores - self.origin
        at_bounds = (scores <= self.bounds[0]) | (scores >= self.bounds[1])
        thresholds = self.direction * self.thresholds[:, None] - _TIE_TOLERANCE * self.unit
        return np.vstack([centred, centred**2, at_bounds, self.direction * scores >= thresholds])

    def compute_moments(self, expectations: FloatArray) -> ConditionalMoments:
        first, second, at_bounds = expectations[:3]
        variance = np.maximum(second - first**2, 0)
        return ConditionalMoments(
            first + self.origin, variance, at_bounds, np.clip(expectations[3:], 0, 1)
        )

    def compute_distribution_moments(
        self, distributions: list[tuple[FloatArray, FloatArray]]
    ) -> ConditionalMoments:
        """Return the moments of a score given as its values and probabilities at each theta."""
        return self.compute_moments(
            np.column_stack([self.compute_features(x) @ weights for x, weights in distributions])
        )
