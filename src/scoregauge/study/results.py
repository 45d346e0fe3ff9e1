"""A study's rows as one tidy table, its summary, and the Monte Carlo check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

CELL_COLUMNS = ["method", "estimator", "index", "at"]
FAILURE_INDEX = "failure"
FALSE_ALARM_RATE = 1e-5
"""For a whole study, if errors were normal. Correlations of bounded scores have longer tails."""


def _build_label_column(labels: list[Any]) -> pd.Series:
    """Return `labels` with one type: boolean, integer, real or text."""
    kinds = {type(label) for label in labels if label is not None}
    for allowed_kinds, dtype in ({int}, "Int64"), ({bool}, "boolean"), ({int, float}, "float64"):
        if kinds <= allowed_kinds:
            return pd.Series(labels, dtype=dtype)
    return pd.Series([None if label is None else str(label) for label in labels], dtype="str")


@dataclass(frozen=True)
class StudyResults:
    """`description` is the content of study.json.

    `rows` has each replication's results, with the `number` of its row in `conditions`.
    """

    description: dict[str, Any]
    rows: pd.DataFrame

    @classmethod
    def from_tables(cls, description: dict[str, Any], tables: Sequence[pa.Table]) -> StudyResults:
        """Collect the batches' `tables` in the config's order, however they were batched."""
        rows = pa.concat_tables(tables).to_pandas()
        for name in "method", "estimator", "index", "failure":
            rows[name] = rows[name].cat.reorder_categories(sorted(rows[name].cat.categories))
        conditions = pd.DataFrame(description["conditions"], columns=["cache_key", "replications"])
        keys = rows.pop("cache_key").cat
        conditions["code"] = keys.categories.get_indexer(conditions.pop("cache_key"))
        matches = pd.DataFrame({"code": keys.codes}).reset_index(names="row")
        matches = matches.merge(conditions.reset_index(names="number"))
        # A reused batch may have more replications than the config now asks for.
        matches["replication"] = rows["replication"].to_numpy()[matches["row"]]
        matches = matches[matches["replication"] <= matches["replications"]]
        methods = rows["method"].cat.codes.to_numpy()[matches["row"]]
        order = np.lexsort([matches["row"], methods, matches["replication"], matches["number"]])
        matches = matches.iloc[order]
        rows = rows.take(matches["row"]).reset_index(drop=True)
        return cls(description, rows.assign(number=matches["number"].to_numpy(dtype=np.int32)))

    @property
    def config(self) -> dict[str, Any]:
        """The config as it was written."""
        return self.description["settings"]

    @cached_property
    def conditions(self) -> pd.DataFrame:
        """Each condition's key, labels, and number of replications that were run."""
        conditions = self.description["conditions"]
        labels = {
            name: _build_label_column([condition["labels"][name] for condition in conditions])
            for name in conditions[0]["labels"]
        }
        table = pd.DataFrame({"condition": [c["key"] for c in conditions], **labels})
        counts = self.rows.groupby("number")["replication"].max()
        replications = counts.reindex(table.index, fill_value=0).astype(int)
        return table.astype({"stand_in": bool}).assign(replications=replications)

    @cached_property
    def factors(self) -> list[str]:
        """The factors that have more than one level."""
        labels = self.conditions.drop(columns=["condition", "replications", "stand_in"])
        return [name for name in labels if labels[name].nunique(dropna=False) > 1]

    @property
    def has_stand_ins(self) -> bool:
        return bool(self.conditions["stand_in"].any())

    def add_labels(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return `table` with the labels of each row's condition in place of its `number`."""
        labels = self.conditions.drop(columns="replications")
        labels = labels.astype(dict.fromkeys(labels.select_dtypes("str"), "category"))
        row_labels = labels.take(table["number"]).reset_index(drop=True)
        return pd.concat([row_labels, table.drop(columns="number").reset_index(drop=True)], axis=1)

    @cached_property
    def tidy(self) -> pd.DataFrame:
        return self.add_labels(self.rows)

    @cached_property
    def failures(self) -> pd.DataFrame:
        is_failure = self.rows["index"] == FAILURE_INDEX
        return self.add_labels(self.rows.loc[is_failure, ["number", "replication", "failure"]])

    @cached_property
    def cells(self) -> pd.DataFrame:
        """`summary`, with each condition's `number` in place of its labels."""
        is_failure = self.rows["index"] == FAILURE_INDEX
        groups = self.rows[~is_failure].groupby(
            ["number", *CELL_COLUMNS], observed=True, dropna=False, sort=False
        )
        table = groups["value"].agg(["mean", "std", "median", "min", "max", "count"])
        table = table.assign(error=groups["error"].mean()).reset_index()
        simulation_errors = table.pop("error").where(table["method"] == "simulation")
        table["mc_se"] = (table["std"] / np.sqrt(table["count"])).fillna(simulation_errors)
        # A condition whose every replication failed keeps a row.
        failed_rows = self.rows[is_failure]
        lost_rows = failed_rows[~failed_rows["number"].isin(table["number"])]
        if len(lost_rows):
            placeholders = lost_rows.drop_duplicates("number")[["number", *CELL_COLUMNS]]
            table = pd.concat([table, placeholders.assign(count=0)], ignore_index=True)
            table = table.sort_values("number", kind="stable")
        failure_counts = table["number"].map(failed_rows["number"].value_counts())
        table["failures"] = failure_counts.fillna(0).astype(int)
        return table.rename(columns={"std": "sd", "count": "replications"})

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Over replications. `mc_se` is the Monte Carlo standard error of `mean`.

        With one replication it is a simulation's own, and blank for the recursion.
        """
        return self.add_labels(self.cells)

    def compute_monte_carlo_check(self) -> pd.DataFrame:
        """Return simulated reliabilities beside the recursion's, with a Bonferroni limit on z."""
        columns = ["number", "replication", "estimator", "index", "value", "error"]
        simulated = self.rows.loc[self.rows["method"] == "simulation", columns]
        is_compared = (self.rows["method"] == "recursion") & self.rows["index"].isin(
            simulated["index"].unique()
        )
        actual = self.rows.loc[is_compared, columns]
        table = actual.rename(columns={"value": "actual", "error": "numerical_error"}).merge(
            simulated.rename(columns={"value": "simulated", "error": "simulated_se"})
        )
        errors = np.hypot(table["simulated_se"], table["numerical_error"].fillna(0))
        table["z"] = (table["simulated"] - table["actual"]) / errors
        table["limit"] = -NormalDist().inv_cdf(FALSE_ALARM_RATE / 2 / max(len(table), 1))
        # A constant score has no simulated correlation. That agrees only with a reliability of 0,
        # or with none.
        is_constant = table["simulated"].isna() & ~(table["actual"].abs() > 0.01)
        is_equal = np.isclose(table["simulated"], table["actual"], rtol=0, atol=1e-9)
        table["agrees"] = (table["z"].abs() <= table["limit"]) | is_constant | is_equal
        return self.add_labels(table)
