"""The tables, notes and metadata of a result in its output directory."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from scoregauge.core.errors import InputError
from scoregauge.io.tabular import translate_read_errors
from scoregauge.io.writing import read_manifest, write_table

_DESCRIPTION_NAME = "result.json"


def write_result_tables(
    tables: Mapping[str, pd.DataFrame],
    notes: list[str],
    metadata: Mapping[str, Any],
    directory: Path,
) -> None:
    """Write each non-empty table as CSV and Parquet, and the rest as result.json."""
    for name, table in tables.items():
        if len(table):
            write_table(table, directory, name)
    description = {
        "columns": {name: list(table.columns) for name, table in tables.items()},
        "notes": notes,
        "metadata": metadata,
    }
    (directory / _DESCRIPTION_NAME).write_text(json.dumps(description, indent=1), encoding="utf-8")


def read_result_tables(
    directory: Path, command: str
) -> tuple[dict[str, pd.DataFrame], list[str], dict[str, Any] | None]:
    """Return the tables, notes and metadata that `command` wrote to `directory`."""
    manifest = read_manifest(directory)
    if manifest is None:
        raise InputError(f"'{directory}' has no run.json. Give an output directory of {command}.")
    if manifest["command"] != command:
        raise InputError(f"'{directory}' holds results of {manifest['command']}, not of {command}.")
    if not manifest["complete"]:
        raise InputError(f"The run that wrote '{directory}' was interrupted. Run it again.")
    with translate_read_errors(directory):
        tables = {
            name.removesuffix(".parquet"): pd.read_parquet(directory / name)
            for name in manifest["files"]
            if name.endswith(".parquet")
        }
        if _DESCRIPTION_NAME not in manifest["files"]:  # written by version 0.1
            return tables, [], None
        description = json.loads((directory / _DESCRIPTION_NAME).read_text(encoding="utf-8"))
        empty_tables = {
            name: pd.DataFrame(columns=columns) for name, columns in description["columns"].items()
        }
        return empty_tables | tables, description["notes"], description["metadata"]
