import numpy as np
import pandas as pd
import pytest
from design_oracles import (
    CUT,
    THETA,
    WEIGHTS,
    compute_eap_indices,
    compute_item_information,
    compute_posterior_moments,
    enumerate_leaves,
    get_indices,
)
from numpy.testing import assert_allclose
from oracles import MIXED, build_item_table, compute_item_probabilities

import scoregauge as sg
from scoregauge.designs.adaptive import prepared

TABLE = build_item_table([*MIXED, "2pl", "grm"], seed=3).assign(
    strand=[*"AABABABBAA"], accept=np.linspace(0.4, 1, 10)
)
CURVES = compute_item_probabilities(TABLE, THETA)


def rank_items(likelihood, rules):
    if rules.get("selection") == "posterior_variance":
        variances = [
            sum(
                likelihood * p @ WEIGHTS * compute_posterior_moments(likelihood * p)[1] ** 2
                for p in x
            )
            for x in CURVES
        ]
        return np.argsort(variances)
    estimate = compute_posterior_moments(likelihood)[0]
    if rules.get("interim_estimator") == "map":
        log_posterior = np.log(likelihood * WEIGHTS)
        top = log_posterior.argmax()
        curvature, slope, _ = np.polyfit(
            THETA[top - 1 : top + 2], log_posterior[top - 1 : top + 2], 2
        )
        estimate = -slope / (2 * curvature)
    return np.argsort(-compute_item_information(TABLE, estimate))


def build_selector(rules):
    def select_item(responses, likelihood):
        mean, sd = compute_posterior_moments(likelihood)
        if len(responses) >= rules["min_items"]:
            last_item, outcome = list(responses.items())[-1]
            previous_sd = compute_posterior_moments(likelihood / CURVES[last_item][outcome])[1]
            if (
                len(responses) == rules["max_items"]
                or sd <= rules.get("stop_se", 0)
                or abs(previous_sd - sd) < rules.get("stop_se_change", 0)
                or any(abs(mean - cut) > 1.281552 * sd for cut in rules.get("stop_cuts", ()))
            ):
                return {}
        ranked = [item for item in rank_items(likelihood, rules) if item not in responses]
        if "content" in rules:
            ranked = [item for item in ranked if TABLE["strand"][item] == "BABAB"[len(responses)]]
        count = rules.get("randomesque", 1)
        return dict.fromkeys(ranked[:count], 1 / count)

    return select_item


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize(
    "rules",
    [
        {"stop_se": 0.52},
        {"stop_se_change": 0.06},
        {"stop_cuts": [0.0], "stop_confidence": 0.8},
        {"selection": "posterior_variance"},
        {"interim_estimator": "map"},
        {"randomesque": 2, "max_items": 3},
        {"content": "strand", "content_targets": {"B": 0.5, "A": 0.5}},
    ],
    ids=lambda rules: next(iter(rules)),
)
def test_rules_match_enumeration(rules, is_sampled, monkeypatch):
    if is_sampled:
        monkeypatch.setattr(prepared, "MAX_ENUMERATED_LEAF_COUNT", 0)
    rules = {"min_items": 2, "max_items": 4} | rules
    result = sg.accuracy(TABLE, design=sg.Adaptive(**rules), estimators="eap", cuts=[CUT])
    leaves = enumerate_leaves(TABLE, build_selector(rules))
    tolerance = 1e-3 if is_sampled else 1e-4
    assert get_indices(result) == pytest.approx(compute_eap_indices(leaves), abs=tolerance)
    exposure, lengths = np.zeros(len(TABLE)), np.zeros(rules["max_items"] + 1)
    for responses, _, probability in leaves:
        exposure[list(responses)] += probability @ WEIGHTS
        lengths[len(responses)] += probability @ WEIGHTS
    assert_allclose(result.exposure["probability"], exposure, atol=tolerance)
    assert_allclose(result.test_length["probability"], lengths[lengths > 0], atol=tolerance)
    overlap = exposure @ exposure / exposure.sum()
    assert result.administration["overlap"][0] == pytest.approx(overlap, abs=tolerance)


def test_sympson_hetter_parameters_match_a_plain_simulation():
    rng, information = np.random.default_rng(0), {}
    exposure = np.zeros(len(TABLE))
    for node in rng.choice(len(THETA), 4000, p=WEIGHTS):
        likelihood, blocked, history = np.ones(len(THETA)), set(), ()
        while len(history) < 3:
            if history not in information:
                information[history] = rank_items(likelihood, {})
            item = next(item for item in information[history] if item not in blocked)
            blocked.add(item)
            is_needed = len(TABLE) - len(blocked) < 3 - len(history)
            if is_needed or rng.random() < TABLE["accept"][item]:
                outcome = rng.choice(len(CURVES[item]), p=CURVES[item][:, node])
                likelihood, history = (
                    likelihood * CURVES[item][outcome],
                    (*history, (item, outcome)),
                )
                exposure[item] += 1 / 4000
    design = sg.Adaptive(max_items=3, exposure_parameters="accept")
    result = sg.accuracy(TABLE, design=design, estimators="eap", tolerance=0.005)
    assert_allclose(result.exposure["probability"], exposure, atol=0.025)


def test_max_exposure_holds_in_a_simulation():
    pool, design = build_item_table(["3pl"] * 40), sg.Adaptive(max_items=5, max_exposure=0.3)
    result = sg.accuracy(pool, design=design, estimators="eap", tolerance=0.005)
    simulated = sg.simulate(sg.read_items(pool), 20_000, design=design, rng=0).notna().mean()
    assert simulated.max() == pytest.approx(0.3, abs=0.015)
    assert_allclose(result.exposure["probability"], simulated, atol=0.015)


@pytest.mark.parametrize(("item_count", "tolerance"), [(8, 3e-5), (20, 1e-3)])
def test_the_whole_pool_equals_the_fixed_form(item_count, tolerance):
    table = build_item_table((MIXED * 3)[:item_count])
    options = {"estimators": "eap,map,sum_eap", "cuts": [CUT]}
    result = sg.accuracy(table, design=sg.Adaptive(max_items=item_count), **options)
    expected = sg.accuracy(table, **options)
    for name in "eap", "map", "sum_eap":
        assert get_indices(result, name) == pytest.approx(
            get_indices(expected, name), abs=tolerance
        )


def test_results_are_reproducible_and_the_error_estimate_covers_another_seed():
    pool = build_item_table(["3pl"] * 60)
    first, repeated, other = (
        sg.accuracy(pool, design=sg.Adaptive(max_items=16, seed=seed), estimators="eap").reliability
        for seed in (0, 0, 1)
    )
    assert first.equals(repeated)
    difference = abs(first["parallel_forms"][0] - other["parallel_forms"][0])
    assert 0 < difference < first["numerical_error"][0] + other["numerical_error"][0] < 0.002


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"max_items": 11}, "pool needs from `max_items`"),
        ({"max_items": 4, "min_items": 5}, "`min_items` must be"),
        ({"max_items": 4, "stop_se": -1}, "`stop_se` must be"),
        ({"max_items": 5, "max_exposure": 0.4}, "too small for `max_exposure`"),
        ({"max_items": 6, "content": "strand", "content_targets": {"A": 0, "B": 1}}, "B has 4"),
        ({"max_items": 4, "content": "strand", "content_targets": {"A": 1}}, "each of A, B"),
        ({"max_items": 4, "randomesque": 2, "max_exposure": 0.6}, "only one of"),
        ({"max_items": 4, "interim_estimator": "sum"}, "must estimate theta"),
    ],
)
def test_impossible_rules_are_refused_with_the_cause(rules, message):
    with pytest.raises(sg.InputError, match=message):
        sg.accuracy(TABLE, design=sg.Adaptive(**rules))


@pytest.mark.parametrize("max_items", [8, 12])
def test_promis_matches_the_whole_tree(external_data_directory, max_items):
    pool = sg.read_items(external_data_directory / "params" / "promis_depression_grm.csv", D=1)
    design = sg.Adaptive(min_items=4, max_items=max_items, stop_se=0.3)
    result = sg.accuracy(pool, design=design, estimators="eap")
    marginal, conditional = (
        pd.read_csv(
            external_data_directory / f"expected/adaptive/promis_depression_cat_expected_{name}.csv"
        )
        .set_index("max_items")
        .loc[max_items]
        for name in ("marginal", "conditional")
    )
    columns = ["squared_correlation", "parallel_forms", "rmse"]
    assert_allclose(result.reliability[columns].iloc[0], marginal[columns], atol=2e-4)
    assert result.administration["mean_length"][0] == pytest.approx(
        marginal["mean_length"], abs=0.005
    )
    columns = ["mean", "csem"]
    assert_allclose(result.conditional[columns][10:71], conditional[columns][10:71], atol=0.003)
