"""Confidence intervals that carry a calibration's sampling error, by the delta method.

The scoring parameters stay as calibrated, since examinees are scored with them. The true items and
the population are uncertain. A pattern score's indices are optimistic when evaluated under its own
scoring parameters, so its interval is centred on a bias-corrected value.
"""

from dataclasses import replace

import numpy as np

from scoregauge.analysis.calibration_error import CalibrationError, Perturbation
from scoregauge.analysis.evaluation import Evaluation
from scoregauge.analysis.marginal_indices import RELIABILITIES, compute_group_indices
from scoregauge.analysis.specification import AccuracySpecification, ReportedScoreSpecification
from scoregauge.core.parallel import map_parallel
from scoregauge.core.types import FloatArray
from scoregauge.model.test import Test

_Z_95 = 1.959964
_MAX_LOGIT_CORRECTION = 1.0  # beyond this, the first-order widening does not hold
_INDEX_NAMES = (
    *RELIABILITIES,
    "accuracy",
    "consistency",
    "kappa",
    "false_positive",
    "false_negative",
)
IndexKey = tuple[int, tuple[ReportedScoreSpecification, str, int], str]
"""The group, the key of its `MarginalIndices`, and the index's name."""


def add_interval_columns(evaluation: Evaluation, error: CalibrationError) -> None:
    """Add a standard error and 95% limits to each group's `evaluation.indices`."""
    specification = replace(evaluation.specification, reported_theta=np.empty(0))
    names = specification.test.names
    baseline = _compute_indices(evaluation, specification, specification.test)
    keys = [key for key in baseline if key[1] in evaluation.indices[key[0]]]

    def compute_changes(indices: dict[IndexKey, float]) -> FloatArray:
        return np.array([indices[key] - baseline[key] for key in keys])

    def compute_variance_term(perturbation: Perturbation) -> FloatArray:
        perturbed = replace(specification, population=perturbation.population)
        indices = _compute_indices(evaluation, perturbed, perturbation.test.select_by_name(names))
        return perturbation.weight * compute_changes(indices) ** 2

    variances = np.sum(map_parallel(compute_variance_term, error.perturbations), axis=0)
    effective_theta = error.select_items(names).compute_effective_theta(
        specification.theta, specification.population
    )
    corrections = compute_changes(
        _compute_indices(evaluation, specification, specification.test, effective_theta)
    )
    get_statistic = specification.prepared_design.get_statistic
    for key, variance, correction in zip(keys, variances, corrections, strict=True):
        group, row_key, name = key
        indices, estimator = evaluation.indices[group][row_key], row_key[0].estimator
        uses_item_weights = estimator.statistic == get_statistic(estimator) == "pattern"
        corrected = indices[name] + (correction if uses_item_weights else 0)
        lower, upper = _compute_limits(indices[name], corrected, np.sqrt(variance), len(names))
        indices |= {f"{name}_se": np.sqrt(variance), f"{name}_lower": lower, f"{name}_upper": upper}
        indices[f"{name}_corrected"] = corrected


def _compute_indices(
    evaluation: Evaluation,
    specification: AccuracySpecification,
    true_test: Test,
    effective_theta: FloatArray | None = None,
) -> dict[IndexKey, float]:
    """Return the indices if examinees respond under `true_test`, at `effective_theta`."""
    theta = specification.theta if effective_theta is None else effective_theta
    moments = evaluation.recompute_moments(theta, true_test)
    moments = {score: values for score, values in moments.items() if not score.restricted_bounds}
    return {
        (group, row_key, name): indices[name]
        for group in range(len(specification.quadratures))
        for row_key, indices in compute_group_indices(specification, moments, group).items()
        for name in _INDEX_NAMES
        if name in indices
    }


def _compute_limits(
    estimate: float, corrected: float, standard_error: float, item_count: int
) -> FloatArray:
    """Return limits that are symmetric on the logit scale, which keeps them inside (0, 1)."""
    from scipy.special import expit, logit

    estimate, corrected = np.clip([estimate, corrected], 1e-12, 1 - 1e-12)
    correction = min(abs(logit(estimate) - logit(corrected)), _MAX_LOGIT_CORRECTION)
    # The correction subtracts a nearly constant amount from the odds, which leaves their standard
    # error unchanged and so enlarges that of the logit. The actual optimism also varies about its
    # mean, like a chi-square with one degree of freedom per item.
    logit_se = np.hypot(
        standard_error / (estimate * (1 - estimate)) * np.exp(correction),
        correction * np.sqrt(2 / item_count),
    )
    return expit(logit(corrected) + _Z_95 * logit_se * np.array([-1, 1]))
