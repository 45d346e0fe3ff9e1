"""Figures that compare the estimators of an accuracy result."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scoregauge.reporting.reported_score import SCALE_UNIT, THETA_UNIT, ReportedScore
from scoregauge.reporting.style import (
    THETA,
    AxesLike,
    add_legend_below,
    create_subplots,
    get_line_style,
)

if TYPE_CHECKING:
    from scoregauge.api.accuracy_result import Accuracy


def plot_csem(result: Accuracy, ax: AxesLike) -> Figure:
    """Plot each score's CSEM, with one panel for each unit."""
    return _plot_conditional_index(result, "csem", "CSEM", _group_scores_by_unit(result), ax)


def plot_bias(result: Accuracy, ax: AxesLike) -> Figure:
    """Plot the bias of the scores on theta and on the scale. Sums are unbiased."""
    groups = _group_scores_by_unit(result)
    biased_groups = {unit: groups[unit] for unit in (THETA_UNIT, SCALE_UNIT) if unit in groups}
    return _plot_conditional_index(result, "bias", "Bias", biased_groups or groups, ax)


def plot_information(result: Accuracy, ax: AxesLike) -> Figure:
    figure, (axes,) = create_subplots(ax=ax, fixed_layout=True)
    table = result.information
    curves = {"information": "whole pattern", "score_information": "summed score"}
    for index, (column, label) in enumerate(curves.items()):
        if column in table and table[column].notna().any():
            axes.plot(table["theta"], table[column], label=label, **get_line_style(index))
    axes.set(xlabel=THETA, ylabel="Information", ylim=(0, None))
    _draw_cuts(axes, result.metadata["cut_thetas"])
    add_legend_below(figure, [axes])
    return figure


def plot_distribution(result: Accuracy, ax: AxesLike) -> Figure:
    figure, (axes,) = create_subplots(ax=ax, fixed_layout=True)
    scores, probabilities = result.distribution["score"], result.distribution["probability"]
    edges = np.append(scores, scores.iloc[-1] + 1) - 0.5
    axes.stairs(probabilities, edges, fill=True, color=get_line_style(0)["color"], alpha=0.6)
    axes.set(xlabel="Summed score", ylabel="Proportion of examinees")
    axes.locator_params(axis="x", integer=True)
    cut_scores = scores.iloc[0] + np.ceil(np.array(result.metadata["cut_scores"]) - 1e-6)
    reported_score = ReportedScore(result.tables, result.metadata)
    if reported_score.name in set(result.reliability["estimator"]):
        cut_scores = reported_score.find_lowest_raw_scores() or cut_scores
    _draw_cuts(axes, [score - 0.5 for score in cut_scores])
    add_legend_below(figure, [axes])
    return figure


def _group_scores_by_unit(result: Accuracy) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {THETA_UNIT: []}
    for name in result.reliability["estimator"]:
        groups.setdefault(result.metadata["scores"][name]["unit"], []).append(name)
    return {unit: names for unit, names in groups.items() if names}


def _plot_conditional_index(
    result: Accuracy, index_name: str, title: str, groups: dict[str, list[str]], ax: AxesLike
) -> Figure:
    figure, panels = create_subplots(len(groups), ax=ax, fixed_layout=True)
    scores = result.metadata["scores"]
    estimators = list(dict.fromkeys(score["estimator"] for score in scores.values()))
    rows_by_score = dict(iter(result.conditional.groupby("estimator")))
    for axes, (unit, names) in zip(panels, groups.items(), strict=True):
        for name in names:
            rows, estimator = rows_by_score[name], scores[name]["estimator"]
            line_style = get_line_style(estimators.index(estimator))
            # Rounding keeps an unbiased score's rounding errors from filling the axis.
            axes.plot(rows["theta"], rows[index_name].round(9), label=estimator, **line_style)
        axes.set(xlabel=THETA, ylabel=f"{title} ({unit})")
        if index_name == "csem":
            axes.set_ylim(bottom=0)
        _draw_cuts(axes, result.metadata["cut_thetas"])
    add_legend_below(figure, panels, 5 if len(panels) > 1 else 4)
    return figure


def _draw_cuts(axes: Axes, positions: list[float]) -> None:
    low, high = axes.get_xlim()
    for position in positions:
        if low <= position <= high:
            axes.axvline(position, color="0.45", linewidth=0.8, label="cut")
