"""Summaries across conditions: means of matched conditions, and variance explained."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from scoregauge.study.analyses import select_analysis
from scoregauge.study.results import FAILURE_INDEX, StudyResults
from scoregauge.study.settings import ConditionSettings

OUTCOME_COLUMNS = ["estimator", "index"]
NOT_SET = "not set"
_MAX_FULL_INTERACTION_COUNT = 4  # with more factors, interactions of three or more are pooled


def format_levels(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype("string").fillna(NOT_SET)


def select_main_cells(results: StudyResults) -> pd.DataFrame:
    """Return the summary's cells of each analysis's main indices, with the factors' levels."""
    cells = results.cells
    cells = cells[(cells["method"] == "recursion") & cells["at"].isna()]
    cells = cells[cells["index"] != FAILURE_INDEX].astype(dict.fromkeys(OUTCOME_COLUMNS, str))
    main_indices = [
        select_analysis(ConditionSettings(**condition["settings"]), Path()).main_indices
        for condition in results.description["conditions"]
    ]
    is_main = [
        main_indices[number] is None or index in main_indices[number]
        for number, index in zip(cells["number"], cells["index"], strict=True)
    ]
    return cells.loc[is_main].join(results.conditions[results.factors], on="number")


def select_matched_cells(cells: pd.DataFrame, factor: str, others: list[str]) -> pd.DataFrame:
    """Return the cells in which levels of `factor` can be compared at equal levels of `others`.

    Of the sets of levels that some combination of `others` has, the largest is used. `cells` has
    one outcome. It is empty if no two levels share a combination.
    """
    levels = format_levels(cells[[factor, *others]])
    strata = levels.groupby(others).ngroup() if others else pd.Series(0, cells.index)
    # Two blocks can hold the same condition.
    is_first = ~levels.duplicated()
    level_sets = levels[factor][is_first].groupby(strata).agg(frozenset)
    counts = level_sets.value_counts(sort=False)
    best_set = max(counts.index, key=lambda level_set: (len(level_set), counts[level_set]))
    is_matched = strata.isin(level_sets.index[[each == best_set for each in level_sets]])
    return cells[is_matched & is_first & (len(best_set) > 1)]


def compare_levels(cells: pd.DataFrame, factor: str, factors: list[str]) -> pd.DataFrame:
    """Return each outcome's mean at each level of `factor`, over matched conditions."""
    others = [name for name in factors if name not in (factor, "design")]
    outcomes = cells.groupby(OUTCOME_COLUMNS, sort=False)
    matched = pd.concat([select_matched_cells(group, factor, others) for _, group in outcomes])
    matched = matched.sort_values("number", kind="stable")
    groups = matched.assign(level=format_levels(matched[[factor]])).groupby(
        ["level", *OUTCOME_COLUMNS], sort=False
    )
    # Conditions share random draws, so their errors are averaged, not pooled.
    aggregates = {
        "mean": ("mean", "mean"),
        "mc_se": ("mc_se", "mean"),
        "conditions": ("mean", "size"),
    }
    return groups.agg(**aggregates).reset_index()


def compute_variance_explained(results: StudyResults, cells: pd.DataFrame) -> pd.DataFrame:
    """Return eta² of each factor and interaction, within each fully crossed block."""
    blocks = np.array([condition["block"] for condition in results.description["conditions"]])
    rows = []
    for (block, *outcome), group in cells.groupby([blocks[cells["number"]], *OUTCOME_COLUMNS]):
        design = results.conditions["design"].iloc[group["number"].iloc[0]]
        levels = format_levels(group[results.factors])
        levels = levels.loc[:, levels.nunique() > 1]
        is_crossed = len(group) == levels.nunique().prod() and group["mean"].notna().all()
        if is_crossed and levels.shape[1]:
            terms = _decompose_variance(group, levels)
            rows += [(block + 1, design, *outcome, *term) for term in terms]
    return pd.DataFrame(rows, columns=["block", "design", *OUTCOME_COLUMNS, "term", "eta_squared"])


def _decompose_variance(cells: pd.DataFrame, levels: pd.DataFrame) -> Iterator[tuple[str, float]]:
    """Yield each term's proportion of the variance of replications, with conditions equal."""
    codes, labels = zip(*(pd.factorize(levels[name]) for name in levels), strict=True)
    means = np.empty([len(each) for each in labels])
    means[codes] = cells["mean"]
    counts = cells["replications"]
    within_variance = (cells["sd"].fillna(0) ** 2 * (counts - 1) / counts).mean()
    total_variance = means.var() + within_variance
    if not total_variance > 1e-24 * (1 + means.mean() ** 2):
        return
    axes, remaining_variance = range(means.ndim), means.var()
    max_order = means.ndim if means.ndim <= _MAX_FULL_INTERACTION_COUNT else 2
    for term in (term for order in range(max_order) for term in combinations(axes, order + 1)):
        effects = means.mean(axis=tuple(set(axes) - set(term)), keepdims=True)
        for axis in term:
            effects = effects - effects.mean(axis=axis, keepdims=True)
        remaining_variance -= (effects**2).mean()
        yield " × ".join(levels.columns[list(term)]), (effects**2).mean() / total_variance
    if max_order < means.ndim:
        yield "higher interactions", max(remaining_variance, 0) / total_variance
    yield "replications", within_variance / total_variance
