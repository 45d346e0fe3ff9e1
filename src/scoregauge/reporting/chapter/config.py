"""The chapter's config. A form inherits settings from its test, and a test from `defaults`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, ValidationInfo

from scoregauge.core.errors import InputError, format_list, format_unknown_value_message

MAX_FORM_COUNT = 500
EXAMPLE_ITEMS = Path("example")
_Element = TypeVar("_Element")
# Setting one key of a group discards the inherited values of the others.
_ALTERNATIVE_KEYS = (
    ("scale", "linear_scale"),
    ("population", "histogram"),
    ("design", "booklets", "routing", "adaptive"),
)
ADAPTIVE_KEYS = (
    *("stop_se", "stop_se_change", "stop_cuts", "stop_confidence", "selection", "start_theta"),
    *("content", "content_targets", "randomesque", "max_exposure", "exposure_parameters"),
)
_MERGED_KEYS = ("where", "responses_where")


def _resolve_path(path: Path, info: ValidationInfo) -> Path:
    resolved_path = (info.context or {})["directory"] / path.expanduser()
    return path if path == EXAMPLE_ITEMS and not resolved_path.exists() else resolved_path


def _wrap_scalar(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


ConfigPath = Annotated[Path, AfterValidator(_resolve_path)]
OneOrMore = Annotated[list[_Element], BeforeValidator(_wrap_scalar)]
Pair = tuple[FiniteFloat, FiniteFloat]
Name = Annotated[str, Field(min_length=1)]
Levels = dict[Name, FiniteFloat | None]


class ConfigModel(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class FormSettings(ConfigModel):
    """The keys of `defaults`, of a test and of a form. docs/report.md describes them."""

    items: ConfigPath | None = None
    D: FiniteFloat | None = None
    model: str | None = None
    sheet: str | None = None
    where: dict[str, str | list[str]] | None = None
    column: dict[str, str] | None = None
    item_names: OneOrMore[str] | None = None
    steps_file: ConfigPath | None = None
    group: str | None = None
    true_items: ConfigPath | None = None

    design: Literal["fixed_form", "booklets"] | None = None
    booklets: str | None = None
    routing: ConfigPath | None = None
    route_by: str | None = None
    adaptive: tuple[int, int] | None = None
    stop_se: FiniteFloat | None = None
    stop_se_change: FiniteFloat | None = None
    stop_cuts: OneOrMore[FiniteFloat] | None = None
    stop_confidence: FiniteFloat | None = None
    selection: str | None = None
    start_theta: FiniteFloat | None = None
    content: str | None = None
    content_targets: dict[str, FiniteFloat] | None = None
    randomesque: int | None = None
    max_exposure: FiniteFloat | None = None
    exposure_parameters: str | None = None

    responses: ConfigPath | None = None
    responses_where: dict[str, OneOrMore[str]] | None = None
    responses_sheet: str | None = None
    missing: OneOrMore[str] | None = None
    lowest_code: int | None = None
    blanks_as_wrong: bool | None = None
    long: tuple[str, str, str] | None = None
    response_start: int | None = None
    key: ConfigPath | None = None
    case_weights: str | None = None

    population: Pair | None = None
    histogram: ConfigPath | None = None
    population_shape: Literal["normal", "histogram"] | None = None
    prior: Pair | None = None
    bounds: Pair | None = None

    estimator: str | None = None
    scale: ConfigPath | None = None
    linear_scale: Pair | None = None
    scale_limits: Pair | None = None
    scale_step: FiniteFloat | None = None
    levels: Levels | None = None

    subgroups: OneOrMore[str] | None = None
    subgroup_populations: dict[Name, Pair] | None = None
    min_subgroup_size: int = Field(default=50, ge=10)
    subscores: str | None = None
    tolerance: float = 0.001

    def select_keywords(self, *keys: str) -> dict[str, Any]:
        """Return those of `keys` that have a value."""
        return {key: value for key in keys if (value := getattr(self, key)) is not None}

    def inherit_from(self, parent: FormSettings) -> FormSettings:
        """Return `parent` overridden by the keys that are set here, even if set to null."""
        overrides = {key: getattr(self, key) for key in FormSettings.model_fields}
        overrides = {key: overrides[key] for key in overrides if key in self.model_fields_set}
        for keys in _ALTERNATIVE_KEYS:
            if any(overrides.get(key) for key in keys):
                overrides = dict.fromkeys(keys) | overrides
        for key in _MERGED_KEYS:
            if overrides.get(key):
                overrides[key] = (getattr(parent, key) or {}) | overrides[key]
        return parent.model_copy(update=overrides)

    def validate_combination(self) -> None:
        """Raise if a required key is absent, or a key would have no effect."""
        if self.items is None:
            raise InputError("`items` is required: an item table or a calibration directory.")
        for keys in _ALTERNATIVE_KEYS:
            if len(used_keys := list(self.select_keywords(*keys))) > 1:
                raise InputError(f"Give `{used_keys[0]}` or `{used_keys[1]}`, not both.")
        requirements = {
            "subgroups": ["responses"],
            "responses_where": ["responses"],
            "population_shape": ["responses"],
            "route_by": ["routing"],
            **{key: ["adaptive"] for key in ADAPTIVE_KEYS},
            "scale_limits": ["scale", "linear_scale"],
            "scale_step": ["scale", "linear_scale"],
        }
        for key, required_keys in requirements.items():
            if self.select_keywords(key) and not self.select_keywords(*required_keys):
                alternatives = " or ".join(f"`{name}`" for name in required_keys)
                raise InputError(
                    f"`{key}` has no effect without {alternatives}. Add that, or set `{key}` to "
                    "null for this form."
                )


class FormConfig(FormSettings):
    name: Name


class TestConfig(FormSettings):
    name: Name
    forms: list[FormConfig] = []


class CompositeConfig(ConfigModel):
    """A weighted total of the reported scores of forms, which `weights` names by label."""

    name: Name
    weights: dict[Name, FiniteFloat] = Field(min_length=2)
    correlations: FiniteFloat | list[list[FiniteFloat]] | None = None
    id: str | None = None
    intercept: FiniteFloat = 0.0
    step: FiniteFloat = 0.0
    levels: Levels | None = None


class ChapterConfig(ConfigModel):
    title: Name = "Reliability and classification accuracy"
    chapter: str | None = None
    introduction: OneOrMore[str] = []
    defaults: FormSettings = FormSettings()
    tests: list[TestConfig] = Field(min_length=1, max_length=MAX_FORM_COUNT)
    composites: list[CompositeConfig] = []

    def resolve_forms(self) -> dict[str, FormSettings]:
        """Return each form's settings by its label: "TEST, FORM", or the name of a lone test."""
        forms = []
        for test in self.tests:
            settings = test.inherit_from(self.defaults)
            forms += [
                (f"{test.name}, {form.name}", form.inherit_from(settings)) for form in test.forms
            ] or [(test.name, settings)]
        if len(forms) > MAX_FORM_COUNT:
            raise InputError(f"`tests` may have {MAX_FORM_COUNT} forms; got {len(forms):,}.")
        names = [label for label, _ in forms] + [composite.name for composite in self.composites]
        if duplicates := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"Each `name` must be unique; got {duplicates[0]!r} more than once.")
        return dict(forms)


def parse_chapter_config(values: object, directory: Path) -> ChapterConfig:
    """Validate `values`, with paths relative to `directory`."""
    try:
        return ChapterConfig.model_validate(values, context={"directory": directory})
    except pydantic.ValidationError as error:
        messages = dict.fromkeys(map(_format_error, error.errors(include_url=False)))
        raise InputError(format_list(messages, 5).replace("., ", ". ")) from None


def _format_error(error: Mapping[str, Any]) -> str:
    # Pydantic adds the name of a union's member, such as "list[float]", to the location.
    location = [part for part in error["loc"] if "[" not in str(part) and part != "float"]
    path = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    if error["type"] == "extra_forbidden":
        models: dict[object, type[ConfigModel]] = {
            "defaults": FormSettings,
            "tests": FormConfig if "forms" in location[:-1] else TestConfig,
            "composites": CompositeConfig,
        }
        model = models.get(location[0], ChapterConfig)
        message = format_unknown_value_message("key", location[-1], model.model_fields)
        return f"{path[1:]}: {message.partition(' Choose from')[0]}"
    value = error["input"]
    received = f"; got {value!r}" if isinstance(value, str | int | float) else ""
    is_mapping_expected = error["type"] == "model_type"
    message = "Input should be a mapping of keys to values" if is_mapping_expected else error["msg"]
    return f"{path[1:] or 'The config'}: {message}{received}."
