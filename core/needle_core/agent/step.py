"""One step of an agent: propose, decide, then call, ask, escalate or finish."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from needle_core.agent.local import Local
from needle_core.agent.messages import read_conversation, since_request
from needle_core.agent.progress import MAX_STEPS, current_turns, repeats, results_text
from needle_core.agent.reply import Remote, Reply, edit_notes, pending_notes, withheld_text
from needle_core.agent.task import HANDOFF, Task
from needle_core.agent.waits import Steps, Wait
from needle_core.agent.wording import wording_messages
from needle_core.conversation import Call
from needle_core.decoding.tools import Tool
from needle_core.errors import InputError
from needle_core.gates.form import check_form
from needle_core.gates.review import doubts, fallback_proposal
from needle_core.gates.router import Router
from needle_core.results import Decision, Proposal

NO_TOOLS = "Nothing ran. This model only calls tools, and none is on offer."
NO_MEDIA = "This model reads text only, and the request holds an image, a recording or a file. Give it a fallback."
# Doubts that suggest the request is for another agent's tools.
ELSEWHERE = frozenset({"no_tool", "unsure", "invented"})


@dataclass
class Step:
    """All that differs between frameworks is how `fallback` and `answer_with` are called."""

    task: Task
    local: Local
    router: Router
    fallback: Wait | None = None
    answer_with: Callable[[list[tuple[str, str]]], Wait] | None = None
    escalate_unmatched: bool = False

    def __post_init__(self) -> None:
        task = self.task
        self.request, *later = since_request(task.messages)
        self.rounds = [message for message in later if message.calls]
        self.latest_results = list(takewhile(lambda message: message.role == "tool", reversed(later)))
        self.conversation = read_conversation(task.messages, unseen=task.outputs | task.transfers)
        self.turns = current_turns(self.conversation)
        self.results = results_text(self.turns)
        offered = [tool for tool in task.tools if task.tool_choice in ("auto", "any", tool.name)]
        special = task.outputs | task.transfers
        # A named choice still shows the model the other tools, so that the gates can tell what the request meant.
        callable_ = any(tool.name not in special for tool in offered)
        self.tools = tuple(tool for tool in task.tools if callable_ and tool.name not in special)
        self.schemas = tuple(tool for tool in offered if tool.name in task.outputs)

    def take(self) -> Steps[Reply]:
        last = self.rounds[-1].record if self.rounds else {}
        if len(self.rounds) >= MAX_STEPS:
            return self._reply(f"{self.results}\nStopped after {MAX_STEPS} rounds of calls.".strip())
        if self.fallback and (self.request.has_media or last.get("answered_by") == "fallback"):
            return (yield from self._escalate(self.fallback))  # It sees through what it began.
        if self.request.has_media:
            raise InputError(NO_MEDIA)
        if any(result.failed for result in self.latest_results):
            return (yield from self._after_failure())
        if last.get("edited"):
            return (yield from self._finish(self._reply(self.results)))
        if not self.tools:
            return (yield from self._hand_off_or(self._unmatched(self._reply(self.results or NO_TOOLS))))

        # With a schema bound, agents force a call on every step; the schema is filled when the tools are done.
        options = {"tool_choice": "auto" if self.schemas else self.task.tool_choice, "parallel": self.task.parallel}
        proposal = self.local.propose(self.conversation, self.tools, **options, **self.task.sampling)
        fresh = [call for call in proposal.calls if not repeats([call], self.conversation)]
        if fresh != proposal.calls:
            findings = [finding for finding in proposal.findings if fresh and finding.kind != "repeated"]
            proposal = replace(proposal, calls=fresh, findings=findings)
        decision = self.router.judge(replace(proposal, tools=self.task.tools))
        routed = self._route(proposal, decision)
        return (yield from self._hand_off_or(routed) if decision.cause in ELSEWHERE else routed)

    def _route(self, proposal: Proposal, decision: Decision) -> Steps[Reply]:
        if self.turns and decision.cause in ("finished", "repeated"):
            return (yield from self._finish(self._reply(self.results, proposal, decision)))
        if decision.cause == "no_tool":
            return (yield from self._unmatched(self._reply(withheld_text(decision), proposal, decision)))
        if decision.action == "escalate" and self.fallback:
            reply = yield from self._escalate(self.fallback)
            return replace(reply, notes={**reply.notes, "escalated": decision.reason})
        return (yield from self._release(self._reply("", proposal, decision), decision))

    def _release(self, reply: Reply, shown: Decision) -> Steps[Reply]:
        """Ask the hook if need be. Only calls that may run leave as calls."""
        decision, tools = shown, self.task.tools
        if shown.action == "confirm" and self.router.confirm:
            decision = yield Wait(partial(self.router.ask, shown, tools), partial(self.router.aask, shown, tools))
        if decision.action == "execute":
            return replace(reply, calls=decision.calls, decision=decision, notes=edit_notes(shown, decision))
        notes = pending_notes(decision, tools, self.router) if decision.action == "confirm" else {}
        return replace(reply, text=withheld_text(decision, self.results), decision=decision, notes=notes)

    def _escalate(self, fallback: Wait) -> Steps[Reply]:
        remote: Remote = yield fallback
        reply = Reply(remote.text).by(remote, "fallback")
        calls = [call for call in remote.calls if call.name not in self.task.outputs]
        if calls:
            decision = self.router.judge(fallback_proposal(calls, self.task.tools, self.conversation, remote.model))
            return (yield from self._release(reply, decision))
        if findings := check_form(remote.calls, self.schemas):  # Filling a schema runs nothing, so form is all.
            return replace(reply, text=_unfilled_text(self.results, [finding.message for finding in findings]))
        return replace(reply, calls=remote.calls, text=remote.text or ("" if remote.calls else self.results))

    def _hand_off_or(self, otherwise: Steps[Reply]) -> Steps[Reply]:
        """Pass a new request to the agent whose description fits it. Each agent is tried once, so this ends."""
        made = [call for message in self.rounds for call in message.calls.values() if call.name == HANDOFF]
        tried = [call.arguments.get("to_agent") for call in made]
        agents = [(name, about) for name, about in self.task.agents.items() if name not in tried]
        if agents and not self.turns and self.task.tool_choice in ("auto", "any", HANDOFF):
            index, proposal = self.local.choose(self.request.text, agents, forced=self.task.tool_choice != "auto")
            if index is not None:
                call = Call(HANDOFF, {"to_agent": agents[index][0], "reason": self.request.text})
                decision = self.router.judge(
                    fallback_proposal([call], self.task.tools, self.conversation, proposal.model)
                )
                return (yield from self._release(self._reply("", proposal), decision))
        return (yield from otherwise)

    def _unmatched(self, reply: Reply) -> Steps[Reply]:
        if self.fallback and self.escalate_unmatched and not self.schemas and not self.turns:
            return (yield from self._escalate(self.fallback))
        return (yield from self._finish(reply))

    def _after_failure(self) -> Steps[Reply]:
        """A small model cannot repair a call, and one that a person rejected must not come back."""
        if self.rounds and any(call.name in self.task.outputs for call in self.rounds[-1].calls.values()):
            if self.fallback:
                return (yield from self._escalate(self.fallback))
            return self._reply(_unfilled_text(self.results, [result.text for result in self.latest_results]))
        return (yield from self._worded(self._reply(self.results)))

    def _finish(self, reply: Reply) -> Steps[Reply]:
        return (yield from self._fill_schema() if self.schemas else self._worded(reply))

    def _worded(self, reply: Reply) -> Steps[Reply]:
        if self.answer_with is None:
            return reply
        remote: Remote = yield self.answer_with(wording_messages(self.task.messages, self.turns, bool(self.tools)))
        return replace(reply, text=remote.text or reply.text).by(remote, "answer_with")

    def _fill_schema(self) -> Steps[Reply]:
        """Extract the final answer from the results, or from what the user wrote."""
        readings = [self._read(schema) for schema in self.schemas]
        best = max(readings, key=lambda reading: (bool(reading.calls), not doubts(reading), reading.confidence or 0))
        if best.calls and not doubts(best):
            return replace(self._reply("", best), calls=best.calls)
        reasons = [finding.message for finding in doubts(best)] or ["The text holds none of its values."]
        if self.fallback:
            reply = yield from self._escalate(self.fallback)
            return replace(reply, notes={**reply.notes, "escalated": " ".join(reasons)})
        return self._reply(_unfilled_text(self.results, reasons), best)

    def _read(self, schema: Tool) -> Proposal:
        earlier = self.task.messages[: len(self.task.messages) - len(since_request(self.task.messages))]
        # A document and the instruction to read it often come as two messages.
        written = [message.text for message in takewhile(lambda message: message.role == "user", reversed(earlier))]
        text = "\n".join([*reversed(written), self.request.text, self.results]).strip()
        return self.local.read(text, self.conversation.system, schema, **self.task.sampling)

    def _reply(self, text: str, proposal: Proposal | None = None, decision: Decision | None = None) -> Reply:
        if proposal is None:
            return Reply(text, model=self.local.name)
        counts = {"input_tokens": proposal.input_tokens, "output_tokens": proposal.output_tokens}
        return Reply(text, (), proposal.model, "local", **counts, proposal=proposal, decision=decision)


def _unfilled_text(results: str, reasons: Sequence[str]) -> str:
    return f"{results}\nThe schema could not be filled. {' '.join(dict.fromkeys(reasons))}".strip()
