"""The local model's part in a step: its proposal, and a second where the conversation suggests one."""

from collections.abc import Callable
from dataclasses import replace
from itertools import dropwhile

from needle_core.agent.choosing import by_topic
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
        return _go_on(task, pipeline, attempt, first)
    if proposal.findings or decision.cause == "denied":
        return _start_afresh(task.conversation, tool_choice, attempt, first)
    return first


def _go_on(task: Task, pipeline: Pipeline, attempt: Attempt, first: Judged) -> Judged:
    """A small model may stop at a look-up. If part of the request is unserved, make it try the likeliest tool."""
    proposal, decision = first
    unserved = " ".join(finding.message for finding in proposal.findings if finding.kind == "unserved")
    if not unserved or decision.cause not in ("unserved", "repeated"):
        return first
    called = {call.name for call in task.made}
    if uncalled := tuple(tool for tool in task.actions if tool.name not in called and task.allows(tool.name)):
        likeliest = uncalled[by_topic(pipeline, task.request.text, uncalled)[0].position]
        _, forced = second = attempt(task.conversation, likeliest.name)
        if forced.calls or forced.cause == "denied":
            return second
    return proposal, replace(decision, action="escalate", cause="unserved", reason=unserved)


def _start_afresh(conversation: Conversation, tool_choice: str, attempt: Attempt, first: Judged) -> Judged:
    """The request may be a new one, and no answer to the turns before it that led to no call. Try it without those."""
    history = tuple(dropwhile(lambda turn: not turn.calls, reversed(conversation.history)))[::-1]
    if history == conversation.history:
        return first
    _, alone = second = attempt(replace(conversation, history=history), tool_choice)
    was_carried_over = any(finding.kind == "carried_over" for finding in first[0].findings)
    return second if alone.calls or alone.cause == "denied" or was_carried_over else first
