"""Classification accuracy and consistency (Lee, 2010).

`passes` holds P(score reaches the cut | theta), and `truth` whether theta itself does, with a
row for each cut from the lowest up.
"""

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.indices.reliability import divide_or_nan


def _compute_level_probabilities(passes: FloatArray | BoolArray) -> FloatArray:
    """P(level | theta), where level k means that exactly k cuts were reached."""
    ones = np.ones((1, passes.shape[1]))
    return np.maximum(-np.diff(np.vstack([ones, passes, 0 * ones]), axis=0), 0)


def _build_true_level_indicators(truth: BoolArray) -> FloatArray:
    return 1.0 * (truth.sum(axis=0) == np.arange(len(truth) + 1)[:, None])


def compute_conditional_classification(
    passes: FloatArray, truth: BoolArray
) -> dict[str, FloatArray]:
    observed = _compute_level_probabilities(passes)
    excess = np.arange(len(observed))[:, None] - truth.sum(axis=0)
    return {
        "accuracy": (observed * (excess == 0)).sum(axis=0),
        "consistency": (observed**2).sum(axis=0),
        "false_positive": (observed * (excess > 0)).sum(axis=0),
        "false_negative": (observed * (excess < 0)).sum(axis=0),
    }


def compute_marginal_classification(
    passes: FloatArray, truth: BoolArray, weights: FloatArray
) -> dict[str, float]:
    """Return the indices, among which accuracy and the two false rates sum to 1."""
    conditional = compute_conditional_classification(passes, truth)
    indices = {name: float(values @ weights) for name, values in conditional.items()}
    chance = ((_compute_level_probabilities(passes) @ weights) ** 2).sum()
    kappa = (
        divide_or_nan(indices["consistency"] - chance, 1 - chance) if chance < 1 - 1e-9 else np.nan
    )
    return {"accuracy": indices["accuracy"], "consistency": np.nan, "kappa": kappa, **indices}


def compute_confusion_tables(
    passes: FloatArray, truth: BoolArray, weights: FloatArray
) -> dict[str, FloatArray]:
    """Return proportions by true and observed level, and by the levels of two administrations."""
    observed = _compute_level_probabilities(passes)
    return {
        "accuracy": (_build_true_level_indicators(truth) * weights) @ observed.T,
        "consistency": (observed * weights) @ observed.T,
    }


def compute_paired_confusion_tables(
    first: FloatArray | BoolArray, second: FloatArray | BoolArray, truth: BoolArray
) -> FloatArray:
    """Return the accuracy and consistency tables, stacked, from equally weighted points.

    `first` and `second` are independent unbiased estimates of the pass probabilities.
    """
    first_levels, second_levels = (
        _compute_level_probabilities(first),
        _compute_level_probabilities(second),
    )
    accuracy = _build_true_level_indicators(truth) @ (first_levels + second_levels).T
    consistency = first_levels @ second_levels.T
    return np.array([accuracy, consistency + consistency.T]) / (2 * truth.shape[1])


def compute_table_indices(accuracy: FloatArray, consistency: FloatArray) -> dict[str, float]:
    """Return the marginal indices from the confusion tables."""
    agreement, chance = np.trace(consistency), (consistency.sum(axis=0) ** 2).sum()
    return {
        "accuracy": np.trace(accuracy),
        "consistency": agreement,
        "kappa": (agreement - chance) / (1 - chance) if chance < 1 - 1e-9 else np.nan,
        "false_positive": np.triu(accuracy, 1).sum(),
        "false_negative": np.tril(accuracy, -1).sum(),
    }


def compute_cut_indices(tables: FloatArray, cut_number: int) -> dict[str, float]:
    """Return the indices and pass rates at one cut (from 1), from stacked confusion tables."""
    starts = [0, cut_number]
    accuracy, consistency = np.add.reduceat(np.add.reduceat(tables, starts, 1), starts, 2)
    rates = {"pass_rate": accuracy[:, 1].sum(), "true_pass_rate": accuracy[1].sum()}
    return compute_table_indices(accuracy, consistency) | rates
