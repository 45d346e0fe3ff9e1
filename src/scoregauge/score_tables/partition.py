"""Partition pairs of classes into new classes: first into buckets, and then by their keys."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from scoregauge.core.compilation import compile_helper, compile_kernel
from scoregauge.core.parallel import map_parallel
from scoregauge.core.types import FloatArray, IntArray

KEY_COUNT = 4
SAMPLE_SIZE = 16
"""The pairs of a bucket from which its keys' axes are estimated."""
CLASS_BUDGET_EXPONENT = 0.55
"""A cell's class budget grows as its sum of squares to this power: d / (d + 2), for d near 2.5."""
BATCH_PAIR_COUNT = 12_000
"""Buckets are split in batches of about this size, since a task costs as much as a small bucket."""


@compile_kernel
def _sort_into_buckets(buckets: IntArray, count: int) -> tuple[IntArray, IntArray]:
    starts = np.zeros(count + 1, dtype=np.int64)
    for bucket in buckets:
        if bucket >= 0:
            starts[bucket + 1] += 1
    next_slots = np.empty(count, dtype=np.int64)
    for bucket in range(count):
        next_slots[bucket] = starts[bucket]
        starts[bucket + 1] += starts[bucket]
    members = np.empty(starts[-1], dtype=np.int32)
    for position in range(len(buckets)):
        bucket = buckets[position]
        if bucket >= 0:
            members[next_slots[bucket]] = position
            next_slots[bucket] += 1
    return members, starts


def sort_pairs(buckets: IntArray) -> tuple[IntArray, IntArray]:
    """Return the pairs in bucket order, and the edges of the non-empty buckets. -1 drops a pair."""
    pairs, edges = _sort_into_buckets(buckets.astype(np.int32, copy=False), int(buckets.max()) + 1)
    return pairs, np.unique(edges)


@compile_kernel
def _sample_buckets(
    pairs: IntArray, edges: IntArray, masses: FloatArray
) -> tuple[FloatArray, FloatArray, IntArray]:
    """Return the fields of `PairBuckets` after `edges`."""
    weights, totals = np.empty(len(pairs), dtype=np.float32), np.empty(len(edges) - 1)
    sample = np.empty((len(totals), SAMPLE_SIZE), dtype=np.int32)
    for bucket in range(len(totals)):
        total, cumulative, count = 0.0, 0.0, 0
        for n in range(edges[bucket], edges[bucket + 1]):
            total += masses[np.uint32(pairs[n])]
        for n in range(edges[bucket], edges[bucket + 1]):
            weight = masses[np.uint32(pairs[n])] / total
            weights[n], cumulative = weight + 1e-20, cumulative + weight * SAMPLE_SIZE
            while count < SAMPLE_SIZE and count + 0.5 <= cumulative:
                sample[bucket, count] = pairs[n]
                count += 1
        totals[bucket] = total
    return weights, totals, sample


@compile_helper
def _compute_cell_spread(cell: FloatArray, start: int, stop: int) -> tuple[float, int, float]:
    """Return a cell's weighted sum of squares, the key with the largest one, and its mean."""
    mass = cell[KEY_COUNT, start:stop]
    total = np.float32(0)
    for n in range(len(mass)):
        total += mass[n]
    sum_of_squares, max_squares, split_key, split_value = 0.0, -1.0, 0, 0.0
    for key in range(KEY_COUNT):
        values = cell[key, start:stop]
        origin, first, second = values[0], np.float32(0), np.float32(0)
        for n in range(len(mass)):
            deviation = values[n] - origin
            first += mass[n] * deviation
            second += mass[n] * deviation * deviation
        shift = first / total
        squares = max(float(second - first * shift), 0.0)
        sum_of_squares += squares
        if squares > max_squares:
            max_squares, split_key, split_value = squares, key, float(origin + shift)
    return sum_of_squares, split_key, split_value


@compile_kernel
def _split_bucket(
    pairs: IntArray, mass: FloatArray, left: FloatArray, right: FloatArray, class_count: int
) -> IntArray:
    """Reorder `pairs` into at most `class_count` runs of similar keys. Return their lengths.

    If `right` has n columns, pair p's keys are column p // n of `left` plus column p % n of
    `right`. Cells are split at the mean of their most variable key, as in a k-d tree. The class
    budget is divided by sum of squares, so classes are narrow where the probability is high.
    """
    size = len(pairs)
    cells = np.empty((2, KEY_COUNT + 1, size), dtype=np.float32)
    members = np.empty((2, size), dtype=np.int32)
    for n in range(size):
        i, j = divmod(np.uint32(pairs[n]), np.uint32(right.shape[1]))
        for key in range(KEY_COUNT):
            cells[0, key, n] = left[key, i] + right[key, j]
        cells[0, KEY_COUNT, n], members[0, n] = mass[n], pairs[n]
    lengths = np.empty(min(class_count, size), dtype=np.int64)
    run_count, depth = 0, 1
    stack, split_values = (
        np.empty((len(lengths) + 1, 5), dtype=np.int64),
        np.empty(len(lengths) + 1),
    )
    _, key, split_values[0] = _compute_cell_spread(cells[0], np.int64(0), size)
    stack[0, 0], stack[0, 1], stack[0, 2] = 0, size, len(lengths)
    stack[0, 3], stack[0, 4] = 0, key
    while depth:
        depth -= 1
        start, stop, class_budget = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        buffer, key, split_value = stack[depth, 3], stack[depth, 4], np.float32(split_values[depth])
        source, target = cells[buffer], cells[1 - buffer]
        source_members, target_members = members[buffer], members[1 - buffer]
        low, high = start, stop - 1
        if class_budget > 1:
            for n in range(np.uint64(start), np.uint64(stop)):
                is_below = np.int64(source[key, n] < split_value)
                index = np.uint64(high + is_below * (low - high))
                low, high = low + is_below, high + is_below - 1
                for field in range(KEY_COUNT + 1):
                    target[field, index] = source[field, n]
                target_members[index] = source_members[n]
        if low in (start, stop):
            for n in range(start, stop):
                pairs[n] = source_members[n]
            lengths[run_count] = stop - start
            run_count += 1
            continue
        low_budget, low_key, high_key, low_value, high_value = 1, 0, 0, 0.0, 0.0
        if class_budget > 2:
            low_spread, low_key, low_value = _compute_cell_spread(target, start, low)
            high_spread, high_key, high_value = _compute_cell_spread(target, low, stop)
            odds = ((high_spread + 1e-30) / (low_spread + 1e-30)) ** CLASS_BUDGET_EXPONENT
            low_budget = max(int(class_budget / (1 + odds) + 0.5), class_budget - (stop - low), 1)
            low_budget = min(low_budget, low - start, class_budget - 1)
        stack[depth, 0], stack[depth, 1], stack[depth, 2] = low, stop, class_budget - low_budget
        stack[depth, 3], stack[depth, 4], split_values[depth] = 1 - buffer, high_key, high_value
        depth += 1
        stack[depth, 0], stack[depth, 1], stack[depth, 2] = start, low, low_budget
        stack[depth, 3], stack[depth, 4], split_values[depth] = 1 - buffer, low_key, low_value
        depth += 1
    return lengths[:run_count]


@dataclass(frozen=True)
class PairBuckets:
    """Bucket k holds `pairs[edges[k]:edges[k + 1]]`, whose `weights` are shares of `totals[k]`.

    `sample[k]` is a systematic sample of those pairs, in proportion to their masses.
    """

    pairs: IntArray
    edges: IntArray
    weights: FloatArray
    totals: FloatArray
    sample: IntArray

    @classmethod
    def from_masses(cls, buckets: IntArray, masses: FloatArray) -> PairBuckets:
        pairs, edges = sort_pairs(buckets)
        return cls(pairs, edges, *_sample_buckets(pairs, edges, masses))

    def split_into_classes(
        self, left_keys: FloatArray, right_keys: FloatArray, losses: FloatArray, class_count: int
    ) -> IntArray:
        """Reorder `pairs` by class, and return the index at which each class starts.

        The keys are float32, by bucket, key and class. A bucket's share of `class_count` grows with
        its entry in `losses`, which is what merging the whole bucket would lose.
        """
        budgets = (losses + 1e-300) ** CLASS_BUDGET_EXPONENT
        quotas = np.ceil(budgets * (class_count / budgets.sum())).astype(int)

        def split_bucket(index: int) -> IntArray:
            rows = slice(self.edges[index], self.edges[index + 1])
            keys = left_keys[index], right_keys[index]
            return _split_bucket(self.pairs[rows], self.weights[rows], *keys, quotas[index])

        batch_starts = np.flatnonzero(np.diff(self.edges[:-1] // BATCH_PAIR_COUNT)) + 1
        lengths = map_parallel(
            lambda batch: np.concatenate([split_bucket(index) for index in batch]),
            np.split(np.arange(len(quotas)), batch_starts),
        )
        return np.append(0, np.concatenate(lengths).cumsum())
