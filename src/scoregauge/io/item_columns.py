"""Assignment of roles to an item table's columns. Each column is used, kept, or refused."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.io import item_headings
from scoregauge.io.item_headings import IGNORE
from scoregauge.io.item_rows import RawItemTable, is_fraction
from scoregauge.io.tabular import is_number
from scoregauge.model.item_models import ITEM_MODELS, ItemModel, get_item_model
from scoregauge.model.memberships import MEMBERSHIP_COLUMNS

_SCALING_CONSTANTS = (1, 1.7, 1.702)
_ROW_NAME_HEADING = re.compile(r"|X|\.\.\.1|V1|Unnamed: 0")  # as R and pandas label row names
_COLUMN_REMEDY = (
    "State its role with `column`: a, b, c, u, D, intercept, b1, b2, … (steps), d1, d2, … (step k "
    "is b - dk) or tau1, tau2, … (step k is b + tauk)"
)


def _parse_if_numeric(table: RawItemTable, column: int | None) -> FloatArray:
    if column is None or not table.is_numeric(column):
        return np.full(len(table.body), np.nan)
    return table.parse_column(column)


def _has_adjacent_tables(table: RawItemTable) -> bool:
    headings = list(filter(None, table.header))
    return len(headings) > 3 and 2 * len(set(headings)) <= len(headings)


def _find_model(cell: str) -> ItemModel | None:
    try:
        return get_item_model(re.sub(r"[\W_]", "", cell[:60].lower()))
    except InputError:
        return None


@dataclass
class ColumnAssignment:
    """Assigns `table.roles`, and records what the columns imply.

    `explained` holds the columns that have no role and are known not to be a parameter.
    `is_logistic_metric` is set if the columns show that D is 1.
    """

    table: RawItemTable
    explained: set[int] = field(default_factory=set)
    is_logistic_metric: bool = False
    has_row_numbers: bool = False

    def assign_roles(self, user_roles: Mapping[str, str], D: float | None) -> None:
        table, roles = self.table, self.table.roles
        for heading, role in user_roles.items():
            column = table.find_column(heading, "column")
            if role == IGNORE:
                self.explained.add(column)
                table.ignored_columns.add(column)
            else:
                roles[role] = column
                table.stated_columns.add(column)
        candidates = self._list_candidates(set(roles.values()) | self.explained)
        self._remove_redundant_intercepts(candidates)
        for column, role in candidates.items():
            if role in user_roles.values() or (role == "other_name" and role in roles):
                self.explained.add(column)
            elif role in roles and _has_adjacent_tables(table):
                raise InputError(
                    "it has tables side by side. Move the second table below the first."
                )
            elif role in roles:
                raise InputError(
                    f"the columns '{table.get_heading(roles[role])}' and '{table.header[column]}' "
                    f"mean the same. Pass `column={{'ignore': '{table.header[column]}'}}`, or "
                    "state the role of one with `column`."
                )
            elif role != "d":
                roles[role] = column
        d_columns = [column for column, role in candidates.items() if role == "d"]
        for column in sorted(d_columns, key=lambda k: table.header[k] != "D"):
            role = self._classify_column_d(column, len(d_columns) > 1, D)
            if roles.setdefault(role, column) != column:
                raise InputError(f"two columns could be {role}. State their roles with `column`.")
        if "testlet" in roles and not table.has_role("a_specific", "testlet_variance"):
            self.explained.add(roles.pop("testlet"))  # only a label
        if "a" in roles and "a#1" in roles:
            headings = format_list(table.header[roles[role]] for role in ("a", "a#1"))
            raise InputError(f"the columns {headings} both hold slopes. Ignore one with `column`.")
        self._assign_unlabelled_models()
        self._validate_parameter_like_columns()
        self._validate_column_after_steps()

    def _assign_unlabelled_models(self) -> None:
        """Use a column such as "type" if it holds model names, one of them polytomous."""
        table = self.table
        for column in [] if "model" in table.roles else self.list_unexplained_columns():
            cells = set(table.get_cells(column))
            models = list(map(_find_model, cells)) if len(cells) <= len(ITEM_MODELS) else []
            if all(models) and not all(model.is_dichotomous for model in filter(None, models)):
                table.roles["model"] = column
                table.notes.append(f"The models are in the column {table.get_heading(column)}.")
                return

    def _list_candidates(self, assigned_columns: set[int]) -> dict[int, str]:
        """Return the role that each other column's heading implies."""
        table, shape_names = self.table, item_headings.list_shape_parameter_names()
        names = [item_headings.normalize_heading(heading) for heading in table.header]
        candidates = {}
        for column, heading in enumerate(table.header):
            role = heading if heading in shape_names else item_headings.classify_heading(heading)
            if names[column] == "scale" and any(map(is_fraction, table.get_cells(column))):
                values = _parse_if_numeric(table, column)
                role = "D" if np.isin(values, _SCALING_CONSTANTS).all() else None
            if "means" in names and re.fullmatch(r"means|f1|cov(f1)?", names[column]):
                role = "mean" if names[column] == "means" else "variance"  # R mirt's whole list
            if role and column not in assigned_columns:
                candidates[column] = role
        self.is_logistic_metric |= any(re.fullmatch(r"taucat\d+", name) for name in names)
        return candidates

    def _remove_redundant_intercepts(self, candidates: dict[int, str]) -> None:
        """Drop intercepts that equal -a * b. IRTPRO and flexMIRT print them, with the heading c."""
        table = self.table
        columns = {role: column for column, role in candidates.items()} | table.roles
        slopes = _parse_if_numeric(table, columns.get("a"))
        for column, heading in enumerate(table.header):
            match = re.fullmatch(r"(c|d|intercept)(\d*)", item_headings.normalize_heading(heading))
            if not match or column in table.roles.values():
                continue
            role = f"b#{int(match[2])}" if match[2] else "b"
            difficulties = _parse_if_numeric(table, columns.get(role))
            intercepts = _parse_if_numeric(table, column)
            is_filled = ~np.isnan(intercepts)
            with np.errstate(all="ignore"):
                rounding_error = 0.0051 * (1 + np.abs(slopes) + np.abs(difficulties))
                is_redundant = np.abs(intercepts + slopes * difficulties) <= rounding_error
            if len(set(intercepts[is_filled])) > 1 and is_redundant[is_filled].all():
                candidates.pop(column, None)
                self.explained.add(column)
                self.is_logistic_metric = self.has_row_numbers = True
                table.notes.append(f"The column {heading} equals -a·b, so it is an intercept.")
        if self.has_row_numbers:
            for column, heading in enumerate(table.header):
                is_copy = np.array_equal(_parse_if_numeric(table, column), slopes)
                is_second_slope = candidates.get(column) == "a#1" and is_copy
                if is_second_slope or item_headings.normalize_heading(heading) == "logitg":
                    candidates.pop(column, None)
                    self.explained.add(column)

    def _classify_column_d(self, column: int, has_second_d: bool, D: float | None) -> str:
        table = self.table
        heading, values = table.header[column], table.parse_column(column)
        values = values[~np.isnan(values)]
        if heading == "D" and ("a" in table.header or has_second_d):
            return "D"
        if not table.has_role("b", "step"):
            return "intercept"
        is_all_ones = (values == 1).all()
        if is_all_ones and ("D" in table.roles or (heading == "d" and D is not None and D != 1)):
            return "u"
        may_be_asymptote = is_all_ones and "c" in table.roles and "u" not in table.roles and D != 1
        if np.isin(values, _SCALING_CONSTANTS).all() and not may_be_asymptote:
            return "D"
        raise InputError(
            f"the column '{heading}' is ambiguous. Pass `column={{'u': '{heading}'}}` if it is the "
            f"upper asymptote, or `column={{'D': '{heading}'}}` if it is the scaling constant. If "
            f"it is an intercept beside the difficulty, pass `column={{'ignore': '{heading}'}}`."
        )

    def list_unexplained_columns(self) -> list[int]:
        used_columns = set(self.table.roles.values()) | self.explained
        return [column for column in range(len(self.table.header)) if column not in used_columns]

    def _validate_parameter_like_columns(self) -> None:
        table = self.table
        for column in self.list_unexplained_columns():
            heading = table.header[column]
            if item_headings.is_parameter_like(heading) and table.is_numeric(column):
                raise InputError(
                    f"the column '{heading}' looks like a parameter, but its meaning is not "
                    f"certain. {_COLUMN_REMEDY}; or pass `column={{'ignore': '{heading}'}}`."
                )

    def _validate_column_after_steps(self) -> None:
        """Refuse a column that may hold one more step. A model does not state the step count."""
        table = self.table
        step_columns = [
            column
            for role, column in table.roles.items()
            if "#" in role and role.split("#")[0] in item_headings.LOCATION_ROLES
        ]
        if not step_columns or "categories" in table.roles:
            return
        column = max(step_columns) + 1
        if column not in self.list_unexplained_columns() or self._is_statistic(column):
            return
        values = _parse_if_numeric(table, column)
        is_ascending = (values > _parse_if_numeric(table, column - 1))[~np.isnan(values)].all()
        is_fractional = table.is_numeric(column) and any(map(is_fraction, table.get_cells(column)))
        if is_fractional and (is_ascending or not table.header[column]):
            heading = table.get_heading(column)
            raise InputError(
                f"the column '{heading}' follows the steps and could hold one more. "
                f"{_COLUMN_REMEDY}; or pass `column={{'ignore': '{heading}'}}`."
            )

    def validate_inferred_models(self, is_inferred: BoolArray) -> None:
        """Refuse an unknown fractional column in a row whose model was inferred from its cells."""
        table, headings = self.table, []
        for column in self.list_unexplained_columns():
            cells = [table.body[row][column] for row in np.flatnonzero(is_inferred)]
            filled_cells = [cell for cell in cells if cell]
            is_fractional = sum(map(is_fraction, filled_cells)) > 0 and (
                2 * sum(map(is_number, filled_cells)) > len(filled_cells)
            )
            if is_fractional and not self._is_statistic(column):
                headings.append(table.get_heading(column))
        if headings:
            raise InputError(
                f"the column {format_list(map(repr, headings))} holds fractional numbers that "
                f"could be a parameter, so the items' model cannot be inferred. {_COLUMN_REMEDY}. "
                f"If it is not a parameter, pass `column={{'ignore': '{headings[0]}'}}`, or state "
                "the items' `model`."
            )

    def _is_statistic(self, column: int) -> bool:
        table = self.table
        if table.header[column]:
            heading = table.header[column]
            return item_headings.is_statistic(heading) or heading.lower() in MEMBERSHIP_COLUMNS
        # Published tables put each standard error after its parameter, without a heading.
        error_columns = [
            k + 1
            for k in table.roles.values()
            if table.header[k + 1 : k + 2] == [""]
            and table.is_numeric(k)
            and table.is_numeric(k + 1)
        ]
        is_in_pattern = column in error_columns and len(error_columns) > 1
        return is_in_pattern and not (_parse_if_numeric(table, column) < 0).any()

    def assign_names(self) -> list[str]:
        """Return the items' names; their row numbers if no column holds names."""
        table = self.table
        row_numbers = [str(row + 1) for row in range(len(table.body))]
        roles = ["item", "other_name"]
        if self.has_row_numbers and table.get_cells(table.roles.get("item", 0)) == row_numbers:
            roles.reverse()  # IRTPRO's Item column numbers the rows, and Label holds the names
        named_columns = [table.roles[role] for role in roles if role in table.roles]
        filled_columns = [column for column in named_columns if any(table.get_cells(column))]
        column = filled_columns[0] if filled_columns else self._find_unlabelled_names(row_numbers)
        self.explained.update(named_columns)
        table.roles.pop("other_name", None)
        if column is None:
            return row_numbers
        table.roles["item"] = column
        names = table.get_cells(column)
        table.row_errors.append((np.array(names) == "", "it has no name"))
        return [name or f"in row {number}" for name, number in zip(names, row_numbers, strict=True)]

    def _find_unlabelled_names(self, row_numbers: list[str]) -> int | None:
        table = self.table
        columns = [k for k in self.list_unexplained_columns() if all(table.get_cells(k))]
        row_name_columns = [k for k in columns if _ROW_NAME_HEADING.fullmatch(table.header[k])]
        if text_columns := [k for k in row_name_columns if not table.is_numeric(k)]:
            return text_columns[-1]
        if 0 in row_name_columns and not any(map(is_fraction, table.get_cells(0))):
            return 0
        for column in columns:
            heading, cells = table.get_heading(column), table.get_cells(column)
            is_known = item_headings.is_statistic(heading) or item_headings.is_classification(
                heading
            )
            is_identifier = len(set(cells)) == len(cells) > 2 and not any(map(is_fraction, cells))
            if is_known or not is_identifier or cells == row_numbers:
                continue
            if column == 0 and not table.is_numeric(column):
                table.notes.append(f"The item names are in the column {heading}.")
                return column
            raise InputError(
                f"no column is headed item, and '{heading}' could hold the items' names. Pass "
                f"`column={{'item': '{heading}'}}`, or `column={{'ignore': '{heading}'}}` to "
                "number the items by row."
            )
        return None

    def validate_names(self, names: list[str]) -> None:
        """Refuse names that repeat because the table holds several forms."""
        table = self.table
        if len(set(names)) == len(names):
            return
        separating_columns = [
            column
            for column in range(len(table.header))
            if column not in table.roles.values()
            and len(set(zip(names, table.get_cells(column), strict=True))) == len(names)
        ]
        distinct_items = {tuple(row[k] for k in table.roles.values()) for row in table.body}
        headings = {table.header[column].lower() for column in separating_columns}
        if len(distinct_items) == len(set(names)) and not headings.isdisjoint(MEMBERSHIP_COLUMNS):
            return  # an item is listed, with the same parameters, for each of its modules or forms
        for column in separating_columns:
            heading, values = table.get_heading(column), dict.fromkeys(table.get_cells(column))
            if len(values) <= len(names) / 2:
                raise InputError(
                    f"item names repeat, once for each {heading} ({format_list(values)}). Choose "
                    f"one, as in `where={{{heading!r}: {next(iter(values))!r}}}`."
                )

    def build_extra_columns(self, reserved_headings: set[str]) -> dict[str, list[str]]:
        """Return the filled columns that have no role, as text with decimal points."""
        table, columns = self.table, {}
        for column, heading in enumerate(table.header):
            cells = table.get_cells(column)
            if column in table.roles.values() or not any(cells):
                continue
            is_reserved = heading in reserved_headings or re.fullmatch(r"(b|intercept)\d*", heading)
            if not heading or heading in columns or is_reserved:
                heading = f"{heading} column {column + 1}".strip()
            has_commas = heading.lower() not in MEMBERSHIP_COLUMNS and "," in "".join(cells)
            if has_commas and table.is_numeric(column):
                is_grouped = any(re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) for cell in cells)
                cells = cells if is_grouped else [cell.replace(",", ".") for cell in cells]
            columns[heading] = cells
        return columns
