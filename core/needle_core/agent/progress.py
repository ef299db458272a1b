"""How far the current request has come: what has run, and what it gave."""

import json
from collections.abc import Iterable, Sequence

from needle_core.types.conversation import Call, Turn
from needle_core.types.results import Action, Cause, Decision, Verdict
from needle_core.types.tool import Tool

# Rounds of calls for one request. LlamaIndex raises at 20, and a graph at its default limit of 25 nodes.
MAX_STEPS = 10


def ending(action: Action, cause: Cause, reason: str) -> Decision:
    """Return the decision of a step that put no call to the gates."""
    skipped = Verdict("skipped", "There is no call to judge.")
    return Decision(action, [], reason, cause, form=skipped, selection=skipped, authorisation=skipped)


def finished() -> Decision:
    """Everything that was asked for has executed."""
    return ending("execute", "finished", "The request is finished.")


def unmade(calls: Iterable[Call], made: Iterable[Call], tools: Sequence[Tool]) -> list[Call]:
    """Return the calls that are not among those made. Spelling out a default makes no new call."""
    fields = {tool.name: tool.parameters.get("properties", {}) for tool in tools}

    def essence(call: Call) -> Call:
        if not isinstance(call.arguments, dict):
            return call
        defaults = {
            key: each.get("default") for key, each in fields.get(call.name, {}).items() if isinstance(each, dict)
        }
        return Call(call.name, {key: value for key, value in call.arguments.items() if value != defaults.get(key)})

    done = list(map(essence, made))
    return [call for call in calls if essence(call) not in done]


def is_error(result: object) -> bool:
    return isinstance(result, dict) and list(result) == ["error"] and bool(result["error"])


def results_text(turns: Sequence[Turn]) -> str:
    """Return what the turns' calls returned, one result a line."""
    return "\n".join(
        result_text(call, result) for turn in turns for call, result in zip(turn.calls, turn.results, strict=False)
    )


def result_text(call: Call, result: object) -> str:
    if isinstance(result, dict) and is_error(result):
        return f"{call.name} failed: {result['error']}"
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
    return f"{call.name} finished." if result is None or not text.strip() else text
