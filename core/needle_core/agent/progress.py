"""How far the current request has come, and what to say of it."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from needle_core.types.conversation import Call, Conversation, Turn, current_turns

# Rounds of calls for one request. LlamaIndex raises at 20, and a graph at its default limit of 25 nodes.
MAX_STEPS = 10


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
