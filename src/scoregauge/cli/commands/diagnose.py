"""`scoregauge diagnose`."""

from __future__ import annotations

from pathlib import Path

import click

import scoregauge as sg
from scoregauge.cli.command import define_command
from scoregauge.cli.option import PATH, add_option, add_output_option
from scoregauge.cli.options.items import ItemOptions
from scoregauge.cli.options.responses import ResponseFileOptions
from scoregauge.cli.terminal import print_summary

_MAX_PRINTED_FLAG_COUNT = 20


@define_command(
    "diagnose",
    examples=["scoregauge diagnose items.csv responses.csv --D 1.702 --group language --out fit"],
)
@click.argument("items_path", metavar="ITEMS", type=PATH)
@click.argument("responses", type=PATH)
@add_output_option()
@add_option("--group", "groups", metavar="COLUMN", help="also judge the fit in each of its groups")
@add_option(
    "--population",
    nargs=2,
    type=float,
    metavar="MEAN SD",
    help="default: the items' own if the responses agree, and otherwise estimated",
)
@add_option("--case-weights", metavar="COLUMN", help="sampling weights or frequencies")
@add_option(
    "--fixed", is_flag=True, help="the parameters were not estimated from these responses (for df)"
)
@add_option(
    "--statistics",
    metavar="NAME,...",
    help="of classical, s_x2, curves, displacement, q3, infit and person_fit (default: all)",
)
@add_option(
    "--min-expected-count",
    type=float,
    default=1.0,
    metavar="X",
    help="S-X² merges smaller cells (default: 1)",
)
@ItemOptions.add_as("item_options")
@ResponseFileOptions.add_as("response_options")
def run_diagnose(
    *,
    items_path: Path,
    responses: Path,
    out: Path,
    groups: str | None,
    population: tuple[float, float] | None,
    case_weights: str | None,
    fixed: bool,
    statistics: str | None,
    min_expected_count: float,
    item_options: ItemOptions,
    response_options: ResponseFileOptions,
) -> None:
    """Check that the model fits, and flag items, pairs and examinees.

    ITEMS is an item table, another program's item file, a calibration directory, or `example`.
    """
    from scoregauge.io.chosen_options import read_keyed_responses
    from scoregauge.model.responses import EncodedResponses

    items = item_options.load_items(items_path)
    test = items if isinstance(items, sg.Test) else items.test
    response_file = response_options.open_responses(
        responses, test, *filter(None, [groups, case_weights])
    )
    encoded: EncodedResponses
    if response_options.key:
        encoded, extra_columns = read_keyed_responses(responses, test, response_file.options)
    else:
        encoded, extra_columns = response_file.read_all()
    columns = {name.lower(): column for name, column in extra_columns.items()}
    result = sg.diagnose(
        items,
        encoded,
        groups=columns[groups.lower()] if groups else None,
        population=population,
        case_weights=columns[case_weights.lower()] if case_weights else None,
        fixed=fixed,
        statistics=statistics,
        min_expected_count=min_expected_count,
    )
    result.save(out, title=f"Model fit: {items_path.name}")
    print_summary(f"Test: {test.describe()}", *result.notes)
    print_flags(result)
    print_summary(f"Report: {out / 'report.html'}")


def print_flags(diagnosis: sg.Diagnosis | None) -> None:
    """Print the number of flags, and the first ones."""
    from scoregauge.reporting.diagnostics_report import summarize_flags

    if diagnosis is not None:
        print_summary(summarize_flags(diagnosis.tables))
        if len(flags := diagnosis.flags.head(_MAX_PRINTED_FLAG_COUNT)):
            print_summary(flags[["items", "reason", "evidence"]])
