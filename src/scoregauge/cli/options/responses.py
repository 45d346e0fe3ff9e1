"""Options for reading a response file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scoregauge.cli.option import PATH, OptionGroup, declare_option

if TYPE_CHECKING:
    from scoregauge import Test
    from scoregauge.io.responses import ResponseFile


@dataclass(frozen=True)
class ResponseFileOptions(OptionGroup):
    section = "The response file"

    missing: tuple[str, ...] = declare_option(
        "--missing", multiple=True, metavar="CODE", help="a missing code, besides blanks and NA"
    )
    lowest_code: int | None = declare_option(
        "--lowest-code", type=int, metavar="N", help="1 if categories are coded from 1"
    )
    blanks_as_wrong: bool = declare_option(
        "--blanks-as-wrong", is_flag=True, help="score missing responses as 0"
    )
    long: tuple[str, str, str] | None = declare_option(
        "--long",
        nargs=3,
        metavar="ID ITEM RESPONSE",
        help="the columns of a file with one row for each response",
    )
    ids: tuple[str, ...] = declare_option(
        "--id",
        multiple=True,
        metavar="COLUMN",
        keywords=["id", "keep"],
        help="a column that is not an item",
    )
    no_header: bool = declare_option(
        "--no-header", is_flag=True, keywords=["header"], help="the columns are the items, in order"
    )
    responses_sheet: str | None = declare_option(
        "--responses-sheet", metavar="SHEET", keywords=["sheet"], help="the workbook's sheet"
    )

    key: Path | None = declare_option(
        "--key", type=PATH, metavar="FILE", help="the answer key (item, key), for option letters"
    )
    response_start: int | None = declare_option(
        "--response-start",
        type=int,
        metavar="N",
        excludes=["long", "no_header"],
        help="in fixed-width text, the position of the first response",
    )

    def build_keywords(self, *id_columns: str) -> dict[str, Any]:
        """Return the keywords of `read_responses`. `id_columns` are further non-item columns."""
        return {
            "missing": [code for codes in self.missing for code in codes.split(",")],
            "lowest_code": self.lowest_code,
            "blanks_as_wrong": self.blanks_as_wrong,
            "long": self.long,
            "keep": [*self.ids, *id_columns],
            "header": not self.no_header,
            "sheet": self.responses_sheet,
            "key": self.key,
            "response_start": self.response_start,
        }

    def open_responses(
        self, path: Path, test: Test | None, *id_columns: str, items: str | None = None
    ) -> ResponseFile:
        """Open the response file `path`."""
        from scoregauge.io.responses import ResponseFile, ResponseOptions

        options = ResponseOptions(**self.build_keywords(*id_columns), items=items)
        return ResponseFile(path, test, options)
