"""The modules of a multistage test, and the fixed form that each path amounts to."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import IntArray
from scoregauge.designs.context import DesignContext
from scoregauge.designs.multistage.routing import PATH_SEPARATOR, ModulePath
from scoregauge.estimators.context import ScoringContext
from scoregauge.model.memberships import find_members
from scoregauge.model.test import Test
from scoregauge.score_tables.summed import SummedScoreTable
from scoregauge.score_tables.testlets.integration import TestletPartition, find_testlets


class Modules:
    """`members` holds each module's indices in the item table."""

    def __init__(self, context: DesignContext) -> None:
        self.context = context
        self.members = find_members(context.test, "module")
        if invalid_names := [name for name in self.members if PATH_SEPARATOR in name]:
            raise InputError(
                f"A module's name must not contain '{PATH_SEPARATOR}', which separates the modules "
                f"of a path; got {format_list(invalid_names)}."
            )
        self._testlets = find_testlets(context.test, context.true_test)
        self._summed_tables: dict[ModulePath, SummedScoreTable] = {}

    def get_item_indices(self, path: ModulePath) -> IntArray:
        return np.concatenate([self.members[name] for name in path])

    def validate_path(self, path: ModulePath) -> None:
        label, names = PATH_SEPARATOR.join(path), self.context.test.names
        counts = Counter(self.get_item_indices(path).tolist())
        if repeated := [names[index] for index, count in counts.items() if count > 1]:
            raise InputError(
                f"Path {label} has item {format_list(repeated)} twice. Remove it from one module."
            )
        for testlet, indices in self._testlets.items():
            modules = [name for name in path if np.isin(self.members[name], indices).any()]
            if len(modules) > 1:
                raise InputError(
                    f"Testlet {testlet} spans the modules {format_list(modules)} of path {label}. "
                    "A testlet must lie within one module."
                )

    @cached_property
    def partitions(self) -> list[TestletPartition]:
        context = self.context
        return [
            TestletPartition.from_likelihood(
                context.test.select(indices),
                context.true_test.select(indices),
                context.population,
                context.tolerance,
            )
            for indices in self.members.values()
        ]

    def integrate(self, test: Test) -> dict[str, Test]:
        """Return each module's items of `test`, with each testlet as one item."""
        test = replace(test, extra=None)
        return {
            name: partition.integrate(test.select(indices))
            for (name, indices), partition in zip(
                self.members.items(), self.partitions, strict=True
            )
        }

    def build_pool(self, test: Test) -> Test:
        """Return the modules of `integrate`, one after another."""
        return Test.concatenate(list(self.integrate(test).values()))

    @cached_property
    def scoring_modules(self) -> dict[str, Test]:
        return self.integrate(self.context.test)

    @cached_property
    def pool_indices(self) -> dict[str, IntArray]:
        """Each module's indices in the test of `build_pool`."""
        stops = np.cumsum([len(module) for module in self.scoring_modules.values()])
        indices = np.split(np.arange(stops[-1]), stops[:-1])
        return dict(zip(self.members, indices, strict=True))

    def get_summed_table(self, path: ModulePath) -> SummedScoreTable:
        """Return the summed-score table of the path's items, taken as a fixed form."""
        if path not in self._summed_tables:
            form = Test.concatenate([self.scoring_modules[name] for name in path])
            self._summed_tables[path] = SummedScoreTable(form)
        return self._summed_tables[path]

    def get_form(self, path: ModulePath) -> Test:
        return self.get_summed_table(path).test

    def build_scoring_context(self, path: ModulePath) -> ScoringContext:
        return replace(self.context.scoring, test=self.get_form(path))
