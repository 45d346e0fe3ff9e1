"""`link` and its result."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from scoregauge.api.inputs import ItemsLike, load_items
from scoregauge.api.result import Plot, Result
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.core.tables import ResultTables
from scoregauge.equating.linking.analysis import LinkAnalysis
from scoregauge.equating.linking.forms import LinkedForms
from scoregauge.equating.linking.link import link_forms
from scoregauge.model.population import PopulationLike
from scoregauge.model.test import Test


class Linking(Result, ResultTables):
    """The result of `link`. Pass it, or its saved directory, to `equate`.

    Attributes
    ----------
    constants, constants_without_drift : DataFrame
        Each method's slope and intercept with standard errors, from all anchors and from those
        that are not flagged.
    drift : DataFrame
        Each anchor's `rmsd`, and whether it is `flagged`.
    items : DataFrame
        The source's items on the target's scale. `test` holds them as a `Test`.

    Examples
    --------
    >>> test = sg.example_test()
    >>> len(sg.link(test.rescale(2, 1), test).test)
    24
    """

    command = "link"
    title = "Linking"
    table_captions: ClassVar = {
        "constants": "Linking constants from all anchors: θ on the target's scale is slope · θ + "
        "intercept.",
        "constants_without_drift": "Linking constants without the anchors flagged for drift.",
        "drift": "Anchor drift: source minus target expected score, as a proportion of the item's "
        "maximum. A positive mean difference is an item that is easier in the source.",
        "items": "The source's items on the target's scale.",
    }
    plots: ClassVar = {
        "drift": Plot(
            "scoregauge.reporting.equating_figures:plot_anchor_drift",
            "The anchors' difficulties in both calibrations, and their drift.",
        ),
        "curves": Plot(
            "scoregauge.reporting.equating_figures:plot_anchor_curves",
            "The characteristic curves of the anchors that were used, after linking.",
        ),
    }

    def __init__(self, analysis: LinkAnalysis) -> None:
        self._analysis = analysis

    def __getattr__(self, name: str) -> pd.DataFrame:
        if not name.startswith("_") and name in self.tables:
            return self.tables[name]
        return super().__getattr__(name)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return self._analysis.build_tables()

    @cached_property
    def notes(self) -> list[str]:
        return self._analysis.build_notes()

    @property
    def constants(self) -> pd.DataFrame:
        has_tables = "tables" in vars(self)
        return self.tables["constants"] if has_tables else self._analysis.constants_table

    @cached_property
    def forms(self) -> LinkedForms:
        is_loaded = "_analysis" not in vars(self)
        return LinkedForms.from_dict(self.metadata) if is_loaded else self._analysis.forms

    @property
    def test(self) -> Test:
        """The source's items and population on the target's scale."""
        return self.forms.source

    def _build_metadata(self) -> dict[str, Any]:
        return self.forms.to_dict()


@limit_blas_threads()
def link(
    source: ItemsLike,
    target: ItemsLike,
    *,
    method: str = "stocking_lord",
    anchors: str | Iterable[object] | None = None,
    exclude: str | Iterable[object] = (),
    drop_drifting: bool = False,
    drift_threshold: float = 0.04,
    population: PopulationLike | None = None,
    source_population: PopulationLike | None = None,
    symmetric: bool = False,
) -> Linking:
    """Put the items of one calibration on the theta scale of another, through common items.

    Parameters
    ----------
    source, target : Test, Calibration, DataFrame or path
        The items to rescale, and those that define the scale. Calibrations add standard errors.
    method : {"stocking_lord", "haebara", "mean_mean", "mean_sigma"}
        The method that rescales the items. The constants of all four are reported.
    anchors : list of str, optional
        By default, every item name in both, except those that a yes/no column `anchor` or `common`
        marks with no.
    exclude : list of str, optional
        Common items that are not to be anchors.
    drop_drifting : bool, default False
        Rescale the items without the anchors that are flagged for drift.
    drift_threshold : float, default 0.04
        The smallest `rmsd` at which a significant difference is flagged.
    population : distribution or (mean, sd), optional
        The target's population, which weights the curves. By default, the target's own.
    source_population : distribution or (mean, sd), optional
        The source's population, on the source's scale.
    symmetric : bool, default False
        Add the differences on the source's scale to the Haebara and Stocking-Lord criteria.

    Returns
    -------
    Linking

    Examples
    --------
    >>> test = sg.example_test()
    >>> constants = sg.link(test.rescale(2, 1), test).constants
    >>> constants[["slope", "intercept"]].round(6).iloc[-1].tolist()
    [0.5, -0.5]
    """
    analysis = link_forms(
        load_items(source, "source"),
        load_items(target, "target"),
        method=method,
        anchors=anchors,
        exclude=exclude,
        drop_drifting=drop_drifting,
        drift_threshold=drift_threshold,
        population=population,
        source_population=source_population,
        symmetric=symmetric,
    )
    return Linking(analysis)
