"""A study's tables and figures on disk. Files that scoregauge did not write are left alone."""

import importlib
import json
from pathlib import Path
from types import ModuleType
from typing import Any

from scoregauge.io.writing import open_output_directory, write_atomically, write_table
from scoregauge.replications import LAYOUT_PACKAGES
from scoregauge.reporting.latex import format_latex_table
from scoregauge.reporting.layout import CaptionedTable
from scoregauge.reporting.style import apply_style, save_figure
from scoregauge.reporting.text_tables import to_markdown
from scoregauge.study.paths import StudyPaths
from scoregauge.study.reporting.figures import build_requested_figures
from scoregauge.study.reporting.tables import build_design_table, build_exception_tables
from scoregauge.study.results import StudyResults


def _import_layout(results: StudyResults, kind: str) -> ModuleType:
    """Return the module `kind` of the paper that the config names, or else the default one."""
    package = LAYOUT_PACKAGES.get(results.config.get("layout") or "", __package__)
    return importlib.import_module(f"{package}.{kind}")


def _write_index(results: StudyResults, path: Path, **content: Any) -> None:
    with write_atomically(path) as staging_path:
        content["fingerprint"] = results.description["fingerprint"]
        staging_path.write_text(json.dumps(content, indent=1), encoding="utf-8")


def _write_captioned_table(
    table: CaptionedTable, directory: Path, name: str, record: dict[str, Any]
) -> dict[str, Any]:
    """Write `table` in every format, and return what the report shows of it."""
    write_table(table.data, directory, name, record)
    for suffix, format_text in ("md", to_markdown), ("tex", format_latex_table):
        text = format_text(table.readable_table, table.caption, table.note)
        (directory / f"{name}.{suffix}").write_text(text, encoding="utf-8")
    display = table.readable_table.reset_index(drop=True).to_json(orient="split", index=False)
    return {"caption": table.caption, "note": table.note, "display": display}


def _list_notes(results: StudyResults) -> list[str]:
    notes = [str(note) for note in results.config.get("notes", ())]
    if len(results.failures):
        notes.append(
            f"{len(results.failures):,} of {results.conditions['replications'].sum():,} "
            "replications failed; they are listed below."
        )
    if len(check := results.compute_monte_carlo_check()):
        notes.append(
            f"Monte Carlo check: {check['agrees'].sum():,} of {len(check):,} simulated "
            "reliabilities agree with the recursion. The largest |z| is "
            f"{check['z'].abs().max():.2f}, against a limit of {check['limit'].iloc[0]:.2f}."
        )
    if count := _count_unmet_stopping_rules(results):
        notes.append(f"{count:,} conditions reached `max` replications before their `mc_se`.")
    return notes


def _count_unmet_stopping_rules(results: StudyResults) -> int:
    cells = results.cells[results.cells["method"] == "recursion"]
    errors = cells.groupby(["number", "index"], observed=True)["mc_se"].max()
    rules = (c["settings"].get("stopping_rule") for c in results.description["conditions"])
    return sum(
        not errors.get((number, rule["index"]), float("nan")) <= rule["mc_se"] * (1 + 1e-9)
        for number, rule in enumerate(rules)
        if rule
    )


def write_study_tables(results: StudyResults, paths: StudyPaths, record: dict[str, Any]) -> None:
    """Write tables/ and its index. `record` is stored in each Parquet file."""
    tables = _import_layout(results, "tables").build_tables(results)
    design = {"design": build_design_table(results)}
    tables = tables | design if results.config.get("layout") else design | tables
    tables |= build_exception_tables(results)
    with open_output_directory(paths.directory / "tables", "study") as directory:
        write_table(results.tidy, directory, "results", record)
        write_table(results.summary, directory, "summary", record)
        entries = {
            name: _write_captioned_table(table, directory, name, record)
            for name, table in tables.items()
        }
    failures = results.failures[["condition", "replication", "failure"]]
    _write_index(
        results,
        paths.get_index("tables"),
        title=str(results.config.get("title") or results.config["name"]),
        notes=_list_notes(results),
        tables=entries,
        failure_count=len(failures),
        first_failures=json.loads(failures.head(1).to_json(orient="records")),
    )


@apply_style()
def write_study_figures(results: StudyResults, paths: StudyPaths) -> None:
    """Write figures/ and its index."""
    figures = _import_layout(results, "figures").build_figures(results)
    figures |= build_requested_figures(results)
    with open_output_directory(paths.directory / "figures", "study") as directory:
        for name, (_, figure) in figures.items():
            save_figure(figure, directory, name)
    captions = {name: caption for name, (caption, _) in figures.items()}
    _write_index(results, paths.get_index("figures"), figures=captions)
