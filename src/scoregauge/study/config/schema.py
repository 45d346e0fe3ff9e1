"""The keys of a study's config. docs/studies.md explains each."""

from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt

from scoregauge.replications import LAYOUT_PACKAGES

Level = TypeVar("Level")


def _wrap_level(value: Any) -> Any:
    return value if isinstance(value, list) and value else [value]


def _wrap_cuts(value: Any) -> Any:
    return None if value in (None, []) else _wrap_level(value)


def _wrap_pair(value: Any) -> Any:
    is_one_pair = isinstance(value, list) and value and isinstance(value[0], int | float)
    return [value] if is_one_pair else _wrap_level(value)


def _wrap_fixed_count(value: Any) -> Any:
    return value if isinstance(value, dict) else {"min": value, "max": value}


class _AcceptsSingleValue:
    """Makes the JSON schema of a list admit one element in its place, as `_wrap_level` does."""

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> dict[str, Any]:
        schema = handler(core_schema)
        return {"anyOf": [schema, schema.get("items", {})]}


Number: TypeAlias = Annotated[float, Field(strict=True)]
Positive: TypeAlias = Annotated[Number, Field(gt=0)]
Proportion: TypeAlias = Annotated[Number, Field(gt=0, lt=1)]
Count: TypeAlias = Annotated[StrictInt, Field(ge=1, le=100_000_000)]
Grid: TypeAlias = tuple[Number, Number, Annotated[StrictInt, Field(ge=2, le=2001)]]
Name: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,60}$")]
Levels: TypeAlias = Annotated[list[Level], BeforeValidator(_wrap_level), _AcceptsSingleValue()]
"""A factor is one level or a list of levels."""
Cuts: TypeAlias = Annotated[list[Number] | None, BeforeValidator(_wrap_cuts), _AcceptsSingleValue()]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    def to_dict(self) -> dict[str, Any]:
        """Return the keys that differ from their defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)


class Moments(Section):
    mean: Number
    sd: Annotated[Number, Field(ge=0)] = 0.0


class PoolPart(Section):
    model: str
    count: Annotated[Count, Field(le=20_000)]
    categories: Annotated[StrictInt, Field(ge=2, le=101)] = 2
    step_gap: Number = 0.8
    a: Moments = Moments(mean=1)
    b: Moments = Moments(mean=0, sd=1)
    c: Moments | None = None
    u: Moments | None = None
    testlet_size: Count | None = None
    testlet_variance: Annotated[Number, Field(ge=0)] | None = None
    module: str | None = None


class Tuning(Section):
    mean_share: Proportion
    reliability: Proportion


class ItemsSection(Section):
    file: str | None = None
    where: dict[str, Any] | None = None
    column: dict[str, Any] | None = None
    items: Levels[str] | None = None
    sheet: str | None = None
    steps_file: str | None = None
    model: str | None = None
    D: Positive | None = None
    parameters: dict[str, list[Any]] | None = None
    pool: Annotated[list[PoolPart], Field(min_length=1)] | None = None
    redraw: bool = False
    tune: Tuning | None = None
    in_order: bool = False
    stand_in: bool = False


class PopulationSection(Section):
    mean: Number = 0.0
    sd: Positive = 1.0
    skewness: Number | None = None
    grid: Grid | None = None
    nodes: list[Number] | None = None
    weights: list[Number] | None = None
    means: list[Number] | None = None
    sds: list[Number] | None = None


class ScaleSection(Section):
    """Linear in theta, or piecewise linear through the knots `theta` and `values`."""

    slope: Number | None = None
    intercept: Number | None = None
    theta: list[Number] | None = None
    values: list[Number] | None = None
    lowest: Number | None = None
    highest: Number | None = None
    step: Annotated[Number, Field(ge=0)] | None = None


class TestDesignSection(Section):
    """Exactly one of `adaptive` (the keywords of `Adaptive`), `routing` and `booklets`."""

    adaptive: dict[str, Any] | None = None
    routing: str | list[dict[str, Any]] | None = None
    route_by: str | None = None
    booklets: dict[str, list[str]] | None = None


class ReplicationRule(Section):
    """From `min` replications, add more until the Monte Carlo SE of `index` is `mc_se`."""

    min: Annotated[Count, Field(le=2_000_000)]
    max: Annotated[Count, Field(le=2_000_000)]
    index: str | None = None
    mc_se: Positive | None = None


class Block(Section):
    """Factors, which are crossed, followed by the settings of all their conditions."""

    design: str = "main"
    items: Levels[str] | None = None
    test_length: Levels[Count | None] = [None]
    manipulation: Levels[str] = ["none"]
    true_manipulation: Levels[str] = ["none"]
    scoring_manipulation: Levels[str] = ["none"]
    population: Levels[str] = ["standard"]
    prior: Levels[str] = ["population"]
    bounds: Annotated[
        list[tuple[Number, Number] | None], BeforeValidator(_wrap_pair), _AcceptsSingleValue()
    ] = [None]
    cuts: Levels[Cuts] = [None]
    score_cuts: Levels[Cuts] = [None]
    calibration_size: Levels[Count | None] = [None]
    item_priors: Levels[str] = ["none"]
    link: Levels[Literal["none", "common_items", "common_examinees"]] = ["none"]
    anchor: Levels[Count | None] = [None]
    linking_size: Levels[Count | None] = [None]
    second_population: Levels[str] = ["population"]
    calibration_model: Levels[str | None] = [None]
    information: Levels[Literal["observed", "cross-product"]] = ["observed"]
    scale: Levels[str] = ["none"]
    scale_cuts: Levels[Cuts] = [None]
    test_design: Levels[str] = ["fixed"]
    analysis: Levels[str] = ["accuracy"]
    custom_factors: dict[str, Levels[Any]] = {}

    estimators: Levels[str] | None = None
    replications: Annotated[
        ReplicationRule,
        BeforeValidator(_wrap_fixed_count, json_schema_input_type=int | ReplicationRule),
    ] = ReplicationRule(min=1, max=1)
    monte_carlo: Annotated[Count, Field(ge=1000, le=10_000_000)] | None = None
    tolerance: Proportion = 0.001
    curves: Grid | None = None


class FigureSection(Section):
    """`x`, `lines` and `panels` are factors or `estimator`; `x` may also be `at`."""

    outcome: str
    x: str
    name: Name | None = None
    lines: str | None = None
    panels: str | None = None
    where: dict[str, Levels[Any]] = {}
    statistic: Literal["mean", "sd", "median", "min", "max"] = "mean"
    y_limits: tuple[Number, Number] | None = None


class StudyConfig(Section):
    """A scoregauge study."""

    name: Name
    seed: Annotated[StrictInt, Field(ge=0)]
    title: str | None = None
    notes: list[str] = []
    layout: Literal[*LAYOUT_PACKAGES] | None = None  # type: ignore[valid-type]
    batch_seconds: Positive = 40.0
    batch_size: Count | None = None
    items: dict[str, ItemsSection] = {}
    populations: dict[str, PopulationSection] = {}
    item_priors: dict[str, dict[str, tuple[Number, Number]]] = {}
    scales: dict[str, ScaleSection] = {}
    test_designs: dict[str, TestDesignSection] = {}
    factors: Levels[Block] = [Block()]
    figures: list[FigureSection] = []


_BLOCK_KEYS = list(Block.model_fields)
FACTOR_DEFAULTS: dict[str, Any] = {
    name: (Block.model_fields[name].default or [None])[0]
    for name in _BLOCK_KEYS[1 : _BLOCK_KEYS.index("custom_factors")]
}
"""The default level of each built-in factor."""
OPTIONAL_FACTORS = tuple(list(FACTOR_DEFAULTS)[_BLOCK_KEYS.index("calibration_model") - 1 :])
"""These are columns of the results only in a study that sets them."""
