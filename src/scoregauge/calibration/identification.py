"""Checks that the responses determine the parameters."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from scoregauge.calibration.sample import ResponseGroup
from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.model.item_models import ItemModel
from scoregauge.model.test import Test

MAX_PARAMETER_COUNT = 10_000
_MAX_LISTED_ITEM_COUNT = 50


def infer_category_counts(
    models: Sequence[ItemModel], counts: FloatArray, is_free: BoolArray, max_category: int | None
) -> IntArray:
    """Return each item's category count: up to `max_category`, or to its highest response.

    Items that share thresholds have one rating scale, which reaches the highest response of any.
    """
    highest = np.maximum(1, ((counts > 0) * np.arange(counts.shape[1])).max(axis=1))
    for model in dict.fromkeys(models):
        is_member = np.array([each is model for each in models]) & is_free
        if max_category is not None and not model.is_dichotomous:
            highest[is_member] = np.maximum(highest[is_member], max_category)
        if model.shares_thresholds:
            highest[is_member] = highest[is_member].max(initial=1)
    return np.asarray(highest + 1)


def find_unused_categories(
    models: Sequence[ItemModel], counts: FloatArray, category_counts: IntArray, is_free: BoolArray
) -> BoolArray:
    """Return the items × categories mask of the categories that have no response to fit."""
    pooled_counts = counts.copy()
    for model in dict.fromkeys(models):
        if model.shares_thresholds:
            is_member = np.array([each is model for each in models])
            pooled_counts[is_member] = counts[is_member].sum(axis=0)
    exists = np.arange(counts.shape[1]) < category_counts[:, None]
    return np.asarray(exists & (pooled_counts == 0) & is_free[:, None])


def _describe_response_error(model: ItemModel, used_codes: IntArray, lowest_code: int) -> str:
    if len(used_codes) == 0:
        return "no one answered it. Leave it out with `items`, or give its parameters in `fixed`"
    if len(used_codes) == 1:
        return (
            f"everyone answered {used_codes[0]}. Leave it out with `items`, or give its "
            "parameters in `fixed`"
        )
    if model.is_dichotomous and used_codes[-1] > lowest_code + 1:
        return (
            f"the {model.name} model takes {lowest_code} and {lowest_code + 1}, but its codes are "
            f"{format_list(used_codes)}. Use a polytomous `model` such as grm or gpcm, or pass "
            "`lowest_code` or `missing`"
        )
    return ""


def validate_responses(
    names: Sequence[str],
    models: Sequence[ItemModel],
    counts: FloatArray,
    is_free: BoolArray,
    is_refused_category: BoolArray,
    lowest_code: int,
) -> None:
    """Raise an error that names, in the user's codes, each item that cannot be calibrated."""
    is_used = counts > 0
    lowest_used_code = lowest_code + int(is_used.any(axis=0).argmax())
    if lowest_used_code > lowest_code and is_refused_category[:, 0].any():
        remedy = f"If the codes start at {lowest_used_code}, pass `lowest_code={lowest_used_code}`."
    else:
        remedy = (
            "To keep an unused category and the raw scores, pass `unused_categories='keep'`. "
            "If an item's highest code marks a missing response, pass it as `missing`."
        )
    errors, has_unused_category = [], False
    for item in np.flatnonzero(is_free).tolist():
        used_codes = np.flatnonzero(is_used[item]) + lowest_code
        error = _describe_response_error(models[item], used_codes, lowest_code)
        if not error and is_refused_category[item].any():
            unused_codes = np.flatnonzero(is_refused_category[item]) + lowest_code
            error = (
                f"no one chose category {format_list(unused_codes)} "
                f"(its responses are {format_list(used_codes)})"
            )
            has_unused_category = True
        if error:
            errors.append(f"\n  item {names[item]}: {error}.")
    if len(errors) > _MAX_LISTED_ITEM_COUNT:
        errors[_MAX_LISTED_ITEM_COUNT:] = [f"\n  and {len(errors) - _MAX_LISTED_ITEM_COUNT} more."]
    if errors:
        advice = f"\n{remedy}" if has_unused_category else ""
        raise InputError(f"These items cannot be calibrated:{''.join(errors)}{advice}")


def describe_unused_categories(
    names: Sequence[str],
    counts: FloatArray,
    category_counts: IntArray,
    is_free: BoolArray,
    lowest_code: int,
) -> list[str]:
    """Return a note on the categories that the calibrated items keep although no one chose them."""
    exists = np.arange(counts.shape[1]) < category_counts[:, None]
    items, categories = np.nonzero(exists & (counts == 0) & is_free[:, None])
    cells = [
        f"{k + lowest_code} of item {names[int(i)]}" for i, k in zip(items, categories, strict=True)
    ]
    if not cells:
        return []
    return [
        f"No one chose category {format_list(cells)}. Each is kept, so raw scores keep their "
        "range, but the item's own responses do not determine the adjacent steps."
    ]


def label_components(item_sets: Sequence[IntArray], item_count: int) -> IntArray:
    """Return each item's connected component, where the items of one set are connected."""
    if any(len(items) == item_count for items in item_sets):
        return np.zeros(item_count, dtype=int)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    targets = np.concatenate(item_sets)
    sources = np.repeat([items[0] for items in item_sets], [len(items) for items in item_sets])
    graph = coo_array((np.ones(len(targets)), (sources, targets)), shape=(item_count, item_count))
    return np.asarray(connected_components(graph, directed=False)[1])


def validate_group_links(
    groups: Sequence[ResponseGroup], reference_index: int, is_fixed: BoolArray
) -> None:
    """Require common items that link every group to the fixed items, or else to the reference."""
    components = label_components([group.items for group in groups], len(is_fixed))
    anchors = components[is_fixed] if is_fixed.any() else components[groups[reference_index].items]
    unlinked_labels = [group.label for group in groups if components[group.items[0]] not in anchors]
    if unlinked_labels:
        anchor = "the fixed items" if is_fixed.any() else f"group {groups[reference_index].label}"
        raise InputError(
            "The design is not connected: no chain of common items links group "
            f"{format_list(unlinked_labels)} to {anchor}. Add common items or a linking group, "
            "or, if the groups are random samples of one population, leave out `groups`."
        )


def validate_item_links(
    names: Sequence[str],
    groups: Sequence[ResponseGroup],
    is_fixed: BoolArray,
    equivalent_samples: bool,
) -> list[str]:
    """Refuse items that no examinee links to a fixed item. Return notes on what links a design."""
    item_sets = [items for group in groups for items in group.item_sets[0]]
    components = label_components(item_sets, len(names))
    if is_fixed.any():
        is_unlinked = ~np.isin(components, components[is_fixed])
        if not is_unlinked.any():
            return []
        unlinked_names = format_list(np.array(names)[is_unlinked])
        if not equivalent_samples:
            raise InputError(
                f"No examinee links item {unlinked_names} to a fixed item, directly or through "
                "other items, so the responses do not place them on the fixed items' scale. If "
                "the examinees who took them are a random sample of the same population as the "
                "others, pass `equivalent_samples=True`. Otherwise add common items."
            )
        return [
            f"Item {unlinked_names} are on the fixed items' scale only if the samples are "
            "equivalent, as stated: no examinee links them to a fixed item."
        ]
    if components.max() == 0:
        return []
    return [
        f"This is a random-groups design: the items form {components.max() + 1} blocks that no "
        "examinee links. They are on one scale only if the blocks' examinees are random samples "
        "of one population."
    ]


def validate_testlet_count(test: Test, is_fixed: BoolArray, is_proportional: bool) -> None:
    """Require enough independent testlets and items to separate theta from the testlet effects."""
    sizes = Counter(test.testlets)
    unit_count = sizes.pop("", 0) + len(sizes)
    has_free_slopes = not any(m.slope.fixed or m.slope.shared for m in test.item_models)
    min_count = 3 if is_proportional and has_free_slopes and not is_fixed.any() else 2
    if unit_count < min_count:
        raise InputError(
            f"`testlets` must leave at least {min_count} testlets or stand-alone items to separate "
            f"theta from the testlet effects; got {unit_count}."
        )


def validate_item_count(item_count: int, max_fixed_count: int) -> None:
    """Refuse a calibration beyond the parameter limit before any work on its responses."""
    if item_count - max_fixed_count > MAX_PARAMETER_COUNT:
        raise InputError(
            f"`responses` has {item_count:,} items; at most {MAX_PARAMETER_COUNT:,} can be free."
        )


def validate_parameter_count(
    parameter_count: int, test: Test, groups: Sequence[ResponseGroup]
) -> None:
    if parameter_count > MAX_PARAMETER_COUNT:
        raise InputError(
            f"The model has {parameter_count:,} parameters; the limit is {MAX_PARAMETER_COUNT:,}."
        )
    pattern_counts = (np.prod(test.categories[group.items[:40]], dtype=float) for group in groups)
    degrees_of_freedom = sum(count - 1 for count in pattern_counts)
    if parameter_count > degrees_of_freedom:
        raise InputError(
            f"The model has {parameter_count} parameters, but so few items can determine only "
            f"{degrees_of_freedom:.0f}. Use more items or a simpler `model`."
        )
