"""Sums over examinees of the products of their score vectors (log-likelihood gradients).

An examinee's complete-data score depends on theta. Louis's formula needs its posterior covariance,
and the cross-product and sandwich estimators need the outer product of its posterior mean.
"""

from dataclasses import dataclass

import numpy as np

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.parallel import split_range
from scoregauge.core.types import FloatArray, IntArray

NEGLIGIBLE_POSTERIOR = 1e-7


@dataclass(frozen=True)
class ScoreProductRequest:
    """What to sum for one group.

    `item_scores` is the group's outcome rows × columns × nodes, and `group_scores` is 2 × nodes.
    `item_indices` (the group's items × columns) and `group_indices` give each entry's row in the
    result, or -1. Each examinee counts with their case weight to the power `weight_exponent`.
    """

    log_probabilities: FloatArray
    log_weights: FloatArray
    item_scores: FloatArray
    group_scores: FloatArray
    item_indices: IntArray
    group_indices: IntArray
    of_means: bool
    weight_exponent: int = 1


@compile_kernel
def _fill_score_rows(
    scores: FloatArray,
    score_columns: IntArray,
    posteriors: FloatArray,
    weights: FloatArray,
    deviations: FloatArray,
) -> int:
    """Fill rows whose cross-products are the weighted sums. Return the `deviations` row count.

    Examinee n's complete-data score at node q is scores[q, score_columns[n]].
    """
    row_count, mean = 0, np.empty(score_columns.shape[1])
    for n in range(len(score_columns)):
        columns, row_index = score_columns[n], row_count
        for p in range(len(columns)):
            mean[p] = 0.0
        for q in range(len(scores)):
            if posteriors[n, q] > NEGLIGIBLE_POSTERIOR:
                row, node_scores, posterior = deviations[row_count], scores[q], posteriors[n, q]
                for p in range(len(columns)):
                    row[p] = node_scores[columns[p]]
                for p in range(len(columns)):
                    mean[p] += posterior * row[p]
                row_count += 1
        for q in range(len(scores)):
            if posteriors[n, q] > NEGLIGIBLE_POSTERIOR:
                row, root = deviations[row_index], np.sqrt(weights[n] * posteriors[n, q])
                for p in range(len(columns)):
                    row[p] = root * (row[p] - mean[p])
                row_index += 1
    return row_count


@compile_kernel
def list_score_columns(
    codes: IntArray, items: IntArray, first_columns: IntArray, stride: int, missing_column: int
) -> IntArray:
    """Return each examinee's column of `scores` for each parameter, whose item is in `items`.

    A parameter of the group has the item -1.
    """
    columns = np.empty((len(codes), len(items)), dtype=np.uint32)
    for n in range(len(codes)):
        for p in range(len(items)):
            code = codes[n, np.uint64(items[p])] if items[p] >= 0 else 0
            columns[n, p] = first_columns[p] + code * stride if code >= 0 else missing_column
    return columns


@compile_kernel
def _gather_scaled_columns(rows: FloatArray, columns: IntArray, scales: FloatArray) -> FloatArray:
    gathered = np.empty(columns.shape)
    for n in range(len(columns)):
        for p in range(columns.shape[1]):
            gathered[n, p] = scales[n] * rows[n, columns[n, p]]
    return gathered


def sum_dense_products(
    scores: FloatArray,
    score_columns: IntArray,
    posteriors: FloatArray,
    weights: FloatArray,
    of_means: bool,
) -> FloatArray:
    """Return the sum for examinees who have most of the parameters in common."""
    if of_means:
        means = _gather_scaled_columns(posteriors @ scores, score_columns, np.sqrt(weights))
        return means.T @ means
    examinee_count, parameter_count = score_columns.shape
    batches = split_range(examinee_count, min(256, max(64, parameter_count // 4)))
    deviations = np.empty(((batches[0].stop + 1) * len(scores), parameter_count))
    total = np.zeros((parameter_count, parameter_count))
    for batch in batches:
        row_count = _fill_score_rows(
            scores,
            score_columns[batch],
            posteriors[batch],
            weights[batch],
            deviations,
        )
        rows = deviations[:row_count]
        total += rows.T @ rows
    return total


@compile_kernel
def add_sparse_products(
    codes: IntArray,
    offsets: IntArray,
    item_scores: FloatArray,
    group_scores: FloatArray,
    item_indices: IntArray,
    group_indices: IntArray,
    posteriors: FloatArray,
    weights: FloatArray,
    of_means: bool,
    total: FloatArray,
) -> None:
    """Add each examinee's products to the lower triangle of `total`, for answered items only."""
    node_count, max_count = posteriors.shape[1], item_indices.size + 2
    indices, nodes = np.empty(max_count, dtype=np.uint64), np.empty(node_count, dtype=np.uint64)
    scores, products = np.empty((max_count, node_count)), np.empty(max_count)
    factors = np.empty(node_count * max_count)
    for n in range(len(codes)):
        count = used_node_count = 0
        for q in range(node_count):
            if posteriors[n, q] > NEGLIGIBLE_POSTERIOR:
                nodes[used_node_count] = q
                used_node_count += 1
        for item in range(codes.shape[1]):
            if codes[n, item] >= 0:
                for column in range(item_indices.shape[1]):
                    if item_indices[item, column] >= 0:
                        source = item_scores[offsets[item] + codes[n, item], column]
                        for k in range(used_node_count):
                            scores[count, k] = source[nodes[k]]
                        indices[count] = item_indices[item, column]
                        count += 1
        for column in range(2):
            if group_indices[column] >= 0:
                for k in range(used_node_count):
                    scores[count, k] = group_scores[column, nodes[k]]
                indices[count] = group_indices[column]
                count += 1

        # The examinee's contribution is factor.T @ factor.
        rank = 1 if of_means else used_node_count
        factor = factors[: rank * count].reshape(rank, count)
        for p in range(count):
            mean = 0.0
            for k in range(used_node_count):
                mean += posteriors[n, nodes[k]] * scores[p, k]
            products[p] = mean
        for k in range(rank):
            root = np.sqrt(weights[n] * (1.0 if of_means else posteriors[n, nodes[k]]))
            for p in range(count):
                factor[k, p] = root * (products[p] if of_means else scores[p, k] - products[p])
        if count:
            block = np.dot(factor.T, factor)
            for p in range(count):
                target = total[indices[p]]
                for other in range(p + 1):
                    target[indices[other]] += block[p, other]
