"""BILOG-MG's .PAR file."""

import re

from scoregauge.io.formats.records import ItemSource, ParsedItemFile, parse_fortran_fields

_ITEM_LINE = re.compile(r".{16}(\s*-?\d*\.\d{5}){10}")
_HEADER_LINE_COUNT = 4


def parse_bilog(source: ItemSource) -> ParsedItemFile | None:
    lines = source.lines
    body = lines[_HEADER_LINE_COUNT:]
    if not any(map(_ITEM_LINE.match, body[:4])) or not re.fullmatch(r"(\s+\d+){2,}\s*", lines[2]):
        return None
    parsed = ParsedItemFile("BILOG-MG", exclusive_column="subtest")
    for line_number, line in enumerate(body, start=_HEADER_LINE_COUNT + 1):
        if "." in line or (parsed.records and line.strip()):
            # Each value is followed by its standard error.
            _, slope, threshold, _, guessing = parse_fortran_fields(line[16:], 10, line_number)[::2]
            labels = {"item": line[:8].strip(), "subtest": line[8:16].strip()}
            parsed.records.append({**labels, "a": slope, "b": threshold, "c": guessing})
    return parsed.validate_item_count(int(lines[2].split()[1]))
