"""`scoregauge report`."""

from pathlib import Path

import click

import scoregauge as sg
from scoregauge.cli.command import define_command
from scoregauge.cli.option import PATH, add_output_option
from scoregauge.cli.terminal import print_summary


@define_command(
    "report",
    examples=[
        "scoregauge report mine/report.yaml --out chapter",
        "scoregauge init mine --like report        (writes a config that runs as it is)",
    ],
)
@click.argument("config", type=PATH)
@add_output_option()
def run_report(*, config: Path, out: Path) -> None:
    """Write the reliability chapter for several tests and forms.

    CONFIG is a YAML file that names the tests, their reported scores, levels and subgroups. The
    chapter is written as HTML, Word and a workbook.
    """
    from scoregauge.io.writing import validate_output_directory

    validate_output_directory(out, "report")
    chapter = sg.report(config)
    chapter.save(out)
    print_summary(
        *chapter.notes,
        chapter.reliability.filter(["form", "n", "reliability", "sem", "alpha"]),
        f"Chapter: {out / 'report.html'}, {out / 'report.docx'}, {out / 'tables.xlsx'}",
    )
