"""What a framework is told: calls that may run, or a sentence for a person."""

import json
import uuid
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from needle_core.types.conversation import Call
from needle_core.types.results import Decision, Proposal

# The entries of a record that tell of the local attempt. They stay with a request while the fallback serves it.
LOCAL_ATTEMPT = ("proposal", "confidence", "reasoning", "findings", "escalated")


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
    proposal: Proposal | None = None  # The local model's, whoever answers in the end.
    decision: Decision | None = None
    notes: Mapping[str, Any] = field(default_factory=dict)  # Further entries for the record.

    @classmethod
    def of(cls, proposal: Proposal, decision: Decision | None = None) -> "Reply":
        """Start a reply from what the local model proposed. It has no text and no calls yet."""
        if decision:
            proposal = replace(proposal, confidence=decision.confidence)
        return cls("", (), proposal.model, "local", proposal.input_tokens, proposal.output_tokens, proposal, decision)

    def record(self) -> dict[str, Any]:
        """Return the message's metadata as plain JSON data. Later steps read it back, so no state is kept here."""
        proposal = self.proposal or Proposal([])
        is_cut = proposal.ended == "truncated" and self.answered_by == "local"
        return {
            "model_name": self.model,
            "answered_by": self.answered_by,
            "finish_reason": "tool_calls" if self.calls else "length" if is_cut else "stop",
            "proposal": plain_calls(proposal.calls),
            "confidence": proposal.confidence,
            "reasoning": proposal.reasoning,
            "findings": [vars(finding).copy() for finding in proposal.findings],
            "decision": self.decision.to_dict() if self.decision else None,
            "shortlist": list(proposal.shortlist),
            "dropped_turns": proposal.dropped_turns,
            **self.notes,
        }

    def saying(self, text: str, decision: Decision | None = None) -> "Reply":
        return replace(self, text=text, decision=decision or self.decision)

    def noting(self, **notes: object) -> "Reply":
        return replace(self, notes={**self.notes, **notes})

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


def plain_calls(calls: Sequence[Call]) -> list[dict[str, Any]]:
    return [{"name": call.name, "arguments": deepcopy(call.arguments)} for call in calls]


def call_text(call: Call) -> str:
    arguments = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in call.arguments.items())
    return f"{call.name}({', '.join(arguments)})"
