"""All the results of one form."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

import scoregauge as sg
from scoregauge.api.chapter.breakdowns import (
    build_strand_tables,
    build_subgroup_rows,
    find_subgroups,
)
from scoregauge.api.chapter.form import Form
from scoregauge.api.chapter.observed import ObservedSample
from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray
from scoregauge.reporting.chapter.summary import FormSummary
from scoregauge.reporting.reported_score import SCORE_UNIT, ReportedScore
from scoregauge.reporting.reported_tables import compute_score_sd

_INTERVAL_SD_COUNT = 3.5
_MAX_INTERVAL_COUNT = 32


def summarize_form(form: Form) -> tuple[sg.Accuracy, FormSummary]:
    """Return the accuracy result of `form`, and what the chapter says about it."""
    subgroups = find_subgroups(form)
    result = form.compute_accuracy(
        {name: group.population for name, group in subgroups.items() if group.population}
    )
    score = ReportedScore(
        result.tables, result.metadata, form.levels.names if form.levels else None
    )
    if score.properties["unit"] == SCORE_UNIT and form.estimator != "sum":
        raise InputError(f"`estimator` must be sum or an estimator of θ; got '{form.estimator}'.")
    sample = None if form.responses is None else ObservedSample(form, form.responses, result)
    strands, strand_correlations = build_strand_tables(form, score, sample)
    summary = FormSummary(
        score=score,
        observed=sample.summarize_scores() if sample else {},
        distribution=_build_distribution(form, result, score, sample),
        subgroups=build_subgroup_rows(subgroups, score, sample),
        skipped_subgroups={
            name: group.skip_reason for name, group in subgroups.items() if group.skip_reason
        },
        strands=strands,
        strand_correlations=strand_correlations,
        notes=[*result.notes, *_describe_exclusions(sample)],
        methods=_describe_methods(form),
    )
    return result, summary


def _build_distribution(
    form: Form, result: sg.Accuracy, score: ReportedScore, sample: ObservedSample | None
) -> pd.DataFrame:
    """Return the raw-to-scale table or, for a pattern score, a table by interval."""
    if score.conversion is not None:
        table, bin_indices = score.conversion, sample.raw_scores if sample else None
    else:
        step = getattr(form.scale, "step", 0.0)
        edges = _select_interval_edges(score, step)
        table, bin_indices = _build_interval_table(form, result, score, edges, step), None
        if sample:
            interval_indices = np.searchsorted(edges, sample.scores + 1e-9, side="right")
            bin_indices = np.where(np.isnan(sample.scores), np.nan, interval_indices)
    if sample is None or bin_indices is None or np.isnan(bin_indices).all():
        return table
    percents = sample.compute_percents(bin_indices, len(table))
    return table.assign(observed_percent=percents, observed_cumulative_percent=percents.cumsum())


def _select_interval_edges(score: ReportedScore, step: float) -> FloatArray:
    """Return equally spaced round numbers, which are multiples of a nonzero rounding `step`."""
    mean, half_width = (
        score.reliability["mean"],
        _INTERVAL_SD_COUNT * compute_score_sd(score.reliability),
    )
    low, high = np.clip([mean - half_width, mean + half_width], *score.limits)
    min_width = max((high - low) / _MAX_INTERVAL_COUNT, step, 1e-9) / (step or 1)
    power = 10.0 ** math.floor(math.log10(min_width))
    width = (step or 1) * next(k * power for k in (1, 2, 5, 10) if k * power >= min_width)
    edges = np.round(width * np.arange(math.floor(low / width), math.floor(high / width) + 1), 10)
    return edges[edges > low] if (edges > low).any() else np.array([high])


def _build_interval_table(
    form: Form, result: sg.Accuracy, score: ReportedScore, edges: FloatArray, step: float
) -> pd.DataFrame:
    """The distribution function at `edges` is the failure rate of a cut at each of them."""
    cumulative_percents = 100 * np.append(1 - form.compute_pass_rates(result, edges.tolist()), 1)
    width = edges[1] - edges[0] if len(edges) > 1 else step
    midpoints = np.clip(np.append(edges[0] - width, edges) + (width - step) / 2, *score.limits)
    lowest, highest = (limit if np.isfinite(limit) else np.nan for limit in score.limits)
    table = pd.DataFrame(
        {
            "from": np.append(lowest, edges),
            "to": np.append(edges - step, highest),
            "score": midpoints,
        }
    )
    table = table.join(score.interpolate_errors(midpoints))
    if len(score.cuts):
        table["level"] = score.classify_intervals(table["from"], table["to"] - 1e-5 * (not step))
    percents = np.diff(cumulative_percents, prepend=0)
    return table.assign(percent=percents, cumulative_percent=cumulative_percents)


def _describe_exclusions(sample: ObservedSample | None) -> list[str]:
    if sample is None or not (count := int(np.isnan(sample.scores).sum())):
        return []
    return [
        f"{count:,} examinees with missing responses have no raw score, and are left out of the "
        "observed statistics."
    ]


def _describe_methods(form: Form) -> list[str]:
    settings, has_responses = form.settings, form.responses is not None
    shape = settings.population_shape or "normal"
    sentences = {
        f"The population was estimated from the responses by marginal maximum likelihood, as a "
        f"{shape} distribution with the item parameters held fixed.": (
            has_responses and form.population is None
        ),
        "Missing responses were scored as wrong.": has_responses and settings.blanks_as_wrong,
        f"Examinees were weighted by the column {settings.case_weights}; N is unweighted.": (
            has_responses and settings.case_weights
        ),
        "Each subgroup's abilities were taken as normal, with a mean and an SD estimated from its "
        "responses.": settings.subgroups,
        "Subgroups were scored under the same prior, bounds and cuts as all examinees.": (
            settings.subgroups or settings.subgroup_populations
        ),
        "A strand's reliability assumes that it measures the test's θ.": settings.subscores,
    }
    return [sentence for sentence, applies in sentences.items() if applies]
