"""The claims of Glas (2019) on equating errors, each as a statistic with limits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from scoregauge.replications.findings import Finding
from scoregauge.replications.glas.equating.example import (
    FAILURE_RATE_TOLERANCE,
    FORMS,
    simulate_examples,
)
from scoregauge.replications.glas.equating.values import get_median_errors
from scoregauge.replications.selection import select_rows, uses_stand_ins
from scoregauge.study.results import StudyResults

_EQUATIONS = {"eq11_12": "11.12", "eq11_14": "11.14", "eq11_16": "11.16"}
_CLOSE_RATIO = 1.25
_BEST_DESIGN = {"test_length": 40, "anchor": 20, "linking_size": 1600}


def list_findings(results: StudyResults) -> list[Finding]:
    common_items, common_examinees = (
        get_median_errors(results, link) for link in ("common_items", "common_examinees")
    )
    pool_findings = [
        *_check_common_items(common_items),
        *_check_common_examinees(common_items, common_examinees),
    ]
    has_stand_ins = uses_stand_ins(results, design=["common_items", "common_examinees"])
    return [
        *(replace(finding, uses_stand_ins=True) for finding in _check_example(results)),
        Finding("The values in Tables 11.4 and 11.5.", remark="our copy lacks the tables' bodies"),
        *(replace(finding, uses_stand_ins=has_stand_ins) for finding in pool_findings),
    ]


def _check_example(results: StudyResults) -> Iterator[Finding]:
    unselected, matching = simulate_examples(results.config["seed"])
    for name, form in FORMS.items():
        rate = form.printed_failure_rate
        yield Finding(
            f"Example: {rate:.0%} of sample {name} score {form.cut_score} or less.",
            "proportion",
            unselected[name],
            at_least=rate - FAILURE_RATE_TOLERANCE,
            at_most=rate + FAILURE_RATE_TOLERANCE,
        )
    selections = {"any item set": unselected, "sets tuned to those rates by selection": matching}
    for label, selected in selections.items():
        claim = f"Example: a score of 4 on A lies at θ = 0.02 ({label})."
        yield Finding(claim, "θ", selected["theta"], at_least=-0.08, at_most=0.12)
        claim = f"Example: that θ is best matched by 6 on B ({label})."
        yield Finding(claim, "matching score", selected["matching_score"], at_least=6, at_most=6)


def _average_by_pool(errors: pd.DataFrame, **levels: object) -> pd.DataFrame:
    """Return each pool's mean errors over the conditions at `levels`."""
    rows = select_rows(errors.reset_index(), **levels)
    return rows.groupby("items")[list(errors.columns)].mean()


def _check_common_items(errors: pd.DataFrame) -> Iterator[Finding]:
    def compute_ratios(numerator: tuple[int, int], denominator: tuple[int, int]) -> pd.DataFrame:
        """Each argument is a test length and an anchor length."""
        first, second = (
            _average_by_pool(errors, test_length=test_length, anchor=anchor)
            for test_length, anchor in (numerator, denominator)
        )
        return first / second

    length_ratios = np.minimum(compute_ratios((20, 10), (50, 10)), compute_ratios((10, 5), (20, 5)))
    for column, equation in _EQUATIONS.items():
        yield Finding(
            f"Test length always has a substantial effect on error {equation}.",
            "at equal anchors, smaller of the ratios of 20 to 50 items and of 10 to 20",
            length_ratios[column],
            at_least=1.1,
        )
    for test_length, long_anchor, short_anchor in (50, 30, 10), (20, 10, 5):
        ratios = compute_ratios((test_length, short_anchor), (test_length, long_anchor))
        statistic = f"ratio of an anchor of {short_anchor} to one of {long_anchor}"
        yield Finding(
            f"With {test_length} items, a shorter anchor raises errors 11.12 and 11.14.",
            f"smaller {statistic}",
            ratios[["eq11_12", "eq11_14"]].min(axis=1),
            at_least=1.02,
        )
        if test_length == 50:
            claim, limits = "Its effect on error 11.16 is small.", (0.95, 1.05)
        else:
            claim, limits = "It raises error 11.16 slightly.", (1.005, 1.1)
        yield Finding(claim, statistic, ratios["eq11_16"], *limits)
    for factor, subject in ("cuts", "cut's position"), ("second_population", "groups' difference"):
        means = errors[list(_EQUATIONS)].groupby(["items", factor]).mean().groupby("items")
        yield Finding(
            f"The {subject} has no marked effect.",
            "largest ratio between its levels, over the three errors",
            (means.max() / means.min()).max(axis=1),
            at_most=1.15,
        )


def _check_common_examinees(common_items: pd.DataFrame, errors: pd.DataFrame) -> Iterator[Finding]:
    ratios = _average_by_pool(errors) / _average_by_pool(common_items)
    yield Finding(
        "Common students link much worse than common items.",
        "smaller ratio of the means of errors 11.12 and 11.14",
        ratios[["eq11_12", "eq11_14"]].min(axis=1),
        at_least=1.5,
    )
    # The forms of 10 items are left out, since they are far shorter than any here.
    reference = select_rows(common_items.reset_index(), test_length=[20, 50])
    limits = reference.groupby("items")[list(_EQUATIONS)].max()
    relative_errors = errors[list(_EQUATIONS)].div(limits, level="items").max(axis=1)
    designs = relative_errors.rename("ratio").reset_index()
    statistic = "largest ratio of an error to its maximum with common items, on 20 or 50 items"
    yield Finding(
        "40 items with 1,600 linking students on 20 items come close to common items.",
        statistic,
        select_rows(designs, **_BEST_DESIGN)["ratio"],
        at_most=_CLOSE_RATIO,
    )
    yield Finding(
        "Only that design comes close.",
        f"number of designs in which that ratio is at most {_CLOSE_RATIO}",
        (designs["ratio"] <= _CLOSE_RATIO).groupby(designs["items"]).sum(),
        at_least=1,
        at_most=1,
    )
    best = _average_by_pool(errors, **_BEST_DESIGN)
    weak_links = select_rows(
        errors.reset_index(), test_length=40, anchor=4, linking_size=[100, 400, 800]
    )
    growth = weak_links.groupby("items")[list(errors.columns)].min() / best
    yield Finding(
        "With 4 linking items and up to 800 students, error 11.16 becomes extremely poor.",
        "smallest ratio to that design",
        growth["eq11_16"],
        at_least=2,
        remark=f"the ratio for its linking part is {growth['linking'].median():.1f}",
    )
