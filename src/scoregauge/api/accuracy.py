"""`accuracy`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

import scoregauge as sg
from scoregauge.analysis.arguments import analyze_accuracy
from scoregauge.api.accuracy_fit import add_fit_flags
from scoregauge.api.accuracy_result import Accuracy
from scoregauge.api.inputs import ItemsLike, load_items, load_responses, resolve_lowest_code
from scoregauge.api.result import convert_result
from scoregauge.core.errors import InputError
from scoregauge.designs.base import TestDesign
from scoregauge.estimators.registry import EstimatorsLike
from scoregauge.model.population import PopulationLike
from scoregauge.model.responses import Responses
from scoregauge.model.test import Test
from scoregauge.scales.performance_levels import LevelsLike
from scoregauge.scales.scales import ScaleLike

__all__ = ["Accuracy", "accuracy"]


def accuracy(
    test: ItemsLike,
    *,
    estimators: EstimatorsLike | None = None,
    design: TestDesign | str | None = None,
    population: PopulationLike | None = None,
    prior: PopulationLike | None = None,
    bounds: Iterable[float] | None = None,
    cuts: Iterable[float] = (),
    score_cuts: Iterable[float] = (),
    scale: ScaleLike | str | PathLike[str] | None = None,
    scale_cuts: Iterable[float] = (),
    weights: str | ArrayLike | None = None,
    responses: Responses | str | PathLike[str] | None = None,
    population_shape: str = "normal",
    subgroups: Mapping[str, PopulationLike] | None = None,
    subscores: str | None = None,
    true_items: ItemsLike | None = None,
    group: str | None = None,
    theta: ArrayLike | None = None,
    tolerance: float = 0.001,
    levels: LevelsLike | None = None,
    lowest_code: int | None = None,
    case_weights: ArrayLike | str | None = None,
) -> Accuracy:
    """Compute the reliability, bias, CSEM and classification accuracy of examinees' scores.

    Parameters
    ----------
    test : Test, Calibration, DataFrame or path
        The items. A calibration adds confidence intervals.
    estimators : str or list of str or Estimator, optional
        By default, every built-in estimator that the test has.
    design : TestDesign, "fixed_form" or "booklets", optional
        Who takes which items. By default a fixed form, or the item sets that `responses` or the
        calibration show.
    population, prior : distribution or (mean, sd), optional
        Without `population`, it is estimated from `responses`, or comes with the items, or is
        N(0, 1) if the items are on that metric. The prior defaults to the population.
    bounds : (float, float), optional
        For `mle`, `wle` and `tcc`. By default, the population's mean ± 5 SD.
    cuts, score_cuts, scale_cuts : list of float
        Cut scores on theta, on the summed score and on the reported `scale`.
    scale : LinearScale, PiecewiseLinearScale, table or path, optional
        The reported scale: a function of theta, or a value for each summed score.
    weights : str or array, optional
        Item weights, or their column in the item table. Adds the score `weighted_sum`.
    responses : DataFrame, array or path, optional
        They give coefficient alpha, the item sets, and the population unless that is given.
    population_shape : {"normal", "histogram"}
        The form of the population that is estimated from `responses`.
    subgroups : mapping of name to distribution, optional
        Other populations, under the same prior, bounds and cuts.
    subscores : str, optional
        The item table's column that assigns items to subscores.
    true_items : Test, DataFrame or path, optional
        The parameters under which examinees respond, if they are not those of `test`.
    group : str, optional
        A calibration's group, whose items and population are used. By default, the reference.
    theta : array, optional
        Where conditional indices are reported. By default, the mean ± 4 SD in steps of 0.1 SD.
    tolerance : float
        The numerical error that is allowed in a reliability.
    levels : mapping, optional
        The lowest scale score of each named performance level, in place of other cuts.
    lowest_code : int, optional
        The code of each item's lowest category; by default a calibration's, or 0. Raw scores,
        `score_cuts`, a raw-to-scale table and `responses` are in these codes.
    case_weights : str or array, optional
        Frequencies or sampling weights of `responses`, or their column.

    Returns
    -------
    Accuracy

    Examples
    --------
    >>> import scoregauge as sg
    >>> result = sg.accuracy(sg.example_test(), estimators="sum,eap", cuts=[0.5])
    >>> result.classification["estimator"].tolist()
    ['sum', 'eap']
    """
    true_test = None if true_items is None else load_items(true_items, "true_items")
    items = load_items(test)
    lowest_code = resolve_lowest_code(items, lowest_code)
    encoded_responses, weight_values = None, None
    if responses is not None:
        form = items if isinstance(items, Test) else items.form(group)
        encoded_responses, weight_values = load_responses(
            responses, form, lowest_code, case_weights
        )
    elif case_weights is not None or population_shape != "normal":
        raise InputError(
            "`case_weights` and `population_shape` have no effect without `responses`."
        )
    result = analyze_accuracy(
        items,
        estimators=estimators,
        design=design,
        population=population,
        prior=prior,
        bounds=bounds,
        cuts=cuts,
        score_cuts=score_cuts,
        scale=sg.read_scale(Path(scale)) if isinstance(scale, str | PathLike) else scale,
        scale_cuts=scale_cuts,
        weights=weights,
        responses=encoded_responses,
        population_shape=population_shape,
        subgroups=subgroups,
        subscores=subscores,
        true_items=true_test if isinstance(true_test, Test | None) else true_test.test,
        group=group,
        theta=theta,
        tolerance=tolerance,
        levels=levels,
        lowest_code=lowest_code,
        case_weights=weight_values,
    )
    if encoded_responses is not None:
        add_fit_flags(result, result.setting.true_test, encoded_responses, weight_values)
    return convert_result(Accuracy, result)
