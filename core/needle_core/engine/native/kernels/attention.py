"""Attention over paged keys and values.

Keys and values are bfloat16, two to a word. For each group of heads, a page holds keys as [key width / 2, PAGE] words
and then values as [PAGE / 2, value width] words: either way, a word holds two terms of one sum.
"""

import math
from typing import Any

from llvmlite import ir

from needle_core.engine.native.kernels.base import (
    I16,
    I32,
    Floats,
    Ints,
    advance,
    call,
    emitted,
    filled,
    floats_at,
    helper,
    ints_at,
    kernel,
    read,
    write,
)
from needle_core.engine.native.kernels.dense import multiply_rows_by_pairs
from needle_core.engine.native.kernels.vectors import INTEGERS, exponentiate, maximum, peak_of, scale_into, splat, total
from needle_core.engine.native.layout import AFTER, LANES, PAGE, PAGES, PINNED, POSITION, QUERY_TILE, RECORD_SIZE

# The integers that describe an attention step, in the order that `NativeOps.attention` stores them.
_SLOT, _GROUPS, _SHARING, _KEY_WIDTH, _VALUE_WIDTH, _CAUSAL, _WINDOW, _BAND = range(8)


@helper
def _keys(record: Any, step: Any, position: int, group: int) -> Any:
    group_words = PAGE // 2 * (step[_KEY_WIDTH] + step[_VALUE_WIDTH])
    return floats_at(ints_at(record[PAGES])[position // PAGE]) + step[_SLOT] + group * group_words


@helper
def _values(record: Any, step: Any, position: int, group: int) -> Any:
    return _keys(record, step, position, group) + PAGE // 2 * step[_KEY_WIDTH]


def _bfloats(builder: ir.IRBuilder, source: ir.Value) -> ir.Value:
    """Round a vector of floats to their upper halves."""
    return builder.lshr(builder.add(read(builder, INTEGERS, source), filled(INTEGERS, 0x8000)), filled(INTEGERS, 16))


@emitted(None)
def _store_key(builder: ir.IRBuilder, column: ir.Value, source: ir.Value) -> None:
    halves = builder.trunc(_bfloats(builder, source), ir.VectorType(I16, LANES))
    pairs = builder.bitcast(halves, ir.VectorType(I32, LANES // 2))
    for line in range(LANES // 2):
        write(builder, advance(builder, column, line * PAGE), builder.extract_element(pairs, I32(line)))


@emitted(None)
def _store_value(builder: ir.IRBuilder, line: ir.Value, source: ir.Value, half: ir.Value) -> None:
    """Write one half of each word. Another thread may be writing the other."""
    halves = builder.bitcast(_bfloats(builder, source), ir.VectorType(I16, 2 * LANES))
    target = advance(builder, builder.bitcast(line, I16.as_pointer()), half)
    alternate = ir.VectorType(ir.IntType(1), 2 * LANES)([1, 0] * LANES)
    call(builder, f"llvm.masked.store.v{2 * LANES}i16.p0", ir.VoidType(), halves, target, I32(2), alternate)


@kernel
def store_keys(k: Floats, v: Floats, record: Ints, step: Ints) -> None:
    key_width, value_width = step[_KEY_WIDTH], step[_VALUE_WIDTH]
    column = record[POSITION] % PAGE
    for group in range(step[_GROUPS]):
        keys, values = _keys(record, step, record[POSITION], group), _values(record, step, record[POSITION], group)
        for i in range(0, key_width, LANES):
            _store_key(keys + (i // 2 * PAGE + column), k + (group * key_width + i))
        for i in range(0, value_width, LANES):
            _store_value(values + (column // 2 * value_width + i), v + (group * value_width + i), column % 2)


@helper
def _visible(record: Any, step: Any) -> tuple[int, int, int, int]:
    """Return a token's view: from `start` to `stop`, except from `gap` to `resume`."""
    stop = record[POSITION] + 1 + (0 if step[_CAUSAL] else record[AFTER])
    start = max(0, stop - step[_BAND]) if step[_BAND] else 0
    resume = max(start, stop - step[_WINDOW]) if step[_WINDOW] else start
    return start, min(max(start, record[PINNED]), resume), resume, stop


@helper
def _hide(scores: Any, start: int, stop: int) -> None:
    for position in range(start, stop):
        scores[position] = -math.inf


@helper
def _shared_view(records: Any, step: Any, tokens: int) -> tuple[int, int, int, int]:
    """Return a view that covers those of several neighbours, and skips only whole pages."""
    start, _, resume, _ = _visible(records, step)
    _, gap, _, stop = _visible(records + (tokens - 1) * RECORD_SIZE, step)
    start, gap, resume = start // PAGE * PAGE, _round_up(gap, PAGE), resume // PAGE * PAGE
    if gap >= resume:
        return start, start, start, stop
    return (resume, resume, resume, stop) if gap == start else (start, gap, resume, stop)


@helper
def _round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


@helper
def _score(scores: Any, pitch: int, queries: Any, count: int, record: Any, step: Any, group: int, view: Any) -> None:
    (start, gap, resume, stop), width = view, step[_KEY_WIDTH]
    at, lines = start, width // 2
    while at < stop:
        keys, columns = _keys(record, step, at, group), min(PAGE, _round_up(stop, LANES) - at)
        following = resume if at + PAGE == gap else at + PAGE
        upcoming = _keys(record, step, following, group) if following < stop else _values(record, step, start, group)
        multiply_rows_by_pairs(count, scores + at, pitch, queries, width, keys, PAGE, lines, columns, False, upcoming)
        at = following


@helper
def _weigh(scores: Any, own_view: Any, view: Any) -> Any:
    """Turn one query's scores into weights, zero where it cannot see, and return their sum."""
    (own_start, own_gap, own_resume, own_stop), (start, gap, resume, stop) = own_view, view
    end = _round_up(stop, LANES)
    _hide(scores, start, own_start)
    _hide(scores, own_gap, min(gap, own_resume))
    _hide(scores, max(own_gap, resume), own_resume)
    _hide(scores, own_stop, end)
    peak = maximum(peak_of(scores, start, gap), peak_of(scores, resume, end))
    return total(exponentiate(scores, resume, end, peak, exponentiate(scores, start, gap, peak, splat(0.0))))


@helper
def _blend(sums: Any, weights: Any, pitch: int, count: int, record: Any, step: Any, group: int, view: Any) -> None:
    (start, gap, resume, stop), width = view, step[_VALUE_WIDTH]
    at = start
    while at < stop:
        values, lines, begun = _values(record, step, at, group), (min(PAGE, stop - at) + 1) // 2, at != start
        following = resume if at + PAGE == gap else at + PAGE
        upcoming = _values(record, step, following if following < stop else at, group)
        multiply_rows_by_pairs(count, sums, width, weights + at, pitch, values, width, lines, width, begun, upcoming)
        at = following


@helper
def _attend(
    out: Any, q: Any, stride: int, records: Any, step: Any, scratch: Any, group: int, tokens: int, head: int, heads: int
) -> None:
    """Attend for a tile of queries: `heads` heads from `head` on, for each of `tokens` neighbours."""
    key_width, value_width, count = step[_KEY_WIDTH], step[_VALUE_WIDTH], tokens * heads
    view = _shared_view(records, step, tokens)
    queries, sums = scratch, scratch + QUERY_TILE * key_width
    masses = sums + QUERY_TILE * value_width
    # An odd number of cache lines keeps the queries' scores out of each other's cache sets.
    scores, pitch = masses + LANES, _round_up(view[3], LANES) | LANES

    for query in range(count):
        source = q + query // heads * stride + (head + query % heads) * key_width
        scale_into(queries + query * key_width, source, 1 / math.sqrt(key_width), key_width)
    _score(scores, pitch, queries, count, records, step, group, view)
    for query in range(count):
        masses[query] = _weigh(scores + query * pitch, _visible(records + query // heads * RECORD_SIZE, step), view)
    _blend(sums, scores, pitch, count, records, step, group, view)
    for query in range(count):
        target = out + query // heads * stride + (head + query % heads) * value_width
        scale_into(target, sums + query * value_width, 1 / masses[query], value_width)


@kernel
def attend(
    out: Floats, q: Floats, stride: int, first: int, last: int, tokens: int, records: Ints, step: Ints, scratch: Floats
) -> None:
    """Attend for the groups from `first` to `last`. Neighbours share a tile when their heads leave room."""
    sharing = step[_SHARING]
    for group in range(first, last):
        token = 0
        while token < tokens:
            record, row = records + token * RECORD_SIZE, token * stride
            together = min(max(1, QUERY_TILE // sharing), record[AFTER] + 1, tokens - token)
            for done in range(0, sharing, QUERY_TILE):
                head, heads = group * sharing + done, min(QUERY_TILE, sharing - done)
                _attend(out + row, q + row, stride, record, step, scratch, group, together, head, heads)
            token += together
