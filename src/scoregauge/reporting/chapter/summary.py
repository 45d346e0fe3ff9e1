"""What the chapter says about one form, before it is arranged into tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from scoregauge.reporting.reported_score import ReportedScore


@dataclass(frozen=True)
class FormSummary:
    """The results for one form.

    Attributes
    ----------
    observed
        `n`, `observed_mean` and `observed_sd` of the reported score; empty without responses.
    distribution
        One row for each score or interval: `score`, `percent` and any `observed_percent`.
    subgroups, strands, strand_correlations
        The form's rows of the chapter's tables of those names.
    skipped_subgroups
        The reason why each subgroup without estimates has none.
    methods
        The sentences that the methods section adds for this form.
    """

    score: ReportedScore
    observed: Mapping[str, Any]
    distribution: pd.DataFrame
    subgroups: pd.DataFrame
    skipped_subgroups: Mapping[str, str]
    strands: pd.DataFrame
    strand_correlations: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)

    def build_figure_panels(self) -> dict[str, Any]:
        """Return, as JSON values, what `reported_figures.plot_form` draws."""
        proportions = self.distribution.filter(["score", "percent", "observed_percent"])
        proportions = proportions.groupby("score").sum()  # raw scores may share a scale score
        noun = self.score.properties["noun"]
        panel = {
            "x": proportions.index.tolist(),
            "expected": proportions["percent"].tolist(),
            "cuts": [(cut, f"{cut:.4g}") for cut, _ in self.score.label_cuts()],
            "x_label": noun if noun == "θ" else noun.capitalize(),
        }
        if "observed_percent" in proportions:
            panel["observed"] = proportions["observed_percent"].tolist()
        return {"precision": self.score.build_precision_panel(), "distribution": panel}


@dataclass(frozen=True)
class CompositeSummary:
    """The tables of `sg.composite`, with the configured weights by form and level names."""

    tables: Mapping[str, pd.DataFrame]
    weights: Mapping[str, float]
    level_names: list[str]
    notes: list[str]
    methods: str
