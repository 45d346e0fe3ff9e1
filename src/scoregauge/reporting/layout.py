"""What a study's layout produces: tables and figures with captions."""

from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from scoregauge.reporting.style import add_footnote

STAND_IN_NOTE = "Rests on stand-in item parameters."
CaptionedFigure = tuple[str, Figure]


class CaptionedTable(NamedTuple):
    """`data` goes to CSV and Parquet. `display`, if set, replaces it in the formats for reading."""

    caption: str
    data: pd.DataFrame
    display: pd.DataFrame | None = None
    note: str = ""

    @property
    def readable_table(self) -> pd.DataFrame:
        return self.data if self.display is None else self.display


def add_stand_in_note(caption: str, figure: Figure, has_stand_ins: bool) -> CaptionedFigure:
    """Mark a figure that rests on stand-ins, both in its caption and inside it."""
    if not has_stand_ins:
        return caption, figure
    add_footnote(figure, STAND_IN_NOTE)
    return f"{caption} {STAND_IN_NOTE}", figure
