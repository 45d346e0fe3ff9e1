"""Declaring options, alone or in groups that several commands share."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import click

from scoregauge.core.errors import InputError, prefix_errors

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path, readable=False)
"""The type of every file and directory. Readers and writers validate the paths."""


class Option(click.Option):
    """A Click option whose name is the keyword of the corresponding Python function.

    Parameters
    ----------
    section
        The heading in the help.
    requires
        Option names, at least one of which is needed for this option to have an effect.
    excludes
        Names of options that cannot be combined with this one.
    keywords
        Further Python keywords that messages spell as this option.
    """

    name: str

    def __init__(
        self,
        *args: Any,
        section: str | None = None,
        requires: Sequence[str] = (),
        excludes: Sequence[str] = (),
        keywords: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.section = section
        self.requires = requires
        self.excludes = excludes
        self.keywords = keywords

    @property
    def flag(self) -> str:
        return self.opts[0]


def add_option(*declarations: str, **attributes: Any) -> Decorator:
    """Decorate a command as `click.option` does, with the extra attributes of `Option`."""
    return click.option(*declarations, cls=Option, **attributes)


def add_output_option(metavar: str = "DIR", help: str = "the output directory") -> Decorator:
    """Add the required option `--out`."""
    keywords = ["directory", "output_directory"]
    return add_option(
        "--out", type=PATH, required=True, metavar=metavar, help=help, keywords=keywords
    )


def declare_option(*flags: str, **attributes: Any) -> Any:
    """Declare a field of an `OptionGroup`. The field's name becomes the option's name."""
    return dataclasses.field(metadata={"flags": flags, "attributes": attributes})


@dataclasses.dataclass(frozen=True)
class OptionGroup:
    """Options that reach a command as one object. Subclasses use `declare_option` fields."""

    section: ClassVar[str]

    @classmethod
    def add_as(cls, parameter_name: str) -> Decorator:
        """Decorate a command with these options, passed as its parameter `parameter_name`."""
        fields = dataclasses.fields(cls)

        def decorate_command(callback: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(callback)
            def call_with_group(**values: Any) -> Any:
                group = cls(**{field.name: values.pop(field.name) for field in fields})
                return callback(**values, **{parameter_name: group})

            for field in reversed(fields):
                attributes = {"section": cls.section, **field.metadata["attributes"]}
                add_option(*field.metadata["flags"], field.name, **attributes)(call_with_group)
            return call_with_group

        return decorate_command

    def list_used_options(self) -> list[str]:
        """Return the names of the group's options that are on the command line."""
        return [field.name for field in dataclasses.fields(self) if is_option_used(field.name)]


def is_option_used(name: str) -> bool:
    """Return whether the option `name` is on the running command's command line."""
    source = click.get_current_context().get_parameter_source(name)
    return source is click.core.ParameterSource.COMMANDLINE


def reject_options(names: Iterable[str], reason: str) -> None:
    """Raise if any of the options `names` is used. `reason` completes "has no effect ..."."""
    for name in names:
        if is_option_used(name):
            raise InputError(f"`{name}` has no effect {reason}. Remove it.")


def split_assignments(keyword: str, texts: Iterable[str]) -> list[tuple[str, str]]:
    """Split the NAME=VALUE values of the option `keyword`."""
    assignments = []
    for text in texts:
        name, separator, value = text.partition("=")
        if not separator:
            raise InputError(f"`{keyword}` must have the form NAME=VALUE; got '{text}'.")
        assignments.append((name, value))
    return assignments


def parse_assignments(keyword: str, texts: Iterable[str]) -> dict[str, str]:
    """Parse NAME=VALUE values in which each name occurs once."""
    assignments = split_assignments(keyword, texts)
    _validate_unique_names(keyword, [name for name, _ in assignments])
    return dict(assignments)


def parse_named_pairs(
    keyword: str, triples: Sequence[tuple[str, str, str]]
) -> dict[str, tuple[float, float]]:
    """Parse NAME X Y values in which each name occurs once."""
    from scoregauge.io.tabular import parse_number

    _validate_unique_names(keyword, [name for name, _, _ in triples])
    with prefix_errors(f"`{keyword}`"):
        return {name: (parse_number(x), parse_number(y)) for name, x, y in triples}


def _validate_unique_names(keyword: str, names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"`{keyword}` names '{name}' more than once. Give each name once.")
