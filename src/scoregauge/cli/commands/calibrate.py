"""`scoregauge calibrate`."""

from __future__ import annotations

import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import scoregauge as sg
from scoregauge.cli.command import EXIT_NOT_CONVERGED, define_command
from scoregauge.cli.commands.diagnose import print_flags
from scoregauge.cli.option import (
    PATH,
    add_option,
    add_output_option,
    parse_assignments,
    parse_named_pairs,
)
from scoregauge.cli.options.responses import ResponseFileOptions
from scoregauge.cli.terminal import print_summary
from scoregauge.core.errors import InputError, format_list, prefix_errors

if TYPE_CHECKING:
    import pandas as pd

    from scoregauge.calibration.specification import Models
    from scoregauge.model.responses import EncodedResponses


@define_command(
    "calibrate",
    examples=["scoregauge calibrate responses.csv --model 2pl --group form --out calibration"],
)
@click.argument("responses", type=PATH)
@add_output_option()
@add_option(
    "--model",
    required=True,
    metavar="M",
    help="rasch, 1pl to 4pl, ogive, grm, gpcm, pcm, rsm, sequential or nominal; or a pair such as "
    "3pl,gpcm",
)
@add_option(
    "--item-model", "item_models", multiple=True, metavar="ITEM=M", help="one item's own model"
)
@add_option("--group", "groups", metavar="COLUMN", help="the column of group labels")
@add_option(
    "--reference-group",
    metavar="G",
    requires=["groups"],
    help="sets the scale (default: the first in the file)",
)
@add_option(
    "--information",
    type=click.Choice(["observed", "cross-product"]),
    default="observed",
    help="for the covariance of the estimates",
)
@add_option("--fixed", type=PATH, metavar="ITEMS", help="an item table or calibration of anchors")
@add_option(
    "--equivalent-samples",
    is_flag=True,
    requires=["fixed"],
    help="accept items that no examinee links to an anchor",
)
@add_option("--testlets", type=PATH, metavar="FILE", help="a table with the columns item, testlet")
@add_option(
    "--testlet-model",
    type=click.Choice(["bifactor", "testlet"]),
    requires=["testlets"],
    help="a specific slope per item, or a variance per testlet",
)
@add_option("--case-weights", metavar="COLUMN", help="sampling weights or frequencies")
@add_option(
    "--weight-type",
    type=click.Choice(["frequency", "sampling"]),
    requires=["case_weights"],
    help="default: frequency if all weights are whole numbers",
)
@add_option("--highest-code", type=int, metavar="N", help="the last category of polytomous items")
@add_option(
    "--unused-categories",
    type=click.Choice(["refuse", "keep"]),
    default="refuse",
    help="if no one chose a category",
)
@add_option(
    "--priors",
    type=click.Choice(["none", "weak"]),
    default="none",
    help="for Bayes modal estimates",
)
@add_option(
    "--item-prior",
    "item_priors",
    nargs=3,
    multiple=True,
    metavar="P X Y",
    help="a: lognormal; b: normal; c or u: beta",
)
@add_option(
    "--D",
    "D",
    type=float,
    metavar="X",
    help="the scaling constant of the reported slopes (default: 1)",
)
@add_option("--items", metavar="A,B", help="the columns that are items; * is a wildcard")
@add_option("--max-iterations", type=int, default=2000, metavar="N", help="default: 2000")
@ResponseFileOptions.add_as("response_options")
def run_calibrate(
    *,
    responses: Path,
    out: Path,
    model: str,
    item_models: tuple[str, ...],
    groups: str | None,
    items: str | None,
    fixed: Path | None,
    case_weights: str | None,
    priors: str,
    item_priors: tuple[tuple[str, str, str], ...],
    D: float | None,
    response_options: ResponseFileOptions,
    **options: Any,
) -> int:
    """Estimate item and group parameters."""
    from scoregauge.api.calibration import load_fixed_items
    from scoregauge.calibration.priors import WEAK
    from scoregauge.io.writing import validate_output_directory

    validate_output_directory(out, "calibrate")
    fixed_items = load_fixed_items(fixed, model, D) if fixed else None
    column_names = filter(None, [groups, case_weights])
    encoded, extra_columns = response_options.open_responses(
        responses, None, *column_names, items=items
    ).read_all()
    models = _resolve_models(model, parse_assignments("item_models", item_models), encoded)
    weights = _get_column(extra_columns, case_weights) if case_weights else None
    if weights is not None:  # a spreadsheet's empty rows have no weight
        weights = weights.mask(weights.isna() & (encoded.codes.max(axis=1) < 0), "0")
    with prefix_errors(responses), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Reversed items")  # the summary shows the notes
        result = sg.calibrate(
            encoded,
            model=models,
            groups=_get_column(extra_columns, groups) if groups else None,
            fixed=fixed_items,
            case_weights=weights,
            lowest_code=response_options.lowest_code or 0,
            priors=(WEAK if priors == "weak" else {})
            | parse_named_pairs("item_priors", item_priors),
            D=D,
            **options,
        )
    result.save(out)
    print_summary(*result.describe_fit(), f"Items: {format_list(result.test.names, 30)}.")
    if extra_columns.shape[1]:
        print_summary(f"Columns not read as items: {format_list(extra_columns)}.")
    print_summary(result.groups, *result.notes, f"Calibration: {out}")
    with suppress(InputError):  # the report says why the fit could not be checked
        print_flags(result.diagnosis)
    print_summary(f"Report: {out / 'report.html'}")
    return 0 if result.converged else EXIT_NOT_CONVERGED


def _get_column(extra_columns: pd.DataFrame, column_name: str) -> pd.Series:
    """Return the column `column_name`, matched in any letter case, as text with NA for blanks."""
    matches = [name for name in extra_columns if name.lower() == column_name.lower()]
    if not matches:
        raise InputError(f"each examinee needs one value of '{column_name}'.")
    return extra_columns[matches[0]].astype("string").str.strip().replace("", None)


def _resolve_models(
    default_model: str, item_models: dict[str, str], responses: EncodedResponses
) -> Models:
    if not item_models:
        return default_model
    if missing_names := item_models.keys() - set(responses.names):
        raise InputError(f"`item_models`: the responses have no item {format_list(missing_names)}.")
    return dict.fromkeys(responses.names, default_model) | item_models
