"""What the Snakefile calls: which studies its config names, and the inputs of its rules."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

from scoregauge.core.errors import InputError, format_list, prefix_errors
from scoregauge.study.config.reading import parse_config, read_document
from scoregauge.study.config.schema import StudyConfig
from scoregauge.study.paths import METHOD_FILES, PROGRESS_VARIABLE, StudyPaths

if TYPE_CHECKING:
    from scoregauge.study.workflow.planning import StudyPlan

_STUDY_KEY = "study"
_JOB_OVERHEAD_SECONDS = 2.0


class StudySource(NamedTuple):
    """A config's keys, the directory of its relative paths, and its file if it has one."""

    document: Mapping[str, Any]
    directory: Path
    path: Path | None = None


def _read_sources(path: Path, overrides: Mapping[str, Any]) -> list[StudySource]:
    """Read a study's config, or one whose key `study` lists such configs."""
    path = path.resolve()
    document = read_document(path)
    if _STUDY_KEY not in document:
        return [StudySource({**document, **overrides}, path.parent, path)]
    return _read_listed_sources({**document, **overrides}, path.parent)


def _read_listed_sources(config: Mapping[str, Any], directory: Path) -> list[StudySource]:
    overrides = {key: value for key, value in config.items() if key != _STUDY_KEY}
    names = config[_STUDY_KEY] if isinstance(config[_STUDY_KEY], list) else [config[_STUDY_KEY]]
    # A URI passes through Snakemake's own parsing, which would cut a path at " #".
    names = [
        url2pathname(urlparse(n).path) if n.startswith("file:") else n for n in map(str, names)
    ]
    return [source for name in names for source in _read_sources(directory / name, overrides)]


def _is_module(workflow: Any) -> bool:
    return workflow.modifier.parent_modifier is not None


def find_study_sources(
    workflow: Any, config: Mapping[str, Any], default: Path
) -> list[StudySource]:
    """Return the studies that Snakemake's `config` selects, or else those that `default` lists.

    Other top-level keys of a study, such as `seed`, replace those of each selected study.
    """
    config, files = json.loads(json.dumps(config, default=str)), workflow.overwrite_configfiles
    if _is_module(workflow):
        # A module may be handed its parent's whole config, in which other keys are no mistake.
        is_study = {"name", "seed"} <= config.keys() and config.keys() & {"items", "factors"}
        valid_keys = StudyConfig.model_fields if is_study else (_STUDY_KEY, "seed", "batch_seconds")
        config = {key: value for key, value in config.items() if key in valid_keys}
        if is_study:
            candidates = map(Path, [*files, *workflow.configfiles])
            paths = (p for p in candidates if read_document(p).get("name") == config["name"])
            return [StudySource(config, next(paths, Path("config.yaml")).resolve().parent)]
    elif files:
        overrides = dict(workflow.config_settings.config)
        return [source for file in files for source in _read_sources(Path(file), overrides)]
    if _STUDY_KEY in config:
        return _read_listed_sources(config, Path())
    return _read_sources(default, config)


class StudyWorkflow:
    """The studies of one Snakefile. Each is planned when a rule first needs it."""

    def __init__(self, workflow: Any, config: Mapping[str, Any], default_config: Path) -> None:
        self._workflow = workflow
        self.is_module = _is_module(workflow)
        # A module's `prefix` moves the results.
        prefixed_path = workflow.modifier.modify_path("results/report.html", "output")
        self.directory = Path(str(prefixed_path)).parent
        self._plans: dict[str, StudyPlan] = {}
        self._sources: dict[str, StudySource] = {}
        for source in find_study_sources(workflow, config, default_config):
            with prefix_errors(source.path or "config"):
                name = parse_config(source.document).name
            if self._sources.setdefault(name, source) is not source:
                raise InputError(f"Two studies are named '{name}'. Rename one.")
        self.names = list(self._sources)

    def get_plan(self, name: str) -> StudyPlan:
        from scoregauge.study.conditions import build_study
        from scoregauge.study.workflow.planning import StudyPlan

        if name not in self._sources:
            raise InputError(f"There is no study '{name}'; there is {format_list(self.names)}.")
        if name not in self._plans:
            source = self._sources[name]
            with prefix_errors(source.path or "config"):
                study = build_study(*source)
            self._plans[name] = StudyPlan(study, StudyPaths(self.directory / name))
        return self._plans[name]

    def validate_studies(self) -> None:
        """Raise InputError if a config has a mistake, or a rule would replace a user's file."""
        from scoregauge.io.writing import validate_output_files

        for name in self.names:
            self.get_plan(name).validate_outputs()
        validate_output_files([self.directory / "report.html"], "study")

    def _force_files(self, paths: list[Path]) -> None:
        """Rebuild `paths`. Snakemake knows neither the manifests nor the imported code."""
        self._workflow.dag.forcefiles.update(map(str, paths))

    def list_batch_results(self, wildcards: Any) -> list[str]:
        plan = self.get_plan(wildcards.study)
        self._force_files(plan.outdated_files)
        files = [
            (name, file)
            for name, batch in plan.batches.items()
            for file in list(METHOD_FILES.values())[: 1 + batch.has_simulation]
        ]
        # No other rule reads these, and --until selects only among the jobs that a target needs.
        if "manipulate" in self._workflow.dag_settings.until:
            item_files = [(name, "manipulated.parquet") for name in plan.batches]
            self._force_files([plan.paths.get_batch_file(*each) for each in item_files])
            files += item_files
        return [f"results/{wildcards.study}/batches/{name}/{file}" for name, file in files]

    def describe_study(self, wildcards: Any) -> str:
        return self.get_plan(wildcards.study).description_text

    def describe_batch(self, wildcards: Any) -> str:
        return self.get_plan(wildcards.study).batches[wildcards.batch].content

    def list_checks(self, wildcards: Any) -> list[str]:
        batches = self.get_plan(wildcards.study).batches.values()
        is_checked = any(batch.has_simulation for batch in batches)
        return [f"results/{wildcards.study}/monte_carlo_check.parquet"] * is_checked

    def list_report_inputs(self, wildcards: Any) -> list[str]:
        from scoregauge.study.reporting.report import is_report_current

        if not is_report_current(self.directory, self.names):
            self._force_files([self.directory / "report.html"])
        return [
            f"results/{name}/{kind}.json" for name in self.names for kind in ("tables", "figures")
        ]

    def refresh_report(self) -> None:
        """Keep the report current when only some of the studies were targets."""
        from scoregauge.study.reporting.report import is_report_current, write_report

        if not is_report_current(self.directory, self.names):
            write_report(self.directory, self.names)

    def announce_jobs(self) -> None:
        """Tell `scoregauge study`, if it started this run, each job's log and estimated seconds."""
        if not (path := os.environ.get(PROGRESS_VARIABLE)):
            return
        jobs = []
        for job in self._workflow.dag.needrun_jobs():
            if job.log and not job.is_template_engine:
                seconds, batch = _JOB_OVERHEAD_SECONDS, job.wildcards.get("batch")
                if batch and job.rule.name == "analyse":
                    seconds += self.get_plan(job.wildcards.study).batches[batch].seconds
                jobs.append([str(Path(job.log[0]).resolve()), seconds])
        Path(path).write_text(json.dumps({"jobs": jobs, "studies": self.names}), encoding="utf-8")
