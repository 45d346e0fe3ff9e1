"""The two sides of an equating: from one calibration, from a link, or from two item tables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from scoregauge.calibration.result import Calibration
from scoregauge.core.errors import InputError, prefix_errors
from scoregauge.core.types import FloatArray
from scoregauge.equating.forms import FormWithJacobian
from scoregauge.equating.linking.anchors import parse_item_names
from scoregauge.equating.linking.forms import MIN_JACKKNIFE_ANCHOR_COUNT, LinkedForms
from scoregauge.model.population import Normal, Population, PopulationLike
from scoregauge.model.test import Test
from scoregauge.scales.metric import resolve_population

ItemNames = str | Iterable[object] | None
_DIFFERENCE_STEP = 1e-4  # in standard errors


@dataclass(frozen=True)
class EquatingGroup:
    """One form and its examinees. `population_jacobian` has rows for the mean and variance."""

    label: str
    form: FormWithJacobian
    population: Population
    population_jacobian: FloatArray | None = None
    examinee_count: int = 0


@dataclass(frozen=True)
class EquatingSides:
    source: EquatingGroup
    target: EquatingGroup
    notes: list[str]

    def with_population(self, population: PopulationLike) -> EquatingSides:
        """Replace both groups' populations by a known one."""
        source, target = (
            replace(
                group,
                population=resolve_population(group.form.items, population),
                population_jacobian=None,
            )
            for group in (self.source, self.target)
        )
        return EquatingSides(source, target, self.notes)


def _select_items(test: Test, names: ItemNames, parameter: str) -> Test:
    with prefix_errors(f"`{parameter}`"):
        return test if names is None else test.select_by_name(parse_item_names(names))


def build_calibration_sides(
    calibration: Calibration,
    source: object,
    target: object,
    source_items: ItemNames = None,
    target_items: ItemNames = None,
) -> EquatingSides:
    """Return the forms that the groups `source` and `target` of one calibration took."""

    def build_group(group: object, names: ItemNames, parameter: str) -> EquatingGroup:
        test = calibration.form(group)
        if names is not None:
            test = _select_items(calibration.test, names, parameter)
        return EquatingGroup(
            str(group),
            FormWithJacobian(test, calibration.get_item_factor(test)),
            calibration.population(group),
            calibration.get_group_factor(group),
            calibration.moments["examinees"].iloc[calibration.get_group_index(group)],
        )

    groups = (
        build_group(source, source_items, "source_items"),
        build_group(target, target_items, "target_items"),
    )
    if len({(group.label, group.form.items.names) for group in groups}) == 1:
        raise InputError(
            f"`source` and `target` are the same form, that of group {source}. Name two groups, "
            "or, where one group took both forms, pass `source_items` and `target_items`."
        )
    return EquatingSides(*groups, [note for group in groups for note in group.form.items.notes])


def build_known_sides(
    source: Test,
    target: Test,
    source_items: ItemNames,
    target_items: ItemNames,
    population: PopulationLike | None,
) -> EquatingSides:
    """Return two forms whose parameters are known and on one scale."""
    if population is None:
        # Both forms are on one scale, so a population that came with either describes both.
        source = replace(source, population=source.population or target.population)
        target = replace(target, population=target.population or source.population)
    groups = [
        EquatingGroup(
            label,
            FormWithJacobian(_select_items(test, names, f"{label}_items")),
            resolve_population(test, population),
        )
        for label, test, names in (
            ("source", source, source_items),
            ("target", target, target_items),
        )
    ]
    note = "Both forms' parameters are treated as known and on one scale; `link` puts them there."
    return EquatingSides(groups[0], groups[1], [note])


def build_linked_sides(
    forms: LinkedForms,
    source_items: ItemNames,
    target_items: ItemNames,
    population: PopulationLike | None,
) -> EquatingSides:
    """Return two linked forms, in which the source carries the error of the linking constants."""
    sides = build_known_sides(forms.source, forms.target, source_items, target_items, population)
    source, target = sides.source, sides.target
    link_description = f"the {forms.method} link on {len(forms.anchor_names)} anchors"
    factor = forms.compute_error_factor()
    if factor is None:
        note = (
            f"The error of {link_description} is unknown: it needs calibrations with covariances, "
            f"or at least {MIN_JACKKNIFE_ANCHOR_COUNT} anchors."
        )
        return replace(sides, notes=[note])

    def compute_item_changes(slope_change: float, intercept_change: float) -> FloatArray:
        above, below = (
            source.form.items.rescale(1 + step * slope_change, step * intercept_change).parameters
            for step in (_DIFFERENCE_STEP, -_DIFFERENCE_STEP)
        )
        return np.nan_to_num(above - below) / (2 * _DIFFERENCE_STEP)

    jacobian = np.stack([compute_item_changes(*direction) for direction in factor.T], axis=2)
    source = replace(source, form=FormWithJacobian(source.form.items, jacobian))
    if population is None and isinstance(forms.source.population, Normal):
        mean, variance = source.population.mean, source.population.sd**2
        moment_jacobian = np.array([[mean, 1], [2 * variance, 0]]) @ factor
        source = replace(source, population_jacobian=moment_jacobian)
    no_changes = np.zeros((*target.form.items.parameters.shape, factor.shape[1]))
    target = replace(target, form=FormWithJacobian(target.form.items, no_changes))
    origin = "the calibrations' covariances" if forms.has_covariance else "a jackknife over anchors"
    note = f"Standard errors carry the error of {link_description} alone, from {origin}."
    return EquatingSides(source, target, [note])
