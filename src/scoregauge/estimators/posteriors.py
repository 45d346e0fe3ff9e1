"""Posterior distributions on a set of nodes, computed without underflow."""

import numpy as np

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.types import FloatArray
from scoregauge.score_tables.table import LOG_FLOOR

_MIN_SAFE_LOG = -600.0


@compile_kernel
def _subtract_row_maxima(
    log_likelihood: FloatArray, log_prior: FloatArray
) -> tuple[FloatArray, FloatArray]:
    out, maxima = np.empty(log_likelihood.shape), np.empty(len(log_likelihood))
    for n in range(len(out)):
        maximum = -1e300
        for q in range(len(log_prior)):
            maximum = max(maximum, log_likelihood[n, q] + log_prior[q])
        for q in range(len(log_prior)):
            out[n, q] = max(log_likelihood[n, q] + log_prior[q] - maximum, LOG_FLOOR)
        maxima[n] = maximum
    return out, maxima


@compile_kernel
def _scale_matrix(rows: FloatArray, by_row: FloatArray, by_column: FloatArray) -> None:
    for n in range(len(rows)):
        factor = by_row[n]
        for q in range(len(by_column)):
            rows[n, q] *= factor * by_column[q]


def _compute_joint_factors(
    log_likelihood: FloatArray, log_prior: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray | float]:
    """Return likelihood times prior as rows * weights * exp(shifts). Long tests need shifts."""
    if log_likelihood.min(initial=0) > _MIN_SAFE_LOG:
        return np.exp(log_likelihood), np.exp(log_prior), 0.0
    rows, shifts = _subtract_row_maxima(log_likelihood, log_prior)
    return np.exp(rows, out=rows), np.ones(len(log_prior)), shifts


def compute_posteriors(
    log_likelihood: FloatArray, log_prior: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each row's posterior weights, and the log of its marginal probability."""
    rows, weights, shifts = _compute_joint_factors(log_likelihood, log_prior)
    totals = rows @ weights
    _scale_matrix(rows, 1 / totals, weights)
    return rows, shifts + np.log(totals)


@compile_kernel
def _compute_moments(
    rows: FloatArray, weights: FloatArray, nodes: FloatArray
) -> tuple[FloatArray, FloatArray]:
    means, sds, origin = np.empty(len(rows)), np.empty(len(rows)), nodes[len(nodes) // 2]
    for n in range(len(rows)):
        total = first = second = 0.0
        for q in range(len(nodes)):
            mass, distance = rows[n, q] * weights[q], nodes[q] - origin
            total += mass
            first += mass * distance
            second += mass * distance * distance
        shift = first / total
        means[n], sds[n] = origin + shift, np.sqrt(max(second / total - shift * shift, 0.0))
    return means, sds


def compute_posterior_moments(
    log_likelihood: FloatArray, log_prior: FloatArray, nodes: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each row's posterior mean and SD."""
    rows, weights, _ = _compute_joint_factors(log_likelihood, log_prior)
    return _compute_moments(rows, weights, nodes)
