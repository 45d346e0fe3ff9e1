"""`composite` and `prmse`, against enumeration, simulation and the joint form."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import scoregauge as sg

CLASSIFICATION = ["accuracy", "consistency", "kappa", "false_positive", "false_negative"]
CORRELATIONS = np.array([[1, 0.7, 0.5], [0.7, 1, 0.3], [0.5, 0.3, 1]])


def build_subtest(label, item_count, seed):
    rng = np.random.default_rng(seed)
    return sg.Test.from_parameters(
        "3pl",
        a=rng.uniform(1, 2, item_count),
        b=rng.normal(0, 0.8, item_count),
        c=0.15,
        D=1,
        names=[f"{label}{index}" for index in range(item_count)],
    )


TESTS = {label: build_subtest(label, 8 + 2 * seed, seed) for seed, label in enumerate("abc")}


@pytest.fixture(scope="module")
def results():
    return {label: sg.accuracy(test, estimators="sum,eap") for label, test in TESTS.items()}


@pytest.fixture(scope="module")
def simulation():
    """True scores by subtest and examinee, and the summed scores of two administrations."""
    rng = np.random.default_rng(0)
    theta = rng.multivariate_normal(np.zeros(3), CORRELATIONS, 600_000).T
    pairs = list(zip(TESTS.values(), theta, strict=True))
    sums = [[test.draw_outcomes(x, rng).sum(axis=0) for test, x in pairs] for _ in range(2)]
    return np.array([test.compute_true_score(x) for test, x in pairs]), np.array(sums)


def assert_classification(row, true_levels, levels):
    assert row["accuracy"] == pytest.approx((levels == true_levels).mean(), abs=0.002)
    assert row["consistency"] == pytest.approx((levels[0] == levels[1]).mean(), abs=0.002)
    assert row["false_positive"] == pytest.approx((levels > true_levels).mean(), abs=0.002)


def test_two_short_subtests_match_enumeration():
    tests, weights, correlation, cut = (
        [TESTS[x].select(range(4)) for x in "ab"],
        [0.4, 0.6],
        0.7,
        0.3,
    )
    # The first coordinate is the true composite, so that the integral can be split at the cut.
    covariance = np.array([[1, correlation], [correlation, 1]])
    sd = np.sqrt(weights @ covariance @ weights)
    direction = covariance @ weights / sd
    residual = np.sqrt(1 - direction**2) * [1, -1]
    first, first_weights = sg.Normal().build_quadrature(0.2, [cut / sd])
    second, second_weights = sg.Normal().build_quadrature(0.5)
    first, second = np.array(list(product(first, second))).T
    node_weights = np.outer(first_weights, second_weights).ravel()
    patterns, scores, probabilities = np.indices([2] * 4).reshape(4, -1).T, [], []
    for test, theta in zip(
        tests, np.outer(direction, first) + np.outer(residual, second), strict=True
    ):
        scores.append(sg.score(test, patterns, estimators="eap")["eap"].to_numpy())
        probabilities.append(
            test.compute_probabilities(theta)[patterns + test.offsets[:-1]].prod(1)
        )
    totals = weights[0] * scores[0][:, None] + weights[1] * scores[1]
    mean, square, passes = (
        np.einsum("ij,in,jn->n", values, *probabilities)
        for values in (totals, totals**2, 1.0 * (totals >= cut))
    )
    variance = node_weights @ square - (node_weights @ mean) ** 2
    expected = {
        "parallel_forms": 1 - node_weights @ (square - mean**2) / variance,
        "squared_correlation": (node_weights @ (mean * first)) ** 2 / variance,
        "rmse": np.sqrt(node_weights @ (square - 2 * mean * sd * first + (sd * first) ** 2)),
        "accuracy": node_weights @ np.where(sd * first >= cut, passes, 1 - passes),
        "consistency": node_weights @ (passes**2 + (1 - passes) ** 2),
    }

    subtests = [sg.accuracy(test, estimators="eap") for test in tests]
    result = sg.composite(subtests, weights, correlation, cuts=[cut])
    actual = result.reliability.iloc[0].to_dict() | result.classification.iloc[0].to_dict()
    for name, value in expected.items():
        assert actual[name] == pytest.approx(value, abs=3e-4 if name in CLASSIFICATION else 5e-5)
    conditional = result.conditional
    density = norm.pdf(conditional["true_composite"] / sd)
    sem = np.sqrt(np.average(conditional["csem"] ** 2, weights=density))
    assert sem == pytest.approx(actual["sem"], rel=0.003)


def test_correlations_of_one_give_the_joint_form(results):
    weights = [1, 2, 0.5]
    joint = sg.accuracy(
        sg.Test.concatenate(list(TESTS.values())),
        estimators="sum",
        weights=np.repeat(weights, [len(test) for test in TESTS.values()]),
        cuts=[-0.5, 0.8],
    )
    by_cut = joint.classification_by_cut.query("estimator == 'weighted_sum'")
    result = sg.composite(results, weights, np.ones((3, 3)), "sum", by_cut["threshold"])
    columns = ["parallel_forms", "squared_correlation", "sem", "rmse", "mean"]
    assert np.allclose(result.reliability[columns], joint.reliability[columns][1:], atol=1e-4)
    for name in "classification", "classification_by_cut":
        expected = joint.tables[name].query("estimator == 'weighted_sum'")[CLASSIFICATION]
        assert np.allclose(result.tables[name][CLASSIFICATION], expected, atol=7e-4)


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        ("wle", {"true_items": TESTS["c"].rescale(1, 0.3)}),
        ("scale_eap", {"scale": sg.LinearScale(4, 20, 14, 25)}),
        ("sum", {"lowest_code": 1, "population": sg.SkewNormal(0, 1, 0.6)}),
        ("weighted_sum", {"weights": np.linspace(1, 2, 12)}),
        ("eap", {"design": sg.Adaptive(min_items=3, max_items=6, stop_se=0.55)}),
        ("eap", {"design": sg.Booklets({"x": TESTS["c"].names[:8], "y": TESTS["c"].names[5:]})}),
    ],
)
def test_one_subtest_gives_its_own_result(estimator, options):
    estimators = {"scale_eap": "eap", "weighted_sum": "sum"}.get(estimator, estimator)
    subtest = sg.accuracy(TESTS["c"], estimators=estimators, cuts=[0.4], **options)
    rows = {
        name: table[table["estimator"] == estimator]
        for name, table in subtest.tables.items()
        if "estimator" in table
    }
    cuts = rows["classification_by_cut"]["threshold"]
    result = sg.composite([subtest], estimator=estimator, cuts=cuts)
    for name, columns in [
        ("reliability", ["parallel_forms", "squared_correlation", "sem", "rmse", "mean"]),
        ("classification", CLASSIFICATION),
    ]:
        assert np.allclose(result.tables[name][columns], rows[name][columns], atol=5e-4)


@pytest.mark.parametrize(
    "options",
    [{}, {"step": 2, "intercept": 0.5}, {"step": 1, "limits": (6, 16)}, {"weights": [1, 1, -0.5]}],
    ids=str,
)
def test_totals_match_simulation(results, simulation, options):
    true_scores, sums = simulation
    options = {"weights": [0.5, 1, 0.25]} | options
    cuts, limits = [9, 13], options.get("limits", (-np.inf, np.inf))
    result = sg.composite(results, correlations=CORRELATIONS, estimator="sum", cuts=cuts, **options)
    true_totals = options["weights"] @ true_scores + options.get("intercept", 0)
    totals = options["weights"] @ sums + options.get("intercept", 0)
    if step := options.get("step"):
        totals = np.clip(step * np.floor(totals / step + 0.5), *limits)

    reliability = result.reliability.iloc[0]
    assert reliability["parallel_forms"] == pytest.approx(np.corrcoef(totals)[0, 1], abs=0.002)
    errors = totals - np.clip(true_totals, *limits)
    assert reliability["rmse"] == pytest.approx(np.sqrt((errors**2).mean()), rel=0.003)
    assert reliability["mean"] == pytest.approx(totals.mean(), abs=0.02)
    levels, true_levels = (np.searchsorted(cuts, x, "right") for x in (totals, true_totals))
    assert_classification(result.classification.iloc[0], true_levels, levels)
    assert_classification(result.classification_by_cut.iloc[1], true_levels > 1, levels > 1)
    for row in result.conditional.query("8 < true_composite < 14").iloc[::6].itertuples():
        nearby = totals[:, np.abs(true_totals - row.true_composite) < 0.25]
        assert row.csem == pytest.approx(np.diff(nearby, axis=0).std() / np.sqrt(2), rel=0.025)


@pytest.mark.parametrize("min_passed", [None, 2])
def test_conjunctive_rules_match_simulation(results, simulation, min_passed):
    true_scores, sums = simulation
    part_cuts = np.array([4, 5, 6])
    result = sg.composite(
        results, None, CORRELATIONS, "sum", [20], part_cuts=part_cuts, min_passed=min_passed
    )
    true_passes, passes = (
        (scores >= part_cuts[:, None]).sum(axis=-2) >= (min_passed or 3) for scores in simulation
    )
    parts_only, with_total = (row for _, row in result.conjunctive.iterrows())
    assert_classification(parts_only, true_passes, passes)
    assert parts_only["true_pass_rate"] == pytest.approx(true_passes.mean(), abs=0.002)
    true_passes &= true_scores.sum(axis=0) >= 20
    assert_classification(with_total, true_passes, passes & (sums.sum(axis=1) >= 20))


def test_differences_and_prmse_match_simulation(results, simulation):
    true_scores, sums = simulation
    result = sg.composite(results, correlations=CORRELATIONS, estimator="sum")
    difference = result.differences.set_index(["subtest_1", "subtest_2"]).loc["a", "c"]
    for column, scores in [
        ("parallel_forms", sums),
        ("standardized_parallel_forms", sums / sums.std(axis=2, keepdims=True)),
    ]:
        expected = np.corrcoef(scores[:, 0] - scores[:, 2])[0, 1]
        assert difference[column] == pytest.approx(expected, abs=0.003)

    predictors = np.column_stack([np.ones(sums.shape[2]), sums[0, 0], sums[0].sum(axis=0)])
    for column, indices in {"subscore": [0, 1], "total": [0, 2], "augmented": [0, 1, 2]}.items():
        residual = np.linalg.lstsq(predictors[:, indices], true_scores[0])[1][0]
        expected = 1 - residual / true_scores[0].var() / len(predictors)
        assert result.subscores[f"prmse_{column}"][0] == pytest.approx(expected, abs=0.003)


def test_correlations_are_estimated_from_responses():
    rng = np.random.default_rng(1)
    tests = dict(TESTS)
    tests["c"] = sg.read_items(TESTS["c"].table().assign(testlet=np.arange(12) // 6, a_specific=1))
    theta = rng.multivariate_normal(np.full(3, 0.6), CORRELATIONS, 12_000).T
    samples = [
        sg.simulate(test, theta=x, rng=rng) for test, x in zip(tests.values(), theta, strict=True)
    ]
    responses = pd.concat([sample.reset_index(drop=True) for sample in samples], axis=1)
    responses = responses.mask(rng.random(responses.shape) < 0.02)
    subtests = {label: sg.accuracy(test, estimators="sum") for label, test in tests.items()}
    result = sg.composite(subtests, estimator="sum", responses=responses)
    assert np.allclose(result.correlations.set_index("subtest"), CORRELATIONS, atol=0.035)
    assert any("assumes normal (mean 0, SD 1)" in note for note in result.notes)
    expected = sg.prmse(responses, {label: test.names for label, test in tests.items()})
    pd.testing.assert_frame_equal(result.observed_subscores, expected)


def test_prmse_matches_the_subscore_package(external_data_directory):
    responses = pd.read_csv(
        external_data_directory / "expected/subscores/timss2011_g8_responses.csv"
    )
    expected = pd.read_csv(
        external_data_directory / "expected/subscores/timss2011_g8_expected_prmse.csv"
    )
    subtests = dict(enumerate(np.split(responses.columns.to_numpy(), [9, 18, 24])))
    actual = sg.prmse(responses, subtests).filter(like="prmse")
    assert np.allclose(actual, expected[["prmse_s", "prmse_x", "prmse_sx"]])


def test_labelled_arguments_are_aligned_by_name(results):
    matrix = pd.DataFrame(CORRELATIONS, list("abc"), list("abc")).iloc[::-1, ::-1]
    actual = sg.composite(
        results, {"c": 3, "a": 1, "b": 2}, matrix, {"a": "sum", "c": "eap", "b": "eap"}
    )
    expected = sg.composite(results, [1, 2, 3], CORRELATIONS, ["sum", "eap", "eap"])
    pd.testing.assert_frame_equal(actual.reliability, expected.reliability)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"correlations": None}, "`correlations`"),
        ({"correlations": np.eye(2)}, "3 × 3"),
        ({"correlations": 1.2}, r"outside \[-1, 1\]"),
        ({"correlations": -0.6}, "not positive semidefinite"),
        ({"correlations": 2 * CORRELATIONS}, "must be 1"),
        ({"correlations": np.tril(CORRELATIONS)}, "not symmetric"),
        ({"correlations": CORRELATIONS * np.nan}, "not a finite number"),
        ({"weights": [1, 2]}, "one value for each of the 3"),
        ({"weights": {"a": 1, "b": 1, "x": 1}}, "must name the subtests a, b, c"),
        ({"weights": [0, 0, 0]}, "must not all be 0"),
        ({"estimator": "wle"}, "has only sum, eap"),
        ({"part_cuts": {"a": 0}, "min_passed": 2}, "`min_passed`"),
        ({"cuts": [9], "limits": (0, 5)}, "`limits`"),
        ({"step": -1}, "`step`"),
    ],
)
def test_invalid_arguments_are_refused(results, options, message):
    with pytest.raises(sg.InputError, match=message):
        sg.composite(results, **{"correlations": CORRELATIONS} | options)


def test_a_difference_of_identical_abilities_has_no_true_variance(results):
    result = sg.composite([results["a"]] * 2, [1, -1], 1, "sum", cuts=[1])
    assert result.reliability["parallel_forms"][0] == pytest.approx(0, abs=1e-9)
    assert result.classification_by_cut["true_pass_rate"][0] == 0
    assert any("recur" in note for note in result.notes)


def test_result_saves_loads_and_pickles(results, tmp_path):
    result = sg.composite(results, correlations=0.5, cuts=[0], part_cuts={"a": 0, "b": 0})
    pickle.loads(pickle.dumps(result)).save(tmp_path / "out")
    loaded = sg.Composite.load(tmp_path / "out")
    pd.testing.assert_frame_equal(loaded.conjunctive, result.conjunctive)
    assert len(loaded.plot().axes[0].lines) == 3
