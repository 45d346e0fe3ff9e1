"""Simulated responses."""

import numpy as np

from scoregauge.core.parallel import map_parallel, split_range
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.designs.base import TestDesign
from scoregauge.designs.context import DesignContext
from scoregauge.estimators.context import ScoringContext
from scoregauge.model.test import Test
from scoregauge.scales.metric import ThetaMetric


def draw_responses(
    test: Test, theta: FloatArray, rng: np.random.Generator, response_error: float = 0.0
) -> IntArray:
    """Return one row for each theta. `response_error` is the SD of each item's error in theta."""
    responses = np.empty((len(theta), len(test)), dtype=np.int8)
    chunks = split_range(len(theta), max(64, 600_000 // test.offsets[-1]))

    def draw_chunk(job: tuple[slice, np.random.Generator]) -> None:
        rows, chunk_rng = job
        responses[rows] = test.draw_outcomes(theta[rows], chunk_rng, response_error).T

    map_parallel(draw_chunk, list(zip(chunks, rng.spawn(len(chunks)), strict=True)))
    return responses


def apply_design(
    design: TestDesign,
    test: Test,
    metric: ThetaMetric,
    responses: IntArray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `responses` to the whole pool, with NaN for the items that were not administered."""
    scoring = ScoringContext.from_metric(test, metric)
    prepared_design = design.prepare_design(
        DesignContext(scoring, test, metric.require_population())
    )
    is_administered = prepared_design.administer_items(responses, rng)
    if is_administered.all():
        return responses
    return np.where(is_administered, responses, np.float32(np.nan))
