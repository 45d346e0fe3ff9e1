"""The chapter's sections, with tables that run across forms."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from scoregauge.reporting import methods
from scoregauge.reporting.chapter.summary import CompositeSummary, FormSummary
from scoregauge.reporting.page import Part, ReportFigure, ReportTable, Section
from scoregauge.reporting.reported_score import RELIABILITY_THRESHOLD, ReportedScore
from scoregauge.reporting.reported_tables import (
    CLASSIFICATION_COLUMNS,
    CLASSIFICATION_TEXT,
    ERROR_NOTE,
    HEADINGS,
    build_classification_tables,
    build_cross_tables,
    build_cut_error_table,
    build_range_table,
    build_table,
    create_table,
    describe_conversion,
    stack_forms,
    summarize_reliability,
)

Forms = Mapping[str, FormSummary]
_DESIGN_CAPTIONS = {
    "booklets": "Reliability by booklet.",
    "paths": "The proportion of examinees on each path of a multistage test.",
    "test_length": "The distribution of an adaptive test's length.",
}


def get_figure_name(form_index: int) -> str:
    """Return a file name that does not depend on the user's text."""
    return f"form_{form_index + 1}"


def build_chapter_sections(
    forms: Forms, composites: Mapping[str, CompositeSummary], introduction: list[str]
) -> list[Section]:
    scores = _get_scores(forms)
    classification = [*build_classification_tables(scores), *build_cross_tables(scores)]
    method_parts = _build_methods(forms, composites)
    method_text = " ".join(part for part in method_parts if isinstance(part, str))
    sections = [
        Section("Tests and scores", [*introduction, *_build_overview(forms)]),
        Section("Reliability", _build_reliability(forms)),
        Section("Subgroups", _build_subgroups(forms), level=2),
        Section("Strands", _build_strands(forms), level=2),
        Section("Error across the scale", _build_precision(forms)),
        Section("Classification", [CLASSIFICATION_TEXT, *classification] if classification else []),
        Section("Composites", _build_composites(composites)),
        Section("Test design", _build_designs(forms)),
        Section("Model fit", _build_fit(forms)),
        Section("Methods", method_parts),
        Section("References", [*methods.list_references(method_text)], level=2),
        Section("Score tables", _build_score_tables(forms)),
    ]
    return [section for section in sections if section.parts]


def _get_scores(forms: Forms) -> dict[str, ReportedScore]:
    return {label: form.score for label, form in forms.items()}


def _build_overview(forms: Forms) -> list[Part]:
    def build_rows(_: str, score: ReportedScore) -> pd.DataFrame:
        conversion = score.conversion
        raw_scores = None if conversion is None else conversion["raw_score"].iloc[[0, -1]]
        row = {
            "items": score.metadata["item_count"],
            "raw scores": None if raw_scores is None else "{} to {}".format(*raw_scores),
            "design": score.metadata["inputs"].get("Design"),
            "reported score": score.properties["description"],
        }
        return pd.DataFrame([row])

    return build_table(
        "forms", "The forms and their reported scores.", _get_scores(forms), build_rows
    )


def _build_reliability(forms: Forms) -> list[Part]:
    def build_rows(label: str, score: ReportedScore) -> pd.DataFrame:
        observed = dict.fromkeys(["n", "observed_mean", "observed_sd"]) | dict(
            forms[label].observed
        )
        row = pd.DataFrame([observed | summarize_reliability(score)])
        row = row.astype({"n": "Int64", "observed_mean": float, "observed_sd": float})
        return row.rename(columns={"mean": "expected_mean", "sd": "expected_sd"})

    scores = _get_scores(forms)
    values = {label: score.reliability["parallel_forms"] for label, score in scores.items()}
    lowest, highest = min(values, key=values.__getitem__), max(values, key=values.__getitem__)
    text = f"The reported score has a reliability of {values[lowest]:.3f}."
    if lowest != highest:
        text = (
            f"The reliability of the reported scores ranges from {values[lowest]:.3f} ({lowest}) "
            f"to {values[highest]:.3f} ({highest})."
        )
    note = "Expected values, reliability and SEM come from the model."
    if any(form.observed for form in forms.values()):
        note += " Alpha is that of the raw score, among examinees who answered every item."
    caption = "Reliability and standard error of measurement of the reported score."
    return [text, *build_table("reliability", caption, scores, build_rows, note)]


def _build_subgroups(forms: Forms) -> list[Part]:
    skipped_by_reason: dict[str, list[str]] = {}
    for label, form in forms.items():
        for subgroup, reason in form.skipped_subgroups.items():
            skipped_by_reason.setdefault(reason, []).append(f"{subgroup} ({label})")
    notes = [
        f"Not estimated, because {reason}: {'; '.join(subgroups)}."
        for reason, subgroups in skipped_by_reason.items()
    ]
    return build_table(
        "reliability_by_subgroup",
        "The reported score by subgroup.",
        _get_scores(forms),
        lambda label, _: forms[label].subgroups,
        " ".join(["Reliability is lower in a subgroup whose abilities vary less.", *notes]),
    )


def _build_strands(forms: Forms) -> list[Part]:
    scores = _get_scores(forms)
    return [
        *build_table(
            "reliability_by_strand",
            "Reliability by strand.",
            scores,
            lambda label, _: forms[label].strands,
            "Each strand is scored from its own items. The SEM is in the units of its score.",
        ),
        *build_table(
            "strand_correlations",
            "Correlations among strand scores.",
            scores,
            lambda label, _: forms[label].strand_correlations,
            "Observed below the diagonal. Above it, divided by the root of the product of the two "
            "reliabilities; sampling error can take these values past 1.",
        ),
    ]


def _build_precision(forms: Forms) -> list[Part]:
    scores = _get_scores(forms)
    parts: list[Part] = [
        f"{ERROR_NOTE} In the figures, shading marks where conditional reliability exceeds "
        f"{RELIABILITY_THRESHOLD:.2f}, and a labelled line marks the cut at which a level starts.",
        *build_cut_error_table(scores),
        *build_range_table(scores),
    ]
    for index, (label, form) in enumerate(forms.items()):
        kinds = "observed and expected distributions" if form.observed else "expected distribution"
        caption = f"{label}: CSEM and RMSE (left), and the {kinds} of the reported score (right)."
        parts.append(ReportFigure(caption, Path("figures", f"{get_figure_name(index)}.png")))
    return parts


def _build_composites(composites: Mapping[str, CompositeSummary]) -> list[Part]:
    summaries, cut_rows = [], []
    for name, composite in composites.items():
        reliability = composite.tables["reliability"].iloc[0]
        terms = (f"{weight:g} × {label}" for label, weight in composite.weights.items())
        summary = {
            "composite": name,
            "weighted sum": " + ".join(terms),
            "reliability": reliability["parallel_forms"],
            "sem": reliability["sem"],
        }
        if composite.level_names:
            summary |= (
                composite.tables["classification"].iloc[0][["accuracy", "consistency"]].to_dict()
            )
            by_cut = composite.tables["classification_by_cut"]
            labels = {
                "composite": name,
                "level": composite.level_names[1:],
                "threshold": by_cut["threshold"],
                "pass_percent": 100 * by_cut["pass_rate"],
            }
            cut_rows.append(pd.DataFrame(labels).join(by_cut[CLASSIFICATION_COLUMNS]))
        summaries.append(summary)
    parts: list[Part] = []
    if summaries:
        caption = "Reliability of the composites."
        parts.append(
            ReportTable(caption, pd.DataFrame(summaries), headings=HEADINGS, name="composites")
        )
    if cut_rows:
        table = ReportTable(
            "Classification by the composites at each cut.",
            pd.concat(cut_rows, ignore_index=True),
            column_digits={"pass_percent": 1},
            headings=HEADINGS | {"threshold": "cut"},
            key_column_count=1,
            name="composite_classification",
        )
        parts.append(table)
    return parts


def _build_designs(forms: Forms) -> list[Part]:
    parts: list[Part] = []
    for name, caption in _DESIGN_CAPTIONS.items():
        frames = {}
        for label, form in forms.items():
            table = form.score.tables.get(name, pd.DataFrame())
            if "estimator" in table:
                table = form.score.select_rows(name).drop(columns="estimator")
            frames[label] = table.iloc[:, :7]
        if len(table := stack_forms(frames)):
            parts.append(
                ReportTable(caption, table, headings=HEADINGS, key_column_count=1, name=name)
            )
    return parts


def _build_fit(forms: Forms) -> list[Part]:
    flags = {
        label: form.score.tables["fit_flags"].filter(["items", "evidence", "meaning"])
        for label, form in forms.items()
        if "fit_flags" in form.score.tables
    }
    if not flags:
        return []
    text = f"The responses to {_name_forms(list(flags), forms)} were checked against the model."
    if (table := stack_forms(flags)).empty:
        return [f"{text} No item or pair of items was flagged."]
    return [
        text,
        ReportTable("What was flagged, and why.", table, key_column_count=1, name="fit_flags"),
    ]


def _name_forms(labels: list[str], forms: Forms) -> str:
    if len(labels) < len(forms):
        return "; ".join(labels)
    return "every form" if len(forms) > 1 else "the test"


def _build_methods(forms: Forms, composites: Mapping[str, CompositeSummary]) -> list[Part]:
    """Return each sentence once, naming the forms to which it applies unless it applies to all."""
    labels_by_sentence: dict[str, list[str]] = {}
    for label, form in forms.items():
        is_checked = "fit_flags" in form.score.tables
        fit_sentence = methods.FIT_CHECKED if is_checked else methods.FIT_NOT_CHECKED
        for sentence in (*methods.describe_computation(form.score), *form.methods, fit_sentence):
            labels_by_sentence.setdefault(sentence, []).append(label)
    sentences_by_labels: dict[tuple[str, ...], list[str]] = {tuple(forms): []}
    for sentence, labels in labels_by_sentence.items():
        sentences_by_labels.setdefault(tuple(labels), []).append(sentence)
    common_sentences = sentences_by_labels.pop(tuple(forms))
    error_sentences = methods.describe_numerical_error(_get_scores(forms).values())
    return [
        f"{methods.OPENING} {methods.DEFINITIONS}",
        " ".join([*common_sentences, *error_sentences]),
        *(
            f"For {'; '.join(labels)}: {' '.join(sentences)}"
            for labels, sentences in sentences_by_labels.items()
        ),
        *(
            f"For {name}: {' '.join([composite.methods, *composite.notes])}"
            for name, composite in composites.items()
        ),
        *build_table(
            "settings",
            "The settings of each form.",
            _get_scores(forms),
            lambda label, _: _list_settings(forms[label]),
        ),
    ]


def _list_settings(form: FormSummary) -> pd.DataFrame:
    settings = [*form.score.metadata["inputs"].items()]
    settings += [("Notes", " ".join(form.notes))] if form.notes else []
    return pd.DataFrame(settings, columns=["setting", "value"])


def _build_score_tables(forms: Forms) -> list[Part]:
    parts: list[Part] = []
    for index, (label, form) in enumerate(forms.items()):
        score, table = form.score, form.distribution
        if score.conversion is not None:
            caption, note = (
                f"{label}: from raw score to reported score.",
                describe_conversion(score),
            )
            table = table.drop(columns=["score"] * (score.name == "sum"))
        else:
            caption = f"{label}: error and distribution by interval of the reported score."
            note = (
                "The response pattern determines the score, so there is no raw-to-scale table. "
                f"{ERROR_NOTE} Both are those of the interval's midpoint."
            )
            table = table.drop(columns="score")
        parts.append(create_table(f"score_table_{index + 1}", caption, table, {label: score}, note))
    return parts
