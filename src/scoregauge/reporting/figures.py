"""Figures of a calibration and of local reliability."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scoregauge.core.tables import ResultTables
from scoregauge.reporting.style import (
    THETA,
    AxesLike,
    add_legend_below,
    create_subplots,
    get_line_style,
)


def plot_item_curves(result: Any, ax: AxesLike) -> Figure:
    test = result.test
    mean, sd = (test.population.mean, test.population.sd) if test.population else (0, 1)
    theta = mean + sd * np.linspace(-4, 4, 161)
    figure, (left, right) = create_subplots(2, ax=ax)
    left.plot(
        theta,
        (test.compute_item_means(theta) / test.max_points[:, None]).T,
        color="0.3",
        linewidth=0.6,
    )
    left.set(xlabel=THETA, ylabel="Expected proportion of the item's points")
    right.plot(theta, test.compute_information(theta), **get_line_style(0))
    right.set(xlabel=THETA, ylabel="Test information", ylim=(0, None))
    return figure


def plot_score_variances(result: ResultTables, ax: AxesLike) -> Figure:
    figure, (axes,) = create_subplots(ax=ax, fixed_layout=True)
    table = result.by_score
    for k, name in enumerate(["variance", "within_patterns", "between_patterns"]):
        axes.plot(table["score"], table[name], label=name.replace("_", " "), **get_line_style(k))
    axes.set(xlabel="Summed score", ylabel="Posterior variance of θ", ylim=(0, None))
    add_legend_below(figure, [axes])
    return figure
