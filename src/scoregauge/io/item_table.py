"""Conversion of an item table's rows to a `Test`. Nothing that affects the result is guessed."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError, format_list, prefix_errors
from scoregauge.core.selection import select_names
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.io import item_parameters, item_placeholders
from scoregauge.io.item_columns import ColumnAssignment
from scoregauge.io.item_headings import list_shape_parameter_names
from scoregauge.io.item_parameters import find_filled_rows
from scoregauge.io.item_rows import RawItemTable
from scoregauge.io.tabular import BLANKS, Rows, parse_number
from scoregauge.model.item_models import ITEM_MODELS, ItemModel, get_item_model
from scoregauge.model.population import Normal
from scoregauge.model.test import MAX_ITEM_COUNT, Test

_CANONICAL_HEADINGS = {"item", "model", "D", "a", "a_specific", "testlet_variance"}


@dataclass(frozen=True)
class ItemTableOptions:
    """The arguments of `read_items` that apply to a table. `user_roles` is by heading."""

    D: float | None = None
    model: str | ItemModel | None = None
    where: Mapping[str, object] = field(default_factory=dict)
    items: str | Sequence[str] | None = None
    user_roles: Mapping[str, str] = field(default_factory=dict)


def _parse_model(text: str | ItemModel) -> ItemModel | None:
    if isinstance(text, ItemModel):
        return text
    if text.strip().lower() in BLANKS:
        return None
    with suppress(InputError):
        return get_item_model(re.sub(r"[\W_]", "", text.lower()))
    return get_item_model(text[:60])


def _parse_model_column(table: RawItemTable, names: list[str]) -> list[ItemModel | None]:
    cells = table.get_cells(table.roles["model"]) if "model" in table.roles else [""] * len(names)
    by_cell: dict[str, ItemModel | None] = {}
    for name, cell in zip(names, cells, strict=True):
        if cell not in by_cell:
            with prefix_errors(f"item {name}"):
                by_cell[cell] = _parse_model(cell)
    return [by_cell[cell] for cell in cells]


def _apply_model_option(
    table: RawItemTable, models: list[ItemModel | None], model: str | ItemModel | None
) -> list[ItemModel | None]:
    """Return each item's model: that of its cell, or else the `model` that fits its columns."""
    series = [table.parse_series(role) for role in ("b", "step", "d", "tau", "intercept")]
    has_steps = find_filled_rows(np.column_stack(series))
    for text in model.split(",") if isinstance(model, str) else filter(None, [model]):
        with prefix_errors("`model`"):
            option = _parse_model(text)
        if option is None:
            continue
        fits = has_steps != option.is_dichotomous
        if not fits.any() and not all(models) and "," not in str(model):
            kind = "one difficulty b" if option.is_dichotomous else "steps such as b1, b2"
            raise InputError(
                f"`model` is {option.name}, which takes {kind}, but no item has that. Leave it "
                "out, or state the columns' roles with `column`."
            )
        own_names = {own.name if own else "" for own, fit in zip(models, fits, strict=True) if fit}
        if own_names and own_names.isdisjoint({"", option.name}) and "," not in str(model):
            raise InputError(
                f"`model` is {option.name}, but the table gives its items the model "
                f"{format_list(sorted(own_names))}. Leave out `model`, or edit the table."
            )
        models = [own or (option if fit else None) for own, fit in zip(models, fits, strict=True)]
    return models


class _ItemTableParser:
    """Builds the canonical table from a raw table whose columns have their roles."""

    def __init__(self, columns: ColumnAssignment, names: list[str], options: ItemTableOptions):
        self.columns, self.table, self.names, self.options = columns, columns.table, names, options
        table = self.table
        self.cell_models = _parse_model_column(table, names)
        is_dichotomous = [bool(model and model.is_dichotomous) for model in self.cell_models]
        item_placeholders.remove_zero_padding(table, np.array(is_dichotomous))
        item_placeholders.find_missing_value_codes(table)
        self.slopes = table.parse_role("a", "a#1")
        self.locations, self.has_intercepts = item_parameters.parse_locations(table)
        self.step_counts = (~np.isnan(self.locations)).sum(axis=1)
        self.coefficients = item_parameters.parse_scoring_coefficients(table)
        self.shapes = {
            name: table.parse_role(name) for name in sorted(list_shape_parameter_names())
        }

    def build_canonical_table(self) -> pd.DataFrame:
        table = self.table
        stated_models = _apply_model_option(table, self.cell_models, self.options.model)
        # One step under a polytomous model suggests that the others are in unread columns.
        is_uncertain = [
            model is None or (not model.is_dichotomous and step_count < 2)
            for model, step_count in zip(stated_models, self.step_counts, strict=True)
        ]
        self.columns.validate_inferred_models(np.array(is_uncertain))
        lacks_steps = (self.step_counts == 1) & (item_placeholders.parse_max_scores(table) > 1)
        message = (
            "its maximum score is above 1, but it has one difficulty; add its steps, or state a "
            "dichotomous `model` if that column holds weights"
        )
        table.row_errors.append((lacks_steps & is_uncertain, message))
        models = self._infer_models(stated_models)
        self._apply_rating_scale_shifts(models)
        self._find_errors(models)
        intercepts = np.where(self.has_intercepts[:, None], self.locations, np.nan)
        difficulties = np.where(self.has_intercepts[:, None], np.nan, self.locations)
        is_nominal = _get_flags(models, "has_redundant_slope")
        coefficients = np.where(is_nominal[:, None], self.coefficients, np.nan)
        return pd.DataFrame(
            {
                "item": self.names,
                "model": models,
                "D": self._parse_scaling_constants(models),
                "a": self.slopes,
                **{f"b{k + 1}": values for k, values in enumerate(difficulties.T)},
                **{f"intercept{k + 1}": values for k, values in enumerate(intercepts.T)},
                **{f"ak{k + 1}": v for k, v in enumerate(coefficients.T) if not np.isnan(v).all()},
                **self.shapes,
                **item_parameters.parse_testlet_columns(table, self.slopes),
            }
        )

    def _infer_models(self, stated_models: list[ItemModel | None]) -> list[ItemModel]:
        """Complete the models from the filled cells and from each program's conventions."""
        table = self.table
        # R mirt writes Rasch items with slope 1, and PCM items as GPCM items with slope 1.
        is_from_r = "a#1" in table.roles or (table.header[0] == "" and table.has_role("u"))
        has_unit_slopes = is_from_r and (self.slopes == 1).all() and self.options.D in (None, 1)
        is_rasch = has_unit_slopes or not table.has_role("a")
        partial_credit = "pcm" if is_rasch else "gpcm"

        has_coefficients = find_filled_rows(self.coefficients)
        ordinal_coefficients = 1 + np.arange(self.coefficients.shape[1])
        is_nominal = (np.abs(self.coefficients - ordinal_coefficients) > 1e-9).any(axis=1)
        has_thresholds = find_filled_rows(table.parse_series("tau"))
        is_andrich = has_thresholds & (is_rasch or self.columns.is_logistic_metric)
        is_andrich |= item_parameters.has_rasch_measure(table) & (self.step_counts > 1)
        has_mirt_intercepts = self.has_intercepts & find_filled_rows(table.parse_series("d"))
        rules = [
            (is_nominal, "nominal"),
            (has_coefficients | is_andrich, partial_credit),
            (has_mirt_intercepts, "grm"),
            (self.step_counts > 1, ""),
            (self.shapes["u"] < 1, "4pl"),
            (np.abs(self.shapes["c"]) > 0, "3pl"),
        ]
        conditions, choices = zip(*rules, strict=True)
        inferred = np.select(conditions, choices, "rasch" if is_rasch else "2pl")
        is_unstated = np.array([model is None for model in stated_models])
        if (is_unknown := is_unstated & (inferred == "")).any():
            raise InputError(
                f"item {format_list(np.array(self.names)[is_unknown], 5)} has steps but no model. "
                "Pass `model` (grm, gpcm, pcm, rsm or sequential), or add a column model."
            )
        if (is_unstated & (inferred == "grm")).any():
            table.notes.append(
                "Items with d1, d2, … were read as graded (grm). R mirt writes sequential items "
                "in the same columns; for those, pass `model='sequential'`."
            )
        models = [
            model or ITEM_MODELS[name] for model, name in zip(stated_models, inferred, strict=True)
        ]
        if table.has_role("ak"):
            self._validate_coefficients(models, has_coefficients, is_nominal, has_mirt_intercepts)
        if has_unit_slopes:
            models = [ITEM_MODELS["pcm"] if m is ITEM_MODELS["gpcm"] else m for m in models]
        return models

    def _validate_coefficients(
        self,
        models: list[ItemModel],
        has_coefficients: BoolArray,
        is_nominal: BoolArray,
        has_mirt_intercepts: BoolArray,
    ) -> None:
        takes_any = _get_flags(models, "has_redundant_slope")
        takes_ordinal = _get_flags(models, "has_adjacent_intercepts")
        is_ignored = has_coefficients & ~takes_any & (is_nominal | ~takes_ordinal)
        is_missing = has_mirt_intercepts & ~has_coefficients & takes_ordinal
        message = "its ak columns contradict its model; leave out `model`"
        self.table.row_errors.append((is_ignored | is_missing, message))

    def _apply_rating_scale_shifts(self, models: list[ItemModel]) -> None:
        """R mirt writes rating scale items as common b1, b2, … and a shift c: step k is bk - c."""
        if "a#1" not in self.table.roles or self.has_intercepts.any():
            return
        is_shifted = (self.step_counts > 1) & (np.abs(self.shapes["c"]) > 0)
        if (is_shifted & ~_get_flags(models, "shares_thresholds")).any():
            raise InputError(
                "it has the columns of R mirt's rsm or grsm items. For rsm, pass `model='rsm'`. "
                "For grsm, which is not read, give graded items whose step k is -(bk + c)."
            )
        self.locations[is_shifted] -= self.shapes["c"][is_shifted, None]
        self.shapes["c"][is_shifted] = np.nan

    def _find_errors(self, models: list[ItemModel]) -> None:
        table = self.table
        has_other_slope = _get_fixed_slope_flags(models) & (np.abs(self.slopes - 1) > 0)
        stated_counts = table.parse_role("categories")
        table.row_errors += [
            (has_other_slope, "its model has a = 1; for another slope use 1pl or gpcm"),
            (np.abs(stated_counts - self.step_counts - 1) > 0, "its categories and steps disagree"),
        ]
        for model in dict.fromkeys(models):
            # `model` may cover simpler items, whose last parameter is blank in a filled column.
            for shape in model.shape_parameters[-1:]:
                if shape.name in self.shapes and (
                    "model" in table.roles or shape.name not in table.roles
                ):
                    is_member = np.array([each is model for each in models])
                    message = f"it is {model.name} but has no {shape.name}"
                    table.row_errors.append(
                        (is_member & np.isnan(self.shapes[shape.name]), message)
                    )

    def _parse_scaling_constants(self, models: list[ItemModel]) -> FloatArray:
        table, D = self.table, self.options.D
        stated = table.parse_role("D")
        if np.isnan(stated[1:]).all():
            stated[:] = stated[0]  # typed once, in the first row
        has_no_constant = ~_get_flags(models, "uses_scaling_constant")
        if D is not None and (differs := (np.abs(stated - D) > 1e-9) & ~has_no_constant).any():
            raise InputError(f"it has D = {stated[differs][0]:g}, but `D` is {D:g}. Leave one out.")
        is_blank = np.isnan(stated)
        if D is not None and is_blank.all():
            _validate_annotated_constant(table.annotations, D)
        is_logistic = self.has_intercepts | self.columns.is_logistic_metric
        is_one_by_default = _get_fixed_slope_flags(models) | has_no_constant | is_logistic
        if is_one_by_default.all() and is_blank.any() and D not in (None, 1):
            raise InputError(
                f"`D` is {D:g}, but Rasch, ogive and slope-intercept tables, and those of TAM and "
                f"IRTPRO, have D = 1. Leave out `D`; or, for a common slope of {D:g}, give the "
                "model as 1pl or gpcm."
            )
        is_missing = is_blank & ~is_one_by_default & (D is None)
        if is_missing.any() and is_blank.all() and not table.cell_errors:
            raise InputError(
                "it does not give the scaling constant D. Pass `D=1.702` (or 1.7) for the normal "
                "metric, or `D=1` for the logistic metric, which R mirt, flexMIRT and PROMIS use; "
                "or add a column D."
            )
        scaling = np.where(is_blank, np.where(has_no_constant, 1.0, D or 1.0), stated)
        has_scaled_intercept = self.has_intercepts & (scaling != 1) & (self.slopes != 0)
        table.row_errors += [
            (is_missing, "it has no D"),
            (has_scaled_intercept, "slope-intercept items have D = 1"),
        ]
        return scaling


def _validate_annotated_constant(annotations: list[str], D: float) -> None:
    """Refuse a `D` on another metric than the one that a title or a footnote gives."""
    texts = re.findall(r"\bD ?= ?(1(?:[.,]\d+)?)\b", "\n".join(annotations))
    if texts and all(abs(parse_number(text) - D) > 0.01 for text in texts):
        raise InputError(
            f"a title or footnote says D = {texts[0]}, but `D` is {D:g}. Correct one of them."
        )


def _get_flags(models: Sequence[ItemModel], attribute: str) -> BoolArray:
    return np.array([getattr(model, attribute) for model in models], dtype=bool)


def _get_fixed_slope_flags(models: Sequence[ItemModel]) -> BoolArray:
    return np.array([model.slope.fixed for model in models], dtype=bool)


def _select_items(table: RawItemTable, names: list[str], items: str | Sequence[str]) -> list[str]:
    """Keep only the rows of `table` whose names match `items`, and return those names."""
    selected_names = set(select_names(items, names))
    rows = [row for row, name in enumerate(names) if name in selected_names]
    table.body = [table.body[row] for row in rows]
    table.row_errors = [(has_error[rows], message) for has_error, message in table.row_errors]
    table.cell_errors = {}
    return [names[row] for row in rows]


def parse_items(rows: Rows, options: ItemTableOptions) -> Test:
    """Return the validated test in `rows`, which are the cells of a file or a DataFrame."""
    table = RawItemTable.from_rows(rows, options.user_roles)
    table.body = [table.body[row] for row in table.select_where(options.where)]
    columns = ColumnAssignment(table)
    columns.assign_roles(options.user_roles, options.D)
    names = columns.assign_names()
    if options.items is not None:
        names = _select_items(table, names, options.items)
    if len(names) > MAX_ITEM_COUNT:
        raise InputError(f"it has {len(names):,} items. A test has at most {MAX_ITEM_COUNT:,}.")
    with np.errstate(all="ignore"):
        item_placeholders.reject_summary_rows(table, names)
        item_placeholders.reject_classical_statistics(table)
        columns.validate_names(names)
        canonical = _ItemTableParser(columns, names, options).build_canonical_table()

    extra = columns.build_extra_columns({*canonical, *_CANONICAL_HEADINGS})
    if "false" in map(str.lower, extra.get("converged", ())):
        raise InputError(
            "it comes from a calibration that did not converge. Calibrate again, or, to use it "
            "anyway, remove the column converged."
        )
    if extra:
        table.notes.append(f"Columns not read as parameters: {format_list(extra, 30)}.")
        canonical = pd.concat([canonical, pd.DataFrame(extra)], axis=1)
    population = None
    if table.has_role("mean") and table.has_role("variance"):
        variance = table.parse_role("variance")[0]
        population = Normal(table.parse_role("mean")[0], max(variance, 0) ** 0.5)
    with np.errstate(invalid="ignore"):  # validation names an infinite parameter
        test = Test.from_table(canonical, other_errors=table.list_errors(names))
    return replace(test, population=population, notes=tuple(table.notes))
