"""Attention over paged keys and values.

Keys and values are bfloat16, two to a word. For each group of heads, a page holds keys as [key width / 2, PAGE] words
and then values as [PAGE / 2, value width] words: either way, a word holds two terms of one sum.
"""

import math
from typing import Any

from llvmlite import ir
from numpy import float32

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
    write,
)
from needle_core.engine.native.kernels.dense import multiply_rows_by_pairs
from needle_core.engine.native.kernels.instructions import LEFT_PER_WORD
from needle_core.engine.native.kernels.vectors import (
    INTEGERS,
    LOG2_E,
    VECTOR,
    exp2,
    greatest,
    hide,
    load,
    peaks_of,
    scale_into,
    splat,
    total,
    vector,
)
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


def _bfloats(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Round a vector of floats to their upper halves."""
    return builder.lshr(builder.add(builder.bitcast(x, INTEGERS), filled(INTEGERS, 0x8000)), filled(INTEGERS, 16))


@emitted(vector)
def _store_left(builder: ir.IRBuilder, row: ir.Value, index: ir.Value, x: ir.Value) -> ir.Value:
    """Round a vector to bfloat16, store it in a row that `multiply_rows_by_pairs` can read, and return it."""
    halves = _bfloats(builder, x)
    rounded = builder.bitcast(builder.shl(halves, filled(INTEGERS, 16)), VECTOR)
    stored = builder.trunc(halves, ir.VectorType(I16, LANES)) if LEFT_PER_WORD == 2 else rounded
    write(builder, advance(builder, row, builder.udiv(index, index.type(LEFT_PER_WORD))), stored)
    return rounded


@emitted(None)
def _store_key(builder: ir.IRBuilder, column: ir.Value, x: ir.Value) -> None:
    halves = builder.trunc(_bfloats(builder, x), ir.VectorType(I16, LANES))
    pairs = builder.bitcast(halves, ir.VectorType(I32, LANES // 2))
    for line in range(LANES // 2):
        write(builder, advance(builder, column, line * PAGE), builder.extract_element(pairs, I32(line)))


@emitted(None)
def _store_value(builder: ir.IRBuilder, line: ir.Value, x: ir.Value, half: ir.Value) -> None:
    """Write one half of each word. Another thread may be writing the other."""
    halves = builder.bitcast(_bfloats(builder, x), ir.VectorType(I16, 2 * LANES))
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
            _store_key(keys + (i // 2 * PAGE + column), load(k + group * key_width + i))
        for i in range(0, value_width, LANES):
            _store_value(values + (column // 2 * value_width + i), load(v + group * value_width + i), column % 2)


@helper
def _visible(record: Any, step: Any) -> tuple[int, int, int, int]:
    """Return a token's view: from `start` to `stop`, except from `gap` to `resume`."""
    stop = record[POSITION] + 1 + (0 if step[_CAUSAL] else record[AFTER])
    start = max(0, stop - step[_BAND]) if step[_BAND] else 0
    resume = max(start, stop - step[_WINDOW]) if step[_WINDOW] else start
    return start, min(max(start, record[PINNED]), resume), resume, stop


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
    at, words, lines = start, width // LEFT_PER_WORD, width // 2
    while at < stop:
        keys, columns = _keys(record, step, at, group), min(PAGE, _round_up(stop, LANES) - at)
        following = resume if at + PAGE == gap else at + PAGE
        upcoming = _keys(record, step, following, group) if following < stop else _values(record, step, start, group)
        multiply_rows_by_pairs(count, scores + at, pitch, queries, words, keys, PAGE, lines, columns, False, upcoming)
        at = following


@helper
def _peak(scores: Any, own_view: Any, view: Any) -> Any:
    """Hide the scores that one query cannot see, and return the greatest of the rest."""
    (own_start, own_gap, own_resume, own_stop), (start, gap, resume, stop) = own_view, view
    hide(scores, start, own_start)
    hide(scores, own_gap, min(gap, own_resume))
    hide(scores, max(own_gap, resume), own_resume)
    hide(scores, own_stop, _round_up(stop, LANES))
    return greatest(peaks_of(scores, resume, stop, peaks_of(scores, start, gap, splat(-math.inf))))


@helper
def _weigh(scores: Any, start: int, stop: int, peak: Any, sums: Any) -> Any:
    """Turn scores into weights, and add those to `sums`."""
    for i in range(start, stop, LANES):
        sums = sums + _store_left(scores, i, exp2(load(scores + i) - peak))
    return sums


@helper
def _blend(sums: Any, weights: Any, pitch: int, count: int, record: Any, step: Any, group: int, view: Any) -> None:
    (start, gap, resume, stop), width = view, step[_VALUE_WIDTH]
    at = start
    while at < stop:
        values, lines, begun = _values(record, step, at, group), (min(PAGE, stop - at) + 1) // 2, at != start
        following = resume if at + PAGE == gap else at + PAGE
        upcoming = _values(record, step, following if following < stop else at, group)
        left = weights + at // LEFT_PER_WORD
        multiply_rows_by_pairs(count, sums, width, left, pitch, values, width, lines, width, begun, upcoming)
        at = following


@helper
def _attend(
    out: Any, q: Any, stride: int, records: Any, step: Any, scratch: Any, group: int, tokens: int, head: int, heads: int
) -> None:
    """Attend for a tile of queries: `heads` heads from `head` on, for each of `tokens` neighbours."""
    key_width, value_width, count = step[_KEY_WIDTH], step[_VALUE_WIDTH], tokens * heads
    view = start, gap, resume, stop = _shared_view(records, step, tokens)
    queries, sums = scratch, scratch + QUERY_TILE * key_width
    peaks, masses = sums + QUERY_TILE * value_width, sums + QUERY_TILE * value_width + LANES
    # An odd number of cache lines keeps the queries' scores out of each other's cache sets.
    scores, pitch = masses + LANES, _round_up(stop, LANES) | LANES

    # Each pass covers every query before the next starts, so that the processor can overlap them.
    factor = splat(LOG2_E / math.sqrt(key_width))
    for token in range(tokens):
        source = q + token * stride + head * key_width
        for i in range(0, heads * key_width, LANES):
            _store_left(queries, token * heads * key_width + i, load(source + i) * factor)
    _score(scores, pitch, queries, count, records, step, group, view)
    for token in range(tokens):
        own_view = _visible(records + token * RECORD_SIZE, step)
        for query in range(token * heads, (token + 1) * heads):
            peaks[query] = _peak(scores + query * pitch, own_view, view)
    for query in range(count):
        row, peak = scores + query * pitch, splat(peaks[query])
        masses[query] = total(_weigh(row, resume, stop, peak, _weigh(row, start, gap, peak, splat(0.0))))
    _blend(sums, scores, pitch, count, records, step, group, view)
    for token in range(tokens):
        for index in range(heads):
            query, target = token * heads + index, out + token * stride + (head + index) * value_width
            scale_into(target, sums + query * value_width, float32(1) / masses[query], value_width)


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
