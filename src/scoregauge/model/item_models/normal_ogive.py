"""The normal ogive model (Lord, 1952)."""

from dataclasses import replace

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.model.item_models.base import ItemModel, ItemParameters

_LOGITS_PER_PROBIT = 1.702
_OUTCOME_SIGNS = np.array([[-1.0], [1.0]])


def _compute_inverse_mills_ratio(probits: FloatArray) -> FloatArray:
    """Return phi(z) / Phi(z), without underflow in the lower tail."""
    from scipy.special import erfcx

    return np.asarray(np.sqrt(2 / np.pi) / erfcx(-probits / np.sqrt(2)))


class NormalOgiveModel(ItemModel):
    """P(1) = Phi(slope * theta + intercept)."""

    name = "ogive"
    aliases = ("normalogive", "probit")
    is_dichotomous = True
    uses_scaling_constant = False

    def compute_probabilities(self, parameters: ItemParameters, theta: FloatArray) -> FloatArray:
        from scipy.special import ndtr

        return np.asarray(ndtr(_OUTCOME_SIGNS * parameters.compute_logits(theta)))

    def compute_log_derivatives(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        probits = _OUTCOME_SIGNS * parameters.compute_logits(theta)
        ratios = _compute_inverse_mills_ratio(probits)
        slopes = parameters.slopes[:, None, None]
        return _OUTCOME_SIGNS * slopes * ratios, -(slopes**2) * ratios * (probits + ratios)

    def compute_parameter_gradients(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        probits = _OUTCOME_SIGNS * parameters.compute_logits(theta)
        by_intercept = _OUTCOME_SIGNS * _compute_inverse_mills_ratio(probits)
        return np.stack([by_intercept * theta, by_intercept], axis=2)

    def compute_cumulative_probabilities(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        from scipy.special import ndtr

        return np.asarray(ndtr(parameters.compute_logits(theta)))

    def compute_max_effective_slope(self, parameters: ItemParameters) -> float:
        return _LOGITS_PER_PROBIT * float(np.abs(parameters.slopes).max())

    def estimate_initial_parameters(self, proportions: FloatArray) -> ItemParameters:
        logistic = super().estimate_initial_parameters(proportions)
        return replace(
            logistic,
            slopes=logistic.slopes / _LOGITS_PER_PROBIT,
            intercepts=logistic.intercepts / _LOGITS_PER_PROBIT,
        )
