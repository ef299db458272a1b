"""The integer primitives that differ between instruction sets. All of them give the same whole numbers."""

from llvmlite import ir

from needle_core.engine.native.cpu import host_cpu
from needle_core.engine.native.kernels.base import I8, I16, I32, call, filled, pick

BYTES = ir.VectorType(I8, 32)
SHORT_SUMS = ir.VectorType(I16, 16)
SUMS = ir.VectorType(I32, 8)

_PATH = host_cpu().path

# Only AVX2 gains from sums of 16 bits: widening them costs it as much as the multiplication.
HAS_SHORT_SUMS = _PATH == "avx2"


def look_up(builder: ir.IRBuilder, table: ir.Value, indices: ir.Value) -> ir.Value:
    """Replace each of 32 indices by its byte from a table of 16."""
    if _PATH == "avx2":
        return call(builder, "llvm.x86.avx2.pshuf.b", BYTES, pick(builder, table, [*range(16)] * 2), indices)
    if _PATH.startswith("neon"):
        halves = _halves(builder, indices)
        return _join(builder, [call(builder, "llvm.aarch64.neon.tbl1.v16i8", table.type, table, h) for h in halves])
    choices = [pick(builder, table, [entry] * 32) for entry in range(16)]
    for bit in range(4):
        is_set = builder.icmp_unsigned("!=", builder.and_(indices, filled(BYTES, 1 << bit)), BYTES(None))
        choices = [builder.select(is_set, high, low) for low, high in zip(choices[::2], choices[1::2], strict=True)]
    return choices[0]


def accumulate(builder: ir.IRBuilder, sums: ir.Value, weights: ir.Value, x: ir.Value) -> ir.Value:
    """Add the products of 32 weights from 0 to 127 and 32 signed bytes, four neighbours to each row's sum."""
    if _PATH == "avx2":
        pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", SHORT_SUMS, weights, x)
        return builder.add(sums, pairs if sums.type == SHORT_SUMS else widen(builder, pairs))
    if _PATH == "neon-dotprod":
        halves = zip(*(_halves(builder, vector) for vector in (sums, weights, x)), strict=True)
        return _join(builder, [call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", h[0].type, *h) for h in halves])
    shorts = ir.VectorType(I16, 32)
    products = builder.mul(builder.sext(weights, shorts), builder.sext(x, shorts))
    return builder.add(sums, widen(builder, _add_neighbours(builder, products)))


def widen(builder: ir.IRBuilder, sums: ir.Value) -> ir.Value:
    """Return one 32-bit sum for each row."""
    if sums.type == SUMS:
        return sums
    if _PATH == "avx2":
        return call(builder, "llvm.x86.avx2.pmadd.wd", SUMS, sums, filled(SHORT_SUMS, 1))
    if _PATH == "neon":
        name, quad = "llvm.aarch64.neon.saddlp.v4i32.v8i16", ir.VectorType(I32, 4)
        return _join(builder, [call(builder, name, quad, half) for half in _halves(builder, sums)])
    return _add_neighbours(builder, builder.sext(sums, ir.VectorType(I32, 16)))


def _add_neighbours(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.add(*(pick(builder, x, range(start, x.type.count, 2)) for start in (0, 1)))


def _halves(builder: ir.IRBuilder, x: ir.Value) -> list[ir.Value]:
    half = x.type.count // 2
    return [pick(builder, x, range(start, start + half)) for start in (0, half)]


def _join(builder: ir.IRBuilder, halves: list[ir.Value]) -> ir.Value:
    count = 2 * halves[0].type.count
    return builder.shuffle_vector(*halves, ir.VectorType(I32, count)(list(range(count))))
