"""Attention over paged keys and values, and the pooling of the probe heads.

For each group of heads, a page holds keys as [key width, PAGE] and then values as [PAGE, value width], in bfloat16.
"""

import math
from typing import Any

from numpy import float32

from needle_core.ops.native.kernels.base import Floats, Ints, floats_at, halves_at, helper, ints_at, kernel
from needle_core.ops.native.kernels.dense import multiply_rows_by_halves
from needle_core.ops.native.kernels.vectors import (
    exponentiate,
    fma,
    inner_product,
    load,
    maximum,
    peak_of,
    splat,
    store,
    total,
    upper_half,
)
from needle_core.ops.native.layout import (
    AFTER,
    LANES,
    PAGE,
    PAGES,
    PANEL,
    PINNED,
    POSITION,
    QUERY_TILE,
    RECORD_SIZE,
)

# The integers that describe an attention step, in the order that `NativeOps.attention` stores them.
_SLOT, _GROUPS, _SHARING, _KEY_WIDTH, _VALUE_WIDTH, _CAUSAL, _WINDOW, _BAND = range(8)


@helper
def _keys(record: Any, step: Any, position: int, group: int) -> Any:
    group_size = PAGE * (step[_KEY_WIDTH] + step[_VALUE_WIDTH])
    return halves_at(ints_at(record[PAGES])[position // PAGE]) + step[_SLOT] + group * group_size


@helper
def _values(record: Any, step: Any, position: int, group: int) -> Any:
    return _keys(record, step, position, group) + PAGE * step[_KEY_WIDTH]


@helper
def _interleaved(column: int) -> int:
    return column - column % PANEL + column % LANES * 2 + column % PANEL // LANES


@kernel
def store_keys(k: Floats, v: Floats, record: Ints, step: Ints) -> None:
    key_width, value_width = step[_KEY_WIDTH], step[_VALUE_WIDTH]
    column = record[POSITION] % PAGE
    for group in range(step[_GROUPS]):
        keys, values = _keys(record, step, record[POSITION], group), _values(record, step, record[POSITION], group)
        for i in range(key_width):
            keys[i * PAGE + _interleaved(column)] = upper_half(k[group * key_width + i])
        for panel in range(0, value_width, PANEL):
            source, target = v + group * value_width + panel, values + column * value_width + panel
            for i in range(PANEL):
                target[_interleaved(i)] = upper_half(source[i])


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
def _attend(
    out: Any, q: Any, stride: int, records: Any, step: Any, scratch: Any, group: int, tokens: int, head: int, heads: int
) -> None:
    """Attend for a tile of queries: `heads` heads from `head` on, for each of `tokens` neighbours."""
    key_width, value_width, count = step[_KEY_WIDTH], step[_VALUE_WIDTH], tokens * heads
    start, _, resume, _ = _visible(records, step)
    _, gap, _, stop = _visible(records + (tokens - 1) * RECORD_SIZE, step)
    start, end = start // PAGE * PAGE, (stop + PANEL - 1) // PANEL * PANEL
    # Whole pages that no query sees are skipped.
    gap, resume = (gap + PAGE - 1) // PAGE * PAGE, resume // PAGE * PAGE
    if gap >= resume:
        gap = resume = start

    queries, sums = scratch, scratch + QUERY_TILE * key_width
    masses = sums + QUERY_TILE * value_width
    scores, pitch = masses + PANEL, end | PANEL
    factor = splat(1 / math.sqrt(key_width))
    for query in range(count):
        source = q + query // heads * stride + (head + query % heads) * key_width
        for i in range(0, key_width, LANES):
            store(queries + query * key_width + i, load(source + i) * factor)
    first = at = resume if start == gap else start
    while at < stop:
        keys, width = _keys(records, step, at, group), min(PAGE, end - at)
        following = resume if at + PAGE == gap else at + PAGE
        upcoming = _keys(records, step, following, group) if following < stop else _values(records, step, first, group)
        multiply_rows_by_halves(
            count, scores + at, pitch, queries, key_width, keys, PAGE, key_width, width, False, upcoming
        )
        at = following

    for query in range(count):
        own = scores + query * pitch
        own_start, own_gap, own_resume, own_stop = _visible(records + query // heads * RECORD_SIZE, step)
        _hide(own, start, own_start)
        _hide(own, own_gap, min(gap, own_resume))
        _hide(own, max(own_gap, resume), own_resume)
        _hide(own, own_stop, end)
        peak = maximum(peak_of(own, start, gap), peak_of(own, resume, end))
        masses[query] = total(exponentiate(own, resume, end, peak, exponentiate(own, start, gap, peak, splat(0.0))))

    at = first
    while at < stop:
        values, depth, begun = _values(records, step, at, group), min(PAGE, stop - at), at != first
        following = resume if at + PAGE == gap else at + PAGE
        upcoming = _values(records, step, following if following < stop else at, group)
        multiply_rows_by_halves(
            count, sums, value_width, scores + at, pitch, values, value_width, depth, value_width, begun, upcoming
        )
        at = following
    for query in range(count):
        target = out + query // heads * stride + (head + query % heads) * value_width
        share = splat(1 / masses[query])
        for i in range(0, value_width, LANES):
            store(target + i, load(sums + query * value_width + i) * share)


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


@kernel
def pool(
    sums: Floats, totals: Floats, probes: Floats, cells: Ints, tokens: int, levels: int, count: int, width: int
) -> None:
    """Fold tokens, in order, into each probe's running softmax. `totals` holds each one's peak score and mass."""
    for probe in range(levels * count):
        running, peak, mass = sums + probe * width, totals[2 * probe], totals[2 * probe + 1]
        for token in range(tokens):
            cell = floats_at(cells[token]) + probe // count * width
            score = inner_product(probes + probe * width, cell, width)
            kept, added = math.exp(min(peak - score, 0)), math.exp(min(score - peak, 0))
            peak, mass = max(peak, score), float32(mass * kept + added)
            for i in range(0, width, LANES):
                store(running + i, fma(load(cell + i), splat(added), load(running + i) * splat(kept)))
        totals[2 * probe], totals[2 * probe + 1] = peak, mass
