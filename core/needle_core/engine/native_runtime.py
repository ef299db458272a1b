"""Running a network on the native operations."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Self, cast

import numpy as np

from needle_core.engine.context import TokenContext, check_feeds, check_tokens
from needle_core.engine.heads import ProbeHead
from needle_core.engine.native.layout import PAGE
from needle_core.engine.native.memory import aligned_copy, aligned_zeros, round_up
from needle_core.engine.native.native_ops import NativeOps
from needle_core.engine.native.program import Program
from needle_core.engine.native.team import Team
from needle_core.engine.ngrams import MAX_ORDER
from needle_core.engine.operations import Decoder, Network
from needle_core.engine.runtime import MAX_ROLLBACK, Feed, Floats, check_cancelled
from needle_core.engine.tensors import Tensor

_BLOCK_TOKENS = 64
_ENCODER_BLOCK_TOKENS = 256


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

    def __init__(self, network: Network, weights: Mapping[str, Tensor], block_tokens: int, team: Team) -> None:
        ops = NativeOps(network.max_tokens)
        state, cells = network.forward(ops, weights)
        self.program = Program(ops.recording, [value.buffer for value in (*cells, state)], block_tokens, team)
        self.cells = self.program.rows[:, : len(cells) * state.width]
        self.states = self.program.rows[:, state.buffer.offset : state.buffer.offset + state.width]
        self.context_sizes = ops.page_size, ops.tails_size

    def run(self, pieces: Sequence[tuple[NativeContext, Sequence[int]]]) -> Iterator[Floats]:
        """Run one block, and yield each piece's states. The caller holds the team's lock while it uses them."""
        check_cancelled()
        records = [record for context, tokens in pieces for record in context.records(tokens)]
        self.program.records[: len(records)] = records
        self.program.run(len(records))
        start = 0
        for context, tokens in pieces:
            stop = start + len(tokens)
            context.append(tokens, self.cells[start:stop])
            yield self.states[start:stop]
            start = stop


class _Output:
    """The program that turns states into logits."""

    def __init__(self, matrix: Tensor, team: Team) -> None:
        (vocab_size, width), ops = matrix.shape, NativeOps(0)
        state = ops.new(width)
        self._program = Program(ops.recording, [state.buffer, ops.linear(state, matrix)[0].buffer], _BLOCK_TOKENS, team)
        self._states, self._logits = self._program.rows[:, :width], self._program.rows[:, width : width + vocab_size]

    def run(self, states: Sequence[Floats], targets: Sequence[Floats]) -> None:
        """Write each array of states' logits to its target. The caller holds the team's lock."""
        starts = [0, *accumulate(map(len, states))]
        if starts[-1]:
            np.concatenate(states, out=self._states[: starts[-1]])
            self._program.run(starts[-1])
            for start, target in zip(starts, targets, strict=False):
                target[:] = self._logits[start : start + len(target)]


class NativeRuntime:
    def __init__(self, network: Decoder, weights: Mapping[str, Tensor], head: ProbeHead | None, team: Team) -> None:
        self.vocab_size, self.max_tokens = network.output_vocab_size, network.max_tokens
        self.window = network.window or None
        self._input_vocab_size, self._head, self._team = network.vocab_size, head, team
        self._body = _Body(network, weights, _BLOCK_TOKENS, team)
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
            with self._team.lock:
                pairs = zip(self._body.run(pieces), targets, strict=True)
                self._output.run([states[len(states) - len(target) :] for states, target in pairs], targets)
        return logits


def _output_rows(feed: Feed, start: int, stop: int) -> slice:
    """Return which of a feed's rows of logits belong to its tokens from `start` to `stop`."""
    skipped = len(feed.tokens) - feed.outputs
    return slice(max(start - skipped, 0), max(stop - skipped, 0))


def _blocks(feeds: Sequence[Feed]) -> Iterator[list[tuple[int, int, int]]]:
    """Cut the feeds into blocks of (feed, start, stop)."""
    block, room = [], _BLOCK_TOKENS
    for index, feed in enumerate(feeds):
        start = 0
        while start < len(feed.tokens):
            stop = min(len(feed.tokens), start + room)
            block.append((index, start, stop))
            start, room = stop, room - (stop - start)
            if not room:
                yield block
                block, room = [], _BLOCK_TOKENS
    if block:
        yield block


class NativeEncoder:
    """Runs whole texts, packed end to end with no padding."""

    def __init__(self, network: Network, weights: Mapping[str, Tensor], team: Team) -> None:
        self._network, self._team = network, team
        self._body = _Body(network, weights, max(network.max_tokens, _ENCODER_BLOCK_TOKENS), team)

    def mean_states(self, texts: Sequence[Sequence[int]]) -> list[Floats]:
        means: list[Floats] = []
        block: list[tuple[NativeContext, Sequence[int]]] = []
        used = 0
        for tokens in texts:
            check_tokens(tokens, 0, self._network.vocab_size, self._network.max_tokens)
            if block and used + len(tokens) > _ENCODER_BLOCK_TOKENS:
                means += self._run(block)
                block, used = [], 0
            block.append((NativeContext(0, None, 0, *self._body.context_sizes), tokens))
            used += len(tokens)
        return means + self._run(block) if block else means

    def _run(self, block: Sequence[tuple[NativeContext, Sequence[int]]]) -> list[Floats]:
        with self._team.lock:
            return [states.mean(0) for states in self._body.run(block)]
