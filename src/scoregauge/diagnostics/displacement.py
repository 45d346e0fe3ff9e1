"""Displacement: how far an item's difficulty would move if it alone were estimated again."""

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.diagnostics.kernels import sum_shift_derivatives
from scoregauge.diagnostics.posterior import SamplePosterior
from scoregauge.model.test import Test

MAX_DISPLACEMENT_SDS = 3.0
_MAX_ITERATION_COUNT = 12
_MAX_STEP_SDS = 0.5
_TOLERANCE_SDS = 0.01  # the error after a Newton step this small is about its square
_MAX_LOG_RATIO = 30.0


def estimate_displacements(posterior: SamplePosterior) -> tuple[FloatArray, FloatArray]:
    """Return each item's marginal maximum likelihood shift on theta, and its standard error.

    A positive shift means that the item is harder than its parameters say. Both are NaN if the
    likelihood has no maximum within `MAX_DISPLACEMENT_SDS`, or the posterior ignores the item.
    """
    sample, test, sd = posterior.sample, posterior.sample.test, posterior.population.sd
    max_shift, max_step = MAX_DISPLACEMENT_SDS * sd, _MAX_STEP_SDS * sd
    shifts = np.clip(_estimate_initial_shifts(posterior), -max_step, max_step)
    standard_errors = np.full(len(test), np.nan)
    has_responses = test.sum_by_item(posterior.expected_counts).any(axis=1)
    active_items = np.flatnonzero(has_responses & ~posterior.is_ignored)
    for _ in range(_MAX_ITERATION_COUNT):
        if not len(active_items):
            break
        active_test = test.select(active_items)
        gradients, hessians = sum_shift_derivatives(
            np.take(sample.codes, active_items, axis=1),
            sample.weights,
            active_test.offsets,
            posterior.probabilities,
            _compute_ratio_curves(active_test, posterior.nodes, shifts[active_items]),
        )
        information = np.maximum(-hessians, 1e-12)
        steps = np.clip(gradients / information, -max_step, max_step)
        shifts[active_items] += steps
        has_converged = np.abs(steps) < _TOLERANCE_SDS * sd
        standard_errors[active_items[has_converged]] = information[has_converged] ** -0.5
        active_items = active_items[~has_converged & (np.abs(shifts[active_items]) < max_shift)]
    is_determined = standard_errors < max_shift
    return np.where(is_determined, shifts, np.nan), np.where(is_determined, standard_errors, np.nan)


def _estimate_initial_shifts(posterior: SamplePosterior) -> FloatArray:
    """Return one scoring step on the expected counts, which needs no pass over the responses."""
    test, counts = posterior.sample.test, posterior.expected_counts
    first_derivatives = test.compute_log_derivatives(posterior.nodes)[0]
    gradients = -test.sum_by_item((counts * first_derivatives).sum(axis=1))
    information = test.sum_by_item((counts * first_derivatives**2).sum(axis=1))
    return gradients / np.maximum(information, 1e-12)


def _compute_ratio_curves(test: Test, nodes: FloatArray, shifts: FloatArray) -> FloatArray:
    """Return P(theta - shift) / P(theta) and its two derivatives in the shift, by category row."""
    shifted_log_probabilities, first, second = _compute_shifted_curves(test, nodes, shifts)
    log_ratios = shifted_log_probabilities - test.compute_log_probabilities(nodes)
    ratios = np.exp(np.clip(log_ratios, -_MAX_LOG_RATIO, _MAX_LOG_RATIO))
    curves = np.stack([ratios, -ratios * first, ratios * (second + first**2)], axis=1)
    return curves.astype(np.float32)


def _compute_shifted_curves(test: Test, nodes: FloatArray, shifts: FloatArray) -> FloatArray:
    """Return log P and its two derivatives, each item's at `nodes` less its own shift."""
    curves = []
    for item, shift in enumerate(shifts):
        single_item, theta = test.select([item]), nodes - shift
        log_probabilities = single_item.compute_log_probabilities(theta)
        curves.append([log_probabilities, *single_item.compute_log_derivatives(theta)])
    return np.concatenate(curves, axis=1)
