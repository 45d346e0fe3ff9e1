"""The document model as JSON values, so that a saved chapter can be loaded and written again."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from scoregauge.reporting.page import Part, ReportFigure, ReportTable, Section


def serialize_sections(sections: Sequence[Section]) -> list[dict[str, Any]]:
    """Return the outline of `sections`. It refers to tables by name and to figures by path."""
    return [
        vars(section) | {"parts": [_serialize_part(part) for part in section.parts]}
        for section in sections
    ]


def _serialize_part(part: Part) -> str | dict[str, Any]:
    if isinstance(part, str):
        return part
    if isinstance(part, ReportFigure):
        return vars(part) | {"png": part.png.as_posix()}
    names = [field.name for field in dataclasses.fields(part) if field.name != "table"]
    return {name: getattr(part, name) for name in names}


def deserialize_sections(
    outline: Sequence[Mapping[str, Any]], tables: Mapping[str, pd.DataFrame], directory: Path
) -> list[Section]:
    """Rebuild the sections of `outline`, with figure paths relative to `directory`."""

    def deserialize_part(part: str | dict[str, Any]) -> Part:
        if isinstance(part, str):
            return part
        if "png" in part:
            return ReportFigure(part["caption"], directory / part["png"], part["label"])
        return ReportTable(table=tables[part["name"]], **part)

    return [
        Section(section["heading"], list(map(deserialize_part, section["parts"])), section["level"])
        for section in outline
    ]
