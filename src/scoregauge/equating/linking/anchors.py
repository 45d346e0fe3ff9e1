"""The anchor items of two calibrations."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.model.item_models import ItemModel, ItemParameters
from scoregauge.model.population import Normal, Population
from scoregauge.model.test import Test
from scoregauge.scales.metric import compute_median_and_spread, has_unit_slopes

_ANCHOR_HEADING = re.compile(r"(is[\W_]?)?(anchor|common)([\W_]?(item|flag))?\??", re.I)
_MIN_CHECKED_ANCHOR_COUNT = 8
_MIN_CHECKED_LOGIT_SD = 0.5
_MIN_RANK_CORRELATION = 0.3
_TRUE_LABELS = {"true", "t", "yes", "y", "1", "1.0", "x", "anchor", "common"}
_FALSE_LABELS = {"false", "f", "no", "n", "0", "0.0", "", "na", "-", "unique"}


@dataclass(frozen=True, eq=False)
class AnchorSet:
    """One calibration's anchor items, with the nodes and weights of its criterion.

    `factor` is by item, parameter and direction, and its outer product is the covariance of the
    parameters. It is None if they are treated as known.
    """

    test: Test
    nodes: FloatArray
    weights: FloatArray
    factor: FloatArray | None = None

    @cached_property
    def probabilities(self) -> FloatArray:
        return self.test.compute_probabilities(self.nodes)

    @cached_property
    def probability_gradients(self) -> FloatArray:
        """Derivatives of `probabilities`, by outcome row, parameter and node."""
        return self.probabilities[:, None] * self.test.compute_parameter_gradients(self.nodes)

    def select(self, is_selected: BoolArray) -> AnchorSet:
        test, factor = self.test.select(is_selected), self.factor
        if factor is not None:
            factor = factor[is_selected][:, self.test.get_parameter_columns(test)]
        return AnchorSet(test, self.nodes, self.weights, factor)


@dataclass(frozen=True, eq=False)
class AnchorPair:
    """The same items in the source and the target calibration, in the same order."""

    source: AnchorSet
    target: AnchorSet

    def __len__(self) -> int:
        return len(self.source.test)

    def select(self, is_selected: BoolArray) -> AnchorPair:
        return AnchorPair(self.source.select(is_selected), self.target.select(is_selected))

    @cached_property
    def fixed_slope(self) -> float | None:
        """The linking slope, if both calibrations fix the item slopes and so the unit of theta."""
        tests = self.source.test, self.target.test
        if not all(test.has_fixed_slopes or has_unit_slopes(test) for test in tests):
            return None
        return float(tests[0].slopes.mean() / tests[1].slopes.mean())


def build_criterion_quadrature(
    anchors: Test, population: Population | None
) -> tuple[FloatArray, FloatArray]:
    """Return the nodes and weights of `population`, or of a normal curve around the anchors."""
    if population is None:
        difficulties = anchors.difficulties[np.isfinite(anchors.difficulties)]
        median, spread = compute_median_and_spread(difficulties)
        population = Normal(median, np.hypot(spread, 1 / np.abs(anchors.slopes).mean()))
    return population.build_quadrature(1.5 / anchors.max_effective_slope)


def parse_item_names(names: str | Iterable[object]) -> list[str]:
    labels = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(str(label).strip() for label in labels))


def find_anchor_names(
    source: Test,
    target: Test,
    anchors: str | Iterable[object] | None,
    exclude: str | Iterable[object],
) -> tuple[list[str], list[str]]:
    """Return the anchors' names in the source's order, and notes on how they were selected."""
    target_names, notes = set(target.names), []
    common_names = [name for name in source.names if name in target_names]
    if not common_names:
        raise InputError(
            "`source` and `target` have no item name in common, and anchors match by name. "
            f"`source` has {format_list(source.names, 4)}; `target` has "
            f"{format_list(target.names, 4)}."
        )
    excluded_names = parse_item_names(exclude)
    names = common_names if anchors is None else parse_item_names(anchors)
    for parameter, requested_names in ("anchors", names), ("exclude", excluded_names):
        if missing_names := sorted(set(requested_names) - set(common_names)):
            raise InputError(
                f"`{parameter}` names {format_list(missing_names)}, which `source` and `target` "
                f"do not both have. Their common items are {format_list(common_names)}."
            )
    if anchors is None:
        unmarked_names = _find_unmarked_names(source) | _find_unmarked_names(target)
        if omitted_names := [name for name in names if name in unmarked_names]:
            notes.append(
                f"Items {format_list(omitted_names)} are in both tables, but their `anchor` or "
                "`common` column says that they are not anchors."
            )
            excluded_names += omitted_names
    selected_names = set(names) - set(excluded_names)
    if not selected_names:
        raise InputError(
            f"No anchor is left of the common items {format_list(common_names)}. Name some in "
            "`anchors`, or fewer in `exclude`."
        )
    anchor_names = [name for name in common_names if name in selected_names]
    if anchors is None:
        _validate_name_case(source, target)
        _validate_difficulty_order(source, target, anchor_names)
    return anchor_names, notes


def _validate_name_case(source: Test, target: Test) -> None:
    """Refuse unmatched items whose names differ only in letter case: they may be anchors."""
    unmatched_names = {name.casefold(): name for name in set(target.names) - set(source.names)}
    for name in sorted(set(source.names) - set(target.names)):
        if target_name := unmatched_names.get(name.casefold()):
            raise InputError(
                f"`source` has the item {name} and `target` has {target_name}, "
                "but anchors match by exact name. Rename one, or name the anchors in `anchors`."
            )


def _validate_difficulty_order(source: Test, target: Test, names: list[str]) -> None:
    """Refuse anchors whose difficulties are unrelated, as when row numbers match other items."""
    anchor_tests = [test.select_by_name(names) for test in (source, target)]
    locations = [
        pd.DataFrame(test.difficulties).replace([-np.inf, np.inf], np.nan).mean(axis=1)
        for test in anchor_tests
    ]
    has_spread = all(
        values.std() * np.median(np.abs(test.slopes)) > _MIN_CHECKED_LOGIT_SD
        for values, test in zip(locations, anchor_tests, strict=True)
    )
    if len(names) < _MIN_CHECKED_ANCHOR_COUNT or not has_spread:
        return
    correlation = locations[0].rank().corr(locations[1].rank())
    if correlation < _MIN_RANK_CORRELATION:
        raise InputError(
            f"The difficulties of the {len(names)} items with common names have a rank correlation "
            f"of {correlation:.2f} between `source` and `target`, so they may be different items. "
            "Give each item the same name in both (a table without names is numbered by row), or "
            "name the anchors in `anchors`."
        )


def _find_unmarked_names(test: Test) -> set[str]:
    """Return the items that a yes/no column `anchor` or `common` marks as not being anchors."""
    if test.extra is not None:
        for column in test.extra:
            if _ANCHOR_HEADING.fullmatch(str(column).strip()):
                labels = test.extra[column].astype("string").fillna("").str.strip().str.lower()
                if other_labels := sorted(set(labels) - _TRUE_LABELS - _FALSE_LABELS):
                    raise InputError(
                        f"The item table's column '{column}' must hold yes or no; got "
                        f"{format_list(other_labels, 4)}. Correct it, or name the anchors in "
                        "`anchors`."
                    )
                if set(labels) & _TRUE_LABELS:
                    return set(np.array(test.names)[labels.isin(_FALSE_LABELS)].tolist())
    return set()


def validate_anchor_models(source: Test, target: Test) -> None:
    """Raise InputError unless each anchor's two sets of parameters are comparable."""
    is_mismatched = source.categories != target.categories
    for index in np.flatnonzero(~is_mismatched):
        models = source.item_models[index], target.item_models[index]
        if models[0] is not models[1]:
            curves = [_compute_default_curves(model, source.step_counts[index]) for model in models]
            is_mismatched[index] = not np.allclose(curves[0], curves[1])
    if is_mismatched.any():
        descriptions = [
            f"{source.names[i]} ({source.models[i]} with {source.categories[i]} categories in "
            f"`source`, {target.models[i]} with {target.categories[i]} in `target`)"
            for i in np.flatnonzero(is_mismatched)
        ]
        raise InputError(
            "An anchor needs the same kind of model and the same categories in both calibrations: "
            f"{format_list(descriptions, 5)}. Correct these items, or name them in `exclude`."
        )


def _compute_default_curves(model: ItemModel, step_count: int) -> FloatArray:
    """Return curves on which models agree if they differ only in constraints, as 2PL and 3PL."""
    shapes = [
        shape.start if shape.default is None else shape.default
        for shape in model.get_shape_parameters(step_count)
    ]
    parameters = ItemParameters(np.ones(1), -np.arange(step_count * 1.0)[None], np.array([shapes]))
    return model.compute_probabilities(parameters, np.array([0.3, 1.0]))
