"""The number-correct paper's Table 1 and fitted curves, and their sensitivity to the stand-ins."""

import pandas as pd

from scoregauge.replications.findings import build_findings_table
from scoregauge.replications.number_correct.findings import list_findings
from scoregauge.replications.number_correct.published_values import ESTIMATES, NUMBER_CORRECT, TESTS
from scoregauge.replications.number_correct.values import SCORE_LEVELS, ItemSetResults
from scoregauge.replications.selection import get_summary_value, uses_stand_ins
from scoregauge.reporting.layout import STAND_IN_NOTE, CaptionedTable
from scoregauge.study.results import StudyResults


def build_tables(results: StudyResults) -> dict[str, CaptionedTable]:
    note = STAND_IN_NOTE if uses_stand_ins(results) else ""
    return {
        "findings": build_findings_table(list_findings(results)),
        "table1": _build_reliability_table(results, note),
        "sensitivity": _build_sensitivity_table(results, note),
        "fitted_curves": _build_fitted_curve_table(results, note),
    }


def _build_reliability_table(results: StudyResults, note: str) -> CaptionedTable:
    rows, display_rows = [], []
    for test in TESTS:
        is_tuned = bool(results.config["items"].get(test.name, {}).get("tune"))
        replicated = {}
        for score, printed in test.reliabilities.items():
            levels = {"design": "table", "items": test.name, "index": "parallel_forms"}
            levels |= SCORE_LEVELS[score]
            replicated[score] = get_summary_value(results, "mean", **levels)
            rows.append(
                {
                    "test": test.name,
                    "score": score,
                    "published": printed,
                    "ours": replicated[score],
                    "lowest": get_summary_value(results, "min", **levels),
                    "highest": get_summary_value(results, "max", **levels),
                    "simulated": get_summary_value(results, "mean", method="simulation", **levels),
                    "tuned": is_tuned and score == NUMBER_CORRECT,
                    "stand_in": uses_stand_ins(results, items=test.name),
                }
            )
        display_rows.append({"Test": test.name, "Source": "Published", **test.reliabilities})
        display_rows.append(
            {"Test": "", "Source": "Ours, tuned" if is_tuned else "Ours", **replicated}
        )
    table = pd.DataFrame(rows)
    if table["tuned"].any():
        note += (
            " They are tuned to the published mean score and number-correct reliability; the "
            "other three columns are predictions."
        )
    return CaptionedTable(
        "Reliabilities under number-correct and IRT scoring (the paper's Table 1).",
        table,
        pd.DataFrame(display_rows),
        f"Parallel-forms reliability; ours are means over draws. {note}".strip(),
    )


def _build_sensitivity_table(results: StudyResults, note: str) -> CaptionedTable:
    tables = []
    for test in TESTS:
        item_sets = ItemSetResults.from_all_stand_ins(results, test)
        columns = {score: item_sets.get_values("parallel_forms", score) for score in ESTIMATES}
        means = pd.DataFrame(columns).groupby("items", sort=False).mean()
        printed = pd.DataFrame(test.reliabilities, index=[f"{test.name}, published"])
        tables += [printed[list(ESTIMATES)], means]
    table = pd.concat(tables).rename_axis("items").reset_index()
    return CaptionedTable(
        "Reliabilities when the stand-ins' spread of difficulties and their guessing are varied.",
        table,
        table.rename(columns={"items": "Items"}),
        f"Means over draws. Each item set is tuned as in Table 1. {note}".strip(),
    )


def _build_fitted_curve_table(results: StudyResults, note: str) -> CaptionedTable:
    rows = []
    for test in TESTS:
        item_set = ItemSetResults.from_plotted_draw(results, test)
        parameters = item_set.get_fitted_curve()
        rows.append({"test": test.name, **parameters, "stand_in": item_set.has_stand_ins})
    table = pd.DataFrame(rows)
    headings = {"test": "Test", "slope": "Slope, α", "location": "Location, β", "floor": "Floor, γ"}
    display = table[list(headings)].rename(columns=headings)
    display["R²"] = table["r_squared"].map("{:.5f}".format, na_action="ignore")
    caption = "The 3PL curves fitted to the test characteristic curves."
    return CaptionedTable(caption, table, display, note)
