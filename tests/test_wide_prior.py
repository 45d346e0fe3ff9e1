"""`numerical_error` under a prior much wider than the population, against enumeration."""

import numpy as np
import pytest

import scoregauge as sg

ITEM_COUNT = 17  # the shortest dichotomous test whose patterns are merged into classes
PRIOR_SD = 10


def compute_pattern_probabilities(test, theta):
    rows = np.ones((1, len(theta)))
    for item in test.compute_probabilities(theta).reshape(len(test), 2, -1):
        rows = (rows[:, None] * item).reshape(-1, len(theta))
    return rows


def enumerate_eap_reliabilities(test):
    halves = test.select(range(8)), test.select(range(8, len(test)))
    nodes = np.linspace(-8 * PRIOR_SD, 8 * PRIOR_SD, 1601)
    prior = np.exp(-0.5 * (nodes / PRIOR_SD) ** 2)
    left, right = (compute_pattern_probabilities(half, nodes) for half in halves)
    eap = (left * prior * nodes) @ right.T / ((left * prior) @ right.T)

    theta = np.linspace(-6, 6, 121)
    weights = np.exp(-(theta**2) / 2) / np.exp(-(theta**2) / 2).sum()
    left, right = (compute_pattern_probabilities(half, theta) for half in halves)
    means, second_moments = ((left * (eap**power @ right)).sum(axis=0) for power in (1, 2))
    variance = weights @ second_moments - (weights @ means) ** 2
    return {
        "parallel_forms": (weights @ means**2 - (weights @ means) ** 2) / variance,
        "squared_correlation": (weights @ (means * theta)) ** 2 / variance,
    }


@pytest.mark.parametrize("seed", range(2))
def test_numerical_error_covers_error_under_wide_prior(seed):
    rng = np.random.default_rng(seed)
    slopes, difficulties = rng.lognormal(0, 0.3, ITEM_COUNT), rng.normal(size=ITEM_COUNT)
    test = sg.Test.from_parameters("3pl", a=slopes, b=difficulties, c=0.2, D=1.7)
    result = sg.accuracy(test, population=(0, 1), prior=(0, PRIOR_SD), estimators="eap")
    row = result.reliability.iloc[0]
    assert row["numerical_error"] <= 0.001
    for name, expected in enumerate_eap_reliabilities(test).items():
        assert row[name] == pytest.approx(expected, abs=row["numerical_error"])
