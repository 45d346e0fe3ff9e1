"""One group's E-step, for items that are independent given theta."""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from scoregauge.calibration.product_e_step import accumulate_posteriors, can_multiply_probabilities
from scoregauge.calibration.quadrature import Quadrature
from scoregauge.calibration.sample import ResponseGroup
from scoregauge.calibration.score_products import (
    ScoreProductRequest,
    add_sparse_products,
    list_score_columns,
    sum_dense_products,
)
from scoregauge.core.parallel import get_thread_count, map_parallel, split_range
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.estimators.posteriors import compute_posteriors
from scoregauge.model.test import Test
from scoregauge.score_tables.patterns import ItemBlockLookup, ResponsePatternTable

_CHUNK_CELL_COUNT = 40_000
_MAX_TASK_COUNT = 8
AdvanceProgress = Callable[[int], object]


class ExpectedCounts(NamedTuple):
    """The log-likelihood, and the expected examinees by outcome row and node, and by theta."""

    log_likelihood: float
    by_outcome: FloatArray
    by_theta: FloatArray


class GroupLikelihood(Protocol):
    def compute_expected_counts(
        self, log_probabilities: FloatArray, log_weights: FloatArray, quadrature: Quadrature
    ) -> ExpectedCounts:
        """Run the E-step, given the curves of the group's items and its log prior weights."""

    def add_score_products(
        self,
        request: ScoreProductRequest,
        quadrature: Quadrature,
        total: FloatArray,
        advance_progress: AdvanceProgress,
    ) -> None:
        """Add the group's score products to at least the lower triangle of `total`."""


def compute_weighted_posteriors(
    log_likelihood: FloatArray, log_weights: FloatArray, case_weights: FloatArray | None
) -> tuple[FloatArray, float]:
    """Return the rows' posteriors times their case weights, and the total log-likelihood."""
    posteriors, log_marginals = compute_posteriors(log_likelihood, log_weights)
    if case_weights is None:
        return posteriors, float(log_marginals.sum())
    posteriors *= case_weights[:, None]
    return posteriors, float(case_weights @ log_marginals)


def sum_expected_counts(parts: list[ExpectedCounts]) -> ExpectedCounts:
    return ExpectedCounts(*(reduce(np.add, values) for values in zip(*parts, strict=True)))


class IndependentItemLikelihood:
    """One group's examinees, in chunks that fit in the cache. `form` has the group's items."""

    def __init__(self, group: ResponseGroup, form: Test, node_count: int) -> None:
        self.group, self.form = group, form
        # With sparse rows, most blocks of several items would hold one response.
        lookup_row_count = 0 if group.is_sparse and len(form) > 400 else len(group.codes)
        self.lookup = ItemBlockLookup(
            form,
            has_missing=group.has_missing,
            examinee_count=lookup_row_count,
            column_count=node_count,
        )
        row_ranges = split_range(len(group.codes), max(256, _CHUNK_CELL_COUNT // node_count))
        self.chunks = [
            (rows, ResponsePatternTable(self.lookup, group.codes[rows])) for rows in row_ranges
        ]
        chunks_per_task = max(3, math.ceil(len(self.chunks) / _MAX_TASK_COUNT))
        self.tasks = split_range(len(self.chunks), chunks_per_task)

    def compute_expected_counts(
        self, log_probabilities: FloatArray, log_weights: FloatArray, quadrature: Quadrature
    ) -> ExpectedCounts:
        is_product = can_multiply_probabilities(log_probabilities, log_weights, self.form.offsets)
        curves = np.exp(log_probabilities) if is_product else log_probabilities
        table, prior = self.lookup.tabulate(curves, is_product=is_product), np.exp(log_weights)
        weights = self.group.weights

        def accumulate_task(task: slice) -> ExpectedCounts:
            total, counts, by_theta = 0.0, np.zeros(table.shape), np.zeros(len(log_weights))
            for rows, chunk in self.chunks[task]:
                if is_product:
                    case_weights = self.group.get_weights(rows)
                    marginals = accumulate_posteriors(
                        table, chunk.block_codes, prior, case_weights, counts, by_theta
                    )
                    total += float(case_weights @ np.log(marginals))
                    continue
                posteriors, log_likelihood = compute_weighted_posteriors(
                    chunk.gather(table), log_weights, None if weights is None else weights[rows]
                )
                total += log_likelihood
                chunk.scatter(posteriors, counts)
                by_theta += np.ones(len(posteriors)) @ posteriors
            return ExpectedCounts(total, self.lookup.sum_by_category(counts), by_theta)

        return sum_expected_counts(map_parallel(accumulate_task, self.tasks))

    def add_score_products(
        self,
        request: ScoreProductRequest,
        quadrature: Quadrature,
        total: FloatArray,
        advance_progress: AdvanceProgress,
    ) -> None:
        if self.group.is_sparse:
            self._add_sparse_products(request, total, advance_progress)
        else:
            self._add_dense_products(request, total, advance_progress)

    def _add_sparse_products(
        self, request: ScoreProductRequest, total: FloatArray, advance_progress: AdvanceProgress
    ) -> None:
        table = self.lookup.tabulate(request.log_probabilities)
        for rows, chunk in self.chunks:
            add_sparse_products(
                self.group.codes[rows],
                self.form.offsets,
                request.item_scores,
                request.group_scores,
                request.item_indices,
                request.group_indices,
                compute_posteriors(chunk.gather(table), request.log_weights)[0],
                self.group.get_weights(rows) ** request.weight_exponent,
                request.of_means,
                total,
            )
            advance_progress(rows.stop - rows.start)

    def _add_dense_products(
        self, request: ScoreProductRequest, total: FloatArray, advance_progress: AdvanceProgress
    ) -> None:
        table = self.lookup.tabulate(request.log_probabilities)
        _, column_count, node_count = request.item_scores.shape
        item_scores = request.item_scores.reshape(-1, node_count)
        # After the items' scores come the group's two, and zeros for a missing response.
        scores = np.vstack([item_scores, request.group_scores, np.zeros(node_count)]).T.copy()
        missing_column = len(item_scores) + 2
        items, columns = np.nonzero(request.item_indices >= 0)
        free_moments = np.flatnonzero(request.group_indices >= 0)
        indices = np.append(
            request.item_indices[items, columns], request.group_indices[free_moments]
        )
        first_columns = np.append(
            self.form.offsets[items] * column_count + columns, len(item_scores) + free_moments
        )
        items = np.append(items, np.full(len(free_moments), -1))

        def sum_chunk(work: tuple[slice, ResponsePatternTable]) -> tuple[IntArray, FloatArray]:
            rows, chunk = work
            codes = self.group.codes[rows]
            used = np.flatnonzero(np.append(codes.max(axis=0) >= 0, True)[items])
            products = sum_dense_products(
                scores,
                list_score_columns(
                    codes, items[used], first_columns[used], column_count, missing_column
                ),
                compute_posteriors(chunk.gather(table), request.log_weights)[0],
                self.group.get_weights(rows) ** request.weight_exponent,
                request.of_means,
            )
            return indices[used], products

        # Batches bound the memory; the order of addition does not depend on their size.
        batch_size = get_thread_count() * (4 if len(indices) < 1000 else 1)
        for batch in split_range(len(self.chunks), batch_size):
            for used_indices, products in map_parallel(sum_chunk, self.chunks[batch]):
                total[np.ix_(used_indices, used_indices)] += products
            advance_progress(sum(rows.stop - rows.start for rows, _ in self.chunks[batch]))
