"""`scoregauge score`."""

from pathlib import Path

import click

import scoregauge as sg
from scoregauge.cli.command import define_command
from scoregauge.cli.option import PATH, add_option, add_output_option
from scoregauge.cli.options.estimators import add_estimators_option
from scoregauge.cli.options.items import ItemOptions, get_test
from scoregauge.cli.options.population import PopulationOptions
from scoregauge.cli.options.responses import ResponseFileOptions
from scoregauge.cli.options.scale import ReportedScaleOptions
from scoregauge.cli.terminal import print_summary
from scoregauge.core.errors import format_list


@define_command(
    "score",
    examples=[
        "scoregauge score items.csv responses.csv --D 1.702 --estimators eap,wle --out scores.csv",
        "scoregauge score calibration answers.csv --key key.csv --estimators eap "
        "--linear-scale 50 500 --level Fail= --level Pass=520 --out scores.csv",
    ],
)
@click.argument("items_path", metavar="ITEMS", type=PATH)
@click.argument("responses", type=PATH)
@add_output_option("FILE", "a .csv or .parquet file; both formats are written")
@add_estimators_option
@add_option(
    "--information",
    type=click.Choice(["expected", "observed"]),
    default="expected",
    help="for the standard errors of mle and wle",
)
@add_option(
    "--group",
    metavar="COLUMN|G",
    keywords=["groups"],
    help="for a calibration's priors: the column of group labels (default: as in calibration), "
    "or one group's label for all examinees",
)
@ItemOptions.add_as("item_options")
@PopulationOptions.add_as("population_options")
@ReportedScaleOptions.add_as("scale_options")
@ResponseFileOptions.add_as("response_options")
def run_score(
    *,
    items_path: Path,
    responses: Path,
    out: Path,
    estimators: str | None,
    information: str,
    group: str | None,
    item_options: ItemOptions,
    population_options: PopulationOptions,
    scale_options: ReportedScaleOptions,
    response_options: ResponseFileOptions,
) -> None:
    """Score examinees, with standard errors, scale scores and levels.

    ITEMS is an item table, another program's item file, a calibration directory, or `example`.
    """
    from scoregauge.api.inputs import resolve_lowest_code

    items = item_options.load_items(items_path)
    is_label = not isinstance(items, sg.Test) and group in items.populations
    lowest_code = resolve_lowest_code(items, response_options.lowest_code)
    summary = sg.score_file(
        items,
        responses,
        out,
        read_options=response_options.build_keywords(),
        estimators=estimators,
        population=population_options.build_population(get_test(items)),
        prior=population_options.prior,
        bounds=population_options.bounds,
        information=information,
        groups=None if is_label else group,
        group=group if is_label else None,
        scale=scale_options.build_scale(get_test(items), lowest_code),
        levels=scale_options.build_levels(),
    )
    print_summary(
        *summary.description,
        f"Scored {summary.examinee_count:,} examinees: {format_list(summary.paths)}",
    )
