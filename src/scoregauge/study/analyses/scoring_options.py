"""From a condition's settings to the arguments of `accuracy` and `score`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

import scoregauge as sg
from scoregauge.core.errors import InputError, format_list
from scoregauge.estimators.base import Estimator
from scoregauge.estimators.registry import parse_estimators
from scoregauge.model.test import Test
from scoregauge.study.manipulations import PER_RESPONSE, AbilityErrorTest, compute_theta_error_sd
from scoregauge.study.replication import Replication
from scoregauge.study.user_code import is_user_reference, load_user_object


def load_estimators(names: list[str] | None, directory: Path) -> list[Estimator]:
    """Return the estimators of built-in names and of FILE.py:NAME references."""

    def load_estimator(reference: str) -> Estimator:
        estimator = load_user_object(reference, directory)
        if not isinstance(estimator, Estimator):
            raise InputError(f"'{reference}' must be an sg.Estimator instance; got {estimator!r}.")
        return estimator

    return parse_estimators(
        names and [load_estimator(name) if is_user_reference(name) else name for name in names]
    )


def get_estimators(replication: Replication) -> list[Estimator]:
    names, context = replication.settings.estimators, replication.context
    key = "estimators", *(names or ())
    return context.get_or_compute(key, lambda: load_estimators(names, context.directory))


def build_scale(keys: dict[str, Any] | None) -> sg.LinearScale | sg.PiecewiseLinearScale | None:
    """Return the reported scale of an entry of `scales`."""
    if keys is None:
        return None
    defining_keys = keys.keys() & {"slope", "intercept", "theta", "values"}
    if defining_keys == {"slope", "intercept"}:
        return sg.LinearScale(**keys)
    if defining_keys == {"theta", "values"}:
        return sg.PiecewiseLinearScale(**keys)
    raise InputError(
        f"a scale needs slope and intercept, or theta and values; got {format_list(keys)}."
    )


def build_test_design(keys: dict[str, Any] | None) -> sg.TestDesign | None:
    """Return the design of an entry of `test_designs`, whose routing table is a list of rows."""
    if keys is None:
        return None
    options = dict(keys)
    if options.keys() == {"adaptive"}:
        try:
            return sg.Adaptive(**options["adaptive"])
        except TypeError as error:
            raise InputError(f"adaptive takes the keywords of sg.Adaptive: {error}.") from None
    if options.keys() == {"booklets"}:
        return sg.Booklets(options["booklets"])
    if options.keys() - {"route_by"} == {"routing"}:
        return sg.Multistage(pd.DataFrame(options.pop("routing")), **options)
    raise InputError(
        f"a test design needs one of adaptive, routing and booklets; got {format_list(keys)}."
    )


def build_true_test(replication: Replication) -> Test:
    """Return the items as they are answered, with any error in theta for each response."""
    error_sd = compute_theta_error_sd(replication.settings.true_changes, PER_RESPONSE)
    return AbilityErrorTest.from_test(replication.test, error_sd)


def get_test_design(replication: Replication) -> sg.TestDesign | None:
    keys = replication.settings.test_design
    return replication.context.get_or_compute(
        ("design", str(keys)), lambda: build_test_design(keys)
    )
