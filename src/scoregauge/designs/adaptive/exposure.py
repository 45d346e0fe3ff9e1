"""Item exposure: its rates, and the Sympson-Hetter parameters that limit them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.designs.adaptive.algorithm import AdaptiveAlgorithm
from scoregauge.designs.adaptive.tree import SamplingDistribution, sample_leaves

CALIBRATION_SAMPLE_SIZES = (1000,) * 10 + (4000,) * 6 + (16_000,) * 2
"""The tree's size in each iteration. Early iterations only find the overexposed items."""


@compile_kernel
def sum_by_item(
    outcomes: IntArray, outcome_items: IntArray, leaf_values: FloatArray, item_count: int
) -> FloatArray:
    """Return, for each item, the sum of the rows of `leaf_values` whose leaf includes the item."""
    totals = np.zeros((item_count, leaf_values.shape[1]))
    for leaf in range(len(outcomes)):
        for outcome in outcomes[leaf]:
            if outcome < 0:
                break
            item = outcome_items[outcome]
            for column in range(leaf_values.shape[1]):
                totals[item, column] += leaf_values[leaf, column]
    return totals


def limit_exposure(
    algorithm: AdaptiveAlgorithm, population: SamplingDistribution, max_exposure: float
) -> AdaptiveAlgorithm:
    """Return `algorithm` with Sympson-Hetter (1985) parameters for `max_exposure`.

    An item's parameter is `max_exposure` over its selection rate. The rates depend on the other
    parameters, so this is iterated, with the tree in place of the usual simulation.
    """
    pool = algorithm.pool
    outcome_items = pool.repeat_by_category(np.arange(len(pool)))
    acceptance = np.ones(len(pool))
    rng = np.random.default_rng(0)
    for sample_size in CALIBRATION_SAMPLE_SIZES:
        leaves = sample_leaves(algorithm, population, sample_size, rng)
        probabilities = leaves.probabilities[:, None] / leaves.probabilities.sum()
        exposure = sum_by_item(leaves.outcomes, outcome_items, probabilities, len(pool))[:, 0]
        selection_rates = np.maximum(exposure / acceptance, max_exposure)
        acceptance = max_exposure / np.minimum(selection_rates, 1)
        selector = replace(algorithm.selector, acceptance_probabilities=acceptance)
        algorithm = replace(algorithm, selector=selector)
    return algorithm
