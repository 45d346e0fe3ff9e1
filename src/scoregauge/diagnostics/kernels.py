"""Loops over every response. A negative code is a missing response."""

import numpy as np

from scoregauge.core.compilation import compile_helper, compile_kernel
from scoregauge.core.types import BoolArray, FloatArray, IntArray

_MIN_VARIANCE = 1e-12


@compile_kernel
def subtract_row_maxima(
    log_likelihood: FloatArray, log_priors: FloatArray, prior_indices: IntArray, floor: float
) -> FloatArray:
    """Return the log posteriors less their maxima, at least `floor`, in single precision."""
    shifted = np.empty(log_likelihood.shape, dtype=np.float32)
    for examinee in range(len(log_likelihood)):
        row, log_prior = log_likelihood[examinee], log_priors[prior_indices[examinee]]
        maximum = -1e300
        for node in range(len(row)):
            maximum = max(maximum, row[node] + log_prior[node])
        for node in range(len(row)):
            shifted[examinee, node] = max(row[node] + log_prior[node] - maximum, floor)
    return shifted


@compile_kernel
def count_by_summed_score(
    codes: IntArray, scores: IntArray, weights: FloatArray, offsets: IntArray, max_score: int
) -> FloatArray:
    """Return the weight of complete rows, by summed score and category row."""
    counts = np.zeros((max_score + 1, offsets[-1]))
    for examinee in range(len(codes)):
        responses, weight = codes[examinee], weights[examinee]
        summed_score = np.int32(0)
        for item in range(len(responses)):
            summed_score += np.int32(scores[examinee, item])
        row = counts[summed_score]
        for item in range(len(responses)):
            row[np.uint64(offsets[item] + responses[item])] += weight
    return counts


@compile_kernel
def convolve_items(
    distribution: FloatArray, probabilities: FloatArray, points: IntArray, offsets: IntArray
) -> FloatArray:
    """Add the items whose category rows start at `offsets` to P(summed score | node)."""
    for item in range(len(offsets) - 1):
        max_points = 0
        for row in range(offsets[item], offsets[item + 1]):
            max_points = max(max_points, points[row])
        extended = np.zeros((len(distribution) + max_points, distribution.shape[1]))
        for row in range(offsets[item], offsets[item + 1]):
            curve = probabilities[row]
            for score in range(len(distribution)):
                source, target = distribution[score], extended[score + points[row]]
                for node in range(len(curve)):
                    # The floor prevents subnormal numbers, which are slow.
                    target[node] += max(source[node], 1e-200) * curve[node]
        distribution = extended
    return distribution


@compile_kernel
def sum_rest_score_moments(
    scores: IntArray, weights: FloatArray, max_scores: FloatArray, options: IntArray, size: int
) -> FloatArray:
    """Return the weighted count, sum and sum of squares of the rest score, by item and option.

    The rest score is the proportion of points earned on the examinee's other items. Where there
    is no other item, the response is added to a fourth total instead.
    """
    moments = np.zeros((scores.shape[1], size, 4))
    for examinee in range(len(scores)):
        responses, weight = scores[examinee], weights[examinee]
        points = max_points = 0.0
        for item in range(len(responses)):
            points += max(responses[item], 0)
            max_points += max_scores[item] * (responses[item] >= 0)
        for item in range(len(responses)):
            if responses[item] < 0:
                continue
            option = np.uint64(options[examinee, item])
            if max_points == max_scores[item]:
                moments[item, option, 3] += weight
                continue
            rest_score = (points - responses[item]) / (max_points - max_scores[item])
            moments[item, option, 0] += weight
            moments[item, option, 1] += weight * rest_score
            moments[item, option, 2] += weight * rest_score**2
    return moments


@compile_helper
def _interpolate_row(curves: FloatArray, position: float, values: FloatArray) -> None:
    """Fill `values` with the cubic interpolation of `curves` at the fractional row `position`."""
    index = int(position)
    t = position - index
    w0, w3 = -t * (t - 1) * (t - 2) / 6, (t + 1) * t * (t - 1) / 6
    w1, w2 = (t + 1) * (t - 1) * (t - 2) / 2, -(t + 1) * t * (t - 2) / 2
    r0, r1, r2, r3 = curves[index - 1], curves[index], curves[index + 1], curves[index + 2]
    for column in range(len(values)):
        values[column] = w0 * r0[column] + w1 * r1[column] + w2 * r2[column] + w3 * r3[column]


@compile_kernel
def sum_squared_residuals(
    scores: IntArray, weights: FloatArray, curves: FloatArray, positions: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return, for items and for examinees, the sums of r², variance, r² / variance and 1.

    A row of `curves` holds the items' means, then their variances.
    """
    item_count = scores.shape[1]
    item_sums, examinee_sums = np.zeros((4, item_count)), np.empty((4, len(scores)))
    squares, variances, ratios, counts = item_sums[0], item_sums[1], item_sums[2], item_sums[3]
    values = np.empty(2 * item_count)
    item_means, item_variances = values[:item_count], values[item_count:]
    for examinee in range(len(scores)):
        responses, weight = scores[examinee], weights[examinee]
        _interpolate_row(curves, positions[examinee], values)
        square_sum = variance_sum = ratio_sum = response_count = 0.0
        for item in range(item_count):
            is_answered = np.float64(responses[item] >= 0)
            square = is_answered * (responses[item] - item_means[item]) ** 2
            variance = max(item_variances[item], _MIN_VARIANCE)
            ratio = square / variance
            square_sum += square
            variance_sum += is_answered * variance
            ratio_sum += ratio
            response_count += is_answered
            squares[item] += weight * square
            variances[item] += weight * is_answered * variance
            ratios[item] += weight * ratio
            counts[item] += weight * is_answered
        examinee_sums[0, examinee], examinee_sums[1, examinee] = square_sum, variance_sum
        examinee_sums[2, examinee], examinee_sums[3, examinee] = ratio_sum, response_count
    return item_sums, examinee_sums


@compile_kernel
def sum_log_likelihood_moments(
    codes: IntArray, offsets: IntArray, curves: FloatArray, positions: FloatArray
) -> FloatArray:
    """Return each examinee's centered log-likelihood, its variance and its third cumulant.

    A row of `curves` holds the centered log probability of each category row, then the items'
    variances, then their third cumulants.
    """
    item_count, row_count = codes.shape[1], offsets[-1]
    sums, values = np.empty((3, len(codes))), np.empty(curves.shape[1])
    variances, cumulants = values[row_count:], values[row_count + item_count :]
    for examinee in range(len(codes)):
        responses = codes[examinee]
        _interpolate_row(curves, positions[examinee], values)
        deviation = variance = cumulant = 0.0
        for item in range(item_count):
            is_answered = np.float64(responses[item] >= 0)
            deviation += is_answered * values[np.uint64(offsets[item] + max(responses[item], 0))]
            variance += is_answered * variances[item]
            cumulant += is_answered * cumulants[item]
        sums[0, examinee], sums[1, examinee], sums[2, examinee] = deviation, variance, cumulant
    return sums


@compile_kernel
def compute_residuals(scores: IntArray, means: FloatArray, positions: FloatArray) -> FloatArray:
    """Return each response less its interpolated mean, or 0 if missing, in single precision."""
    residuals, values = np.empty(scores.shape, dtype=np.float32), np.empty(scores.shape[1])
    for examinee in range(len(scores)):
        responses, row = scores[examinee], residuals[examinee]
        _interpolate_row(means, positions[examinee], values)
        for item in range(len(values)):
            row[item] = (responses[item] >= 0) * (responses[item] - values[item])
    return residuals


@compile_kernel
def sum_shift_derivatives(
    codes: IntArray,
    weights: FloatArray,
    offsets: IntArray,
    posteriors: FloatArray,
    curves: FloatArray,
) -> FloatArray:
    """Return each item's first and second derivative of the marginal log-likelihood.

    `curves[row]` holds the ratio of the category's shifted probability to its original one, and
    the first and second derivative of that ratio, by node.
    """
    derivatives = np.zeros((2, codes.shape[1]))
    for examinee in range(len(codes)):
        posterior, weight = posteriors[examinee], weights[examinee]
        for item in range(codes.shape[1]):
            if codes[examinee, item] < 0:
                continue
            row = np.uint64(offsets[item] + codes[examinee, item])
            ratio = first = second = np.float32(0)
            for node in range(len(posterior)):
                ratio += posterior[node] * curves[row, 0, node]
                first += posterior[node] * curves[row, 1, node]
                second += posterior[node] * curves[row, 2, node]
            gradient = first / ratio
            derivatives[0, item] += weight * gradient
            derivatives[1, item] += weight * (second / ratio - gradient * gradient)
    return derivatives


@compile_kernel
def add_answered_products(
    total: FloatArray, left: FloatArray, right: FloatArray, is_answered: BoolArray
) -> None:
    """Add `left.T @ right` to `total`, visiting only the answered items of each row."""
    items = np.empty(is_answered.shape[1] + 1, dtype=np.uint64)
    values = np.empty(is_answered.shape[1])
    for row in range(len(is_answered)):
        count = 0
        for item in range(is_answered.shape[1]):
            items[count] = item
            count += is_answered[row, item]
        for j in range(count):
            values[j] = right[row, items[j]]
        for i in range(count):
            target, factor = total[items[i]], left[row, items[i]]
            for j in range(count):
                target[items[j]] += factor * values[j]
