import numpy as np
import pandas as pd
import pytest
from design_oracles import CUT, THETA, WEIGHTS, compute_indices, get_indices
from numpy.testing import assert_allclose
from oracles import MIXED, build_item_table, compute_item_probabilities, enumerate_patterns
from scipy.special import roots_hermitenorm

import scoregauge as sg

GAMMA, GAMMA_WEIGHTS = roots_hermitenorm(41)
GAMMA_WEIGHTS = GAMMA_WEIGHTS / GAMMA_WEIGHTS.sum()
PLAIN = build_item_table(MIXED)
TABLE = PLAIN.assign(
    testlet=[*"ppp", *"qqqq", None], a_specific=[0.9, 0.5, -0.3, 0.8, 1.1, 0.2, 0.7, None]
)
PATTERNS = enumerate_patterns(PLAIN)


def compute_likelihoods(table, patterns, theta):
    """Integrate each testlet's factor by Gauss-Hermite quadrature. -1 is a missing response."""
    total = np.ones((len(patterns), len(theta)))
    table = table.assign(testlet=table.get("testlet"), a_specific=table.get("a_specific", 0.0))
    for _, items in table.fillna({"testlet": "", "a_specific": 0}).groupby("testlet"):
        subpatterns, rows = np.unique(patterns[:, items.index], axis=0, return_inverse=True)
        product = np.ones((len(subpatterns), len(theta), len(GAMMA)))
        for column, (index, item) in enumerate(items.iterrows()):
            effective_theta = theta[:, None] + GAMMA * item["a_specific"] / item["a"]
            curves = compute_item_probabilities(items.loc[[index]], effective_theta.ravel())[0]
            curves = np.vstack([curves, np.ones(effective_theta.size)])
            product *= curves[subpatterns[:, column]].reshape(product.shape)
        total *= (product @ GAMMA_WEIGHTS)[rows.ravel()]
    return total


def compute_eap(likelihoods):
    return likelihoods @ (WEIGHTS * THETA) / (likelihoods @ WEIGHTS)


@pytest.mark.parametrize("scoring_table", [TABLE, PLAIN], ids=["integrated", "ignored"])
def test_accuracy_matches_enumeration(scoring_table):
    result = sg.accuracy(scoring_table, true_items=TABLE, cuts=[CUT])
    probabilities = compute_likelihoods(TABLE, PATTERNS, THETA)
    likelihoods = compute_likelihoods(scoring_table, PATTERNS, THETA)
    expected = compute_indices(compute_eap(likelihoods), probabilities)
    assert get_indices(result) == pytest.approx(expected, abs=1e-4)
    is_sum = PATTERNS.sum(axis=1) == np.arange(12)[:, None]
    expected = compute_indices(compute_eap(is_sum @ likelihoods), is_sum @ probabilities)
    assert get_indices(result, "sum_eap") == pytest.approx(expected, abs=1e-4)
    assert_allclose(result.distribution["probability"], is_sum @ probabilities @ WEIGHTS, atol=1e-6)


@pytest.mark.parametrize("missing_share", [0, 0.2])
def test_scores_integrate_the_specific_factors_out(missing_share):
    rng = np.random.default_rng(0)
    codes = PATTERNS[rng.choice(len(PATTERNS), 12)]
    codes = np.where(rng.random(codes.shape) < missing_share, -1, codes)
    estimators = "eap,mle,wle,sum_eap"
    scores = sg.score(
        sg.read_items(TABLE), np.where(codes < 0, np.nan, codes), estimators=estimators
    )
    assert_allclose(scores["eap"], compute_eap(compute_likelihoods(TABLE, codes, THETA)), atol=1e-5)
    for row, actual in zip(codes, scores.itertuples(), strict=True):
        possible = np.unique(np.where(row < 0, -1, PATTERNS), axis=0)
        same_sum = possible[possible.clip(0).sum(axis=1) == row.clip(0).sum()]
        sum_eap = compute_eap(compute_likelihoods(TABLE, same_sum, THETA).sum(axis=0))
        assert actual.sum_eap == pytest.approx(sum_eap, abs=1e-5)

        below, at, above = compute_likelihoods(
            TABLE, possible, actual.wle + np.array([-1e-3, 0, 1e-3])
        ).T
        first, second = (above - below) / 2e-3, (above - 2 * at + below) / 1e-6
        information, own = (first**2 / at).sum(), (possible == row).all(axis=1)
        warm_equation = (first / at)[own] + (first * second / at).sum() / (2 * information)
        assert warm_equation == pytest.approx(0, abs=2e-3)
        assert actual.wle_se == pytest.approx(information**-0.5, rel=1e-3)


def test_specific_slopes_of_zero_give_the_plain_test():
    actual = sg.accuracy(TABLE.assign(a_specific=0.0), cuts=[CUT])
    for name, expected in sg.accuracy(PLAIN, cuts=[CUT]).tables.items():
        pd.testing.assert_frame_equal(actual.tables[name], expected)


def test_a_long_testlet_agrees_with_scoring_a_simulation():
    table = build_item_table(["3pl"] * 22 + ["grm"] * 2)
    table = table.assign(testlet="p", a_specific=table["a"] * np.linspace(0.2, 1, 24))
    test = sg.read_items(table)
    result = sg.accuracy(test, estimators="eap", tolerance=0.002).reliability
    scores = sg.score(test, sg.simulate(test, 30_000, rng=0), estimators="eap")
    expected = 1 - (scores["eap_se"] ** 2).mean()
    assert result["squared_correlation"][0] == pytest.approx(expected, abs=0.002)


def test_comparison_shows_the_other_conventions():
    result = sg.accuracy(TABLE, estimators="sum,eap")
    comparison = result.comparison.set_index("method")["value"]
    claimed = sg.accuracy(PLAIN, estimators="eap").reliability["parallel_forms"][0]
    assert comparison["eap, assuming independence"] == pytest.approx(claimed)
    rng = np.random.default_rng(0)
    items, theta = sg.read_items(TABLE).draw_specific_factors(rng.normal(size=200_000), rng)
    sums = [items.draw_outcomes(theta, rng).sum(axis=0) for _ in range(2)]
    expected = np.corrcoef(sums)[0, 1]
    assert comparison["sum, specific factors as true score"] == pytest.approx(expected, abs=0.004)


def test_testlets_work_inside_modules_and_not_across_them():
    design = sg.Multistage(pd.DataFrame({"from": ["R"], "to": ["S"]}))
    result = sg.accuracy(TABLE.assign(module=[*"RRRSSSSS"]), design=design, cuts=[CUT])
    expected = sg.accuracy(TABLE, cuts=[CUT])
    for name in "eap", "wle", "tcc":
        assert get_indices(result, name) == pytest.approx(get_indices(expected, name), abs=2e-5)
    with pytest.raises(sg.InputError, match="Testlet q spans the modules R, S"):
        sg.accuracy(TABLE.assign(module=[*"RRRRSSSS"]), design=design)


def test_unsupported_structures_are_refused_by_name():
    with pytest.raises(sg.InputError, match="group the testlets .* differently"):
        sg.accuracy(TABLE, true_items=TABLE.assign(testlet=[*"rrrrsss", None]))
    with pytest.raises(sg.InputError, match="Testlets are not supported"):
        sg.accuracy(TABLE, design=sg.Adaptive(max_items=4))


def test_summed_score_table_matches_rpf(external_data_directory):
    parameters = pd.read_csv(external_data_directory / "expected/bifactor/six_item_params.csv")
    specific = parameters.filter(like="a_s")
    test = sg.Test.from_parameters(
        "2pl",
        a=parameters["a_general"],
        b=-parameters["intercept"] / parameters["a_general"],
        D=1,
        testlet=specific.idxmax(axis=1),
        a_specific=specific.max(axis=1),
    )
    expected = pd.read_csv(
        external_data_directory / "expected/bifactor/six_item_expected_rpf.csv"
    ).query("nodes == 49")
    actual = sg.conversion(test)[["probability", "theta", "se"]]
    assert_allclose(actual, expected[["p", "a1", "se1"]], atol=1e-5)


@pytest.mark.parametrize("item_count", [8, 16])
def test_no_conditional_results_are_needed(item_count):
    table = build_item_table(["2pl"] * item_count).assign(testlet="p", testlet_variance=0.5)
    result = sg.accuracy(table, estimators="sum_eap", theta=[])
    assert result.conditional.empty
    assert 0.4 < result.reliability["squared_correlation"][0] < 1 / 1.5
