"""PARSCALE's .PAR file."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from scoregauge.core.errors import InputError
from scoregauge.io.formats.records import (
    ItemSource,
    ParsedItemFile,
    build_numbered_columns,
    parse_fortran_fields,
    parse_numbers,
)

_COUNTS_LINE = re.compile(r".{8}([ \d]{4}\d){4,}\s*$")
_ITEM_LINE = re.compile(r".{8}[ \d]{4}\d.{4}[ \d-]{4}\.\d{5}")
_FIRST_PARTIAL_CREDIT_CODE = 5


class _Item(NamedTuple):
    name: str
    category_count: int
    slope: float
    location: float
    guessing: float


def _parse_item(line: str, line_number: int) -> _Item:
    category_count = int(parse_numbers([line[8:13]], 1, line_number)[0])
    slope, location, guessing = parse_fortran_fields(line[17:], 6, line_number)[::2]
    return _Item(line[13:17].strip(), category_count, slope, location, guessing)


def _parse_category_values(lines: Iterator[tuple[int, str]], count: int) -> list[float]:
    values: list[float] = []
    while len(values) < count:
        line_number, line = next(lines, (0, ""))
        if not line_number:
            raise InputError("it ends before the last block's category parameters.")
        values += parse_fortran_fields(line, len(line.rstrip()) // 10, line_number)
    return values[:count]


def parse_parscale(source: ItemSource) -> ParsedItemFile | None:
    lines = source.lines
    if len(lines) < 6 or not _COUNTS_LINE.match(lines[2]) or not any(map(_ITEM_LINE.match, lines)):
        return None
    _, item_count, model_code = parse_numbers(lines[2][8:].split()[:3], 3, 3)
    is_graded, parsed = model_code < _FIRST_PARTIAL_CREDIT_CODE, ParsedItemFile("PARSCALE")
    start = next(index for index, line in enumerate(lines) if _ITEM_LINE.match(line))
    remaining_lines = (
        (line_number, line)
        for line_number, line in enumerate(lines[start:], start=start + 1)
        if line.strip() and not line.startswith("GROUP ")
    )
    block: list[_Item] = []
    for line_number, line in remaining_lines:
        if _ITEM_LINE.match(line):
            block.append(_parse_item(line, line_number))
            continue
        if not block or block[0].category_count < 2:
            raise InputError(f"line {line_number} is not a PARSCALE item row. It may be damaged.")
        # A block's items share the category parameters after it. Their standard errors follow.
        count = block[0].category_count
        values = _parse_category_values(chain([(line_number, line)], remaining_lines), count)
        _parse_category_values(remaining_lines, count)
        constant, deviations = (values[-1], values[:-1]) if is_graded else (values[0], values[1:])
        if constant != 0:
            raise InputError(
                f"line {line_number}: the category parameters do not fit model code {model_code:g}."
            )
        for item in block:
            dichotomous_model = "3pl" if item.guessing else "2pl"
            polytomous_model = "grm" if is_graded else "gpcm"
            parsed.records.append(
                {
                    "item": item.name,
                    "model": dichotomous_model if count == 2 else polytomous_model,
                    "a": item.slope,
                    "c": item.guessing,
                    **build_numbered_columns(
                        "b", (item.location - deviation for deviation in deviations)
                    ),
                }
            )
        block = []
    return parsed.validate_item_count(int(item_count))
