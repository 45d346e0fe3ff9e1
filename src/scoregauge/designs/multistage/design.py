"""The multistage design: join a module, keep the rows that are routed on, and join the next."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError, format_list, prefix_errors
from scoregauge.core.parallel import map_stream
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.designs.base import DesignResults, PreparedDesign, TablePart, TableSet, TestDesign
from scoregauge.designs.context import DesignContext
from scoregauge.designs.fixed_form import (
    MAX_ENUMERATED_PATTERN_COUNT,
    count_classes,
    is_last_level,
)
from scoregauge.designs.multistage.modules import Modules
from scoregauge.designs.multistage.results import build_misrouting_tables, build_path_conversions
from scoregauge.designs.multistage.routing import (
    RoutingNode,
    build_routing_tree,
    parse_routing_table,
)
from scoregauge.estimators.base import DistributionEstimator, Estimator, Statistic
from scoregauge.estimators.examinees import score_codes
from scoregauge.estimators.registry import SUM, parse_estimators
from scoregauge.model.grid import Grid
from scoregauge.score_tables.class_merging import merge_by_sum
from scoregauge.score_tables.likelihood_classes import (
    LikelihoodClassRecursion,
    LikelihoodClassTable,
)
from scoregauge.score_tables.merge_tree import PartialClassTable

MODULE_SUM = "module_sum"
PATH_PROBABILITY_TOLERANCE = 2.0
MIN_CLASS_SHARE = 0.1
"""A path gets the square root of its probability as its share of the classes, at least this."""


class MultistageDesign(TestDesign):
    """See `scoregauge.Multistage`, which also reads `routing` from a file."""

    def __init__(self, routing: pd.DataFrame, route_by: str | Estimator = "eap") -> None:
        self.rules = parse_routing_table(routing)
        self.routes_by_module = isinstance(route_by, str) and route_by.strip().lower() == MODULE_SUM
        with prefix_errors("`route_by`"):
            (self.router,) = parse_estimators([SUM if self.routes_by_module else route_by])
        is_theta_score = self.router.is_on_theta and not isinstance(
            self.router, DistributionEstimator
        )
        if not (is_theta_score or self.router is SUM):
            raise InputError(
                f"`route_by` must be sum, {MODULE_SUM} or an estimator of theta; "
                f"got '{self.router.name}'."
            )

    def prepare_design(self, context: DesignContext) -> PreparedMultistage:
        return PreparedMultistage(context, self)

    def describe(self) -> str:
        return f"multistage, routed by {MODULE_SUM if self.routes_by_module else self.router.name}"


class PreparedMultistage(PreparedDesign):
    uses_sufficient_sums = True

    def __init__(self, context: DesignContext, design: MultistageDesign) -> None:
        super().__init__(context)
        self.router, self.routes_by_module = design.router, design.routes_by_module
        self.modules = Modules(context)
        self.root = build_routing_tree(design.rules, self.modules.members)
        nodes = list(self.root.iterate_nodes())
        self.paths = {node.label: node.path for node in nodes if not node.children}
        for path in self.paths.values():
            self.modules.validate_path(path)
        for node in nodes:
            if node.uses_score:
                self._validate_decision(node)

    def _validate_decision(self, node: RoutingNode) -> None:
        context = self.modules.build_scoring_context(node.path)
        if reason := self.router.get_undefined_reason(context):
            raise InputError(f"`route_by` '{self.router.name}' fails after {node.label}: {reason}.")
        lowest = node.children[0].lower
        if self.router.is_on_theta and lowest > self.router.get_bounds(context)[0]:
            raise InputError(node.describe_gap(lowest))

    @cached_property
    def min_standard_error(self) -> float:
        forms = map(self.modules.get_form, self.paths.values())
        return self.context.compute_min_standard_error(*forms)

    @property
    def approximation_error(self) -> float:  # type: ignore[override]
        return max(partition.error for partition in self.modules.partitions)

    @cached_property
    def _grid(self) -> Grid:
        test = replace(self.context.test, extra=None)
        forms = [test.select(self.modules.get_item_indices(path)) for path in self.paths.values()]
        limits = [end for form in forms for end in self.context.compute_posterior_limits(form)]
        return self.context.build_grid(self.min_standard_error, limits)

    @cached_property
    def _recursion(self) -> LikelihoodClassRecursion:
        context, modules, grid = self.context, self.modules, self._grid
        pool = true_pool = modules.build_pool(context.test)
        if context.true_test is not context.test:
            true_pool = modules.build_pool(context.true_test)
        item_weights = np.zeros(len(pool))
        for name in (name for path in self.paths.values() for name in path):
            item_weights[modules.pool_indices[name]] += 1 / len(self.paths)
        information = item_weights @ pool.compute_item_information(grid.nodes)
        node_weights = context.compute_class_weights(grid, information)
        return LikelihoodClassRecursion(pool, true_pool, grid, node_weights, item_weights)

    def get_undefined_reason(self, estimator: Estimator) -> str | None:
        if reason := self.get_varying_items_reason(estimator):
            return reason
        for label, path in self.paths.items():
            if reason := estimator.get_undefined_reason(self.modules.build_scoring_context(path)):
                return f"on path {label}, {reason}"
        return None

    def build_tables(self, statistic: Statistic, level: int) -> TableSet:
        pattern_count = max(
            math.prod(self.modules.get_form(path).categories.tolist())
            for path in self.paths.values()
        )
        is_enumerated = pattern_count <= MAX_ENUMERATED_PATTERN_COUNT
        walk = _PathWalk(self, statistic, level, pattern_count if is_enumerated else None)
        is_exact = is_enumerated or not walk.needs_statistic("pattern", self.root)
        return TableSet([walk.iterate_all_parts()], is_exact, is_last_level(level, self._grid))

    def administer_items(self, pool_responses: IntArray, rng: np.random.Generator) -> BoolArray:
        is_administered = np.zeros(pool_responses.shape, dtype=bool)
        pending = [(self.root, np.arange(len(pool_responses)))]
        while pending:
            node, examinees = pending.pop()
            if node.path:
                is_administered[np.ix_(examinees, self.modules.members[node.path[-1]])] = True
            if not node.children:
                continue
            scores: FloatArray = np.zeros(len(examinees))
            if node.uses_score:
                indices = self.modules.get_item_indices(self.get_routing_modules(node))
                context = replace(self.context.scoring, test=self.context.test.select(indices))
                codes = pool_responses[np.ix_(examinees, indices)]
                scores = score_codes(context, codes, [self.router])[self.router.name]
            # The children of one interval subtract their probabilities until the draw is passed.
            draws = rng.random(len(examinees))
            for child, is_inside in zip(node.children, node.route_scores(scores), strict=True):
                is_routed = is_inside & (draws >= 0) & (draws < child.probability + 1e-12)
                draws[is_inside] -= child.probability + 1e-12
                pending.append((child, examinees[is_routed]))
        return is_administered

    def get_routing_modules(self, node: RoutingNode) -> tuple[str, ...]:
        return node.path[-1:] if self.routes_by_module else node.path

    @property
    def statistic_tolerances(self) -> FloatArray:
        return np.full(len(self.paths), PATH_PROBABILITY_TOLERANCE)

    def compute_statistics(
        self, part: TablePart, theta: FloatArray, probabilities: FloatArray
    ) -> FloatArray:
        """The statistics are the paths' probabilities."""
        return np.outer([label == part.label for label in self.paths], probabilities)

    def _compute_path_information(self, theta: FloatArray) -> FloatArray:
        forms = map(self.modules.get_form, self.paths.values())
        return np.array([form.compute_information(theta) for form in forms])

    def compute_information(self, results: DesignResults) -> FloatArray:
        return (results.statistics * self._compute_path_information(results.theta)).sum(axis=0)

    def build_result_tables(self, results: DesignResults) -> dict[str, pd.DataFrame]:
        labels = list(self.paths)
        paths = {
            "path": labels,
            "probability": results.compute_population_mean(results.statistics),
            "item_count": [
                len(self.modules.get_item_indices(path)) for path in self.paths.values()
            ],
        }
        information = self._compute_path_information(results.theta)
        return {
            "paths": pd.DataFrame(paths),
            "conditional_paths": results.build_conditional_table(
                "path", labels, results.statistics
            ),
            "path_conversion": build_path_conversions(self.modules, self.paths, results),
            **build_misrouting_tables(self.paths, information, results),
        }


class _PathWalk:
    """One depth-first pass over the routing tree, which yields a table part for each path."""

    def __init__(
        self, design: PreparedMultistage, statistic: Statistic, level: int, exact_count: int | None
    ) -> None:
        self.design, self.modules, self.recursion = design, design.modules, design._recursion
        self.statistic, self.level, self.exact_count = statistic, level, exact_count
        self.routing_statistic = design.get_statistic(design.router)
        self.reached_modules: set[str] = set()

    def needs_statistic(self, statistic: Statistic, node: RoutingNode) -> bool:
        is_routed_by = node.has_remaining_decision and self.routing_statistic == statistic
        return self.statistic == statistic or is_routed_by

    def iterate_all_parts(self) -> Iterator[TablePart]:
        roots = self.design.root.children
        paths = (path for node in roots for path in self._iterate_paths(node, [], node.probability))
        yield from map_stream(lambda path: self._build_path_part(*path), paths)
        if unreached := [name for name in self.modules.members if name not in self.reached_modules]:
            raise InputError(
                f"`routing` leaves {format_list(unreached)} unreachable: no value of `route_by` "
                f"({self.design.router.name}) lies in its interval. Check its lower."
            )

    def _build_path_part(
        self, node: RoutingNode, earlier: list[PartialClassTable], weight: float
    ) -> TablePart:
        table = self._join_module(node, earlier, 1, weight)
        return self._build_part(node, table, self.statistic, weight)

    def _iterate_paths(
        self, node: RoutingNode, earlier: list[PartialClassTable], weight: float
    ) -> Iterator[tuple[RoutingNode, list[PartialClassTable], float]]:
        """Yield these arguments for the last module of each path through `node`.

        `earlier` holds the classes of the earlier modules that are routed to `node`, if any.
        """
        self.reached_modules.add(node.path[-1])
        if not node.children:
            yield node, earlier, weight
            return
        # Routing by the module's sum keeps it in the high digits of the rows' sums.
        stride = self.modules.get_form(node.path).max_score + 1
        keeps_module_sum = self.design.routes_by_module and node.uses_score
        table = self._join_module(node, earlier, 1 + stride * keeps_module_sum, weight)
        module_sums, sums = np.divmod(table.sums, stride)
        table = replace(table, sums=sums)
        scores = module_sums.astype(float)
        if node.uses_score and not keeps_module_sum:
            part = self._build_part(node, table, self.routing_statistic, weight)
            scores = self.design.router.estimate(part.table, part.context).value
            scores = scores if part.row_indices is None else scores[part.row_indices]
        for child, is_routed in zip(node.children, node.route_scores(scores), strict=True):
            if is_routed.any():
                routed = table.select(np.flatnonzero(is_routed))
                yield from self._iterate_paths(child, [routed], weight * child.probability)

    def _join_module(
        self, node: RoutingNode, earlier: list[PartialClassTable], multiplier: int, weight: float
    ) -> PartialClassTable:
        indices = self.modules.pool_indices[node.path[-1]]
        items = self.recursion.get_chain_items(indices, is_replayable=self.level == 0)
        tables = earlier + [replace(item, sums=item.sums * multiplier) for item in items]
        if not self.needs_statistic("pattern", node):
            return reduce(merge_by_sum, tables)
        node_weights = self.recursion.merger.node_weights
        probability = weight * tables[0].true_rows.sum(axis=0) @ node_weights
        share = np.clip(math.sqrt(probability), MIN_CLASS_SHARE, 1)
        class_count = self.exact_count or round(count_classes(self.level) * share)
        by_sum = self.needs_statistic("sum", node) or multiplier > 1
        return self.recursion.join_chain(tables, class_count, by_sum)

    def _build_part(
        self, node: RoutingNode, table: PartialClassTable, statistic: Statistic, weight: float
    ) -> TablePart:
        modules, grid = self.modules, self.recursion.grid
        classes = LikelihoodClassTable.from_partial(grid, table)
        context = modules.build_scoring_context(node.path)
        part = TablePart(
            classes,
            replace(context, fixed_grid=grid),
            classes,
            lambda true_test: classes.apply_true_parameters(modules.build_pool(true_test)),
            node.label,
            weight,
        )
        if statistic == "pattern":
            return part
        summed_table = modules.get_summed_table(node.path)
        return replace(part, table=summed_table, context=context, row_indices=table.sums)
