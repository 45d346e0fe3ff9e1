"""Integrate conditional moments over a population into marginal indices."""

from collections.abc import Iterator

from scoregauge.analysis.scored_tables import MomentsByScore
from scoregauge.analysis.specification import (
    AccuracySpecification,
    ReportedScoreSpecification,
)
from scoregauge.indices.classification import compute_marginal_classification
from scoregauge.indices.moments import ConditionalMoments
from scoregauge.indices.reliability import compute_marginal_indices

RELIABILITIES = ("parallel_forms", "squared_correlation")
Indices = dict[str, float]
MarginalIndices = dict[tuple[ReportedScoreSpecification, str, int], Indices]
"""Indices by score, table and cut. The cut is 0 in the tables that are not by cut."""


def _iterate_score_indices(
    specification: AccuracySpecification,
    score: ReportedScoreSpecification,
    moments: ConditionalMoments,
    group: int,
) -> Iterator[tuple[str, int, Indices]]:
    quadrature = specification.quadratures[group]
    target = specification.get_target(score)[quadrature.columns]
    indices = compute_marginal_indices(
        moments[quadrature.columns], target, quadrature.nodes, quadrature.weights
    )
    yield "reliability", 0, indices
    if not len(moments.passes):
        return
    quadrature = specification.classification_quadratures[group]
    moments, weights = moments[quadrature.columns], quadrature.weights
    is_passed = specification.true_classification[:, quadrature.columns]
    yield "classification", 0, compute_marginal_classification(moments.passes, is_passed, weights)
    for k in range(len(is_passed)):
        indices = compute_marginal_classification(moments.passes[[k]], is_passed[[k]], weights)
        indices["pass_rate"] = float(moments.passes[k] @ weights)
        indices["true_pass_rate"] = float(is_passed[k] @ weights)
        yield "classification_by_cut", k + 1, indices


def compute_group_indices(
    specification: AccuracySpecification, moments_by_score: MomentsByScore, group: int = 0
) -> MarginalIndices:
    """Return every marginal index in the population (`group` 0) or in a subgroup."""
    return {
        (score, table, cut): indices
        for score, moments in moments_by_score.items()
        for table, cut, indices in _iterate_score_indices(specification, score, moments, group)
    }
