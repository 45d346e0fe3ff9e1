"""Moses & Kim's (2025) Tables 2 to 4. The data have a row a cell; the displays have their shape."""

import pandas as pd

from scoregauge.replications.findings import build_findings_table
from scoregauge.replications.recursion import published_values as published
from scoregauge.replications.recursion.findings import list_findings
from scoregauge.replications.recursion.values import (
    build_moment_cells,
    build_table3_cells,
    build_table4_cells,
    pivot_cells,
)
from scoregauge.reporting.layout import STAND_IN_NOTE, CaptionedTable
from scoregauge.study.results import StudyResults

_DEFINITIONS = (
    "EAPs show the squared correlation with θ, and the others parallel-forms reliability."
)
_ERROR_READING = "The error in θ is drawn once a response."
_TABLE_3_ROWS = pd.MultiIndex.from_tuples(
    [
        (model, published.PER_RESPONSE_ERROR if level in published.ABILITY_ERRORS else level)
        for model, level in published.TABLE_3
    ],
    names=["model", "manipulation"],
)
_TABLE_4_ROWS = pd.MultiIndex.from_tuples(list(published.TABLE_4), names=["model", "test_length"])


def build_tables(results: StudyResults) -> dict[str, CaptionedTable]:
    moments = build_moment_cells(results)
    table3, table4 = build_table3_cells(results), build_table4_cells(results)
    stand_in_note = f" {STAND_IN_NOTE}" if table4["stand_in"].any() else ""
    table4_note = f"Means over draws of items. {_DEFINITIONS}{stand_in_note}"
    return {
        "findings": build_findings_table(list_findings(results, moments, table3, table4)),
        "table2": _build_moment_table(moments),
        **_build_reliability_tables(
            3, "first", table3, _TABLE_3_ROWS, f"{_DEFINITIONS} {_ERROR_READING}"
        ),
        "table3_ability_error": _build_ability_error_table(table3),
        **_build_reliability_tables(4, "second", table4, _TABLE_4_ROWS, table4_note),
    }


def _build_moment_table(cells: pd.DataFrame) -> CaptionedTable:
    rows = []
    for (dataset, model), group in cells.groupby(["dataset", "model"], sort=False):
        values = group.set_index("statistic")["ours"]
        if values.notna().all():
            label = f"{dataset.capitalize()}, {published.MODEL_LABELS[model]}"
            moments = {
                f"Mean {name} (SD)": f"{values[f'{name}_mean']:z.2f} ({values[f'{name}_sd']:.2f})"
                for name in "abc"
            }
            rows.append({"Dataset and model": label, "Items": round(values["items"]), **moments})
    return CaptionedTable(
        "Means and SDs of the item parameters (Moses & Kim's Table 2).",
        cells,
        pd.DataFrame(rows),
        "Stand-ins are drawn to match the printed values." * bool(cells["stand_in"].any()),
    )


def _label_rows_and_columns(table: pd.DataFrame) -> pd.DataFrame:
    table = table.dropna(how="all").reset_index().rename_axis(columns=None)
    table = table.replace(
        {"model": published.MODEL_LABELS, "manipulation": published.MANIPULATION_LABELS}
    )
    headings = {"model": "Model", "manipulation": "Manipulation", "test_length": "Items"}
    return table.rename(columns=headings | published.ESTIMATOR_LABELS)


def _build_reliability_tables(
    number: int, dataset: str, cells: pd.DataFrame, rows: pd.MultiIndex, note: str
) -> dict[str, CaptionedTable]:
    """Return the paper's table as we replicate it, its differences, and the actual values."""
    replicated, printed, actual = (
        pivot_cells(cells, column, rows) for column in ("replicated", "published", "actual")
    )
    source = f"Moses & Kim's Table {number}"
    tables = {
        f"table{number}": CaptionedTable(
            f"Reliabilities for the {dataset} dataset, by the paper's method ({source}).",
            cells,
            _label_rows_and_columns(replicated),
            f"Pattern scores weight the items at the true θ. {note}",
        )
    }
    for suffix, caption, table in (
        ("difference", f"Our reliabilities less those printed in {source}.", replicated - printed),
        ("actual", f"{source} for the scores that examinees can get.", actual),
    ):
        tables[f"table{number}_{suffix}"] = CaptionedTable(
            caption, table.reset_index(), _label_rows_and_columns(table), note
        )
    return tables


def _build_ability_error_table(cells: pd.DataFrame) -> CaptionedTable:
    readings = {"published": (published.PER_RESPONSE_ERROR, "published")}
    readings |= {text: (level, "replicated") for level, text in published.ABILITY_ERRORS.items()}
    rows = {
        (model, reading): pivot_cells(
            cells, column, pd.MultiIndex.from_tuples([(model, level)], names=_TABLE_3_ROWS.names)
        ).iloc[0]
        for model in published.FIRST_DATASET.values()
        for reading, (level, column) in readings.items()
    }
    table = pd.DataFrame(rows).T.rename_axis(["model", "error"])
    return CaptionedTable(
        "The rows θ + N(0, 2) of Moses & Kim's Table 3, under two readings of the error.",
        table.reset_index(),
        _label_rows_and_columns(table).rename(columns={"error": "Error drawn"}),
        "The paper does not define the draw, and neither reading gives its rows. Its Rasch row "
        "looks misprinted: the pattern cells differ from the summed-score cells, which they must "
        "equal, and repeat those of the 3PL row.",
    )
