"""`ParameterIndexMap`: the constraints that relate the optimizer's vector to the parameters."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.model.item_set import ItemGroup
from scoregauge.model.test import Test

ABSENT = -1
_MIN_BIFACTOR_ITEM_COUNT = 3  # two items determine only the product of their specific slopes


class ParameterIndexMap:
    """An affine map from the vector of free parameters to the entries.

    The entries are `Test.parameters`, then each group's mean and log variance. The vector holds
    offsets from their initial values: an entry is its initial value, plus the element
    `own_indices`, which belongs to one item or group, plus the element `shared_indices`, which
    several items share. Either index may be `ABSENT`.

    Parameters
    ----------
    test, moments
        The initial items, and groups × 2 means and log variances.
    is_fixed, is_specific_fixed
        The items whose parameters, and whose specific slopes, are known.
    reference_index
        The group that defines the scale if no item is fixed.
    is_proportional
        Whether the specific slopes of a testlet are proportional to the general slopes. The last
        column of the entries then holds their ratio; `convert_ratios` converts it.
    is_normalized
        If false, a model's redundant slope is fixed, and its fixed shape parameters are free.
    """

    def __init__(
        self,
        test: Test,
        moments: FloatArray,
        *,
        is_fixed: BoolArray,
        is_specific_fixed: BoolArray,
        reference_index: int = 0,
        is_proportional: bool = False,
        is_normalized: bool = True,
    ) -> None:
        self.is_fixed, self.is_specific_fixed = is_fixed, is_specific_fixed
        self.reference_index = reference_index
        self.is_proportional = is_proportional and test.has_testlets
        if self.is_proportional:
            test = replace(test, specific_slopes=test.specific_ratios)
        self.shape = test.parameters.shape
        self.initial_entries = np.append(test.parameters, moments)

        # `slots` numbers each item's own parameters; entries with one slot move together.
        self.slots = np.full(self.shape, ABSENT)
        self._shared_slots = np.full(self.shape, ABSENT)
        self._shared_keys: dict[object, int] = {}
        self._entry_bounds = np.tile([-np.inf, np.inf], (len(self.initial_entries), 1))
        for group in test.item_groups:
            self._constrain_item_group(group, is_normalized)
        if test.has_testlets:
            self._constrain_testlets(test)
        self.test = test.with_parameters(self.get_item_part(self.initial_entries))

        is_free_moment = np.ones(moments.shape, dtype=bool)
        if not is_fixed.any():
            has_unit = any(group.model.slope.fixed for group in test.item_groups)
            is_free_moment[reference_index] = False, has_unit
        self._number_parameters(is_free_moment)

    def _share_entry(self, key: object, items: IntArray, column: int) -> None:
        """Give `items` one value of the entry `column`: the mean of their initial values."""
        values = self.get_item_part(self.initial_entries)
        values[items, column] = values[items, column].mean()
        self._assign_shared_slot(key, items, column)

    def _assign_shared_slot(self, key: object, items: IntArray, column: int) -> None:
        if len(items):
            slot = self._shared_keys.setdefault(key, len(self._shared_keys))
            self._shared_slots[items, column] = slot

    def _inherit_or_share_entry(
        self, key: object, items: IntArray, anchors: IntArray, column: int
    ) -> None:
        """Give `items` the common value of the `anchors`, or else one estimated value."""
        values = self.get_item_part(self.initial_entries)
        if len(anchors) and np.allclose(values[anchors, column], values[anchors[0], column]):
            values[items, column] = values[anchors[0], column]
        elif len(items):
            if key in self._shared_keys:  # items of the same model with another step count
                is_earlier = self._shared_slots == self._shared_keys[key]
                items = np.union1d(items, np.flatnonzero(is_earlier.any(axis=1)))
            self._share_entry(key, items, column)

    def _constrain_item_group(self, group: ItemGroup, is_normalized: bool) -> None:
        model, step_count = group.model, group.parameters.step_count
        is_fixed = self.is_fixed[group.items]
        items, anchors = group.items[~is_fixed], group.items[is_fixed]
        if not len(items):
            return
        swaps_constraint = model.has_redundant_slope and not is_normalized
        slope = replace(model.slope, fixed=True) if swaps_constraint else model.slope
        shapes = [
            replace(shape, fixed=False) if swaps_constraint else shape
            for shape in group.shape_parameters
        ]
        columns = [0, *group.columns[1 + step_count :]]
        entry_bounds = self._entry_bounds[: self.slots.size].reshape(*self.shape, 2)
        for parameter, column in zip([slope, *shapes], columns, strict=True):
            if parameter.fixed:
                continue
            if column:
                entry_bounds[items, column] = parameter.search_bounds or parameter.bounds
            if parameter.shared:
                self._inherit_or_share_entry((model.name, parameter.name), items, anchors, column)
            else:
                self.slots[items, column] = column
        if model.shares_thresholds:
            self._share_thresholds(group, items, anchors)
        else:
            self.slots[items, 1 : 1 + step_count] = np.arange(1, 1 + step_count)

    def _share_thresholds(self, group: ItemGroup, items: IntArray, anchors: IntArray) -> None:
        """Write each intercept as the item's location plus a common threshold."""
        step_count = group.parameters.step_count
        intercepts = self.get_item_part(self.initial_entries)[:, 1 : 1 + step_count]
        locations = intercepts.mean(axis=1, keepdims=True)
        thresholds = (intercepts - locations)[anchors if len(anchors) else items].mean(axis=0)
        intercepts[items] = locations[items] + thresholds
        self.slots[items, 1 : 1 + step_count] = 1
        for column in () if len(anchors) else range(2, 1 + step_count):
            self._assign_shared_slot((group.model.name, step_count, column), items, column)

    def _constrain_testlets(self, test: Test) -> None:
        labels, column = np.array(test.testlets), self.shape[1] - 1
        for label in dict.fromkeys(filter(None, test.testlets)):
            members = np.flatnonzero(labels == label)
            is_fixed = self.is_specific_fixed[members]
            items, anchors = members[~is_fixed], members[is_fixed]
            if self.is_proportional:
                self._inherit_or_share_entry(("testlet", label, 0), items, anchors, column)
            elif len(items) < _MIN_BIFACTOR_ITEM_COUNT and not len(anchors):
                self._share_entry(("testlet", label, 0), items, column)
            else:
                self.slots[items, column] = column

    def _number_parameters(self, is_free_moment: BoolArray) -> None:
        """Order the vector: the items' own parameters, the groups', then the shared ones."""
        is_leader = self.slots == np.arange(self.shape[1])
        is_own = np.append(is_leader, is_free_moment)
        own_count = int(is_own.sum())
        self.own_indices = np.where(is_own, is_own.cumsum() - 1, ABSENT)
        self.slot_indices = self.get_item_part(self.own_indices).copy()
        followers = np.take_along_axis(self.slot_indices, self.slots, axis=1)
        self.get_item_part(self.own_indices)[:] = np.where(self.slots == ABSENT, ABSENT, followers)
        shared_slots = np.append(self._shared_slots, np.full(is_free_moment.size, ABSENT))
        self.shared_indices = np.where(shared_slots == ABSENT, ABSENT, own_count + shared_slots)
        self.size = own_count + len(self._shared_keys)
        self.is_free = (self.own_indices != ABSENT) | (self.shared_indices != ABSENT)

        # One more element receives the writes of `ABSENT`.
        bounds = np.tile([-np.inf, np.inf], (self.size + 1, 1))
        for indices in self.own_indices, self.shared_indices:
            bounds[indices] = self._entry_bounds - np.nan_to_num(self.initial_entries)[:, None]
        self.lower_bounds, self.upper_bounds = bounds[:-1].T

    def get_item_part(self, entries: np.ndarray) -> np.ndarray:
        """Return the items × columns view of `entries`."""
        return entries[: self.shape[0] * self.shape[1]].reshape(self.shape)

    def get_group_part(self, entries: np.ndarray) -> np.ndarray:
        """Return the groups × 2 view of `entries`."""
        return entries[self.shape[0] * self.shape[1] :].reshape(-1, 2)

    def unpack(self, vector: FloatArray) -> tuple[Test, FloatArray]:
        """Return the items and the groups' moments at `vector`."""
        offsets = np.append(vector, 0.0)
        entries = self.initial_entries + offsets[self.own_indices] + offsets[self.shared_indices]
        entries = np.clip(entries, *self._entry_bounds.T)
        return self.test.with_parameters(self.get_item_part(entries)), self.get_group_part(entries)

    def sum_by_parameter(self, entry_values: FloatArray) -> FloatArray:
        """Apply the transposed map, which converts a gradient by entry to one by parameter."""
        own, shared = (
            np.bincount(indices + 1, entry_values, self.size + 1)[1:]
            for indices in (self.own_indices, self.shared_indices)
        )
        return np.asarray(own + shared, dtype=float)

    def convert_ratios(self, test: Test) -> Test:
        """Return `test`, as `unpack` returned it, with specific slopes in place of ratios."""
        if not self.is_proportional:
            return test
        values = test.parameters
        values[:, -1] *= values[:, 0]
        return test.with_parameters(values)
