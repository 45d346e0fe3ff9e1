"""What follows from a link's constants: anchor drift, the rescaled items, tables and notes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoregauge.core.errors import format_list
from scoregauge.core.frames import build_frame, repeat_labels
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.equating.linking.anchors import AnchorPair
from scoregauge.equating.linking.drift import compute_rmsd, find_outlying_anchors
from scoregauge.equating.linking.forms import LinkedForms
from scoregauge.equating.linking.methods import (
    METHODS,
    ConstantsByMethod,
    estimate_constants,
    validate_solution,
)
from scoregauge.model.test import Test


class Drift(NamedTuple):
    """Statistics by anchor, and the `constants` without the flagged anchors."""

    rmsd: FloatArray
    mean_difference: FloatArray
    is_flagged: BoolArray
    constants: ConstantsByMethod


@dataclass(frozen=True, eq=False)
class LinkAnalysis:
    """`constants` are from all anchors. The rest is computed on first use, since a simulation
    study reads only those.
    """

    source: Test
    target: Test
    pair: AnchorPair
    constants: ConstantsByMethod
    method: str
    symmetric: bool
    drop_drifting: bool
    drift_threshold: float
    input_notes: list[str]

    def _estimate_without(self, is_omitted: BoolArray) -> ConstantsByMethod:
        if not is_omitted.any():
            return self.constants
        return estimate_constants(self.pair.select(~is_omitted), symmetric=self.symmetric)

    @cached_property
    def drift(self) -> Drift:
        # A moment method is itself distorted by one drifted anchor, so drift is judged by curves.
        reference = "haebara" if np.isfinite(self.constants["haebara"].slope) else self.method
        is_outlying = find_outlying_anchors(self.pair, self.constants[reference])
        constants = self._estimate_without(is_outlying)
        rmsd, mean_difference = compute_rmsd(self.pair, constants[reference])
        is_flagged = is_outlying & (rmsd >= self.drift_threshold)
        if (is_flagged != is_outlying).any():
            constants = self._estimate_without(is_flagged)
        return Drift(rmsd, mean_difference, is_flagged, constants)

    @property
    def is_used(self) -> BoolArray:
        return ~self.drift.is_flagged if self.drop_drifting else np.ones(len(self.pair), dtype=bool)

    @cached_property
    def forms(self) -> LinkedForms:
        names = np.array(self.pair.source.test.names)[self.is_used].tolist()
        by_method = self.drift.constants if self.drop_drifting else self.constants
        validate_solution(by_method, self.method, names)
        constants = by_method[self.method]
        source = self.source.rescale(constants.slope, constants.intercept)
        return LinkedForms(source, self.target, self.method, self.symmetric, constants, names)

    @cached_property
    def constants_table(self) -> pd.DataFrame:
        return _build_constants_table(self.constants, len(self.pair))

    def build_tables(self) -> dict[str, pd.DataFrame]:
        drift = self.drift
        drift_columns = {
            "item": list(self.pair.source.test.names),
            "rmsd": drift.rmsd,
            "flagged": drift.is_flagged,
            "mean_difference": drift.mean_difference,
            "used": self.is_used,
        }
        stable_count = int((~drift.is_flagged).sum())
        return {
            "constants": self.constants_table,
            "constants_without_drift": _build_constants_table(drift.constants, stable_count),
            "drift": pd.DataFrame(drift_columns, copy=False),
            "items": self.forms.source.table(),
        }

    def build_notes(self) -> list[str]:
        return _describe_link(self.forms, self.pair, self.drift.is_flagged) + self.input_notes


def _build_constants_table(constants: ConstantsByMethod, anchor_count: int) -> pd.DataFrame:
    solutions = [constants[method] for method in METHODS]
    covariances = np.array([solution.covariance for solution in solutions])
    columns = {
        "method": repeat_labels(METHODS),
        "slope": np.array([solution.slope for solution in solutions]),
        "intercept": np.array([solution.intercept for solution in solutions]),
        "slope_se": np.sqrt(covariances[:, 0, 0]),
        "intercept_se": np.sqrt(covariances[:, 1, 1]),
        "covariance": covariances[:, 0, 1],
        "anchors": np.full(len(METHODS), anchor_count),
    }
    return build_frame(columns)


def _describe_link(forms: LinkedForms, pair: AnchorPair, is_flagged: BoolArray) -> list[str]:
    constants, population = forms.constants, forms.target.population
    weighting = "a normal curve around the anchors' difficulties, since no population is known"
    if population:
        weighting = f"the target's population, {population.describe()}"
    notes = [
        f"The items were rescaled by {forms.method} on {len(forms.anchor_names)} anchors: slope "
        f"{constants.slope:.6g}, intercept {constants.intercept:.6g}.",
        f"Curves are weighted by {weighting}.",
    ]
    if is_flagged.any():
        flagged_names = format_list(np.array(pair.source.test.names)[is_flagged])
        is_dropped = len(forms.anchor_names) < len(pair)
        treatment = "dropped" if is_dropped else "still used; `drop_drifting` omits them"
        notes.append(f"Anchors flagged for drift: {flagged_names}. They are {treatment}.")
    if len(pair) < 3:
        notes.append("Drift cannot be tested with fewer than 3 anchors.")
    if pair.fixed_slope:
        notes.append("Both calibrations fix the item slopes, so only the intercept is estimated.")
    if (pair.source.factor is None) != (pair.target.factor is None):
        known_side = "source" if pair.source.factor is None else "target"
        notes.append(f"The standard errors treat the {known_side}'s parameters as known.")
    elif pair.source.factor is None:
        notes.append("There are no standard errors, because neither form has a covariance.")
    return notes
