"""The entry point: command discovery, and the translation of exceptions into exit statuses."""

import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence

import click

from scoregauge.cli import commands
from scoregauge.cli.command import EXIT_BAD_INPUT, Command, write_examples
from scoregauge.core.errors import format_unknown_value_message
from scoregauge.core.processes import configure_process
from scoregauge.core.version import VERSION

EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


class LazyGroup(click.Group):
    """The command NAME is the function `run_NAME` of the module `cli.commands.NAME`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, name: str) -> Command:
        names = self.list_commands(ctx)
        if name not in names:
            ctx.fail(format_unknown_value_message("command", name, names))
        return getattr(importlib.import_module(f"{commands.__name__}.{name}"), f"run_{name}")

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        examples = [self.get_command(ctx, name).examples[0] for name in self.list_commands(ctx)]
        write_examples(formatter, examples)


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, message="scoregauge %(version)s")
def dispatch_command() -> None:
    """How accurate are this test's scores?"""


def run_process() -> int:
    """Run `main` as a whole process."""
    with configure_process(collection_threshold=500_000):
        return main()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv` (default: `sys.argv[1:]`) and return its exit status."""
    try:
        status = _run_command_line(list(sys.argv[1:] if argv is None else argv))
        if sys.stdout is not None:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except OSError as error:  # commands translate their own errors, so this is standard output's
        _discard_standard_output()
        if isinstance(error, BrokenPipeError):
            return EXIT_BROKEN_PIPE
        click.echo(f"scoregauge: cannot write to standard output ({error.strerror}).", err=True)
        return EXIT_BAD_INPUT
    return status


def _run_command_line(argv: list[str]) -> int:
    try:
        with dispatch_command.make_context("scoregauge", argv) as context:
            return dispatch_command.invoke(context) or 0
    except click.exceptions.Exit as exit_request:
        return exit_request.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code


def _discard_standard_output() -> None:
    """Redirect standard output to the null device, because Python flushes it again on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
