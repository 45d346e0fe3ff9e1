"""Each examinee's posterior, and the expected counts that follow from it.

Statistics that average over the posterior are unbiased when responses are missing at random, as
in booklet, multistage and adaptive designs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.diagnostics.kernels import subtract_row_maxima
from scoregauge.diagnostics.sample import ResponseSample
from scoregauge.estimators.context import ScoringContext
from scoregauge.model.grid import build_search_grid
from scoregauge.model.population import Mixture, Population
from scoregauge.score_tables.patterns import ItemBlockLookup, ResponsePatternTable

# Lower log posteriors are raised to this: products of two stay normal in single precision.
_MIN_LOG_POSTERIOR = -40.0


class SamplePosterior:
    """The posteriors of `sample` on common `nodes`.

    `populations` has one prior for each group, followed by the prior of examinees in no group.
    Responses to the items in `is_ignored` are counted, but do not inform the posterior.
    """

    def __init__(
        self,
        sample: ResponseSample,
        populations: Sequence[Population],
        is_ignored: BoolArray | None = None,
    ) -> None:
        self.sample = sample
        self.is_ignored = np.zeros(len(sample.test), bool) if is_ignored is None else is_ignored
        self.population = populations[-1]
        self.nodes, self._log_priors = _build_quadrature(sample, populations)
        self._lookup = ItemBlockLookup(
            sample.test,
            has_missing=sample.has_missing,
            examinee_count=len(sample),
            column_count=len(self.nodes),
        )
        self.chunks = sample.split_rows(len(self.nodes))
        self._tables = [
            ResponsePatternTable(self._lookup, sample.codes[rows]) for rows in self.chunks
        ]

    def _compute_unnormalized(self) -> Iterator[tuple[slice, FloatArray]]:
        log_probabilities = self.sample.test.compute_log_probabilities(self.nodes)
        log_probabilities[self.sample.test.repeat_by_category(self.is_ignored)] = 0
        block_table = self._lookup.tabulate(log_probabilities)
        for rows, table in zip(self.chunks, self._tables, strict=True):
            shifted = subtract_row_maxima(
                table.gather(block_table),
                self._log_priors,
                self.sample.group_indices[rows],
                _MIN_LOG_POSTERIOR,
            )
            yield rows, np.exp(shifted, out=shifted)

    @cached_property
    def probabilities(self) -> FloatArray:
        """P(node | responses), by examinee and node, in single precision."""
        probabilities = np.empty((len(self.sample), len(self.nodes)), dtype=np.float32)
        ones = np.ones(len(self.nodes), dtype=np.float32)
        for rows, unnormalized in self._compute_unnormalized():
            np.multiply(unnormalized, 1 / (unnormalized @ ones)[:, None], out=probabilities[rows])
        return probabilities

    @cached_property
    def means(self) -> FloatArray:
        """Each examinee's EAP."""
        centered_nodes = (self.nodes - self.population.mean).astype(np.float32)
        if "probabilities" in vars(self):
            return (self.probabilities @ centered_nodes).astype(float) + self.population.mean
        # Statistics that need only the EAP are spared the memory of `probabilities`.
        means = np.empty(len(self.sample))
        for rows, unnormalized in self._compute_unnormalized():
            means[rows] = (unnormalized @ centered_nodes) / (
                unnormalized @ np.ones_like(centered_nodes)
            )
        return means + self.population.mean

    def compute_expected_counts(self, weights: FloatArray) -> FloatArray:
        """Return the sum of `weights` times the posterior, by category row and node."""
        block_counts = np.zeros((self._lookup.rows, len(self.nodes)))
        for rows, table in zip(self.chunks, self._tables, strict=True):
            if weights[rows].any():
                table.scatter(self.probabilities[rows] * weights[rows, None], block_counts)
        return self._lookup.sum_by_category(block_counts)

    @cached_property
    def expected_counts(self) -> FloatArray:
        """The whole sample's expected counts, by category row and node."""
        return self.compute_expected_counts(self.sample.weights)


def _build_quadrature(
    sample: ResponseSample, populations: Sequence[Population]
) -> tuple[FloatArray, FloatArray]:
    """Return nodes that resolve every population, and each population's log weights on them."""
    overall = populations[0]
    if len(populations) > 1:
        means, sds = zip(*((each.mean, each.sd) for each in populations), strict=True)
        overall = Mixture(np.ones(len(populations)), means, sds)
    context = ScoringContext.from_population(sample.test, overall)
    if sample.has_missing:
        # No examinee has more information than the peaks of as many of the best items.
        theta = build_search_grid(sample.test, *overall.span)
        peaks = np.sort(sample.test.compute_item_information(theta).max(axis=1))
        max_count = np.count_nonzero(sample.codes >= 0, axis=1).max()
        context = replace(context, min_standard_error=(peaks[-max_count:].sum() + 1e-12) ** -0.5)
    nodes, log_weights = context.quadrature
    if len(populations) == 1:
        return nodes, log_weights[None]
    return nodes, np.array([population.compute_log_density(nodes) for population in populations])
