"""The behavior that all commands share: strict parsing, grouped help and error reporting."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from scoregauge.cli.option import Option
from scoregauge.cli.terminal import print_diagnostic, show_progress
from scoregauge.core.errors import InputError
from scoregauge.io.provenance import Provenance, record_provenance

EXIT_BAD_INPUT = 2
EXIT_NOT_CONVERGED = 3


class Command(click.Command):
    """A command that ignores no option, and reports expected failures without a traceback.

    `examples` are command lines for the help. If `passthrough` is set, the arguments after `--`
    are passed unparsed to the callback's parameter of that name.
    """

    def __init__(
        self, *args: Any, examples: Sequence[str], passthrough: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.examples = examples
        self.passthrough = passthrough

    @property
    def options(self) -> list[Option]:
        return [parameter for parameter in self.params if isinstance(parameter, Option)]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if self.passthrough:
            separator_index = args.index("--") if "--" in args else len(args)
            ctx.params[self.passthrough] = args[separator_index + 1 :]
            args = args[:separator_index]
        raw_values, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        self._validate_occurrences(ctx, raw_values, Counter(occurrences))
        remaining_args = super().parse_args(ctx, args)
        used_options = {option.name: option for option in self.options if option in occurrences}
        for option in used_options.values():
            self._validate_combination(ctx, option, used_options)
        return remaining_args

    def _validate_occurrences(
        self, context: click.Context, raw_values: dict[str, Any], counts: Counter[click.Parameter]
    ) -> None:
        """Reject a repeated single-valued option, and a flag that was consumed as a value."""
        flags = {flag for option in self.options for flag in option.opts}
        for option in self.options:
            if option.is_flag or not counts[option]:
                continue
            if counts[option] > 1 and not option.multiple:
                context.fail(
                    f"{option.flag} was given {counts[option]} times, and only one would be used. "
                    f"Give it once: {option.flag} {option.make_metavar(context)}."
                )
            if consumed_flags := flags.intersection(_flatten_values(raw_values[option.name])):
                context.fail(
                    f"{option.flag} requires {option.make_metavar(context)}; "
                    f"got the option {min(consumed_flags)}."
                )

    def _validate_combination(
        self, context: click.Context, option: Option, used_options: dict[str, Option]
    ) -> None:
        if option.requires and used_options.keys().isdisjoint(option.requires):
            flags = [other.flag for other in self.options if other.name in option.requires]
            context.fail(f"{option.flag} has no effect without {' or '.join(flags)}.")
        for name in option.excludes:
            if name in used_options:
                context.fail(f"Give {option.flag} or {used_options[name].flag}, not both.")

    def invoke(self, ctx: click.Context) -> int:
        with (
            warnings.catch_warnings(),
            record_provenance(self._build_provenance(ctx)),
            show_progress(),
        ):
            warnings.showwarning = lambda message, *_, **__: print_diagnostic(f"Note: {message}")
            try:
                return super().invoke(ctx) or 0
            except InputError as error:
                message = str(error)
            except MemoryError:
                message = "Out of memory. Reduce the size of the input, or allocate more memory."
            except BrokenPipeError:
                raise
            except OSError as error:
                message = str(error)
        print_diagnostic(f"scoregauge {self.name}: {message}")
        return EXIT_BAD_INPUT

    def _build_provenance(self, context: click.Context) -> Provenance:
        """Collect the option values, and every path other than `--out` as an input."""
        settings = {
            max(parameter.opts, key=len).lstrip("-").replace("-", "_"): context.params[name]
            for parameter in self.params
            if (name := parameter.name) in context.params
        }
        values = _flatten_values([value for name, value in settings.items() if name != "out"])
        return Provenance(tuple(value for value in values if isinstance(value, Path)), settings)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[getattr(parameter, "section", None) or "Options"].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_examples(formatter, self.examples)


def define_command(
    name: str, *, examples: Sequence[str], passthrough: str | None = None
) -> Callable[[Callable[..., int | None]], Command]:
    """Decorate a function that returns an exit status or None. Its docstring is the help."""
    return click.command(name, cls=Command, examples=examples, passthrough=passthrough)


def write_examples(formatter: click.HelpFormatter, examples: Sequence[str]) -> None:
    with formatter.section("Examples"):
        for example in examples:
            formatter.write(f"  {example}\n")


def _flatten_values(value: object) -> list[object]:
    if isinstance(value, list | tuple):
        return [leaf for element in value for leaf in _flatten_values(element)]
    return [value]
