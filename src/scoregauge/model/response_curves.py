"""`ResponseCurves`: the functions of theta that follow from a set of items."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.progress import track_progress
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.coarse_nodes import CoarseNodes, find_coarse_nodes
from scoregauge.model.item_models import MIN_PROBABILITY
from scoregauge.model.item_set import ItemGroup, ItemSet

CHUNK_CELL_COUNT = 60_000


def _to_nodes(theta: ArrayLike) -> FloatArray:
    return np.atleast_1d(np.asarray(theta, dtype=float))


class ResponseCurves(ItemSet):
    """Curves by outcome row or by item, with one column per theta. Testlet effects are 0."""

    @cached_property
    def max_effective_slope(self) -> float:
        """The slope of a 2PL item that needs the same grid spacing as the steepest item."""
        slopes = (g.model.compute_max_effective_slope(g.parameters) for g in self.item_groups)
        return max(1e-6, *slopes)

    @cached_property
    def weighted_sum_is_sufficient(self) -> bool:
        """Whether the sum of slope * points is a sufficient statistic for theta."""
        return not self.specific_slopes.any() and all(
            group.model.is_exponential_in_points(group.parameters) for group in self.item_groups
        )

    @cached_property
    def sum_is_sufficient(self) -> bool:
        """Whether the summed score is a sufficient statistic for theta."""
        has_equal_slopes = np.ptp(self.slopes) <= 1e-12 * np.abs(self.slopes).max()
        return bool(has_equal_slopes) and self.weighted_sum_is_sufficient

    @cached_property
    def has_item_weights(self) -> bool:
        """Whether every item has one optimal weight at each theta: see `compute_item_weights`."""
        return all(group.model.has_item_weights(group.parameters) for group in self.item_groups)

    def _assemble_rows(
        self, compute_curves: Callable[[ItemGroup], FloatArray], column_count: int
    ) -> FloatArray:
        if len(self.item_groups) == 1:
            return compute_curves(self.item_groups[0]).reshape(self.offsets[-1], column_count)
        curves = np.empty((self.offsets[-1], column_count))
        for group in self.item_groups:
            curves[group.rows] = compute_curves(group)
        return curves

    # By outcome row

    def compute_probabilities(self, theta: ArrayLike) -> FloatArray:
        """Return P(outcome | theta)."""
        nodes = _to_nodes(theta)
        probabilities = self._assemble_rows(
            lambda group: group.model.compute_stable_probabilities(group.parameters, nodes),
            len(nodes),
        )
        return np.maximum(probabilities, MIN_PROBABILITY)

    def compute_log_probabilities(self, theta: ArrayLike) -> FloatArray:
        return np.log(self.compute_probabilities(theta))

    def compute_log_derivatives(self, theta: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """Return the first and second derivatives of log P(outcome | theta) in theta."""
        nodes = _to_nodes(theta)

        def compute_both(group: ItemGroup) -> FloatArray:
            derivatives = group.model.compute_log_derivatives(group.parameters, nodes)
            return np.concatenate(derivatives, axis=2)

        both = self._assemble_rows(compute_both, 2 * len(nodes))
        return both[:, : len(nodes)], both[:, len(nodes) :]

    def compute_parameter_gradients(self, theta: FloatArray) -> FloatArray:
        """Return the derivatives of log P, as outcome rows × columns of `parameters` × nodes."""
        gradients = np.zeros((self.offsets[-1], self.parameters.shape[1], len(theta)))
        for group in self.item_groups:
            group_gradients = group.model.compute_parameter_gradients(group.parameters, theta)
            gradients[group.rows[:, :, None], group.columns] = group_gradients
        return gradients

    # By item

    def compute_item_means(self, theta: ArrayLike) -> FloatArray:
        return self.sum_by_item(self.points[:, None] * self.compute_probabilities(theta))

    def _compute_point_deviations(self, theta: ArrayLike) -> FloatArray:
        return self.points[:, None] - self.repeat_by_category(self.compute_item_means(theta))

    def compute_item_mean_slopes(self, theta: ArrayLike) -> FloatArray:
        """Return the derivative of each item's expected points in theta."""
        derivatives = self.compute_probabilities(theta) * self.compute_log_derivatives(theta)[0]
        return self.sum_by_item(self._compute_point_deviations(theta) * derivatives)

    def compute_item_variances(self, theta: ArrayLike) -> FloatArray:
        squared_deviations = self._compute_point_deviations(theta) ** 2
        return self.sum_by_item(squared_deviations * self.compute_probabilities(theta))

    def compute_item_information(self, theta: ArrayLike) -> FloatArray:
        first = self.compute_log_derivatives(theta)[0]
        return self.sum_by_item(self.compute_probabilities(theta) * first**2)

    def compute_item_warm_terms(self, theta: ArrayLike) -> FloatArray:
        """Return each item's term of Warm's (1989) J, the sum of P'P''/P."""
        first, second = self.compute_log_derivatives(theta)
        return self.sum_by_item(self.compute_probabilities(theta) * first * (first**2 + second))

    def compute_item_weights(self, theta: ArrayLike) -> FloatArray:
        """Return the weights that maximize a weighted sum's information at theta (Lord, 1980)."""
        first = self.compute_log_derivatives(theta)[0]
        return first[self.offsets[:-1] + 1] - first[self.offsets[:-1]]

    def compute_weighted_item_means(self, theta: ArrayLike) -> FloatArray:
        return self.compute_item_weights(theta) * self.compute_item_means(theta)

    # For the whole test

    def sum_over_items(
        self, compute_curves: Callable[[FloatArray], FloatArray], theta: ArrayLike
    ) -> FloatArray:
        """Sum `compute_curves(theta)` over its first axis, in chunks that stay in the cache."""
        nodes = _to_nodes(theta)
        if len(nodes) * self.offsets[-1] <= CHUNK_CELL_COUNT:
            return compute_curves(nodes).sum(axis=0)
        coarse = self.find_coarse_nodes(nodes)
        nodes = coarse.nodes if coarse else nodes
        chunks = split_range(len(nodes), max(8, CHUNK_CELL_COUNT // int(self.offsets[-1])))

        def sum_chunk(chunk: slice) -> FloatArray:
            advance_progress(1)
            return compute_curves(nodes[chunk]).sum(axis=0)

        with track_progress("Summing item curves", len(chunks)) as advance_progress:
            sums = map_parallel(sum_chunk, chunks)
        return coarse.interpolate(np.hstack(sums)) if coarse else np.hstack(sums)

    def find_coarse_nodes(self, theta: FloatArray) -> CoarseNodes | None:
        return find_coarse_nodes(self, self.max_effective_slope, theta)

    def compute_true_score(self, theta: ArrayLike) -> FloatArray:
        """Return the test characteristic curve."""
        return self.sum_over_items(
            lambda nodes: self.points[None].astype(float) @ self.compute_probabilities(nodes), theta
        )

    def compute_information(self, theta: ArrayLike) -> FloatArray:
        return np.maximum(self.sum_over_items(self.compute_item_information, theta), 0)

    def draw_outcomes(
        self, theta: FloatArray, rng: np.random.Generator, response_error: float = 0.0
    ) -> IntArray:
        """Sample an items × examinees array of outcome indices.

        `theta` has one value per examinee, or is items × examinees. `response_error` is the SD of
        a normal error that is added to theta independently for each response. Each examinee has a
        new specific factor for each testlet.
        """
        if self.specific_slopes.any():
            items, effective_theta = self.draw_specific_factors(theta, rng)
            return items.draw_outcomes(effective_theta, rng, response_error)
        dtype = np.int8 if self.categories.max() <= np.iinfo(np.int8).max else np.int16
        outcomes = np.empty((len(self), theta.shape[-1]), dtype=dtype)
        for group in self.item_groups:
            shape = len(group.items), 1, theta.shape[-1]
            effective_theta = theta if theta.ndim == 1 else theta[group.items, None]
            if response_error:
                effective_theta = rng.normal(effective_theta, response_error, shape)
            cumulative = group.model.compute_cumulative_probabilities(
                group.parameters, effective_theta
            )
            is_reached = rng.random(shape, dtype=np.float32) < cumulative
            outcomes[group.items] = is_reached.view(np.int8).sum(axis=1, dtype=dtype)
        return outcomes

    def draw_specific_factors(
        self, theta: FloatArray, rng: np.random.Generator
    ) -> tuple[Self, FloatArray]:
        """Return independent items, and the theta (items × examinees) at which each is answered."""
        # A negligible slope lets theta carry gamma for an item that loads on gamma alone.
        slopes = np.where(self.slopes == 0, 1e-12, self.slopes)
        labels, testlet_indices = np.unique(self.testlets, return_inverse=True)
        gamma = rng.standard_normal((len(labels), theta.shape[-1]))
        effective_theta = theta + (self.specific_slopes / slopes)[:, None] * gamma[testlet_indices]
        return replace(self, slopes=slopes, specific_slopes=np.zeros(len(self))), effective_theta
