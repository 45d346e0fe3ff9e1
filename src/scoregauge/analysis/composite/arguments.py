"""Validation of `composite`'s arguments that hold one value for each subtest."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from scoregauge.analysis.composite.classification import PartRule
from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import FloatArray

MAX_SUBTEST_COUNT = 50


def align_with_subtests(
    parameter: str, values: Any, names: Sequence[str], *, is_optional: bool = False
) -> list[Any]:
    """Return a sequence's or a mapping's values in the subtests' order; None where omitted."""
    if isinstance(values, pd.Series):
        values = values.tolist() if isinstance(values.index, pd.RangeIndex) else values.to_dict()
    if isinstance(values, Mapping):
        by_name = {str(name): value for name, value in values.items()}
        if set(by_name) - set(names) or (not is_optional and set(names) - set(by_name)):
            raise InputError(
                f"`{parameter}` must name the subtests {format_list(names)}; got "
                f"{format_list(by_name)}."
            )
        return [by_name.get(name) for name in names]
    is_sequence = isinstance(values, Iterable) and not isinstance(values, str)
    aligned = list(values) if is_sequence else [values]
    if len(aligned) != len(names):
        raise InputError(
            f"`{parameter}` must have one value for each of the {len(names)} subtests; got "
            f"{len(aligned)}."
        )
    return aligned


def _parse_numbers(parameter: str, values: list[Any]) -> FloatArray:
    numbers = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").to_numpy(dtype=float)
    if not np.isfinite(numbers).all():
        raise InputError(f"`{parameter}` must be finite numbers; got {format_list(values)}.")
    return numbers


def parse_weights(weights: Any, names: Sequence[str]) -> FloatArray:
    if weights is None:
        return np.ones(len(names))
    numbers = _parse_numbers("weights", align_with_subtests("weights", weights, names))
    if not numbers.any():
        raise InputError("`weights` must not all be 0.")
    return numbers


def parse_part_rule(
    part_cuts: Any, min_passed: int | None, names: Sequence[str]
) -> PartRule | None:
    if part_cuts is None:
        if min_passed is not None:
            raise InputError(
                "`min_passed` counts the `part_cuts` that are reached; pass those too."
            )
        return None
    aligned = align_with_subtests("part_cuts", part_cuts, names, is_optional=True)
    indices = [index for index, cut in enumerate(aligned) if cut is not None]
    if not indices:
        raise InputError(f"`part_cuts` must have a cut for one or more of {format_list(names)}.")
    cuts = _parse_numbers("part_cuts", [aligned[index] for index in indices])
    if min_passed is not None and min_passed not in range(1, len(cuts) + 1):
        raise InputError(
            f"`min_passed` must be a whole number from 1 to {len(cuts)}, the number of "
            f"`part_cuts`; got {min_passed}."
        )
    return PartRule(dict(zip(indices, cuts.tolist(), strict=True)), int(min_passed or len(cuts)))
