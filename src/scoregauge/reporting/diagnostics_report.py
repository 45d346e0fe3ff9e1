"""The sections of a report on model fit."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from scoregauge.diagnostics import flags
from scoregauge.diagnostics.significance import FALSE_ALARM_RATE
from scoregauge.reporting.page import ReportFigure, ReportTable, Section

_LISTED_ROW_COUNT = 15
_HEADINGS = {
    "s_x2": "S-X²",
    "item_total_correlation": "item-total r",
    "rmsd": "RMSD",
    "q3": "Q3",
    "expected_q3": "expected Q3",
    "eap": "EAP",
    "sd": "SD",
}
_ITEM_COLUMNS = [
    *("item", "examinees", "mean", "item_total_correlation", "s_x2", "df", "p"),
    *("infit", "outfit", "displacement", "rmsd", "flagged"),
]
_METHODS = (
    "A flag needs a large effect and a significant test. Each kind of test is adjusted for its "
    f"number by Benjamini and Hochberg's procedure, at {FALSE_ALARM_RATE:g}. The smallest flagged "
    f"effects are an RMSD of {flags.MIN_RMSD:g} in probability, a displacement of "
    f"{flags.MIN_DISPLACEMENT_SDS:g} population SDs, and a Q3 {flags.MIN_Q3_EXCESS:g} above its "
    "expected value.",
    "Observed curves count each examinee at every ability, in proportion to the posterior. "
    "Displacement is the change in an item's difficulty if it alone is estimated again; positive "
    "is harder. Item-total correlations exclude the item. S-X² compares counts at each summed "
    "score (Orlando & Thissen, 2000). Infit, outfit, Q3 (Yen, 1984) and lz are at the EAP. That "
    "makes infit and outfit fall below 1 in short tests, so they raise no flag.",
)


def summarize_flags(tables: Mapping[str, pd.DataFrame]) -> str:
    """Return a sentence with the numbers of flagged items, pairs and examinees."""
    subjects = {"item_fit": "items", "local_dependence": "item pairs", "person_fit": "examinees"}
    counts = [
        f"{tables[name]['flagged'].sum():,} of {len(tables[name]):,} {subject}"
        for name, subject in subjects.items()
        if name in tables
    ]
    return f"Flagged: {', '.join(counts)}."


def _format_table(caption: str, table: pd.DataFrame) -> ReportTable:
    table = table.dropna(axis=1, how="all")
    whole_numbers = [name for name in ("examinees", "df") if name in table]
    table = table.assign(**{name: table[name].round().astype("Int64") for name in whole_numbers})
    if "flagged" in table:
        table = table.assign(flagged=table["flagged"].map({True: "yes", False: ""}))
    return ReportTable(caption, table.rename(columns=_HEADINGS))


def build_flag_section(tables: Mapping[str, pd.DataFrame], heading: str = "Flags") -> Section:
    """Return the summary of the flags, with the evidence for each."""
    section = Section(heading, [summarize_flags(tables)])
    if len(tables["flags"]):
        table = tables["flags"][["items", "evidence", "meaning"]]
        section.parts.append(ReportTable("What was flagged, and why.", table))
    return section


def build_diagnostics_sections(
    tables: Mapping[str, pd.DataFrame], notes: list[str], figures: Mapping[str, ReportFigure]
) -> list[Section]:
    """Return the sections of the statistics in `tables`."""

    def list_figures(*kinds: str) -> list[ReportFigure]:
        return [figures[kind] for kind in kinds if kind in figures]

    summary = build_flag_section(tables)
    summary.parts.extend(notes)
    item_table = _format_table("Item fit.", tables["item_fit"][_ITEM_COLUMNS])
    sections = [summary, Section("Items", [*list_figures("overview", "curves"), item_table])]
    if "options" in tables:
        caption = (
            "Options. The rest score is the proportion of points on the other items. A wrong "
            "option with a positive correlation suggests a wrong key."
        )
        sections.append(Section("Options", [_format_table(caption, tables["options"])]))
    if "groups" in tables:
        section = Section("Groups", [_format_table("Ability by group.", tables["groups"])])
        if "group_fit" in tables:
            ranked = tables["group_fit"].sort_values(["flagged", "rmsd"], ascending=False)
            caption = (
                "The largest departures from the model in a group. The mean deviation is the "
                "observed less the expected item score."
            )
            section.parts.append(_format_table(caption, _select_leading_rows(ranked)))
        sections.append(section)
    if len(pairs := tables.get("local_dependence", pd.DataFrame())):
        ranked = pairs.assign(excess=pairs["q3"] - pairs["expected_q3"])
        ranked = ranked.sort_values(["flagged", "excess"], ascending=False)
        columns = ["item_1", "item_2", "examinees", "q3", "expected_q3", "p", "flagged"]
        caption = "The pairs whose Q3 is furthest above its expected value."
        table = _format_table(caption, _select_leading_rows(ranked)[columns])
        sections.append(Section("Local dependence", [*list_figures("q3"), table]))
    if "person_fit" in tables:
        ranked = tables["person_fit"].nsmallest(_LISTED_ROW_COUNT, "p")
        table = _format_table("The least expected response patterns.", ranked)
        sections.append(Section("Examinees", [*list_figures("person_fit"), table]))
    return [*sections, Section("Methods", list(_METHODS))]


def _select_leading_rows(ranked: pd.DataFrame) -> pd.DataFrame:
    return ranked.head(max(_LISTED_ROW_COUNT, ranked["flagged"].sum()))
