"""`scoregauge init`."""

import shlex
import shutil
from pathlib import Path

import click

from scoregauge.cli.command import define_command
from scoregauge.cli.option import PATH, add_option
from scoregauge.cli.terminal import print_summary
from scoregauge.core.errors import InputError, format_unknown_value_message


@define_command("init", examples=["scoregauge init mine"])
@click.argument("directory", metavar="DIR", type=PATH)
@add_option(
    "--like",
    metavar="STUDY",
    help="recovery, misspecified or custom; a paper's study, such as recursion; or report",
)
def run_init(*, directory: Path, like: str | None) -> None:
    """Write a commented study to start from."""
    if like == "report":
        from scoregauge.api.chapter.example import write_report_example

        config_path = write_report_example(directory)
        argv = ["scoregauge", "report", str(config_path), "--out", str(directory / "chapter")]
        print_summary(f"Wrote {config_path}. Run it with:", f"  {shlex.join(argv)}")
        return

    from scoregauge.study.paths import PACKAGE, PACKAGED, ROOT, TEMPLATES

    if like not in (None, *PACKAGED, *TEMPLATES):
        valid_names = [*TEMPLATES, *PACKAGED, "report"]
        raise InputError(f"`like`: {format_unknown_value_message('study', like, valid_names)}")
    templates = ROOT / "config" / "templates"
    source_path = (ROOT / "config" if like in PACKAGED else templates) / f"{like or 'drift'}.yaml"
    sources = {"study.yaml": source_path}
    if not like:
        sources["example_items.csv"] = PACKAGE / "io/example_items.csv"
    if like == "custom":
        sources["methods.py"] = templates / "methods.py"
    config_path = directory / "study.yaml"
    if config_path.exists():
        raise InputError(f"{config_path} exists. Move it, or choose another directory.")
    directory.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        if not (directory / name).exists():
            shutil.copyfile(source, directory / name)
    command_line = shlex.join(["scoregauge", "study", str(config_path), "--out", str(directory)])
    print_summary(f"Wrote {config_path}. Run it with:", f"  {command_line}")
