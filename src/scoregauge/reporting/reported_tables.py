"""Tables about reported scores. A chapter's tables have rows for each form, under its label."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from scoregauge.reporting.page import Part, ReportTable
from scoregauge.reporting.reported_score import RELIABILITY_THRESHOLD, ReportedScore

ReportedScores = Mapping[str, ReportedScore]
"""By form label. The single label "" stands for a report on one test, which has no form column."""

CLASSIFICATION_COLUMNS = ["accuracy", "consistency", "kappa", "false_positive", "false_negative"]
_SCORE_UNIT_COLUMNS = [
    *("mean", "sd", "observed_mean", "observed_sd", "expected_mean", "expected_sd"),
    *("se", "sem", "csem", "rmse"),
]
HEADINGS = {
    "observed_sd": "observed SD",
    "expected_sd": "expected SD",
    "n": "N",
    "sd": "SD",
    "se": "SE",
    "sem": "SEM",
    "csem": "CSEM",
    "rmse": "RMSE",
    "theta": "θ",
    "length_sd": "length SD",
    "rmse_best_path": "RMSE on the best path",
    "rmse_misrouted": "RMSE if misrouted",
    "percent": "expected %",
    "cumulative_percent": "expected cum. %",
    "observed_percent": "observed %",
    "observed_cumulative_percent": "observed cum. %",
    "true_percent": "true %",
    "pass_percent": "% at or above",
}
ERROR_NOTE = (
    "CSEM is the SD of the scores of examinees with one true score. RMSE adds their bias, which "
    "dominates near a floor or a ceiling."
)
CLASSIFICATION_TEXT = (
    "A score at or above a cut is in the level above it. Accuracy is the proportion of examinees "
    "placed at their true level, and consistency the proportion placed alike on two independent "
    "administrations. False positives and negatives are proportions of all examinees."
)


def stack_forms(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the forms' rows under a leading `form` column."""
    labelled_frames = [frame.assign(form=label) for label, frame in frames.items() if len(frame)]
    if not labelled_frames:
        return pd.DataFrame()
    table = pd.concat(labelled_frames, ignore_index=True)
    labels = table.pop("form")
    if list(frames) != [""]:
        table.insert(0, "form", labels)
    return table


def build_table(
    name: str,
    caption: str,
    scores: ReportedScores,
    build_rows: Callable[[str, ReportedScore], pd.DataFrame],
    note: str = "",
) -> list[Part]:
    """Return one table of `build_rows(label, score)` for all forms, or none if it has no rows."""
    table = stack_forms({label: build_rows(label, score) for label, score in scores.items()})
    return [create_table(name, caption, table, scores, note)] if len(table) else []


def create_table(
    name: str, caption: str, table: pd.DataFrame, scores: ReportedScores, note: str = ""
) -> ReportTable:
    """Return `table` with the headings and decimal places that suit `scores`."""
    error_digits = max(score.error_digits for score in scores.values())
    score_digits = max(score.digits for score in scores.values())
    column_digits = {
        **dict.fromkeys(_SCORE_UNIT_COLUMNS, error_digits),
        **dict.fromkeys(["score", "cut", "from", "to"], score_digits),
        **{str(column): 1 for column in table if str(column).endswith("percent")},
    }
    if "cut" in table and not np.allclose(
        table["cut"], table["cut"].round(score_digits), atol=1e-6, rtol=0
    ):
        column_digits["cut"] = score_digits + 2  # rounding could show a failing score as the cut
    return ReportTable(
        caption,
        table.dropna(axis=1, how="all"),
        column_digits=column_digits,
        headings=HEADINGS | {"score": next(iter(scores.values())).properties["noun"]},
        note=note,
        key_column_count=int("form" in table),
        name=name,
    )


def format_interval(row: pd.Series, index_name: str) -> str | None:
    lower, upper = (row.get(f"{index_name}_{end}", np.nan) for end in ("lower", "upper"))
    return None if pd.isna(lower) else f"{lower:.3f} to {upper:.3f}"


def summarize_reliability(score: ReportedScore) -> dict[str, Any]:
    """Return the score's model-based moments and reliability, with alpha if it was computed."""
    row, comparison = score.reliability, score.tables.get("comparison", pd.DataFrame())
    alphas = comparison.loc[comparison["index"] == "alpha", "value"] if len(comparison) else []
    return {
        "mean": row["mean"],
        "sd": compute_score_sd(row),
        "reliability": row["parallel_forms"],
        "95% interval": format_interval(row, "parallel_forms"),
        "sem": row["sem"],
        "alpha": next(iter(alphas), np.nan),
    }


def compute_score_sd(row: pd.Series) -> float:
    """Return the SD of observed scores from a row of a reliability table."""
    return float(np.sqrt(row["total_variance"]))


def format_reliable_ranges(score: ReportedScore) -> str:
    ranges = score.find_reliable_ranges()
    return "; ".join(f"{low:z.{score.digits}f} to {high:z.{score.digits}f}" for low, high in ranges)


def describe_headline(score: ReportedScore) -> str:
    """Return the sentences with which a report on one test begins."""
    row, properties = score.reliability, score.properties
    interval = format_interval(row, "parallel_forms")
    text = (
        f"The reported score, the {properties['description']} ({score.name}), has a reliability of "
        f"{row['parallel_forms']:.3f}{f' (95% interval {interval})' if interval else ''} and an "
        f"SEM of {row['sem']:.{score.error_digits}f} {properties['unit']}."
    )
    if len(classification := score.select_rows("classification")):
        accuracy, consistency = classification.loc[0, ["accuracy", "consistency"]]
        text += f" Classification accuracy is {accuracy:.3f}, and consistency {consistency:.3f}."
    if ranges := format_reliable_ranges(score):
        text += f" Conditional reliability exceeds {RELIABILITY_THRESHOLD:.2f} from {ranges}."
    return text


def build_range_table(scores: ReportedScores) -> list[Part]:
    def build_rows(_: str, score: ReportedScore) -> pd.DataFrame:
        row = {
            "true scores": format_reliable_ranges(score) or "none",
            "highest conditional reliability": score.curves["reliability"].max(),
        }
        return pd.DataFrame([row])

    caption = f"The range in which conditional reliability exceeds {RELIABILITY_THRESHOLD:.2f}."
    return build_table("reliable_range", caption, scores, build_rows)


def build_cut_error_table(scores: ReportedScores) -> list[Part]:
    def build_rows(_: str, score: ReportedScore) -> pd.DataFrame:
        if score.cuts.empty:
            return score.cuts
        rows = score.cuts[["level", "threshold", "theta", "csem", "rmse"]]
        rows = rows.rename(columns={"threshold": "cut"})
        if lowest_raw_scores := score.find_lowest_raw_scores():
            rows.insert(2, "lowest_raw_score", pd.array(lowest_raw_scores, dtype="Int64"))
        return rows

    caption = "Conditional standard error of measurement at the cut of each level."
    note = "θ is the true ability that corresponds to the cut."
    return build_table("csem_at_cuts", caption, scores, build_rows, note)


def build_classification_tables(scores: ReportedScores) -> list[Part]:
    """Return accuracy and consistency overall, at each cut and given each level."""

    def build_overall_rows(_: str, score: ReportedScore) -> pd.DataFrame:
        rows = score.select_rows("classification")
        if rows.empty:
            return rows
        intervals = {
            f"{name}, 95% interval": format_interval(rows.iloc[0], name)
            for name in ("accuracy", "consistency")
        }
        return rows[CLASSIFICATION_COLUMNS].assign(**intervals)

    def build_cut_rows(_: str, score: ReportedScore) -> pd.DataFrame:
        if score.cuts.empty:
            return score.cuts
        rows = score.cuts.assign(
            cut=score.cuts["threshold"], pass_percent=100 * score.cuts["pass_rate"]
        )
        return rows[["level", "cut", "pass_percent", *CLASSIFICATION_COLUMNS]]

    def build_level_rows(_: str, score: ReportedScore) -> pd.DataFrame:
        if score.cuts.empty:
            return score.cuts
        matrices = (score.get_confusion_matrix(kind) for kind in ("accuracy", "consistency"))
        return compute_level_indices(score.level_names, *matrices)

    return [
        *build_table(
            "classification",
            "Classification accuracy and consistency over all levels.",
            scores,
            build_overall_rows,
        ),
        *build_table(
            "classification_by_cut",
            "Classification accuracy and consistency at each cut.",
            scores,
            build_cut_rows,
        ),
        *build_table(
            "classification_by_level",
            "Classification accuracy and consistency given each level.",
            scores,
            build_level_rows,
            "Given the true level: the proportion placed there. Given the observed level: the "
            "proportion truly there, and the proportion placed there again.",
        ),
    ]


def compute_level_indices(
    level_names: list[str], accuracy_matrix: np.ndarray, consistency_matrix: np.ndarray
) -> pd.DataFrame:
    """Return indices conditional on each level. They are NaN for a level that nobody is in."""
    true_proportions, observed_proportions = accuracy_matrix.sum(1), accuracy_matrix.sum(0)

    def divide_diagonal(matrix: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return np.diag(matrix) / np.where(totals > 1e-9, totals, np.nan)

    columns = {
        "level": level_names,
        "true_percent": 100 * true_proportions,
        "percent": 100 * observed_proportions,
        "accuracy_given_true_level": divide_diagonal(accuracy_matrix, true_proportions),
        "accuracy_given_observed_level": divide_diagonal(accuracy_matrix, observed_proportions),
        "consistency": divide_diagonal(consistency_matrix, consistency_matrix.sum(1)),
    }
    return pd.DataFrame(columns)


def build_cross_tables(scores: ReportedScores) -> list[Part]:
    """Return the two cross-tables for each set of forms that share their level names."""
    forms_by_levels: dict[tuple[str, ...], dict[str, ReportedScore]] = {}
    for label, score in scores.items():
        if len(score.cuts):
            forms_by_levels.setdefault(tuple(score.level_names), {})[label] = score
    kinds = {
        "accuracy": ("true level", "Proportions of examinees by true level and observed level."),
        "consistency": ("first level", "Proportions of examinees by level on two administrations."),
    }
    tables: list[Part] = []
    for index, (level_names, forms) in enumerate(forms_by_levels.items()):
        # Users' level names are headings only, so that they cannot collide with other columns.
        columns = [f"level_{k}" for k in range(len(level_names))]
        for kind, (row_heading, caption) in kinds.items():
            frames = {}
            for label, score in forms.items():
                frames[label] = pd.DataFrame(score.get_confusion_matrix(kind), columns=columns)
                frames[label].insert(0, row_heading, level_names)
            table = stack_forms(frames)
            tables.append(
                ReportTable(
                    caption,
                    table,
                    headings=dict(zip(columns, level_names, strict=True)),
                    key_column_count=int("form" in table),
                    name=f"{kind}_cross_table" + (f"_{index + 1}" if index else ""),
                )
            )
    return tables


def describe_conversion(score: ReportedScore) -> str:
    """Return the note of a raw-to-scale table."""
    has_se = score.conversion is not None and "se" in score.conversion
    has_blanks = score.conversion is not None and bool(score.conversion["csem"].isna().any())
    blank_note = ", and blank if no ability in the analyzed range has it" * has_blanks
    se_note = "SE is the estimator's own standard error, blank at a bound on θ. " * has_se
    return f"{se_note}{ERROR_NOTE} Both are for a true score equal to the row's score{blank_note}."
