"""The base class of all results: notebook display, plotting, saving and loading."""

from __future__ import annotations

import copy
import dataclasses
import html
import io
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

from scoregauge.core.errors import InputError, format_unknown_value_message

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from scoregauge.reporting.page import ReportFigure, Section

ResultType = TypeVar("ResultType", bound="Result")


class Plot(NamedTuple):
    """One kind of plot of a result.

    `function` is "module:name" of a function `(result, ax) -> Figure`, imported on first use. It
    passes `ax` to `reporting.style.create_subplots`. If `table` is set, the plot exists only for
    results in which that table has rows.
    """

    function: str
    caption: str
    table: str | None = None


class Result:
    """What every result can do. A subclass also inherits `tables` and `notes` from the engine.

    A subclass declares `command`, `title`, `table_captions` and `plots`. Its plots and report
    sections read only `tables`, `notes` and `metadata`, so that they also work after `load`.
    """

    command: ClassVar[str]
    """The name under which run.json records the result."""
    title: ClassVar[str]
    """The report's default title."""
    table_captions: ClassVar[Mapping[str, str]] = {}
    """The caption of each table that the report shows, in order."""
    plots: ClassVar[Mapping[str, Plot]] = {}
    """The plots by kind. The first available one is the default."""

    if TYPE_CHECKING:

        @property
        def tables(self) -> dict[str, pd.DataFrame]: ...
        @property
        def notes(self) -> list[str]: ...

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """JSON values that plots and reports need besides the tables. They are saved too."""
        return self._build_metadata()

    def _build_metadata(self) -> dict[str, Any]:
        return {}

    def _recover_metadata(self) -> dict[str, Any]:
        """Return the metadata of loaded tables that version 0.1 saved without any."""
        return {}

    def _list_saved_tables(self) -> dict[str, pd.DataFrame]:
        return self.tables

    def _build_sections(self, figures: Mapping[str, ReportFigure]) -> list[Section]:
        """Return the sections of report.html. `figures` holds the saved plots by kind."""
        from scoregauge.reporting.page import ReportTable, Section

        tables = [
            ReportTable(caption, self.tables[name])
            for name, caption in self.table_captions.items()
            if len(self.tables.get(name, ()))
        ]
        return [Section("Results", [*self.notes, *tables, *figures.values()])]

    def _list_available_plots(self) -> dict[str, Plot]:
        return {
            kind: plot
            for kind, plot in self.plots.items()
            if plot.table is None or len(self.tables.get(plot.table, ()))
        }

    def plot(
        self,
        kind: str | None = None,
        *,
        estimators: str | Iterable[str] | None = None,
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Figure:
        """Draw one of the result's plots.

        Parameters
        ----------
        kind : str, optional
            A key of `plots`. By default, the first.
        estimators : str or list of str, optional
            The scores to show. By default, all.
        ax : matplotlib Axes or list of Axes, optional
            Where to draw, one for each panel. By default, a new figure.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> result = sg.accuracy(sg.example_test(), estimators="sum,sum_eap")
        >>> len(result.plot("csem", estimators="sum_eap").axes)
        1
        """
        from scoregauge.reporting.style import apply_style

        plots = self._list_available_plots()
        kind = next(iter(plots), "") if kind is None else kind
        if kind not in plots:
            raise InputError(f"`kind`: {format_unknown_value_message('plot', kind, plots)}")
        result = self if estimators is None else self._select_estimators(estimators)
        with apply_style():
            return attach_png_repr(pkgutil.resolve_name(plots[kind].function)(result, ax))

    def _select_estimators(self, estimators: str | Iterable[str]) -> Self:
        """Return a copy whose tables have only the rows of `estimators`."""
        names = estimators.split(",") if isinstance(estimators, str) else list(estimators)
        names = [str(getattr(name, "name", name)).strip() for name in names]
        tables = {name: table for name, table in self.tables.items() if "estimator" in table}
        available = dict.fromkeys(name for table in tables.values() for name in table["estimator"])
        for name in names or [""]:
            if name not in available:
                message = format_unknown_value_message("estimator", name, available)
                raise InputError(f"`estimators`: {message}")
        selection = copy.copy(self)
        vars(selection)["metadata"] = self.metadata
        vars(selection)["tables"] = self.tables | {
            name: table[table["estimator"].isin(names)] for name, table in tables.items()
        }
        return selection

    def save(self, directory: str | Path, title: str | None = None) -> None:
        """Write the tables (CSV, Parquet and one workbook), the figures and report.html.

        Parameters
        ----------
        directory : str or Path
            The output directory. Only the files of an earlier run of the same kind are replaced.
        title : str, optional
            The report's title.

        Examples
        --------
        >>> sg.accuracy(sg.example_test(), estimators="sum").save("report")
        """
        from scoregauge.core.processes import run_in_background
        from scoregauge.io.results import write_result_tables
        from scoregauge.io.writing import open_output_directory

        tables, metadata = self._list_saved_tables(), self.metadata

        def write_tables() -> None:
            write_result_tables(tables, self.notes, metadata, staging_directory)
            self._write_workbook(staging_directory)

        with (
            open_output_directory(Path(directory), self.command) as staging_directory,
            run_in_background(write_tables),
        ):
            self._write_report(staging_directory, title)

    def _write_workbook(self, directory: Path) -> None:
        from scoregauge.io.table_writers import write_workbook

        tables = {name: table for name, table in self._list_saved_tables().items() if len(table)}
        write_workbook(tables, directory / "tables.xlsx")

    def _write_report(self, directory: Path, title: str | None = None) -> None:
        """Write figures/ and report.html into `directory`."""
        from scoregauge.reporting.page import write_page

        sections = self._build_sections(self._save_figures(directory))
        write_page(title or self.title, sections, directory / "report.html")

    def _save_figures(self, directory: Path) -> dict[str, ReportFigure]:
        """Write every available plot into `directory`/figures."""
        from scoregauge.core.processes import run_jobs
        from scoregauge.reporting.page import ReportFigure
        from scoregauge.reporting.style import save_figure

        def save_plot(kind: str) -> None:
            save_figure(self.plot(kind), directory / "figures", kind, truetype=False)

        plots = self._list_available_plots()
        run_jobs([partial(save_plot, kind) for kind in plots], "Drawing")
        return {
            kind: ReportFigure(plot.caption, directory / "figures" / f"{kind}.png")
            for kind, plot in plots.items()
        }

    @classmethod
    def load(cls, directory: str | Path) -> Self:
        """Read the output directory of `save`, or of the corresponding command.

        Parameters
        ----------
        directory : str or Path
            The output directory.

        Returns
        -------
        Result
            A result of this class with its tables and notes. It plots and saves as the original.

        Examples
        --------
        >>> sg.accuracy(sg.example_test(), estimators="sum").save("report")
        >>> list(sg.Accuracy.load("report").reliability["estimator"])
        ['sum']
        """
        from scoregauge.io.results import read_result_tables

        tables, notes, metadata = read_result_tables(Path(directory), cls.command)
        result = object.__new__(cls)
        vars(result).update(tables=tables, notes=notes)
        vars(result)["metadata"] = result._recover_metadata() if metadata is None else metadata
        return result

    def _repr_html_(self) -> str:
        leading_tables = [table.iloc[:, :7] for table in list(self.tables.values())[:2]]
        return render_html(leading_tables, [*self.notes, f"Tables: {', '.join(self.tables)}"])


def convert_result(result_class: type[ResultType], engine_result: Any) -> ResultType:
    """Return the dataclass `engine_result` as an instance of its public subclass."""
    fields = dataclasses.fields(engine_result)
    return result_class(**{field.name: getattr(engine_result, field.name) for field in fields})


def render_html(tables: Iterable[pd.DataFrame], notes: Iterable[str]) -> str:
    """Return `tables` and `notes` as HTML for a notebook."""
    rendered_tables = [
        table.to_html(index=False, na_rep="", float_format="{:.4f}".format, max_rows=40)
        for table in tables
        if len(table)
    ]
    return "".join([*rendered_tables, *(f"<p>{html.escape(note)}</p>" for note in notes)])


def attach_png_repr(figure: Figure) -> Figure:
    """Let notebooks display `figure`, which they otherwise do only after pyplot is imported."""

    def render_png() -> bytes:
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()

    vars(figure)["_repr_png_"] = render_png
    return figure
