"""What studies compute. tests/test_study_workflow.py runs them through Snakemake."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from study_helpers import SMALL, build_config, build_plan, run_study_in_process
from test_latex import compile_latex

import scoregauge as sg
from scoregauge.cli import main
from scoregauge.study import hashing, paths
from scoregauge.study.analyses import ANALYSES
from scoregauge.study.conditions import load_study
from scoregauge.study.config.reading import read_document
from scoregauge.study.config.schema import StudyConfig
from scoregauge.study.execution import ReplicationStopped
from scoregauge.study.replication import Replication
from scoregauge.study.reporting.figures import build_requested_figures
from scoregauge.study.reporting.tables import build_tables

GUESSING_PART = {
    "model": "3pl",
    "count": 20,
    "a": {"mean": 1, "sd": 0.3},
    "c": {"mean": 0.2, "sd": 0.05},
}
CONTRACT_FACTORS = {
    "accuracy": {"cuts": 0, "curves": [-2, 2, 3], "monte_carlo": 1000},
    "equating": {"link": "common_items", "anchor": 4, "calibration_size": 800},
    "local_reliability": {},
    "recovery": {"calibration_size": 800},
}


def get_means(results, index, by):
    cells = results.summary.query("index == @index and method == 'recursion'")
    return cells.groupby(by, observed=True, dropna=False)["mean"].mean()


def build_first_replication(config, directory, condition=0):
    study = build_plan(config, directory).study
    return Replication(study.conditions[condition], 1, study.context)


def run_user_analysis(directory, body, *, with_outputs=False, **factors):
    (directory / "own.py").write_text(f"import pandas as pd\ndef analyze(r):\n    {body}\n")
    config = {"name": "own", "seed": 1, "factors": {"analysis": "own.py:analyze", **factors}}
    return run_study_in_process(config, directory, with_outputs=with_outputs)


@pytest.mark.parametrize("name", ANALYSES)
def test_analysis_contract(tmp_path, name):
    config = build_config(analysis=name, test_length=8, estimators=None, **CONTRACT_FACTORS[name])
    replication, analysis = build_first_replication(config, tmp_path), ANALYSES[name]
    assert analysis.options <= vars(replication.settings).keys()
    assert analysis.estimate_seconds(replication.settings, 8) > 0
    first, second = (
        pd.DataFrame(analysis.run(build_first_replication(config, tmp_path))) for _ in range(2)
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert not first.duplicated(["estimator", "index", "at"]).any()
    assert set(analysis.main_indices) <= set(first.dropna(subset="value")["index"])
    assert {row.index for row in analysis.simulate(replication)} <= set(first["index"])


def test_random_streams_are_pinned(tmp_path):
    config = build_config(true_manipulation="b+N(0,0.3)", calibration_size=100)
    replication = build_first_replication(config, tmp_path)
    assert replication.test.names == ("19", "5", "1", "13", "7")
    assert replication.test.difficulties[0, 0] == pytest.approx(-0.15215915)
    assert replication.rng.integers(10**9) == 326287298


def test_streams_ignore_labels_defaults_spelling_and_analysis_factors(tmp_path):
    plain = build_config(manipulation="b+N(0,0.3)", calibration_size=300)
    other = build_config(
        manipulation="b + N(0, .30)",
        calibration_size=300,
        cuts=1,
        item_priors="weak",
        population="p",
    )
    part = {"count": 20, "model": "2pl", "a": {"mean": 1.0, "sd": 0.2}, "b": {"mean": 0, "sd": 1}}
    other["items"] = {"renamed": {"D": 1.70, "redraw": True, "pool": [part | {"categories": 2}]}}
    other["populations"] = {"p": {"mean": 0.0, "sd": 1}}
    first, second = (build_first_replication(config, tmp_path) for config in (plain, other))
    np.testing.assert_array_equal(first.test.parameters, second.test.parameters)
    assert first.rng.random() == second.rng.random()


def test_condition_keys_ignore_the_last_digits_of_parameters(tmp_path):
    configs = [
        {
            "name": "s",
            "seed": 1,
            "items": {"t": {"D": 1, "parameters": {"a": [1.2, 2], "b": [b, 1]}}},
        }
        for b in (0.3, np.nextafter(0.3, 1).item(), 0.3001)
    ]
    first, same, other = (list(build_plan(config, tmp_path).batches) for config in configs)
    assert first == same != other


def test_results_do_not_depend_on_batches_or_earlier_runs(tmp_path):
    config = build_config(replications=3, monte_carlo=1000)
    expected = run_study_in_process(config, tmp_path / "whole").tidy
    earlier = build_config(replications=5, monte_carlo=1000, test_length=[8, 9])
    run_study_in_process(earlier | {"batch_size": 4}, tmp_path / "parts")
    actual = run_study_in_process(config | {"batch_size": 2}, tmp_path / "parts").tidy
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_code_edit_changes_only_the_hashes_that_cover_it(tmp_path, monkeypatch):
    shutil.copytree(paths.PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(paths, "PACKAGE", tmp_path / "copy")

    def compute_hashes():
        return [hashing.hash_code.__wrapped__(engine_only=flag) for flag in (True, False)]

    for name, changes_engine in ("reporting/style.py", False), ("new_module.py", True):
        before = compute_hashes()
        (tmp_path / "copy" / name).write_text("edited")
        assert [a != b for a, b in zip(before, compute_hashes(), strict=True)] == [
            changes_engine,
            True,
        ]


def test_batches_of_another_engine_are_not_reused(tmp_path, monkeypatch):
    run_study_in_process(build_config(), tmp_path)
    before = build_plan(build_config(), tmp_path).batches
    monkeypatch.setattr("scoregauge.study.workflow.planning.hash_code", lambda **_: "edited")
    assert not build_plan(build_config(test_length=[5, 8, 9]), tmp_path).batches.keys() & before


@pytest.mark.parametrize(
    "factors", [{"calibration_model": "2pl"}, {"scoring_manipulation": "c*0"}], ids=str
)
def test_misspecified_model_is_fitted_to_responses_to_the_true_items(tmp_path, factors):
    config = build_config(test_length=None, calibration_size=2000, estimators="eap", **factors)
    config["items"] = {"pool": {"D": 1.702, "pool": [GUESSING_PART]}}
    results = run_study_in_process(config, tmp_path)
    assert abs(get_means(results, "bias", "estimator")["eap"]) < 0.05
    assert get_means(results, "c_mean", "estimator").item() == 0


def test_slopes_set_to_zero_keep_their_difficulties(tmp_path):
    replication = build_first_replication(
        build_config(scoring_manipulation="a*0 and a+1"), tmp_path
    )
    np.testing.assert_allclose(replication.scoring_test.difficulties, replication.test.difficulties)


def test_recovery_equals_a_loop_over_calibrate(tmp_path):
    config = build_config(
        analysis="recovery",
        estimators=None,
        test_length=8,
        calibration_size=500,
        population="p",
        replications=3,
    )
    config["populations"] = {"p": {"mean": 0.5, "sd": 1.2}}
    config["items"]["pool"] |= {"redraw": False, "in_order": True}
    results = run_study_in_process(config, tmp_path)
    study, errors, coverage = build_plan(config, tmp_path).study, [], []
    for number in 1, 2, 3:
        r = Replication(study.conditions[0], number, study.context)
        responses = sg.simulate(r.test, 500, population=r.population, rng=r.rng)
        items = sg.calibrate(responses, model="2pl", D=1.7).items
        errors.append(0.5 + 1.2 * items["b"] - r.test.table()["b"])
        coverage.append((items["a"] - 1.2 * r.test.table()["a"]).abs() < 1.96 * items["a_se"])
    assert get_means(results, "bias", "estimator")["b"] == pytest.approx(np.mean(errors))
    assert get_means(results, "coverage", "estimator")["a"] == pytest.approx(np.mean(coverage))
    by_item = build_tables(results)["by_item"].data.query("parameter == 'b'")
    np.testing.assert_allclose(by_item["rmse"], np.sqrt(np.mean(np.square(errors), axis=0)))


def test_levels_are_compared_at_equal_levels_of_other_factors(tmp_path):
    config, common = build_config(), {"estimators": "sum", "replications": 2}
    config["factors"] = [
        {"design": "known", "test_length": [5, 10, 20], **common},
        {"design": "estimated", "test_length": 20, "calibration_size": 500, **common},
    ]
    table = build_tables(run_study_in_process(config, tmp_path))["by_factor"].data
    table = table[table["index"] == "parallel_forms"].set_index(["factor", "level"])["mean"]
    assert table["calibration_size", "not set"] == table["test_length", "20"]
    assert table["calibration_size", "500"] == pytest.approx(table["test_length", "20"])
    assert "design" not in table.index


def test_variance_explained_matches_a_known_decomposition(tmp_path):
    body = "f = r.factors; return {'y': 2 * f['p'] + f['p'] * f['q'] + (-1) ** r.number}"
    results = run_user_analysis(
        tmp_path, body, custom_factors={"p": [-1, 1], "q": [-1, 1]}, replications=2
    )
    table = build_tables(results)["variance_explained"].data
    expected = {"p": 4 / 6, "q": 0, "p × q": 1 / 6, "replications": 1 / 6}
    assert dict(zip(table["term"], table["eta_squared"], strict=True)) == pytest.approx(expected)


def test_replications_grow_until_the_monte_carlo_se_is_met(tmp_path):
    rule = {"min": 10, "max": 500, "index": "y", "mc_se": 0.1}
    body = "return {'y': r.factors['spread'] * r.rng.normal()}"
    results = run_user_analysis(
        tmp_path,
        body,
        with_outputs=True,
        custom_factors={"spread": [0.1, 1, 10]},
        replications=rule,
    )
    first, second, third = results.summary["replications"]
    assert (first, 60 < second < 160, third) == (10, True, 500)
    assert results.summary["mc_se"].le(0.1).tolist() == [True, True, False]
    assert "1 conditions reached" in (tmp_path / "results/report.html").read_text()
    with pytest.raises(ReplicationStopped) as raised:
        run_user_analysis(tmp_path, "return {'z': 1}", replications=rule)
    assert "Unknown index 'y'" in str(raised.value.__cause__)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("{'x': 1, 'y': True}", [("", "x", 1), ("", "y", 1)]),
        ("pd.DataFrame({'estimator': ['a', 'b'], 'x': [1, 2]})", [("a", "x", 1), ("b", "x", 2)]),
        ("pd.DataFrame({'x': [1, 2]}, index=['a', 'b'])", [("a", "x", 1), ("b", "x", 2)]),
        ("pd.DataFrame({'index': ['x', 'y'], 'value': [1, 2]})", [("", "x", 1), ("", "y", 2)]),
    ],
)
def test_user_results_become_rows(tmp_path, result, expected):
    rows = run_user_analysis(tmp_path, f"return {result}").tidy
    assert (
        list(rows[["estimator", "index", "value"]].itertuples(index=False, name=None)) == expected
    )


def test_user_failures_are_counted_and_replayed(tmp_path, capsys):
    results = run_user_analysis(tmp_path, "return {'y': 1 / (r.number - 2)}", replications=3)
    assert results.summary[["replications", "failures"]].to_numpy().tolist() == [[2, 1]]
    [failure] = results.failures.itertuples()
    assert failure.failure == "ZeroDivisionError: division by zero"
    assert main(["replay", str(tmp_path), "own", failure.condition, "2"]) == 1
    assert "own.py" in capsys.readouterr().err
    assert main(["replay", str(tmp_path), "own", "1", "1"]) == 0
    assert "-1.0" in capsys.readouterr().out
    assert main(["replay", str(tmp_path), "own", "1", "4"]) == 2


def test_edit_to_user_code_or_its_imports_reruns_only_what_uses_it(tmp_path):
    (tmp_path / "own.py").write_text("from study_constant import Y\nanalyze = lambda r: {'y': Y}\n")
    config = build_config() | {"batch_size": 4}
    config["factors"] = [config["factors"], {"design": "own", "analysis": "own.py:analyze"}]
    batches = []
    for value in 1, 2:
        (tmp_path / "study_constant.py").write_text(f"Y = {value}\n")
        batches.append(set(build_plan(config, tmp_path).batches))
    assert (len(batches[0] & batches[1]), len(batches[0] - batches[1])) == (1, 1)


def test_designs_testlets_and_scales_are_factors_with_a_monte_carlo_check(tmp_path):
    config = build_config()
    part = {"model": "2pl", "count": 4, "a": {"mean": 1, "sd": 0.2}}
    modules = [
        part | {"module": name, "b": {"mean": b, "sd": 0.5}}
        for name, b in zip("REH", (0, -1, 1), strict=True)
    ]
    testlets = [part | {"count": 9, "testlet_size": 3, "testlet_variance": 1}]
    config["items"] = {
        "modules": {"D": 1.7, "pool": modules},
        "testlets": {"D": 1.7, "pool": testlets},
    }
    (tmp_path / "routing.csv").write_text("from,to,lower\nR,E,\nR,H,0\n")
    config["test_designs"] = {
        "staged": {"routing": "routing.csv", "route_by": "eap"},
        "adaptive": {"adaptive": {"max_items": 5}},
    }
    config["scales"] = {"coarse": {"slope": 1, "intercept": 5}}
    common = {"estimators": "eap", "monte_carlo": 5000}
    config["factors"] = [
        {"items": "modules", "test_design": ["staged", "adaptive"], **common},
        {
            "items": "testlets",
            "scoring_manipulation": ["none", "a_specific*0"],
            "scale": "coarse",
            **common,
        },
    ]
    results = run_study_in_process(config, tmp_path)
    check = results.compute_monte_carlo_check()
    assert (len(check), check["agrees"].all()) == (8, True)
    assert get_means(results, "mean_test_length", "test_design")["adaptive"] == pytest.approx(5)
    correlations = get_means(results, "squared_correlation", ["items", "estimator"])["testlets"]
    assert correlations["scale_eap"] < correlations["eap"]


def test_monte_carlo_check_catches_a_wrong_or_missing_value(tmp_path):
    results = run_study_in_process(build_config(monte_carlo=5000), tmp_path)
    assert results.compute_monte_carlo_check()["agrees"].all()
    for change in 0.08, np.nan:
        results.rows.loc[results.rows["method"] == "recursion", "value"] += change
        assert not results.compute_monte_carlo_check()["agrees"].all()


def test_failed_calibrations_are_counted(tmp_path):
    results = run_study_in_process(build_config(calibration_size=[3, 2000]), tmp_path)
    counts = results.summary.groupby("calibration_size")[["replications", "failures"]].max()
    assert counts.to_numpy().tolist() == [[0, 2], [2, 0]]


def test_config_chooses_a_figures_outcome_lines_and_panels(tmp_path):
    config = build_config(manipulation=["none", "b+1"])
    config["figures"] = [
        {"outcome": "sem", "x": "test_length", "lines": "manipulation", "panels": "estimator"}
    ]
    results = run_study_in_process(config, tmp_path)
    [(_, figure)] = build_requested_figures(results).values()
    assert [panel.get_title() for panel in figure.axes] == ["Estimator: sum", "Estimator: sum_eap"]
    expected = get_means(results, "sem", ["estimator", "manipulation", "test_length"])["sum", "b+1"]
    np.testing.assert_allclose(figure.axes[0].lines[1].get_xydata(), list(expected.items()))


@pytest.mark.parametrize("like", [None, *paths.TEMPLATES])
def test_template_runs_from_init_to_report(tmp_path, like):
    arguments = ["init", str(tmp_path), *(["--like", like] if like else [])]
    assert (main(arguments), main(arguments)) == (0, 2)
    config = dict(read_document(tmp_path / "study.yaml"))
    for block in config["factors"] if like == "custom" else [config["factors"]]:
        block["replications"] = 2
    results = run_study_in_process(config, tmp_path, with_outputs=True)
    assert results.failures.empty
    page = (tmp_path / "results/report.html").read_text()
    assert ("with seed 1" in page, "<img" in page) == (True, True)
    sources = [path.read_text() for path in sorted(tmp_path.glob("results/*/tables/*.tex"))]
    assert compile_latex("\\clearpage\n".join(sources), tmp_path) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("test_length", "test_lenght", "factors: .*nearest valid one is 'test_length'"),
        ("count:", "cuont:", "items.pool.pool.0: .*nearest valid one is 'count'"),
        ("[sum, sum_eap]", "[sum, epa]", "factors.estimators.*nearest valid one is 'eap'"),
        ("[sum, sum_eap]", "absent.py:name", "absent.py' cannot be read"),
        ("[5, 8]", "[5, 80]", "needs 80 items"),
        ("replications: 2", "population: standrad", "nearest valid one is 'standard'"),
        ("replications: 2", "manipulation: b plus 2", "not a manipulation"),
        ("replications: 2", "cuts: 0,5", "decimal point"),
        ("replications: 2", "cuts: [0,5, 1,5]", "decimals with a point"),
        ("replications: 2", "test_length: 3", "given twice"),
        ("estimators: [sum, sum_eap]", "link: common_items", "needs anchor"),
        ("replications: 2", "anchor: 3", "anchor has no effect.*Add a link"),
        ("replications: 2", "calibration_model: 1pl", "needs a calibration_size"),
        ("replications: 2", "replications: {min: 2, max: 9}", "an index and an mc_se"),
        ("replications: 2", "replications: 1500000", "may have 2,000,000"),
        ("replications: 2", "custom_factors: {value: [1]}", "built-in column"),
        ("name:", "figures: [{outcome: sem, x: length}]\nname:", "figures.0.*'test_length'"),
        ("name:", "My study\nname:", "not valid YAML"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(tmp_path, old, new, message):
    (tmp_path / "study.yaml").write_text(SMALL.replace(old, new))
    with pytest.raises(sg.InputError, match=message):
        load_study(tmp_path / "study.yaml")
    assert main(["study", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out")]) == 2
    assert not (tmp_path / "out").exists()


def test_windows_configs_are_read_and_damaged_ones_refused_clearly(tmp_path):
    path, rng = tmp_path / "study.yaml", np.random.default_rng(0)
    for encoding in "utf-8-sig", "utf-16", "cp1252":
        path.write_bytes(("title: Étude\n" + SMALL).replace("\n", "\r\n").encode(encoding))
        assert read_document(path) == {"title": "Étude"} | yaml.safe_load(SMALL)
    for _ in range(200):
        start = rng.integers(len(SMALL))
        insertion = rng.choice(["", "-", "0", "[", "{}", "null", ": ", "\n", "1e9", "x"])
        path.write_text(SMALL[:start] + insertion + SMALL[start + rng.integers(4) :])
        try:
            assert load_study(path).conditions
        except sg.InputError as error:
            assert "study.yaml" in str(error)


def test_published_schema_is_current():
    path = paths.ROOT / "workflow/schemas/study.schema.json"
    assert json.loads(path.read_text()) == StudyConfig.model_json_schema(), (
        "Write StudyConfig.model_json_schema() to it."
    )
