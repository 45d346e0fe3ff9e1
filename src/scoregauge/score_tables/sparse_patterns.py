"""Response patterns that each have a few items of a large pool."""

from __future__ import annotations

import numpy as np

from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.test import Test
from scoregauge.score_tables.patterns import gather_rows
from scoregauge.score_tables.summed import ItemSetSummedScoreTable
from scoregauge.score_tables.table import LOG_FLOOR, CurveFunction, ScoreTable


class PoolCurves:
    """Caches a pool's curves by outcome row, for all the tables on that pool."""

    def __init__(self, pool: Test) -> None:
        self.pool = pool
        self.outcome_items = pool.repeat_by_category(np.arange(len(pool)))
        self._cache: dict[tuple[CurveFunction, bytes], FloatArray] = {}

    def get_outcome_curves(self, curves: CurveFunction, theta: FloatArray) -> FloatArray:
        """Return `curves(theta)`, with an item's curve repeated for each of its outcomes."""
        key = curves, theta.tobytes()
        if key not in self._cache:
            values = curves(theta)
            self._cache[key] = (
                values[self.outcome_items] if len(values) == len(self.pool) else values
            )
        return self._cache[key]


class SparsePatternTable(ScoreTable):
    """One row for each row of `outcomes`, which lists outcome rows of the pool, padded with -1."""

    def __init__(self, curves: PoolCurves, outcomes: IntArray) -> None:
        self.curves, self.outcomes = curves, outcomes
        self._cache: dict[tuple[CurveFunction, bytes], FloatArray] = {}

    @classmethod
    def from_codes(cls, curves: PoolCurves, codes: IntArray) -> SparsePatternTable:
        """`codes` has a column for each item of the pool, with -1 where it was not administered."""
        rows, items = np.nonzero(codes >= 0)
        positions = np.arange(len(rows)) - np.searchsorted(rows, rows)
        outcomes = np.full((len(codes), positions.max(initial=0) + 1), -1, dtype=np.int32)
        outcomes[rows, positions] = curves.pool.offsets[items] + codes[rows, items]
        return cls(curves, outcomes)

    def sum_item_curves(self, item_curves: CurveFunction, theta: FloatArray) -> FloatArray:
        key = item_curves, theta.tobytes()
        if key not in self._cache:
            curves = self.curves.get_outcome_curves(item_curves, theta)
            self._cache[key] = gather_rows(curves, self.outcomes)
        return self._cache[key]

    def compute_log_likelihood(self, theta: FloatArray) -> FloatArray:
        return self.sum_item_curves(self.curves.pool.compute_log_probabilities, theta)

    def build_summed_table(self) -> ItemSetSummedScoreTable:
        """Return the table of each row's summed score on its own items."""
        pool = self.curves.pool
        rows, positions = np.nonzero(self.outcomes >= 0)
        outcomes = self.outcomes[rows, positions]
        is_administered = np.zeros((len(self.outcomes), len(pool)), dtype=bool)
        is_administered[rows, self.curves.outcome_items[outcomes]] = True
        scores = np.bincount(rows, pool.points[outcomes], len(self.outcomes)).astype(np.int64)
        return ItemSetSummedScoreTable(self, pool, is_administered, scores)


class WeightedPatternSample(ScoreTable):
    """Sampled patterns: each stands for exp(`log_weights`) times its likelihood in probability."""

    def __init__(self, curves: PoolCurves, outcomes: IntArray, log_weights: FloatArray) -> None:
        self.curves, self.outcomes, self.log_weights = curves, outcomes, log_weights
        self._cache: dict[bytes, FloatArray] = {}

    def compute_log_likelihood(self, theta: FloatArray) -> FloatArray:
        curves = self.curves.get_outcome_curves(self.curves.pool.compute_log_probabilities, theta)
        logs = gather_rows(curves, self.outcomes)
        logs += self.log_weights[:, None]
        return logs

    def compute_probabilities(self, theta: FloatArray) -> FloatArray:
        key = theta.tobytes()
        if key not in self._cache:
            logs = self.compute_log_likelihood(theta)
            self._cache = {key: np.exp(np.maximum(logs, LOG_FLOOR, out=logs), out=logs)}
        return self._cache[key]

    def apply_true_parameters(self, true_test: Test) -> WeightedPatternSample:
        return WeightedPatternSample(PoolCurves(true_test), self.outcomes, self.log_weights)
