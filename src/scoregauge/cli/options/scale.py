"""Options for the reported scale, the performance levels and the cut scores."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

import scoregauge as sg
from scoregauge.cli.option import (
    PATH,
    OptionGroup,
    declare_option,
    parse_assignments,
    reject_options,
)
from scoregauge.core.errors import prefix_errors

if TYPE_CHECKING:
    from scoregauge import PerformanceLevels, Test
    from scoregauge.scales.scales import ScaleLike


@dataclass(frozen=True)
class ReportedScaleOptions(OptionGroup):
    section = "Cuts and scales"

    scale: Path | None = declare_option(
        "--scale",
        type=PATH,
        metavar="TABLE",
        excludes=["linear_scale"],
        help="a raw-to-scale table, or the knots (theta, scale) of a piecewise linear scale",
    )
    linear_scale: tuple[float, float] | None = declare_option(
        "--linear-scale",
        nargs=2,
        type=float,
        metavar="SLOPE INTERCEPT",
        help="report SLOPE * theta + INTERCEPT",
    )
    scale_limits: tuple[float, float] | None = declare_option(
        "--scale-limits",
        nargs=2,
        type=float,
        metavar="LOWEST HIGHEST",
        requires=["linear_scale", "scale"],
        help="the obtainable range of a scale on theta",
    )
    scale_step: float = declare_option(
        "--scale-step",
        type=float,
        default=1.0,
        metavar="X",
        requires=["linear_scale", "scale"],
        help="round a scale on theta to multiples of X (default: 1)",
    )
    levels: tuple[str, ...] = declare_option(
        "--level",
        multiple=True,
        metavar="NAME=CUT",
        help="a performance level and its lowest scale score (NAME= for the lowest); repeatable",
    )

    def build_scale(self, test: Test | None = None, lowest_code: int = 0) -> ScaleLike | None:
        """Return the reported scale, if any. With `test`, a raw-to-scale table is validated."""
        from scoregauge.scales.scales import as_scale

        if self.linear_scale:
            lowest, highest = self.scale_limits or (-inf, inf)
            return sg.LinearScale(*self.linear_scale, lowest, highest, self.scale_step)
        if not self.scale:
            return None
        table = sg.read_scale(self.scale)
        with prefix_errors(self.scale):
            if "score" not in table:
                lower_limit, upper_limit = self.scale_limits or (None, None)
                knots = table["theta"], table["scale"]
                return sg.PiecewiseLinearScale(*knots, lower_limit, upper_limit, self.scale_step)
            reject_options(["scale_limits", "scale_step"], "on a raw-to-scale table")
            if test is None:
                return table
            return as_scale(table, test.max_score, lowest_code * len(test))

    def build_levels(self) -> PerformanceLevels | None:
        from scoregauge.scales.performance_levels import as_levels

        cuts = parse_assignments("levels", self.levels)
        return (
            as_levels({name: cut.strip() or None for name, cut in cuts.items()}) if cuts else None
        )


@dataclass(frozen=True)
class ScoreCutOptions(ReportedScaleOptions):
    score_cuts: tuple[float, ...] = declare_option(
        "--score-cut",
        type=float,
        multiple=True,
        metavar="X",
        help="a cut on the summed score; repeatable",
    )
    scale_cuts: tuple[float, ...] = declare_option(
        "--scale-cut",
        type=float,
        multiple=True,
        metavar="X",
        help="a cut on the reported scale; repeatable",
    )


@dataclass(frozen=True)
class ScaleOptions(ScoreCutOptions):
    cuts: tuple[float, ...] = declare_option(
        "--cut", type=float, multiple=True, metavar="X", help="a cut on theta; repeatable"
    )
