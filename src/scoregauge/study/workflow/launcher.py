"""Running Snakemake for `scoregauge study`, with one progress bar in place of its output."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from scoregauge.study.paths import PROGRESS_VARIABLE, ROOT, read_json
from scoregauge.study.workflow.jobs import FAILURE_HEADING, PROGRESS_PREFIX

LOG_NAME = ".snakemake/scoregauge.log"
_POLL_SECONDS = 0.25
_LOG_TAIL_BYTE_COUNT = 8000
# With these, Snakemake's output is the result.
_INFORMATIONAL_PREFIXES = (
    *("--dry", "--lint", "--list", "--summary", "--detailed-summary", "--dag", "--rulegraph"),
    *("--filegraph", "--d3dag", "--help", "--version", "--report", "--print-compilation"),
)


@dataclass
class RunOutcome:
    """`failures` has the message of each failed job, and `job_count` is 0 if nothing was due."""

    status: int
    job_count: int = 0
    study_names: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def is_informational(arguments: Sequence[str]) -> bool:
    short_flags = [each[1:] for each in arguments if each[:1] == "-" and each[1:].isalpha()]
    has_short_flag = any(set(flags) & set("nlShDv") for flags in short_flags)
    return has_short_flag or any(each.startswith(_INFORMATIONAL_PREFIXES) for each in arguments)


def build_command(directory: Path, config: Path | None, arguments: Sequence[str]) -> list[str]:
    """Return Snakemake's command line, in which `arguments` come first."""
    arguments = list(arguments)
    if config:
        assignment = f"study={config.resolve().as_uri()}"
        flags = [index for index, each in enumerate(arguments) if each in ("--config", "-C")]
        index = flags[-1] + 1 if flags else len(arguments)
        arguments[index:index] = [assignment] if flags else ["--config", assignment]
    # Snakemake's own lock outlives a killed run, so the caller holds one that does not.
    arguments += ["--nolock", "--rerun-incomplete", "--directory", str(directory)]
    return [sys.executable, "-m", "snakemake", *arguments, "--snakefile", str(ROOT / "Snakefile")]


def build_environment(directory: Path) -> dict[str, str]:
    """Return the environment, with a cache inside `directory` if the user's is read-only."""
    environment = dict(os.environ)
    cache = Path(environment.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if not os.access(next(filter(Path.is_dir, [cache, *cache.parents])), os.W_OK):
        environment["XDG_CACHE_HOME"] = str(directory / ".snakemake" / "cache")
    return environment


def run_informational(command: list[str], directory: Path) -> int:
    """Run `command` with its output shown, and remove Snakemake's directory if it is new."""
    new_directories = [path for path in (directory, *directory.parents) if not path.exists()]
    is_new = not (directory / ".snakemake").exists()
    status = subprocess.run(command, env=build_environment(directory)).returncode
    if is_new:
        shutil.rmtree(directory / ".snakemake", ignore_errors=True)
    for path in new_directories:
        with suppress(OSError):  # it holds what was asked for, such as Snakemake's report
            path.rmdir()
    return status


def read_log_tail(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _LOG_TAIL_BYTE_COUNT))
        return file.read().decode("utf-8", "replace")
    return ""


class _JobMonitor:
    """Follows the logs of the jobs that the Snakefile announces in `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.announcement: dict = {}
        self._proportions: dict[str, float] = {}

    def _read_current_log(self, log: str) -> str:
        with suppress(OSError):
            if Path(log).stat().st_mtime >= self.path.stat().st_mtime:
                return read_log_tail(Path(log))
        return ""

    def compute_progress(self) -> float | None:
        """Return the completed proportion of the estimated time, or None before any job is due."""
        self.announcement = self.announcement or read_json(self.path)
        if not (jobs := self.announcement.get("jobs")):
            return None
        for log, _ in jobs:
            if self._proportions.get(log) != 1:
                text = self._read_current_log(log)
                with suppress(ValueError):
                    last_report = text.rpartition(PROGRESS_PREFIX)[2][:6]
                    self._proportions[log] = (
                        1 if text.endswith("Finished.\n") else float(last_report)
                    )
        completed = sum(seconds * self._proportions.get(log, 0) for log, seconds in jobs)
        return completed / sum(seconds for _, seconds in jobs)

    def list_failures(self) -> list[str]:
        texts = {log: self._read_current_log(log) for log, _ in self.announcement.get("jobs", ())}
        return [
            f"{text.rpartition(FAILURE_HEADING)[2].strip()}\nLog: {log}"
            for log, text in texts.items()
            if FAILURE_HEADING in text
        ]


def run_with_progress(command: list[str], directory: Path) -> RunOutcome:
    """Run `command` with its output in `LOG_NAME`."""
    log_path, progress_bar = directory / LOG_NAME, None
    with tempfile.TemporaryDirectory(dir=log_path.parent) as name, log_path.open("w") as log:
        monitor = _JobMonitor(Path(name, "jobs.json"))
        environment = build_environment(directory) | {PROGRESS_VARIABLE: str(monitor.path)}
        process = subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT, env=environment)
        try:
            is_running = True
            while is_running:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
                is_running = process.returncode is None
                if (progress := monitor.compute_progress()) is not None:
                    if progress_bar is None:
                        progress_bar = _create_progress_bar()
                    progress_bar.update(max(0, progress - progress_bar.n))
        finally:
            if progress_bar is not None:
                progress_bar.close()
            if process.poll() is None:  # Snakemake cancels its jobs when it is interrupted
                process.send_signal(signal.SIGINT)
                process.wait()
        announcement = monitor.announcement
        job_count, names = len(announcement.get("jobs", ())), announcement.get("studies", [])
        return RunOutcome(process.returncode, job_count, names, monitor.list_failures())


def _create_progress_bar() -> tqdm:
    return tqdm(
        total=1.0 + 1e-9,
        desc="Running",
        bar_format="{l_bar}{bar}| {elapsed} elapsed, {remaining} left",
        mininterval=0.5 if sys.stderr.isatty() else 30.0,  # a log keeps every update
        maxinterval=30.0,
        miniters=0,
        smoothing=0,
    )
