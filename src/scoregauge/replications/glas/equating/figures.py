"""Glas's (2019) equating designs, and the equating errors against the strength of the link."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from scoregauge.replications.glas.equating.values import build_error_table
from scoregauge.replications.selection import uses_stand_ins
from scoregauge.reporting.layout import CaptionedFigure, add_stand_in_note
from scoregauge.reporting.style import add_legend_below, create_subplots, get_line_style
from scoregauge.study.results import StudyResults

# For each group, the blocks of items that it answers.
_DESIGNS = {
    "(a) One group": [{0: "A", 1: "B"}],
    "(b) Common items": [{0: "A1", 1: "A2"}, {1: "B2", 2: "B3"}],
    "(c) Common students": [{0: "A1", 1: "A2"}, {1: "C2", 2: "C3"}, {2: "B3", 3: "B4"}],
}
# The analytic column, the empirical column and the title of each panel.
_PANELS = (
    ("eq11_12_median", "eq11_12_sd", "Mean difficulties (11.12)"),
    ("eq11_14", "eq11_14_sd", "Group means (11.14)"),
    ("eq11_16", None, "Cut scores (11.16)"),
    ("linking", "linking_sd", "The linking part of 11.16"),
)
# The factor on the x axis, its label, and the label of a line with the factors that it shows.
_LINK_VIEWS = {
    "common_items": ("anchor", "Common items", "{} items", ["test_length"]),
    "common_examinees": (
        "linking_size",
        "Linking students",
        "{} items, {} linking",
        ["test_length", "anchor"],
    ),
}


def build_figures(results: StudyResults) -> dict[str, CaptionedFigure]:
    caption = (
        "Designs for test equating (Glas's Figure 11.1), drawn from the chapter's text, which "
        "does not describe its fourth design."
    )
    figures = {"figure11_1": (caption, _plot_designs())}
    for link, (x_factor, x_label, line_format, line_factors) in _LINK_VIEWS.items():
        if len(errors := build_error_table(results, link)):
            figures[link] = add_stand_in_note(
                f"Equating errors against the number of {x_label.lower()}. Filled points are "
                "analytic, and open ones the SD over replications. Where several conditions share "
                "a point, it is their median.",
                _plot_errors(errors, x_factor, x_label, line_format, line_factors),
                uses_stand_ins(results, design=link),
            )
    return figures


def _plot_designs() -> Figure:
    figure, panels = create_subplots(3, height=1.6)
    for panel, (title, groups) in zip(panels, _DESIGNS.items(), strict=True):
        for row, blocks in enumerate(groups):
            for column, label in blocks.items():
                panel.add_patch(Rectangle((column, row), 1, 1, facecolor="0.88", edgecolor="0.2"))
                panel.text(column + 0.5, row + 0.5, label, ha="center", va="center")
        panel.set(title=title, xlabel="Items", ylabel="Students", xticks=[], yticks=[])
        panel.set(xlim=(-0.1, 4.1), ylim=(3.1, -0.1))
    return figure


def _plot_errors(
    errors: pd.DataFrame, x_factor: str, x_label: str, line_format: str, line_factors: list[str]
) -> Figure:
    figure, panels = create_subplots(2, 2, height=2.4)
    ticks = sorted(errors[x_factor].unique())
    for panel, (analytic, empirical, title) in zip(panels, _PANELS, strict=True):
        for index, (levels, rows) in enumerate(errors.groupby(line_factors)):
            medians = rows.groupby(x_factor).median(numeric_only=True)
            x, style = medians.index.to_numpy(dtype=float), get_line_style(index, markers=True)
            panel.plot(x, medians[analytic], label=line_format.format(*levels), **style)
            if empirical:
                style |= {"linestyle": "", "markerfacecolor": "none", "markersize": 7}
                panel.plot(x, medians[empirical], **style)
        panel.set(title=title, xlabel=x_label, ylabel="Error", xscale="log", ylim=(0, None))
        panel.set_xticks(ticks, map(str, ticks))
        panel.minorticks_off()
    add_legend_below(figure, panels, 3)
    return figure
