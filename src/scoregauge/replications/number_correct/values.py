"""The `number_correct` study's results for one test."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from scoregauge.replications.number_correct import published_values as published
from scoregauge.replications.selection import (
    ITEM_SET,
    get_curves,
    get_values,
    has_conditions,
    uses_stand_ins,
)
from scoregauge.study.results import StudyResults

UNRESTRICTED_TCC = "TCC without fix-ups"
SCORE_LEVELS: dict[str, dict[str, Any]] = {
    "": {"estimator": "", "prior": "narrow"},
    published.NUMBER_CORRECT: {"estimator": "sum", "prior": "narrow"},
    published.TCC: {"estimator": "tcc_fit", "prior": "narrow"},
    UNRESTRICTED_TCC: {"estimator": "tcc_fit_unrestricted", "prior": "narrow"},
    published.NARROW_EAP: {"estimator": "sum_eap", "prior": "narrow"},
    published.WIDE_EAP: {"estimator": "sum_eap", "prior": "wide"},
}
"""The factor levels of each score. An index of the test itself has no score."""


@dataclass(frozen=True)
class ItemSetResults:
    """The results of the conditions at `levels`, with a row for each set of item parameters."""

    results: StudyResults
    levels: dict[str, Any]

    @classmethod
    def from_plotted_draw(
        cls, results: StudyResults, test: published.PublishedTest
    ) -> "ItemSetResults":
        """Return the one item set that the figures show."""
        return cls(results, {"design": "curves", "items": test.name})

    @classmethod
    def from_all_stand_ins(
        cls, results: StudyResults, test: published.PublishedTest
    ) -> "ItemSetResults":
        """Return the varied stand-ins, or the plotted item set if the config has none."""
        if has_conditions(results, design=test.design):
            return cls(results, {"design": test.design})
        return cls.from_plotted_draw(results, test)

    @property
    def has_stand_ins(self) -> bool:
        return uses_stand_ins(self.results, **self.levels)

    def get_values(self, index: str, score: str = "") -> pd.Series:
        return get_values(self.results, ITEM_SET, index=index, **self.levels, **SCORE_LEVELS[score])

    def get_curves(self, index: str, score: str = "") -> pd.DataFrame:
        return get_curves(self.results, ITEM_SET, index=index, **self.levels, **SCORE_LEVELS[score])

    def get_fitted_curve(self) -> dict[str, float]:
        """Return the parameters of the 3PL curve that is fitted to the characteristic curve."""
        names = "slope", "location", "floor", "r_squared"
        return {name: self.get_values(name, published.TCC).median() for name in names}
