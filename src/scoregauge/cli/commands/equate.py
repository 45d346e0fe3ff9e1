"""`scoregauge equate`."""

from pathlib import Path

import click

import scoregauge as sg
from scoregauge.cli.command import define_command
from scoregauge.cli.option import PATH, add_option, add_output_option
from scoregauge.cli.options.scale import ScoreCutOptions
from scoregauge.cli.terminal import print_summary

_SUMMARY_COLUMNS = ["cut", "raw_cut", "pass_rate", "pass_rate_se", "accuracy", "accuracy_loss"]


@define_command(
    "equate",
    examples=[
        "scoregauge equate calibration --from X --to Y --cut 0 --out equating",
        "scoregauge equate linking --scale old_scale.csv --scale-cut 530 --out equating",
    ],
)
@click.argument("calibration", metavar="DIR", type=PATH)
@add_output_option()
@add_option("--from", "source", metavar="GROUP", help="who took a calibration's source form")
@add_option("--to", "target", metavar="GROUP", help="who took its target form")
@add_option("--cut", type=float, metavar="THETA", help="default: the target group's mean")
@add_option(
    "--from-items",
    "source_items",
    metavar="A,B",
    help="the source form, if not all of its group's items",
)
@add_option("--to-items", "target_items", metavar="A,B", help="the target form, likewise")
@add_option(
    "--method",
    default="true_score",
    metavar="M",
    help="behind the raw-to-scale table: true_score (default) or observed_score",
)
@add_option(
    "--source-weight",
    type=float,
    default=1.0,
    metavar="W",
    help="the source group's proportion of the synthetic population (default: 1)",
)
@add_option("--population", nargs=2, type=float, metavar="MEAN SD", help="replaces both groups'")
@add_option("--lowest-code", type=int, metavar="N", help="1 if categories are coded from 1")
@ScoreCutOptions.add_as("scale_options")
def run_equate(
    *,
    calibration: Path,
    out: Path,
    source: str | None,
    target: str | None,
    cut: float | None,
    source_items: str | None,
    target_items: str | None,
    method: str,
    source_weight: float,
    population: tuple[float, float] | None,
    lowest_code: int | None,
    scale_options: ScoreCutOptions,
) -> None:
    """Equate two forms; DIR is the output of calibrate or of link."""
    result = sg.equate(
        calibration,
        source=source,
        target=target,
        cut=cut,
        source_items=source_items,
        target_items=target_items,
        method=method,
        source_weight=source_weight,
        population=population,
        lowest_code=lowest_code,
        scale=scale_options.build_scale(),
        levels=scale_options.build_levels(),
        score_cuts=scale_options.score_cuts,
        scale_cuts=scale_options.scale_cuts,
    )
    result.save(out)
    summary = [result.tables[name] for name in ("cuts", "errors") if name in result.tables]
    if "linking_cost" in result.tables:
        summary.append(result.linking_cost.filter(_SUMMARY_COLUMNS))
    print_summary(*result.notes, *summary, f"Tables: {out}")
