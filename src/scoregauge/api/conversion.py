"""`conversion` and `alpha`: statistics of the summed score."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import scoregauge as sg
from scoregauge.analysis.examinee_scores import convert_to_scale, select_estimators, validate_levels
from scoregauge.api.inputs import (
    ItemsLike,
    load_form,
    load_items,
    load_responses,
    resolve_lowest_code,
)
from scoregauge.core.errors import InputError, format_list
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.conversion import build_conversion_table
from scoregauge.estimators.registry import SUM, EstimatorsLike
from scoregauge.indices.reliability import compute_alpha
from scoregauge.model.population import PopulationLike
from scoregauge.model.responses import Responses
from scoregauge.scales.metric import resolve_metric
from scoregauge.scales.performance_levels import LevelsLike, as_levels
from scoregauge.scales.scales import ScaleLike, TableScale, as_scale
from scoregauge.score_tables.summed import SummedScoreTable


def conversion(
    test: ItemsLike,
    *,
    estimators: EstimatorsLike | None = ("sum_eap",),
    population: PopulationLike | None = None,
    prior: PopulationLike | None = None,
    bounds: Iterable[float] | None = None,
    group: object | None = None,
    scale: ScaleLike | str | os.PathLike[str] | None = None,
    levels: LevelsLike | None = None,
    lowest_code: int | None = None,
) -> pd.DataFrame:
    """Tabulate theta and its standard error for each summed score.

    Parameters
    ----------
    test : Test, Calibration, DataFrame or path
        The items.
    estimators : str or list of str and Estimator
        Of `sum_eap`, `sum_map` and `tcc`; None selects all three. Where the sum is sufficient, as
        under the Rasch model, any theta estimator.
    population, prior, bounds, scale, levels, lowest_code : optional
        As in `score`.
    group : optional
        The group of a calibration whose items and population are used; by default the reference.

    Returns
    -------
    DataFrame
        `score`, `estimator`, `theta`, `se` and `probability`, which is the proportion of the
        population with that score and NaN if the population is unknown. With a scale, also
        `scale`, `scale_se` and any `level`.

    Examples
    --------
    >>> test = sg.Test.from_parameters("rasch", b=[-1, 0, 1], D=1)
    >>> sg.conversion(test, estimators="wle")["theta"].round(2).tolist()[2:]
    [0.64, 2.29]
    """
    source = load_items(test)
    form = load_form(source, group)
    min_raw_score = resolve_lowest_code(source, lowest_code) * len(form)
    metric = resolve_metric(form, population, prior, bounds)
    context = ScoringContext.from_metric(form, metric).integrate_testlets()
    requested = "tcc,sum_eap,sum_map" if estimators is None else estimators
    selected, notes = select_estimators(requested, metric, [context])
    is_sufficient = form.sum_is_sufficient and not form.specific_slopes.any()
    if invalid_names := [
        estimator.name
        for estimator in selected
        if not (estimator.is_on_theta and (estimator.statistic == "sum" or is_sufficient))
    ]:
        raise InputError(
            "`estimators` must map the summed score to theta, as sum_eap, sum_map and tcc do; "
            f"got {format_list(invalid_names)}."
        )
    for note in notes:
        warnings.warn(note, stacklevel=2)

    score_table = SummedScoreTable(context.test)
    probabilities = np.full(len(score_table.scores), np.nan)
    if metric.population is not None:
        population_context = context if prior is None else replace(context, prior=metric.population)
        nodes, log_weights = population_context.quadrature
        probabilities = score_table.compute_probabilities(nodes) @ np.exp(log_weights)
    table = build_conversion_table(context, score_table, selected, probabilities)
    if min_raw_score:
        table["score"] += min_raw_score

    if isinstance(scale, str | os.PathLike):
        scale = sg.read_scale(Path(scale))
    reported_scale = None if scale is None else as_scale(scale, form.max_score, min_raw_score)
    if reported_scale is not None:
        if isinstance(reported_scale, TableScale):
            values, errors = np.tile(SUM.estimate(score_table, context), len(selected))
        else:
            values, errors = table["theta"].to_numpy(), table["se"].to_numpy()
        table["scale"], table["scale_se"] = convert_to_scale(reported_scale, values, errors)
    if levels is not None:
        performance_levels = as_levels(levels)
        validate_levels(performance_levels, reported_scale)
        table["level"] = performance_levels.classify(table["scale"])
    return table


def alpha(
    test: ItemsLike,
    responses: Responses | str | os.PathLike[str],
    *,
    case_weights: ArrayLike | str | None = None,
    group: object | None = None,
    lowest_code: int | None = None,
) -> float:
    """Compute coefficient alpha of the summed score, among examinees who answered every item.

    Parameters
    ----------
    test, responses, lowest_code
        As in `score`.
    case_weights : str or array, optional
        A column of `responses`, or a weight for each row.
    group : optional
        The group of a calibration whose items are summed. It does not select examinees.

    Returns
    -------
    float

    Examples
    --------
    >>> test = sg.Test.from_parameters("rasch", b=[0, 0], D=1)
    >>> round(sg.alpha(test, [[0, 0], [1, 0], [1, 1]]), 3)
    0.667
    """
    source = load_items(test)
    form, lowest_code = load_form(source, group), resolve_lowest_code(source, lowest_code)
    encoded, weights = load_responses(responses, form, lowest_code, case_weights)
    return compute_alpha(encoded.codes, weights)[0]
