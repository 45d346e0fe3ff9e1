"""What responses to all subtests add to a composite: correlations and observed PRMSEs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from scoregauge.analysis.composite.correlations import (
    compute_likelihoods,
    estimate_correlations,
    project_to_semidefinite,
)
from scoregauge.analysis.specification import AccuracySpecification
from scoregauge.calibration.populations import estimate_population_from_codes
from scoregauge.core.errors import InputError, format_list, prefix_errors
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.indices.subscores import build_observed_prmse_table
from scoregauge.model.population import Normal
from scoregauge.model.raw_codes import encode_coded_responses

_MAX_POPULATION_DISTANCE = 0.25  # in SDs


@dataclass
class ResponseAnalysis:
    correlations: FloatArray | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def analyze_responses(
    specifications: Mapping[str, AccuracySpecification],
    responses: pd.DataFrame,
    weights: FloatArray,
    needs_correlations: bool,
) -> ResponseAnalysis:
    codes, analysis = _encode_by_subtest(specifications, responses), ResponseAnalysis()
    if needs_correlations:
        analysis.correlations = _estimate_correlations(specifications, codes, analysis.notes)
    item_scores = {}
    for name, subtest_codes in codes.items():
        test = specifications[name].test
        points = test.points[test.offsets[:-1] + np.maximum(subtest_codes, 0)]
        item_scores[name] = np.where(subtest_codes < 0, -1, points)
    try:
        analysis.tables["observed_subscores"] = build_observed_prmse_table(item_scores, weights)
    except InputError as error:
        analysis.notes.append(str(error))
    return analysis


def _encode_by_subtest(
    specifications: Mapping[str, AccuracySpecification], responses: pd.DataFrame
) -> dict[str, IntArray]:
    if not isinstance(responses, pd.DataFrame):
        raise InputError(
            "`responses` must be a DataFrame with a column for each item of every subtest; got a "
            f"{type(responses).__name__}."
        )
    item_names = pd.Index([name for each in specifications.values() for name in each.test.names])
    if item_names.has_duplicates:
        raise InputError(
            "`responses` match items by name, but more than one subtest has an item named "
            f"{format_list(item_names[item_names.duplicated()].unique())}. Rename the items."
        )
    codes = {}
    for name, specification in specifications.items():
        with prefix_errors(name):
            codes[name] = encode_coded_responses(
                responses, specification.test, specification.lowest_code
            )
    return codes


def _estimate_correlations(
    specifications: Mapping[str, AccuracySpecification],
    codes: Mapping[str, IntArray],
    notes: list[str],
) -> FloatArray:
    likelihoods, has_responses = [], []
    for name, specification in specifications.items():
        # Under any other population, a shared difference in means would pass for correlation.
        assumed, test = specification.population, specification.true_test
        with prefix_errors(name):
            sample = estimate_population_from_codes(test, codes[name], "normal")
        distance = max(abs(sample.mean - assumed.mean), abs(sample.sd - assumed.sd)) / assumed.sd
        if distance > _MAX_POPULATION_DISTANCE:
            notes.append(
                f"The examinees of {name} are {sample.describe()}, but its accuracy analysis, "
                f"which the composite follows, assumes {assumed.describe()}."
            )
        slope = sample.sd / assumed.sd
        shape = (
            sample
            if isinstance(assumed, Normal)
            else assumed.rescale(slope, sample.mean - slope * assumed.mean)
        )
        likelihoods.append(compute_likelihoods(test, codes[name], shape))
        has_responses.append(codes[name].max(axis=1) >= 0)

    estimates = estimate_correlations(list(specifications), likelihoods, has_responses)
    notes.append(f"The correlations were estimated from {len(has_responses[0]):,} examinees.")
    correlations = project_to_semidefinite(estimates)
    if (max_change := np.abs(correlations - estimates).max()) > 0:
        notes.append(
            "The pairwise estimates were not positive semidefinite, and were adjusted by up to "
            f"{max_change:.3f}."
        )
    return correlations
