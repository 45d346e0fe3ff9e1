"""The joint distribution of the subtests' abilities.

Each ability is an increasing function of a standard normal deviate z, and the deviates are
multivariate normal. With normal populations, the abilities themselves are multivariate normal.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import FloatArray
from scoregauge.model.population import Normal, Population

Z_STEP = 0.025
Z_NODES = Z_STEP * np.arange(-220, 221)
Z_WEIGHTS = np.exp(-0.5 * Z_NODES**2) / np.exp(-0.5 * Z_NODES**2).sum()

_CORRELATION_TOLERANCE = 1e-6


def compute_quantiles(population: Population, z: FloatArray) -> FloatArray:
    """Return the theta whose percentile rank in `population` is that of each deviate `z`."""
    if isinstance(population, Normal):
        return population.mean + population.sd * z
    low, high = population.span
    theta = np.linspace(low - population.sd, high + population.sd, 4001)
    log_density = population.compute_log_density(theta)
    density = np.exp(log_density - log_density.max())
    return np.interp(ndtr(z), (density.cumsum() - density / 2) / density.sum(), theta)


def build_bivariate_weights(z: FloatArray, correlation: float) -> FloatArray:
    """Return the joint probabilities of two standard normal deviates on symmetric nodes `z`."""
    residual_variance = max(1 - correlation**2, 1e-12)
    exponents = -0.5 * (z - correlation * z[:, None]) ** 2 / residual_variance
    conditional = np.exp(np.maximum(exponents - exponents.max(axis=1, keepdims=True), -80))
    marginal = np.exp(-0.5 * z**2)
    return conditional * (marginal / marginal.sum() / conditional.sum(axis=1))[:, None]


def build_loadings(correlations: FloatArray, coefficients: FloatArray) -> FloatArray:
    """Return L with L L' = `correlations`, whose first factor alone moves `coefficients` @ z.

    The true composite then depends mostly on one coordinate, which quasi-random points integrate
    far more precisely than several.
    """
    variance = coefficients @ correlations @ coefficients
    is_constant = variance <= 1e-12 * (coefficients @ coefficients)
    first = 0 * coefficients if is_constant else correlations @ coefficients / np.sqrt(variance)
    eigenvalues, eigenvectors = np.linalg.eigh(correlations - np.outer(first, first))
    is_positive = eigenvalues > 1e-10
    residual = eigenvectors[:, is_positive] * np.sqrt(eigenvalues[is_positive])
    return np.column_stack([first, residual[:, ::-1]])


def parse_correlations(correlations: ArrayLike | pd.DataFrame, names: Sequence[str]) -> FloatArray:
    """Validate a correlation matrix, or expand one correlation that holds for every pair."""
    if isinstance(correlations, pd.DataFrame):
        correlations = _align_labels(correlations, names)
    try:
        matrix = np.array(correlations, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"`correlations` must be a number or a square matrix of numbers; got {correlations}."
        ) from None
    count = len(names)
    if matrix.ndim == 0:
        matrix = np.where(np.eye(count, dtype=bool), 1.0, matrix)
    if matrix.shape != (count, count):
        raise InputError(
            f"`correlations` must be a {count} × {count} matrix, one row for each of "
            f"{format_list(names)}; got the shape {matrix.shape}."
        )
    violations = {
        "is not a finite number": ~np.isfinite(matrix),
        "is on the diagonal, and must be 1": np.diag(
            np.abs(matrix.diagonal() - 1) > _CORRELATION_TOLERANCE
        ),
        "is outside [-1, 1]": np.abs(matrix) > 1 + _CORRELATION_TOLERANCE,
        "differs from its mirror entry, so the matrix is not symmetric": ~np.isclose(
            matrix, matrix.T, rtol=0, atol=_CORRELATION_TOLERANCE
        ),
    }
    for description, is_violated in violations.items():
        for row, column in np.argwhere(is_violated):
            raise InputError(
                f"`correlations` is not a correlation matrix: the entry {matrix[row, column]:g} "
                f"for {names[row]} and {names[column]} {description}."
            )
    if (min_eigenvalue := np.linalg.eigvalsh(matrix)[0]) < -_CORRELATION_TOLERANCE:
        raise InputError(
            "`correlations` is not a correlation matrix: it is not positive semidefinite (its "
            f"smallest eigenvalue is {min_eigenvalue:.3g}), so no abilities have these "
            "correlations. Correct it, or pass `responses` to estimate it."
        )
    return np.clip((matrix + matrix.T) / 2, -1, 1)


def _align_labels(matrix: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Order a labelled matrix like the subtests. Rows without labels follow the columns."""
    if isinstance(matrix.columns, pd.RangeIndex) or matrix.shape[0] != matrix.shape[1]:
        return matrix
    if isinstance(matrix.index, pd.RangeIndex):
        matrix = matrix.set_axis(matrix.columns)
    matrix = matrix.rename(index=str, columns=str)
    if list(names) == build_default_names(len(names)) and not set(names) <= set(matrix.columns):
        return matrix
    if missing_names := [name for name in names if name not in {*matrix.index} & {*matrix}]:
        raise InputError(
            f"`correlations` has no row and column for subtest {format_list(missing_names)}; its "
            f"columns are {format_list(matrix.columns)}."
        )
    return matrix.loc[list(names), list(names)]


def build_default_names(count: int) -> list[str]:
    return [f"subtest_{number}" for number in range(1, count + 1)]
