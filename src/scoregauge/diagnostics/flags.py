"""Flags. Each needs both a significant test, allowing for their number, and a large effect."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr

from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.diagnostics.significance import find_significant
from scoregauge.model.population import Population
from scoregauge.model.test import Test

MIN_RMSD = 0.05
MIN_S_X2_EFFECT = 0.2
"""Of sqrt((S-X² - df) / examinees). It detects misfit in short tests, where RMSD is shrunk."""
MIN_DISPLACEMENT_SDS = 0.3
MIN_Q3_EXCESS = 0.15
LOW_CORRELATION = 0.1
_NEGLIGIBLE_CORRELATION = 0.02
_LOW_STANDARDIZED_SLOPE = 0.1  # proportion of the item's range for each SD, at the steepest theta

REASONS = {
    "negative_discrimination": "Higher scorers do worse on it. Check the key or the coding.",
    "low_discrimination": "It is nearly unrelated to the other items.",
    "displacement": "It is harder or easier than its parameters say.",
    "misfit": "Its observed curve departs from the model's.",
    "group_misfit": "It departs from the model in some groups only.",
    "local_dependence": "They are related beyond ability. Model them as a testlet, or drop one.",
}
"""What each flag means. An item reports the first that applies."""


def flag_curves(rmsd: ArrayLike, p_values: ArrayLike) -> BoolArray:
    """Return which item curves have a significant and large deviation."""
    return find_significant(np.asarray(p_values)) & (np.asarray(rmsd) >= MIN_RMSD)


def flag_pairs(q3_excess: FloatArray, p_values: FloatArray) -> BoolArray:
    """Return which pairs of items have a Q3 that is significantly and far above its reference."""
    return find_significant(p_values) & (q3_excess >= MIN_Q3_EXCESS)


def find_item_reasons(
    item_fit: pd.DataFrame,
    test: Test,
    population: Population,
    *,
    unreduced_df: FloatArray,
    is_sum_distorted: bool,
    has_group_misfit: BoolArray,
) -> np.ndarray:
    """Return each item's key of `REASONS`, or "" if it is not flagged."""
    columns = {name: values.to_numpy() for name, values in item_fit.items()}
    has_misfit = flag_curves(columns["rmsd"], columns["curve_p"])
    has_misfit |= _flag_s_x2(columns, unreduced_df, is_sum_distorted)

    displacements = np.abs(columns["displacement"])
    is_displaced = find_significant(2 * ndtr(-displacements / columns["displacement_se"]))
    is_displaced &= displacements >= MIN_DISPLACEMENT_SDS * population.sd

    # A low correlation alone is no fault: an item far from the population has one, and so has
    # every item of an adaptive test. It counts if the item misfits, or was calibrated as flat.
    correlations = columns["item_total_correlation"]
    model_correlations, is_flat = _describe_model_discrimination(test, population)
    is_reversed = (correlations <= -LOW_CORRELATION) & (has_misfit | (model_correlations < 0))
    conditions = {
        "negative_discrimination": is_reversed,
        "low_discrimination": (correlations < LOW_CORRELATION) & (has_misfit | is_flat),
        "displacement": is_displaced,
        "misfit": has_misfit,
        "group_misfit": has_group_misfit,
    }
    return np.select(list(conditions.values()), list(conditions), "")


def _flag_s_x2(
    columns: dict[str, FloatArray], unreduced_df: FloatArray, is_sum_distorted: bool
) -> BoolArray:
    """Test S-X² on `unreduced_df`, which is right for known parameters and otherwise lenient."""
    statistics = columns["s_x2"]
    has_large_effect = columns["rmsd"] >= MIN_RMSD
    # A miskeyed item in the sum, or routing by responses, inflates the S-X² of every item.
    if not is_sum_distorted:
        min_excess = MIN_S_X2_EFFECT**2 * columns["s_x2_examinees"]
        has_large_effect |= statistics - unreduced_df >= min_excess
    return find_significant(chdtrc(unreduced_df, statistics)) & has_large_effect


def _describe_model_discrimination(
    test: Test, population: Population
) -> tuple[FloatArray, BoolArray]:
    """Return each item's correlation with theta under the model, and whether it is flat."""
    standardized = np.linspace(-5, 5, 101)
    nodes = population.mean + population.sd * standardized
    weights = np.exp(-0.5 * standardized**2)
    weights /= weights.sum()
    probabilities = test.compute_probabilities(nodes)
    marginals = probabilities @ weights
    covariances = probabilities @ (weights * standardized)
    means = test.sum_by_item(test.points * marginals)
    variances = test.sum_by_item((test.points - test.repeat_by_category(means)) ** 2 * marginals)
    correlations = test.sum_by_item(test.points * covariances) / np.sqrt(variances + 1e-12)

    # The multiple correlation with the categories does not depend on their order.
    strengths = np.sqrt(test.sum_by_item(covariances**2 / marginals))
    slopes = np.abs(np.gradient(probabilities, standardized, axis=1)).max(axis=1)
    is_shallow = test.sum_by_item(slopes) / 2 < _LOW_STANDARDIZED_SLOPE
    is_flat = strengths < np.where(is_shallow, LOW_CORRELATION, _NEGLIGIBLE_CORRELATION)
    return correlations, is_flat
