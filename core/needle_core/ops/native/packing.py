"""Laying matrices out for the product kernel, without ever expanding their weights."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from needle_core.ops.native.layout import FORMATS, LANES, PANEL
from needle_core.ops.native.memory import aligned_copy, aligned_zeros, round_up
from needle_core.runtime import Floats
from needle_core.weights.quantized import Bytes, QuantizedMatrix, Tensor, quantize_to_bytes

_LEVEL_TOLERANCE = 0.005


class Packed(NamedTuple):
    """Matrices of one format, stacked."""

    codes: Bytes  # [panels, words of a row, PANEL, 4]
    scales: Floats  # [panels, groups, PANEL]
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
    first = matrices[0]
    *starts, rows = np.cumsum([0, *(round_up(matrix.shape[0], LANES) for matrix in matrices)]).tolist()
    panels, words, groups = round_up(rows, PANEL) // PANEL, first.codes.shape[1] // 4, first.scales.shape[1]
    codes, scales = np.zeros((panels * PANEL, words), np.uint32), np.zeros((panels * PANEL, groups), np.float32)
    for start, matrix in zip(starts, matrices, strict=True):
        codes[start : start + matrix.shape[0]] = matrix.codes.view(np.uint32)
        scales[start : start + matrix.shape[0]] = matrix.scales

    levels = aligned_zeros(16, np.uint8)
    if first.bits < 8:
        limit = FORMATS[first.bits].limit
        fit = _whole_levels(first.levels.tobytes(), limit)
        levels[: len(fit.levels)] = fit.levels + limit
        scales *= fit.step
    return Packed(_interleave(codes).view(np.uint8), _interleave(scales), levels, first.bits, starts)


def _interleave(rows: np.ndarray) -> np.ndarray:
    return aligned_copy(rows.reshape(-1, PANEL, rows.shape[1]).transpose(0, 2, 1))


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
