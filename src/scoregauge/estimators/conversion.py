"""The table from summed score to theta."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoregauge.core.frames import build_frame, repeat_labels
from scoregauge.core.types import FloatArray
from scoregauge.estimators.base import Estimate, Estimator
from scoregauge.estimators.context import ScoringContext
from scoregauge.score_tables.summed import SummedScoreTable


def select_conversion_estimators(estimators: Sequence[Estimator]) -> list[Estimator]:
    """Return the estimators that map a summed score to theta."""
    return [each for each in estimators if each.statistic == "sum" and each.is_on_theta]


def build_conversion_table(
    context: ScoringContext,
    table: SummedScoreTable,
    estimators: Sequence[Estimator],
    probabilities: FloatArray,
) -> pd.DataFrame:
    """Return each estimator's theta and standard error by summed score, with `probabilities`."""
    estimates: list[Estimate] = [estimator.estimate(table, context) for estimator in estimators]
    values = np.reshape(estimates, (-1, 2, len(probabilities)))
    names = [estimator.name for estimator in estimators]
    columns = {
        "score": np.tile(table.scores, len(names)),
        "estimator": repeat_labels(names, len(table.scores)),
        "theta": values[:, 0].ravel(),
        "se": values[:, 1].ravel(),
        "probability": np.tile(probabilities, len(names)),
    }
    return build_frame(columns)
