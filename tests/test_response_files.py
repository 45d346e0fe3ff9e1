import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from test_item_files import generate_mutations

import scoregauge as sg
from scoregauge.cli import main
from scoregauge.io import streaming

TEST = sg.Test.from_parameters(
    ["2pl", "2pl", "grm"], b=[[0, np.nan], [1, np.nan], [-1, 1]], D=1, names=["q1", "q2", "q3"]
)
WIDE = "id,group,q1,q2,q3\n00123,Zoë,1,0,2\n00124,B,NA,1,\n00125,B,0,.,1\n"
LONG = (
    "id,group,item,response\n00123,Zoë,q1,1\n00124,B,q2,1\n00123,Zoë,q2,0\n00123,Zoë,q3,2\n"
    "00125,B,q3,1\n00125,B,q1,0\n"
)
EXPECTED = [[1, 0, 2], [np.nan, 1, np.nan], [0, np.nan, 1]]


def read_content(tmp_path, content, test=TEST, **options):
    path = tmp_path / "responses.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return sg.read_responses(path, test, **options)


@pytest.mark.parametrize(
    "content",
    [
        WIDE,
        LONG,
        WIDE.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        WIDE.replace(",", "\t").encode("utf-16"),
        ("Spring results,,,,\n\n" + WIDE.replace("q1", " Q1") + "\n").encode("utf-8-sig"),
        WIDE.replace("2\n", "2,\n").replace(",\n00125", ",,\n00125").replace(".,1", ".,1,"),
        WIDE.replace("0,2\n", "0,2,,\n"),
        WIDE.replace("\n", ",\n"),
        WIDE.replace("\n", "\r"),
        WIDE.replace(",", ", ").replace("Zoë", '"Zoë"'),
        WIDE + "\nNote: scored in May.\n",
        WIDE + ",,,,\nSource: the state office,,,,\n",
        "id,group,q3,q2,q1\n00123,Zoë,2.0,FALSE,TRUE\n00124,B,-,1,n/a\n00125,B,1,,0\n",
    ],
)
@pytest.mark.parametrize("test", [TEST, None])
def test_files_as_people_keep_them_give_the_clean_result(tmp_path, content, test):
    table = read_content(tmp_path, content, test, keep=["group"])
    assert table["id"].tolist() == ["00123", "00124", "00125"]
    assert table["group"][0] == "Zoë"
    assert_array_equal(table.rename(columns=str.lower)[list(TEST.names)], EXPECTED)


@pytest.mark.parametrize("mark", "−×θ李😀–°€")
@pytest.mark.parametrize("rows", [1, 40])
def test_utf_8_is_never_taken_for_windows_text(tmp_path, mark, rows):
    ids = [f"I{k}{mark}" for k in range(rows)]
    text = "id,q1,q2,q3\n" + "".join(f"{name},1,0,2\n" for name in ids)
    assert read_content(tmp_path, text)["id"].tolist() == ids


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_workbooks_and_parquet_give_the_clean_result(tmp_path, suffix):
    table, path = read_content(tmp_path, WIDE), tmp_path / f"responses.{suffix}"
    (table.to_excel if suffix == "xlsx" else table.to_parquet)(path, index=False)
    pd.testing.assert_frame_equal(sg.read_responses(path, TEST), table)


@pytest.mark.parametrize("long", [False, True])
def test_many_batches_give_one_batchs_result(tmp_path, monkeypatch, long):
    table = (
        sg.simulate(TEST, 5000, population=(0, 1), rng=1)
        .reset_index(drop=True)
        .rename_axis("id")
        .reset_index()
    )
    text = (table.melt("id", var_name="item", value_name="response") if long else table).to_csv(
        index=False
    )
    monkeypatch.setattr(streaming, "BLOCK_BYTE_COUNT", 1000)
    assert_array_equal(read_content(tmp_path, text).astype(int), table)


def test_options_recode_responses(tmp_path):
    text = "q1,q2,q3\n2,1,3\n9,2,\n"
    assert_array_equal(read_content(tmp_path, text, lowest_code=1, missing=["9"]), EXPECTED[:2])
    assert_array_equal(
        read_content(tmp_path, text, lowest_code=1, missing=["9"], blanks_as_wrong=True),
        np.nan_to_num(EXPECTED[:2]),
    )


@pytest.mark.parametrize(
    "content, message",
    [
        ("q1,q2,q3\n2,1,3\n", "lowest_code=1"),
        ("q1,q2,q3\n" + "1,1,2\n" * 50, "lowest_code=1"),
        ("q1,q2,q3\n0,9,1\n", "(?s)`missing`.*item q2, examinee 1: '9'"),
        ("1,0,1\n0,1,1\n", "header=False"),
        ("q1,q2,q3\n0,1,1\n0,1\n1,1,1\n", "data row 2 .* has 2 cells"),
        ("q1,q2,q3\n", "no examinees"),
        ('id,q1,q2,q3,note\na,1,0,1,ok\nb,0,0,1,"late\nc,1,1,1,ok\n', "never closed"),
        ('id\tq1\tq2\tq3\n"a\t1\t0\t1\nb\t0\t0\t1\nc"\t1\t1\t1\n', "several rows"),
        ("a,1,0,1\nid,q1,q2,q3\nb,1,0,1\n", "above the header"),
        ("id,q1,q2,q3\na,1,0,1\nb,0,0,1,1\n", "has 5 cells"),
        ("id,q1,q2,q3\na,1,0,1\nthe second class follows\nb,0,0,1\n", "has 1 cells"),
        ("id,q1,q2,q3\na,A,0,1\n", "`key`"),
        ("id,responses\na,101\nb,10\n", "has 2 characters"),
        (LONG.replace("q3", "q33"), "q33 is not in the item table"),
        (LONG + "00123,Zoë,q1,0\n", "00123 answers item q1 twice"),
    ],
)
def test_bad_responses_are_refused_with_their_remedy(tmp_path, content, message):
    with pytest.raises(sg.InputError, match=message):
        read_content(tmp_path, content)


@pytest.mark.parametrize("text", [WIDE, LONG], ids=["wide", "long"])
@pytest.mark.parametrize("test", [TEST, None])
def test_fuzzed_response_files_are_read_or_clearly_refused(tmp_path, text, test):
    for content in generate_mutations(text, 2, 300):
        try:
            assert len(read_content(tmp_path, content, test, keep=["group"]))
        except sg.InputError as error:
            assert "responses.csv" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "Raw score;Scale score\n0;10\n1;12,5\n",
        "Form A\nscale,x,raw\n10,a,0\n12.5,b,1\n",
        "0,10\n1,12.5\n",
    ],
)
def test_scale_tables_are_read_and_fuzzed_ones_refused_clearly(tmp_path, text):
    path = tmp_path / "scale.csv"
    path.write_text(text)
    assert_array_equal(sg.read_scale(path), [[0, 10], [1, 12.5]])
    for content in generate_mutations(text, 3, 200):
        path.write_text(content)
        try:
            assert sg.read_scale(path).shape[1] == 2
        except sg.InputError as error:
            assert "scale.csv" in str(error)


@pytest.mark.parametrize(
    "name, options, shape",
    [
        ("responses/kb36_formY.csv", {}, (1638, 36)),
        ("responses/kb36_linked.csv", {"keep": ["group"]}, (3293, 61)),
        ("responses/lsat7.csv", {}, (1000, 5)),
        ("responses/sat12_scored.csv", {}, (600, 32)),
        ("responses/science_4cat.csv", {"lowest_code": 1}, (392, 4)),
        ("formats/flexmirt/g341-19.dat", {"header": False}, (2844, 12)),
    ],
)
def test_real_response_files_are_read(external_data_directory, name, options, shape):
    assert sg.read_responses(external_data_directory / name, **options).shape == shape


def write_compressed(table, path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("responses.csv", WIDE)
    else:
        path.write_bytes(gzip.compress(WIDE.encode("utf-16")))


@pytest.mark.parametrize(
    "suffix, write_file",
    [
        ("sav", pyreadstat.write_sav),
        ("dta", pyreadstat.write_dta),
        ("xpt", pyreadstat.write_xport),
        ("csv.gz", write_compressed),
        ("zip", write_compressed),
        ("parquet", lambda table, path: table.set_index("id").to_parquet(path)),
    ],
)
def test_other_formats_give_the_clean_result(tmp_path, suffix, write_file):
    table, path = read_content(tmp_path, WIDE), tmp_path / f"responses.{suffix}"
    write_file(
        table.astype({"id": object, "group": object, **dict.fromkeys(TEST.names, float)}), path
    )
    pd.testing.assert_frame_equal(sg.read_responses(path, TEST), table, check_like=True)
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(sg.InputError):
        sg.read_responses(path, TEST)


@pytest.mark.parametrize("index", [pd.Index(["a", "b", "c"]), pd.RangeIndex(5, 8, name="id")])
def test_parquet_index_is_kept(tmp_path, index):
    pd.DataFrame(EXPECTED, index, list(TEST.names)).to_parquet(tmp_path / "r.parquet")
    assert sg.read_responses(tmp_path / "r.parquet").iloc[:, 0].tolist() == index.tolist()


@pytest.mark.parametrize("cell, message", [("#REF!", "#REF!"), ("=1+0", "formula without")])
def test_workbook_errors_are_not_blanks(tmp_path, cell, message):
    workbook = openpyxl.Workbook()
    for row in (TEST.names, [1, cell, 0]):
        workbook.active.append(list(row))
    workbook.save(tmp_path / "r.xlsx")
    with pytest.raises(sg.InputError, match=message):
        sg.read_responses(tmp_path / "r.xlsx", TEST)


def test_sparse_first_rows_without_a_header_are_examinees(tmp_path):
    table = read_content(tmp_path, "1,,\n,0,\n1,1,2\n1,1,1\n", header=False)
    assert table.sum(axis=1).tolist() == [1, 0, 4, 3]


@pytest.mark.parametrize(
    "content, options",
    [
        ("00123  102\n00124  .1.\n00125  0.1\n", {}),
        ("id,answers\n00123,102\n00124,.1.\n00125,0.1\n", {}),
        ("00123102\n00124 1\n001250 1\n", {"response_start": 6}),
        (
            '{"subject_id": "00123", "responses": {"q1": 1, "q2": 0, "q3": 2}}\n'
            '{"subject_id": "00124", "responses": {"q2": 1}}\n'
            '{"subject_id": "00125", "responses": {"q1": 0, "q3": 1}}\n',
            {},
        ),
    ],
)
@pytest.mark.parametrize("test", [TEST, None])
def test_response_strings_and_json_lines_are_read(tmp_path, content, options, test):
    path = tmp_path / ("r.jsonl" if "{" in content else "r.dat")
    path.write_text(content)
    table = sg.read_responses(path, test, **options)
    assert table.iloc[:, 0].tolist() == ["00123", "00124", "00125"]
    assert_array_equal(table.iloc[:, 1:], EXPECTED)


def test_quoted_line_breaks_survive_block_boundaries(tmp_path, monkeypatch):
    notes = [f"line {index}\n" * 30 + "end" for index in range(200)]
    table = pd.DataFrame({"Student\nID": range(200), "note": notes, "q1": 1, "q2": 0, "q3": 2})
    monkeypatch.setattr(streaming, "BLOCK_BYTE_COUNT", 1000)
    actual = read_content(tmp_path, table.to_csv(index=False))
    assert actual["note"].tolist() == notes
    assert actual["Student ID"].tolist() == list(map(str, range(200)))


def test_blanks_as_wrong_is_the_same_wide_and_long_and_spares_empty_rows(tmp_path):
    wide = read_content(tmp_path, "id,q1,q2,q3\np1,1,,\n,,,\n", blanks_as_wrong=True)
    long = read_content(tmp_path, "id,item,response\np1,q1,1\n", blanks_as_wrong=True)
    assert_array_equal(wide.iloc[:, 1:], [[1, 0, 0], [np.nan] * 3])
    assert_array_equal(long.iloc[:, 1:], [[1, 0, 0]])


@pytest.mark.parametrize("is_long", [False, True])
def test_key_scores_options_and_leaves_other_items_alone(tmp_path, is_long):
    table = pd.DataFrame(
        {"id": [1, 2, 3], "q1": ["b", None, "A"], "q2": list("ACD"), "q3": [2, None, 1]}
    )
    text = (table.melt("id", var_name="item") if is_long else table).to_csv(index=False)
    (tmp_path / "key.csv").write_text("Item;Key\nQ1;B\nq2;C|D\nq3;\n")
    actual = read_content(tmp_path, text, key=tmp_path / "key.csv")
    assert_array_equal(actual[list(TEST.names)], [[1, 0, 2], [np.nan, 1, np.nan], [0, 1, 1]])
    with pytest.raises(sg.InputError, match="not an option like the key"):
        read_content(tmp_path, LONG if is_long else WIDE, key=tmp_path / "key.csv")
    with pytest.raises(sg.InputError, match="names none of the items"):
        read_content(tmp_path, WIDE, key={"other": "A"})


def test_calibrate_takes_only_the_named_items(tmp_path):
    test = sg.example_test().select(np.arange(5))
    responses = sg.simulate(test, 300, rng=1).assign(lunch=np.arange(300) % 2)
    responses.to_csv(tmp_path / "r.csv", index=False)
    argv = ["calibrate", str(tmp_path / "r.csv"), "--model", "rasch", "--items", "MC*"]
    assert main([*argv, "--out", str(tmp_path / "out")]) == 0
    assert sg.read_calibration(tmp_path / "out").test.names == test.names


def test_diagnose_reports_each_distractor(tmp_path):
    test, rng = sg.example_test(), np.random.default_rng(1)
    responses = sg.simulate(test, 400, rng=2).reset_index(drop=True).astype(object)
    wrong_options = rng.choice(["A", "C"], 400)
    responses["MC01"] = np.where(responses["MC01"] == 1, "B", wrong_options)
    responses.loc[:4, "MC01"] = None
    responses.assign(Wgt=rng.integers(1, 3, 400)).to_csv(tmp_path / "r.csv", index=False)
    (tmp_path / "key.csv").write_text("item,key\nMC01,B\n")
    options = sg.diagnose(test, responses, key={"MC01": "B"}).options.query("item == 'MC01'")
    expected = responses["MC01"].value_counts(normalize=True).sort_index()
    assert options["option"].tolist() == ["A", "B", "C"]
    np.testing.assert_allclose(options["proportion"], expected)
    argv = f"diagnose example {tmp_path}/r.csv --key {tmp_path}/key.csv --case-weights wgt"
    assert main([*argv.split(), "--blanks-as-wrong", "--out", str(tmp_path / "out")]) == 0
    assert pd.read_csv(tmp_path / "out/options.csv")["option"][:4].tolist() == [
        "A",
        "B",
        "C",
        "(blank)",
    ]


def test_recoded_table_is_not_shifted_twice(tmp_path):
    table = read_content(tmp_path, "q1,q2,q3\n2,2,2\n", lowest_code=1)
    expected = sg.score(TEST, [[2, 2, 2]], estimators="sum,wle", lowest_code=1)
    assert sg.score(TEST, table, estimators="sum,wle", lowest_code=1).equals(expected)


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("function", [sg.score, sg.accuracy, sg.estimate_population])
def test_code_below_lowest_code_is_refused(function):
    with pytest.raises(sg.InputError, match="item q2 has the code 0 in row 1"):
        function(TEST, responses=[[1, 0, 2], [1, 1, 1]], lowest_code=1)


def test_key_row_is_not_an_examinee(tmp_path):
    key, content = {"q1": "A", "q2": "B"}, "id,q1,q2\nKEY,A,B\nKey,A,C\n"
    with pytest.warns(UserWarning, match="repeats `key`"):
        assert read_content(tmp_path, content, None, key=key).values.tolist() == [["Key", 1, 0]]
    assert len(read_content(tmp_path, "id,q1,q2\nKey,A,C\n", None, key=key)) == 1
    for text, options in (content.replace("A,B", "A,D"), {"key": key}), ("id,q1\nKEY,3\n", {}):
        with pytest.raises(sg.InputError, match="looks like an answer key"):
            read_content(tmp_path, text, None, **options)


def test_missing_code_under_numbered_options_is_not_scored_as_wrong(tmp_path):
    key = {f"q{index}": 1 + index % 4 for index in range(8)}
    content = ",".join(key) + "\n1,2,3,4,4,3,9,99\n"
    with pytest.raises(sg.InputError, match=r"(?s)`missing`.*'9' is not an option"):
        read_content(tmp_path, content, None, key=key)
    actual = read_content(tmp_path, content, None, key=key, missing=["9", "99"])
    assert_array_equal(actual, [[1, 1, 1, 1, 0, 0, np.nan, np.nan]])
    assert read_content(tmp_path, content, None, key=key | {"q7": 12}).sum(axis=None) == 4


def test_long_file_loses_no_response_silently(tmp_path):
    with pytest.raises(sg.InputError, match="both item q1 and item 'Q1'"):
        read_content(tmp_path, LONG.replace("00125,B,q1", "00125,B,Q1"))
    with pytest.warns(UserWarning, match="Item other is left out"):
        table = read_content(tmp_path, LONG + "00125,B,other,1\n")
    assert_array_equal(table[list(TEST.names)], EXPECTED)
