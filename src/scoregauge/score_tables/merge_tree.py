"""The record of how pairs of classes were merged, which can be replayed under other parameters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.types import FloatArray, IntArray

NO_FACTORS: FloatArray = np.empty(0)
IDENTITY_INDEX = -1
"""The leaf that stands for no item: one row of ones."""
CHUNK_PAIR_COUNT = 50_000
MIN_LIKELIHOOD = 1e-140
"""Keeps the product of two rows from underflowing."""


@compile_kernel
def add_products(
    left: FloatArray,
    right: FloatArray,
    pairs: IntArray,
    starts: IntArray,
    factors: FloatArray,
    out: FloatArray,
) -> None:
    """Set each class's row of `out` to the sum, over its pairs, of their rows' product.

    `factors` weights the pairs, unless it is empty.
    """
    for row in range(len(out)):
        total = out[row]
        for q in range(len(total)):
            total[q] = MIN_LIKELIHOOD
        for n in range(starts[row], starts[row + 1]):
            i, j = divmod(np.uint32(pairs[n]), np.uint32(len(right)))
            factor = factors[pairs[n]] if len(factors) else 1.0
            for q in range(len(total)):
                total[q] += factor * left[i, q] * right[j, q]


@dataclass(frozen=True)
class MergeNode:
    """Class k holds `pairs[starts[k]:starts[k + 1]]`, of a `left` class and a `right` class."""

    left: MergeTree
    right: MergeTree
    pairs: IntArray
    starts: IntArray

    def sum_products(
        self, left: FloatArray, right: FloatArray, factors: FloatArray = NO_FACTORS
    ) -> FloatArray:
        """Return each class's row, from the two sides' rows and optional weights of the pairs."""
        rows = np.empty((len(self.starts) - 1, left.shape[1]))

        def fill_rows(chunk: slice) -> None:
            starts = self.starts[chunk.start : chunk.stop + 1]
            add_products(left, right, self.pairs, starts, factors, rows[chunk])

        chunk_size = len(rows) * CHUNK_PAIR_COUNT // len(self.pairs)
        map_parallel(fill_rows, split_range(len(rows), chunk_size))
        return rows


MergeTree: TypeAlias = MergeNode | int | None
"""A merge, an item's index, or None if the tree was not kept."""


def replay_merges(tree: MergeTree, item_rows: list[FloatArray]) -> FloatArray:
    """Return the rows of the classes of `tree`, from each item's rows."""
    # A chain of merges is as deep as the test is long, so its left side is not recursive.
    nodes = []
    while isinstance(tree, MergeNode):
        nodes.append(tree)
        tree = tree.left
    assert tree is not None, "the table is not replayable"
    rows = np.ones((1, item_rows[0].shape[1])) if tree == IDENTITY_INDEX else item_rows[tree]
    for node in reversed(nodes):
        rows = node.sum_products(rows, replay_merges(node.right, item_rows))
    return rows


@dataclass(frozen=True)
class PartialClassTable:
    """The classes of some items. Without true items, `true_rows` is `likelihood` itself."""

    tree: MergeTree
    likelihood: FloatArray
    true_rows: FloatArray
    sums: IntArray
    information: FloatArray
    is_exact: bool = True

    def __len__(self) -> int:
        return len(self.likelihood)

    @property
    def has_true_items(self) -> bool:
        return self.true_rows is not self.likelihood

    def join(
        self,
        right: PartialClassTable,
        pairs: IntArray,
        starts: IntArray,
        factors: FloatArray = NO_FACTORS,
    ) -> PartialClassTable:
        """Return the classes that `pairs` and `starts` make of this table and `right`."""
        node = MergeNode(self.tree, right.tree, pairs, starts)
        likelihood = true_rows = node.sum_products(self.likelihood, right.likelihood, factors)
        if self.has_true_items:
            true_rows = node.sum_products(self.true_rows, right.true_rows)
        left_indices, right_indices = np.divmod(pairs[starts[:-1]], len(right))
        return PartialClassTable(
            None if self.tree is None else node,
            likelihood,
            true_rows,
            self.sums[left_indices] + right.sums[right_indices],
            self.information + right.information,
            len(pairs) == len(likelihood) and self.is_exact and right.is_exact,
        )

    def build_identity(self) -> PartialClassTable:
        """Return the table of no items on the same grid."""
        ones = np.ones((1, self.likelihood.shape[1]))
        return PartialClassTable(IDENTITY_INDEX, ones, ones, np.zeros(1, dtype=int), 0 * ones[0])

    def select(self, row_indices: IntArray) -> PartialClassTable:
        starts = np.arange(len(row_indices) + 1)
        return self.join(self.build_identity(), row_indices.astype(np.int32), starts)
