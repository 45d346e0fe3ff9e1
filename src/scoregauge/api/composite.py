"""`composite` and its result, and `prmse`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.analysis.accuracy import Accuracy
from scoregauge.analysis.composite.abilities import build_default_names, parse_correlations
from scoregauge.analysis.composite.arguments import (
    MAX_SUBTEST_COUNT,
    align_with_subtests,
    parse_part_rule,
    parse_weights,
)
from scoregauge.analysis.composite.distributions import build_subtest_score
from scoregauge.analysis.composite.responses import analyze_responses
from scoregauge.analysis.composite.score import CompositeScore
from scoregauge.analysis.composite.tables import build_composite_tables
from scoregauge.analysis.specification import ReportedScoreSpecification
from scoregauge.api.result import Plot, Result
from scoregauge.core.errors import InputError, format_list
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.core.tables import ResultTables
from scoregauge.indices.subscores import build_observed_prmse_table
from scoregauge.model.item_validation import MAX_CATEGORY_COUNT
from scoregauge.model.population import Normal
from scoregauge.model.responses import encode_responses
from scoregauge.scales.cut_scores import parse_cut_values, validate_cut_count
from scoregauge.scales.scales import LinearScale

BySubtest: TypeAlias = Sequence[Any] | Mapping[str, Any] | np.ndarray | pd.Series


class Composite(Result, ResultTables):
    """The result of `composite`.

    Attributes
    ----------
    reliability, classification, classification_by_cut, confusion : DataFrame
        For the total, with the columns of `accuracy`'s tables.
    conditional : DataFrame
        The total's mean, bias, CSEM and RMSE by `true_composite`.
    conjunctive : DataFrame
        Classification by `part_cuts`, alone and with each cut on the total.
    subtests, correlations, differences, subscores : DataFrame
        Each subtest's moments; the abilities' correlations; the reliability of each pair's
        difference; and Haberman's PRMSEs.

    Examples
    --------
    >>> result = sg.accuracy(sg.example_test(), estimators="sum")
    >>> sg.composite([result, result], correlations=1, estimator="sum").subscores["adds_value"][0]
    np.False_
    """

    command = "composite"
    title = "Accuracy of a composite"
    table_captions: ClassVar = {
        "reliability": "Reliability of the total.",
        "classification": "Classification by the total.",
        "classification_by_cut": "Classification by the total at each cut.",
        "conjunctive": "Classification by the parts.",
        "subtests": "The subtests.",
        "correlations": "Correlations of the abilities.",
        "differences": "Reliability of the differences between subtests.",
        "subscores": "Added value of the subscores (PRMSE), under the model.",
        "observed_subscores": "Added value of the summed subscores (PRMSE), in the responses.",
    }
    plots: ClassVar = {
        "csem": Plot(
            "scoregauge.reporting.composite_figures:plot_composite_csem",
            "The total's CSEM and RMSE.",
            table="conditional",
        )
    }


@limit_blas_threads()
def composite(
    results: Sequence[Accuracy] | Mapping[str, Accuracy],
    weights: BySubtest | None = None,
    correlations: ArrayLike | pd.DataFrame | None = None,
    estimator: str | BySubtest = "eap",
    cuts: Iterable[float] = (),
    *,
    responses: pd.DataFrame | None = None,
    intercept: float = 0.0,
    step: float = 0.0,
    limits: tuple[float, float] = (-math.inf, math.inf),
    part_cuts: BySubtest | None = None,
    min_passed: int | None = None,
    tolerance: float = 0.001,
) -> Composite:
    """Compute the accuracy of a weighted total of subtests that measure correlated abilities.

    The true composite is the same weighted sum of what each score estimates.

    Parameters
    ----------
    results : list or mapping of Accuracy
        One result of `accuracy` for each subtest, with its own design, population and scale.
    weights : list or mapping, optional
        By default 1 for each subtest.
    correlations : matrix, DataFrame or float, optional
        The abilities' correlations, or one value for all pairs. Not those of the observed scores.
    estimator : str, or list or mapping of str
        The score that enters the total: a name in each result's `reliability` table.
    cuts : list of float, optional
        On the total.
    responses : DataFrame, optional
        Item scores on all subtests. They give the correlations, unless those are passed, and the
        table `observed_subscores`.
    intercept, step, limits : float, float and (float, float), optional
        The total is the weighted sum plus `intercept`, rounded to a multiple of `step` (0: not
        rounded), and clipped to `limits`.
    part_cuts : list or mapping, optional
        A cut on each subtest's own score, for the rule "pass every part". None omits a subtest.
    min_passed : int, optional
        How many of `part_cuts` must be reached; by default all.
    tolerance : float, default 0.001
        The numerical error allowed in a classification index.

    Returns
    -------
    Composite

    Examples
    --------
    >>> test = sg.example_test()
    >>> halves = [sg.accuracy(test.select(range(k, 24, 2)), estimators="eap") for k in (0, 1)]
    >>> total = sg.composite(halves, weights=[0.5, 0.5], correlations=0.8, cuts=[0])
    >>> bool(total.reliability["parallel_forms"][0] > halves[0].reliability["parallel_forms"][0])
    True
    """
    subtests = _name_results(results)
    names = list(subtests)
    reported_scores = _select_scores(subtests, estimator)
    weight_values = parse_weights(weights, names)
    part_rule = parse_part_rule(part_cuts, min_passed, names)
    reporting = _build_reporting_scale(intercept, step, limits)
    cut_values = _parse_cuts(cuts, reporting)
    if not 0 < tolerance < 1:
        raise InputError(f"`tolerance` must be in (0, 1); got {tolerance}.")
    if correlations is None and responses is None and len(names) > 1:
        raise InputError(
            "Pass `correlations` between the abilities, or `responses` to estimate them."
        )
    matrix = np.eye(1) if correlations is None else parse_correlations(correlations, names)

    notes, response_tables = _describe_assumptions(subtests), {}
    if responses is not None:
        specifications = {name: result.setting for name, result in subtests.items()}
        analysis = analyze_responses(specifications, responses, weight_values, correlations is None)
        matrix = matrix if analysis.correlations is None else analysis.correlations
        notes, response_tables = notes + analysis.notes, analysis.tables

    scores, errors = [], []
    for (name, result), score in zip(subtests.items(), reported_scores, strict=True):
        scores.append(
            build_subtest_score(name, result.setting, score, result._refinement_levels[score])
        )
        errors.append(result.reliability.set_index("estimator")["numerical_error"][score.name])
    total = CompositeScore(scores, weight_values, matrix, reporting)
    tables = build_composite_tables(total, cut_values, part_rule, tolerance, np.nan_to_num(errors))
    for table in tables["classification"], tables["conjunctive"]:
        if len(table) and (error := table["numerical_error"].max()) > tolerance:
            notes.append(
                f"The numerical error of a classification, {error:.2g}, exceeds the tolerance."
            )
    return Composite(tables | response_tables, notes)


def _name_results(results: object) -> dict[str, Accuracy]:
    if isinstance(results, Mapping):
        subtests = {str(name): result for name, result in results.items()}
    else:
        entries = list(results) if isinstance(results, Iterable) else [results]
        subtests = dict(zip(build_default_names(len(entries)), entries, strict=True))
    if not 0 < len(subtests) <= MAX_SUBTEST_COUNT:
        raise InputError(
            f"`results` must hold 1 to {MAX_SUBTEST_COUNT} subtests; got {len(subtests)}."
        )
    for name, result in subtests.items():
        if not isinstance(result, Accuracy):
            raise InputError(
                f"`results` must hold results of accuracy(); {name} is a {type(result).__name__}."
            )
        if "setting" not in vars(result):
            raise InputError(
                f"`results` has {name} from a directory, which holds its tables but not its score "
                "distributions. Pass the result of accuracy() itself."
            )
    return subtests


def _select_scores(
    subtests: dict[str, Accuracy], estimator: object
) -> list[ReportedScoreSpecification]:
    is_shared = isinstance(estimator, str) or not isinstance(estimator, Iterable)
    requested = [estimator] * len(subtests) if is_shared else estimator
    score_names = [
        str(getattr(entry, "name", entry))
        for entry in align_with_subtests("estimator", requested, list(subtests))
    ]
    scores = []
    for (name, result), score_name in zip(subtests.items(), score_names, strict=True):
        by_name = {x.name: x for x in result._refinement_levels if not x.restricted_bounds}
        if score_name not in by_name:
            raise InputError(
                f"`estimator` is '{score_name}' for {name}, whose result has only "
                f"{format_list(by_name, 20)}. Choose one of those, or add it to the "
                "estimators of that accuracy analysis."
            )
        scores.append(by_name[score_name])
    return scores


def _build_reporting_scale(
    intercept: float, step: float, limits: tuple[float, float]
) -> LinearScale:
    if not math.isfinite(intercept):
        raise InputError(f"`intercept` must be finite; got {intercept}.")
    if not 0 <= step < math.inf:
        raise InputError(f"`step` must be 0 or more; got {step}.")
    if np.shape(limits) != (2,) or not limits[0] < limits[1]:
        raise InputError(f"`limits` must be two numbers, the lower first; got {limits}.")
    return LinearScale(1.0, intercept, limits[0], limits[1], step)


def _parse_cuts(cuts: Iterable[float], reporting: LinearScale) -> np.ndarray:
    values = np.array(parse_cut_values("cuts", cuts))
    validate_cut_count(len(values))
    if ((values <= reporting.lowest) | (values > reporting.highest)).any():
        raise InputError(
            f"`cuts` must be in ({reporting.lowest:g}, {reporting.highest:g}], the total's "
            f"`limits`; got {values.tolist()}."
        )
    return values


def _describe_assumptions(subtests: dict[str, Accuracy]) -> list[str]:
    notes = []
    specifications = [result.setting for result in subtests.values()]
    if not all(isinstance(each.population, Normal) for each in specifications):
        notes.append("A population is not normal, so the correlations are those of normal scores.")
    items = [
        item
        for each in specifications
        for item in zip(each.test.names, each.test.slopes, each.test.intercepts[:, 0], strict=True)
    ]
    if shared_count := len(items) - len(set(items)):
        notes.append(
            f"{shared_count} items recur in another subtest. Each occurrence counts as a separate "
            "administration with independent errors, which is wrong if one response counts twice."
        )
    return notes


def prmse(responses: pd.DataFrame, subtests: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Test whether each summed subscore adds value over the total (Haberman, 2008).

    Parameters
    ----------
    responses : DataFrame
        Item scores. Only examinees who answered every item are used.
    subtests : mapping
        The item columns of each subtest. Reliabilities are coefficient alpha.

    Returns
    -------
    DataFrame
        The proportional reduction in mean squared error when the true subscore is predicted from
        the subscore, the total, and both; `adds_value` if the first exceeds the second.

    Examples
    --------
    >>> responses = sg.simulate(sg.example_test(), 500, rng=1)
    >>> subtests = {"odd": responses.columns[::2], "even": responses.columns[1::2]}
    >>> sg.prmse(responses, subtests)["adds_value"].tolist()
    [False, False]
    """
    items = {str(name): [str(item) for item in columns] for name, columns in subtests.items()}
    all_items = pd.Index([item for columns in items.values() for item in columns])
    if len(items) < 2 or min(map(len, items.values())) < 2:
        raise InputError(f"`subtests` needs 2 or more subtests of 2 or more items; got {items}.")
    if all_items.has_duplicates:
        duplicates = format_list(all_items[all_items.duplicated()])
        raise InputError(f"`subtests` must not share items; got {duplicates} more than once.")
    table = pd.DataFrame(responses).rename(columns=str)
    item_scores = {
        name: encode_responses(table, columns, np.full(len(columns), MAX_CATEGORY_COUNT))
        for name, columns in items.items()
    }
    return build_observed_prmse_table(item_scores, np.ones(len(items)))
