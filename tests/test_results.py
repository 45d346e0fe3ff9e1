"""Results plot, save, load and pickle, and a report leads with the reported score."""

import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import scoregauge as sg
from scoregauge.api.result import Result
from scoregauge.cli import main

TEST = sg.example_test()
STORED_ACCURACY = Path(__file__).parent / "stored/format_1/accuracy"
RESULT_FACTORIES = {
    "accuracy": lambda: sg.accuracy(TEST, estimators="sum,sum_eap", cuts=[0.5], subscores="strand"),
    "local_reliability": lambda: sg.local_reliability(TEST.select(np.arange(6))),
    "link": lambda: sg.link(TEST, TEST.rescale(1.2, 0.3)),
    "diagnose": lambda: sg.diagnose(TEST, sg.simulate(TEST, 300, rng=1)),
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_headline(directory):
    return re.search(r"<p>(.*?)</p>", Path(directory, "report.html").read_text("utf-8"))[1]


@pytest.mark.parametrize("name", RESULT_FACTORIES)
def test_result_survives_pickling_saving_and_loading(name):
    original = RESULT_FACTORIES[name]()
    assert isinstance(original, Result)
    pickle.loads(pickle.dumps(original)).save("first")
    loaded = type(original).load("first")
    assert loaded.notes == original.notes
    for table_name, table in original.tables.items():
        if len(table):
            pd.testing.assert_frame_equal(loaded.tables[table_name], table.reset_index(drop=True))
    pickle.loads(pickle.dumps(loaded)).save("second")
    assert Path("first/report.html").read_bytes() == Path("second/report.html").read_bytes()
    assert "<table" in loaded._repr_html_()


def test_plot_draws_the_selected_estimators_on_the_callers_axes():
    result = sg.accuracy(TEST, estimators="sum,sum_eap,tcc")
    figure = Figure()
    axes = figure.subplots()
    assert result.plot("csem", estimators="tcc", ax=axes) is figure
    (line,) = axes.lines
    expected = result.conditional.query("estimator == 'tcc'")["csem"]
    np.testing.assert_allclose(line.get_ydata(), expected, atol=1e-8)
    with pytest.raises(sg.InputError, match="`ax` must be 2"):
        result.plot("csem", ax=axes)
    with pytest.raises(sg.InputError, match="`estimators`"):
        result.plot(estimators="eap")


def test_loading_another_kind_of_result_is_rejected():
    with pytest.raises(sg.InputError, match="results of accuracy, not of equate"):
        sg.Equating.load(STORED_ACCURACY)


def test_released_accuracy_directory_loads_and_is_replaced():
    shutil.copytree(STORED_ACCURACY, "out")
    result = sg.Accuracy.load("out")
    assert result.reliability["parallel_forms"][0] == pytest.approx(0.8704, abs=1e-4)
    result.save("copy")
    assert "(scale_sum_eap)" in read_headline("copy")
    assert main(["accuracy", "example", "--estimators", "sum", "--out", "out"]) == 0
    assert not Path("out/classification.parquet").exists()


@pytest.mark.parametrize(
    ("options", "expected_name"),
    [
        ("--estimators sum_eap,sum", "sum_eap"),
        ("--estimators sum,tcc,sum_eap --linear-scale 10 50", "scale_tcc"),
        (
            "--estimators sum,tcc,sum_eap --linear-scale 10 50 --reported-score sum_eap",
            "scale_sum_eap",
        ),
        ("--estimators sum --scale scale.csv", "scale"),
    ],
)
def test_headline_quotes_the_reported_score(options, expected_name):
    pd.DataFrame({"score": range(31), "scale": np.arange(31) ** 3}).to_csv("scale.csv", index=False)
    assert main(f"accuracy example {options} --out out".split()) == 0
    reliability = pd.read_csv("out/reliability.csv", index_col="estimator")["parallel_forms"]
    expected = f"({expected_name}), has a reliability of {reliability[expected_name]:.3f}"
    assert expected in read_headline("out")


def test_cut_between_raw_scores_is_not_shown_as_a_failing_score():
    result = sg.accuracy(TEST, estimators="sum", score_cuts=[17.36])
    result.save("out")
    assert '<td class="number">17.36</td>' in Path("out/report.html").read_text("utf-8")


def test_design_without_a_sum_reports_the_eap():
    result = sg.accuracy(TEST, design=sg.Booklets("strand"), estimators="sum,tcc,eap")
    assert result.metadata["reported_score"] == "eap"
