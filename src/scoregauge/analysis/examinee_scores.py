"""`Scorer`: the columns that `score` reports, for examinees who may belong to several groups."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.estimators.base import Estimator
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.examinees import score_codes
from scoregauge.estimators.registry import (
    SUM,
    EstimatorsLike,
    filter_applicable_estimators,
    parse_estimators,
)
from scoregauge.scales.metric import ThetaMetric
from scoregauge.scales.performance_levels import PerformanceLevels
from scoregauge.scales.scales import Scale, TableScale, ThetaScale
from scoregauge.score_tables.testlets.integration import integrate_testlets

ScoreColumns = dict[str, "FloatArray | pd.Categorical"]


def select_estimators(
    requested: EstimatorsLike | None, metric: ThetaMetric, contexts: Sequence[ScoringContext]
) -> tuple[list[Estimator], list[str]]:
    """Return the estimators that exist under every context, and a note on each omission.

    Without a prior, estimators that need one are omitted by default and refused if requested.
    """
    estimators, notes = parse_estimators(requested), []
    bayesian_names = [estimator.name for estimator in estimators if estimator.uses_prior]
    if bayesian_names and metric.prior is None:
        if requested is not None:
            message = metric.describe_missing_prior()
            raise InputError(f"`estimators` includes {format_list(bayesian_names)}. {message}")
        notes.append(f"{format_list(bayesian_names)}: left out. {metric.describe_missing_prior()}")
        estimators = [estimator for estimator in estimators if not estimator.uses_prior]

    summed_test = integrate_testlets(contexts[0].test)
    summed_contexts = [
        context if context.test is summed_test else replace(context, test=summed_test)
        for context in contexts
    ]

    def get_undefined_reason(estimator: Estimator) -> str | None:
        return next(filter(None, map(estimator.get_undefined_reason, summed_contexts)), None)

    estimators, reasons = filter_applicable_estimators(estimators, get_undefined_reason)
    return estimators, notes + [f"{name} is left out: {text}." for name, text in reasons.items()]


def convert_to_scale(
    scale: Scale, values: FloatArray, standard_errors: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the scale scores of `values`, and their standard errors by the delta method."""
    return scale(values), scale.compute_slope(values) * standard_errors


def validate_levels(levels: PerformanceLevels, scale: Scale | None) -> None:
    """Raise InputError unless every cut of `levels` is inside the range of `scale`."""
    if scale is None:
        raise InputError(
            "`levels` are ranges of the reported score, so they need a `scale`. For cuts on "
            "theta, use a linear scale with slope 1, intercept 0 and step 0."
        )
    lowest, highest = scale.limits
    if invalid_cuts := [cut for cut in levels.cuts if not lowest < cut <= highest]:
        raise InputError(
            f"The cuts of `levels` must be in ({lowest:g}, {highest:g}], the scale's range; "
            f"got {format_list(f'{cut:g}' for cut in invalid_cuts)}."
        )


@dataclass(frozen=True)
class Scorer:
    """Scores batches of examinees. `contexts` has one entry for each group's label."""

    contexts: Mapping[str, ScoringContext]
    estimators: Sequence[Estimator]
    lowest_code: int = 0
    scale: Scale | None = None
    levels: PerformanceLevels | None = None

    def __post_init__(self) -> None:
        has_theta_score = any(estimator.is_on_theta for estimator in self.estimators)
        if isinstance(self.scale, ThetaScale) and not has_theta_score:
            raise InputError(
                "`scale` is a function of theta, so `estimators` must include a theta estimator; "
                f"got {format_list(estimator.name for estimator in self.estimators)}."
            )
        if self.levels is not None:
            validate_levels(self.levels, self.scale)

    def compute_columns(
        self, codes: IntArray, group_indices: IntArray | None = None
    ) -> ScoreColumns:
        """Score each row of `codes` under the context at its entry of `group_indices`."""
        estimates = self._compute_estimates(codes, group_indices)
        columns: ScoreColumns = dict(estimates)
        if isinstance(self.scale, TableScale):
            # The table is for the whole form: a sum over fewer items has no entry in it.
            summed_scores = np.where(codes.min(axis=1) < 0, np.nan, estimates["sum"])
            columns |= self._build_reported_columns("", summed_scores, estimates["sum_se"])
        elif self.scale is not None:
            for name in (each.name for each in self.estimators if each.is_on_theta):
                theta, standard_errors = estimates[name], estimates[f"{name}_se"]
                columns |= self._build_reported_columns(f"_{name}", theta, standard_errors)
        if self.lowest_code and "sum" in estimates:
            columns["sum"] = estimates["sum"] + self.lowest_code * (codes >= 0).sum(axis=1)
        return columns

    def _compute_estimates(
        self, codes: IntArray, group_indices: IntArray | None
    ) -> dict[str, FloatArray]:
        estimators, contexts = list(self.estimators), list(self.contexts.values())
        if isinstance(self.scale, TableScale) and SUM not in estimators:
            estimators.insert(0, SUM)
        if group_indices is None or not len(codes):
            return score_codes(contexts[0], codes, estimators)
        estimates: dict[str, FloatArray] = {}
        for group_index in np.unique(group_indices):
            rows = np.flatnonzero(group_indices == group_index)
            for name, values in score_codes(contexts[group_index], codes[rows], estimators).items():
                if name not in estimates:
                    estimates[name] = np.empty(len(codes))
                estimates[name][rows] = values
        return estimates

    def _build_reported_columns(
        self, suffix: str, values: FloatArray, standard_errors: FloatArray
    ) -> ScoreColumns:
        assert self.scale is not None
        scores, scale_errors = convert_to_scale(self.scale, values, standard_errors)
        columns: ScoreColumns = {f"scale{suffix}": scores, f"scale{suffix}_se": scale_errors}
        if self.levels is not None:
            columns[f"level{suffix}"] = self.levels.classify(scores)
        return columns

    def get_group_indices(self, labels: pd.Series, codes: IntArray) -> IntArray:
        """Return the index in `contexts` of each label. A row without responses needs none."""
        label_indices, distinct_labels = pd.factorize(labels, use_na_sentinel=False)
        texts = [_format_label(label) for label in distinct_labels]
        indices_by_label = {_format_label(label): k for k, label in enumerate(self.contexts)}
        indices = np.array([indices_by_label.get(text, -1) for text in texts], int)[label_indices]
        unknown_rows = np.flatnonzero(indices < 0)
        unknown_rows = unknown_rows[codes[unknown_rows].max(axis=1) >= 0]
        if unknown_rows.size:
            unknown_labels = [f"'{texts[k]}'" for k in np.unique(label_indices[unknown_rows])]
            raise InputError(
                f"`groups` has the label {format_list(unknown_labels)}, but the calibration's "
                f"groups are {format_list(self.contexts)}. Correct the labels, or pass "
                "`population` to score all examinees under one prior."
            )
        return np.maximum(indices, 0)


def _format_label(label: object) -> str:
    """Return `label` as text. pandas reads the label 1 as 1.0 if its column has a blank."""
    return "" if pd.isna(np.asarray(label)) else str(label).strip().removesuffix(".0")


def validate_column_names(extra_columns: Iterable[str], score_columns: Iterable[str]) -> None:
    """Raise InputError if a score column would replace a column of the responses."""
    if duplicates := sorted(set(extra_columns) & set(score_columns)):
        raise InputError(
            f"`responses` already has a column named {format_list(duplicates)}. Rename it, or "
            "leave that estimator out of `estimators`."
        )
