"""`StudyAnalysis`, and the rows that it returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from scoregauge.core.errors import InputError
from scoregauge.study.replication import Replication
from scoregauge.study.settings import ConditionSettings

CALIBRATION_FACTORS = frozenset(
    {"calibration_size", "calibration_model", "item_priors", "information"}
)
SECONDS_PER_RESPONSE = 2e-7


class Row(NamedTuple):
    """One result. `at` is a theta, score or item number, and `error` the error of `value`."""

    estimator: str
    index: str  # type: ignore[assignment]
    value: float
    at: float = math.nan
    error: float = math.nan


class ReplicationError(Exception):
    """A replication failed in a way that is counted, and that does not stop the study."""


class StudyAnalysis(ABC):
    """One kind of analysis.

    Attributes
    ----------
    name : str
        The value of a config's `analysis`.
    options : set of str
        The `ConditionSettings` that it reads, besides those that draw items and examinees. A config
        that sets another is refused.
    main_indices : tuple of str, or None
        The indices that the report summarizes. None means all.
    """

    name: str
    options: frozenset[str]
    main_indices: tuple[str, ...] | None

    @abstractmethod
    def run(self, replication: Replication) -> Iterable[Row]:
        """Return the replication's results, or raise `ReplicationError`."""

    @abstractmethod
    def estimate_seconds(self, settings: ConditionSettings, item_count: int) -> float | None:
        """Return the rough cost of a replication, which sizes batches, or None if it is unknown."""

    def validate_condition(self, replication: Replication) -> None:
        """Raise InputError if the replication's condition cannot run. It must be quick."""
        if any(change.is_theta_error for change in replication.settings.true_changes):
            raise InputError("an error in theta goes with an accuracy analysis only.")
        replication.test.validate_parameters()

    def simulate(self, replication: Replication) -> Iterable[Row]:
        """Return estimates of some of `run`'s results from simulated examinees, as a check."""
        return ()


def iterate_table_rows(
    table: pd.DataFrame, indices: Iterable[str], at: str | None = None, estimator: str = ""
) -> Iterator[Row]:
    """Yield one row for each cell of the columns `indices`. `at` names the conditioning column."""
    estimators = table["estimator"].tolist() if "estimator" in table else [estimator] * len(table)
    positions = table[at].tolist() if at else [math.nan] * len(table)
    for index in indices if len(table) else ():
        for name, value, position in zip(estimators, table[index].tolist(), positions, strict=True):
            yield Row(name, index, value, position)
