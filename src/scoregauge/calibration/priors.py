"""Optional priors on item parameters, for Bayes modal estimates (Mislevy, 1986)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scoregauge.calibration.parameter_map import ABSENT, ParameterIndexMap
from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.core.types import FloatArray
from scoregauge.model.canonical_table import build_column_labels
from scoregauge.model.test import Test

WEAK = {"a": (0.0, 1.0), "c": (2.0, 8.0), "u": (20.0, 2.0), "a_specific": (0.0, 2.0)}
PriorsLike = str | Mapping[str, Sequence[float]] | None
_DISTRIBUTIONS = {"a": "lognormal", "b": "normal", "c": "beta", "u": "beta", "a_specific": "normal"}
_NAMED_PRIORS: dict[str, Mapping[str, Sequence[float]]] = {"weak": WEAK, "none": {}}
_MIN_SLOPE = 1e-6
_BETA_MARGIN = 1e-5  # keeps the density finite at 0 and 1, which the optimizer may reach


def _validate_hyperparameters(name: str, values: Sequence[float]) -> None:
    if name not in _DISTRIBUTIONS:
        message = format_unknown_value_message("parameter for a prior", name, _DISTRIBUTIONS)
        raise InputError(f"`priors`: {message}")
    is_beta = _DISTRIBUTIONS[name] == "beta"
    is_pair = np.shape(values) == (2,) and np.isfinite(values).all()
    if not is_pair or (min(values) < 1 if is_beta else values[1] <= 0):
        expected = "two shapes of 1 or more" if is_beta else "a mean and a positive SD"
        raise InputError(
            f"`priors`: the {_DISTRIBUTIONS[name]} prior on {name} needs {expected}; got {values}."
        )


@dataclass(frozen=True)
class Priors:
    """a: the mean and SD of log |a|. b, a_specific: the mean and SD. c, u: two beta shapes."""

    hyperparameters: Mapping[str, Sequence[float]]

    @classmethod
    def from_specification(cls, priors: PriorsLike) -> Priors:
        if isinstance(priors, str):
            if priors not in _NAMED_PRIORS:
                message = format_unknown_value_message("set of priors", priors, _NAMED_PRIORS)
                raise InputError(f"`priors`: {message}")
            return cls(_NAMED_PRIORS[priors])
        for name, values in (priors or {}).items():
            _validate_hyperparameters(name, values)
        return cls(dict(priors or {}))

    def describe(self, has_testlets: bool = False) -> str:
        parts = [
            f"{name} ~ {_DISTRIBUTIONS[name]}({first:g}, {second:g})"
            for name, (first, second) in self.hyperparameters.items()
            if has_testlets or name != "a_specific"
        ]
        return "; ".join(parts) or "none"


class PriorDensity:
    """The joint log density of `Priors` over the free entries of one calibration.

    A shared parameter counts once. The slope's prior is on the side of 0 where the slope starts,
    so that it does not shrink a reversed item to 0.
    """

    def __init__(self, priors: Priors, layout: ParameterIndexMap) -> None:
        self.hyperparameters, test = priors.hyperparameters, layout.test
        self._is_proportional = layout.is_proportional
        self._slope_signs = np.where(test.slopes < 0, -1.0, 1.0)
        shared_indices = layout.get_item_part(layout.shared_indices)
        share_counts = np.bincount(shared_indices.ravel() + 1)[shared_indices + 1]
        is_own = layout.get_item_part(layout.own_indices) != ABSENT
        self._weights = np.where(is_own, 1.0, (shared_indices != ABSENT) / share_counts)
        self._weights[[not model.uses_difficulties for model in test.item_models], :-1] = 0
        self._labels = build_column_labels(test)

    def compute_log_density(self, test: Test) -> tuple[float, FloatArray]:
        """Return the log density and its gradient in `test.parameters`."""
        gradient = np.zeros(self._weights.shape)
        add_terms = {
            "a": self._add_slope_terms,
            "b": self._add_difficulty_terms,
            "a_specific": self._add_specific_slope_terms,
        }
        total = sum(
            add_terms.get(name, self._add_beta_terms)(name, test, gradient)
            for name in self.hyperparameters
        )
        return float(total), gradient

    def _add_slope_terms(self, name: str, test: Test, gradient: FloatArray) -> float:
        mean, sd = self.hyperparameters[name]
        oriented = self._slope_signs * test.slopes
        positive = np.maximum(oriented, _MIN_SLOPE)
        log_a = np.log(positive / test.scaling)
        derivatives = -((log_a - mean) / sd**2 + 1) / positive
        # Beyond 0 the density continues along its tangent, so that a line search can return.
        densities = -0.5 * ((log_a - mean) / sd) ** 2 - log_a + derivatives * (oriented - positive)
        gradient[:, 0] += self._weights[:, 0] * derivatives * self._slope_signs
        return float(self._weights[:, 0] @ densities)

    def _add_difficulty_terms(self, name: str, test: Test, gradient: FloatArray) -> float:
        mean, sd = self.hyperparameters[name]
        slopes = np.where(test.slopes == 0, 1e-9, test.slopes)[:, None]
        is_free = self._weights[:, test.intercept_columns] > 0
        difficulties = np.where(is_free, -test.intercepts / slopes, mean)
        scores = (difficulties - mean) / sd**2
        gradient[:, test.intercept_columns] += scores / slopes
        gradient[:, 0] += (scores * difficulties / slopes).sum(axis=1)
        return float(-0.5 * (scores * (difficulties - mean)).sum())

    def _add_specific_slope_terms(self, name: str, test: Test, gradient: FloatArray) -> float:
        if not test.has_testlets or self._is_proportional:
            return 0.0
        mean, sd = self.hyperparameters[name]
        z = (test.specific_slopes / test.scaling - mean) / sd
        gradient[:, -1] -= self._weights[:, -1] * z / (sd * test.scaling)
        return float(-0.5 * self._weights[:, -1] @ z**2)

    def _add_beta_terms(self, name: str, test: Test, gradient: FloatArray) -> float:
        first, second = np.subtract(self.hyperparameters[name], 1)
        mask = self._labels == name
        values, weights = test.parameters[mask], self._weights[mask]
        above_zero, below_one = values + _BETA_MARGIN, 1 + _BETA_MARGIN - values
        gradient[mask] += weights * (first / above_zero - second / below_one)
        return float(weights @ (first * np.log(above_zero) + second * np.log(below_one)))
