"""`Test`: items with their metadata, and the ways to build, subset and rescale them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.core.types import BoolArray, IntArray
from scoregauge.model.canonical_table import CanonicalTableParser, build_table, stack_padded
from scoregauge.model.item_models import ItemModel, get_item_model
from scoregauge.model.item_set import ItemSet
from scoregauge.model.item_validation import MAX_CATEGORY_COUNT, find_parameter_errors
from scoregauge.model.memberships import merge_shared_items
from scoregauge.model.population import Population
from scoregauge.model.response_curves import ResponseCurves

__all__ = ["MAX_CATEGORY_COUNT", "MAX_ITEM_COUNT", "MAX_POINT_COUNT", "Test"]

MAX_ITEM_COUNT = 20_000
MAX_POINT_COUNT = 30_000
_MAX_LISTED_ERROR_COUNT = 200


def _validate_item_count(item_count: int) -> None:
    if not 0 < item_count <= MAX_ITEM_COUNT:
        raise InputError(f"A test needs 1 to {MAX_ITEM_COUNT:,} items; got {item_count:,}.")


def _raise_item_errors(errors: Sequence[str]) -> None:
    if errors:
        lines = list(errors[:_MAX_LISTED_ERROR_COUNT])
        if len(errors) > len(lines):
            lines.append(f"and {len(errors) - len(lines):,} more")
        raise InputError("\n  ".join(["Correct or remove these items:", *lines]))


def _pad_rows(rows: Sequence[Sequence[float]]) -> np.ndarray:
    return stack_padded([np.array([row], dtype=float) for row in rows])


@dataclass(frozen=True, eq=False, repr=False)
class Test(ResponseCurves):
    """Items of any mix of models.

    Build one with `read_items`, `Test.from_parameters` or `Test.from_table`.

    Attributes
    ----------
    names, models : tuple of str
        Each item's name, and the name of its model.
    extra : DataFrame or None
        The item table's columns that are not parameters.
    population : Population or None
        The population that was stated with the items, as by a calibration.
    notes : tuple of str
        Statements about how the items were read.

    Examples
    --------
    >>> import scoregauge as sg
    >>> test = sg.Test.from_parameters("2pl", a=[1.0, 1.5], b=[-0.5, 0.5], D=1)
    >>> test
    Test(2 items (2 2pl), 2 points, D = 1)
    >>> test.rescale(10, 50).table()["b"].round(6).tolist()
    [45.0, 55.0]
    """

    __test__ = False  # excludes the class from pytest's collection

    extra: pd.DataFrame | None = None
    population: Population | None = None
    notes: tuple[str, ...] = ()

    # Construction

    @classmethod
    def from_table(cls, table: pd.DataFrame, *, other_errors: Sequence[str] = ()) -> Self:
        """Build a test from a table with the exact column names that `Test.table` writes.

        `read_items` accepts other spellings and layouts. It passes the errors that it found as
        `other_errors`, so that one message lists them all.
        """
        _validate_item_count(len(table))
        parser = CanonicalTableParser(merge_shared_items(table))
        items = parser.parse_items()
        values = {field.name: getattr(items, field.name) for field in fields(ItemSet)}
        test = cls(**values, extra=parser.extra_columns)
        return test.validate_parameters([*other_errors, *parser.errors])

    @classmethod
    def from_parameters(
        cls,
        model: str | ItemModel | Sequence[str | ItemModel],
        *,
        b: ArrayLike,
        D: ArrayLike,
        a: ArrayLike = 1.0,
        names: Sequence[str] | None = None,
        **columns: ArrayLike,
    ) -> Self:
        """Build a validated test from one value, or one value per item, of each parameter.

        `b` has a difficulty, or a NaN-padded row of steps, for each item. `columns` are other
        columns of the item table, such as `c`, `u`, `testlet` and `a_specific`.
        """
        steps = np.atleast_1d(np.asarray(b, dtype=float))
        _validate_item_count(len(steps))
        steps = steps.reshape(len(steps), -1)
        values = {"model": model, "D": D, "a": a, **columns}
        if names is not None:
            values["item"] = list(names)
        table = {f"b{k + 1}": column for k, column in enumerate(steps.T)}
        for label, value in values.items():
            array = np.asarray(value, dtype=object).ravel()
            if len(array) not in (1, len(steps)):
                raise InputError(
                    f"`{label}` must have 1 or {len(steps)} values, as `b` has; got {len(array)}."
                )
            table[label] = np.broadcast_to(array, len(steps))
        test = cls.from_table(pd.DataFrame(table))
        if test.extra is not None:
            raise InputError(f"No item's model has the parameter {format_list(test.extra)}.")
        return test

    @classmethod
    def from_models(cls, names: Sequence[str], item_models: Sequence[ItemModel]) -> Self:
        """Build an unvalidated test of models that hold their own curves and ignore parameters."""
        count = len(names)
        return cls(
            names=tuple(names),
            item_models=tuple(item_models),
            slopes=np.ones(count),
            intercepts=np.zeros((count, 1)),
            shapes=np.empty((count, 0)),
            scaling=np.ones(count),
            testlets=("",) * count,
            specific_slopes=np.zeros(count),
        )

    @classmethod
    def concatenate(cls, tests: Sequence[Test]) -> Self:
        """Join `tests` in order, without validation. The population is that of the first."""
        extra = None
        if any(test.extra is not None for test in tests):
            extras = [pd.DataFrame(test.extra, index=range(len(test))) for test in tests]
            extra = pd.concat(extras, ignore_index=True)
        return cls(
            names=tuple(chain.from_iterable(test.names for test in tests)),
            item_models=tuple(chain.from_iterable(test.item_models for test in tests)),
            slopes=np.concatenate([test.slopes for test in tests]),
            intercepts=stack_padded([test.intercepts for test in tests]),
            shapes=stack_padded([test.shapes for test in tests]),
            scaling=np.concatenate([test.scaling for test in tests]),
            testlets=tuple(chain.from_iterable(test.testlets for test in tests)),
            specific_slopes=np.concatenate([test.specific_slopes for test in tests]),
            extra=extra,
            population=tests[0].population,
        )

    def to_dict(self) -> dict[str, list[Any]]:
        """Return the items' exact parameters as lists that JSON can hold."""
        return {
            "item": list(self.names),
            "model": list(self.models),
            "slope": self.slopes.tolist(),
            "intercepts": [row[~np.isnan(row)].tolist() for row in self.intercepts],
            "shapes": [row[~np.isnan(row)].tolist() for row in self.shapes],
            "D": self.scaling.tolist(),
            "testlet": list(self.testlets),
            "specific_slope": self.specific_slopes.tolist(),
        }

    @classmethod
    def from_dict(cls, columns: Mapping[str, Any]) -> Self:
        """Invert `to_dict`, without validation."""
        return cls(
            names=tuple(columns["item"]),
            item_models=tuple(map(get_item_model, columns["model"])),
            slopes=np.array(columns["slope"], dtype=float),
            intercepts=_pad_rows(columns["intercepts"]),
            shapes=_pad_rows(columns["shapes"]),
            scaling=np.array(columns["D"], dtype=float),
            testlets=tuple(columns["testlet"]),
            specific_slopes=np.array(columns["specific_slope"], dtype=float),
        )

    def validate_parameters(self, other_errors: Sequence[str] = ()) -> Self:
        """Return this test, or raise an `InputError` that lists `other_errors` and its own."""
        _validate_item_count(len(self))
        if self.max_score > MAX_POINT_COUNT:
            raise InputError(
                f"A test may have at most {MAX_POINT_COUNT:,} points; got {self.max_score:,}."
            )
        _raise_item_errors([*other_errors, *find_parameter_errors(self)])
        return self

    # Derived tests

    def select(self, items: IntArray | BoolArray | Sequence[int]) -> Self:
        """Return the test of the items with these indices, or under this mask."""
        indices = np.arange(len(self))[np.asarray(items)]
        positions, shapes = indices.tolist(), self.shapes[indices]
        return replace(
            self,
            names=tuple(self.names[i] for i in positions),
            item_models=tuple(self.item_models[i] for i in positions),
            slopes=self.slopes[indices],
            intercepts=self.intercepts[indices, : self.step_counts[indices].max()],
            shapes=shapes[:, : (~np.isnan(shapes)).sum(axis=1).max()],
            scaling=self.scaling[indices],
            testlets=tuple(self.testlets[i] for i in positions),
            specific_slopes=self.specific_slopes[indices],
            extra=None if self.extra is None else self.extra.iloc[indices].reset_index(drop=True),
        )

    def select_by_name(self, names: Sequence[str]) -> Self:
        """Return the test of the items with these names, in this order."""
        indices = {name: index for index, name in enumerate(self.names)}
        if missing_names := [name for name in names if name not in indices]:
            raise InputError(
                f"There is no item named {format_list(missing_names)}. Items match by name."
            )
        return self.select([indices[name] for name in names])

    def rescale(self, slope: float, intercept: float) -> Self:
        """Return the same test on the scale `slope` * theta + `intercept`.

        An item whose model fixes `a` keeps it, and its D changes instead.
        """
        if not (0 < slope < np.inf and np.isfinite(intercept)):
            raise InputError(
                f"`slope` must be positive and `intercept` finite; got {slope} and {intercept}."
            )
        test = self.transform_parameters(
            lambda group: group.model.rescale(group.parameters, slope, intercept)
        )
        has_fixed_slope = [model.slope.fixed for model in self.item_models]
        return replace(
            test,
            scaling=np.where(has_fixed_slope, self.scaling / slope, self.scaling),
            population=self.population and self.population.rescale(slope, intercept),
        )

    # Display

    def table(self) -> pd.DataFrame:
        """Return the item table, in the columns that `read_items` and `from_table` read."""
        table = build_table(self)
        return table if self.extra is None else pd.concat([table, self.extra], axis=1)

    def get_column(self, name: str) -> pd.Series:
        """Return the item table's column `name`, matched in any letter case."""
        table = self.table()
        matches = [label for label in table if str(label).lower() == name.strip().lower()]
        if not matches:
            labels = map(str, table.columns)
            raise InputError(format_unknown_value_message("column of the item table", name, labels))
        return table[matches[0]]

    def describe(self) -> str:
        models = ", ".join(f"{count} {model}" for model, count in Counter(self.models).items())
        if self.has_testlets:
            models += f"; {len(set(self.testlets) - {''})} testlets"
        constants = format_list(f"{value:g}" for value in np.unique(self.scaling))
        return f"{len(self)} items ({models}), {self.max_score} points, D = {constants}"

    def __repr__(self) -> str:
        return f"Test({self.describe()})"

    def _repr_html_(self) -> str:
        return self.table().to_html(max_rows=20, na_rep="", index=False)
