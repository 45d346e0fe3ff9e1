"""Coverage of the 95% intervals of reliability, over repeated calibration samples.

    python benchmarks/interval_coverage.py [--samples 300] [--examinees 200 1000] [--models 2pl]

The true value is the reliability of the calibrated scoring rule under the generating parameters.
"""

import argparse

import numpy as np
import pandas as pd

import scoregauge as sg

INDICES = ("parallel_forms", "squared_correlation")
ITEM_COUNT = 30
POPULATIONS = {"2pl": sg.Normal(0, 1), "rasch": sg.Normal(0, 1.3)}


def build_true_test(model):
    rng = np.random.default_rng(0)
    slopes = 1.2 * rng.lognormal(0, 0.3, ITEM_COUNT) if model == "2pl" else 1
    return sg.Test.from_parameters(model, a=slopes, b=rng.normal(0, 1, ITEM_COUNT), D=1)


def evaluate_sample(model, examinee_count, seed):
    """Yield one row for each source of the population, estimator and index."""
    true_test, population = build_true_test(model), POPULATIONS[model]
    rng = np.random.default_rng([examinee_count, seed])
    responses = sg.simulate(true_test, examinee_count, population=population, rng=rng)
    calibration = sg.calibrate(responses, model=model)
    if not calibration.converged:
        return
    options = {"estimators": "sum,eap", "theta": [], "tolerance": 0.005}
    truth = sg.accuracy(
        calibration.test,
        true_items=true_test,
        population=population,
        prior=calibration.population(),
        **options,
    ).reliability
    sources = {"without responses": None, "with responses": responses}
    for source, sample in sources.items():
        table = sg.accuracy(calibration, responses=sample, **options).reliability
        for index in INDICES:
            is_above, is_below = (
                table[f"{index}_lower"] > truth[index],
                table[f"{index}_upper"] < truth[index],
            )
            for estimator, above, below in zip(table["estimator"], is_above, is_below, strict=True):
                yield model, examinee_count, source, estimator, index, not (above or below), above


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--examinees", type=int, nargs="+", default=[200, 1000])
    parser.add_argument("--models", nargs="+", choices=POPULATIONS, default=list(POPULATIONS))
    arguments = parser.parse_args()
    keys = ["model", "examinees", "population", "estimator", "index"]
    for model in arguments.models:
        for examinee_count in arguments.examinees:
            samples = (
                evaluate_sample(model, examinee_count, seed) for seed in range(arguments.samples)
            )
            rows = pd.DataFrame(
                [row for rows in samples for row in rows], columns=[*keys, "covers", "above"]
            )
            summary = rows.groupby(keys, sort=False).agg(
                samples=("covers", "size"), coverage=("covers", "mean"), too_high=("above", "mean")
            )
            print(summary.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
