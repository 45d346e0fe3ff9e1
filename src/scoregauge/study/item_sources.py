"""The sources of a study's items: a file, listed parameters, or a generated pool."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import scoregauge as sg
from scoregauge.core.errors import InputError, format_list
from scoregauge.model.item_models import get_item_model
from scoregauge.model.test import Test
from scoregauge.scales.metric import detect_nonstandard_metric
from scoregauge.study.config.schema import ItemsSection
from scoregauge.study.hashing import hash_value
from scoregauge.study.pools import generate_pool, tune_pool

_READING_KEYS = {"D", "model", "where", "column", "items", "sheet", "steps_file"}
_INVALID_KEYS = {
    "pool": _READING_KEYS - {"D"},
    "file": {"redraw"},
    "parameters": {"redraw", "sheet", "steps_file"},
}


@dataclass(frozen=True, eq=False)
class ItemSource:
    """An entry of `items`. `fixed_items` is None for a generated pool.

    `identity` seeds every draw of items. It depends only on the parameters or on their stated
    moments, not on labels, file names, defaults or how a number is written.
    """

    section: ItemsSection
    fixed_items: Test | None
    identity: str

    @classmethod
    def from_section(cls, section: ItemsSection, directory: Path) -> ItemSource:
        """Validate `section`, and read its items. A `file` is relative to `directory`."""
        keys = section.to_dict()
        kinds = sorted(keys.keys() & _INVALID_KEYS)
        if len(kinds) != 1:
            raise InputError(f"give exactly one of file, parameters and pool; got {len(kinds)}.")
        if invalid_keys := sorted(_INVALID_KEYS[kinds[0]] & keys.keys()):
            raise InputError(f"{format_list(invalid_keys)} does not go with {kinds[0]}.")
        drawing = ItemsSection(redraw=section.redraw, tune=section.tune, in_order=section.in_order)
        if section.pool:
            models = [get_item_model(part.model) for part in section.pool]
            if not section.D and any(m.uses_scaling_constant and not m.slope.fixed for m in models):
                raise InputError("a pool with slopes needs D: 1.702 for the normal metric, or 1.")
            drawing = drawing.model_copy(update={"pool": section.pool, "D": section.D or 1.0})
            return cls(drawing, None, hash_value([keys["pool"], drawing.D]))

        parameters = section.parameters or {}
        if len({len(values) for values in parameters.values()}) > 1:
            raise InputError("the lists under `parameters` must be equally long.")
        options = {key: value for key, value in keys.items() if key in _READING_KEYS}
        if section.steps_file:
            options["steps_file"] = directory / section.steps_file
        source = directory / section.file if section.file else pd.DataFrame(parameters)
        test = sg.read_items(source, **options)
        return cls(drawing, test, hash_value(test.table().drop(columns="item").to_dict("list")))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> ItemSource:
        test = data["items"] and Test.from_dict(data["items"])
        if data["extra"]:
            test = replace(test, extra=pd.DataFrame(data["extra"]))
        return cls(ItemsSection(**data["section"]), test, data["identity"])

    def to_dict(self) -> dict[str, Any]:
        """Return JSON data, with exact parameters."""
        test = self.fixed_items
        extra = None if test is None or test.extra is None else json.loads(test.extra.to_json())
        return {
            "section": self.section.to_dict(),
            "identity": self.identity,
            "items": None if test is None else test.to_dict(),
            "extra": extra and {name: list(cells.values()) for name, cells in extra.items()},
        }

    @cached_property
    def key(self) -> str:
        """Equal for sources that give equal results."""
        return hash_value([self.identity, self.section.to_dict(), self.item_names])

    @property
    def item_names(self) -> list[str]:
        if self.fixed_items is not None:
            return list(self.fixed_items.names)
        count = sum(part.count for part in self.section.pool or ())
        return [str(number) for number in range(1, count + 1)]

    def describe_missing_population(self) -> str | None:
        """Return why N(0, 1) may not be assumed for these items, or None if it may."""
        if (test := self.fixed_items) is None:
            return None
        if test.population is None:
            return detect_nonstandard_metric(test)
        is_standard = (test.population.mean, test.population.sd) == (0, 1)
        return None if is_standard else f"their file states a {test.population.describe()} one"

    def build_pool(self, rng: np.random.Generator) -> Test:
        section, pool = self.section, self.fixed_items
        if pool is None:
            pool = generate_pool(section.pool or (), section.D or 1.0, rng)
        return tune_pool(pool, section.tune) if section.tune else pool


def draw_form(pool: Test, item_count: int, rng: np.random.Generator | None) -> Test:
    """Return `item_count` items, in order if `rng` is None. A longer form contains a shorter one.

    A testlet's items stay together, so only the last testlet can be incomplete.
    """
    if item_count > len(pool):
        raise InputError(f"the condition needs {item_count} items, and its source has {len(pool)}.")
    if rng is None:
        return pool.select(np.arange(item_count))
    order = rng.permutation(len(pool))
    if pool.has_testlets:
        units = [pool.testlets[index] or index for index in order.tolist()]
        order = order[np.argsort(pd.factorize(pd.Series(units, dtype=object))[0], kind="stable")]
    return pool.select(order[:item_count])
