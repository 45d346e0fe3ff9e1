"""Statistics of the residuals at each examinee's EAP: infit, outfit and lz."""

import math
from typing import NamedTuple

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.diagnostics.kernels import sum_log_likelihood_moments, sum_squared_residuals
from scoregauge.diagnostics.sample import ResponseSample
from scoregauge.diagnostics.significance import compute_skewed_tail_probability
from scoregauge.model.test import Test

_LOGITS_PER_STEP = 0.08  # cubic interpolation is then accurate to about 1e-7
_MAX_INTERVAL_COUNT = 2000


class MeanSquares(NamedTuple):
    """The information-weighted and the unweighted mean squared residual (Wright & Masters)."""

    infit: FloatArray
    outfit: FloatArray


def build_interpolation_grid(test: Test, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return nodes on which item curves are tabulated, and the position of each `theta`."""
    lowest, width = theta.min(), max(float(np.ptp(theta)), 1e-6)
    interval_count = math.ceil(width * test.max_effective_slope / _LOGITS_PER_STEP)
    interval_count = min(interval_count, _MAX_INTERVAL_COUNT)
    step = width / interval_count
    return lowest + step * np.arange(-1, interval_count + 3), 1 + (theta - lowest) / step


def compute_mean_squares(
    sample: ResponseSample, theta: FloatArray
) -> tuple[MeanSquares, MeanSquares]:
    """Return infit and outfit at `theta`, for the items and for the examinees."""
    test = sample.test
    nodes, positions = build_interpolation_grid(test, theta)
    curves = np.vstack([test.compute_item_means(nodes), test.compute_item_variances(nodes)])
    sums = sum_squared_residuals(sample.scores, sample.weights, curves.T.copy(), positions)
    with np.errstate(invalid="ignore"):  # an item without responses has NaN
        items, examinees = (
            MeanSquares(squares / variances, ratios / counts)
            for squares, variances, ratios, counts in sums
        )
    return items, examinees


def compute_lz(sample: ResponseSample, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the standardized log-likelihood at `theta` (Drasgow et al., 1985), and its p-value.

    lz is skewed to the left, so the normal distribution would flag too many examinees. The
    p-value matches the third cumulant too (Molenaar & Hoijtink, 1990).
    """
    test = sample.test
    nodes, positions = build_interpolation_grid(test, theta)
    probabilities = test.compute_probabilities(nodes)
    deviations = np.log(probabilities)
    deviations -= test.repeat_by_category(test.sum_by_item(probabilities * deviations))
    weighted_squares = probabilities * deviations**2
    curves = np.vstack(
        [
            deviations,
            test.sum_by_item(weighted_squares),
            test.sum_by_item(weighted_squares * deviations),
        ]
    )
    deviation, variance, cumulant = sum_log_likelihood_moments(
        sample.codes, test.offsets, curves.T.copy(), positions
    )
    variance = np.maximum(variance, 1e-12)
    sd = np.sqrt(variance)
    lz = deviation / sd
    return lz, compute_skewed_tail_probability(-lz, -cumulant / (variance * sd))
