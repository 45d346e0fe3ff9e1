"""The error of default results, against enumeration and against large simulations."""

import itertools
from typing import NamedTuple

import numpy as np
from design_errors import compare_design_errors
from inputs import MIXED, build_test
from scipy.stats import norm
from timing import is_quick_run

import scoregauge as sg

ESTIMATORS = ["eap", "map", "mle", "wle"]
THETA = np.arange(-3.0, 4.0)
CUT = 0.6
SHORT_TESTS = {
    "3PL": ("3pl", 19, {}),
    "very hard 3PL": ("3pl", 19, {"shift": 2}),
    "steep, hard 3PL": ("3pl", 19, {"shift": 1, "slope": 2.6}),
    "4PL": ("4pl", 19, {}),
    "steep GRM": ("grm", 8, {"slope": 3.5, "category_count": 5}),
    "mixed": (MIXED, 15, {}),
}
LONG_TESTS = {
    "50 3PL": ("3pl", 50, {}, 600_000),
    "80 very hard 3PL": ("3pl", 80, {"shift": 2}, 600_000),
    "48 4PL": ("4pl", 48, {}, 600_000),
    "40 steep GRM": ("grm", 40, {"slope": 3.5, "category_count": 5}, 200_000),
    "200 mixed": (MIXED, 200, {}, 100_000),
    "1,500 3PL": ("3pl", 1500, {}, 100_000),
}


class Indices(NamedTuple):
    """The first two are estimators × 2. `conditional` is (mean, CSEM) × estimators × `THETA`."""

    reliability: np.ndarray
    classification: np.ndarray
    conditional: np.ndarray


def compute_scores(test, responses):
    return sg.score(test, responses, estimators=ESTIMATORS)[ESTIMATORS].to_numpy().T


def enumerate_indices(test):
    """Return the indices from every pattern's own score, by quadrature on each side of the cut."""
    patterns = np.array(list(itertools.product(*map(range, test.categories))), dtype=np.int8)
    scores = compute_scores(test, patterns)
    unit_nodes, unit_weights = np.polynomial.legendre.leggauss(70)
    nodes = np.concatenate([CUT - 3.3 * (unit_nodes + 1), CUT + 3.3 * (unit_nodes + 1)])
    weights = np.tile(unit_weights, 2) * norm.pdf(nodes)
    weights /= weights.sum()

    log_probabilities = test.compute_log_probabilities(np.append(THETA, nodes))
    statistics = np.vstack([scores, scores**2, scores >= CUT])
    is_observed = patterns[:, test.repeat_by_category(np.arange(len(test)))] == test.points
    expectations = sum(
        statistics[:, rows] @ np.exp(is_observed[rows] @ log_probabilities)
        for rows in np.array_split(np.arange(len(patterns)), 50)
    )
    means, squares, _ = np.split(expectations[:, : len(THETA)], 3)
    conditional = np.array([means, np.sqrt(squares - means**2)])

    means, squares, pass_rates = np.split(expectations[:, len(THETA) :], 3)
    variance = squares @ weights - (means @ weights) ** 2
    parallel_forms = (means**2 @ weights - (means @ weights) ** 2) / variance
    squared_correlation = ((means * nodes) @ weights) ** 2 / variance
    accuracy = np.where(nodes >= CUT, pass_rates, 1 - pass_rates) @ weights
    consistency = (pass_rates**2 + (1 - pass_rates) ** 2) @ weights
    return Indices(
        np.column_stack([parallel_forms, squared_correlation]),
        np.column_stack([accuracy, consistency]),
        conditional,
    )


def compute_indices(test):
    """Return the indices of `sg.accuracy`, and its `numerical_error` as a column."""
    result = sg.accuracy(test, estimators=ESTIMATORS, cuts=[CUT], population=(0, 1))
    conditional = result.conditional.loc[result.conditional["theta"].isin(THETA), ["mean", "csem"]]
    indices = Indices(
        result.reliability[["parallel_forms", "squared_correlation"]].to_numpy(),
        result.classification[["accuracy", "consistency"]].to_numpy(),
        conditional.to_numpy().T.reshape(2, len(ESTIMATORS), -1),
    )
    return indices, result.reliability[["numerical_error"]].to_numpy()


def compare_with_enumeration():
    test_count = 1 if is_quick_run() else 5
    for name, (models, item_count, options) in SHORT_TESTS.items():
        max_errors, is_covered = [], []
        for seed in range(test_count):
            test = build_test(models, item_count, seed=seed, **options)
            actual, numerical_error = compute_indices(test)
            errors = [np.abs(a - b) for a, b in zip(actual, enumerate_indices(test), strict=True)]
            max_errors.append([error.max() for error in errors])
            is_covered += (errors[0] <= numerical_error).ravel().tolist()
        reliability, classification, conditional = np.max(max_errors, axis=0)
        yield {
            "tests": f"{test_count} of {item_count} {name}",
            "reliability": reliability,
            "classification": classification,
            "mean_or_csem": conditional,
            "numerical_error_covers": f"{sum(is_covered)} of {len(is_covered)}",
        }


def compare_with_simulation():
    for name, (models, item_count, options, examinee_count) in LONG_TESTS.items():
        examinee_count //= 10 if is_quick_run() else 1
        test = build_test(models, item_count, **options)
        actual, _ = compute_indices(test)
        samples = np.stack(
            [
                compute_scores(test, sg.simulate(test, examinee_count, theta=theta, rng=seed))
                for seed, theta in enumerate(THETA)
            ],
            axis=1,
        )
        conditional = np.array([samples.mean(axis=2), samples.std(axis=2, ddof=1)])
        responses = sg.simulate(test, 4 * examinee_count, rng=9)
        theta, scores = responses.index.to_numpy(), compute_scores(test, responses)
        squared_correlation = np.corrcoef(scores, theta)[-1, :-1] ** 2
        accuracy = ((scores >= CUT) == (theta >= CUT)).mean(axis=1)
        yield {
            "test": name,
            "examinees_at_each_theta": examinee_count,
            "reliability": np.abs(squared_correlation - actual.reliability[:, 1]).max(),
            "classification": np.abs(accuracy - actual.classification[:, 0]).max(),
            "mean_or_csem": np.abs(actual.conditional - conditional).max(),
            "relative_csem": np.abs(actual.conditional[1] / conditional[1] - 1).max(),
        }


def compare_summed_standard_errors():
    """Compare the SEs of `sum_eap` with those of a plain recursion on 4,001 nodes."""
    test, theta = build_test("3pl", 1500), np.linspace(-9, 9, 4001)
    posteriors = np.zeros((len(test) + 1, len(theta)))
    posteriors[0] = norm.pdf(theta)
    for index, probability in enumerate(test.compute_probabilities(theta)[1::2]):
        correct = posteriors[: index + 1] * probability
        posteriors[: index + 1] *= 1 - probability
        posteriors[1 : index + 2] += correct
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    expected = np.sqrt(posteriors @ theta**2 - (posteriors @ theta) ** 2)
    max_error = np.abs(sg.conversion(test)["se"] / expected - 1).max()
    yield {"test": "1,500 3PL", "largest_relative_error_of_sum_eap_se": max_error}


JOBS = {
    "enumeration": compare_with_enumeration,
    "simulation": compare_with_simulation,
    "summed": compare_summed_standard_errors,
    "designs": compare_design_errors,
}
