"""Where in the call list the next byte falls."""

import copy
import json
from dataclasses import dataclass, field
from itertools import takewhile

from needle_core.types.answer import Path, Place

_QUOTE, _BACKSLASH, _COMMA, _COLON, _OPEN_OBJECT = b'"\\,:{'
# The list, a call and its arguments are the three outermost containers.
CALL_DEPTH, ARGUMENTS_DEPTH = 2, 3


@dataclass(slots=True)
class Container:
    """An open array or object."""

    step: str | int | None  # The item or key being written; None while an object awaits a key.
    keys: list[str] = field(default_factory=list)


class Cursor:
    """Follows compact JSON that a grammar has already checked."""

    def __init__(self) -> None:
        self.stack: list[Container] = []
        self.partial = bytearray()  # The key or scalar so far, with its opening quote.
        self.closed = False  # Whether the current value is complete.
        self.name = ""  # Of the tool being called.
        self.text = bytearray()
        self._in_string = self._escaped = False

    def advance(self, data: bytes) -> None:
        self.text += data
        for byte in data:
            if self._in_string:
                self.partial.append(byte)
                if byte == _QUOTE and not self._escaped:
                    self._end_string()
                self._escaped = byte == _BACKSLASH and not self._escaped
            elif byte in b"[{":
                self.stack.append(Container(None if byte == _OPEN_OBJECT else 0))
            elif byte in b",]}":
                self.partial.clear()
                self.closed = byte != _COMMA
                top = self.stack.pop() if self.closed else self.stack[-1]
                top.step = top.step + 1 if isinstance(top.step, int) else None
            elif byte != _COLON:
                self.partial.append(byte)
                self._in_string = byte == _QUOTE

    @property
    def in_value_string(self) -> bool:
        """Whether the next byte starts a character of an argument's text."""
        is_value = len(self.stack) >= ARGUMENTS_DEPTH and self.stack[-1].step is not None
        return self._in_string and not self._escaped and is_value

    def location(self) -> tuple[Place, int | None, Path]:
        """Return what the next byte continues, in which call, and the path to it."""
        if len(self.stack) < CALL_DEPTH:
            return "list", None, ()
        call, *_ = steps = [container.step for container in self.stack]
        index, path = call if isinstance(call, int) else None, tuple(s for s in steps[CALL_DEPTH:] if s is not None)
        if len(steps) == CALL_DEPTH:
            return "name" if steps[-1] == "name" and not self.closed else "list", index, ()
        if steps[-1] is None:
            return "key", index, path
        if self.closed:
            return "value" if isinstance(steps[-1], int) else "key", index, path[:-1]
        return "value", index, path

    def divergence(self, wanted: bytes, written: bytes) -> tuple[Place, int | None, Path]:
        """Return the location where two tokens part. Closing a value in another way does not bend it."""
        shared = bytes(
            byte for byte, _ in takewhile(lambda pair: pair[0] == pair[1], zip(wanted, written, strict=False))
        )
        ahead = copy.deepcopy(self)
        ahead.advance(shared)
        endings = [token[len(shared) :][:1] for token in (wanted, written)]
        if ahead.partial and not ahead._in_string and all(ending in (b",", b"}", b"]") for ending in endings):
            ahead.closed = True
        return ahead.location()

    def _end_string(self) -> None:
        self._in_string = False
        top = self.stack[-1]
        if top.step is None:
            top.step = key = json.loads(self.partial)
            top.keys.append(key)
        else:
            self.closed = True
            if len(self.stack) == CALL_DEPTH:
                self.name = json.loads(self.partial)
        self.partial.clear()
