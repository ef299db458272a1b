"""What a step tells the journal. A reply notes where its entry is, so that a later process can add to it."""

from collections.abc import Mapping
from typing import Any

from needle_core.agent.journal import Journal, Skipped
from needle_core.agent.reply import Remote, Reply
from needle_core.agent.task import Task
from needle_core.types.results import Decision


def enter_step(
    journal: Journal | None, task: Task, reply: Reply, seconds: float = 0.0, skipped: Skipped | None = None
) -> Reply:
    if journal is None:
        return reply
    step = journal.step(
        task.conversation, task.actions, reply.proposal, reply.decision, seconds=seconds, skipped=skipped
    )
    return reply.noting(journal={"path": str(journal.path), "step": step})


def enter_fallback(journal: Journal | None, task: Task, reply: Reply, remote: Remote, seconds: float) -> None:
    if journal and (entry := reply.notes.get("journal")):
        calls = [call for call in remote.calls if call.name not in task.outputs | task.transfers]
        tokens = {"input_tokens": remote.input_tokens, "output_tokens": remote.output_tokens}
        journal.fallback(entry["step"], calls, remote.text, model=remote.model, seconds=seconds, **tokens)


def enter_verdict(record: Mapping[str, Any], settled: Decision) -> None:
    """Add what a person made of a message's calls to the journal that holds its step, if any does."""
    if entry := record.get("journal"):
        Journal(entry["path"]).person(entry["step"], settled)
