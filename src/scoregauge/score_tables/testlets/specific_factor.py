"""A testlet's specific factor gamma: its quadrature, and the curves given theta and gamma."""

from dataclasses import replace

import numpy as np

from scoregauge.core.compilation import round_up_to_simd_width
from scoregauge.core.types import FloatArray
from scoregauge.model.item_models import ItemParameters
from scoregauge.model.population import validate_node_count
from scoregauge.model.test import Test

GAMMA_LIMIT = 7.0
GAMMA_STEP = 1.2
"""In SDs of gamma's narrowest posterior. The trapezoid rule then errs by about 2e-6 at most."""
MIN_CURVE_VALUE = 1e-140


def build_gamma_quadrature(items: Test) -> tuple[FloatArray, FloatArray]:
    """Return nodes and N(0, 1) weights that resolve gamma's posterior for one testlet's `items`."""
    if not items.specific_slopes.any():
        return np.zeros(1), np.ones(1)
    max_information = max_slope = 0.0
    for group in items.item_groups:
        slopes = items.specific_slopes[group.items]
        unit_slopes = replace(group.parameters, slopes=np.ones(len(slopes)))
        effective_slopes = np.abs(slopes) * group.model.compute_max_effective_slope(unit_slopes)
        max_information += (effective_slopes**2).sum() / 4
        max_slope = max(max_slope, effective_slopes.max())
    node_count = 2 * GAMMA_LIMIT / GAMMA_STEP * max(np.sqrt(1 + max_information), max_slope) + 1
    validate_node_count(node_count)
    gamma = np.linspace(-GAMMA_LIMIT, GAMMA_LIMIT, round_up_to_simd_width(node_count))
    densities = np.exp(-(gamma**2) / 2)
    return gamma, densities / densities.sum()


def compute_conditional_curves(items: Test, theta: FloatArray, gamma: FloatArray) -> FloatArray:
    """Return P(outcome | theta, gamma), by theta node, outcome row and gamma node."""
    curves = np.empty((len(theta), items.offsets[-1], len(gamma)))
    for group in items.item_groups:
        parameters = group.parameters
        specific = replace(parameters, slopes=items.specific_slopes[group.items])
        shifts = group.model.get_step_slopes(specific)[:, None] * gamma[:, None]
        by_gamma = ItemParameters(
            np.repeat(parameters.slopes, len(gamma)),
            (parameters.intercepts[:, None] + shifts).reshape(-1, parameters.step_count),
            np.repeat(parameters.shapes, len(gamma), axis=0),
        )
        probabilities = group.model.compute_stable_probabilities(by_gamma, theta)
        probabilities = probabilities.reshape(
            len(group.items), len(gamma), group.rows.shape[1], len(theta)
        )
        curves[:, group.rows] = probabilities.transpose(3, 0, 2, 1)
    return np.maximum(curves, MIN_CURVE_VALUE, out=curves)
