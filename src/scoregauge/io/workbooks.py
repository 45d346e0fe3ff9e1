"""Excel workbooks as rows of text. A cell's error, such as #REF!, stays visible as its text."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.io.delimited import Rows, clean_cell

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
UNCALCULATED_FORMULA = "#formula without a saved value"


def read_sheets(path: Path) -> dict[str, Rows]:
    """Return each sheet's rows, padded to one length, without trailing empty rows or columns."""
    read_cells = _read_xls_cells if path.suffix.lower() == ".xls" else _read_xlsx_cells
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions
            sheets = read_cells(path)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # the libraries raise many types for a damaged file
        raise InputError(
            f"it is not a readable workbook ({error}). Save it again as xlsx."
        ) from None
    return {name: _format_cells(cells) for name, cells in sheets.items()}


def select_sheet(
    sheets: Mapping[str, Rows], sheet: str | None, is_candidate: Callable[[Rows], bool]
) -> str:
    """Return `sheet`, or else the name of the only sheet for which `is_candidate` holds."""
    if sheet is not None:
        if sheet not in sheets:
            raise InputError(format_unknown_value_message("sheet", sheet, sheets))
        return sheet
    names = [name for name, rows in sheets.items() if is_candidate(rows)] or [*sheets][:1]
    if len(names) != 1:
        raise InputError(f"several sheets could be meant: {format_list(names)}. Pass `sheet`.")
    return names[0]


def _read_xlsx_cells(path: Path) -> dict[str, list[list[Any]]]:
    import openpyxl

    def get_value(cell: Any, formula_cell: Any) -> Any:
        is_uncalculated = formula_cell.data_type == "f" and cell.data_type == "n"
        return UNCALCULATED_FORMULA if cell.value is None and is_uncalculated else cell.value

    sheets = {}
    with (
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as values,
        closing(openpyxl.load_workbook(path, read_only=True)) as formulas,
    ):
        for sheet, formula_sheet in zip(values.worksheets, formulas.worksheets, strict=True):
            sheet.reset_dimensions()  # some programs record wrong ones
            formula_sheet.reset_dimensions()
            rows = zip(sheet.rows, formula_sheet.rows, strict=True)
            sheets[sheet.title] = [list(map(get_value, *pair)) for pair in rows]
    return sheets


def _read_xls_cells(path: Path) -> dict[str, list[list[Any]]]:
    import xlrd

    def get_value(cell: Any) -> Any:
        is_error = cell.ctype == xlrd.XL_CELL_ERROR
        return xlrd.error_text_from_code[cell.value] if is_error else cell.value

    with xlrd.open_workbook(str(path)) as workbook:
        return {
            sheet.name: [list(map(get_value, row)) for row in sheet.get_rows()]
            for sheet in workbook.sheets()
        }


def _format_cells(cells: list[list[Any]]) -> Rows:
    rows = [list(map(_format_value, row)) for row in cells]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    while rows and not rows[-1]:
        rows.pop()
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def _format_value(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else clean_cell(str(value))
