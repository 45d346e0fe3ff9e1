"""The report on one test: first the reported score, and then the comparison of estimators."""

from collections.abc import Mapping

import pandas as pd

from scoregauge.reporting import methods
from scoregauge.reporting.page import Part, ReportFigure, ReportTable, Section
from scoregauge.reporting.reported_score import ReportedScore
from scoregauge.reporting.reported_tables import (
    CLASSIFICATION_COLUMNS,
    CLASSIFICATION_TEXT,
    HEADINGS,
    build_classification_tables,
    build_cross_tables,
    build_cut_error_table,
    create_table,
    describe_conversion,
    describe_headline,
    format_interval,
    summarize_reliability,
)

_RELIABILITY_COLUMNS = [
    *("parallel_forms", "squared_correlation", "sem", "rmse", "share_at_bounds", "numerical_error")
]
_ADVICE = (
    "Parallel-forms reliability is the correlation between two independent administrations, and is "
    "the one to compare with alpha. The squared correlation says how closely the score follows θ; "
    "for the EAP, it is what other programs estimate as empirical reliability."
)
_REPORTED_SCORE_HINT = (
    "If examinees receive another of the scores compared below, name it with the option "
    "--reported-score (in Python, select_reported_score)."
)


def build_accuracy_sections(
    score: ReportedScore,
    notes: list[str],
    figures: Mapping[str, ReportFigure],
    extra_captions: Mapping[str, str],
) -> list[Section]:
    """Return the sections. `extra_captions` names the tables that a test design adds."""
    figures = dict(figures)
    precision, distribution = (
        [figures.pop(kind)] if kind in figures else [] for kind in ("precision", "distribution")
    )
    comparison_figures = [
        figures.pop(kind) for kind in ("csem", "bias", "information") if kind in figures
    ]
    design_tables = [
        ReportTable(caption, score.tables[name], headings=HEADINGS)
        for name, caption in extra_captions.items()
        if len(score.tables.get(name, ()))
    ]
    inputs = pd.DataFrame(score.metadata["inputs"].items(), columns=["setting", "value"])
    sections = [
        Section("The reported score", [*_build_headline(score), *precision]),
        Section("The test as read", [ReportTable("", inputs), *notes]),
        Section("Model fit", _build_fit(score)),
        Section("Classification", _build_classification(score)),
        Section("Subgroups", _build_breakdown(score, "subgroup")),
        Section("Subscores", _build_breakdown(score, "subscore")),
        Section("Test design", [*design_tables, *figures.values()]),
        Section("Score conversion", [*distribution, *_build_conversion(score)]),
        Section("Comparison of estimators", [*_build_comparison(score), *comparison_figures]),
        Section("Method", _build_methods(score)),
        Section("Items", _build_items(score)),
    ]
    return [section for section in sections if section.parts]


def summarize_accuracy(score: ReportedScore, notes: list[str]) -> list[str | pd.DataFrame]:
    """Return the lines and tables of the terminal summary."""
    table = score.tables["reliability"][
        ["estimator", "parallel_forms", "squared_correlation", "sem"]
    ]
    if len(classification := score.tables["classification"]):
        table = table.merge(classification[["estimator", "accuracy", "consistency"]], how="left")
    lines = [f"{name}: {text}" for name, text in score.metadata["inputs"].items()]
    return [*lines, *notes, "", describe_headline(score), table]


def _build_headline(score: ReportedScore) -> list[Part]:
    summary = pd.DataFrame([summarize_reliability(score)])
    caption = f"The {score.properties['description']} in the population."
    parts: list[Part] = [describe_headline(score), create_table("", caption, summary, {"": score})]
    return parts + [_REPORTED_SCORE_HINT] * (len(score.metadata["scores"]) > 1)


def _build_fit(score: ReportedScore) -> list[Part]:
    flags = score.tables.get("fit_flags")
    if flags is None:
        return []
    if flags.empty:
        return ["The responses were checked against the model, and nothing was flagged."]
    return [ReportTable("What was flagged, and why.", flags[["items", "evidence", "meaning"]])]


def _build_classification(score: ReportedScore) -> list[Part]:
    if score.cuts.empty:
        return []
    scores = {"": score}
    return [
        CLASSIFICATION_TEXT + " Level 0 is below the lowest cut." * (not score.given_level_names),
        *build_classification_tables(scores),
        *build_cut_error_table(scores),
        *build_cross_tables(scores),
    ]


def _build_breakdown(score: ReportedScore, kind: str) -> list[Part]:
    """Return the tables by subgroup or by subscore, with the reported score's rows first."""
    reported_names = [score.name, score.properties["estimator"]]
    parts: list[Part] = []
    for name, columns in (
        ("reliability", _RELIABILITY_COLUMNS),
        ("classification", CLASSIFICATION_COLUMNS),
    ):
        table = score.tables.get(f"{kind}_{name}", pd.DataFrame())
        if table.empty:
            continue
        table = table[["estimator", kind, *columns]]
        order = list(dict.fromkeys([*reported_names, *table["estimator"]]))
        table = table.iloc[table["estimator"].map(order.index).argsort(kind="stable")]
        caption = f"{name.capitalize()} by {kind}."
        parts.append(ReportTable(caption, table, headings=HEADINGS, key_column_count=1))
    if kind == "subscore":
        remark = "Each strand is scored from its own items. Cuts keep their position on θ."
    else:
        groups = "; ".join(f"{name}: {text}" for name, text in score.metadata["subgroups"].items())
        remark = f"The prior, bounds and cuts are the same for all. {groups}."
    return [remark, *parts] if parts else []


def _build_conversion(score: ReportedScore) -> list[Part]:
    parts: list[Part] = []
    if score.conversion is not None:
        caption = "From the raw score to the reported score."
        table = score.conversion.drop(columns=["score"] * (score.name == "sum"))
        parts.append(create_table("", caption, table, {"": score}, describe_conversion(score)))
    conversion = score.tables.get("conversion", pd.DataFrame())
    if len(conversion) and len(score.tables.get("distribution", ())):
        table = score.tables["distribution"][["score", "probability"]].copy()
        for name, rows in conversion.groupby("estimator", sort=False):
            table[name], table[f"{name} SE"] = rows["theta"].to_numpy(), rows["se"].to_numpy()
        parts.append(ReportTable("From the raw score to θ, by estimator.", table))
    return parts


def _build_comparison(score: ReportedScore) -> list[Part]:
    reliability, tables = score.tables["reliability"], score.tables
    descriptions = [score.metadata["scores"][name]["description"] for name in reliability.estimator]
    table = reliability[["estimator", *_RELIABILITY_COLUMNS]]
    table.insert(1, "score", descriptions)
    caption = "Reliability of each score. SEM and RMSE are in the score's own units."
    parts: list[Part] = [_ADVICE, ReportTable(caption, table, headings=HEADINGS)]
    parts += _build_intervals(reliability, _RELIABILITY_COLUMNS)
    if len(tables.get("bounds", ())):
        caption = "Bounded estimators. Quote their reliability together with the bounds."
        table = tables["bounds"].drop(columns=["rmse", "numerical_error"])
        parts.append(ReportTable(caption, table, headings=HEADINGS, key_column_count=1))
    if len(classification := tables.get("classification", pd.DataFrame())):
        caption = "Classification by each score, over all cuts together."
        parts.append(ReportTable(caption, classification[["estimator", *CLASSIFICATION_COLUMNS]]))
        parts += _build_intervals(classification, CLASSIFICATION_COLUMNS)
        columns = ["estimator", "cut", "given_on", "given", "threshold", "pass_rate"]
        table = tables["classification_by_cut"][[*columns, *CLASSIFICATION_COLUMNS]]
        caption = "Classification at each cut. The threshold is the cut in the score's own units."
        parts.append(ReportTable(caption, table, key_column_count=1))
    if len(tables.get("comparison", ())):
        caption = "What other methods would report."
        parts.append(ReportTable(caption, tables["comparison"], key_column_count=1))
    return parts


def _build_intervals(table: pd.DataFrame, index_names: list[str]) -> list[Part]:
    columns = {
        name: [format_interval(row, name) for _, row in table.iterrows()]
        for name in index_names
        if f"{name}_lower" in table
    }
    caption = "95% confidence intervals, from the uncertainty of the calibration."
    return [ReportTable(caption, table[["estimator"]].assign(**columns))] if columns else []


def _build_methods(score: ReportedScore) -> list[Part]:
    sentences = [
        methods.OPENING,
        *methods.describe_settings(score),
        *methods.describe_computation(score),
        *methods.describe_numerical_error([score]),
        methods.DEFINITIONS,
        methods.FIT_CHECKED if "fit_flags" in score.tables else methods.FIT_NOT_CHECKED,
    ]
    text = " ".join(sentences)
    return [text, *methods.list_references(text)]


def _build_items(score: ReportedScore) -> list[Part]:
    items = score.tables["items_as_read"]
    parameters = items.iloc[:, : items.shape[1] - score.metadata["extra_column_count"]]
    return [ReportTable("The item parameters as read.", parameters)]
