"""Correlations between the subtests' abilities, estimated from responses."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.optimize import minimize_scalar

from scoregauge.analysis.composite.abilities import build_bivariate_weights, compute_quantiles
from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.population import Population
from scoregauge.model.test import Test
from scoregauge.score_tables.testlets.specific_factor import (
    build_gamma_quadrature,
    compute_conditional_curves,
)

_Z_NODES = np.linspace(-4.5, 4.5, 61)
_MIN_EXAMINEE_COUNT = 20


def compute_likelihoods(test: Test, codes: IntArray, population: Population) -> FloatArray:
    """Return each examinee's relative likelihood at the quantiles of `population`."""
    theta = compute_quantiles(population, _Z_NODES)
    labels = np.array(test.testlets)
    log_likelihoods = np.zeros((len(codes), len(theta)))
    for label in np.unique(labels):
        items, item_codes = test.select(labels == label), codes[:, labels == label]
        if not items.specific_slopes.any():
            log_likelihoods += _sum_rows(items, item_codes, items.compute_log_probabilities(theta))
            continue
        gamma, weights = build_gamma_quadrature(items)
        curves = np.log(compute_conditional_curves(items, theta, gamma)).swapaxes(0, 1)
        patterns, pattern_indices = np.unique(item_codes, axis=0, return_inverse=True)
        conditional = _sum_rows(items, patterns, curves.reshape(len(curves), -1))
        conditional = np.exp(conditional - conditional.max(axis=1, keepdims=True))
        marginal = conditional.reshape(len(patterns), len(theta), len(gamma)) @ weights
        log_likelihoods += np.log(marginal + 1e-300)[pattern_indices.ravel()]
    return np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True))


def _sum_rows(test: Test, codes: IntArray, row_values: FloatArray) -> FloatArray:
    """Sum, for each examinee, the outcome rows of the items that were administered."""
    totals = np.zeros((len(codes), row_values.shape[1]))
    padded_values = np.vstack([row_values, np.zeros(row_values.shape[1])])
    for offset, item_codes in zip(test.offsets, codes.T, strict=False):
        totals += padded_values[np.where(item_codes < 0, -1, offset + item_codes)]
    return totals


def estimate_correlations(
    names: Sequence[str], likelihoods: Sequence[FloatArray], has_responses: Sequence[np.ndarray]
) -> FloatArray:
    """Return each pair's maximum likelihood correlation, with items and populations fixed."""
    correlations = np.eye(len(names))
    for i, j in combinations(range(len(names)), 2):
        has_both = has_responses[i] & has_responses[j]
        if has_both.sum() < _MIN_EXAMINEE_COUNT:
            raise InputError(
                f"`responses` has {has_both.sum()} examinees who took both {names[i]} and "
                f"{names[j]}, and a correlation needs {_MIN_EXAMINEE_COUNT}. Pass `correlations`."
            )
        solution = minimize_scalar(
            _compute_deviance,
            bounds=(-1, 1),
            args=(likelihoods[i][has_both], likelihoods[j][has_both]),
            method="bounded",
            options={"xatol": 1e-4},
        )
        correlations[i, j] = correlations[j, i] = solution.x
    return correlations


def _compute_deviance(correlation: float, first: FloatArray, second: FloatArray) -> float:
    joint_weights = build_bivariate_weights(_Z_NODES, correlation)
    return -2 * float(np.log(np.einsum("nq,nq->n", first @ joint_weights, second) + 1e-300).sum())


def project_to_semidefinite(correlations: FloatArray) -> FloatArray:
    """Set negative eigenvalues to 0, and rescale to a unit diagonal."""
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    if eigenvalues[0] >= 0:
        return correlations
    covariance = (eigenvectors * np.maximum(eigenvalues, 0)) @ eigenvectors.T
    sds = np.sqrt(covariance.diagonal())
    return np.clip(covariance / np.outer(sds, sds), -1, 1)
