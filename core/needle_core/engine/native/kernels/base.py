"""What kernels are declared with. They take raw addresses: every shape was checked when the model was read."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

Floats = Annotated[Any, types.CPointer(types.float32)]
Doubles = Annotated[Any, types.CPointer(types.float64)]
Bytes = Annotated[Any, types.CPointer(types.uint8)]
Words = Annotated[Any, types.CPointer(types.int32)]
Ints = Annotated[Any, types.CPointer(types.int64)]

I8, I16, I32, I64 = map(ir.IntType, (8, 16, 32, 64))
F32 = ir.FloatType()

KERNELS: dict[str, Callable[..., None]] = {}

_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
helper: Any = numba.njit(error_model="numpy", forceinline=True, **_NO_WRAPPERS)


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Export a function from the compiled library. Its annotations are its signature."""
    KERNELS[function.__name__] = function
    return function


def emitted(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)`, which writes LLVM code, callable from Numba."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def typed(_: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> Any:
                result = emit(builder, *cgutils.unpack_tuple(builder, values[0], len(arguments)))
                return context.get_dummy_value() if returns is None else result

            return (returns or types.void)(types.StarArgTuple(tuple(map(types.unliteral, arguments)))), generate

        return intrinsic(typed)

    return decorate


def for_each_count(most: int, emit: Callable[..., None]) -> Callable[..., None]:
    """Write `emit(builder, count, *values)` out for each count from 1 to `most`, and choose at run time."""

    def choose(builder: ir.IRBuilder, count: ir.Value, *values: ir.Value) -> None:
        end = builder.append_basic_block()
        switch = builder.switch(count, end)
        for case in range(1, most + 1):
            block = builder.append_basic_block()
            switch.add_case(case, block)
            builder.position_at_end(block)
            emit(builder, case, *values)
            builder.branch(end)
        builder.position_at_end(end)

    return choose


def call(builder: ir.IRBuilder, name: str, returns: ir.Type, *values: ir.Value) -> ir.Value:
    signature = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def advance(builder: ir.IRBuilder, pointer: ir.Value, *offsets: ir.Value | int) -> ir.Value:
    for offset in offsets:
        pointer = builder.gep(pointer, [I64(offset) if isinstance(offset, int) else offset])
    return pointer


def read(builder: ir.IRBuilder, kind: ir.Type, pointer: ir.Value) -> ir.Value:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def write(builder: ir.IRBuilder, pointer: ir.Value, value: ir.Value) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def prefetch(builder: ir.IRBuilder, pointer: ir.Value) -> None:
    call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.bitcast(pointer, I8.as_pointer()), I32(0), I32(3), I32(1))


def pick(builder: ir.IRBuilder, vector: ir.Value, lanes: Iterable[int]) -> ir.Value:
    indices = list(lanes)
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(indices))(indices))


def join(builder: ir.IRBuilder, parts: Sequence[ir.Value]) -> ir.Value:
    if len(parts) == 1:
        return parts[0]
    low, high = join(builder, parts[: len(parts) // 2]), join(builder, parts[len(parts) // 2 :])
    return builder.shuffle_vector(low, high, ir.VectorType(I32, 2 * low.type.count)(list(range(2 * low.type.count))))


def broadcast(builder: ir.IRBuilder, scalar: ir.Value, count: int) -> ir.Value:
    return pick(builder, builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, I32(0)), [0] * count)


def filled(kind: ir.VectorType, value: float) -> ir.Constant:
    return kind([value] * kind.count)


def fold(builder: ir.IRBuilder, combine: Callable[..., ir.Value], vector: ir.Value, keep: int = 1) -> ir.Value:
    """Combine the two halves of a vector until `keep` lanes are left. The fixed order makes sums repeatable."""
    while (half := vector.type.count // 2) >= keep:
        vector = combine(pick(builder, vector, range(half)), pick(builder, vector, range(half, 2 * half)))
    return builder.extract_element(vector, I32(0)) if keep == 1 else vector


def larger(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def smaller(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def multiply_add(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    return call(builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, c)


@emitted(types.CPointer(types.float32))
def floats_at(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.inttoptr(address, F32.as_pointer())


@emitted(types.CPointer(types.int64))
def ints_at(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.inttoptr(address, I64.as_pointer())


def _type_pointer_sum(pointer: Any, count: Any) -> Any:
    if isinstance(pointer, types.CPointer) and isinstance(count, types.Integer):
        return pointer(pointer, types.int64)
    return None


type_callable(operator.add)(lambda _: _type_pointer_sum)
lower_builtin(operator.add, types.CPointer, types.int64)(lambda _, builder, __, values: advance(builder, *values))
