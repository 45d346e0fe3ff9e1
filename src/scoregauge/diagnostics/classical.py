"""Classical statistics of items and of their options.

Correlations are with the rest score: the proportion of points earned on the other items that the
examinee answered. With complete responses, that is the corrected item-total correlation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoregauge.core.types import FloatArray, IntArray
from scoregauge.diagnostics.kernels import sum_rest_score_moments
from scoregauge.diagnostics.sample import ResponseSample


class OptionChoices(NamedTuple):
    """Unscored responses. `codes` index each item's `labels` and `points`, as the sample's rows."""

    codes: IntArray
    labels: Sequence[Sequence[str]]
    points: Sequence[Sequence[int]]


class ClassicalStatistics(NamedTuple):
    """Arrays by item, and the table of options."""

    examinee_count: FloatArray
    mean: FloatArray
    item_total_correlation: FloatArray
    options: pd.DataFrame


def compute_classical_statistics(
    sample: ResponseSample, choices: OptionChoices | None = None
) -> ClassicalStatistics:
    """Return the statistics of items and options. Without `choices`, an option is a code."""
    test = sample.test
    if choices is None:
        labels = [[str(code) for code in range(count)] for count in test.categories]
        item_points = [row.tolist() for row in np.split(test.points, test.offsets[1:-1])]
        choices = OptionChoices(sample.codes, labels, item_points)
    option_counts = np.array([len(labels) for labels in choices.labels])
    is_option = np.arange(option_counts.max()) < option_counts[:, None]
    points = np.zeros(is_option.shape, dtype=int)
    points[is_option] = np.concatenate(choices.points)

    moments = sum_rest_score_moments(
        sample.scores,
        sample.weights,
        test.max_points.astype(float),
        choices.codes,
        is_option.shape[1],
    )
    counts, rest_sums, rest_squares, lone_counts = moments.transpose(2, 0, 1)
    all_counts = counts + lone_counts
    examinee_counts = all_counts.sum(axis=1)

    # An item without responses, or without variance, has NaN statistics.
    with np.errstate(invalid="ignore", divide="ignore"):
        totals = counts.sum(axis=1, keepdims=True)
        proportions = counts / totals
        rest_means = rest_sums.sum(axis=1, keepdims=True) / totals
        rest_sds = _compute_sd(rest_squares.sum(axis=1, keepdims=True) / totals - rest_means**2)
        # The covariance of each option's indicator with the standardized rest score.
        covariances = (rest_sums / totals - proportions * rest_means) / rest_sds
        deviations = points - (points * proportions).sum(axis=1, keepdims=True)
        item_sds = _compute_sd((proportions * deviations**2).sum(axis=1))
        option_columns = {
            "points": points,
            "examinees": all_counts,
            "proportion": all_counts / examinee_counts[:, None],
            "mean_rest_score": rest_sums / counts,
            "correlation": covariances / _compute_sd(proportions * (1 - proportions)),
        }
        means = (points * all_counts).sum(axis=1) / examinee_counts
    options = pd.DataFrame(
        {
            "item": np.repeat(np.array(test.names, dtype=object), option_counts),
            "option": [label for labels in choices.labels for label in labels],
            **{name: values[is_option] for name, values in option_columns.items()},
        }
    )
    correlations = (points * covariances).sum(axis=1) / item_sds
    return ClassicalStatistics(examinee_counts, means, correlations, options)


def _compute_sd(variances: FloatArray) -> FloatArray:
    """Return the square root of `variances`, or NaN where they are rounding error."""
    return np.sqrt(np.where(variances > 1e-12, variances, np.nan))
