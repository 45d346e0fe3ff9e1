"""The tables of a composite."""

from typing import Any

import numpy as np
import pandas as pd

from scoregauge.analysis.composite.classification import Decision, PartRule, compute_decisions
from scoregauge.analysis.composite.reliability import (
    build_conditional_table,
    build_difference_table,
    compute_reliability_indices,
    compute_subtest_moments,
)
from scoregauge.analysis.composite.score import CompositeScore, SubtestMoments
from scoregauge.core.errors import format_list
from scoregauge.core.types import FloatArray
from scoregauge.indices.classification import compute_cut_indices, compute_table_indices
from scoregauge.indices.subscores import build_prmse_table


def build_composite_tables(
    composite: CompositeScore,
    cuts: FloatArray,
    part_rule: PartRule | None,
    tolerance: float,
    subtest_errors: FloatArray,
) -> dict[str, pd.DataFrame]:
    """`subtest_errors` are the numerical errors of the subtests' own reliabilities."""
    names = [subtest.name for subtest in composite.subtests]
    estimator = "+".join(dict.fromkeys(subtest.estimator for subtest in composite.subtests))
    moments = compute_subtest_moments(composite)

    reliability = compute_reliability_indices(composite)
    variances = composite.weights**2 * moments.observed_covariance.diagonal()
    inherited_error = subtest_errors @ variances / max(reliability["total_variance"], 1e-300)
    reliability["numerical_error"] += float(inherited_error)
    tables = {"reliability": pd.DataFrame([reliability])}
    tables |= _build_classification_tables(composite, cuts, part_rule, tolerance)
    tables["conditional"] = build_conditional_table(composite)
    for table in tables.values():
        table.insert(0, "estimator", estimator)

    correlations = pd.DataFrame(composite.correlations, columns=names)
    correlations.insert(0, "subtest", names, allow_duplicates=True)
    return tables | {
        "subtests": _build_subtest_table(composite, moments),
        "correlations": correlations,
        "differences": build_difference_table(names, moments),
        "subscores": build_prmse_table(
            names, moments.true_covariance, moments.observed_covariance, composite.weights
        ),
    }


def _build_subtest_table(composite: CompositeScore, moments: SubtestMoments) -> pd.DataFrame:
    variances = moments.observed_covariance.diagonal()
    contributions = composite.weights * (moments.observed_covariance @ composite.weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        return pd.DataFrame(
            {
                "subtest": [subtest.name for subtest in composite.subtests],
                "score": [subtest.estimator for subtest in composite.subtests],
                "weight": composite.weights,
                "effective_weight": contributions / contributions.sum(),
                "mean": moments.means,
                "sd": np.sqrt(variances),
                "sem": np.sqrt(moments.error_variances),
                "parallel_forms": 1 - moments.error_variances / variances,
            }
        )


def _build_classification_tables(
    composite: CompositeScore, cuts: FloatArray, part_rule: PartRule | None, tolerance: float
) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[dict[str, Any]]] = {
        name: [] for name in ("classification", "classification_by_cut", "confusion", "conjunctive")
    }
    if len(cuts) or part_rule:
        decisions = compute_decisions(composite, cuts, part_rule, tolerance)
        if decisions.total:
            rows |= _describe_total(decisions.total, cuts)
        if part_rule:
            parts = _describe_part_rule(composite, part_rule)
            rules = [parts, *(f"{parts}, and a total of {cut:g}" for cut in cuts)]
            rows["conjunctive"] = [
                {"rule": rule}
                | compute_cut_indices(decision.tables, 1)
                | {"numerical_error": decision.numerical_error}
                for rule, decision in zip(rules, decisions.conjunctive, strict=True)
            ]
    return {name: pd.DataFrame(table_rows) for name, table_rows in rows.items()}


def _describe_total(decision: Decision, cuts: FloatArray) -> dict[str, list[dict[str, Any]]]:
    tables = decision.tables
    return {
        "classification": [
            compute_table_indices(*tables) | {"numerical_error": decision.numerical_error}
        ],
        "classification_by_cut": [
            {"cut": number, "threshold": cut} | compute_cut_indices(tables, number)
            for number, cut in enumerate(cuts, start=1)
        ],
        "confusion": [
            {"table": kind, "row_level": row, "column_level": column, "share": share}
            for kind, table in zip(("accuracy", "consistency"), tables, strict=True)
            for (row, column), share in np.ndenumerate(table)
        ],
    }


def _describe_part_rule(composite: CompositeScore, rule: PartRule) -> str:
    parts = (f"{composite.subtests[index].name} ≥ {cut:g}" for index, cut in rule.cuts.items())
    quantifier = "all" if rule.min_passed == len(rule.cuts) else f"at least {rule.min_passed}"
    return f"{quantifier} of {format_list(parts)}"
