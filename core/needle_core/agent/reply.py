"""What a framework is told: calls that may run, or a sentence for a person."""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from needle_core.gates.router import Router
from needle_core.types.conversation import Call
from needle_core.types.results import Decision, Proposal
from needle_core.types.tool import Tool


@dataclass(frozen=True)
class Remote:
    """Another model's answer. Nothing in it has passed a gate."""

    text: str
    calls: list[Call]
    model: str
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[Call] = ()
    model: str = ""
    answered_by: Literal["local", "fallback", "answer_with"] = "local"
    input_tokens: int = 0
    output_tokens: int = 0
    proposal: Proposal | None = None
    decision: Decision | None = None
    notes: Mapping[str, Any] = field(default_factory=dict)  # Further entries for the record.

    def record(self) -> dict[str, Any]:
        """Return the message's metadata as plain JSON data. Later steps read it back, so no state is kept here."""
        proposal = self.proposal or Proposal([])
        decision = self.decision.to_dict() if self.decision else None
        return {
            "model_name": self.model,
            "answered_by": self.answered_by,
            "finish_reason": "tool_calls" if self.calls else "length" if proposal.ended == "truncated" else "stop",
            "confidence": self.decision.confidence if self.decision else proposal.confidence,
            "reasoning": proposal.reasoning,
            "findings": [vars(finding).copy() for finding in (self.decision or proposal).findings],
            "decision": decision,
            "shortlist": list(proposal.shortlist),
            "dropped_turns": proposal.dropped_turns,
            **self.notes,
        }

    def by(self, remote: Remote, role: Literal["fallback", "answer_with"]) -> "Reply":
        """Credit the reply, and its token counts, to another model."""
        counts: dict[str, Any] = {"input_tokens": remote.input_tokens, "output_tokens": remote.output_tokens}
        return replace(self, model=remote.model, answered_by=role, **counts)


def new_call_id() -> str:
    return f"call_{uuid.uuid4().hex[:24]}"


def read_call(name: str, arguments: Any) -> Call:
    """Arguments that do not parse stay as they are and fail the form gate: completing them could bend a value."""
    try:
        return Call(name, json.loads(arguments or "{}") if isinstance(arguments, str) else arguments)
    except (ValueError, RecursionError):
        return Call(name, arguments)


def call_text(call: Call) -> str:
    arguments = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in call.arguments.items())
    return f"{call.name}({', '.join(arguments)})"


def withheld_text(decision: Decision, results: str = "") -> str:
    """Say what did run for this request, and why no more did."""
    waiting = f" Waiting for approval: {', '.join(map(call_text, decision.calls))}." if decision.calls else ""
    opening = f"{results}\nNothing more ran." if results else "Nothing ran."
    return f"{opening} {decision.reason}{waiting}"


def pending_notes(decision: Decision, tools: Sequence[Tool], router: Router) -> dict[str, Any]:
    """Return what settling a decision takes besides the decision, for a process that has only the message."""
    names = {call.name for call in decision.calls}
    called = [{"name": tool.name, "parameters": tool.parameters} for tool in tools if tool.name in names]
    return {"pending": {"tools": json.loads(json.dumps(called)), "has_policy": router.policy is not None}}


def settle_record(record: Mapping[str, Any], verdict: Any, router: Router) -> tuple[Decision, dict[str, Any]]:
    """Approve, reject or edit the calls that wait in a message's record, and return the record that replaces it."""
    pending = Decision.from_dict(record["decision"])
    decision = router.settle(pending, verdict, record["pending"]["tools"])
    settled = {key: value for key, value in record.items() if key != "pending"}
    settled["decision"] = decision.to_dict()
    settled["finish_reason"] = "tool_calls" if decision.calls else "stop"
    return decision, settled | edit_notes(pending, decision)


def edit_notes(shown: Decision, settled: Decision) -> dict[str, Any]:
    """Mark an edit, so that the next step does not propose the original calls again."""
    return {"edited": True} if settled.calls and settled.calls != shown.calls else {}
