"""The Rasch and one- to four-parameter logistic models (Birnbaum, 1968; Barton & Lord, 1981)."""

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.model.item_models.base import (
    MARGINAL_TO_CONDITIONAL,
    START_SLOPE,
    ItemModel,
    ItemParameters,
    Parameter,
    compute_logistic_pair,
    compute_logit,
)

_OUTCOME_SIGNS = np.array([[-1.0], [1.0]])


def compute_single_precision_logistic(
    parameters: ItemParameters,
    theta: FloatArray,
    lower_asymptotes: FloatArray | float = 0.0,
    upper_asymptotes: FloatArray | float = 1.0,
) -> FloatArray:
    """Return each step's logistic curve between the asymptotes, in float32, for sampling."""
    half_slopes = (parameters.slopes[:, None, None] / 2).astype(np.float32)
    half_intercepts = (parameters.intercepts[:, :, None] / 2).astype(np.float32)
    curves = half_slopes * theta.astype(np.float32) + half_intercepts
    np.tanh(curves, out=curves)
    curves *= np.asarray((upper_asymptotes - lower_asymptotes) / 2, dtype=np.float32)
    curves += np.asarray((upper_asymptotes + lower_asymptotes) / 2, dtype=np.float32)
    return curves


class TwoParameterLogisticModel(ItemModel):
    """P(1) = logistic(slope * theta + intercept)."""

    name = "2pl"
    aliases: tuple[str, ...] = ("2plm",)
    is_dichotomous = True

    def compute_probabilities(self, parameters: ItemParameters, theta: FloatArray) -> FloatArray:
        correct, incorrect = compute_logistic_pair(parameters.compute_logits(theta))
        return np.concatenate([incorrect, correct], axis=1)

    def compute_log_derivatives(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        correct, incorrect = compute_logistic_pair(parameters.compute_logits(theta))
        slopes = parameters.slopes[:, None, None]
        first = slopes * np.concatenate([-correct, incorrect], axis=1)
        return first, np.broadcast_to(-(slopes**2) * correct * incorrect, first.shape)

    def compute_parameter_gradients(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        correct, incorrect = compute_logistic_pair(parameters.compute_logits(theta))
        by_intercept = np.concatenate([-correct, incorrect], axis=1)
        return np.stack([by_intercept * theta, by_intercept], axis=2)

    def compute_cumulative_probabilities(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        return compute_single_precision_logistic(parameters, theta)

    def compute_max_effective_slope(self, parameters: ItemParameters) -> float:
        return float(np.abs(parameters.slopes).max())

    def is_exponential_in_points(self, parameters: ItemParameters) -> bool:
        return True


class OneParameterLogisticModel(TwoParameterLogisticModel):
    """The 2PL with one slope for all items."""

    name = "1pl"
    aliases = ("1plm",)
    slope = Parameter("a", default=1.0, shared=True)


class RaschModel(TwoParameterLogisticModel):
    """The 2PL with slope 1. Calibration estimates the population variance instead."""

    name = "rasch"
    aliases = ()
    slope = Parameter("a", start=1.0, default=1.0, fixed=True)


class ThreeParameterLogisticModel(ItemModel):
    """P(1) = c + (1 - c) * logistic(slope * theta + intercept)."""

    name = "3pl"
    aliases = ("3plm",)
    is_dichotomous = True
    shape_parameters: tuple[Parameter, ...] = (
        Parameter("c", start=0.15, bounds=(0.0, 1.0), search_bounds=(0.0, 0.95), default=0.0),
    )

    def _get_asymptotes(self, parameters: ItemParameters) -> tuple[FloatArray, FloatArray]:
        """Return c and u, each as items × 1 × 1."""
        lower_asymptotes = parameters.shapes[:, :1, None]
        return lower_asymptotes, np.ones_like(lower_asymptotes)

    def _compute_curves(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the outcome probabilities, the logistic function and its complement."""
        logistic, complement = compute_logistic_pair(parameters.compute_logits(theta))
        lower_asymptotes, upper_asymptotes = self._get_asymptotes(parameters)
        ranges = upper_asymptotes - lower_asymptotes
        probabilities = np.concatenate([complement, logistic], axis=1)
        probabilities *= ranges
        probabilities += np.concatenate([1 - upper_asymptotes, lower_asymptotes], axis=1)
        return probabilities, logistic, complement

    def _get_signed_ranges(self, parameters: ItemParameters) -> FloatArray:
        lower_asymptotes, upper_asymptotes = self._get_asymptotes(parameters)
        return (upper_asymptotes - lower_asymptotes) * _OUTCOME_SIGNS

    def compute_probabilities(self, parameters: ItemParameters, theta: FloatArray) -> FloatArray:
        return self._compute_curves(parameters, theta)[0]

    def compute_log_derivatives(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        probabilities, logistic, complement = self._compute_curves(parameters, theta)
        slopes = parameters.slopes[:, None, None]
        first = slopes * self._get_signed_ranges(parameters) * (logistic * complement)
        first /= probabilities
        return first, first * (slopes * (complement - logistic) - first)

    def compute_parameter_gradients(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        probabilities, logistic, complement = self._compute_curves(parameters, theta)
        by_intercept = self._get_signed_ranges(parameters) * (logistic * complement) / probabilities
        by_asymptote = [
            _OUTCOME_SIGNS * weights / probabilities
            for weights in (complement, logistic)[: len(self.shape_parameters)]
        ]
        return np.stack([by_intercept * theta, by_intercept, *by_asymptote], axis=2)

    def compute_cumulative_probabilities(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        asymptotes = self._get_asymptotes(parameters)
        return compute_single_precision_logistic(parameters, theta, *asymptotes)

    def compute_max_effective_slope(self, parameters: ItemParameters) -> float:
        return float(np.abs(parameters.slopes).max())

    def is_exponential_in_points(self, parameters: ItemParameters) -> bool:
        lower_asymptotes, upper_asymptotes = self._get_asymptotes(parameters)
        return bool((lower_asymptotes == 0).all() and (upper_asymptotes == 1).all())

    def find_parameter_errors(self, parameters: ItemParameters) -> dict[str, BoolArray]:
        return {"c must lie in [0, 1)": parameters.shapes[:, 0] == 1}

    def estimate_initial_parameters(self, proportions: FloatArray) -> ItemParameters:
        correct = proportions[:, 1:]
        asymptotes = self._estimate_initial_asymptotes(correct)
        parameters = ItemParameters(np.full(len(correct), START_SLOPE), correct, asymptotes)
        lower, upper = (values[:, 0] for values in self._get_asymptotes(parameters))
        intercepts = MARGINAL_TO_CONDITIONAL * compute_logit((correct - lower) / (upper - lower))
        return ItemParameters(parameters.slopes, intercepts, asymptotes)

    def _estimate_initial_asymptotes(self, correct: FloatArray) -> FloatArray:
        return np.minimum(self.shape_parameters[0].start, correct / 2)


class FourParameterLogisticModel(ThreeParameterLogisticModel):
    """P(1) = c + (u - c) * logistic(slope * theta + intercept)."""

    name = "4pl"
    aliases = ("4plm",)
    shape_parameters = (
        *ThreeParameterLogisticModel.shape_parameters,
        Parameter("u", start=0.97, bounds=(0.0, 1.0), search_bounds=(0.05, 1.0), default=1.0),
    )

    def _get_asymptotes(self, parameters: ItemParameters) -> tuple[FloatArray, FloatArray]:
        return parameters.shapes[:, :1, None], parameters.shapes[:, 1:, None]

    def find_parameter_errors(self, parameters: ItemParameters) -> dict[str, BoolArray]:
        return {"u must lie in (c, 1]": parameters.shapes[:, 1] <= parameters.shapes[:, 0]}

    def _estimate_initial_asymptotes(self, correct: FloatArray) -> FloatArray:
        upper_asymptotes = np.maximum(self.shape_parameters[1].start, (1 + correct) / 2)
        return np.column_stack([super()._estimate_initial_asymptotes(correct), upper_asymptotes])
