import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import scoregauge as sg

CLEAN = "item,model,a,b,c,b1,b2\nQé1,3pl,1.2,-0.5,0.2,,\nQ2,2pl,0.8,1,,,\nQ3,grm,1.5,,,-1,0.5\n"
EXPECTED = [[1.2, 0.6, np.nan, 0.2], [0.8, -0.8, np.nan, np.nan], [1.5, 1.5, -0.75, np.nan]]


def format_fields(*values):
    return "".join(f"{value:10.5f}" for value in values)


PROGRAMS = {
    "flexmirt": (
        "1\tQ1\t1\t1\t1\t2\t-1.3862944\t0.6\t1.2\r\n1\tQ2\t1\t1\t2\t2\t-0.8\t0.8\r\n"
        "1\tQ3\t1\t1\t2\t3\t1.5\t-0.75\t1.5\r\n0\tG\t1\t1\t0\t0.25\t4.0\r\n"
    ),
    "parscale": "\n".join(
        [
            "title",
            "",
            "TEST        3    3    3    0    1",
            "    1    1    1",
            "GROUP 01",
            "BLOCK       20001" + format_fields(1.2, 0, -0.5, 0, 0.2, 0),
            format_fields(0, 0),
            format_fields(0, 0),
            "BLOCK       20002" + format_fields(0.8, 0, 1, 0, 0, 0),
            format_fields(0, 0),
            format_fields(0, 0),
            "BLOCK       30003" + format_fields(1.5, 0, -0.25, 0, 0, 0),
            format_fields(0.75, -0.75, 0),
            format_fields(0.1, 0.1, 0),
        ]
    ),
    "bilog": "t\n\n   1   2\n   2\nQ1      TEST    "
    + format_fields(0.6, 0, 1.2, 0, -0.5, 0, 0.7, 0, 0.2, 0, 0, 0)
    + "\nQ2      TEST    "
    + format_fields(-0.8, 0, 0.8, 0, 1, 0, 0.6, 0, 0, 0, 0, 0)
    + "\n",
    "mirt": (
        '"","a1","d","g","u","d1","d2"\n"Q1",1.2,0.6,0.2,1,NA,NA\n'
        '"Q2",0.8,-0.8,0,1,NA,NA\n"Q3",1.5,NA,NA,NA,1.5,-0.75\n'
    ),
    "printed mirt": (
        "$items\n    a1    d   g  u  d1    d2\nQ1 1.2  0.6 0.2  1  NA    NA\nQ2 0.8 -0.8 0.0  1  "
        "NA    NA\nQ3 1.5   NA  NA NA 1.5 -0.75\n\n$means\nF1 \n 0 \n\n$cov\n   F1\nF1  1\n"
    ),
}
WINSTEPS = (
    "; ITEM  Test\n;ENTRY MEASURE ST COUNT SCORE MODLSE NAME\n     1  -1.55  1 100.0  80.0  .13 "
    "Item one\n;    2   5.20  0 100.0    .0 1.83 Too hard\n;    3    .00 -3    .0    .0  .00 "
    "Dropped\n"
)


def read_content(tmp_path, content, **options):
    path = tmp_path / "items.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return sg.read_items(path, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        (
            "Form A, 2024,,,,,\n\n" + CLEAN.replace("\nQ2", "\n,,,,,,\nQ2") + "\nNote: made up\n"
        ).encode("utf-8-sig"),
        CLEAN.replace(
            "item,model,a,b,c,b1,b2", "Item ID, Item Model, Slope, Difficulty, Guessing, CB1, CB2"
        ).replace("grm", "GR"),
        "Item,Slope (ai),Location (bi),Guessing (ci),Step 1 (di1),Step 2 (di2),model\n"
        "Qé1,1.2,−0.5,0.2,,,\nQ2,0.8,1,,,,\nQ3,1.5,-0.25,,0.75,-0.75,graded\n",
    ],
)
def test_saved_variants_equal_the_clean_table(tmp_path, content):
    test = read_content(tmp_path, content, D=1)
    assert test.names == ("Qé1", "Q2", "Q3")
    assert_allclose(test.parameters, EXPECTED)


def test_workbooks_and_parquet_give_the_clean_result(tmp_path):
    table = read_content(tmp_path, CLEAN, D=1).table()
    with pd.ExcelWriter(tmp_path / "items.xlsx") as book:
        pd.DataFrame({"About": ["nothing"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, startrow=3, startcol=2, index=False)
    table.set_index("item").to_parquet(tmp_path / "items.parquet")
    for name in "items.xlsx", "items.parquet":
        assert sg.read_items(tmp_path / name).table().equals(table)


@pytest.mark.parametrize("program", PROGRAMS)
def test_other_programs_layouts_give_the_same_items(tmp_path, program):
    test = read_content(tmp_path, PROGRAMS[program], D=1)
    assert_allclose(
        test.parameters,
        np.delete(EXPECTED[:2], 2, axis=1) if program == "bilog" else EXPECTED,
        atol=1e-6,
    )
    assert program != "flexmirt" or test.population == sg.Normal(0.25, 2)


def test_winsteps_extreme_and_deleted_items_are_reported(tmp_path):
    test = read_content(tmp_path, WINSTEPS)
    assert test.names == ("Item one", "Too hard")
    assert "Too hard" in test.notes[1] and "Dropped" in test.notes[2]


@pytest.mark.parametrize(
    "content, column, value",
    [
        ("a,b,c,D\n1,0,.2,1\n", 0, 1),
        ("a,b,d\n1,0,1.7\n", 0, 1.7),
        ("a,d\n1,1.7\n", 1, 1.7),
        ("b\n-2\n", 1, 2),
    ],
)
def test_column_d_role_depends_on_other_columns(tmp_path, content, column, value):
    assert read_content(tmp_path, content).parameters[0, column] == value


@pytest.mark.parametrize(
    "content, message",
    [
        ("a,b\n1,0\n", "`D=1.702`"),
        ("a,b1,b2,D\n1,0,1,1\n", "`model`"),
        ("a,b,c,d\n1,0,.2,1\n", "if it is the upper asymptote"),
        ("a,b,c,d\n1,0,.2,.95\n", "if it is the upper asymptote"),
        ("a,b,delta1,D\n1,0,1,1\n", "'delta1' looks like a parameter"),
        ("a,slope,b,D\n1,2,0,1\n", "mean the same"),
        ("a1,a2,d\n1,1,0\n", "several dimensions"),
        ("model,a1,ak1,ak2,d1,d2\ngpcm,1,1.3,2,1,1\n", "ak columns contradict"),
        ("item,a,b,D\nq,1,2,0,5,1\n", "more cells than the header"),
        ("item,b\nq,1\nMean,1\n", "summary row"),
        ("form,item,b\nX,1,0\nX,2,0\nY,1,1\nY,2,0\n", "where={'form': 'X'}"),
        (PROGRAMS["flexmirt"].replace("Q2\t1\t1", "Q2\t1\t2"), "2 dimensions"),
        (PROGRAMS["bilog"].rsplit("Q2", 1)[0], "says 2 items"),
    ],
)
def test_ambiguous_tables_are_refused_with_a_remedy(tmp_path, content, message):
    with pytest.raises(sg.InputError, match=message):
        read_content(tmp_path, content)


def test_all_impossible_parameters_are_listed_at_once(tmp_path):
    rows = [
        "p,3pl,1,0,1.2,,,",
        "q,grm,1,,,1,0,",
        "r,gpcm,1,,,0,,1",
        "s,2pl,x,0,,,,",
        "t,2pl,1,0,,,,",
        "t,2pl,1,0,,,,",
    ]
    with pytest.raises(sg.InputError) as error:
        read_content(tmp_path, "\n".join(["item,model,a,b,c,b1,b2,b3", *rows]), D=1)
    for problem in (
        "p: c must",
        "q: GRM thresholds",
        "r: a step is blank but a later one is not",
        "s: in column a",
        "t: the name",
    ):
        assert f"item {problem}" in str(error.value)


def generate_mutations(text, seed, count):
    rng = random.Random(seed)
    pieces = [*',;\t\n "-.09e$', "", "NaN", "1e999", "\0", "é", "99999", "\n\n", "d1", "ENTRY"]
    for _ in range(count):
        mutated = text
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(mutated) + 1)
            mutated = (
                mutated[:start]
                + rng.choice(pieces)
                + mutated[start + rng.choice([0, 1, 1, 3, 20, 500]) :]
            )
        yield mutated


@pytest.mark.parametrize(
    "text", [CLEAN, WINSTEPS, *PROGRAMS.values()], ids=["table", "winsteps", *PROGRAMS]
)
def test_fuzzed_item_files_are_read_or_clearly_refused(tmp_path, text):
    for content in generate_mutations(text, 1, 400):
        try:
            test = read_content(tmp_path, content, D=1)
        except sg.InputError as error:
            assert "items.txt" in str(error)
        else:
            assert_allclose(test.sum_by_item(test.compute_probabilities([0.0])), 1)


def test_flexmirt_and_parscale_calibrations_of_one_test_agree(external_data_directory):
    files = "flexmirt/flexmirt_sample-prm.txt", "parscale/parscale_sample.PAR"
    first, second = (
        sg.accuracy(
            sg.read_items(external_data_directory / "formats" / name, D=1), estimators="sum,eap"
        ).reliability
        for name in files
    )
    assert_allclose(first["parallel_forms"], second["parallel_forms"], atol=0.005)


def test_timss_workbook_equals_its_csv(external_data_directory):
    actual = sg.read_items(
        external_data_directory / "params/T19_G8_Item_Parameters_Math.xlsx", D=1.7, model="gpcm"
    )
    expected = sg.read_items(external_data_directory / "params/timss2019_g8_math.csv")
    assert actual.names == expected.names
    assert_allclose(actual.parameters, expected.parameters)


@pytest.mark.parametrize(
    "name, model",
    [("lsat7_2pl", None), ("sat12_3pl", None), ("science_gpcm", "gpcm"), ("science_graded", "grm")],
)
def test_both_forms_of_mirt_coef_agree(external_data_directory, name, model):
    plain = sg.read_items(external_data_directory / f"formats/mirt/{name}_coef.csv")
    assert_allclose(
        sg.read_items(
            external_data_directory / f"formats/mirt/{name}_coef_IRTpars.csv", D=1, model=model
        ).parameters,
        plain.parameters,
    )
