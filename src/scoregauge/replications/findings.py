"""A paper's claim as one statistic with limits, and the verdict that follows from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.reporting.layout import CaptionedTable

MIN_REPRODUCED_PROPORTION = 0.8
"""On stand-ins, a claim must hold in this proportion of the item sets, or fail in it to differ."""


@dataclass(frozen=True)
class Finding:
    """The claim holds where `statistic` lies within the limits.

    The displayed criterion is built from the same limits as the verdict. `values` has one value
    for each set of item parameters; NaN means that the study lacks the conditions. `remark` adds
    our own numbers, or says why there are none.
    """

    claim: str
    statistic: str = ""
    values: ArrayLike = ()
    at_least: float = -np.inf
    at_most: float = np.inf
    remark: str = ""
    uses_stand_ins: bool = False

    @cached_property
    def observed_values(self) -> FloatArray:
        values = np.ravel(np.asarray(self.values, dtype=float))
        return values[~np.isnan(values)]

    @property
    def holds(self) -> BoolArray:
        return (self.observed_values >= self.at_least) & (self.observed_values <= self.at_most)

    @property
    def verdict(self) -> str:
        if not len(self.observed_values):
            return "can't be checked"
        if self.holds.mean() >= MIN_REPRODUCED_PROPORTION:
            return "reproduced on stand-ins" if self.uses_stand_ins else "reproduced"
        values = self.observed_values
        surrounds_limits = values.min() < self.at_least and values.max() > self.at_most
        if (~self.holds).mean() >= MIN_REPRODUCED_PROPORTION and not surrounds_limits:
            return "differs"
        return "depends on stand-ins"

    def describe_criterion(self) -> str:
        if not self.statistic:
            return ""
        if self.at_least == self.at_most:
            return f"{self.statistic} is {self.at_most:g}"
        if self.at_least == -np.inf:
            return f"{self.statistic} ≤ {self.at_most:g}"
        if self.at_most == np.inf:
            return f"{self.statistic} ≥ {self.at_least:g}"
        return f"{self.statistic} is {self.at_least:g} to {self.at_most:g}"

    def describe_result(self) -> str:
        values = self.observed_values
        if not len(values):
            return self.remark if not self.statistic else "the study lacks these conditions"
        text = _format_number(float(np.median(values)))
        if len(values) > 1:
            text += f" ({_format_number(values.min())} to {_format_number(values.max())})"
            text += f"; holds in {self.holds.sum():,} of {len(values):,}"
        elif self.uses_stand_ins:
            text += ", on stand-ins"
        return f"{text}; {self.remark}" if self.remark else text

    def to_row(self) -> dict[str, Any]:
        values = self.observed_values
        return {
            "finding": self.claim,
            "criterion": self.describe_criterion(),
            "ours": self.describe_result(),
            "verdict": self.verdict,
            "value": np.median(values) if len(values) else np.nan,
            "item_sets": len(values),
            "holds_in": int(self.holds.sum()),
            "stand_in": self.uses_stand_ins,
        }


def _format_number(value: float) -> str:
    """Return about three significant digits, with at most four decimal places."""
    if value == round(value):
        return f"{value:z.0f}"
    return f"{value:z.{2 if abs(value) >= 1 else 3 if abs(value) >= 0.01 else 4}f}"


def compute_end_ratios(curves: pd.DataFrame) -> pd.DataFrame:
    """Return each row's value at both ends of theta, over its maximum on that side of 0.

    A ratio of 1 means that the curve is still rising at that end.
    """
    if curves.empty:
        return curves
    lower, upper = curves.loc[:, :0], curves.loc[:, 0:]
    ratios = [lower.iloc[:, 0] / lower.max(axis=1), upper.iloc[:, -1] / upper.max(axis=1)]
    return pd.concat(ratios, axis=1)


def build_findings_table(findings: Iterable[Finding]) -> CaptionedTable:
    """Return the table of verdicts, each beside its criterion."""
    table = pd.DataFrame([finding.to_row() for finding in findings])
    display = table[["finding", "criterion", "ours", "verdict"]]
    note = "The criteria are ours, set from the paper's wording."
    if table["stand_in"].any():
        note += (
            " Over several sets of stand-in items, we give the median, the range and the number "
            "of sets in which the criterion holds. A claim is reproduced if it holds in "
            f"{MIN_REPRODUCED_PROPORTION:.0%} of them, and differs if it fails in as many, all on "
            "one side."
        )
    headings = ["The paper's claim", "Criterion", "Our result", "Verdict"]
    return CaptionedTable(
        "The paper's claims, with computed verdicts.",
        table,
        display.set_axis(headings, axis=1),
        note,
    )
