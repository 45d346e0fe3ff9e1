"""Jobs that other programs also do, timed side by side on one thread, with the results compared."""

from functools import partial

import mirt
import mirt.scoring
import numpy as np
import pandas as pd
import theta
from calibration import list_bifactor_jobs
from comparison import (
    HAS_R,
    build_comparison_row,
    build_mirt_model,
    convert_to_mirt_codes,
    describe_differences,
    run_r_job,
)
from designs import list_design_jobs, list_testlet_jobs
from fit import list_fit_jobs
from inputs import build_item_table, build_test, simulate_responses, simulate_two_groups
from linking import list_linking_jobs
from scipy.special import logsumexp
from timing import Timing, is_quick_run, measure_runtime

import scoregauge as sg

MIRT_METHODS = {"eap": "EAP", "map": "MAP", "mle": "ML", "wle": "WLE", "sum_eap": "EAPsum"}
MAX_R_EXAMINEE_COUNT = 5000  # R is far slower than the Python peers on larger calibrations


def compare_estimator(estimator, label, test, codes):
    model, mirt_codes = build_mirt_model(test), convert_to_mirt_codes(codes)
    method = MIRT_METHODS[estimator]
    timing = measure_runtime(lambda: sg.score(test, codes, estimators=estimator)[estimator])
    peer_timings = {
        "Python mirt": measure_runtime(
            lambda: mirt.fscores(model, mirt_codes, method, n_quadpts=61, bounds=(-5, 5)).theta
        )
    }
    if estimator == "eap" and test.models[0] == "3pl":
        asymptotes = test.get_parameter("c", 0), test.get_parameter("u", 1)
        parameters = test.slopes, test.difficulties[:, 0], *asymptotes
        peer_timings["theta-irt"] = measure_runtime(
            lambda: np.asarray(theta.score(codes, *parameters)[0])
        )
    return build_comparison_row(f"{estimator}, {label}", timing, peer_timings)


def compare_estimators(model, item_count, examinee_count, missing_rate=0.0):
    test = build_test(model, item_count)
    codes = simulate_responses(test, examinee_count, missing_rate)
    label = describe_data(model, item_count, examinee_count, missing_rate)
    return [compare_estimator(estimator, label, test, codes) for estimator in MIRT_METHODS]


def describe_data(model, item_count, examinee_count, missing_rate):
    missing_text = f", {missing_rate:.0%} missing" if missing_rate else ""
    return f"{examinee_count:,} × {item_count} {model.upper()}{missing_text}"


def list_scoring_jobs():
    rows = compare_estimators("3pl", 50, 100_000)
    yield from rows
    test = build_test("3pl", 50)
    simulation_seconds = 20 * sum(row["peer_s"] for row in rows[:4])
    yield build_comparison_row(
        "accuracy of eap, map, mle and wle, 50 3PL",
        measure_runtime(lambda: sg.accuracy(test, estimators="eap,map,mle,wle").reliability),
        {"scoring 2 million (100,000 × 20)": Timing(None, simulation_seconds)},
        lambda table, _: f"numerical error {table['numerical_error'].max():.0e}",
    )
    yield from compare_estimators("3pl", 20, 1000)
    if not is_quick_run():
        yield from compare_estimators("grm", 20, 20_000)
        yield from compare_estimators("3pl", 200, 20_000, 0.85)


def compare_conversion_tables(item_count, population):
    test, scores = build_test("3pl", item_count), np.arange(item_count + 1)
    model = build_mirt_model(test)
    timing = measure_runtime(lambda: sg.conversion(test, population=population))
    peer_timings = {
        "Python mirt": measure_runtime(
            lambda: mirt.scoring.sum_score_to_theta(model, scores, n_quadpts=61)[0]
        )
    }
    if HAS_R:
        peer_timings["rpf"] = run_r_job("rpf_table", items=build_item_table("3pl", item_count))
    return build_comparison_row(
        f"summed-score table, {item_count:,} 3PL, 61 nodes",
        timing,
        peer_timings,
        lambda table, expected: describe_differences(table["theta"], expected),
    )


def list_table_jobs():
    population = sg.Normal().to_grid(-6, 6, 61)
    for item_count in 100, 1000:
        yield compare_conversion_tables(item_count, population)

    tests = build_test("3pl", 50), build_test("3pl", 50, seed=1)
    models = [build_mirt_model(test) for test in tests]
    yield build_comparison_row(
        "simulation, 100,000 × 50 3PL",
        measure_runtime(lambda: sg.simulate(tests[0], 100_000, rng=1)),
        {"Python mirt": measure_runtime(lambda: mirt.simdata(models[0], 100_000, seed=1))},
        lambda actual, expected: (
            f"item means: {describe_differences(actual.mean(), expected.mean(axis=0))}"
        ),
    )
    yield build_comparison_row(
        "true-score equating, 50 3PL",
        measure_runtime(lambda: sg.true_score_equating(*tests)["equivalent"]),
        {"Python mirt": measure_runtime(lambda: mirt.true_score_equating(*models).new_scores)},
    )
    equate_with_mirt = partial(
        mirt.observed_score_equating, *models, population.weights, population.nodes
    )
    yield build_comparison_row(
        "observed-score equating, 50 3PL, 61 nodes",
        measure_runtime(lambda: sg.observed_score_equating(*tests, population)["equivalent"]),
        {"Python mirt": measure_runtime(lambda: equate_with_mirt().new_scores)},
    )


def compute_log_likelihood(test, codes):
    """Use one fine grid for every program's estimates, so that the values are comparable."""
    population = sg.Normal().to_grid(-7, 7, 141)
    item_indices = test.repeat_by_category(np.arange(len(test)))
    is_observed = np.nan_to_num(codes, nan=-1)[:, item_indices] == test.points
    log_likelihoods = is_observed @ test.compute_log_probabilities(population.nodes)
    return logsumexp(log_likelihoods, b=population.weights, axis=1).sum()


def calibrate_with_python_peers(model, codes):
    """Return each Python peer's log-likelihood and time."""
    timings = {}
    fit_with_mirt = partial(
        mirt.fit_mirt,
        convert_to_mirt_codes(codes),
        model.upper(),
        n_quadpts=61,
        compute_standard_errors=False,
    )
    for name, acceleration in ("Python mirt", "none"), ("Python mirt (SQUAREM)", "squarem"):
        fit, seconds = measure_runtime(partial(fit_with_mirt, accelerate=acceleration))
        estimates = fit.model.parameters
        difficulty_key = next(iter(estimates.keys() & {"difficulty", "thresholds", "steps"}))
        test = sg.Test.from_parameters(
            model,
            a=estimates["discrimination"],
            b=estimates[difficulty_key],
            c=estimates.get("guessing", 0),
            D=1,
        )
        timings[name] = Timing(compute_log_likelihood(test, codes), seconds)
    if model in ("2pl", "3pl"):
        fit, seconds = measure_runtime(partial(theta.fit, codes.astype(float), model.upper()))
        test = sg.Test.from_parameters(model, a=fit.a, b=fit.b, c=fit.c, D=1)
        timings["theta-irt"] = Timing(compute_log_likelihood(test, codes), seconds)
    return timings


def compare_calibrations(model, item_count, examinee_count, missing_rate=0.0):
    codes = simulate_responses(build_test(model, item_count), examinee_count, missing_rate)
    calibration, seconds = measure_runtime(partial(sg.calibrate, codes, model=model))
    peer_timings = calibrate_with_python_peers(model, codes)
    if HAS_R and examinee_count <= MAX_R_EXAMINEE_COUNT and not is_quick_run():
        peer_timings["R mirt"] = run_r_job("mirt_calibrate", model, responses=codes)
        if model in ("2pl", "gpcm"):
            peer_timings["TAM"] = run_r_job("TAM_calibrate", model, responses=codes)
    max_log_likelihood = max(float(timing.result) for timing in peer_timings.values())
    return build_comparison_row(
        f"calibration, {describe_data(model, item_count, examinee_count, missing_rate)}",
        Timing(compute_log_likelihood(calibration.test, codes), seconds),
        peer_timings,
        lambda actual, expected: (
            f"log-likelihood {actual - expected:+.3f}; "
            f"{actual - max_log_likelihood:+.3f} on the best peer's"
        ),
    )


def compare_two_group_calibrations():
    codes, groups = simulate_two_groups(build_test("2pl", 80), 2000, 30)

    def calibrate_with_covariance():
        calibration = sg.calibrate(codes, model="2pl", groups=groups)
        return [calibration.log_likelihood, *np.sqrt(np.diag(calibration.covariance)[-2:])]

    responses = pd.DataFrame(codes, index=groups).reset_index()
    return build_comparison_row(
        "two groups of 2,000, 80 2PL, with covariance",
        measure_runtime(calibrate_with_covariance),
        {"R mirt": run_r_job("mirt_groups", responses=responses)},
        lambda actual, expected: (
            f"our log-likelihood {actual[0] - expected[0]:+.3f}; "
            f"SEs within {np.abs(actual[1:] - expected[1:]).max():.0e}"
        ),
    )


def list_calibration_jobs():
    for model, item_count in ("2pl", 36), ("3pl", 36), ("grm", 20), ("gpcm", 20):
        yield compare_calibrations(model, item_count, 5000)
    if is_quick_run():
        return
    yield compare_calibrations("2pl", 50, 100_000)
    yield compare_calibrations("3pl", 50, 100_000)
    yield compare_calibrations("2pl", 150, 10_000, 0.85)
    if HAS_R:
        yield compare_two_group_calibrations()


JOBS = {
    "scoring": list_scoring_jobs,
    "tables": list_table_jobs,
    "calibration": list_calibration_jobs,
    "bifactor": list_bifactor_jobs,
    "designs": list_design_jobs,
    "testlets": list_testlet_jobs,
    "fit": list_fit_jobs,
    "linking": list_linking_jobs,
}
