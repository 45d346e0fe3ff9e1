"""Figures of linking and equating."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scoregauge.equating.equate import METHODS
from scoregauge.reporting.style import AxesLike, add_legend_below, create_subplots, get_line_style


def plot_anchor_drift(result: Any, ax: AxesLike) -> Figure:
    figure, (scatter_axes, drift_axes) = create_subplots(2, ax=ax)
    names, is_flagged = result.drift["item"].to_numpy(), result.drift["flagged"].to_numpy()
    source, target = (
        np.ma.masked_invalid(test.select_by_name(names).difficulties).mean(axis=1).filled(np.nan)
        for test in (result.forms.source, result.forms.target)
    )
    rmsd = result.drift["rmsd"].to_numpy()
    scatter_axes.axline((np.nanmean(target),) * 2, slope=1, color="0.6", linewidth=0.8)
    for index, (label, is_shown) in enumerate([("stable", ~is_flagged), ("flagged", is_flagged)]):
        if is_shown.any():
            line_style = get_line_style(index, markers=True, linestyle="none")
            scatter_axes.plot(target[is_shown], source[is_shown], label=label, **line_style)
            drift_axes.plot(target[is_shown], rmsd[is_shown], **line_style)
    for index in np.flatnonzero(is_flagged).tolist():
        position = target[index], rmsd[index]
        drift_axes.annotate(names[index], position, xytext=(5, 0), textcoords="offset points")
    scatter_axes.set(xlabel="Target difficulty", ylabel="Rescaled source difficulty")
    drift_axes.set(xlabel="Target difficulty", ylabel="RMSD", ylim=(0, max(0.05, 1.1 * rmsd.max())))
    add_legend_below(figure, [scatter_axes])
    return figure


def plot_anchor_curves(result: Any, ax: AxesLike) -> Figure:
    figure, (axes,) = create_subplots(ax=ax)
    forms = result.forms
    source, target = (
        test.select_by_name(forms.anchor_names) for test in (forms.source, forms.target)
    )
    margin = 3 / np.abs(target.slopes).mean()
    low, high = np.nanpercentile(target.difficulties, [5, 95])
    theta = np.linspace(low - margin, high + margin, 161)
    for index, (label, test) in enumerate([("target", target), ("rescaled source", source)]):
        axes.plot(theta, test.compute_true_score(theta), label=label, **get_line_style(index))
    axes.set(xlabel="Ability, θ, on the target's scale", ylabel="Expected score on the anchors")
    add_legend_below(figure, [axes])
    return figure


def plot_conversions(result: Any, ax: AxesLike) -> Figure:
    tables = {name: result.tables[name] for name in METHODS if name in result.tables}
    has_errors = "se" in tables["observed_score"]
    figure, panels = create_subplots(1 + has_errors, ax=ax)
    for index, (name, table) in enumerate(tables.items()):
        line_style = get_line_style(index, label=name.replace("_", " "))
        panels[0].plot(table["score"], table["equivalent"] - table["score"], **line_style)
        if has_errors:
            panels[1].plot(table["score"], table["se"], **line_style)
            panels[1].set(xlabel="Source score", ylabel="Standard error")
    panels[0].set(xlabel="Source score", ylabel="Target equivalent minus source score")
    add_legend_below(figure, panels[:1])
    return figure
