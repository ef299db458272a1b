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
    emitted,
    filled,
    for_each_count,
    kernel,
    multiply_add,
    pick,
    prefetch,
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

_LINE = 4 * PANEL  # A panel is stored as lines, each holding one 32-bit word of every row.
_PREFETCH_BYTES = 4096

# Tokens that share each load of weights. Narrow weights take work to unpack, so more tokens share each.
_BYTE_TILE, _NARROW_TILE = 4, 8


def _planes(builder: ir.IRBuilder, bits: int, packed: list[ir.Value], levels: ir.Value) -> Iterator[list[ir.Value]]:
    """Unpack words into byte weights, four columns at a time."""
    if bits == 8:
        yield packed
        return
    tables = [levels] if bits == 4 else [pick(builder, levels, (i >> by & 3 for i in range(16))) for by in (0, 2)]
    for shift in (0, 4):
        shifted = (builder.lshr(builder.bitcast(half, SHORT_SUMS), filled(SHORT_SUMS, shift)) for half in packed)
        nibbles = [builder.and_(builder.bitcast(half, BYTES), filled(BYTES, 15)) for half in shifted]
        for table in tables:
            yield [look_up(builder, table, half) for half in nibbles]


def _tile(bits: int, builder: ir.IRBuilder, tokens: int, *arguments: ir.Value) -> None:
    """Take the panel's two halves together while all their sums fit in registers, and else in turn."""
    if bits == 8 or tokens <= 2:
        _multiply_halves(bits, builder, tokens, [I64(0), I64(LANES)], *arguments)
    else:
        with cgutils.for_range_slice(builder, I64(0), I64(PANEL), I64(LANES)) as (half, _):
            _multiply_halves(bits, builder, tokens, [half], *arguments)


def _multiply_halves(bits: int, builder: ir.IRBuilder, tokens: int, rows: list[ir.Value], *arguments: ir.Value) -> None:
    out, x, stride, codes, scales, level_table, groups = arguments
    form = FORMATS[bits]
    lines, planes = form.group * bits // 32, 8 // bits
    sum_type = SHORT_SUMS if HAS_SHORT_SUMS and form.norm_limit else SUMS
    levels = read(builder, ir.VectorType(I8, 16), level_table)
    cells = [(token, half) for token in range(tokens) for half in range(len(rows))]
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
            prefetch(builder, advance(builder, line, _PREFETCH_BYTES))
            packed = [read(builder, BYTES, advance(builder, line, times(row, 4))) for row in rows]
            for plane, weights in enumerate(_planes(builder, bits, packed, levels)):
                for token, half in cells:
                    four = word(inputs[token], BYTES, times(step.index, planes), plane)
                    cell = sums[token, half]
                    builder.store(accumulate(builder, builder.load(cell), weights[half], four), cell)
        prefetch(builder, advance(builder, scales, times(group.index, PANEL), 8 * PANEL))
        for token, half in cells:
            row_scales = read(builder, VECTOR, advance(builder, scales, times(group.index, PANEL), rows[half]))
            scale = builder.fmul(row_scales, word(inputs[token], VECTOR, form.group // 4))
            exact = builder.sitofp(widen(builder, builder.load(sums[token, half])), VECTOR)
            builder.store(multiply_add(builder, exact, scale, builder.load(totals[token, half])), totals[token, half])
    for token, half in cells:
        write(builder, advance(builder, out, times(stride, token), rows[half]), builder.load(totals[token, half]))


_tile_2, _tile_4, _tile_8 = (
    emitted(None)(for_each_count(_BYTE_TILE if bits == 8 else _NARROW_TILE, partial(_tile, bits))) for bits in FORMATS
)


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
    panel_bytes, tile = PANEL * groups * (32 if bits == 2 else 64), _BYTE_TILE if bits == 8 else _NARROW_TILE
    chunk, panel = first // panels, first % panels
    for _ in range(first, last):
        weights, factors = codes + panel * panel_bytes, scales + panel * groups * PANEL
        token, stop = chunk * CHUNK, min(tokens, (chunk + 1) * CHUNK)
        while token < stop:
            count, source, target = min(tile, stop - token), x + token * stride, out + token * stride + panel * PANEL
            if bits == 2:
                _tile_2(count, target, source, stride, weights, factors, levels, groups)
            elif bits == 4:
                _tile_4(count, target, source, stride, weights, factors, levels, groups)
            else:
                _tile_8(count, target, source, stride, weights, factors, levels, groups)
            token += count
        panel += 1
        if panel == panels:
            chunk, panel = chunk + 1, 0
