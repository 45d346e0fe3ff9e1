"""Enlarge a design's tables until the estimated error meets the tolerance."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from scoregauge.analysis.numerical_errors import REFERENCE_SCORE, Approximation, NumericalErrors
from scoregauge.analysis.scored_tables import FeatureSums, MomentsByScore, ScoredPart, TableScorer
from scoregauge.analysis.specification import AccuracySpecification, ReportedScoreSpecification
from scoregauge.core.parallel import map_stream
from scoregauge.core.progress import track_progress
from scoregauge.core.types import FloatArray
from scoregauge.designs.base import TablePart
from scoregauge.estimators.base import DistributionEstimator, Statistic
from scoregauge.model.test import Test

GRID_ERROR = 2e-5
"""What interpolation and quadrature may add to a reliability, measured against enumeration."""
SUMMED_SCORE_ERROR = GRID_ERROR / 10


@dataclass(frozen=True)
class RefinementResult:
    """Some scores' moments, with their errors in reliability.

    `recompute_moments(theta, true_test)` repeats the coarsest level under other true items.
    """

    moments: MomentsByScore
    errors: dict[ReportedScoreSpecification, float]
    recompute_moments: Callable[[FloatArray, Test], MomentsByScore]
    error_to_tolerance_ratio: float = 0.0
    level: int = 0
    row_count: int = 0
    statistics: FloatArray | None = None
    part_moments: dict[str, MomentsByScore] = field(default_factory=dict)


def refine_table_scores(
    specification: AccuracySpecification,
    scores: Sequence[ReportedScoreSpecification],
    statistic: Statistic,
    is_recomputable: bool,
) -> RefinementResult:
    """Evaluate `scores` on the design's tables of `statistic`.

    Only if `is_recomputable` are the coarsest tables kept in memory for `recompute_moments`.
    """
    design = specification.prepared_design
    tolerance = design.context.tolerance
    reference = [REFERENCE_SCORE] if statistic == "pattern" else []
    scorer = TableScorer(specification, [*scores, *reference])
    first_parts: list[ScoredPart] = []

    def build_approximation(sums: FeatureSums) -> Approximation:
        moments = scorer.compute_moments(sums.features)
        return Approximation(specification, moments, sums.mean_statistics)

    def sum_replicate(parts: Iterable[TablePart]) -> FeatureSums:
        return scorer.sum_parts(map(scorer.score_part, parts))

    previous = None
    replicate_sums: list[FeatureSums] = []
    for level in itertools.count():
        table_set = design.build_tables(statistic, level)
        if not table_set.is_additional:
            replicate_sums = []
        first, *others = table_set.replicates
        label = f"Tables of {statistic} scores, level {level + 1}"
        with track_progress(label, 1 + len(others), "tables") as advance_progress:
            # The first replicate fills the caches that the others' threads share.
            if is_recomputable and level == 0:
                first_parts.extend(map(scorer.score_part, first))
                replicate_sums.append(scorer.sum_parts(first_parts))
            else:
                replicate_sums.append(sum_replicate(first))
            advance_progress(1)
            for other_sums in map_stream(sum_replicate, others):
                replicate_sums.append(other_sums)
                advance_progress(1)
        sums = reduce(operator.add, replicate_sums)
        if table_set.is_exact:
            errors = NumericalErrors(dict.fromkeys(scores, 0.0))
            break
        current = build_approximation(sums)
        if len(replicate_sums) > 1:
            errors = current.compare_with_replicates(
                [build_approximation(each) for each in replicate_sums]
            )
        elif previous:
            errors = current.compare_with_coarser(previous)
        else:
            previous = current
            continue
        if errors.largest <= tolerance or table_set.is_last:
            break
        previous = current

    def compute_moments(feature_sums: FloatArray) -> MomentsByScore:
        moments = scorer.compute_moments(feature_sums)
        return {score: moments[score] for score in scores}

    def recompute_moments(theta: FloatArray, true_test: Test) -> MomentsByScore:
        return compute_moments(
            np.sum([each.compute_sums(theta, true_test) for each in first_parts], axis=0)
        )

    base_error = GRID_ERROR + design.approximation_error if reference else SUMMED_SCORE_ERROR
    return RefinementResult(
        moments=compute_moments(sums.features),
        errors={score: errors.reliabilities[score] + base_error for score in scores},
        recompute_moments=recompute_moments,
        error_to_tolerance_ratio=max(errors.largest, base_error - GRID_ERROR) / tolerance,
        level=level,
        row_count=sums.row_count if reference else 0,
        statistics=sums.mean_statistics,
        part_moments={label: compute_moments(each) for label, each in sums.by_label.items()},
    )


def refine_distribution_score(
    specification: AccuracySpecification, score: ReportedScoreSpecification
) -> RefinementResult:
    """Evaluate a score whose estimator computes its own distribution."""
    estimator, moment_specification = (
        score.estimator,
        specification.build_moment_specification(score),
    )
    assert isinstance(estimator, DistributionEstimator)

    def compute_moments(theta: FloatArray, true_test: Test, level: int = 0) -> MomentsByScore:
        distributions = estimator.compute_distributions(
            specification.context, true_test, theta, level
        )
        reported = [(score.apply_scale(values), weights) for values, weights in distributions]
        return {score: moment_specification.compute_distribution_moments(reported)}

    moments = compute_moments(specification.theta, specification.true_test)
    if not estimator.is_refinable:
        return RefinementResult(moments, {}, lambda theta, true_test: {})
    coarse = Approximation(specification, moments, np.empty(0))
    moments = compute_moments(specification.theta, specification.true_test, level=1)
    errors = Approximation(specification, moments, np.empty(0)).compare_with_coarser(coarse)
    return RefinementResult(
        moments, {score: errors.reliabilities[score] + GRID_ERROR}, compute_moments, level=1
    )
