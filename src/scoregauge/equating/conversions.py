"""IRT true-score and observed-score equating (Kolen & Brennan, 2004, chapter 6)."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from scoregauge.core.errors import UndefinedEstimatorError
from scoregauge.core.frames import build_frame
from scoregauge.core.types import FloatArray
from scoregauge.equating.forms import FormWithJacobian, Stratum, compute_score_distribution
from scoregauge.model.population import Population
from scoregauge.model.test import Test
from scoregauge.scales.cut_scores import find_true_score_crossings

_SEARCH_NODES = 2 * np.sinh(np.linspace(-3, 3, 81))  # in SDs, densest at the mean
_SEARCH_NODES[[0, -1]] *= 500  # the end nodes represent the asymptotes


def _build_table(
    equivalents: FloatArray, jacobian: FloatArray, **other_columns: FloatArray
) -> pd.DataFrame:
    columns = {"score": np.arange(len(equivalents)), **other_columns, "equivalent": equivalents}
    if jacobian.size:
        columns["se"] = np.linalg.norm(jacobian, axis=1)
    return build_frame(columns)


def find_increasing_segment(
    test: Test, reference: Population, form_name: str
) -> tuple[FloatArray, FloatArray]:
    """Return nodes and true scores from the characteristic curve's minimum to its maximum."""
    nodes = reference.mean + reference.sd * _SEARCH_NODES
    curve = test.compute_true_score(nodes)
    # An item with a negative slope can put an extremum at a finite theta.
    start = 0 if curve[0] < curve.min() + 1e-9 else int(curve.argmin())
    stop = len(curve) if curve[-1] > curve.max() - 1e-9 else int(curve.argmax()) + 1
    if stop - start < 2 or (np.diff(curve[start:stop]) < -1e-9).any():
        raise UndefinedEstimatorError(
            f"the {form_name} form's characteristic curve does not rise throughout"
        )
    return nodes[start:stop], curve[start:stop]


def invert_true_scores(
    test: Test, scores: FloatArray, nodes: FloatArray, curve: FloatArray
) -> FloatArray:
    """Return the theta of each true score on an increasing segment, and ±inf beyond its range."""
    is_above = scores >= curve[-1] - 1e-9
    is_inside = (scores > curve[0] + 1e-9) & ~is_above
    theta = np.where(is_above, np.inf, -np.inf)
    monotone_curve = np.maximum.accumulate(curve)
    theta[is_inside] = find_true_score_crossings(test, scores[is_inside], nodes, monotone_curve)[0]
    return theta


def build_true_score_table(
    source: FormWithJacobian, target: FormWithJacobian, reference: Population
) -> pd.DataFrame:
    """Return the true-score equivalents. `reference` only locates the search for roots.

    Beyond the range of true scores, equivalents lie on a line from the end of the curve to the
    lowest or highest scores of both forms (Kolen, 1981).
    """
    nodes, curve = find_increasing_segment(source.test, reference, "source")
    scores = np.arange(source.test.max_score + 1.0)
    theta = invert_true_scores(source.test, scores, nodes, curve)
    is_inside, is_above = np.isfinite(theta), theta == np.inf
    theta = np.clip(theta, nodes[0], nodes[-1])

    source_corners = is_above * source.test.max_score
    target_corners = is_above * target.test.max_score
    source_distances = np.where(is_above, curve[-1], curve[0]) - source_corners
    source_distances[np.abs(source_distances) < 1e-9] = np.inf
    target_distances = target.test.compute_true_score(theta) - target_corners
    fractions = np.where(is_inside, 1, (scores - source_corners) / source_distances)

    jacobian = np.empty(0)
    if source.jacobian.size:
        conversion_slopes = target_distances / source_distances
        target_slopes, source_slopes = (
            form.test.compute_item_mean_slopes(theta[is_inside]).sum(axis=0)
            for form in (target, source)
        )
        conversion_slopes[is_inside] = target_slopes / source_slopes
        jacobian = fractions[:, None] * (
            target.compute_true_score_jacobian(theta)
            - conversion_slopes[:, None] * source.compute_true_score_jacobian(theta)
        )
    equivalents = target_corners + fractions * target_distances
    return _build_table(equivalents, jacobian, theta=np.where(is_inside, theta, np.nan))


def _match_percentile_ranks(
    source: FloatArray, target: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return equivalents and their Jacobian, from probabilities followed by their derivatives."""
    source_ranks = source.cumsum(axis=0) - source / 2
    target_below = target.cumsum(axis=0) - target
    scores = np.searchsorted(target_below[:, 0], source_ranks[:, 0], side="right") - 1
    fractions = (source_ranks - target_below[scores]) / target[scores, :1]
    jacobian = fractions[:, 1:] - fractions[:, :1] * target[scores, 1:] / target[scores, :1]
    return scores - 0.5 + np.minimum(fractions[:, 0], 1), jacobian


def build_observed_score_table(
    source: FormWithJacobian, target: FormWithJacobian, strata: Sequence[Stratum]
) -> pd.DataFrame:
    """Return the equipercentile equivalents in the synthetic population `strata`."""
    source_distribution, target_distribution = (
        reduce(np.add, (compute_score_distribution(form, stratum) for stratum in strata))
        for form in (source, target)
    )
    equivalents, jacobian = _match_percentile_ranks(source_distribution, target_distribution)
    # Percentile ranks near 1 lose precision, so the upper half is counted from the top.
    mirrored_equivalents, mirrored_jacobian = _match_percentile_ranks(
        source_distribution[::-1], target_distribution[::-1]
    )
    is_upper = source_distribution[:, 0].cumsum() > 0.5
    equivalents[is_upper] = target.test.max_score - mirrored_equivalents[::-1][is_upper]
    jacobian[is_upper] = -mirrored_jacobian[::-1][is_upper]
    return _build_table(equivalents, jacobian)
