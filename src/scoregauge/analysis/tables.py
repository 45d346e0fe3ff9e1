"""An evaluation as tidy tables."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from scoregauge.analysis.evaluation import Evaluation
from scoregauge.analysis.specification import compute_raw_cut
from scoregauge.analysis.testlet_comparison import iterate_testlet_comparisons
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.designs.fixed_form import PreparedFixedForm
from scoregauge.estimators.registry import SUM
from scoregauge.indices import classification, information
from scoregauge.indices.reliability import compute_alpha, compute_conditional_indices
from scoregauge.scales.scales import TableScale, ThetaScale

Row = dict[str, Any]
RELIABILITY_COLUMNS = [
    "parallel_forms",
    "squared_correlation",
    "sem",
    "rmse",
    "share_at_bounds",
    "numerical_error",
]
_LEADING_COLUMNS = {
    "reliability": RELIABILITY_COLUMNS,
    "classification": ["accuracy", "consistency", "kappa"],
    "classification_by_cut": ["cut"],
}
_FIXED_FORM_COLUMNS = {
    "conversion": ["score", "estimator", "theta", "se", "probability"],
    "distribution": ["score", "probability"],
}
"""Tables that have no rows where examinees take different items."""
_CONVERSION_TABLES = ("conversion", "path_conversion", "booklet_conversion")


def stack_blocks(blocks: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Stack blocks with equal columns, in which a scalar stands for a constant column."""
    parts = [dict(zip(b, np.broadcast_arrays(*b.values()), strict=True)) for b in blocks]
    names = parts[0] if parts else ()
    return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in names})


def _build_frame(rows: list[Row], leading_columns: list[str]) -> pd.DataFrame:
    columns = dict.fromkeys([*leading_columns, *(name for row in rows for name in row)])
    return pd.DataFrame(rows, columns=list(columns))


def _build_marginal_rows(
    evaluation: Evaluation, group: int, table_name: str, *, has_restricted_bounds: bool = False
) -> list[Row]:
    specification, rows = evaluation.specification, []
    for (score, table, cut_number), indices in evaluation.indices[group].items():
        if table != table_name or (score.restricted_bounds and not has_restricted_bounds):
            continue
        row: Row = {"estimator": score.name}
        offset = specification.get_code_offset(score)
        if cut_number:
            cut = specification.cuts[cut_number - 1]
            thresholds = specification.compute_thresholds(score)
            assert thresholds is not None
            row |= {"cut": cut_number, "given_on": cut.given_on, "given": cut.value}
            row |= {"theta": cut.theta, "threshold": thresholds[cut_number - 1] + offset}
        row |= indices
        if cut_number and score.estimator is SUM:
            min_raw_score = specification.lowest_code * len(specification.test)
            raw_cut = compute_raw_cut(cut, specification.compute_direction(score))
            row |= {"true_score": cut.score + min_raw_score, "raw_cut": raw_cut + min_raw_score}
        if table == "reliability":
            row["mean"] += offset
            low, high = (x if np.isfinite(x) else np.nan for x in specification.get_bounds(score))
            row |= {"lower_bound": low, "upper_bound": high}
            row["numerical_error"] = evaluation.errors.get(score, np.nan)
        rows.append(row)
    return rows


def build_marginal_tables(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    tables = {}
    for name, leading in _LEADING_COLUMNS.items():
        rows = _build_marginal_rows(evaluation, 0, name)
        tables[name] = _build_frame(rows, ["estimator", *leading])
        rows = [
            {"subgroup": label, **row}
            for group, label in enumerate(evaluation.specification.subgroups, start=1)
            for row in _build_marginal_rows(evaluation, group, name)
        ]
        if rows:
            tables[f"subgroup_{name}"] = _build_frame(rows, ["subgroup", "estimator", *leading])
    bounded_names = {score.name for score in evaluation.scores if score.restricted_bounds}
    rows = _build_marginal_rows(evaluation, 0, "reliability", has_restricted_bounds=True)
    rows = [row for row in rows if row["estimator"] in bounded_names]
    columns = ["estimator", "lower_bound", "upper_bound", *RELIABILITY_COLUMNS]
    tables["bounds"] = pd.DataFrame(sorted(rows, key=lambda row: row["estimator"]), columns=columns)
    return tables


def build_conditional_tables(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    specification = evaluation.specification
    theta, reported = specification.reported_theta, specification.reported_columns
    is_passed = specification.true_classification
    population = specification.classification_quadratures[0]
    classify = classification.compute_conditional_classification
    conditional, overall, by_cut, confusion = [], [], [], []
    for score, moments in evaluation.moments.items():
        if score.restricted_bounds:
            continue
        keys = {"estimator": score.name, "theta": theta}
        target = specification.get_target(score)[reported]
        indices = compute_conditional_indices(moments[reported], target)
        indices["mean"] = indices["mean"] + specification.get_code_offset(score)
        conditional.append(keys | indices)
        if not len(moments.passes):
            continue
        overall.append(keys | classify(moments.passes[:, reported], is_passed[:, reported]))
        for k, pass_rates in enumerate(moments.passes[:, reported]):
            indices = classify(pass_rates[None], is_passed[[k], reported])
            by_cut.append(keys | {"cut": k + 1, "pass_rate": pass_rates} | indices)
        cross_tables = classification.compute_confusion_tables(
            moments.passes[:, population.columns],
            is_passed[:, population.columns],
            population.weights,
        )
        for kind, shares in cross_tables.items():
            rows, columns = np.indices(shares.shape).reshape(2, -1)
            cells = {"row_level": rows, "column_level": columns, "share": shares.ravel()}
            confusion.append({"estimator": score.name, "table": kind} | cells)
    return {
        "conditional": stack_blocks(conditional),
        "conditional_classification": stack_blocks(overall),
        "conditional_by_cut": stack_blocks(by_cut),
        "confusion": stack_blocks(confusion),
    }


def build_design_tables(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    """Return the design's own tables, with the reported scale beside each conversion."""
    scale = evaluation.specification.scale
    tables = {name: pd.DataFrame(columns=columns) for name, columns in _FIXED_FORM_COLUMNS.items()}
    tables |= evaluation.specification.prepared_design.build_result_tables(
        evaluation.design_results
    )
    if isinstance(scale, ThetaScale):
        for name in set(_CONVERSION_TABLES) & set(tables):
            tables[name]["scale"] = scale(tables[name]["theta"].to_numpy(dtype=float))
    elif isinstance(scale, TableScale):
        for name in _FIXED_FORM_COLUMNS:
            tables[name]["scale"] = scale.values[tables[name]["score"]]
    for name in _FIXED_FORM_COLUMNS:
        tables[name]["score"] += evaluation.specification.lowest_code * len(
            evaluation.specification.test
        )
    return tables


def build_information_tables(
    evaluation: Evaluation, codes: IntArray | None, case_weights: FloatArray | None
) -> dict[str, pd.DataFrame]:
    """Return the information curves, and the comparison with what other methods would report."""
    specification, results = evaluation.specification, evaluation.design_results
    design, theta = specification.prepared_design, specification.reported_theta
    test_information = design.compute_information(results)
    if isinstance(design, PreparedFixedForm):
        curves = information.compute_information_curves(
            design.independent_tests[1], theta, specification.population.sd**2
        )
        curves["true_score"] += specification.lowest_code * len(specification.test)
    else:
        curves = information.build_information_columns(test_information[results.reported])

    nodes, weights = results.theta[results.nodes], results.weights
    node_information = test_information[results.nodes]
    reliability = information.compute_information_reliability(node_information, nodes, weights)
    rows = [("information approximation", "marginal_reliability", reliability)]
    cuts = np.array([cut.theta for cut in specification.cuts])
    if len(cuts) and not np.isnan(cuts).any():
        columns, weights = results.classification_nodes, results.classification_weights
        passes = information.compute_rudner_pass_probabilities(
            test_information[columns], results.theta[columns], cuts
        )
        is_passed = results.true_classification[:, columns]
        indices = classification.compute_marginal_classification(passes, is_passed, weights)
        rows += [("Rudner's approximation", name, value) for name, value in indices.items()]
    if codes is not None and isinstance(design, PreparedFixedForm):
        alpha, examinee_count = compute_alpha(codes, case_weights)
        rows.append((f"coefficient alpha ({examinee_count:,} complete rows)", "alpha", alpha))
    if specification.true_test.specific_slopes.any():
        rows += iterate_testlet_comparisons(evaluation)
    return {
        "information": stack_blocks([{"theta": theta} | curves]),
        "comparison": pd.DataFrame(rows, columns=["method", "index", "value"]),
    }
