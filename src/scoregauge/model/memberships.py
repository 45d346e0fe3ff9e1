"""Item table columns that assign an item to one or several modules, booklets or forms."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import IntArray
from scoregauge.model.canonical_table import format_testlet_label as format_label

if TYPE_CHECKING:
    from scoregauge.model.test import Test

MEMBERSHIP_COLUMNS = ("module", "booklet", "form")
LABEL_SEPARATOR = "|"
_SHARED_LABELS = ("all", "both", "common", "anchor", "core")


def list_membership_columns(table: pd.DataFrame | None) -> list[str]:
    labels = () if table is None else table.columns
    return [label for label in labels if str(label).strip().lower() in MEMBERSHIP_COLUMNS]


def merge_shared_items(table: pd.DataFrame) -> pd.DataFrame:
    """Merge an item's rows that differ only in a membership column, and join their labels."""
    columns = list_membership_columns(table)
    if not columns or "item" not in table or not table["item"].duplicated().any():
        return table
    columns += [label for label in table if str(label).strip().lower() == "stage"]
    keys = table.drop(columns=columns).astype(str).fillna("")
    groups = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    if table[columns].astype(str).assign(group=groups).duplicated().any():
        return table  # an item twice in one module is an error, which validation names
    merged = table.iloc[np.unique(groups, return_index=True)[1]].copy()
    for column in columns:
        labels = table[column].map(format_label).groupby(groups)
        merged[column] = labels.agg(lambda cells: LABEL_SEPARATOR.join(cells.unique())).to_numpy()
    return merged


def find_members(test: Test, column: str) -> dict[str, IntArray]:
    """Return the item indices of each label in `column`. Every item needs at least one label."""
    members: dict[str, list[int]] = {}
    for index, cell in enumerate(test.get_column(column)):
        for label in format_label(cell).split(LABEL_SEPARATOR):
            members.setdefault(label.strip(), []).append(index)
    if unassigned := [test.names[index] for index in members.get("", ())]:
        raise InputError(f"Item {format_list(unassigned)} has no value in the column '{column}'.")
    for label in members:
        parts = re.split(r"\s*[,;/&+]\s*|\s+and\s+", label)
        is_list = len(parts) > 1 and all(part in members for part in parts)
        is_shared = label.lower() in _SHARED_LABELS and column.lower() in ("booklet", "form")
        if is_list or (is_shared and len(members) > 1):
            example = LABEL_SEPARATOR.join(parts if is_list else [k for k in members if k != label])
            raise InputError(
                f"The column '{column}' has the value '{label}', which may stand for several. "
                f"Write '{example}' for an item in each of those, or else rename it."
            )
    return {label: np.array(indices) for label, indices in members.items()}
