"""Quantised matrices. Each row is cut into groups, and a group is Hadamard-rotated, scaled and rounded to levels."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from needle_core.engine.runtime import Floats

Bytes = NDArray[np.uint8]

GROUPS = {1: 128, 2: 128, 3: 128, 4: 128, 8: 64}  # Columns that share a scale, by bits a weight.

# Byte weights stay within ±63, and within this norm over each half of a group (see `half_norms`). The two bounds let
# the native kernel sum a whole group in 16 bits, which doubles its speed.
BYTE_LIMIT = 63
BYTE_NORM_LIMIT = 160
BYTE_LEVELS = np.arange(256, dtype=np.float32) - BYTE_LIMIT


@dataclass(frozen=True, eq=False)
class QuantizedMatrix:
    codes: Bytes  # [rows, padded columns * bits / 8], lowest bits first
    scales: NDArray[np.floating]  # [rows, groups]
    levels: Floats  # [2 ** bits]
    columns: int

    @property
    def bits(self) -> int:
        return len(self.levels).bit_length() - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.columns

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, codes=self.codes[rows], scales=self.scales[rows])

    def widen(self, bits: int) -> Self:
        """Return the same weights stored at `bits` each, for widths that have no kernel of their own."""
        if bits == self.bits:
            return self
        levels = np.pad(self.levels, (0, 2**bits - len(self.levels)))
        return replace(self, codes=pack(unpack(self.codes, self.bits), bits), levels=levels)

    def dequantize(self) -> Floats:
        group = GROUPS[self.bits]
        rotated = self.levels[unpack(self.codes, self.bits)].reshape(-1, group) * self.scales.reshape(-1, 1)
        return (rotated @ hadamard(group)).reshape(len(self.codes), -1)[:, : self.columns]


Tensor = Floats | QuantizedMatrix


def as_floats(tensor: Tensor) -> Floats:
    return tensor.dequantize() if isinstance(tensor, QuantizedMatrix) else tensor


@cache
def hadamard(size: int) -> Floats:
    """Return the orthonormal Walsh-Hadamard matrix, which is its own inverse."""
    index = np.arange(size)
    return ((-1.0) ** np.bitwise_count(index[:, None] & index) / size**0.5).astype(np.float32)


def unpack(codes: Bytes, bits: int) -> Bytes:
    if bits == 8:
        return codes
    planes = np.unpackbits(codes, axis=1, bitorder="little").reshape(len(codes), -1, bits)
    return planes @ (1 << np.arange(bits, dtype=np.uint8))


def pack(indices: Bytes, bits: int) -> Bytes:
    planes = (indices[..., None] >> np.arange(bits, dtype=np.uint8)) & 1
    return np.packbits(planes.reshape(len(indices), -1), axis=1, bitorder="little")


def quantize_to_bytes(matrix: Floats) -> QuantizedMatrix:
    groups = _rotate(matrix, GROUPS[8])
    rounding_slack = 0.5 * (GROUPS[8] / 2) ** 0.5
    scales = np.maximum(np.abs(groups).max(-1) / BYTE_LIMIT, half_norms(groups) / (BYTE_NORM_LIMIT - rounding_slack))
    codes = np.rint(groups / np.maximum(scales, 1e-30)[..., None]) + BYTE_LIMIT
    return QuantizedMatrix(codes.astype(np.uint8).reshape(len(matrix), -1), scales, BYTE_LEVELS, matrix.shape[1])


def quantize_to_levels(matrix: Floats, levels: Floats) -> QuantizedMatrix:
    """Round to a sorted codebook of up to 16 levels for unit-norm groups, as `.cact` archives do."""
    bits = len(levels).bit_length() - 1
    groups = _rotate(matrix, GROUPS[bits])
    norms = np.linalg.norm(groups, axis=-1)
    indices = np.searchsorted((levels[1:] + levels[:-1]) / 2, groups / np.maximum(norms, 1e-12)[..., None])
    codes = pack(indices.astype(np.uint8).reshape(len(matrix), -1), bits)
    return QuantizedMatrix(codes, norms.astype(np.float16), levels, matrix.shape[1])


def half_norms(groups: Floats) -> Floats:
    """Return the larger norm of a group's two halves, which take alternate pairs of columns."""
    pairs = groups.reshape(*groups.shape[:-1], -1, 4)
    squares = np.einsum("...ij,...ij->...j", pairs, pairs)
    return np.sqrt(np.maximum(squares[..., 0] + squares[..., 1], squares[..., 2] + squares[..., 3]))


def _rotate(matrix: Floats, group: int) -> Floats:
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % group)))
    return (padded.reshape(-1, group) @ hadamard(group)).reshape(len(matrix), -1, group)
