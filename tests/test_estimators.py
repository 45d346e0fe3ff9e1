"""What every estimator must do, including one that is defined outside the package."""

import pickle

import numpy as np
import pytest
from design_oracles import CUT, THETA, compute_indices, get_indices
from numpy.testing import assert_allclose
from oracles import build_item_table, compute_log_likelihoods, enumerate_patterns

import scoregauge as sg
from scoregauge.designs import fixed_form
from scoregauge.estimators.registry import ESTIMATORS, parse_estimators
from scoregauge.model import coarse_nodes

TABLE = build_item_table(["3pl", "2pl", "gpcm", "4pl", "3pl", "rasch", "pcm"])
TEST, PATTERNS = sg.read_items(TABLE), enumerate_patterns(TABLE)
PROBABILITIES = np.exp(compute_log_likelihoods(TABLE, PATTERNS, THETA))


def compute_flat_mean(log_likelihood, theta):
    return np.exp(log_likelihood) @ theta / np.exp(log_likelihood).sum(axis=1)


class ShrunkenSum(sg.Estimator):
    name = "shrunken_sum"
    statistic = "sum"

    def estimate(self, table, context):
        return sg.Estimate((table.scores - 4.4) / 3, np.ones(len(table.scores)))


FLAT_MEAN = sg.Estimator.from_likelihood("flat_mean", compute_flat_mean)
MEMBERS = [*ESTIMATORS.values(), *parse_estimators("tcc_fit"), FLAT_MEAN, ShrunkenSum()]


@pytest.fixture(params=MEMBERS, ids=lambda estimator: estimator.name)
def estimator(request):
    return request.param


def score_patterns(estimator, test=TEST, patterns=PATTERNS, **options):
    return sg.score(test, patterns, estimators=[estimator], **options)[estimator.name].to_numpy()


def test_accuracy_is_that_of_the_scores_that_examinees_get(estimator):
    result = sg.accuracy(TEST, estimators=[estimator], cuts=[CUT])
    actual = get_indices(result, estimator.name)
    threshold = result.classification_by_cut["threshold"][0]
    expected = compute_indices(score_patterns(estimator) - threshold + CUT, PROBABILITIES)
    assert actual == pytest.approx(expected, abs=1e-4)


def test_declared_properties_hold(estimator):
    scores = score_patterns(estimator)
    if estimator.statistic == "sum":
        assert len(np.unique(scores)) <= TEST.max_score + 1
    other_prior = score_patterns(estimator, prior=(1, 0.5))
    assert (np.abs(other_prior - scores).max() > 1e-6) == estimator.uses_prior
    if estimator.is_bounded:
        assert np.abs(score_patterns(estimator, bounds=(-1, 1))).max() <= 1


def test_a_missing_item_is_an_item_that_the_form_lacks(estimator):
    patterns = PATTERNS[::7]
    with_blanks = np.where(np.arange(len(TEST)) == 2, np.nan, patterns)
    form = TEST.select(np.arange(len(TEST)) != 2)
    expected = score_patterns(estimator, form, np.delete(patterns, 2, axis=1))
    assert_allclose(score_patterns(estimator, patterns=with_blanks), expected, atol=1e-4)


def test_estimators_pickle(estimator):
    assert_allclose(
        score_patterns(pickle.loads(pickle.dumps(estimator))), score_patterns(estimator)
    )


def test_a_function_of_the_likelihood_matches_a_direct_computation():
    theta = np.linspace(-5, 5, 201)
    expected = compute_flat_mean(compute_log_likelihoods(TABLE, PATTERNS, theta), theta)
    assert_allclose(score_patterns(FLAT_MEAN), expected, atol=1e-6)


def test_invalid_estimators_are_refused_or_left_out():
    with pytest.raises(sg.InputError, match="already names another"):
        sg.accuracy(TEST, estimators=[sg.Estimator.from_likelihood("eap", compute_flat_mean)])
    with pytest.raises(sg.InputError, match="one score a row"):
        sg.accuracy(TEST, estimators=[sg.Estimator.from_likelihood("x", lambda logs, theta: theta)])
    undefined = sg.Estimator.from_likelihood("x", lambda logs, theta: np.full(len(logs), np.nan))
    assert list(sg.accuracy(TEST, estimators=["eap", undefined]).left_out) == ["x"]


def test_numerical_error_covers_the_error_under_a_wide_prior():
    table = build_item_table(["3pl"] * 14)
    patterns, theta = enumerate_patterns(table), np.linspace(-60, 60, 601)
    posteriors = np.exp(compute_log_likelihoods(table, patterns, theta) - theta**2 / 200)
    scores = posteriors @ theta / posteriors.sum(axis=1)
    expected = compute_indices(scores, np.exp(compute_log_likelihoods(table, patterns, THETA)))
    actual = sg.accuracy(table, estimators="eap", prior=(0, 10)).reliability.iloc[0]
    for name in "parallel_forms", "squared_correlation":
        assert abs(actual[name] - expected[name]) <= actual["numerical_error"]


def test_sampled_patterns_agree_with_the_class_recursion(monkeypatch):

    table = build_item_table(["3pl", "2pl"] * 60)
    options = {
        "estimators": "eap,wle",
        "cuts": [CUT],
        "true_items": table.assign(b=table["b"] + 0.1),
    }
    expected = sg.accuracy(table, **options)
    monkeypatch.setattr(fixed_form, "MIN_SAMPLED_ITEM_COUNT", 100)
    actual = sg.accuracy(table, **options)
    for name in "eap", "wle":
        assert get_indices(actual, name) == pytest.approx(get_indices(expected, name), abs=0.0015)
    columns = ["mean", "csem"]
    assert_allclose(
        actual.conditional[columns][10:71], expected.conditional[columns][10:71], atol=0.01
    )


def test_a_long_test_on_coarse_nodes_equals_the_direct_computation(monkeypatch):
    rng = np.random.default_rng(0)
    slopes = rng.lognormal(0.7, 0.7, 420) * rng.choice([-1, 1], 420, p=[0.05, 0.95])
    table = build_item_table(["3pl"] * 420).assign(
        D=1.0, a=slopes, b=rng.normal(0, 5, 420) / slopes
    )
    options = {"estimators": "tcc,sum_eap,sum_map", "population": (0, 1)}
    actual = sg.accuracy(table, **options)
    monkeypatch.setattr(coarse_nodes, "MIN_OUTCOME_COUNT", np.inf)
    expected = sg.accuracy(table, **options)
    for name, columns in ("conversion", ["theta", "se"]), ("conditional", ["mean", "csem"]):
        assert_allclose(actual.tables[name][columns], expected.tables[name][columns], atol=5e-4)
