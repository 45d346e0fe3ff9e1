"""From a specification to every score's conditional moments and marginal indices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scoregauge.analysis.marginal_indices import MarginalIndices, compute_group_indices
from scoregauge.analysis.refinement import (
    RefinementResult,
    refine_distribution_score,
    refine_table_scores,
)
from scoregauge.analysis.scored_tables import MomentsByScore
from scoregauge.analysis.specification import AccuracySpecification, ReportedScoreSpecification
from scoregauge.core.types import FloatArray
from scoregauge.designs.base import DesignResults
from scoregauge.estimators.base import DistributionEstimator, Estimator
from scoregauge.model.test import Test


@dataclass(frozen=True)
class Evaluation:
    """The results for `scores`, which are those of `estimators`."""

    specification: AccuracySpecification
    estimators: Sequence[Estimator]
    scores: list[ReportedScoreSpecification]
    refinements: list[RefinementResult]

    @cached_property
    def moments(self) -> MomentsByScore:
        moments = {score: x for each in self.refinements for score, x in each.moments.items()}
        return {score: moments[score] for score in self.scores}

    @cached_property
    def errors(self) -> dict[ReportedScoreSpecification, float]:
        return {score: x for each in self.refinements for score, x in each.errors.items()}

    @cached_property
    def indices(self) -> list[MarginalIndices]:
        """The population's, then each subgroup's."""
        groups = range(len(self.specification.quadratures))
        return [compute_group_indices(self.specification, self.moments, group) for group in groups]

    def recompute_moments(self, theta: FloatArray, true_test: Test) -> MomentsByScore:
        """Return the coarsest level's moments at `theta`, if responses follow `true_test`."""
        moments: MomentsByScore = {}
        for refinement in self.refinements:
            moments |= refinement.recompute_moments(theta, true_test)
        return moments

    @cached_property
    def design_results(self) -> DesignResults:
        specification, population = self.specification, self.specification.quadratures[0]
        scores = [score for score in self.scores if not score.restricted_bounds]
        part_moments: dict[str, dict] = {score.name: {} for score in scores}
        for refinement in self.refinements:
            for label, moments in refinement.part_moments.items():
                for score in set(scores) & set(moments):
                    part_moments[score.name][label] = moments[score]
        # Pattern tables come last, and are the most finely refined.
        statistics = [each.statistics for each in self.refinements if each.statistics is not None]
        return DesignResults(
            theta=specification.theta,
            reported=specification.reported_columns,
            nodes=population.columns,
            weights=population.weights,
            statistics=statistics[-1] if statistics else np.empty((0, len(specification.theta))),
            estimators=self.estimators,
            targets={score.name: specification.get_target(score) for score in scores},
            part_moments=part_moments,
            true_classification=specification.true_classification,
            classification_nodes=specification.classification_quadratures[0].columns,
            classification_weights=specification.classification_quadratures[0].weights,
        )


def evaluate_scores(
    specification: AccuracySpecification,
    estimators: Sequence[Estimator],
    is_recomputable: bool = False,
) -> Evaluation:
    """Evaluate each score on the tables of its statistic. See `refine_table_scores`."""
    scores = specification.list_scores(estimators)
    own_scores = [score for score in scores if isinstance(score.estimator, DistributionEstimator)]
    refinements = [refine_distribution_score(specification, score) for score in own_scores]
    get_statistic = specification.prepared_design.get_statistic
    for statistic in "sum", "pattern":
        table_scores = [
            score
            for score in scores
            if score not in own_scores and get_statistic(score.estimator) == statistic
        ]
        if table_scores:
            refinements.append(
                refine_table_scores(specification, table_scores, statistic, is_recomputable)
            )
    return Evaluation(specification, estimators, scores, refinements)
