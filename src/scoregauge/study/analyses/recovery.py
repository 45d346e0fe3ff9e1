"""`analysis: recovery`: how well calibration recovers the generating item parameters."""

import re
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError
from scoregauge.study.analyses.base import (
    CALIBRATION_FACTORS,
    SECONDS_PER_RESPONSE,
    Row,
    StudyAnalysis,
)
from scoregauge.study.analyses.calibration import (
    calibrate_sample,
    compute_scale_constants,
    count_failures,
)
from scoregauge.study.replication import Replication
from scoregauge.study.settings import ConditionSettings

ITEM_INDICES = ("item_true", "item_error", "item_covered")
"""The rows of one item's parameter. Their `at` is the item's number in its source."""
_INTERVAL_Z = NormalDist().inv_cdf(0.975)
_NEUTRAL_ASYMPTOTES = {"c": 0.0, "u": 1.0}


class RecoveryAnalysis(StudyAnalysis):
    """The bias, RMSE and coverage of 95% Wald intervals, over the items of each replication."""

    name = "recovery"
    options = CALIBRATION_FACTORS
    main_indices = ("bias", "rmse", "coverage")

    def estimate_seconds(self, settings: ConditionSettings, item_count: int) -> float:
        return 0.03 + 2 * item_count * (settings.calibration_size or 0) * SECONDS_PER_RESPONSE

    def validate_condition(self, replication: Replication) -> None:
        if not replication.settings.calibration_size:
            raise InputError("a recovery analysis needs a calibration_size.")
        super().validate_condition(replication)

    def run(self, replication: Replication) -> Iterator[Row]:
        cells = _compare_parameters(replication)
        for parameter, group in cells.groupby("parameter", sort=False):
            yield Row(parameter, "bias", group["item_error"].mean())
            yield Row(parameter, "rmse", np.sqrt((group["item_error"] ** 2).mean()))
            yield Row(parameter, "coverage", group["item_covered"].mean())
        for index in ITEM_INDICES:
            for column, value, number in cells[["column", index, "number"]].itertuples(index=False):
                yield Row(column, index, value, number)


def _compare_parameters(replication: Replication) -> pd.DataFrame:
    """Return one row for each estimated parameter, on the generating scale and D."""
    true_test = replication.test
    with count_failures():
        calibration = calibrate_sample(replication, true_test)
        calibration.validate_convergence()
        estimates = calibration.items
    slope, intercept = compute_scale_constants(calibration, replication)
    # A dichotomous item's b is its first step, whichever model is fitted to it.
    truth = true_test.table().assign(b=true_test.difficulties[:, 0])
    truth["b1"] = truth["b"]
    numbers = pd.Index(replication.pool.names).get_indexer(true_test.names) + 1.0

    tables = []
    for column in (name for name in estimates if f"{name}_se" in estimates):
        parameter = re.sub(r"\d+$", "", column)
        factor, offset = 1.0, 0.0
        if parameter == "b":
            factor, offset = slope, intercept
        elif parameter in ("a", "a_specific"):
            factor = estimates["D"] / truth["D"] / (slope if parameter == "a" else 1)
        true_values = truth.get(column, pd.Series(np.nan, truth.index))
        true_values = true_values.fillna(_NEUTRAL_ASYMPTOTES.get(parameter, np.nan))
        errors = factor * estimates[column] + offset - true_values
        standard_errors = factor * estimates[f"{column}_se"]
        is_covered = (errors.abs() <= _INTERVAL_Z * standard_errors).astype(float)
        table = pd.DataFrame(
            {
                "parameter": parameter,
                "column": column,
                "number": numbers,
                "item_true": true_values,
                "item_error": errors,
                "item_covered": is_covered.where(standard_errors.notna()),
            }
        )
        is_fixed_slope = [
            model.slope.fixed and column == "a" for model in calibration.test.item_models
        ]
        tables.append(table[errors.notna() & ~np.array(is_fixed_slope)])
    return pd.concat(tables, ignore_index=True)
