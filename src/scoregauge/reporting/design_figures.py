"""Figures of multistage and adaptive tests."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scoregauge.core.tables import ResultTables
from scoregauge.reporting.style import (
    THETA,
    AxesLike,
    add_legend_below,
    create_subplots,
    get_line_style,
)

MAX_LABELLED_PATH_COUNT = 12


def plot_paths(result: ResultTables, ax: AxesLike) -> Figure:
    figure, (axes,) = create_subplots(ax=ax, fixed_layout=True)
    frequent_paths = set(result.paths.nlargest(MAX_LABELLED_PATH_COUNT, "probability")["path"])
    labelled_count = 0
    for path, rows in result.conditional_paths.groupby("path", sort=False):
        style: dict[str, Any] = {"color": "0.75", "linewidth": 0.6}
        if path in frequent_paths:
            style = get_line_style(labelled_count, label=path)
            labelled_count += 1
        axes.plot(rows["theta"], rows["probability"], **style)
    axes.set(xlabel=THETA, ylabel="Probability of the path", ylim=(0, 1.02))
    add_legend_below(figure, [axes])
    return figure


def plot_test_length(result: ResultTables, ax: AxesLike) -> Figure:
    figure, (left, right) = create_subplots(2, ax=ax, fixed_layout=True)
    lengths, by_theta = result.test_length, result.conditional_administration
    left.bar(lengths["length"], lengths["probability"], color=get_line_style(0)["color"])
    left.set(xlabel="Items administered", ylabel="Share of examinees")
    left.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    right.plot(by_theta["theta"], by_theta["mean_length"], **get_line_style(0))
    right.set(xlabel=THETA, ylabel="Mean test length", ylim=(0, 1.05 * lengths["length"].max()))
    return figure


def plot_exposure(result: ResultTables, ax: AxesLike) -> Figure:
    figure, (left, right) = create_subplots(2, ax=ax, fixed_layout=True)
    rates = np.sort(result.exposure["probability"].to_numpy())[::-1]
    left.stairs(rates, np.arange(len(rates) + 1) + 0.5, fill=True, color=get_line_style(0)["color"])
    left.set(xlabel="Items, by decreasing exposure", ylabel="Exposure rate", ylim=(0, 1.02))
    by_theta = result.conditional_administration
    for index, (column, label) in enumerate(
        [("overlap", "overlap of two tests"), ("max_exposure", "largest exposure rate")]
    ):
        right.plot(by_theta["theta"], by_theta[column], **get_line_style(index + 1, label=label))
    right.set(xlabel=THETA, ylabel="Among examinees of equal ability", ylim=(0, 1.02))
    add_legend_below(figure, [right])
    return figure
