"""`analysis: FILE.py:FUNCTION`."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from scoregauge.core.errors import InputError
from scoregauge.study.analyses.base import ReplicationError, Row, StudyAnalysis
from scoregauge.study.replication import Replication
from scoregauge.study.results import FAILURE_INDEX
from scoregauge.study.settings import ConditionSettings
from scoregauge.study.user_code import load_user_object


class UserAnalysis(StudyAnalysis):
    """A function of a `Replication`. Any exception that it raises is a counted failure."""

    # It can read every factor, but not the settings of a block.
    options = frozenset(field.name for field in fields(ConditionSettings)) - {
        *("estimators", "monte_carlo", "curves", "tolerance")
    }
    main_indices = None

    def __init__(self, reference: str, directory: Path) -> None:
        self.name, self.directory = reference, directory

    @cached_property
    def function(self) -> Callable[[Replication], Any]:
        return load_user_object(self.name, self.directory)

    def estimate_seconds(self, settings: ConditionSettings, item_count: int) -> None:
        return None

    def validate_condition(self, replication: Replication) -> None:
        vars(self).pop("function", None)  # the file may have been edited
        if not callable(self.function):
            raise InputError(f"analysis must name a function; '{self.name}' is not one.")
        if replication.settings.items is not None:
            super().validate_condition(replication)

    def run(self, replication: Replication) -> list[Row]:
        function = self.function
        try:
            result = function(replication)
        except MemoryError:
            raise
        except Exception as error:
            raise ReplicationError(f"{type(error).__name__}: {error}") from error
        try:
            rows = list(_convert_result(result))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"'{self.name}' must return a mapping of index to number, or a DataFrame with "
                f"numeric columns; got {result!r:.200} ({error})."
            ) from None
        if any(row.index == FAILURE_INDEX for row in rows):
            raise InputError(
                f"'{self.name}' returned the index '{FAILURE_INDEX}', which marks a failed "
                "replication. Rename it, or raise an exception."
            )
        return rows


def _convert_result(result: Any) -> Iterator[Row]:
    if isinstance(result, pd.DataFrame):
        yield from _convert_table(result)
    elif isinstance(result, Mapping | pd.Series) and len(result):
        for index, value in result.items():
            yield Row("", str(index), math.nan if value is None else float(value))
    else:
        raise TypeError(f"it is a {type(result).__name__} without values")


def _convert_table(table: pd.DataFrame) -> list[Row]:
    """Read the columns `index` and `value`, or else each numeric column as an index.

    `at` and `error` keep their meaning. Text columns, or else row labels, name the estimator.
    """
    table = table.rename(columns=str)
    is_long = {"index", "value"} <= set(table)
    reserved_columns = ["at", "error", "index", "value"] if is_long else ["at"]
    others = table.drop(columns=reserved_columns, errors="ignore")
    numeric = others.drop(columns="estimator", errors="ignore").select_dtypes(["number", "bool"])
    labels = others if is_long else others.drop(columns=numeric.columns)
    if labels.shape[1]:
        estimators = [" ".join(map(str, row)) for row in labels.itertuples(index=False)]
    else:
        needs_label = not is_long and "at" not in table and len(table) > 1
        estimators = [str(label) if needs_label else "" for label in table.index]

    def get_numbers(column: str) -> list[float]:
        return table[column].astype(float).tolist() if column in table else [math.nan] * len(table)

    if is_long:
        columns = table["index"].astype(str), *map(get_numbers, ("value", "at", "error"))
        rows = list(map(Row, estimators, *columns))
    else:
        rows = [
            Row(estimator, index, value, at)
            for index in numeric
            for estimator, value, at in zip(
                estimators, get_numbers(index), get_numbers("at"), strict=True
            )
        ]
    if not rows or len({(row.estimator, row.index, str(row.at)) for row in rows}) < len(rows):
        raise ValueError("it needs at least one value, and distinct labels for its rows")
    return rows
