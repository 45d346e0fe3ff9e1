"""Fit statistics beside Python mirt's. Both start from the responses, and compute any EAPs."""

import mirt
import numpy as np
from comparison import build_comparison_row, build_mirt_model
from inputs import build_test, simulate_responses
from mirt import diagnostics
from timing import measure_runtime

import scoregauge as sg


def list_fit_jobs():
    test = build_test("3pl", 50)
    codes = simulate_responses(test, 100_000)
    model = build_mirt_model(test)
    upper_triangle = np.triu_indices(len(test), k=1)

    def diagnose(statistics):
        return sg.diagnose(test, codes, population=(0, 1), statistics=statistics)

    def compute_peer_eap():
        return mirt.fscores(model, codes, "EAP", n_quadpts=61).theta

    def compute_peer_s_x2():
        return diagnostics.compute_s_x2(model, codes, n_quadpts=61)["S_X2"]

    def compute_peer_infit(theta):
        return diagnostics.compute_itemfit(model, codes, ["infit", "outfit"], theta)["infit"]

    def compute_peer_q3(theta):
        return diagnostics.compute_q3(model, codes, theta)[upper_triangle]

    def compute_peer_lz(theta):
        return diagnostics.compute_personfit(model, codes, theta, ["lz"])["lz"]

    def compute_all_peer_statistics():
        theta = compute_peer_eap()
        compute_peer_s_x2(), compute_peer_infit(theta), compute_peer_lz(theta)
        return compute_peer_q3(theta)

    jobs = {
        "S-X²": (lambda: diagnose("s_x2").item_fit["s_x2"], compute_peer_s_x2),
        "infit and outfit": (
            lambda: diagnose("infit").item_fit["infit"],
            lambda: compute_peer_infit(compute_peer_eap()),
        ),
        "Q3 (ours with its reference)": (
            lambda: diagnose("q3").local_dependence["q3"],
            lambda: compute_peer_q3(compute_peer_eap()),
        ),
        "lz": (
            lambda: diagnose("person_fit").person_fit["lz"],
            lambda: compute_peer_lz(compute_peer_eap()),
        ),
        "all four": (
            lambda: diagnose("s_x2,infit,q3,person_fit").local_dependence["q3"],
            compute_all_peer_statistics,
        ),
    }
    for name, (function, peer_function) in jobs.items():
        label = f"{name}, 100,000 × 50 3PL"
        yield build_comparison_row(
            label, measure_runtime(function), {"Python mirt": measure_runtime(peer_function)}
        )
