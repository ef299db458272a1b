"""Calls that wait in a message's record, for a reviewer's approval or for the user's yes."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from needle_core.agent.progress import unmade
from needle_core.agent.reply import plain_calls
from needle_core.agent.task import Task
from needle_core.gates.hooks import Approval
from needle_core.gates.router import Router
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError
from needle_core.types.results import Decision
from needle_core.types.tool import Tool

OFFER_FORMAT = 1

Record = Mapping[str, Any]


def pending_entry(decision: Decision, task: Task, router: Router) -> dict[str, Any]:
    """Return what settling a decision takes besides the decision, for a process that has only the message."""
    names = {call.name for call in decision.calls}
    called = [{"name": tool.name, "parameters": tool.parameters} for tool in task.tools if tool.name in names]
    return {"tools": deepcopy(called), "has_policy": router.policy is not None, "made": plain_calls(task.made)}


def settle_record(record: Record, verdict: Approval, router: Router) -> tuple[Decision, dict[str, Any]]:
    """Approve, reject or edit the calls that wait in a message's record, and return the record that replaces it."""
    shown, tools = Decision.from_dict(record["decision"]), as_tools(record["pending"]["tools"])
    made = [Call(**call) for call in record["pending"].get("made", ())]
    decision = without_repeats(router.settle(shown, verdict, tools), made, tools)
    settled = {key: value for key, value in record.items() if key != "pending"}
    settled |= {"decision": decision.to_dict(), "finish_reason": "tool_calls" if decision.calls else "stop"}
    return decision, settled | edit_notes(shown, decision)


def without_repeats(settled: Decision, made: Sequence[Call], tools: Sequence[Tool]) -> Decision:
    """Refuse calls that a person has edited into ones that were already made."""
    if unmade(settled.calls, made, tools) == settled.calls:
        return settled
    return replace(settled, action="refuse", calls=[], cause="repeated", reason="That call has already run.")


def edit_notes(shown: Decision, settled: Decision) -> dict[str, Any]:
    """Mark an edit, so that the next step does not propose the original calls again."""
    return {"edited": True} if settled.calls and settled.calls != shown.calls else {}


def offer_entry(calls: Sequence[Call]) -> dict[str, Any]:
    """Return the calls that "Did you mean" shows, as they are stored for a yes."""
    return {"format": OFFER_FORMAT, "calls": plain_calls(calls)}


def offered_calls(record: Record) -> list[Call]:
    offer = record.get("offer")
    if offer and offer["format"] != OFFER_FORMAT:
        raise InputError(f"The offered calls are stored in format {offer['format']!r}, from a later release.")
    return [Call(**call) for call in deepcopy(offer["calls"])] if offer else []
