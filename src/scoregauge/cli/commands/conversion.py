"""`scoregauge conversion`."""

from pathlib import Path

import click

import scoregauge as sg
from scoregauge.cli.command import define_command
from scoregauge.cli.option import PATH, add_option, add_output_option
from scoregauge.cli.options.items import ItemOptions
from scoregauge.cli.options.population import PopulationOptions
from scoregauge.cli.options.scale import ReportedScaleOptions
from scoregauge.cli.terminal import print_summary
from scoregauge.core.errors import format_list

_MAX_PRINTED_ROW_COUNT = 101


@define_command(
    "conversion",
    examples=["scoregauge conversion items.csv --D 1 --linear-scale 10 50 --out table.csv"],
)
@click.argument("items_path", metavar="ITEMS", type=PATH)
@add_output_option("FILE", "a .csv or .parquet file; both formats are written")
@add_option(
    "--estimators",
    default="sum_eap",
    metavar="A,B",
    help="from sum_eap (default), sum_map and tcc; for Rasch items also mle and wle",
)
@add_option("--group", metavar="G", help="a calibration's group (default: the reference)")
@add_option("--lowest-code", type=int, metavar="N", help="1 if categories are coded from 1")
@ItemOptions.add_as("item_options")
@PopulationOptions.add_as("population_options")
@ReportedScaleOptions.add_as("scale_options")
def run_conversion(
    *,
    items_path: Path,
    out: Path,
    estimators: str,
    group: str | None,
    lowest_code: int | None,
    item_options: ItemOptions,
    population_options: PopulationOptions,
    scale_options: ReportedScaleOptions,
) -> None:
    """Tabulate theta and the scale score for each summed score.

    ITEMS is an item table, another program's item file, a calibration directory, or `example`.
    """
    from scoregauge.api.inputs import load_form, resolve_lowest_code
    from scoregauge.io.scores import write_table_files

    items = item_options.load_items(items_path)
    form, lowest_code = load_form(items, group), resolve_lowest_code(items, lowest_code)
    table = sg.conversion(
        form,
        estimators=estimators,
        population=population_options.build_population(form),
        prior=population_options.prior,
        bounds=population_options.bounds,
        scale=scale_options.build_scale(form, lowest_code),
        levels=scale_options.build_levels(),
        lowest_code=lowest_code,
    )
    paths = write_table_files(table, out, "conversion")
    print_summary(f"Test: {form.describe()}", *form.notes)
    if len(table) <= _MAX_PRINTED_ROW_COUNT:
        print_summary(table)
    print_summary(f"Table: {format_list(paths)}")
