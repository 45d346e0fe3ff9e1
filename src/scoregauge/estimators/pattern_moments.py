"""Posterior moments of response patterns as products of block likelihoods, without `exp`."""

import numpy as np

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.score_tables.patterns import ResponsePatternTable

# Factors and partial products are floored here, so that no product of five is subnormal.
_MIN_FACTOR = 1e-60
# Above this total, the floor changes a posterior by less than rounding does.
_MIN_TOTAL = 1e-42
_MAX_BLOCK_COUNT = 48  # with more, totals often fall below _MIN_TOTAL


@compile_kernel
def _compute_moments(
    factors: FloatArray, codes: IntArray, weights: FloatArray, distances: FloatArray
) -> FloatArray:
    """Return each row's total, mean and SD. The code -1 selects the last row of `factors`."""
    row_count, block_count = codes.shape
    moments, masses = np.empty((3, row_count)), np.empty(len(weights))
    for row in range(row_count):
        for node in range(len(weights)):
            masses[node] = weights[node]
        for block in range(0, block_count, 4):
            if codes[row, block] < 0:
                break
            a = factors[codes[row, block]]
            b = factors[codes[row, block + 1] if block + 1 < block_count else -1]
            c = factors[codes[row, block + 2] if block + 2 < block_count else -1]
            d = factors[codes[row, block + 3] if block + 3 < block_count else -1]
            for node in range(len(weights)):
                mass = masses[node] * a[node] * b[node] * c[node] * d[node]
                masses[node] = max(mass, _MIN_FACTOR)
        total = first_moment = second_moment = 0.0
        for node in range(len(weights)):
            total += masses[node]
            first_moment += masses[node] * distances[node]
            second_moment += masses[node] * distances[node] * distances[node]
        mean = first_moment / total
        moments[0, row], moments[1, row] = total, mean
        moments[2, row] = np.sqrt(max(second_moment / total - mean * mean, 0.0))
    return moments


def compute_pattern_moments(
    table: ResponsePatternTable, log_prior: FloatArray, nodes: FloatArray
) -> tuple[FloatArray, FloatArray] | None:
    """Return each row's posterior mean and SD, or None if logarithms are needed for precision."""
    if table.block_codes.shape[1] > _MAX_BLOCK_COUNT:
        return None
    factors = table.blocks.get_likelihood_factors(nodes, _MIN_FACTOR)
    weights = np.maximum(np.exp(log_prior - log_prior.max()), _MIN_FACTOR)
    origin = nodes[len(nodes) // 2]
    totals, means, sds = _compute_moments(factors, table.block_codes, weights, nodes - origin)
    return (origin + means, sds) if totals.min(initial=1) > _MIN_TOTAL else None
