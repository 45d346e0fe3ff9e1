"""The base of designs whose score table is a weighted sample of response patterns."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray
from scoregauge.designs.adaptive.exposure import sum_by_item
from scoregauge.designs.adaptive.tree import Leaves, SamplingDistribution
from scoregauge.designs.base import DesignResults, PreparedDesign, TablePart, TableSet
from scoregauge.designs.context import DesignContext
from scoregauge.estimators.base import Statistic
from scoregauge.estimators.context import ScoringContext
from scoregauge.model.grid import build_search_grid
from scoregauge.score_tables.sparse_patterns import (
    PoolCurves,
    SparsePatternTable,
    WeightedPatternSample,
)

SAMPLE_SIZES = ((1500, 6), (6000, 6), (6000, 12), (6000, 24), (6000, 48), (6000, 96), (6000, 384))
"""The tree's nodes a step, and the number of replicates, at each level."""
MAX_SAMPLED_CELL_COUNT = 200_000_000
"""The limit on nodes times items at one level, which bounds the time."""
CACHED_REPLICATE_COUNT = 24
MAX_CHUNK_CELL_COUNT = 2_000_000
MIN_SAMPLING_WEIGHT = 0.02
MEAN_LENGTH_TOLERANCE = 20.0


class PreparedPatternSample(PreparedDesign):
    """Each examinee takes at most `max_length` items of the pool."""

    is_sampled = True

    def __init__(self, context: DesignContext, max_length: int, seed: int = 0) -> None:
        super().__init__(context)
        if context.has_testlets:
            raise InputError(
                "Testlets are not supported where examinees have individual item sets, as in an "
                "adaptive test. Use a multistage `design`, booklets, or the fixed form."
            )
        self.max_length, self.seed = max_length, seed
        self._leaves: dict[tuple[float, int], Leaves] = {}

    @abstractmethod
    def sample_leaves(self, sample_size: float, replicate: int) -> Leaves:
        """Return one replicate's patterns."""

    def get_sample_sizes(self) -> list[tuple[float, int]]:
        """Return each level's sample size and number of replicates. One replicate is exact."""
        return [
            (size, count)
            for level, (size, count) in enumerate(SAMPLE_SIZES)
            if level < 2 or size * count * self.max_length <= MAX_SAMPLED_CELL_COUNT
        ]

    @cached_property
    def _max_information(self) -> tuple[FloatArray, FloatArray]:
        """Nodes, and the information of the best `max_length` items at each."""
        theta = build_search_grid(self.context.test, *self.context.span)
        information = np.sort(self.context.test.compute_item_information(theta), axis=0)
        return theta, information[-self.max_length :].sum(axis=0)

    @cached_property
    def min_standard_error(self) -> float:
        return 1 / math.sqrt(self._max_information[1].max() + 1e-12)

    @cached_property
    def scoring_context(self) -> ScoringContext:
        """The context on a grid for `max_length` items, which is coarser than the whole pool's."""
        scoring = self.context.scoring
        low, high = scoring.prior.span
        margin = (high - low) / 10
        grid = self.context.build_grid(self.min_standard_error, [low - margin, high + margin])
        return replace(scoring, fixed_grid=grid)

    @cached_property
    def curves(self) -> PoolCurves:
        return PoolCurves(self.context.test)

    @cached_property
    def true_curves(self) -> PoolCurves:
        context = self.context
        return self.curves if context.true_test is context.test else PoolCurves(context.true_test)

    @cached_property
    def sampling_distribution(self) -> SamplingDistribution:
        """Weights thetas by their need for precision, which grows with the standard error."""
        context, (low, high) = self.context, self.context.span
        step = min(1.5 * self.min_standard_error, context.population.sd / 3)
        theta = np.linspace(low, high, math.ceil((high - low) / step) + 1)
        precision = np.interp(theta, *self._max_information) + 1 / context.population.sd**2
        weights = (context.compute_node_weights(theta) + MIN_SAMPLING_WEIGHT) / np.sqrt(precision)
        curves = context.true_test.compute_probabilities(theta)
        return SamplingDistribution(theta, weights / weights.sum(), curves)

    def build_tables(self, statistic: Statistic, level: int) -> TableSet:
        sample_sizes = self.get_sample_sizes()
        size, count = sample_sizes[level]
        is_additional = level > 0 and size == sample_sizes[level - 1][0]
        indices = range(sample_sizes[level - 1][1] if is_additional else 0, count)
        replicates = [self._iterate_parts(statistic, size, index) for index in indices]
        return TableSet(replicates, count == 1, level == len(sample_sizes) - 1, is_additional)

    def _iterate_parts(
        self, statistic: Statistic, sample_size: float, replicate: int
    ) -> Iterator[TablePart]:
        key = sample_size, replicate
        leaves = self._leaves.get(key) or self.sample_leaves(sample_size, replicate)
        if replicate < CACHED_REPLICATE_COUNT:
            self._leaves[key] = leaves  # for the tables of the other statistic
        chunk_size = MAX_CHUNK_CELL_COUNT // max(self.scoring_context.bounded_grid.size, 250)
        for start in range(0, len(leaves.outcomes), chunk_size):
            rows = slice(start, start + chunk_size)
            table = SparsePatternTable(self.curves, leaves.outcomes[rows])
            sample = WeightedPatternSample(
                self.true_curves, table.outcomes, leaves.log_weights[rows]
            )
            yield TablePart(
                table if statistic == "pattern" else table.build_summed_table(),
                self.scoring_context,
                sample,
                sample.apply_true_parameters,
            )

    @property
    def statistic_tolerances(self) -> FloatArray:
        return np.append(
            MEAN_LENGTH_TOLERANCE, np.full(self.max_length + len(self.context.test), np.inf)
        )

    def compute_statistics(
        self, part: TablePart, theta: FloatArray, probabilities: FloatArray
    ) -> FloatArray:
        """The statistics are the mean length, each length's probability and each item's."""
        sample = part.occurrences
        assert isinstance(sample, WeightedPatternSample)
        rows = sample.compute_probabilities(theta)
        lengths = (sample.outcomes >= 0).sum(axis=1, keepdims=True, dtype=np.int32)
        by_length = sum_by_item(lengths - 1, np.arange(self.max_length), rows, self.max_length)
        exposure = sum_by_item(
            sample.outcomes, self.curves.outcome_items, rows, len(self.context.test)
        )
        return np.vstack([exposure.sum(axis=0), by_length, exposure])

    def _split_statistics(self, results: DesignResults) -> list[FloatArray]:
        return np.split(results.statistics, [1, 1 + self.max_length])

    def compute_information(self, results: DesignResults) -> FloatArray:
        exposure = self._split_statistics(results)[2]
        is_used = exposure.max(axis=1) > 0
        information = self.context.test.select(is_used).compute_item_information(results.theta)
        return (exposure[is_used] * information).sum(axis=0)

    def build_result_tables(self, results: DesignResults) -> dict[str, pd.DataFrame]:
        (mean_lengths,), by_length, exposure = self._split_statistics(results)
        lengths = np.arange(1, self.max_length + 1)
        is_possible, is_used = by_length.any(axis=1), exposure.any(axis=1)
        names = np.array(self.context.test.names, dtype=object)
        rates, mean_length = (
            results.compute_population_mean(exposure),
            results.compute_population_mean(mean_lengths),
        )
        length_probabilities = results.compute_population_mean(by_length)
        summary = {
            "mean_length": mean_length,
            "length_sd": math.sqrt(length_probabilities @ (lengths - mean_length) ** 2),
            "max_exposure": rates.max(),
            "overlap": rates @ rates / mean_length,
            "used_item_count": int((rates >= 0.001).sum()),
        }
        conditional = {
            "theta": results.theta,
            "mean_length": mean_lengths,
            "max_exposure": exposure.max(axis=0),
            "overlap": (exposure**2).sum(axis=0) / mean_lengths,
        }
        return {
            "administration": pd.DataFrame([summary]),
            "conditional_administration": pd.DataFrame(conditional)[results.reported],
            "test_length": pd.DataFrame(
                {"length": lengths[is_possible], "probability": length_probabilities[is_possible]}
            ),
            "conditional_test_length": results.build_conditional_table(
                "length", lengths[is_possible], by_length[is_possible]
            ),
            "exposure": pd.DataFrame({"item": names, "probability": rates}),
            "conditional_exposure": results.build_conditional_table(
                "item", names[is_used], exposure[is_used]
            ),
        }
