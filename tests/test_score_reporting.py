"""`score`, `conversion` and `simulate`: metrics, groups, scales, levels and files."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.optimize import brentq
from scipy.special import expit

import scoregauge as sg
from scoregauge.cli import main
from scoregauge.io import long_responses, streaming
from scoregauge.io.string_index import StringIndex

DIFFICULTIES = np.array([3, 4, 5, 5, 6, 7])
RASCH_PATTERNS = np.tri(6, dtype=int)[[0, 2, 3, 4]]
TWO_PL = sg.Test.from_parameters("2pl", a=np.linspace(0.8, 2, 8), b=np.linspace(-1, 2, 8), D=1)
GRADED = sg.Test.from_parameters("grm", a=[1.2, 2], b=[[-1, 1], [-0.5, 0.7]], D=1)
LEVELS = {"=Basic": None, "Proficient": 500, "Advanced": 540}


@pytest.fixture(scope="module")
def grouped_responses():
    samples = [
        sg.simulate(TWO_PL, 300, population=(mean, 1), rng=seed).assign(form=label)
        for seed, (label, mean) in enumerate([("1", 0), ("2", 1.2)])
    ]
    return pd.concat(samples).sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture(scope="module")
def calibration(grouped_responses):
    return sg.calibrate(grouped_responses, model="2pl", groups="form", reference_group="1")


def compute_eap(test, responses, population):
    theta = np.linspace(-9, 9, 2001)
    correct = expit(test.slopes[:, None] * (theta - test.difficulties))
    codes = responses[list(test.names)].to_numpy()
    log_prior = -0.5 * ((theta - population.mean) / population.sd) ** 2
    posterior = np.exp(codes @ np.log(correct) + (1 - codes) @ np.log1p(-correct) + log_prior)
    return posterior @ theta / posterior.sum(axis=1)


@pytest.mark.parametrize("shift", [0, 195])
def test_rasch_items_get_unclipped_mles_and_no_assumed_prior(shift):
    test = sg.Test.from_parameters("rasch", b=DIFFICULTIES + shift, D=1)
    with pytest.warns(UserWarning, match="sum_eap, sum_map, map, eap: left out"):
        scores = sg.score(test, RASCH_PATTERNS)
    expected = [
        brentq(lambda theta, total=total: expit(theta - DIFFICULTIES).sum() - total, -9, 19)
        for total in RASCH_PATTERNS.sum(axis=1)
    ]
    assert_allclose(expected, [2.897, 5, 5.935, 7.103], atol=1e-3)
    assert_allclose(scores["mle"] - shift, expected, atol=1e-4)
    assert not {"eap", "map", "sum_eap", "sum_map"} & set(scores)
    table = sg.conversion(test, estimators="mle,wle").set_index(["estimator", "score"])
    for name in "mle", "wle":
        assert_allclose(table.loc[name, "theta"][[1, 3, 4, 5]], scores[name], atol=1e-6)
    assert table["probability"].isna().all()
    for function in sg.conversion, lambda test: sg.simulate(test, 10):
        with pytest.raises(sg.InputError, match="`population`"):
            function(test)
    with pytest.raises(sg.InputError, match="includes eap. A prior is required"):
        sg.score(test, RASCH_PATTERNS, estimators="mle,eap")
    assert sg.score(test, RASCH_PATTERNS, prior=(5 + shift, 1))["eap"][1] == pytest.approx(
        5 + shift
    )
    assert len(sg.simulate(test, theta=[5.0 + shift])) == 1


def test_each_group_is_scored_under_its_own_prior(calibration, grouped_responses):
    first, second = (
        compute_eap(calibration.test, grouped_responses, calibration.population(label))
        for label in "12"
    )
    expected = np.where(grouped_responses["form"] == "1", first, second)
    items, labels = grouped_responses.drop(columns="form"), grouped_responses["form"]
    for responses, options, expected_scores in [
        (grouped_responses, {}, expected),
        (items.assign(booklet=labels.astype(float)), {"groups": "booklet"}, expected),
        (items.to_numpy(), {"groups": labels.tolist()}, expected),
        (grouped_responses, {"group": 2}, second),
        (items, {"population": (0, 1)}, first),
        (items, {"prior": (0, 1)}, first),
    ]:
        actual = sg.score(calibration, responses, estimators="eap", **options)["eap"]
        assert_allclose(actual, expected_scores, atol=1e-5)


def test_group_column_is_found_by_its_labels_if_its_name_was_not_stored(grouped_responses):
    items = grouped_responses.drop(columns="form")
    labels = np.where(grouped_responses["form"] == "1", "old", "new")
    calibration = sg.calibrate(items, model="2pl", groups=labels)
    actual = sg.score(calibration, items.assign(year=labels, school="old school"), estimators="eap")
    assert_allclose(actual["eap"], sg.score(calibration, items, groups=labels)["eap"])


def test_unknown_groups_are_refused(calibration, grouped_responses):
    items = grouped_responses.drop(columns="form")
    for test, responses, options, message in [
        (calibration, items.assign(sex="1"), {}, "no column 'form'"),
        (calibration, items.assign(form="3"), {}, "label '3'"),
        (calibration, items.assign(form=None), {}, "label ''"),
        (calibration, items, {"groups": ["1"]}, "one label for each of 600"),
        (calibration, items, {"group": "1", "population": (0, 1)}, "only one"),
        (TWO_PL, grouped_responses, {"groups": "form"}, "only one population"),
    ]:
        with pytest.raises(sg.InputError, match=message):
            sg.score(test, responses, **options)
    assert sg.score(calibration, items, estimators="wle")["wle"].notna().all()


def test_conversion_matches_scores_and_accuracy_for_each_group(calibration, grouped_responses):
    table = sg.conversion(calibration, group="2")
    scores = sg.score(calibration, grouped_responses).query("form == '2'")
    assert_allclose(scores["sum_eap"], table["theta"][scores["sum"].astype(int)])
    expected = sg.accuracy(calibration.form("2"), estimators="sum_eap").conversion
    assert_allclose(table[["theta", "probability"]], expected[["theta", "probability"]], atol=1e-5)
    theta = sg.simulate(calibration, 20_000, group="2", rng=1).index.to_numpy()
    assert theta.mean() == pytest.approx(calibration.population("2").mean, abs=0.03)


def test_scale_scores_have_standard_errors_and_levels():
    responses = sg.simulate(TWO_PL, 300, rng=1).astype(float)
    responses.iloc[0] = np.nan
    scale = sg.PiecewiseLinearScale([-3, 0, 3], [440, 500, 590])
    scores = sg.score(TWO_PL, responses, estimators="sum,wle", scale=scale, levels=LEVELS)
    assert list(scores)[4:] == ["scale_wle", "scale_wle_se", "level_wle"]
    assert scores.iloc[0].isna().all()
    scores = scores.iloc[1:]
    slopes = np.where(scores["wle"] < 0, 20, 30)
    expected = np.clip(np.floor(500.5 + slopes * scores["wle"]), 440, 590)
    assert_array_equal(scores["scale_wle"], expected)
    assert_allclose(scores["scale_wle_se"], slopes * scores["wle_se"])
    level_indices = (expected >= 500).astype(int) + (expected >= 540)
    assert_array_equal(scores["level_wle"], np.array(list(LEVELS))[level_indices])


def test_raw_to_scale_table_uses_the_users_codes_and_needs_every_item():
    scale = dict(zip(range(2, 7), [400, 470, 500, 540, 600], strict=True))
    options = {"scale": scale, "levels": LEVELS, "lowest_code": 1}
    with pytest.warns(UserWarning, match="1 examinees have no scale score"):
        scores = sg.score(GRADED, [[1, 2], [3, 2], [3, np.nan]], estimators="eap", **options)
    assert_array_equal(scores[["sum", "scale"]], [[3, 470], [5, 540], [3, np.nan]])
    assert_allclose(scores["scale_se"][:2], 50 * scores["sum_se"][:2])
    assert scores["level"].tolist() == ["=Basic", "Advanced", np.nan]
    table = sg.conversion(GRADED, estimators="sum_eap,tcc", **options)
    assert dict(zip(table["score"], table["scale"], strict=True)) == scale
    assert_allclose(table["scale_se"][[1, 3]], scores["scale_se"][:2])
    assert set(sg.simulate(GRADED, 100, rng=1, lowest_code=1).iloc[:, 0]) == {1, 2, 3}


@pytest.mark.parametrize(
    "options, message",
    [
        ({"levels": LEVELS}, "need a `scale`"),
        ({"levels": LEVELS, "scale": sg.LinearScale(10, 50, 20, 80)}, r"must be in \(20, 80\]"),
        ({"scale": sg.LinearScale(10, 50), "estimators": "sum"}, "theta estimator"),
        ({"lowest_code": 1}, "has the code 0"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    with pytest.raises(sg.InputError, match=message):
        sg.score(GRADED, [[0, 1]], **{"estimators": "eap", **options})


def test_alpha_matches_its_definition_from_paths(tmp_path):
    responses = sg.simulate(TWO_PL, 200, rng=1)
    paths = tmp_path / "items.csv", tmp_path / "responses.csv"
    TWO_PL.table().to_csv(paths[0], index=False)
    responses.to_csv(paths[1], index=False)
    expected = 8 / 7 * (1 - responses.var().sum() / responses.sum(axis=1).var())
    assert sg.alpha(*paths) == pytest.approx(expected)
    frequencies = responses.value_counts().reset_index()
    assert sg.alpha(TWO_PL, frequencies, case_weights="count") == pytest.approx(expected)
    assert_allclose(sg.score(*paths), sg.score(TWO_PL, responses), atol=1e-9)


@pytest.mark.parametrize("thread_count", ["1", "2"])
@pytest.mark.parametrize("is_long", [False, True])
def test_command_streams_the_scores_of_the_function(
    tmp_path, monkeypatch, calibration, grouped_responses, is_long, thread_count
):
    monkeypatch.setenv("OMP_NUM_THREADS", thread_count)
    monkeypatch.setattr(streaming, "BLOCK_BYTE_COUNT", 2000)
    monkeypatch.setattr(long_responses, "MAX_IN_MEMORY_BYTE_COUNT", 1000)
    monkeypatch.setattr(long_responses, "PARTITION_CELL_COUNT", 800)
    responses = grouped_responses.assign(id=[f"{row:04}" for row in range(600)])
    responses.loc[300::7, TWO_PL.names[2]] = np.nan
    table = responses
    if is_long:
        table = responses.melt(["id", "form"], var_name="item").sample(frac=1, random_state=1)
        table["seconds"] = range(len(table))
        responses = responses.set_index("id").loc[table["id"].unique()].reset_index()
    table.to_csv(tmp_path / "responses.csv", index=False)
    calibration.save(tmp_path / "calibration")
    monkeypatch.chdir(tmp_path)
    command = "score calibration responses.csv --estimators eap,wle --linear-scale 30 500"
    assert main([*command.split(), "--level", "Pass=510", "--out", "scores.csv"]) == 0
    options = {"scale": sg.LinearScale(30, 500), "levels": {"Pass": 510}}
    expected = sg.score(calibration, responses, estimators="eap,wle", **options)
    expected = expected.astype({"level_eap": str, "level_wle": str})
    parquet = pd.read_parquet("scores.parquet").astype({"level_eap": str, "level_wle": str})
    for actual in parquet, pd.read_csv("scores.csv", dtype={"id": str, "form": str}):
        assert_frame_equal(actual, expected, check_dtype=False, atol=1e-9)
    assert main([*command.split(), "--group", "2", "--out", "scores.csv"]) == 0
    expected = sg.score(calibration, responses, estimators="eap", group="2")
    assert_allclose(pd.read_csv("scores.csv")["eap"], expected["eap"], atol=1e-9)


def test_late_error_leaves_no_output(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "BLOCK_BYTE_COUNT", 2000)
    responses = sg.simulate(TWO_PL, 20_000, rng=1)
    responses.iloc[-1, 0] = 7
    responses.to_csv(tmp_path / "responses.csv", index=False)
    with pytest.raises(sg.InputError, match="examinee 20000"):
        sg.score_file(TWO_PL, tmp_path / "responses.csv", tmp_path / "scores.csv", estimators="eap")
    assert [path.name for path in tmp_path.iterdir()] == ["responses.csv"]


def test_string_index_matches_a_dictionary():
    rng = np.random.default_rng(0)
    strings = [f"é{value}" * (value % 9) for value in rng.integers(3000, size=20_000)]
    strings[5000] = "x" * 100_000
    index, expected = StringIndex(), {}
    array = pa.array(strings)
    actual = np.concatenate([index.add_strings(array[k : k + 999]) for k in range(0, 20_000, 999)])
    assert actual.tolist() == [expected.setdefault(text, len(expected)) for text in strings]
    assert index.get_strings().to_pylist() == list(expected)


def test_simulate_and_conversion_commands_write_the_functions_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GRADED.table().to_csv("items.csv", index=False)
    options = "items.csv --population 0.5 2 --lowest-code 1"
    assert main(f"simulate {options} --n 50 --seed 3 --out responses.csv".split()) == 0
    expected = sg.simulate(GRADED, 50, rng=3, population=(0.5, 2), lowest_code=1)
    assert_allclose(pd.read_csv("responses.csv"), expected.reset_index())
    options += " --estimators sum_eap --linear-scale 10 50 --level High=55"
    assert main(f"conversion {options} --out table.csv".split()) == 0
    assert main(f"score {options} responses.csv --out scores.csv".split()) == 0
    table = pd.read_csv("table.csv", index_col="score").loc[expected.sum(axis=1)]
    scores = pd.read_csv("scores.csv")
    assert_allclose(scores[["scale_sum_eap", "scale_sum_eap_se"]], table[["scale", "scale_se"]])
    assert scores["level_sum_eap"].tolist() == table["level"].tolist()


def test_simulate_command_administers_a_design(tmp_path):
    path = tmp_path / "responses.csv"
    assert (
        main(["simulate", "example", "--n", "30", "--adaptive", "5", "5", "--out", str(path)]) == 0
    )
    assert (pd.read_csv(path, index_col="theta").count(axis=1) == 5).all()


def test_parquet_columns_without_a_csv_type_are_written_as_text(tmp_path):
    responses = sg.simulate(TWO_PL, 2, rng=1).assign(tags=[[1, 2], None], digest=[b"\xff", b"a"])
    responses.to_parquet(tmp_path / "responses.parquet", index=False)
    sg.score_file(TWO_PL, tmp_path / "responses.parquet", tmp_path / "scores.csv", estimators="eap")
    assert pd.read_csv(tmp_path / "scores.csv")["tags"][0] == "[1, 2]"
    assert pd.read_parquet(tmp_path / "scores.parquet")["digest"].tolist() == [b"\xff", b"a"]
