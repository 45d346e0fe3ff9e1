"""One style for every figure: colorblind-safe, with dashes and markers for grayscale."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scoregauge.core.errors import InputError

# Okabe & Ito's palette, without its yellow, which is faint on white.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 1.2)))
_MARKERS = "osD^vPX"
_RC_PARAMETERS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "text.parse_math": False,  # users' labels may hold dollar signs
}
THETA = "Ability, θ"
FIGURE_DPI = 200
_AUTOMATIC_LABEL_PREFIXES = ("_child", "_nolegend_", "_container")

# The margins of a fixed layout, in inches.
_LEFT_MARGIN, _RIGHT_MARGIN, _TOP_MARGIN, _BOTTOM_MARGIN = 0.72, 0.12, 0.1, 0.48
_LEGEND_ROW_HEIGHT, _LEGEND_PADDING = 0.19, 0.1

AxesLike = Axes | Sequence[Axes] | None


class OwnedFigure(Figure):
    """A figure that this package created, and whose layout it may therefore change."""


def get_line_style(index: int, *, markers: bool = False, **overrides: Any) -> dict[str, Any]:
    """Return the keywords of `Axes.plot` for a figure's line number `index`."""
    style = {"color": _COLORS[index % len(_COLORS)], "linestyle": _DASHES[index % len(_DASHES)]}
    return style | ({"marker": _MARKERS[index % len(_MARKERS)]} if markers else {}) | overrides


@contextmanager
def apply_style() -> Iterator[None]:
    with matplotlib.rc_context(_RC_PARAMETERS):
        yield


def create_subplots(
    columns: int = 1,
    rows: int = 1,
    *,
    height: float = 3.0,
    ax: AxesLike = None,
    fixed_layout: bool = False,
    **sharing: Any,
) -> tuple[Figure, list[Axes]]:
    """Return a new figure and its panels, or the caller's `ax` and the figure that holds it.

    `fixed_layout` halves the drawing time, for one row of panels with numeric ticks and no titles.
    """
    if ax is not None:
        panels = [ax] if isinstance(ax, Axes) else list(np.ravel(np.array(ax, dtype=object)))
        if len(panels) != columns * rows or not all(isinstance(panel, Axes) for panel in panels):
            raise InputError(
                f"`ax` must be {columns * rows} matplotlib Axes, one for each panel of this plot; "
                f"got {len(panels)} objects. Pass that many, or select fewer `estimators`."
            )
        return cast(Figure, panels[0].get_figure()), panels
    width, total_height = 5.2 if columns == 1 else 7.4, height * rows + 0.3
    figure = OwnedFigure((width, total_height), layout=None if fixed_layout else "constrained")
    if fixed_layout:
        figure.subplots_adjust(
            left=_LEFT_MARGIN / width,
            right=1 - _RIGHT_MARGIN / width,
            top=1 - _TOP_MARGIN / total_height,
            bottom=_BOTTOM_MARGIN / total_height,
            wspace=_LEFT_MARGIN / ((width - _RIGHT_MARGIN) / columns - _LEFT_MARGIN),
        )
    return figure, list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)


def add_legend_below(figure: Figure, axes: Sequence[Axes], columns: int = 4) -> None:
    """Add one legend for the labelled artists of all `axes`."""
    artists: list[Any] = [
        artist for panel in axes for artist in (*panel.lines, *panel.patches, *panel.containers)
    ]
    handles = {
        label: artist
        for artist in artists
        if (label := str(artist.get_label())) and not label.startswith(_AUTOMATIC_LABEL_PREFIXES)
    }
    if not handles:
        return
    column_count = min(columns, len(handles))
    if not isinstance(figure, OwnedFigure):
        axes[0].legend(handles.values(), handles)
    elif figure.get_layout_engine() is None:
        legend_height = _LEGEND_ROW_HEIGHT * math.ceil(len(handles) / column_count)
        bottom_margin = _BOTTOM_MARGIN + _LEGEND_PADDING + legend_height
        figure.subplots_adjust(bottom=bottom_margin / figure.get_figheight())
        figure.legend(handles.values(), handles, loc="lower center", ncols=column_count)
    else:
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=column_count)


def add_footnote(figure: Figure, text: str) -> None:
    figure.suptitle(text, fontsize=8, style="italic", x=0.01, ha="left")


@apply_style()
def save_figure(figure: Figure, directory: Path, name: str, *, truetype: bool = True) -> Path:
    """Write NAME.png and NAME.pdf, and return the PNG's path.

    Journals ask for `truetype` fonts in a PDF. Type 3 fonts take a quarter of the time.
    """
    directory.mkdir(exist_ok=True)
    png_path = directory / f"{name}.png"
    figure.savefig(png_path, dpi=FIGURE_DPI, pil_kwargs={"compress_level": 1})
    figure.set_layout_engine(None)  # the PDF reuses the PNG's layout
    with matplotlib.rc_context({"pdf.fonttype": 42 if truetype else 3}):
        figure.savefig(directory / f"{name}.pdf", metadata={"CreationDate": None})
    return png_path
