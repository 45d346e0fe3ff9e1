"""Reported scales, performance levels, and cuts on histograms, tables and falling curves."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import scoregauge as sg
from scoregauge.cli import main
from scoregauge.scales.performance_levels import as_levels

TEST = sg.example_test()
KNOTS = [-3, -1, 0.1, 1.3, 3], [440, 470, 500, 530, 560]
RATING_ITEMS = sg.Test.from_parameters(
    "grm", a=np.linspace(2, 3, 8), b=np.linspace(-0.5, 0.5, 8)[:, None] + [-1, 0, 0.6, 1.4], D=1
)
FALLING = sg.Test.from_parameters("2pl", a=[-1, -1.5, -2], b=[0, 1, -1], D=1)


def test_piecewise_scale_interpolates_rounds_and_clips():
    scale = sg.PiecewiseLinearScale(*KNOTS)
    assert list(scale([-9, -2, 0.1, 0.72, 9])) == [440, 455, 500, 516, 560]
    assert scale.invert(515) == pytest.approx(0.7)
    assert np.allclose(scale.compute_slope([-2, 1]), [15, 25])
    extended = sg.PiecewiseLinearScale(*KNOTS, lowest=400, step=0)
    assert list(extended([-4, -9, 9])) == [425, 400, 560]


@pytest.mark.parametrize(
    "knots", [([0], [1]), ([0, 1], [2, 2]), ([0, 0], [1, 2]), ([0, np.nan], [1, 2]), ([0, 1], [1])]
)
def test_invalid_knots_are_refused(knots):
    with pytest.raises(sg.InputError, match="piecewise linear scale needs"):
        sg.PiecewiseLinearScale(*knots)


def test_piecewise_scale_scores_match_simulation():
    knots = pd.DataFrame(dict(zip(["theta", "scale"], KNOTS, strict=True)))
    result = sg.accuracy(TEST, estimators="sum_eap", scale=knots, scale_cuts=[530])
    responses = sg.simulate(TEST, 200_000, rng=0)
    theta = sg.score(TEST, responses, estimators="sum_eap")["sum_eap"]
    reported = np.floor(np.interp(theta, *KNOTS) + 0.5)
    errors = reported - np.interp(responses.index, *KNOTS)
    rmse = result.reliability.set_index("estimator")["rmse"]["scale_sum_eap"]
    assert rmse == pytest.approx(np.sqrt((errors**2).mean()), rel=0.006)
    by_cut = result.classification_by_cut.set_index("estimator").loc["scale_sum_eap"]
    assert by_cut["theta"] == pytest.approx(1.3)
    agreement = (reported >= 530) == (responses.index >= 1.3)
    assert by_cut["accuracy"] == pytest.approx(agreement.mean(), abs=0.002)


def test_levels_classify_scores():
    levels = as_levels({"Advanced": 0.3, "Basic": None, "Proficient": 0.1})
    actual = levels.classify([0.0, 0.1, 0.7 - 0.4, np.nan])
    assert list(actual[:3]) == ["Basic", "Proficient", "Advanced"] and pd.isna(actual[3])
    assert as_levels({"Pass": 500}).names == ("Below Pass", "Pass")


@pytest.mark.parametrize(
    "levels", [{}, {"A": None}, {"A": 1, "B": 1}, {"A": None, "B": None}, {"A": "high"}, [500]]
)
def test_invalid_levels_are_refused(levels):
    with pytest.raises(sg.InputError, match="`levels`"):
        as_levels(levels)


def test_levels_are_cuts_on_the_reported_scale():
    options = {"estimators": "sum_eap", "scale": sg.LinearScale(20, 500)}
    named = sg.accuracy(TEST, levels={"Basic": None, "Proficient": 510}, **options)
    expected = sg.accuracy(TEST, scale_cuts=[510], **options)
    pd.testing.assert_frame_equal(named.classification, expected.classification)
    with pytest.raises(sg.InputError, match="`levels`"):
        sg.accuracy(TEST, levels={"Pass": 510}, cuts=[0], **options)


@pytest.mark.parametrize("cut", [0, 0.001, 0.125, 0.6])
def test_a_cut_splits_a_histogram_bin(cut):
    nodes = np.linspace(-6, 6, 49)
    options = {"estimators": "sum,sum_eap", "cuts": [cut]}
    result = sg.accuracy(TEST, population=sg.Histogram(nodes, norm.pdf(nodes)), **options)
    continuous = sg.accuracy(TEST, **options)
    columns = ["true_pass_rate", "pass_rate", "accuracy", "consistency", "false_positive"]
    actual, expected = (each.classification_by_cut[columns] for each in (result, continuous))
    assert np.allclose(actual, expected, atol=0.0015)
    assert np.allclose(result.reliability["sem"], continuous.reliability["sem"], atol=1e-4)


def test_histogram_bins_are_uniform_and_discrete_nodes_are_exact():
    nodes, weights = [-1, 0, 1], [1, 2, 1]
    for population, expected in (sg.Histogram, 0.4), (sg.Discrete, 0.25):
        result = sg.accuracy(
            TEST,
            estimators="sum",
            cuts=[0.2],
            subgroups={"all": population(nodes, weights)},
            population=population(nodes, weights),
        )
        for table in result.classification_by_cut, result.subgroup_classification_by_cut:
            assert table["true_pass_rate"][0] == pytest.approx(expected)
        confusion = result.confusion.query("table == 'accuracy' and row_level == 1")
        assert confusion["share"].sum() == pytest.approx(expected)


def test_a_scale_cut_lies_where_the_interpolated_table_reaches_it():
    values = 400 + 6.0 * np.arange(TEST.max_score + 1)
    result = sg.accuracy(TEST, estimators="sum", scale=values, scale_cuts=[523])
    by_cut = result.classification_by_cut.set_index("estimator")
    assert TEST.compute_true_score(by_cut["theta"]) == pytest.approx([20.5, 20.5])
    assert by_cut["true_pass_rate"]["scale"] == pytest.approx(norm.sf(by_cut["theta"]["scale"]))
    pass_rate = result.distribution.query("score >= 21")["probability"].sum()
    assert np.allclose(by_cut["pass_rate"], pass_rate)
    assert list(by_cut["raw_cut"]) == [21, 21]


def test_a_falling_score_passes_below_its_threshold():
    result = sg.accuracy(FALLING, estimators="sum,tcc", cuts=[0])
    assert np.allclose(result.classification["accuracy"], 0.754, atol=5e-4)


def test_falling_scores_classify_like_their_mirror_images():
    rising = sg.Test.from_parameters("2pl", a=[1, 1.5, 2], b=[0, 1, -1], D=1)
    options = {"estimators": "sum", "cuts": [-0.6, 0.4]}
    expected = sg.accuracy(rising, weights=[1, 2, 3], **options).classification.iloc[:, 1:]
    for test, weights in (FALLING, [1, 2, 3]), (rising, [-1, -2, -3]):
        actual = sg.accuracy(test, weights=weights, **options).classification.iloc[:, 1:]
        assert np.allclose(actual, expected, atol=1e-6)


def test_raw_scores_are_in_the_users_codes():
    values = np.linspace(38, 81, 33).round(1)
    options = {"estimators": "sum,sum_eap", "theta": [0.0]}
    from_zero = sg.accuracy(RATING_ITEMS, scale=values, score_cuts=[14], **options)
    table = pd.DataFrame({"score": np.arange(8, 41), "scale": values})
    result = sg.accuracy(RATING_ITEMS, scale=table, score_cuts=[22], lowest_code=1, **options)

    pd.testing.assert_frame_equal(result.classification, from_zero.classification)
    assert list(result.distribution["score"]) == list(range(8, 41))
    assert np.allclose(result.conversion["score"], from_zero.conversion["score"] + 8)
    assert np.allclose(result.conversion["scale"], from_zero.conversion["scale"])
    for name, column in ("reliability", "mean"), ("conditional", "mean"):
        differences = result.tables[name][column] - from_zero.tables[name][column]
        assert np.allclose(differences, 8 * (result.tables[name]["estimator"] == "sum"))
    assert np.allclose(result.reliability["bias"], from_zero.reliability["bias"])
    assert np.allclose(result.information["true_score"], from_zero.information["true_score"] + 8)
    assert result.classification_by_cut["threshold"][0] == 22

    with pytest.raises(sg.InputError, match="`lowest_code`"):
        sg.accuracy(RATING_ITEMS, scale=table, **options)
    with pytest.raises(sg.InputError, match=r"\(8, 40\]"):
        sg.accuracy(RATING_ITEMS, score_cuts=[5], lowest_code=1, **options)


def test_lowest_code_option_applies_without_responses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RATING_ITEMS.table().to_csv("items.csv", index=False)
    pd.DataFrame({"score": np.arange(8, 41), "scale": np.arange(33) + 40}).to_csv(
        "scale.csv", index=False
    )
    arguments = "items.csv --estimators sum --lowest-code 1 --score-cut 22 --scale scale.csv"
    assert main(["accuracy", *arguments.split(), "--out", "out"]) == 0
    expected = sg.accuracy(RATING_ITEMS, estimators="sum", score_cuts=[14]).classification_by_cut
    actual = pd.read_csv("out/classification_by_cut.csv")
    assert np.allclose(actual["pass_rate"], expected["pass_rate"][0])


def test_too_many_cuts_are_refused():
    with pytest.raises(sg.InputError, match="at most 50 cuts; got 300"):
        sg.accuracy(TEST, cuts=np.linspace(-3, 3, 300))
