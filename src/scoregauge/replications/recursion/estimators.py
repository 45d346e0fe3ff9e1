"""Moses & Kim's (2025) scores, which weight each item at the examinee's true theta.

No examinee can get these scores. Under the 3PL the weights leak theta into the score, and its
reliability is overstated. They exist to rerun the paper.
"""

from functools import lru_cache

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.estimators.base import DistributionEstimator, ScoreDistribution
from scoregauge.estimators.context import ScoringContext
from scoregauge.model.test import Test
from scoregauge.score_tables.weighted import compute_weighted_distributions

BIN_WIDTH = 0.01


@lru_cache(maxsize=2)
def _compute_weighted_scores(
    test: Test, true_test: Test, theta: tuple[float, ...]
) -> list[ScoreDistribution]:
    """Return the weighted score's distribution at each `theta`. The estimators share it."""
    nodes = np.array(theta)
    weights = test.compute_item_weights(nodes)
    return compute_weighted_distributions(true_test, nodes, weights, BIN_WIDTH)


def _compute_bins(scores: FloatArray) -> IntArray:
    return np.rint(scores / BIN_WIDTH).astype(int)


class TrueThetaEstimator(DistributionEstimator):
    description = "unobtainable: weights at true θ"
    note = "No examinee can get a true_theta score: its item weights need their true θ."

    def get_undefined_reason(self, context: ScoringContext) -> str | None:
        if not context.test.has_item_weights:
            raise InputError(
                f"`estimators` includes '{self.name}', but some items (such as GRM items) have no "
                "optimal weights. Remove it."
            )
        return None

    def compute_distributions(
        self, context: ScoringContext, true_test: Test, theta: FloatArray, level: int
    ) -> list[ScoreDistribution]:
        return _compute_weighted_scores(context.test, true_test, tuple(theta))


class TrueThetaWeightedSum(TrueThetaEstimator):
    name = "true_theta_weighted"
    metric = "weighted score"

    def compute_target(self, test: Test, theta: FloatArray) -> FloatArray:
        return test.compute_weighted_item_means(theta).sum(axis=0)


class TrueThetaMle(TrueThetaEstimator):
    name = "true_theta_mle"

    def get_bounds(self, context: ScoringContext) -> tuple[float, float]:
        return context.bounds

    def compute_distributions(
        self, context: ScoringContext, true_test: Test, theta: FloatArray, level: int
    ) -> list[ScoreDistribution]:
        nodes = np.linspace(*context.bounds, 2001)
        curve = np.maximum.accumulate(context.test.compute_weighted_item_means(nodes).sum(axis=0))
        weighted_scores = super().compute_distributions(context, true_test, theta, level)
        return [
            (np.interp(scores, curve, nodes), probabilities)
            for scores, probabilities in weighted_scores
        ]


class TrueThetaEap(TrueThetaEstimator):
    """It treats the weighted score as one scale, though each theta has its own weights."""

    name = "true_theta_eap"
    uses_prior = True

    def compute_distributions(
        self, context: ScoringContext, true_test: Test, theta: FloatArray, level: int
    ) -> list[ScoreDistribution]:
        weighted_scores = super().compute_distributions(context, true_test, theta, level)
        first_bin, eap_by_bin = _compute_eap_by_bin(context)
        return [
            (eap_by_bin.take(_compute_bins(scores) - first_bin, mode="clip"), probabilities)
            for scores, probabilities in weighted_scores
        ]


def _compute_eap_by_bin(context: ScoringContext) -> tuple[int, FloatArray]:
    """Return the first bin of the weighted score, and the posterior mean in each bin from it."""
    nodes, log_prior = context.quadrature
    distributions = _compute_weighted_scores(context.test, context.test, tuple(nodes))
    bins = [_compute_bins(scores) for scores, _ in distributions]
    first_bin = min(node_bins.min() for node_bins in bins)
    bin_count = max(node_bins.max() for node_bins in bins) - first_bin + 1
    mass, moment = np.zeros(bin_count), np.zeros(bin_count)
    for index, (_, probabilities) in enumerate(distributions):
        likelihood = np.bincount(bins[index] - first_bin, probabilities, bin_count)
        joint = np.exp(log_prior[index]) * likelihood
        mass += joint
        moment += joint * nodes[index]
    occupied = np.flatnonzero(mass > 0)
    return first_bin, np.interp(np.arange(bin_count), occupied, moment[occupied] / mass[occupied])


ESTIMATORS = {
    estimator.name: estimator
    for estimator in (TrueThetaWeightedSum(), TrueThetaMle(), TrueThetaEap())
}
