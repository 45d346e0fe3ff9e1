"""flexMIRT's -prm.txt file, and the refusal of IRTPRO's."""

import re

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.io.formats.records import (
    ItemSource,
    ParsedItemFile,
    Record,
    build_general_population,
    build_numbered_columns,
    parse_numbers,
    standardize_specific_slopes,
)
from scoregauge.model.item_models import compute_logistic_pair
from scoregauge.model.population import Histogram, validate_node_count

_MAX_DIMENSION_COUNT = 999


def _list_lines(source: ItemSource) -> list[str]:
    """Return tab-separated lines, also for a workbook."""
    return source.lines if source.is_text else ["\t".join(row).strip() for row in source.rows]


def _parse_item(cells: list[str], dimension_count: int, line_number: int) -> Record:
    label, model = cells[1], cells[4]
    if model == "1":
        logit, intercept, *slopes = parse_numbers(cells[6:], 2 + dimension_count, line_number)
        guessing = float(compute_logistic_pair(np.array(logit))[0])
        return {
            "model": "3pl",
            **build_numbered_columns("a", slopes),
            "d1": intercept,
            "c": guessing,
        }
    if model == "2":
        step_count = max(1, int(parse_numbers(cells[5:6], 1, line_number)[0]) - 1)
        values = parse_numbers(cells[6:], step_count + dimension_count, line_number)
        return {
            "model": "grm" if step_count > 1 else "2pl",
            **build_numbered_columns("a", values[step_count:]),
            **build_numbered_columns("d", values[:step_count]),
        }
    raise InputError(
        f"item {label} is a nominal or GPCM item (flexMIRT model {model}), which this file holds "
        "as contrasts. For GPCM items, put the printed output's a, b and d1, d2, … in a table."
    )


def _parse_group(
    parsed: ParsedItemFile, cells: list[str], dimension_count: int, line_number: int
) -> None:
    group, distribution = cells[2], cells[4]
    if distribution == "0":
        value_count = dimension_count * (dimension_count + 3) // 2
        values = parse_numbers(cells[5:], value_count, line_number)
        covariance = np.zeros((dimension_count, dimension_count))
        covariance[np.tril_indices(dimension_count)] = values[dimension_count:]
        parsed.populations[group] = build_general_population(values[:dimension_count], covariance)
        standardize_specific_slopes((r for r in parsed.records if r["group"] == group), covariance)
    elif distribution == "1" and dimension_count == 1:
        node_count, limit = parse_numbers(cells[5:7], 2, line_number)
        validate_node_count(abs(node_count))
        weights = parse_numbers(cells[9:], int(node_count), line_number)
        parsed.populations[group] = Histogram(np.linspace(-limit, limit, len(weights)), weights)
    else:
        raise InputError(
            f"line {line_number}: only normal populations and one-dimensional histograms are "
            "read. Remove the line, and pass `population`."
        )


def parse_flexmirt(source: ItemSource) -> ParsedItemFile | None:
    lines = _list_lines(source)
    if not re.match(r"1\t[^\t]+(\t\d+){4}\t", next(filter(str.strip, lines), "")):
        return None
    parsed, group_rows = ParsedItemFile("flexMIRT", exclusive_column="group"), []
    for line_number, line in enumerate(lines, start=1):
        cells = [cell.strip() for cell in line.strip().split("\t")]
        if cells == [""]:
            continue
        if cells[0] not in ("0", "1") or len(cells) < 7:
            raise InputError(f"line {line_number} is neither a flexMIRT item row nor a group row.")
        dimension_count = int(parse_numbers(cells[3:4], 1, line_number)[0])
        if not 0 < dimension_count <= _MAX_DIMENSION_COUNT:
            raise InputError(f"line {line_number}: {cells[1]} has {cells[3]} dimensions.")
        if cells[0] == "0":
            group_rows.append((cells, dimension_count, line_number))
            continue
        try:
            item = _parse_item(cells, dimension_count, line_number)
        except InputError as error:
            raise InputError(f"{cells[1]}, with {dimension_count} dimensions: {error}") from None
        parsed.records.append({"item": cells[1], "group": cells[2], **item})
    for group_row in group_rows:
        _parse_group(parsed, *group_row)
    return parsed


def reject_irtpro_parameters(source: ItemSource) -> None:
    first_line = next(filter(str.strip, _list_lines(source)), "")
    if re.fullmatch(r"[^\t]+\t\d\t[123]\t\d+(\t-?\d*\.\d+(e[-+]?\d+)?){2,}\s*", first_line, re.I):
        raise InputError(
            "it looks like IRTPRO's -prm.txt file, whose layout is not read. Copy the table of "
            "item parameter estimates from IRTPRO's output instead (Item, Label, a, c, b)."
        )
