"""Kernels for smooth curves tabulated on a grid: maxima, roots, values and integrals.

Each row of an array is a curve, and a single row is broadcast. Positions are in grid steps.
"""

import numpy as np

from scoregauge.core.compilation import compile_helper, compile_kernel
from scoregauge.core.types import FloatArray
from scoregauge.model.stencil import INVERSE_VANDERMONDE, STENCIL_RADIUS

_TERM_COUNT = 2 * STENCIL_RADIUS + 1
_POWERS = np.arange(1, _TERM_COUNT + 1)
_STEP_INTEGRAL = (1 / _POWERS) @ INVERSE_VANDERMONDE
"""Weights that integrate a curve over the step after the middle node."""


@compile_helper
def _fit_polynomial(curve: FloatArray, node: int, coefficients: FloatArray) -> None:
    for power in range(_TERM_COUNT):
        total = 0.0
        for k in range(_TERM_COUNT):
            total += INVERSE_VANDERMONDE[power, k] * (
                curve[np.uint64(node - STENCIL_RADIUS + k)] - curve[node]
            )
        coefficients[power] = total
    coefficients[0] += curve[node]


@compile_helper
def _evaluate_polynomial(coefficients: FloatArray, x: float) -> tuple[float, float, float]:
    """Return a polynomial's value and its first two derivatives."""
    value, first, second = coefficients[_TERM_COUNT - 1], 0.0, 0.0
    for power in range(_TERM_COUNT - 2, -1, -1):
        second = second * x + first
        first = first * x + value
        value = value * x + coefficients[power]
    return value, first, 2 * second


@compile_helper
def _solve_polynomial(coefficients: FloatArray, low: float, high: float, is_maximum: bool) -> float:
    """Return the descending root of the polynomial or its derivative, by bracketed Newton steps."""
    x = min(max(0.0, low), high)
    for _ in range(60):
        value, first, second = _evaluate_polynomial(coefficients, x)
        if is_maximum:
            value, first = first, second
        if value > 0:
            low = x
        else:
            high = x
        next_x = x - value / first if first < -1e-300 else high + 1
        if not low <= next_x <= high:
            next_x = (low + high) / 2
        if abs(next_x - x) < 1e-7:
            return next_x
        x = next_x
    return x


@compile_kernel
def find_maxima(
    curves: FloatArray, offsets: FloatArray, low: float, high: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the argmax of `curves` + `offsets` in [low, high], and both derivatives there."""
    row_count, node_count = curves.shape
    positions, slopes, curvatures = np.empty(row_count), np.empty(row_count), np.empty(row_count)
    curve, coefficients = np.empty(node_count), np.empty(_TERM_COUNT)
    first, last = int(low + 1e-9), int(high + 1 - 1e-9)
    for n in range(row_count):
        row_curve, row_offsets = curves[n], offsets[min(n, len(offsets) - 1)]
        for q in range(node_count):
            curve[q] = row_curve[q] + row_offsets[q]
        best, node = -1e300, first
        while node <= last:
            while node < last and curve[np.uint64(node + 1)] > curve[np.uint64(node)]:
                node += 1
            _fit_polynomial(curve, node, coefficients)
            left, right = max(low - node, -1.0), min(high - node, 1.0)
            # If a curve is flat to rounding error, as for an extreme pattern, prefer a bound.
            tolerance = 1e-13 * (1 + abs(curve[node]))
            bound_preference = 10 * tolerance
            if node <= first + 1 and _evaluate_polynomial(coefficients, left)[1] <= tolerance:
                x = left
            elif node >= last - 1 and _evaluate_polynomial(coefficients, right)[1] >= -tolerance:
                x = right
            else:
                x, bound_preference = _solve_polynomial(coefficients, left, right, True), 0.0
            value, first_derivative, second_derivative = _evaluate_polynomial(coefficients, x)
            # The polynomial overshoots where a curve levels off; that is not a maximum.
            if (
                abs(max(curve[first], curve[last]) - curve[node]) <= tolerance
                and bound_preference == 0
            ):
                value = min(value, curve[node])
            if value + bound_preference > best:
                best, positions[n], slopes[n], curvatures[n] = (
                    value + bound_preference,
                    node + x,
                    first_derivative,
                    second_derivative,
                )
            if node == last:
                break
            while node < last and curve[np.uint64(node + 1)] <= curve[np.uint64(node)]:
                node += 1
            if node == last and curve[last] < curve[last - 1] - tolerance:
                break
    return positions, slopes, curvatures


@compile_kernel
def find_roots(curves: FloatArray, targets: FloatArray, low: float, high: float) -> FloatArray:
    """Return the positions at which monotone `curves` equal `targets`, clipped to [low, high]."""
    positions, coefficients = np.empty(len(targets)), np.empty(_TERM_COUNT)
    for n in range(len(targets)):
        curve = curves[min(n, len(curves) - 1)]
        left, right = int(low + 1e-9), int(high + 1 - 1e-9)
        sign = 1.0 if curve[right] >= curve[left] else -1.0
        if sign * (targets[n] - curve[left]) <= 0:
            positions[n] = low
        elif sign * (targets[n] - curve[right]) >= 0:
            positions[n] = high
        else:
            while right - left > 1:
                middle = (left + right) // 2
                if sign * (targets[n] - curve[middle]) >= 0:
                    left = middle
                else:
                    right = middle
            _fit_polynomial(curve, left, coefficients)
            coefficients[0] -= targets[n]
            for power in range(_TERM_COUNT):
                coefficients[power] *= -sign
            positions[n] = min(
                max(left + _solve_polynomial(coefficients, 0.0, 1.0, False), low), high
            )
    return positions


@compile_kernel
def interpolate_values(curves: FloatArray, positions: FloatArray) -> FloatArray:
    values, coefficients = np.empty(len(positions)), np.empty(_TERM_COUNT)
    fitted_row = fitted_node = -1
    for n in range(len(positions)):
        row, node = min(n, len(curves) - 1), int(positions[n] + 0.5)
        if row != fitted_row or node != fitted_node:
            _fit_polynomial(curves[row], node, coefficients)
            fitted_row, fitted_node = row, node
        values[n] = _evaluate_polynomial(coefficients, positions[n] - node)[0]
    return values


@compile_kernel
def integrate_ratios(numerators: FloatArray, denominators: FloatArray, step: float) -> FloatArray:
    """Return cumulative integrals of the ratios, valid `STENCIL_RADIUS` nodes from each end."""
    row_count, node_count = numerators.shape
    out, ratio = np.zeros((row_count, node_count)), np.empty(node_count)
    for n in range(row_count):
        for q in range(node_count):
            ratio[q] = step * numerators[n, q] / (denominators[n, q] + 1e-300)
        integrals = out[n, STENCIL_RADIUS + 1 :]
        for q in range(node_count - 2 * STENCIL_RADIUS):
            total = 0.0
            for k in range(_TERM_COUNT):
                total += _STEP_INTEGRAL[k] * ratio[q + k]
            integrals[q] = total
        cumulative = 0.0
        for q in range(len(integrals)):
            cumulative += integrals[q]
            integrals[q] = cumulative
    return out
