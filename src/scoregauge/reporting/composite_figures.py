"""The figure of a composite."""

from typing import Any

from matplotlib.figure import Figure

from scoregauge.reporting.style import AxesLike, add_legend_below, create_subplots, get_line_style


def plot_composite_csem(result: Any, ax: AxesLike) -> Figure:
    figure, (axes,) = create_subplots(ax=ax)
    table = result.conditional
    for index, column in enumerate(["csem", "rmse"]):
        line_style = get_line_style(index, label=column.upper())
        axes.plot(table["true_composite"], table[column], **line_style)
    for cut in result.classification_by_cut.get("threshold", ()):
        axes.axvline(cut, color="0.6", linewidth=0.8)
    axes.set(xlabel="True composite", ylabel="Error of the total", ylim=(0, None))
    add_legend_below(figure, [axes])
    return figure
