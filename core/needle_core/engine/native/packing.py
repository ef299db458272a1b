"""Laying matrices out for the product kernel, without ever expanding their weights."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from needle_core.engine.native.cpu import host_cpu
from needle_core.engine.native.layout import FORMATS
from needle_core.engine.native.memory import round_up
from needle_core.engine.runtime import Floats
from needle_core.engine.tensors import Bytes, QuantizedMatrix, Tensor, quantize_to_bytes

_LEVEL_TOLERANCE = 0.005


class Packed(NamedTuple):
    """Matrices of one format, stacked."""

    codes: np.ndarray  # [panels, 32-bit words of a row, panel]
    scales: Floats  # [panels, groups, panel]
    levels: Bytes
    bits: int
    starts: list[int]  # Each matrix's first row.


def runnable(matrix: Tensor) -> QuantizedMatrix:
    """Return the matrix at a bit width that has a kernel."""
    if not isinstance(matrix, QuantizedMatrix):
        return quantize_to_bytes(matrix)
    if matrix.bits <= 2 and _whole_levels(matrix.levels.tobytes(), FORMATS[2].limit).error < _LEVEL_TOLERANCE:
        return matrix.widen(2)
    return matrix.widen(max(matrix.bits, 4))


def pack_matrices(matrices: Sequence[QuantizedMatrix]) -> Packed:
    """The result is made of views where it can be: a program copies them into place."""
    first, panel = matrices[0], host_cpu().panel
    *starts, rows = accumulate((matrix.shape[0] for matrix in matrices), initial=0)

    def interleave(parts: Sequence[np.ndarray]) -> np.ndarray:
        stacked = parts[0]
        if len(stacked) != round_up(rows, panel):
            stacked = np.zeros((round_up(rows, panel), stacked.shape[1]), stacked.dtype)
            for start, part in zip(starts, parts, strict=True):
                stacked[start : start + len(part)] = part
        return stacked.reshape(-1, panel, stacked.shape[1]).transpose(0, 2, 1)

    codes = interleave([matrix.codes.view(np.uint32) for matrix in matrices])
    scales = interleave([np.asarray(matrix.scales, np.float32) for matrix in matrices])
    levels = np.zeros(16, np.uint8)
    if first.bits < 8:
        limit = FORMATS[first.bits].limit
        fit = _whole_levels(first.levels.tobytes(), limit)
        levels[: len(fit.levels)] = fit.levels + limit
        scales = scales * np.float32(fit.step)
    return Packed(codes, scales, levels, first.bits, starts)


class _Fit(NamedTuple):
    levels: Floats
    step: float
    error: float  # As a share of the largest level.


@cache
def _whole_levels(codebook: bytes, limit: int) -> _Fit:
    """Find the whole numbers within ±limit whose multiples come closest to a codebook."""
    levels = np.frombuffer(codebook, np.float32).astype(np.float64)
    peak = np.abs(levels).max()
    if not peak:
        return _Fit(levels.astype(np.float32), 0.0, 0.0)
    whole = np.rint(np.linspace(0.7 * limit, limit, 200)[:, None] * levels / peak)
    steps = whole @ levels / (whole**2).sum(1)
    errors = np.sqrt(((whole * steps[:, None] - levels) ** 2).mean(1)) / peak
    best = errors.argmin()
    return _Fit(whole[best], steps[best], errors[best])
