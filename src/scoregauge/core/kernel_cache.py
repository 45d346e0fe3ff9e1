"""A numba cache whose failures cost a compilation, and never the run."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import platformdirs
from numba.core import caching
from numba.core.runtime import rtsys

# One directory for each processor type, because cluster nodes that share a home may differ.
_CACHE_DIRECTORY = (
    platformdirs.user_cache_path("scoregauge") / "kernels" / llvmlite.binding.get_host_cpu_name()
)
_CHECKSUM_BYTE_COUNT = 4


def _compute_checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(_CHECKSUM_BYTE_COUNT)


class VerifiedCacheFile(caching.IndexDataCacheFile):
    """Treats a damaged file as absent. Damaged machine code could crash, or give wrong results."""

    def _dump(self, value: object) -> bytes:
        payload = super()._dump(value)
        return payload + _compute_checksum(payload)  # unpickling ignores trailing bytes

    def _load_data(self, name: str) -> object:
        contents = Path(self._data_path(name)).read_bytes()
        payload, checksum = contents[:-_CHECKSUM_BYTE_COUNT], contents[-_CHECKSUM_BYTE_COUNT:]
        return pickle.loads(payload) if payload and checksum == _compute_checksum(payload) else None

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:  # unpickling arbitrary bytes can raise any exception
            return {}


class KernelCache(caching.FunctionCache):
    """The cache of one kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = VerifiedCacheFile(
            self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def load_overload(self, signature: object, target_context: Any) -> Any:
        """Load a kernel without importing numba's compiler, which takes 0.3 s and is not needed."""
        rtsys.initialize(target_context)
        return self._load_overload(signature, target_context)

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):  # the disk is full or read-only
            super().save_overload(signature, compiled)


def create_kernel_cache(function: Callable[..., Any]) -> caching.Cache | caching.NullCache:
    """Return the cache of `function`, in NUMBA_CACHE_DIR or else the user's cache directory."""
    configured_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = configured_directory or str(_CACHE_DIRECTORY)
    try:
        return KernelCache(function)
    except RuntimeError:  # numba found no writable directory
        return caching.NullCache()
    finally:
        numba.config.CACHE_DIR = configured_directory
