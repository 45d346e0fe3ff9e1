"""Options for reading an item table."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import scoregauge as sg
from scoregauge.cli.option import (
    PATH,
    OptionGroup,
    declare_option,
    reject_options,
    split_assignments,
)

if TYPE_CHECKING:
    from scoregauge import Calibration, Test


@dataclass(frozen=True)
class ItemOptions(OptionGroup):
    section = "The item table"

    D: float | None = declare_option(
        "--D", type=float, metavar="X", help="the scaling constant: 1.702, 1.7 or 1"
    )
    model: str | None = declare_option(
        "--model",
        metavar="M",
        help="for items whose model the table does not give; items with steps need one: grm, "
        "gpcm, pcm, rsm or sequential",
    )
    where: tuple[str, ...] = declare_option(
        "--where",
        multiple=True,
        metavar="COLUMN=VALUE",
        help="keep only these rows; twice on one column means either value",
    )
    items: tuple[str, ...] = declare_option(
        "--items", multiple=True, metavar="NAME,...", help="keep only these items; * is a wildcard"
    )
    column: tuple[str, ...] = declare_option(
        "--column",
        multiple=True,
        metavar="ROLE=HEADING",
        help="a column's role: item, model, a, b, c, u, D, intercept, b1, d1, tau1, … or ignore",
    )
    sheet: str | None = declare_option("--sheet", metavar="SHEET", help="the workbook's sheet")
    steps_file: Path | None = declare_option(
        "--steps-file", type=PATH, metavar="FILE", help="Winsteps's SFILE, for polytomous items"
    )

    def load_items(self, path: Path, *other_paths: Path | None) -> Test | Calibration:
        """Read an item file, a calibration directory or `example`.

        `other_paths` are the command's other item arguments, to which the options also apply.
        """
        where, items = _group_assignments("where", self.where), self.items or None
        if path.is_dir():
            if all(other.is_dir() for other in other_paths if other):
                names = [
                    name for name in self.list_used_options() if name not in ("where", "items")
                ]
                reject_options(names, "on a calibration directory")
            return sg.read_calibration(path, where=where, items=items)
        from scoregauge.io.items import EXAMPLE

        return sg.read_items(
            EXAMPLE if path == Path("example") and not path.exists() else path,
            D=self.D,
            model=self.model,
            where=where,
            items=items,
            column=_group_assignments("column", self.column),
            sheet=self.sheet,
            steps_file=self.steps_file,
        )


def _group_assignments(keyword: str, texts: tuple[str, ...]) -> dict[str, list[str]]:
    """Return the values of NAME=VALUE options by name."""
    values: dict[str, list[str]] = {}
    for name, value in split_assignments(keyword, texts):
        values.setdefault(name.strip(), []).append(value)
    return values


def get_test(items: Test | Calibration) -> Test:
    """Return `items`, or all the items of a calibration."""
    return items if isinstance(items, sg.Test) else items.test
