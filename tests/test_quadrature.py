"""Histograms with many nodes, against direct sums over all their nodes."""

import numpy as np
import pytest

import scoregauge as sg
from scoregauge.equating.forms import FormWithJacobian, Stratum, compute_score_distribution
from scoregauge.model.quadrature import compress_quadrature
from scoregauge.score_tables.summed import SummedScoreTable

NODES = np.linspace(-4, 4, 2001)


def build_weights(kind):
    rng = np.random.default_rng(0)
    weights = {
        "noisy": rng.poisson(20 * np.exp(-(NODES**2) / 2)).astype(float),
        "gapped": np.where(np.abs(NODES - 1) < 0.7, 0.0, 1.0),
        "spiked": 10.0 ** rng.uniform(-300, 0, len(NODES)),
    }[kind]
    return weights / weights.sum()


@pytest.mark.parametrize("kind", ["noisy", "gapped", "spiked"])
def test_compressed_rule_integrates_smooth_and_step_functions(kind):
    weights, breaks = build_weights(kind), [-np.inf, -1.2345, NODES[1000], 9.0]
    new_nodes, new_weights = compress_quadrature(NODES, weights, 0.25, breaks)
    assert len(new_nodes) < 200
    assert (new_weights >= 0).all()

    def evaluate_integrands(theta):
        kernels = np.exp(-0.5 * ((theta - np.arange(-3, 4)[:, None]) / 0.25) ** 2)
        return np.vstack([kernels, *(kernels * (theta >= point) for point in breaks)])

    expected = evaluate_integrands(NODES) @ weights
    assert evaluate_integrands(new_nodes) @ new_weights == pytest.approx(expected, abs=1e-10)


def test_accuracy_under_fine_histogram_matches_sum_over_all_nodes():
    test = sg.example_test().select(range(6))
    weights = build_weights("noisy")
    result = sg.accuracy(test, population=sg.Discrete(NODES, weights), estimators="eap", cuts=[0])

    probabilities = test.compute_probabilities(NODES)
    patterns = np.indices(test.categories).reshape(len(test), -1).T
    likelihoods = probabilities[patterns + test.offsets[:-1]].prod(axis=1)
    joint = likelihoods * weights
    marginal, mean = joint.sum(axis=1), weights @ NODES
    eap = joint @ NODES / marginal
    reliability = marginal @ (eap - mean) ** 2 / (weights @ (NODES - mean) ** 2)
    accuracy = joint[(eap >= 0)[:, None] == (NODES >= 0)].sum()

    assert result.reliability["squared_correlation"][0] == pytest.approx(reliability, abs=1e-6)
    assert result.classification["accuracy"][0] == pytest.approx(accuracy, abs=1e-6)
    assert len(result.setting.theta) < 300


def test_map_under_fine_histogram_ignores_sampling_noise():
    counts = np.random.default_rng(0).poisson(500 * np.exp(-(NODES**2) / 2))
    test = sg.example_test()
    actual = sg.conversion(test, estimators="sum_map", prior=sg.Histogram(NODES, counts))
    expected = sg.conversion(test, estimators="sum_map", prior=sg.Normal(0, 1))
    assert np.abs(actual["theta"] - expected["theta"]).median() < 0.05


def test_equating_under_fine_histogram_uses_exact_score_distribution():
    test = sg.Test.from_parameters("2pl", a=np.full(200, 3.0), b=np.linspace(-2, 2, 200), D=1)
    population = sg.Discrete(NODES, build_weights("noisy"))
    form, stratum = FormWithJacobian(test), Stratum(population, 1.0)
    expected = SummedScoreTable(test).compute_probabilities(NODES) @ population.weights
    assert compute_score_distribution(form, stratum)[:, 0] == pytest.approx(expected, abs=1e-9)
