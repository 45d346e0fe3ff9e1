"""Merge the pairs of two tables' classes by the slope of their log-likelihood.

That slope is all that an estimator sees of a pattern. docs/methods.md gives the reasoning.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.score_tables.merge_tree import NO_FACTORS, PartialClassTable
from scoregauge.score_tables.partition import KEY_COUNT, PairBuckets, sort_pairs

NEGLIGIBLE_MASS = 1e-15
RARE_SCORE_EXPONENT = 0.3
"""Flattens the masses of summed scores, since results by score must hold for rare ones too."""
CHUNK_BUCKET_COUNT = 24
BLOCK_CLASS_COUNT = 192
"""Chunks of a matrix product start at multiples of BLAS's tile size, which preserves rounding."""
CHUNK_BLOCK_COUNT = 9


@compile_kernel
def _compute_step_ratios(rows: FloatArray) -> FloatArray:
    ratios = np.ones(rows.shape, dtype=np.float32)
    for row in range(len(rows)):
        for q in range(rows.shape[1] - 1):
            ratios[row, q] = min(max(rows[row, q + 1] / rows[row, q], 1e-37), 1e37)
    return ratios


def _compute_log_slopes(rows: FloatArray) -> FloatArray:
    """Return the change in log-likelihood over each step of the grid, in single precision."""
    ratios = _compute_step_ratios(rows)
    return np.log(ratios, out=ratios)[:, :-1]


def _compute_pair_sums(left: PartialClassTable, right: PartialClassTable) -> IntArray:
    return np.add.outer(left.sums, right.sums).astype(np.int32).ravel()


def _compute_keys(axes: FloatArray, slopes: FloatArray) -> FloatArray:
    """Project each class's `slopes` on each bucket's `axes`, as buckets × keys × classes."""
    flat_axes = axes.reshape(-1, axes.shape[2])
    keys = np.empty((len(flat_axes), len(slopes)), dtype=np.float32)
    blocks = split_range(math.ceil(len(slopes) / BLOCK_CLASS_COUNT), CHUNK_BLOCK_COUNT)
    chunks = [slice(b.start * BLOCK_CLASS_COUNT, b.stop * BLOCK_CLASS_COUNT) for b in blocks]
    map_parallel(lambda chunk: np.matmul(flat_axes, slopes[chunk].T, out=keys[:, chunk]), chunks)
    return keys.reshape(len(axes), KEY_COUNT, -1)


def merge_by_sum(left: PartialClassTable, right: PartialClassTable) -> PartialClassTable:
    """Return one class for each summed score. Its probability is exact if both tables' are."""
    merged = left.join(right, *sort_pairs(_compute_pair_sums(left, right)))
    return replace(merged, is_exact=left.is_exact and right.is_exact)


@dataclass(frozen=True)
class ClassMerger:
    """Joins two tables into a given number of classes.

    `node_weights` say how much precision matters at each node. `information` is that of the whole
    test, including `min_information`. A bucket holds one summed score if `by_sum`, and otherwise
    the pairs whose likelihoods lie within `bucket_width` standard errors.
    """

    node_weights: FloatArray
    information: FloatArray
    min_information: float
    grid_step: float
    bucket_width: float
    by_sum: bool

    def join(
        self, left: PartialClassTable, right: PartialClassTable, class_count: int
    ) -> PartialClassTable:
        pair_count = len(left) * len(right)
        if pair_count <= class_count:
            pairs = np.arange(pair_count, dtype=np.int32)
            return left.join(right, pairs, np.arange(pair_count + 1))
        return replace(left.join(right, *self._merge(left, right, class_count)), is_exact=False)

    def _merge(
        self, left: PartialClassTable, right: PartialClassTable, class_count: int
    ) -> tuple[IntArray, IntArray, FloatArray]:
        """Return the pairs in class order, where each class starts, and the pairs' weights."""
        jobs: list[Callable[[], np.ndarray]] = [
            lambda: self._assign_buckets(left, right),
            lambda: _compute_log_slopes(left.likelihood),
            lambda: _compute_log_slopes(right.likelihood),
            lambda: self._compute_masses(left.true_rows, right.true_rows),
        ]
        buckets, left_slopes, right_slopes, masses = map_parallel(lambda job: job(), jobs)
        factors = NO_FACTORS
        if left.has_true_items:
            # A class is scored as the average of its members, weighted by their true masses.
            factors = masses / self._compute_masses(left.likelihood, right.likelihood)
        if not self.by_sum:
            buckets[masses < min(NEGLIGIBLE_MASS, masses.max())] = -1
        pair_buckets = PairBuckets.from_masses(buckets, masses)
        sample = pair_buckets.sample
        axis_chunks = map_parallel(
            lambda chunk: self._compute_axes(left, right, left_slopes, right_slopes, sample[chunk]),
            split_range(len(sample), CHUNK_BUCKET_COUNT),
        )
        axes, variances = map(np.concatenate, zip(*axis_chunks, strict=True))
        left_keys, right_keys = _compute_keys(axes, left_slopes), _compute_keys(axes, right_slopes)
        losses = pair_buckets.totals ** (RARE_SCORE_EXPONENT if self.by_sum else 1) * variances
        starts = pair_buckets.split_into_classes(left_keys, right_keys, losses, class_count)
        return pair_buckets.pairs, starts, factors

    def _compute_masses(self, left: FloatArray, right: FloatArray) -> FloatArray:
        return (left @ (right * self.node_weights).T).ravel()

    def _assign_buckets(self, left: PartialClassTable, right: PartialClassTable) -> IntArray:
        if self.by_sum:
            return _compute_pair_sums(left, right)
        information = left.information + right.information + self.min_information
        distances = np.sqrt(information).cumsum() * self.grid_step / self.bucket_width
        moments = left.likelihood @ np.vstack([right.likelihood * distances, right.likelihood]).T
        return (moments[:, : len(right)] / moments[:, len(right) :]).astype(np.int32).ravel()

    def _compute_axes(
        self,
        left: PartialClassTable,
        right: PartialClassTable,
        left_slopes: FloatArray,
        right_slopes: FloatArray,
        sample: IntArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Return the axes of each bucket's keys, and the variance of the keys there.

        Merging two patterns loses Fisher information in proportion to the squared difference of
        their log-likelihood slopes, where their likelihood lies. The keys are the leading
        principal components of the slopes in that metric, from a `sample` of the bucket's pairs.
        """
        left_indices, right_indices = np.divmod(sample, len(right))
        shapes = left.likelihood[left_indices] * right.likelihood[right_indices]
        density = (shapes / shapes.sum(axis=2, keepdims=True)).mean(axis=1) / self.information
        metric = np.sqrt(density[:, None, 1:] + density[:, None, :-1])
        slopes = (left_slopes[left_indices] + right_slopes[right_indices]) * metric
        slopes -= slopes.mean(axis=1, keepdims=True)
        variances, loadings = np.linalg.eigh(slopes @ slopes.transpose(0, 2, 1))
        axes = loadings[:, :, -KEY_COUNT:].transpose(0, 2, 1) @ slopes
        axes *= metric / (np.linalg.norm(axes, axis=2, keepdims=True) + 1e-100)
        return axes.astype(np.float32), np.maximum(variances.sum(axis=1), 0)
