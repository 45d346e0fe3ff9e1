"""One subtest's score given its ability, and the weighted total of several."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from scoregauge.analysis.composite.abilities import (
    Z_NODES,
    Z_STEP,
    Z_WEIGHTS,
    build_bivariate_weights,
    build_loadings,
)
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.scales.scales import LinearScale

_TIE_SDS = 1e-6  # a score this many SDs below a threshold reaches it


@dataclass(frozen=True, eq=False)
class SubtestScore:
    """A score's distribution at each of `Z_NODES`.

    `values` is ascending, and `probabilities` is by node and value. `target` is what the score
    estimates; `mean` and `variance` are its conditional moments.
    """

    name: str
    estimator: str
    theta: FloatArray
    target: FloatArray
    mean: FloatArray
    variance: FloatArray
    values: FloatArray
    probabilities: FloatArray

    @cached_property
    def _cumulative(self) -> FloatArray:
        """P(score < values[k] | node), with a last column of ones."""
        cumulative = np.cumsum(self.probabilities, axis=1)
        return np.column_stack([np.zeros(len(cumulative)), cumulative / cumulative[:, -1:]])

    @cached_property
    def _search_keys(self) -> FloatArray:
        """All nodes' distribution functions as one ascending array."""
        return (self._cumulative[:, 1:] + np.arange(len(Z_NODES))[:, None]).ravel()

    @cached_property
    def tie_tolerance(self) -> float:
        deviations = self.mean - Z_WEIGHTS @ self.mean
        return _TIE_SDS * float(np.sqrt(Z_WEIGHTS @ (deviations**2 + self.variance)))

    def compute_pass_probabilities(
        self, nodes: IntArray, thresholds: FloatArray | float, weight: float = 1.0
    ) -> FloatArray:
        """Return P(`weight` * score >= threshold) at the node indices `nodes`."""
        if weight > 0:
            indices = np.searchsorted(self.values, thresholds / weight - self.tie_tolerance)
            return 1 - self._cumulative[nodes, indices]
        indices = np.searchsorted(self.values, thresholds / weight + self.tie_tolerance)
        return self._cumulative[nodes, indices]

    def compute_quantiles(self, nodes: IntArray, ranks: FloatArray) -> FloatArray:
        """Return the score at each percentile rank in (0, 1), at the node indices `nodes`."""
        indices = np.searchsorted(self._search_keys, nodes + ranks) - nodes * len(self.values)
        return self.values[np.clip(indices, 0, len(self.values) - 1)]


@dataclass(frozen=True)
class SubtestMoments:
    """Population moments of the subtests' scores. A true score is a conditional mean."""

    means: FloatArray
    error_variances: FloatArray
    true_covariance: FloatArray

    @property
    def observed_covariance(self) -> FloatArray:
        return self.true_covariance + np.diag(self.error_variances)


@dataclass(frozen=True, eq=False)
class CompositeScore:
    """The reported score `reporting(weights @ scores)`, where `reporting` has slope 1."""

    subtests: list[SubtestScore]
    weights: FloatArray
    correlations: FloatArray
    reporting: LinearScale

    @property
    def is_linear(self) -> bool:
        """Whether the total is neither rounded nor clipped."""
        return not self.reporting.step and not np.isfinite(self.reporting.limits).any()

    def stack_curves(self, attribute: str) -> FloatArray:
        return np.array([getattr(subtest, attribute) for subtest in self.subtests])

    def compute_covariances(self, curves: FloatArray) -> FloatArray:
        """Return the covariances of functions of the abilities.

        `curves` is by function, subtest and node; the result is by function and subtest, twice.
        """
        centred = curves - (curves @ Z_WEIGHTS)[..., None]
        function_count, subtest_count, _ = curves.shape
        covariances = np.empty((function_count, subtest_count) * 2)
        for i in range(subtest_count):
            covariances[:, i, :, i] = (centred[:, i] * Z_WEIGHTS) @ centred[:, i].T
        for i, j in combinations(range(subtest_count), 2):
            joint_weights = build_bivariate_weights(Z_NODES, self.correlations[i, j])
            covariances[:, i, :, j] = centred[:, i] @ joint_weights @ centred[:, j].T
            covariances[:, j, :, i] = covariances[:, i, :, j].T
        return covariances

    @cached_property
    def linear_targets(self) -> FloatArray:
        """Each target's regression on its theta: the ability, in the units of the score."""
        theta, targets = self.stack_curves("theta"), self.stack_curves("target")
        centred = theta - (theta @ Z_WEIGHTS)[:, None]
        slopes = (centred * targets) @ Z_WEIGHTS / (centred**2 @ Z_WEIGHTS)
        return slopes[:, None] * centred

    @cached_property
    def loadings(self) -> FloatArray:
        slopes = self.stack_curves("target") @ (Z_WEIGHTS * Z_NODES)
        return build_loadings(self.correlations, self.weights * slopes)


def find_nearest_nodes(z: FloatArray) -> IntArray:
    indices = np.rint((z - Z_NODES[0]) / Z_STEP).astype(np.intp)
    return np.clip(indices, 0, len(Z_NODES) - 1)


def interpolate_curves(curves: FloatArray, z: FloatArray) -> FloatArray:
    """Evaluate each subtest's curve, given at `Z_NODES`, at its row of `z`."""
    positions = np.clip((z - Z_NODES[0]) / Z_STEP, 0, len(Z_NODES) - 1)
    lower_nodes = np.minimum(positions.astype(np.intp), len(Z_NODES) - 2)
    lower = np.take_along_axis(curves, lower_nodes, axis=1)
    increments = np.take_along_axis(np.diff(curves, axis=1), lower_nodes, axis=1)
    return lower + (positions - lower_nodes) * increments
