"""Adaptive, multistage and testlet designs, against peers that simulate or integrate."""

from functools import partial

import mirt
import numpy as np
from comparison import (
    HAS_R,
    build_comparison_row,
    build_mirt_model,
    convert_to_mirt_codes,
    run_r_job,
)
from inputs import build_item_table, build_panel, build_test
from mirt.cat import CATEngine
from timing import Timing, measure_runtime

import scoregauge as sg

SIMULATED_EXAMINEE_COUNT = 200_000
SCORED_EXAMINEE_COUNT = 2_000_000
MIRT_METHODS = {"eap": "EAP", "map": "MAP", "mle": "ML", "wle": "WLE"}


def describe_reliabilities(actual, expected):
    return f"squared correlation {actual:.4f} and {expected:.4f}"


def compare_adaptive(model, pool_size, min_items, max_items, stop_se, timed_count):
    """The peer's time for `timed_count` examinees is scaled up."""
    pool = build_test(model, pool_size, slope=2.8 if model == "grm" else 1.5, category_count=5)
    design = sg.Adaptive(min_items=min_items, max_items=max_items, stop_se=stop_se)
    timing = measure_runtime(
        lambda: sg.accuracy(pool, design=design, estimators="eap").reliability.iloc[0]
    )
    theta = np.random.default_rng(0).normal(size=timed_count)
    options = {"min_items": min_items, "max_items": max_items, "n_quadpts": 61, "seed": 0}
    engine = CATEngine(build_mirt_model(pool), se_threshold=stop_se or 1e-9, **options)
    results, seconds = measure_runtime(lambda: engine.run_batch_simulation(theta))
    correlation = np.corrcoef([result.theta for result in results], theta)[0, 1]
    return build_comparison_row(
        f"adaptive, {min_items} to {max_items} of {pool_size} {model.upper()} items",
        Timing(timing.result["squared_correlation"], timing.seconds),
        {"Python mirt": Timing(correlation**2, seconds * SIMULATED_EXAMINEE_COUNT / timed_count)},
        describe_reliabilities,
    )


def compare_multistage(stage_sizes, module_length, timed_count=40_000):
    """The peer scores each path's examinees on its items; simulation and routing are not timed."""
    table, routing = build_panel(stage_sizes, module_length)
    test, design = sg.read_items(table), sg.Multistage(routing)
    timing = measure_runtime(
        lambda: sg.accuracy(test, design=design, estimators=list(MIRT_METHODS)).reliability.iloc[0]
    )
    responses = sg.simulate(test, timed_count, design=design, rng=0)
    item_sets, paths = np.unique(responses.notna(), axis=0, return_inverse=True)
    estimates, seconds = np.empty(timed_count), 0.0
    for index, is_administered in enumerate(item_sets):
        model = build_mirt_model(test.select(is_administered))
        codes = convert_to_mirt_codes(responses.to_numpy()[paths == index][:, is_administered])
        for method in reversed(MIRT_METHODS.values()):
            call = partial(mirt.fscores, model, codes, method, n_quadpts=61, bounds=(-5, 5))
            scores, method_seconds = measure_runtime(call)
            estimates[paths == index], seconds = np.ravel(scores.theta), seconds + method_seconds
    correlation = np.corrcoef(estimates, responses.index)[0, 1]
    return build_comparison_row(
        f"multistage {'-'.join(map(str, stage_sizes))}, modules of {module_length}, 4 estimators",
        Timing(timing.result["squared_correlation"], timing.seconds),
        {"Python mirt": Timing(correlation**2, seconds * SCORED_EXAMINEE_COUNT / timed_count)},
        describe_reliabilities,
    )


def list_design_jobs():
    yield compare_adaptive("grm", 28, 4, 12, 0.3, 20_000)
    yield compare_adaptive("3pl", 300, 30, 30, None, 4000)
    yield compare_multistage((1, 2), 25)
    yield compare_multistage((1, 3, 3), 12)


def build_testlet_table(testlet_count, testlet_length):
    table = build_item_table("2pl", testlet_count * testlet_length)
    ratios = np.random.default_rng(0).uniform(0.4, 1.0, len(table))
    return table.assign(testlet=table.index // testlet_length + 1, a_specific=table["a"] * ratios)


def compare_testlet_conversion(testlet_count, testlet_length):
    table = build_testlet_table(testlet_count, testlet_length)
    test = sg.read_items(table)
    return build_comparison_row(
        f"bifactor summed-score table, {testlet_count} testlets of {testlet_length}",
        measure_runtime(lambda: sg.conversion(test)["theta"]),
        {"rpf": run_r_job("rpf_bifactor", items=table)},
    )


def compare_testlet_scoring(testlet_count, testlet_length, examinee_count):
    table = build_testlet_table(testlet_count, testlet_length)
    test = sg.read_items(table)
    codes = sg.simulate(test, examinee_count, rng=0).to_numpy()
    model = mirt.BifactorModel(len(test), table["testlet"].tolist()).set_parameters(
        general_loadings=test.slopes,
        specific_loadings=test.specific_slopes,
        intercepts=test.intercepts[:, 0],
    )
    model._is_fitted = True
    peer_codes = convert_to_mirt_codes(codes)
    peers = {
        "Python mirt": measure_runtime(
            lambda: mirt.fscores(model, peer_codes, "EAP", n_quadpts=21).theta[:, 0]
        )
    }
    if HAS_R:
        peers["R mirt"] = run_r_job("mirt_bifactor_scores", items=table, responses=codes)
    return build_comparison_row(
        f"bifactor EAP, {examinee_count:,} × {testlet_count} testlets of {testlet_length}",
        measure_runtime(lambda: sg.score(test, codes, estimators="eap")["eap"]),
        peers,
    )


def list_testlet_jobs():
    if HAS_R:
        yield compare_testlet_conversion(5, 6)
    yield compare_testlet_scoring(3, 8, 5000)
    yield compare_testlet_scoring(2, 20, 5000)
