"""What the decode loop needs of a causal network, whichever operations run it."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextvars import ContextVar
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

MAX_ROLLBACK = 24

# Whoever may give up on some work puts an event here, in the context that runs it, and sets the event to stop it.
CANCELLATION: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


def check_cancelled() -> None:
    """Runtimes call this between blocks of tokens, when every context holds exactly the tokens that it lists."""
    if (event := CANCELLATION.get()) and event.is_set():
        raise CancelledError


class Context(Protocol):
    """The tokens fed so far and the network's state after them. One thread feeds it at a time."""

    tokens: list[int]
    # How many of the latest tokens can be forgotten: `MAX_ROLLBACK` of those fed, or all where a token's only trace
    # is its keys and values.
    rewindable: int

    @property
    def nbytes(self) -> int:
        """The memory that it keeps alive."""

    def fork(self) -> Self:
        """Return an independent copy, cheaply. Any thread may fork a context that nobody feeds."""

    def rewind(self, count: int) -> None:
        """Forget the last `count` tokens."""

    def confidence(self) -> float | None:
        """Return the confidence head's probability over every token so far, or None without such a head."""


class Feed(NamedTuple):
    """Tokens to append to a context, and how many of the last ones need logits."""

    context: Context
    tokens: Sequence[int]
    outputs: int = 1


class Runtime(Protocol):
    """A loaded causal network. Safe to call from many threads."""

    vocab_size: int
    max_tokens: int
    window: int | None
    threads: int  # How many callers it can serve side by side: see `sharing`.

    def start(self, pinned: int | None = None) -> Context:
        """Return an empty context whose first `pinned` tokens (all, if None) never leave the window."""

    def extend(self, feeds: Sequence[Feed]) -> list[Floats]:
        """Run the feeds together, and return each one's [outputs, vocab] logits.

        The logits do not depend on how tokens are split into feeds, or on what is fed beside them.
        """
