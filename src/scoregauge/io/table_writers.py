"""Writing tables as Parquet, CSV and Excel, with users' text kept as text."""

import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from scoregauge.core.version import VERSION
from scoregauge.io.manifest import FORMAT_VERSION, validate_format_version

_METADATA_KEY = b"scoregauge"
_MAX_SHEET_NAME_LENGTH = 31
_MAX_SHEET_CELL_COUNT = 250_000  # about 2 s to write


def _escape_formulas(texts: pa.Array) -> pa.Array:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    is_formula = pc.and_not(
        pc.match_substring_regex(texts, r"^\s*[=+\-@]|^[\t\r]"),
        pc.match_substring_regex(texts, r"^[-+]?[0-9]*\.?[0-9]*$"),
    )
    if not pc.any(is_formula).as_py():
        return texts
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def sanitize_csv_table(table: pa.Table) -> pa.Table:
    """Return `table` with categories decoded and formulas escaped, in cells and column names."""
    columns = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_nested(column.type) or "binary" in str(column.type):  # CSV has no such type
            cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
            column = pa.array(cells, pa.string())
        is_text = column.type in (pa.string(), pa.large_string())
        columns.append(_escape_formulas(column) if is_text else column)
    names = _escape_formulas(pa.array(table.column_names, pa.string())).to_pylist()
    return pa.table(columns, names=names)


def write_parquet(
    table: pd.DataFrame | pa.Table, path: Path, record: Mapping[str, Any] | None = None
) -> pa.Table:
    """Write `table`, storing the version and `record` (its provenance) as file metadata."""
    arrow_table = table
    if not isinstance(table, pa.Table):
        arrow_table = pa.Table.from_pandas(table, preserve_index=False, nthreads=1)
    record = {"format": FORMAT_VERSION, "version": VERSION, **(record or {})}
    metadata = dict(arrow_table.schema.metadata or {})
    metadata[_METADATA_KEY] = json.dumps(record, sort_keys=True)
    pyarrow.parquet.write_table(arrow_table.replace_schema_metadata(metadata), path)
    return arrow_table


def read_record(path: Path) -> dict[str, Any]:
    """Return the record that `write_parquet` stored in `path`."""
    record = json.loads(pyarrow.parquet.read_schema(path).metadata[_METADATA_KEY])
    validate_format_version(record, path)
    return record


def write_table(
    table: pd.DataFrame, directory: Path, name: str, record: Mapping[str, Any] | None = None
) -> None:
    """Write `table` as NAME.parquet and NAME.csv."""
    arrow_table = write_parquet(table, directory / f"{name}.parquet", record)
    pyarrow.csv.write_csv(sanitize_csv_table(arrow_table), directory / f"{name}.csv")


def write_workbook(
    tables: Mapping[str, pd.DataFrame], path: Path, captions: Mapping[str, str] | None = None
) -> None:
    """Write one sheet for each table. A table's entry in `captions` goes above its header."""
    import xlsxwriter

    buffer = io.BytesIO()
    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "in_memory": True,
    }
    with xlsxwriter.Workbook(buffer, options) as workbook:
        bold = workbook.add_format({"bold": True})
        for name, table in tables.items():
            sheet = workbook.add_worksheet(_get_unique_sheet_name(name, workbook.sheetnames))
            caption = (captions or {}).get(name)
            if table.size > _MAX_SHEET_CELL_COUNT:
                sheet.write_string(0, 0, f"This table has {len(table):,} rows. Open its CSV file.")
                continue
            if caption:
                sheet.write_string(0, 0, caption, bold)
            _write_sheet(sheet, table, 2 if caption else 0, bold)
    path.write_bytes(buffer.getvalue())


def _write_sheet(sheet: Any, table: pd.DataFrame, header_row: int, header_format: Any) -> None:
    sheet.freeze_panes(header_row + 1, 0)
    for column_index, (label, column) in enumerate(table.items()):
        sheet.set_column(column_index, column_index, max(11, len(str(label)) + 2))
        sheet.write_string(header_row, column_index, str(label), header_format)
        cells = zip(column.tolist(), column.isna().tolist(), strict=True)
        for row_index, (value, is_missing) in enumerate(cells, start=header_row + 1):
            if isinstance(value, str):
                sheet.write_string(row_index, column_index, value)
            elif not is_missing:
                sheet.write(row_index, column_index, value)


def _get_unique_sheet_name(name: str, existing_names: Mapping[str, object]) -> str:
    sheet_name = re.sub(r"[\[\]:*?/\\']", "_", name)[:_MAX_SHEET_NAME_LENGTH]
    if sheet_name.lower() not in map(str.lower, existing_names):
        return sheet_name
    suffix = f"_{len(existing_names) + 1}"
    return sheet_name[: _MAX_SHEET_NAME_LENGTH - len(suffix)] + suffix
