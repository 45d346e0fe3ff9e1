"""Progress reporting. The engine reports, and an interface may install a listener that shows it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext


class ProgressListener:
    """Receives progress reports. This base class discards them."""

    def open_task(
        self, description: str, total: int | None, unit: str
    ) -> AbstractContextManager[Callable[[int], object]]:
        """Return a context that lasts for the task, and yields a receiver of step counts."""
        return nullcontext(lambda step_count: None)

    def show_detail(self, detail: str) -> None:
        """Receive the progress of a task inside the open one."""

    def show_status(self, message: str) -> None:
        """Receive a message that explains a delay."""


# Process-wide rather than context variables, because worker threads report too.
_listeners = [ProgressListener()]
_task_lock = threading.Lock()


@contextmanager
def install_progress_listener(listener: ProgressListener) -> Iterator[None]:
    """Send the reports made inside the `with` block to `listener`."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def track_progress(
    description: str, total: int | None = None, unit: str = "steps"
) -> Iterator[Callable[[int], object]]:
    """Yield a function that takes the number of `unit` completed since its last call.

    `total` is the expected number, if known. An inner task is shown as a detail of the outermost.
    """
    if not _task_lock.acquire(blocking=False):
        completed_count = 0

        def report_detail(step_count: int) -> None:
            nonlocal completed_count
            completed_count += step_count
            _listeners[-1].show_detail(f"{description}: {completed_count}/{total or '?'} {unit}")

        yield report_detail
        return
    try:
        with _listeners[-1].open_task(description, total, unit) as advance_progress:
            yield advance_progress
    finally:
        _task_lock.release()


def report_status(message: str) -> None:
    """Report the cause of a delay that has no countable steps."""
    _listeners[-1].show_status(message)
