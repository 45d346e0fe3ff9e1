"""Confidence intervals from a calibration. benchmarks/interval_coverage.py measures coverage."""

import numpy as np
import pytest
from scipy.special import logit

import scoregauge as sg

RASCH = sg.Test.from_parameters("rasch", b=np.linspace(-2, 2, 30), D=1)
POPULATION = sg.Normal(0, 1)
TWO_PARAMETER = sg.Test.from_parameters(
    "2pl", a=np.resize([0.8, 1.2, 1.6], 14), b=np.linspace(-1.5, 1.5, 14), D=1
)


def calibrate_sample(test, examinee_count, rng):
    responses = sg.simulate(test, examinee_count, population=POPULATION, rng=rng)
    return sg.calibrate(responses, model=test.models[0]), responses


@pytest.mark.parametrize("test", [RASCH, TWO_PARAMETER], ids=["rasch", "2pl"])
@pytest.mark.parametrize("shape", ["normal", "histogram"])
def test_the_calibration_sample_leaves_the_interval_unchanged(test, shape):
    calibration, responses = calibrate_sample(test, 500, rng=1)
    options = {"estimators": "sum"}
    expected = sg.accuracy(calibration, **options)
    actual = sg.accuracy(calibration, responses=responses, population_shape=shape, **options)
    standard_errors = [each.reliability["parallel_forms_se"][0] for each in (actual, expected)]
    assert np.isclose(*standard_errors, rtol=0.001 if shape == "normal" else 0.1)
    assert expected.reliability["parallel_forms_se"][0] > 0.01


def test_a_new_sample_adds_its_own_error_to_that_of_the_items():
    test = TWO_PARAMETER.select(range(0, 14, 2))
    calibration, _ = calibrate_sample(test, 600, rng=2)
    responses = sg.simulate(test, 400, population=(0.5, 1.2), rng=3)
    items, step = calibration.test, 0.05

    def compute_reliability(true_items, population=None):
        population = population or sg.estimate_population(true_items, responses)
        result = sg.accuracy(true_items, estimators="sum", population=population, theta=[])
        return result.reliability["parallel_forms"][0]

    def perturb_items(changes):
        return compute_reliability(items.with_parameters(items.parameters + changes))

    anchored = sg.calibrate(responses, model="2pl", fixed=items)

    def perturb_population(changes):
        mean, variance = anchored.moments[["mean", "variance"]].iloc[0] + changes
        return compute_reliability(items, sg.Normal(mean, variance**0.5))

    derivatives = [
        (perturb(step * direction) - perturb(-step * direction)) / (2 * step)
        for perturb, directions in [
            (perturb_items, np.moveaxis(calibration.get_item_factor(items), 2, 0)),
            (perturb_population, anchored.get_group_factor(None).T),
        ]
        for direction in directions
    ]
    actual = sg.accuracy(calibration, estimators="sum", responses=responses).reliability
    assert actual["parallel_forms_se"][0] == pytest.approx(np.linalg.norm(derivatives), rel=0.01)


def test_the_correction_removes_the_optimism_of_pattern_scores():
    """The EAP's gain over the sum is compared, because most sampling error is common to both."""
    rng, errors = np.random.default_rng(3), []
    options = {"estimators": "sum,eap", "theta": []}
    test = TWO_PARAMETER.select(range(1, 12))
    for _ in range(15):
        calibration, _ = calibrate_sample(test, 300, rng)
        estimated = sg.accuracy(calibration, **options).reliability
        true = sg.accuracy(calibration.test, true_items=test, **options).reliability
        columns = ["squared_correlation", "squared_correlation_corrected"]
        errors.append(estimated[columns].sub(true[columns[0]], axis=0).diff().iloc[1])
    optimism, corrected_optimism = np.mean(errors, axis=0)
    assert optimism > 0.008 and abs(corrected_optimism) < optimism / 3
    assert estimated[columns[0]][0] == estimated[columns[1]][0]
    limits = estimated[["squared_correlation_lower", "squared_correlation_upper"]].iloc[1]
    assert logit(limits).mean() == pytest.approx(logit(estimated[columns[1]][1]))


def test_frequency_weights_equal_repeated_rows():
    calibration, responses = calibrate_sample(TWO_PARAMETER, 400, rng=4)
    sample = responses.head(150).assign(count=np.resize([1, 3, 0], 150))
    repeated = sample.iloc[np.repeat(np.arange(150), sample["count"])]
    actual = sg.accuracy(calibration, estimators="sum", responses=sample, case_weights="count")
    expected = sg.accuracy(calibration, estimators="sum", responses=repeated)
    assert np.allclose(actual.comparison["value"], expected.comparison["value"], atol=1e-4)
    columns = ["parallel_forms", "parallel_forms_se"]
    assert np.allclose(actual.reliability[columns], expected.reliability[columns], atol=1e-4)
