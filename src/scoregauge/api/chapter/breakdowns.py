"""A form's reliability by subgroup and by strand."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scoregauge.api.chapter.form import Form, get_labels
from scoregauge.api.chapter.observed import ObservedSample
from scoregauge.core.errors import InputError
from scoregauge.core.types import BoolArray
from scoregauge.model.population import Population, as_population
from scoregauge.reporting.reported_score import ReportedScore
from scoregauge.reporting.reported_tables import compute_score_sd

MAX_SUBGROUP_COUNT = 100
_SUBGROUP_COLUMNS = [
    *("subgroup", "n", "observed_mean", "observed_sd", "expected_mean", "expected_sd"),
    *("reliability", "sem", "alpha", "accuracy"),
]


@dataclass(frozen=True)
class Subgroup:
    """Examinees with one value in a column (`is_member`), or a specified population.

    A subgroup has a `population`, or else a `skip_reason`.
    """

    is_member: BoolArray | None
    population: Population | None = None
    skip_reason: str = ""


def find_subgroups(form: Form) -> dict[str, Subgroup]:
    """Return the form's subgroups by label, with populations estimated from their responses."""
    subgroups = {}
    for column in form.settings.subgroups or ():
        assert form.responses is not None
        labels = get_labels(form.responses, column, "subgroups")
        values = sorted(labels.dropna().unique(), key=_get_sort_key)
        if len(values) > MAX_SUBGROUP_COUNT:
            raise InputError(
                f"`subgroups`: a column may have {MAX_SUBGROUP_COUNT} distinct values; "
                f"'{column}' has {len(values):,}."
            )
        memberships = {value: (labels == value).fillna(False) for value in values}
        if labels.isna().any():
            memberships["(blank)"] = labels.isna()
        for value, is_member in memberships.items():
            subgroups[f"{column}: {value}"] = _estimate_subgroup(form, is_member.to_numpy(bool))
    for name, moments in (form.settings.subgroup_populations or {}).items():
        subgroups[name] = Subgroup(None, as_population(moments))
    return subgroups


def _get_sort_key(label: str) -> tuple[int, str]:
    """Whole numbers sort by value."""
    return (len(label) if label.isdecimal() else 10**6), label.casefold()


def _estimate_subgroup(form: Form, is_member: BoolArray) -> Subgroup:
    if is_member.sum() < form.settings.min_subgroup_size:
        reason = f"there are fewer than {form.settings.min_subgroup_size} examinees"
        return Subgroup(is_member, skip_reason=reason)
    try:
        return Subgroup(is_member, form.estimate_population(is_member))
    except InputError:
        return Subgroup(is_member, skip_reason="the responses do not determine a distribution of θ")


def build_subgroup_rows(
    subgroups: dict[str, Subgroup], score: ReportedScore, sample: ObservedSample | None
) -> pd.DataFrame:
    """Return one row for each subgroup. One that was skipped has only its size."""
    reliability, classification = (
        {row["subgroup"]: row for _, row in score.select_rows(f"subgroup_{name}").iterrows()}
        for name in ("reliability", "classification")
    )
    rows = []
    for label, subgroup in subgroups.items():
        row: dict[str, Any] = {"subgroup": label}
        rows.append(row)
        if subgroup.is_member is not None and subgroup.skip_reason:
            row["n"] = subgroup.is_member.sum()
            continue
        indices = reliability[label]
        if sample and subgroup.is_member is not None:
            row |= sample.summarize_scores(subgroup.is_member)
            row["alpha"] = sample.compute_alpha(sample.form.test, subgroup.is_member)
        else:
            row |= {"expected_mean": indices["mean"], "expected_sd": compute_score_sd(indices)}
        row |= {"reliability": indices["parallel_forms"], "sem": indices["sem"]}
        if label in classification:
            row["accuracy"] = classification[label]["accuracy"]
    return pd.DataFrame(rows, columns=_SUBGROUP_COLUMNS).astype({"n": "Int64"})


def build_strand_tables(
    form: Form, score: ReportedScore, sample: ObservedSample | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each strand's reliability, and the matrix of correlations among strand scores."""
    table = score.tables.get("subscore_reliability")
    if form.settings.subscores is None or table is None:
        return pd.DataFrame(), pd.DataFrame()
    # A raw-to-scale table does not apply to a strand, which then keeps its raw score.
    is_scaled = (table["estimator"] == score.name).any()
    name = score.name if is_scaled else form.estimator
    table = table[table["estimator"] == name]
    labels = form.test.get_column(form.settings.subscores).astype("string").str.strip().fillna("")
    tests = [form.test.select(np.flatnonzero(labels == label)) for label in table["subscore"]]
    strands = pd.DataFrame(
        {
            "strand": table["subscore"].tolist(),
            "items": [len(test) for test in tests],
            "points": [int(test.max_score) for test in tests],
            "scored as": score.metadata["scores"][name]["noun"],
            "reliability": table["parallel_forms"].tolist(),
            "sem": table["sem"].tolist(),
            "alpha": [sample.compute_alpha(test) if sample else np.nan for test in tests],
        }
    )
    if sample is None or len(tests) < 2:
        return strands, pd.DataFrame()
    scores = [sample.compute_estimates(test) for test in tests]
    if is_scaled and form.scale is not None:
        scores = [form.scale(values) for values in scores]
    reliabilities, matrix = strands["reliability"].to_numpy(), np.full((len(tests),) * 2, np.nan)
    for i, j in itertools.combinations(range(len(tests)), 2):
        matrix[j, i] = sample.compute_correlation(scores[i], scores[j])
        matrix[i, j] = matrix[j, i] / (np.sqrt(reliabilities[i] * reliabilities[j]) or np.nan)
    correlations = pd.DataFrame(matrix, columns=[str(k + 1) for k in range(len(tests))])
    correlations.insert(0, "strand", [f"{k + 1}. {x}" for k, x in enumerate(strands["strand"])])
    return strands, correlations
