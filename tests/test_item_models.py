"""One contract over every item model, built-in or user-defined, and comparisons with R mirt."""

import itertools
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from scipy.stats import norm

import scoregauge as sg
from scoregauge.model.item_models import ITEM_MODELS

THETA = np.linspace(-4, 4, 9)


def load_documented_model():
    """Return an instance of the model that docs/architecture.md defines."""
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text()
    [code] = re.findall(r"^```python\n(import numpy[^`]*?ItemModel\):.*?)\n\n\n", page, re.M | re.S)
    namespace = {}
    exec(code, namespace)
    return namespace["PositiveExponent"]()


class ComplementaryLogLog(sg.ItemModel):
    """A user's model that subtracts from 1, and whose probabilities underflow."""

    name = "cloglog"
    is_dichotomous = True

    def compute_probabilities(self, parameters, theta):
        correct = 1 - np.exp(-np.exp(np.minimum(parameters.compute_logits(theta), 700)))
        return np.concatenate([1 - correct, correct], axis=1)


class UnevenPoints(sg.ItemModel):
    """A user's polytomous model whose outcomes are not worth 0, 1, 2."""

    name = "uneven"

    def get_points(self, step_count):
        return np.array([0, 2, 5])[: step_count + 1]

    def compute_probabilities(self, parameters, theta):
        logits = parameters.compute_logits(theta).cumsum(axis=1)
        return softmax(np.concatenate([0 * logits[:, :1], logits], axis=1), axis=1)


MODELS = [*ITEM_MODELS.values(), load_documented_model(), ComplementaryLogLog(), UnevenPoints()]
for_each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)


def build_table(model, item_count=5):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"item": [f"i{k}" for k in range(item_count)], "model": model, "D": 1.0})
    table["a"] = rng.uniform(0.9, 1.7, item_count)
    if model.slope.fixed or model.slope.shared:
        table["a"] = 1.0 if model.slope.fixed else 1.3
    locations = rng.uniform(-1, 1, item_count)
    if model.is_dichotomous:
        table["b"] = locations
    else:
        table["b1"], table["b2"] = locations - 0.6, locations + 0.5
    values = {"c": 0.2, "u": 0.92, "exponent": 1.6, "ak1": rng.uniform(-1, 3, item_count), "ak2": 2}
    for parameter in model.get_shape_parameters(1 if model.is_dichotomous else 2):
        table[parameter.name] = values[parameter.name]
    return table


def compute_expected_curves(model, table, theta):
    """Return items × outcomes × nodes probabilities from the textbook formulas."""
    curves = []
    for row in table.to_dict("records"):
        z = np.array([row["a"] * (theta - row[k]) for k in ("b", "b1", "b2") if k in row])
        if model.is_dichotomous:
            lower, upper = row.get("c", 0), row.get("u", 1)
            links = {"ogive": norm.cdf, "cloglog": lambda x: -np.expm1(-np.exp(x))}
            curve = links.get(model.name, expit)(z[0]) ** row.get("exponent", 1)
            correct = lower + (upper - lower) * curve
            curves.append([1 - correct, correct])
        elif model.name == "grm":
            curves.append(-np.diff(expit(z), axis=0, prepend=1, append=0))
        elif model.name == "sequential":
            curves.append([expit(-z[0]), expit(z[0]) * expit(-z[1]), expit(z[0]) * expit(z[1])])
        elif model.name == "nominal":
            curves.append(softmax([0 * theta, row["ak1"] * z[0], row["ak2"] * z[1]], axis=0))
        else:
            curves.append(softmax([0 * theta, z[0], z[0] + z[1]], axis=0))
    return np.array(curves)


@for_each_model
def test_probabilities_match_textbook_formulas(model):
    table = build_table(model)
    actual = sg.Test.from_table(table).compute_probabilities(THETA)
    assert_allclose(actual, np.vstack(compute_expected_curves(model, table, THETA)), atol=1e-12)


@for_each_model
def test_derivatives_match_finite_differences(model):
    test, theta, step = sg.Test.from_table(build_table(model)), THETA / 4, 1e-3
    low, middle, high = (test.compute_log_probabilities(theta + k * step) for k in (-1, 0, 1))
    first, second = test.compute_log_derivatives(theta)
    assert_allclose(first, (high - low) / (2 * step), rtol=1e-4, atol=1e-6)
    assert_allclose(second, (high - 2 * middle + low) / step**2, rtol=1e-3, atol=1e-5)
    gradients = test.compute_parameter_gradients(theta)
    for column, change in enumerate(1e-5 * np.eye(test.parameters.shape[1])):
        low, high = (
            test.with_parameters(test.parameters + k * change).compute_log_probabilities(theta)
            for k in (-1, 1)
        )
        assert_allclose(gradients[:, column], (high - low) / 2e-5, rtol=1e-4, atol=1e-6)


@for_each_model
def test_curves_are_finite_in_the_tails(model):
    test, theta = sg.Test.from_table(build_table(model)), [-300, -40, 40, 300]
    assert np.isfinite(test.compute_log_probabilities(theta)).all()
    assert np.isfinite(test.compute_log_derivatives(theta)).all()


@for_each_model
def test_rescale_and_table_preserve_the_curves(model):
    test = sg.Test.from_table(build_table(model))
    rescaled = sg.Test.from_table(test.rescale(10, 50).table().assign(model=model))
    actual = rescaled.compute_probabilities(10 * THETA + 50)
    assert_allclose(actual, test.compute_probabilities(THETA), atol=1e-12)


@for_each_model
def test_declared_properties_hold(model):
    test = sg.Test.from_table(build_table(model).assign(a=1.0))
    theta = np.linspace(-3, 3, 61)
    peak_information = test.compute_item_information(theta).max()
    # The information of a GRM item is at most slope² / 3.
    assert 3**0.5 * peak_information**0.5 <= 1.0001 * test.max_effective_slope
    first = test.compute_log_derivatives(theta)[0]
    slopes = (first - test.repeat_by_category(first[test.offsets[:-1]]))[test.points > 0]
    slopes /= test.points[test.points > 0, None]
    assert test.sum_is_sufficient == np.allclose(slopes, 1)


@for_each_model
@pytest.mark.parametrize("theta_shape", [(40_000,), (5, 40_000)])
def test_sampled_outcomes_follow_the_probabilities(model, theta_shape):
    test = sg.Test.from_table(build_table(model))
    outcomes = test.draw_outcomes(np.full(theta_shape, 0.3), np.random.default_rng(1))
    counts = [np.bincount(row, minlength=test.categories[0]) for row in outcomes]
    expected = test.compute_probabilities(0.3)[:, 0]
    assert_allclose(np.concatenate(counts) / 40_000, expected, atol=0.01)


@for_each_model
def test_score_and_accuracy_match_enumeration(model):
    table, theta = build_table(model), np.linspace(-7, 7, 2801)
    test, curves = sg.Test.from_table(table), compute_expected_curves(model, table, theta)
    patterns = np.array(list(itertools.product(range(curves.shape[1]), repeat=len(table))))
    likelihoods = curves[np.arange(len(table)), patterns].prod(axis=1)
    joint = likelihoods * norm.pdf(theta) / norm.pdf(theta).sum()
    marginals, is_inside = joint.sum(axis=1), np.abs(theta) <= 5
    expected_scores = {
        "sum": model.get_points(curves.shape[1] - 1)[patterns].sum(axis=1),
        "eap": joint @ theta / marginals,
        "map": theta[joint.argmax(axis=1)],
        "mle": theta[is_inside][likelihoods[:, is_inside].argmax(axis=1)],
    }
    if model.name != "nominal":  # the likelihood of the last pattern rises, to within rounding
        expected_scores["mle"][-1] = 5
    scores = sg.score(test, patterns, estimators=list(expected_scores), population=(0, 1))
    assert_allclose(scores["sum"], expected_scores["sum"])
    assert_allclose(scores["eap"], expected_scores["eap"], atol=1e-4)
    assert_allclose(scores["map"], expected_scores["map"], atol=0.004)
    at_mle = [
        np.interp(mle, theta, row) for mle, row in zip(scores["mle"], likelihoods, strict=True)
    ]
    assert_allclose(at_mle, likelihoods[:, is_inside].max(axis=1), rtol=1e-3)

    result = sg.accuracy(test, estimators=list(expected_scores), population=(0, 1))
    for row in result.reliability.itertuples():
        deviations = expected_scores[row.estimator] - marginals @ expected_scores[row.estimator]
        variance = marginals @ deviations**2
        squared_correlation = (deviations @ joint @ theta) ** 2 / variance
        parallel_forms = joint.sum(axis=0) @ (deviations @ likelihoods) ** 2 / variance
        assert row.squared_correlation == pytest.approx(squared_correlation, abs=5e-4)
        assert row.parallel_forms == pytest.approx(parallel_forms, abs=5e-4)


def test_weighted_sum_uses_the_models_points():
    test = sg.Test.from_table(build_table(UnevenPoints()))
    result = sg.accuracy(test, estimators="sum", weights=[-2] * 5, population=(0, 1))
    assert_allclose(*result.reliability["parallel_forms"], atol=1e-6)


@for_each_model
def test_calibration_recovers_the_parameters(model):
    test = sg.Test.from_table(build_table(model, 14))
    responses = sg.simulate(test, 10_000, population=(0, 1), rng=2)
    responses = responses.mask(np.random.default_rng(3).random(responses.shape) < 0.2)
    calibration = sg.calibrate(responses, model=model)
    columns = test.table().columns[3:]
    errors = calibration.items[columns] - test.table()[columns]
    z = (errors / calibration.items[columns + "_se"].to_numpy()).to_numpy()
    assert calibration.converged
    assert np.nanmax(np.abs(z)) < 4.5
    assert 0.3 < np.sqrt(np.nanmean(z**2)) < 1.7


def test_mixed_test_survives_subsetting_concatenation_and_serialization():
    parts = [sg.Test.from_table(build_table(model, 2)) for model in ITEM_MODELS.values()]
    test = sg.Test.concatenate(parts)
    expected = np.vstack([part.compute_probabilities(THETA) for part in parts])
    table = test.table().assign(item=range(len(test)))
    for copy in (
        test,
        pickle.loads(pickle.dumps(test)),
        sg.Test.from_dict(json.loads(json.dumps(test.to_dict()))),
        sg.Test.from_table(table),
        sg.Test.concatenate([test.select(range(7)), test.select(range(7, len(test)))]),
    ):
        assert_allclose(copy.compute_probabilities(THETA), expected, atol=1e-12)


def test_testlet_columns_follow_subsetting_and_rescaling():
    test = sg.Test.from_parameters(
        "2pl", a=2, b=[0, 1, 2], D=1.7, testlet=[1, 1, None], testlet_variance=[0.25, 0.25, None]
    )
    assert test.testlets == ("1", "1", "")
    assert_allclose(test.table()["a_specific"], [1, 1, np.nan])
    assert_allclose(test.rescale(10, 50).select([2, 0]).specific_ratios, [0, 5])


def test_registered_model_is_valid_in_tables(monkeypatch):
    monkeypatch.setitem(ITEM_MODELS, "lpe", None)
    model = load_documented_model()
    model.register()
    test = sg.Test.from_table(build_table(model))
    assert_allclose(sg.read_items(test.table()).parameters, test.parameters)


@pytest.mark.parametrize(
    "model, columns, message",
    [
        ("ogive", {"D": 1.702}, "D must be 1"),
        ("2pl", {"c": 0.2}, "only 3pl, 4pl items have c"),
        ("4pl", {"c": 0.5, "u": 0.4}, r"u must lie in \(c, 1\]"),
        ("2pl", {"guess": 0.2}, "parameter guess"),
        ("2pl", {"a": [1, 2, 3]}, "`a` must have 1 or 2 values"),
        ("2pl", {"a_specific": 1}, "no testlet"),
        ("nominal", {}, "ak1 is missing"),
    ],
)
def test_invalid_parameters_are_refused(model, columns, message):
    with pytest.raises(sg.InputError, match=message):
        sg.Test.from_parameters(model, **{"b": [0, 1], "D": 1} | columns)


def test_unnormalized_user_model_is_refused():
    class Unnormalized(ComplementaryLogLog):
        def compute_probabilities(self, parameters, theta):
            return 2 * super().compute_probabilities(parameters, theta)

    with pytest.raises(sg.InputError, match="sum to 1"):
        sg.Test.from_parameters(Unnormalized(), b=[0], D=1)


def convert_mirt_coefficients(name, table):
    if name == "rsm":
        steps = {f"b{k}": table[f"b{k}"] - table["c"] for k in (1, 2, 3)}
        return pd.DataFrame({"item": table["item"], **steps})
    table = table.drop(columns=["ak0", "d0"], errors="ignore").rename(columns={"a1": "a"})
    return table.rename(columns=lambda label: re.sub(r"^d", "intercept", label))


@pytest.mark.parametrize("name", ["nominal", "sequential", "rsm", "ogive"])
def test_models_match_r_mirt(external_data_directory, name):
    stem = (
        external_data_directory
        / "expected/models"
        / ("lsat7_ogive" if name == "ogive" else f"science_{name}")
    )
    table = convert_mirt_coefficients(name, pd.read_csv(f"{stem}_coef.csv"))
    test, lowest_code = sg.Test.from_table(table.assign(model=name, D=1)), int(name != "ogive")
    variances = pd.read_csv(stem.with_name("science_groups.csv"), index_col="model")["variance"]
    if name != "ogive":
        curves = pd.read_csv(f"{stem}_trace.csv")
        actual = test.compute_probabilities(curves["theta"]).T
        assert_allclose(actual, curves.iloc[:, 1:-1], rtol=0, atol=1e-10)
    expected = pd.read_csv(f"{stem}_pattern_scores.csv")
    patterns, population = expected[list(test.names)], (0, variances.get(name, 1) ** 0.5)
    scores = sg.score(test, patterns - lowest_code, estimators="eap", population=population)
    assert_allclose(scores["eap"], expected["eap"], rtol=0, atol=1e-4)

    responses = pd.read_csv(
        external_data_directory / f"responses/{'science_4cat' if lowest_code else 'lsat7'}.csv"
    )
    calibration = sg.calibrate(responses, model=name, lowest_code=lowest_code)
    assert_allclose(calibration.test.parameters, test.parameters, rtol=0, atol=0.01)
