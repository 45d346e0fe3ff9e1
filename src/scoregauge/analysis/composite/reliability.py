"""Reliability and CSEM of a composite, and the reliability of differences between subtests.

The moments of a weighted sum are bivariate integrals. Rounding and clipping change them by a small
term, which alone is integrated with quasi-random points.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from scoregauge.analysis.composite.abilities import Z_WEIGHTS
from scoregauge.analysis.composite.sampling import PointSequence, PointSet
from scoregauge.analysis.composite.score import CompositeScore, SubtestMoments, interpolate_curves
from scoregauge.core.types import FloatArray
from scoregauge.indices.reliability import divide_or_nan

_SEQUENCE_COUNT = 8
_ROUNDING_POINT_COUNT = 2**15
_CONDITIONAL_POINT_COUNT = 2**17
_CONDITIONAL_FACTOR_LIMIT = 5.0
_BANDWIDTH_SDS = 0.08


def compute_subtest_moments(composite: CompositeScore) -> SubtestMoments:
    means = composite.stack_curves("mean")
    return SubtestMoments(
        means @ Z_WEIGHTS,
        composite.stack_curves("variance") @ Z_WEIGHTS,
        composite.compute_covariances(means[None])[0, :, 0],
    )


def compute_reliability_indices(composite: CompositeScore) -> dict[str, float]:
    """Return the columns of a fixed form's `reliability` table."""
    weights = composite.weights
    means, targets = composite.stack_curves("mean"), composite.stack_curves("target")
    covariances = composite.compute_covariances(
        np.array([means, means - targets, composite.linear_targets])
    )
    total_covariances = np.einsum("i,aibj,j->ab", weights, covariances, weights)
    mean = weights @ means @ Z_WEIGHTS + composite.reporting.intercept
    bias = weights @ (means - targets) @ Z_WEIGHTS
    error_variance = weights**2 @ composite.stack_curves("variance") @ Z_WEIGHTS
    linear_moments = np.array(
        [
            mean,
            bias,
            total_covariances[0, 0] + error_variance,
            error_variance,
            total_covariances[1, 1] + bias**2 + error_variance,
            total_covariances[0, 2],
            0.0,
        ]
    )
    ability_variance = total_covariances[2, 2]
    if composite.is_linear:
        return _compute_indices(linear_moments, ability_variance) | {"numerical_error": 0.0}

    replicates = [
        linear_moments
        + _compute_rounding_terms(
            PointSequence(composite, seed).draw_points(_ROUNDING_POINT_COUNT), mean
        )
        for seed in range(_SEQUENCE_COUNT)
    ]
    reliabilities = [
        _compute_indices(moments, ability_variance)["parallel_forms"] for moments in replicates
    ]
    numerical_error = 3 * float(np.std(reliabilities, ddof=1) / np.sqrt(_SEQUENCE_COUNT))
    indices = _compute_indices(np.mean(replicates, axis=0), ability_variance)
    return indices | {"numerical_error": numerical_error}


def _compute_indices(moments: FloatArray, ability_variance: float) -> dict[str, float]:
    mean, bias, total_variance, error_variance, squared_error, covariance, at_limits = moments
    true_variance = max(total_variance - error_variance, 0)
    return {
        "parallel_forms": divide_or_nan(true_variance, total_variance),
        "squared_correlation": divide_or_nan(covariance**2, ability_variance * total_variance),
        "sem": np.sqrt(error_variance),
        "rmse": np.sqrt(squared_error),
        "share_at_bounds": at_limits,
        "mean": mean,
        "bias": bias,
        "true_variance": true_variance,
        "error_variance": error_variance,
        "total_variance": total_variance,
    }


def _compute_rounding_terms(points: PointSet, linear_mean: float) -> FloatArray:
    """Return the reported total's moments minus the linear total's, in `_compute_indices` order."""
    composite, reporting = points.composite, points.composite.reporting
    linear, reported = reporting.transform(points.totals), points.reported_totals
    clipped_targets = np.clip(points.true_totals, *reporting.limits)
    abilities = composite.weights @ interpolate_curves(composite.linear_targets, points.z)
    shift = (reported - linear).mean()
    return np.array(
        [
            shift,
            shift - (clipped_targets - points.true_totals).mean(),
            ((reported - linear_mean) ** 2 - (linear - linear_mean) ** 2).mean() - shift**2,
            _compute_error_variance_changes(linear, reported).mean(),
            ((reported - clipped_targets) ** 2 - (linear - points.true_totals) ** 2).mean(),
            ((reported - linear) * abilities).mean(),
            ((reported <= reporting.lowest) | (reported >= reporting.highest)).mean(),
        ]
    )


def _compute_error_variance_changes(linear: FloatArray, reported: FloatArray) -> FloatArray:
    """Half the squared difference of two administrations estimates the error variance."""
    return ((reported[0] - reported[1]) ** 2 - (linear[0] - linear[1]) ** 2) / 2


def build_conditional_table(composite: CompositeScore) -> pd.DataFrame:
    """Return the mean, bias, CSEM and RMSE given the true composite, within 3 SD of its mean.

    Many ability profiles share one true composite. The squared CSEM is the mean of their error
    variances, found by local linear regression on points spread evenly along the first factor.
    """
    weights, reporting = composite.weights, composite.reporting
    targets = composite.stack_curves("target")
    true_mean = reporting.transform(weights @ targets @ Z_WEIGHTS)
    true_variance = weights @ composite.compute_covariances(targets[None])[0, :, 0] @ weights
    columns = ["true_composite", "mean", "bias", "csem", "rmse"]
    if not composite.loadings[:, 0].any():
        return pd.DataFrame(columns=columns, dtype=float)

    sequence = PointSequence(composite, seed=0)
    uniforms = sequence.draw_uniforms(_CONDITIONAL_POINT_COUNT)
    first_factor = _CONDITIONAL_FACTOR_LIMIT * (2 * uniforms[0] - 1)
    points = sequence.build_points(uniforms, first_factor)
    statistics = _compute_point_statistics(points)

    true_sd, rows = np.sqrt(true_variance), []
    order = np.argsort(points.true_totals)
    true_totals, statistics = points.true_totals[order], statistics[:, order]
    densities = np.exp(-0.5 * first_factor[order] ** 2)
    bandwidth = _BANDWIDTH_SDS * true_sd
    for value in true_mean + true_sd * np.arange(-30, 31) / 10:
        start, middle, stop = np.searchsorted(true_totals, value + bandwidth * np.arange(-1, 2))
        if min(middle - start, stop - middle) < 50:  # outside the range of true composites
            continue
        distances = (true_totals[start:stop] - value) / bandwidth
        root_weights = np.sqrt(densities[start:stop] * np.maximum(1 - np.abs(distances), 0))
        _, (bias, variance, squared_error) = np.polyfit(
            distances, statistics[:, start:stop].T, 1, w=root_weights
        )
        mean = np.clip(value, *reporting.limits) + bias
        rows.append((value, mean, bias, *np.sqrt(np.maximum([variance, squared_error], 0))))
    return pd.DataFrame(rows, columns=columns)


def _compute_point_statistics(points: PointSet) -> FloatArray:
    """Return the bias, error variance and mean squared error at each point."""
    composite, reporting = points.composite, points.composite.reporting
    means = composite.weights @ interpolate_curves(composite.stack_curves("mean"), points.z)
    bias = reporting.transform(means) - points.true_totals
    variances = interpolate_curves(composite.stack_curves("variance"), points.z)
    variance = composite.weights**2 @ variances
    statistics = np.array([bias, variance, variance + bias**2])
    if composite.is_linear:
        return statistics
    linear, reported = reporting.transform(points.totals), points.reported_totals
    linear_errors = linear - points.true_totals
    reported_errors = reported - np.clip(points.true_totals, *reporting.limits)
    return statistics + np.array(
        [
            (reported_errors - linear_errors).mean(axis=0),
            _compute_error_variance_changes(linear, reported),
            (reported_errors**2 - linear_errors**2).mean(axis=0),
        ]
    )


def build_difference_table(names: list[str], moments: SubtestMoments) -> pd.DataFrame:
    """Return the reliability of each pair's difference, as scored and between z-scores."""
    sds = np.sqrt(moments.observed_covariance.diagonal())

    def compute_reliability(contrast: FloatArray) -> float:
        return divide_or_nan(
            max(float(contrast @ moments.true_covariance @ contrast), 0),
            float(contrast @ moments.observed_covariance @ contrast),
        )

    rows, identity = [], np.eye(len(names))
    for i, j in combinations(range(len(names)), 2):
        contrast = identity[i] - identity[j]
        rows.append(
            (
                names[i],
                names[j],
                compute_reliability(contrast),
                compute_reliability(sds[j] * identity[i] - sds[i] * identity[j]),
                np.sqrt(contrast**2 @ moments.error_variances),
                divide_or_nan(moments.observed_covariance[i, j], sds[i] * sds[j]),
            )
        )
    indices = ["parallel_forms", "standardized_parallel_forms", "sem", "observed_correlation"]
    return pd.DataFrame(rows, columns=["subtest_1", "subtest_2", *indices])
