"""The graded response model (Samejima, 1969)."""

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.model.item_models.base import (
    ItemModel,
    ItemParameters,
    compute_logistic_pair,
    prepend_slope_gradient,
)
from scoregauge.model.item_models.logistic import compute_single_precision_logistic


def _compute_tails(
    parameters: ItemParameters, theta: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return P(X >= k), P(X < k), P(X > k) and P(X <= k) for each category k."""
    logistic, complement = compute_logistic_pair(parameters.compute_logits(theta))
    one = np.ones_like(logistic[:, :1])
    zero = np.zeros_like(one)
    return (
        np.concatenate([one, logistic], axis=1),
        np.concatenate([zero, complement], axis=1),
        np.concatenate([logistic, zero], axis=1),
        np.concatenate([complement, one], axis=1),
    )


def _compute_gap_factors(parameters: ItemParameters) -> FloatArray:
    """Return 1 - exp(intercept k+1 - intercept k) for each category, and 1 for the extremes."""
    factors = np.ones((len(parameters.slopes), parameters.step_count + 1, 1))
    factors[:, 1:-1, 0] = -np.expm1(np.minimum(np.diff(parameters.intercepts, axis=1), -1e-100))
    return factors


class GradedResponseModel(ItemModel):
    """P(X >= k) = logistic(slope * theta + intercept k), with decreasing intercepts."""

    name = "grm"
    aliases = ("gr", "graded", "gradedresponse")

    def compute_probabilities(self, parameters: ItemParameters, theta: FloatArray) -> FloatArray:
        # A product, because the difference of two cumulative curves cancels in the tails.
        at_least, _, _, at_most = _compute_tails(parameters, theta)
        return at_least * at_most * _compute_gap_factors(parameters)

    def compute_log_derivatives(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        at_least, below, above, at_most = _compute_tails(parameters, theta)
        slopes = parameters.slopes[:, None, None]
        return slopes * (below - above), -(slopes**2) * (at_least * below + above * at_most)

    def compute_parameter_gradients(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        _, below, above, _ = _compute_tails(parameters, theta)
        gap_gradients = 1 / _compute_gap_factors(parameters) - 1
        steps = np.arange(parameters.step_count)
        gradients = np.zeros((*below.shape[:2], len(steps), len(theta)))
        gradients[:, steps + 1, steps] = (below + gap_gradients)[:, 1:]
        gradients[:, steps, steps] = -(above + gap_gradients)[:, :-1]
        return prepend_slope_gradient(gradients, theta)

    def compute_cumulative_probabilities(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        return compute_single_precision_logistic(parameters, theta)

    def compute_max_effective_slope(self, parameters: ItemParameters) -> float:
        return float(np.abs(parameters.slopes).max())

    def is_exponential_in_points(self, parameters: ItemParameters) -> bool:
        return parameters.step_count == 1

    def find_parameter_errors(self, parameters: ItemParameters) -> dict[str, BoolArray]:
        is_disordered = (np.diff(parameters.intercepts, axis=1) >= 0).any(axis=1)
        message = "GRM thresholds must rise (or fall, under a negative slope)"
        return {message: is_disordered & (parameters.slopes != 0)}
