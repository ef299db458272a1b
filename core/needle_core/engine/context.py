"""What contexts have in common, whichever operations run the network."""

import copy
from collections.abc import Sequence
from typing import Self

from needle_core.engine.heads import Pool, ProbeHead
from needle_core.engine.runtime import MAX_ROLLBACK, Feed, Floats
from needle_core.types.errors import InputError, TooLongError


class TokenContext:
    """Tokens, and their cells pooled for a probe head. Nothing that a fork shares is changed in place."""

    def __init__(self, pinned: int, head: ProbeHead | None, rollback: int = MAX_ROLLBACK) -> None:
        self.tokens: list[int] = []
        self.pinned, self._head, self._rollback = pinned, head, rollback
        self._pool: Pool | None = None
        self._unpooled: list[Floats] = []  # The latest tokens wait here, since they may be rewound.
        self.rewindable = 0

    @property
    def nbytes(self) -> int:
        return 8 * len(self.tokens) + sum(array.nbytes for array in (*self._unpooled, *(self._pool or ())))

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.tokens = list(self.tokens)
        return twin

    def append(self, tokens: Sequence[int], cells: Floats) -> None:
        self.tokens += tokens
        self.rewindable = min(self.rewindable + len(tokens), self._rollback)
        if self._head is None:
            return
        rows = [*self._unpooled, *cells]
        if len(rows) > 2 * MAX_ROLLBACK:
            self._pool, rows = self._head.add(self._pool, rows[:-MAX_ROLLBACK]), rows[-MAX_ROLLBACK:]
        self._unpooled = [row if row.base is None else row.copy() for row in rows]

    def rewind(self, count: int) -> None:
        if not 0 <= count <= self.rewindable:
            raise ValueError(f"Only {self.rewindable} tokens can be rewound, not {count}.")
        if count:
            del self.tokens[-count:]
            self._unpooled = self._unpooled[:-count]
            self.rewindable -= count

    def pool(self) -> Pool:
        assert self._head is not None
        return self._head.add(self._pool, self._unpooled)

    def confidence(self) -> float | None:
        return None if self._head is None else self._head.probability(self.pool())


def check_tokens(tokens: Sequence[int], used: int, vocab_size: int, max_tokens: int) -> None:
    """Kernels index memory by token and position, so both are checked before any runs."""
    if used + len(tokens) > max_tokens:
        raise TooLongError(f"{used + len(tokens)} tokens are more than the model's limit of {max_tokens}.")
    if tokens and not 0 <= min(tokens) <= max(tokens) < vocab_size:
        raise InputError(f"Token ids must be from 0 to {vocab_size - 1}.")


def check_feeds(feeds: Sequence[Feed], vocab_size: int, max_tokens: int) -> None:
    if len({id(feed.context) for feed in feeds}) < len(feeds):
        raise ValueError("A context can be fed only once in a call.")
    for context, tokens, outputs in feeds:
        check_tokens(tokens, len(context.tokens), vocab_size, max_tokens)
        if outputs > len(tokens):
            raise ValueError(f"{len(tokens)} tokens cannot give {outputs} rows of logits.")
