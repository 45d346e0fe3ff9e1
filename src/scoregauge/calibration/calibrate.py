"""Marginal maximum likelihood estimation of item and group parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.calibration import identification, orientation, specification
from scoregauge.calibration.covariance import ConvergenceWarning, compute_covariance
from scoregauge.calibration.estimation import estimate_parameters
from scoregauge.calibration.information import INFORMATION_TYPES
from scoregauge.calibration.initial_values import add_initial_testlets, estimate_initial_test
from scoregauge.calibration.likelihood import OptimizerState
from scoregauge.calibration.populations import estimate_initial_population
from scoregauge.calibration.priors import Priors, PriorsLike
from scoregauge.calibration.result import Calibration, ItemSets
from scoregauge.calibration.sample import CalibrationSample, ResponseGroup
from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.core.types import FloatArray
from scoregauge.model.population import Normal
from scoregauge.model.responses import Responses
from scoregauge.model.test import MAX_CATEGORY_COUNT, Test

__all__ = ["ConvergenceWarning", "calibrate"]

TESTLET_MODELS = ("bifactor", "testlet")
UNUSED_CATEGORY_ACTIONS = ("refuse", "keep")


def _validate_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"`{name}`: {format_unknown_value_message('value', value, choices)}")


@limit_blas_threads()
def calibrate(
    responses: Responses,
    *,
    model: specification.Models | None,
    groups: ArrayLike | None = None,
    reference_group: object | None = None,
    fixed: Test | None = None,
    equivalent_samples: bool = False,
    testlets: specification.Testlets | None = None,
    testlet_model: str | None = None,
    case_weights: ArrayLike | None = None,
    weight_type: str | None = None,
    lowest_code: int = 0,
    highest_code: int | None = None,
    unused_categories: str = "refuse",
    priors: PriorsLike = None,
    information: str = "observed",
    D: float = 1.0,
    max_iterations: int = 2000,
) -> Calibration:
    """Calibrate `responses`, which are categories from 0. See `scoregauge.calibrate`.

    `lowest_code` is the user's code of category 0, for messages and `highest_code`.
    """
    _validate_choice("information", information, INFORMATION_TYPES)
    _validate_choice("testlet_model", testlet_model, TESTLET_MODELS)
    _validate_choice("unused_categories", unused_categories, UNUSED_CATEGORY_ACTIONS)
    if not 0 < D < np.inf:
        raise InputError(f"`D` must be positive; got {D}.")
    if max_iterations < 1:
        raise InputError(f"`max_iterations` must be positive; got {max_iterations}.")
    max_category = None if highest_code is None else highest_code - lowest_code
    if max_category is not None and not 0 < max_category < MAX_CATEGORY_COUNT:
        raise InputError(
            f"`highest_code` must be in [{lowest_code + 1}, "
            f"{lowest_code + MAX_CATEGORY_COUNT - 1}]; got {highest_code}."
        )
    item_priors = Priors.from_specification(priors)

    names = specification.get_item_names(responses)
    identification.validate_item_count(len(names), 0 if fixed is None else len(fixed))
    anchors, notes = (None, []) if fixed is None else specification.select_anchors(fixed, names)
    sample = CalibrationSample.from_responses(
        responses,
        names,
        anchors=anchors,
        group_labels=groups,
        reference_group=reference_group,
        case_weights=case_weights,
        weight_type=weight_type,
        max_category=max_category,
    )
    notes += [sample.weights.describe()] if sample.weights else []

    counts, is_free = sample.category_counts, ~sample.is_fixed
    models = specification.resolve_models(model, names, counts, anchors)
    category_counts = identification.infer_category_counts(models, counts, is_free, max_category)
    is_unused = identification.find_unused_categories(models, counts, category_counts, is_free)
    is_refused = is_unused & (unused_categories == "refuse")
    identification.validate_responses(names, models, counts, is_free, is_refused, lowest_code)
    notes += identification.describe_unused_categories(
        names, counts, category_counts, is_free, lowest_code
    )
    identification.validate_group_links(sample.groups, sample.reference_index, sample.is_fixed)
    notes += identification.validate_item_links(
        names, sample.groups, sample.is_fixed, equivalent_samples
    )

    population = estimate_initial_population(sample)
    is_reversed = orientation.find_reversed_items(sample.groups, sample.anchor_signs)
    test = estimate_initial_test(
        names,
        models,
        counts,
        category_counts=category_counts,
        is_reversed=is_reversed,
        anchors=anchors,
        population=population,
        D=D,
    )
    is_proportional = testlet_model == "testlet" or (not testlet_model and test.has_fixed_slopes)
    if testlets is not None:
        labels, testlet_notes = specification.resolve_testlets(testlets, names, anchors)
        test = add_initial_testlets(test, labels, population)
        identification.validate_testlet_count(test, sample.is_fixed, is_proportional)
        notes += [_describe_testlet_model(is_proportional), *testlet_notes]

    likelihood, result = estimate_parameters(
        test,
        population,
        sample,
        is_unused_category=is_unused,
        is_proportional=is_proportional,
        priors=item_priors,
        max_iterations=max_iterations,
    )
    test = likelihood.layout.convert_ratios(result.state.test)
    reversed_names = orientation.list_reversed_items(test, is_reversed & is_free)
    mean, log_variance = result.state.moments[sample.reference_index]
    return Calibration(
        test=replace(test, population=Normal(float(mean), float(np.exp(log_variance)) ** 0.5)),
        moments=_build_moments_table(sample.groups, result.state, sample.reference_index),
        forms=_build_forms_table(sample.groups, names),
        log_likelihood=float(result.state.log_likelihood),
        converged=not result.problem,
        iterations=result.iterations,
        gradient=result.gradient,
        problem=result.problem,
        priors=item_priors.describe(test.has_testlets),
        information=information,
        compute_covariance=partial(
            compute_covariance,
            likelihood,
            result.state,
            information_type=information,
            is_sandwich=sample.weights is not None and sample.weights.is_sampling,
            converged=not result.problem,
        ),
        item_sets={group.label: ItemSets(*group.item_sets) for group in sample.groups},
        lowest_code=lowest_code,
        reversed_items=reversed_names,
        notes=[*notes, *orientation.describe_reversed_items(test, reversed_names)],
    )


def _describe_testlet_model(is_proportional: bool) -> str:
    if is_proportional:
        return "Testlet model: a_specific / a is constant within a testlet; it is the testlet's SD."
    return "Bifactor model: each item of a testlet has its own a_specific."


def _round_if_whole(counts: FloatArray) -> np.ndarray:
    """Return `counts` as integers, unless case weights made them fractional."""
    return counts.astype(int) if (counts % 1 == 0).all() else counts


def _build_moments_table(
    groups: Sequence[ResponseGroup], state: OptimizerState, reference_index: int
) -> pd.DataFrame:
    sizes = np.array([group.get_weights().sum() for group in groups])
    return pd.DataFrame(
        {
            "group": [group.label for group in groups],
            "mean": state.moments[:, 0],
            "variance": np.exp(state.moments[:, 1]),
            "examinees": _round_if_whole(sizes.round(6)),
            "reference": np.arange(len(groups)) == reference_index,
        }
    )


def _build_forms_table(groups: Sequence[ResponseGroup], names: Sequence[str]) -> pd.DataFrame:
    response_counts = np.concatenate([group.counts.sum(axis=1) for group in groups])
    return pd.DataFrame(
        {
            "group": [group.label for group in groups for _ in group.items],
            "item": [names[item] for group in groups for item in group.items],
            "responses": _round_if_whole(response_counts.round(6)),
        }
    )
