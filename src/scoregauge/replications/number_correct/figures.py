"""The number-correct paper's Figures 1 to 10, and its appendix's plots of the fitted curves."""

import pandas as pd
from matplotlib.figure import Figure

from scoregauge.replications.number_correct.estimators import FittedCurve
from scoregauge.replications.number_correct.published_values import ESTIMATES, TCC, TESTS
from scoregauge.replications.number_correct.values import ItemSetResults
from scoregauge.reporting.layout import CaptionedFigure, add_stand_in_note
from scoregauge.reporting.style import THETA, add_legend_below, create_subplots, get_line_style
from scoregauge.study.results import StudyResults

_IDENTITY_LABEL = "No bias"
_FIGURES = {
    "score_information": ("information in the number-correct score", "Information, I(X, θ)"),
    "conditional_reliability": ("conditional reliability", "Conditional reliability, I / (1 + I)"),
    "conditional_mean": ("expected estimates", "Expected estimate"),
    "csem": ("conditional standard errors", "CSEM (θ units)"),
    "conversion": ("the inverted characteristic curve", "TCC estimate of θ"),
}
"""The subject and the y label of each index's figure."""
_FIGURE_NUMBERS = {"ELA-10": (1, 2, 3, 4, 9), "Math-10": (5, 6, 7, 8, 10)}


def build_figures(results: StudyResults) -> dict[str, CaptionedFigure]:
    numbered_figures, appendix = {}, {}
    for test_number, test in enumerate(TESTS, start=1):
        item_set = ItemSetResults.from_plotted_draw(results, test)
        if item_set.get_curves("csem", TCC).empty:
            continue
        for number, index in zip(_FIGURE_NUMBERS[test.name], _FIGURES, strict=True):
            subject, y_label = _FIGURES[index]
            x_label = "Number-correct score" if index == "conversion" else THETA
            figure = _plot_lines(_get_lines(item_set, index), test.name, x_label, y_label)
            caption = f"{test.name}: {subject} (the paper's Figure {number})."
            numbered_figures[number] = add_stand_in_note(caption, figure, item_set.has_stand_ins)
        appendix[f"appendix{test_number}"] = add_stand_in_note(
            f"{test.name}: the fit to the characteristic curve (the paper's appendix).",
            _plot_fitted_curve(item_set, test.name),
            item_set.has_stand_ins,
        )
    return {f"figure{n}": numbered_figures[n] for n in sorted(numbered_figures)} | appendix


def _get_lines(item_set: ItemSetResults, index: str) -> dict[str, pd.Series]:
    scores = {"conditional_mean": ESTIMATES, "csem": ESTIMATES, "conversion": (TCC,)}
    lines = {score: item_set.get_curves(index, score).median() for score in scores.get(index, [""])}
    if index == "conditional_mean":
        lines[_IDENTITY_LABEL] = lines[TCC].index.to_series()
    return lines


def _plot_lines(lines: dict[str, pd.Series], title: str, x_label: str, y_label: str) -> Figure:
    figure, (panel,) = create_subplots()
    for index, (label, line) in enumerate(lines.items()):
        is_identity = label == _IDENTITY_LABEL
        style = {"color": "0.6", "linewidth": 0.8} if is_identity else get_line_style(index)
        panel.plot(line, label=label, **style)
    panel.set(title=title, xlabel=x_label, ylabel=y_label)
    if len(lines) > 1:
        add_legend_below(figure, [panel])
    return figure


def _plot_fitted_curve(item_set: ItemSetResults, test_name: str) -> Figure:
    curve = FittedCurve(**item_set.get_fitted_curve())
    proportions = (
        item_set.get_curves("true_score").median() / item_set.get_values("points").median()
    )
    lines = {
        "Characteristic curve": proportions,
        "Fitted 3PL curve": pd.Series(curve(proportions.index.to_numpy()), proportions.index),
    }
    title = (
        f"{test_name}: α = {curve.slope:.3f}, β = {curve.location:.3f}, γ = {curve.floor:.3f}, "
        f"R² = {curve.r_squared:.5f}"
    )
    return _plot_lines(lines, title, THETA, "Proportion correct")
