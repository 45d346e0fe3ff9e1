"""`equate` on linked forms: conversions, the raw-to-scale table and the cost of linking error."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import scoregauge as sg
from scoregauge.cli import main
from scoregauge.equating.linking.constants import LinkingConstants

SCALE = sg.LinearScale(30, 500, 420, 580)


def build_pool():
    rng = np.random.default_rng(5)
    return sg.Test.from_parameters(
        "3pl", a=rng.uniform(0.9, 1.8, 32), b=rng.normal(0, 0.9, 32), c=0.15, D=1
    )


def build_linking(covariance=None):
    pool = build_pool()
    linking = sg.link(pool.select(range(20)).rescale(0.9, -0.3), pool.select(range(10, 32)))
    if covariance is None:
        return linking
    constants = linking.forms.constants
    constants = LinkingConstants(constants.slope, constants.intercept, np.array(covariance))
    linking.forms = replace(linking.forms, constants=constants)
    return linking


def test_true_score_equating_on_a_t_score_metric():
    source, target = (
        sg.Test.from_parameters("2pl", a=0.1, b=np.linspace(low, low + 40, 10), D=1)
        for low in (35, 30)
    )
    actual = sg.true_score_equating(target, source)["equivalent"]
    expected = [0, 0.66, 1.41, 2.25, 3.15, 4.10, 5.10, 6.16, 7.29, 8.53, 10]
    assert np.allclose(actual, expected, atol=0.005)
    with pytest.raises(sg.InputError, match="`population` is required"):
        sg.observed_score_equating(source, target)


def test_observed_score_equating_matches_enumeration():
    pool, nodes, weights = build_pool(), np.array([-1.0, 0.2, 1.5]), np.array([0.3, 0.5, 0.2])
    forms, distributions = (pool.select(range(4)), pool.select(range(4, 9))), []
    for form in forms:
        patterns = np.indices([2] * len(form)).reshape(len(form), -1).T
        curves = form.compute_probabilities(nodes)[patterns + form.offsets[:-1]].prod(axis=1)
        distributions.append(np.bincount(patterns.sum(axis=1), curves @ weights))
    source, target = distributions
    expected = np.interp(
        source.cumsum() - source / 2, np.append(0, target.cumsum()), np.arange(7) - 0.5
    )
    actual = sg.observed_score_equating(*forms, sg.Discrete(nodes, weights))
    assert np.allclose(actual["equivalent"], expected)


def test_raw_to_scale_table_inverts_the_linked_characteristic_curve():
    source = build_pool().select(range(20))
    result = sg.equate(build_linking(), scale=SCALE, levels={"Basic": None, "Proficient": 515})
    table = result.raw_to_scale.set_index("score")
    for score in range(5, 19):
        theta = brentq(lambda x, score=score: source.compute_true_score(x)[0] - score, -9, 9)
        assert table.loc[score, "unrounded_scale"] == pytest.approx(SCALE.compute_unrounded(theta))
    assert list(table.loc[[0, 3, 20], "scale"]) == [420, 420, 580]
    assert table["probability"].sum() == pytest.approx(1)
    proficient = table.query("level == 'Proficient'")
    cost = result.linking_cost.iloc[0]
    assert cost["raw_cut"] == proficient.index[0]
    assert cost["pass_rate"] == pytest.approx(proficient["probability"].sum())


@pytest.mark.parametrize("method", ["true_score", "observed_score"])
def test_a_target_table_is_interpolated_in_the_users_codes(method):
    values = np.round(200 + np.arange(23) ** 1.5)
    table = pd.DataFrame({"score": np.arange(22, 45), "scale": values})
    options = {"scale": table, "method": method, "lowest_code": 1, "scale_cuts": [250]}
    result = sg.equate(build_linking(), **options)
    actual = result.raw_to_scale
    assert list(actual["score"]) == list(range(20, 41))
    expected = np.interp(result.tables[method]["equivalent"], table["score"], values)
    assert np.allclose(actual["scale"], np.floor(expected + 0.5))
    assert result.linking_cost["raw_cut"][0] == actual.query("scale >= 250")["score"].min()


def test_linking_cost_matches_simulated_links():
    covariance = [[0.004, -0.001], [-0.001, 0.01]]
    linking = build_linking(covariance)
    result = sg.equate(linking, cut=0.6, scale=replace(SCALE, step=0))
    cost, forms, rng = result.linking_cost.iloc[0], linking.forms, np.random.default_rng(0)
    slope, intercept = forms.constants.slope, forms.constants.intercept
    unlinked = forms.source.rescale(1 / slope, -intercept / slope)
    responses = sg.simulate(unlinked, 400_000, rng=rng)
    theta, sums = responses.index.to_numpy(), responses.to_numpy().sum(axis=1)

    slopes, intercepts = rng.multivariate_normal([slope, intercept], covariance, len(sums)).T
    passes = sums >= cost["raw_cut"]
    accuracy = (passes == (slope * theta + intercept >= 0.6)).mean()
    accuracy_with_error = (passes == (slopes * theta + intercepts >= 0.6)).mean()
    assert cost["accuracy"] == pytest.approx(accuracy, abs=0.002)
    assert cost["accuracy_loss"] == pytest.approx(accuracy - accuracy_with_error, abs=8e-4)
    assert cost["accuracy_loss"] > 0.002

    raw_cuts = np.ceil(unlinked.compute_true_score((0.6 - intercepts[:4000]) / slopes[:4000]))
    pass_rates = 1 - np.searchsorted(np.sort(sums), raw_cuts) / len(sums)
    assert cost["pass_rate_se"] == pytest.approx(pass_rates.std(), rel=0.05)
    assert cost["pass_rate_lower"] < cost["pass_rate"] < cost["pass_rate_upper"]

    theta_at_12 = (result.true_score["theta"][12] - intercept) / slope
    expected_se = 30 * (slopes * theta_at_12 + intercepts).std()
    assert result.raw_to_scale["scale_se"][12] == pytest.approx(expected_se, rel=0.01)


def test_item_tables_get_a_jackknife_error():
    target = sg.Test.from_parameters("rasch", b=np.linspace(-2, 2, 9), D=1)
    shifts = np.random.default_rng(0).normal(0, 0.1, 9)
    source = target.with_difficulties(target.difficulties + shifts[:, None])
    linking = sg.link(source, target, method="mean_mean")
    with pytest.raises(sg.InputError, match="`population` is required"):
        sg.equate(linking)
    result = sg.equate(linking, population=(0, 1.5))
    assert result.linking_cost["theta_se"][0] == pytest.approx(shifts.std(ddof=1) / 3)


def test_testlet_effects_are_integrated_out():
    table = build_pool().table().assign(testlet=np.arange(32) // 4, a_specific=1.0)
    pool = sg.read_items(table)
    source, target = pool.select(range(8)), build_pool().select(range(8))
    actual = sg.equate(source=source, target=target, score_cuts=[6]).linking_cost.iloc[0]
    sums = sg.simulate(source, 200_000, rng=0).to_numpy().sum(axis=1)
    assert actual["pass_rate"] == pytest.approx((sums >= actual["raw_cut"]).mean(), abs=0.004)

    noisy = pool.with_difficulties(pool.difficulties + np.resize([0.1, -0.1], (32, 1)))
    result = sg.equate(sg.link(noisy.select(range(12)), pool.select(range(12))))
    assert 0.01 < result.linking_cost["theta_se"][0] < 0.06


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "A"}, "fixes `source`"),
        ({"cut": np.nan}, "`cut` must be finite"),
        ({"source_weight": 1.5}, r"`source_weight` must be in \[0, 1\]; got 1.5"),
        ({"scale_cuts": [500]}, "needs a reported scale"),
        ({"levels": {"Pass": 500}}, "need `scale`"),
        ({"score_cuts": [23]}, r"\(0, 22\]"),
        ({"source_items": ["x"]}, "`source_items`"),
        ({"method": "linear"}, "observed_score"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(sg.InputError, match=message):
        sg.equate(build_linking(), **options)


def test_command_takes_a_link_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_linking().save("linking")
    arguments = "equate linking --linear-scale 30 500 --scale-limits 420 580 --level Pass=515"
    assert main([*arguments.split(), "--out", "out"]) == 0
    actual = pd.read_csv("out/raw_to_scale.csv")
    expected = sg.equate(build_linking(), scale=SCALE).raw_to_scale
    assert np.allclose(actual["scale"], expected["scale"])
    assert set(actual["level"]) == {"Below Pass", "Pass"}
