"""The design in which every examinee takes every item."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.designs.base import DesignResults, PreparedDesign, TablePart, TableSet, TestDesign
from scoregauge.designs.context import DesignContext
from scoregauge.estimators.base import DistributionEstimator, Estimator, Statistic
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.conversion import build_conversion_table, select_conversion_estimators
from scoregauge.model.grid import Grid
from scoregauge.model.test import Test
from scoregauge.score_tables.likelihood_classes import (
    LikelihoodClassRecursion,
    LikelihoodClassTable,
)
from scoregauge.score_tables.sampled_patterns import PatternSampler, SampledPatternTable
from scoregauge.score_tables.summed import SummedScoreTable
from scoregauge.score_tables.testlets.integration import TestletPartition, integrate_testlets

FIRST_CLASS_COUNT = 3000
LEVEL_GROWTH = 4
MAX_ENUMERATED_PATTERN_COUNT = 70_000
MAX_CELL_COUNT = 45_000_000
"""The limit on rows times nodes in one table."""

MIN_SAMPLED_ITEM_COUNT = 400
"""From this length, or a quarter of it with many categories, patterns are sampled."""
SAMPLED_PATTERN_COUNT = 2000
SAMPLED_REPLICATE_COUNTS = (4, 8, 16, 32, 64)


def count_classes(level: int) -> int:
    return round(FIRST_CLASS_COUNT * LEVEL_GROWTH**level)


def is_last_level(level: int, grid: Grid) -> bool:
    return level > 0 and count_classes(level + 1) * grid.size > MAX_CELL_COUNT


class FixedForm(TestDesign):
    """Every examinee takes every item.

    This is the default, unless the item table, the responses or the calibration show that
    examinees take different items. Pass it to treat such a bank as one form regardless.

    Examples
    --------
    >>> import scoregauge as sg
    >>> result = sg.accuracy(sg.example_test(), estimators="sum", design=sg.FixedForm())
    >>> result.reliability["estimator"].tolist()
    ['sum']
    """

    def prepare_design(self, context: DesignContext) -> PreparedFixedForm:
        return PreparedFixedForm(context)

    def describe(self) -> str:
        return "a fixed form"


class PreparedFixedForm(PreparedDesign):
    """`summed_context` and `true_summed_table` have each testlet integrated into one item."""

    uses_sufficient_sums = True

    def __init__(self, context: DesignContext) -> None:
        super().__init__(context)
        self.summed_context = context.scoring.integrate_testlets()
        self.summed_table = self.true_summed_table = SummedScoreTable(self.summed_context.test)
        if context.true_test is not context.test:
            self.true_summed_table = SummedScoreTable(integrate_testlets(context.true_test))

    @cached_property
    def _partition(self) -> TestletPartition:
        context = self.context
        return TestletPartition.from_likelihood(
            context.test, context.true_test, context.population, context.tolerance
        )

    @cached_property
    def independent_tests(self) -> tuple[Test, Test]:
        """The scoring and the true items, with each testlet's pattern classes as one item."""
        test = self._partition.integrate(self.context.test)
        if self.context.true_test is self.context.test:
            return test, test
        return test, self._partition.integrate(self.context.true_test)

    @property
    def approximation_error(self) -> float:  # type: ignore[override]
        return self._partition.error

    @cached_property
    def min_standard_error(self) -> float:
        return self.context.compute_min_standard_error(*set(self.independent_tests))

    @cached_property
    def is_sampled(self) -> bool:  # type: ignore[override]
        test = self.context.test
        item_count = int(np.count_nonzero(test.specific_slopes == 0))
        size = min(4 * item_count, test.max_score / 4) if test.max_score > len(test) else 0
        return max(item_count, size) >= MIN_SAMPLED_ITEM_COUNT

    @cached_property
    def pattern_context(self) -> ScoringContext:
        """The context of the pattern tables, which exist on one grid."""
        context, test = self.context, self.independent_tests[0]
        if self.is_sampled:
            # Sampled patterns are typical ones, whose posteriors lie near their true thetas.
            margins = np.array([-1, 1]) * context.population.sd
            limits = [*(context.span + margins), *context.scoring.prior.span]
        else:
            limits = context.compute_posterior_limits(context.test)
        grid = context.build_grid(self.min_standard_error, limits)
        scoring_test = test if context.test.specific_slopes.any() else context.test
        return replace(context.scoring, test=scoring_test, fixed_grid=grid)

    @cached_property
    def recursion(self) -> LikelihoodClassRecursion:
        grid, (test, true_test) = self.pattern_context.bounded_grid, self.independent_tests
        weights = self.context.compute_class_weights(grid, test.compute_information(grid.nodes))
        return LikelihoodClassRecursion(test, true_test, grid, weights)

    @cached_property
    def _sampler(self) -> PatternSampler:
        grid, (test, true_test) = self.pattern_context.bounded_grid, self.independent_tests
        context, (low, high) = self.context, self.context.span
        # Where the likelihood is narrow, each pattern informs fewer thetas.
        precision = test.compute_information(grid.nodes) + 1 / context.population.sd**2
        weights = (0.15 + context.compute_node_weights(grid.nodes)) * precision**0.25
        is_inside = (grid.nodes > low - grid.step) & (grid.nodes < high + grid.step)
        return PatternSampler(test, true_test, grid, weights * is_inside)

    def get_undefined_reason(self, estimator: Estimator) -> str | None:
        if isinstance(estimator, DistributionEstimator) and self.context.has_testlets:
            return "it needs independent items, and this test has testlets"
        return estimator.get_undefined_reason(self.summed_context)

    def build_tables(self, statistic: Statistic, level: int) -> TableSet:
        if statistic == "sum":
            part = TablePart(
                self.summed_table,
                self.summed_context,
                self.true_summed_table,
                lambda true_test: SummedScoreTable(integrate_testlets(true_test)),
            )
            return TableSet([[part]], is_exact=True)
        if self.is_sampled:
            seeds = range(*(0, *SAMPLED_REPLICATE_COUNTS)[level : level + 2])
            is_last = level == len(SAMPLED_REPLICATE_COUNTS) - 1
            return TableSet(
                [self._iterate_sample(seed) for seed in seeds],
                is_last=is_last,
                is_additional=level > 0,
            )
        pattern_count = math.prod(self.independent_tests[0].categories.tolist())
        is_exact = pattern_count <= MAX_ENUMERATED_PATTERN_COUNT
        # If likelihoods differ in one statistic only, moments need far fewer classes than cuts do.
        needs_fewer = self.context.test.weighted_sum_is_sufficient and not self.context.has_cuts
        size_level = level - needs_fewer
        class_count = pattern_count if is_exact else count_classes(size_level)
        is_last = is_last_level(size_level, self.pattern_context.bounded_grid)
        return TableSet([self._iterate_classes(class_count, level)], is_exact, is_last)

    def _iterate_classes(self, class_count: int, level: int) -> Iterator[TablePart]:
        table = self.recursion.build_table(class_count, is_replayable=level == 0)
        yield self._build_pattern_part(table)

    def _iterate_sample(self, seed: int) -> Iterator[TablePart]:
        table = self._sampler.sample_table(SAMPLED_PATTERN_COUNT, np.random.default_rng(seed))
        yield self._build_pattern_part(table)

    def _build_pattern_part(self, table: LikelihoodClassTable | SampledPatternTable) -> TablePart:
        return TablePart(
            table,
            self.pattern_context,
            table,
            lambda true_test: table.apply_true_parameters(self._partition.integrate(true_test)),
        )

    def administer_items(self, pool_responses: IntArray, rng: np.random.Generator) -> BoolArray:
        return np.ones(pool_responses.shape, dtype=bool)

    def compute_information(self, results: DesignResults) -> FloatArray:
        return self.independent_tests[0].compute_information(results.theta)

    def build_result_tables(self, results: DesignResults) -> dict[str, pd.DataFrame]:
        probabilities = results.compute_population_mean(
            self.true_summed_table.compute_probabilities(results.theta)
        )
        estimators = select_conversion_estimators(results.estimators)
        scores = self.summed_table.scores
        tables = {
            "conversion": build_conversion_table(
                self.summed_context, self.summed_table, estimators, probabilities
            ),
            "distribution": pd.DataFrame({"score": scores, "probability": probabilities}),
        }
        for estimator in results.estimators:
            tables |= estimator.build_result_tables(self.summed_context)
        return tables
