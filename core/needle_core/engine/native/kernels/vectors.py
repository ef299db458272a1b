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


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("needle_vector")


_vector = VectorType()
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _vector if a == b == _vector else None)
    lower_builtin(operation, _vector, _vector)(lambda _, builder, __, values: getattr(builder, instruction)(*values))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@emitted(_vector)
def load(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
    return read(builder, VECTOR, pointer)


@emitted(_vector)
def splat(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    return broadcast(builder, builder.fptrunc(number, F32), LANES)


@emitted(types.float32)
def total(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return fold(builder, builder.fadd, x)


@emitted(types.float32)
def greatest(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return fold(builder, partial(larger, builder), x)


@emitted(_vector)
def first_lanes(builder: ir.IRBuilder, x: ir.Value, count: ir.Value, rest: ir.Value) -> ir.Value:
    """Keep `count` lanes of `x`, and take the others from `rest`."""
    counts = broadcast(builder, builder.trunc(count, I32), LANES)
    return builder.select(builder.icmp_signed("<", INTEGERS(list(range(LANES))), counts), x, rest)


store = emitted(None)(write)
maximum = emitted(_vector)(larger)
minimum = emitted(_vector)(smaller)
fma = emitted(_vector)(multiply_add)


@emitted(_vector)
def exp(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Good to 4e-6. Exactly zero below -60, so that a masked score adds nothing and no result is subnormal."""
    capped = smaller(builder, x, filled(VECTOR, 60.0))
    # Adding 1.5 * 2**23 rounds to a whole number, which lands in the float's low bits.
    rounder = filled(VECTOR, 1.5 * 2**23)
    shifted = multiply_add(builder, capped, filled(VECTOR, 1 / math.log(2)), rounder)
    rest = multiply_add(builder, builder.fsub(shifted, rounder), filled(VECTOR, -math.log(2)), capped)
    series = filled(VECTOR, 1 / math.factorial(5))
    for power in reversed(range(5)):
        series = multiply_add(builder, series, rest, filled(VECTOR, 1 / math.factorial(power)))
    exponent = builder.shl(builder.bitcast(shifted, INTEGERS), filled(INTEGERS, 23))
    result = builder.bitcast(builder.add(builder.bitcast(series, INTEGERS), exponent), VECTOR)
    return builder.select(builder.fcmp_ordered("<", x, filled(VECTOR, -60.0)), VECTOR(None), result)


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
def exponentiate(x: Any, start: int, stop: int, peak: Any, sums: Any) -> Any:
    """Replace each score by its exponential relative to `peak`, and add those to `sums`."""
    for i in range(start, stop, LANES):
        weights = exp(load(x + i) - peak)
        store(x + i, weights)
        sums = sums + weights
    return sums


@helper
def peak_of(x: Any, start: int, stop: int) -> Any:
    peaks = splat(-math.inf)
    for i in range(start, stop, LANES):
        peaks = maximum(load(x + i), peaks)
    return splat(greatest(peaks))
