"""Options for the test design."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import scoregauge as sg
from scoregauge.cli.option import PATH, OptionGroup, declare_option, parse_assignments

if TYPE_CHECKING:
    from scoregauge import TestDesign


def _declare_adaptive_option(flag: str, **attributes: Any) -> Any:
    return declare_option(flag, requires=["adaptive"], **attributes)


@dataclass(frozen=True)
class DesignOptions(OptionGroup):
    section = "The test design (by default, one fixed form or what the responses show)"

    design: str | None = declare_option(
        "--design",
        type=click.Choice(["fixed_form", "booklets"]),
        excludes=["routing", "adaptive"],
        help="one form of all items, or booklets from the responses or the column `booklet`",
    )
    routing: Path | None = declare_option(
        "--routing",
        type=PATH,
        metavar="FILE",
        excludes=["adaptive"],
        help="a multistage test's routing table: from, to, lower",
    )
    route_by: str = declare_option(
        "--route-by",
        default="eap",
        metavar="X",
        requires=["routing"],
        help="sum, module_sum or an estimator of theta (default: eap)",
    )
    adaptive: tuple[int, int] | None = declare_option(
        "--adaptive",
        type=int,
        nargs=2,
        metavar="MIN MAX",
        keywords=["min_items", "max_items"],
        help="an adaptive test of this many items",
    )
    stop_se: float | None = _declare_adaptive_option(
        "--stop-se", type=float, metavar="X", help="stop at this standard error"
    )
    stop_se_change: float | None = _declare_adaptive_option(
        "--stop-se-change", type=float, metavar="X", help="stop when an item changes it by less"
    )
    stop_cuts: tuple[float, ...] = _declare_adaptive_option(
        "--stop-cut",
        type=float,
        multiple=True,
        metavar="THETA",
        help="stop when the confidence interval excludes this cut; repeatable",
    )
    stop_confidence: float | None = declare_option(
        "--stop-confidence",
        type=float,
        metavar="X",
        requires=["stop_cuts"],
        help="that interval's level (default: 0.95)",
    )
    selection: str | None = _declare_adaptive_option(
        "--selection",
        type=click.Choice(["information", "posterior_variance"]),
        help="the item selection criterion (default: information)",
    )
    interim_estimator: str | None = _declare_adaptive_option(
        "--interim-estimator", metavar="X", help="the estimator between items (default: eap)"
    )
    start_theta: float | None = _declare_adaptive_option(
        "--start-theta", type=float, metavar="THETA", help="default: the prior's mean"
    )
    content: str | None = _declare_adaptive_option(
        "--content", metavar="COLUMN", help="balance the groups in this column of the item table"
    )
    content_targets: tuple[str, ...] = declare_option(
        "--content-target",
        multiple=True,
        metavar="GROUP=SHARE",
        requires=["content"],
        help="repeatable (default: the groups' shares of the pool)",
    )
    randomesque: int | None = _declare_adaptive_option(
        "--randomesque", type=int, metavar="K", help="draw each item from the best K"
    )
    max_exposure: float | None = _declare_adaptive_option(
        "--max-exposure", type=float, metavar="X", help="Sympson-Hetter control to this rate"
    )
    exposure_parameters: str | None = _declare_adaptive_option(
        "--exposure-parameters", metavar="COLUMN", help="known Sympson-Hetter parameters"
    )

    def build_design(self) -> TestDesign | str | None:
        if self.routing:
            return sg.Multistage(self.routing, self.route_by)
        if not self.adaptive:
            return self.design
        names = {field.name for field in dataclasses.fields(sg.Adaptive)}
        rules = {name: getattr(self, name) for name in self.list_used_options() if name in names}
        if self.content_targets:
            rules["content_targets"] = parse_assignments("content_targets", self.content_targets)
        return sg.Adaptive(min_items=self.adaptive[0], max_items=self.adaptive[1], **rules)
