"""Thread parallelism over fixed chunks, so that results do not depend on the thread count."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")
_THREAD_NAME_PREFIX = "scoregauge-worker"
_MAX_STREAM_THREAD_COUNT = 8


def get_thread_count() -> int:
    """Return the usable core count, limited by OMP_NUM_THREADS and NUMBA_NUM_THREADS."""
    core_count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    limits = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    return max(1, min([core_count, *(int(limit) for limit in limits if limit.isdigit())]))


@cache
def _get_executor(thread_count: int, process_id: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_count, thread_name_prefix=_THREAD_NAME_PREFIX)


def map_parallel(function: Callable[[Chunk], Result], chunks: Sequence[Chunk]) -> list[Result]:
    """Map `function` over `chunks`, in order. Inside another such map, it runs serially."""
    is_nested = threading.current_thread().name.startswith(_THREAD_NAME_PREFIX)
    if len(chunks) < 2 or is_nested or (thread_count := get_thread_count()) == 1:
        return [function(chunk) for chunk in chunks]
    return list(_get_executor(thread_count, os.getpid()).map(function, chunks))


def map_stream(function: Callable[[Chunk], Result], chunks: Iterable[Chunk]) -> Iterator[Result]:
    """Map `function` over `chunks` in parallel and in order, with few chunks in memory at once."""
    thread_count = min(get_thread_count(), _MAX_STREAM_THREAD_COUNT)
    if thread_count == 1:
        yield from map(function, chunks)
        return
    futures: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(thread_count, thread_name_prefix=_THREAD_NAME_PREFIX) as executor:
        for chunk in chunks:
            futures.append(executor.submit(function, chunk))
            if len(futures) > thread_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()


def prefetch_items(items: Iterable[Result]) -> Iterator[Result]:
    """Yield the elements of `items` in order, prefetching one on a worker thread."""
    if get_thread_count() == 1:
        yield from items
        return
    source = iter(items)
    with ThreadPoolExecutor(1, thread_name_prefix=_THREAD_NAME_PREFIX) as executor:
        future = executor.submit(lambda: list(islice(source, 1)))
        while elements := future.result():
            future = executor.submit(lambda: list(islice(source, 1)))
            yield elements[0]


def split_range(total: int, size: int) -> list[slice]:
    """Split range(total) into near-equal slices of at most `size`."""
    count = max(1, -(-total // max(1, size)))
    return [slice(total * k // count, total * (k + 1) // count) for k in range(count)]


@cache
def _get_blas_controller(scipy_is_loaded: bool) -> ThreadpoolController:
    """SciPy brings a BLAS of its own, which a controller made earlier would miss."""
    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Keep BLAS to one thread. Its own threads would compete with ours and change rounding."""
    with _get_blas_controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield
