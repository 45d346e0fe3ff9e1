"""Conversion of an item table's steps, intercepts and specific slopes to canonical arrays."""

import numpy as np

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.io.item_headings import normalize_heading
from scoregauge.io.item_rows import RawItemTable
from scoregauge.io.tabular import BLANKS

_ROUNDING_TOLERANCE = 0.02
_MAX_TESTLET_PROPORTION = 0.75


def find_filled_rows(values: FloatArray) -> BoolArray:
    return np.asarray(~np.isnan(values).all(axis=1))


def coalesce_rows(*matrices: FloatArray) -> FloatArray:
    """Return each row from the first matrix in which it is filled."""
    result = np.full((len(matrices[0]), max(matrix.shape[1] for matrix in matrices)), np.nan)
    for matrix in matrices:
        is_blank = ~find_filled_rows(result)
        result[is_blank, : matrix.shape[1]] = matrix[is_blank]
    return result


def _compute_row_means(values: FloatArray) -> FloatArray:
    return np.nansum(values, axis=1) / np.maximum((~np.isnan(values)).sum(axis=1), 1)


def _is_centred(values: FloatArray) -> bool:
    return bool((np.abs(_compute_row_means(values)) <= _ROUNDING_TOLERANCE).all())


def _remove_reference_category(table: RawItemTable, role: str) -> FloatArray:
    """Return the deviations of `role`, without a first column that is category 0's constant 0."""
    deviations = table.parse_series(role)
    filled = deviations[find_filled_rows(deviations)]
    has_later_steps = not np.isnan(filled[:, 1:]).all()
    is_reference = has_later_steps and (filled[:, 0] == 0).all() and _is_centred(filled[:, 1:])
    if is_reference and np.nan_to_num(filled).any():
        table.notes.append(f"{role}1 is 0 for every item, so it is category 0 and not a step.")
        return deviations[:, 1:]
    return deviations


def _parse_steps(table: RawItemTable) -> FloatArray:
    """Return the steps: from b; b1, b2, …; b minus d1, d2, …; or b plus tau1, tau2, …"""
    if table.has_role("step") and table.has_role("b"):
        raise InputError(
            "step columns beside a difficulty are ambiguous. With `column`, give them the roles "
            "b1, b2, … if they are the steps, d1, d2, … if step k is b - dk, or tau1, tau2, … if "
            "it is b + tauk."
        )
    has_step_zero = np.nan_to_num([table.parse_role("d#0"), table.parse_role("tau#0")]).any()
    if "b#0" in table.roles or has_step_zero:
        raise InputError(
            "it has a step 0 beside difficulties. Ignore it, or renumber the steps, with `column`."
        )
    locations = table.parse_role("b")[:, None]
    steps = coalesce_rows(table.parse_series("b"), table.parse_series("step"))
    deviations, thresholds = (_remove_reference_category(table, role) for role in ("d", "tau"))
    is_off_centre = np.abs(locations[:, 0] - _compute_row_means(steps)) > _ROUNDING_TOLERANCE
    is_off_centre &= find_filled_rows(steps)
    if is_off_centre.any() and has_rasch_measure(table) and _is_centred(steps):
        table.notes.append("Step k is the measure plus threshold k.")
        steps, is_off_centre = steps + locations, np.zeros(len(steps), dtype=bool)
    form_counts = sum(
        find_filled_rows(values).astype(int) for values in (steps, deviations, thresholds)
    )
    has_offsets = find_filled_rows(deviations) | find_filled_rows(thresholds)
    table.row_errors += [
        (np.asarray(form_counts) > 1, "it has steps in two forms (b1, d1 or tau1)"),
        (has_offsets & np.isnan(locations[:, 0]), "its d or tau columns need a difficulty b"),
        (
            is_off_centre,
            "its b is not the mean of b1, b2, …; if those are deviations, give them the roles d1, "
            "d2, … (step k is b - dk) or tau1, tau2, … (b + tauk) with `column`",
        ),
    ]
    return coalesce_rows(steps, locations - deviations, locations + thresholds, locations)


def has_rasch_measure(table: RawItemTable) -> bool:
    """Return whether the difficulty is headed "measure" and has no slope, as in Rasch software."""
    heading = table.header[table.roles["b"]] if "b" in table.roles else ""
    return normalize_heading(heading).endswith("measure") and not table.has_role("a")


def _parse_intercepts(table: RawItemTable) -> FloatArray:
    """Return the intercepts, relative to that of category 0 where the table has it."""
    if table.has_role("d") and "a#1" not in table.roles:
        raise InputError(
            "d1, d2, … need a column b if they are step deviations. If they are intercepts, give "
            "them the roles intercept1, intercept2, … with `column`."
        )
    if table.has_role("tau"):
        raise InputError("tau1, tau2, … need a column b, because step k is b + tauk.")
    numbered = coalesce_rows(table.parse_series("d"), table.parse_series("intercept"))
    reference = np.nan_to_num(table.parse_role("d#0", "intercept#0"))[:, None]
    return coalesce_rows(numbered - reference, table.parse_role("intercept")[:, None])


def parse_locations(table: RawItemTable) -> tuple[FloatArray, BoolArray]:
    """Return each item's steps or intercepts, and the mask of the items that have intercepts."""
    if not table.has_role("b", "step"):
        return _parse_intercepts(table), np.ones(len(table.body), dtype=bool)
    steps = _parse_steps(table)
    reference = np.nan_to_num(table.parse_role("intercept#0"))[:, None]
    intercepts = coalesce_rows(
        table.parse_series("intercept") - reference, table.parse_role("intercept")[:, None]
    )
    has_intercepts = find_filled_rows(intercepts)
    message = "it has both difficulties and intercepts; ignore one form with `column`"
    table.row_errors.append((has_intercepts & find_filled_rows(steps), message))
    return coalesce_rows(intercepts, steps), has_intercepts


def parse_scoring_coefficients(table: RawItemTable) -> FloatArray:
    """Return ak1, ak2, …, relative to ak0."""
    return table.parse_series("ak") - np.nan_to_num(table.parse_role("ak#0"))[:, None]


def parse_testlet_columns(table: RawItemTable, slopes: FloatArray) -> dict[str, object]:
    """Return the canonical testlet columns, from such columns or from a bifactor slope matrix."""
    columns: dict[str, object] = {
        role: table.parse_role(role)
        for role in ("a_specific", "testlet_variance")
        if role in table.roles
    }
    if "testlet" in table.roles:
        cells = table.get_cells(table.roles["testlet"])
        columns["testlet"] = ["" if cell.lower() in BLANKS else cell for cell in cells]
    factor_roles = [r for r in table.roles if r.startswith(("a#", "specific#")) and r != "a#1"]
    if not factor_roles:
        return columns
    headings = np.array([table.header[table.roles[role]] for role in factor_roles])
    loadings = np.nan_to_num(np.column_stack([table.parse_role(role) for role in factor_roles]))
    is_loaded = loadings != 0
    if not is_loaded.any():
        return columns
    is_bifactor = (
        not columns
        and is_loaded.sum(axis=1).max() == 1
        and (slopes != 0).all()
        and is_loaded.mean(axis=0).max() <= _MAX_TESTLET_PROPORTION
    )
    if not is_bifactor:
        raise InputError(
            f"{format_list(headings[is_loaded.any(axis=0)])} holds slopes for several dimensions "
            "that are not a bifactor structure, in which every item loads on the first dimension "
            "and on at most one other. Other multidimensional models are not supported."
        )
    table.notes.append(
        "The slopes were read as a bifactor model, with uncorrelated N(0, 1) specific factors "
        f"{format_list(headings[is_loaded.any(axis=0)])}."
    )
    labels = np.where(is_loaded.any(axis=1), headings[is_loaded.argmax(axis=1)], "")
    return {"testlet": labels.tolist(), "a_specific": loadings.sum(axis=1)}
