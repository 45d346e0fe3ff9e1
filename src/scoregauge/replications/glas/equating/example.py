"""The example of Table 11.1, over random item sets with the moments that the chapter states.

The chapter gives only the mean slope and each form's mean difficulty. Its claims are evaluated at
the generating parameters, from which a calibration on 5,000 examinees a form differs little.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoregauge.core.types import FloatArray
from scoregauge.equating.errors import compute_summed_score_modes
from scoregauge.model.item_models import compute_logistic_pair
from scoregauge.model.population import Normal
from scoregauge.model.test import Test


class _Form(NamedTuple):
    """What the chapter states of a form. `cut_score` is the highest failing score."""

    items: slice
    mean_difficulty: float
    population: Normal
    cut_score: int
    printed_failure_rate: float


_FORM_A = _Form(slice(0, 10), 0.68, Normal(-0.25, 1), 4, 0.73)
_FORM_B = _Form(slice(5, 15), -0.92, Normal(0.25, 1), 6, 0.39)
FORMS = {"A": _FORM_A, "B": _FORM_B}
PRINTED_CUT = 0.02
ITEM_SET_COUNT = 100
FAILURE_RATE_TOLERANCE = 0.015
"""Rounding, and about 1.5 standard errors of a proportion of 5,000."""
_CANDIDATE_COUNT = 4000
_NODE_COUNT = 31
_BLOCK_SIZE = 5
# What the chapter leaves open is drawn uniformly from these ranges.
_ANCHOR_MEAN_RANGE = (-0.92, 0.68)
_DIFFICULTY_SD_RANGE = (0.1, 1.2)
_LOG_SLOPE_SD_RANGE = (0.0, 0.5)


def simulate_examples(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the results of unselected item sets, and of those with the printed failure rates.

    Each has the theta of the cut score on A, the score on B that is nearest to the printed cut on
    theta, and each form's failure rate.
    """
    slopes, difficulties = _draw_item_sets(np.random.default_rng(seed))
    rates = np.transpose([_compute_failure_rates(slopes, difficulties, f) for f in FORMS.values()])
    rate_gaps = np.abs(rates - [form.printed_failure_rate for form in FORMS.values()]).max(axis=1)

    def evaluate_sets(indices: Iterable[int]) -> pd.DataFrame:
        rows = [(*_match_cuts(slopes[i], difficulties[i]), *rates[i]) for i in indices]
        return pd.DataFrame(rows, columns=["theta", "matching_score", *FORMS])

    matching_indices = np.flatnonzero(rate_gaps <= FAILURE_RATE_TOLERANCE)[:ITEM_SET_COUNT]
    return evaluate_sets(range(ITEM_SET_COUNT)), evaluate_sets(matching_indices)


def _draw_item_sets(rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Return slopes and difficulties by set and item: A's own items, the anchor, B's own items."""
    anchor_means, difficulty_sds, log_slope_sds = (
        rng.uniform(*limits, (_CANDIDATE_COUNT, 1, 1))
        for limits in (_ANCHOR_MEAN_RANGE, _DIFFICULTY_SD_RANGE, _LOG_SLOPE_SD_RANGE)
    )
    own_means = [2 * form.mean_difficulty - anchor_means for form in FORMS.values()]
    block_means = np.concatenate([own_means[0], anchor_means, own_means[1]], axis=1)
    deviations = difficulty_sds * rng.normal(size=(_CANDIDATE_COUNT, 3, _BLOCK_SIZE))
    difficulties = block_means + deviations - deviations.mean(axis=2, keepdims=True)
    slopes = np.exp(log_slope_sds * rng.normal(size=deviations.shape))
    slopes /= slopes.mean(axis=(1, 2), keepdims=True)
    return slopes.reshape(_CANDIDATE_COUNT, -1), difficulties.reshape(_CANDIDATE_COUNT, -1)


def _compute_failure_rates(slopes: FloatArray, difficulties: FloatArray, form: _Form) -> FloatArray:
    """Return P(score <= cut) for all item sets at once, by the Lord-Wingersky recursion."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODE_COUNT)
    theta = form.population.mean + form.population.sd * nodes
    probabilities = np.zeros((form.cut_score + 1, len(slopes), _NODE_COUNT))
    probabilities[0] = 1
    for item in range(form.items.start, form.items.stop):
        logits = slopes[:, item, None] * (theta - difficulties[:, item, None])
        gains = probabilities * compute_logistic_pair(logits)[0]
        probabilities -= gains
        probabilities[1:] += gains[:-1]
    return probabilities.sum(axis=0) @ weights / weights.sum()


def _match_cuts(slopes: FloatArray, difficulties: FloatArray) -> tuple[float, int]:
    """Return the MAP of the cut score on A, and the score on B that is nearest to the cut."""
    modes_a, modes_b = (
        compute_summed_score_modes(
            Test.from_parameters("2pl", a=slopes[form.items], b=difficulties[form.items], D=1),
            form.population,
        ).value
        for form in FORMS.values()
    )
    return modes_a[_FORM_A.cut_score], int(np.abs(modes_b - PRINTED_CUT).argmin())
