"""What only a program that owns its process may do: tune its memory management, and fork.

The command line imports this module before it parses arguments, so slow imports are deferred.
"""

import ctypes
import gc
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise

from scoregauge.core.progress import ProgressListener, install_progress_listener, track_progress

Job = Callable[[], object]
"""Its only effect must be to write files, and it must be safe to run again."""

_GLIBC_TRIM_THRESHOLD, _GLIBC_MMAP_THRESHOLD = -1, -3
_is_process_owned = False


@contextmanager
def configure_process(collection_threshold: int) -> Iterator[None]:
    """Declare that the `with` block is the whole program, so no other thread can hold a lock.

    Imports allocate many objects and free none, and collections at exit free nothing that the
    operating system would not. They would take a fifth of a short command's time. glibc would
    return each freed array to the kernel, and page faults would take a tenth of a long one's.
    """
    global _is_process_owned
    _is_process_owned = True
    gc.set_threshold(collection_threshold)
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(_GLIBC_MMAP_THRESHOLD, 2**24)
        set_option(_GLIBC_TRIM_THRESHOLD, 2**26)
    yield
    gc.freeze()


def _get_process_count() -> int:
    from scoregauge.core.parallel import get_thread_count

    return get_thread_count() if _is_process_owned and sys.platform == "linux" else 1


def _run_in_child(job: Job) -> None:
    try:
        with install_progress_listener(ProgressListener()):
            job()
    except BaseException:  # the parent repeats the job, and so gets the error
        sys.exit(1)


@contextmanager
def run_in_background(job: Job) -> Iterator[None]:
    """Run `job` beside the `with` block if a core is free for it, and otherwise after it."""
    if _get_process_count() == 1:
        yield
        job()
        return
    import multiprocessing

    child = multiprocessing.get_context("fork").Process(target=_run_in_child, args=[job])
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()  # Python warns of our worker threads, which are idle
    try:
        yield
    except BaseException:
        child.kill()
        raise
    finally:
        child.join()
    if child.exitcode:
        job()


def run_jobs(jobs: Sequence[Job], description: str) -> None:
    """Run `jobs`, which are of similar cost, in processes: threads cannot share Python work."""
    process_count = max(1, min(_get_process_count(), len(jobs)))
    edges = [len(jobs) * index // process_count for index in range(process_count + 1)]
    own_jobs, *other_shares = (jobs[start:stop] for start, stop in pairwise(edges))
    with ExitStack() as stack:
        for share in other_shares:
            stack.enter_context(run_in_background(partial(_run_serially, share)))
        with track_progress(description, len(own_jobs)) as advance_progress:
            for job in own_jobs:
                job()
                advance_progress(1)


def _run_serially(jobs: Sequence[Job]) -> None:
    for job in jobs:
        job()
