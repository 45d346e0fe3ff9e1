"""The summed score, and its inverse through the test characteristic curve."""

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.estimators.base import Estimate, Estimator, compute_standard_error
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.interpolation import find_roots
from scoregauge.model.test import Test
from scoregauge.score_tables.table import ScoreTable


class SummedScore(Estimator):
    """Its standard error is the score's SD where the true score equals it."""

    name = "sum"
    description = "summed score"
    statistic = "sum"
    metric = "summed score"

    def compute_total_weight(self, test: Test) -> float:
        return len(test)

    def compute_target(self, test: Test, theta: FloatArray) -> FloatArray:
        return test.compute_true_score(theta)

    def estimate(self, table: ScoreTable, context: ScoringContext) -> Estimate:
        positions, is_monotonic = _invert_characteristic_curves(table, context)
        score_sd = _compute_score_sd(table, context, positions)
        return Estimate(table.scores.astype(float), np.where(is_monotonic, score_sd, np.nan))


class InverseCharacteristicCurve(Estimator):
    """The theta at which the true score equals the summed score."""

    name = "tcc"
    description = "inverse characteristic curve"
    statistic = "sum"
    is_bounded = True

    def get_undefined_reason(self, context: ScoringContext) -> str | None:
        test = context.test
        slopes = test.sum_over_items(test.compute_item_mean_slopes, context.bounded_nodes)
        if not _is_monotonic(slopes):
            return (
                "the test characteristic curve is not monotonic within the bounds, "
                "so it has no inverse"
            )
        return None

    def estimate(self, table: ScoreTable, context: ScoringContext) -> Estimate:
        positions, is_monotonic = _invert_characteristic_curves(table, context)
        theta = context.convert_to_theta(positions)
        standard_error = compute_delta_method_se(table, context, positions)
        return Estimate(
            np.where(is_monotonic, theta, np.nan), np.where(is_monotonic, standard_error, np.nan)
        )


def compute_delta_method_se(
    table: ScoreTable, context: ScoringContext, positions: FloatArray
) -> FloatArray:
    """Return the summed score's SD over the characteristic curve's slope, at `positions`."""
    slope = context.interpolate_item_sum(table, context.test.compute_item_mean_slopes, positions)
    score_sd = _compute_score_sd(table, context, positions) + 1e-300
    return score_sd * compute_standard_error(slope**2)


def _is_monotonic(slopes: FloatArray) -> BoolArray:
    return (slopes > 0).any(axis=-1) != (slopes < 0).any(axis=-1)


def _invert_characteristic_curves(
    table: ScoreTable, context: ScoringContext
) -> tuple[FloatArray, BoolArray]:
    """Return where each row's characteristic curve equals its score, and if it is monotonic."""
    test = context.test
    true_scores = table.sum_item_curves(test.compute_item_means, context.bounded_grid.nodes)
    positions = find_roots(true_scores, table.scores.astype(float), *context.bound_positions)
    slopes = table.sum_item_curves(test.compute_item_mean_slopes, context.bounded_nodes)
    return positions, _is_monotonic(slopes)


def _compute_score_sd(
    table: ScoreTable, context: ScoringContext, positions: FloatArray
) -> FloatArray:
    variance = context.interpolate_item_sum(table, context.test.compute_item_variances, positions)
    return np.sqrt(np.maximum(variance, 0))
