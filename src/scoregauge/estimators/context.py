"""What every estimator is given: the items, a prior, bounds, and grids that resolve them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from scoregauge.core.compilation import round_up_to_simd_width
from scoregauge.core.types import FloatArray
from scoregauge.estimators.interpolation import interpolate_values
from scoregauge.model.grid import Grid, compute_min_standard_error, compute_posterior_span
from scoregauge.model.population import (
    Discrete,
    Population,
    validate_node_count,
)
from scoregauge.model.stencil import STENCIL_RADIUS
from scoregauge.model.test import Test
from scoregauge.scales.metric import ThetaMetric, resolve_metric
from scoregauge.score_tables.table import CurveFunction, ScoreTable
from scoregauge.score_tables.testlets.integration import integrate_testlets


@dataclass(frozen=True)
class ScoringContext:
    """The scoring parameters, prior and bounds.

    `information` selects the standard error of maximum-likelihood estimators. `fixed_grid` is
    for tables that exist on one grid only; without it, each grid follows from the test.
    `grid_test` takes the place of `test` there, if the curves of `test` are costly.
    `min_standard_error` coarsens the quadrature, for examinees who take few of the items.
    """

    test: Test
    prior: Population
    bounds: tuple[float, float]
    information: Literal["expected", "observed"] = "expected"
    fixed_grid: Grid | None = None
    grid_test: Test | None = None
    min_standard_error: float = 0.0

    @classmethod
    def from_metric(cls, test: Test, metric: ThetaMetric) -> ScoringContext:
        """Without a known prior, `prior` only locates grids: see `metric.require_prior`."""
        return cls(test, metric.prior or metric.reference, metric.bounds)

    @classmethod
    def from_population(cls, test: Test, population: Population) -> ScoringContext:
        """Return the context with the default prior and bounds for `population`."""
        return cls.from_metric(test, resolve_metric(test, population))

    def integrate_testlets(self) -> ScoringContext:
        """Return the context of summed scores, in which each testlet is one item."""
        if not self.test.has_testlets:
            return self
        # Grids that resolve the items given the specific factors also resolve their average.
        return replace(self, test=integrate_testlets(self.test), grid_test=self.test)

    def replace_bounds(self, bounds: tuple[float, float]) -> ScoringContext:
        """Return the context with narrower `bounds`, on the same grid."""
        return replace(self, bounds=bounds, fixed_grid=self.bounded_grid)

    def _build_fine_grid(self, low: float, high: float, length_scale: float) -> Grid:
        """Return a grid on which interpolation finds a maximum to about 1e-6."""
        step = min(0.35 / self.test.max_effective_slope, length_scale / 4)
        return Grid.from_range(low - STENCIL_RADIUS * step, high + STENCIL_RADIUS * step, step)

    @cached_property
    def bounded_grid(self) -> Grid:
        """The grid for maxima and roots within the bounds."""
        low, high = self.bounds
        return self.fixed_grid or self._build_fine_grid(low, high, (high - low) / 10)

    @cached_property
    def mode_grid(self) -> Grid:
        """The grid that contains every posterior mode."""
        if self.fixed_grid:
            return self.fixed_grid
        low, high = compute_posterior_span(self.grid_test or self.test, self.prior, log_tail=0.5)
        grid = self.bounded_grid
        resolves_prior = grid.step <= self.prior.resolution / 4
        if resolves_prior and grid.span[0] <= low and high <= grid.span[1]:
            return grid
        return self._build_fine_grid(low, high, self.prior.resolution)

    @cached_property
    def mode_log_prior(self) -> FloatArray:
        """The log prior density on `mode_grid`, as one row."""
        return self.prior.compute_log_density(self.mode_grid.nodes)[None]

    @cached_property
    def quadrature(self) -> tuple[FloatArray, FloatArray]:
        """Nodes and log prior weights for posterior moments."""
        if isinstance(self.prior, Discrete):
            min_standard_error = compute_min_standard_error(
                self.grid_test or self.test, *self.prior.span
            )
            length_scale = min(min_standard_error, 1.2 / self.test.max_effective_slope)
            nodes, weights = self.prior.build_quadrature(length_scale)
            return nodes, np.log(np.maximum(weights, 1e-300))
        if self.fixed_grid:
            nodes = self.fixed_grid.nodes
        else:
            low, high = compute_posterior_span(self.grid_test or self.test, self.prior)
            min_standard_error = compute_min_standard_error(self.grid_test or self.test, low, high)
            min_standard_error = max(min_standard_error, self.min_standard_error)
            min_posterior_sd = 1 / math.hypot(1 / min_standard_error, 1 / self.prior.resolution)
            step = min(min_posterior_sd, 1.2 / self.test.max_effective_slope)
            interval_count = (high - low) / step
            validate_node_count(interval_count)
            nodes = np.linspace(low, high, round_up_to_simd_width(interval_count + 1))
        log_density = self.prior.compute_log_density(nodes)
        return nodes, log_density - np.logaddexp.reduce(log_density)

    @cached_property
    def bounded_nodes(self) -> FloatArray:
        """The bounds, and the nodes of `bounded_grid` between them."""
        nodes = self.bounded_grid.nodes
        return np.union1d(nodes[(nodes > self.bounds[0]) & (nodes < self.bounds[1])], self.bounds)

    @cached_property
    def bound_positions(self) -> tuple[float, float]:
        """The bounds as positions on `bounded_grid`."""
        low, high = self.bounded_grid.compute_positions(np.array(self.bounds))
        return float(low), float(high)

    def convert_to_theta(self, positions: FloatArray) -> FloatArray:
        """Convert `positions` on `bounded_grid` to theta, with the bounds exact."""
        low, high = self.bound_positions
        theta = self.bounded_grid.start + self.bounded_grid.step * positions
        theta[positions <= low + 1e-9], theta[positions >= high - 1e-9] = self.bounds
        return theta

    def interpolate_item_sum(
        self, table: ScoreTable, item_curves: CurveFunction, positions: FloatArray
    ) -> FloatArray:
        """Sum `item_curves` over each row's items, at the row's position on `bounded_grid`."""
        totals = table.sum_item_curves(item_curves, self.bounded_grid.nodes)
        return interpolate_values(totals, positions)
