"""Simulated calibrations, which several analyses share."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from scoregauge.calibration.calibrate import ConvergenceWarning, calibrate
from scoregauge.calibration.result import Calibration
from scoregauge.core.errors import InputError, format_list
from scoregauge.core.types import IntArray
from scoregauge.model.item_models import get_item_model
from scoregauge.model.population import Population
from scoregauge.model.responses import EncodedResponses
from scoregauge.model.test import Test
from scoregauge.simulation import draw_responses
from scoregauge.study.analyses.base import CALIBRATION_FACTORS, ReplicationError
from scoregauge.study.replication import Replication, Value


def simulate_group(
    test: Test, population: Population, size: int, rng: np.random.Generator
) -> IntArray:
    return draw_responses(test, population.sample(size, rng), rng)


@contextmanager
def count_failures() -> Iterator[None]:
    """Turn what a simulated sample can cause, such as an unused category, into a failure."""
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            yield
    except InputError as error:
        raise ReplicationError(" ".join(str(error).split())) from error


def validate_calibration_block(settings_names: set[str]) -> None:
    """Raise InputError if a block sets a calibration factor and never calibrates."""
    names = sorted(settings_names & CALIBRATION_FACTORS - {"item_priors"})
    if names and "calibration_size" not in names:
        raise InputError(f"{format_list(names)} needs a calibration_size.")


def select_models(replication: Replication) -> list[str]:
    """Return the model fitted to each item.

    It is `calibration_model`, in which a pair such as "2pl,gpcm" names the models of dichotomous
    and of polytomous items. Otherwise it is the item's own, less any parameter that
    `scoring_manipulation` removes.
    """
    form, scoring_test = replication.form, replication.scoring_test
    if not (specification := replication.settings.calibration_model):
        models = np.array(form.models, dtype=object)
        for model, parameter, neutral_value, simpler in (
            ("4pl", "u", 1, "3pl"),
            ("3pl", "c", 0, "2pl"),
        ):
            before, after = (
                t.get_parameter(parameter, neutral_value) for t in (form, scoring_test)
            )
            if (after == neutral_value).all() and (before != neutral_value).any():
                models[models == model] = simpler
        if np.ptp(scoring_test.slopes) == 0 < np.ptp(form.slopes):
            models[models == "2pl"] = "1pl"
        return models.tolist()
    first, *others = (get_item_model(name.strip()) for name in specification.split(","))
    polytomous = others[-1] if others else first
    if len(others) > 1 or (polytomous.is_dichotomous and form.categories.max() > 2):
        raise InputError(
            "calibration_model must be one model that fits every item, or a pair such as "
            f"'2pl,gpcm' for dichotomous and polytomous items; got '{specification}'."
        )
    return [first.name if count == 2 else polytomous.name for count in form.categories]


def fit_sample(
    replication: Replication, codes: IntArray, groups: IntArray | None = None
) -> Calibration:
    """Calibrate `codes`, which are responses to the replication's items."""
    settings, form = replication.settings, replication.form
    models = select_models(replication)
    can_be_scaled = all(get_item_model(model).uses_scaling_constant for model in set(models))
    has_testlets = replication.scoring_test.has_testlets
    return calibrate(
        EncodedResponses(codes, form.names),
        model=models,
        groups=groups,
        testlets=list(form.testlets) if has_testlets else None,
        priors=settings.item_priors,
        information=settings.information,
        D=form.scaling[0] if can_be_scaled else 1.0,
    )


def share_calibration(replication: Replication, compute: Callable[[], Value]) -> Value:
    """Return `compute()`, or its value in a condition that calibrates the same sample alike."""
    key = replication.settings.calibration_key, replication.number
    return replication.context.get_or_compute(key, compute)


def calibrate_sample(replication: Replication, test: Test) -> Calibration:
    """Return the calibration of `calibration_size` examinees' responses to `test`."""

    def compute_calibration() -> Calibration:
        size, rng = replication.settings.calibration_size or 0, replication.create_rng("sample")
        return fit_sample(replication, simulate_group(test, replication.population, size, rng))

    return share_calibration(replication, compute_calibration)


def compute_scale_constants(
    calibration: Calibration, replication: Replication
) -> tuple[float, float]:
    """Return the slope and intercept that take the calibration's theta to the generating scale.

    Rasch items fix the unit, if they generated the data. Otherwise the population's SD does.
    """
    population, estimate, form = replication.population, calibration.population(), replication.form
    is_rasch = np.array(
        [
            generating.slope.fixed and fitted.slope.fixed
            for generating, fitted in zip(
                form.item_models, calibration.test.item_models, strict=True
            )
        ]
    )
    slope = 1 / form.slopes[is_rasch].mean() if is_rasch.any() else population.sd / estimate.sd
    return slope, population.mean - slope * estimate.mean


def estimate_scoring_test(replication: Replication) -> Test:
    """Return the items as they are scored: known, or estimated and put on the generating scale.

    The sample answers the items before `true_manipulation`, which is therefore later drift.
    """
    if not replication.settings.calibration_size:
        return replication.scoring_test
    with count_failures():
        calibration = calibrate_sample(replication, replication.form)
        estimates = calibration.form().rescale(*compute_scale_constants(calibration, replication))
        estimates = replace(estimates, extra=replication.form.extra)
        return replication.manipulate_test(estimates, "scoring_manipulation")
