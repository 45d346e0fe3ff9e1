"""The result of `accuracy`."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from scoregauge.analysis import accuracy as _accuracy
from scoregauge.api.result import Plot, Result
from scoregauge.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from scoregauge.reporting.page import ReportFigure, Section
    from scoregauge.reporting.reported_score import ReportedScore


class Accuracy(Result, _accuracy.Accuracy):
    __doc__ = _accuracy.Accuracy.__doc__

    command = "accuracy"
    title = "Score accuracy"
    table_captions: ClassVar = {
        "paths": "Each path's share of the examinees, and its length.",
        "misrouting": "Misrouting: how often the path taken is not the most informative one at the "
        "examinee's true ability, the share of that path's information that is realized on "
        "average, and the RMSE of both groups of examinees.",
        "administration": "Test length and item exposure. Overlap is the expected share of items "
        "that two examinees have in common. A used item is seen by at least 0.1% of examinees.",
        "path_conversion": "From the raw score on each path to θ.",
        "booklets": "Accuracy in each booklet.",
    }
    """The tables of test designs, which the report shows in its section "Test design"."""
    plots: ClassVar = {
        "csem": Plot(
            "scoregauge.reporting.accuracy_figures:plot_csem",
            "Conditional standard error of measurement: the SD of the score among examinees of "
            "equal ability.",
        ),
        "precision": Plot(
            "scoregauge.reporting.reported_figures:plot_precision",
            "Error of the reported score. CSEM is its SD among examinees with one true score. RMSE "
            "adds their bias, which dominates near a floor or a ceiling.",
        ),
        "bias": Plot(
            "scoregauge.reporting.accuracy_figures:plot_bias",
            "Conditional bias: the mean score among examinees of equal ability, minus the true "
            "value.",
        ),
        "information": Plot(
            "scoregauge.reporting.accuracy_figures:plot_information",
            "Fisher information about θ, by what is scored.",
            table="information",
        ),
        "distribution": Plot(
            "scoregauge.reporting.accuracy_figures:plot_distribution",
            "The summed score's distribution in the population.",
            table="distribution",
        ),
        "paths": Plot(
            "scoregauge.reporting.design_figures:plot_paths",
            "The probability of each path through the modules.",
            table="paths",
        ),
        "test_length": Plot(
            "scoregauge.reporting.design_figures:plot_test_length",
            "Test length, in the population and by ability.",
            table="test_length",
        ),
        "exposure": Plot(
            "scoregauge.reporting.design_figures:plot_exposure",
            "Item exposure in the population, and test overlap by ability.",
            table="exposure",
        ),
    }

    def select_reported_score(self, reported_score: str | None) -> Self:
        """Return this result with another score at the head of its report.

        Parameters
        ----------
        reported_score : str or None
            The estimator that examinees receive, on the scale if there is one. None selects a
            scale score (the EAP's, if there are several), or else the first estimator.

        Returns
        -------
        Accuracy

        Examples
        --------
        >>> result = sg.accuracy(sg.example_test(), estimators="sum,sum_eap")
        >>> result.select_reported_score("sum_eap").save("report")
        """
        if "setting" not in vars(self):
            raise InputError("A loaded result keeps its `reported_score`. Run the analysis again.")
        result = copy.copy(self)
        vars(result)["metadata"] = self._build_metadata(reported_score)
        return result

    def _build_metadata(self, reported_score: str | None = None) -> dict[str, Any]:
        from scoregauge.reporting.accuracy_description import (
            describe_accuracy,
            select_reported_score,
        )

        return describe_accuracy(self, select_reported_score(self, reported_score))

    def _recover_metadata(self) -> dict[str, Any]:
        from scoregauge.reporting.legacy_description import describe_legacy_tables

        return describe_legacy_tables(self.tables)

    def _list_saved_tables(self) -> dict[str, pd.DataFrame]:
        if "items_as_read" in self.tables:  # the result was loaded
            return self.tables
        return self.tables | {"items_as_read": self.setting.test.table()}

    def _get_reported_score(self) -> ReportedScore:
        from scoregauge.reporting.reported_score import ReportedScore

        return ReportedScore(
            self._list_saved_tables(), self.metadata, self.metadata.get("level_names")
        )

    def _build_sections(self, figures: Mapping[str, ReportFigure]) -> list[Section]:
        from scoregauge.reporting.accuracy_report import build_accuracy_sections

        score = self._get_reported_score()
        return build_accuracy_sections(score, self.notes, figures, self.table_captions)
