"""Tables for reading: rounded cells and Markdown."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd


def _select_digits(values: pd.Series, default_digits: int) -> int:
    """Errors get extra digits, and cuts, bounds and scale scores none if they are whole."""
    name = str(values.name)
    if name == "numerical_error":
        return 5
    if name.endswith("_se"):
        return default_digits + 1
    if name in ("given", "scale", "threshold") or "bound" in name.split("_"):
        numbers = values.to_numpy(dtype=float)
        return default_digits if (numbers[np.isfinite(numbers)] % 1).any() else 0
    return default_digits


def _format_column(values: pd.Series, default_digits: int, digits: int | None) -> list[str]:
    specification = ""
    if pd.api.types.is_float_dtype(values):
        specification = f"z.{_select_digits(values, default_digits) if digits is None else digits}f"
    cells = zip(values.tolist(), values.isna().tolist(), strict=True)
    return ["" if is_missing else format(value, specification) for value, is_missing in cells]


def format_table(
    table: pd.DataFrame, digits: int = 3, column_digits: Mapping[str, int] | None = None
) -> pd.DataFrame:
    """Return `table` as text, with `digits` decimal places unless `column_digits` has others."""
    columns = {
        str(name): _format_column(values, digits, (column_digits or {}).get(str(name)))
        for name, values in table.items()
    }
    return pd.DataFrame(columns, dtype=object)


def to_markdown(table: pd.DataFrame, caption: str, note: str = "") -> str:
    def escape_text(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", text).replace("\n", " ")

    cells = format_table(table)
    rows = [[*map(escape_text, row)] for row in (cells.columns, *cells.to_numpy())]
    rows.insert(1, ["---"] * cells.shape[1])
    body = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{escape_text(caption)}\n\n{body}" + (f"\n{escape_text(note)}\n" if note else "")
