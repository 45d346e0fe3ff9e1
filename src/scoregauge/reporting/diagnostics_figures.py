"""The plots of `diagnose`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scoregauge.diagnostics.flags import MIN_RMSD
from scoregauge.reporting.style import (
    THETA,
    AxesLike,
    add_legend_below,
    create_subplots,
    get_line_style,
)

if TYPE_CHECKING:
    from scoregauge.api.diagnostics import Diagnosis

MAX_PANEL_COUNT = 12
_PANEL_COLUMN_COUNT = 4
_MAX_LABEL_LENGTH = 22
_MAX_LABEL_COUNT = 8
_MAX_POINT_COUNT = 5000
_MIN_BIN_SIZE = 5


def _shorten_label(label: object) -> str:
    text = str(label)
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"


def plot_worst_curves(result: Diagnosis, ax: AxesLike = None) -> Figure:
    """Plot the flagged items, followed by those with the largest RMSD."""
    ranked = result.item_fit.dropna(subset="rmsd").sort_values(["flagged", "rmsd"], ascending=False)
    panel_count = 1 if isinstance(ax, Axes) else MAX_PANEL_COUNT
    return plot_curves(result, ranked["item"].head(panel_count).tolist(), ax)


def plot_curves(result: Diagnosis, items: list[str], ax: AxesLike = None) -> Figure:
    """Plot the observed and the expected mean score of each of `items` against theta."""
    column_count = len(items) if ax is not None else min(len(items), _PANEL_COLUMN_COUNT)
    row_count = math.ceil(len(items) / column_count)
    height = 1.7 if column_count > 2 else 2.8
    figure, panels = create_subplots(column_count, row_count, height=height, ax=ax)
    item_fit = result.item_fit.set_index("item")
    for index, (panel, item) in enumerate(zip(panels, items, strict=False)):
        bins = result.curves[result.curves["item"] == item]
        bins = bins[bins["examinees"] >= min(_MIN_BIN_SIZE, bins["examinees"].max())]
        theta, expected, margin = bins["theta"], bins["expected"], 2 * bins["se"]
        panel.fill_between(theta, expected - margin, expected + margin, color="0.88", linewidth=0)
        panel.plot(theta, expected, label="Expected, ± 2 SE", color="0.25", linewidth=1.1)
        style = get_line_style(int(item_fit.at[item, "flagged"]), markers=True, linestyle="")
        label = "Observed, flagged" if item_fit.at[item, "flagged"] else "Observed"
        panel.plot(theta, bins["observed"], label=label, **style)
        max_score = max(1, np.ceil(np.max([*bins["observed"], *expected, 0]) - 1e-9))
        panel.set(title=_shorten_label(item), ylim=(-0.04 * max_score, 1.04 * max_score))
        panel.locator_params(nbins=4)
        if index % column_count == 0:
            panel.set_ylabel("Mean score")
        if index + column_count >= len(items):
            panel.set_xlabel(THETA)
    for panel in panels[len(items) :]:
        panel.remove()
    add_legend_below(figure, panels[: len(items)])
    return figure


def _plot_points(panel: Axes, x: pd.Series, y: pd.Series, labels: pd.Series) -> None:
    """Plot `y` against `x`. `labels` holds the flagged rows, of which the highest are named."""
    unflagged = y.drop(labels.index).nlargest(_MAX_POINT_COUNT).index
    for index, (rows, label) in enumerate([(unflagged, "Not flagged"), (labels.index, "Flagged")]):
        if len(rows):
            style = get_line_style(index, markers=True, linestyle="", markersize=3.5, alpha=0.8)
            panel.plot(x[rows], y[rows], label=label, **style)
    for row in y[labels.index].nlargest(_MAX_LABEL_COUNT).index:
        label, point = _shorten_label(labels[row]), (x[row], y[row])
        panel.annotate(label, point, xytext=(4, 3), textcoords="offset points", fontsize=8)
    panel.margins(0.1)


def plot_item_overview(result: Diagnosis, ax: AxesLike = None) -> Figure:
    """Plot each item's RMSD against its item-total correlation."""
    figure, (panel,) = create_subplots(ax=ax)
    table = result.item_fit
    panel.axhline(MIN_RMSD, color="0.6", linewidth=0.8, label="Smallest flagged RMSD")
    labels = table.loc[table["flagged"], "item"]
    _plot_points(panel, table["item_total_correlation"], table["rmsd"], labels)
    panel.set(xlabel="Item-total correlation", ylabel="RMSD of the item curve", ylim=(0, None))
    add_legend_below(figure, [panel])
    return figure


def plot_q3(result: Diagnosis, ax: AxesLike = None) -> Figure:
    """Plot each pair's Q3 against its value under local independence."""
    figure, (panel,) = create_subplots(ax=ax)
    table = result.local_dependence
    limits = table["expected_q3"].min(), table["expected_q3"].max()
    flagged = table[table["flagged"]]
    labels = flagged["item_1"].astype(str) + ", " + flagged["item_2"].astype(str)
    _plot_points(panel, table["expected_q3"], table["q3"], labels)
    panel.plot(limits, limits, color="0.25", linewidth=1.1, label="Independence")
    panel.set(xlabel="Q3 expected under local independence", ylabel="Observed Q3")
    add_legend_below(figure, [panel])
    return figure


def plot_person_fit(result: Diagnosis, ax: AxesLike = None) -> Figure:
    """Plot the distribution of lz."""
    figure, (panel,) = create_subplots(height=2.4, ax=ax)
    lz = result.person_fit["lz"].dropna().clip(-8, 4)
    counts, edges = np.histogram(lz, bins=48, range=(-8, 4))
    panel.stairs(counts, edges, fill=True, color=get_line_style(0)["color"])
    panel.set(xlabel="lz (low values are unexpected patterns)", ylabel="Examinees")
    return figure
