"""The Lord-Wingersky (1984) recursion, for any number of points an item."""

import numpy as np

from scoregauge.core.compilation import compile_helper, compile_kernel
from scoregauge.core.types import BoolArray, FloatArray, IntArray

RESCALE_INTERVAL = 16
MAX_FACTOR = 1e250


@compile_helper
def _rescale_rows(
    rows: FloatArray, log_scales: FloatArray, ratios: FloatArray, first: int, last: int
) -> bool:
    """Give each row a maximum of 1, so that the rarest score keeps its likelihood's shape.

    Return whether nothing was near overflow. Underflow changes a probability by at most 1e-200.
    """
    is_in_range = True
    for score in range(first, last + 1):
        row = rows[score]
        maximum = 1e-280
        for q in range(len(row)):
            maximum = max(maximum, row[q])
        is_in_range &= maximum < MAX_FACTOR
        for q in range(len(row)):
            row[q] = max(row[q] / maximum, 1e-200)
        log_scales[score] += np.log(maximum)
        if score > first:
            ratios[score] = np.exp(min(log_scales[score - 1] - log_scales[score], 700.0))
            is_in_range &= ratios[score] < MAX_FACTOR
    return is_in_range


@compile_kernel
def compute_score_likelihoods(
    probabilities: FloatArray,
    offsets: IntArray,
    is_administered: BoolArray,
    requested_scores: IntArray,
    set_starts: IntArray,
    out: FloatArray,
) -> tuple[FloatArray, BoolArray]:
    """Fill `out` with P(score | theta), up to a factor a row.

    Return the factors' logarithms, and whether each item set stayed clear of overflow.

    Row `offsets[i] + k` of `probabilities` is for k points on item i. Item set m, which is row m
    of `is_administered`, has the rows `set_starts[m]:set_starts[m + 1]` of `requested_scores` and
    `out`. Partial scores that cannot lead to one of those are skipped.
    """
    column_count = probabilities.shape[1]
    score_count = offsets[-1] - len(offsets) + 2
    rows, new = np.empty((score_count, column_count)), np.empty((score_count, column_count))
    # ratios[s] is exp(log_scales[s - 1] - log_scales[s]).
    log_scales, ratios = np.empty(score_count), np.empty(score_count)
    out_log_scales, is_in_range = np.zeros(len(out)), np.ones(len(is_administered), dtype=np.bool_)
    for m in range(len(is_administered)):
        lowest, highest, remaining_points = score_count, 0, 0
        for r in range(set_starts[m], set_starts[m + 1]):
            lowest, highest = min(lowest, requested_scores[r]), max(highest, requested_scores[r])
        for item in range(is_administered.shape[1]):
            remaining_points += is_administered[m, item] * (offsets[item + 1] - offsets[item] - 1)
        for q in range(column_count):
            rows[0, q] = 1.0
        log_scales[0], ratios[0] = 0.0, 1.0
        first = last = item_count = 0
        for item in range(is_administered.shape[1]):
            if not is_administered[m, item]:
                continue
            base, max_points = offsets[item], offsets[item + 1] - offsets[item] - 1
            remaining_points -= max_points
            new_first = max(first, lowest - remaining_points)
            new_last = min(last + max_points, highest)
            for score in range(last + 1, new_last + 1):
                log_scales[score], ratios[score] = log_scales[last], 1.0
            for score in range(new_first, new_last + 1):
                if max_points == 1 and first < score <= last:
                    ratio = ratios[score]
                    for q in range(column_count):
                        incorrect = rows[score, q] * probabilities[base, q]
                        correct = ratio * rows[score - 1, q] * probabilities[base + 1, q]
                        new[score, q] = incorrect + correct
                    continue
                for q in range(column_count):
                    new[score, q] = 0.0
                ratio = 1.0
                for k in range(min(max_points, score - first) + 1):
                    if score - k <= last:
                        is_in_range[m] &= 1 / MAX_FACTOR < ratio < MAX_FACTOR
                        for q in range(column_count):
                            new[score, q] += ratio * rows[score - k, q] * probabilities[base + k, q]
                    ratio = min(ratio * ratios[score - k], 1e300)
            rows, new, first, last = new, rows, new_first, new_last
            item_count += 1
            if item_count % RESCALE_INTERVAL == 0 or not remaining_points:
                is_in_range[m] &= _rescale_rows(rows, log_scales, ratios, first, last)
        for r in range(set_starts[m], set_starts[m + 1]):
            out_log_scales[r] = log_scales[requested_scores[r]]
            for q in range(out.shape[1]):
                out[r, q] = rows[requested_scores[r], q]
    return out_log_scales, is_in_range


@compile_kernel
def sum_response_codes(responses: IntArray) -> IntArray:
    """Return each row's sum, without its missing responses."""
    totals = np.empty(len(responses), dtype=np.int64)
    for n in range(len(responses)):
        total = np.int32(0)
        for item in range(responses.shape[1]):
            total += np.int32(max(responses[n, item], 0))
        totals[n] = total
    return totals
