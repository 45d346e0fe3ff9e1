"""From conditions to batches. Planning reads the results directory, and writes nothing.

A batch is named by its content and by the engine's code. A later run keeps each batch that still
applies, and packs only the missing replications, so an edit reruns nothing that it leaves alone.
"""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.core.types import BoolArray
from scoregauge.io.manifest import read_manifest
from scoregauge.io.writing import validate_output_directory
from scoregauge.study.analyses import select_analysis
from scoregauge.study.conditions import Study
from scoregauge.study.config.reading import read_document
from scoregauge.study.execution import Task
from scoregauge.study.hashing import hash_code, hash_file, hash_value
from scoregauge.study.paths import METHOD_FILES, StudyPaths, read_json
from scoregauge.study.replication import Condition

# The cost of a user's analysis is unknown, so its replications are split into this many batches.
_UNKNOWN_COST_BATCH_COUNT = 8
_MIN_UNKNOWN_COST_BATCH_SIZE = 10
_MIN_SPLIT_SECONDS = 10.0  # above this, a second core saves more than a second job costs
DECLARED_TABLES = ("results.parquet", "results.csv", "summary.parquet", "summary.csv")


@dataclass(frozen=True)
class Batch:
    """`content` is the text of its plan.json, and `seconds` its estimated cost."""

    content: str
    has_simulation: bool
    seconds: float


@dataclass(frozen=True)
class StudyPlan:
    """The batches of `study`, and which of its outputs in `paths` are out of date."""

    study: Study
    paths: StudyPaths

    @cached_property
    def _conditions(self) -> dict[str, Condition]:
        return {condition.cache_key: condition for condition in self.study.conditions}

    @cached_property
    def _estimated_costs(self) -> dict[str, float | None]:
        """The seconds of one replication of each condition, or None if they are unknown."""
        context, costs = self.study.context, {}
        for cache_key, condition in self._conditions.items():
            settings = condition.settings
            source = context.sources.get(settings.items or "")
            item_count = settings.item_count or (len(source.item_names) if source else 0)
            analysis = select_analysis(settings, context.directory)
            costs[cache_key] = analysis.estimate_seconds(settings, item_count)
        return costs

    @cached_property
    def _costs(self) -> dict[str, float]:
        costs = self._estimated_costs
        count = sum(self._conditions[key].replications for key in costs if costs[key] is None)
        batch_size = max(math.ceil(count / _UNKNOWN_COST_BATCH_COUNT), _MIN_UNKNOWN_COST_BATCH_SIZE)
        unknown_cost = self.study.config.batch_seconds / batch_size
        return {key: cost or unknown_cost for key, cost in costs.items()}

    @cached_property
    def batches(self) -> dict[str, Batch]:
        is_missing: dict[str, BoolArray] = {}
        for condition in sorted(self.study.conditions, key=lambda each: each.replications):
            is_missing[condition.cache_key] = np.ones(condition.replications, dtype=bool)
        batches = dict(self._find_reusable_batches(is_missing))
        for tasks in self._pack_tasks(is_missing):
            name = hash_value([hash_code(engine_only=True), tasks])
            batches[name] = self._build_batch(tasks, self._format_plan(tasks))
        return dict(sorted(batches.items()))

    def _build_batch(self, tasks: list[Task], content: str) -> Batch:
        counts = [(key, t.last - t.first + 1) for t in tasks for key in t.cache_keys]
        counts = [(key, count) for key, count in counts if key in self._conditions]
        has_simulation = any(self._conditions[key].settings.monte_carlo for key, _ in counts)
        return Batch(content, has_simulation, sum(self._costs[key] * n for key, n in counts))

    def _find_reusable_batches(
        self, is_missing: dict[str, BoolArray]
    ) -> Iterator[tuple[str, Batch]]:
        """Yield the earlier batches that apply, and mark their replications in `is_missing`."""

        def is_finished(path: Path) -> bool:
            return path.with_name(METHOD_FILES["recursion"]).exists()

        paths = sorted(self.paths.directory.glob("batches/*/plan.json"))
        for path in sorted(paths, key=is_finished, reverse=True):
            try:
                content = path.read_text(encoding="utf-8")
                plan = json.loads(content)
            except ValueError:  # a killed run left it incomplete
                continue
            if plan.get("engine") != hash_code(engine_only=True):
                continue
            tasks = [Task(*task) for task in plan["tasks"]]
            parts = [
                is_missing[key][first - 1 : last]
                for keys, first, last in tasks
                for key in keys
                if key in is_missing
            ]
            # A finished batch applies even if some of its replications have left the study.
            count = sum(len(keys) * (last - first + 1) for keys, first, last in tasks)
            batch = self._build_batch(tasks, content)
            is_complete = is_finished(path) and (
                not batch.has_simulation or path.with_name(METHOD_FILES["simulation"]).exists()
            )
            if sum(map(len, parts)) >= (1 if is_complete else count) and all(map(np.all, parts)):
                for part in parts:
                    part[:] = False
                yield path.parent.name, batch

    def _list_missing_tasks(self, is_missing: dict[str, BoolArray]) -> list[Task]:
        groups = defaultdict(list)
        for key, condition in self._conditions.items():
            settings = condition.settings
            can_share = settings.calibration_size and not settings.stopping_rule
            edges = np.flatnonzero(np.diff(is_missing[key], prepend=False, append=False))
            for start, stop in edges.reshape(-1, 2).tolist():
                groups[settings.calibration_key if can_share else key, start + 1, stop].append(key)
        return [Task(keys, first, last) for (_, first, last), keys in groups.items()]

    def _pack_tasks(self, is_missing: dict[str, BoolArray]) -> Iterator[list[Task]]:
        """Yield batches of about equal cost. A condition with a stopping rule is never split."""
        config, tasks = self.study.config, self._list_missing_tasks(is_missing)
        costs = [sum(self._costs[key] for key in task.cache_keys) for task in tasks]
        total = sum(cost * (t.last - t.first + 1) for cost, t in zip(costs, tasks, strict=True))
        min_count = 2 if total > _MIN_SPLIT_SECONDS and all(self._estimated_costs.values()) else 1
        max_seconds = total / max(min_count, math.ceil(total / config.batch_seconds - 1e-9))
        max_size = config.batch_size or math.inf
        batch, seconds, size = list[Task](), 0.0, 0
        for (keys, first, last), cost in zip(tasks, costs, strict=True):
            while first <= last:
                count = last - first + 1
                if not self._conditions[keys[0]].settings.stopping_rule:
                    limits = (max_seconds - seconds) / cost - 1e-6, (max_size - size) / len(keys)
                    count = max(1, math.ceil(min(count, *limits)))
                batch.append(Task(keys, first, first + count - 1))
                first, seconds, size = (
                    first + count,
                    seconds + count * cost,
                    size + count * len(keys),
                )
                if seconds >= max_seconds * (1 - 1e-9) or size >= max_size:
                    yield batch
                    batch, seconds, size = [], 0.0, 0
        if batch:
            yield batch

    @cached_property
    def _input_hashes(self) -> dict[str, str]:
        return {name: hash_file(path) for name, path in self.study.list_input_files().items()}

    def _describe_conditions(self, conditions: list[Condition]) -> dict[str, Any]:
        keys = dict.fromkeys(filter(None, (condition.settings.items for condition in conditions)))
        return {
            "seed": self.study.config.seed,
            "inputs": self._input_hashes,
            "engine": hash_code(engine_only=True),
            "conditions": [condition.to_dict() for condition in conditions],
            "sources": {key: self.study.context.sources[key].to_dict() for key in keys},
        }

    def _format_plan(self, tasks: list[Task]) -> str:
        keys = dict.fromkeys(key for task in tasks for key in task.cache_keys)
        content = self._describe_conditions([self._conditions[key] for key in keys])
        return json.dumps(content | {"tasks": tasks})

    @cached_property
    def _description(self) -> dict[str, Any]:
        study, directory = self.study, self.paths.directory.resolve()
        simulated = [name for name, batch in self.batches.items() if batch.has_simulation]
        content = self._describe_conditions(study.conditions) | {
            "settings": study.document,
            "directory": os.path.relpath(study.context.directory, directory),
            "config_file": study.config_path and study.config_path.name,
            "name_in_file": study.config_path and read_document(study.config_path).get("name"),
            "batches": {"recursion": list(self.batches), "simulation": simulated},
        }
        identity = [content | {"sources": None}, hash_code(engine_only=False)]
        return content | {"fingerprint": hash_value(identity)}

    @property
    def fingerprint(self) -> str:
        """Changes whenever the study's tables or figures could."""
        return self._description["fingerprint"]

    @cached_property
    def description_text(self) -> str:
        """The content of study.json."""
        return json.dumps(self._description, default=str)

    def validate_outputs(self) -> None:
        """Raise InputError if a rule would replace a file that scoregauge did not write."""
        inputs = self.study.list_input_files().values()
        validate_output_directory(self.paths.directory / "tables", "study", DECLARED_TABLES, inputs)
        validate_output_directory(self.paths.directory / "figures", "study", (), inputs)
        indices = self.paths.get_index("tables"), self.paths.get_index("figures")
        for path in self.paths.description, *indices:
            if path.exists() and not read_json(path).keys() & {"fingerprint", "conditions"}:
                raise InputError(
                    f"'{path}' was not written by scoregauge, or is damaged. Move it, or choose "
                    "another `directory`."
                )

    @cached_property
    def outdated_files(self) -> list[Path]:
        """The outputs to rebuild, although they exist or Snakemake does not need them."""
        paths, outdated = self.paths, []
        if read_json(paths.description).get("fingerprint") != self.fingerprint:
            outdated.append(paths.description)
        for kind, directories in ("tables", ["tables", "source"]), ("figures", ["figures"]):
            is_current = read_json(paths.get_index(kind)).get("fingerprint") == self.fingerprint
            if not (is_current and all(_is_intact(paths.directory / d) for d in directories)):
                outdated.append(paths.get_index(kind))
        if self._description["batches"]["simulation"] and not paths.monte_carlo_check.exists():
            outdated.append(paths.monte_carlo_check)
        for method, batches in self._description["batches"].items():
            files = [paths.get_batch_file(batch, METHOD_FILES[method]) for batch in batches]
            outdated += [file for file in files if not file.exists()]
        return outdated


def _is_intact(directory: Path) -> bool:
    manifest = read_manifest(directory)
    if manifest is None or not manifest["complete"]:
        return False
    return all((directory / name).exists() for name in manifest["files"])
