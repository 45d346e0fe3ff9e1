"""Reported scales: linear or piecewise linear in theta, or a raw-to-scale table.

Every scale maps its input (theta, or the summed score counted from 0) to the reported score with
`scale(x)`, and has `compute_unrounded`, `compute_slope`, `invert`, `limits` and `describe`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import FloatArray


def round_half_up(values: FloatArray, step: float) -> FloatArray:
    """Round to a multiple of `step`, or not at all if it is 0."""
    # The offset rounds up a half that floating-point arithmetic left just below.
    return step * np.floor(values / step + (0.5 + 1e-9)) if step else values


def compute_rounding_threshold(cut: float, step: float) -> float:
    """Return the lowest value that `round_half_up` takes to `cut` or above."""
    return step * (math.ceil(cut / step - 1e-9) - 0.5) if step else cut


class ThetaScale(ABC):
    """An increasing function of theta, rounded to a multiple of `step` and clipped to limits."""

    lowest: float
    highest: float
    step: float

    @abstractmethod
    def transform(self, theta: ArrayLike) -> FloatArray:
        """Return the scale value of `theta`, neither rounded nor clipped."""

    @abstractmethod
    def invert(self, value: float) -> float:
        """Return the theta at which `transform` equals `value`."""

    @abstractmethod
    def compute_slope(self, theta: ArrayLike) -> FloatArray:
        """Return the derivative of `transform`, which converts a standard error to the scale."""

    @abstractmethod
    def _describe_function(self) -> str: ...

    @property
    def limits(self) -> tuple[float, float]:
        return self.lowest, self.highest

    @property
    def breakpoints(self) -> list[float]:
        """The thetas at which the slope of `compute_unrounded` changes."""
        return [self.invert(limit) for limit in self.limits if math.isfinite(limit)]

    def compute_unrounded(self, theta: ArrayLike) -> FloatArray:
        return np.clip(self.transform(theta), *self.limits)

    def __call__(self, theta: ArrayLike) -> FloatArray:
        return np.clip(round_half_up(self.transform(theta), self.step), *self.limits)

    def describe(self) -> str:
        rounding = f", rounded to multiples of {self.step:g}" if self.step else ""
        has_limits = np.isfinite(self.limits).any()
        limits = f", kept from {self.lowest:g} to {self.highest:g}" if has_limits else ""
        return f"{self._describe_function()}{rounding}{limits}"

    def _validate_rounding_and_limits(self) -> None:
        if not 0 <= self.step < math.inf:
            raise InputError(f"A scale's rounding step must be 0 or more; got {self.step}.")
        if not self.lowest < self.highest:
            raise InputError(
                "A scale's lowest score must be below its highest; "
                f"got {self.lowest:g} and {self.highest:g}."
            )


@dataclass(frozen=True)
class LinearScale(ThetaScale):
    """The reported scale slope · theta + intercept.

    Parameters
    ----------
    slope, intercept : float
        The transformation. `slope` must be positive.
    lowest, highest : float, optional
        The lowest and highest obtainable scale scores.
    step : float, default 1
        Scores are rounded, halves up, to a multiple of `step`. 0 leaves them unrounded.

    Examples
    --------
    >>> sg.LinearScale(50, 500, 350, 650)([-4, 0.31]).tolist()
    [350.0, 516.0]
    """

    slope: float
    intercept: float
    lowest: float = -math.inf
    highest: float = math.inf
    step: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.slope < math.inf and math.isfinite(self.intercept)):
            raise InputError(
                "A linear scale needs a positive slope and a finite intercept; "
                f"got {self.slope} and {self.intercept}."
            )
        self._validate_rounding_and_limits()

    def transform(self, theta: ArrayLike) -> FloatArray:
        return self.slope * np.asarray(theta, dtype=float) + self.intercept

    def invert(self, value: float) -> float:
        return (value - self.intercept) / self.slope

    def compute_slope(self, theta: ArrayLike) -> FloatArray:
        return np.full(np.shape(theta), float(self.slope))

    def _describe_function(self) -> str:
        return f"{self.slope:g} θ + {self.intercept:g}"


class PiecewiseLinearScale(ThetaScale):
    """A reported scale that is linear in theta between knots, such as cut scores.

    Parameters
    ----------
    theta, values : array_like
        Two or more knots and their scale scores. `values` must increase with `theta`.
    lowest, highest : float, optional
        The lowest and highest obtainable scale scores; by default those of the end knots. The end
        segments extend to wider limits.
    step : float, default 1
        Scores are rounded, halves up, to a multiple of `step`. 0 leaves them unrounded.

    Examples
    --------
    >>> sg.PiecewiseLinearScale([-3, 0, 3], [440, 500, 530])([-4, -1, 1]).tolist()
    [440.0, 480.0, 510.0]
    """

    def __init__(
        self,
        theta: ArrayLike,
        values: ArrayLike,
        lowest: float | None = None,
        highest: float | None = None,
        step: float = 1.0,
    ) -> None:
        knots, knot_values = np.asarray(theta, dtype=float), np.asarray(values, dtype=float)
        has_pairs = knots.ndim == 1 and knots.shape == knot_values.shape and len(knots) >= 2
        if not has_pairs or not np.isfinite([knots, knot_values]).all():
            raise InputError(
                "A piecewise linear scale needs two or more knots, each with a finite theta and "
                f"scale score; got theta {knots.tolist()} and scores {knot_values.tolist()}."
            )
        order = np.argsort(knots)
        self.theta, self.values = knots[order], knot_values[order]
        is_increasing = (np.diff(self.theta) > 0) & (np.diff(self.values) > 0)
        if not is_increasing.all():
            raise InputError(
                "A piecewise linear scale needs distinct knots with increasing scores; it does "
                f"not increase after theta {format_list(self.theta[:-1][~is_increasing])}."
            )
        self.lowest = float(self.values[0] if lowest is None else lowest)
        self.highest = float(self.values[-1] if highest is None else highest)
        self.step = step
        self._slopes = np.diff(self.values) / np.diff(self.theta)
        self._validate_rounding_and_limits()

    def __repr__(self) -> str:
        return f"PiecewiseLinearScale({self.describe()})"

    @property
    def breakpoints(self) -> list[float]:
        return [*super().breakpoints, *self.theta[1:-1].tolist()]

    def _find_segments(self, theta: ArrayLike) -> np.ndarray:
        return np.searchsorted(self.theta[1:-1], np.asarray(theta, dtype=float), side="right")

    def transform(self, theta: ArrayLike) -> FloatArray:
        segments = self._find_segments(theta)
        distances = np.asarray(theta, dtype=float) - self.theta[segments]
        return self.values[segments] + self._slopes[segments] * distances

    def invert(self, value: float) -> float:
        segment = np.searchsorted(self.values[1:-1], value, side="right")
        return float(self.theta[segment] + (value - self.values[segment]) / self._slopes[segment])

    def compute_slope(self, theta: ArrayLike) -> FloatArray:
        return self._slopes[self._find_segments(theta)]

    def _describe_function(self) -> str:
        knots = (
            f"({theta:g}, {value:g})" for theta, value in zip(self.theta, self.values, strict=True)
        )
        return f"piecewise linear in θ through {format_list(knots)}"


@dataclass(frozen=True, eq=False)
class TableScale:
    """A raw-to-scale table: `values[s]` is reported for the summed score s, counted from 0."""

    values: FloatArray

    @classmethod
    def from_pairs(
        cls, raw_scores: FloatArray, values: FloatArray, max_score: int, min_raw_score: int = 0
    ) -> TableScale:
        """Validate a table whose raw scores run from `min_raw_score` over `max_score` points."""
        expected_scores = min_raw_score + np.arange(max_score + 1)
        distinct_scores, row_counts = np.unique(raw_scores, return_counts=True)
        invalid_scores = {
            "no scale score for": np.setdiff1d(expected_scores, raw_scores[np.isfinite(values)]),
            "more than one row for": distinct_scores[row_counts > 1],
            "rows for the impossible": np.setdiff1d(raw_scores, expected_scores),
        }
        is_shifted = (
            len(distinct_scores) == max_score + 1
            and np.ptp(distinct_scores) == max_score
            and distinct_scores[0] != min_raw_score
        )
        remedy = " Set `lowest_code` to the code of each item's lowest category." * bool(is_shifted)
        for description, scores in invalid_scores.items():
            if len(scores):
                raise InputError(
                    f"The `scale` table has {description} summed scores "
                    f"{format_list(f'{score:g}' for score in scores)}. It needs one row for each "
                    f"score from {expected_scores[0]} to {expected_scores[-1]}.{remedy}"
                )
        ordered_values = values[np.argsort(raw_scores)]
        decreasing_scores = expected_scores[:-1][np.diff(ordered_values) < 0]
        if decreasing_scores.size:
            raise InputError(
                f"The `scale` table falls after summed score {format_list(decreasing_scores)}. "
                "A higher summed score must not get a lower scale score."
            )
        return cls(ordered_values)

    @property
    def limits(self) -> tuple[float, float]:
        return float(self.values[0]), float(self.values[-1])

    @property
    def step(self) -> float:
        """The unit of the table's last decimal, or 0 if it has more than three."""
        for step in 1.0, 0.1, 0.01, 0.001:
            if np.allclose(round_half_up(self.values, step), self.values, rtol=0, atol=1e-9):
                return step
        return 0.0

    def __call__(self, summed_scores: ArrayLike) -> FloatArray:
        """Look up whole summed scores. NaN stays NaN."""
        return self.compute_unrounded(summed_scores)

    def compute_unrounded(self, true_scores: ArrayLike) -> FloatArray:
        """Interpolate the table linearly."""
        scores = np.asarray(true_scores, dtype=float)
        return np.interp(scores, np.arange(len(self.values)), self.values)

    def compute_slope(self, summed_scores: ArrayLike) -> FloatArray:
        """Return scale points per raw point, by central differences."""
        scores = np.asarray(summed_scores, dtype=float)
        return np.interp(scores, np.arange(len(self.values)), np.gradient(self.values))

    def invert(self, value: float) -> float:
        """Return the lowest real summed score at which the interpolated table reaches `value`."""
        upper = int(np.searchsorted(self.values, value - 1e-9))
        if upper == 0 or upper == len(self.values):
            return float(upper)
        increment = self.values[upper] - self.values[upper - 1]
        return float(upper - max(self.values[upper] - value, 0) / increment)

    def describe(self) -> str:
        return "a raw-to-scale table from {:g} to {:g}".format(*self.limits)


Scale = ThetaScale | TableScale
ScaleLike: TypeAlias = (
    Scale | pd.DataFrame | pd.Series | Mapping[int, float] | FloatArray | list[float]
)


def as_scale(scale: ScaleLike, max_score: int, min_raw_score: int = 0) -> Scale:
    """Convert a `scale` argument for a test of `max_score` points.

    A table with the columns `theta` and `scale` holds the knots of a piecewise linear scale. A
    table of `score` and `scale`, or a mapping, is keyed by raw scores from `min_raw_score` up
    (`lowest_code` times the item count). A sequence has one value for each raw score.
    """
    if isinstance(scale, ThetaScale):
        return scale
    if isinstance(scale, pd.DataFrame):
        columns = set(scale.columns)
        if {"score", "scale"} <= columns:
            scale = scale[["score", "scale"]]
        elif {"theta", "scale"} <= columns:
            return PiecewiseLinearScale(scale["theta"], scale["scale"])
        elif scale.shape[1] != 2:
            raise InputError(
                "A `scale` table needs the columns `score` and `scale`, or `theta` and `scale`; "
                f"got {format_list(scale.columns)}."
            )
        raw_scores, values = scale.to_numpy(dtype=float).T
    elif isinstance(scale, pd.Series | Mapping):
        series = pd.Series(scale, dtype=float)
        raw_scores, values = series.index.to_numpy(dtype=float), series.to_numpy()
    else:
        values = np.ravel(scale.values if isinstance(scale, TableScale) else scale).astype(float)
        raw_scores = min_raw_score + np.arange(len(values), dtype=float)
    return TableScale.from_pairs(raw_scores, values, max_score, min_raw_score)
