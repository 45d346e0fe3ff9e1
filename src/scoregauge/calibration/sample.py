"""The calibration sample: each group's responses, case weights and administered item sets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.model.distinct_rows import find_item_sets
from scoregauge.model.responses import Responses, encode_responses
from scoregauge.model.test import MAX_CATEGORY_COUNT, Test

WEIGHT_TYPES = ("frequency", "sampling")
_SPARSE_DENSITY = 0.2


@dataclass(frozen=True)
class CaseWeights:
    """One weight per response row. Sampling weights are scaled to a mean of 1."""

    values: FloatArray
    is_sampling: bool

    @classmethod
    def from_values(
        cls, case_weights: ArrayLike, row_count: int, weight_type: str | None = None
    ) -> CaseWeights:
        """Validate `case_weights`. Without `weight_type`, whole numbers are frequencies."""
        if weight_type not in (None, *WEIGHT_TYPES):
            message = format_unknown_value_message("weight type", weight_type, WEIGHT_TYPES)
            raise InputError(f"`weight_type`: {message}")
        cells = pd.Series(np.ravel(case_weights))
        values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        if len(values) != row_count:
            raise InputError(
                f"`case_weights` must have one value for each of {row_count:,} rows; "
                f"got {len(values):,}."
            )
        if len(invalid_rows := np.flatnonzero(~np.isfinite(values) | (values < 0))):
            raise InputError(
                f"`case_weights` must be finite and not negative; got '{cells[invalid_rows[0]]}' "
                f"in row {invalid_rows[0] + 1}."
            )
        if not values.any():
            raise InputError("`case_weights` must include a positive value; got only zeros.")
        if weight_type == "frequency" or (weight_type is None and (values % 1 == 0).all()):
            return cls(values, is_sampling=False)
        return cls(values / values[values > 0].mean(), is_sampling=True)

    def describe(self) -> str:
        if self.is_sampling:
            return (
                "The case weights are sampling weights, scaled to a mean of 1. Standard errors "
                "are sandwich estimates, which do not allow for clustering."
            )
        return (
            f"The case weights are frequencies: the sample has {self.values.sum():,.0f} examinees. "
            "If they are sampling weights, pass `weight_type='sampling'`."
        )


@compile_kernel
def _count_categories(codes: IntArray, weights: FloatArray, category_count: int) -> FloatArray:
    """Return the weighted count of each item's missing responses, then of each category."""
    counts = np.zeros((codes.shape[1], category_count + 1))
    for row in range(len(codes)):
        weight = weights[row]
        for item in range(codes.shape[1]):
            counts[item, np.uint64(codes[row, item] + 1)] += weight
    return counts


@dataclass(frozen=True)
class ResponseGroup:
    """One group's responses to the items `items` that any of its members answered.

    Rows without a response or with weight 0 are left out. `weights` is None if all are 1.
    """

    label: str
    items: IntArray
    codes: IntArray
    weights: FloatArray | None = None

    @classmethod
    def from_responses(
        cls, label: str, codes: IntArray, weights: FloatArray | None = None
    ) -> ResponseGroup:
        is_complete = codes.size > 0 and codes.min() >= 0
        is_used = np.full(len(codes), True) if is_complete else codes.max(axis=1) >= 0
        if weights is not None:
            is_used &= weights > 0
            weights = weights[is_used]
        if not is_used.any():
            raise InputError(f"No one in group {label} answered any item. Remove the group.")
        codes = codes if is_used.all() else codes[is_used]
        items = np.arange(codes.shape[1]) if is_complete else np.flatnonzero(codes.max(axis=0) >= 0)
        codes = codes if len(items) == codes.shape[1] else codes.take(items, axis=1)
        return cls(label, items, np.ascontiguousarray(codes), weights)

    def get_weights(self, rows: slice = slice(None)) -> FloatArray:
        return np.ones(len(self.codes[rows])) if self.weights is None else self.weights[rows]

    @cached_property
    def has_missing(self) -> bool:
        return bool(self.codes.min() < 0)

    @cached_property
    def counts(self) -> FloatArray:
        """The weighted response count of each category of each of the group's items."""
        return _count_categories(self.codes, self.get_weights(), int(self.codes.max()) + 1)[:, 1:]

    @cached_property
    def item_sets(self) -> tuple[list[IntArray], FloatArray]:
        """The distinct sets of answered items, as test indices, and each set's total weight."""
        if not self.has_missing:
            return [self.items], np.array([self.get_weights().sum()])
        first_rows, set_indices = find_item_sets(self.codes)
        item_sets = [self.items[self.codes[row] >= 0] for row in first_rows]
        return item_sets, np.bincount(set_indices, self.get_weights()).astype(float)

    @cached_property
    def max_item_count(self) -> int:
        """The largest number of items that one member answered."""
        return max(map(len, self.item_sets[0]))

    @property
    def is_sparse(self) -> bool:
        return self.max_item_count < _SPARSE_DENSITY * len(self.items)


def _split_groups(
    codes: IntArray, labels: ArrayLike | None, weights: FloatArray | None
) -> list[ResponseGroup]:
    """Split the rows by `labels`, in order of first occurrence."""
    if labels is None:
        return [ResponseGroup.from_responses("all", codes, weights)]
    group_indices, distinct_labels = pd.factorize(pd.Series(labels))
    if len(group_indices) != len(codes):
        raise InputError(
            f"`groups` must have one label for each of {len(codes):,} rows; "
            f"got {len(group_indices):,}."
        )
    unlabelled_rows = np.flatnonzero(group_indices < 0)
    unlabelled_rows = unlabelled_rows[codes[unlabelled_rows].max(axis=1) >= 0]
    if len(unlabelled_rows):
        raise InputError(f"`groups` is blank for examinee {format_list(unlabelled_rows + 1)}.")
    groups = []
    for index, label in enumerate(distinct_labels):
        is_member = group_indices == index
        group_weights = None if weights is None else weights[is_member]
        groups.append(ResponseGroup.from_responses(str(label), codes[is_member], group_weights))
    return groups


def _find_reference_index(groups: Sequence[ResponseGroup], reference_group: object | None) -> int:
    labels = [group.label for group in groups]
    if reference_group is None:
        return 0
    if str(reference_group) not in labels:
        message = format_unknown_value_message("reference group", reference_group, labels)
        raise InputError(f"`reference_group`: {message}")
    return labels.index(str(reference_group))


@dataclass(frozen=True)
class CalibrationSample:
    """All groups' responses, and the anchors: the items at `anchor_indices`, which are known.

    `category_counts` is the items × categories weighted response count over all groups.
    """

    codes: IntArray
    weights: CaseWeights | None
    groups: list[ResponseGroup]
    reference_index: int
    anchors: Test | None
    anchor_indices: IntArray
    category_counts: FloatArray

    @classmethod
    def from_responses(
        cls,
        responses: Responses,
        names: list[str],
        *,
        anchors: Test | None,
        group_labels: ArrayLike | None,
        reference_group: object | None,
        case_weights: ArrayLike | None,
        weight_type: str | None,
        max_category: int | None,
    ) -> CalibrationSample:
        indices = {name: index for index, name in enumerate(names)}
        anchor_indices = np.array([indices[name] for name in anchors.names] if anchors else [], int)
        category_limits = np.full(len(names), (max_category or MAX_CATEGORY_COUNT - 1) + 1)
        if anchors is not None:
            category_limits[anchor_indices] = anchors.categories
        codes = encode_responses(responses, names, category_limits)
        weights = None
        if case_weights is not None:
            weights = CaseWeights.from_values(case_weights, len(codes), weight_type)
        groups = _split_groups(codes, group_labels, weights.values if weights else None)
        category_count = max((max_category or 1) + 1, *(group.counts.shape[1] for group in groups))
        counts = np.zeros((len(names), category_count))
        for group in groups:
            counts[group.items, : group.counts.shape[1]] += group.counts
        reference_index = _find_reference_index(groups, reference_group)
        return cls(codes, weights, groups, reference_index, anchors, anchor_indices, counts)

    @cached_property
    def is_fixed(self) -> BoolArray:
        return np.isin(np.arange(self.codes.shape[1]), self.anchor_indices)

    @property
    def anchor_signs(self) -> FloatArray:
        """The sign of each anchor's slope, and 0 for the other items."""
        signs = np.zeros(self.codes.shape[1])
        if self.anchors is not None:
            signs[self.anchor_indices] = np.sign(self.anchors.slopes)
        return signs
