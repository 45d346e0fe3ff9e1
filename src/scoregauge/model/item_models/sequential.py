"""The sequential, or continuation ratio, model (Tutz, 1990)."""

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.model.item_models.base import (
    MARGINAL_TO_CONDITIONAL,
    ItemModel,
    ItemParameters,
    compute_logistic_pair,
    compute_logit,
    compute_upper_tail_sums,
    prepend_slope_gradient,
)
from scoregauge.model.item_models.logistic import compute_single_precision_logistic


def _build_step_indicators(step_count: int) -> tuple[FloatArray, FloatArray]:
    """Return categories × steps indicators of the steps passed, and of the step failed."""
    return np.tri(step_count + 1, step_count, -1), np.eye(step_count + 1, step_count)


class SequentialModel(ItemModel):
    """P(X >= k | X >= k - 1) = logistic(slope * theta + intercept k)."""

    name = "sequential"
    aliases = ("continuationratio",)

    def compute_probabilities(self, parameters: ItemParameters, theta: FloatArray) -> FloatArray:
        success, failure = compute_logistic_pair(parameters.compute_logits(theta))
        one = np.ones_like(success[:, :1])
        at_least = np.concatenate([one, success.cumprod(axis=1)], axis=1)
        return at_least * np.concatenate([failure, one], axis=1)

    def compute_log_derivatives(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        success, failure = compute_logistic_pair(parameters.compute_logits(theta))
        passed, failed = _build_step_indicators(parameters.step_count)
        slopes = parameters.slopes[:, None, None]
        first = slopes * (passed @ failure - failed @ success)
        return first, -(slopes**2) * ((passed + failed) @ (success * failure))

    def compute_parameter_gradients(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        success, failure = compute_logistic_pair(parameters.compute_logits(theta))
        passed, failed = _build_step_indicators(parameters.step_count)
        gradients = passed[:, :, None] * failure[:, None] - failed[:, :, None] * success[:, None]
        return prepend_slope_gradient(gradients, theta)

    def compute_cumulative_probabilities(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        return compute_single_precision_logistic(parameters, theta).cumprod(axis=1)

    def is_exponential_in_points(self, parameters: ItemParameters) -> bool:
        return parameters.step_count == 1

    def estimate_initial_intercepts(self, proportions: FloatArray) -> FloatArray:
        passed = compute_upper_tail_sums(proportions)
        return MARGINAL_TO_CONDITIONAL * compute_logit(passed / (passed + proportions[:, :-1]))
