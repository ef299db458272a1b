"""What this machine can do at best: the rates of bare multiply-add loops, and of reading memory."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from benchmarks.timing import milliseconds
from needle_core.engine.native.kernels import base, instructions

_SUMS = 6  # Of two registers each.
_ROUNDS = 5_000_000


class Limits(NamedTuple):
    """Each is for all threads together, in a millisecond."""

    integer_products: float
    float_products: float
    memory_bytes: float

    def floor(self, integer_products: float, float_products: float = 0, memory_bytes: float = 0) -> float:
        arithmetic = integer_products / self.integer_products + float_products / self.float_products
        return max(arithmetic, memory_bytes / self.memory_bytes)


def measure_limits(threads: int) -> Limits:
    def rate(work: Callable[[], object], amount: float) -> float:
        with ThreadPoolExecutor(threads) as pool:
            best = min(milliseconds(lambda: list(pool.map(lambda _: work(), range(threads)))) for _ in range(4))
        return threads * amount / best

    sums = instructions.SHORT_SUMS if instructions.HAS_SHORT_SUMS else instructions.SUMS
    integers = _bare_loop(instructions.BYTES, sums, instructions.accumulate)
    panel = ir.VectorType(base.F32, instructions.PANEL)
    floats = _bare_loop(panel, panel, lambda builder, total, a, b: base.multiply_add(builder, a, b, total))
    far = iter(np.ones((4 * threads, 1 << 25), np.int64))
    return Limits(
        rate(integers, instructions.BYTES.count * _SUMS * _ROUNDS),
        rate(floats, instructions.PANEL * _SUMS * _ROUNDS),
        rate(lambda: next(far).max(), 8 << 25),
    )


def _bare_loop(operand: ir.Type, total: ir.Type, accumulate: Callable[..., ir.Value]) -> Callable[[], None]:
    @base.emitted(None)
    def emit(builder: ir.IRBuilder, address: ir.Value) -> None:
        memory = builder.inttoptr(address, operand.as_pointer())
        cells = [cgutils.alloca_once_value(builder, total(None)) for _ in range(_SUMS)]
        with cgutils.for_range(builder, base.I64(_ROUNDS)) as loop:
            moving = base.advance(builder, memory, builder.and_(loop.index, base.I64(16)))
            for index, cell in enumerate(cells):
                a, b = (
                    base.read(builder, operand, base.advance(builder, moving, i)) for i in (index % 2, 2 + index // 2)
                )
                builder.store(accumulate(builder, builder.load(cell), a, b), cell)
        for index, cell in enumerate(cells):
            base.write(builder, base.advance(builder, memory, 100 + index), builder.load(cell))

    run: Any = numba.njit(nogil=True)(lambda address: emit(address))
    return lambda: run((buffer := np.zeros(4096, np.float32)).ctypes.data + -buffer.ctypes.data % 64)
