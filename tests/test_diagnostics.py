import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar

import scoregauge as sg
from scoregauge.cli import main
from scoregauge.diagnostics import local_dependence

NODES = np.linspace(-7, 7, 141)
WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()
FIT_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "expected" / "fit"


def build_test(models, item_count, seed=0):
    rng, rows = np.random.default_rng([seed, item_count]), []
    for index, model in zip(range(item_count), itertools.cycle(models.split())):
        row = {"item": f"q{index}", "model": model, "D": 1, "a": rng.uniform(0.9, 2)}
        location = rng.uniform(-1.5, 1.5)
        if model in ("grm", "gpcm"):
            row |= {f"b{step + 2}": location / 2 + step for step in (-1, 0, 1)}
        else:
            row |= {"b": location, "c": 0.2 if model == "3pl" else np.nan}
        rows.append(row)
    return sg.read_items(pd.DataFrame(rows))


def simulate_responses(test, examinee_count, seed=0, missing_rate=0.0, **options):
    responses = sg.simulate(test, examinee_count, rng=seed, **options).reset_index(drop=True)
    is_missing = np.random.default_rng([seed, 1]).random(responses.shape) < missing_rate
    return responses.astype(float).mask(is_missing)


def shift_item(test, index, shift):
    table = test.table()
    table.loc[index, table.columns.str.fullmatch(r"b\d*")] += shift
    return sg.read_items(table)


def compute_likelihoods(test, codes):
    """Return P(responses | node), by examinee and node."""
    rows = test.offsets[:-1] + np.nan_to_num(codes).astype(int)
    probabilities = test.compute_probabilities(NODES)[rows]
    return np.where(np.isnan(codes)[:, :, None], 1, probabilities).prod(axis=1)


def list_flags(result):
    return dict(zip(result.flags["items"], result.flags["reason"], strict=True))


@pytest.mark.parametrize(
    ("name", "file", "model", "lowest_code"),
    [("kb36_formY_2pl", "kb36_formY", "2pl", 0), ("science_grm", "science_4cat", "grm", 1)],
)
def test_statistics_match_r_mirt(name, file, model, lowest_code):
    if not FIT_DIRECTORY.is_dir():
        pytest.skip("the external data files are absent")
    coefficients, items, persons, q3 = (
        pd.read_csv(FIT_DIRECTORY / f"{name}_{table}.csv", index_col=0)
        for table in ("coef", "itemfit", "personfit", "q3")
    )
    steps = -coefficients.filter(regex="^d").div(coefficients["a1"], axis=0)
    test = sg.Test.from_parameters(model, a=coefficients["a1"], b=steps, D=1, names=steps.index)
    responses = pd.read_csv(FIT_DIRECTORY.parents[1] / "responses" / f"{file}.csv") - lowest_code

    result = sg.diagnose(test, responses)
    actual = result.item_fit[["s_x2", "df", "p", "infit", "outfit"]]
    expected = items[["S_X2", "df.S_X2", "p.S_X2", "infit", "outfit"]]
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    actual = result.person_fit.set_index("row").loc[persons.index, ["eap", "lz", "outfit"]]
    np.testing.assert_allclose(actual, persons[["theta_eap", "Zh", "outfit"]], atol=1e-4)
    expected = q3.to_numpy()[np.triu_indices(len(test), k=1)]
    np.testing.assert_allclose(result.local_dependence["q3"], expected, atol=1e-6)
    actual = sg.diagnose(test, responses, min_expected_count=0).item_fit[["s_x2", "df"]]
    np.testing.assert_allclose(actual, items[["S_X2_uncollapsed", "df_uncollapsed"]], atol=1e-4)


def test_s_x2_matches_enumeration():
    test = build_test("2pl 3pl", 6)
    codes = simulate_responses(test, 20_000).to_numpy()
    patterns = np.array(list(itertools.product([0.0, 1.0], repeat=6)))
    probabilities = compute_likelihoods(test, patterns) @ WEIGHTS
    expected = np.zeros(6)
    for score in range(1, 6):
        has_score, observed = patterns.sum(axis=1) == score, codes[codes.sum(axis=1) == score]
        proportions = np.average(patterns[has_score], axis=0, weights=probabilities[has_score])
        deviations = observed.mean(axis=0) - proportions
        expected += len(observed) * deviations**2 / (proportions * (1 - proportions))
    actual = sg.diagnose(test, codes, population=(0, 1), fixed=["q0"]).item_fit
    np.testing.assert_allclose(actual["s_x2"], expected, rtol=1e-4)
    assert actual["df"].tolist() == [5, 2, 3, 2, 3, 2]


@pytest.mark.parametrize("missing_rate", [0, 0.2])
def test_residual_statistics_match_their_definitions(missing_rate):
    test = build_test("3pl grm 2pl gpcm", 10)
    codes = simulate_responses(test, 400, missing_rate=missing_rate).to_numpy()
    posteriors = compute_likelihoods(test, codes) * WEIGHTS
    theta = posteriors @ NODES / posteriors.sum(axis=1)
    residuals = pd.DataFrame(codes - test.compute_item_means(theta).T)
    variances = pd.DataFrame(test.compute_item_variances(theta).T).mask(residuals.isna())

    result = sg.diagnose(test, codes, population=(0, 1))
    for table, axis in (result.item_fit, 0), (result.person_fit, 1):
        infit = (residuals**2).sum(axis=axis) / variances.sum(axis=axis)
        np.testing.assert_allclose(table["infit"], infit, rtol=1e-3)
        outfit = (residuals**2 / variances).mean(axis=axis)
        np.testing.assert_allclose(table["outfit"], outfit, rtol=1e-3)
    q3 = residuals.corr().to_numpy()[np.triu_indices(10, k=1)]
    np.testing.assert_allclose(result.local_dependence["q3"], q3, atol=1e-4)


def test_sparse_products_equal_dense_ones(monkeypatch):
    test = build_test("2pl grm", 10)
    responses = simulate_responses(test, 500, missing_rate=0.5)
    expected = sg.diagnose(test, responses).local_dependence
    monkeypatch.setattr(local_dependence, "_MIN_SPARSE_ITEM_COUNT", 0)
    monkeypatch.setattr(local_dependence, "_MAX_SPARSE_DENSITY", 1)
    actual = sg.diagnose(test, responses).local_dependence
    pd.testing.assert_frame_equal(actual, expected, atol=1e-4)


def test_constant_responses_flag_no_pair_or_examinee():
    result = sg.diagnose(build_test("2pl", 20), np.zeros((500, 20)))
    assert not result.local_dependence["flagged"].any()
    assert not result.person_fit["flagged"].any()


def test_classical_statistics_match_their_definitions():
    test = build_test("2pl grm", 6)
    responses = simulate_responses(test, 300)
    rest_scores = responses.rsub(responses.sum(axis=1), axis=0)
    result = sg.diagnose(test, responses, statistics="classical")
    correlations = responses.corrwith(rest_scores)
    np.testing.assert_allclose(result.item_fit["item_total_correlation"], correlations)
    np.testing.assert_allclose(result.item_fit["mean"], responses.mean())
    option = result.options.set_index(["item", "option"]).loc["q1", "2"]
    is_chosen = responses["q1"] == 2
    assert option["proportion"] == pytest.approx(is_chosen.mean())
    assert option["correlation"] == pytest.approx(is_chosen.corr(rest_scores["q1"]))


@pytest.mark.parametrize("index", [0, 1])
def test_displacement_maximizes_the_marginal_likelihood(index):
    test = build_test("3pl gpcm", 12)
    codes = simulate_responses(shift_item(test, index, 0.7), 1500, missing_rate=0.1).to_numpy()

    def compute_deviance(shift):
        return -np.log(compute_likelihoods(shift_item(test, index, shift), codes) @ WEIGHTS).sum()

    expected = minimize_scalar(compute_deviance, bounds=(0, 2), options={"xatol": 1e-4}).x
    result = sg.diagnose(test, codes, population=(0, 1))
    assert result.item_fit["displacement"][index] == pytest.approx(expected, abs=1e-3)
    assert list_flags(result) == {f"q{index}": "displacement"}


def test_expected_q3_follows_each_pairs_bias():
    test = build_test("grm 2pl", 5)
    pairs = sg.diagnose(test, simulate_responses(test, 100_000), statistics="q3").local_dependence
    assert np.ptp(pairs["q3"]) > 0.08
    np.testing.assert_allclose(pairs["q3"], pairs["expected_q3"], atol=0.02)


@pytest.mark.parametrize("is_calibrated", [False, True])
@pytest.mark.parametrize(("models", "missing_rate"), [("2pl", 0), ("2pl 2pl 2pl 2pl grm", 0.25)])
def test_planted_faults_are_flagged(models, missing_rate, is_calibrated):
    test = build_test(models, 25)
    responses, rng = simulate_responses(test, 2000, 3), np.random.default_rng(4)
    responses["q0"] = 1 - responses["q0"]
    responses["q1"] = rng.integers(2, size=2000)
    responses["q3"] = responses["q3"].where(rng.random(2000) < 0.6, responses["q2"])
    responses = responses.mask(rng.random(responses.shape) < missing_rate)
    items = sg.calibrate(responses, model=test.models) if is_calibrated else test
    flags = list_flags(sg.diagnose(items, responses))
    flags.pop("q3", None)  # copying also moves its curve
    assert flags == {
        "q0": "negative_discrimination",
        "q1": "low_discrimination",
        "q2 and q3": "local_dependence",
    }


@pytest.mark.parametrize(
    ("models", "item_count", "examinee_count", "missing_rate"),
    [("2pl", 20, 300, 0), ("3pl", 30, 2000, 0), ("grm", 5, 1000, 0), ("3pl gpcm", 20, 1000, 0.3)],
)
def test_nine_in_ten_clean_data_sets_have_no_flag(models, item_count, examinee_count, missing_rate):
    flagged_count = 0
    for seed in range(30):
        test = build_test(models, item_count, seed)
        responses = simulate_responses(test, examinee_count, seed, missing_rate)
        result = sg.diagnose(test, responses, groups=np.arange(examinee_count) % 2)
        flagged_count += len(result.flags) > 0 or result.person_fit["flagged"].any()
    assert flagged_count <= 3


def test_routing_by_responses_raises_no_flag():
    test = build_test("2pl", 24)
    responses = simulate_responses(test, 10_000)
    is_high = responses.iloc[:, :8].sum(axis=1) >= 4
    responses.loc[is_high, responses.columns[8:16]] = np.nan
    responses.loc[~is_high, responses.columns[16:]] = np.nan
    result = sg.diagnose(test, responses)
    assert list_flags(result) == {}
    assert len(result.local_dependence) == 24 * 23 // 2 - 64


def test_group_misfit_is_separated_from_group_ability():
    test = build_test("2pl grm", 16)
    responses = pd.concat(
        [
            simulate_responses(test, 4000, 1).assign(Language="first"),
            simulate_responses(shift_item(test, 2, 0.8), 600, 2, population=(-1, 1.2)).assign(
                Language="second"
            ),
            simulate_responses(test, 10, 3).assign(Language="third"),
        ]
    )
    result = sg.diagnose(test, responses, groups="language")
    assert list_flags(result) == {"q2": "group_misfit"}
    [flagged] = result.group_fit.query("flagged").itertuples()
    assert (flagged.group, flagged.mean_deviation < 0) == ("second", True)
    np.testing.assert_allclose(result.groups["mean"], [0, -1, np.nan], atol=0.15)
    assert any("not estimated for group third" in note for note in result.notes)


def test_reversed_response_pattern_is_flagged():
    test = build_test("2pl", 40)
    responses = simulate_responses(test, 500)
    responses.iloc[0] = np.nan
    responses.iloc[7] = 1.0 * (test.difficulties[:, 0] > 0)
    person_fit = sg.diagnose(test, responses).person_fit
    assert person_fit.query("flagged")["row"].tolist() == [8]


def test_results_do_not_depend_on_the_theta_scale():
    test = build_test("2pl grm", 12)
    responses = simulate_responses(shift_item(test, 0, 0.8), 1500, population=(0.8, 1.3))
    standard, rescaled = (sg.diagnose(items, responses) for items in (test, test.rescale(10, 50)))
    assert list_flags(standard) == list_flags(rescaled) == {"q0": "displacement"}
    columns = ["s_x2", "infit", "rmsd", "displacement"]
    expected = standard.item_fit[columns] * [1, 1, 1, 10]
    np.testing.assert_allclose(rescaled.item_fit[columns], expected, rtol=0.01, atol=1e-3)


def test_frequencies_equal_repeated_rows():
    test = build_test("2pl grm", 6)
    responses = simulate_responses(test, 600, population=(0.5, 1), missing_rate=0.05)
    frequencies = np.arange(600) % 4
    actual = sg.diagnose(test, responses.assign(n=frequencies), case_weights="n")
    expected = sg.diagnose(test, responses.loc[responses.index.repeat(frequencies)])
    for name in "item_fit", "local_dependence", "options":
        pd.testing.assert_frame_equal(actual.tables[name], expected.tables[name], atol=1e-3)


def test_modeled_testlets_raise_no_flag():
    table = build_test("2pl", 16).table()
    test = sg.Test.from_table(
        table.assign(testlet=["A"] * 3 + [""] * 13, a_specific=[2] * 3 + [np.nan] * 13)
    )
    responses = simulate_responses(test, 3000)
    assert "q0 and q1" in list_flags(sg.diagnose(table, responses))
    result = sg.diagnose(test, responses)
    assert list_flags(result) == {}
    assert result.item_fit["item"].iloc[-1] == "testlet A"


def test_unanswered_and_constant_items_have_blank_statistics(tmp_path):
    test = build_test("2pl", 12)
    result = sg.diagnose(test, simulate_responses(test, 400).assign(q0=np.nan, q1=1))
    item_fit = result.item_fit.set_index("item")
    assert item_fit.loc["q0", ["s_x2", "infit", "rmsd", "displacement"]].isna().all()
    assert np.isnan(item_fit.loc["q1", "item_total_correlation"])
    assert item_fit["flagged"].tolist()[:2] == [False, True]
    result.save(tmp_path / "fit")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "grade"}, "`groups`: Unknown column"),
        ({"groups": [1, 2]}, "one value for each of the 50 rows"),
        ({"case_weights": [-1] * 50}, "got '-1' in row 1"),
        ({"statistics": "q4"}, "nearest valid one is 'q3'"),
        ({"fixed": ["other"]}, "lacks: other"),
        ({"min_expected_count": -1}, "got -1"),
    ],
)
def test_invalid_options_are_refused(options, message):
    test = build_test("2pl", 4)
    with pytest.raises(sg.InputError, match=message):
        sg.diagnose(test, simulate_responses(test, 50), **options)


def test_command_writes_a_report_that_loads(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    test = sg.read_items(build_test("2pl", 12).table().replace({"q0": "<b>$x$"}))
    responses = simulate_responses(test, 800).astype(int)
    responses["<b>$x$"] = 1 - responses["<b>$x$"]
    responses.assign(school=["north", "south"] * 400).to_csv("responses.csv", index=False)
    test.table().to_csv("items.csv", index=False)
    assert main(["diagnose", "items.csv", "responses.csv", "--group", "school", "--out", "o"]) == 0
    assert "Flagged: 1 of 12 items" in capsys.readouterr().out
    page = Path("o/report.html").read_text()
    assert "&lt;b&gt;$x$" in page
    assert "Check the key" in page
    result = pickle.loads(pickle.dumps(sg.Diagnosis.load("o")))
    assert result.groups["group"].tolist() == ["north", "south"]
    assert result.plot().axes[0].get_title() == "<b>$x$"


def test_calibrate_reports_the_fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    responses = simulate_responses(build_test("2pl", 15), 1000).astype(int)
    responses.assign(q0=1 - responses["q0"]).to_csv("responses.csv", index=False)
    assert main(["calibrate", "responses.csv", "--model", "2pl", "--out", "o"]) == 0
    assert "negative_discrimination" in capsys.readouterr().out
    assert pd.read_csv("o/item_fit.csv").query("flagged")["item"].tolist() == ["q0"]
    assert "Check the key" in Path("o/report.html").read_text()
    assert sg.read_calibration("o").diagnosis is None


def test_calibration_shows_the_displacement_of_fixed_items():
    test = build_test("2pl", 16)
    responses = simulate_responses(shift_item(test, 0, 0.7), 2000, population=(0.5, 1))
    calibration = sg.calibrate(responses, model="2pl", fixed=test.select(range(10)))
    responses.iloc[:] = 0
    assert calibration.diagnosis.item_fit.query("reason == 'displacement'")["item"].tolist() == [
        "q0"
    ]
    assert calibration.diagnosis.item_fit["displacement"][10:].abs().max() < 0.01
