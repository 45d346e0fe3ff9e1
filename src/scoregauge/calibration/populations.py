"""Estimation of a population from responses to items with known parameters."""

import numpy as np
from numpy.typing import ArrayLike

from scoregauge.calibration.likelihood import MarginalLikelihood
from scoregauge.calibration.optimization import maximize_likelihood
from scoregauge.calibration.parameter_map import ParameterIndexMap
from scoregauge.calibration.quadrature import Quadrature, compute_normal_terms
from scoregauge.calibration.sample import CalibrationSample, CaseWeights, ResponseGroup
from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.core.types import IntArray
from scoregauge.model.item_models.base import START_SLOPE
from scoregauge.model.population import Histogram, Normal, Population
from scoregauge.model.test import Test

SHAPES = ("normal", "histogram")
_MIN_LOG_LIKELIHOOD_GAIN = 0.01  # further EM steps would only fit sampling noise with spikes
_MAX_ITERATIONS = 500


def estimate_item_range(test: Test) -> Normal:
    """Return a normal distribution on the scale of `test`, as an initial value."""
    difficulties = test.difficulties[np.isfinite(test.difficulties)]
    lower, median, upper = np.percentile(difficulties if len(difficulties) else 0, [25, 50, 75])
    slope_sd = START_SLOPE / max(float(np.abs(test.slopes).mean()), 1e-6)
    return Normal(float(median), float(np.clip((upper - lower) / 1.35, slope_sd, 4 * slope_sd)))


def _fit_normal(
    test: Test, group: ResponseGroup
) -> tuple[Normal | None, MarginalLikelihood, Quadrature]:
    """Return the maximum likelihood normal population, or None if there is none."""
    initial = estimate_item_range(test)
    is_fixed = np.ones(len(test), dtype=bool)
    moments = np.array([[initial.mean, 2 * np.log(initial.sd)]])
    layout = ParameterIndexMap(test, moments, is_fixed=is_fixed, is_specific_fixed=is_fixed)
    likelihood = MarginalLikelihood(layout, [group])
    result = maximize_likelihood(likelihood, _MAX_ITERATIONS)
    mean, log_variance = result.state.moments[0]
    normal = None if result.problem else Normal(float(mean), float(np.exp(log_variance / 2)))
    return normal, likelihood, result.state.quadrature


def estimate_initial_population(sample: CalibrationSample) -> Normal:
    """Return N(0, 1), or the population that fits the responses to the sample's anchors."""
    if sample.anchors is None:
        return Normal()
    codes = sample.codes[:, sample.anchor_indices]
    if codes.max() < 0:
        raise InputError(
            f"No one answered any item of `fixed`: {format_list(sample.anchors.names)}."
        )
    weights = sample.weights.values if sample.weights else None
    normal = _fit_normal(sample.anchors, ResponseGroup.from_responses("all", codes, weights))[0]
    return normal or estimate_item_range(sample.anchors)


def _fit_histogram(likelihood: MarginalLikelihood, normal: Normal, grid: Quadrature) -> Histogram:
    """Estimate an empirical histogram by EM (Mislevy, 1984), starting from `normal`."""
    nodes = normal.mean + 5 * normal.sd * np.linspace(-1, 1, max(101, len(grid.theta)))
    quadrature = Quadrature(nodes, grid.gamma)
    curves = likelihood.curves.compute_log_probabilities(likelihood.layout.test, quadrature)
    curves = curves[likelihood.group_rows[0]]
    moments = np.array([[normal.mean, 2 * np.log(normal.sd)]])
    log_weights, previous = compute_normal_terms(nodes, moments)[0][0], -np.inf
    group_likelihood, group = likelihood.group_likelihoods[0], likelihood.groups[0]
    min_gain = _MIN_LOG_LIKELIHOOD_GAIN * max(1.0, group.get_weights().mean())
    while True:
        expected = group_likelihood.compute_expected_counts(curves, log_weights, quadrature)
        weights = np.maximum(expected.by_theta / expected.by_theta.sum(), 1e-300)
        if expected.log_likelihood - previous < min_gain:
            return Histogram(nodes, weights)
        log_weights, previous = np.log(weights), expected.log_likelihood


def estimate_population_from_codes(
    test: Test, codes: IntArray, shape: str, case_weights: ArrayLike | None = None
) -> Population:
    """Return the maximum likelihood normal population, or an empirical histogram."""
    if shape not in SHAPES:
        raise InputError(format_unknown_value_message("population shape", shape, SHAPES))
    weights = None
    if case_weights is not None:
        weights = CaseWeights.from_values(case_weights, len(codes)).values
    group = ResponseGroup.from_responses("all", codes, weights)
    normal, likelihood, quadrature = _fit_normal(test, group)
    if normal is None:
        raise InputError(
            "`responses` do not determine a population: the estimated variance tends to 0 or "
            "infinity. Pass `population=(mean, sd)`."
        )
    return normal if shape == "normal" else _fit_histogram(likelihood, normal, quadrature)
