"""The population under which fit is judged.

A wrong population would displace every item, so a default is kept only if the responses agree.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from scoregauge.calibration.populations import estimate_population_from_codes
from scoregauge.core.errors import InputError
from scoregauge.diagnostics.posterior import SamplePosterior
from scoregauge.diagnostics.sample import ResponseSample
from scoregauge.model.population import Population

MIN_GROUP_SIZE = 50
"""A smaller group is named, and its population and fit are not estimated."""

_AGREEMENT_SAMPLE_SIZE = 4000
_AGREEMENT_LEVEL = 0.05


@dataclass(frozen=True)
class SamplePopulations:
    """The population of the whole sample, and each group's, or None if it is not determined."""

    overall: Population
    by_group: list[Population | None]

    @property
    def priors(self) -> list[Population]:
        """Each group's prior, followed by that of the examinees in no group."""
        return [population or self.overall for population in [*self.by_group, None]]


def select_populations(
    sample: ResponseSample, default: Population | None, *, is_fixed: bool
) -> SamplePopulations:
    """Return the populations of `sample`. If `is_fixed`, the overall one is `default`."""
    overall = default if default and is_fixed else _select_overall_population(sample, default)
    return SamplePopulations(overall, _estimate_group_populations(sample))


def _select_overall_population(sample: ResponseSample, default: Population | None) -> Population:
    """Return `default` if the responses agree with it, and otherwise estimate a normal one."""
    if default is not None and _is_consistent_with_responses(sample, default):
        return default
    try:
        return _estimate_population(sample)
    except InputError:
        if default is None:
            raise
        return default


def _estimate_group_populations(sample: ResponseSample) -> list[Population | None]:
    """Return each group's normal population, or None if its responses do not determine one."""
    populations: list[Population | None] = []
    for index in range(len(sample.group_names)):
        group = sample.select(sample.group_indices == index)
        try:
            is_large_enough = group.weights.sum() >= MIN_GROUP_SIZE
            populations.append(_estimate_population(group) if is_large_enough else None)
        except InputError:
            populations.append(None)
    return populations


def _estimate_population(sample: ResponseSample) -> Population:
    weights = sample.weights if sample.is_weighted else None
    return estimate_population_from_codes(sample.test, sample.codes, "normal", weights)


def _is_consistent_with_responses(sample: ResponseSample, population: Population) -> bool:
    """Test that the mean posterior has the mean and variance of `population`, on a subsample."""
    subsample = sample.select(slice(None, None, math.ceil(len(sample) / _AGREEMENT_SAMPLE_SIZE)))
    subsample = replace(subsample, group_indices=np.full(len(subsample), -1))
    posterior = SamplePosterior(subsample, [population])
    standardized = (posterior.nodes - population.mean) / population.sd
    deviations = posterior.probabilities @ np.column_stack([standardized, standardized**2 - 1])
    totals = subsample.weights @ deviations
    covariance = deviations.T @ (subsample.weights[:, None] * deviations)
    statistic = totals @ np.linalg.pinv(covariance) @ totals
    return bool(chdtrc(2, statistic) > _AGREEMENT_LEVEL)
