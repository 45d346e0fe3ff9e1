"""Numbers in an item table that are not item parameters: padding, codes and summary rows."""

import math
import re

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.io.item_headings import LOCATION_ROLES, normalize_heading
from scoregauge.io.item_rows import RawItemTable

_STEP_ROLES = ("b", "step", "d", "tau", "intercept")
_MISSING_VALUE_CODES = (99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 99999)
_MAX_LOGIT = 10
_MAX_COINCIDENCE_PROBABILITY = 2e-4
_MIN_CLASSICAL_ITEM_COUNT = 10
_MAX_SCORE_HEADING = re.compile(r"max(imum)?(item)?(score|point|mark)s?|(score)?pointspossible")
_SUMMARY_LABEL = re.compile(
    r"(grand )?totals?|sum|means?|average|median|s\.?[de]\.?|m(in|ax)(imum)?", re.I
)


def parse_max_scores(table: RawItemTable) -> FloatArray:
    """Return the column that gives each item's maximum score, or else NaN."""
    for column, heading in enumerate(table.header):
        is_max_score = _MAX_SCORE_HEADING.fullmatch(normalize_heading(heading))
        if is_max_score and column not in table.ignored_columns and table.is_numeric(column):
            return table.parse_column(column)
    return np.full(len(table.body), np.nan)


def remove_zero_padding(table: RawItemTable, is_dichotomous: BoolArray) -> None:
    """Blank the zeros after an item's stated last step, and record other zeros that may pad."""
    stated_counts = table.parse_role("categories") - 1
    stated_counts = np.where(np.isnan(stated_counts), parse_max_scores(table), stated_counts)
    has_location = ~np.isnan(table.parse_role("b"))
    is_dichotomous = is_dichotomous | (stated_counts == 1)
    stated_counts = np.where(is_dichotomous, np.where(has_location, 0, 1), stated_counts)
    for role in _STEP_ROLES:
        steps = table.parse_series(role)
        is_trailing = np.logical_and.accumulate(np.nan_to_num(steps)[:, ::-1] == 0, axis=1)[:, ::-1]
        is_trailing_zero = is_trailing & (steps == 0)
        # flexMIRT prints category 0 as d1 = 0, which moves the last step by one column.
        offset = int(role in ("d", "tau") and not np.nan_to_num(steps[:, 0]).any())
        counts = np.where(is_dichotomous, stated_counts, stated_counts + offset)
        is_padding = is_trailing_zero & (np.arange(steps.shape[1]) >= counts[:, None])
        for row, index in np.argwhere(is_padding):
            table.body[row][table.roles[f"{role}#{index + 1}"]] = ""
        is_ambiguous = _find_possible_padding(table, role, steps, is_trailing_zero)
        message = (
            "its last step is 0, which may stand for no step; leave the cell blank, or add a "
            "column categories with each item's number of categories"
        )
        table.row_errors.append((is_ambiguous & np.isnan(stated_counts), message))


def _find_possible_padding(
    table: RawItemTable, role: str, steps: FloatArray, is_trailing_zero: BoolArray
) -> BoolArray:
    """Return the rows whose final zeros repeat, or break the usual order of the steps."""
    zero_counts = is_trailing_zero.sum(axis=1)
    is_deviation = role == "d" and table.has_role("b")
    if role == "intercept" or (role == "d" and not is_deviation):
        return np.zeros(len(steps), dtype=bool)  # adjacent-category intercepts have no order
    ascending_steps = np.nan_to_num(-steps if is_deviation else steps)
    has_earlier_steps = ascending_steps.any(axis=1)
    is_unordered = (ascending_steps > 0).any(axis=1)
    is_blank = np.isnan(steps)
    if (is_blank.any(axis=1) & ~is_blank.all(axis=1)).any():
        return np.zeros(len(steps), dtype=bool)  # this table leaves absent steps blank
    # Among steps with at most one decimal, an exact 0 is common.
    is_precise = (np.abs(ascending_steps - ascending_steps.round(1)) > 1e-9).any()
    is_unlikely = is_unordered & (is_precise or is_deviation)
    return has_earlier_steps & ((zero_counts > 1) | ((zero_counts == 1) & is_unlikely))


def find_missing_value_codes(table: RawItemTable) -> None:
    """Record parameters such as 999 in a table whose other locations are in logits."""
    roles = [role for role in table.roles if role.split("#")[0] in (*LOCATION_ROLES, "a")]
    if not roles:
        return
    values = np.abs(np.column_stack([table.parse_role(role) for role in roles]))
    is_code = np.isin(values, _MISSING_VALUE_CODES)
    if is_code.any() and not (values[~is_code] > 2 * _MAX_LOGIT).any():
        message = "a parameter such as 99 or 999 is a code for a missing value; leave it blank"
        table.row_errors.append((np.asarray(is_code.any(axis=1)), message))


def reject_classical_statistics(table: RawItemTable) -> None:
    """Refuse a column "difficulty" that holds proportions correct."""
    column = table.roles.get("b")
    if column is None or column in table.stated_columns or table.has_role("model", "D", "c"):
        return
    heading, difficulties = table.header[column], table.parse_role("b")
    is_proportion = (difficulties > 0) & (difficulties <= 1) & ~(table.parse_role("a") >= 1)
    is_long = len(difficulties) >= _MIN_CLASSICAL_ITEM_COUNT
    if is_long and "diff" in heading.lower() and is_proportion.all():
        raise InputError(
            f"every '{heading}' is in (0, 1], so the column may hold proportions correct, not IRT "
            f"difficulties. If they are IRT difficulties, pass `column={{'b': '{heading}'}}`."
        )


def reject_summary_rows(table: RawItemTable, names: list[str]) -> None:
    """Refuse a row that is labelled as a summary, or that holds the means of the rows above."""
    summary = next(filter(_SUMMARY_LABEL.fullmatch, [*names, *table.get_cells(0)]), None)
    if summary is None and _has_final_mean_row(table, names):
        summary = names[-1]
    if summary is not None:
        raise InputError(
            f"item '{summary}' looks like a summary row. Remove it, or give it an item's name."
        )


def _has_final_mean_row(table: RawItemTable, names: list[str]) -> bool:
    """Return whether the last row is the others' mean, and its name or precision confirms that."""
    is_numbered = [any(map(str.isdigit, name)) for name in names]
    has_label = not is_numbered[-1] and all(is_numbered[:-1])
    if len(names) < 4 or ("item" in table.roles and not has_label):
        return False
    match_probabilities = []
    for role in ("a", "a#1", "b", "b#1", "intercept"):
        values = table.parse_role(role)
        if not (np.isfinite(values[-1]) and np.isfinite(values[:-1]).any()):
            continue
        last_digit = 10.0 ** -len(f"{values[-1]:.6f}".rstrip("0").partition(".")[2])
        tolerance = 0.0101 if has_label else last_digit / 2 + 1e-9
        if abs(values[-1] - np.nanmean(values[:-1])) > tolerance:
            return False
        match_probabilities.append(min(1.0, tolerance / (np.nanstd(values[:-1]) + 1e-12)))
    is_confirmed = has_label or math.prod(match_probabilities) < _MAX_COINCIDENCE_PROBABILITY
    return bool(match_probabilities) and is_confirmed
