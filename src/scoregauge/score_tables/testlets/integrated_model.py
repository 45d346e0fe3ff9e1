"""The item model under which a whole testlet is one item."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.item_models import ItemModel, ItemParameters
from scoregauge.model.stencil import STENCIL_OFFSETS, build_stencil_matrix, compute_stencil_weights
from scoregauge.model.test import Test
from scoregauge.score_tables.testlets.classes import PatternClasses
from scoregauge.score_tables.testlets.kernels import integrate_class_probabilities
from scoregauge.score_tables.testlets.specific_factor import (
    build_gamma_quadrature,
    compute_conditional_curves,
)

THETA_STEP = 0.5
"""In logits of the steepest item. Interpolated log-probabilities then err by about 1e-7."""
TILE_SIZE = 8
MAX_POSITION = 1e9
MAX_DIRECT_NODE_COUNT, MAX_DIRECT_PAIR_COUNT = 96, 600
"""Up to these sizes, integrating at the requested thetas is faster than interpolating."""


class IntegratedTestletModel(ItemModel):
    """Its outcomes are the `classes` of the patterns on `items`, with gamma integrated out.

    The integral is computed at equally spaced thetas, one tile of nodes at a time as they are
    needed, and its logarithm is interpolated between them.
    """

    name = "testlet"
    uses_difficulties = False

    def __init__(self, items: Test, classes: PatternClasses) -> None:
        self.items, self.classes = items, classes
        self._step = THETA_STEP / items.max_effective_slope
        self._tiles: dict[int, FloatArray] = {}

    @cached_property
    def _gamma_quadrature(self) -> tuple[FloatArray, FloatArray]:
        return build_gamma_quadrature(self.items)

    def get_points(self, step_count: int) -> IntArray:
        return self.classes.points

    def compute_max_effective_slope(self, parameters: ItemParameters) -> float:
        return self.items.max_effective_slope

    def has_item_weights(self, parameters: ItemParameters) -> bool:
        return False

    def compute_probabilities(self, parameters: ItemParameters, theta: FloatArray) -> FloatArray:
        if (
            len(theta) <= MAX_DIRECT_NODE_COUNT
            and len(self.classes.transitions) <= MAX_DIRECT_PAIR_COUNT
        ):
            return self._integrate(theta)[None]
        return np.exp(np.minimum(self._interpolate(theta, 0), 0))

    def _has_cancellation(self, parameters: ItemParameters) -> bool:
        """The logarithms are interpolated directly. The default probe would tabulate far tails."""
        return False

    def compute_log_derivatives(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        return self._interpolate(theta, 1), self._interpolate(theta, 2)

    def _interpolate(self, theta: FloatArray, order: int) -> FloatArray:
        """Return the derivative of log P of this `order`, as 1 × outcomes × nodes."""
        if not len(theta):
            return self._interpolate(np.zeros(1), order)[:, :, :0]
        positions = np.clip(theta / self._step, -MAX_POSITION, MAX_POSITION)
        centers = np.rint(positions).astype(np.int64)
        weights = compute_stencil_weights(positions - centers, order)
        stencil_tiles, offsets = np.divmod(centers[:, None] + STENCIL_OFFSETS, TILE_SIZE)
        tiles = np.unique(stencil_tiles)
        rows = np.searchsorted(tiles, stencil_tiles) * TILE_SIZE + offsets
        matrix = build_stencil_matrix(len(tiles) * TILE_SIZE, rows, weights / self._step**order)
        return (self._tabulate(tiles.tolist()) @ matrix)[None]

    def _integrate(self, theta: FloatArray) -> FloatArray:
        gamma, weights = self._gamma_quadrature
        curves, classes = compute_conditional_curves(self.items, theta, gamma), self.classes
        return integrate_class_probabilities(
            curves, self.items.offsets, weights, classes.transitions, classes.class_counts
        )

    def _tabulate(self, tiles: list[int]) -> FloatArray:
        """Return log P(class | theta) at the nodes of `tiles`."""
        if missing := [tile for tile in tiles if tile not in self._tiles]:
            nodes = np.array(missing)[:, None] * TILE_SIZE + np.arange(TILE_SIZE)
            probabilities = self._integrate(nodes.ravel() * self._step)
            logs = np.log(probabilities).reshape(-1, len(missing), TILE_SIZE)
            self._tiles.update(zip(missing, logs.swapaxes(0, 1), strict=True))
        return np.concatenate([self._tiles[tile] for tile in tiles], axis=1)
