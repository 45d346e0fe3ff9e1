"""Winsteps's item file (IFILE), as text or a workbook, with its structure file (SFILE)."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scoregauge.core.errors import InputError, format_list
from scoregauge.io import tabular
from scoregauge.io.delimited import split_rows
from scoregauge.io.formats.records import (
    ItemSource,
    ParsedItemFile,
    Record,
    build_numbered_columns,
    parse_numbers,
)
from scoregauge.io.tabular import Rows

_HEADER = re.compile(r"\W*ENTRY\W+MEASURE\W+ST", re.I)
_ITEM_STRUCTURE_HEADER = re.compile(r"\W*ENTRY\W+STAT\w*\W+MAX\b", re.I)
_ITEM_TITLE = re.compile(r"\W*(ITEM|QUESTION|TASK|ACT\b|TAP\b)", re.I)
_MAX_LOGIT_MEASURE = 20
_MAX_DICHOTOMOUS_RMSR = 0.6
_UNIT_REMEDY = "Write it again with USCALE=1 and UIMEAN=0."


class _Item(NamedTuple):
    entry: int
    name: str
    measure: float
    status: float
    response_count: float
    score: float
    cells: dict[str, str]

    def parse_field(self, *headings: str) -> float:
        return tabular.parse_number(next((self.cells[h] for h in headings if h in self.cells), ""))

    @property
    def is_polytomous(self) -> bool:
        return self.score > self.response_count or self.parse_field("RMSR") > _MAX_DICHOTOMOUS_RMSR


def _split_lines(lines: list[str]) -> Rows:
    """Return the cells, without the semicolon that marks the header and unusual items."""
    lines = [re.sub(r'^\s*("?);', r"\1", line) for line in lines]
    if delimiter := next((mark for mark in "\t,;" if mark in lines[0]), None):
        return split_rows("\n".join(lines), delimiter)
    return [line.strip().split(None, len(lines[0].split()) - 1) for line in lines]


def _parse_items(rows: Rows, first_line_number: int) -> list[_Item]:
    offset = next(index for index, cell in enumerate(rows[0]) if cell.strip(";"))
    header = [cell.strip("; ").upper() for cell in rows[0][offset:]]
    items = []
    for line_number, row in enumerate(rows[1:], start=first_line_number + 1):
        if not any(row):
            continue
        cells = [row[offset].lstrip("; "), *row[offset + 1 :]] if len(row) > offset else row
        entry, measure, status, count, score = parse_numbers(cells[:5], 5, line_number)
        by_heading = dict(zip(header, cells, strict=False))
        name = by_heading.get("NAME") or f"{entry:g}"
        items.append(_Item(int(entry), name, measure, status, count, score, by_heading))
    return items


def _validate_title(titles: list[str]) -> None:
    """A person file has the same columns. The title begins with the analysis's word for a row."""
    words = [title for title in titles if re.search(r"\w", title)]
    if words and not any(map(_ITEM_TITLE.match, words)):
        first_word = re.findall(r"\w+", words[0])[0]
        raise InputError(
            f"its title begins with {first_word}, not ITEM, so it may be Winsteps's person file "
            "(PFILE). Give the item file (IFILE); if this is it, change that word to ITEM."
        )


def _validate_unit(items: list[_Item]) -> None:
    """Refuse measures that USCALE or UIMEAN took out of logits."""
    if large := next((item for item in items if abs(item.measure) > _MAX_LOGIT_MEASURE), None):
        raise InputError(
            f"item {large.name} has measure {large.measure:g}, not in logits. {_UNIT_REMEDY}"
        )
    items = [item for item in items if item.status > 0 and item.response_count > 0]
    measures = [item.measure for item in items]
    means = [item.score / item.response_count for item in items]
    if (
        len(items) > 3
        and np.ptp(measures)
        and np.ptp(means)
        and np.corrcoef(measures, means)[0, 1] > 0.7
    ):
        raise InputError(
            "its measures rise with the scores, as those of persons or of a negative USCALE do. "
            "Give the item file (IFILE), written with USCALE=1."
        )
    # In logits, the standard error is near 1 / sqrt(count * residual variance).
    ratios = []
    for item, mean in zip(items, means, strict=True):
        residual_sd = item.parse_field("RMSR")
        if np.isnan(residual_sd) and 0 < mean < 1:
            residual_sd = 0.9 * (mean * (1 - mean)) ** 0.5
        error = item.parse_field("MODLSE", "ERROR", "REALSE") + np.array([-0.005, 0.005])
        ratios.append(error * residual_sd * item.response_count**0.5)
    ratios = [ratio for ratio in ratios if np.isfinite(ratio).all()]
    if len(ratios) > 2:
        lowest, highest = np.median(ratios, axis=0)
        if highest < 0.75 or lowest > (2.5 if any(i.is_polytomous for i in items) else 1.5):
            raise InputError(
                f"its standard errors are about {(lowest + highest) / 2:.2g} times those that its "
                f"counts imply in logits, so the measures are rescaled. {_UNIT_REMEDY}"
            )


def _read_thresholds(path: Path) -> dict[int | None, list[float]]:
    """Return an SFILE's Andrich thresholds by item entry; under None if all items share them."""
    with tabular.translate_read_errors(path):
        source = ItemSource.from_path(path)
        lines = source.lines if source.is_text else [" ".join(row) for row in source.rows]
        structures: dict[int | None, list[tuple[float, float]]] = {}
        for line_number, line in enumerate(lines, start=1):
            cells = re.findall(r'[^\s,"]+', line.partition(";")[0])
            if not cells or (not structures and not tabular.is_number(cells[0])):
                continue
            *entry, category, value = parse_numbers(cells, min(max(len(cells), 2), 3), line_number)
            structures.setdefault(int(entry[0]) if entry else None, []).append((category, value))
        thresholds = {}
        for key, pairs in structures.items():
            categories, values = zip(*pairs, strict=True)
            if (np.diff(categories) != 1).any() or not np.abs(values).max() <= _MAX_LOGIT_MEASURE:
                raise InputError(
                    "an SFILE needs consecutive categories, with thresholds in logits; got the "
                    f"categories {format_list(f'{category:g}' for category in categories)}."
                )
            # The lowest category has no threshold, and is listed with 0.
            thresholds[key] = list(values[1:] if values[0] == 0 and len(values) > 1 else values)
        if not thresholds:
            raise InputError("it holds no thresholds. Give Winsteps's SFILE.")
        return thresholds


def _build_record(
    item: _Item, thresholds: list[float] | None, has_steps_file: bool, is_shared: bool
) -> Record:
    if thresholds is not None and len(thresholds) > 1:
        steps = build_numbered_columns("b", (item.measure + threshold for threshold in thresholds))
        return {"item": item.name, "model": "rsm" if is_shared else "pcm", **steps}
    if item.is_polytomous or (has_steps_file and thresholds is None):
        raise InputError(
            f"`steps_file` has no thresholds for item {item.name} (entry {item.entry})."
            if has_steps_file
            else f"item {item.name} has more than two categories, and an IFILE has no thresholds. "
            "Pass Winsteps's SFILE as `steps_file`."
        )
    return {"item": item.name, "model": "rasch", "b": item.measure}


def parse_winsteps(source: ItemSource) -> ParsedItemFile | None:
    lines = source.lines[:20] if source.is_text else [" ".join(row) for row in source.rows[:20]]
    if any(map(_ITEM_STRUCTURE_HEADER.match, lines)):
        raise InputError(
            "it is Winsteps's ISFILE, which is not read. Give the IFILE, with the SFILE as "
            "`steps_file`."
        )
    start = next((index for index, line in enumerate(lines) if _HEADER.match(line)), None)
    if start is None:
        return None
    _validate_title(lines[:start])
    rows = _split_lines(source.lines[start:]) if source.is_text else source.rows[start:]
    all_items = _parse_items(rows, start + 1)
    deleted = [item for item in all_items if item.status < -1]
    unweighted = [i for i in all_items if i.status >= -1 and i.parse_field("WEIGHT") == 0]
    items = [i for i in all_items if i.status >= -1 and i.parse_field("WEIGHT") != 0]
    if weighted := [item.name for item in items if abs(item.parse_field("WEIGHT") - 1) > 0]:
        raise InputError(
            f"item {format_list(weighted)} has a WEIGHT other than 0 or 1, and weighted measures "
            "are not Rasch measures. Calibrate without IWEIGHT, and pass the weights as `weights`."
        )

    parsed = ParsedItemFile("Winsteps", uses_steps_file=True)
    thresholds = _read_thresholds(source.steps_path) if source.steps_path else {}
    # The SFILE lists one item of each grouping. In grouping 0, each item has its own thresholds.
    groupings = {item.entry: item.cells.get("G", "0") for item in all_items}
    by_grouping = {groupings.get(entry or 0, "0"): values for entry, values in thresholds.items()}
    by_grouping.pop("0", None)
    for item in items:
        shared = thresholds.get(None, by_grouping.get(groupings[item.entry]))
        values = thresholds.get(item.entry, shared)
        parsed.records.append(_build_record(item, values, bool(thresholds), shared is not None))
    _validate_unit(items)
    for description, members in (
        ("Extreme items, kept at their extrapolated measures", [i for i in items if i.status < 1]),
        ("Deleted or unanswered items, left out", deleted),
        ("Items with WEIGHT 0, left out", unweighted),
    ):
        if members:
            parsed.notes.append(f"{description}: {format_list((i.name for i in members), 50)}.")
    return parsed
