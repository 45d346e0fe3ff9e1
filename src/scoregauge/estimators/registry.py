"""The built-in estimators by name, and the parsing of an `estimators` argument."""

import importlib
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.estimators.base import Estimator
from scoregauge.estimators.bayesian import PosteriorMean, PosteriorMode
from scoregauge.estimators.likelihood import (
    MaximumLikelihood,
    OptimallyWeightedSum,
    WeightedLikelihood,
)
from scoregauge.estimators.summed import InverseCharacteristicCurve, SummedScore

EstimatorsLike: TypeAlias = str | Estimator | Iterable[str | Estimator]

SUM = SummedScore()
SUM_EAP = PosteriorMean("sum_eap", "posterior mean given the sum", "sum")
SUM_MAP = PosteriorMode("sum_map", "posterior mode given the sum", "sum")
EAP = PosteriorMean("eap", "posterior mean", "pattern")
ESTIMATORS: dict[str, Estimator] = {
    estimator.name: estimator
    for estimator in (
        SUM,
        InverseCharacteristicCurve(),
        SUM_EAP,
        SUM_MAP,
        MaximumLikelihood(),
        WeightedLikelihood(),
        PosteriorMode("map", "posterior mode", "pattern"),
        EAP,
        OptimallyWeightedSum(),
    )
}
"""The built-in estimators, which are also the default ones."""


PAPER_ESTIMATOR_MODULES = {
    "tcc_fit": "scoregauge.replications.number_correct.estimators",
    "tcc_fit_unrestricted": "scoregauge.replications.number_correct.estimators",
    "true_theta_weighted": "scoregauge.replications.recursion.estimators",
    "true_theta_mle": "scoregauge.replications.recursion.estimators",
    "true_theta_eap": "scoregauge.replications.recursion.estimators",
}
"""The module whose `ESTIMATORS` holds each paper's own estimator. It is imported on first use."""


def parse_estimators(requested: EstimatorsLike | None) -> list[Estimator]:
    """Return the estimators in `requested`, without duplicates; None selects the defaults.

    `requested` holds names and instances, or is a comma-separated string.
    """
    if requested is None:
        return list(ESTIMATORS.values())
    if isinstance(requested, str):
        requested = requested.split(",")
    entries = list(requested) if isinstance(requested, Iterable) else [requested]
    estimators: dict[str, Estimator] = {}
    for entry in entries or [""]:
        estimator = _parse_estimator(entry)
        first = ESTIMATORS.get(estimator.name) or estimators.get(estimator.name, estimator)
        if first is not estimator and (type(first), vars(first)) != (
            type(estimator),
            vars(estimator),
        ):
            raise InputError(
                f"`estimators` needs distinct names; '{estimator.name}' already names another "
                "estimator. Rename yours."
            )
        estimators[estimator.name] = first
    return list(estimators.values())


def _parse_estimator(entry: object) -> Estimator:
    if isinstance(entry, Estimator):
        name = getattr(entry, "name", None)
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"The `name` of {type(entry).__name__} must be text; got {name!r}.")
        if entry.statistic not in ("sum", "pattern"):
            raise InputError(
                f"The `statistic` of estimator '{name}' must be 'sum' or 'pattern'; "
                f"got {entry.statistic!r}."
            )
        return entry
    if callable(entry):
        raise InputError(
            f"`estimators` takes names and Estimator instances; got {entry!r}. Instantiate the "
            "class, or wrap the function with Estimator.from_likelihood(name, function)."
        )
    name = str(entry).strip().lower()
    if name in ESTIMATORS:
        return ESTIMATORS[name]
    if name in PAPER_ESTIMATOR_MODULES:
        return importlib.import_module(PAPER_ESTIMATOR_MODULES[name]).ESTIMATORS[name]
    valid_names = [*ESTIMATORS, *PAPER_ESTIMATOR_MODULES]
    raise InputError(format_unknown_value_message("estimator", name, valid_names))


def filter_applicable_estimators(
    estimators: Sequence[Estimator], get_reason: Callable[[Estimator], str | None]
) -> tuple[list[Estimator], dict[str, str]]:
    """Return the estimators for which `get_reason` is None, and the reason for each other one."""
    reasons = {each.name: reason for each in estimators if (reason := get_reason(each))}
    if len(reasons) == len(estimators):
        details = "; ".join(f"{name}: {reason}" for name, reason in reasons.items())
        raise InputError(f"None of `estimators` exists for this test ({details}).")
    return [each for each in estimators if each.name not in reasons], reasons
