"""Readers of two-column tables: reported scales and histograms."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError, format_list, prefix_errors
from scoregauge.core.types import FloatArray
from scoregauge.io import tabular
from scoregauge.io.item_headings import normalize_heading
from scoregauge.model.population import Histogram

_RAW_SCORE = r"(raw|sum|summed|total)(score)?|score|numbercorrect"
_SCALE_SCORE = r"(scaled?|reported)(score)?|ss|tscore"
_THETA = r"theta|θ|ability|nodes?|points?|(bin)?(midpoint|cent(er|re))s?"
_WEIGHT = r"weights?|counts?|freq(uency)?|density|prob(ability)?|n"
_PROPORTION = r"percent(age)?|pct|proportion|posterior"
_OTHER_QUANTITY = (
    r"c?sem?|s[de]|(std|standard)err(or)?|cum\w*|percentile\w*|\w*id|person|student|examinee"
    r"|(bin)?(lower|upper)\w*|(raw|sum|summed)(score)?|scaled?score|counts?|freq(uency)?"
)
_MAX_EXPANDED_ROW_COUNT = 100_000
_SCORE_RANGE = re.compile(r"([0-9]{1,5}) ?[-–] ?([0-9]{1,5})")
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def _has_number(row: list[str]) -> bool:
    return any(re.search(r"\d", cell) and tabular.is_number(cell) for cell in row)


def _find_matching_columns(row: list[str], pattern: str) -> list[int]:
    return [k for k, cell in enumerate(row) if re.fullmatch(pattern, normalize_heading(cell))]


def _find_header(rows: tabular.Rows, patterns: tuple[str, str]) -> tuple[int, list[int]] | None:
    """Return the first row with a heading for each pattern, and their columns, pair by pair.

    A printed table may repeat the same two headings in several panels.
    """
    for index, row in enumerate(rows[:200]):
        matches = [_find_matching_columns(row, pattern) for pattern in patterns]
        has_one_heading = [len({row[column] for column in columns}) == 1 for columns in matches]
        if all(has_one_heading) and len(matches[0]) == len(matches[1]):
            return index, [column for pair in zip(*matches, strict=True) for column in pair]
    return None


def _validate_headings(headings: list[str], patterns: tuple[str, str], expected: str) -> None:
    """Refuse a two-column table whose heading names another quantity, such as an SE."""
    for heading, pattern in zip(headings, patterns, strict=False):
        name = normalize_heading(heading)
        if re.fullmatch(_OTHER_QUANTITY, name) and not re.fullmatch(pattern, name):
            raise InputError(
                f"it needs the columns {expected}; got {format_list(headings)}. If '{heading}' is "
                "one of them, rename it."
            )


def _is_keyed_by_theta(rows: tabular.Rows) -> bool:
    """Return whether the header has theta and scale but no score, whatever the titles say."""
    header = _find_header(rows, (_THETA, _SCALE_SCORE))
    return header is not None and not _find_matching_columns(rows[header[0]], _RAW_SCORE)


def _read_filled_rows(path: Path) -> tabular.Rows:
    rows = tabular.read_rows(path, None, lambda rows: any(map(_has_number, rows)))
    rows = [row for row in rows if any(row)]
    while rows and not any(rows[-1][1:]) and tabular.FOOTNOTE.fullmatch(rows[-1][0]):
        rows.pop()
    return rows


def _select_columns(rows: tabular.Rows, patterns: tuple[str, str], expected: str) -> tabular.Rows:
    """Return the two columns whose headings match `patterns`, or the table's only two."""
    if header := _find_header(rows, patterns):
        start, columns = header[0] + 1, header[1]
        width = len(rows[start - 1])
        for row in rows[: start - 1]:
            if all(_has_number(row[column : column + 1]) for column in columns[:2]):
                raise InputError(f"the row '{format_list(row, 6)}' is above the header. Move it.")
    else:
        start = next((k for k, row in enumerate(rows) if _has_number(row)), len(rows))
        columns = sorted({k for row in rows[start:] for k, cell in enumerate(row) if cell})
        headings, width = rows[start - 1] if start else [], max(columns, default=0) + 1
        first, second = (_find_matching_columns(headings, pattern) for pattern in patterns)
        if len(columns) == 2 and (columns[1] in first or columns[0] in second):
            columns.reverse()
        if len(columns) == 2 and len(headings) > max(columns):
            _validate_headings([headings[column] for column in columns], patterns, expected)
    if (len(columns) != 2 and not header) or start == len(rows):
        raise InputError(f"it needs the columns {expected}, with numbers below them.")
    if any(any(row[width:]) for row in rows[start:]):
        raise InputError("a row has more cells than the header. Check for decimal commas.")
    padded_rows = [row + [""] * (width - len(row)) for row in rows[start:]]
    pairs = [
        (row[first_column], row[second_column])
        for first_column, second_column in zip(columns[::2], columns[1::2], strict=True)
        for row in padded_rows
        if row[first_column] or row[second_column]
    ]
    return [[key for key, _ in pairs], [value for _, value in pairs]]


def _expand_score_ranges(keys: list[str], values: list[str]) -> tabular.Rows:
    """Repeat the row of a range such as 0-2 for each of its scores."""
    expanded_keys, expanded_values = [], []
    for key, value in zip(keys, values, strict=True):
        match = _SCORE_RANGE.fullmatch(key)
        scores = list(map(str, range(int(match[1]), int(match[2]) + 1))) if match else []
        expanded_keys += scores or [key]
        expanded_values += [value] * len(scores or [key])
        if match and len(expanded_keys) > _MAX_EXPANDED_ROW_COUNT:
            raise InputError(f"its ranges cover more than {_MAX_EXPANDED_ROW_COUNT:,} scores.")
    return [expanded_keys, expanded_values]


def _parse_numbers(cells: list[str], heading: str) -> FloatArray:
    """Return a column's numbers. A mark that could separate thousands is refused."""
    with prefix_errors(f"in the column {heading}"):
        values = np.array([tabular.parse_number(cell) for cell in cells])
    if match := next(filter(None, map(_GROUPED_NUMBER.fullmatch, cells)), None):
        marked_cells = [cell for cell in cells if match[1] in cell]
        has_larger_integer = any(cell.isdigit() and len(cell) > 1 for cell in cells)
        is_only_grouped = all(map(_GROUPED_NUMBER.fullmatch, marked_cells))
        if is_only_grouped and (match[1] == "," or has_larger_integer):
            raise InputError(
                f"in the column {heading}, '{match[0]}' may have a thousands mark. Write it "
                "without one, or with another number of decimals."
            )
    return values


def read_scale(source: str | Path) -> pd.DataFrame:
    """Read a raw-to-scale table, or the knots of a piecewise linear theta-to-scale rule.

    Parameters
    ----------
    source : str or Path
        A table with the columns `score` and `scale`, or `theta` and `scale`.

    Returns
    -------
    DataFrame
        Those two columns. It is a valid `scale` argument.

    Examples
    --------
    >>> import pandas as pd
    >>> pd.DataFrame({"Raw score": [0, 1], "Scale score": [200, 240]}).to_csv("s.csv", index=False)
    >>> sg.read_scale("s.csv")["scale"].tolist()
    [200.0, 240.0]
    """
    path = Path(source)
    with tabular.translate_read_errors(path):
        rows = _read_filled_rows(path)
        has_scores = any(_find_matching_columns(row, _RAW_SCORE) for row in rows[:200])
        has_theta = any(_find_matching_columns(row, r"theta|θ|ability") for row in rows[:200])
        has_scores &= not has_theta or not _is_keyed_by_theta(rows)
        is_knots = has_theta and not has_scores
        if has_theta and has_scores and not _find_header(rows, (_RAW_SCORE, _SCALE_SCORE)):
            raise InputError("it needs a column scale, beside the column score or theta.")
        key, pattern = ("theta", r"theta|θ|ability") if is_knots else ("score", _RAW_SCORE)
        keys, values = _select_columns(rows, (pattern, _SCALE_SCORE), f"{key} and scale")
        if not is_knots:
            keys, values = _expand_score_ranges(keys, values)
        with prefix_errors(f"in the column {key}"):
            key_values = [tabular.parse_number(cell) for cell in keys]
        table = pd.DataFrame({key: key_values, "scale": _parse_numbers(values, "scale")})
        return table.dropna(how="all").reset_index(drop=True)


def read_population(source: str | Path) -> Histogram:
    """Read a histogram of theta.

    Parameters
    ----------
    source : str or Path
        A table with the bins' centres `theta`, and their `weight`.

    Returns
    -------
    Histogram

    Examples
    --------
    >>> import pandas as pd
    >>> pd.DataFrame({"theta": [0, 1, 2], "count": [10, 20, 10]}).to_csv("h.csv", index=False)
    >>> sg.read_population("h.csv").mean
    1.0
    """
    path = Path(source)
    with tabular.translate_read_errors(path):
        rows = _read_filled_rows(path)
        has_proportions = not _find_header(rows, (_THETA, _WEIGHT)) and _find_header(
            rows, (_THETA, _PROPORTION)
        )
        patterns = (_THETA, _PROPORTION if has_proportions else _WEIGHT)
        nodes, weights = _select_columns(rows, patterns, "theta and weight")
        if all(cell.endswith("%") for cell in weights):
            weights = [cell.removesuffix("%") for cell in weights]
        with prefix_errors("in the column theta"):
            theta = [tabular.parse_number(cell) for cell in nodes]
        if repeated := [node for node, count in Counter(theta).items() if count > 1]:
            raise InputError(
                f"theta {repeated[0]:g} has more than one row. Keep one group's histogram, with "
                "one row for each bin."
            )
        return Histogram(theta, _parse_numbers(weights, "weight"))
