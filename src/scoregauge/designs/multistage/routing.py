"""A multistage test's routing table, and the tree of paths that it defines."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.model.canonical_table import format_testlet_label as format_label

MAX_PATH_COUNT = 500
COLUMNS = ("from", "to", "lower", "probability")
PATH_SEPARATOR = "/"
TIE_TOLERANCE = 1e-9
PROBABILITY_TOLERANCE = 0.011
"""Admits probabilities that were rounded to two decimals, such as .33 three times."""

ModulePath = tuple[str, ...]


class Rule(NamedTuple):
    """One row of the routing table. A missing `probability` is NaN."""

    target: str
    lower: float
    probability: float


@dataclass(frozen=True)
class RoutingNode:
    """The end of `path`. An examinee comes here from its parent with `probability`, if their
    routing score is in [`lower`, `upper`). The root has an empty path.
    """

    path: ModulePath
    children: tuple[RoutingNode, ...]
    lower: float = -math.inf
    upper: float = math.inf
    probability: float = 1.0

    @property
    def label(self) -> str:
        return PATH_SEPARATOR.join(self.path)

    @property
    def uses_score(self) -> bool:
        """Whether the next module depends on the routing score."""
        return any(child.lower > -math.inf for child in self.children)

    @cached_property
    def has_remaining_decision(self) -> bool:
        return self.uses_score or any(child.has_remaining_decision for child in self.children)

    def iterate_nodes(self) -> Iterator[RoutingNode]:
        yield self
        for child in self.children:
            yield from child.iterate_nodes()

    def route_scores(self, scores: FloatArray) -> list[BoolArray]:
        """Return, for each child, which routing scores are in its interval."""
        scores = scores + TIE_TOLERANCE * np.maximum(1, np.abs(scores))
        if not scores.min(initial=math.inf) >= (lowest := self.children[0].lower):
            raise InputError(self.describe_gap(lowest))
        return [(scores >= child.lower) & (scores < child.upper) for child in self.children]

    def describe_gap(self, lowest: float) -> str:
        return (
            f"`routing` has a gap: after {self.label}, no module follows a score below "
            f"{lowest:g}. Leave the lowest module's `lower` blank."
        )


def parse_routing_table(table: pd.DataFrame) -> dict[ModulePath, list[Rule]]:
    """Return the rules by their `from` path, which is empty for a first module."""
    table = table.rename(columns=lambda label: str(label).strip().lower())
    for column in table:
        if column not in COLUMNS:
            raise InputError(format_unknown_value_message("`routing` column", column, COLUMNS))
    if table.columns.has_duplicates or (len(table) and not {"from", "to"} <= set(table)):
        raise InputError(
            f"`routing` needs the columns from, to and lower, once each; got "
            f"{format_list(table.columns)}."
        )
    rules: dict[ModulePath, list[Rule]] = {}
    for number, row in enumerate(table.reindex(columns=COLUMNS).to_numpy(dtype=object), start=1):
        source, target = format_label(row[0]), format_label(row[1])
        lower = _parse_number(row[2], f"`routing` row {number}: lower")
        probability = _parse_number(row[3], f"`routing` row {number}: probability")
        if not (source or target) and math.isnan(lower):
            continue
        if not target:
            raise InputError(f"`routing` row {number} has no module in its column to.")
        if probability <= 0 or probability > 1:
            raise InputError(
                f"`routing` row {number}: probability must be in (0, 1]; got {probability:g}."
            )
        path = tuple(name.strip() for name in source.split(PATH_SEPARATOR)) if source else ()
        lower = -math.inf if math.isnan(lower) else lower
        rules.setdefault(path, []).append(Rule(target, lower, probability))
    return rules


def _parse_number(cell: object, description: str) -> float:
    try:
        return float(format_label(cell).replace("−", "-") or "nan")
    except ValueError:
        raise InputError(f"{description} must be a number or blank; got '{cell}'.") from None


def build_routing_tree(
    rules: dict[ModulePath, list[Rule]], modules: Collection[str]
) -> RoutingNode:
    """Return the root of all paths, or refuse a loop, an unreachable module or an unknown one."""
    targets = [rule.target for each in rules.values() for rule in each]
    sources = [name for path in rules for name in path]
    for name in (*sources, *targets):
        if name not in modules:
            raise InputError("`routing`: " + format_unknown_value_message("module", name, modules))
    if () not in rules:
        # Without rows for the first modules, the test starts at the first one that none leads to.
        starts = [name for name in (*sources, *modules) if name not in targets]
        start = starts[0] if starts and (not sources or starts[0] in sources) else sources[0]
        rules = {(): [Rule(start, -math.inf, math.nan)]} | rules

    builder = _TreeBuilder(rules)
    root = RoutingNode((), builder.build_children(()))
    if root.uses_score:
        raise InputError("`routing`: a first module has no score to route by; leave lower blank.")
    reached = {node.path[-1] for node in root.iterate_nodes() if node.path}
    unused = [PATH_SEPARATOR.join(path) for path in rules if path not in builder.used_sources]
    if unreachable := [name for name in modules if name not in reached] or unused:
        raise InputError(
            f"`routing` leaves {format_list(unreachable)} unreachable. Add a row that leads "
            "there, or remove it. Each panel's first module needs a row with a blank from."
        )
    return root


class _TreeBuilder:
    def __init__(self, rules: dict[ModulePath, list[Rule]]) -> None:
        self.rules = rules
        self.used_sources: set[ModulePath] = set()
        self.path_count = 0

    def build_children(self, path: ModulePath) -> tuple[RoutingNode, ...]:
        """Apply the rules of the longest end of `path` that has any."""
        suffixes = [path[start:] for start in range(max(len(path), 1))]
        source = next((suffix for suffix in suffixes if suffix in self.rules), None)
        if source is None:
            self.path_count += 1
            if self.path_count > MAX_PATH_COUNT:
                raise InputError(f"`routing` may define at most {MAX_PATH_COUNT} paths.")
            return ()
        self.used_sources.add(source)
        lowers = sorted({rule.lower for rule in self.rules[source]})
        children = []
        for lower, upper in zip(lowers, [*lowers[1:], math.inf], strict=True):
            alternatives = [rule for rule in self.rules[source] if rule.lower == lower]
            probabilities = _normalize_probabilities(alternatives, source)
            for rule, probability in zip(alternatives, probabilities, strict=True):
                child_path = (*path, rule.target)
                if rule.target in path:
                    raise InputError(
                        f"`routing` has a loop: {PATH_SEPARATOR.join(child_path)}. A module can "
                        "be taken only once."
                    )
                grandchildren = self.build_children(child_path)
                children.append(RoutingNode(child_path, grandchildren, lower, upper, probability))
        return tuple(children)


def _normalize_probabilities(alternatives: list[Rule], source: ModulePath) -> list[float]:
    """Return the probabilities of rules with one source and one `lower`."""
    probabilities = np.array([rule.probability for rule in alternatives])
    if np.isnan(probabilities).all() and (len(alternatives) == 1 or not source):
        probabilities = np.full(len(alternatives), 1 / len(alternatives))
    if not abs(probabilities.sum() - 1) <= PROBABILITY_TOLERANCE:
        raise InputError(
            f"`routing` from {PATH_SEPARATOR.join(source) or 'the start'} to "
            f"{format_list(rule.target for rule in alternatives)}: rows with the same lower need "
            f"probabilities that sum to 1; got {format_list(probabilities)}."
        )
    return (probabilities / probabilities.sum()).tolist()
