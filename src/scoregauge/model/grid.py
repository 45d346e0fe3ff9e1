"""Equally spaced theta grids, with spacing adapted to a test, and interpolation on them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from scoregauge.core.compilation import round_up_to_simd_width
from scoregauge.core.types import FloatArray
from scoregauge.model.population import Population, validate_node_count
from scoregauge.model.stencil import (
    STENCIL_OFFSETS,
    STENCIL_RADIUS,
    build_stencil_matrix,
    compute_stencil_weights,
)
from scoregauge.model.test import Test


@dataclass(frozen=True)
class Grid:
    start: float
    step: float
    size: int

    @classmethod
    def from_range(cls, low: float, high: float, step: float) -> Grid:
        """Return a grid on which curves can be interpolated anywhere from `low` to `high`."""
        validate_node_count((high - low) / step)
        intervals = (
            round_up_to_simd_width((high - low) / step + 1 + 2 * STENCIL_RADIUS)
            - 1
            - 2 * STENCIL_RADIUS
        )
        step = (high - low) / intervals
        return cls(low - STENCIL_RADIUS * step, step, intervals + 1 + 2 * STENCIL_RADIUS)

    @cached_property
    def nodes(self) -> FloatArray:
        return self.start + self.step * np.arange(self.size)

    @property
    def span(self) -> tuple[float, float]:
        return float(self.nodes[STENCIL_RADIUS]), float(self.nodes[-STENCIL_RADIUS - 1])

    def compute_positions(self, theta: FloatArray | float) -> FloatArray:
        return (np.asarray(theta) - self.start) / self.step

    def build_interpolator(self, theta: FloatArray, order: int = 0) -> FloatArray:
        """Return the matrix from curves on the nodes to their derivative of `order` at `theta`."""
        positions = np.clip(self.compute_positions(theta), 0, self.size - 1)
        centers = np.rint(positions).astype(int)
        centers = np.clip(centers, STENCIL_RADIUS, self.size - 1 - STENCIL_RADIUS)
        weights = compute_stencil_weights(positions - centers, order) / self.step**order
        return build_stencil_matrix(self.size, centers[:, None] + STENCIL_OFFSETS, weights)


def build_search_grid(test: Test, low: float, high: float) -> FloatArray:
    """Return nodes that resolve every item's information peak."""
    count = (high - low) * test.max_effective_slope
    validate_node_count(count)
    return np.linspace(low, high, max(49, math.ceil(count)))


@lru_cache(maxsize=8)
def compute_min_standard_error(test: Test, low: float, high: float) -> float:
    """Return the minimum of 1 / sqrt(information) over [low, high]."""
    return 1 / math.sqrt(test.compute_information(build_search_grid(test, low, high)).max() + 1e-12)


@lru_cache(maxsize=8)
def compute_posterior_span(
    test: Test, prior: Population, log_tail: float = 14.0
) -> tuple[float, float]:
    """Return limits beyond which every pattern's posterior is below exp(-log_tail) of its peak.

    The extreme posteriors are those of the patterns with each item's extreme derivative.
    """

    def compute_extreme_slopes(theta: FloatArray) -> FloatArray:
        slopes = test.compute_log_derivatives(theta)[0]
        groups = [slopes[group.rows] for group in test.item_groups]
        return np.concatenate([np.stack([g.min(axis=1), g.max(axis=1)], axis=1) for g in groups])

    low, high = prior.span
    while True:
        low, high = low - (high - low) / 4, high + (high - low) / 4
        theta = build_search_grid(test, low, high)
        slopes = test.sum_over_items(compute_extreme_slopes, theta)
        log_likelihoods = (slopes.cumsum(axis=1) - slopes / 2) * (theta[1] - theta[0])
        log_posteriors = log_likelihoods + prior.compute_log_density(theta)
        thresholds = log_posteriors.max(axis=1, keepdims=True) - log_tail
        inside = np.flatnonzero((log_posteriors > thresholds).any(axis=0))
        if inside[0] > 0 and inside[-1] < len(theta) - 1:
            return float(theta[inside[0] - 1]), float(theta[inside[-1] + 1])
