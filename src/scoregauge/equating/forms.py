"""A form and a population, each with the derivatives that the delta method needs.

A Jacobian's last axis runs over independent directions of unit variance, so the standard error of
a statistic is the Euclidean norm of its derivatives along them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.model.grid import compute_min_standard_error
from scoregauge.model.population import Population
from scoregauge.model.test import Test
from scoregauge.score_tables.summed import SummedScoreTable, compute_summed_score_gradients
from scoregauge.score_tables.testlets.integration import integrate_testlets

_DIFFERENCE_STEP = 1e-3  # in standard errors


@dataclass(frozen=True, eq=False)
class FormWithJacobian:
    """`jacobian` is by item, column of `items.parameters`, and direction; empty if it is known."""

    items: Test
    jacobian: FloatArray = field(default_factory=lambda: np.empty(0))

    @cached_property
    def test(self) -> Test:
        """Independent items with the summed-score distribution of `items`."""
        return integrate_testlets(self.items)

    @cached_property
    def _perturbed_tests(self) -> list[Test]:
        parameters = self.items.parameters
        return [
            integrate_testlets(self.items.with_parameters(parameters + _DIFFERENCE_STEP * changes))
            for changes in np.moveaxis(self.jacobian, 2, 0)
        ]

    def _compute_finite_differences(self, function: Callable[[Test], FloatArray]) -> FloatArray:
        """Use finite differences, since an integrated testlet has no parameters of its own."""
        values = np.stack([function(test) for test in self._perturbed_tests], axis=-1)
        return (values - function(self.test)[..., None]) / _DIFFERENCE_STEP

    def compute_true_score_jacobian(self, theta: FloatArray) -> FloatArray:
        """Return the derivatives of the characteristic curve, by theta and direction."""
        if self.items.has_testlets:
            return self._compute_finite_differences(lambda test: test.compute_true_score(theta))
        test = self.test
        weighted_points = (test.points[:, None] * test.compute_probabilities(theta))[:, None]
        gradients = test.sum_by_item(weighted_points * test.compute_parameter_gradients(theta))
        return np.tensordot(gradients, self.jacobian, ([0, 1], [0, 1]))

    def compute_score_jacobian(self, theta: FloatArray, weights: FloatArray) -> FloatArray:
        """Return the derivatives of P(score | theta) @ weights, by score and direction."""
        if self.items.has_testlets:
            return self._compute_finite_differences(
                lambda test: SummedScoreTable(test).compute_probabilities(theta) @ weights
            )
        gradients = compute_summed_score_gradients(self.test, theta, weights[:, None])[..., 0]
        return np.tensordot(gradients, self.jacobian, ([0, 1], [0, 1]))


@dataclass(frozen=True)
class Stratum:
    """Part of a synthetic population. `jacobian` has a row each for its mean and its variance."""

    population: Population
    proportion: float = 1.0
    jacobian: FloatArray | None = None


def compute_length_scale(test: Test, population: Population) -> float:
    """Return the width of the narrowest feature of P(score | theta)."""
    return min(compute_min_standard_error(test, *population.span), 1 / test.max_effective_slope)


def compute_score_distribution(form: FormWithJacobian, stratum: Stratum) -> FloatArray:
    """Return the stratum's part of each score's probability, followed by its derivatives."""
    population = stratum.population
    nodes, weights = population.build_quadrature(compute_length_scale(form.test, population))
    weights = stratum.proportion * weights
    probabilities = SummedScoreTable(form.test).compute_probabilities(nodes)
    if not form.jacobian.size:
        return (probabilities @ weights)[:, None]
    jacobian = form.compute_score_jacobian(nodes, weights)
    if stratum.jacobian is not None:
        z = (nodes - population.mean) / population.sd
        log_density_gradients = np.array([z / population.sd, (z**2 - 1) / (2 * population.sd**2)])
        jacobian += probabilities @ (weights * log_density_gradients).T @ stratum.jacobian
    return np.column_stack([probabilities @ weights, jacobian])
