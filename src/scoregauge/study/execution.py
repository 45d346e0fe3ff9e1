"""Running a batch of replications, with their rows collected by column."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.study.analyses import select_analysis
from scoregauge.study.analyses.base import ReplicationError, Row
from scoregauge.study.item_sources import ItemSource
from scoregauge.study.replication import Condition, Replication, StudyContext
from scoregauge.study.results import FAILURE_INDEX

_MAX_FAILURE_LENGTH = 500
_TEXT_COLUMNS = ("cache_key", "method", "estimator", "index", "failure")


class Task(NamedTuple):
    """The replications `first` to `last` of the conditions `cache_keys`, which share data."""

    cache_keys: list[str]
    first: int
    last: int


class ReplicationStopped(Exception):
    """An error that is not a counted failure, with the replication in which it arose."""

    def __init__(self, replication: Replication) -> None:
        super().__init__(f"condition {replication.condition.key}, replication {replication.number}")
        self.replication = replication


class RowCollector:
    """Holds rows in 40 bytes each: their text is stored once for each distinct combination."""

    def __init__(self, method: str) -> None:
        self.method = method
        self._label_codes: dict[tuple[str, ...], int] = {}
        self._integers, self._numbers = array("q"), array("d")

    def add_rows(self, replication: Replication, rows: Iterable[Row], failure: str = "") -> None:
        cache_key, codes = replication.condition.cache_key, self._label_codes
        for estimator, index, value, at, error in rows:
            code = codes.setdefault((cache_key, self.method, estimator, index, failure), len(codes))
            self._integers.extend((code, replication.number))
            self._numbers.extend((at, value, error))

    def build_table(self) -> pa.Table:
        codes, numbers = np.array(self._integers, dtype=np.int64).reshape(-1, 2).T
        texts = {
            name: pa.array([labels[position] for labels in self._label_codes], pa.string())
            .dictionary_encode()
            .take(codes)
            for position, name in enumerate(_TEXT_COLUMNS)
        }
        at, values, errors = np.array(self._numbers, dtype=float).reshape(-1, 3).T
        failures = texts.pop("failure")
        columns = {"replication": numbers, **texts, "at": at, "value": values, "error": errors}
        return pa.table(columns | {"failure": failures})


class _StoppingRule:
    """Tracks the Monte Carlo SE of every cell of one index, by Welford's algorithm."""

    def __init__(self, min: int, max: int, index: str, mc_se: float) -> None:
        self.min_count, self.index, self.target = min, index, mc_se
        self._cells: dict[tuple[str, str], tuple[int, float, float]] = {}

    def add_rows(self, rows: Sequence[Row]) -> None:
        selected_rows = [row for row in rows if row.index == self.index]
        if rows and not selected_rows and not self._cells:
            indices = dict.fromkeys(row.index for row in rows)
            message = format_unknown_value_message("index", self.index, indices)
            raise InputError(f"factors.replications: {message}")
        for row in (row for row in selected_rows if math.isfinite(row.value)):
            key = row.estimator, str(row.at)
            count, mean, squares = self._cells.get(key, (0, 0.0, 0.0))
            deviation = row.value - mean
            mean += deviation / (count + 1)
            self._cells[key] = count + 1, mean, squares + deviation * (row.value - mean)

    def is_met(self, number: int) -> bool:
        """Return whether replication `number` is the last. An SE needs two values."""
        are_precise = [
            count > 1 and squares <= self.target**2 * count * (count - 1)
            for count, _, squares in self._cells.values()
        ]
        return number >= self.min_count and bool(are_precise) and all(are_precise)


def load_conditions(
    content: Mapping[str, Any], directory: Path
) -> tuple[dict[str, Condition], StudyContext]:
    """Return the conditions of a study.json or plan.json by cache key, and their context."""
    sources = {key: ItemSource.from_dict(data) for key, data in content["sources"].items()}
    conditions = {data["cache_key"]: Condition.from_dict(data) for data in content["conditions"]}
    return conditions, StudyContext(sources, directory)


def iterate_replications(
    tasks: Iterable[Task], conditions: Mapping[str, Condition], context: StudyContext
) -> Iterator[Replication]:
    """Yield the replications of `tasks`. Those that can share a calibration are adjacent."""
    for cache_keys, first, last in tasks:
        for number in range(first, last + 1):
            for cache_key in cache_keys:
                yield Replication(conditions[cache_key], number, context)


def run_analyses(
    replications: Iterable[Replication], report_progress: Callable[[], object] = lambda: None
) -> pa.Table:
    """Return the rows of `replications`. A failed one has one row, with its reason."""
    collector, rules = RowCollector("recursion"), dict[str, _StoppingRule]()
    finished_keys = set()
    for replication in replications:
        report_progress()
        settings, cache_key = replication.settings, replication.condition.cache_key
        if cache_key in finished_keys:
            continue
        rows = []
        try:
            try:
                rows = list(
                    select_analysis(settings, replication.context.directory).run(replication)
                )
                collector.add_rows(replication, rows)
            except ReplicationError as error:
                reason = " ".join(str(error).split())[:_MAX_FAILURE_LENGTH]
                collector.add_rows(replication, [Row("", FAILURE_INDEX, math.nan)], reason)
            if settings.stopping_rule:
                rule = rules.setdefault(cache_key, _StoppingRule(**settings.stopping_rule))
                rule.add_rows(rows)
                if rule.is_met(replication.number):
                    finished_keys.add(cache_key)
        except Exception as error:
            raise ReplicationStopped(replication) from error
    return collector.build_table()


@limit_blas_threads()
def run_simulations(
    replications: Iterable[Replication], report_progress: Callable[[], object] = lambda: None
) -> pa.Table:
    """Return the simulated rows. Under a stopping rule, only its `min` replications are checked."""
    collector = RowCollector("simulation")
    for replication in replications:
        report_progress()
        settings = replication.settings
        if settings.stopping_rule and replication.number > settings.stopping_rule["min"]:
            continue
        try:
            analysis = select_analysis(settings, replication.context.directory)
            collector.add_rows(replication, analysis.simulate(replication))
        except Exception as error:
            raise ReplicationStopped(replication) from error
    return collector.build_table()
