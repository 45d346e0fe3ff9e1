"""The input and the output of a format's parser, and the helpers that parsers share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.io import tabular
from scoregauge.io.delimited import WHITESPACE, detect_delimiter, split_rows
from scoregauge.io.tabular import Rows
from scoregauge.model.population import Normal, Population

Record = dict[str, object]
_MAX_TITLE_ROW_COUNT = 30


class ItemSource:
    """An item file as rows of cells and, if it is text, as lines."""

    def __init__(self, rows: Rows | None, text: str = "", steps_path: Path | None = None) -> None:
        self._rows, self._text, self.steps_path = rows, text, steps_path
        self.is_text, self.is_space_separated = rows is None, False
        self.lines = text.rstrip("\x1a").splitlines()

    @classmethod
    def from_path(cls, path: Path, steps_path: Path | None = None) -> ItemSource:
        if path.suffix.lower() in tabular.NOT_TEXT:
            return cls(tabular.read_rows(path, None, bool), steps_path=steps_path)
        return cls(None, tabular.read_text(path), steps_path)

    @property
    def rows(self) -> Rows:
        """The cells. Text is split on first use, because fixed-width layouts are not tables."""
        if self._rows is None:
            delimiter = detect_delimiter(self._text)
            self._rows = split_rows(self._text, delimiter)
            self.is_space_separated = delimiter == WHITESPACE
        return self._rows

    def find_table(self, pattern: str) -> list[dict[str, str]] | None:
        """Return the rows, by heading, below a header whose comma-joined cells match `pattern`."""
        for index, row in enumerate(self.rows[:_MAX_TITLE_ROW_COUNT]):
            if "," not in "".join(row) and re.fullmatch(pattern, ",".join(row).rstrip(",")):
                body = [cells for cells in self.rows[index + 1 :] if any(cells)]
                body = [r for r in body if any(r[1:]) or not tabular.FOOTNOTE.fullmatch(r[0])]
                if any(any(cells[len(row) :]) for cells in body):
                    raise InputError("a row has more cells than the header.")
                padding = [""] * len(row)
                return [dict(zip(row, cells + padding, strict=False)) for cells in body]
        return None


@dataclass
class ParsedItemFile:
    """One record per item. A test has one value of `exclusive_column`, which keys populations."""

    program: str
    records: list[Record] = field(default_factory=list)
    populations: dict[str, Population] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    exclusive_column: str = ""
    uses_steps_file: bool = False

    def build_rows(self) -> Rows:
        if not self.records:
            raise InputError("it holds no items.")
        header = list(dict.fromkeys(name for record in self.records for name in record))
        return [
            header,
            *([str(record.get(name, "")) for name in header] for record in self.records),
        ]

    def validate_item_count(self, stated_count: int) -> ParsedItemFile:
        if len(self.records) != stated_count:
            raise InputError(
                f"its header says {stated_count} items, but it holds {len(self.records)}. It is "
                "truncated, or has several groups or subtests; keep one complete set."
            )
        return self


def parse_numbers(cells: Sequence[str], count: int, line_number: int) -> list[float]:
    """Return the `count` finite numbers in `cells`."""
    try:
        values = [tabular.parse_number(cell) for cell in cells]
    except InputError as error:
        raise InputError(f"line {line_number}: {error}.") from None
    if len(values) != count or not np.isfinite(values).all():
        raise InputError(
            f"line {line_number} should hold {count} numbers. The file may be damaged."
        )
    return values


def parse_fortran_fields(text: str, count: int, line_number: int) -> list[float]:
    """Return `count` numbers from fields of width 10, which need no space between them."""
    return parse_numbers([text[10 * k : 10 * k + 10] for k in range(count)], count, line_number)


def build_numbered_columns(prefix: str, values: Iterable[object], first: int = 1) -> Record:
    return {f"{prefix}{number}": value for number, value in enumerate(values, start=first)}


def build_general_population(means: Sequence[float], covariance: np.ndarray) -> Normal:
    """Return the population of the first dimension. Any others must be specific factors."""
    if np.any(covariance[~np.eye(len(means), dtype=bool)]):
        raise InputError(
            f"its {len(means)} dimensions are correlated. Of multidimensional models, only "
            "bifactor and testlet models are supported."
        )
    if np.any(means[1:]) or (covariance.diagonal() < 0).any():
        raise InputError("a specific factor's mean is not 0, or a variance is negative.")
    return Normal(means[0], float(covariance[0, 0]) ** 0.5)


def standardize_specific_slopes(records: Iterable[Record], covariance: np.ndarray) -> None:
    """Rescale the slopes a2, a3, … to specific factors with variance 1."""
    for record in records:
        for dimension, variance in enumerate(covariance.diagonal()[1:].tolist(), start=2):
            slope = tabular.parse_number(str(record.get(f"a{dimension}", "")))
            record[f"a{dimension}"] = slope * variance**0.5
