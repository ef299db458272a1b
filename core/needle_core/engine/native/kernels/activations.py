"""Moving between floats and the rotated, quantised space that the weights live in."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from needle_core.engine.native.kernels.base import (
    F32,
    I8,
    I16,
    I32,
    I64,
    Bytes,
    Floats,
    Ints,
    advance,
    broadcast,
    call,
    emitted,
    filled,
    fold,
    helper,
    ints_at,
    kernel,
    larger,
    multiply_add,
    pick,
    prefetch,
    read,
    write,
)
from needle_core.engine.native.kernels.instructions import HAS_SHORT_SUMS
from needle_core.engine.native.layout import FORMATS, POSITION, TOKEN
from needle_core.engine.ngrams import finish_hash, mix_token

_finish_hash, _mix_token = helper(finish_hash), helper(mix_token)
_prefetch = emitted(None)(prefetch)


def _rotate(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """The Walsh-Hadamard transform of a whole group, still to be divided by the root of its size."""
    count = x.type.count
    for stride in (1 << step for step in range(count.bit_length() - 1)):
        signs = x.type([-1.0 if lane & stride else 1.0 for lane in range(count)])
        x = multiply_add(builder, x, signs, pick(builder, x, (lane ^ stride for lane in range(count))))
    return x


def _kernel_order(size: int, planes: int) -> list[int]:
    """A word of weights holds 4 * planes columns, and each plane of its bits has every `planes`-th of them."""
    return [
        word + plane + planes * i for word in range(0, size, 4 * planes) for plane in range(planes) for i in range(4)
    ]


def _by_half(builder: ir.IRBuilder, combine: Any, vector: ir.Value, planes: int) -> ir.Value:
    """Combine the columns that feed each of a row's two 16-bit sums: the first and second half of every word."""
    word = fold(builder, combine, vector, keep=4 * planes)
    alternating = pick(builder, word, (i // 2 + i % 2 * 2 * planes for i in range(4 * planes)))
    return fold(builder, combine, alternating, keep=2)


def _scale(builder: ir.IRBuilder, x: ir.Value, bits: int) -> ir.Value:
    """The least step with which a group fits in bytes, and its products in 16 bits."""
    form, greater = FORMATS[bits], partial(larger, builder)
    peak = fold(builder, greater, call(builder, f"llvm.fabs.v{form.group}f32", x.type, x))
    scale = greater(builder.fmul(peak, F32(1 / 127)), F32(1e-30))
    if not form.norm_limit:
        return scale
    # By Cauchy-Schwarz, a half of this norm sums to less than 2**15, whatever the rounding adds.
    allowed = 32767 / form.norm_limit - 0.5 * (form.group / 2) ** 0.5
    square = fold(builder, greater, _by_half(builder, builder.fadd, builder.fmul(x, x), 8 // bits))
    return greater(builder.fmul(call(builder, "llvm.sqrt.f32", F32, square), F32(1 / allowed)), scale)


def _round(builder: ir.IRBuilder, x: ir.Value, scale: ir.Value) -> ir.Value:
    """Adding 1.5 * 2**23 rounds to a whole number, which lands in the float's low bits."""
    rounder, integers = filled(x.type, 1.5 * 2**23), ir.VectorType(I32, x.type.count)
    shifted = multiply_add(builder, x, broadcast(builder, builder.fdiv(F32(1), scale), x.type.count), rounder)
    return builder.sub(builder.bitcast(shifted, integers), builder.bitcast(rounder, integers))


def _quantize_groups(bits: int, builder: ir.IRBuilder, *arguments: ir.Value) -> None:
    """Three short loops overlap their groups' long chains of steps, where one loop would wait for each."""
    out, x, groups, scratch = arguments
    form, size, planes = FORMATS[bits], FORMATS[bits].group, 8 // bits
    floats = ir.VectorType(F32, size)

    def at(pointer: ir.Value, index: ir.Value, words: int = size) -> ir.Value:
        return advance(builder, pointer, builder.mul(index, I64(words)))

    with cgutils.for_range(builder, groups) as loop:
        write(builder, at(scratch, loop.index), _rotate(builder, read(builder, floats, at(x, loop.index))))
    with cgutils.for_range(builder, groups) as loop:
        scale = _scale(builder, read(builder, floats, at(scratch, loop.index)), bits)
        write(builder, at(out, loop.index, form.group_words), scale)
    with cgutils.for_range(builder, groups) as loop:
        target = at(out, loop.index, form.group_words)
        scale = builder.load(target)
        whole = _round(builder, read(builder, floats, at(scratch, loop.index)), scale)
        offsets = builder.mul(_by_half(builder, builder.add, whole, planes), filled(ir.VectorType(I32, 2), -form.limit))
        if HAS_SHORT_SUMS and form.norm_limit:
            correction = builder.trunc(offsets, ir.VectorType(I16, 2))
        else:
            correction = fold(builder, builder.add, offsets)

        write(
            builder, target, pick(builder, builder.trunc(whole, ir.VectorType(I8, size)), _kernel_order(size, planes))
        )
        write(builder, advance(builder, target, size // 4), builder.fmul(scale, F32(size**-0.5)))
        write(builder, advance(builder, target, size // 4 + 1), correction)


_quantize_2, _quantize_4, _quantize_8 = (emitted(None)(partial(_quantize_groups, bits)) for bits in FORMATS)


@kernel
def quantize(out: Floats, x: Floats, groups: int, bits: int, scratch: Floats) -> None:
    if bits == 2:
        _quantize_2(out, x, groups, scratch)
    elif bits == 4:
        _quantize_4(out, x, groups, scratch)
    else:
        _quantize_8(out, x, groups, scratch)


def _unrotate(size: int, builder: ir.IRBuilder, x: ir.Value, scale: ir.Value) -> None:
    rotated = _rotate(builder, read(builder, ir.VectorType(F32, size), x))
    write(builder, x, builder.fmul(rotated, broadcast(builder, builder.fmul(scale, F32(size**-0.5)), size)))


_unrotate_64, _unrotate_128 = (emitted(None)(partial(_unrotate, size)) for size in (64, 128))


@helper
def _group_size(bits: int) -> int:
    return 64 if bits == 8 else 128


@helper
def _decode_bytes(out: Any, codes: Any, levels: Any, count: int, bits: int) -> None:
    for byte in range(count):
        code = codes[byte]
        for part in range(8 // bits):
            out[byte * (8 // bits) + part] = levels[code >> part * bits & (1 << bits) - 1]


@helper
def _decode_row(out: Any, row: int, codes: Any, scales: Any, levels: Any, groups: int, bits: int) -> None:
    size = _group_size(bits)
    count = groups * size * bits // 8
    # A constant width lets the compiler unroll each byte.
    if bits == 2:
        _decode_bytes(out, codes + row * count, levels, count, 2)
    elif bits == 4:
        _decode_bytes(out, codes + row * count, levels, count, 4)
    else:
        _decode_bytes(out, codes + row * count, levels, count, 8)
    for group in range(groups):
        if bits == 8:
            _unrotate_64(out + group * size, scales[row * groups + group])
        else:
            _unrotate_128(out + group * size, scales[row * groups + group])


@kernel
def embed(
    out: Floats, record: Ints, by_position: int, codes: Bytes, scales: Floats, levels: Floats, groups: int, bits: int
) -> None:
    row = record[POSITION] if by_position else ints_at(record[TOKEN])[0]
    _decode_row(out, row, codes, scales, levels, groups, bits)


@helper
def _ngram_row(record: Any, hashes: Any, table: int, slots: int) -> int:
    """Return a table's row for the latest tokens, or -1 if there are too few."""
    order, state = hashes[2 * table], hashes[2 * table + 1]
    if record[POSITION] < order - 1:
        return -1
    for lag in range(order):
        state = _mix_token(state, ints_at(record[TOKEN])[-lag])
    return int(table * slots + _finish_hash(state, slots))


@kernel
def embed_ngrams(
    out: Floats,
    record: Ints,
    hashes: Ints,
    tables: int,
    slots: int,
    width: int,
    codes: Bytes,
    scales: Floats,
    levels: Floats,
    groups: int,
    bits: int,
) -> None:
    """`hashes` holds each table's order and seed. The rows are far apart in memory, so all are asked for at once."""
    for table in range(tables):
        row = max(_ngram_row(record, hashes, table, slots), 0)
        _prefetch(codes + row * groups * _group_size(bits) * bits // 8)
        _prefetch(scales + row * groups)
    for table in range(tables):
        row = _ngram_row(record, hashes, table, slots)
        if row >= 0:
            _decode_row(out + table * width, row, codes, scales, levels, groups, bits)
        else:
            for column in range(table * width, (table + 1) * width):
                out[column] = 0
