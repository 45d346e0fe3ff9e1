"""Cut scores, each expressed on theta and on the summed score."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.model.test import Test
from scoregauge.scales.scales import Scale, ThetaScale

MAX_CUT_COUNT = 50
_MAX_CUT_LOGIT = 10
_SEARCH_NODE_COUNT = 241


def find_true_score_crossings(
    test: Test, scores: FloatArray, nodes: FloatArray, true_scores: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Return every theta at which the true score equals one of `scores`, and whether it rises.

    `true_scores` is the characteristic curve at `nodes`, which bracket each root for the secant
    method.
    """
    is_reached = true_scores >= scores[:, None]
    score_indices, node_indices = np.nonzero(is_reached[:, 1:] != is_reached[:, :-1])
    low, high = nodes[node_indices], nodes[node_indices + 1]
    crossed_scores = scores[score_indices]
    is_rising = is_reached[score_indices, node_indices + 1]

    previous_theta, previous_residual = low, true_scores[node_indices] - crossed_scores
    theta, residual = high, true_scores[node_indices + 1] - crossed_scores
    for _ in range(100):
        if (np.abs(residual) < 1e-11).all():
            break
        change = np.where(residual == previous_residual, np.inf, residual - previous_residual)
        secant_root = theta - residual * (theta - previous_theta) / change
        previous_theta, previous_residual = theta, residual
        is_bracketed = (low <= secant_root) & (secant_root <= high)
        theta = np.where(is_bracketed, secant_root, (low + high) / 2)
        residual = test.compute_true_score(theta) - crossed_scores
        is_below_root = (residual >= 0) != is_rising
        low, high = np.where(is_below_root, theta, low), np.where(is_below_root, high, theta)
    return theta, is_rising


@dataclass(frozen=True)
class Cut:
    """A cut that was given as `value` on theta, the summed score or the reported scale.

    `score` is the true summed score there, counted from 0. `theta` is NaN if the characteristic
    curve does not cross that score exactly once, rising. Integrals are split at `breaks`.
    """

    given_on: str
    value: float
    theta: float
    score: float
    breaks: tuple[float, ...]

    @property
    def lowest_passing_score(self) -> int:
        """The lowest whole summed score, counted from 0, that reaches `score`."""
        return math.ceil(self.score - 1e-6)

    def compute_true_passes(self, test: Test, theta: FloatArray) -> BoolArray:
        if np.isnan(self.theta):
            return test.compute_true_score(theta) >= self.score
        # The tolerance puts a discrete node at the cut on the passing side, on any theta scale.
        return theta >= self.theta - 1e-12 * max(1, np.abs(theta).max(initial=0))


def _build_theta_cut(given_on: str, value: float, theta: float, test: Test) -> Cut:
    return Cut(given_on, value, theta, float(test.compute_true_score(theta)[0]), (theta,))


def _build_score_cut(
    given_on: str, value: float, score: float, test: Test, nodes: FloatArray
) -> Cut:
    true_scores = test.compute_true_score(nodes)
    crossings, is_rising = find_true_score_crossings(test, np.array([score]), nodes, true_scores)
    if len(crossings) == 0:
        theta = -np.inf if true_scores[0] >= score else np.inf
    else:
        theta = crossings[0] if is_rising.tolist() == [True] else np.nan
    return Cut(given_on, value, theta, score, tuple(crossings))


def parse_cut_values(parameter: str, values: Iterable[float] | float) -> list[float]:
    """Return the distinct values of the argument `parameter`, in increasing order."""
    cuts = [*values] if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    try:
        numbers = np.unique(np.asarray(cuts, dtype=float))
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if not np.isfinite(numbers).all():
        raise InputError(f"`{parameter}` values must be finite numbers; got {cuts}.")
    return numbers.tolist()


def validate_cut_count(cut_count: int) -> None:
    if cut_count > MAX_CUT_COUNT:
        raise InputError(
            f"An analysis may have at most {MAX_CUT_COUNT} cuts; got {cut_count}. The results at "
            "each cut do not depend on the others, so split them over several runs."
        )


def _validate_cut_range(
    parameter: str, values: list[float], limits: tuple[float, float], range_name: str
) -> None:
    for value in values:
        if not limits[0] < value <= limits[1]:
            raise InputError(
                f"`{parameter}` values must be in ({limits[0]:g}, {limits[1]:g}], {range_name}; "
                f"got {value:g}."
            )


def validate_theta_cuts(
    parameter: str, values: list[float], test: Test, span: tuple[float, float]
) -> None:
    """Refuse a cut far from both the examinees and the items, which is in another unit."""
    margin = span[1] - span[0]
    for value in values:
        logits = test.step_slopes * value + test.intercepts
        is_near_items = (np.abs(logits) < _MAX_CUT_LOGIT).any()
        if not is_near_items and not span[0] - margin <= value <= span[1] + margin:
            raise InputError(
                f"`{parameter}` must be on the theta scale, here about {span[0]:.3g} to "
                f"{span[1]:.3g}; got {value:g}. Convert it to theta; to classify by a reported "
                "score, give the scale with `scale_cuts`, or use `score_cuts`."
            )


def resolve_cuts(
    test: Test,
    span: tuple[float, float],
    scale: Scale | None,
    on_theta: Iterable[float],
    on_score: Iterable[float],
    on_scale: Iterable[float],
    min_raw_score: int = 0,
) -> list[Cut]:
    """Return all cuts, lowest first. The characteristic curve links theta and the summed score.

    The cuts `on_score` are raw scores, which run from `min_raw_score`.
    """
    theta_values = parse_cut_values("cuts", on_theta)
    score_values = parse_cut_values("score_cuts", on_score)
    scale_values = parse_cut_values("scale_cuts", on_scale)
    validate_cut_count(len(theta_values) + len(score_values) + len(scale_values))
    validate_theta_cuts("cuts", theta_values, test, span)
    score_range = min_raw_score, min_raw_score + test.max_score
    _validate_cut_range("score_cuts", score_values, score_range, "the summed-score range")

    nodes = np.linspace(*span, _SEARCH_NODE_COUNT)
    cuts = [_build_theta_cut("theta", value, value, test) for value in theta_values]
    cuts += [
        _build_score_cut("score", value, value - min_raw_score, test, nodes)
        for value in score_values
    ]
    for value in scale_values:
        if scale is None:
            raise InputError(f"`scale_cuts` needs a reported scale; got {value:g} and no `scale`.")
        _validate_cut_range("scale_cuts", [value], scale.limits, "the range of the scale")
        if isinstance(scale, ThetaScale):
            cuts.append(_build_theta_cut("scale", value, scale.invert(value), test))
        else:
            cuts.append(_build_score_cut("scale", value, scale.invert(value), test, nodes))
    is_ordered_by_score = any(np.isnan(cut.theta) for cut in cuts)
    if is_ordered_by_score and theta_values and np.diff(test.compute_true_score(span)) < 0:
        raise InputError(
            "The characteristic curve falls, so `cuts` on theta and cuts on the summed score order "
            "examinees in opposite directions. Analyze each kind in a run of its own."
        )
    return sorted(
        cuts, key=lambda cut: (cut.score,) if is_ordered_by_score else (cut.theta, cut.score)
    )
