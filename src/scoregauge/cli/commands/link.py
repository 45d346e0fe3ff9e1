"""`scoregauge link`."""

from pathlib import Path

import click

import scoregauge as sg
from scoregauge.cli.command import define_command
from scoregauge.cli.option import PATH, add_option, add_output_option
from scoregauge.cli.options.items import ItemOptions
from scoregauge.cli.terminal import print_summary


@define_command("link", examples=["scoregauge link new.csv old.csv --drop-drifting --out linking"])
@click.argument("source", metavar="SOURCE", type=PATH)
@click.argument("target", metavar="TARGET", type=PATH)
@add_output_option()
@add_option(
    "--method",
    default="stocking_lord",
    metavar="M",
    help="rescales the items: stocking_lord (default), haebara, mean_mean or mean_sigma",
)
@add_option("--anchors", metavar="A,B", help="default: every item name in both")
@add_option("--exclude", metavar="A,B", help="common items that are not anchors")
@add_option("--drop-drifting", is_flag=True, help="rescale without the flagged anchors")
@add_option(
    "--drift-threshold",
    type=float,
    default=0.04,
    metavar="X",
    help="the smallest RMSD that is flagged (default: 0.04)",
)
@add_option("--symmetric", is_flag=True, help="compare the curves on both scales")
@add_option(
    "--population",
    nargs=2,
    type=float,
    metavar="MEAN SD",
    excludes=["histogram"],
    help="weights the curves (default: the target's population)",
)
@add_option("--histogram", type=PATH, metavar="FILE", help="the same, as theta and weight")
@add_option(
    "--source-population",
    nargs=2,
    type=float,
    metavar="MEAN SD",
    help="on the source's scale (default: the source's population)",
)
@ItemOptions.add_as("item_options")
def run_link(
    *,
    source: Path,
    target: Path,
    out: Path,
    method: str,
    anchors: str | None,
    exclude: str | None,
    drop_drifting: bool,
    drift_threshold: float,
    symmetric: bool,
    population: tuple[float, float] | None,
    histogram: Path | None,
    source_population: tuple[float, float] | None,
    item_options: ItemOptions,
) -> None:
    """Put SOURCE's items on TARGET's scale; each is an item table or a calibration."""
    result = sg.link(
        item_options.load_items(source, target),
        item_options.load_items(target, source),
        method=method,
        anchors=anchors,
        exclude=exclude or (),
        drop_drifting=drop_drifting,
        drift_threshold=drift_threshold,
        population=sg.read_population(histogram) if histogram else population,
        source_population=source_population,
        symmetric=symmetric,
    )
    result.save(out)
    summary = [*result.notes, result.constants.iloc[:, :5]]
    if result.drift["flagged"].any():
        summary += ["Without the flagged anchors:", result.constants_without_drift.iloc[:, :5]]
    print_summary(*summary, f"Rescaled items: {out / 'items.csv'}")
