"""Reviewing calls that were made elsewhere."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from needle_core.gates.review import review
from needle_core.models.model import Identity
from needle_core.types.answer import Answer
from needle_core.types.conversation import Call, Conversation
from needle_core.types.errors import InputError
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

Calls = Iterable[Call | Mapping[str, Any]]

MAX_CALLS = 256


def review_calls(
    calls: Calls, confidence: float | None, conversation: Conversation, tools: Sequence[Tool], model: Identity
) -> Proposal:
    if confidence is not None and not (isinstance(confidence, Real) and 0 <= confidence <= 1):
        raise InputError(f"confidence must be between 0 and 1, or None, not {confidence!r}.")
    if isinstance(calls, str | Mapping) or not isinstance(calls, Iterable):
        raise InputError(f"calls must be a list of calls, not a {type(calls).__name__}.")
    given = tuple(map(_as_call, calls))
    if len(given) > MAX_CALLS:
        raise InputError(f"Got {len(given):,} calls; the limit is {MAX_CALLS}.")
    return review(Answer(given, "calls" if given else "empty", confidence=confidence), conversation, tools, model)


def _as_call(call: Call | Mapping[str, Any]) -> Call:
    if isinstance(call, Call):
        return call
    if isinstance(call, Mapping) and isinstance(call.get("name"), str) and call.keys() <= {"name", "arguments"}:
        return Call(**call)
    raise InputError(f'A call is a dict of "name" and "arguments", not {call!r:.120}.')
