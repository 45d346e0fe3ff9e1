"""`scoregauge simulate`."""

from pathlib import Path

import click

import scoregauge as sg
from scoregauge.cli.command import define_command
from scoregauge.cli.option import PATH, add_option, add_output_option
from scoregauge.cli.options.design import DesignOptions
from scoregauge.cli.options.items import ItemOptions
from scoregauge.cli.options.population import PopulationOptions
from scoregauge.cli.terminal import print_summary
from scoregauge.core.errors import InputError, format_list


@define_command(
    "simulate",
    examples=["scoregauge simulate items.csv --D 1 --n 1000 --seed 1 --out responses.csv"],
)
@click.argument("items_path", metavar="ITEMS", type=PATH)
@add_output_option("FILE", "a .csv or .parquet file; both formats are written")
@add_option("--n", type=int, required=True, metavar="N", help="the number of examinees")
@add_option("--seed", "rng", type=click.IntRange(min=0), default=0, metavar="N", help="default: 0")
@add_option("--group", metavar="G", help="a calibration's group (default: the reference)")
@add_option("--lowest-code", type=int, metavar="N", help="1 to code categories from 1")
@ItemOptions.add_as("item_options")
@DesignOptions.add_as("design_options")
@PopulationOptions.add_as("population_options")
def run_simulate(
    *,
    items_path: Path,
    out: Path,
    n: int,
    rng: int,
    group: str | None,
    lowest_code: int | None,
    item_options: ItemOptions,
    design_options: DesignOptions,
    population_options: PopulationOptions,
) -> None:
    """Simulate responses, with each examinee's true ability in the column theta.

    ITEMS is an item table, another program's item file, a calibration directory, or `example`.
    """
    from scoregauge.api.inputs import load_form, resolve_lowest_code
    from scoregauge.io.scores import write_table_files

    items = item_options.load_items(items_path)
    form = load_form(items, group)
    if "theta" in form.names:
        raise InputError("An item is named 'theta', as the column of abilities is. Rename it.")
    responses = sg.simulate(
        form,
        n,
        rng=rng,
        design=design_options.build_design(),
        population=population_options.build_population(form),
        prior=population_options.prior,
        bounds=population_options.bounds,
        lowest_code=resolve_lowest_code(items, lowest_code),
    )
    paths = write_table_files(responses.reset_index(), out, "simulate")
    print_summary(
        f"Test: {form.describe()}",
        *form.notes,
        f"Simulated {n:,} examinees with seed {rng}: {format_list(paths)}",
    )
