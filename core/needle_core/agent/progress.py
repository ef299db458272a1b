"""How far the current request has come, and what to say of it."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from needle_core.conversation import Call, Conversation, Turn

# Rounds of calls for one request. LlamaIndex raises at 20, and a graph at its default limit of 25 nodes.
MAX_STEPS = 10


def current_turns(conversation: Conversation) -> tuple[Turn, ...]:
    """Return the turns already spent on the request being served: none if it is new."""
    if conversation.request is not None:
        return ()
    starts = [index for index, turn in enumerate(conversation.history) if turn.query is not None]
    return conversation.history[max(starts, default=0) :]


def current_request(conversation: Conversation) -> str:
    """Return the text of the request being served."""
    turns = current_turns(conversation)
    return (turns[0].query if turns else conversation.request) or ""


def repeats(calls: Iterable[Call], conversation: Conversation) -> bool:
    """Say whether any of the calls was already made for this request. A new request may repeat an old call."""
    made = [call for turn in current_turns(conversation) for call in turn.calls]
    return any(call in made for call in calls)


def results_text(turns: Sequence[Turn]) -> str:
    """Return what the turns' calls returned, one result a line."""
    return "\n".join(
        result_text(call, result) for turn in turns for call, result in zip(turn.calls, turn.results, strict=False)
    )


def result_text(call: Call, result: Any) -> str:
    if isinstance(result, dict) and list(result) == ["error"] and result["error"]:
        return f"{call.name} failed: {result['error']}"
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
    return f"{call.name} finished." if result is None or not text.strip() else text
