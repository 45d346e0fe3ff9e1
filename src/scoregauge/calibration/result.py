"""`Calibration`: the estimates, their covariance, and the items that examinees took."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from scoregauge.calibration.covariance import build_parameter_labels, factorize_covariance
from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.model.canonical_table import build_column_labels, convert_from_table_changes
from scoregauge.model.population import Normal
from scoregauge.model.test import Test

_MAX_PERTURBATION_COUNT = 256
_PERTURBATION_SDS = 1e-3
FIT_COLUMNS = (
    "log_likelihood",
    "converged",
    "iterations",
    "gradient",
    "priors",
    "information",
    "problem",
    "lowest_code",
)


@dataclass(frozen=True)
class ParameterPerturbation:
    """A finite-difference perturbation of item and population parameters.

    The delta-method variance of f is the sum of `weight * (f(perturbed) - f(estimate))**2`.
    """

    test: Test
    population: Normal | None
    weight: float


class ItemSets(NamedTuple):
    """The distinct sets of item indices that a group's examinees answered, and their counts."""

    items: list[IntArray]
    examinee_counts: FloatArray


@dataclass(frozen=True, repr=False, eq=False)
class Calibration:
    """Item and group estimates. The covariance is computed on first use.

    `test` has all items, with the reference group's population. `moments` is `groups` without
    standard errors, and `forms` counts each group's responses to each item. `item_sets` is empty
    for a calibration stored by version 0.1. `log_likelihood` never includes a prior.
    """

    test: Test
    moments: pd.DataFrame
    forms: pd.DataFrame
    log_likelihood: float
    converged: bool
    iterations: int
    gradient: float
    problem: str
    priors: str
    information: str
    compute_covariance: Callable[[], pd.DataFrame]
    item_sets: dict[str, ItemSets] = field(default_factory=dict)
    lowest_code: int = 0
    group_column: str = ""
    reversed_items: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        groups = self.moments.round(4).to_string(index=False)
        return "\n".join([*self.describe_fit(), groups, *self.notes])

    def __getstate__(self) -> dict[str, Any]:
        # The covariance replaces the function that computes it, which holds the responses.
        state = {name: value for name, value in vars(self).items() if name != "factor"}
        return state | {"compute_covariance": partial(pd.DataFrame, self.covariance)}

    def describe_fit(self) -> list[str]:
        status = "converged" if self.converged else f"NOT CONVERGED: {self.problem}"
        return [
            self.test.describe(),
            f"log-likelihood {self.log_likelihood:.3f} after {self.iterations} iterations, "
            + status,
            f"priors: {self.priors}",
        ]

    # Tables

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """The covariance of the free parameters, labelled as `a[item]` or `mean[group]`."""
        return self.compute_covariance()

    def _add_standard_errors(
        self, table: pd.DataFrame, key: str, columns: Sequence[str]
    ) -> pd.DataFrame:
        errors = pd.Series(np.sqrt(np.diag(self.covariance)), self.covariance.index)
        error_columns = {
            f"{column}_se": errors.reindex([f"{column}[{name}]" for name in table[key]]).to_numpy()
            for column in columns
        }
        return pd.concat([table, pd.DataFrame(error_columns, index=table.index)], axis=1)

    @property
    def items(self) -> pd.DataFrame:
        """The item table. A fixed parameter has a blank standard error."""
        table, labels = self.test.table(), set(build_column_labels(self.test).ravel())
        return self._add_standard_errors(table, "item", [name for name in table if name in labels])

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's mean and variance, with standard errors."""
        table = self._add_standard_errors(self.moments, "group", ["mean", "variance"])
        return table[
            ["group", "mean", "variance", "mean_se", "variance_se", "examinees", "reference"]
        ]

    @property
    def fit(self) -> pd.DataFrame:
        """One row with the log-likelihood and the optimizer's status."""
        return pd.DataFrame([{name: getattr(self, name) for name in FIT_COLUMNS}])

    # Groups and their tests

    @cached_property
    def _group_rows(self) -> list[dict[str, Any]]:
        """`moments` as records, which are far quicker to index."""
        columns = {name: self.moments[name].tolist() for name in self.moments}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @cached_property
    def _response_counts(self) -> dict[str, dict[str, float]]:
        """`forms`, by group and item."""
        counts: dict[str, dict[str, float]] = {}
        columns = (self.forms[name].tolist() for name in ("group", "item", "responses"))
        for label, item, count in zip(*columns, strict=True):
            counts.setdefault(label, {})[item] = count
        return counts

    def get_group_index(self, group: object | None) -> int:
        """Return the row of `group` in `moments`; for None, that of the reference group."""
        labels = [row["group"] for row in self._group_rows]
        if group is None:
            return [bool(row["reference"]) for row in self._group_rows].index(True)
        if str(group) not in labels:
            raise InputError(format_unknown_value_message("group", group, labels))
        return labels.index(str(group))

    def population(self, group: object | None = None) -> Normal:
        """Return the population of `group`, by default the reference group."""
        row = self._group_rows[self.get_group_index(group)]
        return Normal(float(row["mean"]), float(row["variance"]) ** 0.5)

    @property
    def populations(self) -> dict[str, Normal]:
        """Each group's population, by label."""
        return {label: self.population(label) for label in self.moments["group"]}

    def validate_convergence(self) -> Self:
        """Return this calibration, or raise an `InputError` if it did not converge."""
        if not self.converged:
            raise InputError(f"The calibration did not converge: {self.problem}.")
        return self

    def _get_form(self, group: object | None) -> tuple[dict[str, Any], dict[str, float]]:
        """Return the group's row of `moments`, and the response count of each of its items."""
        row = self._group_rows[self.get_group_index(group)]
        if row["group"] not in self._response_counts:
            raise InputError(
                f"Group {row['group']} took none of the selected items. Choose another `group`."
            )
        return row, self._response_counts[row["group"]]

    def form(self, group: object | None = None) -> Test:
        """Return the items that `group` took, with its population."""
        row, item_counts = self.validate_convergence()._get_form(group)
        notes = list(self.test.notes)
        if len(self.moments) > 1:
            notes.append(f"The test is the {len(item_counts)} items given to group {row['group']}.")
        form = self.test.select_by_name(list(item_counts))
        return replace(form, population=self.population(group), notes=tuple(notes))

    def get_item_sets(self, group: object | None = None) -> tuple[BoolArray, FloatArray] | None:
        """Return the sets × items mask of `form(group)`'s items, and each set's examinee count.

        The result is None if examinees took different items and the sets were not stored.
        """
        row, item_counts = self._get_form(group)
        if row["group"] not in self.item_sets:
            if min(item_counts.values()) < row["examinees"]:
                return None
            return np.ones((1, len(item_counts)), dtype=bool), np.array([float(row["examinees"])])
        item_sets, examinee_counts = self.item_sets[row["group"]]
        form_columns = pd.Index(list(item_counts)).get_indexer(pd.Index(self.test.names))
        set_rows = np.repeat(np.arange(len(item_sets)), [len(items) for items in item_sets])
        is_administered = np.zeros((len(item_sets), len(item_counts)), dtype=bool)
        is_administered[set_rows, form_columns[np.concatenate(item_sets)]] = True
        return is_administered, examinee_counts

    def select_by_name(self, names: Sequence[str]) -> Self:
        """Return the calibration of these items only, with their part of the covariance."""
        test = self.test.select_by_name(names)
        new_indices = pd.Index(test.names).get_indexer(pd.Index(self.test.names))
        item_sets = {}
        for label, sets in self.item_sets.items():
            totals: dict[tuple[int, ...], float] = {}
            for items, count in zip(*sets, strict=True):
                if key := tuple(
                    sorted(index for index in new_indices[items].tolist() if index >= 0)
                ):
                    totals[key] = totals.get(key, 0.0) + count
            item_sets[label] = ItemSets(list(map(np.array, totals)), np.array([*totals.values()]))
        labels = build_parameter_labels(test, self.moments["group"].tolist())
        return replace(
            self,
            test=test,
            forms=self.forms[self.forms["item"].isin(test.names)].reset_index(drop=True),
            compute_covariance=partial(_select_covariance, self, labels),
            item_sets=item_sets,
            reversed_items=tuple(name for name in self.reversed_items if name in test.names),
        )

    # The delta method

    @cached_property
    def factor(self) -> FloatArray:
        """F such that F F' is the covariance of `test.parameters` and the groups' moments."""
        matrix = self.covariance.to_numpy()
        if not np.isfinite(matrix).all():
            raise InputError(
                "The calibration has no covariance: the responses do not determine every "
                "parameter. Calibrate with weak priors, a simpler model or a stronger link."
            )
        labels = build_parameter_labels(self.test, self.moments["group"].tolist())
        table_factor = factorize_covariance(matrix)
        factor = np.zeros((len(labels), table_factor.shape[1]))
        factor[labels.get_indexer(self.covariance.index)] = table_factor
        item_part = self._get_item_part(factor)
        item_part[:] = convert_from_table_changes(self.test, item_part)
        return factor

    def _get_item_part(self, factor: FloatArray) -> FloatArray:
        shape = self.test.parameters.shape
        return factor[: shape[0] * shape[1]].reshape(*shape, factor.shape[1])

    def get_item_factor(self, form: Test) -> FloatArray:
        """Return the part of `factor` for `form`, as items × its parameters × directions."""
        indices = {name: index for index, name in enumerate(self.test.names)}
        rows = [indices[name] for name in form.names]
        return self._get_item_part(self.factor)[
            np.ix_(np.array(rows), self.test.get_parameter_columns(form))
        ]

    def get_group_factor(self, group: object | None) -> FloatArray:
        """Return the two rows of `factor` for a group's mean and variance."""
        return self.factor[self.test.parameters.size + 2 * self.get_group_index(group) :][:2]

    def build_perturbations(
        self, group: object | None, *, with_population: bool
    ) -> list[ParameterPerturbation]:
        """Return one perturbation per direction of `factor`, or seeded projections if many."""
        form, population = self.form(group), self.population(group)
        direction_count = self.factor.shape[1]
        if direction_count > _MAX_PERTURBATION_COUNT:
            shape = direction_count, _MAX_PERTURBATION_COUNT
            projection = np.random.default_rng(0).choice([-1, 1], shape) / np.sqrt(shape[1])
        else:
            projection = np.eye(direction_count)
        item_changes = self.get_item_factor(form) @ projection * _PERTURBATION_SDS
        moment_changes = self.get_group_factor(group) @ projection * _PERTURBATION_SDS
        perturbations = []
        for direction, (mean_change, variance_change) in enumerate(moment_changes.T):
            test = form.with_parameters(form.parameters + item_changes[:, :, direction])
            sd = (population.sd**2 + variance_change) ** 0.5
            moved = Normal(population.mean + mean_change, sd) if with_population else None
            perturbations.append(ParameterPerturbation(test, moved, _PERTURBATION_SDS**-2))
        return perturbations


def _select_covariance(calibration: Calibration, labels: pd.Index) -> pd.DataFrame:
    is_selected = calibration.covariance.index.isin(labels)
    return calibration.covariance.loc[is_selected, is_selected]
