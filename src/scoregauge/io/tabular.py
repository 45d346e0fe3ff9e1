"""Files as rows of text cells, whatever their format."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoregauge.core.errors import InputError, format_list, prefix_errors
from scoregauge.io.delimited import (
    WHITESPACE,
    Rows,
    clean_cell,
    decode_text,
    detect_delimiter,
    split_rows,
)
from scoregauge.io.workbooks import WORKBOOKS, read_sheets, select_sheet

__all__ = [
    "WHITESPACE",
    "WORKBOOKS",
    "Rows",
    "detect_delimiter",
    "read_sheets",
    "select_sheet",
    "split_rows",
]

BLANKS = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", ".", "-", "–", "—", "*"}
)
PARQUET = (".parquet", ".pq")
STATISTICAL_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
"""The function of pyreadstat for each suffix of SPSS, Stata and SAS."""
_UNSUPPORTED_SUFFIXES = (".ods", ".xlsb", ".rds", ".rdata", ".rda", ".numbers")
NOT_TEXT = (*WORKBOOKS, *PARQUET, *STATISTICAL_READERS, *_UNSUPPORTED_SUFFIXES)
FOOTNOTE = re.compile(r"(#|\*|notes?\b|source\b).*|\S+( \S+){3,}", re.I)
MAX_TEXT_BYTE_COUNT = 200_000_000
_NUMBER_PATTERN = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_FORMAT_ERRORS = (
    pa.ArrowException,
    zipfile.BadZipFile,
    UnicodeError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Prefix `path` to any input error, and turn a library's error about the file into one."""
    with prefix_errors(path):
        try:
            yield
        except OSError as error:
            raise InputError(
                f"it cannot be read ({error.strerror or error}). Check the path."
            ) from None
        except _FORMAT_ERRORS as error:
            raise InputError(
                f"it is not a well-formed table ({error}). Save it again as CSV (UTF-8)."
            ) from None


def open_text_file(path: Path) -> IO[bytes]:
    """Open `path` for reading bytes, decompressed if its suffix is .gz, .bz2, .xz or .zip."""
    if path.suffix.lower() != ".zip":
        return _DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
        if len(names) != 1:
            raise InputError(f"a zip archive must hold one file; got {format_list(names) or 0}.")
        return archive.open(names[0])


def read_text(path: Path) -> str:
    """Return the whole of a text file."""
    with open_text_file(path) as file:
        data = file.read(MAX_TEXT_BYTE_COUNT + 1)
    if len(data) > MAX_TEXT_BYTE_COUNT:
        raise InputError("it is over 200 MB, which is too large for this kind of file.")
    return decode_text(data)


def is_number(cell: str) -> bool:
    """Return whether `parse_number` accepts `cell`, as it does a blank."""
    text = cell.strip().replace("−", "-")
    return text.lower() in BLANKS or bool(_NUMBER_PATTERN.fullmatch(text))


def parse_number(cell: str) -> float:
    """Parse a number with a decimal point or comma. A blank is NaN."""
    if not is_number(cell):
        raise InputError(f"'{cell[:40]}' is not a number")
    if cell.strip().lower() in BLANKS:
        return np.nan
    return float(cell.replace("−", "-").replace(",", "."))


def list_frame_rows(table: pd.DataFrame) -> Rows:
    """Return a DataFrame's header and cells as text. Numbers keep every digit."""
    cells = table.astype(object).where(table.notna(), "")
    return [[clean_cell(str(cell)) for cell in row] for row in [table.columns, *cells.to_numpy()]]


def read_statistical_file(path: Path, **options: Any) -> pd.DataFrame:
    """Read an SPSS, Stata or SAS file. Values declared as missing there are NaN."""
    import pyreadstat

    path.stat()  # for the usual message if the file is absent
    try:
        return getattr(pyreadstat, STATISTICAL_READERS[path.suffix.lower()])(str(path), **options)[
            0
        ]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"it is not a readable {path.suffix} file ({error}).") from None


def read_rows(path: Path, sheet: str | None, is_candidate: Callable[[Rows], bool]) -> Rows:
    """Return every row of a file. In a workbook, `is_candidate` finds the sheet if it is None."""
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        sheets = read_sheets(path)
        return sheets[select_sheet(sheets, sheet, is_candidate)]
    if sheet is not None:
        raise InputError(f"`sheet` applies to a workbook only; got '{sheet}' for this file.")
    if suffix in PARQUET:
        return list_frame_rows(with_named_index(pd.read_parquet(path)))
    if suffix in STATISTICAL_READERS:
        return list_frame_rows(read_statistical_file(path).convert_dtypes())
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"{suffix} files are not read. Save it as CSV, xlsx or Parquet.")
    text = read_text(path)
    return split_rows(text, detect_delimiter(text))


def with_named_index(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with an index that holds names as a column."""
    if table.index.name is None and pd.api.types.is_integer_dtype(table.index):
        return table
    return table.reset_index(names=table.index.name or "", allow_duplicates=True)
