"""Conversion between an `ItemSet` and the canonical item table.

The columns are `item`, `model`, `D`, `a`; for each item either `b`, or `b1`, `b2`, …, or
`intercept1`, `intercept2`, …; its model's shape parameters; and `testlet` with `a_specific` or
`testlet_variance`. A blank cell is NaN.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.model.item_models import ITEM_MODELS, ItemModel, get_item_model
from scoregauge.model.item_set import ItemSet
from scoregauge.model.item_validation import MAX_CATEGORY_COUNT


def stack_padded(blocks: list[FloatArray]) -> FloatArray:
    """Stack matrices vertically, padding the narrower ones with NaN."""
    stacked = np.full((sum(map(len, blocks)), max(block.shape[1] for block in blocks)), np.nan)
    start = 0
    for block in blocks:
        stacked[start : start + len(block), : block.shape[1]] = block
        start += len(block)
    return stacked


class CanonicalTableParser:
    """Parses a canonical table, and records the columns read and the items' errors."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table.reset_index(drop=True)
        self.used_columns = {"item", "model"}
        self.errors: list[str] = []
        labels = table["item"] if "item" in table else range(1, len(table) + 1)
        self.names = tuple(map(str, labels))

    @property
    def extra_columns(self) -> pd.DataFrame | None:
        """The columns that `parse_items` did not read."""
        labels = [label for label in self.table if label not in self.used_columns]
        return self.table[labels] if labels else None

    def parse_items(self) -> ItemSet:
        models = self._parse_models()
        scaling = self._parse_scaling_constants(models)
        default_slopes = np.array([model.slope.default for model in models], dtype=float)
        stated_slopes = self._parse_column("a")
        slopes = scaling * np.where(np.isnan(stated_slopes), default_slopes, stated_slopes)
        locations, is_intercept = self._parse_locations()
        is_cumulative = is_intercept & [model.has_adjacent_intercepts for model in models]
        locations[is_cumulative] = np.diff(locations[is_cumulative], prepend=0)
        items = ItemSet(
            names=self.names,
            item_models=models,
            slopes=slopes,
            intercepts=locations,
            shapes=self._parse_shapes(models, (~np.isnan(locations)).sum(axis=1).tolist()),
            scaling=scaling,
            testlets=("",) * len(models),
            specific_slopes=np.zeros(len(models)),
        )
        with np.errstate(all="ignore"):
            items = items.with_difficulties(np.where(is_intercept[:, None], np.nan, locations))
            return self._parse_testlets(items)

    def _add_errors(self, has_error: BoolArray, message: str) -> None:
        self.errors += [f"item {self.names[i]}: {message}" for i in np.flatnonzero(has_error)]

    def _parse_column(self, label: str) -> FloatArray:
        if label not in self.table:
            return np.full(len(self.table), np.nan)
        self.used_columns.add(label)
        try:
            return self.table[label].to_numpy(dtype=float, na_value=np.nan, copy=True)
        except (TypeError, ValueError) as error:
            raise InputError(f"The column '{label}' must be numeric: {error}.") from None

    def _parse_series(self, prefix: str) -> FloatArray:
        """Return the columns prefix1, prefix2, …; the column `prefix` stands for the first."""
        matches = (re.fullmatch(rf"{prefix}([1-9]\d*)", str(label)) for label in self.table)
        count = max((int(match[1]) for match in matches if match), default=1)
        labels = [f"{prefix}{k + 1}" for k in range(min(count, MAX_CATEGORY_COUNT))]
        series = np.column_stack([self._parse_column(label) for label in labels])
        is_blank = np.isnan(series).all(axis=1)
        series[is_blank, 0] = self._parse_column(prefix)[is_blank]
        return series

    def _parse_models(self) -> tuple[ItemModel, ...]:
        if "model" not in self.table:
            raise InputError("The item table needs a column 'model'.")
        cells = self.table["model"].tolist()
        models: dict[object, ItemModel] = {}
        for name, cell in zip(self.names, cells, strict=True):
            if cell not in models:
                try:
                    models[cell] = get_item_model(cell)
                except InputError as error:
                    raise InputError(f"item {name}: {error}") from None
        return tuple(models[cell] for cell in cells)

    def _parse_scaling_constants(self, models: tuple[ItemModel, ...]) -> FloatArray:
        scaling = self._parse_column("D")
        is_implied = [model.slope.fixed or not model.uses_scaling_constant for model in models]
        scaling[np.isnan(scaling) & np.array(is_implied, dtype=bool)] = 1.0
        self._add_errors(np.isnan(scaling), "it has no D")
        return np.nan_to_num(scaling, nan=1.0)

    def _parse_locations(self) -> tuple[FloatArray, BoolArray]:
        """Return each item's difficulties or intercepts, and which items have intercepts."""
        both = stack_padded([self._parse_series("b"), self._parse_series("intercept")])
        difficulties, intercepts = np.split(both, 2)
        is_intercept = np.asarray(~np.isnan(intercepts).all(axis=1))
        has_both = is_intercept & ~np.isnan(difficulties).all(axis=1)
        self._add_errors(has_both, "it has both difficulties and intercepts")
        locations = np.where(is_intercept[:, None], intercepts, difficulties)
        width = 1 + np.flatnonzero(~np.isnan(locations).all(axis=0)).max(initial=0)
        return locations[:, :width], is_intercept

    def _parse_shapes(self, models: tuple[ItemModel, ...], step_counts: list[int]) -> FloatArray:
        keys = list(zip(models, step_counts, strict=True))
        declared = {key: key[0].get_shape_parameters(key[1]) for key in dict.fromkeys(keys)}
        key_numbers = {key: number for number, key in enumerate(declared)}
        item_keys = np.array([key_numbers[key] for key in keys])
        shapes = np.full((len(keys), max(map(len, declared.values()), default=0)), np.nan)
        is_read: dict[str, BoolArray] = {}
        for number, parameters in enumerate(declared.values()):
            is_member = item_keys == number
            for column, parameter in enumerate(parameters):
                values = self._parse_column(parameter.name)[is_member]
                if parameter.default is not None:
                    values[np.isnan(values)] = parameter.default
                shapes[is_member, column] = values
                is_read[parameter.name] = is_member | is_read.get(parameter.name, False)
        self._validate_unread_shapes(is_read)
        return shapes

    def _validate_unread_shapes(self, is_read: dict[str, BoolArray]) -> None:
        """Refuse a value of another model's parameter, unless it is the neutral default."""
        owners: dict[str, list[str]] = {}
        defaults = {}
        for model in ITEM_MODELS.values():
            for parameter in model.shape_parameters:
                owners.setdefault(parameter.name, []).append(model.name)
                defaults[parameter.name] = parameter.default
        for name in [name for name in owners if name in self.table]:
            values = self._parse_column(name)
            is_ignored = ~np.isnan(values) & (values != defaults[name])
            if name in is_read:
                is_ignored &= ~is_read[name]
            self._add_errors(is_ignored, f"only {format_list(owners[name])} items have {name}")

    def _parse_testlets(self, items: ItemSet) -> ItemSet:
        """Read the testlet columns. Without a specific slope or variance, `testlet` is a label."""
        if "a_specific" not in self.table and "testlet_variance" not in self.table:
            return items
        self.used_columns.add("testlet")
        cells = self.table["testlet"] if "testlet" in self.table else [""] * len(items)
        labels = tuple(map(format_testlet_label, cells))
        is_member = np.array(labels) != ""
        stated = self._parse_column("a_specific") * items.scaling
        variances = self._parse_column("testlet_variance")
        implied = items.slopes * np.sqrt(np.abs(variances))
        self._add_errors(variances < 0, "testlet_variance must not be negative")
        self._add_errors(
            np.abs(np.abs(stated) - np.abs(implied)) > 0.01 * np.abs(items.slopes),
            "a_specific and testlet_variance disagree; keep one",
        )
        specific_slopes = np.where(np.isnan(stated), implied, stated)
        self._add_errors(
            ~is_member & (np.abs(specific_slopes) > 0),
            "it has a_specific or testlet_variance, but no testlet",
        )
        specific_slopes[~is_member] = 0.0
        return replace(items, testlets=labels, specific_slopes=specific_slopes)


def format_testlet_label(cell: object) -> str:
    """Return a cell as a label: "" if blank, and "1" for the 1.0 of a column with blanks."""
    if pd.isna(cell):
        return ""
    text = str(cell).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdigit() else text


def build_column_labels(items: ItemSet) -> np.ndarray:
    """Return the table column of each entry of `items.parameters`, and "" for padding."""
    labels = np.full(items.parameters.shape, "", dtype=object)
    for group in items.item_groups:
        labels[np.ix_(group.items, group.columns)] = group.model.get_columns(
            group.parameters.step_count
        )
    if items.has_testlets:
        labels[np.array(items.testlets) != "", -1] = "a_specific"
    return labels


def _get_difficulty_mask(items: ItemSet) -> BoolArray:
    return np.array([model.uses_difficulties for model in items.item_models])


def compute_table_values(items: ItemSet) -> FloatArray:
    """Return `items.parameters` in the table's form: slopes without D, and difficulties."""
    values = items.parameters
    values[:, [0, -1] if items.has_testlets else [0]] /= items.scaling[:, None]
    uses_difficulties = _get_difficulty_mask(items)
    values[uses_difficulties, items.intercept_columns] = items.difficulties[uses_difficulties]
    return values


def convert_to_table_changes(items: ItemSet, changes: FloatArray) -> FloatArray:
    """Convert differentials of `parameters` (items × columns × directions) to the table's form."""
    converted = changes.copy()
    converted[:, [0, -1] if items.has_testlets else [0]] /= items.scaling[:, None, None]
    uses_difficulties = _get_difficulty_mask(items)
    difficulty_changes = items.get_difficulty_changes(changes)
    converted[uses_difficulties, items.intercept_columns] = difficulty_changes[uses_difficulties]
    return converted


def convert_from_table_changes(items: ItemSet, changes: FloatArray) -> FloatArray:
    """Invert `convert_to_table_changes`."""
    converted = changes.copy()
    converted[:, [0, -1] if items.has_testlets else [0]] *= items.scaling[:, None, None]
    difficulties = np.nan_to_num(items.difficulties)[:, :, None]
    step_slopes = np.nan_to_num(items.step_slopes)[:, :, None]
    intercept_changes = -changes[:, items.intercept_columns] * step_slopes
    intercept_changes -= difficulties * items.get_step_slope_changes(converted)
    uses_difficulties = _get_difficulty_mask(items)
    converted[uses_difficulties, items.intercept_columns] = intercept_changes[uses_difficulties]
    return converted


def _get_column_order(label: str) -> tuple[int, str, int]:
    """Sort a, b, the shape parameters, numbered series, and then a_specific."""
    if match := re.fullmatch(r"(\D+)(\d+)", label):
        return 2 if match[1] == "b" else 3, match[1], int(match[2])
    return {"a": 0, "b": 0, "a_specific": 4}.get(label, 1), label, 0


def build_table(items: ItemSet) -> pd.DataFrame:
    """Return the canonical table of `items`."""
    labels, values = build_column_labels(items), compute_table_values(items)
    # An item with slope 0 has no difficulty, so the table shows its intercepts.
    for i in np.flatnonzero((items.slopes == 0) & (np.abs(items.intercepts) > 0).any(axis=1)):
        steps = np.arange(items.step_counts[i])
        labels[i, 1 + steps] = [f"intercept{k + 1}" for k in steps]
        intercepts = items.intercepts[i, steps]
        is_adjacent = items.item_models[i].has_adjacent_intercepts
        values[i, 1 + steps] = intercepts.cumsum() if is_adjacent else intercepts
    columns: dict[str, object] = {"item": items.names, "model": items.models, "D": items.scaling}
    for label in sorted(set(labels.ravel()) - {""}, key=_get_column_order):
        if label == "a_specific":
            columns["testlet"] = items.testlets
        rows, indices = np.nonzero(labels == label)
        columns[label] = column = np.full(len(items), np.nan)
        column[rows] = values[rows, indices]
    return pd.DataFrame(columns)
