"""The specification of an accuracy analysis, and of each score that it evaluates."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.designs.base import PreparedDesign, TestDesign
from scoregauge.estimators.base import Estimator
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.registry import SUM
from scoregauge.indices.moments import MomentSpecification
from scoregauge.model.population import Population
from scoregauge.model.test import Test
from scoregauge.scales.cut_scores import Cut
from scoregauge.scales.performance_levels import PerformanceLevels
from scoregauge.scales.scales import Scale, TableScale, ThetaScale
from scoregauge.score_tables.testlets.integration import integrate_testlets

RESTRICTED_BOUND_SHARES = (0.8, 0.6)
"""Of the bounds' half-width: ±4 and ±3 SD by default."""
_MAX_BREAKPOINT_COUNT = 12  # a scale with more knots is nearly smooth


@dataclass(frozen=True)
class ReportedScoreSpecification:
    """An estimator as it is reported: on its own metric, on a `scale`, or within other bounds."""

    estimator: Estimator
    scale: Scale | None = None
    restricted_bounds: tuple[float, float] | None = None

    @property
    def name(self) -> str:
        if isinstance(self.scale, ThetaScale):
            return f"scale_{self.estimator.name}"
        return "scale" if self.scale else self.estimator.name

    @property
    def is_on_theta(self) -> bool:
        return self.estimator.is_on_theta and not self.scale

    def apply_scale(self, estimates: FloatArray) -> FloatArray:
        if isinstance(self.scale, TableScale):
            return self.scale.values[estimates.astype(int)]
        return self.scale(estimates) if self.scale else estimates


@dataclass(frozen=True)
class Quadrature:
    """A population's nodes and weights, and the nodes' `columns` in the specification's theta."""

    nodes: FloatArray
    weights: FloatArray
    columns: slice


@dataclass(frozen=True)
class AccuracySpecification:
    """The scores that examinees from `population` and `subgroups` get under `design`."""

    design: TestDesign
    prepared_design: PreparedDesign
    population: Population
    subgroups: Mapping[str, Population]
    reported_theta: FloatArray
    cuts: Sequence[Cut] = ()
    scale: Scale | None = None
    levels: PerformanceLevels | None = None
    lowest_code: int = 0

    @property
    def context(self) -> ScoringContext:
        return self.prepared_design.context.scoring

    @property
    def test(self) -> Test:
        return self.context.test

    @property
    def true_test(self) -> Test:
        return self.prepared_design.context.true_test

    @cached_property
    def marginal_test(self) -> Test:
        """The scoring items with specific factors integrated out, which define the true scores."""
        return integrate_testlets(self.test)

    @cached_property
    def _quadrature_pairs(self) -> list[tuple[Quadrature, Quadrature]]:
        """Each group's quadratures for moments and for classification, split at the cuts."""
        breaks = [point for cut in self.cuts for point in cut.breaks]
        if isinstance(self.scale, ThetaScale):
            breaks += self.scale.breakpoints[:_MAX_BREAKPOINT_COUNT]
        # Pass rates change within one standard error; moments no faster than the items do.
        design = self.prepared_design
        length_scale = min(
            1.2 / design.context.max_effective_slope,
            design.min_standard_error * (1 if self.cuts else 3),
        )
        pairs, start = [], len(self.reported_theta)
        for group in (self.population, *self.subgroups.values()):
            rules = [group.build_quadrature(length_scale, breaks)]
            if self.cuts and (rule := group.build_classification_quadrature(length_scale, breaks)):
                rules.append(rule)
            quadratures = []
            for nodes, weights in rules:
                quadratures.append(Quadrature(nodes, weights, slice(start, start + len(nodes))))
                start += len(nodes)
            pairs.append((quadratures[0], quadratures[-1]))
        return pairs

    @cached_property
    def quadratures(self) -> list[Quadrature]:
        """The population's, then each subgroup's."""
        return [quadrature for quadrature, _ in self._quadrature_pairs]

    @cached_property
    def classification_quadratures(self) -> list[Quadrature]:
        """The same as `quadratures`, except for a histogram, whose bins the cuts split."""
        return [quadrature for _, quadrature in self._quadrature_pairs]

    @cached_property
    def theta(self) -> FloatArray:
        """Where conditional moments are computed: `reported_theta`, then all quadrature nodes."""
        nodes = {each.columns.start: each.nodes for pair in self._quadrature_pairs for each in pair}
        return np.concatenate([self.reported_theta, *nodes.values()])

    @property
    def reported_columns(self) -> slice:
        return slice(len(self.reported_theta))

    @cached_property
    def true_classification(self) -> BoolArray:
        """Whether each `theta` truly passes each cut."""
        is_passed = [cut.compute_true_passes(self.marginal_test, self.theta) for cut in self.cuts]
        return np.reshape(is_passed, (len(self.cuts), len(self.theta)))

    def list_scores(self, estimators: Sequence[Estimator]) -> list[ReportedScoreSpecification]:
        """Return each estimator, on the scale if it has one, and within restricted bounds."""
        scores = [ReportedScoreSpecification(estimator) for estimator in estimators]
        if isinstance(self.scale, TableScale):
            scores.append(ReportedScoreSpecification(SUM, self.scale))
        elif self.scale:
            on_theta = [estimator for estimator in estimators if estimator.is_on_theta]
            scores += [ReportedScoreSpecification(each, self.scale) for each in on_theta]
        low, high = self.context.bounds
        midpoint, half_width = (low + high) / 2, (high - low) / 2
        restrictions = [
            (midpoint - share * half_width, midpoint + share * half_width)
            for share in RESTRICTED_BOUND_SHARES
        ]
        return scores + [
            ReportedScoreSpecification(estimator, restricted_bounds=bounds)
            for estimator in estimators
            for bounds in restrictions
            if estimator.is_bounded
        ]

    def get_bounds(self, score: ReportedScoreSpecification) -> tuple[float, float]:
        if score.scale:
            return score.scale.limits
        return score.restricted_bounds or score.estimator.get_bounds(self.context)

    def compute_target(self, score: ReportedScoreSpecification, theta: FloatArray) -> FloatArray:
        """Return what the score estimates: theta, or its counterpart on the score's own metric."""
        values = score.estimator.compute_target(self.marginal_test, theta)
        return score.scale.compute_unrounded(values) if score.scale else values

    @cached_property
    def _target_cache(self) -> dict[tuple[Estimator, Scale | None], FloatArray]:
        return {}

    def get_target(self, score: ReportedScoreSpecification) -> FloatArray:
        """Return `compute_target` at `theta`."""
        key = score.estimator, score.scale
        if key not in self._target_cache:
            self._target_cache[key] = self.compute_target(score, self.theta)
        return self._target_cache[key]

    def get_code_offset(self, score: ReportedScoreSpecification) -> float:
        """Return what the score gains when categories are counted from `lowest_code`."""
        if score.scale or not self.lowest_code:
            return 0
        return self.lowest_code * score.estimator.compute_total_weight(self.test)

    def compute_direction(self, score: ReportedScoreSpecification) -> int:
        """Return -1 if the score falls as theta rises, so that it passes below a threshold."""
        if score.estimator.is_on_theta or not self.cuts:
            return 1
        is_scale_on_theta = isinstance(self.scale, ThetaScale)
        is_on_theta = [
            cut.given_on == "theta" or (cut.given_on == "scale" and is_scale_on_theta)
            for cut in self.cuts
        ]
        if score.estimator is SUM and not all(is_on_theta):
            return 1
        population = self.quadratures[0]
        deviations = population.nodes - population.weights @ population.nodes
        target = self.get_target(score)[population.columns]
        return -1 if population.weights @ (deviations * (target - target[0])) < 0 else 1

    def _compute_threshold(
        self, score: ReportedScoreSpecification, cut: Cut, direction: int
    ) -> float:
        if score.scale and cut.given_on == "scale":
            return cut.value
        if isinstance(score.scale, TableScale):
            return float(score.scale.values[compute_raw_cut(cut, direction)])
        if score.estimator is SUM:
            return cut.score
        if not np.isfinite(cut.theta):
            return direction * cut.theta
        if score.scale:
            return float(score.scale.transform(np.array([cut.theta]))[0])
        return float(self.compute_target(score, np.array([cut.theta]))[0])

    def compute_thresholds(self, score: ReportedScoreSpecification) -> FloatArray | None:
        """Return the cuts on the score's metric, or None if they have no value or order there."""
        direction = self.compute_direction(score)
        thresholds = np.array([self._compute_threshold(score, cut, direction) for cut in self.cuts])
        oriented = direction * thresholds
        return thresholds if (oriented >= np.maximum.accumulate(oriented)).all() else None

    def build_moment_specification(self, score: ReportedScoreSpecification) -> MomentSpecification:
        thresholds = None if score.restricted_bounds else self.compute_thresholds(score)
        return MomentSpecification(
            np.empty(0) if thresholds is None else thresholds,
            self.get_bounds(score),
            origin=self.compute_target(score, np.array([self.population.mean]))[0],
            direction=self.compute_direction(score),
            unit=self.population.sd if score.is_on_theta else 1.0,
        )


def compute_raw_cut(cut: Cut, direction: int) -> int:
    """Return the passing whole summed score that is nearest to `cut`, counted from 0."""
    return cut.lowest_passing_score if direction > 0 else math.floor(cut.score + 1e-6)
