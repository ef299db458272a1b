"""The operations, as a recording of kernel calls."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from needle_core.engine.native.cpu import host_cpu
from needle_core.engine.native.layout import FORMATS, LANES, PAGE, QUERY_TILE
from needle_core.engine.native.memory import aligned_copy, round_up
from needle_core.engine.native.packing import pack_matrices, runnable
from needle_core.engine.native.program import (
    COUNT,
    FIRST,
    LAST,
    RECORD,
    STRIDE,
    Argument,
    Buffer,
    InPlace,
    Recording,
    Span,
)
from needle_core.engine.operations import Heads
from needle_core.engine.runtime import MAX_ROLLBACK, Floats
from needle_core.engine.tensors import QuantizedMatrix, Tensor

_UNSHARED_ROWS = 32  # A matrix this small takes less time than threads take to meet.
# A thread that keeps to its own tokens exchanges nothing, but reads every weight. This many tokens make that pay,
# and several times as many where the products are fast enough to wait for memory.
_OWN_TOKENS = {2: 1, 4: 2, 8: 4}
_VNNI_FACTOR = 4


@dataclass(frozen=True)
class Value(Span):
    ops: "NativeOps"

    def __add__(self, other: "Value | Floats") -> "Value":
        return self.ops.step("add", self.width, self, _operand(other), self.width)

    def __sub__(self, other: "Value | Floats") -> "Value":
        return self.ops.step("subtract", self.width, self, _operand(other), self.width)

    def __mul__(self, other: "Value | Floats | float") -> "Value":
        kernel = "times" if _width(other) == self.width else "scale"
        return self.ops.step(kernel, self.width, self, _operand(other), self.width)

    def part(self, start: int, width: int) -> "Value":
        return Value(self.buffer, self.start + start, width, self.ops)


class NativeOps:
    def __init__(self, max_tokens: int) -> None:
        self.recording = Recording()
        self.max_tokens = max_tokens
        self.page_size = 0  # Words of 32 bits: the keys and values for PAGE tokens.
        self.tails_size = 0  # Floats of recent inputs to the convolutions.

    def new(self, width: int, room: int = 0) -> Value:
        return Value(Buffer(round_up(max(width, room), LANES)), 0, width, self)

    def step(self, kernel: str, width: int, *arguments: Argument, room: int = 0) -> Value:
        """Record a kernel that writes one new value for each token."""
        out = self.new(width, room)
        self.recording.for_each_token(kernel, out, *arguments)
        return out

    def constant(self, array: NDArray[Any]) -> Floats:
        return array.astype(np.float32)

    def embed(self, table: Tensor, by_position: bool = False) -> Value:
        matrix = runnable(table)
        return self.step("embed", matrix.columns, RECORD, by_position, *_table(matrix), room=_padded_columns(matrix))

    def embed_position(self, table: Tensor) -> Value:
        return self.embed(table, by_position=True)

    def embed_ngrams(self, tables: Tensor, orders: Sequence[int], seeds: Sequence[int]) -> Value:
        matrix = runnable(tables)
        hashes, count, width = np.array([*zip(orders, seeds, strict=True)], np.int64), len(orders), matrix.columns
        arguments = RECORD, hashes, count, matrix.shape[0] // count, width, *_table(matrix)
        return self.step("embed_ngrams", count * width, *arguments, room=count * width + _padded_columns(matrix))

    def linear(self, x: Value, *matrices: Tensor) -> list[Value]:
        alike = groupby(map(runnable, matrices), key=lambda matrix: matrix.levels.tobytes())
        return [product for _, stack in alike for product in self._multiply(x, list(stack))]

    def _multiply(self, x: Value, matrices: list[QuantizedMatrix]) -> list[Value]:
        codes, scales, levels, bits, starts = pack_matrices(matrices)
        panels, groups, panel = scales.shape
        padded = self.resize(x, _padded_columns(matrices[0]))
        words = groups * FORMATS[bits].group_words
        quantized = self.step("quantize", words, padded, groups, bits, self._scratch(padded.width))
        out = self.new(panels * panel)
        weights = codes, scales, levels, groups, bits, self._scratch(panel * padded.width // 4)
        if panels * panel <= _UNSHARED_ROWS:
            self.recording.for_each_token("multiply", out, quantized, 0, 0, panels, 1, *weights)
        else:
            own_tokens = _OWN_TOKENS[bits] * (_VNNI_FACTOR if host_cpu().has_vnni else 1)
            self.recording.across_tokens(
                panels, own_tokens, "multiply", out, quantized, STRIDE, FIRST, LAST, COUNT, *weights
            )
        return [out.part(start, matrix.shape[0]) for start, matrix in zip(starts, matrices, strict=True)]

    def project(self, x: Value, matrix: Floats) -> Value:
        depth, width = matrix.shape
        if width % LANES:
            return self.step("dots", width, x, _operand(matrix.T), width, depth)
        return self.mix(x, matrix, width)

    def kronecker(self, x: Value, left: Floats, right: Floats) -> Value:
        return self.mix(self.mix(left.T, x, len(right)), right, len(right))

    def mix(self, weights: Value | Floats, lanes: Value | Floats, width: int) -> Value:
        depth = _width(lanes) // width
        rows = _width(weights) // depth
        return self.step("matmul", rows * width, _operand(weights), _operand(lanes), rows, depth, width)

    def rms_norm(self, x: Value, gain: Floats | None = None, epsilon: float = 1e-6) -> Value:
        gains, stretch = (_ones(x.width), x.width) if gain is None else (_operand(gain), len(gain))
        return self.step("rms_norm", x.width, x, gains, _operand(epsilon), stretch, x.width)

    def layer_norm(self, x: Value, gain: Floats, bias: Floats, epsilon: float) -> Value:
        return self.step("layer_norm", x.width, x, _operand(gain), _operand(bias), _operand(epsilon), x.width)

    def convolve(self, x: Value, taps: Floats, dilation: int = 1) -> Value:
        if not x.buffer.in_row:
            self.recording.synchronise()
        ring = (len(taps) - 1) * dilation + MAX_ROLLBACK
        source = x, RECORD, self.tails_size, ring, x.width
        self.tails_size += ring * x.width
        # The ring is overwritten only once every token has read it.
        self.recording.in_next_stage("remember", *source)
        return self.step("convolve", x.width, *source, STRIDE, _operand(taps), len(taps), dilation)

    def rope(self, x: Value, head_width: int, theta: float) -> Value:
        turns = _turns(head_width, theta, self.max_tokens)
        return self.step("rope", x.width, x, RECORD, turns, head_width, x.width, room=x.width + LANES)

    def attention(self, q: Value, k: Value, v: Value, heads: Heads) -> Value:
        key_width, value_width = k.width // heads.groups, v.width // heads.groups
        # An encoder sees its whole text at once, so each layer can reuse the last one's space.
        slot = self.page_size if heads.causal else 0
        self.page_size = slot + PAGE // 2 * (k.width + v.width)
        sharing = heads.queries // heads.groups
        step = np.array([slot, heads.groups, sharing, key_width, value_width, heads.causal, heads.window, heads.band])
        scratch = self._scratch(QUERY_TILE * (key_width + value_width + self.max_tokens + 2 * PAGE))
        out = self.new(heads.queries * value_width)
        self.recording.for_each_token("store_keys", k, v, RECORD, step)
        self.recording.across_tokens(
            heads.groups,
            max(1, QUERY_TILE // sharing),
            "attend",
            out,
            q,
            STRIDE,
            FIRST,
            LAST,
            COUNT,
            RECORD,
            step,
            scratch,
        )
        return out

    def sigmoid(self, x: Value | Floats) -> Value:
        return self.step("sigmoid", _width(x), _operand(x), _width(x))

    def silu(self, x: Value) -> Value:
        return self.step("silu", x.width, x, x.width)

    def gelu(self, x: Value) -> Value:
        return self.step("gelu", x.width, x, x.width)

    def softmax(self, x: Value) -> Value:
        return self.step("softmax", x.width, x, x.width)

    def sinkhorn(self, x: Value, iterations: int) -> Value:
        return self.step("sinkhorn", x.width, x, math.isqrt(x.width), iterations, self._scratch(6 * x.width))

    def dot(self, x: Value, y: Value) -> Value:
        return self.step("dots", 1, x, y, 1, x.width)

    def take(self, x: Value, indices: Floats) -> Value:
        return self.step("take", len(indices), x, _indices(indices.tobytes()), len(indices))

    def resize(self, x: Value, width: int) -> Value:
        return x.part(0, width) if width <= x.width else self.step("copy", width, x, x.width, width)

    def concat(self, values: Sequence[Value]) -> Value:
        out, start = self.new(sum(value.width for value in values)), 0
        for value in values:
            self.recording.for_each_token("copy", out.part(start, value.width), value, value.width, value.width)
            start += value.width
        return out

    def _scratch(self, size: int) -> Span:
        return Span(Buffer(size, private=True), 0, size)


def _operand(x: Value | Floats | float) -> Value | Floats:
    return x if isinstance(x, Value) else np.atleast_1d(np.asarray(x, np.float32))


def _width(x: Value | Floats | float) -> int:
    return x.width if isinstance(x, Value) else int(np.size(x))


def _padded_columns(matrix: QuantizedMatrix) -> int:
    return round_up(matrix.columns, FORMATS[matrix.bits].group)


def _table(matrix: QuantizedMatrix) -> tuple[Argument, ...]:
    """The codes are used where they lie, so a mapped table costs only the rows that are looked up."""
    codes, scales = np.ascontiguousarray(matrix.codes), np.ascontiguousarray(matrix.scales, np.float32)
    return InPlace(codes), InPlace(scales), _operand(matrix.levels), scales.shape[1], matrix.bits


@cache
def _ones(width: int) -> InPlace:
    return InPlace(aligned_copy(np.ones(width, np.float32)))


@cache
def _indices(floats: bytes) -> InPlace:
    return InPlace(np.frombuffer(floats, np.float32).astype(np.int32))


@lru_cache(maxsize=1)
def _turns(head_width: int, theta: float, positions: int) -> InPlace:
    angles = np.outer(np.arange(positions), theta ** (-np.arange(0, head_width, 2) / head_width)).astype(np.float32)
    return InPlace(aligned_copy(np.hstack([np.cos(angles), np.sin(angles)])))
