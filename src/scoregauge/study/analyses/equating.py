"""A `link`: the equating errors of two forms that are calibrated together."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scoregauge.calibration.result import Calibration
from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import IntArray
from scoregauge.equating.equate import equate_groups
from scoregauge.equating.errors import compute_mean_difficulty, compute_summed_score_modes
from scoregauge.model.population import Normal, Population, as_population
from scoregauge.model.responses import MISSING_CODE
from scoregauge.study.analyses.base import (
    CALIBRATION_FACTORS,
    SECONDS_PER_RESPONSE,
    Row,
    StudyAnalysis,
)
from scoregauge.study.analyses.calibration import (
    compute_scale_constants,
    count_failures,
    fit_sample,
    share_calibration,
    simulate_group,
)
from scoregauge.study.replication import Replication
from scoregauge.study.settings import ConditionSettings

_FORM_LABELS = ("first_form", "second_form")
_ERROR_COLUMNS = ("index", "difference", "se", "equating_error")


class _Group(NamedTuple):
    items: IntArray
    population: Population
    size: int


class EquatingAnalysis(StudyAnalysis):
    """Each analytic equating error, and the estimate less the truth on the generating scale."""

    name = "equating"
    options = CALIBRATION_FACTORS | {
        *("link", "anchor", "linking_size", "second_population", "cuts", "curves", "tolerance")
    }
    main_indices = ("equating_error",)

    def estimate_seconds(self, settings: ConditionSettings, item_count: int) -> float:
        return 0.02 + 2 * item_count * (settings.calibration_size or 0) * SECONDS_PER_RESPONSE

    def validate_condition(self, replication: Replication) -> None:
        settings = replication.settings
        if settings.link == "none":
            raise InputError("an equating analysis needs a link.")
        has_linking_group = settings.link == "common_examinees"
        required = ["test_length", "anchor", "calibration_size"] + [
            "linking_size"
        ] * has_linking_group
        if missing_names := [name for name in required if getattr(settings, name) is None]:
            raise InputError(f"a {settings.link} link needs {format_list(missing_names)}.")
        min_anchor = 2 if has_linking_group else 1  # a linking test takes half from each form
        if not min_anchor <= (settings.anchor or 0) <= (settings.test_length or 0):
            raise InputError(
                f"anchor must be from {min_anchor} to the test_length, {settings.test_length}; got "
                f"{settings.anchor}."
            )
        if len(settings.cuts or ()) > 1:
            raise InputError(f"a link takes one cut at a time; got {settings.cuts}.")
        super().validate_condition(replication)

    def run(self, replication: Replication) -> Iterator[Row]:
        groups, settings = _list_groups(replication), replication.settings
        with count_failures():
            calibration, sums = share_calibration(
                replication, lambda: _calibrate_groups(replication, groups)
            )
            slope, intercept = compute_scale_constants(calibration, replication)
            cut = settings.cuts[0] if settings.cuts else replication.population.mean
            result = equate_groups(
                calibration, source=0, target=1, cut=(cut - intercept) / slope, conversions=False
            )
        cut_scores = result.cuts["score"].tolist()
        first, second = (
            _compute_true_values(replication, group, score)
            for group, score in zip(groups, cut_scores, strict=False)
        )
        for row in zip(*(result.errors[name].tolist() for name in _ERROR_COLUMNS), strict=True):
            name, difference, se, equating_error = row
            yield Row(name, "equating_error", equating_error)
            if name in first:
                yield Row(name, "se", slope * se)
                yield Row(name, "deviation", slope * difference - first[name] + second[name])
        for group, label in enumerate(_FORM_LABELS):
            yield Row(label, "cut_score", cut_scores[group])
            if settings.curves:
                form = calibration.form(group)
                modes = compute_summed_score_modes(form, calibration.population(group))
                columns = {
                    "theta": intercept + slope * modes.value,
                    "theta_se": slope * modes.se,
                    "frequency": np.bincount(sums[group], minlength=form.max_score + 1),
                }
                for index, values in columns.items():
                    yield from (Row(label, index, value, at) for at, value in enumerate(values))


def _list_groups(replication: Replication) -> list[_Group]:
    """Return the groups. The first form starts the list of items, and the second ends it."""
    settings, population = replication.settings, replication.population
    length, anchor = settings.test_length or 0, settings.anchor or 0
    size, item_count = settings.calibration_size or 0, len(replication.form)
    second = settings.second_population
    second_population = population if second is None else as_population(second)
    groups = [
        _Group(np.arange(length), population, size),
        _Group(np.arange(item_count - length, item_count), second_population, size),
    ]
    if settings.link == "common_examinees":
        items = length - anchor // 2 + np.arange(anchor)
        groups.append(_Group(items, population, settings.linking_size or 0))
    return groups


def _calibrate_groups(
    replication: Replication, groups: list[_Group]
) -> tuple[Calibration, list[IntArray]]:
    """Return the concurrent calibration of simulated groups, and their summed scores."""
    test, rng = replication.test, replication.create_rng("sample")
    labels = np.repeat(np.arange(len(groups)), [group.size for group in groups])
    codes, sums = np.full((len(labels), len(test)), MISSING_CODE, dtype=np.int8), []
    for label, (items, population, size) in enumerate(groups):
        responses = simulate_group(test.select(items), population, size, rng)
        start = labels.searchsorted(label)
        codes[start : start + size, items[0] : items[-1] + 1] = responses
        sums.append(responses.sum(axis=1))
    return fit_sample(replication, codes, labels), sums


def _compute_true_values(replication: Replication, group: _Group, score: int) -> dict[str, float]:
    form, population = replication.test.select(group.items), group.population
    modes = compute_summed_score_modes(form, Normal(population.mean, population.sd))
    return {
        "mean_difficulty": compute_mean_difficulty(form),
        "group_means": population.mean,
        "cut_scores_linking": modes.value[score],
    }
