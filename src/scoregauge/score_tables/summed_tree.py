"""Summed-score distributions of long or steep tests, as a tree of convolutions of logarithms.

Multiplying each P(score) by exp(tilt * score) commutes with convolution, and moves the mode to any
chosen score. Near that mode, few terms matter and none underflows. So every logarithm is exact,
however small the probability, and n points take time in proportion to about n ** 1.5.
"""

import numpy as np

from scoregauge.core.compilation import compile_helper, compile_kernel
from scoregauge.core.types import FloatArray, IntArray

MAX_LEAF_POINT_COUNT = 128
MIN_LEAF_PROBABILITY = 1e-300
NEGLIGIBLE_LOG_TERM = -58.0
MIN_TILTED_SUM = 1e-13
"""A sum above this loses under 1e-12 of itself with each neglected term."""


@compile_helper
def _exponentiate_tilted(logs: FloatArray, tilt: float, out: FloatArray) -> tuple[int, int, float]:
    """Fill the range of `out` that is not negligible. Return that range, and its log unit."""
    peak = logs[0]
    for k in range(len(logs)):
        peak = max(peak, logs[k] + tilt * np.int32(k))
    start, stop = 0, len(logs)
    while logs[start] + tilt * start < peak + NEGLIGIBLE_LOG_TERM:
        start += 1
    while logs[stop - 1] + tilt * (stop - 1) < peak + NEGLIGIBLE_LOG_TERM:
        stop -= 1
    for k in range(start, stop):
        out[k] = np.exp(max(logs[k] + tilt * k - peak, 2 * NEGLIGIBLE_LOG_TERM))
    return start, stop, peak


@compile_helper
def _convolve_at(left: FloatArray, right: FloatArray, score: int) -> float:
    """Return one entry of `_convolve_logs`, from all of its terms."""
    start, stop = max(0, score + 1 - len(right)), min(len(left), score + 1)
    peak, total = left[start] + right[score - start], 0.0
    for k in range(start, stop):
        peak = max(peak, left[k] + right[score - k])
    for k in range(start, stop):
        term = left[k] + right[score - k] - peak
        if term > NEGLIGIBLE_LOG_TERM:
            total += np.exp(term)
    return peak + np.log(total)


@compile_helper
def _convolve_logs(left: FloatArray, right: FloatArray, out: FloatArray) -> None:
    """Set `out` to log(exp(`left`) convolved with exp(`right`))."""
    # With `right` reversed, each sum is a dot product.
    reversed_right, last = right[::-1].copy(), len(right) - 1
    left_terms, right_terms = np.empty(len(left)), np.empty(len(right))
    score = 0
    while score < len(out):
        out[score] = _convolve_at(left, right, score)
        score += 1
        if score < 2:
            continue
        tilt = out[score - 2] - out[score - 1]
        left_start, left_stop, left_unit = _exponentiate_tilted(left, tilt, left_terms)
        right_start, right_stop, right_unit = _exponentiate_tilted(
            reversed_right, -tilt, right_terms
        )
        while score < len(out):
            shift, total = last - score, 0.0
            start, stop = max(left_start, right_start - shift), min(left_stop, right_stop - shift)
            for k in range(start, stop):
                total += left_terms[np.uint64(k)] * right_terms[np.uint64(k + shift)]
            if total < MIN_TILTED_SUM:
                break
            out[score] = np.log(total) + left_unit + right_unit + tilt * shift
            score += 1


@compile_helper
def _fill_leaves(
    probabilities: FloatArray, offsets: IntArray, items: IntArray, logs: FloatArray, edges: IntArray
) -> int:
    """Write the log distributions of runs of `items` that cannot underflow. Return their count."""
    leaf_count, length, lower_bound = 0, 1, 1.0
    leaf, extended = np.empty(len(logs)), np.empty(len(logs))
    edges[0], leaf[0] = 0, 1.0
    for index in range(len(items)):
        outcomes = probabilities[offsets[items[index]] : offsets[items[index] + 1]]
        extended[: length + len(outcomes) - 1] = 0.0
        for points in range(len(outcomes)):
            for score in range(length):
                extended[np.uint64(score + points)] += outcomes[points] * leaf[score]
        leaf, extended, length = extended, leaf, length + len(outcomes) - 1
        lower_bound *= outcomes.min()
        if index + 1 < len(items) and length <= MAX_LEAF_POINT_COUNT:
            upcoming = probabilities[offsets[items[index + 1]] : offsets[items[index + 1] + 1]]
            if lower_bound * upcoming.min() >= MIN_LEAF_PROBABILITY:
                continue
        for score in range(length):
            logs[edges[leaf_count] + score] = np.log(leaf[score])
        edges[leaf_count + 1] = edges[leaf_count] + length
        leaf_count, length, lower_bound, leaf[0] = leaf_count + 1, 1, 1.0, 1.0
    return leaf_count


@compile_kernel
def compute_log_distribution(
    probabilities: FloatArray, offsets: IntArray, items: IntArray
) -> FloatArray:
    """Return log P(summed score on `items`) at one theta.

    `probabilities[offsets[i] + k]` is for k points on item i, and must be positive.
    """
    logs, merged = np.zeros(len(probabilities)), np.empty(len(probabilities))
    edges = np.ones(len(items) + 2, dtype=np.int64)
    count = _fill_leaves(probabilities, offsets, items, logs, edges)
    while count > 1:
        position = 0
        for index in range(0, count, 2):
            start, middle, stop = edges[index], edges[index + 1], edges[min(index + 2, count)]
            length = stop - start - (middle < stop)
            if middle < stop:
                out = merged[position : position + length]
                _convolve_logs(logs[start:middle], logs[middle:stop], out)
            else:
                for score in range(length):
                    merged[position + score] = logs[start + score]
            edges[index // 2], position = position, position + length
        logs, merged, count = merged, logs, (count + 1) // 2
        edges[count] = position
    return logs[: edges[1]]
