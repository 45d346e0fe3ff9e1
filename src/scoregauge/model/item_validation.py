"""Validation of item parameters."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from scoregauge.core.types import BoolArray, IntArray
from scoregauge.model.item_set import ItemGroup, ItemSet

MAX_CATEGORY_COUNT = 101
_PROBE_LOGITS = np.array([-2.0, 0.0, 2.0])


def _find_common_errors(items: ItemSet) -> dict[str, BoolArray]:
    is_filled = ~np.isnan(items.intercepts)
    follows_blank = is_filled[:, 1:] & ~is_filled[:, :-1]
    name_counts = Counter(items.names)
    has_slope = np.isfinite(items.slopes)
    return {
        "the name is used more than once": np.array([name_counts[n] > 1 for n in items.names]),
        "D must be positive": ~(items.scaling > 0),
        "the slope is missing or infinite": ~has_slope,
        "it has no difficulty, step or intercept": has_slope & ~is_filled.any(axis=1),
        "a difficulty or step is infinite": has_slope & np.isinf(items.intercepts).any(axis=1),
        "a step is blank but a later one is not": np.asarray(follows_blank.any(axis=1)),
        f"it has more than {MAX_CATEGORY_COUNT} categories": items.categories > MAX_CATEGORY_COUNT,
        "a_specific is missing or infinite": has_slope & ~np.isfinite(items.specific_slopes),
    }


def _find_model_errors(items: ItemSet, group: ItemGroup) -> dict[str, BoolArray]:
    model, parameters = group.model, group.parameters
    if model.is_dichotomous and parameters.step_count > 1:
        return {"a dichotomous model takes one difficulty": np.ones(len(group.items), dtype=bool)}
    errors = {}
    if not model.uses_scaling_constant:
        errors[f"the {model.name} model has no scaling constant, so D must be 1"] = (
            items.scaling[group.items] != 1
        )
    for shape, values in zip(group.shape_parameters, parameters.shapes.T, strict=True):
        low, high = shape.bounds
        errors[f"{shape.name} is missing or infinite"] = ~np.isfinite(values)
        errors[f"{shape.name} must lie in [{low:g}, {high:g}]"] = (values < low) | (values > high)
    return errors | model.find_parameter_errors(parameters)


def _find_probability_errors(group: ItemGroup) -> dict[str, BoolArray]:
    """Check a model's output, which for a user's model nothing else guarantees."""
    parameters, name = group.parameters, group.model.name
    slope = max(float(np.abs(parameters.slopes).max()), 1e-6)
    theta = (_PROBE_LOGITS - np.median(parameters.intercepts)) / slope
    probabilities = np.asarray(group.model.compute_probabilities(parameters, theta))
    expected_shape = (*group.rows.shape, len(theta))
    if probabilities.shape != expected_shape:
        message = (
            f"the {name} model's compute_probabilities must return items × outcomes × nodes, "
            f"{expected_shape}; got {probabilities.shape}"
        )
        return {message: np.ones(len(group.items), dtype=bool)}
    is_normalized = (np.abs(probabilities.sum(axis=1) - 1) < 1e-8).all(axis=1)
    is_valid = is_normalized & (probabilities > -1e-12).all(axis=(1, 2))
    return {f"the {name} model's probabilities must be non-negative and sum to 1": ~is_valid}


def _list_failures(errors: dict[str, BoolArray], indices: IntArray) -> Iterator[tuple[int, str]]:
    for message, has_error in errors.items():
        yield from ((index, message) for index in indices[has_error].tolist())


def find_parameter_errors(items: ItemSet) -> list[str]:
    """Return one message for each constraint that an item violates, in item order."""
    failures = list(_list_failures(_find_common_errors(items), np.arange(len(items))))
    for group in items.item_groups:
        if group.parameters.step_count:
            failures += _list_failures(_find_model_errors(items, group), group.items)
    if not failures:
        for group in items.item_groups:
            failures += _list_failures(_find_probability_errors(group), group.items)
    messages = (f"item {items.names[index]}: {message}" for index, message in sorted(failures))
    return list(dict.fromkeys(messages))
