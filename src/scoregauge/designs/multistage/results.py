"""A multistage test's conversion tables, and the cost of misrouting."""

from __future__ import annotations

import numpy as np
import pandas as pd

from scoregauge.core.types import FloatArray
from scoregauge.designs.base import DesignResults
from scoregauge.designs.multistage.modules import Modules
from scoregauge.designs.multistage.routing import ModulePath
from scoregauge.estimators.conversion import build_conversion_table, select_conversion_estimators
from scoregauge.indices.reliability import divide_or_nan


def build_path_conversions(
    modules: Modules, paths: dict[str, ModulePath], results: DesignResults
) -> pd.DataFrame:
    """Return theta by summed score on each path, for the estimators that need only the sum."""
    estimators = select_conversion_estimators(results.estimators)
    tables = {}
    for label, path in paths.items():
        table = modules.get_summed_table(path)
        context = modules.build_scoring_context(path)
        tables[label] = build_conversion_table(context, table, estimators, 0.0 * table.scores)
    conversions = pd.concat(tables, names=["path"]).reset_index(level=0)
    return conversions.drop(columns="probability").reset_index(drop=True)


def build_misrouting_tables(
    paths: dict[str, ModulePath], information: FloatArray, results: DesignResults
) -> dict[str, pd.DataFrame]:
    """Compare the paths taken with the most informative one of their panel, at each theta.

    `information` and `results.statistics`, the probabilities, have a row for each of `paths`.
    """
    labels, probabilities = np.array(list(paths)), results.statistics
    panels = np.array([path[0] for path in paths.values()])
    is_same_panel = panels[:, None] == panels
    best_information = np.array([information[rows].max(axis=0) for rows in is_same_panel])
    is_best = information >= best_information * (1 - 1e-9)
    misrouting = (probabilities * ~is_best).sum(axis=0)
    relative_information = (probabilities * information / (best_information + 1e-300)).sum(axis=0)

    def compute_rmse(squared_errors: FloatArray, weights: FloatArray) -> float:
        total = float(results.compute_population_mean((squared_errors * weights).sum(axis=0)))
        return float(
            np.sqrt(
                divide_or_nan(total, float(results.compute_population_mean(weights.sum(axis=0))))
            )
        )

    rows = []
    for name, by_path in results.part_moments.items():
        squared_errors = np.zeros(probabilities.shape)
        for row, label in enumerate(labels):
            if moments := by_path.get(label):
                squared_errors[row] = moments.variance + (moments.mean - results.targets[name]) ** 2
        rows.append(
            {
                "estimator": name,
                "probability": results.compute_population_mean(misrouting),
                "relative_information": results.compute_population_mean(relative_information),
                "rmse_best_path": compute_rmse(squared_errors, probabilities * is_best),
                "rmse_misrouted": compute_rmse(squared_errors, probabilities * ~is_best),
            }
        )
    conditional = {
        "theta": results.theta[results.reported],
        "best_path": [", ".join(labels[column]) for column in is_best.T[results.reported]],
        "probability": misrouting[results.reported],
        "relative_information": relative_information[results.reported],
    }
    return {"misrouting": pd.DataFrame(rows), "conditional_misrouting": pd.DataFrame(conditional)}
