"""Turn a test with testlets into one of independent items, each testlet being one item."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.parallel import map_parallel
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.population import Population
from scoregauge.model.test import Test
from scoregauge.score_tables.testlets.classes import (
    PatternClasses,
    PlanningGrid,
    group_by_likelihood,
    group_by_points,
)
from scoregauge.score_tables.testlets.integrated_model import IntegratedTestletModel
from scoregauge.score_tables.testlets.specific_factor import compute_conditional_curves

MAX_EXACT_PATTERN_COUNT = 1024
WORKING_CLASS_COUNTS = (1024, 4096, 16_384, 65_536)
"""Each count leaves about half of the previous one's error."""
MAX_WORKING_CELL_COUNT = 4_000_000
"""The limit on classes times outcome rows, which bounds the time for a very long testlet."""
TOLERANCE_SHARE = 0.7
"""The rest is left for the recursion that joins the testlets."""
PLANNING_THETA = np.linspace(-3.9, 3.9, 13)
PLANNING_GAMMA = np.linspace(-3.0, 3.0, 9)
PLANNING_SD = 1.3
"""In population SDs. It is above 1, since conditional indices need precision in the tails."""


def find_testlets(*tests: Test) -> dict[str, IntArray]:
    """Return the item indices of each testlet with a specific factor in any of `tests`.

    The tests have the same items. Testlets that overlap form one, if it has at most one specific
    factor in each test.
    """
    testlets: list[tuple[set[int], list[tuple[int, str]]]] = []
    for number, test in enumerate(tests):
        members: dict[str, set[int]] = {}
        for index in np.flatnonzero(test.specific_slopes).tolist():
            members.setdefault(test.testlets[index], set()).add(index)
        for label, indices in members.items():
            factors = [(number, label)]
            for overlapping in [each for each in testlets if number and each[0] & indices]:
                testlets.remove(overlapping)
                indices, factors = indices | overlapping[0], overlapping[1] + factors
            if len({number for number, _ in factors}) < len(factors):
                raise InputError(
                    f"`true_items` and the scoring items group the testlets "
                    f"{format_list(dict.fromkeys(label for _, label in factors))} differently, "
                    "which needs several specific factors at once. Use the same testlets in both, "
                    "or none in one of them."
                )
            testlets.append((indices, factors))
    return {
        "/".join(dict.fromkeys(label for _, label in factors)): np.array(sorted(indices))
        for indices, factors in testlets
    }


@dataclass(frozen=True)
class TestletPartition:
    """Each testlet's items, and the classes of its patterns that become one item's outcomes.

    `error` estimates what merging patterns takes from a pattern score's reliability. Every class
    has one summed score, so summed-score results are exact.
    """

    __test__ = False  # excludes the class from pytest's collection

    members: dict[str, IntArray]
    classes: list[PatternClasses]
    error: float = 0.0

    @classmethod
    def from_points(cls, *tests: Test) -> TestletPartition:
        """Return the partition by summed score alone, for tests with the same items."""
        members = find_testlets(*tests)
        points = _split_by_item(tests[0], tests[0].points)
        classes = [group_by_points([points[i] for i in indices]) for indices in members.values()]
        return cls(members, classes)

    @classmethod
    def from_likelihood(
        cls, test: Test, true_test: Test, population: Population, tolerance: float
    ) -> TestletPartition:
        """Return a partition fine enough for the pattern scores of `test`, within `tolerance`."""
        members = find_testlets(test, true_test)
        results = map_parallel(
            lambda indices: _refine_classes(
                test.select(indices), true_test.select(indices), population, tolerance
            ),
            list(members.values()),
        )
        errors = [error for _, error in results]
        return cls(members, [classes for classes, _ in results], max(errors, default=0.0))

    def integrate(self, test: Test) -> Test:
        """Return the stand-alone items of `test`, followed by one item for each testlet."""
        if not self.members:
            return test
        models = [
            IntegratedTestletModel(test.select(indices), classes)
            for indices, classes in zip(self.members.values(), self.classes, strict=True)
        ]
        testlets = Test.from_models([f"testlet {label}" for label in self.members], models)
        is_stand_alone = np.ones(len(test), dtype=bool)
        is_stand_alone[np.concatenate(list(self.members.values()))] = False
        if not is_stand_alone.any():
            return testlets
        return Test.concatenate([test.select(is_stand_alone), testlets])


def integrate_testlets(test: Test) -> Test:
    """Return a test of independent items whose summed score is distributed like that of `test`."""
    return TestletPartition.from_points(test).integrate(test) if test.has_testlets else test


def _split_by_item(items: Test, rows: np.ndarray) -> list[np.ndarray]:
    offsets = items.offsets.tolist()
    return [rows[start:stop] for start, stop in zip(offsets, offsets[1:], strict=False)]


def _refine_classes(
    items: Test, true_items: Test, population: Population, tolerance: float
) -> tuple[PatternClasses, float]:
    """Return one testlet's classes, and the estimated error of its own reliability."""
    theta = population.mean + population.sd * PLANNING_THETA
    weights = np.exp(-((PLANNING_THETA[:, None] / PLANNING_SD) ** 2 + PLANNING_GAMMA**2) / 2)

    def compute_planning_curves(test: Test) -> list[FloatArray]:
        curves = compute_conditional_curves(test, theta, PLANNING_GAMMA).swapaxes(0, 1)
        return _split_by_item(test, curves.reshape(len(curves), -1))

    grid = PlanningGrid(
        theta,
        weights / weights.sum(),
        compute_planning_curves(items),
        compute_planning_curves(true_items),
    )
    points = _split_by_item(items, items.points)
    if math.prod(items.categories.tolist()) <= MAX_EXACT_PATTERN_COUNT:
        count = MAX_EXACT_PATTERN_COUNT
        return group_by_likelihood(points, grid, count, count)[0], 0.0
    previous = math.inf
    for level, count in enumerate(WORKING_CLASS_COUNTS):
        classes, reliability = group_by_likelihood(points, grid, count, 8 * math.isqrt(count))
        error, previous = abs(reliability - previous), reliability
        if error <= TOLERANCE_SHARE * tolerance or (
            level and 4 * count * items.offsets[-1] > MAX_WORKING_CELL_COUNT
        ):
            break
    return classes, error
