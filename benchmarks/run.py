"""Run the benchmarks, and print their tables as Markdown."""

import argparse
import importlib
import json
import os
import re
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from commands import list_command_rows
from timing import (
    CORE_IDS,
    QUICK_VARIABLE,
    compute_median_ratio,
    is_quick_run,
    measure_runtime,
    run_python,
)

PARTS = ("peers", "precision", "python", "commands", "long")
QUICK_PARTS = ("peers", "commands")
FAILURES = []


def list_job_names(module_name):
    return list(importlib.import_module(module_name).JOBS)


def run_job_group(module_name, group_name):
    return list(importlib.import_module(module_name).JOBS[group_name]())


def time_feature(name):
    """Return the time of the first call, and the median time of later calls."""
    function = importlib.import_module("features").JOBS[name]()
    start = time.perf_counter()
    function()
    return time.perf_counter() - start, measure_runtime(function).seconds


def call_in_child(function, *arguments, core_count=1):
    """Return the result and peak memory of a function of this module, run in a new process."""
    command = [Path(__file__).resolve(), "--child", function.__name__, *arguments]
    run = run_python(command, core_count)
    return json.loads(run.output.splitlines()[-1]), run.peak_megabytes


def list_feature_rows(names):
    for name in names:
        (first_seconds, serial_seconds), _ = call_in_child(time_feature, name)
        (_, parallel_seconds), peak_megabytes = call_in_child(
            time_feature, name, core_count=len(CORE_IDS)
        )
        yield {
            "job": name,
            "first_call_s": first_seconds,
            "one_thread_s": serial_seconds,
            "all_threads_s": parallel_seconds,
            "peak_MB": peak_megabytes,
        }


def list_group_rows(module_name, group_name, core_count):
    yield from call_in_child(run_job_group, module_name, group_name, core_count=core_count)[0]


def summarize_rounds(list_rows, round_count, numerator, denominator):
    """Yield each job's median times, and the median over rounds of `numerator` / `denominator`."""
    for rows in zip(*(list(list_rows()) for _ in range(round_count)), strict=True):
        times = {name: [row[name] for row in rows] for name in rows[0] if name.endswith("_s")}
        medians = {name: statistics.median(values) for name, values in times.items()}
        ratio = compute_median_ratio(times[numerator], times[denominator])
        yield rows[-1] | medians | {"ratio": ratio}


def format_cell(value):
    if isinstance(value, str):
        return value
    return f"{value:.3g}" if value < 999 else f"{value:,.0f}"


def print_table(title, rows):
    """Print the rows. If a job fails, print those before it, and report the failure at the end."""
    remaining_rows, rows = rows, []
    try:
        for row in remaining_rows:
            print(f"{title}: {row}", file=sys.stderr, flush=True)
            rows.append(row)
    except RuntimeError as error:
        FAILURES.append(f"{title}: {error}")
    if not rows:
        return
    columns = list(max(rows, key=len))
    lines = [
        [re.sub("_s$", " (s)", name).replace("_", " ") for name in columns],
        ["---"] * len(columns),
        *([format_cell(row.get(name, "")) for name in columns] for row in rows),
    ]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def run_part(part, name_filter, options):
    if part in ("commands", "long"):
        print_table(part, list_command_rows(part, name_filter, options.release, options.rounds))
        return
    round_count = options.rounds or (1 if is_quick_run() else 3)
    all_names, _ = call_in_child(list_job_names, "features" if part == "python" else part)
    names = [name for name in all_names if name_filter in name]
    if part == "python":
        list_rows = partial(list_feature_rows, names)
        print_table(part, summarize_rounds(list_rows, round_count, "one_thread_s", "all_threads_s"))
        return
    for name in names:
        if part == "peers":
            list_rows = partial(list_group_rows, part, name, 1)
            rows = summarize_rounds(list_rows, round_count, "peer_s", "ours_s")
        else:
            rows = list_group_rows(part, name, len(CORE_IDS))
        print_table(f"{part}: {name}", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART[:TEXT]",
        help=f"of {', '.join(PARTS)} (default: all); TEXT selects the jobs whose name contains it",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="fewer rounds, no slow jobs; default parts: peers commands",
    )
    parser.add_argument("--rounds", type=int, metavar="N", help="the number of paired runs")
    parser.add_argument(
        "--release",
        type=lambda text: Path(text).resolve(),
        metavar="DIR",
        help="a checkout of an earlier release, to run the commands against",
    )
    options = parser.parse_args()
    if options.release and not (options.release / "src" / "scoregauge").is_dir():
        parser.error(f"--release must contain src/scoregauge; got {options.release}.")
    if options.quick:
        os.environ[QUICK_VARIABLE] = "1"
    selections = [
        text.partition(":") for text in options.parts or (QUICK_PARTS if options.quick else PARTS)
    ]
    if unknown_parts := [part for part, _, _ in selections if part not in PARTS]:
        parser.error(f"PART must be one of {', '.join(PARTS)}; got {unknown_parts[0]}.")
    for part, _, name_filter in selections:
        run_part(part, name_filter, options)
    if FAILURES:
        sys.exit("\n".join(FAILURES))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
    else:
        main()
