"""Booklets: examinees receive one of several item sets, whatever their ability."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.core.errors import InputError, format_list, prefix_errors
from scoregauge.core.parallel import map_stream
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.designs.base import DesignResults, PreparedDesign, TablePart, TableSet, TestDesign
from scoregauge.designs.context import DesignContext
from scoregauge.designs.fixed_form import PreparedFixedForm
from scoregauge.designs.item_sets import PreparedItemSets, draw_item_sets
from scoregauge.estimators.base import Estimator, Statistic
from scoregauge.indices.classification import compute_marginal_classification
from scoregauge.indices.reliability import compute_marginal_indices
from scoregauge.model.memberships import find_members, list_membership_columns
from scoregauge.model.test import Test

MAX_SEPARATE_BOOKLET_COUNT = 60
"""With more booklets, patterns are sampled across them, and there are no indices by booklet."""
_BOOKLET_INDICES = ("parallel_forms", "squared_correlation", "sem", "rmse")


class Booklets(TestDesign):
    """Each examinee receives one booklet at random.

    Without a `design`, `accuracy` builds this one from `responses` or a calibration in which
    examinees took different items.

    Parameters
    ----------
    booklets : mapping, list or str, optional
        Each booklet's item names, by booklet name or in a list; or the item table's column that
        names each item's booklets. By default, the item sets of the responses or the calibration,
        or else the column `booklet` or `form`.
    weights : list or mapping, optional
        Each booklet's share of the examinees. By default they are equal.

    Examples
    --------
    >>> import scoregauge as sg
    >>> test = sg.example_test()
    >>> design = sg.Booklets({"A": test.names[:14], "B": test.names[10:]})
    >>> sg.accuracy(test, design=design, estimators="eap").booklets["booklet"].tolist()
    ['A', 'B']
    """

    def __init__(
        self,
        booklets: Mapping[str, Sequence[str]] | Sequence[Sequence[str]] | str | None = None,
        weights: Mapping[str, float] | ArrayLike | None = None,
    ) -> None:
        self.booklets, self.weights = booklets, weights

    def prepare_design(self, context: DesignContext) -> PreparedDesign:
        members = self._find_members(context.test)
        item_sets = np.zeros((len(members), len(context.test)), dtype=bool)
        for row, indices in enumerate(members.values()):
            item_sets[row, indices] = True
        return ItemSets(
            item_sets, self._parse_weights(list(members)), list(members)
        ).prepare_design(context)

    def _find_members(self, test: Test) -> dict[str, IntArray]:
        booklets = self.booklets
        if booklets is None:
            booklets = next(iter(list_membership_columns(test.extra)), None)
        if booklets is None or len(booklets) == 0:
            raise InputError("`booklets` must list each booklet's items, or name an item column.")
        if isinstance(booklets, str):
            return find_members(test, booklets)
        if not isinstance(booklets, Mapping):
            booklets = {str(number): items for number, items in enumerate(booklets, start=1)}
        members = {}
        for label, items in booklets.items():
            names = [] if isinstance(items, str) else [str(name) for name in items]
            with prefix_errors(f"Booklet {label}"):
                if not 0 < len(names) == len(set(names)):
                    raise InputError(f"`booklets` needs a list of distinct items; got {items!r}.")
                members[str(label)] = pd.Index(test.names).get_indexer(names)
                if (members[str(label)] < 0).any():
                    test.select_by_name(names)  # raises the error that names them
        return members

    def _parse_weights(self, labels: list[str]) -> FloatArray:
        weights = np.ones(len(labels)) if self.weights is None else self.weights
        if isinstance(weights, Mapping):
            by_label = {str(label): weight for label, weight in weights.items()}
            weights = [by_label.get(label, np.nan) for label in dict.fromkeys([*labels, *by_label])]
        values = pd.to_numeric(np.ravel(weights), errors="coerce").astype(float)
        if len(values) != len(labels) or not ((values > 0) & np.isfinite(values)).all():
            raise InputError(
                f"`weights` needs a positive number for each booklet ({format_list(labels)}); "
                f"got {self.weights!r}."
            )
        return values

    def describe(self) -> str:
        return "booklets, assigned at random"


class ItemSets(TestDesign):
    """Booklets as a mask of sets by items, with their frequencies."""

    def __init__(
        self, item_sets: BoolArray, frequencies: FloatArray, labels: list[str] | None = None
    ) -> None:
        self.item_sets, self.shares = item_sets, frequencies / frequencies.sum()
        self.labels = labels or [str(number + 1) for number in range(len(item_sets))]

    def prepare_design(self, context: DesignContext) -> PreparedDesign:
        if len(self.labels) > MAX_SEPARATE_BOOKLET_COUNT:
            return _PreparedManyBooklets(context, self)
        return _PreparedBooklets(context, self)

    def describe(self) -> str:
        return f"{len(self.labels):,} booklets, assigned at random"

    def build_table(self) -> pd.DataFrame:
        item_counts = self.item_sets.sum(axis=1)
        return pd.DataFrame(
            {"booklet": self.labels, "item_count": item_counts, "probability": self.shares}
        )


class _PreparedManyBooklets(PreparedItemSets):
    def __init__(self, context: DesignContext, design: ItemSets) -> None:
        super().__init__(context, design.item_sets, design.shares)
        self.design = design

    def build_result_tables(self, results: DesignResults) -> dict[str, pd.DataFrame]:
        return {"booklets": self.design.build_table()} | super().build_result_tables(results)


class _PreparedBooklets(PreparedDesign):
    """Each booklet is a fixed form, and their expectations are averaged."""

    uses_sufficient_sums = True

    def __init__(self, context: DesignContext, design: ItemSets) -> None:
        super().__init__(context)
        self.design = design

    @cached_property
    def forms(self) -> list[PreparedFixedForm]:
        return [PreparedFixedForm(self.context.select(mask)) for mask in self.design.item_sets]

    @property
    def min_standard_error(self) -> float:
        return min(form.min_standard_error for form in self.forms)

    @property
    def approximation_error(self) -> float:  # type: ignore[override]
        return max(form.approximation_error for form in self.forms)

    def get_undefined_reason(self, estimator: Estimator) -> str | None:
        if reason := self.get_varying_items_reason(estimator):
            return reason
        for label, form in zip(self.design.labels, self.forms, strict=True):
            if reason := form.get_undefined_reason(estimator):
                return f"in booklet {label}, {reason}"
        return None

    def build_tables(self, statistic: Statistic, level: int) -> TableSet:
        table_sets = [form.build_tables(statistic, level) for form in self.forms]

        def list_parts(job: tuple[int, Iterable[TablePart]]) -> list[TablePart]:
            index, parts = job
            weight = self.design.shares[index] / len(table_sets[index].replicates)
            return [self._label_part(part, index, weight) for part in parts]

        jobs = [(k, parts) for k, each in enumerate(table_sets) for parts in each.replicates]
        return TableSet(
            [chain.from_iterable(map_stream(list_parts, jobs))],
            is_exact=all(table_set.is_exact for table_set in table_sets),
            is_last=any(table_set.is_last for table_set in table_sets),
        )

    def _label_part(self, part: TablePart, index: int, weight: float) -> TablePart:
        mask = self.design.item_sets[index]
        return replace(
            part,
            apply_true_parameters=lambda test: part.apply_true_parameters(test.select(mask)),
            label=self.design.labels[index],
            weight=weight,
        )

    def administer_items(self, pool_responses: IntArray, rng: np.random.Generator) -> BoolArray:
        return draw_item_sets(self.design.item_sets, self.design.shares, len(pool_responses), rng)

    def compute_information(self, results: DesignResults) -> FloatArray:
        return self.design.shares @ [form.compute_information(results) for form in self.forms]

    def build_result_tables(self, results: DesignResults) -> dict[str, pd.DataFrame]:
        nodes, rows = results.nodes, []
        for name, by_booklet in results.part_moments.items():
            for label, all_moments in by_booklet.items():
                moments = all_moments[nodes]
                indices = compute_marginal_indices(
                    moments, results.targets[name][nodes], results.theta[nodes], results.weights
                )
                row = {"booklet": label, "estimator": name}
                row |= {index: indices[index] for index in _BOOKLET_INDICES}  # type: ignore[misc]
                if len(moments.passes):
                    columns = results.classification_nodes
                    row |= compute_marginal_classification(  # type: ignore[arg-type]
                        all_moments.passes[:, columns],
                        results.true_classification[:, columns],
                        results.classification_weights,
                    )
                rows.append(row)
        conversions = {
            label: form.build_result_tables(results)["conversion"]
            for label, form in zip(self.design.labels, self.forms, strict=True)
        }
        conversion = pd.concat(conversions, names=["booklet"]).reset_index(level=0)
        return {
            "booklets": self.design.build_table().merge(pd.DataFrame(rows), on="booklet"),
            "booklet_conversion": conversion.reset_index(drop=True),
        }
