"""Designs with too many item sets to compute each one: omissions, or an adaptive test's log."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.designs.adaptive.algorithm import AdaptiveAlgorithm, Histories
from scoregauge.designs.adaptive.selection import ItemSelector, PoolOrder, pack_item_mask
from scoregauge.designs.adaptive.stopping import StoppingRule
from scoregauge.designs.adaptive.tree import Leaves, sample_leaves
from scoregauge.designs.base import TestDesign
from scoregauge.designs.context import DesignContext
from scoregauge.designs.pattern_samples import PreparedPatternSample
from scoregauge.estimators.posteriors import compute_posteriors
from scoregauge.score_tables.sparse_patterns import SparsePatternTable

OBSERVED_REPLICATE_COUNT = 6
MAX_OBSERVED_PATTERN_COUNT = 300_000


def draw_item_sets(
    item_sets: BoolArray, shares: FloatArray, examinee_count: int, rng: np.random.Generator
) -> BoolArray:
    return item_sets[rng.choice(len(shares), examinee_count, p=shares)]


class PreparedItemSets(PreparedPatternSample):
    """Item sets that are assigned at random. Each is a root of an adaptive test's tree."""

    def __init__(self, context: DesignContext, item_sets: BoolArray, shares: FloatArray) -> None:
        super().__init__(context, int(item_sets.sum(axis=1).max()))
        self.item_sets, self.shares = item_sets, shares

    @cached_property
    def _algorithm(self) -> AdaptiveAlgorithm:
        pool, theta, length = self.context.test, np.zeros(1), self.max_length
        criterion = PoolOrder(pool, np.arange(len(pool)), theta)
        return AdaptiveAlgorithm(
            pool=pool,
            theta=theta,  # neither selection nor stopping needs a posterior
            prior_weights=np.ones(1),
            curves=np.ones((pool.offsets[-1], 1)),
            start_theta=0.0,
            selector=ItemSelector([criterion], np.zeros(length, dtype=int), 1, None),
            stopping_rule=StoppingRule(length, length, None, None, np.empty(0), 0.0),
            interim_estimator=None,
        )

    @cached_property
    def _roots(self) -> Histories:
        histories = self._algorithm.create_histories(len(self.shares))
        return replace(histories, unavailable=pack_item_mask(~self.item_sets))

    def sample_leaves(self, sample_size: float, replicate: int) -> Leaves:
        rng = np.random.default_rng([self.seed, replicate])
        roots = self._roots, self.shares
        return sample_leaves(self._algorithm, self.sampling_distribution, sample_size, rng, roots)

    def administer_items(self, pool_responses: IntArray, rng: np.random.Generator) -> BoolArray:
        return draw_item_sets(self.item_sets, self.shares, len(pool_responses), rng)


@dataclass(frozen=True, eq=False, repr=False)
class ObservedPatterns(TestDesign):
    """The design that produced `codes`, in which the item set depends on earlier responses.

    Its rules are unknown, but they cancel in the ratio of a pattern's probability at theta to
    that in the population. The observed patterns are therefore an importance sample.
    """

    codes: IntArray
    case_weights: FloatArray

    def prepare_design(self, context: DesignContext) -> PreparedObservedPatterns:
        return PreparedObservedPatterns(context, self)

    def describe(self) -> str:
        return f"the item sets of {len(self.codes):,} examinees, which depend on their ability"


class PreparedObservedPatterns(PreparedPatternSample):
    def __init__(self, context: DesignContext, design: ObservedPatterns) -> None:
        super().__init__(context, int((design.codes >= 0).sum(axis=1).max()))
        self.design = design

    def get_sample_sizes(self) -> list[tuple[float, int]]:
        return [(len(self.design.codes), OBSERVED_REPLICATE_COUNT)]

    def sample_leaves(self, sample_size: float, replicate: int) -> Leaves:
        order = np.random.default_rng(self.seed).permutation(len(self.design.codes))
        examinees = order[replicate:MAX_OBSERVED_PATTERN_COUNT:OBSERVED_REPLICATE_COUNT]
        table = SparsePatternTable.from_codes(self.true_curves, self.design.codes[examinees])
        theta, weights = self.context.population.build_quadrature(2 * self.min_standard_error)
        log_prior = np.log(np.maximum(weights, 1e-300))
        log_marginals = compute_posteriors(table.compute_log_likelihood(theta), log_prior)[1]
        case_weights = self.design.case_weights[examinees]
        return Leaves(table.outcomes, np.log(case_weights) - log_marginals, case_weights)

    def administer_items(self, pool_responses: IntArray, rng: np.random.Generator) -> BoolArray:
        raise InputError("The rules behind observed item sets are unknown. State the `design`.")
