import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import (
    MIXED,
    build_item_table,
    compute_estimates,
    compute_indices,
    enumerate_patterns,
    get_estimator_row,
    make_test,
)
from scipy.stats import norm

import scoregauge as sg

REFERENCES = sorted(path.parent for path in Path(__file__).parent.glob("reference/*/items.csv"))
TABLE = build_item_table(MIXED[:6], 5)
TEST, PATTERNS = sg.read_items(TABLE), enumerate_patterns(TABLE)


def assert_indices(actual, expected, tolerance=1e-4):
    assert actual[list(expected)].to_dict() == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("directory", REFERENCES, ids=lambda directory: directory.name)
def test_defaults_match_the_reference_answers(directory):
    settings = json.loads((directory / "settings.json").read_text())
    result = sg.accuracy(
        sg.read_items(directory / "items.csv"),
        population=(settings["mean"], settings["sd"]),
        cuts=[settings["cut"]],
    )
    for name, row in pd.read_csv(directory / "marginal.csv", index_col=0).iterrows():
        assert_indices(get_estimator_row(result, name), row.drop("source").to_dict(), 0.001)
    expected = pd.read_csv(directory / "conditional.csv")
    actual = expected[["estimator", "theta"]].merge(result.conditional, how="left")
    assert_allclose(actual[["mean", "csem"]], expected[["mean", "csem"]], atol=0.01)


def test_a_prior_bounds_and_a_mixed_population_match_enumeration():
    mixture = sg.Mixture([0.3, 0.7], [-1, 0.6], [0.5, 0.9])
    result = sg.accuracy(
        TEST,
        population=mixture,
        prior=(0.2, 1.5),
        bounds=(-3, 4),
        cuts=[0.4],
        subgroups={"low": (-1, 0.8)},
    )
    for name, scores in compute_estimates(TABLE, PATTERNS, (0.2, 1.5), (-3, 4)).items():
        expected = compute_indices(
            TABLE,
            PATTERNS,
            scores,
            0.4,
            density=lambda t: 0.3 * norm.pdf(t, -1, 0.5) + 0.7 * norm.pdf(t, 0.6, 0.9),
        )
        assert_indices(get_estimator_row(result, name), expected)
        subgroup = (
            result.subgroup_reliability.merge(result.subgroup_classification)
            .set_index("estimator")
            .loc[name]
        )
        assert_indices(
            subgroup, compute_indices(TABLE, PATTERNS, scores, 0.4, density=norm(-1, 0.8).pdf)
        )


@pytest.mark.parametrize("drift", [0, 0.5])
def test_merged_classes_match_enumeration_within_their_error_estimate(drift):
    table = build_item_table(["3pl"] * 18, 2, shift=0.7)
    true_table = table.assign(
        b=table["b"] + drift * np.random.default_rng(1).normal(size=18), c=table["c"] * (1 - drift)
    )
    test, patterns = sg.read_items(table), enumerate_patterns(table)
    result = sg.accuracy(
        test,
        estimators="eap,mle",
        true_items=sg.read_items(true_table) if drift else None,
        population=sg.Normal().to_grid(-5, 5, 41),
        prior=(0, 1),
        bounds=(-5, 5),
    )
    assert result.classes < len(patterns) / 3  # so merging is what is tested
    theta = np.linspace(-5, 5, 41)
    probabilities = np.exp(
        patterns @ (logs := sg.read_items(true_table).compute_log_probabilities(theta))[1::2]
        + (1 - patterns) @ logs[::2]
    )
    weights = norm.pdf(theta) / norm.pdf(theta).sum()
    for name, scores in sg.score(test, patterns, estimators="eap,mle")[["eap", "mle"]].items():
        mean, square = scores @ probabilities, scores**2 @ probabilities
        exact = np.cov(mean, aweights=weights, ddof=0) / (square @ weights - (mean @ weights) ** 2)
        row = get_estimator_row(result, name)
        assert abs(row["parallel_forms"] - exact) <= row["numerical_error"] <= 0.00102


def test_a_long_test_matches_simulation():
    test = make_test(["3pl", "3pl", "gpcm"] * 60)
    curves = sg.accuracy(test, estimators="eap,wle", theta=[-2.0, 1.0]).conditional
    for theta in -2.0, 1.0:
        scores = sg.score(
            test, sg.simulate(test, 30_000, theta=theta, rng=1), estimators="eap,wle"
        )[["eap", "wle"]]
        assert_allclose(
            curves.query("theta == @theta")[["mean", "csem"]].T,
            [scores.mean(), scores.std()],
            atol=0.004,
        )


def test_scales_and_weights_match_enumeration():
    weights, sums = np.array([1, 2.5, 0.7, 1.31, 1, 3]), PATTERNS.sum(axis=1)
    linear = sg.accuracy(
        TEST, scale=sg.LinearScale(4, 20, 12, 26), scale_cuts=[22], weights=weights
    )
    rounded = np.clip(np.floor(4 * compute_estimates(TABLE, PATTERNS)["wle"] + 20.5), 12, 26)
    assert_indices(
        get_estimator_row(linear, "scale_wle"), compute_indices(TABLE, PATTERNS, rounded, 0.5, 22)
    )
    threshold = weights @ TEST.compute_item_means([0.5])[:, 0]
    assert_indices(
        get_estimator_row(linear, "weighted_sum"),
        compute_indices(TABLE, PATTERNS, PATTERNS @ weights, 0.5, threshold),
    )

    scale = np.array([10, 10, 12, 15, 16, 20, 27, 30, 30.0])
    table_result = sg.accuracy(TEST, scale=scale, scale_cuts=[18], estimators="sum")
    cut = table_result.classification_by_cut["theta"][0]
    assert TEST.compute_true_score(cut) == pytest.approx(4.5)
    assert_indices(
        get_estimator_row(table_result, "scale"),
        compute_indices(TABLE, PATTERNS, scale[sums], cut, 18),
    )


def test_several_cuts_give_consistent_tables():
    result = sg.accuracy(TEST, cuts=[1, -1], score_cuts=[5])
    overall = result.classification.set_index("estimator")
    assert_allclose(overall[["accuracy", "false_positive", "false_negative"]].sum(axis=1), 1)
    diagonal = result.confusion.query("row_level == column_level").pivot_table(
        "share", "estimator", "table", "sum"
    )
    assert_allclose(diagonal.loc[overall.index], overall[["accuracy", "consistency"]])
    assert_allclose(overall.loc["tcc"], overall.loc["sum"])
    separate = sg.accuracy(TEST, cuts=[1]).classification["kappa"]
    assert_allclose(result.classification_by_cut.query("given == 1")["kappa"], separate, atol=1e-6)


def test_subscores_and_restricted_bounds_equal_separate_runs():
    test = sg.example_test()
    result = sg.accuracy(test, subscores="strand", estimators="mle")
    separate = sg.accuracy(
        test.select(test.get_column("strand") == "algebra"), estimators="mle"
    ).reliability
    assert result.subscore_reliability["parallel_forms"][0] == separate["parallel_forms"][0]
    restricted = sg.accuracy(test, estimators="mle", bounds=(-3, 3)).reliability["parallel_forms"][
        0
    ]
    assert result.bounds.query("upper_bound == 3")["parallel_forms"].item() == pytest.approx(
        restricted, abs=5e-4
    )


def test_negative_and_zero_slopes_work_and_only_tcc_is_left_out():
    table = build_item_table(["3pl", "3pl", "2pl", "3pl", "3pl"]).assign(a=[1.5, 1.2, -0.4, 0, 1.0])
    result, patterns = sg.accuracy(sg.read_items(table), cuts=[0.0]), enumerate_patterns(table)
    assert list(result.left_out) == ["tcc"]
    for name, scores in compute_estimates(table, patterns).items():
        assert_indices(get_estimator_row(result, name), compute_indices(table, patterns, scores))


def test_rasch_needs_a_population_which_responses_can_supply():
    test = make_test(["rasch"] * 25)
    with pytest.raises(sg.InputError, match="population"):
        sg.accuracy(test)
    responses = sg.simulate(test, 20_000, population=sg.SkewNormal(1, 1.5, 0.7), rng=1)
    fitted = sg.accuracy(test, responses=responses, population_shape="histogram").setting.population
    skewness = fitted.weights @ ((fitted.nodes - fitted.mean) / fitted.sd) ** 3
    assert_allclose([fitted.mean, fitted.sd], [1, 1.5], atol=0.05)
    assert skewness == pytest.approx(0.7, abs=0.15)


def test_a_population_on_another_scale_is_refused():
    with pytest.raises(sg.InputError, match="not on a reported scale"):
        sg.accuracy(TEST, population=(500, 100))


def test_true_theta_estimators_match_published_values_and_are_not_defaults():
    test = sg.read_items(Path(__file__).parent / "reference/form_y_3pl/items.csv")
    names = "true_theta_weighted,true_theta_mle,true_theta_eap"
    table = sg.accuracy(
        test, estimators=names, population=sg.Normal().to_grid(-5, 5, 51)
    ).reliability
    assert_allclose(
        [*table["parallel_forms"][:2], table["squared_correlation"][2]],
        [0.948, 0.936, 0.941],
        atol=0.002,
    )
    assert not sg.accuracy(TEST).reliability["estimator"].str.contains("true").any()


@pytest.mark.parametrize(
    "slopes, expected",
    [
        ([0.8, 0.9, 1.1, 1.2], [0.78975, 0.78570, 0.00410, 0.18661]),
        ([0.4, 0.6, 1.4, 1.6], [0.79738, 0.75308, 0.04289, 0.17222]),
    ],
)
def test_local_reliability_matches_enumeration_of_all_2_to_the_20_patterns(slopes, expected):
    result = sg.local_reliability(
        sg.Test.from_parameters(
            "2pl", a=np.repeat(slopes, 5), b=np.tile([-1, -0.5, 0, 0.5, 1], 4), D=1
        )
    )
    at_ten = result.by_score.loc[10, ["between_patterns", "within_patterns"]]
    assert_allclose([*result.reliability["reliability"], *at_ten], expected, atol=2e-5)


def test_lees_indices_match_irtq(external_data_directory):
    expected_values = json.loads(
        (external_data_directory / "expected/lee2010_classification_irtq.json").read_text()
    )
    result = sg.accuracy(
        sg.read_items(external_data_directory / expected_values["items"]),
        estimators="sum",
        score_cuts=expected_values["cuts"],
        population=sg.Normal().to_grid(-4, 4, 33),
    )
    assert_indices(
        get_estimator_row(result, "sum"),
        {name: expected_values[name] for name in ("accuracy", "consistency")},
        1e-6,
    )
    assert_allclose(
        result.confusion.query("table == 'accuracy'")["share"],
        np.ravel(expected_values["confusion_true_by_observed"]),
        atol=1e-6,
    )


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    test, runs = make_test(["3pl"] * 30), []
    for threads in "1", "2":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        responses = sg.simulate(test, 20_000, rng=1)
        runs.append(
            [
                sg.accuracy(test).reliability,
                sg.score(test, responses),
                sg.calibrate(responses, model="2pl").items,
            ]
        )
    assert all(first.equals(second) for first, second in zip(*runs, strict=True))
