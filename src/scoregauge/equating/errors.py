"""Matching cut scores and the three equating errors of Glas's chapter 11."""

import numpy as np
import pandas as pd

from scoregauge.core.types import FloatArray
from scoregauge.equating.sides import EquatingGroup
from scoregauge.estimators.base import Estimate
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.registry import SUM_MAP
from scoregauge.model.population import Population
from scoregauge.model.test import Test
from scoregauge.score_tables.summed import SummedScoreTable


def compute_mean_difficulty(test: Test) -> float:
    """Return the mean over items, in which an item with several steps counts as their mean."""
    return float(np.nanmean(test.difficulties, axis=1).mean())


def compute_summed_score_modes(test: Test, population: Population) -> Estimate:
    return SUM_MAP.estimate(
        SummedScoreTable(test), ScoringContext.from_population(test, population)
    )


def _compute_difficulty_jacobian(group: EquatingGroup) -> FloatArray:
    items = group.form.items
    by_item = items.get_difficulty_changes(group.form.jacobian).sum(axis=1)
    return (by_item / items.step_counts[:, None]).mean(axis=0)


def _get_population_jacobian(group: EquatingGroup) -> FloatArray:
    if group.population_jacobian is None:
        return np.zeros((2, group.form.jacobian.shape[2]))
    return group.population_jacobian


def _compute_mode_jacobian(group: EquatingGroup, score: int, mode: float, sd: float) -> FloatArray:
    """A mode moves by its variance times the change of the log posterior's slope there."""
    signs = np.array([-1, 1])
    nodes = mode + 1e-3 * sd * signs
    probabilities = SummedScoreTable(group.form.test).compute_probabilities(nodes)[score]
    log_slope_weights = signs / probabilities / np.ptp(nodes)
    item_term = group.form.compute_score_jacobian(nodes, log_slope_weights)[score]
    variance = group.population.sd**2
    prior_gradient = np.array([1, (mode - group.population.mean) / variance]) / variance
    return sd**2 * (item_term + prior_gradient @ _get_population_jacobian(group))


def build_error_tables(
    source: EquatingGroup, target: EquatingGroup, cut: float
) -> dict[str, pd.DataFrame]:
    """Return `errors`, and `cuts`: each form's summed score whose MAP lies nearest to `cut`."""
    groups, rows, mode_jacobians = (source, target), [], []
    for form_name, group in zip(("source", "target"), groups, strict=True):
        modes = compute_summed_score_modes(group.form.test, group.population)
        score = int(np.abs(modes.value - cut).argmin())
        mode, sd = modes.value[score], modes.se[score]
        rows.append((form_name, group.label, cut, score, mode, sd))
        mode_jacobians.append(_compute_mode_jacobian(group, score, mode, sd))
    cuts = pd.DataFrame(rows, columns=["form", "group", "cut", "score", "theta", "sd"])

    (source_mode, source_sd), (target_mode, target_sd) = (row[-2:] for row in rows)
    mode_difference = source_mode - target_mode
    linking_se = np.linalg.norm(mode_jacobians[0] - mode_jacobians[1])
    difficulty_jacobian = _compute_difficulty_jacobian(source) - _compute_difficulty_jacobian(
        target
    )
    population_jacobian = _get_population_jacobian(source) - _get_population_jacobian(target)
    standard_errors = np.array(
        [
            np.linalg.norm(difficulty_jacobian),
            np.linalg.norm(population_jacobian[0]),
            np.linalg.norm([linking_se, source_sd, target_sd]),
            linking_se,
        ]
    )
    pooled_variance = np.average(
        [group.population.sd**2 for group in groups],
        weights=[group.examinee_count for group in groups],
    )
    errors = pd.DataFrame(
        {
            "index": ["mean_difficulty", "group_means", "cut_scores", "cut_scores_linking"],
            "equation": ["11.12", "11.14", "11.16", "11.16"],
            "difference": [
                compute_mean_difficulty(source.form.items)
                - compute_mean_difficulty(target.form.items),
                source.population.mean - target.population.mean,
                mode_difference,
                mode_difference,
            ],
            "se": standard_errors,
            "equating_error": standard_errors / np.sqrt(pooled_variance),
        }
    )
    return {"errors": errors, "cuts": cuts}
