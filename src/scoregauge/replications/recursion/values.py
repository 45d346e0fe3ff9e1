"""The `recursion` study's results, arranged as the paper's cells and curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from scoregauge.replications.recursion import published_values as published
from scoregauge.replications.selection import (
    get_curves,
    get_summary_value,
    get_values,
    has_conditions,
    select_rows,
    uses_stand_ins,
    validate_unique,
)
from scoregauge.study.results import StudyResults

MODELS = published.FIRST_DATASET | published.SECOND_DATASET
_RELIABILITY_INDICES = ["parallel_forms", "squared_correlation"]
_MISSING_CELL = dict.fromkeys(["mean", "min", "max", "sd", "mc_se"], np.nan)


def _get_reliability_index(estimator: str) -> str:
    """Return the definition of reliability that the paper uses for `estimator`."""
    return "squared_correlation" if estimator in ("eap", "sum_eap") else "parallel_forms"


def build_moment_cells(results: StudyResults) -> pd.DataFrame:
    """Return one row for each cell of Table 2."""
    rows = []
    for items, printed_row in published.TABLE_2.items():
        is_first = items in published.FIRST_DATASET
        levels = {"items": items, "manipulation": "none", "test_length": None if is_first else 100}
        rows += [
            {
                "dataset": "first" if is_first else "second",
                "model": MODELS[items],
                "statistic": statistic,
                "published": float(printed),
                "ours": get_summary_value(results, "mean", index=statistic, **levels),
                "stand_in": uses_stand_ins(results, items=items),
            }
            for statistic, printed in zip(published.TABLE_2_COLUMNS, printed_row, strict=True)
        ]
    return pd.DataFrame(rows)


def build_table3_cells(results: StudyResults) -> pd.DataFrame:
    """Return one row for each cell of Table 3, under both readings of the error in theta."""
    columns = ["model", "manipulation", "estimator", "published", "replicated"]
    rows = _list_cells(results, "table3", "manipulation", published.TABLE_3)
    return pd.DataFrame(rows, columns=[*columns, "actual", "simulated", "simulated_se"])


def build_table4_cells(results: StudyResults) -> pd.DataFrame:
    """Return one row for each cell of Table 4, with means over the draws of items."""
    columns = ["model", "test_length", "estimator", "published", "replicated", "lowest", "highest"]
    columns += ["sd", "actual", "simulated", "simulated_se", "stand_in"]
    rows = _list_cells(results, "table4", "test_length", published.TABLE_4)
    return pd.DataFrame(rows, columns=columns)


def _list_cells(
    results: StudyResults, design: str, factor: str, printed_rows: dict[Any, Any]
) -> Iterator[dict[str, Any]]:
    conditions = select_rows(results.conditions, design=design, items=list(MODELS))
    validate_unique(conditions.duplicated(["items", factor]).any(), f"each `items` and `{factor}`")
    summary = results.summary[results.summary["index"].isin(_RELIABILITY_INDICES)]
    for items, level, stand_in in conditions[["items", factor, "stand_in"]].itertuples(index=False):
        printed_level = published.PER_EXAMINEE_ERROR if level in published.ABILITY_ERRORS else level
        printed_row = printed_rows.get((MODELS[items], printed_level), [np.nan] * 6)
        levels = {"design": design, "items": items, factor: level}
        cells = select_rows(summary, method=["recursion", "simulation"], **levels)
        records = cells.set_index(["method", "estimator", "index"]).to_dict("index")
        for estimator, printed in zip(published.ESTIMATORS, printed_row, strict=True):
            replicated, actual, simulated = (
                records.get((method, name, _get_reliability_index(estimator)), _MISSING_CELL)
                for method, name in (
                    ("recursion", published.PAPER_ESTIMATORS.get(estimator, estimator)),
                    ("recursion", estimator),
                    ("simulation", estimator),
                )
            )
            yield {
                "model": MODELS[items],
                factor: level,
                "estimator": estimator,
                "published": printed,
                "replicated": replicated["mean"],
                "lowest": replicated["min"],
                "highest": replicated["max"],
                "sd": replicated["sd"],
                "actual": actual["mean"],
                "simulated": simulated["mean"],
                "simulated_se": simulated["mc_se"],
                "stand_in": stand_in,
            }


def pivot_cells(cells: pd.DataFrame, column: str, rows: pd.MultiIndex) -> pd.DataFrame:
    """Return `column` with the given `rows` and one column for each estimator."""
    wide = cells.pivot(index=list(rows.names), columns="estimator", values=column)
    return wide.reindex(index=rows, columns=published.ESTIMATORS).astype(float)


def get_table4_draws(results: StudyResults, method: str = "recursion") -> pd.DataFrame:
    """Return Table 4 for each draw: a row a draw, and columns by model, length and estimator.

    The recursion's values are by the paper's method.
    """
    names = published.PAPER_ESTIMATORS if method == "recursion" else {}
    values = get_values(
        results,
        ["replication", "items", "test_length", "estimator", "index"],
        method=method,
        design="table4",
        index=_RELIABILITY_INDICES,
    )
    keys = {
        (model, test_length, estimator): (
            items,
            test_length,
            names.get(estimator, estimator),
            _get_reliability_index(estimator),
        )
        for items, model in published.SECOND_DATASET.items()
        for test_length in published.TEST_LENGTHS
        for estimator in published.ESTIMATORS
    }
    draws = values.unstack("replication").reindex(list(keys.values())).T
    columns = pd.MultiIndex.from_tuples(keys, names=["model", "test_length", "estimator"])
    return draws.set_axis(columns, axis=1)


def get_model_curves(
    results: StudyResults, index: str, estimator: str = ""
) -> dict[str, pd.DataFrame]:
    """Return each model's curves by the paper's method, with a row for each 25-item draw."""
    return {
        model: get_curves(
            results,
            ["replication"],
            design="curves" if has_conditions(results, design="curves") else "table4",
            items=items,
            test_length=25,
            index=index,
            estimator=published.PAPER_ESTIMATORS.get(estimator, estimator),
        )
        for items, model in published.SECOND_DATASET.items()
    }
