"""Timing of functions and of whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any, NamedTuple

QUICK_VARIABLE = "SCOREGAUGE_BENCHMARK_QUICK"
CORE_IDS = sorted(os.sched_getaffinity(0))
_THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")]
_MAX_REPEATED_SECONDS = 15


class Timing(NamedTuple):
    result: Any
    seconds: float


class ProcessRun(NamedTuple):
    """`peak_megabytes` is the largest resident set of the process or any of its children."""

    output: str
    seconds: float
    peak_megabytes: int


def is_quick_run():
    """Return whether `run.py --quick` is running, in this process or in its parent."""
    return QUICK_VARIABLE in os.environ


def measure_runtime(function):
    """Return the result of `function` and its median time over about a second of calls.

    The first call may compile, so it counts only if it is too long for that to matter.
    """
    budget_seconds = 0.2 if is_quick_run() else 1.0
    durations = []
    while not durations or (
        durations[0] < _MAX_REPEATED_SECONDS and sum(durations[1:]) < budget_seconds
    ):
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
    return Timing(result, statistics.median(durations[1:] or durations))


def run_python(arguments, core_count, directory=None, environment=None):
    """Run Python with `arguments` in a new process that is pinned to `core_count` cores."""
    thread_limits = dict.fromkeys(_THREAD_VARIABLES, str(core_count))
    core_list = ",".join(map(str, CORE_IDS[:core_count]))
    command = ["taskset", "-c", core_list, sys.executable, *map(str, arguments)]
    # An installed package has bytecode, so a checkout may write its own.
    environment = os.environ | thread_limits | {"PYTHONDONTWRITEBYTECODE": ""} | (environment or {})
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=environment,
            stdout=output,
            stderr=errors,
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{output.read()}{errors.read()}")
        return ProcessRun(output.read(), seconds, usage.ru_maxrss // 1024)


def compute_median_ratio(numerators, denominators):
    """Return the median ratio of paired times, which a drift in machine speed leaves unchanged."""
    return statistics.median(a / b for a, b in zip(numerators, denominators, strict=True))
