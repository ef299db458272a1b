"""One message of any framework, and the result that it may hold."""

import ast
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from needle_core.types.conversation import Call

Role = Literal["system", "user", "assistant", "tool"]

# A longer result stays text, since Python's parser needs about a hundred times its size in memory.
MAX_LITERAL_CHARACTERS = 200_000


@dataclass(frozen=True)
class Message:
    role: Role
    text: str = ""
    calls: Mapping[str, Call] = field(default_factory=dict)  # By id.
    answers: str = ""  # The id of the call whose result this is.
    failed: bool = False
    result: object = None  # The result itself, where no framework has turned it into text.
    has_media: bool = False
    record: Mapping[str, Any] = field(default_factory=dict)  # `Reply.record()`, if we wrote the message.
    original: object = None  # The framework's own message, which is what a fallback is sent.


def read_result(message: Message) -> object:
    """Recover the structure that the framework turned into JSON or a Python literal: its fields are evidence."""
    text = message.text.strip()
    if message.result is not None:
        return message.result
    if message.failed:
        return {"error": text or "No reason was given."}
    if text in ("None", "null"):
        return None
    if text.startswith(("{", "[")):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return _literal(text)
    return message.text


def _literal(text: str) -> object:
    if len(text) > MAX_LITERAL_CHARACTERS:
        return text
    try:
        return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
