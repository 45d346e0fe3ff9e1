"""The quadrature grid of a calibration, and the item curves on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scoregauge.calibration.parameter_map import ParameterIndexMap
from scoregauge.calibration.sample import ResponseGroup
from scoregauge.core.compilation import round_up_to_simd_width
from scoregauge.core.types import FloatArray
from scoregauge.model.population import validate_node_count
from scoregauge.model.test import Test

_TAIL_SDS = 5.6
_SPECIFIC_TAIL_SDS = 5.2
_MAX_SPECIFIC_NODE_COUNT = 121
_STEP_IN_POSTERIOR_SDS = 1.2
_STEP_IN_LOGITS = 1.5


@dataclass(frozen=True)
class Quadrature:
    """Equally spaced nodes of theta, and of a testlet's specific factor gamma ~ N(0, 1).

    Curves have a column for each (gamma, theta), with theta varying fastest. Without testlets,
    gamma has the single node 0.
    """

    theta: FloatArray
    gamma: FloatArray

    @property
    def gamma_weights(self) -> FloatArray:
        densities = np.exp(-0.5 * self.gamma**2)
        return densities / densities.sum()


@dataclass(frozen=True)
class QuadratureRequirement:
    """Limits that reach every group's tails, and steps that resolve every posterior."""

    low: float
    high: float
    step: float
    specific_step: float | None

    @classmethod
    def from_estimates(
        cls, test: Test, moments: FloatArray, groups: Sequence[ResponseGroup]
    ) -> QuadratureRequirement:
        means, sds = moments[:, 0], np.exp(moments[:, 1] / 2)
        low, high = (means - _TAIL_SDS * sds).min(), (means + _TAIL_SDS * sds).max()
        information = test.compute_item_information(np.linspace(low, high, 61))
        # The factor 1.5 allows for examinees whose items are more informative than average.
        max_information = max(
            information[group.items].sum(axis=0).max()
            * min(1.0, 1.5 * group.max_item_count / len(group.items))
            for group in groups
        )
        step = min(
            _STEP_IN_POSTERIOR_SDS / math.sqrt(max_information + sds.min() ** -2),
            _STEP_IN_LOGITS / test.max_effective_slope,
        )
        return cls(low, high, step, _compute_specific_step(test) if test.has_testlets else None)

    def is_met_by(self, quadrature: Quadrature) -> bool:
        theta, gamma = quadrature.theta, quadrature.gamma
        resolves_gamma = (
            self.specific_step is None
            or gamma[1] - gamma[0] <= self.specific_step
            or len(gamma) == _MAX_SPECIFIC_NODE_COUNT
        )
        covers_theta = theta[0] <= self.low and self.high <= theta[-1]
        return bool(resolves_gamma and covers_theta and theta[1] - theta[0] <= self.step)

    def build_quadrature(self) -> Quadrature:
        """Return a grid with a margin, so that it still suffices after small parameter changes."""
        margin = 0.02 * (self.high - self.low)
        node_count = 1.08 * (self.high - self.low) / self.step + 1
        validate_node_count(node_count)
        node_count = round_up_to_simd_width(node_count)
        theta = np.linspace(self.low - margin, self.high + margin, node_count)
        if self.specific_step is None:
            return Quadrature(theta, np.zeros(1))
        specific_count = math.ceil(1.08 * 2 * _SPECIFIC_TAIL_SDS / self.specific_step) + 1
        specific_count = min(specific_count, _MAX_SPECIFIC_NODE_COUNT)
        return Quadrature(theta, _SPECIFIC_TAIL_SDS * np.linspace(-1, 1, specific_count))


def _compute_specific_step(test: Test) -> float:
    """Return the gamma step, from each testlet's information about its specific factor."""
    specific = replace(test, slopes=test.specific_slopes)
    half_width = 6 / max(float(np.abs(test.specific_slopes).mean()), 0.1)
    information = specific.compute_item_information(np.linspace(-half_width, half_width, 41))
    testlet_indices = np.unique(test.testlets, return_inverse=True)[1]
    # Peaks are summed, because the general slopes can align them at some theta.
    max_information = np.bincount(testlet_indices, information.max(axis=1)).max()
    return min(
        _STEP_IN_POSTERIOR_SDS / math.sqrt(max_information + 1),
        _STEP_IN_LOGITS / specific.max_effective_slope,
    )


class ItemCurves:
    """Log-probabilities and their parameter gradients, for items that depend on theta only."""

    def compute_log_probabilities(self, test: Test, quadrature: Quadrature) -> FloatArray:
        """Return outcome rows × nodes."""
        return test.compute_log_probabilities(quadrature.theta)

    def compute_gradients(self, test: Test, quadrature: Quadrature) -> FloatArray:
        """Return outcome rows × columns of `test.parameters` × nodes."""
        return test.compute_parameter_gradients(quadrature.theta)


class TestletItemCurves(ItemCurves):
    """Curves over (gamma, theta). At each gamma, an item is its model with shifted intercepts."""

    __test__ = False

    def __init__(self, layout: ParameterIndexMap) -> None:
        self._layout = layout
        self._tiled_tests: dict[int, Test] = {}

    def _compute_intercept_loadings(self, test: Test) -> tuple[Test, FloatArray]:
        """Return `test` with unit slopes, and each intercept's change per unit of slope * theta."""
        values = test.parameters
        values[:, 0] = 1
        unit_test = test.with_parameters(values)
        return unit_test, np.nan_to_num(unit_test.step_slopes)

    def _tile_items(self, test: Test, gamma: FloatArray) -> Test:
        """Return a test without testlets that has all items at the first gamma, then the next, …"""
        if len(gamma) not in self._tiled_tests:
            independent = replace(test, testlets=("",) * len(test))
            indices = np.tile(np.arange(len(test)), len(gamma))
            self._tiled_tests[len(gamma)] = independent.select(indices)
        specific_slopes = self._layout.convert_ratios(test).specific_slopes
        shifts = specific_slopes[:, None] * self._compute_intercept_loadings(test)[1]
        values = np.tile(test.parameters[:, :-1], (len(gamma), 1, 1))
        values[:, :, test.intercept_columns] += gamma[:, None, None] * shifts
        return self._tiled_tests[len(gamma)].with_parameters(values.reshape(-1, values.shape[2]))

    def compute_log_probabilities(self, test: Test, quadrature: Quadrature) -> FloatArray:
        curves = self._tile_items(test, quadrature.gamma).compute_log_probabilities(
            quadrature.theta
        )
        by_gamma = curves.reshape(len(quadrature.gamma), test.offsets[-1], -1)
        return by_gamma.transpose(1, 0, 2).reshape(test.offsets[-1], -1)

    def compute_gradients(self, test: Test, quadrature: Quadrature) -> FloatArray:
        gamma, row_count = quadrature.gamma, test.offsets[-1]
        column_count, steps = test.parameters.shape[1], test.intercept_columns
        tiled = self._tile_items(test, gamma).compute_parameter_gradients(quadrature.theta)
        gradients = np.zeros((row_count, column_count, len(gamma), len(quadrature.theta)))
        gradients[:, :-1] = tiled.reshape(
            len(gamma), row_count, -1, len(quadrature.theta)
        ).transpose(1, 2, 0, 3)

        # The chain rule through each intercept's shift, specific slope * loading * gamma.
        unit_test, loadings = self._compute_intercept_loadings(test)
        unit_changes = np.tile(np.eye(column_count), (len(test), 1, 1))
        unit_changes[:, 0] = 0
        specific_slopes = self._layout.convert_ratios(test).specific_slopes
        jacobians = specific_slopes[:, None, None] * unit_test.get_step_slope_changes(unit_changes)
        if self._layout.is_proportional:
            jacobians[:, :, 0] = loadings * test.specific_slopes[:, None]
            jacobians[:, :, -1] = loadings * test.slopes[:, None]
        else:
            jacobians[:, :, -1] = loadings
        by_shift = (gradients[:, steps] * gamma[:, None]).reshape(row_count, loadings.shape[1], -1)
        gradients = gradients.reshape(row_count, column_count, -1)
        for column in np.flatnonzero(jacobians.any(axis=(0, 1))):
            row_jacobians = test.repeat_by_category(jacobians[:, None, :, column])
            gradients[:, column] += (row_jacobians @ by_shift)[:, 0]
        return gradients


def compute_normal_terms(nodes: FloatArray, moments: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each group's log weights, and their derivatives in its mean and log variance."""
    means, log_variances = moments[:, :1], np.clip(moments[:, 1:], -50, 50)
    sds = np.exp(log_variances / 2)
    z = (nodes - means) / sds
    log_weights = -0.5 * z**2
    # Normalized, so that concentrating a group on one node cannot increase the likelihood.
    log_weights -= np.logaddexp.reduce(log_weights, axis=1, keepdims=True)
    gradients = np.stack([z / sds, z**2 / 2], axis=1)
    return log_weights, gradients - gradients @ np.exp(log_weights)[:, :, None]
