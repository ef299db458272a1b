"""Contexts kept for later prompts that start the same way. One cache serves the whole process."""

import threading
from bisect import bisect_left
from collections import OrderedDict

from needle_core.decoding.prompts import Prompt
from needle_core.engine.once import after_fork
from needle_core.engine.runtime import Context, Feed, Runtime

Key = tuple[Runtime, tuple[int, ...]]


class ContextCache:
    """The most recently used contexts that fit in `max_bytes`, and always the newest. Nobody feeds them."""

    def __init__(self, max_bytes: int, max_entries: int) -> None:
        self.max_bytes, self.max_entries = max_bytes, max_entries
        self.clear()
        # Another thread may have held the lock, or been midway through a change, when the process forked.
        after_fork(self.clear)

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[Key, tuple[Context, int]] = OrderedDict()
        self.nbytes = 0

    def longest_prefix(self, runtime: Runtime, tokens: list[int]) -> Context | None:
        """Return a context that holds as many of the first tokens as any kept one can give."""
        whole, best, length = tuple(tokens), None, 0
        with self._lock:
            for key, (context, _) in self._entries.items():
                if key[0] is runtime and key[1][: length + 1] == whole[: length + 1]:
                    common = _common_length(key[1], whole)
                    # Under a window, a token's state depends on how many are pinned, so only a whole context fits.
                    spare = context.rewindable if runtime.window is None else 0
                    if common > length and len(key[1]) - common <= spare:
                        best, length = key, common
            if best is None:
                return None
            self._entries.move_to_end(best)
            context, _ = self._entries[best]
        context = context.fork()
        context.rewind(len(context.tokens) - length)
        return context

    def keep(self, runtime: Runtime, context: Context) -> None:
        key, size = (runtime, tuple(context.tokens)), context.nbytes
        with self._lock:
            self.nbytes += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = context, size
            while len(self._entries) > (1 if self.nbytes > self.max_bytes else self.max_entries):
                self.nbytes -= self._entries.popitem(last=False)[1][1]


# Apart, so that a stream of one-off requests never pushes out a tool set.
PREFIXES = ContextCache(max_bytes=64 << 20, max_entries=64)
TURNS = ContextCache(max_bytes=24 << 20, max_entries=16)


def resume(runtime: Runtime, prompt: Prompt) -> Context:
    """Return a context that holds the prompt's shared part at least, and never its last token."""
    context = TURNS.longest_prefix(runtime, prompt.tokens[:-1]) if prompt.continues else None
    if context is None or len(context.tokens) < prompt.shared:
        context = PREFIXES.longest_prefix(runtime, prompt.tokens[: prompt.shared]) or runtime.start(prompt.pinned)
    if len(context.tokens) < prompt.shared:
        runtime.extend([Feed(context, prompt.tokens[len(context.tokens) : prompt.shared], 0)])
        PREFIXES.keep(runtime, context)
        return context.fork()
    return context


def _common_length(one: tuple[int, ...], other: tuple[int, ...]) -> int:
    if one == other[: len(one)]:
        return len(one)
    return bisect_left(range(1, len(one) + 1), True, key=lambda length: one[:length] != other[:length])
