"""The Haebara and Stocking-Lord methods, by Newton's method on analytic derivatives.

Haebara's criterion sums the squared differences of every category's curve, and Stocking and Lord's
is the squared difference of the anchors' characteristic curves. Standard errors follow from the
implicit function theorem at the minimum (Ogasawara, 2001).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.equating.linking.anchors import AnchorPair, AnchorSet
from scoregauge.equating.linking.constants import UNDEFINED_CONSTANTS, LinkingConstants

_MAX_ITERATION_COUNT = 200
_STEP_TOLERANCE = 1e-3  # in logits; the error after one more Newton step is about its square
_MAX_STEP = 2.0  # in logits
_DIFFERENCE_STEP = 1e-4  # in logits


class CriterionTerm:
    """The squared differences between `fixed` curves and the transformed `moving` ones.

    The forward term compares them on the target's scale, and the reverse term on the source's.
    """

    def __init__(
        self, pair: AnchorPair, constants: FloatArray, *, by_item: bool, is_reverse: bool = False
    ) -> None:
        slope, intercept = constants
        self.by_item = by_item
        self.fixed, self.moving = (
            (pair.source, pair.target) if is_reverse else (pair.target, pair.source)
        )
        nodes, weights = self.fixed.nodes, self.fixed.weights
        # `theta` is where the moving curves are evaluated; `jacobian` is its derivative.
        self.jacobian = np.ones((2, len(nodes)))
        if is_reverse:
            self.theta = slope * nodes + intercept
            self.jacobian[0] = nodes
        else:
            self.theta = (nodes - intercept) / slope
            self.jacobian[0] = self.theta
            self.jacobian /= -slope

        probabilities = self.moving.test.compute_probabilities(self.theta)
        first, second = self.moving.test.compute_log_derivatives(self.theta)
        self.residuals = self._combine_rows(self.fixed.probabilities - probabilities)
        self.derivatives = self._combine_rows(probabilities * first)
        second_derivatives = self._combine_rows(probabilities * (first**2 + second))

        descent = weights * (self.residuals * self.derivatives).sum(axis=0)
        self.value = float(weights @ (self.residuals**2).sum(axis=0)) / 2
        self.gradient = -self.jacobian @ descent
        self.gauss_newton = self._compute_weighted_products(self.derivatives**2)
        self.hessian = self.gauss_newton - self._compute_weighted_products(
            self.residuals * second_derivatives
        )
        if not is_reverse:
            cross = descent.sum()
            self.hessian -= np.array([[2 * descent @ self.theta, cross], [cross, 0]]) / slope**2

    def _combine_rows(self, row_curves: FloatArray) -> FloatArray:
        return row_curves if self.by_item else self.moving.test.points[None] @ row_curves

    def _compute_weighted_products(self, curves: FloatArray) -> FloatArray:
        return (self.jacobian * (self.fixed.weights * curves.sum(axis=0))) @ self.jacobian.T

    def compute_gradient_changes(self, anchors: AnchorSet, factor: FloatArray) -> FloatArray:
        """Return the change of `gradient` along each direction of `anchors`' `factor`."""
        test = anchors.test
        row_coefficients = 1 if self.by_item else test.points[:, None]
        derivatives = (row_coefficients * self.derivatives)[:, None]
        if anchors is self.fixed:
            integrands = -anchors.probability_gradients * derivatives
        else:
            step = _DIFFERENCE_STEP / np.abs(test.slopes).max()
            theta = np.concatenate([self.theta - step, self.theta + step])
            gradients = test.compute_parameter_gradients(theta)
            gradients *= test.compute_probabilities(theta)[:, None]
            below, above = gradients[..., : len(self.theta)], gradients[..., len(self.theta) :]
            residuals = (row_coefficients * self.residuals)[:, None]
            integrands = (above + below) * (derivatives / 2)
            integrands -= (above - below) * (residuals / (2 * step))
        by_parameter = test.sum_by_item(integrands @ (self.jacobian * self.fixed.weights).T)
        return by_parameter.reshape(-1, 2).T @ factor.reshape(-1, factor.shape[2])


@dataclass(frozen=True)
class CurveCriterion:
    """Haebara's criterion if `by_item`, and otherwise Stocking and Lord's."""

    pair: AnchorPair
    by_item: bool
    symmetric: bool

    def _evaluate_terms(self, constants: FloatArray) -> list[CriterionTerm]:
        return [
            CriterionTerm(self.pair, constants, by_item=self.by_item, is_reverse=is_reverse)
            for is_reverse in ((False, True) if self.symmetric else (False,))
        ]

    def _invert_curvature(self, terms: list[CriterionTerm]) -> FloatArray | None:
        """Invert the Hessian, or its Gauss-Newton part where it is not positive definite."""
        for name in "hessian", "gauss_newton":
            matrix = np.add.reduce([getattr(term, name) for term in terms])
            (first, cross), (_, second) = matrix.tolist()
            determinant = first * second - cross**2
            if second > 0 and self.pair.fixed_slope:
                return np.array([[0, 0], [0, 1 / second]])
            if second > 0 and determinant > 1e-13 * first * second:
                return np.array([[second, -cross], [-cross, first]]) / determinant
        return None

    def minimize(self, start: FloatArray) -> LinkingConstants:
        """Return the constants at the minimum, or NaN if the anchors do not determine one."""
        constants, terms = start, self._evaluate_terms(start)
        logits_per_unit = np.abs(self.pair.source.test.slopes).mean()
        for _ in range(_MAX_ITERATION_COUNT):
            inverse = self._invert_curvature(terms)
            if inverse is None:
                break
            step = -inverse @ sum(term.gradient for term in terms)
            squared_shifts = (step @ terms[0].jacobian) ** 2
            step_size = logits_per_unit * np.sqrt(self.pair.target.weights @ squared_shifts)
            if step_size < _STEP_TOLERANCE:
                slope, intercept = constants + step
                changes = self._compute_changes(terms, inverse)
                return LinkingConstants.from_changes(slope, intercept, changes)
            step *= min(1, _MAX_STEP / step_size)
            constants, terms = self._search_line(constants, step, sum(t.value for t in terms))
        return UNDEFINED_CONSTANTS

    def _search_line(
        self, constants: FloatArray, step: FloatArray, value: float
    ) -> tuple[FloatArray, list[CriterionTerm]]:
        """Halve `step` until the slope stays positive and the criterion falls below `value`."""
        if step[0] < -constants[0] / 2:
            step = step * (-constants[0] / 2 / step[0])
        terms = self._evaluate_terms(constants + step)
        for _ in range(20):
            if sum(term.value for term in terms) <= value:
                break
            step = step / 2
            terms = self._evaluate_terms(constants + step)
        return constants + step, terms

    def _compute_changes(self, terms: list[CriterionTerm], inverse: FloatArray) -> list[FloatArray]:
        return [
            -inverse @ sum(term.compute_gradient_changes(anchors, anchors.factor) for term in terms)
            for anchors in (self.pair.source, self.pair.target)
            if anchors.factor is not None
        ]


def estimate_start(pair: AnchorPair) -> FloatArray:
    """Return (slope, intercept) from medians, which no single flat or drifted anchor can move."""
    source, target = pair.source.test, pair.target.test
    has_slopes = source.slopes * target.slopes != 0
    slope = pair.fixed_slope or _compute_median(
        np.abs(source.slopes[has_slopes] / target.slopes[has_slopes])
    )
    shifts = target.difficulties - slope * source.difficulties
    return np.array([slope, _compute_median(shifts[np.isfinite(shifts)])])


def _compute_median(values: FloatArray) -> float:
    return float(np.sort(values)[len(values) // 2]) if len(values) else np.nan
