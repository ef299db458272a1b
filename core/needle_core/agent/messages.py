"""A framework's chat history, read as a conversation."""

import ast
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from needle_core.types.conversation import Call, Conversation, Turn

Role = Literal["system", "user", "assistant", "tool"]

# A longer result stays text, since Python's parser needs about a hundred times its size in memory.
MAX_LITERAL_CHARACTERS = 200_000


@dataclass(frozen=True)
class Message:
    """One message of either framework."""

    role: Role
    text: str = ""
    calls: Mapping[str, Call] = field(default_factory=dict)  # By id.
    answers: str = ""  # The id of the call whose result this is.
    failed: bool = False
    has_media: bool = False
    record: Mapping[str, Any] = field(default_factory=dict)  # `Reply.record()`, if we wrote the message.


def read_conversation(messages: Sequence[Message], unseen: Collection[str] = ()) -> Conversation:
    """Pair calls with their results. A call with no result, or to a tool in `unseen`, is left out."""
    turns: list[Turn] = []
    query: str | None = None
    last_request = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
    for index, message in enumerate(messages):
        if message.role == "user":
            if query is not None:
                turns.append(Turn(query))  # Never joined to the next one: an abandoned request must not run later.
            query = message.text
        elif message.role == "assistant":
            results = _results_after(messages, index)
            made = {
                id_: call
                for id_, call in message.calls.items()
                if id_ in results and call.name not in unseen and isinstance(call.arguments, dict)
            }
            # Our own text echoes tool results, and must not come back as if someone had said it.
            reply = "" if message.record or message.calls else message.text
            if made:
                answers = tuple(read_result(results[id_]) for id_ in made)
                turns.append(Turn(query, tuple(made.values()), answers, message.record.get("reasoning", "")))
                query = None
            elif reply and index < last_request:
                turns.append(Turn(query, reply=reply))
                query = None
    system = "\n".join(message.text for message in messages if message.role == "system")
    return Conversation(query, tuple(turns), system)


def read_result(message: Message) -> Any:
    """Recover the structure that the framework turned into JSON or a Python literal: its fields are evidence."""
    text = message.text.strip()
    if message.failed:
        return {"error": text}
    if text in ("None", "null"):
        return None
    if text.startswith(("{", "[")):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return _literal(text)
    return message.text


def _literal(text: str) -> Any:
    if len(text) > MAX_LITERAL_CHARACTERS:
        return text
    try:
        return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def _results_after(messages: Sequence[Message], index: int) -> dict[str, Message]:
    """Some models reuse ids from turn to turn, so only the results that follow a message are its own."""
    results = {}
    for position in range(index + 1, len(messages)):
        message = messages[position]
        if message.role == "tool":
            results[message.answers] = message
        elif message.calls:
            break
    return results
