"""A long test's curves, computed at few nodes and interpolated to many.

A long test needs fine grids, because its likelihoods are narrow or a few items are steep. But its
log-likelihoods and sums of item curves are as smooth as the items nearby, so the spacing can follow
those items.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.types import FloatArray
from scoregauge.model.item_set import ItemSet
from scoregauge.model.stencil import (
    STENCIL_OFFSETS,
    STENCIL_RADIUS,
    build_stencil_matrix,
    compute_stencil_weights,
)

MIN_OUTCOME_COUNT = 800
MIN_THETA_COUNT = 128
PROBE_COUNT = 192
BAND_COLUMN_COUNT = 96
STEP_PER_POLE_DISTANCE = 0.15
"""A logistic curve has poles at b ± iπ/a. At this ratio, interpolation errs by about 1e-6."""
MAX_STEP_IN_STANDARD_ERRORS = 3.0
"""Keeps a likelihood from underflowing within the stencil around its peak."""


@dataclass(frozen=True)
class CoarseNodes:
    """`nodes`, and the banded matrix that takes curves there to the requested thetas."""

    nodes: FloatArray
    matrix: FloatArray

    def interpolate(self, curves: FloatArray) -> FloatArray:
        """Return `curves`, whose last axis is by node, at the requested thetas."""
        out = np.empty((*curves.shape[:-1], self.matrix.shape[1]))

        def fill_columns(columns: slice) -> None:
            rows = np.flatnonzero(self.matrix[:, columns].any(axis=1))
            band = slice(rows[0], rows[-1] + 1)
            np.matmul(curves[..., band], self.matrix[band, columns], out=out[..., columns])

        map_parallel(fill_columns, split_range(out.shape[-1], BAND_COLUMN_COUNT))
        return out


def find_coarse_nodes(items: ItemSet, max_slope: float, theta: FloatArray) -> CoarseNodes | None:
    """Return fewer nodes from which `theta` can be interpolated, or None if that saves nothing."""
    if items.offsets[-1] < MIN_OUTCOME_COUNT or len(theta) < MIN_THETA_COUNT:
        return None
    return _find_coarse_nodes(items, max_slope, theta.tobytes())


@lru_cache(maxsize=8)
def _find_coarse_nodes(items: ItemSet, max_slope: float, theta_bytes: bytes) -> CoarseNodes | None:
    theta = np.frombuffer(theta_bytes)
    is_located = all(group.model.uses_difficulties for group in items.item_groups)
    if not (is_located and items.slopes.any() and np.isfinite(theta).all() and np.ptp(theta) > 0):
        return None
    steps = _compute_steps(items, max_slope, theta)
    centers = np.rint(theta / steps)
    stencil_nodes = (centers[:, None] + STENCIL_OFFSETS) * steps[:, None]
    nodes, rows = np.unique(stencil_nodes, return_inverse=True)
    if len(nodes) >= len(theta):
        return None
    weights = compute_stencil_weights(theta / steps - centers)
    return CoarseNodes(nodes, build_stencil_matrix(len(nodes), rows, weights))


def _compute_steps(items: ItemSet, max_slope: float, theta: FloatArray) -> FloatArray:
    """Return the spacing at each theta. Spacings differ by powers of 2, so they share nodes."""
    has_location = np.isfinite(items.difficulties) & (items.step_slopes != 0)
    locations = items.difficulties[has_location]
    slopes = np.abs(items.step_slopes[has_location]) * max_slope / np.abs(items.slopes).max()
    # The steps of one item share its curvature.
    shares = np.broadcast_to(1 / items.step_counts[:, None], has_location.shape)[has_location]
    margin = np.ptp(theta) / 8
    probes, spacing = np.linspace(
        theta.min() - margin, theta.max() + margin, PROBE_COUNT, retstep=True
    )
    distances, curvatures = np.empty((2, PROBE_COUNT))
    for chunk in split_range(PROBE_COUNT, 8):
        offsets = np.abs(probes[chunk, None] - locations)
        distances[chunk] = np.sqrt((offsets**2 + (np.pi / slopes) ** 2).min(axis=1))
        odds = np.exp(-np.minimum(offsets * slopes, 100))
        curvatures[chunk] = odds / (1 + odds) ** 2 @ (shares * slopes**2)

    min_distance = np.pi / max_slope
    distances = np.maximum(np.interp(theta, probes, distances) - spacing / 2, min_distance)
    base_step = STEP_PER_POLE_DISTANCE * min_distance
    steps = base_step * 2 ** np.floor(np.log2(distances / min_distance))
    while True:
        ends = theta + STENCIL_RADIUS * steps * np.array([[-1], [0], [1]])
        max_curvatures = np.interp(ends, probes, curvatures).max(axis=0)
        is_too_wide = steps * np.sqrt(max_curvatures) > MAX_STEP_IN_STANDARD_ERRORS
        if not is_too_wide.any():
            return steps
        steps[is_too_wide] /= 2
