"""A subtest's score distribution given its ability, from the tables of its design."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from scoregauge.analysis.composite.abilities import Z_NODES, Z_WEIGHTS, compute_quantiles
from scoregauge.analysis.composite.score import SubtestScore
from scoregauge.analysis.specification import AccuracySpecification, ReportedScoreSpecification
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.designs.base import TablePart
from scoregauge.estimators.base import DistributionEstimator

_MAX_VALUE_COUNT = 2048
Distribution = tuple[FloatArray, FloatArray]
"""A score's values, and their masses by value and node."""


def build_subtest_score(
    name: str, specification: AccuracySpecification, score: ReportedScoreSpecification, level: int
) -> SubtestScore:
    """Tabulate `score` at the refinement `level` that its accuracy analysis reached."""
    theta = np.clip(
        compute_quantiles(specification.population, Z_NODES),
        *specification.prepared_design.context.span,
    )
    values: FloatArray = np.empty(0)
    masses: FloatArray = np.empty((0, len(theta)))
    for part_values, part_masses in _iterate_distributions(specification, score, theta, level):
        values, masses = _merge_values(
            np.append(values, part_values), np.vstack([masses, part_masses])
        )
    probabilities = np.ascontiguousarray((masses / masses.sum(axis=0)).T)
    mean = probabilities @ values
    variance = (probabilities * (values - mean[:, None]) ** 2).sum(axis=1)
    offset = specification.get_code_offset(score)
    target = specification.compute_target(score, theta) + offset
    return SubtestScore(
        name, score.name, theta, target, mean + offset, variance, values + offset, probabilities
    )


def _iterate_distributions(
    specification: AccuracySpecification,
    score: ReportedScoreSpecification,
    theta: FloatArray,
    level: int,
) -> Iterator[Distribution]:
    estimator, design = score.estimator, specification.prepared_design
    if isinstance(estimator, DistributionEstimator):
        by_node = estimator.compute_distributions(
            specification.context, specification.true_test, theta, level
        )
        values = score.apply_scale(np.concatenate([values for values, _ in by_node]))
        nodes = np.repeat(np.arange(len(theta)), [len(masses) for _, masses in by_node])
        masses = np.concatenate([masses for _, masses in by_node])
        yield _merge_values(values, sparse.csr_array((masses, (np.arange(len(nodes)), nodes))))
        return
    for parts in design.build_tables(design.get_statistic(estimator), level).replicates:
        for part in parts:
            yield _tabulate_part(part, score, theta)


def _tabulate_part(
    part: TablePart, score: ReportedScoreSpecification, theta: FloatArray
) -> Distribution:
    estimates = np.asarray(score.estimator.estimate(part.table, part.context).value, dtype=float)
    values = score.apply_scale(
        estimates if part.row_indices is None else estimates[part.row_indices]
    )
    indicators, bin_values = _bin_values(values)
    features = sparse.csc_array(
        sparse.vstack([indicators, indicators * (values - bin_values @ indicators)])
    )
    sums = part.weight * part.occurrences.compute_expectations(features, theta)
    masses, deviation_sums = np.split(sums, 2)
    return bin_values + deviation_sums @ Z_WEIGHTS / (masses @ Z_WEIGHTS + 1e-300), masses


def _merge_values(values: FloatArray, masses: FloatArray | sparse.csr_array) -> Distribution:
    """Merge the values of each bin at their mean in the population."""
    indicators, bin_values = _bin_values(values)
    weights = masses @ Z_WEIGHTS
    deviation_sums = indicators @ (weights * (values - bin_values @ indicators))
    merged_masses = indicators @ masses
    if sparse.issparse(merged_masses):
        merged_masses = merged_masses.toarray()
    return bin_values + deviation_sums / (indicators @ weights + 1e-300), merged_masses


def _bin_values(values: FloatArray) -> tuple[sparse.csr_array, FloatArray]:
    """Return a bin-by-value indicator matrix, and a value from each bin, in ascending order.

    Each distinct value has its own bin, unless there are too many; bins then have equal widths.
    """
    keys: FloatArray | IntArray = values
    if len(np.unique(values)) > _MAX_VALUE_COUNT:
        keys = np.rint((values - values.min()) / np.ptp(values) * (_MAX_VALUE_COUNT - 1))
    _, first_indices, bins = np.unique(keys, return_index=True, return_inverse=True)
    indicators = sparse.csr_array((np.ones(len(values)), (bins, np.arange(len(values)))))
    return indicators, values[first_indices]
