"""Apply estimators to examinees' responses."""

from collections.abc import Sequence

import numpy as np

from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.estimators.base import Estimator
from scoregauge.estimators.context import ScoringContext
from scoregauge.score_tables.patterns import ItemBlockLookup
from scoregauge.score_tables.summed import SummedScoreTable, compute_summed_scores
from scoregauge.score_tables.testlets.patterns import TestletLookup

CHUNK_CELL_COUNT = 150_000
MIN_CHUNK_ROW_COUNT = 256
TESTLET_CHUNK_ROW_COUNT = 8192
"""Large, because a chunk's equal patterns on a testlet are integrated once."""


def score_codes(
    context: ScoringContext, codes: IntArray, estimators: Sequence[Estimator]
) -> dict[str, FloatArray]:
    """Return each estimator's scores and standard errors, as `eap`, `eap_se` and so on.

    `codes` holds outcome indices (int8), and -1 for an item that was not administered.
    """
    has_missing = bool(codes.size) and bool(codes.min() < 0)
    results = np.empty((len(estimators), 2, len(codes)))
    by_sum = {k: each for k, each in enumerate(estimators) if each.statistic == "sum"}
    if by_sum and not has_missing:
        summed_context = context.integrate_testlets()
        table = SummedScoreTable(summed_context.test)
        scores = compute_summed_scores(context.test, codes)
        for k, estimator in by_sum.items():
            results[k] = np.take(estimator.estimate(table, summed_context), scores, axis=1)
    by_examinee = {k: each for k, each in enumerate(estimators) if has_missing or k not in by_sum}
    if by_examinee and len(codes):
        _score_examinees(context, codes, has_missing, by_examinee, results)
    if has_missing:
        results[:, :, codes.max(axis=1) < 0] = np.nan
    labels = [label for each in estimators for label in (each.name, f"{each.name}_se")]
    return dict(zip(labels, results.reshape(len(labels), len(codes)), strict=True))


def _score_examinees(
    context: ScoringContext,
    codes: IntArray,
    has_missing: bool,
    estimators: dict[int, Estimator],
    results: FloatArray,
) -> None:
    """Fill `results[k]` for each of `estimators`, from each examinee's own likelihood."""
    test = context.test
    column_count = max(each.count_nodes(context) for each in estimators.values())
    chunk_size = max(MIN_CHUNK_ROW_COUNT, CHUNK_CELL_COUNT // column_count)
    lookup: ItemBlockLookup | TestletLookup
    if test.specific_slopes.any():
        lookup = TestletLookup(test, context.prior, has_missing, len(codes), column_count)
        chunk_size = TESTLET_CHUNK_ROW_COUNT
    else:
        lookup = ItemBlockLookup(
            test, has_missing=has_missing, examinee_count=len(codes), column_count=column_count
        )
    needs_sums = any(each.statistic == "sum" for each in estimators.values())

    def score_chunk(rows: slice) -> None:
        patterns = lookup.build_table(codes[rows])
        sums = patterns.build_summed_table() if needs_sums else patterns
        for k, estimator in estimators.items():
            table = sums if estimator.statistic == "sum" else patterns
            results[k, 0, rows], results[k, 1, rows] = estimator.estimate(table, context)

    first_chunk, *other_chunks = split_range(len(codes), chunk_size)
    score_chunk(first_chunk)  # fills the caches that the threads share
    map_parallel(score_chunk, other_chunks)
