"""`score` and `score_file`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import scoregauge as sg
from scoregauge.analysis.examinee_scores import (
    ScoreColumns,
    Scorer,
    select_estimators,
    validate_column_names,
)
from scoregauge.api.inputs import ItemsLike, load_items, resolve_lowest_code
from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.core.frames import build_frame
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.core.types import IntArray
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.registry import EstimatorsLike
from scoregauge.model.population import PopulationLike
from scoregauge.model.raw_codes import encode_coded_responses
from scoregauge.model.responses import Responses
from scoregauge.model.test import Test
from scoregauge.scales.metric import resolve_metric
from scoregauge.scales.performance_levels import LevelsLike, as_levels
from scoregauge.scales.scales import ScaleLike, TableScale, as_scale

if TYPE_CHECKING:
    from scoregauge.calibration.result import Calibration
    from scoregauge.io.responses import ResponseFile

_INFORMATION_TYPES = ("expected", "observed")


@dataclass(frozen=True)
class ScoreFileSummary:
    """What `score_file` wrote. `description` states the test, the priors and the bounds."""

    examinee_count: int
    paths: list[Path]
    description: list[str]


class _ScoringJob:
    """The arguments of `score`, resolved once for any number of batches."""

    def __init__(
        self,
        test: ItemsLike,
        *,
        estimators: EstimatorsLike | None = None,
        population: PopulationLike | None = None,
        prior: PopulationLike | None = None,
        bounds: Iterable[float] | None = None,
        information: Literal["expected", "observed"] = "expected",
        groups: ArrayLike | str | None = None,
        group: object | None = None,
        scale: ScaleLike | str | os.PathLike[str] | None = None,
        levels: LevelsLike | None = None,
        lowest_code: int | None = None,
    ) -> None:
        if information not in _INFORMATION_TYPES:
            message = format_unknown_value_message("information", information, _INFORMATION_TYPES)
            raise InputError(message)
        source = load_items(test)
        self.test = source if isinstance(source, Test) else source.validate_convergence().test
        self.lowest_code = resolve_lowest_code(source, lowest_code)
        self.groups = groups
        stored_column = "" if isinstance(source, Test) else source.group_column
        self.group_column = groups if isinstance(groups, str) else stored_column
        self.unscaled_counts: list[int] = []  # a list, because threads append to it
        bounds = tuple(bounds) if isinstance(bounds, Iterable) else bounds
        populations = _resolve_group_populations(source, population, groups, group)
        metrics = {
            label: resolve_metric(self.test, group_population, prior, bounds)
            for label, group_population in populations.items()
        }
        contexts = {
            label: replace(ScoringContext.from_metric(self.test, metric), information=information)
            for label, metric in metrics.items()
        }
        metric = next(iter(metrics.values()))
        selected, notes = select_estimators(estimators, metric, list(contexts.values()))
        for note in notes:
            warnings.warn(note, stacklevel=4)
        self.uses_prior = any(estimator.uses_prior for estimator in selected)
        self.needs_groups = groups is not None or (self.uses_prior and prior is None)
        min_raw_score = self.lowest_code * len(self.test)
        if isinstance(scale, str | os.PathLike):
            scale = sg.read_scale(Path(scale))
        self.scorer = Scorer(
            contexts,
            selected,
            self.lowest_code,
            None if scale is None else as_scale(scale, self.test.max_score, min_raw_score),
            None if levels is None else as_levels(levels),
        )

    def score_batch(self, codes: IntArray, extra_columns: Mapping[Any, Any]) -> ScoreColumns:
        """Return the score columns of `codes`. `extra_columns` may hold the group labels."""
        group_indices = None
        if len(self.scorer.contexts) > 1:
            labels = self._get_group_labels(extra_columns, len(codes))
            if labels is not None:
                group_indices = self.scorer.get_group_indices(labels, codes)
        columns = self.scorer.compute_columns(codes, group_indices)
        validate_column_names(extra_columns, columns)
        if isinstance(self.scorer.scale, TableScale):
            is_incomplete = (codes.min(axis=1) < 0) & (codes.max(axis=1) >= 0)
            self.unscaled_counts.append(int(is_incomplete.sum()))
        return columns

    def _get_group_labels(
        self, extra_columns: Mapping[Any, Any], row_count: int
    ) -> pd.Series | None:
        """Return each row's label, or None after choosing the reference group for all rows."""
        if self.groups is not None and not isinstance(self.groups, str):
            labels = np.asarray(self.groups, dtype=object)
            if labels.shape != (row_count,):
                raise InputError(
                    f"`groups` needs one label for each of {row_count} rows; got {labels.shape}."
                )
            return pd.Series(labels)
        self.group_column = self.group_column or self._find_group_column(extra_columns)
        column_name = self.group_column
        for heading in extra_columns:
            if str(heading).strip().lower() == column_name.strip().lower():
                return pd.Series(np.asarray(extra_columns[heading], dtype=object))
        if self.needs_groups:
            raise InputError(
                f"The calibration has the groups {format_list(self.scorer.contexts)}, each with "
                f"its own prior, but `responses` has no column '{column_name}'. Name the column "
                "of group labels with `groups`. To score all examinees under one prior, pass "
                "`group` with a label, or `population`."
            )
        self.scorer = replace(self.scorer, contexts=dict(list(self.scorer.contexts.items())[:1]))
        return None

    def _find_group_column(self, extra_columns: Mapping[Any, Any]) -> str:
        """Return the only column that holds nothing but group labels, or else "group".

        Numbers are no evidence, because any covariate may be coded 1 and 2.
        """
        labels = {label for label in self.scorer.contexts if not label.isdigit()}
        headings = [
            str(heading)
            for heading, values in extra_columns.items()
            if (texts := set(pd.Series(np.asarray(values)).dropna().astype(str)) - {""})
            and texts <= labels
        ]
        return headings[0] if len(headings) == 1 else "group"

    def warn_of_unscaled_rows(self) -> None:
        if unscaled_count := sum(self.unscaled_counts):
            warnings.warn(
                f"{unscaled_count:,} examinees have no scale score, because a raw-to-scale "
                "table needs a response to every item. Pass `blanks_as_wrong` when reading the "
                "responses, or use a scale on theta.",
                stacklevel=4,
            )

    def describe_settings(self) -> list[str]:
        lines = [f"Test: {self.test.describe()}"]
        for label, context in self.scorer.contexts.items():
            suffix = f" of group {label}" if label else ""
            if self.uses_prior:
                lines.append(f"Prior{suffix}: {context.prior.describe()}")
            lines.append(f"Bounds{suffix}: {context.bounds[0]:.4g} to {context.bounds[1]:.4g}")
        if self.scorer.scale is not None:
            lines.append(f"Scale: {self.scorer.scale.describe()}")
        return [*lines, *self.test.notes]


def _resolve_group_populations(
    source: Test | Calibration,
    population: PopulationLike | None,
    groups: ArrayLike | str | None,
    group: object | None,
) -> dict[str, PopulationLike | None]:
    """Return the population of each group that is scored separately, the reference group first."""
    arguments = {"population": population, "groups": groups, "group": group}
    names = [name for name, value in arguments.items() if value is not None]
    if len(names) > 1:
        raise InputError(f"`{names[0]}` and `{names[1]}` both set the population. Pass only one.")
    is_single_group = isinstance(source, Test) or len(source.moments) == 1
    if (groups is not None and is_single_group) or (group is not None and isinstance(source, Test)):
        raise InputError(
            f"`{names[0]}` selects among the populations of a calibration with groups, but the "
            "items have only one population. Remove it."
        )
    if group is not None and not isinstance(source, Test):
        return {str(group): source.population(group)}
    if isinstance(source, Test) or is_single_group or population is not None:
        return {"": population}
    reference_label = source.moments["group"].iloc[source.get_group_index(None)]
    return {reference_label: source.population(), **source.populations}


@limit_blas_threads()
def score(
    test: ItemsLike,
    responses: Responses | str | os.PathLike[str],
    *,
    estimators: EstimatorsLike | None = None,
    population: PopulationLike | None = None,
    prior: PopulationLike | None = None,
    bounds: Iterable[float] | None = None,
    information: Literal["expected", "observed"] = "expected",
    groups: ArrayLike | str | None = None,
    group: object | None = None,
    scale: ScaleLike | str | os.PathLike[str] | None = None,
    levels: LevelsLike | None = None,
    lowest_code: int | None = None,
) -> pd.DataFrame:
    """Score each examinee by each estimator, with standard errors.

    Parameters
    ----------
    test : Test, Calibration, DataFrame or path
        The items.
    responses : DataFrame, array or path
        One row for each examinee. Named columns match items by name, and an array's by position.
        NaN is an item that was not administered.
    estimators : str or list of str and Estimator, optional
        By default, all that exist for the test. Those that need a prior are left out, with a
        warning, if the items do not identify a population and none is given.
    population, prior : Population or (mean, sd), optional
        The population sets the default prior and bounds, as in `accuracy`.
    bounds : (float, float), optional
        The limits of `mle`, `wle` and `tcc`.
    information : {"expected", "observed"}
        For the standard errors of `mle` and `wle`.
    groups : str or array, optional
        With a calibration of several groups, the column of group labels, or each row's label.
        Each examinee gets their group's prior. By default, the column used in calibration.
    group : optional
        Score all examinees under the population of this one group of the calibration.
    scale : LinearScale, PiecewiseLinearScale, table or path, optional
        The reported scale: a function of theta, or a raw-to-scale table.
    levels : PerformanceLevels or mapping, optional
        Each level's name and lowest scale score.
    lowest_code : int, optional
        The code of each item's lowest category: by default the calibration's, or 0. The column
        `sum` and a raw-to-scale table are in these codes.

    Returns
    -------
    DataFrame
        The index and non-item columns of `responses`, then `eap`, `eap_se` and so on. A scale on
        theta adds `scale_eap`, `scale_eap_se` and `level_eap` for each theta estimator. A
        raw-to-scale table adds `scale`, `scale_se` and `level`. A row of blanks has blank results.

    Examples
    --------
    >>> test = sg.Test.from_parameters("2pl", a=1.5, b=[-1, 0, 1], D=1)
    >>> scale, levels = sg.LinearScale(50, 500), {"Fail": None, "Pass": 500}
    >>> scores = sg.score(test, [[1, 1, 0]], estimators="eap", scale=scale, levels=levels)
    >>> scores[["scale_eap", "level_eap"]].values.tolist()
    [[518.0, 'Pass']]
    """
    job = _ScoringJob(
        test,
        estimators=estimators,
        population=population,
        prior=prior,
        bounds=bounds,
        information=information,
        groups=groups,
        group=group,
        scale=scale,
        levels=levels,
        lowest_code=lowest_code,
    )
    if isinstance(responses, str | os.PathLike):
        encoded, extra_columns = _open_responses(responses, job, {}).read_all()
        codes = encoded.codes
    else:
        extra_columns = _select_extra_columns(responses, job.test)
        codes = encode_coded_responses(responses, job.test, job.lowest_code)
    columns = job.score_batch(codes, {} if extra_columns is None else dict(extra_columns.items()))
    job.warn_of_unscaled_rows()
    scores = build_frame(columns)
    if isinstance(responses, pd.DataFrame):
        scores.index = responses.index
    if extra_columns is None or not extra_columns.shape[1]:
        return scores
    return pd.concat([extra_columns, scores], axis=1)


def _select_extra_columns(responses: Responses, test: Test) -> pd.DataFrame | None:
    if not isinstance(responses, pd.DataFrame) or isinstance(responses.columns, pd.RangeIndex):
        return None
    item_names = set(test.names)
    is_extra = [str(label).strip() not in item_names for label in responses.columns]
    return responses.loc[:, is_extra] if any(is_extra) else None


def _open_responses(
    path: str | os.PathLike[str], job: _ScoringJob, read_options: Mapping[str, Any]
) -> ResponseFile:
    from scoregauge.io.responses import ResponseFile, ResponseOptions

    options = ResponseOptions(**{"lowest_code": job.lowest_code or None, **read_options})
    return ResponseFile(Path(path), job.test, options)


@limit_blas_threads()
def score_file(
    test: ItemsLike,
    responses: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    read_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> ScoreFileSummary:
    """Score a response file of any length in bounded memory, and write CSV and Parquet files.

    Parameters
    ----------
    test : Test, Calibration, DataFrame or path
        The items.
    responses : path
        A file that `read_responses` reads.
    out : path
        A .csv or .parquet file. The other format is written beside it.
    read_options : mapping, optional
        Keywords of `read_responses`, such as `missing` and `key`.
    **options
        Keywords of `score`. `groups` must be a column name.

    Returns
    -------
    ScoreFileSummary
        With the attributes `examinee_count`, `paths` and `description`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> test = sg.example_test()
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "responses.csv")
    ...     sg.simulate(test, 100, rng=1).to_csv(path, index=False)
    ...     sg.score_file(test, path, path.with_name("scores.csv")).examinee_count
    100
    """
    from scoregauge.io.scores import get_table_paths, write_scores

    read_options = dict(read_options or {})
    if options.get("lowest_code") is None:
        options["lowest_code"] = read_options.get("lowest_code")
    if not isinstance(options.get("groups"), str | None):
        raise InputError("`groups` must be the name of a column of the response file.")
    paths = get_table_paths(Path(out))
    job = _ScoringJob(test, **options)
    read_options["lowest_code"] = job.lowest_code or options["lowest_code"]
    response_file = _open_responses(responses, job, read_options)
    inputs = [Path(path) for path in (test, responses) if isinstance(path, str | os.PathLike)]
    examinee_count = write_scores(response_file, job.score_batch, paths, inputs)
    job.warn_of_unscaled_rows()
    return ScoreFileSummary(examinee_count, paths, job.describe_settings())
