"""The accuracy of each way of scoring a test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scoregauge.analysis import tables
from scoregauge.analysis.calibration_error import CalibrationError
from scoregauge.analysis.evaluation import Evaluation, evaluate_scores
from scoregauge.analysis.intervals import add_interval_columns
from scoregauge.analysis.scored_tables import NonFiniteEstimateError
from scoregauge.analysis.specification import AccuracySpecification, ReportedScoreSpecification
from scoregauge.core.errors import InputError, format_list, prefix_errors
from scoregauge.core.tables import ResultTables
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.designs.fixed_form import FixedForm
from scoregauge.estimators.base import Estimator
from scoregauge.estimators.registry import filter_applicable_estimators
from scoregauge.model.test import Test
from scoregauge.scales.cut_scores import resolve_cuts
from scoregauge.scales.scales import ThetaScale

_SUBSCORE_TABLES = ("reliability", "conditional", "classification", "classification_by_cut")


@dataclass(frozen=True, repr=False)
class Accuracy(ResultTables):
    """The tables of an accuracy analysis, such as `.reliability`; docs/formats.md lists them.

    Attributes
    ----------
    setting : AccuracySpecification
        The items, design, population, prior, bounds, cuts and scale that were used.
    estimators : list of Estimator
        The estimators that were evaluated.
    left_out : dict
        The reason for each requested estimator that the test does not have.
    tolerance : float
        The numerical error that was allowed in a reliability.
    classes : int
        The number of likelihood classes or sampled patterns that the pattern scores needed.

    Examples
    --------
    >>> import scoregauge as sg
    >>> result = sg.accuracy(sg.example_test(), estimators="sum,eap")
    >>> result.reliability["estimator"].tolist()
    ['sum', 'eap']
    """

    setting: AccuracySpecification
    estimators: list[Estimator]
    left_out: dict[str, str]
    tolerance: float
    classes: int
    _refinement_levels: dict[ReportedScoreSpecification, int]


def compute_accuracy(
    specification: AccuracySpecification,
    estimators: Sequence[Estimator],
    calibration_error: CalibrationError | None = None,
    codes: IntArray | None = None,
    subscore_column: str | None = None,
    case_weights: FloatArray | None = None,
) -> Accuracy:
    """Return the result for the whole test, and for each subscore that `subscore_column` names.

    `calibration_error` gives confidence intervals, and the response `codes` coefficient alpha.
    """
    subscores = (
        {} if subscore_column is None else _find_subscores(specification.test, subscore_column)
    )
    result = _compute_single_result(
        specification, estimators, calibration_error, codes, case_weights
    )
    by_subscore = {}
    for label, indices in subscores.items():
        own_estimators = [each for e in estimators if (each := e.select_items(indices))]
        with prefix_errors(f"Subscore {label}"):
            by_subscore[label] = _compute_single_result(
                _select_items(specification, indices), own_estimators, calibration_error, None
            )
        result.notes.extend(f"Subscore {label}: {note}" for note in by_subscore[label].notes)
    for name in _SUBSCORE_TABLES:
        parts = {label: x.tables[name] for label, x in by_subscore.items() if len(x.tables[name])}
        if parts:
            table = pd.concat(parts, names=["subscore"]).reset_index(level=0)
            result.tables[f"subscore_{name}"] = table.reset_index(drop=True)
    return result


def _compute_single_result(
    specification: AccuracySpecification,
    requested_estimators: Sequence[Estimator],
    calibration_error: CalibrationError | None,
    codes: IntArray | None,
    case_weights: FloatArray | None = None,
) -> Accuracy:
    design = specification.prepared_design
    reasons = {each.name: design.get_undefined_reason(each) for each in requested_estimators}
    while True:
        estimators, left_out = filter_applicable_estimators(
            requested_estimators, lambda estimator: reasons[estimator.name]
        )
        try:
            evaluation = evaluate_scores(specification, estimators, calibration_error is not None)
            break
        except NonFiniteEstimateError as error:
            if error.estimator not in estimators:
                raise
            reasons[error.estimator.name] = "it has no finite value for some responses"
    if calibration_error is not None:
        add_interval_columns(evaluation, calibration_error)
    result_tables = tables.build_marginal_tables(evaluation)
    result_tables |= tables.build_conditional_tables(evaluation)
    result_tables |= tables.build_information_tables(evaluation, codes, case_weights)
    result_tables |= tables.build_design_tables(evaluation)
    notes = [f"{name} is left out: {reason}." for name, reason in left_out.items()]
    return Accuracy(
        result_tables,
        notes + _list_notes(evaluation),
        # Preparing the design again drops its cached tables.
        replace(specification, prepared_design=specification.design.prepare_design(design.context)),
        estimators,
        left_out,
        design.context.tolerance,
        max(refinement.row_count for refinement in evaluation.refinements),
        {score: each.level for each in evaluation.refinements for score in each.moments},
    )


def _list_notes(evaluation: Evaluation) -> list[str]:
    specification, notes = evaluation.specification, []
    if unclassified_names := [
        score.name
        for score in evaluation.scores
        if not score.restricted_bounds and specification.compute_thresholds(score) is None
    ]:
        notes.append(
            f"There is no classification for {format_list(unclassified_names, 20)}: the "
            "characteristic curve is not monotonic, so the cuts have no single value or order on "
            "that score."
        )
    ratio = max(refinement.error_to_tolerance_ratio for refinement in evaluation.refinements)
    if ratio > 1:
        notes.append(
            f"The tolerance was not met by the largest table: the estimated errors are up to "
            f"{ratio:.1f} times what it allows. numerical_error has those of the reliabilities."
        )
    if specification.true_test.specific_slopes.any():
        notes.append(
            "Testlets' specific factors count as error, since a parallel form has new passages. "
            "The comparison table shows them counted as true score, and ignored."
        )
    if falling_names := [
        score.name for score in evaluation.scores if specification.compute_direction(score) < 0
    ]:
        notes.append(
            f"{format_list(falling_names)} falls as theta rises, so a score at or below its "
            "threshold passes."
        )
    if specification.lowest_code and not isinstance(specification.design, FixedForm):
        notes.append("The scores of a path's or booklet's conversion table are counted from 0.")
    return notes + list(dict.fromkeys(each.note for each in evaluation.estimators if each.note))


def _find_subscores(test: Test, column: str) -> dict[str, IntArray]:
    """Return each subscore's item indices. An item with a blank cell belongs to none."""
    labels = test.get_column(column).astype("string").str.strip().fillna("")
    subscores: dict[str, IntArray] = {
        label: np.flatnonzero(labels == label) for label in labels.unique() if label
    }
    if not subscores:
        raise InputError(f"`subscores`: the column '{column}' is blank for every item.")
    return subscores


def _select_items(specification: AccuracySpecification, indices: IntArray) -> AccuracySpecification:
    """Return the specification of a subscore. Its cuts have the same theta."""
    context = specification.prepared_design.context.select(indices)
    subscore = AccuracySpecification(
        FixedForm(),
        FixedForm().prepare_design(replace(context, subgroups=())),
        specification.population,
        {},
        specification.reported_theta,
        scale=specification.scale if isinstance(specification.scale, ThetaScale) else None,
        lowest_code=specification.lowest_code,
    )
    theta_cuts = [cut.theta for cut in specification.cuts if np.isfinite(cut.theta)]
    cuts = resolve_cuts(subscore.marginal_test, context.span, None, theta_cuts, (), ())
    return replace(subscore, cuts=cuts)
