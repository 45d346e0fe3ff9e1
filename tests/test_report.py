"""The chapter, against simulation, closed forms and the single-test analysis."""

import pickle
import zipfile
from pathlib import Path

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import scoregauge as sg
from scoregauge.cli import main

SCALE = sg.LinearScale(50, 500, 400, 650)
LEVELS = {"Low": None, "Middle": 480, "High": 540}
FORM = {
    "name": "Test",
    "items": "example",
    "estimator": "sum_eap",
    "linear_scale": [50, 500],
    "scale_limits": [400, 650],
    "levels": LEVELS,
}
MARKUP_TEXTS = ["=1+1", "<b>&amp;</b>", "{ INCLUDETEXT x }", "$x^{$ \x07"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compute_report(**settings):
    return sg.report({"tests": [FORM | settings]})


def simulate_scale_scores(theta, seed, estimator="sum_eap"):
    test = sg.example_test()
    responses = sg.simulate(test, theta=theta, rng=seed)
    return SCALE(sg.score(test, responses, estimators=[estimator])[estimator])


def write_responses(examinee_count=3000):
    rng = np.random.default_rng(1)
    groups = rng.choice(["a", "b", "rare"], examinee_count, p=[0.6, 0.395, 0.005])
    theta = np.where(
        groups == "b", rng.normal(-0.5, 0.6, len(groups)), rng.normal(0, 1, len(groups))
    )
    responses = sg.simulate(sg.example_test(), theta=theta, rng=2).assign(group=groups)
    responses.to_csv("responses.csv", index=False)
    return responses


def test_example_config_runs_as_written():
    assert main(["init", "mine", "--like", "report"]) == 0
    assert main(["init", "mine", "--like", "report"]) == 2
    assert main(["report", "mine/report.yaml", "--out", "out"]) == 0
    chapter = sg.Report.load("out")
    assert list(chapter.reliability["form"]) == [
        "Mathematics, Form A",
        "Mathematics, Form B",
        "Reading",
    ]
    assert chapter.composites["reliability"][0] > chapter.reliability["reliability"].max()
    labels = [f"Table 7.{number + 1}" for number in range(len(chapter.tables))]
    assert openpyxl.load_workbook("out/tables.xlsx").sheetnames == labels
    document = docx.Document("out/report.docx")
    assert (len(document.tables), len(document.inline_shapes)) == (len(labels), 3)
    page = Path("out/report.html").read_text("utf-8")
    assert all(f"<b>{label}.</b>" in page for label in labels)


@pytest.mark.parametrize("estimator", ["sum_eap", "eap"])
def test_tables_match_simulation(estimator):
    chapter = compute_report(estimator=estimator)
    theta = np.random.default_rng(1).normal(size=100_000)
    first, second = (simulate_scale_scores(theta, seed, estimator) for seed in (2, 3))
    reliability = chapter.reliability.iloc[0]
    assert reliability["reliability"] == pytest.approx(np.corrcoef(first, second)[0, 1], abs=0.003)
    assert reliability["sem"] == pytest.approx(np.std(first - second) / 2**0.5, rel=0.01)
    assert reliability["expected_sd"] == pytest.approx(first.std(), rel=0.01)

    true, observed, repeated = (
        np.digitize(x, [480, 540]) for x in (50 * theta + 500, first, second)
    )
    expected = [
        [
            np.mean(observed[true == level] == level),
            np.mean(true[observed == level] == level),
            np.mean(repeated[observed == level] == level),
        ]
        for level in range(3)
    ]
    assert_allclose(chapter.classification_by_level.iloc[:, -3:], expected, atol=0.01)
    cross_table = pd.crosstab(true, observed, normalize=True)
    assert_allclose(chapter.accuracy_cross_table.iloc[:, 2:], cross_table, atol=0.005)

    table = chapter.score_table_1
    upper_limits = table["to"] if "to" in table else table["score"].drop_duplicates(keep="last")
    expected_percents = [100 * np.mean(first <= limit) for limit in upper_limits]
    assert_allclose(table["cumulative_percent"][upper_limits.index], expected_percents, atol=0.7)

    scores_at_cut = simulate_scale_scores(np.full(40_000, 0.8), 4, estimator)
    assert chapter.csem_at_cuts["csem"][1] == pytest.approx(scores_at_cut.std(), rel=0.015)


def test_raw_to_scale_table_has_the_posterior_sd_in_scale_units():
    chapter = compute_report(
        linear_scale=[10, 50], scale_limits=None, scale_step=0.1, levels={"High": 60}
    )
    conversion, table = sg.conversion(sg.example_test()), chapter.score_table_1
    assert_allclose(table["score"], 50 + 10 * conversion["theta"], atol=0.051)
    assert_allclose(table["se"], 10 * conversion["se"], atol=1e-3)
    assert list(table["level"] == "High") == list(table["score"] >= 60)


@pytest.mark.parametrize("is_table", [False, True])
def test_a_floor_is_not_the_most_precise_region(is_table):
    settings = {"scale_limits": [480, 650], "levels": None}
    if is_table:
        values = np.clip(np.arange(31) * 10 + 350, 480, None)
        pd.DataFrame({"score": range(31), "scale": values}).to_csv("scale.csv", index=False)
        settings |= {
            "scale": "scale.csv",
            "linear_scale": None,
            "scale_limits": None,
            "estimator": None,
        }
    axes = compute_report(**settings).plot().axes[0]
    csem, rmse = (line.get_ydata() for line in axes.lines[:2])
    assert np.argmin(csem) == 0
    assert rmse[0] > np.median(rmse)


def test_reliable_range_matches_the_closed_form_of_identical_items():
    items = pd.DataFrame({"item": range(60), "model": "2pl", "D": 1, "a": 1.0, "b": 0.0})
    items.to_csv("items.csv", index=False)
    form = {"name": "Test", "items": "items.csv", "estimator": "sum", "population": [0, 1]}
    table = sg.report({"tests": [form]}).reliable_range
    # The information 60 p (1 - p) exceeds 9 for p from 0.1838 to 0.8162, and is at most 15.
    assert table["true scores"][0] == "11 to 49"
    assert table["highest conditional reliability"][0] == pytest.approx(15 / 16, abs=1e-4)


def test_subgroups_and_strands_match_the_responses():
    responses, test = write_responses(), sg.example_test()
    chapter = compute_report(
        responses="responses.csv", subgroups="group", subscores="strand", prior=[0, 1]
    )
    table = chapter.reliability_by_subgroup.set_index("subgroup")
    members = responses[responses["group"] == "b"][list(test.names)]
    scores = SCALE(sg.score(test, members, estimators=["sum_eap"])["sum_eap"])
    expected = [len(scores), scores.mean(), scores.std(ddof=1)]
    actual = table.loc["group: b", ["n", "observed_mean", "observed_sd"]].astype(float)
    assert_allclose(actual, expected, rtol=1e-3)
    item_variance, total_variance = members.var().sum(), members.sum(axis=1).var()
    assert table.loc["group: b", "alpha"] == pytest.approx(
        24 / 23 * (1 - item_variance / total_variance)
    )
    theta = np.random.default_rng(3).normal(-0.5, 0.6, 20_000)
    expected_reliability = np.corrcoef([simulate_scale_scores(theta, seed) for seed in (4, 5)])[
        0, 1
    ]
    assert table.loc["group: b", "reliability"] == pytest.approx(expected_reliability, abs=0.03)

    assert table.loc["group: rare"].dropna().to_dict() == {
        "form": "Test",
        "n": (responses["group"] == "rare").sum(),
    }
    chapter.save("out")
    assert "fewer than 50 examinees: group: rare (Test)" in Path("out/report.html").read_text(
        "utf-8"
    )

    assert list(chapter.reliability_by_strand["items"]) == [12, 12]
    assert chapter.strand_correlations["2"][0] == pytest.approx(1, abs=0.04)  # one θ underlies both
    counts = responses[list(test.names)].sum(axis=1).value_counts().reindex(range(31), fill_value=0)
    assert_allclose(chapter.score_table_1["observed_percent"], 100 * counts / len(responses))


def test_users_text_stays_text():
    levels = dict(zip(MARKUP_TEXTS, [None, 470, 500, 530], strict=True))
    tests = [FORM | {"name": name, "levels": levels} for name in MARKUP_TEXTS[:2]]
    sg.report({"title": MARKUP_TEXTS[1], "introduction": MARKUP_TEXTS, "tests": tests}).save("out")
    document = docx.Document("out/report.docx")
    cell_texts = {cell.text for row in document.tables[2].rows for cell in row.cells}
    assert {*MARKUP_TEXTS[:3], "$x^{$ \ufffd"} <= cell_texts
    assert document.paragraphs[0].text == MARKUP_TEXTS[1]
    with zipfile.ZipFile("out/report.docx") as archive:
        assert b"w:fld" not in archive.read("word/document.xml")
    sheets = openpyxl.load_workbook("out/tables.xlsx")
    assert not [cell for sheet in sheets for row in sheet for cell in row if cell.data_type == "f"]
    assert "<b>&amp;</b>" not in Path("out/report.html").read_text("utf-8")
    assert pd.read_csv("out/reliability.csv")["form"][0] == "'=1+1"


def test_loaded_and_unpickled_chapters_write_the_same_page():
    chapter = compute_report()
    chapter.save("first")
    sg.Report.load("first").save("second")
    pickle.loads(pickle.dumps(chapter)).save("third")
    assert (
        len({Path(name, "report.html").read_bytes() for name in ("first", "second", "third")}) == 1
    )


def test_yaml_scalars_are_read_as_typed():
    Path("report.yaml").write_text(
        "defaults: {items: example, estimator: sum_eap, population: [-.5, 1e0]}\n"
        "tests: [{name: 010, levels: {No: , Yes: 0}}]"
    )
    table = sg.report("report.yaml").classification_by_level
    assert table[["form", "level"]].to_numpy().tolist() == [["010", "No"], ["010", "Yes"]]
    assert table["true_percent"][1] == pytest.approx(30.85, abs=0.01)


ALIAS_EXPANSION = "a0: &a0 [1, 1]\n" + "".join(
    f"a{k}: &a{k} [*a{k - 1}, *a{k - 1}]\n" for k in range(1, 40)
)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "is empty"),
        ("tests: [", "not valid YAML"),
        ("tests: [{name: A, name: B}]", "'name' is given twice"),
        (ALIAS_EXPANSION, "counting aliases"),
        ("tests: [{name: A, estimater: eap}]", "nearest valid one is 'estimator'"),
        ("tests: [{name: A, prior: [0, x]}]", "tests[1].prior[2]"),
        ("tests: [{name: A}]", "A: `items` is required"),
        ("tests: [{name: A}, {name: A}]", "must be unique"),
        ("tests: [{name: A, items: example}]", "`estimator` must name"),
        ("tests: [{name: A, items: absent.csv, estimator: sum}]", "absent.csv"),
        ("tests: [{name: A, items: example, subgroups: sex}]", "no effect without `responses`"),
        ("tests: [{name: A, items: example, estimator: sum, linear_scale: [1, 0]}]", "estimate θ"),
        ("tests: [{name: A, items: example, estimator: weighted}]", "sum or an estimator of θ"),
    ],
    ids=lambda value: value[:40],
)
def test_invalid_config_is_rejected(text, expected_message, capsys):
    Path("report.yaml").write_text(text)
    assert main(["report", "report.yaml", "--out", "out"]) == 2
    assert expected_message in capsys.readouterr().err
    assert not Path("out").exists()


def test_designs_and_testlets_are_those_of_accuracy():
    items = sg.example_test().table()
    items.assign(module=["R"] * 8 + ["E", "H"] * 8).to_csv("modules.csv", index=False)
    routing = pd.DataFrame({"from": "R", "to": ["E", "H"], "lower": [None, 0]})
    routing.to_csv("routing.csv", index=False)
    is_in_testlet = items.index < 4
    testlets = items.assign(
        testlet=np.where(is_in_testlet, "T", ""), a_specific=np.where(is_in_testlet, 1, np.nan)
    )
    testlets.to_csv("testlets.csv", index=False)
    tests = [
        {"name": "Adaptive", "adaptive": [4, 10], "stop_se": 0.45},
        {"name": "Multistage", "items": "modules.csv", "routing": "routing.csv", "route_by": "eap"},
        {"name": "Booklets", "booklets": "strand"},
        {"name": "Testlets", "items": "testlets.csv"},
    ]
    defaults = {"items": "example", "estimator": "eap", "levels": {"Pass": 0}}
    chapter = sg.report({"defaults": defaults, "tests": tests})
    cases = [
        (items, sg.Adaptive(min_items=4, max_items=10, stop_se=0.45)),
        ("modules.csv", sg.Multistage(routing, route_by="eap")),
        (items, sg.Booklets("strand")),
        ("testlets.csv", None),
    ]
    expected = [
        sg.accuracy(source, design=design, estimators="eap").reliability["parallel_forms"][0]
        for source, design in cases
    ]
    assert_allclose(chapter.reliability["reliability"], expected, atol=0.002)
    assert expected[-1] < sg.accuracy(items, estimators="eap").reliability["parallel_forms"][0]
    assert {"paths", "test_length", "booklets"} <= chapter.tables.keys()
    chapter.save("out")


def test_codes_from_one_and_frequency_weights_change_only_the_raw_scores():
    test = sg.example_test()
    responses = sg.simulate(test, 400, rng=1).reset_index(drop=True)
    counts = np.arange(400) % 3 + 1
    responses.loc[responses.index.repeat(counts)].to_csv("plain.csv", index=False)
    (responses + 1).assign(count=counts).to_csv("coded.csv", index=False)
    form = {"items": "example", "estimator": "sum"}
    plain = {"name": "Plain", "responses": "plain.csv", "levels": {"Pass": 18}}
    coded = {"name": "Coded", "responses": "coded.csv", "levels": {"Pass": 18 + 24}}
    coded |= {"lowest_code": 1, "case_weights": "count"}
    chapter = sg.report({"defaults": form, "tests": [plain, coded]})
    expected, actual = chapter.reliability.iloc[:, 2:].to_numpy()
    assert_allclose(actual - [24, 0, 24, 0, 0, 0, 0], expected, rtol=2e-3)
    assert_allclose(*chapter.classification.iloc[:, 1:].to_numpy(), atol=1e-4)
    assert chapter.score_table_2["raw_score"].iloc[[0, -1]].tolist() == [24, 54]
    columns = ["csem", "percent", "observed_percent"]
    assert_allclose(chapter.score_table_2[columns], chapter.score_table_1[columns], atol=1e-2)


def test_misfit_and_dependence_are_reported():
    responses = sg.simulate(sg.example_test(), 1500, rng=1)
    responses["MC01"], responses["MC03"] = 1 - responses["MC01"], responses["MC02"]
    responses.to_csv("responses.csv", index=False)
    chapter = compute_report(responses="responses.csv")
    assert "MC01" in set(chapter.fit_flags["items"])
    assert any("MC02" in note and "testlet" in note for note in chapter.notes)


def test_composite_correlations_are_estimated_across_files(tmp_path):
    assert main(["init", ".", "--like", "report"]) == 0
    config = Path("report.yaml")
    config.write_text(
        config.read_text("utf-8").replace("correlations: 0.7", "id: student"), "utf-8"
    )
    chapter = sg.report(config)
    parts = chapter.reliability.iloc[[0, 2]]
    true_sds = parts["expected_sd"] * np.sqrt(parts["reliability"])
    true_variance = (true_sds**2).sum() + 2 * 0.7 * true_sds.prod()  # the simulated correlation
    expected = true_variance / (true_variance + (parts["sem"] ** 2).sum())
    assert chapter.composites["reliability"][0] == pytest.approx(expected, abs=0.005)


def test_published_promis_8a_table_is_reproduced(external_data_directory):
    form = {
        "name": "8a",
        "items": external_data_directory / "params/promis_depression_grm.csv",
        "D": 1,
        "item_names": [f"EDDEP{number:02}" for number in (4, 5, 6, 9, 22, 29, 36, 41)],
        "lowest_code": 1,
        "estimator": "sum_eap",
        "linear_scale": [10, 50],
        "scale_step": 0.1,
    }
    expected = pd.read_csv(external_data_directory / "params/promis_depression_8a_table.csv")
    assert_allclose(sg.report({"tests": [form]}).score_table_1[["raw_score", "score"]], expected)
