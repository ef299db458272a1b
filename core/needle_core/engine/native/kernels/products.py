"""Quantised matrices times quantised activations. Each output depends only on its own token's row."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

from llvmlite import ir
from numba.core import cgutils

from needle_core.engine.native.kernels.base import (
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
from needle_core.engine.native.kernels.instructions import (
    BYTES,
    HAS_SHORT_SUMS,
    SHORT_SUMS,
    SUMS,
    accumulate,
    look_up,
    widen,
)
from needle_core.engine.native.kernels.vectors import VECTOR
from needle_core.engine.native.layout import FORMATS, LANES, PANEL, Format

_HALVES = range(PANEL // LANES)
_LINE = 4 * PANEL  # A panel is stored as lines, each holding one 32-bit word of every row.
_PREFETCH_BYTES = 4096
_TILE = 4  # Tokens that share each load of weights.
_FEW = 15  # For more tokens than this, it pays to unpack a panel of narrow weights into bytes first.


def _tables(builder: ir.IRBuilder, bits: int, levels: ir.Value) -> list[ir.Value]:
    """Return a table for each weight in a nibble, from the nibble to that weight's level."""
    table = read(builder, ir.VectorType(I8, 16), levels)
    return [pick(builder, table, (i >> shift & 2**bits - 1 for i in range(16))) for shift in range(0, 4, bits)]


def _planes(builder: ir.IRBuilder, bits: int, line: ir.Value, tables: list[ir.Value]) -> Iterator[list[ir.Value]]:
    """Unpack a line into byte weights, four columns of the panel at a time."""
    prefetch(builder, advance(builder, line, _PREFETCH_BYTES))
    packed = [read(builder, BYTES, advance(builder, line, 32 * half)) for half in _HALVES]
    if bits == 8:
        yield packed
        return
    for shift in (0, 4):
        shifted = (builder.lshr(builder.bitcast(half, SHORT_SUMS), filled(SHORT_SUMS, shift)) for half in packed)
        nibbles = [builder.and_(builder.bitcast(half, BYTES), filled(BYTES, 15)) for half in shifted]
        for table in tables:
            yield [look_up(builder, table, half) for half in nibbles]


def _unpack(bits: int, builder: ir.IRBuilder, out: ir.Value, codes: ir.Value, levels: ir.Value, size: ir.Value) -> None:
    tables = _tables(builder, bits, levels)
    with cgutils.for_range_slice(builder, I64(0), size, I64(_LINE)) as (offset, _):
        target = advance(builder, out, builder.mul(offset, I64(8 // bits)))
        for index, weights in enumerate(chain(*_planes(builder, bits, advance(builder, codes, offset), tables))):
            write(builder, advance(builder, target, 32 * index), weights)


def _tile(form: Format, bits: int, builder: ir.IRBuilder, tokens: int, *arguments: ir.Value) -> None:
    out, x, stride, codes, scales, levels, groups = arguments
    lines, planes, tables = form.group * bits // 32, 8 // bits, _tables(builder, bits, levels)
    sum_type = SHORT_SUMS if HAS_SHORT_SUMS and form.norm_limit else SUMS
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
            for plane, weights in enumerate(_planes(builder, bits, line, tables)):
                for token, half in cells:
                    four = word(inputs[token], BYTES, times(step.index, planes), plane)
                    cell = sums[token, half]
                    builder.store(accumulate(builder, builder.load(cell), weights[half], four), cell)
        prefetch(builder, advance(builder, scales, times(group.index, PANEL), 8 * PANEL))
        for token, half in cells:
            row_scales = read(builder, VECTOR, advance(builder, scales, times(group.index, PANEL), half * LANES))
            scale = builder.fmul(row_scales, word(inputs[token], VECTOR, form.group // 4))
            exact = builder.sitofp(widen(builder, builder.load(sums[token, half])), VECTOR)
            builder.store(multiply_add(builder, exact, scale, builder.load(totals[token, half])), totals[token, half])
    for token, half in cells:
        write(builder, advance(builder, out, times(stride, token), half * LANES), builder.load(totals[token, half]))


_unpack_2, _unpack_4 = (emitted(None)(partial(_unpack, bits)) for bits in (2, 4))
_packed_2, _packed_4 = (emitted(None)(for_each_count(_TILE, partial(_tile, FORMATS[bits], bits))) for bits in (2, 4))
_bytes_2, _bytes_4, _bytes_8 = (
    emitted(None)(for_each_count(_TILE, partial(_tile, form, 8))) for form in FORMATS.values()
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
    groups: int,
    bits: int,
    scratch: Bytes,
) -> None:
    """Multiply the panels from `first` to `last`."""
    panel_bytes, unpacked = PANEL * groups * (32 if bits == 2 else 64), bits != 8 and tokens > _FEW
    for panel in range(first, last):
        weights, factors = codes + panel * panel_bytes, scales + panel * groups * PANEL
        if unpacked and bits == 2:
            _unpack_2(scratch, weights, levels, panel_bytes)
        elif unpacked:
            _unpack_4(scratch, weights, levels, panel_bytes)
        for token in range(0, tokens, _TILE):
            count, source, target = min(_TILE, tokens - token), x + token * stride, out + token * stride + panel * PANEL
            if bits == 8:
                _bytes_8(count, target, source, stride, weights, factors, levels, groups)
            elif unpacked and bits == 2:
                _bytes_2(count, target, source, stride, scratch, factors, levels, groups)
            elif unpacked:
                _bytes_4(count, target, source, stride, scratch, factors, levels, groups)
            elif bits == 2:
                _packed_2(count, target, source, stride, weights, factors, levels, groups)
            else:
                _packed_4(count, target, source, stride, weights, factors, levels, groups)
