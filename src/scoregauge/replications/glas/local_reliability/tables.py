"""Glas's (2019) Tables 11.2 and 11.3, and the values that its text quotes from them."""

import pandas as pd

from scoregauge.replications.findings import build_findings_table
from scoregauge.replications.glas.local_reliability.findings import list_findings
from scoregauge.replications.glas.local_reliability.values import (
    COLUMN_LABELS,
    TABLE_NUMBERS,
    build_quoted_values,
    get_score_table,
)
from scoregauge.reporting.layout import CaptionedTable
from scoregauge.study.results import StudyResults

_QUOTED_HEADINGS = {
    "table": "Table",
    "quantity": "Quantity",
    "published": "Published",
    "generating": "At the generating parameters",
    "calibrated": "Mean over samples",
    "sd": "SD over samples",
}
_DECOMPOSITION_NOTE = "Var(θ|s) is the sum of the last two columns (eq. 11.22)."


def build_tables(results: StudyResults) -> dict[str, CaptionedTable]:
    quoted_values = build_quoted_values(results)
    tables = {
        "findings": build_findings_table(list_findings(results, quoted_values)),
        "quoted_values": CaptionedTable(
            "The values that Glas (2019) quotes from Tables 11.2 and 11.3, beside ours.",
            quoted_values,
            quoted_values[list(_QUOTED_HEADINGS)].rename(columns=_QUOTED_HEADINGS),
        ),
    }
    for items, number in TABLE_NUMBERS.items():
        name = "table" + number.replace(".", "_")
        caption = (
            f"MAP and EAP estimates and their local reliability, with {items.replace('_', ' ')}"
        )
        calibrated, generating = (
            get_score_table(results, items, design) for design in ("calibrated", "generating")
        )
        both = pd.concat({"calibrated": calibrated, "generating": generating}, names=["parameters"])
        tables[name] = CaptionedTable(
            f"{caption} (Glas's Table {number}).",
            both.reset_index(),
            _label_columns(calibrated),
            f"From one calibrated sample. {_DECOMPOSITION_NOTE}",
        )
        tables[f"{name}_generating"] = CaptionedTable(
            f"{caption}, at the generating parameters.",
            generating.reset_index(),
            _label_columns(generating),
            _DECOMPOSITION_NOTE,
        )
    return tables


def _label_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index().rename(columns={"score": "Score, s", **COLUMN_LABELS})
