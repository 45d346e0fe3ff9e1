"""Which test design applies: the one given, or the one that the data show."""

from __future__ import annotations

import numpy as np

from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.designs.base import TestDesign
from scoregauge.designs.booklets import Booklets, ItemSets
from scoregauge.designs.fixed_form import FixedForm
from scoregauge.designs.item_sets import ObservedPatterns
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.examinees import score_codes
from scoregauge.estimators.registry import EAP
from scoregauge.model.distinct_rows import find_item_sets
from scoregauge.model.memberships import LABEL_SEPARATOR, list_membership_columns
from scoregauge.model.test import Test

DESIGN_NAMES = {"fixed_form": FixedForm, "booklets": Booklets}
MAX_OMITTED_SHARE = 0.03
"""Up to this share of blank responses counts as omissions on one form, and not as a design."""
MIN_DEPENDENCE_Z = 4.0
MIN_DEPENDENCE_CORRELATION = 0.2
MAX_RANDOM_LOCATION_SD = 0.35
"""In population SDs. Item sets that differ more in mean difficulty were probably targeted."""


def parse_design(design: TestDesign | str | None) -> TestDesign | None:
    if isinstance(design, str) and design in DESIGN_NAMES:
        return DESIGN_NAMES[design]()
    if design is None or isinstance(design, TestDesign):
        return design
    raise InputError(
        f"`design`: {format_unknown_value_message('design', design, DESIGN_NAMES)} In Python, it "
        "may also be a Multistage or an Adaptive instance."
    )


def validate_single_form(test: Test) -> None:
    """Refuse a bank whose item table assigns its items to several forms."""
    for column in list_membership_columns(test.extra):
        cells = test.get_column(column).dropna().astype(str).str.strip()
        memberships = [cell.split(LABEL_SEPARATOR) for cell in cells.unique() if cell]
        if memberships and not set.intersection(*map(set, memberships)):
            labels = list(dict.fromkeys(label for each in memberships for label in each))
            raise InputError(
                f"The item table's column '{column}' has several values ({format_list(labels)}), "
                f"so examinees may not take every item. Select one with `where` ({column}="
                f"{labels[0]}), give a multistage test's `routing`, or state the `design`: "
                "booklets, or fixed_form for one form of all items."
            )


def count_item_sets(codes: IntArray, case_weights: FloatArray) -> tuple[BoolArray, FloatArray]:
    """Return the distinct sets of answered items in order of appearance, and their frequencies."""
    first_rows, set_indices = find_item_sets(codes)
    return codes[first_rows] >= 0, np.bincount(set_indices, case_weights).astype(float)


def select_design(
    context: ScoringContext,
    design: TestDesign | None,
    codes: IntArray | None,
    case_weights: FloatArray | None,
    calibrated_sets: tuple[BoolArray, FloatArray] | None,
) -> tuple[TestDesign, list[str]]:
    """Return the design and notes on it. The item sets of `codes` outrank `calibrated_sets`."""
    asks_for_booklets = isinstance(design, Booklets) and design.booklets is None
    if design is not None and not asks_for_booklets:
        return design, []
    item_sets = calibrated_sets
    if codes is not None:
        weights = np.ones(len(codes)) if case_weights is None else case_weights
        is_counted = (codes.max(axis=1, initial=-1) >= 0) & (weights > 0)
        codes, case_weights = codes[is_counted], weights[is_counted]
        item_sets = count_item_sets(codes, case_weights) if len(codes) else None
    if item_sets is None:
        if design is None:
            validate_single_form(context.test)
        return design or FixedForm(), []

    is_answered = item_sets[0].any(axis=1)
    masks, frequencies = item_sets[0][is_answered], item_sets[1][is_answered]
    omitted_share = 1 - np.average(masks.mean(axis=1), weights=frequencies)
    if design is None and omitted_share <= MAX_OMITTED_SHARE:
        note = (
            f"{omitted_share:.2%} of the responses are blank. The results are for the complete "
            "form; the design 'booklets' gives those for the items that were answered."
        )
        return FixedForm(), [note] if not masks.all() else []
    booklets = ItemSets(masks, frequencies)
    note = f"Examinees took {len(masks):,} different item sets. The results are for what they took"
    if codes is None:
        if design is None:
            _validate_random_assignment(context, booklets)
    elif case_weights is not None and _depends_on_ability(context, codes):
        note += ", which depended on their ability; the observed patterns stand for the design."
        return ObservedPatterns(codes, case_weights), [note]
    return booklets, [f"{note}, with the sets assigned at random."]


def _compute_set_locations(context: ScoringContext, item_sets: BoolArray) -> FloatArray:
    """Return each set's mean item location, which is where an item's information is centred."""
    theta = np.linspace(*context.bounds, 41)
    information = context.test.compute_item_information(theta) + 1e-300
    locations = information @ theta / information.sum(axis=1)
    return np.einsum("si,i->s", item_sets, locations) / item_sets.sum(axis=1)


def _depends_on_ability(context: ScoringContext, codes: IntArray) -> bool:
    """Return whether abler examinees took harder, easier, more or fewer items."""
    codes = codes[:: 1 + len(codes) // 20_000]
    estimates, is_answered = score_codes(context, codes, [EAP])["eap"], codes >= 0
    threshold = max(MIN_DEPENDENCE_CORRELATION, MIN_DEPENDENCE_Z / np.sqrt(len(codes)))
    return any(
        np.ptp(values) > 1e-9
        and np.ptp(estimates) > 0
        and abs(np.corrcoef(values, estimates)[0, 1]) > threshold
        for values in (_compute_set_locations(context, is_answered), is_answered.sum(axis=1))
    )


def _validate_random_assignment(context: ScoringContext, booklets: ItemSets) -> None:
    """Refuse a calibration's item sets if they look like those of an adaptive test."""
    locations = _compute_set_locations(context, booklets.item_sets)
    item_locations = _compute_set_locations(context, np.eye(len(context.test), dtype=bool))
    variance = booklets.shares @ (locations - booklets.shares @ locations) ** 2
    chance_variance = item_locations.var() * (
        booklets.shares @ (1 / booklets.item_sets.sum(axis=1))
    )
    if variance > max((MAX_RANDOM_LOCATION_SD * context.prior.sd) ** 2, 2 * chance_variance):
        raise InputError(
            "The calibration's examinees took item sets of very different difficulty, which may "
            "have depended on their ability. Give their `responses`, or state the `design` "
            "(booklets, if the sets were assigned at random)."
        )
