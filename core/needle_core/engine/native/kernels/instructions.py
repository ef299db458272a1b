"""The primitives that differ between instruction sets. Each gives the same numbers on all of them.

Their operands are cut into as many registers as they take.
"""

from llvmlite import ir

from needle_core.engine.native.cpu import host_cpu
from needle_core.engine.native.kernels.base import F32, I8, I16, I32, call, filled, join, multiply_add, pick
from needle_core.engine.native.layout import CHUNK

_PATH, _REGISTER_BYTES, PANEL = host_cpu().path, host_cpu().register_bytes, host_cpu().panel
_HAS_VNNI = host_cpu().has_vnni

BYTES = ir.VectorType(I8, 4 * PANEL)
SHORT_SUMS = ir.VectorType(I16, 2 * PANEL)
SUMS = ir.VectorType(I32, PANEL)

# Only AVX2 gains from sums of 16 bits: widening them costs it as much as the multiplication.
HAS_SHORT_SUMS = _PATH == "avx2"
# Tokens that share each load of weights. VNNI needs more sums in flight, to hide its latency.
TOKEN_TILE = 6 if _HAS_VNNI else 4
# For more tokens than this, it pays to unpack a panel of narrow weights into bytes first. It never does on AMD's
# AVX-512, which unpacks on pipes that the products leave idle.
FEW_TOKENS = CHUNK if _PATH == "avx512-bf16" else 15
# How many bfloat16 numbers `accumulate_pairs` wants in a word of its left operand. One alone is an ordinary float.
LEFT_PER_WORD = 2 if _PATH == "avx512-bf16" else 1


def look_up(builder: ir.IRBuilder, table: ir.Value, indices: ir.Value) -> ir.Value:
    """Replace each index by its byte from a table of 16."""
    if _PATH != "portable":
        name = {64: "x86.avx512.pshuf.b.512", 32: "x86.avx2.pshuf.b", 16: "aarch64.neon.tbl1.v16i8"}[_REGISTER_BYTES]
        return _by_register(builder, name, BYTES, pick(builder, table, (i % 16 for i in range(BYTES.count))), indices)
    choices = [pick(builder, table, [entry] * BYTES.count) for entry in range(16)]
    for bit in range(4):
        is_set = builder.icmp_unsigned("!=", builder.and_(indices, filled(BYTES, 1 << bit)), BYTES(None))
        choices = [builder.select(is_set, high, low) for low, high in zip(choices[::2], choices[1::2], strict=True)]
    return choices[0]


def accumulate(builder: ir.IRBuilder, sums: ir.Value, weights: ir.Value, x: ir.Value) -> ir.Value:
    """Add the products of weights from 0 to 127 and signed bytes, four neighbours to each row's sum."""
    if _HAS_VNNI:
        words = (builder.bitcast(operand, SUMS) for operand in (weights, x))
        return _by_register(builder, f"x86.avx512.vpdpbusd.{8 * _REGISTER_BYTES}", SUMS, sums, *words)
    if _PATH == "avx2":
        pairs = _by_register(builder, "x86.avx2.pmadd.ub.sw", SHORT_SUMS, weights, x)
        return builder.add(sums, pairs if sums.type == SHORT_SUMS else widen(builder, pairs))
    if _PATH == "neon-dotprod":
        return _by_register(builder, "aarch64.neon.sdot.v4i32.v16i8", SUMS, sums, weights, x)
    shorts = ir.VectorType(I16, BYTES.count)
    products = builder.mul(builder.sext(weights, shorts), builder.sext(x, shorts))
    return builder.add(sums, widen(builder, _add_neighbours(builder, products)))


def widen(builder: ir.IRBuilder, sums: ir.Value) -> ir.Value:
    """Return one 32-bit sum for each row."""
    if sums.type == SUMS:
        return sums
    if _PATH == "avx2":
        return _by_register(builder, "x86.avx2.pmadd.wd", SUMS, sums, filled(SHORT_SUMS, 1))
    if _PATH == "neon":
        return _by_register(builder, "aarch64.neon.saddlp.v4i32.v8i16", SUMS, sums)
    return _add_neighbours(builder, builder.sext(sums, ir.VectorType(I32, SHORT_SUMS.count)))


def accumulate_pairs(builder: ir.IRBuilder, sums: ir.Value, lefts: list[ir.Value], rights: ir.Value) -> ir.Value:
    """Add two products of bfloat16 numbers to each float. Each word of `rights` holds two, and `lefts` are as wide."""
    if _PATH == "avx512-bf16":
        pairs = (builder.bitcast(operand, rights.type) for operand in (*lefts, rights))
        return _by_register(builder, "x86.avx512bf16.dpbf16ps.512", sums.type, sums, *pairs)
    # A bfloat16 is the upper half of a float. The instruction above adds the second product first.
    second, first = builder.and_(rights, filled(rights.type, -1 << 16)), builder.shl(rights, filled(rights.type, 16))
    for left, right in zip(reversed(lefts), (second, first), strict=True):
        sums = multiply_add(builder, left, builder.bitcast(right, sums.type), sums)
    return sums


def _add_neighbours(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.add(*(pick(builder, x, range(start, x.type.count, 2)) for start in (0, 1)))


def _by_register(builder: ir.IRBuilder, intrinsic: str, returns: ir.VectorType, *operands: ir.Value) -> ir.Value:
    count = returns.count * (32 if returns.element == F32 else returns.element.width) // (8 * _REGISTER_BYTES)

    def register(x: ir.Value, index: int) -> ir.Value:
        size = x.type.count // count
        return pick(builder, x, range(index * size, (index + 1) * size))

    part = ir.VectorType(returns.element, returns.count // count)
    parts = [call(builder, f"llvm.{intrinsic}", part, *(register(x, i) for x in operands)) for i in range(count)]
    return join(builder, parts)
