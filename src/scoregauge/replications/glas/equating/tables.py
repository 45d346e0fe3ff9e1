"""Glas's (2019) Tables 11.1, 11.4 and 11.5."""

import pandas as pd

from scoregauge.replications.findings import build_findings_table
from scoregauge.replications.glas.equating.findings import list_findings
from scoregauge.replications.glas.equating.values import (
    FACTORS,
    build_error_table,
    build_example_table,
)
from scoregauge.replications.selection import uses_stand_ins
from scoregauge.reporting.layout import STAND_IN_NOTE, CaptionedTable
from scoregauge.study.results import StudyResults

_EXAMPLE_HEADINGS = {"frequency": "Freq.", "cumulative": "Prob.", "theta": "θ", "theta_se": "SE"}
_FACTOR_HEADINGS = {
    "test_length": "Test length",
    "anchor": "Anchor length",
    "second_population": "Second group",
    "cuts": "Cut",
    "linking_size": "Linking students",
}
_ERROR_HEADINGS = {
    "eq11_12_median": "Mean difficulties (11.12)",
    "eq11_14": "Group means (11.14)",
    "eq11_16": "Cut scores (11.16)",
}
# The analytic error and the simulated SD under each heading.
_CHECK_COLUMNS = {
    "Mean difficulties (11.12)": ("eq11_12_median", "eq11_12_sd"),
    "Group means (11.14)": ("eq11_14", "eq11_14_sd"),
    "Linking part of 11.16": ("linking", "linking_sd"),
}
_TABLES = {
    "common_items": ("11.4", "common items"),
    "common_examinees": ("11.5", "common students"),
}
_ERROR_NOTE = (
    "Means over replications; for eq. 11.12 the median, since one slope estimate near 0 can "
    "dominate its mean."
)
_CHECK_NOTE = (
    "In parentheses, the SD of estimate minus truth over replications. The linking part of eq. "
    "11.16 is due to the calibration; the rest is measurement error."
)


def build_tables(results: StudyResults) -> dict[str, CaptionedTable]:
    stand_in_note = f" {STAND_IN_NOTE}" if uses_stand_ins(results) else ""
    example = build_example_table(results)
    tables = {
        "findings": build_findings_table(list_findings(results)),
        "table11_1": CaptionedTable(
            "Proficiency estimates and their standard errors on two linked tests, A and B (Glas's "
            "Table 11.1).",
            example,
            _arrange_example(example),
            f"Prob. is cumulative, and θ is the MAP given the score.{stand_in_note}",
        ),
    }
    for link, (number, subject) in _TABLES.items():
        errors, name = build_error_table(results, link), "table" + number.replace(".", "_")
        ordered = errors.sort_values(["test_length", "anchor"], ascending=False, kind="stable")
        factors = ordered[FACTORS[link]].rename(columns=_FACTOR_HEADINGS)
        display = factors.join(ordered[list(_ERROR_HEADINGS)].rename(columns=_ERROR_HEADINGS))
        if link == "common_items":
            display.insert(2, "Total items", 2 * ordered["test_length"] - ordered["anchor"])
        note = (
            f" Failed calibrations, which are left out: {errors['failures'].sum()}.{stand_in_note}"
        )
        tables[name] = CaptionedTable(
            f"Equating errors with {subject} (Glas's Table {number}).",
            errors,
            display,
            _ERROR_NOTE + note,
        )
        pairs = {
            heading: [f"{error:.3f} ({sd:.3f})" for error, sd in ordered[list(columns)].to_numpy()]
            for heading, columns in _CHECK_COLUMNS.items()
        }
        tables[f"{name}_check"] = CaptionedTable(
            f"Analytic errors with {subject}, beside the simulated ones.",
            errors,
            factors.assign(**pairs).replace(r" \(nan\)", "", regex=True),
            _CHECK_NOTE + note,
        )
    return tables


def _arrange_example(example: pd.DataFrame) -> pd.DataFrame:
    """Return the two tests side by side."""
    columns = {
        f"{heading}, {test}": rows.set_index("score")[column]
        for test, rows in example.groupby("test")
        for column, heading in _EXAMPLE_HEADINGS.items()
    }
    return pd.DataFrame(columns).rename_axis("Score").reset_index()
