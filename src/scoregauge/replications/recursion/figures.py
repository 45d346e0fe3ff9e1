"""Moses & Kim's (2025) Figures 1 to 4, and their method beside what examinees get."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from scoregauge.replications.recursion import published_values as published
from scoregauge.replications.recursion.values import build_table3_cells, get_model_curves
from scoregauge.replications.selection import uses_stand_ins
from scoregauge.reporting.layout import CaptionedFigure, add_stand_in_note
from scoregauge.reporting.style import THETA, add_legend_below, create_subplots, get_line_style
from scoregauge.study.results import StudyResults

_SCORES = ("weighted", "sum")
_ABILITIES = ("mle", "tcc", "eap", "sum_eap")
_METHOD_LABELS = {
    "replicated": "Paper's method",
    "actual": "Actual, by recursion",
    "simulated": "Simulated, ± 2 SE",
}


def build_figures(results: StudyResults) -> dict[str, CaptionedFigure]:
    bias_rows = {"Bias (points)": _SCORES, "Bias (θ units)": _ABILITIES}
    figures = {
        "figure1": (
            "The 3PL MLE's bias and CSEM from information, by eqs. 5 and 4",
            _plot_asymptotic_curves(results),
        ),
        "figure2": (
            "Conditional biases of scores and of abilities, by the paper's method",
            _plot_by_model(results, "conditional_bias", bias_rows),
        ),
        "figure3": (
            "CSEMs of the scores, by the paper's method",
            _plot_by_model(results, "csem", {"CSEM (points)": _SCORES}),
        ),
        "figure4": (
            "CSEMs of the abilities, by the paper's method",
            _plot_by_model(results, "csem", {"CSEM (θ units)": _ABILITIES}),
        ),
    }
    has_stand_ins = uses_stand_ins(results, items=list(published.SECOND_DATASET))
    captioned_figures = {
        name: add_stand_in_note(
            f"{caption} (Moses & Kim's Figure {number}). Medians over the 25-item forms.",
            figure,
            has_stand_ins,
        )
        for number, (name, (caption, figure)) in enumerate(figures.items(), start=1)
    }
    captioned_figures["paper_actual_simulated"] = (
        "The first dataset's 3PL pattern scores: the paper's method, the actual value and the "
        "simulation.",
        _plot_methods(build_table3_cells(results)),
    )
    return captioned_figures


def _plot_asymptotic_curves(results: StudyResults) -> Figure:
    figure, panels = create_subplots(2)
    titles = {"lord_bias": "(a) Bias", "information_csem": "(b) CSEM"}
    for panel, (index, title) in zip(panels, titles.items(), strict=True):
        curves = get_model_curves(results, index)["3pl"]
        if curves.empty:
            continue
        panel.plot(curves.median(), label="Median", **get_line_style(0))
        for quantile in 0.1, 0.9:
            style = get_line_style(0, linestyle=":", linewidth=1)
            panel.plot(curves.quantile(quantile), label="10th and 90th percentiles", **style)
        panel.set(xlabel=THETA, ylabel="θ units", title=title)
    add_legend_below(figure, panels)
    return figure


def _plot_by_model(results: StudyResults, index: str, rows: dict[str, tuple[str, ...]]) -> Figure:
    """Plot one column of panels for each model. `rows` maps an axis label to its estimators."""
    figure, panels = create_subplots(
        3, len(rows), height=2.8 if len(rows) == 1 else 2.2, sharey="row"
    )
    for row, (axis_label, estimators) in enumerate(rows.items()):
        row_panels = panels[3 * row : 3 * row + 3]
        for estimator in estimators:
            style = get_line_style(published.ESTIMATORS.index(estimator))
            curves_by_model = get_model_curves(results, index, estimator)
            for panel, (model, curves) in zip(row_panels, curves_by_model.items(), strict=True):
                panel.plot(curves.median(), label=published.ESTIMATOR_LABELS[estimator], **style)
                panel.set_title(published.MODEL_LABELS[model] if row == 0 else "")
        row_panels[0].set_ylabel(axis_label)
        if index == "csem":
            row_panels[0].set_ylim(bottom=0)
        elif estimators == _SCORES:
            row_panels[0].set_ylim(-0.1, 0.1)  # automatic limits would magnify rounding error
    for panel in panels[-3:]:
        panel.set_xlabel(THETA)
    add_legend_below(figure, panels, 3 if len(rows) > 1 else 4)
    return figure


def _plot_methods(table3: pd.DataFrame) -> Figure:
    figure, panels = create_subplots(3, sharey=True)
    has_ability_error = table3["manipulation"].isin(list(published.ABILITY_ERRORS))
    cells = table3[(table3["model"] == "3pl") & ~has_ability_error]
    for panel, estimator in zip(panels, published.PATTERN_ESTIMATORS, strict=True):
        rows = cells[cells["estimator"] == estimator]
        positions = np.arange(len(rows))
        for index, (column, label) in enumerate(_METHOD_LABELS.items()):
            style = get_line_style(index, markers=True, linestyle="")
            panel.plot(positions + 0.2 * (index - 1), rows[column], label=label, **style)
        lower, upper = (rows["simulated"] + sign * 2 * rows["simulated_se"] for sign in (-1, 1))
        panel.vlines(positions + 0.2, lower, upper, color=get_line_style(2)["color"], linewidth=1)
        labels = rows["manipulation"].replace(published.MANIPULATION_LABELS)
        panel.set_xticks(positions, labels, rotation=35, ha="right")
        panel.set(title=published.ESTIMATOR_LABELS[estimator], xlabel="Manipulation")
    panels[0].set_ylabel("Reliability")
    add_legend_below(figure, panels)
    return figure
