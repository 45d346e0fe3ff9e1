"""Calibration of testlet and bifactor models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import make_test
from scipy.special import logsumexp

import scoregauge as sg
from scoregauge.cli import main


def build_testlet_test(model):
    rng = np.random.default_rng(4)
    steps = [0] if model in ("2pl", "rasch") else [-0.6, 0.6]
    return sg.Test.from_parameters(
        model,
        a=1.0 if model == "rasch" else rng.uniform(1, 1.8, 11),
        b=rng.uniform(-1, 1, (11, 1)) + steps,
        D=1,
        testlet=[*"AAABBBCCC", "", ""],
        testlet_variance=[0.6] * 3 + [1.0] * 3 + [0.8] * 3 + [None] * 2,
        **({"ak1": 0.7, "ak2": 2} if model == "nominal" else {}),
    )


def compute_testlet_log_likelihood(test, patterns, counts, variance):
    """Integrate theta and each specific factor by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(35)
    log_weights, theta = np.log(weights / weights.sum()), variance**0.5 * nodes
    blocks = {}
    for i, label in enumerate(test.testlets):
        effective_theta = (theta[:, None] + test.specific_ratios[i] * nodes).ravel()
        curves = test.select([i]).compute_log_probabilities(effective_theta)
        curves = np.vstack([curves, 0 * effective_theta])  # the last row is a missing response
        blocks[label] = blocks.get(label, 0) + curves[patterns[:, i]].reshape(-1, 35, 35)
    by_theta = sum(np.log(np.exp(block) @ np.exp(log_weights)) for block in blocks.values())
    return counts @ logsumexp(by_theta + log_weights, axis=1)


@pytest.mark.parametrize(
    "model, testlet_model",
    [("2pl", "bifactor"), ("grm", "testlet"), ("rasch", None), ("nominal", "bifactor")],
)
def test_testlet_estimates_and_covariance_match_a_numerical_hessian(model, testlet_model):
    test = build_testlet_test(model)
    responses = sg.simulate(test, 1500, population=(0, 1), rng=1).astype(float)
    responses.iloc[:300, 2:7] = np.nan
    calibration = sg.calibrate(
        responses, model=model, testlets=test.table(), testlet_model=testlet_model
    )
    tallies = responses.fillna(-1).astype(int).value_counts().reset_index().to_numpy()
    fitted, variance = calibration.test, calibration.moments["variance"][0]

    def compute_log_likelihood(change):
        items = fitted.with_parameters(fitted.parameters + change[:-2].reshape(len(fitted), -1))
        patterns, counts = tallies[:, :-1], tallies[:, -1]
        return compute_testlet_log_likelihood(items, patterns, counts, variance + change[-1])

    maximum = compute_log_likelihood(0 * calibration.factor[:, 0])
    assert calibration.converged
    assert calibration.log_likelihood == pytest.approx(maximum, abs=0.01)
    # A step of 0.05 SE in any direction of the covariance lowers the log-likelihood by 0.05² / 2.
    directions = np.random.default_rng(0).normal(size=(3, calibration.factor.shape[1]))
    for direction in directions / np.linalg.norm(directions, axis=1, keepdims=True):
        change = 0.05 * calibration.factor @ direction
        above, below = compute_log_likelihood(change), compute_log_likelihood(-change)
        assert abs(above - below) / 0.1 < 0.02
        assert (2 * maximum - above - below) / 0.05**2 == pytest.approx(1, abs=0.05)


def test_testlet_table_is_read_by_the_command(tmp_path):
    test = build_testlet_test("rasch")
    sg.simulate(test, 5000, population=(0, 1), rng=1).to_csv(tmp_path / "r.csv", index=False)
    test.table()[["item", "testlet"]].to_csv(tmp_path / "t.csv", index=False, sep=";")
    arguments = [tmp_path / "r.csv", "--testlets", tmp_path / "t.csv", "--out", tmp_path / "out"]
    assert main(["calibrate", "--model", "rasch", *map(str, arguments)]) == 0
    actual = sg.read_calibration(tmp_path / "out").test
    assert actual.testlets == test.testlets
    assert_allclose(actual.specific_slopes, test.specific_slopes, atol=0.15)


@pytest.mark.parametrize(
    "testlets, message",
    [
        (["A"] * 6, "at least 2 testlets"),
        ({"q1": "A", "q2": "A"}, "no two of the responses' items"),
        (pd.DataFrame({"item": ["i1", "i1"], "testlet": ["A", "B"]}), "both A and B"),
    ],
)
def test_unidentified_testlet_structures_are_refused(testlets, message):
    with pytest.raises(sg.InputError, match=message):
        sg.calibrate(
            sg.simulate(make_test(["2pl"] * 6), 200, rng=1), model="2pl", testlets=testlets
        )
