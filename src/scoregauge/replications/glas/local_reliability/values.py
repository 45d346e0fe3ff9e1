"""The values that Glas (2019) quotes from Tables 11.2 and 11.3, and ours beside them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from scoregauge.replications.selection import get_curves, get_summary_value
from scoregauge.study.results import StudyResults

CLOSE_SLOPES, SPREAD_SLOPES = "close_slopes", "spread_slopes"
TABLE_NUMBERS = {CLOSE_SLOPES: "11.2", SPREAD_SLOPES: "11.3"}
COLUMN_LABELS = {
    "map": "MAP",
    "map_sd": "SD of MAP",
    "eap": "EAP",
    "eap_sd": "SD of EAP",
    "variance": "Var(θ|s)",
    "between_patterns": "Var(E(θ|y)|s)",
    "within_patterns": "E(Var(θ|y)|s)",
}


class QuotedQuantity(NamedTuple):
    """`printed` has the value in each table, to `digits` places, or NaN if the text has none."""

    label: str
    levels: dict[str, Any]
    digits: int
    printed: tuple[float, float]


QUOTED_QUANTITIES = (
    QuotedQuantity("global reliability of patterns", {"estimator": "pattern"}, 3, (0.788, np.nan)),
    QuotedQuantity("global reliability of summed scores", {"estimator": "sum"}, 3, (0.786, np.nan)),
    QuotedQuantity("Var(E(θ|y)|s = 10)", {"index": "between_patterns", "at": 10}, 2, (0.01, 0.04)),
    QuotedQuantity("E(Var(θ|y)|s = 10)", {"index": "within_patterns", "at": 10}, 2, (0.19, 0.17)),
    QuotedQuantity("Var(θ|s = 10)", {"index": "variance", "at": 10}, 2, (0.20, 0.21)),
)


def get_score_table(results: StudyResults, items: str, design: str) -> pd.DataFrame:
    """Return the first replication's indices, with a row for each summed score."""
    curves = get_curves(
        results, ["index"], items=items, design=design, replication=1, index=list(COLUMN_LABELS)
    )
    table = curves.T.reindex(columns=list(COLUMN_LABELS)).rename_axis(columns=None)
    return table.set_axis(pd.Index(table.index, dtype=int, name="score"))


def build_quoted_values(results: StudyResults) -> pd.DataFrame:
    """Return each quoted value, ours at the generating parameters, and ours over samples."""
    statistics = {"calibrated": "mean", "lowest": "min", "highest": "max", "sd": "sd"}
    rows = []
    for index, (items, table_number) in enumerate(TABLE_NUMBERS.items()):
        for quantity in QUOTED_QUANTITIES:
            levels = {"items": items, **quantity.levels}
            row = {
                "table": table_number,
                "quantity": quantity.label,
                "published": quantity.printed[index],
                "generating": get_summary_value(results, "mean", design="generating", **levels),
            }
            for name, statistic in statistics.items():
                row[name] = get_summary_value(results, statistic, design="calibrated", **levels)
            rows.append(row | {"digits": quantity.digits})
    return pd.DataFrame(rows)
