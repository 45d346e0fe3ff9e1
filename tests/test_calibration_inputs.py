"""Anchors, weights, reversed items, unused categories, sparse designs and stored calibrations."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import make_test

import scoregauge as sg
from scoregauge.calibration import sample
from scoregauge.cli import main

CASES = Path(__file__).with_name("calibration_cases")


def read_case(name):
    return pd.read_csv(CASES / f"{name}.csv")


def run_calibrate(name, output_directory, *options):
    arguments = [CASES / f"{name}.csv", "--out", output_directory, *options]
    return main(["calibrate", *map(str, arguments)])


@pytest.mark.parametrize("mean, sd", [(0, 1), (500, 100), (-7, 0.5)])
def test_population_of_a_steep_test_is_recovered(mean, sd):
    test, responses = sg.read_items(CASES / "grm8.csv").rescale(sd, mean), read_case("grm8_resp")
    anchored = sg.calibrate(responses, model="grm", fixed=test.select([0, 1, 2]))
    for population in sg.estimate_population(test, responses), anchored.population():
        assert_allclose([(population.mean - mean) / sd, population.sd / sd], [0, 1], atol=0.06)


@pytest.mark.parametrize("population", [(-2, 0.6), (1, 3), (4, 1)])
def test_population_far_from_the_items_is_recovered(population):
    test = sg.read_items(CASES / "grm8.csv")
    test = sg.Test.concatenate([test, make_test(["2pl"] * 12).rescale(2, 1)])
    test = sg.Test.from_table(test.table().assign(item=range(20)))
    actual = sg.estimate_population(test, sg.simulate(test, 4000, population=population, rng=1))
    assert_allclose([actual.mean, actual.sd], population, atol=0.2)


def test_promis_population_matches_r_mirt(external_data_directory):
    names = [f"EDDEP{number:02}" for number in (4, 5, 6, 9, 22, 29, 36, 41)]
    bank = sg.read_items(
        external_data_directory / "params/promis_depression_grm.csv", D=1, model="grm"
    )
    responses = pd.read_csv(external_data_directory / "responses/promis_depression_cesd.csv")[names]
    actual = sg.estimate_population(bank.select_by_name(names), responses, lowest_code=1)
    assert_allclose([actual.mean, actual.sd**2], [-0.118, 1.102], atol=0.001)


@pytest.mark.parametrize("model", ["grm", "gpcm", "sequential"])
@pytest.mark.parametrize("priors", [None, "weak"])
def test_reversed_items_are_named_and_keep_their_slopes(model, priors):
    with pytest.warns(UserWarning, match="Reversed items: i2, i4, i6"):
        calibration = sg.calibrate(read_case("reversed"), model=model, priors=priors)
    assert calibration.converged
    assert (calibration.test.slopes * [1, -1, 1, -1, 1, -1] > 0.9).all()


def test_reversed_first_item_is_named_under_a_model_with_fixed_slopes():
    responses = sg.simulate(make_test(["2pl"] * 9), 600, rng=1)
    with pytest.warns(UserWarning, match="does not represent"):
        calibration = sg.calibrate(responses.assign(i0=1 - responses["i0"]), model="rasch")
    assert calibration.reversed_items == ("i0",)


def test_blocks_without_an_anchor_need_equivalent_samples():
    responses, fixed = read_case("unlinked_responses"), CASES / "unlinked_fixed.csv"
    with pytest.raises(sg.InputError, match="item i7, .*equivalent_samples"):
        sg.calibrate(responses, model="2pl", fixed=fixed)
    stated = sg.calibrate(responses, model="2pl", fixed=fixed, equivalent_samples=True)
    assert "samples are equivalent" in stated.notes[-1]
    assert "random-groups design" in repr(sg.calibrate(responses, model="2pl"))


@pytest.mark.parametrize("anchor_name", ["", "items.csv"])
def test_shared_items_of_a_calibration_are_anchors(tmp_path, anchor_name):
    assert run_calibrate("year1", tmp_path / "1", "--model", "2pl") == 0
    fixed = tmp_path / "1" / anchor_name
    assert run_calibrate("year2", tmp_path / "2", "--model", "2pl", "--fixed", fixed) == 0
    first, second = (sg.read_calibration(tmp_path / year).items for year in "12")
    assert_allclose(second[["a", "b"]][:3], first[["a", "b"]][3:])
    assert second["b_se"].isna().tolist() == [True] * 3 + [False] * 3


def test_anchor_table_takes_the_calibrations_model(tmp_path):
    assert run_calibrate("pcm", tmp_path, "--model", "pcm", "--fixed", CASES / "anchors.csv") == 0
    assert_allclose(sg.read_calibration(tmp_path).test.difficulties[:2], [[-1, 0.5], [-0.5, 1]])


def test_new_items_inherit_the_anchors_shared_parameters():
    steps = np.linspace(-1, 1, 6)[:, None] + [-0.8, 0.1, 0.7]
    test = sg.Test.from_parameters("rsm", b=steps, D=1)
    responses = sg.simulate(test, 500, population=(0, 1), rng=1)
    calibration = sg.calibrate(responses, model="rsm", fixed=test.select([0, 1]))
    assert_allclose(np.diff(calibration.test.difficulties), np.diff(steps))


@pytest.mark.parametrize("name, model, code", [("lowest", "pcm", 1), ("middle", "grm", 2)])
def test_unused_category_is_named_in_the_files_codes_and_can_be_kept(
    tmp_path, capsys, name, model, code
):
    options = "--model", model, "--lowest-code", 1
    assert run_calibrate(name, tmp_path, *options) == 2
    assert f"item i1: no one chose category {code}" in capsys.readouterr().err
    assert run_calibrate(name, tmp_path, *options, "--unused-categories", "keep") == 0
    calibration = sg.read_calibration(tmp_path)
    nodes, weights = calibration.population().build_quadrature(0.3)
    assert (calibration.test.max_score, calibration.lowest_code) == (6, 1)
    assert 60 * calibration.test.compute_probabilities(nodes)[code - 1] @ weights < 0.5


def test_highest_code_keeps_an_unused_top_category():
    responses = sg.simulate(make_test(["grm"] * 6), 300, rng=1)
    responses["i0"] = responses["i0"].clip(upper=1)
    calibration = sg.calibrate(responses, model="grm", highest_code=2, unused_categories="keep")
    assert calibration.converged
    assert calibration.test.categories.tolist() == [3] * 6


@pytest.mark.parametrize("information", ["observed", "cross-product"])
def test_frequencies_equal_repeated_rows(information):
    responses = sg.simulate(make_test(["2pl", "grm"] * 3), 2000, rng=1)
    frequencies = responses.value_counts().reset_index()
    options = {"model": "2pl,grm", "information": information}
    expected = sg.calibrate(responses, **options)
    actual = sg.calibrate(frequencies, case_weights="count", **options)
    assert actual.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-5)
    assert_allclose(actual.covariance, expected.covariance, atol=1e-6)
    assert actual.groups["examinees"].tolist() == [2000]


def test_sampling_weights_give_sandwich_errors():
    responses = sg.simulate(make_test(["2pl"] * 8), 6000, rng=1)
    weights = np.random.default_rng(2).lognormal(0, 0.7, 6000)
    unweighted = sg.calibrate(responses, model="2pl")
    weighted, scaled = (
        sg.calibrate(responses, model="2pl", case_weights=factor * weights) for factor in (1, 1e4)
    )
    assert_allclose(weighted.covariance, scaled.covariance, rtol=1e-5, atol=1e-10)
    # Weights that are independent of the responses inflate variances by Kish's design effect.
    ratios = np.diag(weighted.covariance) / np.diag(unweighted.covariance)
    assert np.median(ratios) == pytest.approx(np.mean(weights**2) / weights.mean() ** 2, rel=0.12)


@pytest.mark.parametrize("weights", [[1, -1, 1], [1, np.nan, 1], [0, 0, 0], [1, 1], ["a", 1, 1]])
def test_invalid_case_weights_are_refused(weights):
    with pytest.raises(sg.InputError, match="`case_weights` must"):
        sg.calibrate(np.eye(3), model="rasch", case_weights=weights)


@pytest.mark.parametrize("information", ["observed", "cross-product"])
def test_sparse_and_dense_covariance_agree(monkeypatch, information):
    responses = sg.simulate(make_test(["2pl", "gpcm"] * 15), 2500, rng=1).astype(float)
    responses[np.random.default_rng(2).random(responses.shape).argsort(axis=1) >= 5] = np.nan
    options = {"model": "1pl,gpcm", "groups": [0, 1] * 1250, "information": information}
    sparse = sg.calibrate(responses, **options).covariance
    monkeypatch.setattr(sample, "_SPARSE_DENSITY", 0)
    dense = sg.calibrate(responses, **options).covariance
    # The kernels skip posterior weights below 1e-7, so errors scale with the standard errors.
    scales = np.sqrt(np.outer(np.diag(dense), np.diag(dense)))
    assert_allclose(sparse / scales, dense / scales, atol=2e-6)


def test_nominal_item_with_equally_attractive_extreme_categories_converges():
    table = pd.DataFrame({"model": "nominal", "D": 1, "a": [1.0] * 8, "ak1": 1.5, "ak2": 0.02})
    test = sg.Test.from_table(table.assign(intercept1=0.5, intercept2=-0.2))
    responses = sg.simulate(test, 4000, population=(0, 1), rng=1)
    calibration = sg.calibrate(responses, model="nominal")
    assert calibration.converged
    assert_allclose(np.abs(calibration.test.step_slopes), test.step_slopes, atol=0.3)
    assert np.isfinite(calibration.covariance.to_numpy()).all()


@pytest.fixture
def stored(tmp_path):
    responses = sg.simulate(make_test(["2pl"] * 6), 900, rng=1).astype(float)
    responses.iloc[:300, :2] = np.nan
    calibration = sg.calibrate(responses, model="2pl")
    calibration.save(tmp_path)
    return calibration


def test_item_sets_survive_saving_and_pickling(stored, tmp_path):
    for calibration in sg.read_calibration(tmp_path), pickle.loads(pickle.dumps(stored)):
        is_administered, counts = calibration.get_item_sets()
        assert_array_equal(is_administered, [[0, 0, 1, 1, 1, 1], [1] * 6])
        assert_array_equal(counts, [300, 600])
        assert_allclose(calibration.covariance, stored.covariance)


def test_deleted_rows_added_columns_and_where_select_items(stored, tmp_path):
    table = pd.read_csv(tmp_path / "items.csv").assign(strand=list("xxyyyy")).round(9)
    table[:-1].to_csv(tmp_path / "items.csv", index=False)
    calibration = sg.read_calibration(tmp_path, where={"strand": "y"})
    assert calibration.form().names == ("i2", "i3", "i4")
    assert_allclose(calibration.items["b_se"], stored.items["b_se"][2:5])
    assert_array_equal(calibration.get_item_sets()[1], [900])
    assert calibration.factor.shape == (8, 6)


@pytest.mark.parametrize("name, column", [("items", "b"), ("items", "D"), ("groups", "mean")])
@pytest.mark.parametrize("is_released_format", [False, True])
def test_edited_values_are_refused(stored, tmp_path, name, column, is_released_format):
    if is_released_format:
        source = Path(__file__).with_name("stored") / "format_1/calibration"
        tmp_path = shutil.copytree(source, tmp_path / "released")
    table = pd.read_csv(tmp_path / f"{name}.csv", dtype={column: float})
    table.loc[0, column] += 0.01
    table.to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.raises(sg.InputError, match=f"{name}.csv' was edited"):
        sg.read_calibration(tmp_path)


def test_unknown_format_version_is_refused(stored, tmp_path):
    manifest = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(sg.InputError, match="storage format 99"):
        sg.read_calibration(tmp_path)
