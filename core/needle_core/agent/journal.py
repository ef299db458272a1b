"""The journal: what was asked, what the local model proposed, and what became of it.

It is JSON Lines. Every line opens with `{"journal":FORMAT,"kind":...`, and is one of:

    catalogue  The tools on offer, stored once.
    step       A conversation, the local proposal and the router's decision.
    fallback   What the fallback answered to a step.
    person     How a person settled a step's calls, perhaps much later and in another process.
"""

import hashlib
import json
import os
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from needle_core.agent.journal_file import append
from needle_core.text.system_text import with_date_fact
from needle_core.tools.definitions import as_schema
from needle_core.types.conversation import Call, Conversation, Turn
from needle_core.types.errors import InputError
from needle_core.types.results import Decision, Proposal
from needle_core.types.tool import Tool

FORMAT = 1

# Why the local model made no proposal. "begun" means that the fallback is finishing a request that it began.
Skipped = Literal["media", "too_long", "begun", "no_tools"]


class Journal:
    """Appends to a file that only its owner can read. Any number of threads and processes may share the file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"journal must be the path of a file, not {path!r:.80}.")
        self.path = Path(path).expanduser().resolve()
        append(self.path, b"")  # A path that will not do fails now, and not in the middle of a request.

    def step(
        self,
        conversation: Conversation,
        tools: Sequence[Tool],
        proposal: Proposal | None = None,
        decision: Decision | None = None,
        *,
        seconds: float = 0.0,
        skipped: Skipped | None = None,
    ) -> str:
        """Record a proposal and the gates' decision, before anyone is asked. Return the step's id."""
        step = uuid.uuid4().hex
        catalogue, catalogue_line = _catalogue(tuple(tools))
        line = _line(
            "step",
            id=step,
            time=_now(),
            query=conversation.request,
            system=with_date_fact(conversation.system),  # Or "tomorrow" would be another day when it is read.
            history=list(map(_turn, conversation.history)),
            catalogue=catalogue,
            local=proposal and _proposal(proposal),
            decision=decision and _decision(decision),
            skipped=skipped,
            seconds=round(seconds, 4),
        )
        append(self.path, line, needs=catalogue_line)
        return step

    def fallback(
        self,
        step: str,
        calls: Sequence[Call],
        text: str = "",
        *,
        model: str = "",
        input_tokens: int = 0,
        output_tokens: int = 0,
        seconds: float = 0.0,
    ) -> None:
        """Record the fallback's answer as it came, before any gate."""
        costs = {"input_tokens": input_tokens, "output_tokens": output_tokens, "seconds": round(seconds, 4)}
        line = _line("fallback", step=step, time=_now(), calls=_calls(calls), text=text, model=model, **costs)
        append(self.path, line)

    def person(self, step: str, settled: Decision) -> None:
        """Record an approval, an edit or a rejection, given what `Router.settle` returned."""
        append(self.path, _line("person", step=step, time=_now(), cause=settled.cause, calls=_calls(settled.calls)))


@lru_cache(maxsize=64)
def _catalogue(tools: tuple[Tool, ...]) -> tuple[str, bytes]:
    """Return an id that depends only on the tools, and their line."""
    specs = list(map(as_schema, tools))
    digest = hashlib.sha256(json.dumps(specs).encode()).hexdigest()[:16]
    return digest, _line("catalogue", id=digest, tools=specs)


def _line(kind: str, **fields: Any) -> bytes:
    """In ASCII, so that a line which is cut anywhere leaves the file valid text."""
    entry = {"journal": FORMAT, "kind": kind, **fields}
    return json.dumps(entry, separators=(",", ":"), default=str, skipkeys=True).encode() + b"\n"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _calls(calls: Sequence[Call]) -> list[Mapping[str, Any]]:
    return [{"name": call.name, "arguments": call.arguments} for call in calls]


def _turn(turn: Turn) -> dict[str, Any]:
    optional = {"results": turn.results, "reasoning": turn.reasoning, "reply": turn.reply}
    return {"query": turn.query, "answers": _calls(turn.calls), **{key: each for key, each in optional.items() if each}}


def _proposal(proposal: Proposal) -> dict[str, Any]:
    return {
        "model": proposal.model,
        "digest": proposal.digest,
        "calls": _calls(proposal.calls),
        "findings": [
            {"kind": each.kind, "message": each.message, "tool": each.tool, "argument": each.argument}
            for each in proposal.findings
        ],
    }


def _decision(decision: Decision) -> dict[str, Any]:
    return {
        "action": decision.action,
        "cause": decision.cause,
        "reason": decision.reason,
        "confidence": decision.confidence,
    }
