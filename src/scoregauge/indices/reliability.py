"""Reliability and conditional accuracy."""

import numpy as np

from scoregauge.core.types import FloatArray, IntArray
from scoregauge.indices.moments import ConditionalMoments


def divide_or_nan(numerator: float, denominator: float) -> float:
    """Return the quotient, or NaN for a variance of 0: a constant score has no reliability."""
    return float(numerator / denominator) if denominator > 1e-20 else np.nan


def compute_marginal_indices(
    moments: ConditionalMoments, target: FloatArray, theta: FloatArray, weights: FloatArray
) -> dict[str, float]:
    """Return the indices in a population (Kim, 2012). `target` is what the score estimates."""

    def compute_mean(values: FloatArray) -> float:
        return float(weights @ values)

    mean = compute_mean(moments.mean)
    true_deviations, theta_deviations = moments.mean - mean, theta - compute_mean(theta)
    true_variance, error_variance = compute_mean(true_deviations**2), compute_mean(moments.variance)
    total_variance = true_variance + error_variance
    covariance = compute_mean(true_deviations * theta_deviations)
    bias = moments.mean - target
    return {
        "parallel_forms": divide_or_nan(true_variance, total_variance),
        "squared_correlation": divide_or_nan(
            covariance**2 / compute_mean(theta_deviations**2), total_variance
        ),
        "sem": np.sqrt(error_variance),
        "rmse": np.sqrt(error_variance + compute_mean(bias**2)),
        "share_at_bounds": compute_mean(moments.at_bounds),
        "mean": mean,
        "bias": compute_mean(bias),
        "true_variance": true_variance,
        "error_variance": error_variance,
        "total_variance": total_variance,
    }


def compute_conditional_indices(
    moments: ConditionalMoments, target: FloatArray
) -> dict[str, FloatArray]:
    bias = moments.mean - target
    return {
        "mean": moments.mean,
        "bias": bias,
        "csem": np.sqrt(moments.variance),
        "rmse": np.sqrt(moments.variance + bias**2),
    }


def compute_alpha(codes: IntArray, case_weights: FloatArray | None = None) -> tuple[float, int]:
    """Return Cronbach's (1951) alpha among examinees who answered every item, and their count."""
    is_complete = (codes >= 0).all(axis=1)
    weights = None
    if case_weights is not None:
        is_complete &= case_weights > 0
        weights = case_weights[is_complete]
    scores = codes[is_complete]
    examinee_count, item_count = scores.shape
    if examinee_count < 2 or item_count < 2:
        return np.nan, examinee_count

    def compute_variance(values: IntArray) -> float:
        deviations = values - np.average(values, weights=weights)
        return float(np.average(deviations**2, weights=weights))

    item_variance = sum(compute_variance(item_scores) for item_scores in scores.T)
    ratio = divide_or_nan(item_variance, compute_variance(scores.sum(axis=1)))
    return item_count / (item_count - 1) * (1 - ratio), examinee_count
