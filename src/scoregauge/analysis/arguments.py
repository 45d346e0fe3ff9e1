"""The arguments of `accuracy`, checked and resolved into a specification."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.analysis import accuracy as engine
from scoregauge.analysis.calibration_error import CalibrationError
from scoregauge.analysis.design_selection import parse_design, select_design
from scoregauge.analysis.specification import AccuracySpecification
from scoregauge.calibration.populations import estimate_population_from_codes
from scoregauge.calibration.result import Calibration
from scoregauge.core.errors import InputError, format_list, prefix_errors
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.designs.base import TestDesign
from scoregauge.designs.context import DEFAULT_TOLERANCE, DesignContext
from scoregauge.designs.fixed_form import FixedForm
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.registry import EstimatorsLike, parse_estimators
from scoregauge.estimators.user_defined import WeightedSum
from scoregauge.model.population import Population, PopulationLike, as_population
from scoregauge.model.responses import Responses, encode_responses
from scoregauge.model.test import Test
from scoregauge.scales.cut_scores import parse_cut_values, resolve_cuts
from scoregauge.scales.metric import resolve_metric
from scoregauge.scales.performance_levels import LevelsLike, as_levels
from scoregauge.scales.scales import ScaleLike, TableScale, as_scale

MAX_REPORTED_THETA_COUNT = 10_000
_INTERVAL_NOTE = (
    "The 95% intervals carry the uncertainty of the calibrated parameters. A pattern score's are "
    "centred on a bias-corrected value, which removes the optimism of evaluating estimated item "
    "weights under those same estimates."
)


@limit_blas_threads()
def analyze_accuracy(
    test: Test | Calibration,
    *,
    estimators: EstimatorsLike | None = None,
    design: TestDesign | str | None = None,
    population: PopulationLike | None = None,
    prior: PopulationLike | None = None,
    bounds: Iterable[float] | None = None,
    cuts: Iterable[float] = (),
    score_cuts: Iterable[float] = (),
    scale: ScaleLike | None = None,
    scale_cuts: Iterable[float] = (),
    weights: str | ArrayLike | None = None,
    responses: Responses | None = None,
    population_shape: str = "normal",
    subgroups: Mapping[str, PopulationLike] | None = None,
    subscores: str | None = None,
    true_items: Test | None = None,
    group: str | None = None,
    theta: ArrayLike | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    levels: LevelsLike | None = None,
    lowest_code: int = 0,
    case_weights: FloatArray | None = None,
) -> engine.Accuracy:
    """See `scoregauge.accuracy`, which also reads files."""
    if not 0 < tolerance < 1:
        raise InputError(f"`tolerance` must be in (0, 1); got {tolerance}.")
    calibration = test if isinstance(test, Calibration) else None
    if group is not None and not calibration:
        raise InputError("`group` selects a calibration's group, and these items are not one.")
    items = test.form(group) if isinstance(test, Calibration) else test
    estimator_list, design = parse_estimators(estimators), parse_design(design)
    notes, codes = list(items.notes), None
    if responses is not None:
        codes = encode_responses(responses, items.names, items.categories)
    is_population_known = population is not None
    if population is None and codes is not None:
        population = estimate_population_from_codes(items, codes, population_shape, case_weights)
        notes.append(f"The population was estimated from {len(codes):,} examinees' responses.")
    elif population is None and items.population:
        notes.append("The population is the one that came with the items.")
    metric = resolve_metric(items, population, prior, bounds)
    resolved_population = metric.require_population()
    scoring = ScoringContext.from_metric(items, metric)

    calibrated_sets = None
    if calibration and codes is None:
        calibrated_sets = _get_calibrated_sets(calibration, group, design)
    design, design_notes = select_design(scoring, design, codes, case_weights, calibrated_sets)
    groups = {str(name): as_population(each) for name, each in (subgroups or {}).items()}
    context = DesignContext(
        scoring,
        _match_true_items(items, true_items),
        resolved_population,
        list(groups.values()),
        _parse_reported_theta(theta, resolved_population),
        tolerance,
        has_cuts=levels is not None or any(map(np.size, (cuts, score_cuts, scale_cuts))),  # type: ignore[arg-type]
    )
    min_raw_score = lowest_code * len(items)
    specification = AccuracySpecification(
        design,
        design.prepare_design(context),
        resolved_population,
        groups,
        context.reported_theta,
        scale=None if scale is None else as_scale(scale, items.max_score, min_raw_score),
        levels=None if levels is None else as_levels(levels),
        lowest_code=lowest_code,
    )
    if specification.levels:
        _validate_level_arguments(scale, cuts=cuts, score_cuts=score_cuts, scale_cuts=scale_cuts)
        scale_cuts = specification.levels.cuts
    span = min(context.span[0], scoring.bounds[0]), max(context.span[1], scoring.bounds[1])
    resolved_cuts = resolve_cuts(
        specification.marginal_test,
        span,
        specification.scale,
        cuts,
        score_cuts,
        scale_cuts,
        min_raw_score,
    )
    specification = replace(specification, cuts=resolved_cuts)
    _validate_fixed_form_arguments(specification, weights, subscores)
    if weights is not None:
        estimator_list.append(WeightedSum(_parse_item_weights(items, weights)))

    calibration_error = None
    if calibration and true_items is None:
        calibration_error = CalibrationError.from_calibration(
            calibration,
            group,
            resolved_population,
            is_population_known=is_population_known,
            codes=codes,
            case_weights=case_weights,
        )
        notes.append(_INTERVAL_NOTE)
    result = engine.compute_accuracy(
        specification, estimator_list, calibration_error, codes, subscores, case_weights
    )
    result.notes[:0] = notes + design_notes
    return result


def _validate_level_arguments(scale: ScaleLike | None, **cuts: Iterable[float]) -> None:
    if scale is None:
        raise InputError("`levels` are ranges of the reported scale, so they need `scale`.")
    for parameter, values in cuts.items():
        if parse_cut_values(parameter, values):
            raise InputError(f"`levels` set all the cuts, so remove `{parameter}`.")


def _get_calibrated_sets(
    calibration: Calibration, group: str | None, design: TestDesign | None
) -> tuple[BoolArray, FloatArray] | None:
    item_sets = calibration.get_item_sets(group)
    if item_sets is not None or design is not None:
        return item_sets
    raise InputError(
        "The calibration's examinees did not all answer every item, and it does not record who "
        "took which. Give their `responses`, or state the `design` (fixed_form, for one form of "
        "all items)."
    )


def _validate_fixed_form_arguments(
    specification: AccuracySpecification, weights: object, subscores: str | None
) -> None:
    is_used = {
        "`score_cuts`": any(cut.given_on == "score" for cut in specification.cuts),
        "a `scale` by raw score": isinstance(specification.scale, TableScale),
        "`weights`": weights is not None,
        "`subscores`": subscores is not None,
    }
    names = [name for name, used in is_used.items() if used]
    if names and not isinstance(specification.design, FixedForm):
        raise InputError(
            f"{format_list(names)} needs every examinee to take the same items, and the design is "
            f"{specification.design.describe()}. Use cuts and a scale on theta, or state the "
            "`design` fixed_form for one form of all items."
        )


def _match_true_items(test: Test, true_items: Test | None) -> Test:
    if true_items is None:
        return test
    with prefix_errors("`true_items`"):
        true_test = true_items.select_by_name(test.names)
        if (differs := true_test.categories != test.categories).any():
            names = format_list(np.array(test.names)[differs])
            raise InputError(f"item {names} must have as many categories as in the scoring items.")
    return true_test


def _parse_reported_theta(theta: ArrayLike | None, population: Population) -> FloatArray:
    if theta is None:
        return np.round(population.mean + population.sd * np.arange(-40, 41) / 10, 10) + 0.0
    values = np.asarray(theta, dtype=float).ravel()
    if not np.isfinite(values).all() or len(values) > MAX_REPORTED_THETA_COUNT:
        raise InputError(
            f"`theta` must be at most {MAX_REPORTED_THETA_COUNT:,} finite values; "
            f"got {format_list(values)}."
        )
    return values


def _parse_item_weights(test: Test, weights: str | ArrayLike) -> FloatArray:
    cells = test.get_column(weights) if isinstance(weights, str) else pd.Series(np.ravel(weights))
    values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float)
    if len(values) != len(test) or not values.any():
        raise InputError(f"`weights` needs {len(test)} values, not all zero; got {len(values)}.")
    if (is_invalid := ~np.isfinite(values)).any():
        names = format_list(np.array(test.names)[is_invalid])
        raise InputError(f"`weights`: the weight of item {names} is not a number.")
    return values
