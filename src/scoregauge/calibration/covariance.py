"""The covariance of the estimates, in the item table's parameters."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scoregauge.calibration.information import (
    compute_information,
    mirror_lower_triangle,
    sum_score_products,
)
from scoregauge.calibration.likelihood import MarginalLikelihood, OptimizerState
from scoregauge.calibration.parameter_map import ABSENT, ParameterIndexMap
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.core.progress import report_status
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.model.canonical_table import build_column_labels, convert_to_table_changes
from scoregauge.model.test import Test

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SLOW_INVERSION_SIZE = 3000


class ConvergenceWarning(UserWarning):
    """A calibration did not reach a maximum, or its information matrix is singular.

    Examples
    --------
    >>> import warnings, scoregauge as sg
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", sg.ConvergenceWarning)
    """


def build_parameter_labels(test: Test, group_labels: Sequence[str]) -> pd.Index:
    """Label each entry of `test.parameters`, then each group's moments, as `a[item]` and so on."""
    item_labels = [
        f"{column or index}[{name}]"
        for name, columns in zip(test.names, build_column_labels(test).tolist(), strict=True)
        for index, column in enumerate(columns)
    ]
    moment_labels = [f"{name}[{label}]" for label in group_labels for name in ("mean", "variance")]
    return pd.Index([*item_labels, *moment_labels])


def _build_entry_jacobian(layout: ParameterIndexMap) -> csr_array:
    """Return the sparse derivative of the entries in the parameter vector."""
    from scipy.sparse import csr_array

    indices = np.stack([layout.own_indices, layout.shared_indices])
    is_present = indices != ABSENT
    coordinates = np.nonzero(is_present)[1], indices[is_present]
    return csr_array((np.ones(is_present.sum()), coordinates), (indices.shape[1], layout.size))


def _build_table_jacobian(layout: ParameterIndexMap, state: OptimizerState) -> csr_array:
    """Return the sparse derivative of the reported values in the entries."""
    from scipy.sparse import csr_array

    item_count, column_count = layout.shape
    changes = np.tile(np.eye(column_count), (item_count, 1, 1))
    if layout.is_proportional:
        changes[:, -1, 0], changes[:, -1, -1] = state.test.specific_slopes, state.test.slopes
    blocks = convert_to_table_changes(layout.convert_ratios(state.test), changes)
    entries = np.arange(len(layout.initial_entries))
    item_entries, group_entries = layout.get_item_part(entries), layout.get_group_part(entries)
    rows, columns = np.broadcast_arrays(item_entries[:, :, None], item_entries[:, None, :])
    variances = np.exp(state.moments[:, 1])
    values = np.append(blocks, np.column_stack([np.ones(len(variances)), variances]))
    coordinates = np.append(rows, group_entries), np.append(columns, group_entries)
    return csr_array((values, coordinates), (len(entries), len(entries)))


def _apply_congruence(transform: csr_array, matrix: FloatArray) -> FloatArray:
    """Return transform @ matrix @ transform.T for a symmetric `matrix`, in strips of rows."""
    row_count = transform.shape[0]
    product = np.empty((row_count, row_count))
    for start in range(0, row_count, 512):
        product[start : start + 512] = (transform @ (transform[start : start + 512] @ matrix).T).T
    return product


def _invert_information(matrix: FloatArray) -> FloatArray | None:
    """Return the inverse of `matrix`, or None if it is not positive definite."""
    from scipy.linalg import lapack

    if len(matrix) > _SLOW_INVERSION_SIZE:
        report_status(f"Inverting the information matrix of {len(matrix):,} parameters.")
    root, status = lapack.dpotrf(matrix.T, lower=False, clean=False)
    if status or not np.isfinite(root.diagonal()).all():
        return None
    inverse: FloatArray = lapack.dpotri(root, lower=False, overwrite_c=True)[0].T
    mirror_lower_triangle(inverse)
    return inverse


def _compute_parameter_covariance(
    likelihood: MarginalLikelihood, state: OptimizerState, information_type: str, is_sandwich: bool
) -> tuple[FloatArray | None, BoolArray]:
    """Return the covariance of the parameter vector, and the mask of the parameters in it.

    A parameter at its bound is still uncertain, and makes its item's other parameters so. It is
    held fixed only if the information is not positive definite with it.
    """
    layout = likelihood.layout
    to_parameters = _build_entry_jacobian(layout)[np.flatnonzero(layout.is_free)].T.tocsr()
    information = _apply_congruence(
        to_parameters, compute_information(likelihood, state, information_type)
    )
    is_included = np.ones(layout.size, dtype=bool)
    covariance = _invert_information(information)
    if covariance is None:
        is_included = (state.vector > layout.lower_bounds) & (state.vector < layout.upper_bounds)
        covariance = _invert_information(information[np.ix_(is_included, is_included)])
    if covariance is not None and is_sandwich:
        products = sum_score_products(likelihood, state, of_means=True, weight_exponent=2)
        products = _apply_congruence(to_parameters[np.flatnonzero(is_included)], products)
        covariance = covariance @ products @ covariance
    return covariance, is_included


@limit_blas_threads()
def compute_covariance(
    likelihood: MarginalLikelihood,
    state: OptimizerState,
    *,
    information_type: str,
    is_sandwich: bool,
    converged: bool,
) -> pd.DataFrame:
    """Return the labelled covariance of the free values. It is NaN without a proper maximum."""
    layout = likelihood.layout
    labels = build_parameter_labels(state.test, [group.label for group in likelihood.groups])
    covariance, is_included = None, np.ones(layout.size, dtype=bool)
    if converged:
        covariance, is_included = _compute_parameter_covariance(
            likelihood, state, information_type, is_sandwich
        )
    if covariance is None:
        if converged:
            message = (
                "The responses do not determine every parameter: there are no standard errors."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        labels = labels[layout.is_free]
        return pd.DataFrame(np.nan, index=labels.rename("parameter"), columns=labels)
    entry_jacobian = _build_entry_jacobian(layout)[:, np.flatnonzero(is_included)]
    is_reported = np.diff(entry_jacobian.indptr) > 0
    if layout.is_proportional:  # a known ratio times an estimated slope is uncertain
        by_item = layout.get_item_part(is_reported)
        by_item[:, -1] |= by_item[:, 0] & (state.test.specific_slopes != 0)
    entries = np.flatnonzero(is_reported)
    jacobian = _build_table_jacobian(layout, state)[entries] @ entry_jacobian
    labels = labels[entries]
    matrix = _apply_congruence(jacobian, covariance)
    return pd.DataFrame(matrix, index=labels.rename("parameter"), columns=labels, copy=False)


def factorize_covariance(covariance: FloatArray) -> FloatArray:
    """Return F with F @ F.T equal to `covariance`, which constraints may make singular."""
    from scipy.linalg import lapack

    sds = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    correlations = covariance / sds / sds[:, None]
    root, pivots, rank, _ = lapack.dpstrf(correlations.T, tol=1e-12, lower=True, overwrite_a=True)
    factor = np.empty((len(sds), rank))
    factor[pivots - 1] = np.tril(root[:, :rank])
    return factor * sds[:, None]
