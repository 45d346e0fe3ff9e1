"""Routing tables, answer keys, scales and histograms, as users save them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import scoregauge as sg


@pytest.fixture
def write_file(tmp_path):
    def write_content(content, name="table.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return write_content


def compute_path_probabilities(routing):
    items = pd.DataFrame({"D": 1, "a": 1.5, "b": [0, 0, -1, 1], "module": [1.0, 1.0, 2.0, 3.0]})
    design = sg.Multistage(routing, route_by="sum")
    return sg.accuracy(items, design=design, estimators="eap").paths["probability"]


@pytest.mark.parametrize(
    "content",
    [
        "Exported,2024-01-02\n\nFrom,To,Lower,Notes\n1,2,,easy\n\n1,3,1.5,hard\nNote: raw cuts\n",
        '"","from","to","lower"\n"1",NA,1,NA\n"2",1,2,NA\n"3",1,3,2\n',
        "from;to;lower;\n1;2;-;\n1;3;1,5;\n;;;\n",
    ],
)
def test_routing_file_equals_the_clean_table(write_file, content):
    clean = pd.DataFrame({"from": [1, 1], "to": [2, 3], "lower": [None, 2]})
    actual = compute_path_probabilities(write_file(content))
    assert_allclose(actual, compute_path_probabilities(clean))


@pytest.mark.parametrize(
    "content, message",
    [
        ("from,to,lower\n1,2,\n1,3,1,5\n", "more cells than the header"),
        ("1,2,\nfrom,to,lower\n1,3,1\n", "above the header"),
    ],
)
def test_unaccounted_routing_cells_are_refused(write_file, content, message):
    with pytest.raises(sg.InputError, match=message):
        compute_path_probabilities(write_file(content))


@pytest.mark.parametrize("cell", ['"A,B"', "A,B", "A/B", "A or B", "B.", "(B)", "ALL", "#REF!"])
def test_key_that_is_not_one_option_is_refused(write_file, cell):
    key = write_file(f"item,key\nq1,A\nq2,{cell}\n", "key.csv")
    with pytest.raises(sg.InputError, match="for item q2, which is not one option"):
        sg.read_responses(write_file("q1,q2\nA,B\n"), key=key)


def test_key_with_a_bar_is_literal(write_file):
    responses = sg.read_responses(
        write_file('q1,q2\nA,"A,B"\nB,A\n'), key={"q1": "A", "q2": "A,B|"}
    )
    assert responses.to_numpy().tolist() == [[1, 1], [0, 0]]


def test_key_that_no_response_matches_is_reported(write_file):
    scored = write_file("q1,q2,q3\n" + "0,1,1\n1,0,0\n" * 15)
    with pytest.raises(sg.InputError, match="already scored"):
        sg.read_responses(scored, key={"q1": 1, "q2": 2, "q3": 4})
    with pytest.warns(UserWarning, match="item q3 matches"):
        sg.read_responses(scored, key={"q1": 1, "q2": 1, "q3": 4})


@pytest.mark.parametrize(
    "content",
    ["Raw,Scale,Raw,Scale\n0,10,2,20\n1,10,,\n", "score,scale\n0-1,10\n2,20\n"],
)
def test_scale_panels_and_ranges_are_read(write_file, content):
    assert sg.read_scale(write_file(content)).to_numpy().tolist() == [[0, 10], [1, 10], [2, 20]]


def test_title_does_not_hide_knots(write_file):
    table = sg.read_scale(write_file("Score,Mathematics\ntheta,scale\n-3,400\n3,600\n"))
    assert list(table) == ["theta", "scale"]


@pytest.mark.parametrize(
    "content",
    [
        "theta,percent\n-1,25%\n0,50%\n1,25%\n",
        "midpoint,count,percent\n-1,10,25\n0,20,50\n1,10,25\n",
        '"","Theta","posterior"\n"1",-1,.25\n"2",0,.5\n"3",1,.25\n',
    ],
)
def test_histogram_layouts_give_the_same_sd(write_file, content):
    assert sg.read_population(write_file(content)).sd == pytest.approx(np.sqrt(0.5))


@pytest.mark.parametrize(
    "read, content, message",
    [
        (sg.read_scale, "Raw,SEM\n0,3\n1,4\n", "If 'SEM' is one of them"),
        (sg.read_population, "theta,cumulative\n-1,.25\n0,.75\n1,1\n", "'cumulative'"),
        (sg.read_population, "id,theta\n1,.25\n2,.3\n", "'id'"),
        (sg.read_population, "lower,count\n-1,25\n0,50\n", "'lower'"),
        (sg.read_population, "raw score,count\n0,25\n1,50\n", "'raw score'"),
        (sg.read_population, "-2,5\ntheta,count\n-1,25\n0,50\n", "above the header"),
        (sg.read_population, "group,theta,n\nA,0,1\nA,1,2\nB,0,3\nB,1,1\n", "more than one row"),
    ],
)
def test_table_of_other_quantities_is_refused(write_file, read, content, message):
    with pytest.raises(sg.InputError, match=message):
        read(write_file(content))


def build_item_table():
    names = [f"q{number}" for number in range(12)]
    return pd.DataFrame({"item": names, "D": 1, "a": 1.5, "b": np.linspace(-2, 2, 12)})


@pytest.mark.parametrize(
    "columns, message",
    [
        ({"b": np.linspace(2, -2, 12)}, "may be different items"),
        ({"item": ["Q0", *(f"q{number}" for number in range(1, 12))]}, "has the item Q0"),
        ({"anchor": ["ja", "nein"] * 6}, "must hold yes or no"),
    ],
)
def test_ambiguous_anchors_must_be_named(columns, message):
    target = build_item_table()
    with pytest.raises(sg.InputError, match=message):
        sg.link(target.assign(**columns), target)
    linking = sg.link(target.assign(**columns), target, anchors="q1,q2,q3")
    assert (linking.constants["anchors"] == 3).all()


@pytest.mark.parametrize("labels", [("A", "A; B", "B"), ("1", "1,2", "2"), ("A", "all", "B")])
def test_label_for_several_booklets_is_refused(labels):
    items = build_item_table().assign(booklet=np.repeat(labels, 4))
    with pytest.raises(sg.InputError, match=rf"Write '{labels[0]}\|{labels[2]}'"):
        sg.accuracy(items, design=sg.Booklets("booklet"), estimators="eap")


def test_missing_testlet_label_is_a_stand_alone_item(write_file):
    content = "item,b,testlet,testlet_variance\np,0,T,.5\nq,1,T,.5\nr,0,NA,NA\n"
    assert list(sg.read_items(write_file(content)).testlets) == ["T", "T", ""]


def test_theta_cut_in_another_unit_is_refused():
    items = build_item_table()
    with pytest.raises(sg.InputError, match="`cuts` must be on the theta scale"):
        sg.accuracy(items, cuts=[500], estimators="sum")
    design = sg.Adaptive(min_items=2, max_items=4, stop_cuts=[50])
    with pytest.raises(sg.InputError, match="`stop_cuts` must be on the theta scale"):
        sg.accuracy(items, design=design, estimators="eap")
    result = sg.accuracy(items, cuts=[8], estimators="sum")
    assert result.classification_by_cut["true_pass_rate"].item() < 1e-6
