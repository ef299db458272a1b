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
    read,
    write,
)
from needle_core.engine.native.kernels.instructions import HAS_SHORT_SUMS
from needle_core.engine.native.layout import FORMATS, POSITION, TOKEN
from needle_core.engine.ngrams import finish_hash, mix_token

_finish_hash, _mix_token = helper(finish_hash), helper(mix_token)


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


def _quantize_groups(bits: int, builder: ir.IRBuilder, out: ir.Value, x: ir.Value, groups: ir.Value) -> None:
    form, size, planes = FORMATS[bits], FORMATS[bits].group, 8 // bits
    with cgutils.for_range(builder, groups) as loop:
        source = advance(builder, x, builder.mul(loop.index, I64(size)))
        rotated = _rotate(builder, read(builder, ir.VectorType(F32, size), source))
        scale = _scale(builder, rotated, bits)
        whole = _round(builder, rotated, scale)
        offsets = builder.mul(_by_half(builder, builder.add, whole, planes), filled(ir.VectorType(I32, 2), -form.limit))
        if HAS_SHORT_SUMS and form.norm_limit:
            correction = builder.trunc(offsets, ir.VectorType(I16, 2))
        else:
            correction = fold(builder, builder.add, offsets)

        target = advance(builder, out, builder.mul(loop.index, I64(form.group_words)))
        write(
            builder, target, pick(builder, builder.trunc(whole, ir.VectorType(I8, size)), _kernel_order(size, planes))
        )
        write(builder, advance(builder, target, size // 4), builder.fmul(scale, F32(size**-0.5)))
        write(builder, advance(builder, target, size // 4 + 1), correction)


_quantize_2, _quantize_4, _quantize_8 = (emitted(None)(partial(_quantize_groups, bits)) for bits in FORMATS)


@kernel
def quantize(out: Floats, x: Floats, groups: int, bits: int) -> None:
    if bits == 2:
        _quantize_2(out, x, groups)
    elif bits == 4:
        _quantize_4(out, x, groups)
    else:
        _quantize_8(out, x, groups)


def _unrotate(size: int, builder: ir.IRBuilder, x: ir.Value, scale: ir.Value) -> None:
    rotated = _rotate(builder, read(builder, ir.VectorType(F32, size), x))
    write(builder, x, builder.fmul(rotated, broadcast(builder, builder.fmul(scale, F32(size**-0.5)), size)))


_unrotate_64, _unrotate_128 = (emitted(None)(partial(_unrotate, size)) for size in (64, 128))


@helper
def _group_size(bits: int) -> int:
    return 64 if bits == 8 else 128


@helper
def _decode_row(out: Any, row: int, codes: Any, scales: Any, levels: Any, groups: int, bits: int) -> None:
    size = _group_size(bits)
    first = row * groups * size
    for column in range(groups * size):
        bit = (first + column) * bits
        out[column] = levels[(codes[bit >> 3] >> (bit & 7)) & ((1 << bits) - 1)]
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


@kernel
def embed_ngram(
    out: Floats,
    record: Ints,
    order: int,
    seed: int,
    first_slot: int,
    slots: int,
    codes: Bytes,
    scales: Floats,
    levels: Floats,
    groups: int,
    bits: int,
) -> None:
    if record[POSITION] < order - 1:
        for column in range(groups * _group_size(bits)):
            out[column] = 0
        return
    state = seed
    for lag in range(order):
        state = _mix_token(state, ints_at(record[TOKEN])[-lag])
    _decode_row(out, first_slot + _finish_hash(state, slots), codes, scales, levels, groups, bits)
