"""Local reliability: what each summed score says about theta, and what it discards."""

import numpy as np
import pandas as pd

from scoregauge.core.parallel import limit_blas_threads
from scoregauge.core.tables import ResultTables
from scoregauge.core.types import FloatArray
from scoregauge.designs.context import DesignContext
from scoregauge.designs.fixed_form import PreparedFixedForm
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.registry import EAP, SUM_EAP, SUM_MAP
from scoregauge.model.population import PopulationLike
from scoregauge.model.test import Test
from scoregauge.scales.metric import resolve_population

_CLASS_COUNTS = (8_000, 32_000)


def _compute_variance_of_means(form: PreparedFixedForm, class_count: int) -> FloatArray:
    """Return Var(E(theta | pattern) | summed score)."""
    table = form.recursion.build_table(class_count, by_sum=True)
    nodes, log_prior = form.pattern_context.quadrature
    masses = table.compute_probabilities(nodes) @ np.exp(log_prior)
    means = EAP.estimate(table, form.pattern_context).value
    totals = np.bincount(table.scores, masses)
    deviations = means - (np.bincount(table.scores, masses * means) / totals)[table.scores]
    return np.bincount(table.scores, masses * deviations**2) / totals


@limit_blas_threads()
def compute_local_reliability(
    test: Test, *, population: PopulationLike | None = None
) -> ResultTables:
    """Return the tables of `scoregauge.local_reliability`."""
    population = resolve_population(test, population)
    scoring = ScoringContext.from_population(test, population)
    form = PreparedFixedForm(DesignContext(scoring, test, population))
    summed, context = form.summed_table, form.summed_context
    nodes, log_prior = context.quadrature
    probability = summed.compute_probabilities(nodes) @ np.exp(log_prior)
    mode, mean = SUM_MAP.estimate(summed, context), SUM_EAP.estimate(summed, context)
    between_variances: FloatArray = np.zeros(len(probability))
    coarse_variances = between_variances
    if not test.sum_is_sufficient:
        coarse_variances, between_variances = (
            _compute_variance_of_means(form, count) for count in _CLASS_COUNTS
        )
    by_score = pd.DataFrame(
        {
            "score": summed.scores,
            "probability": probability,
            "map": mode.value,
            "map_sd": mode.se,
            "eap": mean.value,
            "eap_sd": mean.se,
            "variance": mean.se**2,
            "between_patterns": between_variances,
            "within_patterns": mean.se**2 - between_variances,
            "numerical_error": 1.6 * np.abs(between_variances - coarse_variances),
        }
    )
    error_variances = probability @ by_score[["within_patterns", "variance"]].to_numpy()
    reliability = {
        "scored_by": ["pattern", "sum"],
        "reliability": 1 - error_variances / population.sd**2,
    }
    return ResultTables({"reliability": pd.DataFrame(reliability), "by_score": by_score}, [])
