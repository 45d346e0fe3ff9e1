"""Look-ups in a study's results, by the levels of its factors."""

from typing import Any

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError
from scoregauge.study.results import StudyResults

ITEM_SET = ["items", "replication"]
"""The columns that identify one set of item parameters."""


def select_rows(table: pd.DataFrame, **levels: Any) -> pd.DataFrame:
    """Return the rows at `levels`. A list matches any of its values, and None a blank.

    `method` is "recursion" by default.
    """
    defaults = {"method": "recursion"} if "method" in table else {}
    is_selected = np.ones(len(table), dtype=bool)
    for name, level in (defaults | levels).items():
        values = level if isinstance(level, list) else [level]
        is_selected &= (
            table[name].isna() if level is None else table[name].isin(values)
        ).to_numpy()
    return table[is_selected]


def validate_unique(is_duplicate: bool, levels: object) -> None:
    """Raise InputError if the study has several conditions at `levels`."""
    if is_duplicate:
        raise InputError(
            f"`layout` expects one condition for {levels}, and the study has several. Remove "
            "`layout`, or the extra levels."
        )


def get_summary_value(results: StudyResults, statistic: str = "mean", **levels: Any) -> float:
    """Return one cell of the summary, or NaN if the study lacks it."""
    values = select_rows(results.summary, **levels)[statistic]
    validate_unique(len(values) > 1, levels)
    return float(values.iloc[0]) if len(values) else np.nan


def get_values(results: StudyResults, by: list[str], **levels: Any) -> pd.Series:
    """Return the values at `levels`, indexed by the columns `by`."""
    rows = select_rows(results.tidy, **levels)
    labels = rows[by].astype({name: object for name in by if name != "at"})
    values = pd.Series(rows["value"].to_numpy(), pd.MultiIndex.from_frame(labels))
    validate_unique(values.index.has_duplicates, levels)
    return values if len(by) > 1 else values.set_axis(values.index.get_level_values(0))


def get_curves(results: StudyResults, by: list[str], **levels: Any) -> pd.DataFrame:
    """Return curves, with a row for each level of `by` and a column for each theta or score."""
    return get_values(results, [*by, "at"], **levels).unstack("at").sort_index(axis=1)


def has_conditions(results: StudyResults, **levels: Any) -> bool:
    return len(select_rows(results.conditions, **levels)) > 0


def uses_stand_ins(results: StudyResults, **levels: Any) -> bool:
    return bool(select_rows(results.conditions, **levels)["stand_in"].any())
