"""The claims of Glas (2019) on local reliability, each as a statistic with limits."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from scoregauge.replications.findings import Finding
from scoregauge.replications.glas.local_reliability.values import (
    CLOSE_SLOPES,
    TABLE_NUMBERS,
    get_score_table,
)
from scoregauge.replications.selection import get_summary_value
from scoregauge.study.results import StudyResults


def list_findings(results: StudyResults, quoted_values: pd.DataFrame) -> Iterator[Finding]:
    for row in quoted_values.dropna(subset="published").itertuples():
        # The printed value comes from one calibrated sample, and is rounded.
        gap = np.maximum(abs(row.published - row.calibrated) - 0.5 * 10**-row.digits, 0)
        yield Finding(
            f"Table {row.table}: {row.quantity} is {row.published:.{row.digits}f}.",
            "gap from our mean beyond rounding, in SDs over samples",
            gap / row.sd,
            at_most=2,
            remark=f"our mean is {row.calibrated:.4f}",
        )

    close, spread = (get_score_table(results, items, "generating") for items in TABLE_NUMBERS)
    gaps = (close[["map", "map_sd"]] - close[["eap", "eap_sd"]].to_numpy()).abs()
    claim = "MAP and EAP estimates, and their SDs, are very similar."
    yield Finding(claim, "largest gap over scores", gaps.max(axis=None), at_most=0.1)
    yield Finding(
        "Var(E(θ|y)|s) is small beside E(Var(θ|y)|s).",
        "largest ratio over scores",
        (close["between_patterns"] / close["within_patterns"]).max(),
        at_most=0.1,
    )
    pattern, summed = (
        get_summary_value(results, design="generating", items=CLOSE_SLOPES, estimator=estimator)
        for estimator in ("pattern", "sum")
    )
    claim = "With close slopes, summing loses a negligible amount of reliability."
    yield Finding(claim, "loss", pattern - summed, at_most=0.01)
    ratios, statistic = spread.mean() / close.mean(), "ratio of means over scores"
    claim = "Spread slopes clearly raise Var(E(θ|y)|s)."
    yield Finding(claim, statistic, ratios["between_patterns"], at_least=2)
    claim = "They change E(Var(θ|y)|s) less."
    yield Finding(claim, statistic, ratios["within_patterns"], at_least=0.8, at_most=1.25)
    yield Finding("They raise the SDs a little.", statistic, ratios["eap_sd"], 1, 1.2)
