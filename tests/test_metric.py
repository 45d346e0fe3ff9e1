"""The population, prior and bounds are never guessed for items on another metric."""

import numpy as np
import pandas as pd
import pytest

import scoregauge as sg
from scoregauge.cli import main

RASCH = sg.Test.from_parameters("rasch", b=[3, 4, 5, 5, 6, 7], D=1)
RASCH_RESPONSES = np.tri(6, 6)[[0, 2, 3, 4]]
RASCH_MLES = np.array([2.897, 5.000, 5.935, 7.103])


def build_standard_test(mean_difficulty=0.0, slope=1.3, spread=1.0):
    rng = np.random.default_rng(0)
    a, b = slope * rng.lognormal(0, 0.2, 12), mean_difficulty + spread * np.linspace(-1.6, 1.6, 12)
    return sg.Test.from_parameters("2pl", a=a, b=b, D=1)


TAM_RASCH = {"a": 1, "b": [-0.958, -0.275, 0.483, -1.004, 1.07, -0.297]}
OTHER_METRICS = {
    "t_scores": build_standard_test().rescale(10, 50),
    "mean_5": build_standard_test().rescale(1, 5),
    "mean_minus_7": build_standard_test().rescale(0.5, -7),
    "sd_4": build_standard_test().rescale(4, 0),
    "sd_100": build_standard_test().rescale(100, 0),
    "sd_tenth": build_standard_test().rescale(0.1, 0),
    "rasch": RASCH,
    "unit_slopes": sg.Test.from_parameters("2pl", D=1, **TAM_RASCH),
    "unit_slopes_with_d": sg.Test.from_parameters("2pl", D=1.7, **TAM_RASCH),
    "unit_slopes_over_d": sg.Test.from_parameters("2pl", D=1.7, **TAM_RASCH | {"a": 0.588}),
}
ENTRY_POINTS = {
    "accuracy": lambda test, **options: sg.accuracy(test, estimators="sum", **options),
    "score": lambda test, **options: sg.score(test, np.eye(len(test)), estimators="eap", **options),
    "conversion": sg.conversion,
    "simulate": lambda test, **options: sg.simulate(test, 5, **options),
    "local_reliability": sg.local_reliability,
    "equate": lambda test, **options: sg.equate(source=test, target=test, **options),
    "observed_score_equating": lambda test, **options: sg.observed_score_equating(
        test, test, **options
    ),
}


@pytest.mark.parametrize("metric", OTHER_METRICS)
@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_another_metric_needs_a_population(entry_point, metric):
    with pytest.raises(sg.InputError, match="`population`"):
        ENTRY_POINTS[entry_point](OTHER_METRICS[metric])


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_a_population_on_the_reported_scale_is_refused(entry_point):
    assert ENTRY_POINTS[entry_point](RASCH, population=(5, 1)) is not None
    with pytest.raises(sg.InputError, match="not on a reported scale"):
        ENTRY_POINTS[entry_point](RASCH, population=(500, 100))


@pytest.mark.parametrize(
    "options",
    [
        {"mean_difficulty": 3},
        {"mean_difficulty": -3},
        {"slope": 0.3},
        {"slope": 15},
        {"spread": 2.5},
    ],
    ids=str,
)
def test_hard_easy_flat_and_steep_tests_run_under_the_standard_normal(options):
    test = build_standard_test(**options)
    actual = sg.accuracy(test, estimators="sum").reliability
    expected = sg.accuracy(test, estimators="sum", population=(0, 1)).reliability
    pd.testing.assert_frame_equal(actual, expected)


def test_unit_slopes_with_their_population():
    result = sg.accuracy(OTHER_METRICS["unit_slopes"], population=(0, 3.37**0.5), estimators="sum")
    assert result.reliability["parallel_forms"][0] == pytest.approx(0.763, abs=5e-4)


@pytest.mark.parametrize("shift", [0, 195])
def test_rasch_scores_need_no_population(shift):
    with pytest.warns(UserWarning, match="prior"):
        scores = sg.score(RASCH.rescale(1, shift), RASCH_RESPONSES)
    assert np.allclose(scores["mle"], RASCH_MLES + shift, atol=5e-4)
    assert not {"eap", "map", "sum_eap", "sum_map"} & set(scores)
    table = sg.conversion(RASCH.rescale(1, shift), estimators="tcc")
    assert np.allclose(table["theta"][[1, 3, 4, 5]], RASCH_MLES + shift, atol=5e-4)


def test_item_bounds_contain_the_extreme_scores_of_a_long_test():
    test = sg.Test.from_parameters("rasch", b=np.full(400, 10.0), D=1)
    scores = sg.score(test, np.tri(401, 400, -1)[[1, 400]], estimators="mle,wle")
    assert scores["mle"][0] == pytest.approx(10 - np.log(399), abs=1e-5)
    assert scores["wle"][1] == pytest.approx(10 + np.log(801), abs=1e-4)


def test_written_scores_are_those_whose_accuracy_is_reported():
    options = {"population": (5.5, 0.4), "estimators": ["tcc", "sum_eap"]}
    reported = sg.accuracy(RASCH, **options).conversion
    scores = sg.score(RASCH, np.tri(7, 6, -1), **options)
    assert np.allclose(reported["theta"], scores[["tcc", "sum_eap"]].T.to_numpy().ravel())
    assert np.allclose(reported["theta"], sg.conversion(RASCH, **options)["theta"])


def test_conditional_reliability_uses_the_population_variance():
    test = build_standard_test()
    result = sg.accuracy(test.rescale(10, 0), population=(0, 10), estimators="sum", theta=[0])
    slope = test.compute_item_mean_slopes([0]).sum()
    expected = slope**2 / (slope**2 + test.compute_item_variances([0]).sum())
    assert result.information["conditional_reliability"][0] == pytest.approx(expected)


@pytest.mark.parametrize("options", ["", "--skewness 0.5", "--prior 50 10"])
def test_command_names_the_remedy(options, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    OTHER_METRICS["mean_5" if "skew" in options else "t_scores"].table().to_csv("items.csv")
    assert main(f"accuracy items.csv --estimators sum {options} --out out".split()) == 2
    assert "--population" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
