"""An adaptive test's rules, applied to a pool and a population."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.designs.adaptive.algorithm import AdaptiveAlgorithm
from scoregauge.designs.adaptive.exposure import limit_exposure
from scoregauge.designs.adaptive.selection import (
    SELECTION_CRITERIA,
    ItemSelector,
    build_content_schedule,
)
from scoregauge.designs.adaptive.stopping import StoppingRule
from scoregauge.designs.adaptive.tree import Leaves, SamplingDistribution, sample_leaves
from scoregauge.designs.base import DesignResults
from scoregauge.designs.context import DesignContext
from scoregauge.designs.pattern_samples import PreparedPatternSample
from scoregauge.estimators.registry import EAP
from scoregauge.model.memberships import find_members
from scoregauge.scales.cut_scores import parse_cut_values, validate_theta_cuts
from scoregauge.score_tables.sparse_patterns import SparsePatternTable

if TYPE_CHECKING:
    from scoregauge.designs.adaptive.design import Adaptive

MAX_ENUMERATED_LEAF_COUNT = 20_000
SIMULATION_CHUNK_SIZE = 4096


class PreparedAdaptive(PreparedPatternSample):
    def __init__(self, context: DesignContext, rules: Adaptive) -> None:
        super().__init__(context, rules.max_items, rules.seed)
        self.rules, self.interim_estimator = rules, rules.get_interim_estimator()
        stop_cuts = parse_cut_values("stop_cuts", rules.stop_cuts)
        validate_theta_cuts("stop_cuts", stop_cuts, context.test, context.span)
        self.groups: dict[str, IntArray] = {"": np.arange(len(context.test))}
        if rules.content is not None:
            self.groups = find_members(context.test, rules.content)
        self.schedule = build_content_schedule(self._get_content_targets(), rules.max_items)
        self._validate_group_sizes()
        self.acceptance_probabilities = self._read_exposure_parameters()

    def _get_content_targets(self) -> FloatArray:
        """Return the groups' shares, after putting `groups` in the order of `content_targets`."""
        sizes = {name: len(indices) for name, indices in self.groups.items()}
        targets = {
            str(name): share for name, share in (self.rules.content_targets or sizes).items()
        }
        shares = pd.to_numeric(pd.Series(targets), errors="coerce").to_numpy(dtype=float)
        if set(targets) != set(sizes) or not ((shares >= 0).all() and 0 < shares.sum() < np.inf):
            raise InputError(
                f"`content_targets` needs a non-negative share for each of {format_list(sizes)}, "
                f"and no others; got {self.rules.content_targets}."
            )
        if sum(sizes.values()) > len(self.context.test):
            raise InputError(
                f"An item may be in only one group of `content` '{self.rules.content}'."
            )
        self.groups = {name: self.groups[name] for name in targets}
        return shares / shares.sum()

    def _validate_group_sizes(self) -> None:
        rules = self.rules
        has_early_stop = rules.stop_se or rules.stop_se_change or np.size(rules.stop_cuts)
        min_length = rules.min_items if has_early_stop else rules.max_items
        for index, (name, members) in enumerate(self.groups.items()):
            subject = f"Content group {name}" if name else "The pool"
            if len(members) < (required_count := (self.schedule == index).sum()):
                raise InputError(
                    f"{subject} has {len(members)} items, and `content_targets` needs "
                    f"{required_count} of them in a test of `max_items` = {rules.max_items}."
                )
            min_exposure = (self.schedule[:min_length] == index).sum() / len(members)
            if rules.max_exposure is not None and rules.max_exposure < min_exposure:
                raise InputError(
                    f"{subject} is too small for `max_exposure` = {rules.max_exposure:g}: its "
                    f"{len(members)} items have a mean exposure of at least {min_exposure:.3g}."
                )

    def _read_exposure_parameters(self) -> FloatArray | None:
        if not self.rules.exposure_parameters:
            return None
        pool = self.context.test
        cells = pool.get_column(self.rules.exposure_parameters)
        values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float)
        if (is_invalid := ~((values > 0) & (values <= 1))).any():
            raise InputError(
                f"`exposure_parameters` must be in (0, 1]; those of item "
                f"{format_list(np.array(pool.names)[is_invalid])} are not."
            )
        return values

    @cached_property
    def algorithm(self) -> AdaptiveAlgorithm:
        rules, pool, scoring = self.rules, self.context.test, self.scoring_context
        theta, log_prior = scoring.quadrature
        ranking_theta = theta if rules.selection != "information" else scoring.bounded_grid.nodes
        criterion = SELECTION_CRITERIA[rules.selection]
        algorithm = AdaptiveAlgorithm(
            pool=pool,
            theta=theta,
            prior_weights=np.exp(log_prior),
            curves=pool.compute_probabilities(theta),
            start_theta=scoring.prior.mean if rules.start_theta is None else rules.start_theta,
            selector=ItemSelector(
                [criterion(pool, indices, ranking_theta) for indices in self.groups.values()],
                self.schedule,
                min(rules.randomesque, len(pool)),
                self.acceptance_probabilities,
            ),
            stopping_rule=StoppingRule(
                rules.min_items,
                rules.max_items,
                rules.stop_se,
                rules.stop_se_change,
                np.array(parse_cut_values("stop_cuts", rules.stop_cuts)),
                rules.stop_confidence,
            ),
            interim_estimator=None if self.interim_estimator is EAP else self._estimate_interim,
        )
        if rules.max_exposure is None:
            return algorithm
        # An operational program calibrates them under the parameters that it believes.
        theta, weights = self.context.population.build_quadrature(self.min_standard_error * 2)
        population = SamplingDistribution(theta, weights, pool.compute_probabilities(theta))
        return limit_exposure(algorithm, population, rules.max_exposure)

    def _estimate_interim(self, outcomes: IntArray) -> tuple[FloatArray, FloatArray]:
        estimator, patterns = self.interim_estimator, SparsePatternTable(self.curves, outcomes)
        table = patterns if estimator.statistic == "pattern" else patterns.build_summed_table()
        estimate = estimator.estimate(table, self.scoring_context)
        if not np.isfinite(estimate.value).all():
            raise InputError(
                f"`interim_estimator` '{estimator.name}' is undefined for some responses to this "
                "pool. Choose another, such as eap."
            )
        return estimate

    def get_sample_sizes(self) -> list[tuple[float, int]]:
        rules = self.rules
        branch_count = int(self.context.test.categories.max()) * rules.randomesque
        has_exposure_control = rules.max_exposure is not None or rules.exposure_parameters
        if not has_exposure_control and branch_count**rules.max_items <= MAX_ENUMERATED_LEAF_COUNT:
            return [(math.inf, 1)]
        return super().get_sample_sizes()

    def sample_leaves(self, sample_size: float, replicate: int) -> Leaves:
        rng = np.random.default_rng([self.seed, replicate])
        return sample_leaves(self.algorithm, self.sampling_distribution, sample_size, rng)

    def administer_items(self, pool_responses: IntArray, rng: np.random.Generator) -> BoolArray:
        algorithm, chunks = self.algorithm, split_range(len(pool_responses), SIMULATION_CHUNK_SIZE)
        jobs = list(zip(chunks, rng.spawn(len(chunks)), strict=True))
        return np.vstack(
            map_parallel(
                lambda job: algorithm.administer_items(pool_responses[job[0]], job[1]), jobs
            )
        )

    def build_result_tables(self, results: DesignResults) -> dict[str, pd.DataFrame]:
        tables = super().build_result_tables(results)
        if (acceptance := self.algorithm.selector.acceptance_probabilities) is not None:
            tables["exposure"]["exposure_parameter"] = acceptance
        return tables
