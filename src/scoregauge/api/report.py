"""`report` and its result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scoregauge.api.chapter.composites import summarize_composite, validate_composite
from scoregauge.api.chapter.form import Form
from scoregauge.api.chapter.summary import summarize_form
from scoregauge.api.result import Result, attach_png_repr, render_html
from scoregauge.core.errors import InputError, format_unknown_value_message, prefix_errors
from scoregauge.core.processes import run_jobs
from scoregauge.core.progress import track_progress
from scoregauge.core.tables import ResultTables
from scoregauge.io.provenance import Provenance, record_provenance
from scoregauge.io.table_writers import write_workbook
from scoregauge.io.yaml_files import read_yaml
from scoregauge.reporting.chapter.config import ChapterConfig, parse_chapter_config
from scoregauge.reporting.chapter.sections import build_chapter_sections, get_figure_name
from scoregauge.reporting.page import Section, iterate_tables, number_parts, write_page
from scoregauge.reporting.serialization import deserialize_sections, serialize_sections

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Report(Result, ResultTables):
    """A technical-report chapter, which `save` writes as HTML, Word and a workbook.

    Attributes
    ----------
    tables : dict of DataFrame
        The chapter's tables in order, unrounded. Each is also an attribute, such as `reliability`.
    notes : list of str
        Each form's notes.

    Examples
    --------
    >>> chapter = sg.report({"tests": [{"name": "Quiz", "items": "example", "estimator": "sum"}]})
    >>> figure = chapter.plot("Quiz")
    >>> chapter.save("chapter")
    """

    command = "report"

    def plot(
        self,
        kind: str | None = None,
        *,
        estimators: str | Iterable[str] | None = None,
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Figure:
        """Draw the precision and the distribution of the form labelled `kind`, on two axes."""
        from scoregauge.reporting.reported_figures import plot_form
        from scoregauge.reporting.style import apply_style

        figures = self.metadata["figures"]
        label = next(iter(figures)) if kind is None else kind
        if label not in figures:
            raise InputError(f"`kind`: {format_unknown_value_message('form', label, figures)}")
        if estimators is not None:
            raise InputError("`estimators` does not apply: each form has one reported score.")
        with apply_style():
            return attach_png_repr(plot_form(figures[label], ax))

    def save(self, directory: str | Path, title: str | None = None) -> None:
        """Write report.html, report.docx, tables.xlsx, figures/, and the tables."""
        with record_provenance(Provenance(tuple(map(Path, self.metadata["input_paths"])))):
            super().save(directory, title)

    def _get_sections(self, directory: Path) -> list[Section]:
        return deserialize_sections(self.metadata["outline"], self.tables, directory)

    def _write_workbook(self, directory: Path) -> None:
        parts = {part.label: part for part in iterate_tables(self._get_sections(directory))}
        tables = {label: part.table.set_axis(part.header, axis=1) for label, part in parts.items()}
        captions = {label: f"{label}. {part.caption} {part.note}" for label, part in parts.items()}
        write_workbook(tables, directory / "tables.xlsx", captions)

    def _write_report(self, directory: Path, title: str | None = None) -> None:
        from scoregauge.reporting.style import save_figure
        from scoregauge.reporting.word import write_word_document

        def save_plot(index: int, label: str) -> None:
            save_figure(self.plot(label), directory / "figures", get_figure_name(index))

        labels = enumerate(self.metadata["figures"])
        run_jobs([partial(save_plot, index, label) for index, label in labels], "Drawing")
        title, sections = title or self.metadata["title"], self._get_sections(directory)
        write_page(title, sections, directory / "report.html")
        write_word_document(title, sections, directory / "report.docx")

    def _repr_html_(self) -> str:
        return render_html([self.reliability], [f"Tables: {', '.join(self.tables)}"])


def report(config: str | Path | Mapping[str, Any]) -> Report:
    """Compute the reliability chapter of a technical report, over any number of tests and forms.

    Parameters
    ----------
    config : path or mapping
        A YAML file, or its contents. Paths in it are relative to the file, or to the working
        directory. `scoregauge init DIR --like report` writes a commented example.

    Returns
    -------
    Report

    Examples
    --------
    >>> test = {"name": "Quiz", "items": "example", "estimator": "sum", "levels": {"Pass": 18}}
    >>> sg.report({"tests": [test]}).reliability[["form", "reliability"]].round(3)
       form  reliability
    0  Quiz         0.87
    """
    if isinstance(config, Mapping):
        return _compute_report(parse_chapter_config(dict(config), Path()))
    values = read_yaml(Path(config))
    with prefix_errors(config):
        return _compute_report(parse_chapter_config(values, Path(config).parent))


def _compute_report(config: ChapterConfig) -> Report:
    forms = {label: Form(settings) for label, settings in config.resolve_forms().items()}
    for label, form in forms.items():
        with prefix_errors(label):
            form.settings.validate_combination()
    for composite in config.composites:
        with prefix_errors(composite.name):
            validate_composite(composite, forms)

    results, summaries, composites = {}, {}, {}
    with track_progress("Analyzing", len(forms), "forms") as advance_progress:
        for label, form in forms.items():
            with prefix_errors(label):  # a copy, so that each form's responses are freed in turn
                results[label], summaries[label] = summarize_form(Form(form.settings))
            advance_progress(1)
    for composite in config.composites:
        with prefix_errors(composite.name):
            composites[composite.name] = summarize_composite(composite, forms, results)

    sections = build_chapter_sections(summaries, composites, config.introduction)
    sections = number_parts(sections, f"{config.chapter}." if config.chapter else "")
    chapter = Report(
        {part.name: part.table for part in iterate_tables(sections)},
        [f"{label}: {note}" for label, summary in summaries.items() for note in summary.notes],
    )
    settings = (value for form in forms.values() for value in vars(form.settings).values())
    vars(chapter)["metadata"] = {
        "title": config.title,
        "outline": serialize_sections(sections),
        "figures": {label: summary.build_figure_panels() for label, summary in summaries.items()},
        "input_paths": sorted({str(path) for path in settings if isinstance(path, Path)}),
    }
    return chapter
