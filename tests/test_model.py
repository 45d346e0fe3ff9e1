import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import MIXED, build_item_table, compute_item_probabilities, make_test
from scipy import stats

import scoregauge as sg
from scoregauge.study.config.schema import PoolPart, Tuning
from scoregauge.study.manipulations import AbilityErrorTest, apply_manipulations, parse_manipulation
from scoregauge.study.pools import generate_pool, tune_pool

THETA = np.linspace(-4, 4, 9)


def test_probabilities_match_textbook_formulas():
    table = build_item_table(MIXED, steps=3)
    assert_allclose(
        sg.read_items(table).compute_probabilities(THETA),
        np.vstack(compute_item_probabilities(table, THETA)),
        rtol=1e-9,
    )


def test_derivatives_match_finite_differences():
    test, h = make_test(MIXED, steps=3), 1e-4
    low, middle, high = (test.compute_log_probabilities(THETA + k * h) for k in (-1, 0, 1))
    first, second = test.compute_log_derivatives(THETA)
    assert_allclose(first, (high - low) / (2 * h), atol=1e-6)
    assert_allclose(second, (high - 2 * middle + low) / h**2, atol=1e-5)
    for column in range(test.parameters.shape[1] - 2):
        step = h * np.eye(test.parameters.shape[1])[column]
        low, high = (
            test.with_parameters(test.parameters + k * step).compute_log_probabilities(THETA)
            for k in (-1, 1)
        )
        assert_allclose(
            test.compute_parameter_gradients(THETA)[:, column], (high - low) / (2 * h), atol=1e-6
        )


def test_tail_probabilities_keep_their_precision():
    test = sg.Test.from_parameters("2pl", a=[2.0], b=[0.0], D=1)
    assert_allclose(test.compute_log_probabilities([100.0])[0], -200)


def test_information_and_lords_bias_match_the_papers_equations_4_and_5():
    table = build_item_table(["3pl"] * 12)
    a, b, c = (table[name].to_numpy()[:, None] for name in "abc")
    star = 1 / (1 + np.exp(-1.7 * a * (THETA - b)))
    p = c + (1 - c) * star
    information = (1.7 * a * star) ** 2 * (1 - p) / p
    actual = sg.accuracy(sg.read_items(table), estimators="sum", theta=THETA).information
    assert_allclose(actual["information_csem"], information.sum(axis=0) ** -0.5)
    assert_allclose(
        actual["lord_bias"],
        1.7 * (a * information * (star - 0.5)).sum(axis=0) / information.sum(axis=0) ** 2,
    )


@pytest.mark.parametrize(
    "population",
    [sg.Normal(1, 2), sg.SkewNormal(0.5, 1.5, -0.8), sg.Mixture([1, 3], [-2, 1], [0.4, 1])],
)
def test_quadrature_and_samples_have_the_stated_moments(population):
    nodes, weights = population.build_quadrature(0.5)
    assert_allclose(
        [weights @ nodes, weights @ (nodes - population.mean) ** 2],
        [population.mean, population.sd**2],
        atol=1e-5,
    )
    sample = population.sample(200_000, np.random.default_rng(1))
    skewness = weights @ ((nodes - population.mean) / population.sd) ** 3
    assert_allclose(
        [sample.mean(), sample.std(), stats.skew(sample)],
        [population.mean, population.sd, skewness],
        atol=0.02,
    )


def test_manipulations_clip_at_zero():
    test = sg.Test.from_parameters("3pl", a=[0.3, 1.0], b=[1, -1], c=[0.1, 0.3], D=1.7)
    table = apply_manipulations(
        test, parse_manipulation("a-0.5 and c-0.15 and b+2"), np.random.default_rng(0)
    ).table()
    assert_allclose(table[["a", "c"]], [[0, 0], [0.5, 0.15]])
    assert table["b"][1] == pytest.approx(1)


def test_noise_for_each_response_matches_simulation():
    test, noise = make_test(MIXED), np.random.default_rng(0).normal(0.5, 2, 100_000)
    assert_allclose(
        AbilityErrorTest.from_test(test, 2).compute_probabilities([0.5])[:, 0],
        test.compute_probabilities(noise).mean(axis=1),
        atol=0.005,
    )


def test_pools_have_exactly_their_moments_and_tuning_meets_its_targets():
    part = {
        "model": "3pl",
        "count": 60,
        "a": {"mean": 0.93, "sd": 0.57},
        "b": {"mean": 0.2, "sd": 1.7},
        "c": {"mean": 0.2, "sd": 0.08},
    }
    pool = generate_pool([PoolPart(**part)], 1, np.random.default_rng(3))
    values = pool.table()[["a", "b", "c"]]
    assert_allclose([values.mean(), values.std(ddof=0)], [[0.93, 0.2, 0.2], [0.57, 1.7, 0.08]])
    row = sg.accuracy(
        tune_pool(pool, Tuning(mean_share=0.64, reliability=0.848)), estimators="sum"
    ).reliability.iloc[0]
    assert_allclose([row["mean"] / 60, row["parallel_forms"]], [0.64, 0.848], atol=1e-5)


def test_simulated_proportions_match_probabilities():
    test = make_test(MIXED)
    responses = sg.simulate(test, 100_000, theta=0.3, rng=1)
    proportions = np.concatenate([np.bincount(responses[name]) for name in test.names]) / 100_000
    assert_allclose(proportions, test.compute_probabilities([0.3])[:, 0], atol=0.006)
    assert sg.simulate(test, 50, rng=2).equals(sg.simulate(test, 50, rng=2))
