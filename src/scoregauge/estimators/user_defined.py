"""Estimators that users define: by a function of the log-likelihood, or by item weights."""

import math
from collections.abc import Callable

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.core.parallel import split_range
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.estimators.base import DistributionEstimator, Estimate, Estimator, ScoreDistribution
from scoregauge.estimators.context import ScoringContext
from scoregauge.model.test import Test
from scoregauge.score_tables.table import ScoreTable
from scoregauge.score_tables.weighted import compute_weighted_distributions

NODE_COUNT = 201
CHUNK_ROW_COUNT = 4096


class LikelihoodFunctionEstimator(Estimator):
    """See `Estimator.from_likelihood`."""

    def __init__(self, name: str, function: Callable[[FloatArray, FloatArray], FloatArray]) -> None:
        if not callable(function):
            raise InputError(f"`function` must be callable; got {function!r}.")
        self.name, self.function = name, function

    def estimate(self, table: ScoreTable, context: ScoringContext) -> Estimate:
        theta = _build_nodes(context)
        log_likelihood = table.compute_log_likelihood(theta)
        chunks = split_range(len(log_likelihood), CHUNK_ROW_COUNT)
        value = np.concatenate([self._apply(log_likelihood[chunk], theta) for chunk in chunks])
        return Estimate(value, np.full(len(value), np.nan))

    def _apply(self, log_likelihood: FloatArray, theta: FloatArray) -> FloatArray:
        normalized = log_likelihood - log_likelihood.max(axis=1, keepdims=True)
        values = np.asarray(self.function(normalized, theta.copy()), dtype=float)
        if values.shape != (len(normalized),):
            raise InputError(
                f"The `function` of estimator '{self.name}' must return one score a row, with "
                f"shape ({len(normalized)},); got shape {values.shape}."
            )
        return values


def _build_nodes(context: ScoringContext) -> FloatArray:
    """Return nodes that are the same for every table of a test, so that scores are too."""
    low, high = context.bounds
    coarse_nodes = np.linspace(low, high, NODE_COUNT)
    max_information = context.test.compute_information(coarse_nodes).max()
    subdivision_count = math.ceil((coarse_nodes[1] - low) * math.sqrt(max_information))
    return np.linspace(low, high, (NODE_COUNT - 1) * max(subdivision_count, 1) + 1)


class WeightedSum(DistributionEstimator):
    """The sum of item scores under fixed `weights`."""

    name = "weighted_sum"
    description = "sum under the given weights"
    metric = "weighted score"
    is_refinable = True

    def __init__(self, weights: FloatArray) -> None:
        self.weights = weights

    def select_items(self, indices: IntArray) -> Estimator | None:
        return WeightedSum(self.weights[indices]) if self.weights[indices].any() else None

    def compute_total_weight(self, test: Test) -> float:
        return float(self.weights.sum())

    def compute_target(self, test: Test, theta: FloatArray) -> FloatArray:
        return self.weights @ test.compute_item_means(theta)

    def compute_distributions(
        self, context: ScoringContext, true_test: Test, theta: FloatArray, level: int
    ) -> list[ScoreDistribution]:
        score_range = float(np.abs(self.weights) @ true_test.max_points)
        bin_count = 4 ** (level + 1) * max(256, len(self.weights))
        bin_width = score_range / bin_count
        return compute_weighted_distributions(true_test, theta, self.weights[:, None], bin_width)
