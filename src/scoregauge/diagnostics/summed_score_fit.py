"""S-X² (Orlando & Thissen, 2000; for polytomous items, Kang & Chen, 2008).

It compares an item's observed and expected category counts at each summed score. Sparse cells
are collapsed in the order that R's mirt uses, so that the statistics can be compared.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scoregauge.core.types import FloatArray, IntArray
from scoregauge.diagnostics.kernels import convolve_items, count_by_summed_score
from scoregauge.diagnostics.sample import ResponseSample
from scoregauge.estimators.context import ScoringContext
from scoregauge.model.distinct_rows import find_item_sets
from scoregauge.model.population import Population
from scoregauge.model.test import Test

MIN_ITEM_SET_SIZE = 100
"""Examinees who answered the same items are analyzed if they are this many, or half the sample."""

_OBSERVED, _EXPECTED = 0, 1  # the last axis of a contingency table


class SummedScoreFit(NamedTuple):
    """By item. `df` is not yet reduced by the number of estimated parameters."""

    statistic: FloatArray
    df: FloatArray
    examinee_count: FloatArray


def compute_s_x2(
    sample: ResponseSample, population: Population, min_expected_count: float
) -> SummedScoreFit:
    """Return S-X², added over the sets of examinees who answered the same items."""
    fit = SummedScoreFit(*np.zeros((3, len(sample.test))))
    for items, subsample in _split_by_item_set(sample):
        test, weights = subsample.test, subsample.weights
        observed = count_by_summed_score(
            subsample.codes, subsample.scores, weights, test.offsets, test.max_score
        )
        expected = _compute_expected_counts(test, population, observed)
        tables = np.stack([observed, expected], axis=2)
        item_tables = np.split(tables, test.offsets[1:-1], axis=1)
        for item, full_table, max_item_score in zip(
            items, item_tables, test.max_points.tolist(), strict=True
        ):
            table = _collapse_table(full_table, max_item_score, min_expected_count)
            cells = table[table[:, :, _EXPECTED] > 0]
            deviations = cells[:, _OBSERVED] - cells[:, _EXPECTED]
            fit.statistic[item] += (deviations**2 / cells[:, _EXPECTED]).sum()
            fit.df[item] += len(cells) - len(table)
        fit.examinee_count[items] += weights.sum()
    return fit


def _split_by_item_set(sample: ResponseSample) -> Iterator[tuple[IntArray, ResponseSample]]:
    """Yield the item indices and the complete responses of each large enough item set."""
    if not sample.has_missing:
        yield np.arange(len(sample.test)), sample
        return
    set_indices = find_item_sets(sample.codes)[1]
    set_sizes = np.bincount(set_indices, sample.weights)
    for index in np.flatnonzero(set_sizes >= min(MIN_ITEM_SET_SIZE, set_sizes.sum() / 2)):
        rows = np.flatnonzero(set_indices == index)
        items = np.flatnonzero(sample.codes[rows[0]] >= 0)
        codes = np.ascontiguousarray(sample.codes[np.ix_(rows, items)])
        yield items, replace(sample.select(rows), test=sample.test.select(items), codes=codes)


def _compute_expected_counts(
    test: Test, population: Population, observed: FloatArray
) -> FloatArray:
    """Return the expected counts by summed score and category row, given each score's count."""
    nodes, log_weights = ScoringContext.from_population(test, population).quadrature
    probabilities = np.ascontiguousarray(np.maximum(test.compute_probabilities(nodes), 1e-100))
    offsets, points, joint = test.offsets, test.points, np.zeros(observed.shape)

    def fill_items(outside: FloatArray, first: int, last: int) -> None:
        """`outside` is the distribution of the score on all items not in [first, last)."""
        if last - first == 1:
            for row in range(offsets[first], offsets[last]):
                joint[points[row] : points[row] + len(outside), row] = outside @ probabilities[row]
            return
        # Halving gives every leave-one-out distribution in n log n convolutions, not n².
        middle = (first + last) // 2
        with_upper = convolve_items(outside, probabilities, points, offsets[middle : last + 1])
        fill_items(with_upper, first, middle)
        with_lower = convolve_items(outside, probabilities, points, offsets[first : middle + 1])
        fill_items(with_lower, middle, last)

    fill_items(np.exp(log_weights)[None], 0, len(test))
    first_item = slice(0, offsets[1])
    score_probabilities = np.maximum(joint[:, first_item].sum(axis=1), 1e-290)
    counts_per_probability = observed[:, first_item].sum(axis=1) / score_probabilities
    return joint * counts_per_probability[:, None]


def _collapse_table(
    table: FloatArray, max_item_score: int, min_expected_count: float
) -> FloatArray:
    """Collapse one item's table, indexed by summed score, category and observed or expected."""
    # The extreme scores determine the response. Scores next to them exclude some categories, and
    # are merged with the nearest score that permits all.
    collapsed = table[max_item_score : len(table) - max_item_score].copy()
    if not len(collapsed):
        return collapsed
    if max_item_score > 1:
        collapsed[0] += table[1:max_item_score].sum(axis=0)
        collapsed[-1] += table[-max_item_score:-1].sum(axis=0)
    collapsed = _merge_single_examinee_rows(collapsed)
    if table.shape[1] > 2 and len(collapsed):
        for row in np.flatnonzero(collapsed[:, :, _EXPECTED].min(axis=1) < min_expected_count):
            _merge_sparse_categories(collapsed[row], min_expected_count)
        collapsed = _merge_sparse_columns(collapsed, min_expected_count)
    return _merge_sparse_rows(collapsed, min_expected_count)


def _merge_single_examinee_rows(table: FloatArray) -> FloatArray:
    """Drop empty rows, and merge a row of one examinee with the next (the last, the previous)."""
    row_sizes = table[:, :, _OBSERVED].sum(axis=1)
    if row_sizes.min() > 1:
        return table
    starts, merged_size = [], math.inf
    for row, size in enumerate(row_sizes.tolist()):
        if size > 0 and merged_size > 1:
            starts.append(row)
            merged_size = 0
        merged_size += size
    if len(starts) > 1 and merged_size <= 1:
        starts.pop()
    return np.add.reduceat(table, np.array(starts, dtype=int), axis=0)


def _merge_sparse_categories(row: FloatArray, min_expected_count: float) -> None:
    """Merge the smallest cell of `row` with its smaller neighbor, in place, down to two cells."""
    observed, expected = row.T.tolist()
    while len(expected) > 2 and min(expected) < min_expected_count:
        index = expected.index(min(expected))
        neighbors = [other for other in (index - 1, index + 1) if 0 <= other < len(expected)]
        neighbor = min(neighbors, key=expected.__getitem__)
        for counts in observed, expected:
            counts[neighbor] += counts[index]
            del counts[index]
    row[:] = 0
    row.T[:, : len(expected)] = observed, expected


def _merge_sparse_columns(table: FloatArray, min_expected_count: float) -> FloatArray:
    """Merge the last column with the previous one while it is nearly empty."""
    while table.shape[1] > 2:
        expected = table[:, -1, _EXPECTED]
        has_enough_examinees = expected.sum() >= min_expected_count * math.ceil(0.1 * len(table))
        if has_enough_examinees and (expected > 0).mean() >= 0.05:
            break
        table[:, -2] += table[:, -1]
        table = table[:, :-1]
    return table


def _merge_sparse_rows(table: FloatArray, min_expected_count: float) -> FloatArray:
    """Merge each row that has a sparse cell with its smaller neighbor, from the lowest score."""
    expected = table[:, :, _EXPECTED]
    is_sparse = list(np.any((expected > 0) & (expected < min_expected_count), axis=1))
    if not any(is_sparse):
        return table
    rows, row_sizes = list(table), table[:, :, _OBSERVED].sum(axis=1).tolist()
    while len(rows) > 1 and any(is_sparse):
        index = is_sparse.index(True)
        neighbors = [other for other in (index - 1, index + 1) if 0 <= other < len(rows)]
        neighbor = min(neighbors, key=row_sizes.__getitem__)
        rows[neighbor] += rows[index]
        row_sizes[neighbor] += row_sizes[index]
        is_sparse[neighbor] = any(
            0 < count < min_expected_count for count in rows[neighbor][:, _EXPECTED].tolist()
        )
        del rows[index], row_sizes[index], is_sparse[index]
    # A table that is sparse even as one row supports no test.
    return table[:0] if any(is_sparse) else np.array(rows)
