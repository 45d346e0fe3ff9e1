"""The reliability of a test with testlets under two other conventions, for comparison."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scoregauge.analysis.evaluation import Evaluation, evaluate_scores
from scoregauge.analysis.specification import AccuracySpecification, ReportedScoreSpecification
from scoregauge.estimators.base import Estimator
from scoregauge.estimators.examinees import score_codes
from scoregauge.estimators.registry import EAP, SUM
from scoregauge.model.test import Test
from scoregauge.score_tables.testlets.specific_factor import compute_conditional_curves

SIMULATED_PAIR_COUNT = 30_000
"""Gives the error variance to about 1% of itself."""
_GAMMA = np.linspace(-6, 6, 49)


def iterate_testlet_comparisons(evaluation: Evaluation) -> Iterator[tuple[str, str, float]]:
    """Yield rows of the comparison table, for the summed score and one estimator of theta."""
    specification = evaluation.specification
    design = specification.prepared_design
    on_theta = [each for each in (EAP, *evaluation.estimators) if each.is_on_theta]
    estimators: list[Estimator] = [each for each in (SUM,) if each in evaluation.estimators]
    estimators += [each for each in on_theta if each in evaluation.estimators][:1]
    if not estimators:
        return
    test = _remove_specific_factors(specification.test)
    context = replace(
        design.context, scoring=replace(specification.context, test=test), true_test=test
    )
    independent = replace(
        specification,
        prepared_design=specification.design.prepare_design(context),
        cuts=(),
        scale=None,
    )
    claimed = evaluate_scores(independent, estimators).indices[0]
    for estimator in estimators:
        key = ReportedScoreSpecification(estimator), "reliability", 0
        if estimator is SUM:
            method, error_variance = "", _compute_sum_error_variance(specification)
        else:
            method, error_variance = (
                " (simulated)",
                _simulate_error_variance(specification, estimator),
            )
        reliability = 1 - error_variance / evaluation.indices[0][key]["total_variance"]
        yield (
            f"{estimator.name}, specific factors as true score{method}",
            "parallel_forms",
            reliability,
        )
        yield (
            f"{estimator.name}, assuming independence",
            "parallel_forms",
            claimed[key]["parallel_forms"],
        )


def _remove_specific_factors(test: Test) -> Test:
    return replace(test, testlets=("",) * len(test), specific_slopes=np.zeros(len(test)))


def _compute_sum_error_variance(specification: AccuracySpecification) -> float:
    """Return the mean variance of the summed score given theta and the specific factors."""
    test, population = specification.true_test, specification.quadratures[0]
    gamma_weights = np.exp(-(_GAMMA**2) / 2) / np.exp(-(_GAMMA**2) / 2).sum()
    variances = []
    for theta in population.nodes:
        curves = compute_conditional_curves(test, np.array([theta]), _GAMMA)[0]
        means = test.sum_by_item(test.points[:, None] * curves)
        variances.append((test.points**2 @ curves - (means**2).sum(axis=0)) @ gamma_weights)
    return float(population.weights @ variances)


def _simulate_error_variance(specification: AccuracySpecification, estimator: Estimator) -> float:
    """Return half the mean squared difference between two administrations of the same testlets."""
    rng = np.random.default_rng(0)
    theta = specification.population.sample(SIMULATED_PAIR_COUNT, rng)
    items, effective_theta = specification.true_test.draw_specific_factors(theta, rng)
    scores = []
    for _ in range(2):
        codes = np.ascontiguousarray(items.draw_outcomes(effective_theta, rng).T)
        codes[~specification.prepared_design.administer_items(codes, rng)] = -1
        scores.append(score_codes(specification.context, codes, [estimator])[estimator.name])
    return float(np.mean((scores[0] - scores[1]) ** 2) / 2)
