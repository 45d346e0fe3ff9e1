"""The claims of Moses & Kim (2025), each as a statistic with limits."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from scoregauge.replications.findings import Finding, compute_end_ratios
from scoregauge.replications.recursion import published_values as published
from scoregauge.replications.recursion.published_values import PATTERN_ESTIMATORS as PATTERN
from scoregauge.replications.recursion.published_values import SUMMED_ESTIMATORS as SUMMED
from scoregauge.replications.recursion.values import get_model_curves, get_table4_draws, pivot_cells
from scoregauge.replications.selection import uses_stand_ins
from scoregauge.study.results import StudyResults

_MANIPULATED_ROWS = pd.MultiIndex.from_product(
    [published.FIRST_DATASET.values(), published.MANIPULATION_LABELS],
    names=["model", "manipulation"],
)


def list_findings(
    results: StudyResults, moments: pd.DataFrame, table3: pd.DataFrame, table4: pd.DataFrame
) -> list[Finding]:
    """Return the findings, given the cells of Tables 2, 3 and 4."""
    second_dataset = [*_check_table4(results, table4), *_check_curves(results)]
    has_stand_ins = uses_stand_ins(results, items=list(published.SECOND_DATASET))
    return [
        *_check_printed_cells(moments, table3),
        *_check_manipulations(table3),
        *_check_simulation(table3),
        *(replace(finding, uses_stand_ins=has_stand_ins) for finding in second_dataset),
    ]


def _check_printed_cells(moments: pd.DataFrame, table3: pd.DataFrame) -> Iterator[Finding]:
    first_dataset = moments[moments["dataset"] == "first"]
    gap = (first_dataset["ours"] - first_dataset["published"]).abs().max()
    yield Finding("Table 2: the first dataset's means and SDs.", "largest gap", gap, at_most=0.015)

    has_ability_error = table3["manipulation"].isin(list(published.ABILITY_ERRORS))
    gaps = (table3["replicated"] - table3["published"]).abs()
    fixed_gaps = gaps[~has_ability_error].dropna()
    yield Finding(
        "Table 3: the cells without a random draw.",
        "largest gap",
        fixed_gaps.max(),
        at_most=0.01,
        remark=f"{(fixed_gaps <= 0.002).sum()} of {len(fixed_gaps)} are within 0.002",
    )
    yield Finding(
        "Table 3: the rows with N(0, 2) added to θ.",
        "largest gap under the nearer of two readings",
        gaps[has_ability_error].groupby(table3["manipulation"]).max().min(),
        at_most=0.01,
    )
    yield Finding(
        "Alpha is .860 for summed scores and .944 for weighted ones.",
        remark="needs the responses, which are not distributed",
    )


def _check_manipulations(table3: pd.DataFrame) -> Iterator[Finding]:
    replicated = pivot_cells(table3, "replicated", _MANIPULATED_ROWS)
    rasch, guessing = replicated.loc["rasch"], replicated.loc["3pl"]
    gains = guessing.loc["none"] - rasch.loc["none"]
    for subject, estimators in (
        ("Reliabilities", published.ESTIMATORS),
        ("For patterns, they", PATTERN),
    ):
        claim = f"{subject} are lower under the Rasch model than under the 3PL."
        yield Finding(claim, "smallest 3PL less Rasch", gains[estimators].min(), at_least=0)

    rasch_losses, losses = rasch.loc["none"] - rasch, guessing.loc["none"] - guessing
    smallest_losses = {
        "Raising b": pd.concat([rasch_losses.loc["b+2"], losses.loc["b+2"]]).min(),
        "Lowering a": losses.loc["a-0.5"].min(),
    }
    for manipulation, loss in smallest_losses.items():
        yield Finding(f"{manipulation} lowers reliability.", "smallest loss", loss, at_least=0)
    yield Finding(
        "Under the Rasch model, error in θ costs more than raising b.",
        "smallest difference of losses, with an error in each response",
        (rasch_losses.loc[published.PER_RESPONSE_ERROR] - rasch_losses.loc["b+2"]).min(),
        at_least=0,
    )
    abilities, scores = ["mle", "tcc", "eap", "sum_eap"], ["weighted", "sum"]
    for claim, loss, most_affected, others in (
        ("Under the Rasch model, raising b", rasch_losses.loc["b+2"], abilities, scores),
        ("Under the 3PL, raising b", losses.loc["b+2"], SUMMED, PATTERN),
        ("Lowering a", losses.loc["a-0.5"], SUMMED, PATTERN),
    ):
        subject = "ability estimates" if most_affected is abilities else "summed-score estimators"
        yield Finding(
            f"{claim} affects the {subject} most.",
            "their smallest loss less the others' largest",
            loss[most_affected].min() - loss[others].max(),
            at_least=0,
        )
    yield Finding(
        "Less guessing raises the reliability of summed scores.",
        "smallest gain",
        -losses.loc["c-0.15", SUMMED].max(),
        at_least=0,
    )
    actual = pivot_cells(table3, "actual", _MANIPULATED_ROWS).loc["3pl"]
    for table, method in (guessing, "by the paper's method"), (actual, "as examinees get them"):
        yield Finding(
            f"More guessing raises the reliability of pattern scores ({method}).",
            "smallest gain",
            (table.loc["c+0.15"] - table.loc["none"])[PATTERN].min(),
            at_least=0,
        )


def _check_simulation(table3: pd.DataFrame) -> Iterator[Finding]:
    rows = _MANIPULATED_ROWS.drop(published.PER_RESPONSE_ERROR, level="manipulation")
    replicated, simulated, standard_errors = (
        pivot_cells(table3, column, rows) for column in ("replicated", "simulated", "simulated_se")
    )
    inflation = replicated - simulated
    pattern_inflation = inflation.loc["3pl", PATTERN].stack().dropna()
    yield Finding(
        "Simulation shows the 3PL pattern reliabilities to be too high.",
        "smallest excess, in standard errors",
        (inflation / standard_errors).loc["3pl", PATTERN].min(axis=None),
        at_least=2,
    )
    yield Finding(
        "They are too high by more than 0.1.",
        "smallest excess",
        pattern_inflation.min(),
        at_least=0.1,
        remark=f"{(pattern_inflation > 0.1).sum()} of {len(pattern_inflation)} cells exceed 0.1",
    )
    other_gaps = pd.concat([inflation.loc["rasch"], inflation.loc["3pl", SUMMED]]).abs()
    yield Finding(
        "The other reliabilities are usually similar in simulation.",
        "90th percentile of the gaps",
        other_gaps.stack().quantile(0.9),
        at_most=0.02,
    )


def _check_table4(results: StudyResults, table4: pd.DataFrame) -> Iterator[Finding]:
    gaps = (table4["replicated"] - table4["published"]).abs()
    yield Finding(
        "Table 4: the printed values.",
        "largest gap from our mean, in SDs over draws",
        (gaps / table4["sd"].where(table4["sd"] > 0)).max(),
        at_most=3,
        remark=f"the mean gap is {gaps.mean():.3f}",
    )
    draws = get_table4_draws(results)
    by_model = {model: draws[model] for model in published.SECOND_DATASET.values()}

    def select_length(table: pd.DataFrame, test_length: int) -> pd.DataFrame:
        return table.xs(test_length, axis=1, level="test_length")

    def select_estimators(table: pd.DataFrame, estimators: list[str]) -> pd.DataFrame:
        return table.loc[:, table.columns.isin(estimators, level="estimator")]

    short, medium, long = (select_length(draws, length) for length in published.TEST_LENGTHS)
    gains = np.minimum(medium - short, long - medium)
    yield Finding("Reliability rises with test length.", "smallest gain", gains.min(axis=1), 0)

    first_gains, second_gains = by_model["2pl"] - by_model["1pl"], by_model["3pl"] - by_model["2pl"]
    yield Finding(
        "Pattern reliabilities rise from the 1PL to the 3PL.",
        "smallest gain from one model to the next",
        select_estimators(np.minimum(first_gains, second_gains), PATTERN).min(axis=1),
        at_least=0,
    )
    yield Finding(
        "Summed-score reliabilities are very similar under the 1PL and the 2PL.",
        "mean absolute difference",
        select_estimators(first_gains, SUMMED).abs().mean(axis=1),
        at_most=0.04,
    )
    yield Finding(
        "They are usually lower under the 3PL.",
        "median of 3PL less 2PL",
        select_estimators(second_gains, SUMMED).median(axis=1),
        at_most=0,
    )
    spreads = draws.T.groupby(["test_length", "estimator"]).agg(np.ptp).T
    yield Finding(
        "The model matters less for summed scores than for patterns.",
        "ratio of their mean ranges over models",
        select_estimators(spreads, SUMMED).mean(axis=1)
        / select_estimators(spreads, PATTERN).mean(axis=1),
        at_most=1,
    )
    inflation = select_estimators((draws - get_table4_draws(results, "simulation"))["3pl"], PATTERN)
    yield Finding(
        "The 3PL pattern reliabilities are inflated more at 25 items than at 100.",
        "smallest difference of the excess over simulation",
        (select_length(inflation, 25) - select_length(inflation, 100)).min(axis=1),
        at_least=0,
    )


def _reduce_models(
    curves: dict[str, pd.DataFrame], compute_statistic: Callable[[pd.DataFrame], pd.Series]
) -> pd.DataFrame:
    """Return a statistic of each curve, with a row for each draw and a column for each model."""
    return pd.DataFrame({model: compute_statistic(table) for model, table in curves.items()})


def _correlate_with_theta(curves: pd.DataFrame) -> pd.Series:
    return curves.corrwith(curves.columns.to_series(), axis=1)


def _check_curves(results: StudyResults) -> Iterator[Finding]:
    biases, csems = (
        {name: get_model_curves(results, index, name) for name in published.ESTIMATORS}
        for index in ("conditional_bias", "csem")
    )
    if any(curves.empty for by_model in csems.values() for curves in by_model.values()):
        yield Finding("Figures 1 to 4.", remark="the study lacks these curves")
        return
    yield Finding(
        "Figure 1: information gives the 3PL MLE biases below −5.",
        "lowest bias",
        get_model_curves(results, "lord_bias")["3pl"].min(axis=1),
        at_most=-5,
    )
    yield Finding(
        "Figure 1: it gives CSEMs that approach 5.",
        "largest CSEM",
        get_model_curves(results, "information_csem")["3pl"].max(axis=1),
        at_least=4,
        at_most=6,
    )
    yield from _check_biases(biases)
    yield from _check_csems(csems)


def _check_biases(biases: dict[str, dict[str, pd.DataFrame]]) -> Iterator[Finding]:
    has_sign_of_theta = _reduce_models(
        biases["mle"], lambda curves: (curves * curves.columns > 0).mean(axis=1)
    )
    yield Finding(
        "The MLE's bias is usually negative at low θ and positive at high θ.",
        "smallest proportion of θ on ±5, over models, at which it is",
        has_sign_of_theta.min(axis=1),
        at_least=0.5,
        remark="the bounds reverse it near ±5",
    )
    correlations = [_reduce_models(biases[n], _correlate_with_theta) for n in ("eap", "sum_eap")]
    yield Finding(
        "The EAPs' biases are negatively related to θ.",
        "largest correlation over models, on ±5",
        np.maximum(*correlations).max(axis=1),
        at_most=0,
    )
    sizes = {
        name: _reduce_models(biases[name], lambda curves: curves.abs().mean(axis=1))
        for name in biases
    }
    ratios = sizes["tcc"] / sizes["mle"]
    statistic = "ratio of mean absolute biases"
    claim = "The TCC's bias is similar to the MLE's under the 2PL."
    yield Finding(claim, statistic, ratios["2pl"], at_least=0.8, at_most=1.25)
    yield Finding("It is larger under the 3PL.", statistic, ratios["3pl"], at_least=1.1)
    score_biases = pd.concat([*biases["weighted"].values(), *biases["sum"].values()], axis=1)
    yield Finding(
        "The scores are nearly unbiased.",
        "largest bias, in points",
        score_biases.abs().max(axis=1),
        at_most=0.01,
    )


def _check_csems(csems: dict[str, dict[str, pd.DataFrame]]) -> Iterator[Finding]:
    def join_end_ratios(*estimators: str) -> pd.DataFrame:
        curves = [table for name in estimators for table in csems[name].values()]
        return pd.concat(map(compute_end_ratios, curves), axis=1)

    yield Finding(
        "The scores' CSEMs have an inverted U shape.",
        "largest ratio of the CSEM at ±5 to the maximum on that side",
        join_end_ratios("weighted", "sum").max(axis=1),
        at_most=0.99,
    )
    for subject, estimators in ("MLE and TCC", ("mle", "tcc")), ("EAP", ("eap", "sum_eap")):
        yield Finding(
            f"Ability CSEMs are U-shaped ({subject}).",
            "median ratio of the CSEM at ±5 to the maximum on that side",
            join_end_ratios(*estimators).median(axis=1),
            at_least=0.95,
        )
    ratios = csems["weighted"]["1pl"] / csems["sum"]["1pl"]
    yield Finding(
        "Under the 1PL, the two scores' CSEMs differ by a factor of 0.54.",
        "largest gap of their ratio from 0.54",
        (ratios - 0.54).abs().max(axis=1),
        at_most=0.005,
    )
    summed = csems["sum"]["3pl"]
    yield Finding(
        "Under the 3PL, the summed score's CSEM is relatively large at low θ.",
        "ratio of its means below −2 and above 2",
        summed.loc[:, :-2].mean(axis=1) / summed.loc[:, 2:].mean(axis=1),
        at_least=1.1,
    )
    means = {name: _reduce_models(csems[name], lambda c: c.mean(axis=1)) for name in csems}
    ratios, statistic = means["tcc"] / means["mle"], "ratio of mean CSEMs, on ±5"
    claim = "The TCC's CSEM is similar to the MLE's under the 2PL."
    yield Finding(claim, statistic, ratios["2pl"], at_least=0.9, at_most=1.1)
    yield Finding("It is larger under the 3PL.", statistic, ratios["3pl"], at_least=1.1)
    is_smallest = {
        model: np.maximum(csems["eap"][model], csems["sum_eap"][model])
        < np.minimum(csems["mle"][model], csems["tcc"][model])
        for model in csems["eap"]
    }
    yield Finding(
        "The EAPs usually have the smallest CSEMs.",
        "smallest proportion of θ, over models, at which both do",
        _reduce_models(is_smallest, lambda table: table.mean(axis=1)).min(axis=1),
        at_least=0.5,
    )
