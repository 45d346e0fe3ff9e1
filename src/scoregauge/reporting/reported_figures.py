"""Figures of a reported score, on its own scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scoregauge.core.errors import InputError
from scoregauge.reporting.reported_score import RELIABILITY_THRESHOLD, ReportedScore
from scoregauge.reporting.style import AxesLike, add_legend_below, create_subplots, get_line_style

_MAX_LABELLED_CUT_COUNT = 8
_MAX_LABEL_LENGTH = 24


def plot_precision(result: Any, ax: AxesLike) -> Figure:
    """Plot the CSEM and RMSE of an accuracy result's reported score."""
    score = ReportedScore(result.tables, result.metadata, result.metadata.get("level_names"))
    if score.select_rows("reliability").empty:
        raise InputError(
            f"This plot shows the reported score; `estimators` must have {score.name}."
        )
    figure, (axes,) = create_subplots(ax=ax, fixed_layout=True)
    _draw_precision(axes, score.build_precision_panel())
    add_legend_below(figure, [axes], 3)
    return figure


def plot_form(panels: Mapping[str, Any], ax: AxesLike) -> Figure:
    """Plot the panels "precision" and "distribution" of a chapter's form, side by side."""
    figure, axes = create_subplots(2, ax=ax, fixed_layout=True)
    _draw_precision(axes[0], panels["precision"])
    _draw_distribution(axes[1], panels["distribution"])
    add_legend_below(figure, axes, 5)
    return figure


def _draw_precision(axes: Axes, panel: Mapping[str, Any]) -> None:
    axes.plot(panel["x"], panel["csem"], label="CSEM", **get_line_style(0))
    axes.plot(panel["x"], panel["rmse"], label="RMSE", **get_line_style(1))
    axes.margins(x=0)
    x_limits = axes.get_xlim()
    for low, high in panel["reliable_ranges"]:
        label = f"reliability > {RELIABILITY_THRESHOLD:.2f}"
        axes.axvspan(low, high, color="#009E73", alpha=0.12, linewidth=0, label=label)
    # Far past a floor, the RMSE would flatten the CSEM.
    y_limits = (0, min(1.25 * np.nanmax(panel["rmse"]), 3 * np.nanmax(panel["csem"])) or 1)
    axes.set(xlim=x_limits, ylim=y_limits, xlabel=panel["x_label"], ylabel=panel["y_label"])
    _draw_cuts(axes, panel["cuts"])


def _draw_distribution(axes: Axes, panel: Mapping[str, Any]) -> None:
    values = panel["x"]
    if "observed" in panel:
        width = 0.85 * np.quantile(np.diff(values), 0.1) if len(values) > 1 else 1
        axes.bar(values, panel["observed"], width, color="0.72", label="observed")
    line_style = get_line_style(3, linestyle="-", linewidth=0.9, marker="o", markersize=2)
    axes.plot(values, panel["expected"], label="expected", **line_style)
    y_limits = (0, 1.25 * axes.get_ylim()[1])
    axes.set(xlabel=panel["x_label"], ylabel="Percent of examinees", ylim=y_limits)
    _draw_cuts(axes, panel["cuts"])


def _draw_cuts(axes: Axes, cuts: list[tuple[float, str]]) -> None:
    """Draw a labelled line at each (position, label) that is within the axis limits."""
    low, high = axes.get_xlim()
    for position, label in cuts:
        if not low <= position <= high:
            continue
        axes.axvline(position, color="0.45", linewidth=0.8, zorder=1)
        if len(cuts) > _MAX_LABELLED_CUT_COUNT:
            continue
        text = "".join(filter(str.isprintable, label))
        if len(text) > _MAX_LABEL_LENGTH:
            text = f"{text[: _MAX_LABEL_LENGTH - 7]}…{text[-6:]}"
        axes.annotate(
            text,
            (position, 1),
            (2, 0),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            rotation=90,
            verticalalignment="top",
            fontsize=7.5,
            color="0.25",
        )
