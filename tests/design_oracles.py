"""Enumeration of small designs in plain Python, which shares no numerics with the engine."""

import numpy as np
import pandas as pd
from oracles import compute_item_probabilities
from scipy.stats import norm

CUT = 0.3
THETA = CUT + (np.arange(-200, 200) + 0.5) * 0.04
WEIGHTS = norm.pdf(THETA) / norm.pdf(THETA).sum()


def compute_posterior_moments(likelihood):
    posterior = likelihood * WEIGHTS / (likelihood @ WEIGHTS)
    mean = posterior @ THETA
    return mean, np.sqrt(posterior @ (THETA - mean) ** 2)


def compute_item_information(table, theta):
    below, at, above = (
        compute_item_probabilities(table, np.array([theta + shift])) for shift in (-1e-4, 0, 1e-4)
    )
    curves = zip(below, at, above, strict=True)
    return np.array([(((high - low) / 2e-4) ** 2 / p).sum() for low, p, high in curves])


def enumerate_leaves(table, select_item, true_table=None):
    """Return each finished test's responses, likelihood and true probability.

    `select_item(responses, likelihood)` maps each possible next item to its probability, and is
    empty at the end of the test. `responses` maps items to outcomes, in the order taken.
    """
    curves = compute_item_probabilities(table, THETA)
    true_curves = curves if true_table is None else compute_item_probabilities(true_table, THETA)
    pending, leaves = [({}, np.ones(len(THETA)), np.ones(len(THETA)))], []
    while pending:
        responses, likelihood, probability = node = pending.pop()
        next_items = select_item(responses, likelihood)
        leaves += [] if next_items else [node]
        pending += [
            (
                responses | {item: outcome},
                likelihood * curve,
                probability * share * true_curves[item][outcome],
            )
            for item, share in next_items.items()
            for outcome, curve in enumerate(curves[item])
        ]
    return leaves


def compute_indices(scores, probabilities):
    """Return the marginal indices of `scores`, from P(row | THETA)."""
    mean, square = scores @ probabilities, scores**2 @ probabilities
    total_variance = square @ WEIGHTS - (mean @ WEIGHTS) ** 2
    covariance = np.cov(mean, THETA, aweights=WEIGHTS, ddof=0)
    passes = (scores >= CUT) @ probabilities
    return {
        "parallel_forms": covariance[0, 0] / total_variance,
        "squared_correlation": covariance[0, 1] ** 2 / covariance[1, 1] / total_variance,
        "accuracy": np.where(THETA >= CUT, passes, 1 - passes) @ WEIGHTS,
        "consistency": (passes**2 + (1 - passes) ** 2) @ WEIGHTS,
    }


def compute_eap_indices(leaves):
    scores = np.array([compute_posterior_moments(likelihood)[0] for _, likelihood, _ in leaves])
    return compute_indices(scores, np.array([probability for _, _, probability in leaves]))


def get_indices(result, estimator="eap"):
    """Return the values of `compute_indices` from an accuracy result."""
    table = result.reliability.merge(result.classification, on="estimator").set_index("estimator")
    names = ["parallel_forms", "squared_correlation", "accuracy", "consistency"]
    return pd.Series(table.loc[estimator, names]).to_dict()
