"""Every feature through Python. Each entry of `JOBS` prepares its inputs and returns the call."""

from functools import partial

import numpy as np
from calibration import prepare_sparse_calibration
from inputs import (
    MIXED,
    build_panel,
    build_test,
    build_testlet_table,
    simulate_responses,
    simulate_two_groups,
)

import scoregauge as sg

ESTIMATORS = "sum,tcc,sum_eap,sum_map,mle,wle,map,eap"


def prepare_accuracy(models, item_count, **options):
    return partial(sg.accuracy, build_test(models, item_count), **options)


def prepare_histogram_accuracy(node_count):
    nodes = np.linspace(-4, 4, node_count)
    population = sg.Histogram(nodes, np.exp(-(nodes**2) / 2))
    return prepare_accuracy("3pl", 50, population=population, cuts=[0])


def prepare_scoring(models, item_count, examinee_count, missing_rate=0.0):
    test = build_test(models, item_count)
    codes = simulate_responses(test, examinee_count, missing_rate)
    return partial(sg.score, test, codes, estimators=ESTIMATORS)


def prepare_calibration(models, item_count, examinee_count, missing_rate=0.0):
    test = build_test(models, item_count)
    codes = simulate_responses(test, examinee_count, missing_rate)
    return lambda: sg.calibrate(codes, model=test.models).covariance


def prepare_diagnosis(models, item_count, examinee_count):
    test = build_test(models, item_count)
    return partial(sg.diagnose, test, simulate_responses(test, examinee_count))


def prepare_multistage(stage_sizes, module_length):
    table, routing = build_panel(stage_sizes, module_length)
    return partial(sg.accuracy, sg.read_items(table), design=sg.Multistage(routing), cuts=[0])


def prepare_adaptive(pool_size, **rules):
    return prepare_accuracy("3pl", pool_size, design=sg.Adaptive(**rules), estimators="eap,wle")


def prepare_booklets(booklet_count, block_length):
    """Each booklet has two adjacent blocks."""
    test = build_test(MIXED, booklet_count * block_length)
    blocks = np.reshape(test.names, (booklet_count, block_length))
    design = sg.Booklets(np.hstack([blocks, np.roll(blocks, 1, axis=0)]).tolist())
    return partial(sg.accuracy, test, design=design, estimators="eap,wle")


def prepare_testlets(testlet_count, testlet_length):
    table = build_testlet_table(testlet_count, testlet_length)
    return partial(sg.accuracy, sg.read_items(table), estimators="sum,sum_eap,eap", cuts=[0])


def prepare_composite(subtest_count):
    tests = (build_test("3pl", 30, seed=seed) for seed in range(subtest_count))
    results = [sg.accuracy(test, estimators="eap") for test in tests]
    return partial(sg.composite, results, correlations=0.7, cuts=[-1, 1])


def calibrate_two_groups():
    codes, groups = simulate_two_groups(build_test("2pl", 80), 2000, 30)
    return sg.calibrate(codes, model="2pl", groups=groups)


JOBS = {
    **{
        f"accuracy, {item_count:,} 3PL": partial(prepare_accuracy, "3pl", item_count)
        for item_count in (15, 50, 150, 500, 1500)
    },
    "accuracy, 50 3PL, a 2,000-node histogram": partial(prepare_histogram_accuracy, 2000),
    "accuracy, 30 GRM": partial(prepare_accuracy, "grm", 30),
    "accuracy, 60 mixed, cuts and a scale": partial(
        prepare_accuracy, MIXED, 60, cuts=[-1, 0, 1], scale=sg.LinearScale(50, 500)
    ),
    "accuracy, 50 3PL, true items and weights": lambda: prepare_accuracy(
        "3pl", 50, true_items=build_test("3pl", 50, slope=1.3), weights=np.linspace(1, 2, 50)
    ),
    "accuracy with intervals, 50 2PL": lambda: partial(
        sg.accuracy, calibrate_two_groups(), cuts=[0]
    ),
    "multistage, 1-3 × 10 items": partial(prepare_multistage, (1, 3), 10),
    "multistage, 1-3-3 × 20 items": partial(prepare_multistage, (1, 3, 3), 20),
    "adaptive, 4 to 12 of 50 3PL": partial(
        prepare_adaptive, 50, min_items=4, max_items=12, stop_se=0.35
    ),
    "adaptive, 30 of 500 3PL, randomesque": partial(
        prepare_adaptive, 500, max_items=30, randomesque=5
    ),
    "booklets, 14 of 30 mixed items": partial(prepare_booklets, 14, 15),
    "testlets, 4 of 5 items": partial(prepare_testlets, 4, 5),
    "testlets, 10 of 8 items": partial(prepare_testlets, 10, 8),
    "composite, 2 subtests": partial(prepare_composite, 2),
    "composite, 5 subtests": partial(prepare_composite, 5),
    "local reliability, 50 3PL": lambda: partial(sg.local_reliability, build_test("3pl", 50)),
    "score, 1 × 50 3PL": partial(prepare_scoring, "3pl", 50, 1),
    "score, 100,000 × 50 3PL": partial(prepare_scoring, "3pl", 50, 100_000),
    "score, 1,000,000 × 50 3PL": partial(prepare_scoring, "3pl", 50, 1_000_000),
    "score, 100,000 × 60 mixed": partial(prepare_scoring, MIXED, 60, 100_000),
    "score, 50,000 × 200 3PL, 85% missing": partial(prepare_scoring, "3pl", 200, 50_000, 0.85),
    "simulate, 1,000,000 × 60 mixed": lambda: partial(
        sg.simulate, build_test(MIXED, 60), 1_000_000, rng=1
    ),
    "calibrate with covariance, 1,000 × 20 GRM": partial(prepare_calibration, "grm", 20, 1000),
    "calibrate with covariance, 20,000 × 50 3PL": partial(prepare_calibration, "3pl", 50, 20_000),
    "calibrate with covariance, 200,000 × 50 3PL": partial(prepare_calibration, "3pl", 50, 200_000),
    "calibrate with covariance, 20,000 × 120 mixed, 85% missing": partial(
        prepare_calibration, MIXED, 120, 20_000, 0.85
    ),
    "calibrate with covariance, 100,000 × 2,000 2PL, 30 responses each": prepare_sparse_calibration,
    "diagnose, 100,000 × 60 mixed": partial(prepare_diagnosis, MIXED, 60, 100_000),
    "equate, two forms of 50": lambda: partial(
        sg.equate, calibrate_two_groups(), source="B", target="A"
    ),
}
