"""Linking constants, and the two methods that match moments of the anchors' parameters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.equating.linking.anchors import AnchorPair, AnchorSet


@dataclass(frozen=True)
class LinkingConstants:
    """theta on the target's scale = `slope` * theta on the source's + `intercept`.

    `covariance` is that of (slope, intercept), and NaN if no calibration has one.
    """

    slope: float
    intercept: float
    covariance: FloatArray

    @classmethod
    def from_changes(
        cls, slope: float, intercept: float, changes: list[FloatArray]
    ) -> LinkingConstants:
        """Apply the delta method to each independent calibration's 2 × directions `changes`."""
        covariance = np.zeros((2, 2)) if changes else np.full((2, 2), np.nan)
        for calibration_changes in changes:
            covariance += calibration_changes @ calibration_changes.T
        return cls(float(slope), float(intercept), covariance)


UNDEFINED_CONSTANTS = LinkingConstants.from_changes(np.nan, np.nan, [])


def compute_moment_constants(pair: AnchorPair) -> dict[str, LinkingConstants]:
    """Return the mean/mean and mean/sigma constants.

    Every step of a polytomous anchor counts as one difficulty (Kim & Lee, 2006).
    """
    has_difficulty = np.isfinite(pair.source.test.difficulties + pair.target.test.difficulties)
    if not has_difficulty.any():
        return dict.fromkeys(("mean_mean", "mean_sigma"), UNDEFINED_CONSTANTS)
    source, target = (_Moments(side, has_difficulty) for side in (pair.source, pair.target))
    return {
        method: _match_moments(source, target, unit_index, pair.fixed_slope)
        for unit_index, method in enumerate(("mean_mean", "mean_sigma"))
    }


class _Moments:
    """The mean difficulty, and two measures of the unit: 1 / mean slope, and the difficulty SD."""

    def __init__(self, anchors: AnchorSet, has_difficulty: np.ndarray) -> None:
        test, factor = anchors.test, anchors.factor
        difficulties, slopes = test.difficulties[has_difficulty], np.abs(test.slopes)
        self.mean = difficulties.mean()
        deviations = difficulties - self.mean
        variance = deviations @ deviations / len(deviations)
        has_spread = variance * slopes.mean() ** 2 > 1e-20
        self.units = 1 / slopes.mean(), np.sqrt(variance) if has_spread else np.nan
        self.has_changes = factor is not None
        if factor is not None:
            changes = test.get_difficulty_changes(factor)[has_difficulty]
            self.mean_changes = changes.mean(axis=0)
            self.log_unit_changes = (
                -np.sign(test.slopes) @ factor[:, 0] / slopes.sum(),
                deviations @ changes / (len(deviations) * self.units[1] ** 2),
            )


def _match_moments(
    source: _Moments, target: _Moments, unit_index: int, fixed_slope: float | None
) -> LinkingConstants:
    slope = fixed_slope or target.units[unit_index] / source.units[unit_index]
    changes = []
    for moments, sign, mean_coefficient in (source, -1, -slope), (target, 1, 1):
        if moments.has_changes:
            slope_changes = np.zeros(len(moments.mean_changes))
            if not fixed_slope:
                slope_changes = sign * slope * moments.log_unit_changes[unit_index]
            mean_changes = mean_coefficient * moments.mean_changes
            changes.append(np.array([slope_changes, mean_changes - source.mean * slope_changes]))
    return LinkingConstants.from_changes(slope, target.mean - slope * source.mean, changes)
