"""One replication of one condition: its items, population, factors and random streams."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.model.population import Population
from scoregauge.model.test import Test
from scoregauge.study.item_sources import ItemSource, draw_form
from scoregauge.study.manipulations import apply_manipulations, parse_manipulation
from scoregauge.study.settings import ConditionSettings

Value = TypeVar("Value")
_CACHE_SIZE = 32


@dataclass
class StudyContext:
    """What replications share: the item sources by key, and the directory of the user's code."""

    sources: Mapping[str, ItemSource]
    directory: Path
    _cache: dict[Hashable, Any] = field(default_factory=dict)

    def get_or_compute(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the recently computed value of `key`, or else compute it."""
        value = self._cache.pop(key) if key in self._cache else compute()
        self._cache[key] = value
        if len(self._cache) > _CACHE_SIZE:
            del self._cache[next(iter(self._cache))]
        return value


@dataclass(frozen=True)
class Condition:
    """One combination of factor levels.

    `key` names it in results. `cache_key` also covers the user's code, and `labels` are the levels
    as the config names them.
    """

    key: str
    cache_key: str
    settings: ConditionSettings
    labels: dict[str, Any]
    replications: int
    block: int = 0
    _stream_ids: dict[str, int] = field(default_factory=dict, compare=False)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Condition:
        fields: dict[str, Any] = data | {"settings": ConditionSettings(**data["settings"])}
        return cls(**fields)

    def to_dict(self) -> dict[str, Any]:
        names = ("key", "cache_key", "labels", "replications", "block")
        return {name: getattr(self, name) for name in names} | {"settings": self.settings.to_dict()}

    @cached_property
    def factors(self) -> Mapping[str, Any]:
        """Each level by its label, except that numbers and custom factors have their values."""
        names = "bounds", "cuts", "score_cuts", "scale_cuts"
        numbers = {name: getattr(self.settings, name) for name in names}
        return MappingProxyType(self.labels | numbers | self.settings.custom_factors)

    def get_stream_id(self, stream: str, items_identity: str) -> int:
        if stream not in self._stream_ids:
            self._stream_ids[stream] = self.settings.compute_stream_id(stream, items_identity)
        return self._stream_ids[stream]


class Replication:
    """What a study passes to a user's analysis. Everything is computed on first use.

    Attributes
    ----------
    test : Test
        The items as examinees answer them.
    scoring_test : Test
        The items as they are scored, before any calibration.
    population : Population
        The examinees' distribution.
    factors : mapping
        The level of every factor, including `custom_factors`.
    rng : numpy.random.Generator
        The only source of randomness to use. Conditions that differ only in custom factors, or in
        how data are analyzed, get the same stream.
    number : int
        The replication's number, from 1.
    """

    def __init__(self, condition: Condition, number: int, context: StudyContext) -> None:
        self.condition, self.number, self.context = condition, number, context
        self.settings = condition.settings

    def create_rng(self, stream: str, number: int | None = None) -> np.random.Generator:
        """Return a new generator at the start of `stream`, by default in this replication."""
        source = self.context.sources.get(self.settings.items or "")
        stream_id = self.condition.get_stream_id(stream, source.identity if source else "")
        return np.random.default_rng([self.settings.seed, number or self.number, stream_id])

    @cached_property
    def rng(self) -> np.random.Generator:
        return self.create_rng("sample")

    @property
    def factors(self) -> Mapping[str, Any]:
        return self.condition.factors

    @property
    def population(self) -> Population:
        return self.settings.examinee_population

    @property
    def source(self) -> ItemSource:
        if self.settings.items is None:
            raise InputError("the analysis uses items, so the config needs `items`.")
        return self.context.sources[self.settings.items]

    @property
    def pool(self) -> Test:
        source = self.source
        number = self.number if source.section.redraw else 1
        return self.context.get_or_compute(
            (source.key, number), lambda: source.build_pool(self.create_rng("pool", number))
        )

    @cached_property
    def form(self) -> Test:
        """The drawn items after `manipulation`, which applies to responses and to scoring."""
        form, item_count = self.pool, self.settings.item_count
        if item_count is not None:
            rng = None if self.source.section.in_order else self.create_rng("form")
            form = draw_form(form, item_count, rng)
        return self.manipulate_test(form, "manipulation")

    @cached_property
    def test(self) -> Test:
        return self.manipulate_test(self.form, "true_manipulation")

    @cached_property
    def scoring_test(self) -> Test:
        return self.manipulate_test(self.form, "scoring_manipulation")

    def manipulate_test(self, test: Test, factor: str) -> Test:
        """Return `test` after the changes of the manipulation factor `factor`."""
        changes = parse_manipulation(getattr(self.settings, factor))
        if all(change.is_theta_error for change in changes):
            return test
        return apply_manipulations(test, changes, self.create_rng(factor))
