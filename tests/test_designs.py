"""What every test design must do, and the stored reference cases."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import MIXED, build_item_table

import scoregauge as sg
from scoregauge.analysis.evaluation import evaluate_scores
from scoregauge.cli import main
from scoregauge.designs.booklets import ItemSets

REFERENCES = Path(__file__).parent / "reference" / "designs"
TABLE = build_item_table(MIXED * 3).assign(module=["R", "E", "H"] * 8)
POOL = sg.Test.from_table(TABLE)
ROUTING = pd.DataFrame({"from": "R", "to": ["E", "H"], "lower": [None, 0.0]})
DESIGNS = {
    "fixed_form": sg.FixedForm(),
    "booklets": sg.Booklets({"A": POOL.names[:10], "B": POOL.names[6:]}, weights=[1, 3]),
    "many_booklets": ItemSets(np.random.default_rng(0).random((300, 24)) < 0.5, np.ones(300)),
    "multistage": sg.Multistage(ROUTING),
    "adaptive": sg.Adaptive(min_items=4, max_items=10, stop_se=0.42, randomesque=2),
}
ESTIMATORS = ["eap", "wle", "sum_eap"]


@pytest.fixture(scope="module", params=DESIGNS)
def design(request):
    return DESIGNS[request.param]


@pytest.fixture(scope="module")
def result(design):
    options = {"cuts": [0.3], "subgroups": {"low": (-1, 0.8)}, "scale": sg.LinearScale(10, 50)}
    return sg.accuracy(POOL, design=design, estimators=ESTIMATORS, tolerance=0.003, **options)


def test_accuracy_agrees_with_scoring_a_simulation(design, result):
    responses = sg.simulate(POOL, 30_000, design=design, rng=1)
    theta, scores = responses.index.to_numpy(), sg.score(POOL, responses, estimators=ESTIMATORS)
    expected = result.reliability.merge(result.classification).set_index("estimator")
    for name in ESTIMATORS:
        correlation = np.corrcoef(scores[name], theta)[0, 1]
        assert correlation**2 == pytest.approx(expected["squared_correlation"][name], abs=0.008)
        accuracy = np.mean((scores[name] >= 0.3) == (theta >= 0.3))
        assert accuracy == pytest.approx(expected["accuracy"][name], abs=0.007)


def test_result_has_every_table_of_a_fixed_form(result):
    options = {"cuts": [0.3], "subgroups": {"low": (-1, 0.8)}, "scale": sg.LinearScale(10, 50)}
    fixed_form = sg.accuracy(POOL, design="fixed_form", estimators="sum_eap", **options)
    for name, table in fixed_form.tables.items():
        assert list(result.tables[name]) == list(table), name


def test_result_pickles_saves_and_loads(result, tmp_path):
    assert pickle.loads(pickle.dumps(result)).reliability.equals(result.reliability)
    result.save(tmp_path)
    loaded = sg.Accuracy.load(tmp_path)
    assert_allclose(loaded.reliability["parallel_forms"], result.reliability["parallel_forms"])


def test_true_parameters_can_be_replaced_after_the_tables_are_built(design):
    true_pool = sg.Test.from_table(TABLE.assign(b=TABLE["b"] + 0.15))
    options = {"design": design, "estimators": "eap,sum_eap", "theta": [0.0], "tolerance": 0.01}
    base = sg.accuracy(POOL, **options)
    evaluation = evaluate_scores(base.setting, base.estimators, is_recomputable=True)
    before, after = (evaluation.recompute_moments(np.zeros(1), pool) for pool in (POOL, true_pool))
    changes = {score.name: after[score].mean[0] - before[score].mean[0] for score in after}
    conditional = sg.accuracy(POOL, true_items=true_pool, **options).conditional
    expected = conditional["mean"] - base.conditional["mean"]
    assert_allclose(conditional["estimator"].map(changes), expected, atol=0.015)
    assert (expected < -0.04).all()


@pytest.mark.parametrize("directory", sorted(REFERENCES.glob("[amt]*")), ids=lambda path: path.name)
def test_defaults_match_the_reference_simulations(directory):
    settings = json.loads((directory / "settings.json").read_text())
    marginal = pd.read_csv(directory / "marginal.csv")
    table = pd.read_csv(directory / "items.csv")
    options = {"estimators": list(marginal["estimator"]), "cuts": [settings["cut"]]}
    if "max_items" in settings:
        rules = {name: settings[name] for name in ("min_items", "max_items", "stop_se")}
        options["design"] = sg.Adaptive(**rules)
    elif "route_by" in settings:
        options["design"] = sg.Multistage(directory / "routing.csv", settings["route_by"])
    elif settings["ignore_dependence"]:
        options["true_items"], table = table, table.drop(columns=["testlet", "a_specific"])
    result = sg.accuracy(table, **options)

    actual = result.reliability.merge(result.classification)
    for column in marginal.columns[1:]:
        assert_allclose(actual[column], marginal[column], atol=0.001, err_msg=column)
    # The simulations' MLEs stop one node inside the default bounds.
    mle_options = options | {"estimators": "mle", "bounds": (-4.95, 4.95)}
    mle = sg.accuracy(table, **mle_options) if "mle" in options["estimators"] else result
    conditional = pd.read_csv(directory / "conditional.csv").merge(
        pd.concat([result.conditional.query("estimator != 'mle'"), mle.conditional]),
        on=["estimator", "theta"],
        suffixes=("", "_actual"),
    )
    for column in "mean", "csem":
        assert_allclose(conditional[f"{column}_actual"], conditional[column], atol=0.01)
    if "paths" in result.tables:
        paths = result.paths.set_index("path")["probability"].to_dict()
        assert paths == pytest.approx(settings["expected"], abs=0.002)
    if "test_length" in result.tables:
        mean_length = result.test_length["length"] @ result.test_length["probability"]
        assert mean_length == pytest.approx(settings["expected"]["test_length"], abs=0.02)


@pytest.mark.parametrize(
    "options", [{"score_cuts": [5]}, {"weights": "a"}, {"subscores": "module"}], ids=str
)
def test_arguments_on_the_summed_score_need_a_fixed_form(options):
    with pytest.raises(sg.InputError, match=f"`{next(iter(options))}` needs every examinee"):
        sg.accuracy(POOL, design=DESIGNS["multistage"], **options)


def test_a_bank_of_modules_is_not_pooled_unasked():
    with pytest.raises(sg.InputError, match="column 'module' has several values"):
        sg.accuracy(POOL)


def test_designs_run_from_the_shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("items.csv", index=False)
    Path("routing.csv").write_text("Panel 1\nFrom;To;Lower\nR;E;\nR;H;4,5\n")
    command = ["accuracy", "items.csv", "--estimators", "eap", "--out", "out"]
    assert main([*command, "--routing", "routing.csv", "--route-by", "sum"]) == 0
    assert pd.read_csv("out/paths.csv")["path"].tolist() == ["R/E", "R/H"]
    assert main([*command, "--adaptive", "3", "6", "--stop-se", "0.5"]) == 0
    assert pd.read_csv("out/test_length.csv")["length"].between(3, 6).all()
    assert main([*command, "--stop-se", "0.5"]) == 2
    assert "--adaptive" in capsys.readouterr().err
