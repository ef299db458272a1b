"""Quantised matrices times quantised activations. Each output depends only on its own token's row."""

from collections.abc import Iterator
from functools import partial

from llvmlite import ir
from numba.core import cgutils

from needle_core.ops.native.kernels.base import (
    I8,
    I32,
    I64,
    Bytes,
    Floats,
    advance,
    broadcast,
    call,
    emitted,
    filled,
    for_each_count,
    kernel,
    multiply_add,
    pick,
    read,
    write,
)
from needle_core.ops.native.kernels.instructions import (
    BYTES,
    HAS_SHORT_SUMS,
    SHORT_SUMS,
    SUMS,
    accumulate,
    look_up,
    widen,
)
from needle_core.ops.native.kernels.vectors import VECTOR
from needle_core.ops.native.layout import CHUNK, FORMATS, LANES, PANEL

_TILE = 4  # Tokens that share each load of weights.
_HALVES = range(PANEL // LANES)
_LINE = 4 * PANEL  # A panel is stored as lines, each holding one 32-bit word of every row.
_PREFETCH_BYTES = 2048


def _planes(builder: ir.IRBuilder, bits: int, line: ir.Value, levels: ir.Value) -> Iterator[list[ir.Value]]:
    """Unpack a line into byte weights, four columns of the panel at a time."""
    packed = [read(builder, BYTES, advance(builder, line, 32 * half)) for half in _HALVES]
    if bits == 8:
        yield packed
        return
    tables = [levels] if bits == 4 else [pick(builder, levels, (i >> shift & 3 for i in range(16))) for shift in (0, 2)]
    for shift in (0, 4):
        shifted = (builder.lshr(builder.bitcast(half, SHORT_SUMS), filled(SHORT_SUMS, shift)) for half in packed)
        nibbles = [builder.and_(builder.bitcast(half, BYTES), filled(BYTES, 15)) for half in shifted]
        for table in tables:
            yield [look_up(builder, table, half) for half in nibbles]


def _tile(bits: int, builder: ir.IRBuilder, tokens: int, *arguments: ir.Value) -> None:
    out, x, stride, codes, scales, level_table, groups = arguments
    form = FORMATS[bits]
    lines, planes = form.group * bits // 32, 8 // bits
    sum_type = SHORT_SUMS if HAS_SHORT_SUMS and form.norm_limit else SUMS
    levels = read(builder, ir.VectorType(I8, 16), level_table)
    cells = [(token, half) for token in range(tokens) for half in _HALVES]
    totals = {cell: cgutils.alloca_once_value(builder, VECTOR(None)) for cell in cells}
    sums = {cell: cgutils.alloca_once(builder, sum_type) for cell in cells}

    def times(index: ir.Value, factor: int) -> ir.Value:
        return builder.mul(index, I64(factor))

    def word(pointer: ir.Value, kind: ir.Type, *offsets: ir.Value | int) -> ir.Value:
        return builder.bitcast(broadcast(builder, read(builder, I32, advance(builder, pointer, *offsets)), LANES), kind)

    with cgutils.for_range(builder, groups) as group:
        inputs = [advance(builder, x, times(stride, t), times(group.index, form.group_words)) for t in range(tokens)]
        for token, half in cells:
            builder.store(word(inputs[token], sum_type, form.group // 4 + 1), sums[token, half])
        with cgutils.for_range(builder, I64(lines)) as step:
            line = advance(builder, codes, times(group.index, lines * _LINE), times(step.index, _LINE))
            ahead = advance(builder, line, _PREFETCH_BYTES)
            call(builder, "llvm.prefetch.p0", ir.VoidType(), ahead, I32(0), I32(3), I32(1))
            for plane, weights in enumerate(_planes(builder, bits, line, levels)):
                for token, half in cells:
                    four = word(inputs[token], BYTES, times(step.index, planes), plane)
                    cell = sums[token, half]
                    builder.store(accumulate(builder, builder.load(cell), weights[half], four), cell)
        for token, half in cells:
            row_scales = read(builder, VECTOR, advance(builder, scales, times(group.index, PANEL), half * LANES))
            scale = builder.fmul(row_scales, word(inputs[token], VECTOR, form.group // 4))
            exact = builder.sitofp(widen(builder, builder.load(sums[token, half])), VECTOR)
            builder.store(multiply_add(builder, exact, scale, builder.load(totals[token, half])), totals[token, half])
    for token, half in cells:
        write(builder, advance(builder, out, times(stride, token), half * LANES), builder.load(totals[token, half]))


_tile_2, _tile_4, _tile_8 = (emitted(None)(for_each_count(_TILE, partial(_tile, bits))) for bits in FORMATS)


@kernel
def multiply(
    out: Floats,
    x: Floats,
    stride: int,
    first: int,
    last: int,
    tokens: int,
    codes: Bytes,
    scales: Floats,
    levels: Bytes,
    panels: int,
    groups: int,
    bits: int,
) -> None:
    """An item is one panel of the matrix times one chunk of the tokens."""
    panel_bytes = PANEL * groups * (32 if bits == 2 else 64)
    chunk, panel = first // panels, first % panels
    for _ in range(first, last):
        stop = min(tokens, (chunk + 1) * CHUNK)
        for token in range(chunk * CHUNK, stop, _TILE):
            count, row = min(_TILE, stop - token), token * stride
            target, weights, factors = (
                out + row + panel * PANEL,
                codes + panel * panel_bytes,
                scales + panel * groups * PANEL,
            )
            if bits == 2:
                _tile_2(count, target, x + row, stride, weights, factors, levels, groups)
            elif bits == 4:
                _tile_4(count, target, x + row, stride, weights, factors, levels, groups)
            else:
                _tile_8(count, target, x + row, stride, weights, factors, levels, groups)
        panel += 1
        if panel == panels:
            chunk, panel = chunk + 1, 0
