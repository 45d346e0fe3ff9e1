"""The decomposition of eq. 11.22 of Glas (2019)."""

from scoregauge.replications.glas.local_reliability.values import (
    COLUMN_LABELS,
    TABLE_NUMBERS,
    get_score_table,
)
from scoregauge.reporting.layout import CaptionedFigure
from scoregauge.reporting.style import add_legend_below, create_subplots, get_line_style
from scoregauge.study.results import StudyResults


def build_figures(results: StudyResults) -> dict[str, CaptionedFigure]:
    figure, panels = create_subplots(2, sharey=True)
    for panel, items in zip(panels, TABLE_NUMBERS, strict=True):
        table = get_score_table(results, items, "generating")
        for index, column in enumerate(["variance", "within_patterns", "between_patterns"]):
            panel.plot(table[column], label=COLUMN_LABELS[column], **get_line_style(index))
        panel.set(title=items.replace("_", " ").capitalize(), xlabel="Summed score, s")
        panel.locator_params(axis="x", integer=True)
    panels[0].set_ylabel("Variance")
    add_legend_below(figure, panels)
    caption = "The decomposition of eq. 11.22, at the generating parameters."
    return {"decomposition": (caption, figure)}
