"""`StringIndex`: dictionary encoding that persists across Arrow batches, which Arrow's does not."""

import numpy as np
import pyarrow as pa

from scoregauge.core.compilation import compile_kernel
from scoregauge.core.types import IntArray

_EMPTY_SLOT = -1
_FNV_BASIS = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)


@compile_kernel
def _index_strings(
    offsets: IntArray,
    data: IntArray,
    slots: IntArray,
    stored_offsets: IntArray,
    stored_data: IntArray,
    stored_count: int,
    out: IntArray,
) -> tuple[int, int]:
    """Fill `out` until the storage is full. Return the numbers of rows done and strings stored.

    `slots` is a hash table with linear probing, and twice as long as the storage's capacity.
    """
    mask = np.uint64(len(slots) - 1)
    for row in range(len(out)):
        start, length = np.uint64(offsets[row]), np.uint64(offsets[row + 1] - offsets[row])
        digest = _FNV_BASIS
        for k in range(length):
            digest = (digest ^ data[start + k]) * _FNV_PRIME
        slot = (digest ^ (digest >> np.uint64(32))) & mask
        while slots[slot] != _EMPTY_SLOT:
            stored_start = np.uint64(stored_offsets[slots[slot]])
            is_equal = np.uint64(stored_offsets[slots[slot] + 1]) - stored_start == length
            if is_equal:
                for k in range(length):
                    is_equal &= stored_data[stored_start + k] == data[start + k]
            if is_equal:
                break
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] == _EMPTY_SLOT:
            end = np.uint64(stored_offsets[stored_count])
            if stored_count == len(slots) // 2 or end + length > len(stored_data):
                return row, stored_count
            for k in range(length):
                stored_data[end + k] = data[start + k]
            slots[slot] = stored_count
            stored_count += 1
            stored_offsets[stored_count] = end + length
        out[row] = slots[slot]
    return len(out), stored_count


def get_string_buffers(strings: pa.Array) -> tuple[IntArray, IntArray]:
    """Return read-only views of the offsets and bytes of a `string` array without nulls."""
    _, offset_buffer, data_buffer = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, 4 * strings.offset)
    data = np.frombuffer(data_buffer or b"", np.uint8)
    offsets.flags.writeable = data.flags.writeable = False
    return offsets, data


class StringIndex:
    """Numbers distinct strings in order of first appearance, in about 30 bytes each."""

    def __init__(self) -> None:
        self._allocate_storage(string_capacity=256, byte_capacity=4096)

    def _allocate_storage(self, string_capacity: int, byte_capacity: int) -> None:
        self._slots = np.full(2 * string_capacity, _EMPTY_SLOT, dtype=np.int32)
        self._offsets = np.zeros(string_capacity + 1, dtype=np.int64)
        self._data = np.empty(byte_capacity, dtype=np.uint8)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def get_strings(self, start: int = 0) -> pa.Array:
        """Return the strings from the index `start` on."""
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(self._data)]
        return pa.Array.from_buffers(pa.large_string(), self._count, buffers)[start:]

    def add_strings(self, strings: pa.Array) -> IntArray:
        """Return each string's index, adding those that are new. A null is the empty string."""
        if strings.type != pa.string() or strings.null_count:
            strings = strings.cast(pa.string()).fill_null("")
        indices = np.empty(len(strings), dtype=np.int64)
        row = 0
        while row < len(strings):
            offsets, data = get_string_buffers(strings[row:])
            done_count, self._count = _index_strings(
                offsets, data, self._slots, self._offsets, self._data, self._count, indices[row:]
            )
            row += done_count
            if row < len(strings):
                self._grow_storage()
        return indices

    def _grow_storage(self) -> None:
        """Double whichever capacity is exhausted."""
        strings, string_capacity = self.get_strings(), len(self._slots) // 2
        if self._count == string_capacity:
            self._allocate_storage(2 * string_capacity, len(self._data))
        else:
            self._allocate_storage(string_capacity, 2 * len(self._data))
        self.add_strings(strings)
