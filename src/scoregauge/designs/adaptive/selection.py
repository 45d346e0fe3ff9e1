"""Item selection: which items an examinee may receive next, and with what probabilities."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.parallel import split_range
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.test import Test

MAX_RANKING_NODE_COUNT = 2048
RANKING_STEP = 0.04
"""In logits of the steepest item. Linear interpolation then errs by at most 2e-4 of a value."""
NEGLIGIBLE_POSTERIOR = 1e-10
NEGLIGIBLE_REJECTION_PROBABILITY = 1e-4
CHUNK_CELL_COUNT = 200_000


def pack_item_mask(is_selected: np.ndarray) -> np.ndarray:
    """Pack a mask over the pool into bits: item i is bit i % 8 of byte i // 8."""
    return np.packbits(is_selected, axis=-1, bitorder="little")


class SelectionCriterion(ABC):
    """Ranks the items of one content group, which are the pool's items at `item_indices`."""

    def __init__(self, pool: Test, item_indices: IntArray, theta: FloatArray) -> None:
        self.items = pool.select(item_indices)
        self.item_indices = item_indices
        self.theta = theta

    @abstractmethod
    def rank_items(
        self, estimates: FloatArray, posteriors: FloatArray, unavailable: np.ndarray, count: int
    ) -> IntArray:
        """Return each examinee's best `count` available items, best first and padded with -1."""


@compile_kernel
def _rank_by_information(
    positions: FloatArray,
    information: FloatArray,
    search_orders: IntArray,
    item_indices: IntArray,
    unavailable: np.ndarray,
    count: int,
) -> IntArray:
    """Rank items by `information` (nodes x items), interpolated at each grid position.

    `search_orders` sorts each interval's items by their larger end value. That value bounds the
    interpolated one, so the search stops after a few items whatever the size of the pool.
    """
    ranked = np.full((len(positions), count), -1, dtype=np.int64)
    best_values = np.empty(count)
    for row in range(len(positions)):
        interval = min(int(positions[row]), len(search_orders) - 1)
        fraction = positions[row] - interval
        best_values[:] = -1.0
        for column in search_orders[interval]:
            left, right = information[interval, column], information[interval + 1, column]
            if max(left, right) <= best_values[-1]:
                break
            item = item_indices[column]
            if unavailable[row, item >> 3] >> (item & 7) & 1:
                continue
            value = left + fraction * (right - left)
            rank = count
            while rank > 0 and best_values[rank - 1] < value:
                rank -= 1
                if rank + 1 < count:
                    best_values[rank + 1] = best_values[rank]
                    ranked[row, rank + 1] = ranked[row, rank]
            if rank < count:
                best_values[rank], ranked[row, rank] = value, item
    return ranked


class MaximumInformation(SelectionCriterion):
    """The largest Fisher information at the interim estimate."""

    def __init__(self, pool: Test, item_indices: IntArray, theta: FloatArray) -> None:
        super().__init__(pool, item_indices, theta)
        interval_count = np.ptp(theta) * self.items.max_effective_slope / RANKING_STEP
        node_count = min(math.ceil(interval_count) + 2, MAX_RANKING_NODE_COUNT)
        self.nodes = np.linspace(theta.min(), theta.max(), node_count)
        chunks = split_range(node_count, CHUNK_CELL_COUNT // self.items.offsets[-1])
        self.information = np.empty((node_count, len(item_indices)))
        for chunk in chunks:
            self.information[chunk] = self.items.compute_item_information(self.nodes[chunk]).T
        upper_bounds = np.maximum(self.information[:-1], self.information[1:])
        self.search_orders = np.argsort(-upper_bounds, axis=1, kind="stable").astype(np.int32)

    def rank_items(
        self, estimates: FloatArray, posteriors: FloatArray, unavailable: np.ndarray, count: int
    ) -> IntArray:
        step = self.nodes[1] - self.nodes[0]
        positions = np.clip((estimates - self.nodes[0]) / step, 0, len(self.nodes) - 1)
        return _rank_by_information(
            positions, self.information, self.search_orders, self.item_indices, unavailable, count
        )


class MinimumPosteriorVariance(SelectionCriterion):
    """The smallest expected posterior variance (Owen, 1975; van der Linden, 1998).

    By the law of total variance, that item has the largest variance of the next posterior mean.
    """

    def __init__(self, pool: Test, item_indices: IntArray, theta: FloatArray) -> None:
        super().__init__(pool, item_indices, theta)
        self.category_curves = self.items.compute_probabilities(theta)

    def rank_items(
        self, estimates: FloatArray, posteriors: FloatArray, unavailable: np.ndarray, count: int
    ) -> IntArray:
        ranked = np.full((len(posteriors), count), -1)
        means = posteriors @ self.theta
        order = np.argsort(means)  # so that a chunk's posteriors share a short range of nodes
        for chunk in split_range(len(order), CHUNK_CELL_COUNT // len(self.category_curves)):
            rows = order[chunk]
            gains = self._compute_variance_reductions(posteriors[rows], means[rows])
            is_unavailable = np.unpackbits(unavailable[rows], axis=1, bitorder="little")
            gains[is_unavailable[:, self.item_indices] == 1] = -1.0
            if count == 1:
                best = gains.argmax(axis=1)[:, None]
            else:
                best = np.argsort(-gains, axis=1, kind="stable")[:, :count]
            is_available = np.take_along_axis(gains, best, axis=1) >= 0
            ranked[rows, : best.shape[1]] = np.where(is_available, self.item_indices[best], -1)
        return ranked

    def _compute_variance_reductions(self, posteriors: FloatArray, means: FloatArray) -> FloatArray:
        support = posteriors.max(axis=0) > NEGLIGIBLE_POSTERIOR
        curves, posteriors = self.category_curves[:, support], posteriors[:, support]
        probabilities = curves @ posteriors.T
        mean_shifts = curves @ (posteriors * (self.theta[support] - means[:, None])).T
        return self.items.sum_by_item(mean_shifts**2 / (probabilities + 1e-300)).T


class PoolOrder(SelectionCriterion):
    """The first available item, for item sets that are fixed in advance."""

    def rank_items(
        self, estimates: FloatArray, posteriors: FloatArray, unavailable: np.ndarray, count: int
    ) -> IntArray:
        byte_indices = (unavailable != 255).argmax(axis=1)[:, None]
        first_bytes = np.take_along_axis(unavailable, byte_indices, axis=1)
        bit_indices = np.unpackbits(first_bytes, axis=1, bitorder="little").argmin(axis=1)
        return 8 * byte_indices + bit_indices[:, None]


SELECTION_CRITERIA: dict[str, type[SelectionCriterion]] = {
    "information": MaximumInformation,
    "posterior_variance": MinimumPosteriorVariance,
}


def build_content_schedule(targets: FloatArray, length: int) -> IntArray:
    """Return the content group of each position in the test.

    The next group is the one furthest below its target proportion (Kingsbury & Zara, 1989), and
    the first listed among equals. That does not depend on the responses.
    """
    counts = np.zeros(len(targets))
    schedule = np.empty(length, dtype=np.int64)
    for position in range(length):
        deficits = targets - counts / max(position, 1)
        schedule[position] = np.argmax(deficits.round(12))
        counts[schedule[position]] += 1
    return schedule


@dataclass(frozen=True)
class Candidates:
    """Each examinee's ranked `items`, and the probability that each is the one administered."""

    items: IntArray
    probabilities: FloatArray
    blocks_rejected_items: bool

    def draw_ranks(self, rng: np.random.Generator) -> IntArray:
        """Draw the rank of the item that each examinee receives."""
        cumulative = self.probabilities.cumsum(axis=1)
        return (cumulative < rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1)

    def mark_unavailable(
        self, unavailable: np.ndarray, rows: IntArray, ranks: IntArray
    ) -> np.ndarray:
        """Return `unavailable[rows]` after each row has received its candidate at `ranks`."""
        marked = unavailable[rows]
        first_ranks = np.zeros_like(ranks) if self.blocks_rejected_items else ranks
        _set_item_bits(marked, self.items, rows, first_ranks, ranks)
        return marked


@compile_kernel
def _set_item_bits(
    bits: np.ndarray, ranked: IntArray, rows: IntArray, first_ranks: IntArray, last_ranks: IntArray
) -> None:
    for index in range(len(rows)):
        for item in ranked[rows[index], first_ranks[index] : last_ranks[index] + 1]:
            bits[index, item >> 3] |= 1 << (item & 7)


@dataclass(frozen=True)
class ItemSelector:
    """Selects from the content group that `schedule` names, with one criterion for each group.

    `acceptance_probabilities` holds each item's Sympson-Hetter (1985) parameter. Without it, the
    item is drawn at random from the best `candidate_count`.
    """

    criteria: list[SelectionCriterion]
    schedule: IntArray
    candidate_count: int
    acceptance_probabilities: FloatArray | None

    def find_candidates(
        self, position: int, estimates: FloatArray, posteriors: FloatArray, unavailable: np.ndarray
    ) -> Candidates:
        criterion = self.criteria[self.schedule[position]]
        if self.acceptance_probabilities is None:
            items = criterion.rank_items(estimates, posteriors, unavailable, self.candidate_count)
            is_available = items >= 0
            return Candidates(items, is_available / is_available.sum(axis=1, keepdims=True), False)

        # Rank so many items that the probability of rejecting them all is negligible.
        group_acceptance = np.sort(self.acceptance_probabilities[criterion.item_indices])
        count = 1 + int((np.cumprod(1 - group_acceptance) > NEGLIGIBLE_REJECTION_PROBABILITY).sum())
        items = criterion.rank_items(estimates, posteriors, unavailable, count)

        # A rejected item stays blocked, so one that the rest of the test needs is never rejected.
        is_in_group = np.isin(np.arange(len(self.acceptance_probabilities)), criterion.item_indices)
        available_counts = np.bitwise_count(pack_item_mask(is_in_group) & ~unavailable).sum(axis=1)
        required_count = (self.schedule[position:] == self.schedule[position]).sum()
        last_ranks = np.minimum(available_counts.astype(np.int64) - required_count, count - 1)
        is_last = np.arange(count) >= last_ranks[:, None]
        probabilities = np.where(is_last, 1.0, self.acceptance_probabilities[items])
        probabilities[:, 1:] *= np.cumprod(1 - probabilities[:, :-1], axis=1)
        return Candidates(items, probabilities, True)
