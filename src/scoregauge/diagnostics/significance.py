"""Tail probabilities, and their adjustment for the number of tests."""

import numpy as np
from scipy.special import gammaincc, ndtr

from scoregauge.core.types import BoolArray, FloatArray

FALSE_ALARM_RATE = 0.01
"""For each kind of test: the probability that any one is significant, if the model fits."""
_MAX_CUBE_ROOT_SKEWNESS = 2.0  # above it, the slower incomplete gamma function is needed


def compute_skewed_tail_probability(z: FloatArray, skewness: FloatArray) -> FloatArray:
    """Return P(Z > `z`) for a standardized gamma variable, by Wilson and Hilferty's cube root.

    The result is never below the normal distribution's, so negative skewness overstates it.
    """
    skewness = np.maximum(skewness, 1e-6)
    cube_root = np.cbrt(np.maximum(1 + z * skewness / 2, 0))
    probabilities = ndtr(-np.minimum((cube_root - 1) * 6 / skewness + skewness / 6, z))
    is_extreme = skewness > _MAX_CUBE_ROOT_SKEWNESS
    shapes, extreme_z = 4 / skewness[is_extreme] ** 2, z[is_extreme]
    gamma_tails = gammaincc(shapes, np.maximum(shapes + extreme_z * np.sqrt(shapes), 0))
    probabilities[is_extreme] = np.maximum(gamma_tails, ndtr(-extreme_z))
    return probabilities


def find_significant(p_values: FloatArray) -> BoolArray:
    """Return which tests Benjamini and Hochberg's procedure rejects. NaN is not a test."""
    test_count = int(np.count_nonzero(~np.isnan(p_values)))
    candidates = np.sort(p_values[p_values <= FALSE_ALARM_RATE])
    limits = FALSE_ALARM_RATE * np.arange(1, len(candidates) + 1) / max(test_count, 1)
    return p_values <= candidates[candidates <= limits].max(initial=-1.0)
