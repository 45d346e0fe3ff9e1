"""`local_reliability` and its result."""

from __future__ import annotations

from typing import ClassVar

from scoregauge.analysis.local_reliability import compute_local_reliability
from scoregauge.api.inputs import ItemsLike, load_form
from scoregauge.api.result import Plot, Result, convert_result
from scoregauge.core.tables import ResultTables
from scoregauge.model.population import PopulationLike


class LocalReliability(Result, ResultTables):
    """The result of `local_reliability`.

    Attributes
    ----------
    reliability : DataFrame
        1 - E(posterior variance) / Var(theta), for response patterns and for summed scores.
    by_score : DataFrame
        The MAP and EAP with their SDs at each summed score s. Its `variance` is `within_patterns`,
        E(Var(theta | pattern) | s), plus `between_patterns`, Var(E(theta | pattern) | s).

    Examples
    --------
    >>> list(sg.local_reliability(sg.example_test().select(range(6))).tables)
    ['reliability', 'by_score']
    """

    command = "local_reliability"
    title = "Local reliability"
    table_captions: ClassVar = {
        "reliability": "Reliability of patterns and of summed scores.",
        "by_score": "The posterior of θ at each summed score.",
    }
    plots: ClassVar = {
        "variances": Plot(
            "scoregauge.reporting.figures:plot_score_variances",
            "The posterior variance at each summed score, and its two parts.",
        )
    }


def local_reliability(
    test: ItemsLike, *, population: PopulationLike | None = None
) -> LocalReliability:
    """Split Var(theta | summed score) into the pattern's own error and what summing discards.

    Parameters
    ----------
    test : Test, Calibration, DataFrame or path
        The items; of a calibration, those of its reference group.
    population : distribution or (mean, sd), optional
        By default the items' own, or N(0, 1) if they are on that metric.

    Returns
    -------
    LocalReliability

    Examples
    --------
    >>> result = sg.local_reliability(sg.example_test().select(range(6)))
    >>> result.reliability["scored_by"].tolist()
    ['pattern', 'sum']
    """
    tables = compute_local_reliability(load_form(test), population=population)
    return convert_result(LocalReliability, tables)
