"""The figures of a user's own study: those that its config asks for, or one for each factor."""

import math
import re

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.reporting.layout import CaptionedFigure, add_stand_in_note
from scoregauge.reporting.style import THETA, add_legend_below, create_subplots, get_line_style
from scoregauge.study.config.schema import FigureSection
from scoregauge.study.reporting.comparisons import (
    compare_levels,
    format_levels,
    select_main_cells,
    select_matched_cells,
)
from scoregauge.study.results import StudyResults

_MAX_TICK_COUNT = 12
_MAX_MARKER_COUNT = 15
_MAX_PANEL_COUNT = 24
_PANEL_COLUMN_COUNT = 3


def _format_name(name: str) -> str:
    return {"at": THETA, "rmse": "RMSE", "csem": "CSEM"}.get(
        name, name.replace("_", " ").capitalize()
    )


def _plot_line(panel: Axes, x: np.ndarray, rows: pd.DataFrame, label: str, number: int) -> None:
    style = get_line_style(number, markers=len(x) < _MAX_MARKER_COUNT)
    panel.plot(x, rows["y"], label=label or None, **style)
    margins = 2 * rows["mc_se"]
    panel.vlines(x, rows["y"] - margins, rows["y"] + margins, color=style["color"], linewidth=0.7)


def _plot_panels(points: pd.DataFrame, x_name: str, y_name: str | None) -> Figure:
    """Plot the columns `x`, `y` and `mc_se`, by `panel` and `line`. A text `x` is categorical.

    Without `y_name`, each panel is an outcome of its own.
    """
    panel_names = points["panel"].unique()[:_MAX_PANEL_COUNT]
    column_count = min(len(panel_names), _PANEL_COLUMN_COUNT)
    row_count = math.ceil(len(panel_names) / column_count)
    height = 3.2 if row_count == 1 else 2.5
    figure, panels = create_subplots(column_count, row_count, height=height, sharey=bool(y_name))
    line_names, levels = list(points["line"].unique()), pd.Index(points["x"].unique())
    is_categorical = not pd.api.types.is_numeric_dtype(levels)
    for number, (panel, name) in enumerate(zip(panels, panel_names, strict=False)):
        for label, rows in points[points["panel"] == name].groupby("line", sort=False):
            rows = rows.assign(x=levels.get_indexer(rows["x"])) if is_categorical else rows
            rows = rows.sort_values("x")
            _plot_line(panel, rows["x"].to_numpy(dtype=float), rows, label, line_names.index(label))
        if is_categorical:
            ticks = np.unique(np.linspace(0, len(levels) - 1, _MAX_TICK_COUNT).round().astype(int))
            panel.set_xticks(ticks, levels[ticks], rotation=30, ha="right")
            panel.set_xlim(-0.4, len(levels) - 0.6)
        panel.set(xlabel=_format_name(x_name), title=name if y_name else "")
        if not y_name or number % column_count == 0:
            panel.set_ylabel(_format_name(y_name or name))
    for panel in panels[len(panel_names) :]:
        panel.remove()
    if any(line_names):
        add_legend_below(figure, panels[: len(panel_names)], 4)
    return figure


def build_figures(results: StudyResults) -> dict[str, CaptionedFigure]:
    """Return the default figures, unless the config lists its own."""
    if results.config.get("figures"):
        return {}
    cells, figures = select_main_cells(results), dict[str, CaptionedFigure]()
    comparisons = {"estimator": cells.assign(level="all")}
    if results.factors and len(cells):
        comparisons = {
            name: compare_levels(cells, name, results.factors) for name in results.factors
        }
    for factor, table in comparisons.items():
        if len(table):
            names = {"level": "x", "mean": "y", "index": "panel", "estimator": "line"}
            figure = _plot_panels(table[[*names, "mc_se"]].rename(columns=names), factor, None)
            caption = f"By {factor}: means over matched conditions, ± 2 Monte Carlo SEs."
            name = "by_" + re.sub(r"[^A-Za-z0-9_-]", "_", factor)[:60]
            name += f"_{len(figures)}" * (name.lower() in map(str.lower, figures))
            figures[name] = add_stand_in_note(caption, figure, results.has_stand_ins)
    if (results.cells["index"] == "csem").any():
        figures["csem"] = _build_figure(results, FigureSection(outcome="csem", x="at"))
    return figures


def build_requested_figures(results: StudyResults) -> dict[str, CaptionedFigure]:
    sections = [FigureSection(**keys) for keys in results.config.get("figures", ())]
    return {
        section.name or f"figure_{number}": _build_figure(results, section)
        for number, section in enumerate(sections, start=1)
    }


def _select_cells(results: StudyResults, section: FigureSection) -> pd.DataFrame:
    cells = results.summary[results.summary["method"] == "recursion"]
    if section.outcome not in (indices := cells["index"].unique()):
        message = format_unknown_value_message("outcome", section.outcome, indices)
        raise InputError(f"figures: {message}")
    cells = cells[cells["index"] == section.outcome]
    for name, levels in section.where.items():
        texts = [f"{level:g}" if isinstance(level, int | float) else level for level in levels]
        is_unset = cells[name].isna() & (None in levels)
        cells = cells[cells[name].isin(levels) | cells[name].astype(str).isin(texts) | is_unset]
    if cells.empty:
        raise InputError(f"figures: no {section.outcome} has the levels {section.where}.")
    return cells


def _build_figure(results: StudyResults, section: FigureSection) -> CaptionedFigure:
    """Plot `section`. Factors that it does not show are averaged, and estimators never are."""
    cells = _select_cells(results, section)
    plotted_names = list(filter(None, [section.x, section.lines, section.panels]))
    line_names = list(filter(None, [section.lines]))
    if "estimator" not in plotted_names and cells["estimator"].nunique() > 1:
        line_names.append("estimator")
    hidden_names = [n for n in results.factors if n not in (*plotted_names, "design")]
    hidden_names = [name for name in hidden_names if cells[name].nunique(dropna=False) > 1]
    points = pd.DataFrame(
        {
            "panel": "",
            "line": format_levels(cells[line_names]).apply(", ".join, axis=1) if line_names else "",
            "x": cells[section.x],
            "y": cells[section.statistic],
            "mc_se": cells["mc_se"] if section.statistic == "mean" else np.nan,
        }
    )
    if section.panels:
        levels = format_levels(cells[[section.panels]])[section.panels]
        points["panel"] = f"{_format_name(section.panels)}: " + levels
    if not pd.api.types.is_numeric_dtype(points["x"]) or points["x"].isna().any():
        points["x"] = format_levels(points[["x"]])["x"]
    if hidden_names:
        positions = cells[hidden_names].assign(
            point=points.groupby(["panel", "line", "x"]).ngroup()
        )
        matched = select_matched_cells(positions, "point", hidden_names)
        points = points.loc[matched.index] if len(matched) else points
    points = points.groupby(["panel", "line", "x"], sort=False).mean().reset_index()
    figure = _plot_panels(points, section.x, section.outcome)
    if section.y_limits:
        figure.axes[0].set_ylim(section.y_limits)
    caption = f"{_format_name(section.outcome)}: the {section.statistic} over replications"
    caption += ", ± 2 Monte Carlo SEs" * (section.statistic == "mean")
    caption += f", averaged over {', '.join(hidden_names)}" * bool(hidden_names)
    caption += f", by {' and '.join(line_names)}" * bool(line_names)
    return add_stand_in_note(f"{caption}.", figure, results.has_stand_ins)
