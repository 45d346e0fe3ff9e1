"""`analysis: accuracy`, the default: reliability, bias and classification by recursion."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import scoregauge as sg
from scoregauge.analysis.marginal_indices import RELIABILITIES
from scoregauge.core.errors import InputError, format_list
from scoregauge.estimators.registry import ESTIMATORS
from scoregauge.indices.moments import ConditionalMoments
from scoregauge.indices.reliability import compute_marginal_indices
from scoregauge.model.population import Normal
from scoregauge.model.test import Test
from scoregauge.scales.metric import resolve_metric
from scoregauge.study.analyses.base import (
    CALIBRATION_FACTORS,
    SECONDS_PER_RESPONSE,
    ReplicationError,
    Row,
    StudyAnalysis,
    iterate_table_rows,
)
from scoregauge.study.analyses.calibration import estimate_scoring_test
from scoregauge.study.analyses.monte_carlo import simulate_reliabilities
from scoregauge.study.analyses.scoring_options import (
    build_scale,
    build_true_test,
    get_estimators,
    get_test_design,
)
from scoregauge.study.manipulations import (
    PER_EXAMINEE,
    build_normal_quadrature,
    compute_theta_error_sd,
    parse_manipulation,
)
from scoregauge.study.replication import Replication
from scoregauge.study.settings import ConditionSettings

_OTHER_MARGINAL_INDICES = ("sem", "rmse", "bias", "mean", "share_at_bounds")
_SECONDS_PER_PATTERN_ITEM = 0.006


class AccuracyAnalysis(StudyAnalysis):
    """The marginal indices of `accuracy`, and with `curves` the conditional ones."""

    name = "accuracy"
    options = CALIBRATION_FACTORS | {
        *("scoring_manipulation", "prior", "bounds", "cuts", "score_cuts", "scale", "scale_cuts"),
        *("test_design", "estimators", "monte_carlo", "tolerance", "curves"),
    }
    main_indices = ("parallel_forms", "squared_correlation", "accuracy")

    def estimate_seconds(self, settings: ConditionSettings, item_count: int) -> float:
        names = settings.estimators or ESTIMATORS
        built_in = [ESTIMATORS[name] for name in names if name in ESTIMATORS]
        has_patterns = settings.test_design or any(e.statistic == "pattern" for e in built_in)
        examinee_count = (settings.calibration_size or 0) + (settings.monte_carlo or 0)
        seconds_per_item = examinee_count * SECONDS_PER_RESPONSE
        seconds_per_item += (
            bool(has_patterns) * _SECONDS_PER_PATTERN_ITEM * 0.001 / settings.tolerance
        )
        return 0.02 + item_count * seconds_per_item

    def validate_condition(self, replication: Replication) -> None:
        settings = replication.settings
        if any(c.is_theta_error for c in parse_manipulation(settings.scoring_manipulation)):
            raise InputError(
                "an error in theta changes responses, so it is no scoring_manipulation."
            )
        if any(c.is_theta_error for c in settings.true_changes) and settings.calibration_size:
            raise InputError("an error in theta needs known items, without a calibration_size.")
        has_details = settings.cuts or settings.score_cuts or settings.curves or settings.scale
        if compute_theta_error_sd(settings.true_changes, PER_EXAMINEE) and has_details:
            raise InputError(
                "an error in theta for each examinee gives reliabilities only: no cuts, scale or "
                "curves."
            )
        if settings.scale_cuts and not settings.scale:
            raise InputError("scale_cuts needs a scale.")
        test = replication.scoring_test
        replication.test.validate_parameters()
        resolve_metric(test, replication.population, settings.prior, settings.bounds)
        if cuts := [cut for cut in settings.score_cuts or () if not 0 < cut <= test.max_score]:
            raise InputError(
                f"score_cuts must be in (0, {test.max_score}], the summed-score range; got "
                f"{format_list(cuts)}."
            )
        if design := get_test_design(replication):
            sg.simulate(test, 1, population=replication.population, design=design, rng=0)

    def run(self, replication: Replication) -> Iterable[Row]:
        settings, test = replication.settings, estimate_scoring_test(replication)
        try:
            if error_sd := compute_theta_error_sd(settings.true_changes, PER_EXAMINEE):
                return list(_iterate_rows_with_ability_error(replication, test, error_sd))
            return list(_iterate_rows(replication, test))
        except MemoryError:
            raise
        except Exception as error:
            is_sampling_failure = settings.calibration_size and isinstance(error, InputError)
            if is_sampling_failure or settings.user_references:
                raise ReplicationError(f"{type(error).__name__}: {error}") from error
            raise

    def simulate(self, replication: Replication) -> Iterable[Row]:
        return simulate_reliabilities(replication)


def _compute_accuracy(replication: Replication, test: Test, **options: Any) -> sg.Accuracy:
    settings, true_test = replication.settings, build_true_test(replication)
    return sg.accuracy(
        test,
        estimators=settings.estimators and get_estimators(replication),
        population=replication.population,
        prior=settings.prior,
        bounds=settings.bounds,
        cuts=settings.cuts or (),
        score_cuts=settings.score_cuts or (),
        scale=build_scale(settings.scale),
        scale_cuts=settings.scale_cuts or (),
        true_items=None if true_test is test else true_test,
        design=get_test_design(replication),
        tolerance=settings.tolerance,
        **options,
    )


def _iterate_rows(replication: Replication, test: Test) -> Iterator[Row]:
    curves = replication.settings.curves
    result = _compute_accuracy(
        replication, test, theta=np.linspace(*curves).round(10) if curves else ()
    )
    errors = dict(
        zip(result.reliability["estimator"], result.reliability["numerical_error"], strict=True)
    )
    for row in iterate_table_rows(result.reliability, RELIABILITIES):
        yield row._replace(error=errors[row.estimator])
    yield from iterate_table_rows(result.reliability, _OTHER_MARGINAL_INDICES)
    yield from iterate_table_rows(result.classification, result.classification.columns[1:])
    yield from (Row(name, "undefined", 1.0) for name in result.left_out)
    yield from _iterate_item_moments(test)
    if "test_length" in result.tables:
        lengths = result.tables["test_length"]
        yield Row("", "mean_test_length", lengths["length"] @ lengths["probability"])
    if not curves:
        return
    names = {name: f"conditional_{name}" for name in ("mean", "bias", "rmse")}
    conditional = result.conditional.rename(columns=names)
    yield from iterate_table_rows(conditional, conditional.columns[2:], "theta")
    yield from iterate_table_rows(result.information, result.information.columns[1:], "theta")
    conversion = result.conversion.rename(columns={"theta": "conversion"})
    yield from iterate_table_rows(conversion, ["conversion"], "score")
    for estimator in get_estimators(replication):
        if estimator.name not in result.left_out and not replication.settings.test_design:
            for table in estimator.build_result_tables(result.setting.context).values():
                numbers = table.select_dtypes("number").head(1)
                yield from iterate_table_rows(numbers, numbers.columns, estimator=estimator.name)


def _iterate_item_moments(test: Test) -> Iterator[Row]:
    yield Row("", "items", len(test))
    yield Row("", "points", test.max_score)
    slopes = test.slopes / test.scaling
    for name, values in (
        ("a", slopes),
        ("b", test.difficulties),
        ("c", test.get_parameter("c", 0.0)),
    ):
        if np.isfinite(values).any():
            yield Row("", f"{name}_mean", float(np.nanmean(values)))
            yield Row("", f"{name}_sd", float(np.nanstd(values)))


def _iterate_rows_with_ability_error(
    replication: Replication, test: Test, error_sd: float
) -> Iterator[Row]:
    """Each administration is answered at theta plus an error, which mixes conditional moments."""
    population = replication.population
    theta, weights = population.build_quadrature(error_sd / 2)
    step = min(error_sd / 2, 0.6 / replication.test.max_effective_slope)
    margin = build_normal_quadrature(error_sd, step)[0][-1]
    effective_theta = np.arange(theta[0] - margin, theta[-1] + margin + step, step)
    mixing = np.exp(-0.5 * ((effective_theta[:, None] - theta) / error_sd) ** 2)
    mixing /= mixing.sum(axis=0)
    # The subgroup makes the recursion accurate over the range of the effective theta.
    subgroups = {"effective": Normal(population.mean, math.hypot(population.sd, error_sd))}
    result = _compute_accuracy(replication, test, theta=effective_theta, subgroups=subgroups)
    errors = result.reliability.set_index("estimator")["numerical_error"]
    for name, curve in result.conditional.groupby("estimator", sort=False):
        mean = curve["mean"].to_numpy() @ mixing
        variance = (curve["mean"] ** 2 + curve["csem"] ** 2).to_numpy() @ mixing - mean**2
        moments = ConditionalMoments(mean, variance, 0 * mean, np.empty(0))
        indices = compute_marginal_indices(moments, theta, theta, weights)
        yield from (Row(name, index, indices[index], error=errors[name]) for index in RELIABILITIES)
