"""Linking beside Python mirt: four methods, with and without standard errors."""

from functools import partial

import mirt
import numpy as np
from inputs import build_test
from mirt import equating
from timing import measure_runtime

import scoregauge as sg

METHODS = ("mean_mean", "mean_sigma", "haebara", "stocking_lord")
POPULATION = sg.Normal().to_grid(-4, 4, 61)  # mirt's default nodes and weights


def calibrate_forms(model, item_count):
    test = build_test(model, item_count)
    return [
        sg.calibrate(
            sg.simulate(test, 3000, population=population, rng=seed), model=model, priors="weak"
        )
        for seed, population in enumerate([(0.4, 1.1), (0, 1)])
    ]


def convert_calibration(calibration):
    """Return mirt's model, and the covariance in mirt's parameter order."""
    table = calibration.test.table()
    columns = {"discrimination": "a", "difficulty": "b", "guessing": "c"}
    columns = {name: column for name, column in columns.items() if column in table}
    model_class = mirt.ThreeParameterLogistic if "c" in table else mirt.TwoParameterLogistic
    model = model_class(len(table)).set_parameters(
        **{name: table[column].to_numpy() for name, column in columns.items()}
    )
    labels = [f"{column}[{item}]" for column in columns.values() for item in table["item"]]
    covariance = calibration.covariance.reindex(index=labels, columns=labels, fill_value=0)
    return model, covariance.to_numpy()


def link_with_scoregauge(source, target, anchors):
    return sg.link(source, target, anchors=anchors, population=POPULATION).constants


def link_with_mirt(source, target, anchors, with_errors):
    rows = []
    for method in METHODS:
        result = equating.link(
            target[0], source[0], anchors, anchors, method, compute_diagnostics=False
        )
        rows.append([result.constants.A, result.constants.B])
        if with_errors:
            rows[-1] += equating.delta_method_se(
                result, target[1], source[1], anchors, anchors, target[0], source[0]
            )
    return np.array(rows)


def list_linking_jobs():
    for model, item_count, anchor_count in ("2pl", 36, 12), ("3pl", 60, 30):
        calibrations = calibrate_forms(model, item_count)
        converted = [convert_calibration(calibration) for calibration in calibrations]
        anchors = list(range(anchor_count))
        names = calibrations[0].test.names[:anchor_count]
        for with_errors in True, False:
            forms = calibrations if with_errors else [fit.test for fit in calibrations]
            constants, seconds = measure_runtime(partial(link_with_scoregauge, *forms, names))
            expected, peer_seconds = measure_runtime(
                partial(link_with_mirt, *converted, anchors, with_errors)
            )
            actual = constants.iloc[:, 1 : 1 + expected.shape[1]].to_numpy()
            errors = " with standard errors" if with_errors else ""
            yield {
                "job": f"linking by four methods{errors}, {anchor_count} {model.upper()} anchors",
                "ours_s": seconds,
                "fastest_peer": "Python mirt",
                "peer_s": peer_seconds,
                "answers": f"largest gap {np.abs(actual - expected).max():.0e}",
            }
