"""Adapters for the peers, and the table row that compares us with the fastest of them."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import mirt
import numpy as np
import pandas as pd
from timing import Timing

HAS_R = shutil.which("Rscript") is not None


def run_r_job(job_name, model="", **tables):
    """Run a job of peers.R on `tables`, and return its result and time."""
    with tempfile.TemporaryDirectory() as directory:
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(Path(directory, f"{name}.csv"), index=False)
        command = ["Rscript", Path(__file__).with_name("peers.R"), job_name, model, directory]
        subprocess.run(command, check=True, capture_output=True)
        seconds = float(Path(directory, "seconds.txt").read_text())
        return Timing(np.loadtxt(Path(directory, "answer.csv")), seconds)


def build_mirt_model(test):
    """Return Python mirt's model of a 3PL or GRM test."""
    difficulties = test.difficulties
    if test.models[0] == "3pl":
        model = mirt.ThreeParameterLogistic(len(test)).set_parameters(
            discrimination=test.slopes,
            difficulty=difficulties[:, 0],
            guessing=test.get_parameter("c", 0),
        )
    else:
        model = mirt.GradedResponseModel(len(test), difficulties.shape[1] + 1).set_parameters(
            discrimination=test.slopes, thresholds=difficulties
        )
    model._is_fitted = True  # mirt refuses to score with a model that it did not fit
    return model


def convert_to_mirt_codes(codes):
    return np.nan_to_num(codes, nan=-1).astype(np.int64)


def describe_differences(actual, expected):
    differences = np.abs(np.ravel(actual) - np.ravel(expected))
    return f"median gap {np.nanmedian(differences):.0e}, largest {np.nanmax(differences):.0e}"


def build_comparison_row(job_name, timing, peer_timings, compare_results=describe_differences):
    """Compare our `timing` with the fastest of `peer_timings`, a mapping by peer name."""
    peer_name = min(peer_timings, key=lambda name: peer_timings[name].seconds)
    return {
        "job": job_name,
        "ours_s": timing.seconds,
        "fastest_peer": peer_name,
        "peer_s": peer_timings[peer_name].seconds,
        "answers": compare_results(timing.result, peer_timings[peer_name].result),
    }
