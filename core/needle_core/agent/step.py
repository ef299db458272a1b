"""One step of an agent: propose, decide, then call, ask, escalate or finish."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from needle_core.agent.local import Local
from needle_core.agent.messages import Message
from needle_core.agent.progress import MAX_STEPS
from needle_core.agent.reply import Remote, Reply, edit_notes, pending_notes, withheld_text
from needle_core.agent.task import HANDOFF, Task
from needle_core.agent.waits import Steps, Wait
from needle_core.agent.wording import wording_messages
from needle_core.gates.form import check_form
from needle_core.gates.review import fallback_proposal
from needle_core.gates.router import Router
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError
from needle_core.types.results import Decision, Proposal
from needle_core.types.tool import Tool

NO_TOOLS = "Nothing ran. This model only calls tools, and none is on offer."
NO_AGENT = "Nothing ran. No agent fits the request."
NO_MEDIA = "This model reads text only, and the request holds an image, a recording or a file."
# The causes which suggest that the request is for another agent's tools.
ELSEWHERE = frozenset({"no_tool", "unsure", "invented"})


@dataclass(frozen=True)
class Step:
    """All that differs between frameworks is how `fallback` and `answer_with` are called."""

    task: Task
    local: Local
    router: Router
    fallback: Wait | None = None
    answer_with: Callable[[list[tuple[str, str]]], Wait] | None = None
    escalate_unmatched: bool = False

    def take(self) -> Steps[Reply]:
        task = self.task
        if len(task.rounds) >= MAX_STEPS:
            return self._reply(f"{task.results}\nStopped after {MAX_STEPS} rounds of calls.".strip())
        if self.fallback and task.rounds and task.rounds[-1].record.get("answered_by") == "fallback":
            return (yield from self._escalate(self.fallback, "The fallback finishes the requests that it begins."))
        if task.request.has_media:
            if not self.fallback:
                raise InputError(NO_MEDIA)
            return (yield from self._escalate(self.fallback, NO_MEDIA))
        try:
            return (yield from self._take_locally())
        except InputError as error:
            if not self.fallback:
                raise
            return (yield from self._escalate(self.fallback, str(error)))

    def _take_locally(self) -> Steps[Reply]:
        task = self.task
        last = task.rounds[-1] if task.rounds else Message("assistant")
        if any(call.name in task.outputs for call in last.calls.values()):  # An accepted one would have ended the run.
            return (yield from self._unfilled([result.text for result in task.latest_results]))
        # A small model cannot repair a failed call, and one that a person rejected or edited must not come back.
        if task.turns and any(result.failed for result in task.latest_results):
            return (yield from self._worded(self._reply(task.results)))
        if last.record.get("edited"):
            return (yield from self._finish(self._reply(task.results)))
        if not task.actions:
            idle = self._reply(task.results or (NO_AGENT if task.agents else NO_TOOLS))
            return (yield from self._hand_off()) or (yield from self._unmatched(idle))

        # With a schema bound, agents force a call on every step; here the schema waits until the tools are done.
        options = {"tool_choice": "auto" if task.schemas else task.tool_choice, "parallel": task.parallel}
        proposal = self.local.propose(task.conversation, task.actions, **options, **task.sampling)
        decision = self.router.judge(replace(proposal, tools=task.tools))
        if task.turns and decision.cause in ("finished", "repeated"):
            return (yield from self._finish(self._reply(task.results, proposal, decision)))
        rivals = () if decision.cause == "no_tool" else task.actions
        if decision.cause in ELSEWHERE and (handed := (yield from self._hand_off(rivals))):
            return handed
        if decision.cause == "no_tool":
            return (yield from self._unmatched(self._reply(withheld_text(decision), proposal, decision)))
        if decision.action == "escalate" and self.fallback:
            return (yield from self._escalate(self.fallback, decision.reason))
        return (yield from self._release(self._reply("", proposal), decision))

    def _release(self, reply: Reply, shown: Decision) -> Steps[Reply]:
        """Ask the hook if need be. Only calls that may run leave as calls."""
        decision, tools = shown, self.task.tools
        if shown.action == "confirm" and self.router.confirm:
            decision = yield Wait(partial(self.router.ask, shown, tools), partial(self.router.aask, shown, tools))
        if decision.action == "execute":
            return replace(reply, calls=decision.calls, decision=decision, notes=edit_notes(shown, decision))
        notes = pending_notes(decision, tools, self.router) if decision.action == "confirm" else {}
        return replace(reply, text=withheld_text(decision, self.task.results), decision=decision, notes=notes)

    def _authorise(self, reply: Reply, calls: list[Call]) -> Steps[Reply]:
        """Pass calls that the local model did not write through the form and authorisation gates."""
        proposal = fallback_proposal(calls, self.task.tools, self.task.conversation, reply.model)
        return (yield from self._release(reply, self.router.judge(proposal)))

    def _escalate(self, fallback: Wait, reason: str) -> Steps[Reply]:
        remote: Remote = yield fallback
        reply = Reply(remote.text).by(remote, "fallback")
        if calls := [call for call in remote.calls if call.name not in self.task.outputs]:
            reply = yield from self._authorise(reply, calls)
        elif findings := check_form(remote.calls, self.task.schemas):  # Filling a schema runs nothing: form is all.
            reply = replace(reply, text=self._unfilled_text(finding.message for finding in findings))
        elif remote.calls:
            reply = replace(reply, calls=remote.calls)
        elif not remote.text:
            reply = replace(reply, text=self.task.results or "Nothing ran. The fallback gave an empty answer.")
        return replace(reply, notes={**reply.notes, "escalated": reason})

    def _hand_off(self, rivals: tuple[Tool, ...] = ()) -> Steps[Reply | None]:
        request, agents = self.task.request.text, self.task.untried_agents
        if not agents:
            return None
        index, proposal = self.local.choose(request, agents, self.task.tool_choice != "auto", rivals)
        if index is None:
            return None
        call = Call(HANDOFF, {"to_agent": agents[index][0], "reason": request})
        return (yield from self._authorise(self._reply("", proposal), [call]))

    def _unmatched(self, reply: Reply) -> Steps[Reply]:
        if self.fallback and self.escalate_unmatched and not self.task.schemas and not self.task.turns:
            return (yield from self._escalate(self.fallback, "No tool fits the request."))
        return (yield from self._finish(reply))

    def _finish(self, reply: Reply) -> Steps[Reply]:
        return (yield from self._fill_schema() if self.task.schemas else self._worded(reply))

    def _worded(self, reply: Reply) -> Steps[Reply]:
        if self.answer_with is None:
            return reply
        remote: Remote = yield self.answer_with(wording_messages(self.task))
        return replace(reply, text=remote.text or reply.text).by(remote, "answer_with")

    def _fill_schema(self) -> Steps[Reply]:
        task = self.task
        readings = [self.local.read(task.document, task.conversation.system, s, **task.sampling) for s in task.schemas]
        best = max(readings, key=lambda reading: (bool(reading.calls), not reading.findings, reading.confidence or 0))
        if best.calls and not best.findings:
            return replace(self._reply("", best), calls=best.calls)
        reasons = [finding.message for finding in best.findings] or ["The text holds none of its values."]
        return (yield from self._unfilled(reasons, best))

    def _unfilled(self, reasons: list[str], proposal: Proposal | None = None) -> Steps[Reply]:
        if self.fallback:
            return (yield from self._escalate(self.fallback, " ".join(reasons)))
        return self._reply(self._unfilled_text(reasons), proposal)

    def _unfilled_text(self, reasons: Iterable[str]) -> str:
        return f"{self.task.results}\nThe schema could not be filled. {' '.join(dict.fromkeys(reasons))}".strip()

    def _reply(self, text: str, proposal: Proposal | None = None, decision: Decision | None = None) -> Reply:
        if proposal is None:
            return Reply(text, model=self.local.name)
        return Reply(
            text, (), proposal.model, "local", proposal.input_tokens, proposal.output_tokens, proposal, decision
        )
