"""Scrambled Sobol points over the abilities and the scores of two independent administrations."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from scoregauge.analysis.composite.score import (
    CompositeScore,
    find_nearest_nodes,
    interpolate_curves,
)
from scoregauge.core.types import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class PointSet:
    """Ability deviates `z` by subtest and point, and score `ranks` for each administration."""

    composite: CompositeScore
    z: FloatArray
    ranks: FloatArray

    @cached_property
    def nodes(self) -> IntArray:
        return find_nearest_nodes(self.z)

    @cached_property
    def targets(self) -> FloatArray:
        return interpolate_curves(self.composite.stack_curves("target"), self.z)

    @cached_property
    def true_totals(self) -> FloatArray:
        """The weighted sum of the targets, with the intercept."""
        return self.composite.reporting.transform(self.composite.weights @ self.targets)

    @cached_property
    def scores(self) -> FloatArray:
        """Subtest scores by administration, subtest and point."""
        by_subtest = [
            subtest.compute_quantiles(self.nodes[index], self.ranks[:, index])
            for index, subtest in enumerate(self.composite.subtests)
        ]
        return np.stack(by_subtest, axis=1)

    @cached_property
    def totals(self) -> FloatArray:
        """Weighted sums by administration and point, without the intercept."""
        return self.composite.weights @ self.scores

    @cached_property
    def reported_totals(self) -> FloatArray:
        return self.composite.reporting(self.totals)


class PointSequence:
    """One seeded sequence, drawn in batches whose sizes are powers of 2."""

    def __init__(self, composite: CompositeScore, seed: int) -> None:
        self._composite = composite
        self._factor_count = composite.loadings.shape[1]
        dimension_count = self._factor_count + 2 * len(composite.subtests)
        self._engine = qmc.Sobol(dimension_count, seed=seed)

    def draw_uniforms(self, point_count: int) -> FloatArray:
        # The offset is half the engine's resolution, and keeps every coordinate above 0.
        return np.ascontiguousarray(self._engine.random(point_count).T) + 2.0**-31

    def build_points(
        self, uniforms: FloatArray, first_factor: FloatArray | None = None
    ) -> PointSet:
        """Map `uniforms` to points. `first_factor` replaces the first factor's normal deviates."""
        factors = ndtri(uniforms[: self._factor_count])
        if first_factor is not None:
            factors[0] = first_factor
        ranks = uniforms[self._factor_count :].reshape(2, len(self._composite.subtests), -1)
        return PointSet(self._composite, self._composite.loadings @ factors, ranks)

    def draw_points(self, point_count: int) -> PointSet:
        return self.build_points(self.draw_uniforms(point_count))
