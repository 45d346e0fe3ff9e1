"""Whether subscores add value over the total: Haberman's (2008) PRMSE."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.indices.reliability import compute_alpha, divide_or_nan


def build_prmse_table(
    names: Sequence[str],
    true_covariance: FloatArray,
    observed_covariance: FloatArray,
    weights: FloatArray,
) -> pd.DataFrame:
    """Return each true subscore's squared correlation with its best linear predictors.

    The predictors are the subscore, the total `weights @ subscores`, and both.
    """
    rows = []
    for name, unit_vector in zip(names, np.eye(len(names)), strict=True):
        predictors = np.array([unit_vector, weights])
        covariances = predictors @ true_covariance @ unit_vector
        predictor_covariance = predictors @ observed_covariance @ predictors.T
        sds = np.sqrt(np.maximum(predictor_covariance.diagonal(), 1e-300))
        standardized = covariances / sds
        correlations = predictor_covariance / np.outer(sds, sds)
        explained_by_both = standardized @ np.linalg.pinv(correlations, 1e-12) @ standardized
        prmse = [
            divide_or_nan(float(explained), covariances[0])
            for explained in (*standardized**2, explained_by_both)
        ]
        rows.append((name, *prmse, prmse[0] > prmse[1] + 1e-9))
    columns = ["subtest", "prmse_subscore", "prmse_total", "prmse_augmented", "adds_value"]
    return pd.DataFrame(rows, columns=columns)


def build_observed_prmse_table(
    item_scores: dict[str, IntArray], weights: FloatArray
) -> pd.DataFrame:
    """Return the PRMSEs of summed subscores, with coefficient alpha as each one's reliability.

    `item_scores` has an examinee-by-item array for each subtest. Negative entries are missing, and
    only examinees without any are used.
    """
    is_complete = np.all([(scores >= 0).all(axis=1) for scores in item_scores.values()], axis=0)
    if is_complete.sum() < 3:
        raise InputError(
            "The PRMSE of observed subscores needs 3 or more examinees who answered every item; "
            f"`responses` has {is_complete.sum()}."
        )
    complete_scores = [scores[is_complete] for scores in item_scores.values()]
    observed_covariance = np.cov([scores.sum(axis=1) for scores in complete_scores])
    alphas = np.array([compute_alpha(scores)[0] for scores in complete_scores])
    true_covariance = observed_covariance.copy()
    np.fill_diagonal(true_covariance, np.nan_to_num(alphas) * observed_covariance.diagonal())
    table = build_prmse_table(list(item_scores), true_covariance, observed_covariance, weights)
    return table.assign(examinees=is_complete.sum())
