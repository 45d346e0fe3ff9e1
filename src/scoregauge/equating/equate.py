"""`equate`: conversions between two forms, their errors, and the source's raw-to-scale table."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from scoregauge.calibration.result import Calibration
from scoregauge.core.errors import (
    InputError,
    UndefinedEstimatorError,
    format_unknown_value_message,
)
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.core.tables import ResultTables
from scoregauge.equating.conversions import build_observed_score_table, build_true_score_table
from scoregauge.equating.errors import build_error_tables
from scoregauge.equating.forms import Stratum
from scoregauge.equating.reporting import build_linking_cost_table, build_raw_to_scale_table
from scoregauge.equating.sides import EquatingSides, build_calibration_sides
from scoregauge.scales.cut_scores import resolve_cuts
from scoregauge.scales.metric import resolve_metric
from scoregauge.scales.performance_levels import LevelsLike, as_levels
from scoregauge.scales.scales import ScaleLike, as_scale

METHODS = ("true_score", "observed_score")
_SOURCE_SCORE_COLUMNS = ("score", "raw_cut", "raw_cut_lower", "raw_cut_upper")


@dataclass(frozen=True)
class EquatingOptions:
    """The keywords of `scoregauge.equate` that do not select the forms."""

    cut: float | None = None
    source_weight: float = 1.0
    conversions: bool = True
    method: str = "true_score"
    scale: ScaleLike | None = None
    score_cuts: Iterable[float] = ()
    scale_cuts: Iterable[float] = ()
    levels: LevelsLike | None = None
    lowest_code: int = 0

    def __post_init__(self) -> None:
        if self.cut is not None and not math.isfinite(self.cut):
            raise InputError(f"`cut` must be finite; got {self.cut}.")
        if not 0 <= self.source_weight <= 1:
            raise InputError(f"`source_weight` must be in [0, 1]; got {self.source_weight}.")
        if self.method not in METHODS:
            message = format_unknown_value_message("method", self.method, METHODS)
            raise InputError(f"`method`: {message}")
        if self.levels is not None and self.scale is None:
            raise InputError("`levels` are ranges of the reported scale, so they need `scale`.")
        if self.has_reporting_options and not self.conversions:
            raise InputError("`scale`, `score_cuts` and `scale_cuts` need `conversions=True`.")

    @property
    def has_reporting_options(self) -> bool:
        return self.scale is not None or bool([*self.score_cuts, *self.scale_cuts])


@limit_blas_threads()
def equate_groups(
    calibration: Calibration,
    *,
    source: object,
    target: object,
    cut: float | None = None,
    conversions: bool = True,
) -> ResultTables:
    """Equate the forms that the groups `source` and `target` of one calibration took."""
    sides = build_calibration_sides(calibration, source, target)
    return equate_sides(sides, EquatingOptions(cut, conversions=conversions))


def equate_sides(sides: EquatingSides, options: EquatingOptions) -> ResultTables:
    """Return the tables of `scoregauge.equate`."""
    tables: dict[str, pd.DataFrame] = {}
    notes = list(sides.notes)
    if sides.source.examinee_count:
        cut = sides.target.population.mean if options.cut is None else options.cut
        tables |= build_error_tables(sides.source, sides.target, cut)
    if options.conversions:
        conversions = _build_conversion_tables(sides, options, notes)
        if options.method in conversions:
            tables |= _build_reporting_tables(sides, conversions[options.method], options)
        tables |= conversions
    elif not tables:
        raise InputError("`conversions=False` leaves no table, except for a single calibration.")
    if options.lowest_code:
        _convert_to_raw_scores(tables, sides, options.lowest_code)
    return ResultTables(tables, notes)


def _build_conversion_tables(
    sides: EquatingSides, options: EquatingOptions, notes: list[str]
) -> dict[str, pd.DataFrame]:
    source, target, tables = sides.source, sides.target, {}
    try:
        tables["true_score"] = build_true_score_table(source.form, target.form, source.population)
    except UndefinedEstimatorError as reason:
        if options.has_reporting_options and options.method == "true_score":
            raise InputError(
                f"There is no true-score equating: {reason}. Set `method` to observed_score."
            ) from None
        notes.append(f"True-score equating is left out: {reason}.")
    proportions = options.source_weight, 1 - options.source_weight
    strata = [
        Stratum(group.population, proportion, group.population_jacobian)
        for group, proportion in zip((source, target), proportions, strict=True)
        if proportion
    ]
    tables["observed_score"] = build_observed_score_table(source.form, target.form, strata)
    return tables


def _build_reporting_tables(
    sides: EquatingSides, conversion: pd.DataFrame, options: EquatingOptions
) -> dict[str, pd.DataFrame]:
    target, tables, scale = sides.target, {}, None
    min_raw_score = options.lowest_code * len(target.form.items)
    scale_cuts = [*options.scale_cuts]
    if options.scale is not None:
        scale = as_scale(options.scale, target.form.test.max_score, min_raw_score)
        table = tables["raw_to_scale"] = build_raw_to_scale_table(sides, conversion, scale)
        if options.levels is not None:
            levels = as_levels(options.levels)
            table["level"] = levels.classify(table["scale"])
            scale_cuts += levels.cuts

    theta_cuts = [] if options.cut is None else [options.cut]
    if not [*theta_cuts, *options.score_cuts, *scale_cuts]:
        theta_cuts = [target.population.mean]
    span = resolve_metric(target.form.items, target.population).bounds
    cuts = resolve_cuts(
        target.form.test, span, scale, theta_cuts, options.score_cuts, scale_cuts, min_raw_score
    )
    return tables | {"linking_cost": build_linking_cost_table(sides, conversion, scale, cuts)}


def _convert_to_raw_scores(
    tables: dict[str, pd.DataFrame], sides: EquatingSides, lowest_code: int
) -> None:
    """Shift every summed score in `tables` to the user's category codes."""
    source_offset, target_offset = (
        lowest_code * len(group.form.items) for group in (sides.source, sides.target)
    )
    for name, table in tables.items():
        if name == "cuts":
            table["score"] += [source_offset, target_offset]
            continue
        for column in table.columns.intersection(_SOURCE_SCORE_COLUMNS):
            table[column] += source_offset
        if "equivalent" in table:
            table["equivalent"] += target_offset
