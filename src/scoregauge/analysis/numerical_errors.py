"""Estimate numerical errors from the differences between approximations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scoregauge.analysis.marginal_indices import RELIABILITIES, Indices, compute_group_indices
from scoregauge.analysis.scored_tables import MomentsByScore
from scoregauge.analysis.specification import AccuracySpecification, ReportedScoreSpecification
from scoregauge.core.types import FloatArray
from scoregauge.estimators.registry import EAP
from scoregauge.indices.moments import ConditionalMoments

REFERENCE_SCORE = ReportedScoreSpecification(EAP)
LEVEL_SAFETY_FACTOR = 1.6
"""Four times the classes leave about half of the error, and at times nearly two thirds."""
REPLICATE_SAFETY_FACTOR = 3.0
"""In standard errors: about the 97.5th percentile of t for a few replicates."""
OTHER_REPLICATE_SAFETY_FACTOR = 1.5
"""Smaller, because each replicate's difference is already the largest of many."""

# The error allowed in other results, as a multiple of that allowed in a reliability.
CLASSIFICATION_TOLERANCE = 2
CONDITIONAL_TOLERANCE = 10  # in SDs of the score
RELATIVE_CSEM_TOLERANCE = 20
CONDITIONAL_SD_COUNT = 3.01


@dataclass(frozen=True)
class NumericalErrors:
    """Each score's error in reliability, and the largest other error on the same footing."""

    reliabilities: dict[ReportedScoreSpecification, float]
    other: float = 0.0

    @property
    def largest(self) -> float:
        return max(self.other, *self.reliabilities.values())


class Approximation:
    """Conditional moments and design statistics from one set of tables, with their indices."""

    def __init__(
        self, specification: AccuracySpecification, moments: MomentsByScore, statistics: FloatArray
    ) -> None:
        self.specification, self.moments, self.statistics = specification, moments, statistics
        groups = range(len(specification.quadratures))
        self.indices = [compute_group_indices(specification, moments, group) for group in groups]

    def compare_with_coarser(self, coarse: Approximation) -> NumericalErrors:
        """Estimate the errors from the change since the previous level of refinement."""
        changes = self._compute_changes(coarse, is_level_change=True)
        errors = {score: LEVEL_SAFETY_FACTOR * x for score, x in changes.reliabilities.items()}
        return NumericalErrors(errors, changes.other)

    def compare_with_replicates(self, replicates: Sequence[Approximation]) -> NumericalErrors:
        """Estimate the errors of this pooled sample from the spread of its `replicates`."""
        changes = [self._compute_changes(each, is_level_change=False) for each in replicates]

        def compute_standard_error(deviations: list[float]) -> float:
            return math.hypot(*deviations) / math.sqrt(len(changes) * (len(changes) - 1))

        errors = {
            score: REPLICATE_SAFETY_FACTOR
            * compute_standard_error([change.reliabilities[score] for change in changes])
            for score in self.moments
        }
        other = compute_standard_error([change.other for change in changes])
        return NumericalErrors(errors, OTHER_REPLICATE_SAFETY_FACTOR * other)

    def _compute_changes(self, other: Approximation, is_level_change: bool) -> NumericalErrors:
        changes = dict.fromkeys(self.moments, 0.0)
        other_changes = [self._compute_statistic_change(other)]
        for group, (before, after) in enumerate(zip(other.indices, self.indices, strict=True)):
            for key, indices in after.items():
                score, table, _ = key
                if table != "reliability":
                    change = _compute_max_change(before[key], indices, ("accuracy", "consistency"))
                    other_changes.append(change / CLASSIFICATION_TOLERANCE)
                    continue
                change = _compute_max_change(before[key], indices, RELIABILITIES)
                if is_level_change and (reference := (REFERENCE_SCORE, table, 0)) in after:
                    # Two levels can agree by chance, but the EAP's loss only falls with the level.
                    loss = _compute_max_change(before[reference], after[reference], RELIABILITIES)
                    own, eap = (
                        1 - each["squared_correlation"] for each in (indices, after[reference])
                    )
                    change = max(change, loss * min(2.0, np.nan_to_num(own / eap)))
                changes[score] = max(changes[score], change)
                if group == 0 and not score.restricted_bounds:
                    score_sd = math.sqrt(indices["total_variance"]) + 1e-9
                    unit = self.specification.population.sd if score.is_on_theta else score_sd
                    moments = other.moments[score], self.moments[score]
                    other_changes.append(
                        self._compute_conditional_change(*moments, unit, is_level_change)
                    )
        return NumericalErrors(changes, max(other_changes))

    def _compute_statistic_change(self, other: Approximation) -> float:
        if not len(self.statistics):
            return 0.0
        population = self.specification.quadratures[0]
        changes = (self.statistics - other.statistics)[:, population.columns] @ population.weights
        return float(
            np.abs(changes / self.specification.prepared_design.statistic_tolerances).max()
        )

    def _compute_conditional_change(
        self,
        before: ConditionalMoments,
        after: ConditionalMoments,
        unit: float,
        is_level_change: bool,
    ) -> float:
        population = self.specification.population
        distances = np.abs(self.specification.reported_theta - population.mean)
        central = np.flatnonzero(distances <= CONDITIONAL_SD_COUNT * population.sd)
        csem = np.sqrt(after.variance[central])
        csem_changes = np.abs(np.sqrt(before.variance[central]) - csem)
        absolute = np.maximum(csem_changes, np.abs(before.mean - after.mean)[central]) / unit
        # Merging inflates a CSEM in proportion to it. Sampling noise has no such direction.
        relative = (
            is_level_change * LEVEL_SAFETY_FACTOR * csem_changes / np.maximum(csem, unit / 25)
        )
        changes = np.maximum(absolute / CONDITIONAL_TOLERANCE, relative / RELATIVE_CSEM_TOLERANCE)
        return float(changes.max(initial=0))


def _compute_max_change(first: Indices, second: Indices, names: tuple[str, ...]) -> float:
    changes = [abs(first[name] - second[name]) for name in names]
    return max(0.0 if math.isnan(change) else change for change in changes)
