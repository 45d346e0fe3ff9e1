"""From a config to its conditions. Every mistake is found here, before any job starts."""

import itertools
import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from scoregauge.calibration.priors import Priors
from scoregauge.core.errors import (
    InputError,
    format_list,
    format_unknown_value_message,
    prefix_errors,
)
from scoregauge.io.routing import read_routing_table
from scoregauge.model.population import as_population
from scoregauge.study.analyses import select_analysis
from scoregauge.study.analyses.calibration import select_models, validate_calibration_block
from scoregauge.study.analyses.scoring_options import (
    build_scale,
    build_test_design,
    load_estimators,
)
from scoregauge.study.config.reading import parse_config, read_document
from scoregauge.study.config.schema import FACTOR_DEFAULTS, OPTIONAL_FACTORS, Block, StudyConfig
from scoregauge.study.hashing import hash_value
from scoregauge.study.item_sources import ItemSource
from scoregauge.study.manipulations import parse_manipulation
from scoregauge.study.paths import RULE_NAMES
from scoregauge.study.replication import Condition, Replication, StudyContext
from scoregauge.study.settings import ConditionSettings
from scoregauge.study.user_code import get_file_name, hash_user_code, list_code_files

MAX_REPLICATION_COUNT = 2_000_000
MAX_CONDITION_COUNT = 200_000
RESERVED_COLUMNS = (
    *("condition", "design", "stand_in", "replication", "replications", "method", "estimator"),
    *("index", "at", "value", "error", "failure", "failures", "mean", "sd", "median", "min", "max"),
    *("mc_se", "number", "item", "parameter", "z", "limit", "agrees"),
)
_COMMON_SETTINGS = {
    *("seed", "items", "test_length", "manipulation", "true_manipulation", "population"),
    *("analysis", "custom_factors", "stopping_rule"),
}


@dataclass(frozen=True)
class Study:
    """A validated study. `document` is its config as written, with any overrides."""

    document: Mapping[str, Any]
    config: StudyConfig
    conditions: list[Condition]
    context: StudyContext
    config_path: Path | None = None

    @property
    def name(self) -> str:
        return self.config.name

    @cached_property
    def user_references(self) -> list[str]:
        return sorted({name for c in self.conditions for name in c.settings.user_references})

    def list_input_files(self) -> dict[str, Path]:
        """Return the item files, routing files and user code, by their names from the config."""
        config, directory = self.config, self.context.directory
        names: list[object] = [section.file for section in config.items.values()]
        names += [section.steps_file for section in config.items.values()]
        names += [section.routing for section in config.test_designs.values()]
        files = {name: directory / name for name in names if isinstance(name, str)}
        for reference in self.user_references:
            name = Path(get_file_name(reference))
            for path in list_code_files(directory / name):
                relative_path = os.path.relpath(path, (directory / name).parent)
                files[(name.parent / relative_path).as_posix()] = path
        return files


def load_study(path: Path, overrides: Mapping[str, Any] | None = None) -> Study:
    """Read and validate the config `path`. `overrides` replace its top-level keys."""
    document = {**read_document(path), **(overrides or {})}
    with prefix_errors(path):
        return build_study(document, path.resolve().parent, path.resolve())


def build_study(document: Mapping[str, Any], directory: Path, path: Path | None = None) -> Study:
    """Cross each block of factors. Files are named relative to `directory`."""
    config = parse_config(dict(document))
    if config.name in RULE_NAMES:
        raise InputError(f"name: '{config.name}' is a rule of the workflow. Choose another.")
    builder = _ConditionBuilder(config, directory)
    conditions: dict[str, Condition] = {}
    for number, block in enumerate(config.factors):
        for condition in builder.build_conditions(block, number):
            first = conditions.setdefault(repr(condition.labels), condition)
            if (first.key, first.replications) != (condition.key, condition.replications):
                raise InputError(
                    "factors: two list entries hold the same condition. Give each a `design` name."
                )
    _validate_figures(config, next(iter(conditions.values())).labels)
    return Study(document, config, list(conditions.values()), builder.context, path)


def _validate_figures(config: StudyConfig, labels: Mapping[str, Any]) -> None:
    valid_names = [*labels, "estimator", "at"]
    for number, figure in enumerate(config.figures):
        for name in filter(None, [figure.x, figure.lines, figure.panels, *figure.where]):
            if name not in valid_names:
                message = format_unknown_value_message("factor", name, valid_names)
                raise InputError(f"figures.{number}: {message}")


def _cross_levels(levels: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """Return every combination of one level of each factor."""
    return [dict(zip(levels, each, strict=True)) for each in itertools.product(*levels.values())]


def _format_label(level: Any) -> Any:
    is_sequence = isinstance(level, list | tuple)
    return " ".join(f"{value:g}" for value in level) if is_sequence else level


class _ConditionBuilder:
    """Resolves the labels of a config, and builds and validates each block's conditions."""

    def __init__(self, config: StudyConfig, directory: Path) -> None:
        self.config = config
        self.sources = {}
        for label, section in config.items.items():
            with prefix_errors(f"items.{label}"):
                self.sources[label] = ItemSource.from_section(section, directory)
        self.context = StudyContext({s.key: s for s in self.sources.values()}, directory)
        self.named_levels = self._resolve_named_levels()
        used_names = {name for block in config.factors for name in block.model_fields_set}
        self.unused_factors = set(OPTIONAL_FACTORS) - used_names
        self.custom_names = list(dict.fromkeys(n for b in config.factors for n in b.custom_factors))
        for name in set(self.custom_names) & {*Block.model_fields, *RESERVED_COLUMNS}:
            raise InputError(f"custom_factors: '{name}' is a built-in column. Choose another name.")
        self.replication_count = self.condition_count = 0
        self._validated_keys: set[str] = set()
        self._code_hashes: dict[str, list[str]] = {}

    def _resolve_named_levels(self) -> dict[str, dict[Any, Any]]:
        """Return, for each factor whose levels are labels, what each label stands for."""
        config = self.config
        named = {
            key: {label: section.to_dict() for label, section in getattr(config, key).items()}
            for key in ("populations", "scales", "test_designs")
        }
        named["item_priors"] = dict(config.item_priors)
        for keys in named["test_designs"].values():
            if isinstance(keys.get("routing"), str):
                keys["routing"] = _read_routing_rows(self.context.directory / keys["routing"])
        for key, validate in (
            ("populations", as_population),
            ("scales", build_scale),
            ("test_designs", build_test_design),
            ("item_priors", Priors.from_specification),
        ):
            for label, keys in named[key].items():
                with prefix_errors(f"{key}.{label}"):
                    validate(keys)
        populations: dict[str, Any] = {"standard": {}} | named["populations"]
        return {
            "items": {label: source.key for label, source in self.sources.items()} or {None: None},
            "population": populations,
            "prior": {"population": None} | populations,
            "second_population": {"population": None} | populations,
            "item_priors": {"none": "none", "weak": "weak"} | named["item_priors"],
            "scale": {"none": None} | named["scales"],
            "test_design": {"fixed": None} | named["test_designs"],
        }

    def _resolve_level(self, factor: str, level: Any) -> Any:
        if factor.endswith("manipulation"):
            parse_manipulation(level)
        if factor not in self.named_levels:
            return list(level) if isinstance(level, tuple) else level
        if level not in self.named_levels[factor]:
            labels = filter(None, self.named_levels[factor])
            raise InputError(format_unknown_value_message("level", level, labels))
        return self.named_levels[factor][level]

    def _resolve_block_settings(self, block: Block) -> dict[str, Any]:
        rule, names = block.replications, None
        if rule.min > rule.max or (rule.min < rule.max and not (rule.index and rule.mc_se)):
            raise InputError(
                "factors.replications needs min ≤ max, an index and an mc_se; got "
                f"{rule.to_dict()}."
            )
        if block.estimators:
            names = [name.strip() for entry in block.estimators for name in entry.split(",")]
            with prefix_errors("factors.estimators"):
                load_estimators(names, self.context.directory)
        with prefix_errors("factors"):
            validate_calibration_block(block.model_fields_set)
        return {
            "seed": self.config.seed,
            "estimators": names,
            "monte_carlo": block.monte_carlo,
            "tolerance": block.tolerance,
            "curves": block.curves and list(block.curves),
            "stopping_rule": rule.to_dict() if rule.min < rule.max else None,
        }

    def _validate_size(self, condition_count: int, replication_count: int) -> None:
        self.condition_count += condition_count
        self.replication_count += condition_count * replication_count
        for count, limit, unit in (
            (self.replication_count, MAX_REPLICATION_COUNT, "replications"),
            (self.condition_count, MAX_CONDITION_COUNT, "conditions"),
        ):
            if count > limit:
                raise InputError(f"factors: a study may have {limit:,} {unit}; got {count:,}.")

    def build_conditions(self, block: Block, number: int) -> Iterator[Condition]:
        levels = {}
        for factor in FACTOR_DEFAULTS:
            with prefix_errors(f"factors.{factor}"):
                levels[factor] = [
                    (_format_label(level), self._resolve_level(factor, level))
                    for level in getattr(block, factor) or self.named_levels[factor]
                ]
        if "population" not in block.model_fields_set:
            self._validate_default_population([label for label, _ in levels["items"] if label])
        block_settings = self._resolve_block_settings(block)
        level_counts = map(len, [*levels.values(), *block.custom_factors.values()])
        self._validate_size(math.prod(level_counts), block.replications.max)

        for combination, custom_levels in itertools.product(
            _cross_levels(levels), _cross_levels(block.custom_factors)
        ):
            values = {name: value for name, (_, value) in combination.items()}
            settings = ConditionSettings(**values, **block_settings, custom_factors=custom_levels)
            labels: dict[str, Any] = {"design": block.design}
            labels |= {
                n: label for n, (label, _) in combination.items() if n not in self.unused_factors
            }
            labels |= {name: custom_levels.get(name) for name in self.custom_names}
            items = self.config.items.get(labels["items"])
            labels["stand_in"] = items is not None and items.stand_in
            try:
                yield self._build_condition(settings, labels, block.replications.max, number)
            except InputError as error:
                description = format_list(
                    f"{name} {label}"
                    for name, label in labels.items()
                    if label != FACTOR_DEFAULTS.get(name, label)
                )
                raise InputError(f"factors ({description}): {error}") from None

    def _validate_default_population(self, labels: list[str]) -> None:
        for label in labels:
            if reason := self.sources[label].describe_missing_population():
                raise InputError(
                    f"factors.population is required for the items '{label}', because {reason}. "
                    "Name an entry of `populations`, or `standard` for N(0, 1)."
                )

    def _build_condition(
        self, settings: ConditionSettings, labels: dict[str, Any], replications: int, block: int
    ) -> Condition:
        for name in set(map(get_file_name, settings.user_references)) - self._code_hashes.keys():
            self._code_hashes[name] = hash_user_code(self.context.directory / name)
        code_hashes = [self._code_hashes[get_file_name(r)] for r in settings.user_references]
        changed_settings = settings.to_dict()
        key = hash_value(changed_settings)
        # A user's analysis can read the labels, and the type of a custom level.
        cache_key = hash_value([key, code_hashes, repr(labels)]) if code_hashes else key
        condition = Condition(key, cache_key, settings, labels, replications, block)

        analysis = select_analysis(settings, self.context.directory)
        if unused_names := sorted(changed_settings.keys() - _COMMON_SETTINGS - analysis.options):
            is_link = {"anchor", "linking_size", "second_population"} & set(unused_names)
            raise InputError(
                f"{format_list(unused_names)} has no effect on this analysis. "
                + ("Add a link." if is_link else "Move it to a list entry of its own.")
            )
        validation_key = repr(changed_settings | {"custom_factors": None})
        if validation_key not in self._validated_keys:
            self._validated_keys.add(validation_key)
            replication = Replication(condition, 1, self.context)
            analysis.validate_condition(replication)
            if settings.calibration_model and settings.items:
                select_models(replication)
        return condition


def _read_routing_rows(path: Path) -> list[dict[str, Any]]:
    return json.loads(read_routing_table(path).to_json(orient="records", double_precision=15))
