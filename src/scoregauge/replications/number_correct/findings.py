"""The claims of the number-correct paper, each as a statistic with limits."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from scoregauge.replications.findings import Finding, compute_end_ratios
from scoregauge.replications.number_correct.published_values import (
    ESTIMATES,
    NARROW_EAP,
    NUMBER_CORRECT,
    TCC,
    TESTS,
    WIDE_EAP,
    Interval,
    PublishedTest,
)
from scoregauge.replications.number_correct.values import UNRESTRICTED_TCC, ItemSetResults
from scoregauge.study.results import StudyResults

_ROUNDING = 0.005  # of a value that the paper gives to two places
_SIMILAR_CSEM_GAP = 0.1
_LARGER_CSEM_RATIO = 1.25


def list_findings(results: StudyResults) -> list[Finding]:
    findings = []
    for test in TESTS:
        item_sets = ItemSetResults.from_all_stand_ins(results, test)
        checks = [_check_reliabilities]
        if not item_sets.get_curves("csem", TCC).empty:
            checks += [_check_conditional_reliability, _check_biases, _check_csems, _check_extremes]
        findings += [
            replace(
                finding,
                claim=f"{test.name}: {finding.claim}.",
                uses_stand_ins=item_sets.has_stand_ins,
            )
            for check in checks
            for finding in check(test, item_sets)
        ]
    return findings


def _select_inside(curves: pd.DataFrame, interval: Interval) -> pd.DataFrame:
    return curves.loc[:, interval[0] : interval[1]]


def _select_outside(curves: pd.DataFrame, interval: Interval) -> pd.DataFrame:
    return curves.drop(columns=_select_inside(curves, interval).columns)


def _format_interval(interval: Interval) -> str:
    return "({:g}, {:g})".format(*interval).replace("-", "−")


def _check_reliabilities(test: PublishedTest, item_sets: ItemSetResults) -> Iterator[Finding]:
    yield Finding(
        f"the number-correct score has reliability {test.reliabilities[NUMBER_CORRECT]:.3f}",
        remark="the packaged stand-ins are tuned to this",
    )
    reliabilities = {score: item_sets.get_values("parallel_forms", score) for score in ESTIMATES}
    for score in ESTIMATES:
        printed = test.reliabilities[score]
        lower, upper = round(printed - 0.003, 3), round(printed + 0.003, 3)
        claim = f"{score} has reliability {printed:.3f}"
        yield Finding(claim, "reliability", reliabilities[score], at_least=lower, at_most=upper)
    for lower_score, higher_score in pairwise(
        sorted(ESTIMATES, key=test.reliabilities.__getitem__)
    ):
        claim = f"{higher_score} is more reliable than {lower_score}"
        yield Finding(
            claim,
            "difference",
            reliabilities[higher_score] - reliabilities[lower_score],
            at_least=0,
        )
    yield Finding(
        "a 3PL curve essentially coincides with the characteristic curve",
        "1 − R²",
        1 - item_sets.get_values("r_squared", TCC),
        at_most=0.001,
    )


def _check_conditional_reliability(
    test: PublishedTest, item_sets: ItemSetResults
) -> Iterator[Finding]:
    curves = item_sets.get_curves("conditional_reliability")
    yield Finding(
        f"conditional reliability is .80 or more on {_format_interval(test.reliable_interval)}",
        "minimum there",
        _select_inside(curves, test.reliable_interval).min(axis=1),
        at_least=0.8 - _ROUNDING,
    )
    claim, peaks = "it measures best at {} θ", curves.idxmax(axis=1)
    if test.is_easy:
        yield Finding(claim.format("low"), "θ of the maximum", peaks, at_most=-0.1)
    else:
        yield Finding(claim.format("high"), "θ of the maximum", peaks, at_least=0.1)
    if test.conditional_reliability_range:
        lower, upper = test.conditional_reliability_range
        yield Finding(
            f"conditional reliability lies between {lower:.2f} and {upper:.2f} at all θ",
            "largest excursion, on ±4",
            np.maximum(lower - curves.min(axis=1), curves.max(axis=1) - upper).clip(lower=0),
            at_most=_ROUNDING,
        )


def _check_biases(test: PublishedTest, item_sets: ItemSetResults) -> Iterator[Finding]:
    biases = {score: item_sets.get_curves("conditional_bias", score).abs() for score in ESTIMATES}
    sizes = {score: curves.mean(axis=1) for score, curves in biases.items()}
    yield Finding(
        f"{TCC} is essentially unbiased", "largest bias on ±4", biases[TCC].max(axis=1), at_most=0.3
    )
    for score, margin in (TCC, "considerably"), (WIDE_EAP, "much"):
        yield Finding(
            f"{score} is {margin} less biased than {NARROW_EAP}",
            "ratio of mean absolute biases",
            sizes[score] / sizes[NARROW_EAP],
            at_most=0.5,
        )
    ratio = sizes[WIDE_EAP] / sizes[TCC]
    statistic = "ratio of mean absolute biases"
    if test.is_easy:
        yield Finding(f"{WIDE_EAP} is more biased than {TCC}", statistic, ratio, at_least=1)
    else:
        yield Finding(f"{WIDE_EAP} is about as biased as {TCC}", statistic, ratio, 0.67, 1.5)
    for score, interval in test.estimate_ranges.items():
        ends = item_sets.get_curves("conditional_mean", score).iloc[:, [0, -1]]
        yield Finding(
            f"the expected {score} ranges over {_format_interval(interval)}",
            "larger gap of the two ends",
            (ends - np.array(interval)).abs().max(axis=1),
            at_most=0.3,
            remark="median ends {:.1f} and {:.1f}".format(*ends.median()),
        )


def _check_csems(test: PublishedTest, item_sets: ItemSetResults) -> Iterator[Finding]:
    csems = {score: item_sets.get_curves("csem", score) for score in ESTIMATES}
    ranges = {score: curves.max(axis=1) - curves.min(axis=1) for score, curves in csems.items()}
    yield Finding(
        f"the SEMs of {NARROW_EAP} are very homogeneous",
        "their range over the smaller of the others' ranges",
        ranges[NARROW_EAP] / np.minimum(ranges[TCC], ranges[WIDE_EAP]),
        at_most=0.5,
    )
    for first, second, wording, interval in (
        (WIDE_EAP, NARROW_EAP, "similar", test.similar_eap_interval),
        (TCC, WIDE_EAP, "virtually identical", test.identical_csem_interval),
    ):
        yield Finding(
            f"{first} and {second} have {wording} SEMs on {_format_interval(interval)}",
            "largest gap there",
            _select_inside(csems[first] - csems[second], interval).abs().max(axis=1),
            at_most=_SIMILAR_CSEM_GAP,
        )
    for first, second, interval in (
        (WIDE_EAP, NARROW_EAP, test.similar_eap_interval),
        (TCC, NARROW_EAP, test.similar_tcc_interval),
        (TCC, WIDE_EAP, test.identical_csem_interval),
    ):
        yield Finding(
            f"{first} has much larger SEMs than {second} outside {_format_interval(interval)}",
            "mean ratio there",
            _select_outside(csems[first] / csems[second], interval).mean(axis=1),
            at_least=_LARGER_CSEM_RATIO,
        )


def _check_extremes(test: PublishedTest, item_sets: ItemSetResults) -> Iterator[Finding]:
    narrow, wide, unrestricted = (
        compute_end_ratios(item_sets.get_curves("csem", score))
        for score in (NARROW_EAP, WIDE_EAP, UNRESTRICTED_TCC)
    )
    statistic = "ratio of the SEM at ±4 to the maximum on that side"
    yield Finding(
        "the SEMs of both EAPs fall again at the extremes",
        f"largest {statistic}",
        pd.concat([narrow, wide], axis=1).max(axis=1),
        at_most=0.99,
    )
    yield Finding(
        f"without the fix-ups, the SEMs of {TCC} keep rising",
        f"with fix-ups of 1e-6 and no bounds, smallest {statistic}",
        unrestricted.min(axis=1),
        at_least=0.99,
    )
