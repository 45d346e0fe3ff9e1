"""The composites of a chapter."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

import scoregauge as sg
from scoregauge.api.chapter.form import Form, get_labels
from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.reporting.chapter.config import CompositeConfig
from scoregauge.reporting.chapter.summary import CompositeSummary
from scoregauge.scales.performance_levels import as_levels


def validate_composite(config: CompositeConfig, forms: Mapping[str, Form]) -> None:
    for label in config.weights:
        if label not in forms:
            raise InputError(f"`weights`: {format_unknown_value_message('form', label, forms)}")
        if config.id and forms[label].settings.responses is None:
            raise InputError(f"`id` needs `responses` for each form, and '{label}' has none.")
    if (config.correlations is None) == (config.id is None):
        raise InputError(
            "Give either `correlations` (among the abilities), or `id` (the column that matches "
            "examinees across response files) to estimate them."
        )


def summarize_composite(
    config: CompositeConfig, forms: Mapping[str, Form], results: Mapping[str, sg.Accuracy]
) -> CompositeSummary:
    labels = list(config.weights)
    levels = as_levels(config.levels) if config.levels else None
    if config.id:
        responses = _join_responses({label: forms[label] for label in labels}, config.id)
        source: dict[str, Any] = {"responses": responses}
        methods = f"The abilities' correlations were estimated from {len(responses):,} examinees."
    else:
        source = {"correlations": config.correlations}
        methods = f"The abilities' correlations were specified as {config.correlations}."
    result = sg.composite(
        {label: results[label] for label in labels},
        weights=list(config.weights.values()),
        estimator=[results[label].metadata["reported_score"] for label in labels],
        cuts=levels.cuts if levels else (),
        intercept=config.intercept,
        step=config.step,
        **source,
    )
    methods += " Errors of measurement were taken as independent across its parts."
    level_names = list(levels.names) if levels else []
    return CompositeSummary(result.tables, config.weights, level_names, result.notes, methods)


def _join_responses(forms: Mapping[str, Form], id_column: str) -> pd.DataFrame:
    """Return the item scores of the examinees who took all of `forms`."""
    tables = []
    for label, form in forms.items():
        assert form.responses is not None
        ids = get_labels(form.responses, id_column, "id")
        if ids.isna().any() or ids.duplicated().any():
            raise InputError(
                f"`id` must identify each examinee of '{label}' once; got {id_column}."
            )
        tables.append(form.responses[list(form.test.names)].set_axis(ids))
    responses = pd.concat(tables, axis=1, join="inner")
    if responses.empty:
        raise InputError(f"No value of the `id` column '{id_column}' occurs in all the forms.")
    if responses.columns.duplicated().any():
        raise InputError("`id` needs item names that differ among the forms. Give `correlations`.")
    return responses
