"""Whole processes, in paired runs against a peer's script, a release, and one core."""

import json
import shutil
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from timing import CORE_IDS, compute_median_ratio, is_quick_run, run_python

_DIRECTORY = Path(__file__).resolve().parent
_ALL_CORES = len(CORE_IDS)


class Job(NamedTuple):
    """`prepare_<input_name>(directory, *arguments)` of command_inputs.py writes its inputs.

    `baselines` are among "script", "release" and "one core". A `cost` of "slow" is left out of
    quick runs, and a "long" job is in the part `long`, and is run once.
    """

    input_name: str
    arguments: tuple = ()
    baselines: tuple[str, ...] = ("release",)
    cost: str = "quick"


_PARALLEL = ("release", "one core")
JOBS = {
    "--help": Job("help"),
    "accuracy with its report, 50 3PL": Job("accuracy"),
    "score, 10,000 × 50, eap": Job("score", (10_000, "eap"), ("script", "release")),
    "score, 1,000,000 × 50, eap": Job("score", (1_000_000, "eap"), ("script", *_PARALLEL)),
    "score, 1,000,000 × 50, eap and wle": Job("score", (1_000_000, "eap,wle"), _PARALLEL, "slow"),
    "score, 10,000,000 long rows, eap": Job("long_score", (200_000,), cost="slow"),
    "calibrate, 20,000 × 50 3PL": Job("calibrate", (20_000,), cost="slow"),
    "calibrate, 200,000 × 50 3PL": Job("calibrate", (200_000,), _PARALLEL, "slow"),
    "diagnose, 100,000 × 50 3PL": Job("diagnose", (100_000,), ("one core",), "slow"),
    "accuracy, adaptive, 10 to 25 of 200": Job("adaptive", baselines=(), cost="slow"),
    "accuracy, multistage, 1-3-3 × 12": Job("multistage", baselines=(), cost="slow"),
    "accuracy, 8 testlets of 6": Job("testlets", baselines=(), cost="slow"),
    "equate": Job("equate", baselines=(), cost="slow"),
    "link": Job("link", baselines=(), cost="slow"),
    "report, the template": Job("report", baselines=(), cost="slow"),
    "score, 10,000,000 × 50, eap": Job("score", (10_000_000, "eap"), _PARALLEL, "long"),
    "accuracy, 840 language-model items": Job("large_bank", (840, 21), _PARALLEL, "slow"),
    "accuracy, 5,600 language-model items": Job("large_bank", (5600, 35), _PARALLEL, "long"),
    "accuracy at the limit, 20,000 3PL": Job("long_test", ("3pl", 20_000), ("one core",), "long"),
    "accuracy at the limit, 300 GPCM of 101 categories": Job(
        "long_test", ("gpcm", 300, 101, 0.3), ("one core",), "long"
    ),
    "study, 1,000 conditions": Job("study", (1000,), _PARALLEL, "long"),
    "study, 10,000 conditions": Job("study", (10_000,), (), "long"),
    "study, 100,000 user replications": Job("user_study", (100_000,), (), "long"),
    "study, 1,000,000 user replications": Job("user_study", (1_000_000,), (), "long"),
    "study, the packaged studies": Job("packaged_studies", cost="long"),
}


def prepare_job(job, directory):
    """Write the job's inputs in a child process, because a process's peak memory is inherited."""
    call = f"prepare_{job.input_name}(Path({str(directory)!r}), *{job.arguments!r})"
    source = (
        "import json; from pathlib import Path; import command_inputs; "
        f"print(json.dumps(command_inputs.{call}))"
    )
    return json.loads(run_python(["-c", source], _ALL_CORES, _DIRECTORY).output.splitlines()[-1])


def measure_job(name, job, release_directory, round_count):
    """Yield one row for each of the job's comparisons."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        command = ["-m", "scoregauge", *prepare_job(job, directory)]
        script = [_DIRECTORY / "peer_score_script.py"]
        variants = {"ours": (command, _ALL_CORES, {})}
        if "one core" in job.baselines:
            variants["one core"] = (command, 1, {})
        if "script" in job.baselines:
            variants["script"] = (script, _ALL_CORES, {})
        if "script" in job.baselines and "one core" in job.baselines:
            variants["script, one core"] = (script, 1, {})
        if "release" in job.baselines and release_directory:
            environment = {"PYTHONPATH": str(release_directory / "src")}
            variants["release"] = (command, _ALL_CORES, environment)

        def run_variant(variant):
            arguments, core_count, environment = variants[variant]
            shutil.rmtree(directory / "out", ignore_errors=True)
            return run_python(arguments, core_count, directory, environment)

        if job.cost != "long":  # fills the kernel caches and the page cache
            for variant in variants.keys() & {"ours", "release", "script"}:
                run_variant(variant)
        runs = {variant: [] for variant in variants}
        for round_index in range(round_count):
            for variant in reversed(variants) if round_index % 2 else variants:
                runs[variant].append(run_variant(variant))

    for baseline in [variant for variant in variants if variant != "ours"] or [None]:
        our_runs = runs["one core" if baseline == "script, one core" else "ours"]
        our_seconds = [run.seconds for run in our_runs]
        row = {
            "job": name,
            "ours_s": statistics.median(our_seconds),
            "peak_MB": max(run.peak_megabytes for run in our_runs),
        }
        if baseline:
            baseline_seconds = [run.seconds for run in runs[baseline]]
            row |= {
                "baseline": baseline,
                "baseline_s": statistics.median(baseline_seconds),
                "baseline_MB": max(run.peak_megabytes for run in runs[baseline]),
                "ratio": compute_median_ratio(baseline_seconds, our_seconds),
            }
        yield row


def list_command_rows(part, name_filter, release_directory, round_count):
    """Yield the rows of the part "commands" or "long", for jobs that contain `name_filter`."""
    for name, job in JOBS.items():
        is_skipped = is_quick_run() and job.cost != "quick" and not name_filter
        if (job.cost == "long") == (part == "long") and name_filter in name and not is_skipped:
            default_round_count = 1 if job.cost == "long" else 3 if is_quick_run() else 5
            yield from measure_job(name, job, release_directory, round_count or default_round_count)
