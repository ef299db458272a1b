"""The local model's part in a step: its proposal, and a second where the conversation suggests one."""

from collections.abc import Callable
from dataclasses import replace
from itertools import dropwhile

from needle_core.agent.task import Task
from needle_core.gates.router import Router
from needle_core.pipeline.pipeline import Pipeline
from needle_core.types.conversation import Conversation
from needle_core.types.results import Decision, Proposal

Judged = tuple[Proposal, Decision]
Attempt = Callable[[Conversation, str], Judged]


def propose_and_judge(task: Task, pipeline: Pipeline, router: Router) -> Judged:
    def attempt(conversation: Conversation, tool_choice: str) -> Judged:
        options = {"tool_choice": tool_choice, "parallel": task.parallel, **task.sampling}
        proposal = pipeline.propose(conversation, task.actions, **options)
        return proposal, router.judge(replace(proposal, tools=task.tools), task.origins)

    # With a schema bound, agents force a call on every step; here the schema waits until the tools are done.
    tool_choice = "auto" if task.schemas else task.tool_choice
    proposal, decision = first = attempt(task.conversation, tool_choice)
    if decision.calls:
        return first
    if task.turns:
        return proposal, _with_what_is_unserved(decision)
    if proposal.findings or decision.cause == "denied":
        return _start_afresh(task.conversation, tool_choice, attempt, first)
    return first


def _with_what_is_unserved(decision: Decision) -> Decision:
    """A model that only repeats itself has finished, unless part of the request is still unserved."""
    unserved = " ".join(finding.message for finding in decision.findings if finding.kind == "unserved")
    if unserved and decision.cause == "repeated":
        return replace(decision, action="escalate", cause="unserved", reason=unserved)
    return decision


def _start_afresh(conversation: Conversation, tool_choice: str, attempt: Attempt, first: Judged) -> Judged:
    """The request may be a new one, and no answer to the turns before it that led to no call. Try it without those."""
    history = tuple(dropwhile(lambda turn: not turn.calls, reversed(conversation.history)))[::-1]
    if history == conversation.history:
        return first
    _, alone = second = attempt(replace(conversation, history=history), tool_choice)
    was_carried_over = any(finding.kind == "carried_over" for finding in first[0].findings)
    return second if alone.calls or alone.cause == "denied" or was_carried_over else first
