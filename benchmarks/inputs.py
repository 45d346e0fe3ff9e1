"""Seeded tests and responses."""

import numpy as np
import pandas as pd

import scoregauge as sg

SEED = 20_270_104
MIXED = ("3pl", "3pl", "2pl", "gpcm", "3pl", "grm")


def build_item_table(models, item_count, *, seed=0, slope=1.5, shift=0.0, category_count=4):
    """Return items on the logistic metric, which cycle through `models`."""
    rng = np.random.default_rng([SEED, seed, item_count])
    models = [models] if isinstance(models, str) else models
    rows = []
    for index in range(item_count):
        model, location = models[index % len(models)], rng.normal(shift)
        item_slope = 1 if model == "rasch" else slope * rng.lognormal(0, 0.3)
        row = {"item": f"q{index}", "model": model, "D": 1, "a": item_slope}
        if model in ("grm", "gpcm"):
            steps = rng.uniform(0.4, 1, category_count - 1).cumsum()
            difficulties = 0.6 * location + steps - steps.mean()
            row |= {f"b{step}": value for step, value in enumerate(difficulties, start=1)}
        else:
            row["b"] = location
        if model in ("3pl", "4pl"):
            row["c"] = rng.uniform(0.1, 0.3)
        if model == "4pl":
            row["u"] = rng.uniform(0.88, 0.98)
        rows.append(row)
    return pd.DataFrame(rows)


def build_test(models, item_count, **options):
    return sg.read_items(build_item_table(models, item_count, **options))


def build_panel(stage_sizes, module_length, seed=0):
    """Return the item table and routing table of a panel with so many modules in each stage."""
    tables, rows, previous = [], [], []
    for stage, size in enumerate(stage_sizes):
        names = [f"{stage + 1}{letter}" for letter in "abc"[:size]]
        for name, shift in zip(names, np.linspace(-1, 1, size) * (size > 1), strict=True):
            table = build_item_table("3pl", module_length, seed=seed + len(tables))
            table["b"] = shift + table["b"] / 2
            tables.append(table.assign(module=name, item=name + "_" + table.index.astype(str)))
        lowers = [np.nan, *np.linspace(-1.5, 1.5, size + 1)[1:-1]]
        rows += [
            (source, target, lowers[j] if j > max(i - 1, 0) else np.nan)
            for i, source in enumerate(previous)
            for j, target in enumerate(names)
            if len(previous) == 1 or abs(i - j) <= 1
        ]
        previous = names
    return pd.concat(tables, ignore_index=True), pd.DataFrame(rows, columns=["from", "to", "lower"])


def build_testlet_table(testlet_count, testlet_length):
    table = build_item_table("3pl", testlet_count * testlet_length)
    testlets = [f"T{index // testlet_length}" for index in range(len(table))]
    specific_ratios = np.random.default_rng(1).uniform(0.3, 0.8, len(table))
    return table.assign(testlet=testlets, a_specific=specific_ratios * table["a"])


def build_language_model_bank(item_count, max_slope):
    """Return 3PL items like those of language-model benchmarks: steep, and a tenth reversed."""
    rng = np.random.default_rng([SEED, item_count])
    slopes = np.minimum(rng.lognormal(np.log(2.2), 0.8, item_count), max_slope)
    slopes = np.where(rng.random(item_count) < 0.1, -np.minimum(slopes, 7), slopes)
    return pd.DataFrame(
        {
            "item": [f"q{index}" for index in range(item_count)],
            "model": "3pl",
            "D": 1,
            "a": slopes,
            "b": -rng.normal(0, 5, item_count) / slopes,
            "c": 0.97 * rng.beta(0.4, 1.6, item_count),
        }
    )


def simulate_responses(test, examinee_count, missing_rate=0.0):
    """Return responses as users hold them: 64-bit integers, or floats with NaN for missing."""
    codes = sg.simulate(test, examinee_count, rng=SEED).to_numpy().astype(np.int64)
    if not missing_rate:
        return codes
    return np.where(np.random.default_rng(SEED).random(codes.shape) < missing_rate, np.nan, codes)


def simulate_two_groups(test, examinee_count, unique_item_count):
    """Return responses and labels of two groups, each lacking the items at one end of `test`."""
    first, second = (
        sg.simulate(test, examinee_count, population=(mean, 1), rng=seed).to_numpy(float, copy=True)
        for seed, mean in enumerate((0, 0.5))
    )
    first[:, -unique_item_count:] = second[:, :unique_item_count] = np.nan
    return np.vstack([first, second]), np.repeat(["A", "B"], examinee_count)
