"""The theta metric of an analysis: its population, prior and estimator bounds.

Every entry point calls `resolve_metric`, so that written scores and their reported accuracy share
one prior and one pair of bounds. N(0, 1) is assumed only for items on the standard metric.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray
from scoregauge.model.population import Normal, Population, PopulationLike, as_population
from scoregauge.model.test import Test

BOUND_SD_COUNT = 5.0
"""The default bounds are the population's mean ± this many SDs."""

# Tests calibrated under N(0, 1), including very hard, easy and flat ones, are within these.
_MAX_MEDIAN_DIFFICULTY = 3.5
_MIN_MEDIAN_SLOPE = 0.2
# A metric with a larger unit has both widely spread difficulties and low slopes.
_MAX_DIFFICULTY_SPREAD = 3.0
_LOW_MEDIAN_SLOPE = 0.6
# A metric with a smaller unit has both steep slopes and compressed difficulties, over many items.
_HIGH_MEDIAN_SLOPE = 10.0
_MIN_DIFFICULTY_SPREAD = 0.25
_MIN_COMPRESSED_ITEM_COUNT = 8
_UNIT_SLOPE_TOLERANCE = 2e-3  # admits a = 0.588 with D = 1.7 or 1.702


@dataclass(frozen=True)
class ThetaMetric:
    """The result of `resolve_metric`.

    `population` and `prior` are None where they were not given and cannot be assumed;
    `unknown_reason` then says why. `reference` is always set. It is the population if that is
    known, and otherwise only locates grids: no reported value may depend on it.
    """

    population: Population | None
    prior: Population | None
    bounds: tuple[float, float]
    reference: Population
    unknown_reason: str | None = None

    def require_population(self) -> Population:
        """Return the population, or raise InputError with the remedy."""
        if self.population is None:
            raise InputError(
                f"`population` is required because {self.unknown_reason}. Pass `population` "
                "(its mean and SD on the items' theta scale), or estimate it from `responses`."
            )
        return self.population

    def require_prior(self) -> Population:
        """Return the prior, or raise InputError with the remedy."""
        if self.prior is None:
            raise InputError(self.describe_missing_prior())
        return self.prior

    def describe_missing_prior(self) -> str:
        return (
            f"A prior is required because {self.unknown_reason}. Pass `population` or `prior` "
            "(its mean and SD on the items' theta scale)."
        )


def resolve_metric(
    test: Test,
    population: PopulationLike | None = None,
    prior: PopulationLike | None = None,
    bounds: Iterable[float] | None = None,
) -> ThetaMetric:
    """Decide the population, prior and bounds for `test`.

    The population is `population`, else `test.population`, else N(0, 1) if the items are on the
    standard metric, else None. The prior defaults to the population. The bounds default to the
    population's (else the prior's) mean ± 5 SD, else to an interval around the item difficulties.
    """
    resolved_population = test.population if population is None else as_population(population)
    unknown_reason = None
    if resolved_population is None:
        unknown_reason = detect_nonstandard_metric(test)
        resolved_population = None if unknown_reason else Normal()
    else:
        _validate_overlap(test, resolved_population, "population")

    resolved_prior = resolved_population
    if prior is not None:
        resolved_prior = as_population(prior)
        _validate_overlap(test, resolved_prior, "prior")

    reference = resolved_population or resolved_prior or _build_item_reference(test)
    if bounds is None:
        half_width = BOUND_SD_COUNT * reference.sd
        bounds = reference.mean - half_width, reference.mean + half_width
    return ThetaMetric(
        resolved_population, resolved_prior, _parse_bounds(bounds), reference, unknown_reason
    )


def resolve_population(test: Test, population: PopulationLike | None = None) -> Population:
    """Return the population of `resolve_metric`, or raise InputError if it is unknown."""
    return resolve_metric(test, population).require_population()


@lru_cache(maxsize=8)
def detect_nonstandard_metric(test: Test) -> str | None:
    """Return why N(0, 1) cannot be assumed for these items, or None if it can."""
    if test.has_fixed_slopes or has_unit_slopes(test):
        return "every slope is 1, and a Rasch or PCM scale does not identify the population"
    slopes, difficulties = _get_slopes_and_difficulties(test)
    if not len(slopes):
        return None
    median_slope, _ = compute_median_and_spread(slopes)
    median, spread = compute_median_and_spread(_average_steps(difficulties))
    is_shifted = abs(median) > _MAX_MEDIAN_DIFFICULTY
    has_larger_unit = median_slope < _MIN_MEDIAN_SLOPE or (
        spread > _MAX_DIFFICULTY_SPREAD and median_slope < _LOW_MEDIAN_SLOPE
    )
    has_smaller_unit = (
        median_slope > _HIGH_MEDIAN_SLOPE
        and spread < _MIN_DIFFICULTY_SPREAD
        and len(slopes) >= _MIN_COMPRESSED_ITEM_COUNT
    )
    if is_shifted or has_larger_unit or has_smaller_unit:
        return (
            "the items are not on a metric with mean 0 and SD 1 (their median difficulty is "
            f"{median:.4g}, and their median slope D·a is {median_slope:.3g})"
        )
    return None


def has_unit_slopes(test: Test) -> bool:
    """Return whether the slopes were fixed at 1, which leaves the ability variance free."""
    if np.abs(test.slopes - 1).max() <= _UNIT_SLOPE_TOLERANCE:
        return True
    if np.abs(test.slopes / test.scaling - 1).max() > 1e-9:
        return False
    return not (test.get_parameter("c", 0).any() or (test.get_parameter("u", 1) != 1).any())


def compute_median_and_spread(values: FloatArray) -> tuple[float, float]:
    """Return the median, and the SD of a normal distribution with the same interquartile range."""
    positions = np.array([0.25, 0.5, 0.75]) * (len(values) - 1)
    lower, median, upper = np.interp(positions, np.arange(len(values)), np.sort(values)).tolist()
    return median, (upper - lower) / 1.349


def _average_steps(difficulties: FloatArray) -> FloatArray:
    return difficulties[:, 0] if difficulties.shape[1] == 1 else np.nanmean(difficulties, axis=1)


def _get_slopes_and_difficulties(test: Test) -> tuple[FloatArray, FloatArray]:
    """Return |slope| and the NaN-padded difficulties of the items that have a location."""
    difficulties = test.difficulties
    has_location = (test.slopes != 0) & np.isfinite(difficulties).any(axis=1)
    return np.abs(test.slopes[has_location]), difficulties[has_location]


def _build_item_reference(test: Test) -> Normal:
    """Return a normal distribution whose mean ± 5 SD covers the items' finite MLEs and WLEs."""
    slopes, difficulties = _get_slopes_and_difficulties(test)
    median_slope = float(np.median(slopes))
    # A nearly flat item's difficulty can be arbitrarily remote, and says nothing of the metric.
    difficulties = difficulties[slopes >= median_slope / 4]
    # With n points at one difficulty, the WLE of a perfect score is log(2n + 1) logits above it.
    margin = max(5.0, 1 + math.log(2 * test.max_score + 1)) / median_slope
    low, high = float(np.nanmin(difficulties)) - margin, float(np.nanmax(difficulties)) + margin
    return Normal((low + high) / 2, (high - low) / (2 * BOUND_SD_COUNT))


def _validate_overlap(test: Test, distribution: Population, parameter: str) -> None:
    """Raise InputError if the items carry no information within 2 SD of the distribution."""
    locations = _average_steps(_get_slopes_and_difficulties(test)[1])
    if not len(locations) or (np.abs(locations - distribution.mean) <= 2 * distribution.sd).any():
        return
    theta = distribution.mean + distribution.sd * np.linspace(-2, 2, 41)
    if test.compute_information(theta).max() * distribution.sd**2 < 1e-6:
        raise InputError(
            f"The items carry no information about `{parameter}`, which is "
            f"{distribution.describe()}; their median difficulty is {np.median(locations):.4g}. "
            "Give its mean and SD on the items' theta scale, not on a reported scale."
        )


def _parse_bounds(bounds: Iterable[float]) -> tuple[float, float]:
    limits = np.asarray([*bounds] if isinstance(bounds, Iterable) else [bounds], dtype=float)
    if limits.shape != (2,) or not -math.inf < limits[0] < limits[1] < math.inf:
        raise InputError(
            f"`bounds` must be two finite numbers, the lower first; got {limits.tolist()}."
        )
    return float(limits[0]), float(limits[1])
