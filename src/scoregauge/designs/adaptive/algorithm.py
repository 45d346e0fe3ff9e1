"""The steps of an adaptive test, for many response histories at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.designs.adaptive.kernels import compute_updated_moments, update_distributions
from scoregauge.designs.adaptive.selection import Candidates, ItemSelector, pack_item_mask
from scoregauge.designs.adaptive.stopping import StoppingRule
from scoregauge.model.test import Test

InterimEstimator = Callable[[IntArray], tuple[FloatArray, FloatArray]]
"""Maps `Histories.outcomes` to estimates and their standard errors."""


@dataclass(frozen=True)
class Histories:
    """Unfinished tests of equal length, one a row.

    `outcomes` holds the responses so far, as row indices of the pool's category curves.
    `unavailable` holds the items that may not be selected, packed by `pack_item_mask`.
    """

    outcomes: IntArray
    unavailable: np.ndarray
    posteriors: FloatArray
    estimates: FloatArray
    standard_errors: FloatArray

    def __len__(self) -> int:
        return len(self.outcomes)

    def select(self, is_selected: BoolArray) -> Histories:
        if is_selected.all():
            return self
        return Histories(*(values[is_selected] for values in vars(self).values()))


@dataclass(frozen=True)
class AdaptiveAlgorithm:
    """Selection, interim estimation and stopping. The tree and the simulation both use it.

    `curves` holds the pool's category curves at `theta`, where the prior has `prior_weights`.
    Without an `interim_estimator`, the interim estimate is the posterior mean.
    """

    pool: Test
    theta: FloatArray
    prior_weights: FloatArray
    curves: FloatArray
    start_theta: float
    selector: ItemSelector
    stopping_rule: StoppingRule
    interim_estimator: InterimEstimator | None

    def create_histories(self, count: int) -> Histories:
        """Return `count` histories without responses."""
        prior_variance = self.prior_weights @ (self.theta - self.prior_weights @ self.theta) ** 2
        return Histories(
            outcomes=np.empty((count, 0), dtype=np.int32),
            unavailable=np.tile(pack_item_mask(np.zeros(len(self.pool), dtype=bool)), (count, 1)),
            posteriors=np.tile(self.prior_weights, (count, 1)),
            estimates=np.full(count, self.start_theta),
            standard_errors=np.full(count, np.sqrt(prior_variance)),
        )

    def find_candidates(self, histories: Histories) -> Candidates:
        position = histories.outcomes.shape[1]
        return self.selector.find_candidates(
            position, histories.estimates, histories.posteriors, histories.unavailable
        )

    def extend_histories(
        self,
        histories: Histories,
        candidates: Candidates,
        parents: IntArray,
        ranks: IntArray,
        new_outcomes: IntArray,
    ) -> tuple[Histories, BoolArray]:
        """Give each of `parents` its candidate at `ranks`, with the response `new_outcomes`.

        Returns the extended histories, and which of them are finished.
        """
        update = histories.posteriors, parents, self.curves, new_outcomes
        outcomes = np.column_stack([histories.outcomes[parents], new_outcomes.astype(np.int32)])
        _, estimates, standard_errors = compute_updated_moments(*update, self.theta)
        if self.interim_estimator:
            estimates, own_errors = self.interim_estimator(outcomes)
            standard_errors = np.where(np.isnan(own_errors), standard_errors, own_errors)
        is_finished = self.stopping_rule.is_met(
            outcomes.shape[1], estimates, standard_errors, histories.standard_errors[parents]
        )
        unavailable = candidates.mark_unavailable(histories.unavailable, parents, ranks)
        if self.selector.acceptance_probabilities is None:
            is_finished |= np.bitwise_count(unavailable).sum(axis=1) == len(self.pool)
        posteriors = update_distributions(*update)
        return Histories(outcomes, unavailable, posteriors, estimates, standard_errors), is_finished

    def administer_items(self, pool_responses: IntArray, rng: np.random.Generator) -> BoolArray:
        """Return which items each examinee receives, given their responses to the whole pool."""
        is_administered = np.zeros(pool_responses.shape, dtype=bool)
        examinees = np.arange(len(pool_responses))
        histories = self.create_histories(len(examinees))
        while len(examinees):
            candidates = self.find_candidates(histories)
            rows, ranks = np.arange(len(examinees)), candidates.draw_ranks(rng)
            items = candidates.items[rows, ranks]
            is_administered[examinees, items] = True
            outcomes = self.pool.offsets[items] + pool_responses[examinees, items]
            histories, is_finished = self.extend_histories(
                histories, candidates, rows, ranks, outcomes
            )
            histories, examinees = histories.select(~is_finished), examinees[~is_finished]
        return is_administered
