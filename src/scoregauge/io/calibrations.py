"""The tables of a calibration directory."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scoregauge.calibration.result import FIT_COLUMNS, Calibration, ItemSets
from scoregauge.core.errors import InputError, format_list
from scoregauge.io.items import read_items
from scoregauge.io.manifest import is_modified, read_manifest
from scoregauge.io.table_writers import write_parquet, write_table
from scoregauge.io.tabular import translate_read_errors
from scoregauge.model.canonical_table import compute_table_values, stack_padded
from scoregauge.model.test import Test

_REQUIRED_TABLES = ("items", "groups", "fit", "covariance", "forms")
_DESCRIPTION_NAME = "calibration.json"
_MAX_CSV_COVARIANCE_SIZE = 2000  # beyond it, the CSV would exceed 80 MB
_EDIT_TOLERANCE = 1e-6  # a spreadsheet rounds the digits that it saves


def _build_item_set_table(item_sets: Mapping[str, ItemSets]) -> pd.DataFrame:
    """Return one row per group and item set. `items` lists row numbers of the item table."""
    rows = [
        (label, count, " ".join(map(str, (items + 1).tolist())))
        for label, sets in item_sets.items()
        for items, count in zip(*sets, strict=True)
    ]
    return pd.DataFrame(rows, columns=["group", "examinees", "items"])


def _parse_item_set_table(table: pd.DataFrame) -> dict[str, ItemSets]:
    return {
        str(label): ItemSets(
            [np.array(text.split(), dtype=int) - 1 for text in rows["items"]],
            rows["examinees"].to_numpy(dtype=float),
        )
        for label, rows in table.groupby("group", sort=False)
    }


def write_calibration_tables(calibration: Calibration, directory: Path) -> None:
    """Write the files that `read_calibration` reads into the staging `directory`."""
    items = calibration.items
    write_table(
        items if calibration.converged else items.assign(converged=False), directory, "items"
    )
    for name in "groups", "fit", "forms":
        write_table(getattr(calibration, name), directory, name)
    covariance = calibration.covariance.reset_index()
    if len(covariance) <= _MAX_CSV_COVARIANCE_SIZE:
        write_table(covariance, directory, "covariance")
    else:
        write_parquet(covariance, directory / "covariance.parquet")
    if calibration.item_sets:
        write_table(_build_item_set_table(calibration.item_sets), directory, "item_sets")
    description = {"notes": calibration.notes, "reversed_items": calibration.reversed_items}
    description["group_column"] = calibration.group_column
    (directory / _DESCRIPTION_NAME).write_text(json.dumps(description, indent=1), encoding="utf-8")


def _validate_directory(directory: Path) -> dict[str, Any] | None:
    """Return the manifest of a complete calibration directory; a copy of the tables has none."""
    manifest = read_manifest(directory)
    if manifest is not None and manifest["command"] != "calibrate":
        raise InputError(
            f"'{directory}' holds results of {manifest['command']}, not a calibration."
        )
    if manifest is not None and not manifest["complete"]:
        raise InputError(f"The calibration that wrote '{directory}' was interrupted. Run it again.")
    for name in _REQUIRED_TABLES:
        if not (directory / f"{name}.parquet").is_file():
            raise InputError(
                f"'{directory}' has no {name}.parquet. Give the directory that "
                "`scoregauge calibrate` wrote."
            )
    return manifest


def _is_possibly_edited(path: Path, manifest: Mapping[str, Any] | None) -> bool:
    if manifest is None or path.name not in manifest["checksums"]:
        return path.is_file()
    return is_modified(path.parent, path.name, manifest)


def _parse_covariance(content: bytes, path: Path) -> pd.DataFrame:
    with translate_read_errors(path):
        return pd.read_parquet(io.BytesIO(content)).set_index("parameter")


def _read_stored_calibration(directory: Path) -> Calibration:
    items, groups, fit, forms = (
        pd.read_parquet(directory / f"{name}.parquet")
        for name in ("items", "groups", "fit", "forms")
    )
    status = {
        name: value for name, value in fit.to_dict("records")[0].items() if name in FIT_COLUMNS
    }
    if not status["converged"]:
        raise InputError(f"the calibration did not converge: {status['problem']}.")
    if (path := directory / _DESCRIPTION_NAME).is_file():
        description = json.loads(path.read_text(encoding="utf-8"))
        status |= {"notes": description["notes"], "group_column": description["group_column"]}
        status |= {"reversed_items": tuple(description["reversed_items"])}
    if (path := directory / "item_sets.parquet").is_file():
        status["item_sets"] = _parse_item_set_table(pd.read_parquet(path))
    covariance_path = directory / "covariance.parquet"
    calibration = Calibration(
        test=Test.from_table(items.loc[:, ~items.columns.str.endswith("_se")]),
        moments=groups.drop(columns=["mean_se", "variance_se"]),
        forms=forms,
        # Parsed on first use but read now, because the directory may be replaced meanwhile.
        compute_covariance=partial(
            _parse_covariance, covariance_path.read_bytes(), covariance_path
        ),
        **status,
    )
    return replace(calibration, test=replace(calibration.test, population=calibration.population()))


def _find_edited_items(stored: Test, edited: Test) -> list[str]:
    """Return the items, in the same order in both tests, whose model or parameters differ."""
    values = stack_padded([compute_table_values(stored), compute_table_values(edited)])
    expected, actual = np.split(values, 2)
    is_equal = np.isclose(actual, expected, _EDIT_TOLERANCE, _EDIT_TOLERANCE, equal_nan=True).all(1)
    is_equal &= np.isclose(stored.scaling, edited.scaling, rtol=_EDIT_TOLERANCE)
    is_equal &= np.array(stored.models) == np.array(edited.models)
    is_equal &= np.array(stored.testlets) == np.array(edited.testlets)
    return [name for name, equal in zip(stored.names, is_equal, strict=True) if not equal]


def _apply_item_selection(calibration: Calibration, selection: Test, path: Path) -> Calibration:
    """Keep the items of `selection` and its added columns. Refuse any other difference."""
    stored_names = set(calibration.test.names)
    # The CSV prefixes an apostrophe to a name that a spreadsheet would evaluate.
    names = [name if name in stored_names else name.removeprefix("'") for name in selection.names]
    edited_names = [name for name in names if name not in stored_names]
    if not edited_names:
        edited_names = _find_edited_items(calibration.test.select_by_name(names), selection)
    if edited_names:
        raise InputError(
            f"'{path}' was edited: item {format_list(edited_names)} differs from the calibration, "
            "whose covariance and populations no longer apply to it. Give that file itself as the "
            "item table, with a `population`; or undo the edit. Deleted rows and added columns "
            "are accepted."
        )
    notes: tuple[str, ...] = ()
    if tuple(names) != calibration.test.names:
        notes = (f"{len(names)} of the calibration's {len(stored_names)} items are used.",)
        calibration = calibration.select_by_name(names)
    extra = pd.DataFrame(selection.extra)
    extra = extra[[label for label in extra if not str(label).endswith("_se")]]
    test = replace(calibration.test, extra=None if extra.empty else extra, notes=notes)
    return replace(calibration, test=test)


def _validate_group_file(calibration: Calibration, path: Path) -> None:
    columns = ["mean", "variance"]
    with translate_read_errors(path):
        values = pd.read_csv(path).reindex(columns=columns).to_numpy(dtype=float)
    expected = calibration.moments[columns].to_numpy()
    if values.shape != expected.shape or not np.allclose(values, expected, atol=_EDIT_TOLERANCE):
        raise InputError(
            f"'{path}' was edited: its means or variances differ from the calibration's. Undo the "
            "edit or delete that file, and pass another population as `population`."
        )


def read_calibration(
    directory: Path,
    where: Mapping[str, object] | None = None,
    items: str | Sequence[str] | None = None,
) -> Calibration:
    """Read a calibration directory. Parquet files hold the values; items.csv may select rows."""
    manifest = _validate_directory(directory)
    with translate_read_errors(directory):
        calibration = _read_stored_calibration(directory)
    if _is_possibly_edited(directory / "groups.csv", manifest):
        _validate_group_file(calibration, directory / "groups.csv")
    path = directory / "items.csv"
    is_edited = _is_possibly_edited(path, manifest)
    if is_edited or where or items:
        source = path if is_edited else calibration.test.table()
        selection = read_items(source, where=where, items=items)
        calibration = _apply_item_selection(calibration, selection, path)
    return calibration
