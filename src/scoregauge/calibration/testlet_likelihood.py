"""One group's E-step for testlet items, by dimension reduction (Gibbons & Hedeker, 1992).

Given theta, testlets are independent, so each specific factor is integrated out separately. That
is done once for each distinct response pattern of a testlet, not for each examinee.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from scoregauge.calibration.group_likelihood import (
    AdvanceProgress,
    ExpectedCounts,
    compute_weighted_posteriors,
    sum_expected_counts,
)
from scoregauge.calibration.quadrature import Quadrature
from scoregauge.calibration.sample import ResponseGroup
from scoregauge.calibration.score_products import (
    NEGLIGIBLE_POSTERIOR,
    ScoreProductRequest,
    sum_dense_products,
)
from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.estimators.posteriors import compute_posteriors
from scoregauge.model.test import Test

_MAX_STAND_ALONE_PATTERN_COUNT = 32
_CHUNK_CELL_COUNT = 3_000_000
_MAX_CHUNK_ROW_COUNT = 5_000
_MAX_TASK_COUNT = 8
_MIN_SAFE_LOG = -600.0


def _partition_items(form: Test) -> list[IntArray]:
    """Return the testlets' items, then the stand-alone items in blocks with few patterns."""
    labels = np.array(form.testlets)
    blocks = [np.flatnonzero(labels == label) for label in dict.fromkeys(form.testlets) if label]
    stand_alone: list[list[int]] = []
    pattern_count = math.inf
    for item in np.flatnonzero(labels == "").tolist():
        pattern_count *= form.categories[item]
        if pattern_count > _MAX_STAND_ALONE_PATTERN_COUNT:
            stand_alone.append([])
            pattern_count = int(form.categories[item])
        stand_alone[-1].append(item)
    return [*blocks, *map(np.array, stand_alone)]


@dataclass(frozen=True)
class _PatternBlock:
    """The distinct patterns of a chunk of examinees on one block of items.

    `indicators` is patterns × `rows`, the block's outcome rows. `pattern_indices` is by examinee.
    """

    items: IntArray
    rows: IntArray
    patterns: IntArray
    indicators: FloatArray
    pattern_indices: IntArray

    @classmethod
    def from_codes(cls, form: Test, items: IntArray, codes: IntArray) -> _PatternBlock:
        block_codes = np.ascontiguousarray(codes[:, items])
        keys = block_codes.view(f"V{len(items)}").ravel()
        _, first_rows, pattern_indices = np.unique(keys, return_index=True, return_inverse=True)
        patterns, categories = block_codes[first_rows], form.categories[items]
        outcomes = np.concatenate([np.arange(count) for count in categories])
        rows = np.repeat(form.offsets[items], categories) + outcomes
        indicators = (np.repeat(patterns, categories, axis=1) == outcomes).astype(float)
        return cls(items, rows, patterns, indicators, pattern_indices)

    def integrate_gamma(
        self, log_probabilities: FloatArray, quadrature: Quadrature
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the joint weights (patterns × gamma × theta), their sums, and log P(pattern).

        The joint weights are proportional to P(pattern | gamma, theta), without gamma's prior.
        """
        curves = log_probabilities[self.rows]
        joint = (self.indicators @ curves).reshape(len(self.patterns), len(quadrature.gamma), -1)
        shifts = np.zeros(1)
        if len(self.items) * curves.min() < _MIN_SAFE_LOG:
            shifts = joint.max(axis=1)
            joint -= shifts[:, None]
        np.exp(joint, out=joint)
        sums = quadrature.gamma_weights @ joint
        return joint, sums, np.log(sums) + shifts


class _ExamineeChunk:
    """Consecutive examinees, with a sparse examinees × patterns matrix over all blocks."""

    def __init__(
        self, group: ResponseGroup, form: Test, partition: list[IntArray], rows: slice
    ) -> None:
        from scipy.sparse import csr_array

        codes = group.codes[rows]
        self.rows, self.weights = rows, None if group.weights is None else group.weights[rows]
        self.blocks = [
            _PatternBlock.from_codes(form, items, codes)
            for items in partition
            if codes[:, items].max() >= 0
        ]
        self.offsets = np.cumsum([0, *(len(block.patterns) for block in self.blocks)])
        columns = np.column_stack([block.pattern_indices for block in self.blocks])
        columns += self.offsets[:-1]
        row_starts = np.arange(len(codes) + 1) * len(self.blocks)
        self.membership = csr_array(
            (np.ones(columns.size), columns.ravel(), row_starts), (len(codes), self.offsets[-1])
        )
        self._transposed_membership = self.membership.T

    def integrate_gamma(
        self, log_probabilities: FloatArray, quadrature: Quadrature
    ) -> tuple[tuple[FloatArray, ...], tuple[FloatArray, ...], FloatArray]:
        """Return each block's joint weights and their sums, and the examinees' log-likelihoods."""
        integrals = [block.integrate_gamma(log_probabilities, quadrature) for block in self.blocks]
        joints, sums, log_sums = zip(*integrals, strict=True)
        return joints, sums, self.membership @ np.concatenate(log_sums)

    def sum_by_pattern(self, examinee_values: FloatArray) -> list[FloatArray]:
        """Return each block's patterns × theta totals of `examinee_values`."""
        return np.split(self._transposed_membership @ examinee_values, self.offsets[1:-1])


class TestletLikelihood:
    """One group's examinees. `form` has the group's items."""

    __test__ = False

    def __init__(self, group: ResponseGroup, form: Test, node_count: int) -> None:
        self.group, self.form = group, form
        partition = _partition_items(form)
        option_counts = form.categories + group.has_missing
        pattern_counts = np.exp([min(np.log(option_counts[i]).sum(), 30) for i in partition])
        row_count = _MAX_CHUNK_ROW_COUNT
        while (
            row_count > 100
            and np.minimum(pattern_counts, row_count).sum() * node_count > _CHUNK_CELL_COUNT
        ):
            row_count //= 2
        self.chunks = [
            _ExamineeChunk(group, form, partition, rows)
            for rows in split_range(len(group.codes), row_count)
        ]
        self.tasks = split_range(len(self.chunks), math.ceil(len(self.chunks) / _MAX_TASK_COUNT))

    def compute_expected_counts(
        self, log_probabilities: FloatArray, log_weights: FloatArray, quadrature: Quadrature
    ) -> ExpectedCounts:
        def accumulate_task(task: slice) -> ExpectedCounts:
            total, by_theta = 0.0, np.zeros(len(log_weights))
            counts = np.zeros(log_probabilities.shape)
            for chunk in self.chunks[task]:
                joints, sums, by_examinee = chunk.integrate_gamma(log_probabilities, quadrature)
                posteriors, log_likelihood = compute_weighted_posteriors(
                    by_examinee, log_weights, chunk.weights
                )
                total += log_likelihood
                by_theta += np.ones(len(posteriors)) @ posteriors
                by_block = zip(
                    chunk.blocks, joints, sums, chunk.sum_by_pattern(posteriors), strict=True
                )
                for block, joint, joint_sums, pattern_counts in by_block:
                    joint *= (pattern_counts / joint_sums)[:, None]
                    counts[block.rows] += block.indicators.T @ joint.reshape(len(joint), -1)
            counts *= np.repeat(quadrature.gamma_weights, len(log_weights))
            return ExpectedCounts(total, counts, by_theta)

        return sum_expected_counts(map_parallel(accumulate_task, self.tasks))

    def add_score_products(
        self,
        request: ScoreProductRequest,
        quadrature: Quadrature,
        total: FloatArray,
        advance_progress: AdvanceProgress,
    ) -> None:
        # Cov(score) = Cov(E[score | theta]) + E[Cov(score | theta)], and the second term is
        # block diagonal, because testlets are independent given theta.
        for chunk in self.chunks:
            joints, sums, by_examinee = chunk.integrate_gamma(request.log_probabilities, quadrature)
            posteriors = compute_posteriors(by_examinee, request.log_weights)[0]
            weights = self.group.get_weights(chunk.rows) ** request.weight_exponent
            counts = chunk.sum_by_pattern(posteriors * weights[:, None])

            free_moments = np.flatnonzero(request.group_indices >= 0)
            scores, indices = [request.group_scores], [request.group_indices[free_moments]]
            score_columns, column_count = [np.tile(free_moments, (len(weights), 1))], 2
            for block, joint, joint_sums, pattern_counts in zip(
                chunk.blocks, joints, sums, counts, strict=True
            ):
                joint *= quadrature.gamma_weights[:, None] / joint_sums[:, None]
                block_indices, means = self._integrate_scores(
                    request, block, joint, pattern_counts, total
                )
                first_columns = column_count + block.pattern_indices * len(block_indices)
                score_columns.append(first_columns[:, None] + np.arange(len(block_indices)))
                scores.append(means.reshape(-1, len(quadrature.theta)))
                indices.append(block_indices)
                column_count += len(scores[-1])

            used_indices = np.concatenate(indices)
            total[np.ix_(used_indices, used_indices)] += sum_dense_products(
                np.concatenate(scores).T.copy(),
                np.concatenate(score_columns, axis=1).astype(np.uint32),
                posteriors,
                weights,
                request.of_means,
            )
            advance_progress(len(weights))

    def _integrate_scores(
        self,
        request: ScoreProductRequest,
        block: _PatternBlock,
        gamma_posteriors: FloatArray,
        pattern_counts: FloatArray,
        total: FloatArray,
    ) -> tuple[IntArray, FloatArray]:
        """Return the block's indices in `total`, and E[score | pattern, theta].

        Unless `request.of_means`, also add the expected Cov(score | pattern, theta) to `total`.
        """
        pattern_count, gamma_count, theta_count = gamma_posteriors.shape
        item_indices = request.item_indices[block.items]
        items, columns = np.nonzero(item_indices >= 0)
        indices = item_indices[items, columns]
        column_count = request.item_scores.shape[1]
        item_scores = request.item_scores[block.rows].reshape(-1, gamma_count, theta_count)
        # theta × (outcome row and column) × gamma, with a last row of zeros for missing responses
        scores = np.zeros((theta_count, len(item_scores) + 1, gamma_count))
        scores[:, :-1] = item_scores.transpose(2, 0, 1)
        categories = self.form.categories[block.items]
        codes = block.patterns[:, items].astype(int)
        score_rows = ((categories.cumsum() - categories)[items] + codes) * column_count + columns
        score_rows[codes < 0] = len(item_scores)

        means = np.zeros((pattern_count, len(indices), theta_count))
        covariance = np.zeros((len(indices), len(indices)))
        # Case weights scale the counts, so a posterior's size is judged relative to the pattern.
        min_counts = 1e-3 * NEGLIGIBLE_POSTERIOR * pattern_counts.sum(axis=1) / pattern_count
        for node in range(theta_count):
            patterns = np.flatnonzero(pattern_counts[:, node] > min_counts)
            node_scores = scores[node][score_rows[patterns]]  # patterns × parameters × gamma
            posteriors = gamma_posteriors[patterns, :, node]
            node_means = node_scores @ posteriors[:, :, None]
            means[patterns, :, node] = node_means[:, :, 0]
            if not request.of_means:
                node_scores -= node_means
                node_scores *= np.sqrt(posteriors * pattern_counts[patterns, node, None])[:, None]
                rows = node_scores.transpose(1, 0, 2).reshape(len(indices), -1)
                covariance += rows @ rows.T
        total[np.ix_(indices, indices)] += covariance
        return indices, means
