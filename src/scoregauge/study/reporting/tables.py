"""The tables of a user's own study, and those that every study has."""

import numpy as np
import pandas as pd

from scoregauge.reporting.layout import STAND_IN_NOTE, CaptionedTable
from scoregauge.study.analyses.recovery import ITEM_INDICES
from scoregauge.study.config.schema import FACTOR_DEFAULTS
from scoregauge.study.item_sources import ItemSource
from scoregauge.study.reporting.comparisons import (
    OUTCOME_COLUMNS,
    compare_levels,
    compute_variance_explained,
    format_levels,
    select_main_cells,
)
from scoregauge.study.results import StudyResults

MAX_DISPLAYED_ROW_COUNT = 2000
_HEADINGS = {"mc_se": "Monte Carlo SE", "eta_squared": "η²", "rmse": "RMSE"}


def _build_table(caption: str, data: pd.DataFrame, note: str = "") -> CaptionedTable:
    """Return `data` with readable headings, and without the columns that are empty."""
    display = data.head(MAX_DISPLAYED_ROW_COUNT).drop(columns="condition", errors="ignore")
    display = display.loc[:, (display.notna() & (display != "")).any()]
    if "mc_se" in display:
        display["mc_se"] = display["mc_se"].map("{:.4f}".format, na_action="ignore")
    if len(data) > len(display):
        note += f" The first {len(display):,} of {len(data):,} rows; the CSV file has all."
    headings = {name: _HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in display}
    has_distinct_headings = len(set(headings.values())) == len(headings)
    display = display.rename(columns=headings if has_distinct_headings else {})
    return CaptionedTable(caption, data, display, note.strip())


def build_tables(results: StudyResults) -> dict[str, CaptionedTable]:
    cells, factors, tables = select_main_cells(results), results.factors, {}
    note = f" {STAND_IN_NOTE}" if results.has_stand_ins else ""
    if factors and len(cells):
        comparisons = {factor: compare_levels(cells, factor, factors) for factor in factors}
        tables["by_factor"] = _build_table(
            "Means at each level of each factor.",
            pd.concat(comparisons, names=["factor"]).reset_index(level=0).reset_index(drop=True),
            "Levels are compared over the combinations of the other factors that all of them "
            f"have. The Monte Carlo SE is an upper bound.{note}",
        )
        if len(variances := compute_variance_explained(results, cells)):
            tables["variance_explained"] = _build_table(
                "The proportion of variance that each factor and interaction explains.",
                variances,
                f"Within each block of crossed factors, with conditions weighted equally.{note}",
            )
    columns = [*factors, *OUTCOME_COLUMNS, "mean", "mc_se", "replications", "failures"]
    caption = "The main indices in each condition: means over replications."
    tables["conditions"] = _build_table(caption, cells[columns].reset_index(drop=True), note)
    if len(by_item := _summarize_items(results)):
        caption = "The recovery of each item's parameters, with the coverage of 95% intervals."
        tables["by_item"] = _build_table(caption, by_item, note)
    return tables


def _summarize_items(results: StudyResults) -> pd.DataFrame:
    cells = results.cells[results.cells["index"].isin(ITEM_INDICES)]
    if cells.empty:
        return cells
    true_values, errors, coverage = (
        cells[cells["index"] == index].set_index(["number", "estimator", "at"])
        for index in ITEM_INDICES
    )
    counts = errors["replications"]
    variances = errors["sd"].fillna(0) ** 2 * (counts - 1) / counts
    columns = {
        "true": true_values["mean"],
        "bias": errors["mean"],
        "rmse": np.sqrt(errors["mean"] ** 2 + variances),
        "coverage": coverage["mean"],
        "replications": counts,
    }
    table = pd.DataFrame(columns).reset_index().sort_values(["number", "at"], kind="stable")
    description = results.description
    names = {
        key: ItemSource.from_dict(data).item_names for key, data in description["sources"].items()
    }
    items = [
        names[description["conditions"][number]["settings"]["items"]][int(position) - 1]
        for number, position in zip(table["number"], table["at"], strict=True)
    ]
    table = results.add_labels(table.assign(item=items, parameter=table["estimator"].astype(str)))
    return table[[*results.factors, "item", "parameter", *columns]]


def build_design_table(results: StudyResults) -> CaptionedTable:
    """Return the levels of each factor that a block sets, and its replications."""
    descriptions, rows = results.description["conditions"], []
    blocks = [condition["block"] for condition in descriptions]
    for block, conditions in results.conditions.groupby(np.array(blocks)):
        settings = descriptions[conditions.index[0]]["settings"]
        labels = conditions.drop(columns=["condition", "design", "stand_in", "replications"])
        levels = {
            name: ", ".join(format_levels(labels[[name]])[name].unique())
            for name in labels.dropna(axis=1, how="all")
            if not (labels[name].astype(str) == str(FACTOR_DEFAULTS.get(name))).all()
        }
        for name in "estimators", "monte_carlo":
            if name in settings:
                levels[name] = ", ".join(map(str, np.atleast_1d(settings[name])))
        counts = dict.fromkeys(conditions["replications"].agg(["min", "max"]))
        levels["replications"] = " to ".join(map(str, counts))
        rows += [(block + 1, conditions["design"].iloc[0], *row) for row in levels.items()]
    table = pd.DataFrame(rows, columns=["block", "design", "factor", "levels"])
    caption = f"The design: {len(descriptions):,} conditions, with seed {results.config['seed']}."
    return _build_table(caption, table, "The factors of a block are crossed.")


def build_exception_tables(results: StudyResults) -> dict[str, CaptionedTable]:
    """Return the tables of failed replications and of undefined estimators, if there are any."""
    tables = {}
    if len(results.failures):
        failures = results.failures[["condition", *results.factors, "replication", "failure"]]
        tables["failures"] = _build_table("Replications that failed. None was redrawn.", failures)
    undefined = results.summary[results.summary["index"] == "undefined"]
    if len(undefined):
        caption = "Replications whose test does not have an estimator."
        columns = [*results.factors, "estimator", "replications"]
        tables["undefined"] = _build_table(caption, undefined[columns])
    return tables
