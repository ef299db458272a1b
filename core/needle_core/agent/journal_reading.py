"""A journal read back: each step, with what the fallback or a person made of it."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from needle_core.agent.journal import FORMAT
from needle_core.gates.form import check_form
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import Call, Conversation, as_history, current_turns
from needle_core.types.errors import InputError


@dataclass(frozen=True)
class Escalation:
    """The fallback's answer to a step."""

    calls: tuple[Call, ...]
    text: str
    input_tokens: int
    output_tokens: int
    seconds: float


@dataclass(frozen=True)
class Entry:
    """One step. Where the local model was not asked, `proposed` is None and `cause` says why."""

    line: int
    time: datetime
    conversation: Conversation
    tools: tuple[dict[str, Any], ...]
    proposed: tuple[Call, ...] | None
    findings: tuple[str, ...]  # Their kinds.
    digest: str  # Of the local model.
    action: str
    cause: str
    confidence: float | None
    seconds: float
    fallback: Escalation | None = None
    settled: tuple[Call, ...] | None = None  # What a person let run: no calls for a rejection.

    @cached_property
    def label(self) -> tuple[Call, ...] | None:
        """The right calls, if someone other than the local model has said what they are."""
        # A request that skipped the local model is one that it cannot read, or a bare yes to the fallback.
        if not self.tools or (self.proposed is None and (self.cause != "begun" or self.conversation.request)):
            return None
        if self.settled is not None:
            calls = self.settled
        elif self.fallback and (self.fallback.calls or self.fallback.text.strip()):
            calls = self.fallback.calls
        else:
            return None
        made = [call for turn in current_turns(self.conversation) for call in turn.calls]
        return None if check_form(calls, as_tools(self.tools)) or any(call in made for call in calls) else calls


@dataclass(frozen=True)
class Entries:
    steps: list[Entry]
    torn_lines: list[int]  # Left unfinished by a crash or a full disk.


def is_journal(text: str) -> bool:
    """Its first line may be torn, so any line's opening will do."""
    return bool(re.search(r'^{"journal": ?\d+, ?"kind":', text, re.MULTILINE))


def parse_journal(lines: Iterable[str], name: str) -> Entries:
    """Join each step with its later lines. A line whose step was rotated away has nothing to add, and is passed."""
    catalogues: dict[str, tuple[dict[str, Any], ...]] = {}
    steps: dict[str, Entry] = {}
    torn = []
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            torn += [number] if line.strip() else []
            continue
        try:
            _take(row, number, catalogues, steps)
        except InputError as error:
            raise InputError(f"{name}, line {number}: {error}") from error
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{name}, line {number}: this is not a line of a journal ({error!r})") from error
    return Entries(list(steps.values()), torn)


def _take(row: dict[str, Any], number: int, catalogues: dict[str, Any], steps: dict[str, Entry]) -> None:
    if row["journal"] != FORMAT:
        raise InputError(f"journal format {row['journal']!r} is from a later release; upgrade needle-adapters")
    match row["kind"]:
        case "catalogue":
            catalogues[row["id"]] = tuple(row["tools"])
        case "step" if row["catalogue"] not in catalogues:
            raise InputError("the line that holds this step's tools is missing; keep a journal's catalogue lines")
        case "step":
            steps[row["id"]] = _entry(row, number, catalogues[row["catalogue"]])
        case "fallback" if row["step"] in steps:
            answer = Escalation(_calls(row), row["text"], row["input_tokens"], row["output_tokens"], row["seconds"])
            steps[row["step"]] = replace(steps[row["step"]], fallback=answer)
        case "person" if row["step"] in steps and row["cause"] in ("approved", "rejected"):
            steps[row["step"]] = replace(steps[row["step"]], settled=_calls(row))


def _entry(row: dict[str, Any], number: int, tools: tuple[dict[str, Any], ...]) -> Entry:
    local, decision = row["local"] or {}, row["decision"] or {}
    return Entry(
        line=number,
        time=datetime.fromisoformat(row["time"]),
        conversation=Conversation(row["query"], as_history(row["history"]), row["system"]),
        tools=tools,
        proposed=_calls(local) if local else None,
        findings=tuple(finding["kind"] for finding in local.get("findings", ())),
        digest=local.get("digest", ""),
        action=decision.get("action", "escalate"),
        cause=row["skipped"] or decision.get("cause", "no_tools"),
        confidence=decision.get("confidence"),
        seconds=row["seconds"],
    )


def _calls(row: dict[str, Any]) -> tuple[Call, ...]:
    return tuple(Call(call["name"], call["arguments"]) for call in row["calls"])
