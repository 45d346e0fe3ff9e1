"""Observed against expected item curves, from posterior expected counts.

The effect size is the root mean square deviation (RMSD) of P(score >= k | theta), weighted by
the examinees who answered the item. The test is a score test for adding a quadratic to that
curve's logit. It uses the information with theta known, and is therefore conservative.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from scoregauge.core.types import FloatArray
from scoregauge.diagnostics.sample import get_category_indices
from scoregauge.model.population import Population
from scoregauge.model.test import Test

BIN_COUNT = 12
_BASIS_SIZE = 3
_BASIS_WIDTH_SDS = 2.0
# Added to the information, so that a few responses in a nearly empty tail are not significant.
_INFORMATION_RIDGE = 1.0


class CurveFit(NamedTuple):
    """By item. `mean_deviation` is the observed less the expected mean score, in points."""

    examinee_count: FloatArray
    rmsd: FloatArray
    mean_deviation: FloatArray
    p: FloatArray


def _sum_upper_categories(test: Test, category_values: FloatArray) -> FloatArray:
    """Return, for each category row, the sum of that row and the item's higher ones."""
    sums, category_indices = category_values.copy(), get_category_indices(test)
    for category in range(test.categories.max() - 1, 0, -1):
        rows = np.flatnonzero(category_indices == category)
        sums[rows - 1] += sums[rows]
    return sums


def compute_curve_fit(test: Test, nodes: FloatArray, counts: FloatArray) -> CurveFit:
    """Return the fit of each item, given the expected `counts` by category row and node.

    A polytomous item reports its worst threshold, with a Bonferroni-adjusted p-value.
    """
    item_counts = test.sum_by_item(counts)
    examinee_counts = item_counts.sum(axis=1)
    is_threshold = get_category_indices(test) > 0
    node_counts = test.repeat_by_category(item_counts)[is_threshold]
    expected = _sum_upper_categories(test, test.compute_probabilities(nodes))[is_threshold]
    residuals = _sum_upper_categories(test, counts)[is_threshold] - node_counts * expected

    basis = _build_basis(nodes, item_counts.sum(axis=0))
    gradients = residuals @ basis
    variances = node_counts * np.maximum(expected * (1 - expected), 0)
    information = np.einsum("tq,qa,qb->tab", variances, basis, basis, optimize=True)
    information += _INFORMATION_RIDGE * np.eye(_BASIS_SIZE)
    steps = np.linalg.solve(information, gradients[:, :, None])[:, :, 0]
    p_values = chdtrc(_BASIS_SIZE, (gradients * steps).sum(axis=1))

    threshold_counts = test.categories - 1
    first_thresholds = threshold_counts.cumsum() - threshold_counts
    squares = (residuals**2 / np.maximum(node_counts, 1e-300)).sum(axis=1)
    denominators = np.where(examinee_counts > 0, examinee_counts, np.nan)
    min_p_values = np.minimum.reduceat(p_values, first_thresholds)
    observed_points = test.sum_by_item(test.points * counts.sum(axis=1))
    expected_points = (item_counts * test.compute_item_means(nodes)).sum(axis=1)
    return CurveFit(
        examinee_count=examinee_counts,
        rmsd=np.sqrt(np.maximum.reduceat(squares, first_thresholds) / denominators),
        mean_deviation=(observed_points - expected_points) / denominators,
        p=np.where(examinee_counts > 0, np.minimum(min_p_values * threshold_counts, 1), np.nan),
    )


def _build_basis(nodes: FloatArray, node_counts: FloatArray) -> FloatArray:
    """Return powers of a bounded function of theta, by node and power."""
    mean = np.average(nodes, weights=node_counts)
    sd = np.sqrt(np.average((nodes - mean) ** 2, weights=node_counts))
    bounded = _BASIS_WIDTH_SDS * np.tanh((nodes - mean) / (_BASIS_WIDTH_SDS * max(sd, 1e-9)))
    return np.vander(bounded, _BASIS_SIZE, increasing=True)


def build_curve_table(
    test: Test, nodes: FloatArray, counts: FloatArray, population: Population
) -> pd.DataFrame:
    """Return each item's observed and expected mean score, in bins of theta half an SD wide."""
    standardized = (nodes - population.mean) / population.sd
    bin_indices = np.clip(np.floor(2 * standardized + BIN_COUNT / 2), 0, BIN_COUNT - 1)
    membership = (bin_indices[:, None] == np.arange(BIN_COUNT)).astype(float)
    item_counts = test.sum_by_item(counts)
    bin_counts = item_counts @ membership
    is_filled = bin_counts >= 1

    def average_by_bin(totals: FloatArray) -> FloatArray:
        return (totals @ membership)[is_filled] / bin_counts[is_filled]

    variances = average_by_bin(item_counts * test.compute_item_variances(nodes))
    return pd.DataFrame(
        {
            "item": np.repeat(np.array(test.names, dtype=object), is_filled.sum(axis=1)),
            "theta": average_by_bin(item_counts * nodes),
            "examinees": bin_counts[is_filled],
            "observed": average_by_bin(test.sum_by_item(test.points[:, None] * counts)),
            "expected": average_by_bin(item_counts * test.compute_item_means(nodes)),
            "se": np.sqrt(variances / bin_counts[is_filled]),
        }
    )
