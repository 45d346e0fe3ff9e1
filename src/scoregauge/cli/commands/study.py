"""`scoregauge study`, which launches the packaged workflow."""

import importlib.util
from pathlib import Path

import click

from scoregauge.cli.command import define_command
from scoregauge.cli.option import PATH, add_option, add_output_option
from scoregauge.cli.terminal import print_diagnostic, print_summary
from scoregauge.core.errors import InputError

_LOG_LINE_COUNT = 25


@define_command(
    "study",
    passthrough="snakemake_args",
    examples=[
        "scoregauge study --out .                  (the packaged studies)",
        "scoregauge study --out . -- recursion",
        "scoregauge study mine/study.yaml --out mine --slurm",
    ],
)
@click.argument("config", type=PATH, required=False)
@add_output_option()
@add_option(
    "--cores", type=click.IntRange(min=1), metavar="N", excludes=["slurm"], help="default: all"
)
@add_option("--slurm", is_flag=True, help="submit the jobs through the Slurm profile")
def run_study(
    *, config: Path | None, out: Path, cores: int | None, slurm: bool, snakemake_args: list[str]
) -> int:
    """Run the packaged studies or your own.

    CONFIG is a study's YAML file (default: the packaged studies). Arguments after -- are passed
    to Snakemake. A config that names a Python file runs its code.
    """
    from scoregauge.core.parallel import get_thread_count
    from scoregauge.io.writing import create_staging_directory, lock_directory
    from scoregauge.study.paths import ROOT
    from scoregauge.study.workflow import launcher

    if config:
        from scoregauge.study.conditions import load_study

        load_study(config)  # rejects an invalid config before anything is written
    arguments = list(snakemake_args)
    if slurm:
        if not importlib.util.find_spec("snakemake_executor_plugin_slurm"):
            raise InputError(
                "--slurm needs Snakemake's Slurm plugin. Install scoregauge with its `slurm` extra."
            )
        arguments += ["--profile", str(ROOT / "workflow/profiles/slurm")]
    elif cores or not any(each.startswith(("--cores", "-c", "-j", "--jobs")) for each in arguments):
        arguments += ["--cores", str(cores or get_thread_count())]
    directory = out.resolve()
    command = launcher.build_command(directory, config, arguments)
    if launcher.is_informational(snakemake_args):
        return launcher.run_informational(command, directory)

    with create_staging_directory(directory):  # reports a directory that cannot be written
        (directory / ".snakemake").mkdir(exist_ok=True)
    with lock_directory(directory, ".snakemake/scoregauge.lock", timeout=0):
        outcome = launcher.run_with_progress(command, directory)
    if outcome.status:
        log_path = out / launcher.LOG_NAME
        log_tail = "\n".join(launcher.read_log_tail(log_path).splitlines()[-_LOG_LINE_COUNT:])
        print_diagnostic(f"scoregauge study: {next(iter(outcome.failures), log_tail)}")
        if outcome.job_count:
            print_diagnostic(f"Snakemake's log: {log_path}")
        return outcome.status
    for name in outcome.study_names:
        _print_failures(directory / "results" / name)
    report_path = out / "results" / "report.html"
    print_summary(f"Report: {report_path}" if outcome.job_count else "Nothing to be done.")
    return 0


def _print_failures(directory: Path) -> None:
    from scoregauge.study.paths import StudyPaths, format_replay_command, read_json

    paths = StudyPaths(directory)
    index = read_json(paths.get_index("tables"))
    for first in index.get("first_failures", ()):
        print_summary(
            f"{directory.name}: {index['failure_count']:,} replications failed, the first with: "
            f"{first['failure']}",
            format_replay_command(paths, first["condition"], first["replication"]),
        )
