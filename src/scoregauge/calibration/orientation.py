"""Detection of reversed items, whose scores fall as the other items' scores rise."""

from collections.abc import Sequence

import numpy as np

from scoregauge.calibration.sample import ResponseGroup
from scoregauge.core.compilation import compile_kernel
from scoregauge.core.errors import format_list
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.model.test import Test

_TARGET_RESPONSE_COUNT = 2000  # per item; more would not change a sign
_CRITICAL_Z = 2.5


@compile_kernel
def _add_cross_products(
    codes: IntArray,
    weights: FloatArray,
    means: FloatArray,
    scales: FloatArray,
    items: IntArray,
    products: FloatArray,
) -> None:
    """Add the weighted cross-products of standardized responses to `products`."""
    values, columns = np.empty(len(items)), np.empty(len(items), dtype=np.uint64)
    for row in range(len(codes)):
        count = 0
        for item in range(len(items)):
            if codes[row, item] >= 0:
                values[count] = (codes[row, item] - means[item]) * scales[item]
                columns[count] = items[item]
                count += 1
        for i in range(count):
            target, weighted = products[columns[i]], weights[row] * values[i]
            for j in range(i + 1):
                target[columns[j]] += weighted * values[j]


def _compute_cross_products(groups: Sequence[ResponseGroup], item_count: int) -> FloatArray:
    """Return the within-group cross-products of the standardized items, with a zero diagonal."""
    products = np.zeros((item_count, item_count))
    for group in groups:
        totals = group.counts.sum(axis=1)
        proportions, categories = group.counts / totals[:, None], np.arange(group.counts.shape[1])
        means = proportions @ categories
        scales = 1 / np.sqrt(np.maximum(proportions @ categories**2 - means**2, 1e-9))
        min_row_count = totals.min() / group.get_weights().mean()
        # An odd stride samples both halves of rows that alternate between two forms.
        rows = slice(None, None, int(min_row_count // _TARGET_RESPONSE_COUNT) | 1)
        codes, weights = group.codes[rows].copy(), group.get_weights()[rows].copy()
        if group.has_missing:
            _add_cross_products(codes, weights, means, scales, group.items, products)
        else:
            values = (codes - means) * np.sqrt(weights)[:, None]
            block = np.tril(values.T @ values) * np.outer(scales, scales)
            products[np.ix_(group.items, group.items)] += block
    return products


def find_reversed_items(groups: Sequence[ResponseGroup], anchor_signs: FloatArray) -> BoolArray:
    """Return the mask of the items that correlate negatively, beyond chance, with the rest.

    `anchor_signs` has the sign of each fixed item's slope, and 0 for the other items. The anchors
    define the positive direction; without any, the majority of the items does.
    """
    products = _compute_cross_products(groups, len(anchor_signs))
    response_counts = products.diagonal().copy()
    np.fill_diagonal(products, 0)
    products += products.T
    signs = np.ones(len(products))
    rest_products = products @ signs
    # Each flip increases signs @ products @ signs, so the loop terminates.
    while (signs * rest_products).min() < -1e-9:
        item = (signs * rest_products).argmin()
        signs[item] *= -1
        rest_products += 2 * signs[item] * products[item]
    direction = np.sign(signs @ anchor_signs or signs.sum() or signs[0])

    # The variance of a rest score: its items' variances plus their covariances.
    answered_count = max(group.max_item_count for group in groups)
    mean_covariance_sum = signs @ rest_products / max(response_counts.sum(), 1.0)
    rest_variance = answered_count * (1 + mean_covariance_sum)
    standard_errors = np.sqrt(np.maximum(response_counts, 1e-9) * rest_variance)
    return np.asarray(direction * rest_products / standard_errors < -_CRITICAL_Z)


def list_reversed_items(test: Test, is_reversed: BoolArray) -> tuple[str, ...]:
    """Return the items with ordered categories that correlate negatively with the others."""
    return tuple(
        name
        for name, model, is_listed in zip(test.names, test.item_models, is_reversed, strict=True)
        if is_listed and not model.has_redundant_slope
    )


def describe_reversed_items(test: Test, names: Sequence[str]) -> list[str]:
    if not names:
        return []
    consequence = (
        "Their slopes are negative, so pattern scores are valid but summed scores are not"
        if (test.select_by_name(names).slopes < 0).all()
        else "The fitted model does not represent that, so their parameters and all scores misfit"
    )
    other_names = format_list((name for name in test.names if name not in names), 3)
    return [
        f"Reversed items: {format_list(names, 30)}. Their scores fall as theta and the scores of "
        f"{other_names} rise. {consequence}. Reverse their codes or correct their key, and "
        "calibrate again."
    ]
