"""The Monte Carlo check: simulated examinees take the test twice, and are scored as usual."""

import math
from collections.abc import Iterator

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.designs.context import DesignContext
from scoregauge.estimators.base import DistributionEstimator
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.examinees import score_codes
from scoregauge.model.responses import MISSING_CODE
from scoregauge.scales.metric import resolve_metric
from scoregauge.simulation import draw_responses
from scoregauge.study.analyses.base import ReplicationError, Row
from scoregauge.study.analyses.calibration import estimate_scoring_test
from scoregauge.study.analyses.scoring_options import get_estimators, get_test_design
from scoregauge.study.manipulations import PER_EXAMINEE, PER_RESPONSE, compute_theta_error_sd
from scoregauge.study.replication import Replication


def compute_correlation(first: FloatArray, second: FloatArray) -> tuple[float, float]:
    """Return Pearson's r, and a standard error that does not assume normality."""
    if not (first.std() > 1e-12 and second.std() > 1e-12):
        return math.nan, math.nan
    x, y = ((values - values.mean()) / values.std() for values in (first, second))
    correlation = float((x * y).mean())
    influence = x * y - correlation * (x**2 + y**2) / 2
    return correlation, float(influence.std() / math.sqrt(len(x)))


def simulate_reliabilities(replication: Replication) -> Iterator[Row]:
    """Yield the simulated reliabilities of each estimator that can score examinees."""
    settings = replication.settings
    estimators = [
        e for e in get_estimators(replication) if not isinstance(e, DistributionEstimator)
    ]
    if not (settings.monte_carlo and estimators):
        return
    rng = replication.create_rng("monte_carlo")
    theta = replication.population.sample(settings.monte_carlo, rng)
    try:
        test = estimate_scoring_test(replication)
        metric = resolve_metric(test, replication.population, settings.prior, settings.bounds)
        context = ScoringContext.from_metric(test, metric)
        codes = _simulate_responses(replication, np.tile(theta, 2), rng)
        if design := get_test_design(replication):
            prepared = design.prepare_design(
                DesignContext(context, replication.test, replication.population)
            )
            codes[~prepared.administer_items(codes, rng)] = MISSING_CODE
            estimators = [each for each in estimators if not prepared.get_undefined_reason(each)]
        else:
            estimators = [each for each in estimators if not each.get_undefined_reason(context)]
        scores = score_codes(context, codes, estimators)
    except Exception as error:
        is_counted = settings.calibration_size and isinstance(error, ReplicationError | InputError)
        if is_counted or settings.user_references:
            return  # the analysis counts the same failure
        raise
    for name in (estimator.name for estimator in estimators):
        first, second = np.split(scores[name], 2)
        correlation, se = compute_correlation(first, second)
        yield Row(name, "parallel_forms", correlation, error=se)
        correlation, se = compute_correlation(first, theta)
        yield Row(
            name, "squared_correlation", correlation**2, error=2 * abs(correlation) * se + se**2
        )


def _simulate_responses(
    replication: Replication, theta: FloatArray, rng: np.random.Generator
) -> IntArray:
    changes = replication.settings.true_changes
    theta = rng.normal(theta, compute_theta_error_sd(changes, PER_EXAMINEE))
    return draw_responses(
        replication.test, theta, rng, compute_theta_error_sd(changes, PER_RESPONSE)
    )
