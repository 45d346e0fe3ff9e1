"""Estimators at the global maximum of the likelihood, or of a weighted likelihood."""

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.estimators.base import Estimate, Estimator, compute_standard_error
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.interpolation import find_maxima, integrate_ratios
from scoregauge.model.test import Test
from scoregauge.score_tables.table import ScoreTable


class LikelihoodEstimator(Estimator):
    """An estimator that maximizes the log-likelihood plus `compute_log_weight`."""

    def get_undefined_reason(self, context: ScoringContext) -> str | None:
        if not context.test.slopes.any():
            return "every slope is zero, so the likelihood has no maximum"
        return None

    def compute_log_weight(self, table: ScoreTable, context: ScoringContext) -> FloatArray:
        """Return the term added to the log-likelihood on `context.bounded_grid`."""
        return np.zeros((1, context.bounded_grid.size))

    def find_maxima(self, table: ScoreTable, context: ScoringContext) -> tuple[FloatArray, ...]:
        """Return each row's maximum as a grid position, and the two derivatives there."""
        log_likelihood = table.compute_log_likelihood(context.bounded_grid.nodes)
        log_weight = self.compute_log_weight(table, context)
        return find_maxima(log_likelihood, log_weight, *context.bound_positions)


class MaximumLikelihood(LikelihoodEstimator):
    name = "mle"
    description = "maximum likelihood"
    is_bounded = True

    def estimate(self, table: ScoreTable, context: ScoringContext) -> Estimate:
        positions, _, second_derivative = self.find_maxima(table, context)
        if context.information == "observed":
            information = -second_derivative / context.bounded_grid.step**2
        else:
            item_information = context.test.compute_item_information
            information = context.interpolate_item_sum(table, item_information, positions)
        return Estimate(context.convert_to_theta(positions), compute_standard_error(information))


class WeightedLikelihood(MaximumLikelihood):
    """Warm's (1989) S + J / 2I = 0 makes log L plus the integral of J / 2I stationary."""

    name = "wle"
    description = "Warm's weighted likelihood"

    def compute_log_weight(self, table: ScoreTable, context: ScoringContext) -> FloatArray:
        test, grid = context.test, context.bounded_grid
        warm_terms = table.sum_item_curves(test.compute_item_warm_terms, grid.nodes)
        information = table.sum_item_curves(test.compute_item_information, grid.nodes)
        return integrate_ratios(warm_terms, information, grid.step / 2)


class OptimallyWeightedSum(LikelihoodEstimator):
    """The sum of item scores under Lord's (1980) optimal weights at the MLE."""

    name = "weighted"
    description = "optimally weighted sum"
    metric = "weighted score"

    def get_undefined_reason(self, context: ScoringContext) -> str | None:
        if not context.test.has_item_weights:
            return "some items (such as GRM items, or testlets) have no optimal item weights"
        return super().get_undefined_reason(context)

    def compute_target(self, test: Test, theta: FloatArray) -> FloatArray:
        return test.sum_over_items(test.compute_weighted_item_means, theta)

    def estimate(self, table: ScoreTable, context: ScoringContext) -> Estimate:
        # At the MLE, the weighted sum is its expectation plus the log-likelihood's slope.
        test = context.test
        positions, first_derivative, _ = self.find_maxima(table, context)
        expected = context.interpolate_item_sum(table, test.compute_weighted_item_means, positions)
        information = context.interpolate_item_sum(table, test.compute_item_information, positions)
        value = expected + first_derivative / context.bounded_grid.step
        return Estimate(value, np.sqrt(np.maximum(information, 0)))
