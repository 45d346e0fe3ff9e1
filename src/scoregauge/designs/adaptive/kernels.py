"""Kernels that extend response histories by one item."""

import numpy as np

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.types import FloatArray, IntArray

MIN_NODE_WEIGHT = 1e-150
"""Keeps products out of the subnormal range, where arithmetic is slow."""


@compile_kernel
def update_distributions(
    distributions: FloatArray, parents: IntArray, curves: FloatArray, outcomes: IntArray
) -> FloatArray:
    """Apply Bayes' rule: row n is `distributions[parents[n]] * curves[outcomes[n]]`, normalized."""
    updated = np.empty((len(parents), distributions.shape[1]))
    for row in range(len(parents)):
        prior, curve, posterior = distributions[parents[row]], curves[outcomes[row]], updated[row]
        total = 0.0
        for node in range(len(curve)):
            posterior[node] = prior[node] * curve[node]
            total += posterior[node]
        factor = 1 / total
        for node in range(len(curve)):
            posterior[node] = max(posterior[node] * factor, MIN_NODE_WEIGHT)
    return updated


@compile_kernel
def compute_updated_moments(
    distributions: FloatArray,
    parents: IntArray,
    curves: FloatArray,
    outcomes: IntArray,
    theta: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each outcome's probability, and the mean and SD of `update_distributions`' row."""
    count = len(parents)
    probabilities, means, sds = np.empty(count), np.empty(count), np.empty(count)
    origin = theta[len(theta) // 2]
    for row in range(count):
        prior, curve = distributions[parents[row]], curves[outcomes[row]]
        total = first_moment = second_moment = 0.0
        for node in range(len(theta)):
            mass, deviation = prior[node] * curve[node], theta[node] - origin
            total += mass
            first_moment += mass * deviation
            second_moment += mass * deviation * deviation
        shift = first_moment / total
        probabilities[row], means[row] = total, origin + shift
        sds[row] = np.sqrt(max(second_moment / total - shift * shift, 0.0))
    return probabilities, means, sds
