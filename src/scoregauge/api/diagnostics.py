"""`diagnose` and its result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.api.inputs import ItemsLike, get_response_column, load_items
from scoregauge.api.result import Plot, Result
from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.core.tables import ResultTables
from scoregauge.diagnostics.classical import OptionChoices
from scoregauge.diagnostics.diagnose import DiagnosticOptions, diagnose_sample
from scoregauge.diagnostics.inputs import build_sample, count_estimated_parameters
from scoregauge.diagnostics.testlets import TESTLET_NOTE, merge_testlets
from scoregauge.io.chosen_options import KeyedResponses, read_keyed_responses
from scoregauge.io.response_coding import KeyLike, ResponseOptions
from scoregauge.io.responses import read_responses
from scoregauge.model.population import PopulationLike
from scoregauge.model.responses import Responses, encode_responses
from scoregauge.model.test import Test

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from scoregauge.api.calibration import Calibration
    from scoregauge.reporting.page import ReportFigure, Section
    from scoregauge.reporting.style import AxesLike

_FIGURES = "scoregauge.reporting.diagnostics_figures"
_CALIBRATION_TABLES = {"flags", "item_fit", "options", "local_dependence", "group_fit"}


class Diagnosis(Result, ResultTables):
    """The result of `diagnose`. Each table is an attribute.

    Attributes
    ----------
    flags : DataFrame
        One row for each flagged item or pair, with the `reason` and the `evidence`.
    item_fit : DataFrame
        `s_x2`, `df`, `p`, `infit`, `outfit`, `item_total_correlation`, `displacement`, `flagged`,
        `reason`, and the curve's `rmsd` and `curve_p`.
    local_dependence : DataFrame
        `item_1`, `item_2`, `q3`, `flagged`, `expected_q3` and `p`.
    person_fit : DataFrame
        By `row` of the responses, from 1: `eap`, `lz`, `p`, `infit`, `outfit` and `flagged`.
    options, curves : DataFrame
        The classical statistics of each option, and the points of the plotted item curves.
    groups, group_fit : DataFrame
        With `groups`: each group's population, and each item's fit in each group.

    Examples
    --------
    >>> test = sg.example_test()
    >>> result = sg.diagnose(test, sg.simulate(test, 500, rng=1))
    >>> len(result.local_dependence)
    276
    """

    command = "diagnose"
    title = "Model fit"
    plots: ClassVar = {
        "curves": Plot(
            f"{_FIGURES}:plot_worst_curves",
            "Observed against expected mean scores: flagged items first, then by RMSD.",
            "curves",
        ),
        "overview": Plot(
            f"{_FIGURES}:plot_item_overview", "Each item's misfit and discrimination.", "curves"
        ),
        "q3": Plot(
            f"{_FIGURES}:plot_q3",
            "Each pair's Q3, against its value under local independence.",
            "local_dependence",
        ),
        "person_fit": Plot(
            f"{_FIGURES}:plot_person_fit",
            "The standardized log-likelihood of the response patterns.",
            "person_fit",
        ),
    }

    def _build_sections(self, figures: Mapping[str, ReportFigure]) -> list[Section]:
        from scoregauge.reporting.diagnostics_report import build_diagnostics_sections

        return build_diagnostics_sections(self.tables, self.notes, figures)

    def plot_items(self, items: str | Iterable[str], *, ax: AxesLike = None) -> Figure:
        """Plot the observed against the expected curve of chosen items.

        Parameters
        ----------
        items : str or list of str
            The items' names.
        ax : matplotlib Axes or list of Axes, optional
            Where to draw, one for each item. By default, a new figure.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> test = sg.example_test()
        >>> result = sg.diagnose(test, sg.simulate(test, 500, rng=1))
        >>> len(result.plot_items(test.names[:2]).axes)
        2
        """
        from scoregauge.reporting.diagnostics_figures import plot_curves
        from scoregauge.reporting.style import apply_style

        names = [items] if isinstance(items, str) else [str(name) for name in items]
        available_names = dict.fromkeys(self.curves["item"])
        for name in names or [""]:
            if name not in available_names:
                message = format_unknown_value_message("item", name, available_names)
                raise InputError(f"`items`: {message}")
        with apply_style():
            return plot_curves(self, names, ax)


def diagnose(
    test: ItemsLike,
    responses: Responses | str | Path,
    *,
    groups: ArrayLike | str | None = None,
    population: PopulationLike | None = None,
    case_weights: ArrayLike | str | None = None,
    weight_type: str | None = None,
    key: KeyLike | None = None,
    fixed: bool | Iterable[str] = False,
    statistics: str | Iterable[str] | None = None,
    min_expected_count: float = 1.0,
) -> Diagnosis:
    """Check that the item parameters fit the responses, and flag what does not.

    Parameters
    ----------
    test : Test, Calibration, DataFrame or path
        The items.
    responses : DataFrame, array or path
        One row for each examinee. NaN is an item that was not administered.
    groups : str or array, optional
        A column of `responses`, or a label for each row. Fit is then also judged in each group.
    population : Population or (mean, sd), optional
        By default, the test's own if the responses agree with it, and otherwise their estimate.
    case_weights : str or array, optional
        A column of `responses`, or a weight for each row.
    weight_type : {"frequency", "sampling"}, optional
        By default, whole numbers are frequencies, and other weights are sampling weights.
    key : path, DataFrame or mapping, optional
        The answer key, if `responses` holds options. The table `options` then has each distractor.
    fixed : bool or list of str
        The items whose parameters were not estimated from these responses, or True for all.
        Their S-X² keeps all its degrees of freedom. Flags do not depend on it.
    statistics : str or list of str, optional
        Any of classical, s_x2, curves, displacement, q3, infit and person_fit. By default, all.
    min_expected_count : float
        S-X² merges cells with a smaller expected count.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> test = sg.example_test()
    >>> responses = sg.simulate(test, 1000, rng=1)
    >>> responses.iloc[:, 0] = 1 - responses.iloc[:, 0]
    >>> sg.diagnose(test, responses).flags["reason"].tolist()
    ['negative_discrimination']
    """
    source = load_items(test)
    items = source if isinstance(source, Test) else source.test
    columns: Responses | None = None
    if key is not None:
        table = Path(responses) if isinstance(responses, str | Path) else pd.DataFrame(responses)
        responses, columns = read_keyed_responses(table, items, ResponseOptions(key=key))
    elif isinstance(responses, str | Path):
        responses = read_responses(responses, items)
    codes = encode_responses(responses, items.names, items.categories)
    parameter_counts = count_estimated_parameters(items, fixed)
    notes = [TESTLET_NOTE] if items.has_testlets else []
    if items.has_testlets:
        items, codes, parameter_counts = merge_testlets(items, codes, parameter_counts)
    sample, rows = build_sample(
        items,
        codes,
        get_response_column(responses if columns is None else columns, groups, "groups"),
        get_response_column(
            responses if columns is None else columns, case_weights, "case_weights"
        ),
        weight_type,
    )
    choices = None
    if isinstance(responses, KeyedResponses) and not notes:  # merged testlets have no options
        choices = OptionChoices(
            responses.option_codes[rows], responses.option_labels, responses.option_points
        )
    options = DiagnosticOptions(
        parameter_counts, population, statistics, min_expected_count, choices
    )
    result = diagnose_sample(sample, options)
    if "person_fit" in result.tables:
        result.person_fit.insert(0, "row", rows + 1)
    return Diagnosis(result.tables, [*result.notes, *notes])


def write_calibration_report(calibration: Calibration, directory: Path, title: str | None) -> None:
    """Write the report of `calibration`, and the tables of its diagnosis, into `directory`."""
    from scoregauge.io.writing import write_table
    from scoregauge.reporting.page import Section, write_page

    estimates = calibration._build_sections(calibration._save_figures(directory))[0]
    sections = [Section("Estimates", estimates.parts)]
    try:
        diagnosis = calibration.diagnosis
    except InputError as error:  # the estimates are saved all the same
        diagnosis = None
        sections.append(Section("Flags", [f"The fit could not be checked: {error}"]))
    if diagnosis is not None:
        for name in _CALIBRATION_TABLES & diagnosis.tables.keys():
            write_table(diagnosis.tables[name], directory, name)
        flags, *details = diagnosis._build_sections(diagnosis._save_figures(directory))
        sections = [flags, *sections, *details]
    write_page(title or calibration.title, sections, directory / "report.html")
