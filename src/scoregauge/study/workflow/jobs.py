"""The workflow's jobs: python -m scoregauge.study.workflow.jobs RULE OUTPUT LOG ATTEMPT [NAME ...]

Each rule imports what it needs, since imports are most of a short job's time.
"""

from __future__ import annotations

import json
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scoregauge.core.errors import InputError
from scoregauge.core.processes import configure_process
from scoregauge.study.paths import METHOD_FILES, StudyPaths, format_replay_command

if TYPE_CHECKING:
    from scoregauge.study.replication import Replication
    from scoregauge.study.results import StudyResults

PROGRESS_PREFIX = "Progress: "
FAILURE_HEADING = "Failure:"
_PROGRESS_INTERVAL_SECONDS = 1.0


def _read_description(paths: StudyPaths) -> dict[str, Any]:
    return json.loads(paths.description.read_bytes())


def _build_record(content: dict[str, Any], settings: object) -> dict[str, Any]:
    return {name: content[name] for name in ("seed", "inputs", "engine")} | {"settings": settings}


class _BatchJob:
    """The job that writes `output` in a batch's directory."""

    def __init__(self, output: Path) -> None:
        from scoregauge.study.execution import Task, iterate_replications, load_conditions
        from scoregauge.study.hashing import hash_code, hash_file

        self.output, paths = output, StudyPaths(output.parents[2])
        self.plan = json.loads(output.with_name("plan.json").read_bytes())
        description = _read_description(paths)
        directory = paths.locate_config_directory(description)
        code_hashes = {n: h for n, h in description["inputs"].items() if n.endswith(".py")}
        if self.plan["engine"] != hash_code(engine_only=True) or any(
            hash_file(directory / name) != digest for name, digest in code_hashes.items()
        ):
            raise InputError(
                "The code, or a library's version, is not the one that this run started with. Run "
                "the study again, with the same installation on every node."
            )
        conditions, context = load_conditions(self.plan, directory)
        tasks = [Task(*task) for task in self.plan["tasks"]]
        self.replications = iterate_replications(tasks, conditions, context)
        self._total = sum(len(keys) * (last - first + 1) for keys, first, last in tasks)
        self._count, self._reported_time = 0, time.monotonic()

    def report_progress(self) -> None:
        if time.monotonic() > self._reported_time + _PROGRESS_INTERVAL_SECONDS:
            self._reported_time = time.monotonic()
            print(f"{PROGRESS_PREFIX}{self._count / self._total:.4f}", flush=True)
        self._count += 1

    def write_table(self, table: Any) -> None:
        from scoregauge.io.writing import write_atomically, write_parquet

        settings = {each["key"]: each["settings"] for each in self.plan["conditions"]}
        with write_atomically(self.output) as staging_path:
            write_parquet(table, staging_path, _build_record(self.plan, settings))


def run_analyse(output: Path) -> None:
    from scoregauge.study.execution import run_analyses

    job = _BatchJob(output)
    job.write_table(run_analyses(job.replications, job.report_progress))


def run_simulate(output: Path) -> None:
    from scoregauge.study.execution import run_simulations

    job = _BatchJob(output)
    job.write_table(run_simulations(job.replications, job.report_progress))


def run_manipulate(output: Path) -> None:
    import pandas as pd

    def build_item_table(replication: Replication) -> pd.DataFrame:
        tests = {"true": replication.test.table(), "scoring": replication.scoring_test.table()}
        table = pd.concat(tests, names=["role"]).reset_index(level=0)
        return table.assign(condition=replication.condition.key, replication=replication.number)

    job = _BatchJob(output)
    job.write_table(pd.concat(map(build_item_table, job.replications)))


def collect_results(paths: StudyPaths) -> StudyResults:
    import pyarrow.parquet

    from scoregauge.study.results import StudyResults

    description = _read_description(paths)
    tables = [
        pyarrow.parquet.ParquetFile(paths.get_batch_file(batch, METHOD_FILES[method])).read()
        for method, batches in description["batches"].items()
        for batch in batches
    ]
    return StudyResults.from_tables(description, tables)


def run_monte_carlo(output: Path) -> None:
    from scoregauge.io.writing import write_atomically, write_parquet

    paths = StudyPaths(output.parent)
    results = collect_results(paths)
    check = results.compute_monte_carlo_check()
    if len(disagreements := check[~check["agrees"]]):
        columns = [
            *results.factors,
            "replication",
            "estimator",
            "index",
            "actual",
            "simulated",
            "z",
        ]
        listing = disagreements[columns].head(20).to_string(index=False)
        first = disagreements.iloc[0]
        raise InputError(
            f"Simulation and recursion disagree:\n{listing}\n"
            + format_replay_command(paths, first["condition"], first["replication"])
        )
    with write_atomically(output) as staging_path:
        write_parquet(check, staging_path, _build_record(results.description, results.config))


def _remove_stale_files(paths: StudyPaths, description: dict[str, Any]) -> None:
    """Remove the batches, their logs and the Monte Carlo check that the study no longer has."""
    for plan_path in list(paths.directory.glob("batches/*/plan.json")):
        batch = plan_path.parent.name
        if batch not in description["batches"]["recursion"]:
            names = "prepared.parquet", "manipulated.parquet", *METHOD_FILES.values()
            files = [*map(plan_path.with_name, names), *paths.directory.glob(f"logs/*-{batch}.log")]
            for path in *files, plan_path:
                path.unlink(missing_ok=True)
            for staging_directory in plan_path.parent.glob(".writing-*"):
                shutil.rmtree(staging_directory)
            if not any(plan_path.parent.iterdir()):
                plan_path.parent.rmdir()
    if not description["batches"]["simulation"]:
        paths.monte_carlo_check.unlink(missing_ok=True)


def run_tables(output: Path) -> None:
    from scoregauge.study.reporting.writing import write_study_tables
    from scoregauge.study.workflow.deposit import write_deposit

    paths = StudyPaths(output.parent)
    results = collect_results(paths)
    has_user_code = any(name.endswith(".py") for name in results.description["inputs"])
    if has_user_code and len(results.failures) == len(results.rows):
        first = results.failures.iloc[0]
        raise InputError(
            f"Every replication failed, the first with: {first['failure']}\n"
            + format_replay_command(paths, first["condition"], first["replication"])
        )
    write_deposit(paths, results.description)
    _remove_stale_files(paths, results.description)
    write_study_tables(results, paths, _build_record(results.description, results.config))


def run_figures(output: Path) -> None:
    from scoregauge.study.reporting.writing import write_study_figures

    paths = StudyPaths(output.parent)
    write_study_figures(collect_results(paths), paths)


def run_report(output: Path, *study_names: str) -> None:
    from scoregauge.study.reporting.report import write_report

    write_report(output.parent, study_names)


JOBS: dict[str, Callable[..., None]] = {
    "manipulate": run_manipulate,
    "analyse": run_analyse,
    "simulate": run_simulate,
    "monte_carlo": run_monte_carlo,
    "tables": run_tables,
    "figures": run_figures,
    "report": run_report,
}


def _describe_failure(error: BaseException, output: Path) -> str:
    replication = getattr(error, "replication", None)
    cause = error.__cause__ if replication else error
    message = str(cause) if isinstance(cause, InputError) else f"{type(cause).__name__}: {cause}"
    if replication:
        paths = StudyPaths(output.parents[2])
        message += "\n" + format_replay_command(
            paths, replication.condition.key, replication.number
        )
    return message


def run_job(rule: str, output: str, log: str, attempt: str, *arguments: str) -> int:
    """Run one job with its output in `log`, and return its exit status.

    A retry is for a job that was killed or ran out of memory. Any other failure would recur.
    """
    failure_path = Path(log).with_suffix(".failure")
    if int(attempt) > 1 and failure_path.exists():
        Path(log).write_text(failure_path.read_text(encoding="utf-8"), encoding="utf-8")
        return 1
    failure_path.unlink(missing_ok=True)
    with (
        Path(log).open("w", encoding="utf-8") as file,
        redirect_stdout(file),
        redirect_stderr(file),
    ):
        try:
            JOBS[rule](Path(output), *arguments)
        except Exception as error:
            message = _describe_failure(error, Path(output))
            report = f"{traceback.format_exc()}{FAILURE_HEADING}\n{message}\n"
            file.write(report)
            if not isinstance(error.__cause__ or error, MemoryError):
                failure_path.write_text(report, encoding="utf-8")
            return 1
        print("Finished.")
    return 0


if __name__ == "__main__":
    with configure_process(collection_threshold=50_000):  # low, as a long job makes garbage
        status = run_job(*sys.argv[1:])
    sys.exit(status)
