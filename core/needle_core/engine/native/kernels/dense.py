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
    filled,
    for_each_count,
    kernel,
    multiply_add,
    prefetch,
    read,
    write,
)
from needle_core.engine.native.kernels.instructions import PANEL
from needle_core.engine.native.kernels.vectors import inner_product
from needle_core.engine.native.layout import LANES, QUERY_TILE

# Reads some columns of the right matrix from one of its lines, and returns them for each row that the line holds.
Reader = Callable[[ir.IRBuilder, ir.VectorType, ir.Value], list[ir.Value]]


def _read_floats(builder: ir.IRBuilder, kind: ir.VectorType, pointer: ir.Value) -> list[ir.Value]:
    return [read(builder, kind, pointer)]


def _read_pairs(builder: ir.IRBuilder, kind: ir.VectorType, pointer: ir.Value) -> list[ir.Value]:
    """Each word holds a column of two rows as bfloat16, which are the upper halves of floats."""
    words = read(builder, ir.VectorType(I32, kind.count), pointer)
    halves = builder.shl(words, filled(words.type, 16)), builder.and_(words, filled(words.type, -1 << 16))
    return [builder.bitcast(half, kind) for half in halves]


def _tiles(reader: Reader, builder: ir.IRBuilder, rows: int, *arguments: ir.Value) -> None:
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
            rights = reader(builder, kind, advance(builder, b, offset))
            for term, right in enumerate(rights):
                lefts = advance(builder, a, builder.mul(line.index, I64(len(rights))), term)
                for row, cell in enumerate(sums):
                    left = broadcast(
                        builder, builder.load(advance(builder, lefts, builder.mul(a_stride, I64(row)))), kind.count
                    )
                    builder.store(multiply_add(builder, left, right, builder.load(cell)), cell)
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
multiply_rows: Any = emitted(None)(for_each_count(QUERY_TILE, partial(_tiles, _read_floats)))
multiply_rows_by_pairs: Any = emitted(None)(for_each_count(QUERY_TILE, partial(_tiles, _read_pairs)))


@kernel
def matmul(out: Floats, a: Floats, b: Floats, rows: int, depth: int, width: int) -> None:
    row = 0
    while row < rows:
        # Two tiles of four keep the multipliers busier than six and two.
        count = 4 if rows - row == 8 else min(QUERY_TILE, rows - row)
        multiply_rows(
            count, out + row * width, width, a + row * depth, depth, b, width, depth, width, False, b + depth * width
        )
        row += count


@kernel
def dots(out: Floats, x: Floats, matrix: Floats, rows: int, width: int) -> None:
    for row in range(rows):
        out[row] = inner_product(x, matrix + row * width, width)
