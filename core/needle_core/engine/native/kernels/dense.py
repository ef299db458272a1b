"""Small products of float matrices. Each output sums its terms in order, however the rows are tiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from needle_core.engine.native.kernels.base import (
    F32,
    I32,
    I64,
    Floats,
    advance,
    broadcast,
    emitted,
    for_each_count,
    kernel,
    multiply_add,
    prefetch,
    read,
    write,
)
from needle_core.engine.native.kernels.instructions import LEFT_PER_WORD, PANEL, accumulate_pairs
from needle_core.engine.native.kernels.vectors import inner_product
from needle_core.engine.native.layout import LANES, QUERY_TILE

_SMALL = 32 * 32

# Adds a line of the right matrix, times a row's terms for that line, to the row's sums: (builder, sums, row, line, b).
Accumulate = Callable[[ir.IRBuilder, ir.Value, ir.Value, ir.Value, ir.Value], ir.Value]


def _add_floats(builder: ir.IRBuilder, sums: ir.Value, row: ir.Value, line: ir.Value, right: ir.Value) -> ir.Value:
    left = broadcast(builder, builder.load(advance(builder, row, line)), sums.type.count)
    return multiply_add(builder, left, right, sums)


def _add_pairs(builder: ir.IRBuilder, sums: ir.Value, row: ir.Value, line: ir.Value, right: ir.Value) -> ir.Value:
    count, words = sums.type.count, 2 // LEFT_PER_WORD
    first = advance(builder, row, builder.mul(line, I64(words)))
    lefts = [broadcast(builder, builder.load(advance(builder, first, word)), count) for word in range(words)]
    return accumulate_pairs(builder, sums, lefts, builder.bitcast(right, ir.VectorType(I32, count)))


def _tiles(add: Accumulate, builder: ir.IRBuilder, rows: int, *arguments: ir.Value) -> None:
    out, out_stride, a, a_stride, b, b_stride, lines, width, accumulate, upcoming = arguments

    def tile(kind: ir.VectorType, column: ir.Value) -> None:
        places = [advance(builder, out, builder.mul(out_stride, I64(row)), column) for row in range(rows)]
        sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in places]
        with builder.if_then(accumulate):
            for place, cell in zip(places, sums, strict=True):
                builder.store(read(builder, kind, place), cell)
        with cgutils.for_range(builder, lines) as line:
            offset = builder.add(builder.mul(line.index, b_stride), column)
            for start in range(0, kind.count, LANES):
                prefetch(builder, advance(builder, upcoming, offset, start))
            right = read(builder, kind, advance(builder, b, offset))
            for row, cell in enumerate(sums):
                left = advance(builder, a, builder.mul(a_stride, I64(row)))
                builder.store(add(builder, builder.load(cell), left, line.index, right), cell)
        for place, cell in zip(places, sums, strict=True):
            write(builder, place, builder.load(cell))

    whole = builder.and_(width, I64(-PANEL))
    with cgutils.for_range_slice(builder, I64(0), whole, I64(PANEL)) as (column, _):
        tile(ir.VectorType(F32, PANEL), column)
    if PANEL > LANES:
        with builder.if_then(builder.icmp_signed("<", whole, width)):
            tile(ir.VectorType(F32, LANES), whole)


# multiply_rows(rows, out, out_stride, a, a_stride, b, b_stride, lines, width, accumulate, upcoming) takes up to
# QUERY_TILE rows. Meanwhile it fetches as much memory from `upcoming` as it reads from `b`.
multiply_rows: Any = emitted(None)(for_each_count(QUERY_TILE, partial(_tiles, _add_floats)))
multiply_rows_by_pairs: Any = emitted(None)(for_each_count(QUERY_TILE, partial(_tiles, _add_pairs)))


@kernel
def matmul(out: Floats, a: Floats, b: Floats, rows: int, depth: int, width: int) -> None:
    # Small constants lie in the order of their use, so what follows one is needed next.
    row, upcoming = 0, b + (depth * width if depth * width <= _SMALL else 0)
    while row < rows:
        # Two tiles of four keep the multipliers busier than six and two.
        count = 4 if rows - row == 8 else min(QUERY_TILE, rows - row)
        multiply_rows(count, out + row * width, width, a + row * depth, depth, b, width, depth, width, False, upcoming)
        row += count


@kernel
def dots(out: Floats, x: Floats, matrix: Floats, rows: int, width: int) -> None:
    for row in range(rows):
        out[row] = inner_product(x, matrix + row * width, width)
