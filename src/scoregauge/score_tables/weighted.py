"""Weighted scores: Kim's (2013) recursion for real item scores, with nearby scores merged."""

import numpy as np

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.test import Test

_MIN_MASS = 1e-22


@compile_kernel
def _run_recursion(
    probabilities: FloatArray,
    values: FloatArray,
    offsets: IntArray,
    bin_width: float,
    bin_count: int,
) -> tuple[FloatArray, FloatArray]:
    """Return the probability and the mean score of each bin. `values` must not be negative."""
    mass, moment = np.zeros(bin_count), np.zeros(bin_count)
    new_mass, new_moment = np.zeros(bin_count), np.zeros(bin_count)
    mass[0] = 1.0
    first = last = 0
    for item in range(len(offsets) - 1):
        new_first, new_last = bin_count, 0
        for source in range(first, last + 1):
            if mass[source] > _MIN_MASS:
                score = moment[source] / mass[source]
                for row in range(offsets[item], offsets[item + 1]):
                    total, probability = score + values[row], mass[source] * probabilities[row]
                    target = int(total / bin_width + 0.5)
                    new_mass[target] += probability
                    new_moment[target] += probability * total
                    new_first, new_last = min(new_first, target), max(new_last, target)
            mass[source] = moment[source] = 0.0
        mass, new_mass, moment, new_moment = new_mass, mass, new_moment, moment
        first, last = new_first, new_last
    for row in range(bin_count):
        moment[row] = moment[row] / mass[row] if mass[row] > _MIN_MASS else row * bin_width
    return mass, moment


def compute_weighted_distribution(
    test: Test, probabilities: FloatArray, weights: FloatArray, bin_width: float
) -> tuple[FloatArray, FloatArray]:
    """Return the weighted sums of points, and their probabilities at one theta.

    Scores within `bin_width` merge at their mean. So the mean is exact, the cost grows with
    the range and not with the number of patterns, and scores further apart stay exact.
    """
    min_values = np.minimum(weights, 0) * test.max_points
    values = test.repeat_by_category(weights) * test.points - test.repeat_by_category(min_values)
    bin_count = int(np.abs(weights) @ test.max_points / bin_width) + 3
    mass, scores = _run_recursion(
        np.ascontiguousarray(probabilities), values, test.offsets, bin_width, bin_count
    )
    is_attainable = mass > _MIN_MASS
    return scores[is_attainable] + min_values.sum(), mass[is_attainable]


def compute_weighted_distributions(
    test: Test, theta: FloatArray, weights: FloatArray, bin_width: float
) -> list[tuple[FloatArray, FloatArray]]:
    """Return the distribution at each theta. `weights` has one column, or one per theta."""
    probabilities = test.compute_probabilities(theta)
    weights = np.broadcast_to(weights, (len(test), len(theta)))

    def compute_columns(part: slice) -> list[tuple[FloatArray, FloatArray]]:
        return [
            compute_weighted_distribution(test, probabilities[:, q], weights[:, q], bin_width)
            for q in range(part.start, part.stop)
        ]

    return [
        column
        for part in map_parallel(compute_columns, split_range(len(theta), 32))
        for column in part
    ]
