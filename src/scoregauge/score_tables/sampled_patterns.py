"""A score table of sampled response patterns, for tests of many hundreds of items.

On such a test a pattern score is almost linear in the log-likelihood's slope, whose mean and
variance at each theta are known exactly. Patterns are drawn across theta, and their importance
weights at each theta are calibrated to those two moments (Deville & Särndal, 1992). Only the
score's small nonlinear part is then subject to sampling error.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from scoregauge.core.parallel import split_range
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.grid import Grid
from scoregauge.model.test import Test
from scoregauge.score_tables.table import LOG_FLOOR, ScoreTable

OUTCOME_CHUNK_SIZE = 1024
THETA_CHUNK_SIZE = 32
NEGLIGIBLE_LOG_WEIGHT = -18.0
CALIBRATION_RIDGE = 1e-4
"""Keeps the calibration solvable at a theta where one or two patterns have all the weight."""


def _split_items(test: Test) -> list[Test]:
    chunk_size = OUTCOME_CHUNK_SIZE * len(test) // int(test.offsets[-1])
    test, indices = replace(test, extra=None), np.arange(len(test))
    return [test.select(indices[chunk]) for chunk in split_range(len(test), chunk_size)]


class _LikelihoodMatrices:
    """A test's log-probabilities at `theta`, in the form that makes likelihoods matrix products."""

    def __init__(self, test: Test, theta: FloatArray) -> None:
        self.coarse = test.find_coarse_nodes(theta)
        nodes = self.coarse.nodes if self.coarse else theta
        self.chunks = _split_items(test)
        self.base_log_likelihood = np.zeros(len(nodes))
        self.log_ratios = []
        for items in self.chunks:
            logs = items.compute_log_probabilities(nodes)
            first_logs = logs[items.offsets[:-1]]
            self.base_log_likelihood += first_logs.sum(axis=0)
            ratios = logs - items.repeat_by_category(first_logs)
            self.log_ratios.append(np.delete(ratios, items.offsets[:-1], axis=0))

    def compute_log_likelihoods(self, outcomes: list[IntArray]) -> FloatArray:
        """Return log P(pattern | theta), from each chunk's outcomes (items × patterns)."""
        total = np.tile(self.base_log_likelihood, (outcomes[0].shape[1], 1))
        for items, ratios, codes in zip(self.chunks, self.log_ratios, outcomes, strict=True):
            owners = np.repeat(np.arange(len(items)), items.categories - 1)
            numbers = np.arange(len(owners)) + 1 + owners - items.offsets[owners]
            indicators = codes[owners] == numbers.astype(codes.dtype)[:, None]
            total += indicators.astype(float).T @ ratios
        return self.coarse.interpolate(total) if self.coarse else total


def _compute_slope_moments(test: Test, true_test: Test, theta: FloatArray) -> FloatArray:
    """Return the mean and the variance of the log-likelihood's slope under `true_test`."""

    def compute_item_moments(nodes: FloatArray) -> FloatArray:
        slopes = test.compute_log_derivatives(nodes)[0]
        weighted_slopes = slopes * true_test.compute_probabilities(nodes)
        means = test.sum_by_item(weighted_slopes)
        return np.stack([means, test.sum_by_item(weighted_slopes * slopes) - means**2], axis=1)

    steeper_test = max(test, true_test, key=lambda each: each.max_effective_slope)
    return steeper_test.sum_over_items(compute_item_moments, theta)


class PatternSampler:
    """Draws tables whose true thetas are the nodes of `grid`, in proportion to `node_weights`."""

    def __init__(self, test: Test, true_test: Test, grid: Grid, node_weights: FloatArray) -> None:
        self.test, self.grid = test, grid
        self.node_weights = node_weights / node_weights.sum()
        self.slope_moments = _compute_slope_moments(test, true_test, grid.nodes)
        self.matrices = self.true_matrices = _LikelihoodMatrices(test, grid.nodes)
        if true_test is not test:
            self.true_matrices = _LikelihoodMatrices(true_test, grid.nodes)

    def sample_table(self, pattern_count: int, rng: np.random.Generator) -> SampledPatternTable:
        quantiles = (np.arange(pattern_count) + rng.random()) / pattern_count
        theta = self.grid.nodes[np.searchsorted(self.node_weights.cumsum()[:-1], quantiles)]
        outcomes = [items.draw_outcomes(theta, rng) for items in self.true_matrices.chunks]
        logs = true_logs = self.matrices.compute_log_likelihoods(outcomes)
        if self.true_matrices is not self.matrices:
            true_logs = self.true_matrices.compute_log_likelihoods(outcomes)
        peaks = true_logs.max(axis=1)
        likelihoods = np.exp(np.maximum(true_logs - peaks[:, None], LOG_FLOOR))
        log_densities = peaks + np.log(likelihoods @ self.node_weights)
        return SampledPatternTable(
            self.test, self.grid, outcomes, logs, true_logs, log_densities, self.slope_moments
        )


@dataclass
class SampledPatternTable(ScoreTable):
    """Patterns that were drawn with `log_densities`, and their log-likelihoods on `grid`."""

    test: Test
    grid: Grid
    outcomes: list[IntArray]
    log_likelihood: FloatArray
    true_log_likelihood: FloatArray
    log_densities: FloatArray
    slope_moments: FloatArray

    def compute_log_likelihood(self, theta: FloatArray) -> FloatArray:
        if theta is self.grid.nodes:
            return self.log_likelihood
        return self.log_likelihood @ self.grid.build_interpolator(theta)

    def apply_true_parameters(self, true_test: Test) -> SampledPatternTable:
        """Return the same patterns, weighted as if responses followed `true_test`."""
        nodes = self.grid.nodes
        return replace(
            self,
            true_log_likelihood=_LikelihoodMatrices(true_test, nodes).compute_log_likelihoods(
                self.outcomes
            ),
            slope_moments=_compute_slope_moments(self.test, true_test, nodes),
        )

    def compute_expectations(self, values: FloatArray, theta: FloatArray) -> FloatArray:
        expectations = np.empty((values.shape[0], len(theta)))
        order = np.argsort(theta)  # so that a chunk involves few nodes and few patterns
        for chunk in split_range(len(theta), THETA_CHUNK_SIZE):
            rows, weights = self._compute_weights(theta[order[chunk]])
            expectations[:, order[chunk]] = values[:, rows] @ weights
        return expectations

    def _compute_weights(self, theta: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return the patterns that matter at `theta`, and their calibrated weights there."""
        interpolator = self.grid.build_interpolator(theta)
        differentiator = self.grid.build_interpolator(theta, order=1)
        nodes = np.flatnonzero(differentiator.any(axis=1) | interpolator.any(axis=1))
        log_weights = self.true_log_likelihood[:, nodes] @ interpolator[nodes]
        log_weights -= self.log_densities[:, None]
        log_weights -= log_weights.max(axis=0)
        rows = np.flatnonzero(log_weights.max(axis=1) > NEGLIGIBLE_LOG_WEIGHT)
        weights = np.exp(np.maximum(log_weights[rows], LOG_FLOOR))
        weights /= weights.sum(axis=0)

        mean, variance = self.slope_moments @ interpolator
        slopes = self.log_likelihood[np.ix_(rows, nodes)] @ differentiator[nodes]
        standardized = (slopes - mean) / np.sqrt(np.maximum(variance, 1e-200))
        controls = np.stack([standardized, standardized**2 - 1]).transpose(2, 0, 1)
        discrepancies = controls @ weights.T[:, :, None]
        controls -= discrepancies
        covariances = (controls * weights.T[:, None]) @ controls.transpose(0, 2, 1)
        ridge = CALIBRATION_RIDGE * (1 + discrepancies**2) * np.eye(2)
        coefficients = np.linalg.solve(covariances + ridge, discrepancies)
        weights *= np.maximum(1 - (coefficients * controls).sum(axis=1).T, 0)
        return rows, weights / weights.sum(axis=0)
