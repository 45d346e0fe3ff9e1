"""R mirt's coefficients, where they are not an ordinary item table."""

import re

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.io.delimited import WHITESPACE, split_rows
from scoregauge.io.formats.records import (
    ItemSource,
    ParsedItemFile,
    Record,
    build_general_population,
    build_numbered_columns,
    standardize_specific_slopes,
)
from scoregauge.io.tabular import parse_number

_SECTION = re.compile(r"^\$(\S.*?)\s*$", re.M)


def _parse_matrix(text: str) -> dict[str, dict[str, str]]:
    """Return a printed matrix by row and column name. R prints a wide one in several panels."""
    matrix: dict[str, dict[str, str]] = {}
    for panel in re.split(r"\n(?= )", text.strip("\n")):
        header, *rows = [row for row in split_rows(panel, WHITESPACE) if row] or [[]]
        for row in rows:
            name_length = len(row) - len(header)
            if name_length < 1:
                raise InputError(f"the row {row[0]} does not match its header.")
            cells = zip(header, row[name_length:], strict=True)
            matrix.setdefault(" ".join(row[:name_length]), {}).update(cells)
    return matrix


def _split_groups(text: str) -> dict[str, dict[str, str]]:
    """Return each group's sections by name. A group's name is a section without a body."""
    _, *parts = _SECTION.split(text)
    groups: dict[str, dict[str, str]] = {}
    label = ""
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        name = name.rpartition("$")[2].strip("`")
        if not body.strip():
            label = name
        elif groups.setdefault(label, {}).setdefault(name, body) is not body:
            raise InputError(f"it has two ${name} sections without group names. Keep one.")
    return groups


def _parse_moments(sections: dict[str, str]) -> tuple[list[float], np.ndarray]:
    lines = list(filter(str.strip, sections["means"].splitlines()))
    means = [parse_number(cell) for line in lines[1::2] for cell in line.split()]
    rows = [
        list(map(parse_number, row.values())) for row in _parse_matrix(sections["cov"]).values()
    ]
    if not means or [len(row) for row in rows] != [len(means)] * len(means):
        raise InputError("its $means and $cov do not have the same dimensions.")
    return means, np.nan_to_num(np.array(rows))  # older versions print NA above the diagonal


def parse_printed_mirt(source: ItemSource) -> ParsedItemFile | None:
    """Parse what R prints for coef(fit, simplify = TRUE), for one group or several."""
    if not any(re.fullmatch(r"\$(\S+\$)?items\s*", line) for line in source.lines):
        return None
    parsed = ParsedItemFile("R mirt", exclusive_column="group")
    for label, sections in _split_groups("\n".join(source.lines)).items():
        if other_names := [name for name in sections if name not in ("items", "means", "cov")]:
            raise InputError(
                f"it is R mirt output with the section ${other_names[0]}, so $means and $cov do "
                "not describe the population. Delete that section, and pass the `population`."
            )
        if len(sections) < 3:
            raise InputError("R mirt's printed output needs the sections $items, $means and $cov.")
        matrix = _parse_matrix(sections["items"])
        records: list[Record] = [
            {"item": name, **row, "group": label} for name, row in matrix.items()
        ]
        means, covariance = _parse_moments(sections)
        parsed.populations[label] = build_general_population(means, covariance)
        standardize_specific_slopes(records, covariance)
        parsed.records += records
    return parsed


def parse_bock_table(source: ItemSource) -> ParsedItemFile | None:
    """Parse nominal items in Bock's form, P(k) ∝ exp(ak * theta + ck), as IRTpars gives them."""
    rows = source.find_table(r"(item)?,a1(,a\d+)+,c1(,c\d+)+")
    if rows is None:
        return None
    parsed = ParsedItemFile("R mirt (nominal)")
    for row in rows:
        name, *_ = row.values()
        slopes, intercepts = (
            np.array([parse_number(cell) for key, cell in row.items() if key.startswith(prefix)])
            for prefix in "ac"
        )
        if not np.array_equal(np.isnan(slopes), np.isnan(intercepts)):
            raise InputError(f"item {name} needs one a and one c for each category.")
        parsed.records.append(
            {
                "item": name,
                "model": "nominal",
                "a1": 1,
                **build_numbered_columns("ak", slopes.tolist(), first=0),
                **build_numbered_columns("d", intercepts.tolist(), first=0),
            }
        )
    return parsed
