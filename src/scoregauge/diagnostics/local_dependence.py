"""Yen's (1984) Q3, and the value that it has under local independence.

Q3 is the correlation of two items' residuals at the EAP. Both residuals contain the EAP's error,
so Q3 is biased: usually downward, and most for discriminating items in a short test. Residuals
at a draw from the posterior have no such bias. Their covariance, averaged over the posterior, is
the test statistic, and Q3 less its standardized value is the reference.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scoregauge.core.progress import track_progress
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.diagnostics.kernels import add_answered_products, compute_residuals
from scoregauge.diagnostics.posterior import SamplePosterior
from scoregauge.diagnostics.residuals import build_interpolation_grid
from scoregauge.diagnostics.sample import ResponseSample
from scoregauge.diagnostics.significance import compute_skewed_tail_probability

MIN_PAIR_SIZE = 20
"""A pair of items that fewer examinees answered has no Q3."""

_MAX_SPARSE_DENSITY = 0.03  # below this proportion of responses, sparse products are faster
_MIN_SPARSE_ITEM_COUNT = 500
_PRIOR_COUNT = 1.0  # shrinks an empirical item curve to the model's at nearly empty nodes


class PairStatistics(NamedTuple):
    """Item-by-item matrices."""

    examinee_count: FloatArray
    q3: FloatArray
    expected_q3: FloatArray
    p: FloatArray


def compute_q3(
    sample: ResponseSample, theta: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return Q3 at `theta`, its denominator, and the examinee count, for each pair of items."""
    item_count = len(sample.test)
    nodes, positions = build_interpolation_grid(sample.test, theta)
    means = sample.test.compute_item_means(nodes).T.copy()
    # Element (i, j) of `sums` and `squares` is item i's total among those who answered item j.
    products, sums, squares, counts = np.zeros((4, item_count, item_count))
    for rows in _split_rows(sample):
        scores, weights = sample.scores[rows], sample.weights[rows].astype(np.float32)
        residuals = compute_residuals(scores, means, positions[rows])
        weighted = residuals * weights[:, None] if sample.is_weighted else residuals
        _add_products(products, weighted, residuals, scores)
        if sample.has_missing:
            is_answered = (scores >= 0).astype(np.float32)
            _add_products(sums, weighted, is_answered, scores)
            _add_products(squares, weighted * residuals, is_answered, scores)
            _add_products(counts, is_answered * weights[:, None], is_answered, scores)
        else:
            sums += (weights @ residuals)[:, None]
    if not sample.has_missing:
        squares += products.diagonal()[:, None]
        counts += sample.weights.sum()

    valid_counts = np.where(counts >= MIN_PAIR_SIZE, counts, np.nan)
    centered_squares = squares - sums**2 / valid_counts
    sds = np.sqrt(np.where(centered_squares > 1e-6 * squares, centered_squares, np.nan))
    denominators = sds * sds.T
    return (products - sums * sums.T / valid_counts) / denominators, denominators, counts


def compute_pair_statistics(posterior: SamplePosterior, theta: FloatArray) -> PairStatistics:
    """Return Q3 at `theta`, its reference, and the p-value of an excess, for each pair of items."""
    products = _sum_posterior_products(posterior)
    q3, denominators, counts = compute_q3(posterior.sample, theta)
    test, is_observed = posterior.sample.test, posterior.expected_counts.any(axis=1)
    is_untested = posterior.is_ignored | (test.sum_by_item(is_observed.astype(float)) < 2)
    products[is_untested] = products[:, is_untested] = np.nan
    variances, cumulants = _compute_product_moments(posterior)
    sds = np.sqrt(np.maximum(counts * variances, 1e-12))
    p = compute_skewed_tail_probability(products / sds, counts * cumulants / sds**3)
    return PairStatistics(counts, q3, q3 - products / denominators, np.where(np.isnan(q3), q3, p))


def _split_rows(sample: ResponseSample) -> Iterator[slice]:
    """Yield chunks that are large enough for their item-by-item products to be efficient."""
    item_count = len(sample.test)
    column_count = item_count if _is_sparse(sample.codes[:4096]) else min(item_count, 30)
    with track_progress("Pairs of items", len(sample), "rows") as advance_progress:
        for rows in sample.split_rows(column_count):
            yield rows
            advance_progress(rows.stop - rows.start)


def _is_sparse(scores: IntArray) -> bool:
    return scores.shape[1] >= _MIN_SPARSE_ITEM_COUNT and bool(
        np.count_nonzero(scores >= 0) <= _MAX_SPARSE_DENSITY * scores.size
    )


def _add_products(total: FloatArray, left: FloatArray, right: FloatArray, scores: IntArray) -> None:
    """Add `left.T @ right` to `total`. Both are 0 where `scores` is negative, or missing."""
    if _is_sparse(scores):
        add_answered_products(
            total, np.asarray(left, np.float32), np.asarray(right, np.float32), scores >= 0
        )
    else:
        total += left.T @ right


def _sum_posterior_products(posterior: SamplePosterior) -> FloatArray:
    """Return the sum over examinees of E(residual i × residual j | responses).

    Residuals are taken from the empirical item curves, so that two items with wrong curves do not
    appear dependent. The posterior covariance of two curves is that of their projections on theta
    and its square.
    """
    sample, test = posterior.sample, posterior.sample.test
    counts = posterior.expected_counts
    points = test.sum_by_item(test.points[:, None] * counts)
    points += _PRIOR_COUNT * test.compute_item_means(posterior.nodes)
    curves = (points / (test.sum_by_item(counts) + _PRIOR_COUNT)).T.astype(np.float32)
    population = posterior.population
    nodes = ((posterior.nodes - population.mean) / population.sd).astype(np.float32)

    products = np.zeros((len(test), len(test)))
    for rows in _split_rows(sample):
        scores, probabilities = sample.scores[rows], posterior.probabilities[rows]
        linear, quadratic = _build_orthonormal_projectors(probabilities, nodes)
        for term in scores - probabilities @ curves, linear @ curves, quadratic @ curves:
            if sample.has_missing:
                term *= scores >= 0
            if sample.is_weighted:
                term *= np.sqrt(sample.weights[rows, None])
            _add_products(products, term, term, scores)
    return products


def _build_orthonormal_projectors(
    probabilities: FloatArray, nodes: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each posterior times its orthonormal polynomials of degree 1 and of degree 2."""
    deviations = nodes - (probabilities @ nodes)[:, None]
    linear = probabilities * deviations
    variances = np.einsum("nq,nq->n", linear, deviations)[:, None] + 1e-6
    polynomials = deviations * deviations
    third_moments = np.einsum("nq,nq->n", linear, polynomials)[:, None]
    polynomials -= deviations * (third_moments / variances) + variances
    quadratic = probabilities * polynomials
    squared_norms = np.einsum("nq,nq->n", quadratic, polynomials)[:, None] + 1e-6
    linear *= variances**-0.5
    quadratic *= squared_norms**-0.5
    return linear, quadratic


def _compute_product_moments(posterior: SamplePosterior) -> tuple[FloatArray, FloatArray]:
    """Return the variance and third moment of one examinee's product of two residuals.

    They come from the expected counts, so they hold for an item that does not fit. A pair's theta
    distribution is taken as the geometric mean of its two items' distributions.
    """
    test, counts = posterior.sample.test, posterior.expected_counts
    smoothed_counts = counts + _PRIOR_COUNT * test.compute_probabilities(posterior.nodes)
    probabilities = smoothed_counts / test.repeat_by_category(test.sum_by_item(smoothed_counts))
    means = test.sum_by_item(test.points[:, None] * probabilities)
    deviations = test.points[:, None] - test.repeat_by_category(means)
    root_counts = np.sqrt(test.sum_by_item(counts))
    normalizers = np.maximum(root_counts @ root_counts.T, 1e-300)
    second, third = (
        root_counts * test.sum_by_item(probabilities * deviations**power) for power in (2, 3)
    )
    return second @ second.T / normalizers, third @ third.T / normalizers
