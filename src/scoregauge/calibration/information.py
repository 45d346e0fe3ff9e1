"""Information matrices: the complete-data blocks, and the observed information."""

from collections.abc import Callable

import numpy as np

from scoregauge.calibration.likelihood import MarginalLikelihood, OptimizerState
from scoregauge.calibration.parameter_map import ABSENT, ParameterIndexMap
from scoregauge.calibration.quadrature import compute_normal_terms
from scoregauge.calibration.score_products import ScoreProductRequest
from scoregauge.core.parallel import split_range
from scoregauge.core.progress import track_progress
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.test import Test

INFORMATION_TYPES = ("observed", "cross-product")
_DIFFERENCE_STEP = 1e-6
_MOVE_TERM_COUNT = 4


def _compute_negative_hessians(
    test: Test, compute_gradient: Callable[[Test], FloatArray]
) -> FloatArray:
    """Return each item's block by central differences. Items are separable, so all move at once."""
    steps = _DIFFERENCE_STEP * np.eye(test.parameters.shape[1])
    steps[:, 0] *= min(1.0, test.max_effective_slope)
    columns = []
    for step in steps:
        below = compute_gradient(test.with_parameters(test.parameters - step))
        above = compute_gradient(test.with_parameters(test.parameters + step))
        columns.append((below - above) / (2 * step.sum()))
    blocks = np.stack(columns, axis=2)
    return (blocks + blocks.transpose(0, 2, 1)) / 2


def _compute_prior_blocks(likelihood: MarginalLikelihood, state: OptimizerState) -> FloatArray:
    if (prior := likelihood.prior) is None:
        item_count, column_count = likelihood.layout.shape
        return np.zeros((item_count, column_count, column_count))
    return _compute_negative_hessians(state.test, lambda test: prior.compute_log_density(test)[1])


def _compute_likelihood_blocks(
    likelihood: MarginalLikelihood, state: OptimizerState, counts: FloatArray
) -> FloatArray:
    return _compute_negative_hessians(
        state.test, lambda test: likelihood.compute_item_gradient(test, state.quadrature, counts)
    )


def compute_group_information(state: OptimizerState) -> FloatArray:
    """Return the groups × 2 complete-data information of the means and log variances."""
    variances = np.exp(state.moments[:, 1])
    per_examinee = np.column_stack([1 / variances, np.full(len(variances), 0.5)])
    return state.group_counts.sum(axis=1)[:, None] * per_examinee


def compute_item_information(likelihood: MarginalLikelihood, state: OptimizerState) -> FloatArray:
    """Return each item's expected complete-data information, which is positive semi-definite."""
    test, curves = state.test, likelihood.curves
    gradients = curves.compute_gradients(test, state.quadrature)
    probabilities = np.exp(curves.compute_log_probabilities(test, state.quadrature))
    expected_counts = probabilities * test.repeat_by_category(test.sum_by_item(state.counts))
    blocks = test.sum_by_item((gradients * expected_counts[:, None]) @ gradients.transpose(0, 2, 1))
    return blocks + np.abs(_compute_prior_blocks(likelihood, state)) * np.eye(blocks.shape[1])


def compute_missing_information_factor(
    likelihood: MarginalLikelihood, state: OptimizerState
) -> FloatArray:
    """Return rows F, by entry, such that F'F is the main part of the missing information.

    Moving each theta of a group by a polynomial leaves the marginal likelihood unchanged. So the
    complete-data information that such moves explain is missing, as in parameter-expanded EM.
    `state` must have no testlets.
    """
    test, theta, layout = state.test, state.quadrature.theta, likelihood.layout
    slopes = test.compute_log_derivatives(theta)[0]
    weighted_slopes = test.compute_probabilities(theta) * slopes
    information = test.sum_by_item(weighted_slopes * slopes)
    covariances = test.sum_by_item(
        test.compute_parameter_gradients(theta) * weighted_slopes[:, None]
    )
    # Each item's expected counts are divided among the groups that answered it.
    shares = np.zeros((len(likelihood.groups), len(test)))
    for row, group in zip(shares, likelihood.groups, strict=True):
        row[group.items] = group.counts.sum(axis=1) / group.get_weights().sum()
    corrections = test.sum_by_item(state.counts) / (shares.T @ state.group_counts + 1e-300)
    log_weights, group_scores = compute_normal_terms(theta, state.moments)

    factor = np.zeros((len(shares), _MOVE_TERM_COUNT, len(layout.initial_entries)))
    powers = np.arange(_MOVE_TERM_COUNT)[:, None]
    for index, (mean, log_variance) in enumerate(state.moments):
        sd = np.exp(log_variance / 2)
        z = (theta - mean) / sd
        moves = sd * z**powers
        prior_scores = powers * z ** np.maximum(powers - 1, 0) - z ** (powers + 1)
        prior_terms = prior_scores * np.exp(log_weights[index]) * state.group_counts[index].sum()
        counts = shares[index, :, None] * corrections * state.group_counts[index]
        gram = (moves * (counts * information).sum(axis=0)) @ moves.T + prior_terms @ prior_scores.T
        cross = np.zeros((_MOVE_TERM_COUNT, len(layout.initial_entries)))
        cross[:, : test.parameters.size] = (
            moves @ (covariances * counts[:, None]).reshape(-1, len(theta)).T
        )
        cross[:, test.parameters.size + 2 * index :][:, :2] = prior_terms @ group_scores[index].T
        variances, axes = np.linalg.eigh(gram)
        factor[index] = (axes / np.sqrt(np.maximum(variances, 1e-9 * variances[-1]))).T @ cross
    return factor.reshape(-1, factor.shape[2])


def _number_free_entries(layout: ParameterIndexMap) -> IntArray:
    return np.where(layout.is_free, layout.is_free.cumsum() - 1, ABSENT)


def _add_blocks(matrix: FloatArray, indices: IntArray, blocks: FloatArray) -> None:
    """Add square `blocks` at the rows and columns `indices`, skipping those that are absent."""
    rows, columns = np.broadcast_arrays(indices[:, :, None], indices[:, None, :])
    is_present = (rows != ABSENT) & (columns != ABSENT)
    matrix[rows[is_present], columns[is_present]] += blocks[is_present]


def sum_score_products(
    likelihood: MarginalLikelihood,
    state: OptimizerState,
    *,
    of_means: bool,
    weight_exponent: int = 1,
) -> FloatArray:
    """Sum the scores' posterior covariances, or their means' outer products, by free entry."""
    layout, quadrature = likelihood.layout, state.quadrature
    indices = _number_free_entries(layout)
    total = np.zeros((layout.is_free.sum(),) * 2)
    log_probabilities = likelihood.curves.compute_log_probabilities(state.test, quadrature)
    item_scores = likelihood.curves.compute_gradients(state.test, quadrature)
    log_weights, group_scores = compute_normal_terms(quadrature.theta, state.moments)
    row_count = sum(len(group.codes) for group in likelihood.groups)
    with track_progress("Computing the covariance", row_count, "rows") as advance_progress:
        for index, group in enumerate(likelihood.groups):
            rows = likelihood.group_rows[index]
            request = ScoreProductRequest(
                log_probabilities=log_probabilities[rows],
                log_weights=log_weights[index],
                item_scores=item_scores[rows],
                group_scores=group_scores[index],
                item_indices=layout.get_item_part(indices)[group.items],
                group_indices=layout.get_group_part(indices)[index],
                of_means=of_means,
                weight_exponent=weight_exponent,
            )
            likelihood.group_likelihoods[index].add_score_products(
                request, quadrature, total, advance_progress
            )
    mirror_lower_triangle(total)
    return total


def mirror_lower_triangle(matrix: FloatArray) -> None:
    """Make `matrix` symmetric in place, in strips that bound the temporary memory."""
    for rows in split_range(len(matrix), 256):
        diagonal_block = np.tril(matrix[rows, rows])
        matrix[rows, rows] = diagonal_block + np.tril(diagonal_block, -1).T
        matrix[rows, rows.stop :] = matrix[rows.stop :, rows].T


def compute_information(
    likelihood: MarginalLikelihood, state: OptimizerState, information_type: str
) -> FloatArray:
    """Return Louis's (1982) observed information, or the cross-product, by free entry."""
    layout = likelihood.layout
    indices = _number_free_entries(layout)
    item_blocks = _compute_prior_blocks(likelihood, state)
    if information_type == "cross-product":
        matrix = sum_score_products(likelihood, state, of_means=True)
        if (pseudo_counts := likelihood.compute_pseudo_counts(state.quadrature)) is not None:
            item_blocks += _compute_likelihood_blocks(likelihood, state, pseudo_counts)
    else:
        matrix = sum_score_products(likelihood, state, of_means=False)
        np.negative(matrix, out=matrix)
        item_blocks += _compute_likelihood_blocks(likelihood, state, state.counts)
        # A group's observed and expected complete-data information differ by its gradient.
        group_scores = compute_normal_terms(state.quadrature.theta, state.moments)[1]
        gradients = (group_scores @ state.group_counts[:, :, None])[:, :, 0]
        group_blocks = compute_group_information(state)[:, :, None] * np.eye(2)
        group_blocks += gradients[:, [[0, 0], [0, 1]]] * np.array([[0, 1], [1, 1]])
        _add_blocks(matrix, layout.get_group_part(indices), group_blocks)
    _add_blocks(matrix, layout.get_item_part(indices), item_blocks)
    return matrix
