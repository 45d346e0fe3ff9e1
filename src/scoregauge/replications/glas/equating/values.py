"""The `equating` study's results, arranged as the chapter's tables."""

import pandas as pd

from scoregauge.replications.selection import get_values, has_conditions, select_rows
from scoregauge.study.results import StudyResults

ERROR_COLUMNS = {
    "mean_difficulty": "eq11_12",
    "group_means": "eq11_14",
    "cut_scores": "eq11_16",
    "cut_scores_linking": "linking",
}
"""The column of each equating error. The last is the part of eq. 11.16 due to the calibration."""
FACTORS = {
    "common_items": ["test_length", "anchor", "second_population", "cuts"],
    "common_examinees": ["test_length", "anchor", "linking_size"],
}
"""The factors of each kind of link. Its main conditions have a `design` of the same name."""
_FORMS = {"A": "first_form", "B": "second_form"}


def build_example_table(results: StudyResults) -> pd.DataFrame:
    """Return Table 11.1, with a row for each form and score."""
    forms = {}
    for name, estimator in _FORMS.items():
        columns = {
            index: get_values(
                results, ["at"], design="example", replication=1, estimator=estimator, index=index
            )
            for index in ("frequency", "theta", "theta_se")
        }
        table = pd.DataFrame(columns).rename_axis("score")
        table.insert(1, "cumulative", table["frequency"].cumsum() / table["frequency"].sum())
        forms[name] = table
    return pd.concat(forms, names=["test"]).reset_index().astype({"score": int, "frequency": int})


def build_error_table(results: StudyResults, link: str) -> pd.DataFrame:
    """Return each analytic error's mean, beside the SD of estimate minus truth."""
    conditions = select_rows(results.conditions, design=link).set_index("condition")
    table = conditions[FACTORS[link]].copy()

    def get_column(statistic: str, estimator: str, index: str) -> pd.Series:
        cells = select_rows(results.summary, design=link, estimator=estimator, index=index)
        return cells.astype({"condition": str}).set_index("condition")[statistic]

    for estimator, name in ERROR_COLUMNS.items():
        table[name] = get_column("mean", estimator, "equating_error")
        if estimator == "mean_difficulty":
            table[f"{name}_median"] = get_column("median", estimator, "equating_error")
        if estimator != "cut_scores":  # its measurement error is not simulated
            table[f"{name}_sd"] = get_column("sd", estimator, "deviation")
    success_counts = get_column("replications", "group_means", "deviation")
    table["failures"] = conditions["replications"].sub(success_counts, fill_value=0).astype(int)
    return table.reset_index(drop=True)


def get_median_errors(results: StudyResults, link: str) -> pd.DataFrame:
    """Return the median errors, with a row for each item pool and combination of factors.

    One slope estimate near 0 can dominate the mean of eq. 11.12.
    """
    designs = [link, f"{link}_pools"]
    index_names = ["items", *FACTORS[link]]
    if not has_conditions(results, design=designs):
        index = pd.MultiIndex.from_tuples([], names=index_names)
        return pd.DataFrame(index=index, columns=list(ERROR_COLUMNS.values()), dtype=float)
    cells = select_rows(results.summary, design=designs, index="equating_error")
    cells = cells.astype(dict.fromkeys(["estimator", *index_names], object))
    table = cells.pivot_table("median", index_names, "estimator", sort=False)
    return table.reindex(columns=list(ERROR_COLUMNS)).rename(columns=ERROR_COLUMNS)
