"""The estimator and the analysis that study.yaml names."""

import numpy as np

import scoregauge as sg


def compute_trimmed_mean(log_likelihood, theta):
    """Return one score for each row: the posterior mean under a prior that ends at ±2.5."""
    weights = np.exp(log_likelihood - theta**2 / 2) * (np.abs(theta) <= 2.5)
    return weights @ theta / weights.sum(axis=1)


trimmed_mean = sg.Estimator.from_likelihood("trimmed_mean", compute_trimmed_mean)


def estimate_reliability(replication):
    """Return a mapping of index to value. An exception counts as a failed replication."""
    test, factors = replication.test, replication.factors
    # Draw only from `replication.rng`. Both coefficients then get the same responses.
    responses = sg.simulate(
        test, factors["examinees"], population=replication.population, rng=replication.rng
    )
    if factors["coefficient"] == "alpha":
        return {"reliability": sg.alpha(test, responses)}
    halves = responses.iloc[:, ::2].sum(axis=1), responses.iloc[:, 1::2].sum(axis=1)
    correlation = np.corrcoef(*halves)[0, 1]
    return {"reliability": 2 * correlation / (1 + correlation)}
