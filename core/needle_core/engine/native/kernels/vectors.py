"""A Numba type for sixteen floats, with arithmetic that never depends on the optimiser's choices."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.imputils import lower_builtin
from numba.extending import models, register_model, type_callable

from needle_core.engine.native.kernels.base import (
    F32,
    I32,
    broadcast,
    emitted,
    filled,
    fold,
    helper,
    larger,
    multiply_add,
    read,
    smaller,
    write,
)
from needle_core.engine.native.layout import LANES

VECTOR = ir.VectorType(F32, LANES)
INTEGERS = ir.VectorType(I32, LANES)
LOG2_E = math.log2(math.e)
_POWER_SERIES = (1.0, 0.69312419, 0.24024099, 0.05590648, 0.00958287)  # The best fit to 2**x from -0.5 to 0.5.


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("needle_vector")


vector = VectorType()
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: vector if a == b == vector else None)
    lower_builtin(operation, vector, vector)(lambda _, builder, __, values: getattr(builder, instruction)(*values))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@emitted(vector)
def load(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
    return read(builder, VECTOR, pointer)


@emitted(vector)
def splat(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    return broadcast(builder, builder.fptrunc(number, F32), LANES)


@emitted(types.float32)
def total(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return fold(builder, builder.fadd, x)


@emitted(types.float32)
def greatest(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return fold(builder, partial(larger, builder), x)


@emitted(vector)
def _hide_lanes(builder: ir.IRBuilder, x: ir.Value, start: ir.Value, stop: ir.Value) -> ir.Value:
    ends = (broadcast(builder, builder.trunc(end, I32), LANES) for end in (start, stop))
    inside = builder.xor(*(builder.icmp_signed("<", INTEGERS(list(range(LANES))), end) for end in ends))
    return builder.select(inside, filled(VECTOR, -math.inf), x)


store = emitted(None)(write)
maximum = emitted(vector)(larger)
minimum = emitted(vector)(smaller)
fma = emitted(vector)(multiply_add)


@emitted(vector)
def exp2(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Good to 3e-6 up to 127. Exactly zero below -64, so that a masked score adds nothing and nothing is subnormal."""
    # Adding 1.5 * 2**23 rounds to a whole number, which lands in the float's low bits.
    rounder = filled(VECTOR, 1.5 * 2**23)
    shifted = builder.fadd(x, rounder)
    rest = builder.fsub(x, builder.fsub(shifted, rounder))
    series = filled(VECTOR, _POWER_SERIES[-1])
    for term in reversed(_POWER_SERIES[:-1]):
        series = multiply_add(builder, series, rest, filled(VECTOR, term))
    exponent = builder.shl(builder.bitcast(shifted, INTEGERS), filled(INTEGERS, 23))
    result = builder.bitcast(builder.add(builder.bitcast(series, INTEGERS), exponent), VECTOR)
    return builder.select(builder.fcmp_ordered("<", x, filled(VECTOR, -64.0)), VECTOR(None), result)


@helper
def scale_into(out: Any, x: Any, factor: Any, width: int) -> None:
    factors = splat(factor)
    for i in range(0, width, LANES):
        store(out + i, load(x + i) * factors)


@helper
def inner_product(x: Any, y: Any, width: int) -> Any:
    # Four sums hide the latency of each.
    a = b = c = d = splat(0.0)
    whole = width - width % (4 * LANES)
    for i in range(0, whole, 4 * LANES):
        a = fma(load(x + i), load(y + i), a)
        b = fma(load(x + i + LANES), load(y + i + LANES), b)
        c = fma(load(x + i + 2 * LANES), load(y + i + 2 * LANES), c)
        d = fma(load(x + i + 3 * LANES), load(y + i + 3 * LANES), d)
    for i in range(whole, width, LANES):
        a = fma(load(x + i), load(y + i), a)
    return total((a + b) + (c + d))


@helper
def hide(scores: Any, start: int, stop: int) -> None:
    """Set some scores to minus infinity."""
    if start < stop:
        for i in range(start - start % LANES, stop, LANES):
            store(scores + i, _hide_lanes(load(scores + i), start - i, stop - i))


@helper
def peaks_of(x: Any, start: int, stop: int, peaks: Any) -> Any:
    for i in range(start, stop, LANES):
        peaks = maximum(load(x + i), peaks)
    return peaks
