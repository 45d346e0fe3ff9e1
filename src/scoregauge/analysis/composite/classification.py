"""Classification by a composite's total, and by rules on its parts.

Given the abilities, the subtests are independent. The total's pass probability is the convolution
of their distributions: the noisiest subtest enters by its exact distribution function, and the
others, with the abilities, by quasi-random points. Scores are never moved to a lattice, so a total
that equals a cut passes. Independent sequences measure the numerical error.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from scoregauge.analysis.composite.abilities import Z_WEIGHTS
from scoregauge.analysis.composite.sampling import PointSequence, PointSet
from scoregauge.analysis.composite.score import CompositeScore
from scoregauge.core.parallel import map_parallel
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.indices.classification import compute_paired_confusion_tables
from scoregauge.scales.scales import compute_rounding_threshold

_SEQUENCE_COUNT = 8
_BATCH_POINT_COUNT = 2**14
_MAX_BATCH_COUNT = 16
_ERROR_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class PartRule:
    """Pass if at least `min_passed` subtests reach their cut. `cuts` is by subtest index."""

    cuts: dict[int, float]
    min_passed: int


@dataclass(frozen=True)
class Decision:
    """Confusion tables by sequence, kind (accuracy, consistency), level and level."""

    replicates: FloatArray

    @property
    def tables(self) -> FloatArray:
        return self.replicates.mean(axis=0)

    @property
    def numerical_error(self) -> float:
        """Three standard errors of the least precise of accuracy, consistency and the rates."""
        accuracy_tables = self.replicates[:, 0]
        statistics = np.column_stack(
            [
                np.trace(self.replicates, axis1=2, axis2=3),
                accuracy_tables.sum(axis=1).cumsum(axis=1),
                accuracy_tables.sum(axis=2).cumsum(axis=1),
            ]
        )
        standard_errors = statistics.std(axis=0, ddof=1) / math.sqrt(len(statistics))
        return _ERROR_STANDARD_ERRORS * float(standard_errors.max())


@dataclass(frozen=True)
class Decisions:
    """By the total at all cuts; by the parts alone, then with each cut on the total."""

    total: Decision | None
    conjunctive: list[Decision]


def compute_decisions(
    composite: CompositeScore, cuts: FloatArray, part_rule: PartRule | None, tolerance: float
) -> Decisions:
    """Double the number of points until every numerical error is within `tolerance`."""
    sequences = [PointSequence(composite, seed) for seed in range(_SEQUENCE_COUNT)]

    def tabulate_batch(sequence: PointSequence) -> list[FloatArray]:
        points = sequence.draw_points(_BATCH_POINT_COUNT)
        tables = [_tabulate_total(points, cuts)] if len(cuts) else []
        return tables + (_tabulate_parts(points, cuts, part_rule) if part_rule else [])

    batches: list[list[list[FloatArray]]] = []  # by batch, sequence and decision
    while True:
        batches += [map_parallel(tabulate_batch, sequences) for _ in range(max(1, len(batches)))]
        decisions = [
            Decision(np.mean([[tables[index] for tables in batch] for batch in batches], axis=0))
            for index in range(len(batches[0][0]))
        ]
        is_precise = all(decision.numerical_error <= tolerance for decision in decisions)
        if is_precise or len(batches) >= _MAX_BATCH_COUNT:
            total = decisions.pop(0) if len(cuts) else None
            return Decisions(total, decisions)


def _compute_total_thresholds(composite: CompositeScore, cuts: FloatArray) -> FloatArray:
    """Return the lowest weighted sum whose reported score reaches each cut."""
    thresholds = [compute_rounding_threshold(cut, composite.reporting.step) for cut in cuts]
    return np.array(thresholds) - composite.reporting.intercept


def _tabulate_total(points: PointSet, cuts: FloatArray) -> FloatArray:
    composite = points.composite
    error_variances = composite.weights**2 * (composite.stack_curves("variance") @ Z_WEIGHTS)
    noisiest = int(np.argmax(np.where(composite.weights != 0, error_variances, -1)))
    weight = composite.weights[noisiest]
    other_totals = points.totals - weight * points.scores[:, noisiest]
    thresholds = _compute_total_thresholds(composite, cuts)
    first, second = composite.subtests[noisiest].compute_pass_probabilities(
        points.nodes[noisiest], thresholds[:, None] - other_totals[:, None], weight
    )
    return compute_paired_confusion_tables(first, second, points.true_totals >= cuts[:, None])


def _tabulate_parts(points: PointSet, cuts: FloatArray, rule: PartRule) -> list[FloatArray]:
    composite = points.composite
    # P(k parts passed), by the Lord-Wingersky recursion over the parts.
    count_probabilities = np.zeros((len(rule.cuts) + 1, points.z.shape[1]))
    count_probabilities[0] = 1
    true_counts, observed_counts = np.zeros(points.z.shape[1]), np.zeros(points.totals.shape)
    for index, cut in rule.cuts.items():
        subtest = composite.subtests[index]
        passing = count_probabilities * subtest.compute_pass_probabilities(points.nodes[index], cut)
        count_probabilities -= passing
        count_probabilities[1:] += passing[:-1]
        true_counts += points.targets[index] >= cut
        observed_counts += points.scores[:, index] >= cut - subtest.tie_tolerance

    probabilities = count_probabilities[rule.min_passed :].sum(axis=0, keepdims=True)
    truly_passes: BoolArray = true_counts[None] >= rule.min_passed
    tables = [compute_paired_confusion_tables(probabilities, probabilities, truly_passes)]
    tie_tolerance = np.abs(composite.weights) @ composite.stack_curves("tie_tolerance")
    for cut, threshold in zip(cuts, _compute_total_thresholds(composite, cuts), strict=True):
        passes = (observed_counts >= rule.min_passed) & (points.totals >= threshold - tie_tolerance)
        tables.append(
            compute_paired_confusion_tables(
                passes[:1], passes[1:], truly_passes & (points.true_totals >= cut)
            )
        )
    return tables
