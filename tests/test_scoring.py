import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import MIXED, build_item_table, compute_estimates, enumerate_patterns, make_test

import scoregauge as sg

ALL = "sum,tcc,tcc_fit,sum_eap,sum_map,mle,wle,map,eap"


@pytest.mark.parametrize(
    "models, options",
    [
        (MIXED[:6], {}),
        (["3pl"] * 9, {"shift": 1, "slope": 1.5}),
        (["4pl"] * 8, {}),
        (["grm"] * 4, {"slope": 2}),
        (["gpcm"] * 3, {"steps": 5}),
    ],
)
def test_every_pattern_matches_exhaustive_search(models, options):
    table = build_item_table(models, 3, **options)
    patterns = enumerate_patterns(table)
    actual = sg.score(
        sg.read_items(table), patterns, estimators="eap,map,mle,wle", prior=(0.3, 1.2)
    )
    for name, expected in compute_estimates(table, patterns, prior=(0.3, 1.2)).items():
        assert_allclose(actual[name], expected, atol=1e-4, err_msg=name)


def test_1500_items_match_exhaustive_search_even_for_aberrant_patterns():
    table = build_item_table(["3pl", "2pl"] * 750)
    test = sg.read_items(table)
    patterns = np.vstack(
        [
            sg.simulate(test, 3, rng=1),
            np.zeros(1500, int),
            np.ones(1500, int),
            np.arange(1500) > 750,
        ]
    )
    actual = sg.score(test, patterns)
    assert np.isfinite(actual).all().all()
    for name, expected in compute_estimates(table, patterns).items():
        assert_allclose(actual[name], expected, atol=1e-4, err_msg=name)


def test_flat_likelihoods_end_at_the_bounds():
    test = sg.Test.from_parameters("3pl", a=[9, 8, 7], b=[0, 0.2, 0.4], c=0.2, D=1.7)
    assert sg.score(test, [[0, 0, 0], [1, 1, 1]], estimators="mle", population=(0, 1))[
        "mle"
    ].tolist() == [-5, 5]


def test_weighted_score_uses_the_weights_at_the_mle():
    table = build_item_table(["3pl"] * 7)
    patterns = enumerate_patterns(table)
    actual = sg.score(sg.read_items(table), patterns, estimators="mle,weighted")
    a, b, c = (table[name].to_numpy() for name in "abc")
    star = 1 / (1 + np.exp(-1.7 * a * (actual[["mle"]].to_numpy() - b)))
    assert_allclose(
        actual["weighted"],
        (patterns * 1.7 * a * star / (c + (1 - c) * star)).sum(axis=1),
        atol=1e-5,
    )


def test_a_blank_is_an_item_not_given():
    test = make_test(MIXED * 2)
    responses = sg.simulate(test, 300, rng=1).reset_index(drop=True)
    responses = responses.mask(np.random.default_rng(2).random(responses.shape) < 0.4)
    responses.iloc[3] = np.nan
    actual = sg.score(test, responses, estimators=ALL)
    assert actual.iloc[3].isna().all()
    for row in 0, 1, 2, 299:
        given = responses.iloc[row].notna().to_numpy()
        alone = sg.score(test.select(given), responses.iloc[row][given], estimators=ALL)
        assert_allclose(actual.iloc[row], alone.iloc[0], rtol=1e-4, atol=1e-4)


def test_columns_match_by_name_and_others_are_kept():
    test = make_test(["2pl"] * 5)
    responses = sg.simulate(test, 20, rng=1)
    shuffled = responses.iloc[:, ::-1].assign(id=[f"{k:05}" for k in range(20)])
    scored = sg.score(test, shuffled, estimators="eap")
    assert scored.columns.tolist() == ["id", "eap", "eap_se"]
    assert_allclose(scored["eap"], sg.score(test, responses.to_numpy(), estimators="eap")["eap"])
    with pytest.raises(sg.InputError, match="no column for item i0"):
        sg.score(test, responses.iloc[:, 1:])


@pytest.mark.parametrize("code", [2, -1, 0.5, np.inf, 257, "x"])
def test_impossible_codes_are_refused(code):
    with pytest.raises(sg.InputError, match="item i1, examinee 2"):
        sg.score(make_test(["2pl"] * 2), pd.DataFrame({"i0": [0, 1], "i1": [1, code]}))


def test_tcc_fit_recovers_a_curve_that_is_exactly_3pl():
    test = sg.Test.from_parameters("3pl", a=1.2, b=np.full(20, 0.4), c=0.22, D=1)
    result = sg.accuracy(test, estimators="tcc,tcc_fit")
    assert_allclose(result.fitted_curve.iloc[0], [1.2, 0.4, 0.22, 1], atol=1e-6)
    theta = result.conversion.pivot(index="score", columns="estimator", values="theta")
    assert_allclose(theta["tcc_fit"][5:20], theta["tcc"][5:20], atol=1e-5)
    assert theta["tcc_fit"][20] == pytest.approx(0.4 + np.log(0.77 / 0.01) / 1.2)


@pytest.mark.parametrize("name, lowest", [("lsat7_2pl", 0), ("science_graded", 1)])
def test_scores_match_r_mirt(external_data_directory, name, lowest):
    test = sg.read_items(external_data_directory / f"formats/mirt/{name}_coef.csv")
    mirt_scores = pd.read_csv(external_data_directory / f"expected/mirt_{name}_pattern_scores.csv")
    actual = sg.score(
        test,
        mirt_scores[list(test.names)] - lowest,
        estimators="mle,wle,map,eap",
        information="observed",
        bounds=(-9, 9),
    )
    for column in mirt_scores.columns[len(test) :]:
        finite = np.isfinite(mirt_scores[column])
        assert_allclose(
            actual[column.lower().replace("ml", "mle")][finite],
            mirt_scores[column][finite],
            atol=5e-4,
            err_msg=column,
        )
    summed = pd.read_csv(external_data_directory / f"expected/mirt_{name}_eapsum.csv")
    assert_allclose(sg.conversion(test)[["theta", "se"]], summed[["F1", "SE_F1"]], atol=1e-4)


def test_summed_eaps_match_thissen_1995(external_data_directory):
    printed = json.loads(
        (external_data_directory / "expected/thissen1995_sumscore_eap.json").read_text()
    )
    items = printed["items"]
    table = sg.conversion(
        sg.Test.from_parameters("grm", a=[i["a"] for i in items], b=[i["b"] for i in items], D=1)
    )
    assert_allclose(
        [table["probability"], table["theta"], table["se"] ** 2],
        [printed[k] for k in ("p", "eap", "var")],
        atol=0.01,
    )


def test_alpha_of_form_y_is_the_papers(external_data_directory):
    responses = pd.read_csv(external_data_directory / "responses/kb36_formY.csv")
    assert sg.alpha(make_test(["2pl"] * 36), responses.to_numpy()) == pytest.approx(0.860, abs=5e-4)


@pytest.mark.parametrize("slope", [1, 12])
def test_eap_of_a_large_sample_matches_direct_integration_for_aberrant_patterns(slope):
    difficulties, theta = np.linspace(-2, 2, 60), np.linspace(-9, 9, 9001)
    test = sg.Test.from_parameters("2pl", a=slope, b=difficulties, D=1)
    responses = sg.simulate(test, 3000, population=(0, 1), rng=1).to_numpy(float, copy=True)
    responses[0], responses[1], responses[2, 9:] = difficulties > 0, 1, np.nan
    scores = sg.score(test, responses, estimators="eap", population=(0, 1))
    logits = slope * (theta - difficulties[:, None])
    log_posteriors = (
        -(responses[:9] == 1).astype(float) @ np.logaddexp(0, -logits)
        - (responses[:9] == 0) @ np.logaddexp(0, logits)
        - theta**2 / 2
    )
    posteriors = np.exp(log_posteriors - log_posteriors.max(axis=1, keepdims=True))
    assert_allclose(scores["eap"][:9], posteriors @ theta / posteriors.sum(axis=1), atol=1e-5)
