"""Small products of float matrices. Each output sums its terms in order, however the rows are tiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from needle_core.engine.native.kernels.base import (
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
from needle_core.engine.native.kernels.vectors import INTEGERS, VECTOR, inner_product
from needle_core.engine.native.layout import LANES, PANEL, QUERY_TILE


def _read_floats(builder: ir.IRBuilder, pointer: ir.Value) -> list[ir.Value]:
    return [read(builder, VECTOR, advance(builder, pointer, column)) for column in (0, LANES)]


def _read_halves(builder: ir.IRBuilder, pointer: ir.Value) -> list[ir.Value]:
    """Word i holds columns i and i + 8 as bfloat16, which are the upper halves of floats."""
    words = read(builder, INTEGERS, pointer)
    halves = builder.shl(words, filled(INTEGERS, 16)), builder.and_(words, filled(INTEGERS, -1 << 16))
    return [builder.bitcast(half, VECTOR) for half in halves]


def _tile(read_panel: Callable[..., list[ir.Value]], builder: ir.IRBuilder, rows: int, *arguments: ir.Value) -> None:
    out, out_stride, a, a_stride, b, b_stride, depth, width, accumulate, upcoming = arguments
    cells = [(row, column) for row in range(rows) for column in range(0, PANEL, LANES)]
    sums = {cell: cgutils.alloca_once(builder, VECTOR) for cell in cells}
    with cgutils.for_range_slice(builder, I64(0), width, I64(PANEL)) as (panel, index):
        places = {(r, c): advance(builder, out, builder.mul(out_stride, I64(r)), panel, c) for r, c in cells}
        for cell in cells:
            builder.store(VECTOR(None), sums[cell])
        with builder.if_then(accumulate):
            for cell in cells:
                builder.store(read(builder, VECTOR, places[cell]), sums[cell])
        with cgutils.for_range(builder, depth) as term:
            line = builder.add(builder.mul(index, depth), term.index)
            prefetch(builder, advance(builder, upcoming, builder.mul(line, I64(PANEL))))
            rights = read_panel(builder, advance(builder, b, builder.mul(term.index, b_stride), panel))
            for row, column in cells:
                left = builder.load(advance(builder, a, builder.mul(a_stride, I64(row)), term.index))
                right = rights[column // LANES]
                cell = sums[row, column]
                builder.store(multiply_add(builder, broadcast(builder, left, LANES), right, builder.load(cell)), cell)
        for cell in cells:
            write(builder, places[cell], builder.load(sums[cell]))


# multiply_rows(rows, out, out_stride, a, a_stride, b, b_stride, depth, width, accumulate, upcoming) takes up to
# QUERY_TILE rows. Meanwhile it fetches as much memory from `upcoming` as it reads from `b`.
multiply_rows: Any = emitted(None)(for_each_count(QUERY_TILE, partial(_tile, _read_floats)))
multiply_rows_by_halves: Any = emitted(None)(for_each_count(QUERY_TILE, partial(_tile, _read_halves)))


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
