"""Item files in which a column, a row or a sheet could be misread, and the remedies."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_item_files import generate_mutations
from test_item_models import build_table

import scoregauge as sg
from scoregauge.cli import main
from scoregauge.model.item_models import ITEM_MODELS

CASES = Path(__file__).with_name("item_cases")
CONQUEST = """The item model: item+item*step
TABLES OF RESPONSE MODEL PARAMETER ESTIMATES
TERM 1: item
     item           ESTIMATE  ERROR^   MNSQ       CI        T
 1   item one        -0.500   0.055    1.11 ( 0.88, 1.12)  1.8
 2   2                0.500*  0.170    1.06 ( 0.88, 1.12)  1.0
An asterisk next to a parameter estimate indicates that it is constrained
TERM 2: item*step
 1   item one         0                               2.03 ( 0.88, 1.12) 13.3
 1   item one         1             -1.100   0.090    0.99 ( 0.88, 1.12) -0.1
 1   item one         2              1.100*           0.80 ( 0.88, 1.12) -3.5
An asterisk next to a parameter estimate indicates that it is constrained
Regression Variable

CONSTANT                   0.970 ( 0.062)
-----------------------------------------------
Variance                   2.250
"""
TAM_ITEM = (
    '"","item","N","M","xsi.item","AXsi_.Cat1","AXsi_.Cat2","B.Cat1.Dim1","B.Cat2.Dim1"\n'
    '"p","p",300,0.9,0.2,-0.6,0.9,1.5,3\n"q","q",300,0.5,0.4,0.4,NA,0.8,0\n'
)
BIFACTOR_MIRT = (
    "$items\n    a1  a2  a3    d g u\nq1 1.4 0.6 0.0 -1.0 0 1\nq2 1.2 0.5 0.0  0.5 0 1\n"
    "q3 1.1 0.0 0.4  0.2 0 1\nq4 0.9 0.0 0.0  0.1 0 1\n\n$means\n G S1 S2 \n 0  0  0 \n\n"
    "$cov\n   G S1 S2\nG  1  0  0\nS1 0  1  0\nS2 0  0  4\n"
)
BIFACTOR_FLEXMIRT = (
    "1\tq1\t1\t3\t2\t2\t-1.0\t1.4\t0.6\t0\n1\tq2\t1\t3\t2\t2\t0.5\t1.2\t0.5\t0\n"
    "1\tq3\t1\t3\t2\t2\t0.2\t1.1\t0\t0.4\n1\tq4\t1\t3\t2\t2\t0.1\t0.9\t0\t0\n"
    "0\tG\t1\t3\t0\t0\t0\t0\t1\t0\t1\t0\t0\t4\n"
)
IFILE = (
    "; ITEM Test\n;ENTRY MEASURE ST COUNT SCORE G NAME\n"
    " 1 -0.5 1 100 130 A p\n 2 0.5 1 100 70 A q\n 3 0.1 1 100 45 0 r\n"
)


@pytest.fixture
def read_text(tmp_path):
    def read_content(content, **options):
        (tmp_path / "items.txt").write_text(content)
        return sg.read_items(tmp_path / "items.txt", **options)

    return read_content


@pytest.mark.parametrize(
    "name, options, expected",
    [
        ("ignored_columns/ltm.csv", {}, 0.711),
        ("ignored_columns/pyirt.csv", {"D": 1, "column": {"c": "lambdas"}}, 0.565),
        ("ignored_columns/tam.csv", {}, 0.648),
        ("ignored_columns/andrich.csv", {"column": {"tau1": "F1", "tau2": "F2"}}, 0.648),
        ("step_conventions/andrich.csv", {}, 0.533),
        ("wrong_sheet/book.xlsx", {"D": 1, "sheet": "Bank"}, 0.693),
    ],
)
def test_eap_reliability_of_the_items_as_read(name, options, expected):
    result = sg.accuracy(
        sg.read_items(CASES / name, **options), estimators="eap", population=(0, 1)
    )
    assert result.reliability["squared_correlation"][0] == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize(
    "name, options, description, first_name",
    [
        ("ignored_columns/jmetrik_nomodel.csv", {}, "(2 3pl), 2 points, D = 1.7", "v1"),
        ("ignored_columns/tam_gpcm.csv", {}, "(6 gpcm), 18 points, D = 1", "q1"),
        ("header_choice/enem_like.csv", {"D": 1}, "(3 3pl)", "11"),
        ("header_choice/r_export.csv", {"D": 1}, "(4 3pl)", "q1"),
        ("header_choice/stacked.csv", {"D": 1}, "(3 2pl, 1 gpcm)", "MC1"),
        ("step_conventions/flex_gpc.csv", {"D": 1, "model": "gpcm"}, "12 points", "v1"),
        ("step_conventions/irtpro_2pl.csv", {}, "(4 2pl), 4 points, D = 1", "v1"),
        ("mirt_output/sequential.items.csv", {"model": "sequential"}, "(6 sequential)", "q1"),
        ("winsteps/ws.xlsx", {}, "(8 rasch)", "q1"),
        ("winsteps/ws_deleted.xlsx", {}, "(6 rasch)", "q1"),
        ("winsteps/ws_weight.txt", {}, "(4 rasch)", "q1"),
        ("tam_irt.csv", {}, "(2 2pl), 2 points, D = 1", "q1"),
        ("testdesign.csv", {}, "(1 3pl, 1 gpcm), 3 points", "q1"),
        ("question_id.csv", {}, "(4 2pl)", "3"),
        ("mst.csv", {"where": {"module": ["route", "hard"]}}, "40 items", "M0"),
        ("mst.csv", {"items": "M1*, M2"}, "12 items", "M1"),
    ],
)
def test_layouts_give_their_items(name, options, description, first_name):
    test = sg.read_items(CASES / name, **options)
    assert description in test.describe()
    assert test.names[0] == first_name


@pytest.mark.parametrize(
    "name, message",
    [
        ("ignored_columns/andrich.csv", "'F1', 'F2' holds fractional numbers"),
        ("ignored_columns/pyirt.csv", "'lambdas' looks like a parameter"),
        ("ignored_columns/mplus.csv", "'loading'"),
        ("ignored_columns/mirt_5pl.txt", "'logS'"),
        ("ignored_columns/ifile.xlsx", "steps_file"),
        ("wrong_sheet/book.xlsx", "One examinee, Bank"),
        ("mirt_output/coef.txt", r"\$lr.betas"),
        ("mirt_output/davidian.txt", "Davidian"),
        ("mirt_output/mirt_groups.txt", r"more than one group \(A, B\)"),
        ("winsteps/ws_pcm.xlsx", "more than two categories"),
        ("winsteps/ws_neg.txt", "negative USCALE"),
        ("winsteps/ws_probit.txt", "rescaled"),
        ("winsteps/ws_pfile_kid.txt", "person file"),
        ("irtpro-prm.txt", "IRTPRO"),
    ],
)
def test_ambiguous_files_are_refused_by_name(name, message):
    with pytest.raises(sg.InputError, match=message):
        sg.read_items(CASES / name)


@pytest.mark.parametrize(
    "content, message",
    [
        ("item,a,b,D,x7\nq,1,0,1,0.2\n", "'x7' holds fractional"),
        ("item,model,b,F1\nq,pcm,0,0.2\n", "'F1' holds fractional"),
        ("b,uid\n0,7\n1,3\n2,5\n", "'uid' could hold the items' names"),
        ("name,x,y\np,1.2,0.1\nitem,a,b,D\nq,1,0,1\n", "above the header"),
        ("item,a1,a2,d\np,1,0,0\nq,0,1,0\n", "not a bifactor"),
        (BIFACTOR_MIRT.replace("G  1  0  0", "G  1 .3  0"), "correlated"),
        (CONQUEST.replace("TERM 2: item*step", "TERM 2: rater"), r"item \+ rater"),
        ('"","xsi","se.xsi"\n"I1",-2.2,0.1\n', "TAM"),
    ],
)
def test_ambiguous_columns_and_rows_are_refused(read_text, content, message):
    with pytest.raises(sg.InputError, match=message):
        read_text(content)


def test_statistics_weights_and_titles_are_harmless(read_text):
    content = (
        "Form;B\nYear;2024\n\nitem;key;n;p_value;pbis;infit;D;a;b;w\n"
        "p;B;500;0,61;0,4;1,02;1;1,2;0;1,5\nq;A;480;0,35;0,3;0,97;1;0,8;1;1\n"
    )
    test = read_text(content)
    assert_allclose(test.parameters, [[1.2, 0], [0.8, -0.8]])
    assert_allclose(test.get_column("w").astype(float), [1.5, 1])


def test_assumed_model_and_sheet_are_stated():
    assert "graded" in sg.read_items(CASES / "mirt_output/sequential.items.csv").notes[0]
    assert "sheet 'Sheet'" in sg.read_items(CASES / "winsteps/ws.xlsx").notes[0]


def test_mirt_group_has_its_own_population():
    test = sg.read_items(CASES / "mirt_output/mirt_groups.txt", where={"group": "B"})
    assert test.population == sg.Normal(0.986, 1.514**0.5)


def test_conquest_steps_are_item_plus_step(read_text):
    test = read_text(CONQUEST)
    assert (test.names, test.models) == (("item one", "2"), ("pcm", "rasch"))
    assert_allclose(test.difficulties, [[-1.6, 0.6], [0.5, np.nan]])
    assert test.population == sg.Normal(0.97, 1.5)


def test_tam_design_table_gives_category_logits(read_text):
    test = read_text(TAM_ITEM)
    log_probabilities = test.compute_log_probabilities(1.0)[:, 0]
    actual = log_probabilities[[1, 2, 4]] - log_probabilities[[0, 0, 3]]
    assert_allclose(actual, [1.5 + 0.6, 3 - 0.9, 0.8 - 0.4])


@pytest.mark.parametrize("content", [BIFACTOR_MIRT, BIFACTOR_FLEXMIRT])
def test_bifactor_slopes_become_testlets(read_text, content):
    test = read_text(content)
    assert test.testlets == ("a2", "a2", "a3", "")
    assert_allclose(test.specific_slopes, [0.6, 0.5, 0.8, 0])
    assert_allclose(test.intercepts[:, 0], [-1, 0.5, 0.2, 0.1])


@pytest.mark.parametrize(
    "steps, last_row",
    [
        ("; STRUCTURE\n0 .00\n1 -.80\n2 .80\n", [-0.7, 0.9]),
        ("1 0 .00\n1 1 -.80\n1 2 .80\n3 0 .00\n3 1 .00\n", [0.1, np.nan]),
    ],
)
def test_winsteps_thresholds_are_added_to_the_measures(read_text, tmp_path, steps, last_row):
    (tmp_path / "sfile.txt").write_text(steps)
    test = read_text(IFILE, steps_file=tmp_path / "sfile.txt")
    assert_allclose(test.difficulties, [[-1.3, 0.3], [-0.3, 1.3], last_row])


def test_table_of_every_model_is_read_back(tmp_path):
    table = pd.concat([build_table(model, 2) for model in ITEM_MODELS.values()], ignore_index=True)
    table = table.assign(item=range(len(table)), testlet=[1, 2] * len(ITEM_MODELS), a_specific=0.5)
    test = sg.Test.from_table(table)
    test = test.with_parameters(
        np.where(np.array(test.models)[:, None] == "gpcm", [0, *[1] * 5], 1) * test.parameters
    )
    test.table().to_csv(tmp_path / "items.csv", index=False)
    actual = sg.read_items(tmp_path / "items.csv")
    assert (actual.models, actual.testlets) == (test.models, test.testlets)
    assert_allclose(actual.parameters, test.parameters)


def test_command_options_select_rows_and_state_roles(tmp_path, capsys):
    source = CASES / "ignored_columns/pyirt.csv"
    arguments = ["accuracy", str(source), "--D", "1", "--out", str(tmp_path), "--estimators", "sum"]
    assert main(arguments) == 2
    assert "--column ignore=lambdas" in capsys.readouterr().err
    options = "--column c=lambdas --where item_id=i1 --where item_id=i2 --where item_id=i3"
    assert main([*arguments, *options.split(), "--items", "i1,i3"]) == 0
    assert "2 items (2 3pl)" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["nominal", "sequential", "rsm"])
def test_mirt_coefficients_give_mirts_curves(external_data_directory, name):
    stem = external_data_directory / f"expected/models/science_{name}"
    curves = pd.read_csv(f"{stem}_trace.csv")
    for path in stem.parent.glob(f"{stem.name}_coef*.csv"):
        actual = sg.read_items(path, model=name).compute_probabilities(curves["theta"]).T
        assert_allclose(actual, curves.iloc[:, 1:-1], rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    "name, description",
    [
        ("formats/conquest/ex2.shw", "10 pcm"),
        ("formats/ltm/coefficients.csv", "20 2pl"),
        ("formats/testdesign/itempool_reading_303.csv", "270 3pl, 33 gpcm"),
        ("expected/bifactor/six_item_params.csv", "6 2pl; 3 testlets"),
        ("expected/bifactor/mirtutils_cluster_params.csv", "rasch;"),
    ],
)
def test_other_programs_real_files_are_read(external_data_directory, name, description):
    assert description in sg.read_items(external_data_directory / name).describe()


@pytest.mark.parametrize(
    "content",
    [
        CONQUEST,
        TAM_ITEM,
        BIFACTOR_MIRT,
        BIFACTOR_FLEXMIRT,
        *(
            (CASES / name).read_text()
            for name in (
                "testdesign.csv",
                "header_choice/stacked.csv",
                "step_conventions/irtpro_2pl.csv",
                "ignored_columns/tam.csv",
                "mirt_output/mirt_groups.txt",
                "winsteps/ws_ok.txt",
            )
        ),
    ],
    ids=lambda content: "".join(filter(str.isalnum, content[:24])),
)
def test_fuzzed_layouts_are_read_or_refused(read_text, content):
    for mutated in generate_mutations(content, 1, 150):
        try:
            test = read_text(mutated, D=1)
        except sg.InputError as error:
            assert "items.txt" in str(error)
        else:
            assert_allclose(test.sum_by_item(test.compute_probabilities([0.0])), 1)


@pytest.mark.parametrize(
    "content",
    [
        "theta,count\n-1,150\n0,1200\n1,150\n",
        "Grade 6\n\nTheta;Weight\n-1;0,1\n0;0,8\n1;0,1\nNote: x\n",
    ],
)
def test_histograms_are_read(tmp_path, content):
    (tmp_path / "histogram.csv").write_text(content)
    histogram = sg.read_population(tmp_path / "histogram.csv")
    assert isinstance(histogram, sg.Histogram)
    assert histogram.sd == pytest.approx(0.2**0.5)


def test_possible_thousands_marks_are_refused(tmp_path):
    with pytest.raises(sg.InputError, match="'1,200' may have a thousands mark"):
        sg.read_population(CASES / "thousands.csv")
    (tmp_path / "scale.csv").write_text("score;scale\n0;950\n1;1.000\n")
    with pytest.raises(sg.InputError, match="thousands mark"):
        sg.read_scale(tmp_path / "scale.csv")


@pytest.mark.parametrize("key", ["score", "theta"])
def test_scale_is_keyed_by_score_or_theta(tmp_path, key):
    content = f"scale,{key}\n440,0\n470,1\n"
    (tmp_path / "scale.csv").write_text(content)
    expected = pd.read_csv(io.StringIO(content), dtype=float)[[key, "scale"]]
    pd.testing.assert_frame_equal(sg.read_scale(tmp_path / "scale.csv"), expected)
