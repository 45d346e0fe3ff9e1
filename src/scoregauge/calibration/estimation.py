"""Estimation from initial items to the optimum, in the reported identification."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from scoregauge.calibration.covariance import ConvergenceWarning
from scoregauge.calibration.identification import validate_parameter_count
from scoregauge.calibration.likelihood import MarginalLikelihood
from scoregauge.calibration.optimization import OptimizationResult, maximize_likelihood
from scoregauge.calibration.parameter_map import ParameterIndexMap
from scoregauge.calibration.priors import Priors
from scoregauge.calibration.sample import CalibrationSample
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.model.population import Normal
from scoregauge.model.test import Test

_UNUSED_CATEGORY_PSEUDO_COUNT = 0.3


def _build_pseudo_counts(test: Test, is_unused: BoolArray) -> FloatArray | None:
    if not is_unused.any():
        return None
    items, categories = np.nonzero(is_unused)
    pseudo_counts = np.zeros(test.offsets[-1])
    pseudo_counts[test.offsets[items] + categories] = _UNUSED_CATEGORY_PSEUDO_COUNT
    return pseudo_counts


def _normalize_items(test: Test, layout: ParameterIndexMap) -> Test:
    """Return equivalent items in their models' reported identification, or `test` if they are.

    Each specific factor is oriented so that its slopes have a positive sum.
    """
    values = test.parameters
    for group in test.item_groups:
        if group.model.has_redundant_slope:
            is_free = ~layout.is_fixed[group.items]
            items = group.items[is_free]
            matrix = group.model.normalize_parameters(group.parameters).to_matrix()[is_free]
            if test.has_testlets:
                values[items, -1] *= matrix[:, 0] / values[items, 0]
            values[np.ix_(items, group.columns)] = matrix
    labels = np.array(test.testlets)
    for label in set(test.testlets) - set(labels[layout.is_specific_fixed]) - {""}:
        is_member = labels == label
        if np.sign(values[is_member, 0]) @ values[is_member, -1] < 0:
            values[is_member, -1] *= -1
    is_unchanged = np.array_equal(values, test.parameters, equal_nan=True)
    return test if is_unchanged else test.with_parameters(values)


def estimate_parameters(
    test: Test,
    population: Normal,
    sample: CalibrationSample,
    *,
    is_unused_category: BoolArray,
    is_proportional: bool,
    priors: Priors,
    max_iterations: int,
) -> tuple[MarginalLikelihood, OptimizationResult]:
    """Maximize the likelihood of `sample`, starting from `test` and `population`."""
    is_specific_fixed = np.zeros(len(test), dtype=bool)
    if sample.anchors is not None:
        is_specific_fixed[sample.anchor_indices] = np.array(sample.anchors.testlets) != ""
    build_layout = partial(
        ParameterIndexMap,
        is_fixed=sample.is_fixed,
        is_specific_fixed=is_specific_fixed,
        reference_index=sample.reference_index,
        is_proportional=is_proportional,
    )
    moments = np.tile([population.mean, 2 * np.log(population.sd)], (len(sample.groups), 1))
    layout = build_layout(test, moments, is_normalized=False)
    validate_parameter_count(layout.size, test, sample.groups)
    pseudo_counts = _build_pseudo_counts(test, is_unused_category)
    likelihood = MarginalLikelihood(layout, sample.groups, priors, pseudo_counts)
    result = maximize_likelihood(likelihood, max_iterations)
    if result.problem:
        message = f"The calibration did not converge: {result.problem}."
        warnings.warn(message, ConvergenceWarning, stacklevel=5)

    estimates = layout.convert_ratios(result.state.test)
    normalized = _normalize_items(estimates, layout)
    if normalized is estimates:
        return likelihood, result
    likelihood = likelihood.with_layout(build_layout(normalized, result.state.moments))
    state = likelihood.evaluate(np.zeros(likelihood.layout.size), result.state.quadrature)
    return likelihood, replace(result, state=state)
