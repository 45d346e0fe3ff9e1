import numpy as np
import pandas as pd
import pytest
from design_oracles import (
    CUT,
    WEIGHTS,
    compute_eap_indices,
    compute_posterior_moments,
    enumerate_leaves,
    get_indices,
)
from numpy.testing import assert_allclose
from oracles import MIXED, build_item_table

import scoregauge as sg
from scoregauge.designs.multistage import design as multistage
from scoregauge.estimators.summed import InverseCharacteristicCurve

MODULES = ["R"] * 3 + ["E"] * 2 + ["H"] * 3 + ["X"] * 2 + ["Y"] * 2
TABLE = build_item_table([*MIXED, "2pl", "3pl", "grm", "2pl"]).assign(module=MODULES)


def build_routing(*rows):
    return pd.DataFrame(rows, columns=["from", "to", "lower", "probability"][: len(rows[0])])


def build_selector(route_by, first_cut, second_cut):
    def select_item(responses, likelihood):
        taken = [MODULES[item] for item in responses]
        last_item = max(responses, default=-1)
        if not taken or MODULES[last_item + 1 : last_item + 2] == taken[-1:]:
            return {last_item + 1: 1}
        score = {
            "eap": compute_posterior_moments(likelihood)[0],
            "sum": sum(responses.values()),
            "module_sum": sum(x for item, x in responses.items() if MODULES[item] == taken[-1]),
        }[route_by]
        if taken[-1] == "R":
            return {3: 1} if score < first_cut else {3: 0.25, 5: 0.75}
        return {} if taken[-1] in "XY" else {8 if score < second_cut else 10: 1}

    return select_item


@pytest.mark.parametrize("is_merged", [False, True])
@pytest.mark.parametrize(
    ("route_by", "first_cut", "second_cut"),
    [("eap", -0.2, 0.1), ("sum", 2, 4), ("module_sum", 2, 2)],
)
def test_three_stages_match_enumeration(route_by, first_cut, second_cut, is_merged, monkeypatch):
    if is_merged:
        monkeypatch.setattr(multistage, "MAX_ENUMERATED_PATTERN_COUNT", 0)
        monkeypatch.setattr(multistage, "count_classes", lambda level: 40 * 4**level)
    routing = build_routing(
        ("R", "E", None, None),
        ("R", "E", first_cut, 0.25),
        ("R", "H", first_cut, 0.75),
        *[(source, "X", None, None) for source in ("R/E", "H")],
        *[(source, "Y", second_cut, None) for source in ("R/E", "H")],
    )
    true_table = TABLE.assign(b=TABLE["b"] + 0.2)
    result = sg.accuracy(
        TABLE, design=sg.Multistage(routing, route_by), cuts=[CUT], true_items=true_table
    )
    leaves = enumerate_leaves(TABLE, build_selector(route_by, first_cut, second_cut), true_table)
    tolerance = 1e-3 if is_merged else 5e-5
    assert get_indices(result) == pytest.approx(compute_eap_indices(leaves), abs=tolerance)
    expected = dict.fromkeys(result.paths["path"], 0)
    for responses, _, probability in leaves:
        path = "/".join(dict.fromkeys(MODULES[item] for item in responses))
        expected[path] += probability @ WEIGHTS
    assert_allclose(result.paths["probability"], list(expected.values()), atol=2 * tolerance)
    assert "sum" in result.left_out


def test_one_module_equals_the_fixed_form():
    table = build_item_table(MIXED * 3).assign(module="only")
    result = sg.accuracy(table, design=sg.Multistage(pd.DataFrame()), cuts=[CUT])
    expected = sg.accuracy(table, estimators=result.estimators, cuts=[CUT])
    for name in "reliability", "classification":
        actual = result.tables[name].select_dtypes("number")
        assert_allclose(actual, expected.tables[name].select_dtypes("number"), atol=1e-5)
    assert_allclose(result.path_conversion["theta"], expected.conversion["theta"])


def test_panels_are_the_average_of_each_panel():
    routing = build_routing((None, "R", None, 0.4), (None, "E", None, 0.6), ("R", "H", None, None))
    table = TABLE[:8]
    booklets = sg.Booklets([table["item"].iloc[[0, 1, 2, 5, 6, 7]], table["item"][3:5]], [0.4, 0.6])
    actual, expected = (
        sg.accuracy(table, design=design, estimators="eap,tcc").reliability["parallel_forms"]
        for design in (sg.Multistage(routing), booklets)
    )
    assert_allclose(actual, expected, atol=1e-5)


def test_misrouting_is_the_share_off_the_most_informative_path():
    table = build_item_table(["2pl"] * 9).assign(
        a=1.2, b=np.repeat([0, -1, 1], 3), module=[*"RRREEEHHH"]
    )
    routing = build_routing(("R", "E", None), ("R", "H", 2))
    result = sg.accuracy(table, design=sg.Multistage(routing, "sum"), theta=[0.5])
    p = 1 / (1 + np.exp(-1.7 * 1.2 * 0.5))
    row = result.conditional_misrouting.iloc[0]
    assert row["best_path"] == "R/H"
    assert row["probability"] == pytest.approx((1 - p) ** 3 + 3 * p * (1 - p) ** 2, abs=1e-6)
    costs = result.misrouting
    squared_errors = costs[["rmse_misrouted", "rmse_best_path"]].to_numpy() ** 2
    shares = np.column_stack([costs["probability"], 1 - costs["probability"]])
    assert_allclose((shares * squared_errors).sum(axis=1), result.reliability["rmse"] ** 2)


@pytest.mark.parametrize(
    ("rows", "route_by", "message"),
    [
        ([("R", "E", None), ("E", "H", None), ("H", "R", None)], "eap", "loop: R/E/H/R"),
        ([("R", "E", None), ("E", "H", None), ("H", "E", None)], "eap", "loop: R/E/H/E"),
        ([("R", "E", None)], "eap", "H unreachable"),
        ([("R", "E", None), ("H", "E", None)], "eap", "H unreachable"),
        ([("R", "E", None), ("R", "H", 9)], "sum", "H unreachable"),
        ([("R", "E", -1), ("R", "H", 0)], "eap", "gap: after R"),
        ([("R", "E", 1), ("R", "H", 2)], "sum", "gap: after R"),
        ([("R", "E", None), ("R", "H", None)], "eap", "probabilities that sum to 1"),
        ([("R", "E", None), ("R", "Hard", 0)], "eap", "Unknown module 'Hard'"),
        ([("R", "E", None), ("R", "H", "high")], "eap", "row 2: lower"),
        ([("R", "E", None), ("R", "H", 0)], "weighted", "`route_by` must be"),
    ],
)
def test_invalid_routing_is_refused_with_the_cause(rows, route_by, message):
    with pytest.raises(sg.InputError, match=message):
        sg.accuracy(TABLE[:8], design=sg.Multistage(build_routing(*rows), route_by))


def test_an_item_may_be_in_two_modules_but_not_twice_on_a_path():
    design = sg.Multistage(build_routing(("R", "E", None), ("R", "H", 0)))
    shared = pd.concat([TABLE[:8], TABLE[3:4].assign(module="H")])
    assert sg.accuracy(shared, design=design).paths["item_count"].tolist() == [5, 7]
    with pytest.raises(sg.InputError, match="Path R/H has item i0 twice"):
        sg.accuracy(pd.concat([TABLE[:8], TABLE[:1].assign(module="H")]), design=design)


class IrtqInverseCurve(InverseCharacteristicCurve):
    """irtQ puts the scores below chance on a line to the lower bound."""

    name = "irtq"

    def estimate(self, table, context):
        theta, se = super().estimate(table, context)
        first = int(context.test.get_parameter("c").sum()) + 1
        theta[:first] = np.linspace(context.bounds[0], theta[first], first + 1)[:-1]
        return sg.Estimate(theta, se)


def test_panel_matches_irtq(external_data_directory):
    directory = external_data_directory / "expected" / "multistage"
    table = pd.read_csv(directory / "simmst_items.csv").drop(columns="stage").assign(model="3pl")
    lowers = pd.read_csv(directory / "simmst_cuts.csv").set_index("upper_module")["theta_cut"]
    routing = pd.read_csv(directory / "simmst_route_map.csv")
    routing["lower"] = routing["to"].map(lowers).where(routing["from"].duplicated())
    expected = pd.read_csv(directory / "simmst_expected_reval_mst.csv")
    estimator = IrtqInverseCurve()
    result = sg.accuracy(table, design=sg.Multistage(routing, estimator), estimators=[estimator])
    assert_allclose(result.conditional[["mean", "csem"]], expected[["mu", "csem"]], atol=5e-4)

    expected = pd.read_csv(directory / "simmst_expected_eap_routing_eap_pattern.csv")[10:71]
    result = sg.accuracy(table, design=sg.Multistage(routing), estimators="eap")
    assert result.reliability["squared_correlation"][0] == pytest.approx(0.927029, abs=5e-4)
    assert_allclose(
        result.conditional[["mean", "csem"]][10:71], expected[["mean", "csem"]], atol=0.005
    )
