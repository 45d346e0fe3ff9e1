"""`equate` and its result, and the two conversions on their own."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

import pandas as pd

import scoregauge as sg
from scoregauge.api.inputs import ItemsLike, load_form
from scoregauge.api.linking import Linking
from scoregauge.api.result import Plot, Result, convert_result
from scoregauge.calibration.result import Calibration
from scoregauge.core.errors import InputError
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.core.tables import ResultTables
from scoregauge.equating.conversions import build_observed_score_table, build_true_score_table
from scoregauge.equating.equate import EquatingOptions, equate_sides
from scoregauge.equating.forms import FormWithJacobian, Stratum
from scoregauge.equating.sides import (
    ItemNames,
    build_calibration_sides,
    build_known_sides,
    build_linked_sides,
)
from scoregauge.model.population import PopulationLike
from scoregauge.model.raw_codes import parse_lowest_code
from scoregauge.scales.cut_scores import parse_cut_values
from scoregauge.scales.metric import resolve_metric, resolve_population
from scoregauge.scales.performance_levels import LevelsLike
from scoregauge.scales.scales import ScaleLike


class Equating(Result, ResultTables):
    """The result of `equate`.

    Attributes
    ----------
    true_score, observed_score : DataFrame
        The target's equivalent of each source score.
    raw_to_scale : DataFrame
        With a `scale`: the reported score for each source score.
    linking_cost : DataFrame
        The source's raw cuts, and what the link's error costs in pass rate and accuracy.
    errors, cuts : DataFrame
        For a single calibration: the equating errors, and each form's score nearest to `cut`.

    Examples
    --------
    >>> list(sg.equate(source=sg.example_test(), target=sg.example_test()).tables)
    ['linking_cost', 'true_score', 'observed_score']
    """

    command = "equate"
    title = "Equating"
    table_captions: ClassVar = {
        "raw_to_scale": "The source form's raw-to-scale table.",
        "linking_cost": "The source form's raw cuts, and the cost of linking error.",
        "cuts": "The cut on each form.",
        "errors": "Equating error.",
        "true_score": "True-score equating.",
        "observed_score": "Observed-score equating.",
    }
    plots: ClassVar = {
        "conversions": Plot(
            "scoregauge.reporting.equating_figures:plot_conversions",
            "The conversions and their standard errors.",
            table="observed_score",
        )
    }


@limit_blas_threads()
def equate(
    calibration: Calibration | Linking | str | os.PathLike[str] | None = None,
    *,
    source: object = None,
    target: object = None,
    cut: float | None = None,
    source_items: ItemNames = None,
    target_items: ItemNames = None,
    source_weight: float = 1.0,
    conversions: bool = True,
    method: str = "true_score",
    scale: ScaleLike | str | os.PathLike[str] | None = None,
    score_cuts: Iterable[float] = (),
    scale_cuts: Iterable[float] = (),
    levels: LevelsLike | None = None,
    population: PopulationLike | None = None,
    lowest_code: int | None = None,
) -> Equating:
    """Equate a source form to a target form, through to a raw-to-scale table.

    Parameters
    ----------
    calibration : Calibration, Linking or directory, optional
        One calibration of both forms, or the result of `link`.
    source, target : group label, or items
        For a calibration, the groups that took each form. Without `calibration`, two item tables
        that are already on one scale.
    cut : float, optional
        On theta. Without any cut, the target population's mean.
    source_items, target_items : list of str, optional
        A form's items, if they are not all of its group's or table's.
    source_weight : float, default 1
        The source group's proportion of the population for observed-score equating.
    conversions : bool, default True
        False leaves only a calibration's `errors` and `cuts`.
    method : {"true_score", "observed_score"}
        The conversion behind `raw_to_scale` and `linking_cost`.
    scale : scale, table or path, optional
        The target form's reported scale.
    score_cuts, scale_cuts : list of float, optional
        Cuts on the target form's summed score, and on `scale`.
    levels : mapping, optional
        The lowest scale score of each named performance level.
    population : distribution or (mean, sd), optional
        Replaces both groups' populations.
    lowest_code : int, optional
        The code of each item's lowest category; by default a calibration's, or 0.

    Returns
    -------
    Equating

    Examples
    --------
    >>> old = sg.example_test()
    >>> linking = sg.link(old.select(range(6, 24)).rescale(0.9, 0.2), old)
    >>> result = sg.equate(linking, scale=sg.LinearScale(50, 500, 350, 650), scale_cuts=[520])
    >>> result.raw_to_scale["scale"].iloc[[0, -1]].tolist()
    [350.0, 650.0]
    """
    forms = _load_forms(calibration)
    if isinstance(forms, Linking):
        if source is not None or target is not None:
            raise InputError(
                "A link fixes `source` and `target`, so remove them. To use only some of the "
                "items, pass `source_items` and `target_items`."
            )
        sides = build_linked_sides(forms.forms, source_items, target_items, population)
    elif source is None or target is None:
        raise InputError(
            "`source` and `target` are both required: two groups of a calibration or, without "
            "one, two item tables on one scale."
        )
    elif forms is None:
        tests = load_form(source), load_form(target)
        sides = build_known_sides(*tests, source_items, target_items, population)
    else:
        sides = build_calibration_sides(forms, source, target, source_items, target_items)
        sides = sides if population is None else sides.with_population(population)

    default_code = forms.lowest_code if isinstance(forms, Calibration) else 0
    options = EquatingOptions(
        cut=cut,
        source_weight=source_weight,
        conversions=conversions,
        method=method,
        scale=sg.read_scale(Path(scale)) if isinstance(scale, str | os.PathLike) else scale,
        score_cuts=parse_cut_values("score_cuts", score_cuts),
        scale_cuts=parse_cut_values("scale_cuts", scale_cuts),
        levels=levels,
        lowest_code=parse_lowest_code(default_code if lowest_code is None else lowest_code),
    )
    return convert_result(Equating, equate_sides(sides, options))


def _load_forms(forms: object) -> Calibration | Linking | None:
    if isinstance(forms, str | os.PathLike) and Path(forms).is_dir():
        from scoregauge.io.manifest import read_manifest

        is_link = (read_manifest(Path(forms)) or {}).get("command") == Linking.command
        return Linking.load(Path(forms)) if is_link else sg.read_calibration(Path(forms))
    if forms is None or isinstance(forms, Calibration | Linking):
        return forms
    raise InputError(
        f"`calibration` must be a calibration, a link, or the directory of one; got {forms!s:.80}. "
        "For two item tables, run link first."
    )


def true_score_equating(source: ItemsLike, target: ItemsLike) -> pd.DataFrame:
    """Return the target form's true-score equivalent of each source score.

    Parameters
    ----------
    source, target : Test, DataFrame or path
        Two forms on one theta scale.

    Returns
    -------
    DataFrame
        `score`, its `theta`, and its `equivalent`.

    Examples
    --------
    >>> test = sg.example_test()
    >>> round(float(sg.true_score_equating(test, test)["equivalent"][20]), 6)
    20.0
    """
    source_test = load_form(source)
    return build_true_score_table(
        FormWithJacobian(source_test),
        FormWithJacobian(load_form(target)),
        resolve_metric(source_test).reference,
    )


def observed_score_equating(
    source: ItemsLike, target: ItemsLike, population: PopulationLike | None = None
) -> pd.DataFrame:
    """Return the equipercentile equivalents of two forms' model-based score distributions.

    Parameters
    ----------
    source, target : Test, DataFrame or path
        Two forms on one theta scale.
    population : distribution or (mean, sd), optional
        By default, the source's.

    Returns
    -------
    DataFrame
        `score` and its `equivalent`.

    Examples
    --------
    >>> test = sg.example_test()
    >>> round(float(sg.observed_score_equating(test, test, (0, 1))["equivalent"][20]), 6)
    20.0
    """
    source_test = load_form(source)
    return build_observed_score_table(
        FormWithJacobian(source_test),
        FormWithJacobian(load_form(target)),
        [Stratum(resolve_population(source_test, population))],
    )
