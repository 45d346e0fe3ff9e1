"""Replace many point masses by Gaussian quadrature rules with the same moments."""

from collections.abc import Sequence

import numpy as np

from scoregauge.core.types import FloatArray

MAX_UNCOMPRESSED_NODE_COUNT = 256
PANEL_NODE_COUNT = 8
PANEL_WIDTH = 2.0
"""In length scales. A panel's rule is exact up to degree 15, and errs by about 1e-12."""
BREAK_TOLERANCE = 1e-4
"""In length scales. A node this near a break is kept, since it may count on either side."""


def _compute_gaussian_rule(nodes: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the Gaussian rule of sorted point masses (Golub & Welsch, 1969)."""
    if len(nodes) <= PANEL_NODE_COUNT or nodes[0] == nodes[-1]:
        return nodes, weights
    midpoint, half_width = (nodes[0] + nodes[-1]) / 2, (nodes[-1] - nodes[0]) / 2
    positions = (nodes - midpoint) / half_width
    polynomials = np.polynomial.legendre.legvander(positions, PANEL_NODE_COUNT - 1)
    basis, _ = np.linalg.qr(np.sqrt(weights)[:, None] * polynomials)
    jacobi_matrix = basis.T @ (positions[:, None] * basis)
    eigenvalues, eigenvectors = np.linalg.eigh(jacobi_matrix)
    return midpoint + half_width * eigenvalues, weights.sum() * eigenvectors[0] ** 2


def compress_quadrature(
    nodes: FloatArray, weights: FloatArray, length_scale: float, breaks: Sequence[float] = ()
) -> tuple[FloatArray, FloatArray]:
    """Return fewer nodes and weights, for integrands of `length_scale` that jump at `breaks`.

    `nodes` must be sorted. The new weights are non-negative, and no mass crosses a break.
    """
    if len(nodes) <= MAX_UNCOMPRESSED_NODE_COUNT:
        return nodes, weights
    nodes, weights = nodes[weights > 0], weights[weights > 0]
    panel_indices = np.floor((nodes - nodes[0]) / (PANEL_WIDTH * length_scale))
    panel_starts = np.flatnonzero(np.diff(panel_indices)) + 1
    break_edges = np.add.outer(breaks, BREAK_TOLERANCE * length_scale * np.array([-1, 1]))
    starts = np.union1d(panel_starts, np.searchsorted(nodes, break_edges.ravel()))
    rules = map(_compute_gaussian_rule, np.split(nodes, starts), np.split(weights, starts))
    panel_nodes, panel_weights = zip(*rules, strict=True)
    return np.concatenate(panel_nodes), np.concatenate(panel_weights)
