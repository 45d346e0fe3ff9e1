"""A weighted sample of the leaves of an adaptive test's response tree.

Selection does not depend on theta given the history, so P(leaf | theta) is the leaf's likelihood
times the selection probabilities on its path. The tree is expanded one item at a time. A node with
a small probability is kept by systematic sampling, and its weight is divided by its inclusion
probability, so every expectation stays unbiased and every leaf informs every theta.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from scoregauge.core.types import FloatArray, IntArray
from scoregauge.designs.adaptive.algorithm import AdaptiveAlgorithm, Histories
from scoregauge.designs.adaptive.kernels import compute_updated_moments, update_distributions

STRATUM_WIDTH = 3.0
"""A stratum of posterior means is this many posterior SDs wide, over sqrt(node count)."""


@dataclass(frozen=True)
class SamplingDistribution:
    """The thetas whose histories are sampled, their weights, and the true category curves there."""

    theta: FloatArray
    weights: FloatArray
    true_curves: FloatArray


@dataclass(frozen=True)
class Leaves:
    """Finished tests. P(leaf | theta) is estimated by its likelihood times exp(`log_weights`).

    `outcomes` holds row indices of the pool's category curves, padded with -1. `probabilities`
    is each leaf's weighted probability under the sampling distribution.
    """

    outcomes: IntArray
    log_weights: FloatArray
    probabilities: FloatArray


def sample_systematically(
    probabilities: FloatArray, sample_size: float, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Return the selected indices and their inclusion probabilities, min(1, size * probability)."""
    if math.isinf(sample_size):
        selected = np.flatnonzero(probabilities > 0)
        return selected, np.ones(len(selected))
    inclusion = np.minimum(1.0, sample_size * probabilities)
    boundaries = np.floor(rng.random() + np.cumsum(inclusion))
    selected = np.flatnonzero(np.diff(boundaries, prepend=0.0))
    return selected, inclusion[selected]


def _order_by_posterior(means: FloatArray, sds: FloatArray) -> IntArray:
    """Order nodes so that neighbours have similar posteriors, which stratifies the sample.

    The order runs through strata of the mean, by rising and falling SD in turn.
    """
    stratum_width = STRATUM_WIDTH * (sds.mean() + 1e-300) / math.sqrt(len(means))
    strata = np.floor((means - means.min()) / stratum_width)
    relative_sds = sds / (2.01 * sds.max() + 1e-300)
    return np.argsort(strata + np.where(strata % 2, relative_sds, -relative_sds), kind="stable")


def sample_leaves(
    algorithm: AdaptiveAlgorithm,
    distribution: SamplingDistribution,
    sample_size: float,
    rng: np.random.Generator,
    roots: tuple[Histories, FloatArray] | None = None,
) -> Leaves:
    """Expand the tree with about `sample_size` nodes a step. An infinite size keeps every leaf.

    `roots` are several starting histories with their probabilities, in place of one empty one.
    """
    pool, true_curves = algorithm.pool, distribution.true_curves
    histories, probabilities = roots or (algorithm.create_histories(1), np.ones(1))
    true_posteriors = np.tile(distribution.weights, (len(histories), 1))
    log_weights = np.log(probabilities)
    leaves = []
    while len(histories):
        # Branch on the item. Rank-major order keeps each rank's proportion exact.
        candidates = algorithm.find_candidates(histories)
        branch_probabilities = (candidates.probabilities.T * probabilities).ravel()
        selected, inclusion = sample_systematically(branch_probabilities, sample_size, rng)
        ranks, parents = np.divmod(selected, len(histories))
        factors = candidates.probabilities[parents, ranks] / inclusion

        # Branch on the response.
        items = candidates.items[parents, ranks]
        outcome_counts = pool.offsets[items + 1] - pool.offsets[items]
        first_children = outcome_counts.cumsum() - outcome_counts
        outcomes = np.repeat(pool.offsets[items] - first_children, outcome_counts)
        outcomes += np.arange(len(outcomes))
        parents, ranks, factors = (np.repeat(a, outcome_counts) for a in (parents, ranks, factors))
        outcome_probabilities, means, sds = compute_updated_moments(
            true_posteriors, parents, true_curves, outcomes, distribution.theta
        )
        child_probabilities = probabilities[parents] * factors * outcome_probabilities
        if not len(outcomes):
            break
        order = _order_by_posterior(means, sds)
        selected, inclusion = sample_systematically(child_probabilities[order], sample_size, rng)
        selected = order[selected]
        parents, outcomes = parents[selected], outcomes[selected]

        histories, is_finished = algorithm.extend_histories(
            histories, candidates, parents, ranks[selected], outcomes
        )
        probabilities = child_probabilities[selected] / inclusion
        log_weights = log_weights[parents] + np.log(factors[selected] / inclusion)
        leaves.append(
            Leaves(
                histories.outcomes[is_finished],
                log_weights[is_finished],
                probabilities[is_finished],
            )
        )
        is_open = ~is_finished
        histories = histories.select(is_open)
        probabilities, log_weights = probabilities[is_open], log_weights[is_open]
        true_posteriors = update_distributions(
            true_posteriors, parents[is_open], true_curves, outcomes[is_open]
        )
    return _concatenate_leaves(leaves)


def _concatenate_leaves(levels: list[Leaves]) -> Leaves:
    log_weights = np.concatenate([level.log_weights for level in levels])
    outcomes = np.full((len(log_weights), len(levels)), -1, dtype=np.int32)
    start = 0
    for level in levels:
        leaf_count, item_count = level.outcomes.shape
        outcomes[start : start + leaf_count, :item_count] = level.outcomes
        start += leaf_count
    return Leaves(outcomes, log_weights, np.concatenate([level.probabilities for level in levels]))
