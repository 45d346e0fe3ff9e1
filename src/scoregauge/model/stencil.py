"""Polynomial interpolation between equally spaced nodes."""

import numpy as np
from numpy.polynomial.polynomial import polyder

from scoregauge.core.types import FloatArray, IntArray

STENCIL_RADIUS = 4
"""A curve is interpolated by the polynomial through its nearest node and this many on each side."""
STENCIL_OFFSETS = np.arange(-STENCIL_RADIUS, STENCIL_RADIUS + 1)
INVERSE_VANDERMONDE = np.linalg.inv(np.vander(STENCIL_OFFSETS.astype(float), increasing=True))
"""Maps the values at those nodes to the polynomial's coefficients, in steps from the middle."""
_DERIVATIVE_COEFFICIENTS = [polyder(INVERSE_VANDERMONDE, order) for order in range(3)]


def compute_stencil_weights(offsets: FloatArray, order: int = 0) -> FloatArray:
    """Return the stencil's weights for the derivative of `order`, `offsets` from its centre."""
    coefficients = _DERIVATIVE_COEFFICIENTS[order]
    return np.vander(offsets, len(coefficients), increasing=True) @ coefficients


def build_stencil_matrix(node_count: int, rows: IntArray, weights: FloatArray) -> FloatArray:
    """Return the nodes × points matrix in which each point has its `weights` at its `rows`."""
    matrix = np.zeros((node_count, len(weights)))
    matrix[rows.reshape(weights.shape), np.arange(len(weights))[:, None]] = weights
    return matrix
