"""Arrays that start on a cache line."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

LINE = 64
_ARENA_BYTES = 40 << 20  # Large enough to come straight from the system, so what is not used costs nothing.


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(round_up(size, LINE) + 2 * LINE, np.uint8)  # Kernels may read a vector past the end.
    start = -raw.ctypes.data % LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: NDArray[Any]) -> NDArray[Any]:
    copy = aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy


class Arena:
    """Keeps a program's constants alive. Copies lie end to end, which suits prefetching and huge pages."""

    def __init__(self) -> None:
        self._kept: list[NDArray[Any]] = []
        self._free = np.empty(0, np.uint8)

    def keep(self, array: NDArray[Any]) -> int:
        self._kept.append(array)
        return array.ctypes.data

    def add(self, array: NDArray[Any]) -> int:
        size = round_up(array.nbytes, LINE)
        if size > len(self._free):
            self._free = aligned_zeros(max(size, _ARENA_BYTES), np.uint8)
            self.keep(self._free)
        copy, self._free = self._free[: array.nbytes], self._free[size:]
        copy.view(array.dtype).reshape(array.shape)[...] = array
        return copy.ctypes.data
