"""Whether `numerical_error` covers the actual error of each design, against a far finer run."""

import numpy as np
import pandas as pd
from inputs import MIXED, build_item_table
from timing import is_quick_run

import scoregauge as sg

REFERENCE_TOLERANCE = 0.0001
RELIABILITIES = ["parallel_forms", "squared_correlation"]


def build_multistage_case(seed):
    items = build_item_table(["3pl", MIXED, "2pl"][seed % 3], 42, seed=seed)
    order = np.argsort(np.nanmean(sg.read_items(items).difficulties, axis=1))
    modules = np.where(np.arange(42) % 3 == 0, "R", np.where(np.arange(42) < 21, "E", "H"))
    routing = pd.DataFrame({"from": "R", "to": ["E", "H"], "lower": [np.nan, [0, 9][seed % 2]]})
    design = sg.Multistage(routing, route_by=["eap", "sum"][seed % 2])
    return items.iloc[order].assign(module=modules), design


def build_adaptive_case(seed):
    items = build_item_table(["3pl", "grm", "2pl"][seed % 3], 80, seed=seed)
    return items, sg.Adaptive(min_items=8, max_items=[20, 12][seed % 2], stop_se=0.3)


def build_booklet_case(seed):
    items = build_item_table([MIXED, "3pl", "4pl"][seed % 3], 42, seed=seed)
    names = list(items["item"]) * 2
    return items, sg.Booklets({f"B{k}": names[14 * k : 14 * k + 28] for k in range(3)})


def build_testlet_case(seed):
    items = build_item_table(["3pl", MIXED, "2pl"][seed % 3], 30, seed=seed)
    specific_slopes = np.random.default_rng(seed).uniform(0.4, 1.3, 30)
    labels = np.arange(30) // [5, 6, 15][seed % 3]
    return items.assign(testlet=labels, a_specific=specific_slopes), None


CASES = {
    "multistage": build_multistage_case,
    "adaptive": build_adaptive_case,
    "booklets": build_booklet_case,
    "testlets": build_testlet_case,
}


def compare_case(items, design):
    """Return each estimator's reported and actual errors."""
    options = {"design": design, "estimators": "eap,wle,mle", "cuts": [0.5]}
    result = sg.accuracy(items, **options)
    reference = sg.accuracy(items, tolerance=REFERENCE_TOLERANCE, **options)
    differences = {
        "reliability": result.reliability[RELIABILITIES] - reference.reliability[RELIABILITIES],
        "classification": (
            result.classification.iloc[:, 1:3] - reference.classification.iloc[:, 1:3]
        ),
    }
    return pd.DataFrame(
        {name: table.abs().max(axis=1) for name, table in differences.items()}
        | {
            "reported": result.reliability["numerical_error"],
            "reference": reference.reliability["numerical_error"],
        }
    )


def compare_design_errors():
    for name, build_case in CASES.items():
        seeds = range(1 if is_quick_run() else 3)
        errors = pd.concat([compare_case(*build_case(seed)) for seed in seeds])
        yield {
            "design": name,
            "scores": len(errors),
            "covered": int((errors["reliability"] <= errors["reported"]).sum()),
            "largest_error_over_reported": (errors["reliability"] / errors["reported"]).max(),
            "largest_reliability_error": errors["reliability"].max(),
            "largest_classification_error": errors["classification"].max(),
            "largest_reference_error": errors["reference"].max(),
        }
