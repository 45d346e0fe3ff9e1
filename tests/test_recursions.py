import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import MIXED, build_item_table, compute_log_likelihoods, enumerate_patterns, make_test
from scipy import stats

import scoregauge as sg
from scoregauge.model.grid import Grid
from scoregauge.score_tables.likelihood_classes import LikelihoodClassRecursion
from scoregauge.score_tables.summed import SummedScoreTable
from scoregauge.score_tables.weighted import compute_weighted_distributions

THETA = np.linspace(-4, 4, 9)
models = st.lists(st.sampled_from(MIXED), min_size=2, max_size=18).map(
    lambda model_names: ["2pl", *model_names]
)
seeds = st.integers(0, 10**6)
RELIABILITIES = ["parallel_forms", "squared_correlation"]


def test_summed_table_matches_enumeration():
    table = build_item_table(MIXED)
    patterns = enumerate_patterns(table)
    expected = (patterns.sum(axis=1) == np.arange(12)[:, None]) @ np.exp(
        compute_log_likelihoods(table, patterns, THETA)
    )
    assert_allclose(
        SummedScoreTable(sg.read_items(table)).compute_probabilities(THETA), expected, rtol=1e-9
    )


def test_long_summed_table_matches_the_binomial_where_doubles_underflow():
    test = sg.Test.from_parameters("3pl", b=np.zeros(1500), c=0.5, D=1)
    theta = np.array([-3.0, -2.9])
    expected = stats.binom.logpmf(
        np.arange(1501)[:, None], 1500, test.compute_probabilities(theta)[1]
    )
    assert expected.min() < -1000
    assert_allclose(SummedScoreTable(test).compute_log_likelihood(theta), expected, rtol=1e-9)


def test_weighted_recursion_matches_enumeration():
    table, weights = build_item_table(MIXED), np.random.default_rng(0).uniform(-1, 2, 8).round(3)
    patterns = enumerate_patterns(table)
    values, value_indices = np.unique((patterns @ weights).round(6), return_inverse=True)
    [(scores, probabilities)] = compute_weighted_distributions(
        sg.read_items(table), THETA[[5]], weights[:, None], 2e-4
    )
    assert_allclose(scores, values, atol=1e-9)
    assert_allclose(
        probabilities,
        np.bincount(
            value_indices, np.exp(compute_log_likelihoods(table, patterns, THETA[[5]]))[:, 0]
        ),
        rtol=1e-9,
    )


def test_weighted_recursion_on_200_items_keeps_the_closed_form_moments():
    test = make_test(["3pl"] * 200)
    weights = test.compute_item_weights([0.0])
    [(scores, probabilities)] = compute_weighted_distributions(test, np.zeros(1), weights, 0.01)
    assert probabilities @ scores == pytest.approx(
        weights[:, 0] @ test.compute_item_means([0.0])[:, 0]
    )
    assert np.cov(scores, aweights=probabilities, ddof=0) == pytest.approx(
        test.compute_information([0.0])[0], rel=1e-4
    )


@given(models, seeds)
def test_columns_sum_to_one(model_names, seed):
    test, grid = make_test(model_names, seed), Grid.from_range(-4, 4, 0.2)
    assert_allclose(SummedScoreTable(test).compute_probabilities(THETA).sum(axis=0), 1, atol=1e-12)
    classes = LikelihoodClassRecursion(test, test, grid, np.ones(grid.size)).build_table(300)
    assert_allclose(classes.true_rows.sum(axis=0), 1, atol=1e-8)


@given(models, seeds)
def test_total_variance_from_the_distribution_is_true_plus_error(model_names, seed):
    result = sg.accuracy(make_test(model_names, seed), estimators=["sum_eap", "tcc"])
    for name, row in result.reliability.set_index("estimator").iterrows():
        scores = result.conversion[result.conversion["estimator"] == name]
        total = np.cov(scores["theta"], aweights=scores["probability"], ddof=0)
        assert total == pytest.approx(row["true_variance"] + row["error_variance"], abs=1e-10)


@given(st.lists(st.sampled_from(["rasch", "pcm"]), min_size=2, max_size=20), seeds)
def test_rasch_pattern_scores_are_summed_scores(model_names, seed):
    test = make_test(model_names, seed)
    scores = sg.score(test, sg.simulate(test, 50, rng=seed, population=(0, 1)), prior=(0, 1))
    assert_allclose(
        scores[["eap", "map", "mle", "weighted"]],
        scores[["sum_eap", "sum_map", "tcc", "sum"]],
        atol=1e-5,
    )
    # Slopes that differ in the ninth digit send the test through the class recursion.
    perturbed = test.with_parameters(
        test.parameters
        * (1 + 1e-9 * np.arange(len(test)))[:, None] ** np.eye(test.parameters.shape[1])[0]
    )
    table = sg.accuracy(perturbed, population=(0, 1)).reliability.set_index("estimator")[
        RELIABILITIES
    ]
    assert_allclose(
        table.loc[["eap", "map", "mle", "weighted"]],
        table.loc[["sum_eap", "sum_map", "tcc", "sum"]],
        atol=1e-4,
    )


@given(models, seeds)
def test_item_order_alters_no_reliability(model_names, seed):
    table = build_item_table(model_names, seed)
    first, second = (
        sg.accuracy(sg.read_items(t)).reliability
        for t in (table, table.sample(frac=1, random_state=seed))
    )
    assert_allclose(first[RELIABILITIES], second[RELIABILITIES], atol=1e-7)


@given(models, seeds, st.sampled_from([(500, 100), (-2, 0.25), (3, 1)]))
def test_a_linear_change_of_scale_alters_no_reliability(model_names, seed, scale):
    test, (mean, sd) = make_test(model_names, seed), scale
    values = test.parameters
    values[:, 0] /= sd
    values[:, test.intercept_columns] -= mean * values[:, :1]
    first, second = (
        sg.accuracy(test).reliability,
        sg.accuracy(test.with_parameters(values), population=scale).reliability,
    )
    gaps = (first[RELIABILITIES] - second[RELIABILITIES]).abs().max(axis=1)
    assert (gaps <= np.maximum(first["numerical_error"], second["numerical_error"])).all()


def convolve_logarithms(test, theta):
    outcome_logs, logs = test.compute_log_probabilities(theta), np.zeros((1, len(theta)))
    for item_logs in np.split(outcome_logs, test.offsets[1:-1]):
        extended = np.full((len(logs) + len(item_logs) - 1, len(theta)), -np.inf)
        for points, row in enumerate(item_logs):
            window = extended[points : points + len(logs)]
            np.logaddexp(window, logs + row, out=window)
        logs = extended
    return logs


def build_extreme_test(kind):
    rng = np.random.default_rng(0)
    if kind == "many categories":
        steps = np.linspace(-35, 35, 100) + rng.normal(size=(16, 1))
        return sg.Test.from_parameters("gpcm", a=0.3, b=steps, D=1)
    if kind == "disordered steps":
        return sg.Test.from_parameters("gpcm", a=4, b=rng.normal(0, 4, (150, 10)), D=1)
    slopes = rng.lognormal(1.5, 1, 500).clip(max=35) * rng.choice([-1, 1], 500, p=[0.1, 0.9])
    return sg.Test.from_parameters("2pl", a=slopes, b=np.sort(rng.normal(0, 2, 500)), D=1)


@pytest.mark.parametrize("kind", ["many categories", "disordered steps", "steep and sorted"])
def test_summed_tables_of_extreme_tests_match_sums_of_logarithms(kind):
    test = build_extreme_test(kind)
    table = SummedScoreTable(test)
    assert_allclose(
        table.compute_log_likelihood(THETA), convolve_logarithms(test, THETA), rtol=1e-10, atol=1e-9
    )


def test_long_items_with_a_missing_response_get_the_shorter_tests_score():
    test = build_extreme_test("many categories")
    responses = sg.simulate(test, 3, rng=1).astype(float)
    options = {"estimators": "sum_eap", "population": (0, 1)}
    expected = sg.score(test.select(range(1, 16)), responses.iloc[:, 1:], **options)
    responses.iloc[:, 0] = np.nan
    assert_allclose(sg.score(test, responses, **options), expected, atol=1e-6)
