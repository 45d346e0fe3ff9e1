"""Textbook formulas, enumeration and brute force, which share no numerics with the engine."""

import itertools

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_simpson
from scipy.special import expit, softmax
from scipy.stats import norm

import scoregauge as sg

MIXED = ("3pl", "grm", "2pl", "gpcm", "4pl", "3pl", "rasch", "pcm")


def build_item_table(models, seed=0, *, slope=1.0, shift=0.0, steps=2):
    rng, rows = np.random.default_rng(seed), []
    for k, model in enumerate(models):
        row = {"item": f"i{k}", "model": model, "D": 1.0 if model in ("rasch", "pcm") else 1.7}
        row["a"] = 1.0 if model in ("rasch", "pcm", "1pl") else slope * rng.lognormal(0, 0.3)
        location = rng.normal(shift)
        if model in ("grm", "gpcm", "pcm"):
            gaps = np.cumsum(rng.uniform(0.3, 1, steps))
            row |= {f"b{j + 1}": location + gap - gaps.mean() for j, gap in enumerate(gaps)}
        else:
            row["b"] = location
        if model in ("3pl", "4pl"):
            row["c"] = rng.uniform(0.1, 0.3)
        if model == "4pl":
            row["u"] = rng.uniform(0.88, 0.98)
        rows.append(row)
    return pd.DataFrame(rows)


def make_test(models, seed=0, **options):
    return sg.read_items(build_item_table(models, seed, **options))


def compute_item_probabilities(table, theta):
    """Return P(category | theta) for each item."""
    curves = []
    for row in table.to_dict("records"):
        row = {name: value for name, value in row.items() if pd.notna(value)}
        slope = row["D"] * row["a"]
        if "b" in row:
            c, u = row.get("c", 0), row.get("u", 1)
            z = slope * (theta - row["b"])
            curves.append(np.array([1 - u + (u - c) * expit(-z), c + (u - c) * expit(z)]))
            continue
        z = np.array([slope * (theta - row[f"b{k}"]) for k in range(1, 20) if f"b{k}" in row])
        if row["model"] == "grm":
            from_top = -np.diff(expit(z), axis=0, prepend=1, append=0)
            from_bottom = np.diff(expit(-z), axis=0, prepend=0, append=1)
            curves.append(np.where(z.mean(axis=0) < 0, from_top, from_bottom))
        else:
            curves.append(softmax(np.vstack([0 * theta, z.cumsum(axis=0)]), axis=0))
    return curves


def enumerate_patterns(table):
    return np.array(
        list(
            itertools.product(
                *(range(len(p)) for p in compute_item_probabilities(table, np.zeros(1)))
            )
        )
    )


def compute_log_likelihoods(table, patterns, theta):
    return sum(
        np.log(p + 1e-300)[patterns[:, i]]
        for i, p in enumerate(compute_item_probabilities(table, theta))
    )


def compute_estimates(table, patterns, prior=(0, 1), bounds=(-5, 5), nodes=4001):
    """Return each pattern estimator, by exhaustive search on a fine grid."""

    def find_maxima(curves, theta):
        best_nodes = curves.argmax(axis=1)
        inner, rows = best_nodes.clip(1, len(theta) - 2), np.arange(len(curves))
        left, middle, right = (curves[rows, inner + k] for k in (-1, 0, 1))
        shift = (left - right) / (2 * np.minimum(left - 2 * middle + right, -1e-300))
        return theta[best_nodes] + np.where(best_nodes == inner, shift, 0) * (theta[1] - theta[0])

    posterior_nodes, theta, step = (
        np.linspace(-9, 9, nodes) * prior[1] + prior[0],
        np.linspace(*bounds, nodes),
        1e-3,
    )
    log_posterior = compute_log_likelihoods(table, patterns, posterior_nodes) + norm.logpdf(
        posterior_nodes, *prior
    )
    low, p, high = (
        np.vstack(compute_item_probabilities(table, theta + k * step)) for k in (-1, 0, 1)
    )
    first, second = (high - low) / (2 * step), (high - 2 * p + low) / step**2
    warm = (first * second / p).sum(axis=0) / (2 * (first**2 / p).sum(axis=0))
    log_likelihoods = compute_log_likelihoods(table, patterns, theta)
    return {
        "eap": softmax(log_posterior, axis=1) @ posterior_nodes,
        "map": find_maxima(log_posterior, posterior_nodes),
        "mle": find_maxima(log_likelihoods, theta),
        "wle": find_maxima(log_likelihoods + cumulative_simpson(warm, x=theta, initial=0), theta),
    }


def compute_indices(table, patterns, scores, cut=0.0, threshold=None, density=norm.pdf):
    """Return reliability and classification by the midpoint rule, with the cut at a cell edge."""
    theta = cut + (np.arange(-450, 450) + 0.5) * 0.02
    weights = density(theta) / density(theta).sum()
    probabilities = np.exp(compute_log_likelihoods(table, patterns, theta))
    mean, square = scores @ probabilities, scores**2 @ probabilities
    total = square @ weights - (mean @ weights) ** 2
    covariance = np.cov(mean, theta, aweights=weights, ddof=0)
    pass_probabilities = (scores >= (cut if threshold is None else threshold)) @ probabilities
    consistency = (pass_probabilities**2 + (1 - pass_probabilities) ** 2) @ weights
    chance_agreement = (pass_probabilities @ weights) ** 2 + (1 - pass_probabilities @ weights) ** 2
    return {
        "parallel_forms": covariance[0, 0] / total,
        "squared_correlation": covariance[0, 1] ** 2 / covariance[1, 1] / total,
        "accuracy": np.where(theta >= cut, pass_probabilities, 1 - pass_probabilities) @ weights,
        "consistency": consistency,
        "kappa": (consistency - chance_agreement) / (1 - chance_agreement),
        "false_positive": (pass_probabilities * (theta < cut)) @ weights,
    }


def get_estimator_row(result, estimator):
    """Return an estimator's reliability and classification indices."""
    tables = [
        t.set_index("estimator").loc[estimator]
        for t in (result.reliability, result.classification)
        if len(t)
    ]
    return pd.concat(tables)
