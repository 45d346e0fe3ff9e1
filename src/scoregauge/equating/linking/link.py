"""From two sets of items to their anchors, weights and linking constants."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from scoregauge.calibration.result import Calibration
from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.core.types import FloatArray
from scoregauge.equating.linking.analysis import LinkAnalysis
from scoregauge.equating.linking.anchors import (
    AnchorPair,
    AnchorSet,
    build_criterion_quadrature,
    find_anchor_names,
    validate_anchor_models,
)
from scoregauge.equating.linking.methods import METHODS, estimate_constants, validate_solution
from scoregauge.model.population import Normal, Population, PopulationLike
from scoregauge.model.test import Test
from scoregauge.scales.metric import resolve_metric


def link_forms(
    source: Test | Calibration,
    target: Test | Calibration,
    *,
    method: str,
    anchors: str | Iterable[object] | None,
    exclude: str | Iterable[object],
    drop_drifting: bool,
    drift_threshold: float,
    population: PopulationLike | None,
    source_population: PopulationLike | None,
    symmetric: bool,
) -> LinkAnalysis:
    """Validate the arguments of `scoregauge.link`, and estimate the constants."""
    if method not in METHODS:
        raise InputError(f"`method`: {format_unknown_value_message('method', method, METHODS)}")
    if not 0 <= drift_threshold <= 1:
        raise InputError(f"`drift_threshold` must be in [0, 1]; got {drift_threshold}.")
    source_test, target_test = _get_test(source, "source"), _get_test(target, "target")
    names, notes = find_anchor_names(source_test, target_test, anchors, exclude)

    target_metric = resolve_metric(target_test, population)
    source_metric = resolve_metric(source_test, source_population)
    source_weighting = source_metric.population
    if symmetric and source_population is None and source_test.population is None:
        # Published symmetric criteria apply one set of nodes and weights on both scales.
        are_both_standard = source_weighting and resolve_metric(target_test).population == Normal()
        source_weighting = target_metric.population if are_both_standard else source_weighting
    pair = AnchorPair(
        _build_anchor_set(source, source_test.select_by_name(names), source_weighting, notes),
        _build_anchor_set(
            target, target_test.select_by_name(names), target_metric.population, notes
        ),
    )
    validate_anchor_models(pair.source.test, pair.target.test)
    if not (pair.source.test.slopes * pair.target.test.slopes).any():
        raise InputError(f"No anchor has a nonzero slope in both forms: {format_list(names)}.")

    constants = estimate_constants(pair, symmetric=symmetric)
    validate_solution(constants, method, names)
    return LinkAnalysis(
        # An assumed N(0, 1) describes the source's examinees on its own scale, so it is rescaled.
        replace(source_test, population=source_metric.population),
        replace(target_test, population=target_metric.population),
        pair,
        constants,
        method,
        symmetric,
        drop_drifting,
        drift_threshold,
        notes,
    )


def _get_test(items: Test | Calibration, parameter: str) -> Test:
    if isinstance(items, Test):
        return items
    if not items.converged:
        raise InputError(f"The `{parameter}` calibration did not converge: {items.problem}.")
    return items.test


def _build_anchor_set(
    items: Test | Calibration, anchors: Test, population: Population | None, notes: list[str]
) -> AnchorSet:
    factor: FloatArray | None = None
    if isinstance(items, Calibration):
        try:
            factor = items.get_item_factor(anchors)
        except InputError as error:
            notes.append(str(error))
    return AnchorSet(anchors, *build_criterion_quadrature(anchors, population), factor)
