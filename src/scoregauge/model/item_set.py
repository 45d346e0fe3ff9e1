"""`ItemSet`: the parameters of items of any mix of models, and the layout of their outcomes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.model.item_models import ItemModel, ItemParameters, Parameter

_LAYOUT_PROPERTIES = ("_members", "step_counts", "categories", "offsets", "points", "_group_layout")


@dataclass(frozen=True)
class ItemGroup:
    """The items that have one model and one step count, and so are computed together.

    `items` are their indices, `rows` (items × outcomes) their outcome rows, and `columns` the
    columns of `ItemSet.parameters` that hold `parameters`.
    """

    model: ItemModel
    parameters: ItemParameters
    items: IntArray
    rows: IntArray
    columns: IntArray

    @property
    def shape_parameters(self) -> tuple[Parameter, ...]:
        return self.model.get_shape_parameters(self.parameters.step_count)


@dataclass(frozen=True, eq=False, repr=False)
class ItemSet:
    """Items in slope-intercept form.

    `slopes` and `specific_slopes` include the scaling constants `scaling`. `intercepts` and
    `shapes` have one row per item, padded with NaN. A stand-alone item's `testlets` label is "".
    An array of outcome rows has one row for each outcome of each item, in order.
    """

    names: tuple[str, ...]
    item_models: tuple[ItemModel, ...]
    slopes: FloatArray
    intercepts: FloatArray
    shapes: FloatArray
    scaling: FloatArray
    testlets: tuple[str, ...]
    specific_slopes: FloatArray

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def models(self) -> tuple[str, ...]:
        """The name of each item's model."""
        return tuple(model.name for model in self.item_models)

    @property
    def has_fixed_slopes(self) -> bool:
        """Whether all items are of the Rasch family, whose scale implies no population."""
        return all(model.slope.fixed for model, _ in self._members)

    @cached_property
    def has_testlets(self) -> bool:
        return any(self.testlets)

    @property
    def specific_ratios(self) -> FloatArray:
        """Each item's a_specific / a: the SD, in theta units, of its testlet effect."""
        ratios = np.zeros(len(self))
        return np.divide(self.specific_slopes, self.slopes, out=ratios, where=self.slopes != 0)

    # Outcome rows

    @cached_property
    def step_counts(self) -> IntArray:
        return (~np.isnan(self.intercepts)).sum(axis=1)

    @cached_property
    def _members(self) -> dict[tuple[ItemModel, int], IntArray]:
        """The item indices of each (model, step count)."""
        members: dict[tuple[ItemModel, int], list[int]] = {}
        for index, key in enumerate(zip(self.item_models, self.step_counts.tolist(), strict=True)):
            members.setdefault(key, []).append(index)
        return {key: np.array(items) for key, items in members.items()}

    @cached_property
    def categories(self) -> IntArray:
        """The outcome count of each item."""
        counts = np.empty(len(self), dtype=int)
        for (model, step_count), items in self._members.items():
            counts[items] = len(model.get_points(step_count))
        return counts

    @cached_property
    def offsets(self) -> IntArray:
        """The first outcome row of each item, followed by the row count."""
        return np.concatenate([[0], self.categories.cumsum()])

    @cached_property
    def _group_layout(self) -> list[tuple[ItemModel, int, IntArray, IntArray, IntArray]]:
        layout = []
        for (model, step_count), items in self._members.items():
            rows = self.offsets[items][:, None] + np.arange(self.categories[items[0]])
            shape_count = len(model.get_shape_parameters(step_count))
            shape_columns = self.intercept_columns.stop + np.arange(shape_count)
            columns = np.concatenate([np.arange(1 + step_count), shape_columns])
            layout.append((model, step_count, items, rows, columns))
        return layout

    @cached_property
    def item_groups(self) -> list[ItemGroup]:
        groups = []
        for model, step_count, items, rows, columns in self._group_layout:
            parameters = ItemParameters(
                self.slopes[items],
                self.intercepts[items, :step_count],
                self.shapes[items, : len(columns) - 1 - step_count],
            )
            groups.append(ItemGroup(model, parameters, items, rows, columns))
        return groups

    @cached_property
    def points(self) -> IntArray:
        """The contribution of each outcome row to the summed score."""
        points = np.empty(self.offsets[-1], dtype=int)
        for model, step_count, _, rows, _ in self._group_layout:
            points[rows] = model.get_points(step_count)
        return points

    @cached_property
    def max_points(self) -> IntArray:
        """The highest points of each item."""
        return np.maximum.reduceat(self.points, self.offsets[:-1])

    @cached_property
    def max_score(self) -> int:
        return int(self.max_points.sum())

    @cached_property
    def has_consecutive_points(self) -> bool:
        """Whether every item's outcome k has k points."""
        first_rows = self.repeat_by_category(self.offsets[:-1])
        return bool((self.points == np.arange(len(first_rows)) - first_rows).all())

    def repeat_by_category(self, item_values: np.ndarray) -> np.ndarray:
        """Repeat each item's value for each of its outcome rows."""
        return np.repeat(item_values, self.categories, axis=0)

    def sum_by_item(self, row_values: FloatArray) -> FloatArray:
        """Sum the outcome rows of each item."""
        if len(self._members) == 1 and self.categories[0] == 2:
            return row_values[::2] + row_values[1::2]
        totals = np.empty((len(self), *row_values.shape[1:]))
        for _, _, items, rows, _ in self._group_layout:
            totals[items] = row_values[rows].sum(axis=1)
        return totals

    # The parameter matrix

    @property
    def intercept_columns(self) -> slice:
        """The columns of `parameters` that hold the intercepts."""
        return slice(1, 1 + self.intercepts.shape[1])

    @property
    def parameters(self) -> FloatArray:
        """One row per item: slope, intercepts, shapes and, with testlets, the specific slope."""
        specific_slopes = [self.specific_slopes] if self.has_testlets else []
        return np.column_stack([self.slopes, self.intercepts, self.shapes, *specific_slopes])

    def with_parameters(self, values: FloatArray) -> Self:
        """Return the same items with other `parameters`, without validation."""
        shape_start = self.intercept_columns.stop
        items = replace(
            self,
            slopes=values[:, 0],
            intercepts=values[:, self.intercept_columns],
            shapes=values[:, shape_start : shape_start + self.shapes.shape[1]],
            specific_slopes=values[:, -1] if self.has_testlets else self.specific_slopes,
        )
        # Calibration calls this once per iteration, and the layout does not change.
        vars(items).update({name: getattr(self, name) for name in _LAYOUT_PROPERTIES})
        return items

    def transform_parameters(self, transform: Callable[[ItemGroup], ItemParameters]) -> Self:
        """Return the same items with each group's parameters replaced by `transform(group)`."""
        values = self.parameters
        for group in self.item_groups:
            values[np.ix_(group.items, group.columns)] = transform(group).to_matrix()
        return self.with_parameters(values)

    def get_parameter_columns(self, subset: ItemSet) -> IntArray:
        """Return the columns of `parameters` that correspond to those of `subset.parameters`."""
        shape_columns = self.intercept_columns.stop + np.arange(subset.shapes.shape[1])
        specific_column = self.intercept_columns.stop + self.shapes.shape[1]
        return np.array(
            [
                *range(subset.intercept_columns.stop),
                *shape_columns,
                *([specific_column] if subset.has_testlets else []),
            ]
        )

    def _find_shape_parameter(self, name: str) -> BoolArray:
        """Return the mask of the cells of `shapes` that hold the parameter `name`."""
        mask = np.zeros(self.shapes.shape, dtype=bool)
        for group in self.item_groups:
            for column, shape in enumerate(group.shape_parameters):
                mask[group.items, column] = shape.name == name
        return mask

    def get_parameter(self, name: str, default: float = np.nan) -> FloatArray:
        """Return the shape parameter `name` by item, with `default` where the model lacks it."""
        mask = self._find_shape_parameter(name)
        values = np.full(len(self), float(default))
        values[mask.any(axis=1)] = self.shapes[mask]
        return values

    def with_parameter(self, name: str, values: ArrayLike) -> Self:
        """Set the shape parameter `name` in the items whose model has it, without validation."""
        by_item = np.broadcast_to(np.asarray(values, dtype=float), len(self))[:, None]
        return replace(
            self, shapes=np.where(self._find_shape_parameter(name), by_item, self.shapes)
        )

    # Difficulties

    @cached_property
    def step_slopes(self) -> FloatArray:
        """The coefficient of theta beside each intercept."""
        slopes = np.full(self.intercepts.shape, np.nan)
        for group in self.item_groups:
            step_slopes = group.model.get_step_slopes(group.parameters)
            slopes[group.items, : group.parameters.step_count] = step_slopes
        return slopes

    @property
    def difficulties(self) -> FloatArray:
        """The theta at which each logit is 0. Under slope 0: 0 if the intercept is 0, else NaN."""
        slopes = np.where(self.step_slopes == 0, np.nan, self.step_slopes)
        return np.where(self.intercepts == 0, 0.0, -self.intercepts / slopes)

    def with_difficulties(self, difficulties: FloatArray, slopes: FloatArray | None = None) -> Self:
        """Set the difficulties and optionally the slopes. A NaN keeps the step's intercept."""
        items = self if slopes is None else replace(self, slopes=slopes)
        intercepts = -items.step_slopes * difficulties
        return replace(
            items, intercepts=np.where(np.isnan(intercepts), self.intercepts, intercepts)
        )

    def get_step_slope_changes(self, changes: FloatArray) -> FloatArray:
        """Convert differentials of `parameters` to differentials of `step_slopes`.

        `changes` is items × parameters × directions, and the result items × steps × directions.
        """
        slope_changes = np.zeros(changes[:, self.intercept_columns].shape)
        for group in self.item_groups:
            # Step slopes are multilinear in the parameters, so a unit difference is exact.
            matrix, step_count = group.parameters.to_matrix(), group.parameters.step_count
            current = group.model.get_step_slopes(group.parameters)
            for column, unit in zip(group.columns, np.eye(matrix.shape[1]), strict=True):
                shifted = group.model.get_step_slopes(group.parameters.with_matrix(matrix + unit))
                if (derivatives := shifted - current).any():
                    column_changes = changes[group.items, column, None]
                    slope_changes[group.items, :step_count] += (
                        derivatives[:, :, None] * column_changes
                    )
        return slope_changes

    def get_difficulty_changes(self, changes: FloatArray) -> FloatArray:
        """Convert differentials of `parameters` to differentials of `difficulties`, likewise."""
        slope_changes = self.get_step_slope_changes(changes)
        difficulties = np.nan_to_num(self.difficulties)[:, :, None]
        slopes = np.where(self.step_slopes == 0, 1e-9, np.nan_to_num(self.step_slopes, nan=np.inf))
        intercept_changes = changes[:, self.intercept_columns]
        return -(intercept_changes + difficulties * slope_changes) / slopes[:, :, None]
