"""The four linking methods."""

import numpy as np

from scoregauge.core.errors import InputError, format_list
from scoregauge.equating.linking.anchors import AnchorPair
from scoregauge.equating.linking.constants import LinkingConstants, compute_moment_constants
from scoregauge.equating.linking.curve_matching import CurveCriterion, estimate_start

METHODS = ("mean_mean", "mean_sigma", "haebara", "stocking_lord")
ConstantsByMethod = dict[str, LinkingConstants]


def estimate_constants(pair: AnchorPair, *, symmetric: bool) -> ConstantsByMethod:
    """Return the constants of every method. They are NaN where the anchors determine none."""
    constants, start = compute_moment_constants(pair), estimate_start(pair)
    for method, by_item in ("haebara", True), ("stocking_lord", False):
        solution = constants[method] = CurveCriterion(pair, by_item, symmetric).minimize(start)
        if np.isfinite(solution.slope):
            start = np.array([solution.slope, solution.intercept])
    return constants


def validate_solution(constants: ConstantsByMethod, method: str, names: list[str]) -> None:
    if not np.isfinite(constants[method].slope):
        raise InputError(
            f"The anchors {format_list(names)} do not determine the constants of `method` "
            f"{method}. Check that they are the same items in both forms, or use more `anchors`."
        )
