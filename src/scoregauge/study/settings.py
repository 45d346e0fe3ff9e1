"""The settings of one condition, in which every label is replaced by what it stands for."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property
from typing import Any

from scoregauge.model.population import Population, as_population
from scoregauge.study.hashing import hash_value
from scoregauge.study.manipulations import ParameterManipulation, parse_manipulation
from scoregauge.study.user_code import is_user_reference

_SAMPLE_FACTORS = (
    *("test_length", "manipulation", "population", "calibration_size"),
    *("link", "anchor", "linking_size", "second_population"),
)
_CALIBRATION_FACTORS = (
    *(*_SAMPLE_FACTORS, "items", "true_manipulation", "scoring_manipulation", "analysis"),
    *("calibration_model", "item_priors", "information"),
)
# The factors that each random stream depends on. Conditions that agree on them share its draws.
# Changing this table changes the results of every study.
_STREAM_FACTORS = {
    "pool": (),
    "form": (),
    "manipulation": ("manipulation",),
    "true_manipulation": ("true_manipulation",),
    "scoring_manipulation": ("scoring_manipulation",),
    "sample": _SAMPLE_FACTORS,
    "monte_carlo": ("test_length", "manipulation", "true_manipulation", "population"),
}


@dataclass(frozen=True)
class ConditionSettings:
    """JSON values under the config's keys. `items` is an `ItemSource.key`.

    `stopping_rule` is the block's `replications`, if their number is not fixed.
    """

    seed: int
    items: str | None = None
    test_length: int | None = None
    manipulation: str = "none"
    true_manipulation: str = "none"
    scoring_manipulation: str = "none"
    population: dict[str, Any] = field(default_factory=dict)
    prior: dict[str, Any] | None = None
    bounds: list[float] | None = None
    cuts: list[float] | None = None
    score_cuts: list[float] | None = None
    calibration_size: int | None = None
    item_priors: str | dict[str, list[float]] = "none"
    link: str = "none"
    anchor: int | None = None
    linking_size: int | None = None
    second_population: dict[str, Any] | None = None
    calibration_model: str | None = None
    information: str = "observed"
    scale: dict[str, Any] | None = None
    scale_cuts: list[float] | None = None
    test_design: dict[str, Any] | None = None
    analysis: str = "accuracy"
    custom_factors: dict[str, Any] = field(default_factory=dict)
    estimators: list[str] | None = None
    monte_carlo: int | None = None
    tolerance: float = 0.001
    curves: list[Any] | None = None
    stopping_rule: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults."""
        values = {name: getattr(self, name) for name in _DEFAULTS}
        return {name: value for name, value in values.items() if value != _DEFAULTS[name]}

    def hash_factors(self, names: tuple[str, ...], *context: object) -> str:
        """Return a hash of the factors `names`. A default, or a factor added later, is omitted."""
        values = {name: value for name, value in self.to_dict().items() if name in names}
        for name in values:
            if name.endswith("manipulation"):
                values[name] = parse_manipulation(values[name])
        return hash_value([*context, values])

    def compute_stream_id(self, stream: str, items_identity: str) -> int:
        return int(self.hash_factors(_STREAM_FACTORS[stream], stream, items_identity), 16)

    @cached_property
    def calibration_key(self) -> str:
        """Equal for conditions that fit one model to one sample, and can share the calibration."""
        return self.hash_factors(_CALIBRATION_FACTORS)

    @cached_property
    def examinee_population(self) -> Population:
        return as_population(self.population)

    @cached_property
    def user_references(self) -> list[str]:
        """The FILE.py:NAME references among the analysis and the estimators."""
        return list(filter(is_user_reference, [self.analysis, *(self.estimators or ())]))

    @property
    def true_changes(self) -> tuple[ParameterManipulation, ...]:
        return parse_manipulation(self.manipulation) + parse_manipulation(self.true_manipulation)

    @property
    def item_count(self) -> int | None:
        """The number of items that a replication draws, or None for all."""
        if self.link == "none" or not self.test_length:
            return self.test_length
        return 2 * self.test_length - (self.anchor or 0) * (self.link == "common_items")


_DEFAULTS = {
    each.name: each.default if each.default_factory is MISSING else each.default_factory()
    for each in fields(ConditionSettings)
}
