"""The usual approximations from test information, for comparison with the exact indices."""

import math

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.model.test import Test

_erfc = np.vectorize(math.erfc, otypes=[float])


def build_information_columns(information: FloatArray) -> dict[str, FloatArray]:
    """Return the columns of `compute_information_curves`, where only `information` is defined."""
    information, blanks = np.maximum(information, 1e-100), np.full(len(information), np.nan)
    return {
        "true_score": blanks,
        "information": information,
        "information_csem": information**-0.5,
        "lord_bias": blanks,
        "score_information": blanks,
        "conditional_reliability": blanks,
    }


def compute_information_curves(
    test: Test, theta: FloatArray, population_variance: float
) -> dict[str, FloatArray]:
    """Return the information, Lord's (1983) bias of the MLE, and the summed score's information."""
    columns = build_information_columns(test.compute_information(theta))
    slope = test.compute_item_mean_slopes(theta).sum(axis=0)
    variance = np.maximum(test.compute_item_variances(theta).sum(axis=0), 1e-300)
    score_information = slope**2 / variance
    warm_term = test.compute_item_warm_terms(theta).sum(axis=0)
    return columns | {
        "true_score": test.compute_true_score(theta),
        "lord_bias": -warm_term / (2 * columns["information"] ** 2),
        "score_information": score_information,
        "conditional_reliability": score_information
        / (1 / population_variance + score_information),
    }


def compute_information_reliability(
    information: FloatArray, theta: FloatArray, weights: FloatArray
) -> float:
    """Return the population's mean of I / (I + 1 / variance), the "marginal reliability"."""
    signal = information * (weights @ (theta - weights @ theta) ** 2)
    return float(weights @ (signal / (1 + signal)))


def compute_rudner_pass_probabilities(
    information: FloatArray, theta: FloatArray, cuts: FloatArray
) -> FloatArray:
    """Return Rudner's (2001) pass rates, for a normal estimate with variance 1 / I."""
    return _erfc((cuts[:, None] - theta) * np.sqrt(information / 2 + 1e-300)) / 2
