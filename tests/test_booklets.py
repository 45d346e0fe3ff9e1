import numpy as np
import pandas as pd
import pytest
from design_oracles import CUT, compute_eap_indices, enumerate_leaves, get_indices
from oracles import MIXED, build_item_table, make_test

import scoregauge as sg
from scoregauge.designs import booklets

TABLE = build_item_table(MIXED)
POOL = make_test(["2pl"] * 60)
BOOKLETS = {"A": POOL.names[:15], "B": POOL.names[10:30], "C": POOL.names[25:]}


@pytest.mark.parametrize(("max_count", "tolerance"), [(60, 5e-5), (0, 5e-4)])
def test_booklets_match_enumeration(max_count, tolerance, monkeypatch):
    monkeypatch.setattr(booklets, "MAX_SEPARATE_BOOKLET_COUNT", max_count)

    def select_item(responses, likelihood):
        last_item = max(responses, default=None)
        if last_item is None:
            return {0: 0.3, 2: 0.7}
        return {} if last_item == (3 if 0 in responses else 7) else {last_item + 1: 1}

    design = sg.Booklets([TABLE["item"][:4], TABLE["item"][2:]], weights=[3, 7])
    result = sg.accuracy(TABLE, design=design, cuts=[CUT])
    expected = compute_eap_indices(enumerate_leaves(TABLE, select_item))
    assert get_indices(result) == pytest.approx(expected, abs=tolerance)


def test_each_booklet_has_the_accuracy_of_its_fixed_form():
    result = sg.accuracy(POOL, design=sg.Booklets(BOOKLETS), estimators="wle")
    for row in result.booklets.itertuples():
        form = sg.accuracy(POOL.select_by_name(BOOKLETS[row.booklet]), estimators="wle")
        assert row.parallel_forms == pytest.approx(form.reliability["parallel_forms"][0], abs=5e-4)


def test_responses_and_calibrations_default_to_the_booklets_taken():
    design = sg.Booklets(BOOKLETS)
    responses = sg.simulate(POOL, 3000, design=design, rng=0)
    expected = sg.accuracy(POOL, design=design, estimators="eap").reliability["parallel_forms"][0]
    for result in (
        sg.accuracy(POOL, responses=responses, estimators="eap"),
        sg.accuracy(sg.calibrate(responses, model="2pl"), estimators="sum_eap"),
    ):
        assert sorted(result.booklets["item_count"]) == [15, 20, 35]
        assert result.reliability["parallel_forms"][0] == pytest.approx(expected, abs=0.015)


def test_an_adaptive_log_gives_the_adaptive_tests_accuracy():
    design = sg.Adaptive(min_items=5, max_items=14, stop_se=0.35, randomesque=3)
    responses = sg.simulate(POOL, 12_000, design=design, rng=0)
    assert len(responses.notna().drop_duplicates()) > 2000
    options = {"estimators": "eap", "population": (0, 1), "cuts": [CUT]}
    actual = get_indices(sg.accuracy(POOL, responses=responses, **options))
    assert actual == pytest.approx(
        get_indices(sg.accuracy(POOL, design=design, **options)), abs=0.004
    )


def test_a_few_blanks_are_omissions_on_the_fixed_form():
    responses = sg.simulate(POOL, 500, rng=0).astype(float)
    responses = responses.mask(np.random.default_rng(0).random(responses.shape) < 0.01)
    result = sg.accuracy(POOL, responses=responses, estimators="sum")
    assert any("complete form" in note for note in result.notes)


def test_a_booklet_column_defines_the_booklets():
    table = pd.concat([TABLE[:5].assign(booklet="A"), TABLE[3:].assign(booklet="B")])
    result = sg.accuracy(table, design="booklets", estimators="eap")
    assert result.booklets["item_count"].tolist() == [5, 5]


def test_timss_booklets(external_data_directory):
    responses = pd.read_csv(
        external_data_directory / "responses" / "timss07_booklets.csv", index_col="idstud"
    )
    test = sg.calibrate(responses, model="gpcm")
    result = sg.accuracy(test, responses=responses, estimators="eap")
    assert result.reliability["squared_correlation"][0] == pytest.approx(0.889, abs=0.003)
