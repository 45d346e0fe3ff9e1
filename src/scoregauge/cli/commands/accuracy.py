"""`scoregauge accuracy`."""

from dataclasses import replace
from pathlib import Path

import click

import scoregauge as sg
from scoregauge.cli.command import define_command
from scoregauge.cli.option import (
    PATH,
    add_option,
    add_output_option,
    parse_named_pairs,
    reject_options,
)
from scoregauge.cli.options.design import DesignOptions
from scoregauge.cli.options.estimators import add_estimators_option
from scoregauge.cli.options.items import ItemOptions, get_test
from scoregauge.cli.options.population import PopulationOptions
from scoregauge.cli.options.responses import ResponseFileOptions
from scoregauge.cli.options.scale import ScaleOptions
from scoregauge.cli.startup import shorten_matplotlib_import
from scoregauge.cli.terminal import print_summary


@define_command(
    "accuracy",
    examples=[
        "scoregauge accuracy example --cut 0.5 --out report",
        "scoregauge accuracy items.csv --D 1.702 --score-cut 24 --scale scale.csv --out report",
        "scoregauge accuracy example --adaptive 4 12 --stop-se 0.4 --out report",
        "scoregauge accuracy calibration --out report      (adds confidence intervals)",
    ],
)
@click.argument("items_path", metavar="ITEMS", type=PATH)
@add_output_option()
@add_estimators_option
@add_option(
    "--reported-score",
    metavar="ESTIMATOR",
    help="the score that examinees receive, with which the report begins",
)
@add_option("--weights", metavar="COLUMN", help="the item table's column of weights")
@add_option("--subscores", metavar="COLUMN", help="the item table's column of strands")
@add_option(
    "--responses",
    type=PATH,
    metavar="FILE",
    help="gives alpha, and the population unless one is specified",
)
@add_option(
    "--case-weights",
    metavar="COLUMN",
    requires=["responses"],
    help="sampling weights or frequencies",
)
@add_option(
    "--population-shape",
    type=click.Choice(["normal", "histogram"]),
    default="normal",
    requires=["responses"],
    excludes=["population", "skewness", "mixture", "histogram"],
    help="of the population estimated from the responses",
)
@add_option(
    "--subgroup",
    "subgroups",
    nargs=3,
    multiple=True,
    metavar="NAME MEAN SD",
    help="another population under the same scoring rule; repeatable",
)
@add_option(
    "--true-items", type=PATH, metavar="ITEMS", help="the parameters that generate the responses"
)
@add_option("--group", metavar="G", help="a calibration's group (default: its reference group)")
@add_option(
    "--tolerance",
    type=float,
    default=0.001,
    metavar="X",
    help="numerical error allowed in a reliability (default: 0.001)",
)
@ItemOptions.add_as("item_options")
@DesignOptions.add_as("design_options")
@PopulationOptions.add_as("population_options")
@ScaleOptions.add_as("scale_options")
@ResponseFileOptions.add_as("response_options")
def run_accuracy(
    *,
    items_path: Path,
    out: Path,
    estimators: str | None,
    reported_score: str | None,
    weights: str | None,
    subscores: str | None,
    responses: Path | None,
    case_weights: str | None,
    population_shape: str,
    subgroups: tuple[tuple[str, str, str], ...],
    true_items: Path | None,
    group: str | None,
    tolerance: float,
    item_options: ItemOptions,
    design_options: DesignOptions,
    population_options: PopulationOptions,
    scale_options: ScaleOptions,
    response_options: ResponseFileOptions,
) -> None:
    """Reliability, CSEM, bias and classification, with a report.

    ITEMS is an item table, another program's item file, a calibration directory, or `example`.
    """
    from scoregauge.io.writing import validate_output_directory
    from scoregauge.reporting.accuracy_report import summarize_accuracy

    validate_output_directory(out, "accuracy")
    if responses is None:
        used_options = set(response_options.list_used_options()) - {"lowest_code"}
        reject_options(sorted(used_options), "without `responses`")
    items = item_options.load_items(items_path, true_items)
    test = items if isinstance(items, sg.Test) else items.form(group)
    true_test = get_test(item_options.load_items(true_items, items_path)) if true_items else None
    lowest_code = response_options.lowest_code
    if lowest_code is None:
        lowest_code = 0 if isinstance(items, sg.Test) else items.lowest_code
    encoded_responses = weight_column = None
    if responses:
        file_options = replace(
            response_options, lowest_code=lowest_code or response_options.lowest_code
        )
        response_file = file_options.open_responses(responses, test, *filter(None, [case_weights]))
        encoded_responses, extra_columns = response_file.read_all()
        columns = {name.lower(): column for name, column in extra_columns.items()}
        weight_column = columns[case_weights.lower()] if case_weights else None
    result = sg.accuracy(
        items,
        estimators=estimators,
        population=population_options.build_population(test),
        design=design_options.build_design(),
        prior=population_options.prior,
        bounds=population_options.bounds,
        cuts=scale_options.cuts,
        score_cuts=scale_options.score_cuts,
        scale=scale_options.build_scale(test, lowest_code),
        levels=scale_options.build_levels(),
        lowest_code=lowest_code,
        case_weights=weight_column,
        scale_cuts=scale_options.scale_cuts,
        weights=weights,
        responses=encoded_responses,
        population_shape=population_shape,
        subgroups=parse_named_pairs("subgroups", subgroups),
        subscores=subscores,
        true_items=true_test,
        group=group,
        tolerance=tolerance,
    )
    result = result.select_reported_score(reported_score)
    shorten_matplotlib_import()
    result.save(out, title=f"Score accuracy: {items_path.name}")
    print_summary(
        *summarize_accuracy(result._get_reported_score(), result.notes),
        f"Report: {out / 'report.html'}",
    )
