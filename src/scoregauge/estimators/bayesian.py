"""Posterior means and modes, given the response pattern or the summed score."""

from dataclasses import dataclass

from scoregauge.estimators.base import Estimate, Estimator, Statistic, compute_standard_error
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.interpolation import find_maxima
from scoregauge.estimators.pattern_moments import compute_pattern_moments
from scoregauge.estimators.posteriors import compute_posterior_moments
from scoregauge.model.stencil import STENCIL_RADIUS
from scoregauge.score_tables.patterns import ResponsePatternTable
from scoregauge.score_tables.table import ScoreTable


@dataclass(eq=False, repr=False)
class BayesianEstimator(Estimator):
    """An estimator that applies to either statistic, since it needs only a row's likelihood."""

    name: str
    description: str
    statistic: Statistic

    uses_prior = True


class PosteriorMean(BayesianEstimator):
    """The EAP. Its standard error is the posterior SD."""

    def count_nodes(self, context: ScoringContext) -> int:
        return len(context.quadrature[0])

    def estimate(self, table: ScoreTable, context: ScoringContext) -> Estimate:
        nodes, log_prior = context.quadrature
        if isinstance(table, ResponsePatternTable) and (
            moments := compute_pattern_moments(table, log_prior, nodes)
        ):
            return Estimate(*moments)
        log_likelihood = table.compute_log_likelihood(nodes)
        return Estimate(*compute_posterior_moments(log_likelihood, log_prior, nodes))


class PosteriorMode(BayesianEstimator):
    """The MAP. Its standard error comes from the log posterior's curvature."""

    def estimate(self, table: ScoreTable, context: ScoringContext) -> Estimate:
        grid = context.mode_grid
        low, high = float(STENCIL_RADIUS), grid.size - 1.0 - STENCIL_RADIUS
        positions, _, second_derivative = find_maxima(
            table.compute_log_likelihood(grid.nodes), context.mode_log_prior, low, high
        )
        standard_error = grid.step * compute_standard_error(-second_derivative)
        return Estimate(grid.start + grid.step * positions, standard_error)
