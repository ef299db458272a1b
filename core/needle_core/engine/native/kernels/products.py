"""Quantised matrices times quantised activations. Each output depends only on its own token's row."""

from collections.abc import Iterator
from functools import partial, reduce

from llvmlite import ir
from numba.core import cgutils

from needle_core.engine.native.kernels.base import (
    F32,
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
    FEW_TOKENS,
    HAS_SHORT_SUMS,
    PANEL,
    SHORT_SUMS,
    SUMS,
    TOKEN_TILE,
    accumulate,
    look_up,
    widen,
)
from needle_core.engine.native.layout import FORMATS, Format

_FLOATS = ir.VectorType(F32, PANEL)
_LINE = 4 * PANEL  # A panel is stored as lines, each holding one 32-bit word of every row.
_PREFETCH_BYTES = 4096


def _tables(builder: ir.IRBuilder, bits: int, levels: ir.Value) -> list[ir.Value]:
    """Return a table for each weight in a nibble, from the nibble to that weight's level."""
    table = read(builder, ir.VectorType(I8, 16), levels)
    return [pick(builder, table, (i >> shift & 2**bits - 1 for i in range(16))) for shift in range(0, 4, bits)]


def _planes(builder: ir.IRBuilder, bits: int, line: ir.Value, tables: list[ir.Value]) -> Iterator[ir.Value]:
    """Unpack a line into byte weights, four columns of the panel at a time."""
    packed = read(builder, SHORT_SUMS, line)
    if bits == 8:
        yield builder.bitcast(packed, BYTES)
        return
    for shift in (0, 4):
        shifted = builder.bitcast(builder.lshr(packed, filled(SHORT_SUMS, shift)), BYTES)
        nibbles = builder.and_(shifted, filled(BYTES, 15))
        for table in tables:
            yield look_up(builder, table, nibbles)


def _unpack(bits: int, builder: ir.IRBuilder, out: ir.Value, codes: ir.Value, levels: ir.Value, size: ir.Value) -> None:
    tables = _tables(builder, bits, levels)
    with cgutils.for_range_slice(builder, I64(0), size, I64(_LINE)) as (offset, _):
        target = advance(builder, out, builder.mul(offset, I64(8 // bits)))
        for plane, weights in enumerate(_planes(builder, bits, advance(builder, codes, offset), tables)):
            write(builder, advance(builder, target, plane * _LINE), weights)


def _tile(form: Format, bits: int, builder: ir.IRBuilder, tokens: int, *arguments: ir.Value) -> None:
    """Multiply a panel by a few tokens. Meanwhile, fetch `pace` bytes from `upcoming` for each line that is read."""
    out, x, stride, codes, scales, levels, groups, upcoming, pace = arguments
    lines, planes, tables = form.group * bits // 32, 8 // bits, _tables(builder, bits, levels)
    sum_type = SHORT_SUMS if HAS_SHORT_SUMS and form.norm_limit else SUMS
    # With registers to spare, a token's planes go to separate sums, so that none waits for the last.
    chains = min(planes, TOKEN_TILE // tokens)
    totals = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in range(tokens)]
    sums = [[cgutils.alloca_once(builder, sum_type) for _ in range(chains)] for _ in range(tokens)]

    def times(index: ir.Value, factor: int) -> ir.Value:
        return builder.mul(index, I64(factor))

    def word(pointer: ir.Value, kind: ir.Type, *offsets: ir.Value | int) -> ir.Value:
        return builder.bitcast(broadcast(builder, read(builder, I32, advance(builder, pointer, *offsets)), PANEL), kind)

    with cgutils.for_range(builder, groups) as group:
        inputs = [advance(builder, x, times(stride, t), times(group.index, form.group_words)) for t in range(tokens)]
        for source, (first, *others) in zip(inputs, sums, strict=True):
            builder.store(word(source, sum_type, form.group // 4 + 1), first)
            for other in others:
                builder.store(sum_type(None), other)
        with cgutils.for_range(builder, I64(lines)) as step:
            line = builder.add(times(group.index, lines), step.index)
            for offset in range(0, _LINE, 64):
                prefetch(builder, advance(builder, upcoming, builder.mul(line, pace), offset))
            for plane, weights in enumerate(
                _planes(builder, bits, advance(builder, codes, times(line, _LINE)), tables)
            ):
                for source, cells in zip(inputs, sums, strict=True):
                    four, cell = word(source, BYTES, times(step.index, planes), plane), cells[plane % chains]
                    builder.store(accumulate(builder, builder.load(cell), weights, four), cell)
        group_scales = advance(builder, scales, times(group.index, PANEL))
        for offset in range(0, PANEL, 16):
            prefetch(builder, advance(builder, group_scales, times(groups, PANEL), offset))
        for source, cells, total in zip(inputs, sums, totals, strict=True):
            scale = builder.fmul(read(builder, _FLOATS, group_scales), word(source, _FLOATS, form.group // 4))
            exact = builder.sitofp(widen(builder, reduce(builder.add, map(builder.load, cells))), _FLOATS)
            builder.store(multiply_add(builder, exact, scale, builder.load(total)), total)
    for token, total in enumerate(totals):
        write(builder, advance(builder, out, times(stride, token)), builder.load(total))


_unpack_2, _unpack_4 = (emitted(None)(partial(_unpack, bits)) for bits in (2, 4))
_packed_2, _packed_4 = (
    emitted(None)(for_each_count(TOKEN_TILE, partial(_tile, FORMATS[bits], bits))) for bits in (2, 4)
)
_bytes_2, _bytes_4, _bytes_8 = (
    emitted(None)(for_each_count(TOKEN_TILE, partial(_tile, form, 8))) for form in FORMATS.values()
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
    panel_bytes, unpacked = PANEL * groups * (32 if bits == 2 else 64), bits != 8 and tokens > FEW_TOKENS
    tiles = (tokens + TOKEN_TILE - 1) // TOKEN_TILE
    # The tiles share out the fetching of the next panel, so that memory is busy all the while.
    pace = (_LINE * (bits if unpacked else 8) // 8 + tiles - 1) // tiles
    lead = _PREFETCH_BYTES if tiles == 1 else panel_bytes
    for panel in range(first, last):
        weights, factors = codes + panel * panel_bytes, scales + panel * groups * PANEL
        if unpacked and bits == 2:
            _unpack_2(scratch, weights, levels, panel_bytes)
        elif unpacked:
            _unpack_4(scratch, weights, levels, panel_bytes)
        for tile in range(tiles):
            token = tokens * tile // tiles
            count, upcoming = tokens * (tile + 1) // tiles - token, weights + (lead + panel_bytes * tile // tiles)
            source, target = x + token * stride, out + token * stride + panel * PANEL
            if bits == 8:
                _bytes_8(count, target, source, stride, weights, factors, levels, groups, upcoming, pace)
            elif unpacked and bits == 2:
                _bytes_2(count, target, source, stride, scratch, factors, levels, groups, upcoming, pace)
            elif unpacked:
                _bytes_4(count, target, source, stride, scratch, factors, levels, groups, upcoming, pace)
            elif bits == 2:
                _packed_2(count, target, source, stride, weights, factors, levels, groups, upcoming, pace)
            else:
                _packed_4(count, target, source, stride, weights, factors, levels, groups, upcoming, pace)
