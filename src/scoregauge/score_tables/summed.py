"""Score tables whose rows are summed scores. They are exact."""

import numpy as np

from scoregauge.core.compilation import SIMD_WIDTH, round_up_to_simd_width
from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.progress import track_progress
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.model.item_models import MIN_PROBABILITY
from scoregauge.model.test import Test
from scoregauge.score_tables.summed_kernels import compute_score_likelihoods, sum_response_codes
from scoregauge.score_tables.summed_tree import compute_log_distribution
from scoregauge.score_tables.table import CurveFunction, ScoreTable

CHUNK_COLUMN_COUNT = 64
CHUNK_CELL_COUNT = 100_000
"""A long test takes fewer columns at a time, so that its rows stay in the cache."""
MIN_TREE_POINT_COUNT = 1500
"""From this length, the tree recursion is the faster one."""
MIN_PRECISE_LOG_PEAK = -300.0
"""The scaled recursion errs by up to exp(-460), which would distort a row with a lower peak."""


def compute_summed_scores(test: Test, responses: IntArray) -> IntArray:
    """Return each examinee's points. `responses` holds outcome indices, and -1 for blanks."""
    if test.has_consecutive_points:
        return sum_response_codes(responses)
    return np.where(responses < 0, 0, test.points[test.offsets[:-1] + responses]).sum(axis=1)


def _compute_point_probabilities(test: Test, theta: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return P(points | theta) for each item's points from 0 up, and each item's first row."""
    probabilities = test.compute_probabilities(theta)
    if test.has_consecutive_points:
        return probabilities, test.offsets
    offsets = np.append(0, np.cumsum(test.max_points + 1))
    pooled = np.full((offsets[-1], len(theta)), MIN_PROBABILITY)
    np.add.at(pooled, test.repeat_by_category(offsets[:-1]) + test.points, probabilities)
    return pooled, offsets


def _run_scaled_recursion(
    test: Test,
    theta: FloatArray,
    is_administered: BoolArray,
    requested_scores: IntArray,
    set_starts: IntArray,
) -> tuple[FloatArray, BoolArray]:
    """Return log P(score | theta), and whether the rows of each item set are precise."""
    out = np.empty((len(requested_scores), len(theta)))
    chunk_size = round_up_to_simd_width(CHUNK_CELL_COUNT / (test.max_score + 1))
    chunk_size = min(max(chunk_size, CHUNK_COLUMN_COUNT // 4), CHUNK_COLUMN_COUNT)

    def fill_columns(start: int) -> BoolArray:
        column_count = min(chunk_size, len(theta) - start)
        padded_columns = np.minimum(
            np.arange(round_up_to_simd_width(column_count)), column_count - 1
        )
        probabilities, offsets = _compute_point_probabilities(test, theta[start + padded_columns])
        rows = np.empty((len(out), column_count))
        log_scales, is_in_range = compute_score_likelihoods(
            probabilities, offsets, is_administered, requested_scores, set_starts, rows
        )
        np.add(
            np.log(rows, out=rows), log_scales[:, None], out=out[:, start : start + column_count]
        )
        return is_in_range

    is_in_range = np.all(map_parallel(fill_columns, range(0, len(theta), chunk_size)), axis=0)
    min_peaks = np.minimum.reduceat(out.max(axis=1, initial=-np.inf), set_starts[:-1])
    return out, is_in_range & (min_peaks > MIN_PRECISE_LOG_PEAK)


def _run_tree_recursion(test: Test, theta: FloatArray, items: IntArray) -> FloatArray:
    """Return log P(score | theta) for every summed score on `items`."""
    out = np.empty((test.max_points[items].sum() + 1, len(theta)), order="F")

    def fill_columns(chunk: slice) -> None:
        probabilities, offsets = _compute_point_probabilities(test, theta[chunk])
        for index, column in enumerate(probabilities.T, chunk.start):
            out[:, index] = compute_log_distribution(column.copy(), offsets, items)
        advance_progress(chunk.stop - chunk.start)

    with track_progress("Summed-score recursion", len(theta), "nodes") as advance_progress:
        map_parallel(fill_columns, split_range(len(theta), SIMD_WIDTH))
    return out


def _compute_log_likelihoods(
    test: Test,
    theta: FloatArray,
    is_administered: BoolArray,
    requested_scores: IntArray,
    set_starts: IntArray,
) -> FloatArray:
    """Return log P(score | theta), for the arguments of `compute_score_likelihoods`."""
    out, is_precise = _run_scaled_recursion(
        test, theta, is_administered, requested_scores, set_starts
    )
    for index in np.flatnonzero(~is_precise):
        rows = slice(set_starts[index], set_starts[index + 1])
        logs = _run_tree_recursion(test, theta, np.flatnonzero(is_administered[index]))
        out[rows] = logs[requested_scores[rows]]
    return out


def compute_summed_score_gradients(
    test: Test, theta: FloatArray, projection_matrix: FloatArray
) -> FloatArray:
    """Return the derivatives of P(score | theta) @ `projection_matrix`.

    The axes are item, parameter, score and column of `projection_matrix`. An item's parameters
    act through the distribution of the rest score, which is that on all other items.
    """
    rest_score_counts = test.max_score + 1 - test.max_points
    starts = np.append(0, rest_score_counts.cumsum())
    rest_scores = np.arange(starts[-1]) - np.repeat(starts[:-1], rest_score_counts)
    is_other_item = ~np.eye(len(test), dtype=bool)
    rest_probabilities = np.exp(
        _compute_log_likelihoods(test, theta, is_other_item, rest_scores, starts)
    )
    outcome_gradients = test.compute_parameter_gradients(theta)
    outcome_gradients *= test.compute_probabilities(theta)[:, None]
    shape = len(test), outcome_gradients.shape[1], test.max_score + 1, projection_matrix.shape[1]
    gradients = np.zeros(shape)
    for item, rows in enumerate(map(slice, test.offsets[:-1], test.offsets[1:])):
        rest = rest_probabilities[starts[item] : starts[item + 1]]
        terms = rest @ (outcome_gradients[rows, :, :, None] * projection_matrix)
        for points, term in zip(test.points[rows].tolist(), terms, strict=True):
            gradients[item, :, points : points + len(rest)] += term
    return gradients


class SummedScoreTable(ScoreTable):
    """One row for each summed score on the independent items of `test`, from 0 up."""

    def __init__(self, test: Test) -> None:
        self.test = test
        self.scores = np.arange(test.max_score + 1)
        self._cache: dict[bytes, FloatArray] = {}
        self._coarse_columns: dict[float, FloatArray] = {}

    def compute_log_likelihood(self, theta: FloatArray) -> FloatArray:
        if coarse := self.test.find_coarse_nodes(theta):
            return coarse.interpolate(self._get_coarse_columns(coarse.nodes))
        key = theta.tobytes()
        if key not in self._cache:
            self._cache[key] = self._run_recursion(theta)
        return self._cache[key]

    def _run_recursion(self, theta: FloatArray) -> FloatArray:
        if self.test.max_score >= MIN_TREE_POINT_COUNT:
            return _run_tree_recursion(self.test, theta, np.arange(len(self.test))).copy()
        is_administered = np.ones((1, len(self.test)), dtype=bool)
        set_starts = np.array([0, len(self.scores)])
        return _compute_log_likelihoods(self.test, theta, is_administered, self.scores, set_starts)

    def _get_coarse_columns(self, nodes: FloatArray) -> FloatArray:
        if missing := [node for node in nodes.tolist() if node not in self._coarse_columns]:
            # Interpolation would amplify the jumps of the scaled recursion's floor.
            logs = _run_tree_recursion(self.test, np.array(missing), np.arange(len(self.test)))
            self._coarse_columns.update(zip(missing, logs.T, strict=True))
        return np.stack([self._coarse_columns[node] for node in nodes.tolist()]).T


class ItemSetSummedScoreTable(ScoreTable):
    """For each row of `patterns`, its summed score on the items of `test` that it was given."""

    def __init__(
        self, patterns: ScoreTable, test: Test, is_administered: BoolArray, scores: IntArray
    ) -> None:
        self.patterns, self.test = patterns, test
        self.is_administered, self.scores = is_administered, scores
        self._cache: dict[bytes, FloatArray] = {}

    def sum_item_curves(self, item_curves: CurveFunction, theta: FloatArray) -> FloatArray:
        return self.patterns.sum_item_curves(item_curves, theta)

    def compute_log_likelihood(self, theta: FloatArray) -> FloatArray:
        key = theta.tobytes()
        if key not in self._cache:
            self._cache[key] = self._compute_distinct_rows(theta)
        return self._cache[key]

    def _compute_distinct_rows(self, theta: FloatArray) -> FloatArray:
        """Run the recursion once for each distinct item set, and return every row."""
        packed_sets = np.packbits(self.is_administered, axis=1)
        order = np.lexsort((self.scores, *packed_sets.T))
        packed_sets, scores = packed_sets[order], self.scores[order]
        starts_set = np.append(True, (packed_sets[1:] != packed_sets[:-1]).any(axis=1))
        starts_row = starts_set | np.append(True, scores[1:] != scores[:-1])
        set_starts = np.append(np.flatnonzero(starts_set[starts_row]), starts_row.sum())
        distinct_rows = _compute_log_likelihoods(
            self.test,
            theta,
            self.is_administered[order[starts_set]],
            scores[starts_row],
            set_starts,
        )
        row_indices = np.empty_like(order)
        row_indices[order] = starts_row.cumsum() - 1
        return distinct_rows[row_indices]
