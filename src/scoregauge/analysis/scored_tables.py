"""Score the rows of a design's tables, and sum them into conditional moments."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from scoregauge.analysis.specification import AccuracySpecification, ReportedScoreSpecification
from scoregauge.core.parallel import map_parallel
from scoregauge.core.types import FloatArray
from scoregauge.designs.base import TablePart
from scoregauge.estimators.base import Estimator
from scoregauge.indices.moments import ConditionalMoments
from scoregauge.model.test import Test

MomentsByScore = dict[ReportedScoreSpecification, ConditionalMoments]


class NonFiniteEstimateError(Exception):
    """`estimator` has no value for some row of a table."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator


@dataclass(frozen=True)
class ScoredPart:
    """A table part, with a column of `features` for each row: a 1, then each score's features."""

    part: TablePart
    features: FloatArray

    def compute_sums(self, theta: FloatArray, true_test: Test | None = None) -> FloatArray:
        """Return the features' sums over the rows, optionally under other true items."""
        part = self.part
        occurrences = (
            part.occurrences if true_test is None else part.apply_true_parameters(true_test)
        )
        return part.weight * occurrences.compute_expectations(self.features, theta)


@dataclass
class FeatureSums:
    """Sums over table parts, with a column for each theta. Row 0 of `features` is their mass."""

    features: FloatArray
    statistics: FloatArray
    row_count: int
    by_label: dict[str, FloatArray] = field(default_factory=dict)

    def __add__(self, other: FeatureSums) -> FeatureSums:
        by_label = dict(self.by_label)
        for label, sums in other.by_label.items():
            by_label[label] = by_label.get(label, 0) + sums
        return FeatureSums(
            self.features + other.features,
            self.statistics + other.statistics,
            self.row_count + other.row_count,
            by_label,
        )

    @property
    def mean_statistics(self) -> FloatArray:
        return self.statistics / self.features[0]


class TableScorer:
    """Evaluates `scores`, which all need the same statistic, on table parts."""

    def __init__(
        self, specification: AccuracySpecification, scores: Sequence[ReportedScoreSpecification]
    ) -> None:
        self.specification = specification
        self.moment_specifications = {
            score: specification.build_moment_specification(score) for score in scores
        }

    def score_part(self, part: TablePart) -> ScoredPart:
        table, context = part.table, part.context

        @cache
        def compute_estimates(
            estimator: Estimator, bounds: tuple[float, float] | None
        ) -> FloatArray:
            if bounds:
                return estimator.estimate_within(table, context, bounds)
            estimates = np.asarray(estimator.estimate(table, context).value, dtype=float)
            if not np.isfinite(estimates).all():
                raise NonFiniteEstimateError(estimator)
            return estimates

        def compute_features(score: ReportedScoreSpecification) -> FloatArray:
            estimates = compute_estimates(score.estimator, score.restricted_bounds)
            return self.moment_specifications[score].compute_features(score.apply_scale(estimates))

        scores = list(self.moment_specifications)
        if context.fixed_grid:
            table.compute_log_likelihood(context.fixed_grid.nodes)  # before the threads share it
            features = map_parallel(compute_features, scores)
        else:
            features = [compute_features(score) for score in scores]
        stacked = np.vstack([np.ones(features[0].shape[1]), *features])
        return ScoredPart(
            part, stacked if part.row_indices is None else stacked[:, part.row_indices]
        )

    def sum_parts(self, parts: Iterable[ScoredPart]) -> FeatureSums:
        theta, design = self.specification.theta, self.specification.prepared_design
        total = None
        for scored in parts:
            sums, label = scored.compute_sums(theta), scored.part.label
            statistics = design.compute_statistics(scored.part, theta, sums[0])
            term = FeatureSums(
                sums, statistics, scored.features.shape[1], {label: sums} if label else {}
            )
            total = term if total is None else total + term
        assert total is not None, "a design has at least one table part"
        return total

    def compute_moments(self, feature_sums: FloatArray) -> MomentsByScore:
        """Return each score's moments among the examinees that `feature_sums` covers."""
        expectations = feature_sums[1:] / np.maximum(feature_sums[0], 1e-300)
        moments, start = {}, 0
        for score, specification in self.moment_specifications.items():
            stop = start + specification.feature_count
            moments[score] = specification.compute_moments(expectations[start:stop])
            start = stop
        return moments
