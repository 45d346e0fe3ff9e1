"""An E-step that multiplies probabilities, for tests that are too short to underflow.

It needs no `exp` for each examinee and node, and keeps each posterior in the fastest cache.
"""

import numpy as np

from scoregauge.core.compilation import SIMD_WIDTH, compile_kernel
from scoregauge.core.simd import fill_vector, get_lane, load_vector, store_vector
from scoregauge.core.types import FloatArray, IntArray

# Above this, what underflows (below about -708) is a negligible part of a marginal probability.
_MIN_LOG_MARGINAL = -500.0
# Below this, many products would be subnormal numbers, which are slow.
_MIN_LOG_PRODUCT = -1500.0


def can_multiply_probabilities(
    log_probabilities: FloatArray, log_weights: FloatArray, offsets: IntArray
) -> bool:
    """Return whether products are precise and fast for the least likely pattern at each node."""
    lower_bounds = log_weights + _sum_item_minima(log_probabilities, offsets)
    is_in_range = lower_bounds.max() > _MIN_LOG_MARGINAL and lower_bounds.min() > _MIN_LOG_PRODUCT
    return bool(is_in_range) and len(log_weights) % SIMD_WIDTH == 0


@compile_kernel
def _sum_item_minima(curves: FloatArray, offsets: IntArray) -> FloatArray:
    """Return the sum over items of the lowest of their outcomes' `curves`, at each node."""
    totals = np.zeros(curves.shape[1])
    for item in range(len(offsets) - 1):
        for node in range(len(totals)):
            minimum = 0.0
            for row in range(offsets[item], offsets[item + 1]):
                minimum = min(minimum, curves[row, node])
            totals[node] += minimum
    return totals


@compile_kernel
def accumulate_posteriors(
    likelihoods: FloatArray,
    codes: IntArray,
    prior: FloatArray,
    case_weights: FloatArray,
    counts: FloatArray,
    theta_counts: FloatArray,
) -> FloatArray:
    """Add each weighted posterior to `theta_counts` and to its rows of `counts`.

    `codes` lists each examinee's rows of the block table `likelihoods`, up to the first -1. Return
    the examinees' marginal probabilities.
    """
    width = len(prior)
    marginals, posterior = np.empty(len(codes)), np.empty(width)
    for examinee in range(len(codes)):
        block_count = codes.shape[1]
        while block_count and codes[examinee, block_count - 1] < 0:
            block_count -= 1
        sums = fill_vector(0.0)
        for node in range(0, width, SIMD_WIDTH):
            joint = load_vector(prior, node)
            for block in range(block_count):
                joint *= load_vector(likelihoods, codes[examinee, block] * width + node)
            store_vector(posterior, node, joint)
            sums += joint
        marginal = 0.0
        for lane in range(SIMD_WIDTH):
            marginal += get_lane(sums, lane)
        marginals[examinee], factor = marginal, fill_vector(case_weights[examinee] / marginal)

        for node in range(0, width, SIMD_WIDTH):
            weights = factor * load_vector(posterior, node)
            store_vector(theta_counts, node, load_vector(theta_counts, node) + weights)
            for block in range(block_count):
                index = codes[examinee, block] * width + node
                store_vector(counts, index, load_vector(counts, index) + weights)
    return marginals
