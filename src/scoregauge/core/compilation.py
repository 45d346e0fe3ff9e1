"""One way to compile a hot loop.

Kernels that call each other must share a file: numba's cache notices edits to that file only.
Callers pass one set of argument types, so a kernel has one cache entry, and processes that
compile it at the same moment write the same thing.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from scoregauge.core.kernel_cache import create_kernel_cache
from scoregauge.core.progress import report_status

SIMD_WIDTH = 8
"""Kernels work on this many numbers at once, so rows whose length is a multiple run fastest."""


def round_up_to_simd_width(count: float) -> int:
    return SIMD_WIDTH * math.ceil(count / SIMD_WIDTH)


def compile_kernel(function: Callable[..., Any], *, finite: bool = True) -> Callable[..., Any]:
    """Compile on first use. Unless told otherwise, the compiler assumes that values are finite."""
    kernel = numba.njit(nogil=True, fastmath=finite, error_model="numpy")(function)
    kernel._cache = create_kernel_cache(function)
    return kernel


def compile_helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only kernels call, compiled afresh with them.

    A cached one is optimised differently, and last digits would depend on the cache's history.
    """
    return numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)


class CompilationListener(event.Listener):
    """Reports that a kernel was not in the cache."""

    def on_start(self, _: event.Event) -> None:
        report_status("Compiling for this machine. Later runs skip this step.")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", CompilationListener())
