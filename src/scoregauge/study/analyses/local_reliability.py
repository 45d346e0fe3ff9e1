"""`analysis: local_reliability`."""

from collections.abc import Iterator

import scoregauge as sg
from scoregauge.study.analyses.base import (
    CALIBRATION_FACTORS,
    SECONDS_PER_RESPONSE,
    Row,
    StudyAnalysis,
    iterate_table_rows,
)
from scoregauge.study.analyses.calibration import estimate_scoring_test
from scoregauge.study.replication import Replication
from scoregauge.study.settings import ConditionSettings


class LocalReliabilityAnalysis(StudyAnalysis):
    """The posterior variance at each summed score, and its two parts."""

    name = "local_reliability"
    options = CALIBRATION_FACTORS | {"curves", "tolerance"}
    main_indices = ("reliability",)

    def estimate_seconds(self, settings: ConditionSettings, item_count: int) -> float:
        return 0.02 + item_count * (0.008 + (settings.calibration_size or 0) * SECONDS_PER_RESPONSE)

    def run(self, replication: Replication) -> Iterator[Row]:
        is_calibrated = replication.settings.calibration_size
        test = estimate_scoring_test(replication) if is_calibrated else replication.test
        result = sg.local_reliability(test, population=replication.population)
        reliability = result.reliability.rename(columns={"scored_by": "estimator"})
        yield from iterate_table_rows(reliability, ["reliability"])
        indices = result.by_score.columns.drop(["score", "numerical_error"])
        yield from iterate_table_rows(result.by_score, indices, "score")
