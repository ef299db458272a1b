"""Running a network on the native operations."""

import math
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Self, cast

import numpy as np

from needle_core.engine.context import TokenContext, check_feeds
from needle_core.engine.heads import ProbeHead
from needle_core.engine.native.layout import PAGE
from needle_core.engine.native.memory import aligned_copy, aligned_zeros, round_up
from needle_core.engine.native.native_ops import NativeOps
from needle_core.engine.native.program import Program
from needle_core.engine.native.team import Team
from needle_core.engine.ngrams import MAX_ORDER
from needle_core.engine.operations import Decoder
from needle_core.engine.runtime import MAX_ROLLBACK, Feed, Floats
from needle_core.engine.tensors import Tensor

_BLOCK_TOKENS = 64


class _Memory:
    """An array that forks share until one of them writes to it."""

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.address, self.shared = array, array.ctypes.data, False

    def writable(self) -> "_Memory":
        return _Memory(aligned_copy(self.array)) if self.shared else self


class NativeContext(TokenContext):
    def __init__(self, pinned: int, head: ProbeHead | None, rollback: int, page_size: int, tails_size: int) -> None:
        super().__init__(pinned, head, rollback)
        self._page_size = page_size
        self._pages: list[_Memory] = []
        self._tails = _Memory(aligned_zeros(tails_size))

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(memory.array.nbytes for memory in (*self._pages, self._tails))

    def fork(self) -> Self:
        for memory in (*self._pages, self._tails):
            memory.shared = True
        twin = super().fork()
        twin._pages = list(self._pages)
        return twin

    def rewind(self, count: int) -> None:
        super().rewind(count)
        del self._pages[round_up(len(self.tokens), PAGE) // PAGE :]

    def records(self, tokens: Sequence[int]) -> list[tuple[int, ...]]:
        """Make room for more tokens, and describe each to the kernels. The addresses hold until the next call."""
        start, count = len(self.tokens), len(tokens)
        for page in range(start // PAGE, (start + count - 1) // PAGE + 1):
            if page == len(self._pages):
                self._pages.append(_Memory(aligned_zeros(self._page_size, np.uint32)))
            self._pages[page] = self._pages[page].writable()
        self._tails = self._tails.writable()
        pages, recent = [page.address for page in self._pages], self.tokens[-MAX_ORDER:]
        self._table = array("q", [*pages, *recent, *tokens])
        table, tails = self._table.buffer_info()[0], self._tails.address
        first = table + 8 * (len(pages) + len(recent))
        return [(start + i, i, count - 1 - i, self.pinned, first + 8 * i, table, tails) for i in range(count)]


class _Body:
    """A network's program. Each row starts with the token's cells, and then its last state."""

    def __init__(self, network: Decoder, weights: Mapping[str, Tensor], team: Team) -> None:
        ops = NativeOps(network.max_tokens)
        state, cells = network.forward(ops, weights)
        self._program = Program(ops.recording, [value.buffer for value in (*cells, state)], _BLOCK_TOKENS, team)
        self._cells = slice(len(cells) * state.width)
        self._state = slice(state.buffer.offset, state.buffer.offset + state.width)
        self.context_sizes = ops.page_size, ops.tails_size

    def run(self, seat: int, pieces: Sequence[tuple[NativeContext, Sequence[int]]]) -> Iterator[Floats]:
        """Run one block, and yield each piece's states, which last as long as the caller keeps its seat."""
        workspace = self._program.workspace(seat)
        records = [record for context, tokens in pieces for record in context.records(tokens)]
        workspace.records[: len(records)] = records
        workspace.run(len(records))
        start = 0
        for context, tokens in pieces:
            stop = start + len(tokens)
            context.append(tokens, workspace.rows[start:stop, self._cells])
            yield workspace.rows[start:stop, self._state]
            start = stop


class _Output:
    """The program that turns states into logits."""

    def __init__(self, matrix: Tensor, team: Team) -> None:
        (vocab_size, width), ops = matrix.shape, NativeOps(0)
        state = ops.new(width)
        self._program = Program(ops.recording, [state.buffer, ops.linear(state, matrix)[0].buffer], _BLOCK_TOKENS, team)
        self._state, self._logits = slice(width), slice(width, width + vocab_size)

    def run(self, seat: int, states: Sequence[Floats], targets: Sequence[Floats]) -> None:
        """Write each array of states' logits to its target."""
        starts = [0, *accumulate(map(len, states))]
        if starts[-1]:
            workspace = self._program.workspace(seat)
            np.concatenate(states, out=workspace.rows[: starts[-1], self._state])
            workspace.run(starts[-1])
            for start, target in zip(starts, targets, strict=False):
                target[:] = workspace.rows[start : start + len(target), self._logits]


class NativeRuntime:
    def __init__(self, network: Decoder, weights: Mapping[str, Tensor], head: ProbeHead | None, team: Team) -> None:
        self.vocab_size, self.max_tokens = network.output_vocab_size, network.max_tokens
        self.window, self.threads = network.window or None, team.size
        self._input_vocab_size, self._head, self._team = network.vocab_size, head, team
        self._body = _Body(network, weights, team)
        self._output = _Output(weights[network.output_weight][: self.vocab_size], team)

    def start(self, pinned: int | None = None, head: ProbeHead | None = None) -> NativeContext:
        (page_size, tails_size), head = self._body.context_sizes, head or self._head
        rollback = MAX_ROLLBACK if head or tails_size or self.window else self.max_tokens
        return NativeContext(self.max_tokens if pinned is None else pinned, head, rollback, page_size, tails_size)

    def extend(self, feeds: Sequence[Feed]) -> list[Floats]:
        check_feeds(feeds, self._input_vocab_size, self.max_tokens)
        logits = [np.empty((feed.outputs, self.vocab_size), np.float32) for feed in feeds]
        for block in _blocks(feeds):
            pieces = [(cast(NativeContext, feeds[i].context), feeds[i].tokens[start:stop]) for i, start, stop in block]
            targets = [logits[index][_output_rows(feeds[index], start, stop)] for index, start, stop in block]
            with self._team.turn() as seat:
                pairs = zip(self._body.run(seat, pieces), targets, strict=True)
                self._output.run(seat, [states[len(states) - len(target) :] for states, target in pairs], targets)
        return logits


def _output_rows(feed: Feed, start: int, stop: int) -> slice:
    """Return which of a feed's rows of logits belong to its tokens from `start` to `stop`."""
    skipped = len(feed.tokens) - feed.outputs
    return slice(max(start - skipped, 0), max(stop - skipped, 0))


def _blocks(feeds: Sequence[Feed]) -> Iterator[list[tuple[int, int, int]]]:
    """Cut the feeds into blocks of (feed, start, stop). They are even, since a short one still reads every weight."""
    total = sum(len(feed.tokens) for feed in feeds) or 1
    size = math.ceil(total / math.ceil(total / _BLOCK_TOKENS))
    block, room = [], size
    for index, feed in enumerate(feeds):
        start = 0
        while start < len(feed.tokens):
            stop = min(len(feed.tokens), start + room)
            block.append((index, start, stop))
            start, room = stop, room - (stop - start)
            if not room:
                yield block
                block, room = [], size
    if block:
        yield block
