"""Running an encoder on the native operations."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from needle_core.engine.context import check_tokens
from needle_core.engine.native import layout
from needle_core.engine.native.memory import aligned_zeros
from needle_core.engine.native.native_ops import NativeOps
from needle_core.engine.native.program import Program
from needle_core.engine.native.team import Team
from needle_core.engine.operations import Network
from needle_core.engine.runtime import Floats
from needle_core.engine.tensors import Tensor

BLOCK_TOKENS = 2 * layout.CHUNK  # Few enough that their rows stay in a core's own cache.


class NativeEncoder:
    """Runs whole texts, packed end to end with no padding."""

    def __init__(self, network: Network, weights: Mapping[str, Tensor], team: Team) -> None:
        ops = NativeOps(network.max_tokens)
        state, _ = network.forward(ops, weights)
        self._network, self._team, self._width, self._page_size = network, team, state.width, ops.page_size
        self._program = Program(ops.recording, [state.buffer], max(network.max_tokens, BLOCK_TOKENS), team)
        self._pages: dict[int, np.ndarray] = {}

    def mean_states(self, texts: Sequence[Sequence[int]]) -> list[Floats]:
        """Run one text, or several that fit in `BLOCK_TOKENS` together."""
        for text in texts:
            check_tokens(text, 0, self._network.vocab_size, self._network.max_tokens)
        tokens, lengths = np.fromiter(chain(*texts), np.int64), np.array([len(text) for text in texts])
        page_counts = -(-lengths // layout.PAGE)
        starts, first_pages = lengths.cumsum() - lengths, page_counts.cumsum() - page_counts
        rows, owners = np.arange(len(tokens)), np.arange(len(texts)).repeat(lengths)
        with self._team.turn() as seat:
            workspace, pages = self._program.workspace(seat), self._page_addresses(seat, page_counts.sum())
            fields = workspace.records[: len(tokens)].T
            fields[layout.POSITION] = rows - starts[owners]
            fields[layout.AFTER] = (starts + lengths - 1)[owners] - rows
            fields[layout.TOKEN] = tokens.ctypes.data + 8 * rows
            fields[layout.PAGES] = pages.ctypes.data + 8 * first_pages[owners]
            workspace.run(len(tokens))
            states = workspace.rows[:, : self._width]
            return [
                states[start : start + size].sum(0) / np.float32(size)
                for start, size in zip(starts, lengths, strict=True)
            ]

    def _page_addresses(self, seat: int, count: int) -> np.ndarray:
        """Each seat reuses its pages: what an earlier text left in them is given no weight."""
        if len(self._pages.get(seat, ())) < count:
            self._pages[seat] = aligned_zeros((count, self._page_size), np.uint32)
        return self._pages[seat].ctypes.data + 4 * self._page_size * np.arange(count)
