"""The reported scores of a form's examinees, and their sample statistics."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

import scoregauge as sg
from scoregauge.api.chapter.form import Form
from scoregauge.core.types import BoolArray, FloatArray


@dataclass(frozen=True)
class ObservedSample:
    """`responses` to `form`, scored under the rule whose accuracy `result` holds."""

    form: Form
    responses: pd.DataFrame
    result: sg.Accuracy

    @cached_property
    def weights(self) -> FloatArray:
        return np.ones(len(self.responses)) if self.form.weights is None else self.form.weights

    def compute_estimates(self, test: sg.Test) -> FloatArray:
        """Return the estimator's values from the items of `test`. Raw scores count from 0."""
        setting, estimator = self.result.setting, self.form.estimator
        responses = self.responses[list(test.names)]
        scores = sg.score(
            test,
            responses,
            estimators=[estimator],
            bounds=setting.context.bounds,
            population=setting.population,
            prior=setting.context.prior,
        )[estimator]
        if estimator == "sum":  # a sum over fewer items is not on the raw-score scale
            scores = scores.where(responses.notna().all(axis=1))
        return scores.to_numpy(float)

    @cached_property
    def scores(self) -> FloatArray:
        """Each examinee's reported score, or NaN if there is none."""
        estimates, scale = self.compute_estimates(self.form.test), self.form.scale
        if scale is not None:
            return scale(estimates)
        return estimates + self.form.min_raw_score * (self.form.estimator == "sum")

    @cached_property
    def raw_scores(self) -> FloatArray:
        """Each examinee's raw score counted from 0, or NaN after a missing response."""
        test = self.form.test
        codes = self.responses[list(test.names)].to_numpy(float)
        points = test.points[test.offsets[: len(test)] + np.nan_to_num(codes).astype(int)]
        return np.where(np.isnan(codes).any(axis=1), np.nan, points.sum(axis=1))

    def summarize_scores(self, is_member: BoolArray | bool = True) -> dict[str, float]:
        """Return the count, mean and SD of the reported scores of the selected examinees."""
        is_included = is_member & np.isfinite(self.scores) & (self.weights > 0)
        scores, weights = self.scores[is_included], self.weights[is_included]
        if len(scores) < 2:
            return {"n": len(scores)}
        return {
            "n": len(scores),
            "observed_mean": float(np.average(scores, weights=weights)),
            "observed_sd": float(np.sqrt(np.cov(scores, aweights=weights))),
        }

    def compute_percents(self, bin_indices: FloatArray, bin_count: int) -> FloatArray:
        """Return the percent of examinees in each bin, among those whose index is not NaN."""
        is_counted = np.isfinite(bin_indices)
        totals = np.bincount(
            bin_indices[is_counted].astype(int), self.weights[is_counted], bin_count
        )
        return 100 * totals / (totals.sum() or np.nan)

    def compute_alpha(self, test: sg.Test, is_member: BoolArray | bool = True) -> float:
        """Return coefficient alpha among the selected examinees who answered all of `test`."""
        codes = self.responses[list(test.names)].to_numpy(float)
        is_included = is_member & ~np.isnan(codes).any(axis=1) & (self.weights > 0)
        if len(test) < 2 or is_included.sum() < self.form.settings.min_subgroup_size:
            return np.nan
        points = test.points[test.offsets[: len(test)] + codes[is_included].astype(int)]
        covariance = np.cov(points, rowvar=False, aweights=self.weights[is_included])
        variance_ratio = np.trace(covariance) / (covariance.sum() or np.nan)
        return float(len(test) / (len(test) - 1) * (1 - variance_ratio))

    def compute_correlation(self, first: FloatArray, second: FloatArray) -> float:
        is_included = np.isfinite(first + second) & (self.weights > 0)
        if is_included.sum() < self.form.settings.min_subgroup_size:
            return np.nan
        covariance = np.cov(
            first[is_included], second[is_included], aweights=self.weights[is_included]
        )
        return float(covariance[0, 1] / (np.sqrt(covariance[0, 0] * covariance[1, 1]) or np.nan))
