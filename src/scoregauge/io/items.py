"""`read_items`: item tables and other programs' item files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from scoregauge.core.errors import (
    InputError,
    format_list,
    format_unknown_value_message,
    prefix_errors,
)
from scoregauge.io import tabular
from scoregauge.io.formats import ItemSource, ParsedItemFile, parse_external_format
from scoregauge.io.item_headings import ColumnRoles, parse_column_roles
from scoregauge.io.item_rows import find_header_rows, is_fraction, list_where_values
from scoregauge.io.item_table import ItemTableOptions, parse_items
from scoregauge.io.workbooks import WORKBOOKS, read_sheets
from scoregauge.model.item_models import ItemModel
from scoregauge.model.test import Test

EXAMPLE = Path(__file__).with_name("example_items.csv")


def read_items(
    source: str | Path | pd.DataFrame,
    *,
    D: float | None = None,
    model: str | ItemModel | None = None,
    where: Mapping[str, object] | None = None,
    items: str | Sequence[str] | None = None,
    column: ColumnRoles | None = None,
    sheet: str | None = None,
    steps_file: str | Path | None = None,
) -> Test:
    """Read an item table, or another program's item file.

    Parameters
    ----------
    source : path or DataFrame
        A table, or a file of flexMIRT, BILOG-MG, PARSCALE, Winsteps, ConQuest, or R's mirt, ltm,
        TAM, irtQ or TestDesign.
    D : float, optional
        The scaling constant, if the table has slopes and does not give it.
    model : str or ItemModel, optional
        The model of items for which the table gives none. Items with steps need one.
    where : mapping, optional
        Keep the rows that have, in each of these columns, this value or one of these values.
    items : str or list of str, optional
        Keep the items with these names. `*` is a wildcard.
    column : mapping, optional
        The heading of a role, as in {"c": "lambda"}. The role "ignore" takes a list of headings.
    sheet : str, optional
        The workbook's sheet, if several could hold the items.
    steps_file : path, optional
        Winsteps's SFILE, for an IFILE with polytomous items.

    Returns
    -------
    Test

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"item": ["q1", "q2", "r1"], "location": [-1.0, 0.0, 1.0]})
    >>> sg.read_items(table, items="q*")
    Test(2 items (2 rasch), 2 points, D = 1)
    """
    if D is not None and not 0 < D < np.inf:
        raise InputError(f"`D` must be positive; got {D}.")
    options = ItemTableOptions(D, model, where or {}, items, parse_column_roles(column))
    steps_path = None if steps_file is None else Path(steps_file)
    if isinstance(source, pd.DataFrame):
        _reject_sheet(sheet, "a DataFrame")
        table = source
        if "model" in table and any(isinstance(cell, ItemModel) for cell in table["model"]):
            table = table.assign(model=[getattr(cell, "name", cell) for cell in table["model"]])
        rows = tabular.list_frame_rows(tabular.with_named_index(table))
        return _parse_source(ItemSource(rows=rows, steps_path=steps_path), options)
    path = Path(source)
    with tabular.translate_read_errors(path):
        if path.suffix.lower() in WORKBOOKS:
            sheets = read_sheets(path)
            sheet = _select_sheet(sheets, sheet, options.user_roles)
            with prefix_errors(f"sheet '{sheet}'"):
                test = _parse_source(ItemSource(sheets[sheet], steps_path=steps_path), options)
            return replace(test, notes=(f"The items are from the sheet '{sheet}'.", *test.notes))
        _reject_sheet(sheet, "this file")
        return _parse_source(ItemSource.from_path(path, steps_path), options)


def _reject_sheet(sheet: str | None, description: str) -> None:
    if sheet is not None:
        raise InputError(
            f"`sheet` is '{sheet}', but {description} is not a workbook. Leave it out."
        )


def _select_sheet(
    sheets: Mapping[str, tabular.Rows], sheet: str | None, user_roles: Mapping[str, str]
) -> str:
    """Return the only sheet that could hold the items."""
    if sheet is not None:
        if sheet not in sheets:
            raise InputError(f"`sheet`: {format_unknown_value_message('sheet', sheet, sheets)}")
        return sheet
    row_counts = {
        name: sum(sum(map(is_fraction, row)) > 1 for row in rows[:1000])
        for name, rows in sheets.items()
    }
    recognized = [name for name, rows in sheets.items() if find_header_rows(rows, user_roles)]
    # A longer table of numbers may be the bank, under headings that are not recognized.
    max_count = max((row_counts[name] for name in recognized), default=0)
    candidates = [
        name for name in sheets if name in recognized or row_counts[name] > max(max_count, 1)
    ]
    if len(candidates) > 1:
        raise InputError(
            f"several sheets could hold the items: {format_list(candidates)}. "
            "Choose one with `sheet`."
        )
    return (candidates or list(sheets))[0]


def _parse_source(source: ItemSource, options: ItemTableOptions) -> Test:
    parsed = parse_external_format(source)
    if source.steps_path and (parsed is None or not parsed.uses_steps_file):
        raise InputError("`steps_file` applies only to a Winsteps IFILE. Leave it out.")
    if parsed is None:
        if source.is_space_separated:
            _reject_skipped_cells(source, options.user_roles)
        return parse_items(source.rows, options)
    with prefix_errors(f"read as {parsed.program} output"):
        return _convert_parsed_file(parsed, options)


def _reject_skipped_cells(source: ItemSource, user_roles: Mapping[str, str]) -> None:
    """Refuse a blank inside a row of aligned text, which would shift the later cells left."""
    header_indices = set(find_header_rows(source.rows, user_roles))
    heading_spans: list[tuple[int, int]] = []
    for index, line in enumerate(line.expandtabs() for line in source.lines):
        spans = [match.span() for match in re.finditer(r'"[^"]*"|\S+', line)]
        if index in header_indices:
            heading_spans = spans
        elif len(spans) < len(heading_spans) and any(
            gap_start < start and stop < gap_stop
            for (_, gap_start), (gap_stop, _) in pairwise(spans)
            for start, stop in heading_spans
        ):
            raise InputError(
                f"line {index + 1} leaves a column blank, but spaces separate the cells. Write NA "
                "in each blank cell, or save the table as CSV."
            )


def _convert_parsed_file(parsed: ParsedItemFile, options: ItemTableOptions) -> Test:
    key = parsed.exclusive_column
    labels = list(dict.fromkeys(str(record.get(key, "")) for record in parsed.records)) or [""]
    requested = {str(name).lower(): value for name, value in options.where.items()}
    selected = list(map(str, list_where_values(requested[key]))) if key in requested else labels
    if len(selected) > 1:
        raise InputError(
            f"it holds more than one {key} ({format_list(labels)}). Choose one, as in "
            f"`where={{{key!r}: {labels[0]!r}}}`."
        )
    test = parse_items(parsed.build_rows(), options)
    extra = None if test.extra is None else test.extra.drop(columns=[key], errors="ignore")
    table_notes = [note for note in test.notes if not note.startswith("Columns not read")]
    return replace(
        test,
        population=parsed.populations.get(selected[0]),
        notes=(f"The items were read as {parsed.program} output.", *parsed.notes, *table_notes),
        extra=None if extra is None or extra.empty else extra,
    )


def example_test() -> Test:
    """Return a made-up 24-item mixed test, with the columns `strand` and `weight`.

    Returns
    -------
    Test

    Examples
    --------
    >>> len(sg.example_test())
    24
    """
    return read_items(EXAMPLE)
