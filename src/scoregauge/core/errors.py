"""Input errors, and helpers that format their messages."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

KEYWORD_PATTERN = re.compile(r"`(?P<keyword>[A-Za-z_]\w*)(?:=(?P<value>[^`]*))?`")
"""How a message names a parameter: `keyword` or `keyword=value`, in backticks."""


class InputError(ValueError):
    """Invalid input. The message names the cause and a remedy.

    Attributes
    ----------
    parameters : tuple of str
        The keywords that the message names in backticks, in order of first mention.

    Examples
    --------
    >>> try:
    ...     sg.accuracy(sg.example_test(), estimators="sum").plot("unknown")
    ... except sg.InputError as error:
    ...     print(error.parameters)
    ('kind',)
    """

    @property
    def parameters(self) -> tuple[str, ...]:
        keywords = (match["keyword"] for match in KEYWORD_PATTERN.finditer(str(self)))
        return tuple(dict.fromkeys(keywords))


class UndefinedEstimatorError(InputError):
    """The estimator does not exist for this test."""


def format_list(values: Iterable[object], max_count: int = 10) -> str:
    """Join values for a message, with at most `max_count` of them shown."""
    texts = [str(value) for value in values]
    suffix = f" and {len(texts) - max_count} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + suffix


def format_unknown_value_message(kind: str, value: object, valid: Iterable[str]) -> str:
    """Return a message that `value` is unknown, with the nearest valid choice."""
    choices = list(valid)
    nearest = difflib.get_close_matches(str(value).lower(), choices, n=1, cutoff=0)
    hint = f" The nearest valid one is '{nearest[0]}'." if nearest else ""
    return f"Unknown {kind} '{value}'.{hint} Choose from: {format_list(choices, 20)}."


@contextmanager
def prefix_errors(subject: object) -> Iterator[None]:
    """Prefix `subject`, such as a path, to any `InputError` raised inside the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from None
