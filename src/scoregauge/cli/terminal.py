"""Terminal output: summaries on standard output, and diagnostics and progress on standard error."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, TextIO

import click

from scoregauge.cli.spelling import respell_keywords
from scoregauge.core.progress import ProgressListener, install_progress_listener

if TYPE_CHECKING:
    import pandas as pd

PROGRESS_DELAY_SECONDS = 2.0


def print_summary(*parts: str | pd.DataFrame) -> None:
    """Print lines and tables, with Python keywords respelled as the running command's flags."""
    for part in parts:
        if isinstance(part, str):
            _write_line(_respell_message(part), sys.stdout)
        else:
            from scoregauge.reporting.text_tables import format_table

            _write_line(f"\n{format_table(part).to_string(index=False)}\n", sys.stdout)


def print_diagnostic(message: str) -> None:
    """Print an error or a note on standard error, respelled as in `print_summary`."""
    _write_line(_respell_message(message), sys.stderr)


def _respell_message(message: str) -> str:
    context = click.get_current_context(silent=True)
    return respell_keywords(message, context.command) if context else message


def _write_line(text: str, stream: TextIO | None) -> None:
    """Write `text` with "?" for control characters and those outside the stream's encoding."""
    if stream is None:  # the file descriptor was closed at start-up
        return
    printable = "".join(char if char.isprintable() or char == "\n" else "?" for char in text)
    encoding = stream.encoding or "utf-8"
    print(printable.encode(encoding, "replace").decode(encoding), file=stream)


class TerminalProgress(ProgressListener):
    """Shows a progress bar for a task that runs longer than `PROGRESS_DELAY_SECONDS`."""

    def __init__(self) -> None:
        self._printed_messages: set[str] = set()
        self._progress_bar: Any = None

    @contextmanager
    def open_task(
        self, description: str, total: int | None, unit: str
    ) -> Iterator[Callable[[int], object]]:
        from tqdm import tqdm

        with tqdm(
            desc=description,
            total=total,
            unit=f" {unit}",
            delay=PROGRESS_DELAY_SECONDS,
            mininterval=0.5 if sys.stderr.isatty() else 5.0,  # a log keeps every update
            miniters=0,
        ) as progress_bar:
            self._progress_bar = progress_bar
            yield progress_bar.update
            progress_bar.total = progress_bar.n  # `total` may have been an upper bound

    def show_detail(self, detail: str) -> None:
        if self._progress_bar is not None:  # a closed bar ignores updates
            self._progress_bar.set_postfix_str(detail, refresh=False)
            self._progress_bar.update(0)

    def show_status(self, message: str) -> None:
        if message not in self._printed_messages:
            self._printed_messages.add(message)
            _write_line(message, sys.stderr)


def show_progress() -> AbstractContextManager[None]:
    """Show on standard error the progress that is reported inside the `with` block."""
    return install_progress_listener(TerminalProgress())
