"""`DesignContext`: what a test design needs to know about the analysis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.estimators.context import ScoringContext
from scoregauge.model.grid import Grid, compute_min_standard_error, compute_posterior_span
from scoregauge.model.item_models import compute_logistic_pair
from scoregauge.model.population import Population
from scoregauge.model.test import Test

DEFAULT_TOLERANCE = 0.001
PRECISION_SD_COUNT = 3.3
"""Conditional indices are refined out to this many SDs from the population's mean."""


@dataclass(frozen=True)
class DesignContext:
    """Examinees from `population` and `subgroups` respond under `true_test`; `scoring` scores."""

    scoring: ScoringContext
    true_test: Test
    population: Population
    subgroups: Sequence[Population] = ()
    reported_theta: FloatArray = field(default_factory=lambda: np.empty(0))
    tolerance: float = DEFAULT_TOLERANCE
    has_cuts: bool = True

    @property
    def test(self) -> Test:
        return self.scoring.test

    def select(self, items: BoolArray | IntArray) -> DesignContext:
        """Return the context of some of the items."""
        test = self.test.select(items)
        true_test = test if self.true_test is self.test else self.true_test.select(items)
        return replace(self, scoring=replace(self.scoring, test=test), true_test=true_test)

    @property
    def has_testlets(self) -> bool:
        return bool(self.test.specific_slopes.any() or self.true_test.specific_slopes.any())

    @cached_property
    def span(self) -> tuple[float, float]:
        """The limits of `reported_theta` and the support of the population and all subgroups."""
        spans = [group.span for group in (self.population, *self.subgroups)]
        ends = np.append(spans, self.reported_theta)
        return float(ends.min()), float(ends.max())

    @property
    def max_effective_slope(self) -> float:
        return max(self.test.max_effective_slope, self.true_test.max_effective_slope)

    def compute_min_standard_error(self, *forms: Test) -> float:
        """Return the smallest standard error that any of `forms` reaches within `span`."""
        return min(compute_min_standard_error(form, *self.span) for form in forms)

    def compute_posterior_limits(self, form: Test) -> list[float]:
        """Return thetas between which the posterior of every pattern on `form` lies."""
        prior = self.scoring.prior
        # Under a wide prior, a flat likelihood leaves a posterior tail as long as the prior's.
        tails = np.clip(compute_posterior_span(form, prior), *prior.span)
        return [*tails, *compute_posterior_span(form, prior, log_tail=5.0)]

    def build_grid(self, min_standard_error: float, posterior_limits: Sequence[float]) -> Grid:
        """Return a grid that holds every estimate and resolves every likelihood."""
        ends = [*self.span, *self.scoring.bounds, *posterior_limits]
        step = min(
            0.7 / self.max_effective_slope,
            1.1 * min_standard_error,
            self.scoring.prior.resolution / 2,
            self.population.sd / 4,
        )
        return Grid.from_range(min(ends), max(ends), step)

    def compute_node_weights(self, theta: FloatArray) -> FloatArray:
        """Return how much precision matters at `theta`, where a population's mode has about 1.

        Reliability needs it where examinees are, and conditional indices in the tails too.
        """
        weights = np.full(len(theta), 1e-12)
        for group in (self.population, *self.subgroups):
            log_density = group.compute_log_density(theta)
            weights += np.exp(log_density - log_density.max())
        distances = np.abs(theta - self.population.mean) / self.population.sd
        return weights + 0.5 * compute_logistic_pair(4 * (distances - PRECISION_SD_COUNT))[1]

    def compute_class_weights(self, grid: Grid, information: FloatArray) -> FloatArray:
        """Return the class recursion's node weights, which also grow with the standard error."""
        precision = information + 0.7 / self.population.sd**2
        return self.compute_node_weights(grid.nodes) / np.sqrt(precision)
