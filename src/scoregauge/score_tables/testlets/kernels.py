"""Kernels that integrate a testlet's specific factor out."""

import numpy as np

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.types import FloatArray, IntArray

MIN_PRODUCT = 1e-140
"""Keeps products out of the subnormal range, where arithmetic is slow."""
RESCALE_INTERVAL = 6


@compile_kernel
def integrate_class_probabilities(
    curves: FloatArray,
    offsets: IntArray,
    gamma_weights: FloatArray,
    transitions: IntArray,
    class_counts: IntArray,
) -> FloatArray:
    """Return P(class | theta), by class and theta node.

    `curves` holds P(outcome | theta, gamma), by theta node, outcome and gamma node.
    There are `class_counts[i]` classes before item i. `transitions` lists, item after item, the
    new class of each pair of an old class and an outcome.
    """
    gamma_count = len(gamma_weights)
    probabilities = np.empty((class_counts[-1], len(curves)))
    old = np.empty((class_counts.max(), gamma_count))
    new = np.empty_like(old)
    for node in range(len(curves)):
        for q in range(gamma_count):
            old[0, q] = gamma_weights[q]
        pair = 0
        for item in range(len(offsets) - 1):
            for row in range(class_counts[item + 1]):
                for q in range(gamma_count):
                    new[row, q] = MIN_PRODUCT
            for row in range(class_counts[item]):
                for outcome in range(offsets[item], offsets[item + 1]):
                    target = transitions[pair]
                    for q in range(gamma_count):
                        new[target, q] += old[row, q] * curves[node, outcome, q]
                    pair += 1
            old, new = new, old
        for row in range(len(probabilities)):
            total = 0.0
            for q in range(gamma_count):
                total += old[row, q]
            probabilities[row, node] = total
    return probabilities


@compile_kernel
def integrate_pattern_likelihoods(
    table: FloatArray, gamma_weights: FloatArray, codes: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return P(pattern | theta) as factors and log scales, by theta node and pattern.

    `table` has the probabilities of the responses to blocks of items, by row, theta node and gamma
    node. `codes` lists each pattern's rows, padded with -1. A pattern reuses the products over the
    leading blocks that it shares with the previous one, so sorted patterns are fastest.
    """
    pattern_count, block_count = codes.shape
    gamma_count = len(gamma_weights)
    shared_counts = np.zeros(pattern_count, dtype=np.int64)
    for row in range(1, pattern_count):
        count = 0
        while count < block_count and codes[row, count] == codes[row - 1, count] >= 0:
            count += 1
        shared_counts[row] = count
    factors = np.empty((table.shape[1], pattern_count))
    log_scales = np.empty_like(factors)
    products, scales = np.empty((block_count + 1, gamma_count)), np.zeros(block_count + 1)
    for q in range(gamma_count):
        products[0, q] = gamma_weights[q]
    for node in range(table.shape[1]):
        for row in range(pattern_count):
            block = shared_counts[row]
            while block < block_count and codes[row, block] >= 0:
                code = np.uint64(codes[row, block])
                for q in range(gamma_count):
                    products[block + 1, q] = products[block, q] * table[code, node, q]
                block += 1
                scales[block] = scales[block - 1]
                if block % RESCALE_INTERVAL == 0:
                    total = 1e-300
                    for q in range(gamma_count):
                        total += products[block, q]
                    for q in range(gamma_count):
                        products[block, q] = max(products[block, q] / total, MIN_PRODUCT)
                    scales[block] += np.log(total)
            total = 1e-300
            for q in range(gamma_count):
                total += products[block, q]
            factors[node, row], log_scales[node, row] = total, scales[block]
    return factors, log_scales
