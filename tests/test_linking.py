"""`link`: constants, standard errors, drift and the rescaled items."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import scoregauge as sg
from scoregauge.cli import main

METHODS = ["mean_mean", "mean_sigma", "haebara", "stocking_lord"]


def build_mixed_test(seed=0, item_count=12):
    rng = np.random.default_rng(seed)
    models = np.resize(["3pl", "2pl", "gpcm", "2pl", "grm", "3pl"], item_count)
    b = rng.normal(0, 0.8, (item_count, 1)) + [-0.3, 0.7]
    b[~np.isin(models, ["gpcm", "grm"]), 1] = np.nan
    return sg.Test.from_parameters(
        models.tolist(),
        a=rng.uniform(0.9, 1.8, item_count),
        b=b,
        c=np.where(models == "3pl", 0.2, np.nan),
        D=1,
        names=[f"q{index}" for index in range(item_count)],
    )


def add_noise(test, seed=1, sd=0.08):
    noise = np.random.default_rng(seed).normal(0, sd, test.parameters.shape)
    noise[:, test.intercept_columns.stop :] /= 5
    return test.with_parameters(test.parameters + noise)


def shift_items(test, shifts):
    offsets = np.array([shifts.get(name, 0.0) for name in test.names])
    return test.with_difficulties(test.difficulties + offsets[:, None])


def get_constants(result, table="constants"):
    return result.tables[table].set_index("method")[["slope", "intercept"]]


@pytest.fixture(scope="module")
def calibrations():
    test = build_mixed_test(item_count=8).select([1, 2, 3, 7, 0, 5])
    samples = (
        sg.simulate(test, 1500, population=(0.4, 1.2), rng=1),
        sg.simulate(test, 1500, rng=2),
    )
    return [sg.calibrate(sample, model="2pl,gpcm") for sample in samples]


def test_every_method_recovers_an_exact_transformation():
    target = build_mixed_test()
    result = sg.link(target.rescale(1 / 1.3, 0.4 / 1.3), target)
    assert list(result.constants["method"]) == METHODS
    assert np.allclose(get_constants(result), [1.3, -0.4], atol=1e-8)
    assert np.allclose(sg.read_items(result.items).parameters, target.parameters, equal_nan=True)
    assert result.constants["slope_se"].isna().all() and not result.drift["flagged"].any()
    assert (result.test.population.mean, result.test.population.sd) == pytest.approx((-0.4, 1.3))


@pytest.mark.parametrize("symmetric", [False, True])
def test_curve_methods_minimize_their_criteria(symmetric):
    target = build_mixed_test()
    source = add_noise(target.rescale(0.8, 0.5))
    theta = np.linspace(-7, 7, 141)
    weights = np.exp(-0.5 * theta**2)
    actual = get_constants(sg.link(source, target, symmetric=symmetric))
    for method, curve in ("haebara", "probabilities"), ("stocking_lord", "true_score"):

        def compute_criterion(constants, name=f"compute_{curve}"):
            slope, intercept = constants
            pairs = [(source.rescale(slope, intercept), target)]
            pairs += [(source, target.rescale(1 / slope, -intercept / slope))] * symmetric
            differences = [getattr(x, name)(theta) - getattr(y, name)(theta) for x, y in pairs]
            return sum((weights * difference**2).sum() for difference in differences)

        options = {"xatol": 1e-7, "fatol": 1e-14}
        expected = minimize(compute_criterion, [1, -1], method="Nelder-Mead", options=options).x
        assert np.allclose(actual.loc[method], expected, atol=1e-5)


def test_moment_methods_pool_all_steps():
    target = build_mixed_test()
    source = add_noise(target.rescale(0.8, 0.5))
    actual = get_constants(sg.link(source, target))
    slopes = {
        "mean_mean": source.slopes.mean() / target.slopes.mean(),
        "mean_sigma": np.nanstd(target.difficulties) / np.nanstd(source.difficulties),
    }
    for method, slope in slopes.items():
        intercept = np.nanmean(target.difficulties) - slope * np.nanmean(source.difficulties)
        assert np.allclose(actual.loc[method], [slope, intercept])


@pytest.mark.parametrize("symmetric", [False, True])
def test_standard_errors_match_numerical_differentiation(calibrations, symmetric):
    tests, step, variances = [fit.test for fit in calibrations], 1e-3, 0
    result = sg.link(*calibrations, symmetric=symmetric)
    for side, fit in enumerate(calibrations):
        for direction in np.moveaxis(fit.get_item_factor(fit.test), 2, 0):
            perturbed = list(tests)
            perturbed[side] = fit.test.with_parameters(fit.test.parameters + step * direction)
            constants = get_constants(sg.link(*perturbed, symmetric=symmetric))
            variances += ((constants - get_constants(result)) / step) ** 2
    assert np.allclose(result.constants[["slope_se", "intercept_se"]], variances**0.5, rtol=2e-3)


def test_an_item_table_is_treated_as_known(calibrations):
    result = sg.link(calibrations[0], calibrations[1].test)
    assert (result.constants["slope_se"] < sg.link(*calibrations).constants["slope_se"]).all()
    assert any("target's parameters as known" in note for note in result.notes)


def test_constants_match_plink_and_equate_irt(external_data_directory):
    table = external_data_directory / "params/kolen_brennan_table6_5.csv"
    forms = [sg.read_items(table, where={"form": form}) for form in "XY"]
    populations = {
        "none": None,
        "gh30": sg.Discrete(*np.polynomial.hermite_e.hermegauss(30)),
        "uniform161": sg.Discrete(np.linspace(-4, 4, 161), np.ones(161)),
        "uniform40": sg.Discrete(np.linspace(-4, 4, 40), np.ones(40)),
    }
    for row in pd.read_csv(
        external_data_directory / "expected/linking/kb_table6_5_expected_constants.csv"
    ).itertuples():
        result = sg.link(
            *forms,
            exclude=["27"] if row.items == "without27" else [],
            population=populations[row.weights],
            symmetric=row.symmetric is True,
        )
        actual = get_constants(result).loc[row.method.replace("-", "_")]
        assert np.allclose(actual, [row.A, row.B], atol=1e-5), row


def test_standard_errors_match_equate_irt(external_data_directory):
    responses = pd.read_csv(external_data_directory / "responses/kb36_linked.csv")
    fits = [
        sg.calibrate(group.drop(columns="group").dropna(axis=1), model="2pl")
        for _, group in responses.groupby("group")
    ]
    expected = pd.read_csv(
        external_data_directory / "expected/linking/kb36_2pl_expected_equateirt.csv"
    ).drop(index=1)
    expected.loc[2, ["se_A", "se_B"]] = 0.069834, 0.062960  # equateIRT's lack a factor n / (n - 1)
    actual = sg.link(*fits).constants
    assert np.allclose(actual[["slope", "intercept"]], expected[["A", "B"]], atol=1e-3)
    assert np.allclose(actual[["slope_se", "intercept_se"]], expected[["se_A", "se_B"]], rtol=0.005)


def test_drifting_anchors_are_flagged_and_can_be_dropped():
    target = build_mixed_test()
    source = shift_items(target, {"q1": 0.6, "q4": 0.5}).rescale(0.8, 0.5)
    result = sg.link(source, target)
    assert list(result.drift.query("flagged")["item"]) == ["q1", "q4"]
    assert (result.drift.query("flagged")["mean_difference"] < 0).all()
    assert np.allclose(get_constants(result, "constants_without_drift"), [1.25, -0.625])
    assert (get_constants(result)["intercept"] + 0.625).abs().min() > 0.02
    assert result.drift["used"].all()

    dropped = sg.link(source, target, drop_drifting=True)
    assert dropped.test.difficulties[0, 0] == pytest.approx(target.difficulties[0, 0])
    assert list(dropped.drift.query("not used")["item"]) == ["q1", "q4"]


def test_simulated_drift_is_flagged_and_sampling_error_is_not():
    rng = np.random.default_rng(3)
    test = sg.Test.from_parameters("2pl", a=rng.uniform(1, 1.8, 14), b=rng.normal(0, 0.7, 14), D=1)

    def calibrate_sample(items, mean):
        return sg.calibrate(sg.simulate(items, 1500, population=(mean, 1), rng=rng), model="2pl")

    false_alarms = np.zeros(2)
    for _ in range(10):
        fits = calibrate_sample(test, 0.3), calibrate_sample(test, 0)
        results = sg.link(*fits), sg.link(fits[0].test, fits[1].test)
        false_alarms += [result.drift["flagged"].any() for result in results]
    assert (false_alarms <= 1).all()
    drifted = calibrate_sample(shift_items(test, {"2": 0.5, "9": -0.5}), 0.3)
    for result in sg.link(drifted, fits[1]), sg.link(drifted.test, fits[1].test):
        assert list(result.drift.query("flagged")["item"]) == ["2", "9"]


def test_rasch_forms_are_linked_by_a_shift():
    target = sg.Test.from_parameters("rasch", b=[198, 199, 200.5, 202], D=1)
    source = sg.Test.from_parameters("rasch", b=[-2.1, -0.9, 0.4, 2.2], D=1)
    result = sg.link(source, target)
    assert np.allclose(get_constants(result), [1, 199.975], atol=0.02)
    assert (result.constants["slope"] == 1).all() and (result.items["D"] == 1).all()
    assert result.test.population is None


def test_anchor_selection():
    target = build_mixed_test()
    marked = replace(target, extra=pd.DataFrame({"Anchor": ["yes"] * 4 + ["no"] * 8}))
    assert list(sg.link(marked, target).drift["item"]) == ["q0", "q1", "q2", "q3"]
    assert list(sg.link(marked, target, anchors="q9,q5").drift["item"]) == ["q5", "q9"]
    assert list(sg.link(marked, target, exclude=["q1"]).drift["item"]) == ["q0", "q2", "q3"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "stocking"}, "stocking_lord"),
        ({"anchors": ["q1", "x"]}, "`anchors` names x"),
        ({"exclude": "x"}, "`exclude` names x"),
        ({"anchors": ["q1"], "exclude": ["q1"]}, "No anchor is left"),
        ({"anchors": ["q1"], "method": "mean_sigma"}, "do not determine"),
        ({"drift_threshold": -1}, "`drift_threshold`"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(sg.InputError, match=message):
        sg.link(build_mixed_test(), build_mixed_test(), **options)


def test_incomparable_anchors_are_refused():
    target = build_mixed_test()
    with pytest.raises(sg.InputError, match="no item name in common"):
        sg.link(sg.example_test(), target)
    table = target.table().replace({"model": {"grm": "gpcm", "2pl": "3pl"}})
    table.loc[table["model"] == "3pl", "c"] = table["c"].fillna(0)
    with pytest.raises(sg.InputError, match=r"calibrations: q4 \(gpcm .* q10 \("):
        sg.link(table, target)
    assert np.allclose(get_constants(sg.link(table, target, exclude="q4,q10")), [1, 0])


def test_command_writes_a_result_that_loads(tmp_path, capsys):
    target = build_mixed_test()
    source = shift_items(target, {"q1": 0.8}).rescale(0.8, 0.5)
    for name, test in ("source", source), ("target", target):
        test.table().to_csv(tmp_path / f"{name}.csv", index=False)
    paths = [str(tmp_path / name) for name in ("source.csv", "target.csv", "out")]
    assert main(["link", *paths[:2], "--drop-drifting", "--out", paths[2]]) == 0
    assert "flagged for drift: q1" in capsys.readouterr().out

    loaded = pickle.loads(pickle.dumps(sg.Linking.load(paths[2])))
    rescaled = sg.read_items(tmp_path / "out/items.csv")
    assert np.allclose(loaded.test.parameters, rescaled.parameters, equal_nan=True)
    assert np.allclose(rescaled.slopes, target.slopes)
    assert len(loaded.plot("drift").axes) == 2
