"""The likelihood-class recursion: P(class | theta) for classes of patterns with like likelihoods.

Two parts of a test are joined by multiplying each class of one by each class of the other, and
the pairs are then merged into a given number of classes.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.progress import track_progress
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.grid import Grid
from scoregauge.model.test import Test
from scoregauge.score_tables.class_merging import ClassMerger
from scoregauge.score_tables.merge_tree import (
    MIN_LIKELIHOOD,
    MergeTree,
    PartialClassTable,
    replay_merges,
)
from scoregauge.score_tables.table import ScoreTable

MAX_BLOCK_PATTERN_COUNT = 16
MAX_CHAIN_ITEM_COUNT = 160
"""A chain's error grows with its length, and a balanced tree's with its depth."""
CHUNK_ROW_COUNT = 1024


def _compute_item_rows(test: Test, grid: Grid) -> list[FloatArray]:
    rows = np.maximum(test.compute_probabilities(grid.nodes), MIN_LIKELIHOOD)
    return np.split(rows, test.offsets[1:-1])


@dataclass
class LikelihoodClassTable(ScoreTable):
    """Likelihood classes on a grid. Rows are scored by `likelihood` and occur with `true_rows`."""

    grid: Grid
    tree: MergeTree
    likelihood: FloatArray
    true_rows: FloatArray
    scores: IntArray
    is_exact: bool

    @classmethod
    def from_partial(cls, grid: Grid, table: PartialClassTable) -> LikelihoodClassTable:
        return cls(grid, table.tree, table.likelihood, table.true_rows, table.sums, table.is_exact)

    @cached_property
    def _log_likelihood(self) -> FloatArray:
        return np.log(self.likelihood)

    def compute_log_likelihood(self, theta: FloatArray) -> FloatArray:
        if theta is self.grid.nodes:
            return self._log_likelihood
        return self._log_likelihood @ self.grid.build_interpolator(theta)

    def compute_expectations(self, values: FloatArray, theta: FloatArray) -> FloatArray:
        is_shared = self.true_rows is self.likelihood
        logs = self._log_likelihood if is_shared else np.log(self.true_rows)
        interpolator = self.grid.build_interpolator(theta)

        def sum_chunk(rows: slice) -> FloatArray:
            probabilities = logs[rows] @ interpolator
            np.exp(np.minimum(probabilities, 0, out=probabilities), out=probabilities)
            return values[:, rows] @ probabilities

        return np.sum(map_parallel(sum_chunk, split_range(len(logs), CHUNK_ROW_COUNT)), axis=0)

    def apply_true_parameters(self, true_test: Test) -> LikelihoodClassTable:
        """Return the same classes, as they occur if responses follow `true_test`."""
        true_rows = replay_merges(self.tree, _compute_item_rows(true_test, self.grid))
        return replace(self, true_rows=true_rows)


class LikelihoodClassRecursion:
    """Builds class tables of any size from the independent items of `test`.

    `node_weights` say how much precision matters at each node of `grid`. `item_weights` is each
    item's probability of being administered, if that is not 1.
    """

    def __init__(
        self,
        test: Test,
        true_test: Test,
        grid: Grid,
        node_weights: FloatArray,
        item_weights: FloatArray | None = None,
    ) -> None:
        self.test, self.grid = test, grid
        self.item_information = test.compute_item_information(grid.nodes)
        weights = np.ones(len(test)) if item_weights is None else item_weights
        # Small, because the MLE is most sensitive just where there is almost no information.
        min_information = 0.03 / (grid.step * grid.size) ** 2
        self.merger = ClassMerger(
            node_weights / node_weights.sum(),
            weights @ self.item_information + min_information,
            min_information,
            grid.step,
            bucket_width=0.5,
            by_sum=False,
        )
        likelihoods = _compute_item_rows(test, grid)
        true_rows = likelihoods if true_test is test else _compute_item_rows(true_test, grid)
        points = np.split(test.points, test.offsets[1:-1])
        columns = zip(likelihoods, true_rows, points, self.item_information, strict=True)
        self.items = [PartialClassTable(index, *column) for index, column in enumerate(columns)]

    def get_chain_items(self, indices: IntArray, is_replayable: bool) -> list[PartialClassTable]:
        """Return the items at `indices`, weakest first: a merge loses a share of the total."""
        relative_information = self.item_information[indices] / self.merger.information
        return self._sort_items(
            indices, relative_information @ self.merger.node_weights, is_replayable
        )

    def _sort_items(
        self, indices: IntArray, keys: FloatArray, is_replayable: bool
    ) -> list[PartialClassTable]:
        """Ties are broken by the parameters, so that the order of the item table is irrelevant."""
        test = self.test
        shapes, intercepts = (np.nansum(a[indices], axis=1) for a in (test.shapes, test.intercepts))
        order = np.lexsort((shapes, intercepts, test.slopes[indices], keys.round(9)))
        items = [self.items[index] for index in indices[order]]
        return items if is_replayable else [replace(item, tree=None) for item in items]

    def build_table(
        self, class_count: int, *, by_sum: bool = False, is_replayable: bool = False
    ) -> LikelihoodClassTable:
        """Return about `class_count` classes, or one for each pattern if that is enough.

        `by_sum` keeps summed scores apart. `apply_true_parameters` needs `is_replayable`, which
        keeps every merge in memory.
        """
        indices = np.arange(len(self.test))
        if by_sum or len(indices) <= MAX_CHAIN_ITEM_COUNT:
            table = self.join_chain(
                self.get_chain_items(indices, is_replayable), class_count, by_sum
            )
        else:
            # Items of like location go together, where fewer keys describe them.
            weights = np.abs(self.test.compute_item_weights(self.grid.nodes)) + 1e-300
            locations = weights @ self.grid.nodes / weights.sum(axis=1)
            items = self._sort_items(indices, locations, is_replayable)
            inner_count = math.isqrt(40 * class_count)
            with track_progress("Merging classes", len(items) - 1) as advance_progress:
                final_count = min(class_count, 25 * inner_count)
                table = self._join_tree(items, final_count, inner_count, advance_progress)
        return LikelihoodClassTable.from_partial(self.grid, table)

    def join_chain(
        self, tables: list[PartialClassTable], class_count: int, by_sum: bool
    ) -> PartialClassTable:
        """Keep patterns apart while they fit, then add a few items between merges."""
        merger = replace(self.merger, by_sum=by_sum)
        blocks = tables[:1]
        for table in tables[1:]:
            limit = MAX_BLOCK_PATTERN_COUNT if len(blocks) > 1 else class_count
            if len(blocks[-1]) * len(table) <= limit:
                blocks[-1] = merger.join(blocks[-1], table, class_count)
            else:
                blocks.append(table)

        def join_block(table: PartialClassTable, block: PartialClassTable) -> PartialClassTable:
            # A testlet has hundreds of outcomes. Merging them first bounds the number of pairs.
            if len(block) > (max_outcome_count := 2 * math.isqrt(class_count)):
                block = merger.join(block, block.build_identity(), max_outcome_count)
            advance_progress(1)
            return merger.join(table, block, class_count)

        with track_progress("Merging classes", len(blocks) - 1) as advance_progress:
            return reduce(join_block, blocks)

    def _join_tree(
        self,
        items: list[PartialClassTable],
        class_count: int,
        inner_count: int,
        advance_progress: Callable[[int], object],
    ) -> PartialClassTable:
        if len(items) == 1:
            return items[0]
        halves = [items[: len(items) // 2], items[len(items) // 2 :]]
        left, right = map_parallel(
            lambda half: self._join_tree(half, inner_count, inner_count, advance_progress), halves
        )
        advance_progress(1)
        return replace(self.merger, bucket_width=1.0).join(left, right, class_count)
