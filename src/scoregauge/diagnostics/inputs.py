"""From a user's responses, groups and weights to a `ResponseSample`."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.calibration.sample import CaseWeights
from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.diagnostics.sample import ResponseSample
from scoregauge.model.test import Test

MAX_GROUP_COUNT = 200


def build_sample(
    test: Test,
    codes: IntArray,
    groups: ArrayLike | None,
    case_weights: ArrayLike | None,
    weight_type: str | None,
) -> tuple[ResponseSample, IntArray]:
    """Return the examinees who have a response and a positive weight, and their row indices."""
    if len(test) < 2:
        raise InputError(f"`test` must have at least 2 items to be diagnosed; got {len(test)}.")
    weights = _parse_case_weights(case_weights, weight_type, len(codes))
    sample = ResponseSample(test, codes, weights, *_parse_groups(groups, len(codes)))
    is_included = weights > 0
    if len(sample) and sample.has_missing:
        is_included &= codes.max(axis=1) >= 0
    if is_included.sum() < 2:
        raise InputError(
            "`responses` must have at least 2 examinees who answered an item; got "
            f"{is_included.sum()}."
        )
    return sample if is_included.all() else sample.select(is_included), np.flatnonzero(is_included)


def _parse_case_weights(
    case_weights: ArrayLike | None, weight_type: str | None, examinee_count: int
) -> FloatArray:
    """Return frequencies as they are, and sampling weights scaled to Kish's effective size."""
    if case_weights is None:
        return np.ones(examinee_count)
    weights = CaseWeights.from_values(case_weights, examinee_count, weight_type)
    values = weights.values.copy()
    return values * values.sum() / (values @ values) if weights.is_sampling else values


def _parse_groups(
    groups: ArrayLike | None, examinee_count: int
) -> tuple[IntArray, tuple[str, ...]]:
    """Return each examinee's group index, which is -1 for a blank label, and the group names."""
    if groups is None:
        return np.full(examinee_count, -1), ()
    cells = np.asarray(groups, dtype=object)
    if cells.shape != (examinee_count,):
        raise InputError(
            f"`groups` must name a column, or have one value for each of the {examinee_count:,} "
            f"rows of `responses`; got shape {cells.shape}."
        )
    labels = pd.Series(cells).convert_dtypes().astype("string").str.strip().replace("", None)
    indices, names = pd.factorize(labels)
    if len(names) > MAX_GROUP_COUNT:
        raise InputError(
            f"`groups` may have {MAX_GROUP_COUNT} distinct labels; got {len(names):,}. Check that "
            "it is not an examinee ID."
        )
    return indices.astype(np.int64), tuple(names)


def count_estimated_parameters(test: Test, fixed: bool | str | Iterable[str]) -> IntArray:
    """Return each item's own free parameters, or 0 for the `fixed` items."""
    counts = np.empty(len(test), dtype=int)
    for group in test.item_groups:
        model, step_count = group.model, group.parameters.step_count
        others = [model.slope, *model.get_shape_parameters(step_count)]
        location_count = 1 if model.shares_thresholds else step_count
        counts[group.items] = location_count + sum(not (p.fixed or p.shared) for p in others)
    if isinstance(fixed, bool | np.bool_):
        return counts * (not fixed)
    names = fixed.split(",") if isinstance(fixed, str) else [str(name) for name in fixed]
    if missing_names := [name for name in names if name not in test.names]:
        raise InputError(f"`fixed` names items that the test lacks: {format_list(missing_names)}.")
    return np.where(np.isin(test.names, names), 0, counts)
