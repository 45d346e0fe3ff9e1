"""Classes of a testlet's response patterns, with equal points and similar likelihoods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scoregauge.core.types import FloatArray, IntArray
from scoregauge.score_tables.merge_tree import NO_FACTORS, add_products
from scoregauge.score_tables.partition import KEY_COUNT, PairBuckets

MASS_EXPONENT = 0.5
"""Below 1, so that rare summed scores also get several classes."""
JOINT_METRIC_WEIGHT = 0.02
"""The weight of differences in gamma alone, which later items can turn into ones in theta."""


@dataclass(frozen=True)
class PlanningGrid:
    """A coarse grid with `weights` by theta and gamma, and each item's curves on its nodes."""

    theta: FloatArray
    weights: FloatArray
    scoring_curves: list[FloatArray]
    true_curves: list[FloatArray]


class _Rows(NamedTuple):
    """Rows under the scoring and the true parameters. A class's true row includes the weights."""

    scoring: FloatArray
    true: FloatArray


@dataclass(frozen=True)
class PatternClasses:
    """A partition of the patterns, as the arguments of `integrate_class_probabilities`.

    The partition does not depend on the quadrature, so it serves any theta and any parameters.
    """

    transitions: IntArray
    class_counts: IntArray
    points: IntArray

    @classmethod
    def from_steps(cls, steps: list[IntArray], points: IntArray) -> PatternClasses:
        class_counts = np.array([1, *(step.max() + 1 for step in steps)], dtype=np.int64)
        return cls(np.concatenate(steps).astype(np.int64), class_counts, points)


def group_by_points(item_points: list[IntArray]) -> PatternClasses:
    """Return one class for each summed score from 0 to the maximum."""
    points: IntArray = np.zeros(1, dtype=np.int64)
    steps: list[IntArray] = []
    for outcome_points in item_points:
        steps.append((points[:, None] + outcome_points).ravel())
        points = np.arange(len(points) + outcome_points.max())
    return PatternClasses.from_steps(steps, points)


def group_by_likelihood(
    item_points: list[IntArray], grid: PlanningGrid, working_count: int, final_count: int
) -> tuple[PatternClasses, float]:
    """Return about `final_count` classes, and the squared correlation of their EAP with theta.

    Up to `working_count` classes are kept until gamma is integrated out. Classes are narrow in
    the scoring likelihood, and most numerous where the true mass is.
    """
    theta_count, gamma_count = grid.weights.shape
    points: IntArray = np.zeros(1, dtype=np.int64)
    steps: list[IntArray] = []
    rows = _Rows(np.ones((1, grid.weights.size)), grid.weights.reshape(1, -1))
    for outcome_points, *curves in zip(
        item_points, grid.scoring_curves, grid.true_curves, strict=True
    ):
        pair_points = (points[:, None] + outcome_points).ravel()
        rows, points, step = _join(rows, _Rows(*curves), pair_points, working_count, theta_count)
        steps.append(step)

    shape = -1, theta_count, gamma_count
    rows = _Rows(
        rows.scoring.reshape(shape) @ grid.weights.sum(axis=0), rows.true.reshape(shape).sum(axis=2)
    )
    identity = _Rows(np.ones((1, theta_count)), np.ones((1, theta_count)))
    rows, points, step = _join(rows, identity, points, final_count, theta_count)
    steps[-1] = step[steps[-1]]
    return PatternClasses.from_steps(steps, points), _compute_squared_correlation(rows, grid)


def _compute_squared_correlation(rows: _Rows, grid: PlanningGrid) -> float:
    prior = grid.weights.sum(axis=1)
    deviations = grid.theta - prior @ grid.theta
    estimates = rows.scoring @ (prior * deviations) / (rows.scoring @ prior)
    masses = rows.true.sum(axis=1)
    estimates -= masses @ estimates
    covariance = estimates @ rows.true @ deviations
    return float(covariance**2 / (masses @ estimates**2 * (prior @ deviations**2) + 1e-300))


def _join(
    classes: _Rows, outcomes: _Rows, pair_points: IntArray, class_count: int, theta_count: int
) -> tuple[_Rows, IntArray, IntArray]:
    """Return the new classes' rows and points, and the new class of each (class, outcome) pair."""
    pairs: IntArray
    starts: IntArray
    if len(pair_points) <= class_count:
        pairs = np.arange(len(pair_points), dtype=np.int32)
        starts = np.arange(len(pairs) + 1)
    else:
        pairs, starts = _merge_pairs(classes, outcomes, pair_points, class_count, theta_count)
    step = np.empty(len(pairs), dtype=np.int64)
    step[pairs] = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    rows = _Rows(*np.empty((2, len(starts) - 1, classes.true.shape[1])))
    for left, right, sums in zip(classes, outcomes, rows, strict=True):
        add_products(left, right, pairs, starts, NO_FACTORS, sums)
    return rows, pair_points[pairs[starts[:-1]]], step


def _merge_pairs(
    classes: _Rows, outcomes: _Rows, pair_points: IntArray, class_count: int, theta_count: int
) -> tuple[IntArray, IntArray]:
    """Return the pairs in the order of their new classes, and the index where each class starts."""
    buckets = PairBuckets.from_masses(pair_points, (classes.true @ outcomes.true.T).ravel())
    sampled_classes, sampled_outcomes = np.divmod(buckets.sample, len(outcomes.true))
    class_logs, outcome_logs = np.log(classes.scoring), np.log(outcomes.scoring)
    axes, variances = _find_principal_axes(
        class_logs[sampled_classes] + outcome_logs[sampled_outcomes],
        (classes.true[sampled_classes] * outcomes.true[sampled_outcomes]).sum(axis=1),
        theta_count,
    )
    keys = [(axes @ logs.T).astype(np.float32) for logs in (class_logs, outcome_logs)]
    losses = buckets.totals**MASS_EXPONENT * variances
    return buckets.pairs, buckets.split_into_classes(keys[0], keys[1], losses, class_count)


def _find_principal_axes(
    log_likelihoods: FloatArray, joint: FloatArray, theta_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return each bucket's leading axes of `log_likelihoods` (bucket, sample, node), and variance.

    Merging two patterns loses information about theta in proportion to the posterior variance of
    E(log-likelihood ratio | theta), which is the metric here. `joint` gives the posterior.
    """
    posteriors = (joint / joint.sum(axis=1, keepdims=True))[:, None]
    deviations = log_likelihoods - log_likelihoods.mean(axis=1, keepdims=True)
    deviations -= (deviations * posteriors).sum(axis=2, keepdims=True)
    weighted = (deviations * posteriors).reshape(*deviations.shape[:2], theta_count, -1)
    by_theta = posteriors.reshape(len(joint), 1, theta_count, -1)
    conditional_means = weighted.sum(axis=3, keepdims=True) / by_theta.sum(axis=3, keepdims=True)
    weighted = JOINT_METRIC_WEIGHT * weighted + conditional_means * by_theta
    weighted = weighted.reshape(deviations.shape)
    variances, loadings = np.linalg.eigh(weighted @ deviations.transpose(0, 2, 1))
    variances = np.maximum(variances, 0)
    norms = np.sqrt(variances[:, -KEY_COUNT:, None] + 1e-9)
    axes = loadings[:, :, -KEY_COUNT:].transpose(0, 2, 1) @ weighted / norms
    return axes, variances.sum(axis=1)
