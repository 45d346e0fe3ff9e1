"""Changes to a test, written as in "b+2", "a*0.8", "b+N(0,0.3)" or "theta+N(0,2)"."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray
from scoregauge.model.test import Test

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_ITEM_CHANGE = re.compile(
    rf"(?P<parameter>a_specific|[abcu])(?:(?P<sign>[-+*])(?P<amount>{_NUMBER})|\+N\(0,(?P<sd>{_NUMBER})\))"
)
_THETA_ERROR = re.compile(rf"theta\+N\(0,(?P<sd>{_NUMBER})\)(?P<per_response>perresponse)?")
PER_EXAMINEE, PER_RESPONSE = "examinee", "response"


class ParameterManipulation(NamedTuple):
    """`parameter` becomes `factor` * itself + `shift` + normal noise with `sd`.

    For an error in theta, `parameter` is `PER_EXAMINEE` or `PER_RESPONSE`.
    """

    parameter: str
    factor: float = 1.0
    shift: float = 0.0
    sd: float = 0.0

    @property
    def is_theta_error(self) -> bool:
        return self.parameter in (PER_EXAMINEE, PER_RESPONSE)


@cache
def parse_manipulation(text: str) -> tuple[ParameterManipulation, ...]:
    """Return the changes in `text`, which "and" joins."""
    return () if text.strip() == "none" else tuple(map(_parse_change, text.split(" and ")))


def _parse_change(text: str) -> ParameterManipulation:
    compact_text = text.replace(" ", "")
    if match := _THETA_ERROR.fullmatch(compact_text):
        unit = PER_RESPONSE if match["per_response"] else PER_EXAMINEE
        return ParameterManipulation(unit, sd=float(match["sd"]))
    if not (match := _ITEM_CHANGE.fullmatch(compact_text)):
        raise InputError(
            f"'{text}' is not a manipulation. Write none, or as in b+2, a*0.8, c-0.15, "
            "b+N(0,0.3), theta+N(0,2) or 'theta+N(0,2) per response', joined by 'and'."
        )
    if match["sign"] == "*":
        return ParameterManipulation(match["parameter"], factor=float(match["amount"]))
    if match["sign"]:
        shift = float(match["sign"] + match["amount"])
        return ParameterManipulation(match["parameter"], shift=shift)
    return ParameterManipulation(match["parameter"], sd=float(match["sd"]))


def apply_manipulations(
    test: Test, changes: Sequence[ParameterManipulation], rng: np.random.Generator
) -> Test:
    """Return `test` with its item parameters changed. A slope or c stops at 0, and u at 1.

    Asymptotes change only in items whose model has them, and specific slopes only in testlets.
    """
    # Difficulties are carried separately, because a slope of 0 would lose them.
    slopes, difficulties = test.slopes, test.difficulties
    for change in (change for change in changes if not change.is_theta_error):
        shifts = change.shift + change.sd * rng.normal(size=len(test))
        if change.parameter == "a":
            slopes = slopes * change.factor + shifts * test.scaling
            slopes = np.where(test.slopes >= 0, np.maximum(slopes, 0), slopes)
        elif change.parameter == "b":
            difficulties = difficulties * change.factor + shifts[:, None]
        elif change.parameter == "a_specific":
            values = test.specific_slopes * change.factor + shifts * test.scaling
            test = replace(test, specific_slopes=values * (np.array(test.testlets) != ""))
        else:
            values = test.get_parameter(change.parameter) * change.factor + shifts
            limits = (0, np.inf) if change.parameter == "c" else (-np.inf, 1)
            test = test.with_parameter(change.parameter, np.clip(values, *limits))
    if any(change.parameter in ("a", "b") for change in changes):
        test = test.with_difficulties(difficulties, slopes)
    return test.validate_parameters()


def compute_theta_error_sd(changes: Sequence[ParameterManipulation], unit: str) -> float:
    """Return the SD of the error in theta, for `unit` `PER_EXAMINEE` or `PER_RESPONSE`."""
    return math.hypot(*(change.sd for change in changes if change.parameter == unit))


def build_normal_quadrature(sd: float, length_scale: float) -> tuple[FloatArray, FloatArray]:
    """Return nodes and weights for N(0, sd²), for integrands that vary over `length_scale`."""
    nodes = np.linspace(-5.5, 5.5, 1 + math.ceil(11 / min(0.7, length_scale / sd)))
    weights = np.exp(-(nodes**2) / 2)
    return sd * nodes, weights / weights.sum()


@dataclass(frozen=True, eq=False, repr=False)
class AbilityErrorTest(Test):
    """Items answered at theta plus an independent normal error each. Valid as true items only."""

    error_sd: float = 1.0

    @classmethod
    def from_test(cls, test: Test, error_sd: float) -> Test:
        parts = {field.name: getattr(test, field.name) for field in fields(Test)}
        return cls(**parts, error_sd=error_sd) if error_sd else test

    def compute_probabilities(self, theta: ArrayLike) -> FloatArray:
        at = np.atleast_1d(np.asarray(theta, dtype=float))
        shifts, weights = build_normal_quadrature(self.error_sd, 1 / self.max_effective_slope)
        return np.sum(
            [
                w * Test.compute_probabilities(self, at + s)
                for s, w in zip(shifts, weights, strict=True)
            ],
            axis=0,
        )

    def compute_log_derivatives(self, theta: ArrayLike) -> tuple[FloatArray, FloatArray]:
        step = 1e-3 / self.max_effective_slope
        low, middle, high = (
            self.compute_log_probabilities(np.add(theta, k * step)) for k in (-1, 0, 1)
        )
        return (high - low) / (2 * step), (high - 2 * middle + low) / step**2
