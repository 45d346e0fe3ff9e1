"""A testlet is diagnosed as one item, whose response is the testlet's summed score."""

from dataclasses import replace

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.core.types import IntArray
from scoregauge.model.responses import MISSING_CODE
from scoregauge.model.test import Test
from scoregauge.score_tables.testlets.integration import find_testlets, integrate_testlets

TESTLET_NOTE = (
    "Each testlet is diagnosed as one item, by its summed score, among the examinees who answered "
    "all of it. To diagnose its items one by one, remove the testlet parameters."
)
_MAX_TESTLET_SCORE = np.iinfo(np.int8).max - 1


def merge_testlets(
    test: Test, codes: IntArray, parameter_counts: IntArray
) -> tuple[Test, IntArray, IntArray]:
    """Return the arguments for the stand-alone items, followed by one item for each testlet."""
    merged_test, testlets = integrate_testlets(test), find_testlets(test)
    testlet_items = np.concatenate(list(testlets.values()))
    columns = [np.delete(codes, testlet_items, axis=1)]
    merged_counts = np.delete(parameter_counts, testlet_items).tolist()
    merged_counts += [parameter_counts[items].sum() for items in testlets.values()]
    outcome_points = np.split(merged_test.points, merged_test.offsets[1:-1])[-len(testlets) :]
    for (label, items), points in zip(testlets.items(), outcome_points, strict=True):
        if points.max() > _MAX_TESTLET_SCORE:
            raise InputError(
                f"A testlet of `test` may have {_MAX_TESTLET_SCORE} points to be diagnosed; "
                f"'{label}' has {points.max()}. Remove the testlet parameters."
            )
        responses = codes[:, items]
        summed_scores = test.points[test.offsets[items] + np.maximum(responses, 0)].sum(axis=1)
        outcomes = np.searchsorted(points, summed_scores)
        columns.append(np.where(responses.min(axis=1) < 0, MISSING_CODE, outcomes)[:, None])
    merged_codes = np.ascontiguousarray(np.hstack(columns), dtype=np.int8)
    return replace(merged_test, population=test.population), merged_codes, np.array(merged_counts)
