"""Item tables with numbers or rows that are not item parameters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import scoregauge as sg

PROPORTIONS = "item,difficulty\n" + "".join(f"q{k},0.{31 + 5 * k}\n" for k in range(10))


@pytest.fixture
def read_text(tmp_path):
    def read_content(content, **options):
        (tmp_path / "items.txt").write_text(content)
        return sg.read_items(tmp_path / "items.txt", **options)

    return read_content


@pytest.mark.parametrize(
    "content, message",
    [
        ("item,a,b,\np,1.1,.1,.2\nq,1.2,.5,.25\n", "'column 4' holds fractional"),
        ("item,model,a,b1,b2,\np,grm,1.1,.1,.5,1.2\n", "'column 6' follows the steps"),
        ("item,model,a,b1,b2,third\np,grm,1.1,.1,.5,1.2\n", "'third' follows the steps"),
        ("item,model,a,b1,b2\np,gpcm,1.1,.1,999\nq,gpcm,1,0,1\n", "item p: .* missing value"),
        ("item,model,a,b1,b2,b3\np,gpcm,1,.15,.52,0\nq,gpcm,1,0,1,2\n", "item p: its last step"),
        ("item,model,a,b,d1,d2,d3\np,gpcm,1,.5,.4,-.4,0\n", "item p: its last step"),
        ("item,b,max_score\np,.5,1\nq,1.3,3\n", "item q: its maximum score"),
        ("item;a;b\nq1;1,1;0,1\nq2;1,3;0,5\nq3;0,9;0,9\nMittel;1,1;0,5\n", "'Mittel' .* summary"),
        (",a1,d\npar,1.1,.1\nSE,.1,.1\n", "'SE' .* summary"),
        ("a,b\n1.1,.1\n1.2,.3\n\nStandard errors\na,b\n.1,.1\n.2,.3\n", "standard errors"),
        ("item,a,b\np,1.1,.1\nI felt sad all day,,\nq,1.2,.5\n", "item I felt sad all day"),
        ("item,a,b,,item,a,b\np,1.1,.1,,q,1,.4\n", "side by side"),
        ("D = 1.7\nitem,a,b\np,1.1,.1\n", "says D = 1.7"),
        (
            "item   a    b    c   b1   b2\np    1.1   .1   .2\nq    0.9           -.5   .4\n",
            "line 3",
        ),
        ("item,model,b1,b999\np,pcm,.5,1\n", "would be step 999"),
        pytest.param("item,b" + ",x" * 2000 + "\np,.5\n", "at most 2,000 columns", id="wide"),
        ("item,model,a,b1,b2\np,grm,1e999,.5,.9\n", "missing or infinite"),
        (PROPORTIONS, "proportions correct"),
    ],
)
def test_ambiguous_numbers_are_refused(read_text, content, message):
    with pytest.raises(sg.InputError, match=message):
        read_text(content, D=1)


@pytest.mark.parametrize(
    "content, expected_categories",
    [
        ("item,model,a,b1,b2,b3,max_points\np,gpcm,1,.5,.9,0,2\nq,gpcm,1,.5,.9,0,3\n", [3, 4]),
        ("item,model,a,b,d1,d2\np,2pl,1,.1,0,0\nq,gpcm,1,.5,.4,-.4\n", [2, 3]),
        ("item,model,a,b1,b2,b3\np,gpcm,1,.55,0,\nq,gpcm,1,.5,.9,0\n", [3, 4]),
        ("item,model,a,b1,b2\np,gpcm,1,1,0\nq,grm,1,-1,0\n", [3, 3]),
        ("item,model,b,max_points\np,rasch,.5,2\n", [2]),
        ("| item | a | b |\n|---|:---:|---|\n| p | 1.1 | .1 |\n| q | 1.2 | .5 |\n", [2, 2]),
        ("item  a    b    c\np     1.1  .1   .2\nq     0.9  .5\n", [2, 2]),
    ],
)
def test_category_counts_exclude_padding_only(read_text, content, expected_categories):
    assert read_text(content, D=1).categories.tolist() == expected_categories


def test_stated_role_overrides_the_proportion_check(read_text):
    assert len(read_text(PROPORTIONS, column={"b": "difficulty"})) == 10


def test_model_names_under_another_heading_are_used(read_text):
    content = "item,type,a,b1,b2\np,GRM,1.1,.1,.9\nq,GPCM,1.2,.3,.8\n"
    assert list(read_text(content, D=1).models) == ["grm", "gpcm"]


def test_model_option_that_contradicts_the_table_is_refused(read_text):
    with pytest.raises(sg.InputError, match="`model` is gpcm, but the table"):
        read_text("item,model,a,b1,b2\np,grm,1.1,.1,.9\n", D=1, model="gpcm")


def test_irtq_parameters_depend_on_the_model(read_text):
    content = "id,cats,model,par.1,par.2,par.3\np,2,3PLM,1.1,.1,.2\nq,3,GRM,1.2,.3,.9\n"
    table = read_text(content, D=1.7).table()
    expected = [[1.1, 0.1, 0.2, np.nan, np.nan], [1.2, np.nan, np.nan, 0.3, 0.9]]
    assert_allclose(table[["a", "b", "c", "b1", "b2"]], expected)


def test_row_of_means_without_item_names(read_text):
    rows = "a,b\n0.82,-1.31\n1.44,0.27\n1.05,1.62\n0.67,-0.43\n1.21,0.96\n"
    with pytest.raises(sg.InputError, match="summary row"):
        read_text(rows + "1.038,0.222\n", D=1)
    assert len(read_text("a,b\n0.8,-1\n1.2,1\n0.9,-2\n1.1,2\n1,0\n", D=1)) == 5
