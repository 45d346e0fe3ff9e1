"""results/report.html, with every finished study of a results directory."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from scoregauge.core.errors import InputError
from scoregauge.io.writing import open_output_files
from scoregauge.study.config.reading import read_document
from scoregauge.study.hashing import hash_value
from scoregauge.study.paths import PACKAGED, StudyPaths, read_json

if TYPE_CHECKING:
    from scoregauge.reporting.page import Section

REPORT_NAME = "report.html"
_STATE_NAME = ".report.json"
_LEGACY_INDEX_NAME = "contents.json"  # version 0.1 kept each index inside its directory


def _read_index(paths: StudyPaths, kind: str) -> dict:
    if index := read_json(paths.get_index(kind)):
        return index
    legacy_index = read_json(paths.directory / kind / _LEGACY_INDEX_NAME)
    return {kind: legacy_index} if kind == "figures" and legacy_index else legacy_index


def _is_withdrawn(paths: StudyPaths) -> bool:
    """Return whether the study's config has been deleted, or now names another study."""
    description = read_json(paths.description)
    if not description.get("config_file"):
        return False
    config_path = paths.locate_config_directory(description) / description["config_file"]
    try:
        return read_document(config_path).get("name") != description["name_in_file"]
    except InputError:
        return not config_path.exists()


def _is_finished(paths: StudyPaths) -> bool:
    tables, figures = (_read_index(paths, kind) for kind in ("tables", "figures"))
    fingerprints = {
        each.get("fingerprint") for each in (tables, figures, read_json(paths.description))
    }
    if not (tables and figures and len(fingerprints) == 1):
        return False
    files = ["tables/summary.parquet", *(f"figures/{name}.png" for name in figures["figures"])]
    return all((paths.directory / name).exists() for name in files)


def list_reported_studies(directory: Path, current_names: Collection[str]) -> list[StudyPaths]:
    """Return the finished studies that are among `current_names`, or whose config still exists."""
    order = {name: index for index, name in enumerate(PACKAGED)}
    studies = [StudyPaths(path.parent) for path in sorted(directory.glob("*/study.json"))]
    studies = [
        paths
        for paths in filter(_is_finished, studies)
        if paths.directory.name in current_names or not _is_withdrawn(paths)
    ]
    return sorted(studies, key=lambda paths: order.get(paths.directory.name, len(order)))


def _hash_contents(studies: list[StudyPaths]) -> str:
    return hash_value(
        [(s.directory.name, _read_index(s, "tables").get("fingerprint")) for s in studies]
    )


def is_report_current(directory: Path, current_names: Collection[str]) -> bool:
    contents = _hash_contents(list_reported_studies(directory, current_names))
    is_current = read_json(directory / _STATE_NAME).get("contents") == contents
    return is_current and (directory / REPORT_NAME).exists()


def _build_section(paths: StudyPaths) -> "Section":
    import pandas as pd

    from scoregauge.reporting.page import ReportFigure, ReportTable, Section

    index = _read_index(paths, "tables")
    section = Section(index["title"], list(index["notes"]))
    for name, entry in index["tables"].items():
        if isinstance(entry, str):  # version 0.1 stored only the caption
            table = pd.read_parquet(paths.directory / "tables" / f"{name}.parquet")
            section.parts.append(ReportTable(entry, table))
        else:
            table = pd.DataFrame(**json.loads(entry["display"]))
            section.parts.append(ReportTable(entry["caption"], table, note=entry["note"]))
    for name, caption in _read_index(paths, "figures")["figures"].items():
        section.parts.append(ReportFigure(caption, paths.directory / "figures" / f"{name}.png"))
    return section


def write_report(directory: Path, current_names: Collection[str]) -> None:
    from scoregauge.reporting.page import write_page

    studies = list_reported_studies(directory, current_names)
    with open_output_files([directory / REPORT_NAME], "study") as (staging_path,):
        write_page("Study results", list(map(_build_section, studies)), staging_path)
    state = json.dumps({"contents": _hash_contents(studies)})
    (directory / _STATE_NAME).write_text(state, encoding="utf-8")
