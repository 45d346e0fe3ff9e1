"""The partial credit model (Masters, 1982) and its generalization (Muraki, 1992)."""

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.model.item_models.base import (
    MARGINAL_TO_CONDITIONAL,
    MAX_LOGIT,
    ItemModel,
    ItemParameters,
    Parameter,
    compute_upper_tail_sums,
    prepend_slope_gradient,
)


def compute_softmax(logits: FloatArray) -> FloatArray:
    """Normalize exp(`logits`) over axis 1."""
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -MAX_LOGIT))
    return odds / odds.sum(axis=1, keepdims=True)


def compute_deviations_and_variance(
    values: FloatArray, probabilities: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the outcomes' `values` minus their expectation over axis 1, and their variance."""
    deviations = values - (values * probabilities).sum(axis=1, keepdims=True)
    return deviations, (deviations**2 * probabilities).sum(axis=1, keepdims=True)


def _build_step_indicators(step_count: int) -> FloatArray:
    """Return the categories × steps matrix that is 1 where a category includes a step."""
    return np.tri(step_count + 1, step_count, -1)


def _compute_category_probabilities(step_logits: FloatArray) -> FloatArray:
    return compute_softmax(_build_step_indicators(step_logits.shape[1]) @ step_logits)


def _compute_category_moments(probabilities: FloatArray) -> tuple[FloatArray, FloatArray]:
    categories = np.arange(probabilities.shape[1], dtype=float)[:, None]
    return compute_deviations_and_variance(categories, probabilities)


class GeneralizedPartialCreditModel(ItemModel):
    """log(P(k) / P(k - 1)) = slope * theta + intercept k."""

    name = "gpcm"
    aliases: tuple[str, ...] = (
        "gpc",
        "2ppc",
        "generalizedpartialcredit",
        "generalisedpartialcredit",
    )
    has_adjacent_intercepts = True

    def compute_probabilities(self, parameters: ItemParameters, theta: FloatArray) -> FloatArray:
        return _compute_category_probabilities(parameters.compute_logits(theta))

    def compute_log_derivatives(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        probabilities = self.compute_probabilities(parameters, theta)
        deviations, variance = _compute_category_moments(probabilities)
        slopes = parameters.slopes[:, None, None]
        return slopes * deviations, np.broadcast_to(-(slopes**2) * variance, deviations.shape)

    def compute_parameter_gradients(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        indicators = _build_step_indicators(parameters.step_count)[:, :, None]
        cumulative = self.compute_cumulative_probabilities(parameters, theta)
        return prepend_slope_gradient(indicators - cumulative[:, None], theta)

    def compute_cumulative_probabilities(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        return compute_upper_tail_sums(self.compute_probabilities(parameters, theta))

    def compute_max_effective_slope(self, parameters: ItemParameters) -> float:
        # Close or reversed steps make the expected score increase by several points at once.
        intercepts = parameters.intercepts
        shifts = np.linspace(intercepts.min(axis=1), intercepts.max(axis=1), 25, axis=1)
        probabilities = _compute_category_probabilities(intercepts[:, :, None] - shifts[:, None])
        max_sds = np.sqrt(_compute_category_moments(probabilities)[1].max(axis=(1, 2)))
        return float((np.abs(parameters.slopes) * np.maximum(1, 2 * max_sds)).max())

    def is_exponential_in_points(self, parameters: ItemParameters) -> bool:
        return True

    def estimate_initial_intercepts(self, proportions: FloatArray) -> FloatArray:
        return MARGINAL_TO_CONDITIONAL * np.diff(np.log(proportions), axis=1)


class PartialCreditModel(GeneralizedPartialCreditModel):
    """The GPCM with slope 1. Calibration estimates the population variance instead."""

    name = "pcm"
    aliases: tuple[str, ...] = ("pc", "partialcredit")
    slope = Parameter("a", start=1.0, default=1.0, fixed=True)
