"""The nominal response model (Bock, 1972), in the form of Thissen, Cai and Bock (2010)."""

from dataclasses import replace

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.model.item_models.base import (
    ItemModel,
    ItemParameters,
    Parameter,
    compute_upper_tail_sums,
)
from scoregauge.model.item_models.partial_credit import (
    compute_deviations_and_variance,
    compute_softmax,
)


def _prepend_reference_category(values: FloatArray) -> FloatArray:
    """Return items × steps `values` as items × categories × 1, with 0 for category 0."""
    return np.concatenate([np.zeros((len(values), 1)), values], axis=1)[:, :, None]


class NominalResponseModel(ItemModel):
    """log(P(k) / P(0)) = slope * ak_k * theta + intercept k. Category k is worth k points.

    Calibration reports the last scoring coefficient as the step count, which identifies the slope.
    """

    name = "nominal"
    aliases = ("nrm", "nr", "nominalresponse")
    has_redundant_slope = True
    uses_scaling_constant = False
    uses_difficulties = False

    def get_shape_parameters(self, step_count: int) -> tuple[Parameter, ...]:
        return tuple(
            Parameter(f"ak{k}", start=k, fixed=k == step_count) for k in range(1, step_count + 1)
        )

    def get_step_slopes(self, parameters: ItemParameters) -> FloatArray:
        return parameters.slopes[:, None] * parameters.shapes

    def compute_probabilities(self, parameters: ItemParameters, theta: FloatArray) -> FloatArray:
        slopes = _prepend_reference_category(self.get_step_slopes(parameters))
        return compute_softmax(slopes * theta + _prepend_reference_category(parameters.intercepts))

    def compute_log_derivatives(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        slopes = _prepend_reference_category(self.get_step_slopes(parameters))
        probabilities = self.compute_probabilities(parameters, theta)
        deviations, variance = compute_deviations_and_variance(slopes, probabilities)
        return deviations, np.broadcast_to(-variance, deviations.shape)

    def compute_parameter_gradients(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        probabilities = self.compute_probabilities(parameters, theta)
        indicators = np.eye(parameters.step_count + 1)[:, 1:, None]
        by_intercept = indicators - probabilities[:, None, 1:]
        by_step_slope = by_intercept * theta
        by_slope = (by_step_slope * parameters.shapes[:, None, :, None]).sum(axis=2, keepdims=True)
        by_coefficient = by_step_slope * parameters.slopes[:, None, None, None]
        return np.concatenate([by_slope, by_intercept, by_coefficient], axis=2)

    def compute_cumulative_probabilities(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        return compute_upper_tail_sums(self.compute_probabilities(parameters, theta))

    def compute_max_effective_slope(self, parameters: ItemParameters) -> float:
        # The largest variance of the category slopes is at most (their range / 2)².
        slopes = _prepend_reference_category(self.get_step_slopes(parameters))
        return float(np.ptp(slopes, axis=1).max())

    def normalize_parameters(self, parameters: ItemParameters) -> ItemParameters:
        factors = parameters.shapes[:, -1] / parameters.step_count
        shapes = parameters.shapes / factors[:, None]
        return replace(parameters, slopes=parameters.slopes * factors, shapes=shapes)

    def estimate_initial_parameters(self, proportions: FloatArray) -> ItemParameters:
        parameters = super().estimate_initial_parameters(proportions)
        return replace(parameters, slopes=parameters.slopes / 2)

    def estimate_initial_intercepts(self, proportions: FloatArray) -> FloatArray:
        return np.log(proportions[:, 1:] / proportions[:, :1])
