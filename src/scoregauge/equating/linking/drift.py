"""Detection of anchors whose curves differ between the calibrations by more than sampling error.

An anchor's discrepancy is the Pearson distance between its two sets of category curves. Sampling
error makes it about a multiple of a chi-square with one degree of freedom per item parameter.
The multiple comes from the covariances if both calibrations have one, and otherwise from the other
anchors. The most discrepant anchor is removed and the link refitted, repeatedly, so that drifting
anchors do not mask each other (as in Rosner's, 1983, outlier test).
"""

import numpy as np
from scipy.special import chdtrc, fdtrc

from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.equating.linking.anchors import AnchorPair, AnchorSet
from scoregauge.equating.linking.constants import LinkingConstants
from scoregauge.equating.linking.curve_matching import CriterionTerm

_FAMILYWISE_ERROR_RATE = 0.02
_MAX_DRIFTING_PROPORTION = 0.4
_PROBABILITY_OFFSET = 0.02  # bounds the Pearson weight of a rare category


def compute_rmsd(pair: AnchorPair, constants: LinkingConstants) -> tuple[FloatArray, FloatArray]:
    """Return the root mean square and the mean of source minus target expected item scores.

    Both are proportions of the item's maximum score, over the target's population.
    """
    source, target = pair.source.test, pair.target
    theta = (target.nodes - constants.intercept) / constants.slope
    residuals = source.compute_probabilities(theta) - target.probabilities
    max_points = np.maximum.reduceat(source.points, source.offsets[:-1])
    differences = source.sum_by_item(source.points[:, None] * residuals) / max_points[:, None]
    return np.sqrt(differences**2 @ target.weights), differences @ target.weights


def find_outlying_anchors(pair: AnchorPair, constants: LinkingConstants) -> BoolArray:
    """Return the anchors whose discrepancy is significant, starting from the link `constants`."""
    term = CriterionTerm(pair, np.array([constants.slope, constants.intercept]), by_item=True)
    test, target = pair.source.test, pair.target
    weights = target.weights / (target.probabilities - term.residuals / 2 + _PROBABILITY_OFFSET)

    # The curves are linearized in the constants, so each refit is a 2 × 2 least-squares problem.
    jacobian = term.jacobian[1:] if pair.fixed_slope else term.jacobian
    squares = test.sum_by_item(weights * term.residuals**2).sum(axis=1)
    products = test.sum_by_item(weights * term.residuals * term.derivatives) @ jacobian.T
    curvatures = test.sum_by_item(weights * term.derivatives**2)
    normal_matrices = (curvatures[:, None] * jacobian) @ jacobian.T

    parameter_counts = _count_free_parameters(pair)
    sampling_variances = _compute_sampling_variances(pair, term.theta, weights, parameter_counts)
    is_retained = np.ones(len(pair), dtype=bool)
    is_outlying = ~is_retained
    for _ in range(int(_MAX_DRIFTING_PROPORTION * len(pair))):
        # Each anchor is compared with the link that the other retained anchors give.
        other_matrices = normal_matrices[is_retained].sum(axis=0) - normal_matrices[is_retained]
        other_products = products[is_retained].sum(axis=0) - products[is_retained]
        shifts = np.linalg.solve(other_matrices, other_products[..., None])[..., 0]
        other_squares = squares[is_retained].sum() - squares[is_retained]
        other_squares -= (shifts * other_products).sum(axis=1)
        all_shifts = np.linalg.solve(
            normal_matrices[is_retained].sum(axis=0), products[is_retained].sum(axis=0)
        )
        total_squares = squares[is_retained].sum() - all_shifts @ products[is_retained].sum(axis=0)
        discrepancies = np.maximum(total_squares - other_squares, 0)

        counts = parameter_counts[is_retained]
        if sampling_variances is None:
            other_counts = np.maximum(counts.sum() - counts - len(jacobian), 1)
            variances = np.maximum(other_squares, 0) / other_counts + 1e-12
            p_values = fdtrc(counts, other_counts, discrepancies / counts / variances)
        else:
            p_values = chdtrc(counts, discrepancies / sampling_variances[is_retained])
        worst = np.lexsort((-discrepancies, p_values))[0]
        is_retained[np.flatnonzero(is_retained)[worst]] = False
        if p_values[worst] * len(p_values) < _FAMILYWISE_ERROR_RATE:
            is_outlying = ~is_retained
    return is_outlying


def _count_free_parameters(pair: AnchorPair) -> FloatArray:
    test = pair.source.test
    return (~np.isnan(test.parameters)).sum(axis=1) - float(bool(pair.fixed_slope))


def _compute_sampling_variances(
    pair: AnchorPair, source_theta: FloatArray, weights: FloatArray, parameter_counts: FloatArray
) -> FloatArray | None:
    """Return each anchor's expected discrepancy per parameter under sampling error alone."""
    if pair.source.factor is None or pair.target.factor is None:
        return None
    linked_source = AnchorSet(pair.source.test, source_theta, pair.target.weights)
    expected = np.full(len(pair), 1e-12)
    for anchors, factor in (linked_source, pair.source.factor), (pair.target, pair.target.factor):
        gradients = anchors.probability_gradients
        products = anchors.test.sum_by_item(
            (gradients * weights[:, None]) @ gradients.swapaxes(1, 2)
        )
        expected += (products * (factor @ factor.swapaxes(1, 2))).sum(axis=(1, 2))
    return expected / parameter_counts
