"""Examinees' likelihoods on a test with testlets."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.model.distinct_rows import find_distinct_rows
from scoregauge.model.population import Population
from scoregauge.model.test import Test
from scoregauge.score_tables.patterns import ItemBlockLookup, ResponsePatternTable
from scoregauge.score_tables.summed import ItemSetSummedScoreTable, compute_summed_scores
from scoregauge.score_tables.table import CurveFunction, ScoreTable
from scoregauge.score_tables.testlets.integration import (
    TestletPartition,
    find_testlets,
    integrate_testlets,
)
from scoregauge.score_tables.testlets.kernels import integrate_pattern_likelihoods
from scoregauge.score_tables.testlets.specific_factor import (
    build_gamma_quadrature,
    compute_conditional_curves,
)

INFORMATION_TOLERANCE = 0.005
"""For the pattern classes that give a testlet's information, which only weights the WLE."""


class _Testlet:
    """One testlet's items, with the caches that all chunks of examinees share."""

    def __init__(
        self,
        test: Test,
        indices: IntArray,
        population: Population,
        has_missing: bool,
        row_count: int,
    ) -> None:
        self.indices, self.items, self.population = indices, test.select(indices), population
        self.gamma, self.gamma_weights = build_gamma_quadrature(self.items)
        # A block's table has a row for each theta, so it repays its cost later than a plain one.
        self.blocks = ItemBlockLookup(
            self.items,
            has_missing=has_missing,
            examinee_count=row_count // 8,
            column_count=len(self.gamma),
        )
        self._block_tables: dict[bytes, FloatArray] = {}
        self._subset_sums: dict[tuple[bytes, str, bytes], FloatArray] = {}
        self._subsets: dict[bytes, Test] = {}

    def compute_log_likelihood(self, patterns: IntArray, theta: FloatArray) -> FloatArray:
        key = theta.tobytes()
        if key not in self._block_tables:
            curves = compute_conditional_curves(self.items, theta, self.gamma).swapaxes(0, 1)
            table = self.blocks.tabulate(curves.reshape(len(curves), -1), is_product=True)
            self._block_tables[key] = table.reshape(len(table), len(theta), -1)
        factors, log_scales = integrate_pattern_likelihoods(
            self._block_tables[key], self.gamma_weights, self.blocks.encode(patterns)
        )
        log_scales += np.log(factors, out=factors)
        return np.ascontiguousarray(log_scales.T)

    def sum_curves(self, is_answered: BoolArray, method_name: str, theta: FloatArray) -> FloatArray:
        """Return the sum of a `Test` method's curves for the answered items, taken as one item."""
        subset_key = is_answered.tobytes()
        key = subset_key, method_name, theta.tobytes()
        if not is_answered.any():
            return np.zeros(len(theta))
        if subset_key not in self._subsets:
            items = self.items.select(is_answered)
            partition = TestletPartition.from_likelihood(
                items, items, self.population, INFORMATION_TOLERANCE
            )
            self._subsets[subset_key] = partition.integrate(items)
        if key not in self._subset_sums:
            curves = getattr(self._subsets[subset_key], method_name)(theta)
            self._subset_sums[key] = curves.sum(axis=0)
        return self._subset_sums[key]


class TestletLookup:
    """Builds the pattern tables of `test`, in which `population` locates the testlets' classes."""

    __test__ = False  # excludes the class from pytest's collection

    def __init__(
        self,
        test: Test,
        population: Population,
        has_missing: bool,
        examinee_count: int,
        column_count: int,
    ) -> None:
        self.test = test
        self.testlets = [
            _Testlet(test, indices, population, has_missing, examinee_count)
            for indices in find_testlets(test).values()
        ]
        self.stand_alone_indices = np.flatnonzero(test.specific_slopes == 0)
        self.blocks = None
        if len(self.stand_alone_indices):
            self.blocks = ItemBlockLookup(
                test.select(self.stand_alone_indices),
                has_missing=has_missing,
                examinee_count=examinee_count,
                column_count=column_count,
            )

    def build_table(self, responses: IntArray) -> TestletPatternTable:
        return TestletPatternTable(self, responses)


class TestletPatternTable(ScoreTable):
    """One row for each examinee, with each testlet's specific factor integrated out."""

    __test__ = False  # excludes the class from pytest's collection

    def __init__(self, lookup: TestletLookup, responses: IntArray) -> None:
        self.lookup, self.responses = lookup, responses
        self._stand_alone = lookup.blocks and ResponsePatternTable(
            lookup.blocks, np.ascontiguousarray(responses[:, lookup.stand_alone_indices])
        )
        self._cache: dict[bytes, FloatArray] = {}

    @cached_property
    def _distinct_patterns(self) -> list[tuple[IntArray, IntArray]]:
        return [
            find_distinct_rows(self.responses[:, each.indices]) for each in self.lookup.testlets
        ]

    @cached_property
    def _distinct_subsets(self) -> list[tuple[BoolArray, IntArray]]:
        is_answered = self.responses >= 0
        return [find_distinct_rows(is_answered[:, each.indices]) for each in self.lookup.testlets]

    def compute_log_likelihood(self, theta: FloatArray) -> FloatArray:
        key = theta.tobytes()
        if key not in self._cache:
            total = np.zeros((len(self.responses), len(theta)))
            if self._stand_alone:
                total += self._stand_alone.compute_log_likelihood(theta)
            for testlet, (patterns, rows) in zip(
                self.lookup.testlets, self._distinct_patterns, strict=True
            ):
                total += testlet.compute_log_likelihood(patterns, theta)[rows]
            self._cache[key] = total
        return self._cache[key]

    def sum_item_curves(self, item_curves: CurveFunction, theta: FloatArray) -> FloatArray:
        """A testlet's curves are not sums over its items, so each answered subset has its own."""
        method_name = item_curves.__name__
        total = np.zeros((len(self.responses), len(theta)))
        if self._stand_alone:
            curves = getattr(self._stand_alone.test, method_name)
            total += self._stand_alone.sum_item_curves(curves, theta)
        for testlet, (subsets, rows) in zip(
            self.lookup.testlets, self._distinct_subsets, strict=True
        ):
            total += np.array([testlet.sum_curves(each, method_name, theta) for each in subsets])[
                rows
            ]
        return total

    def build_summed_table(self) -> ItemSetSummedScoreTable:
        """Return the table of summed scores, on a pool with one item for each answered subset."""
        lookup = self.lookup
        tests, masks = [], []
        if self._stand_alone:
            tests, masks = [self._stand_alone.test], [self._stand_alone.responses >= 0]
        for testlet, (subsets, rows) in zip(lookup.testlets, self._distinct_subsets, strict=True):
            for index, is_answered in enumerate(subsets):
                # An unanswered testlet is in the pool too, so that the pool is never empty.
                tests.append(
                    integrate_testlets(testlet.items.select(is_answered | ~is_answered.any()))
                )
                masks.append(((rows == index) & is_answered.any())[:, None])
        scores = compute_summed_scores(lookup.test, self.responses)
        return ItemSetSummedScoreTable(self, Test.concatenate(tests), np.hstack(masks), scores)
