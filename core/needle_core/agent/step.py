"""One step of an agent: propose, decide, then call, ask, escalate or finish."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from needle_core.agent import entries, pending, speech
from needle_core.agent.attempts import propose_and_judge
from needle_core.agent.choosing import choose_agent
from needle_core.agent.escalation import goes_to_fallback
from needle_core.agent.filling import fill_schema, unfilled_text
from needle_core.agent.journal import Journal, Skipped
from needle_core.agent.messages import Message
from needle_core.agent.progress import MAX_STEPS, ending, finished, is_error, unmade
from needle_core.agent.reply import LOCAL_ATTEMPT, Remote, Reply
from needle_core.agent.task import HANDOFF, Task
from needle_core.agent.waits import Steps, Wait
from needle_core.agent.wording import wording_messages
from needle_core.gates.form import check_form
from needle_core.gates.review import fallback_proposal
from needle_core.gates.router import Router
from needle_core.pipeline.pipeline import Pipeline
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError, TooLongError
from needle_core.types.results import Decision
from needle_core.types.tool import Tool

NO_TOOLS = "This model only calls tools, and none is on offer."
NO_MEDIA = "This model reads text only, and the request holds an image, a recording or a file."
# The causes which suggest that the request is for another agent's tools.
ELSEWHERE = frozenset({"no_tool", "unsure", "invented"})


@dataclass(frozen=True)
class Step:
    """All that differs between frameworks is how `fallback` and `answer_with` are called."""

    task: Task
    pipeline: Pipeline
    router: Router
    journal: Journal | None = None
    fallback: Callable[[Sequence[Message]], Wait] | None = None
    answer_with: Callable[[list[tuple[str, str]]], Wait] | None = None
    escalate_unmatched: bool = False
    has_reviewer: bool = False  # Whether the framework will pause for pending calls.

    def take(self) -> Steps[Reply]:
        task = self.task
        self.router.classify(task.tools, task.origins)  # A misspelt guard raises before anything leaves the machine.
        if stopped := (yield from self._stop()):
            return stopped
        if self.fallback and (record := task.last_round.record).get("answered_by") == "fallback":
            attempt = {key: record[key] for key in LOCAL_ATTEMPT if key in record}
            return (yield from self._escalate(self._skip("begun").noting(**attempt), record.get("escalated", "")))
        if task.request.has_media:
            return (yield from self._escalate_or_raise(InputError(NO_MEDIA), "media"))
        try:
            return (yield from self._take_answer()) or (yield from self._take_request())
        except TooLongError as error:
            return (yield from self._escalate_or_raise(error, "too_long"))

    def _stop(self) -> Steps[Reply | None]:
        """End a request that may go no further, whichever model has been serving it."""
        task, last = self.task, self.task.last_round
        if len(task.rounds) >= MAX_STEPS:
            reason = f"Stopped after {MAX_STEPS} rounds of calls."
            return self._reply(f"{task.results}\n{reason}".strip(), ending("escalate", "unserved", reason))
        if any(call.name in task.outputs for call in last.calls.values()):  # An accepted one would have ended the run.
            return (yield from self._unfilled(self._reply(), [result.text for result in task.latest_results]))
        if task.turns and task.latest_results and any(map(is_error, task.turns[-1].results)):
            failed = ending("refuse", "failed", "A call failed or was rejected, so no more were made.")
            return (yield from self._worded(self._reply(task.results, failed)))
        return (yield from self._finish(self._reply(task.results, finished()))) if last.record.get("edited") else None

    def _take_answer(self) -> Steps[Reply | None]:
        """Take a plain yes or no. It settles the calls that were offered, and revives nothing else."""
        previous, agrees = self.task.previous, speech.plain_answer(self.task.request.text)
        if previous is None or agrees is None or not self.task.actions:
            return None
        if calls := pending.offered_calls(previous.ending.record):
            decision = self._judge(calls)
            if agrees and (decision.form.outcome, decision.authorisation.outcome) != ("pass", "pass"):
                return (yield from self._release(self._reply(), decision))  # The tools or the guards have changed.
            decision = self.router.settle(replace(decision, action="confirm", calls=calls), agrees, self.task.tools)
            entries.enter_verdict(previous.ending.record, decision)
            return replace(self._reply("" if agrees else speech.LEFT_ALONE, decision), calls=decision.calls)
        if self.fallback and previous.ends_in_the_fallbacks_words:
            return (yield from self._escalate(self._skip("begun"), "The request answers the fallback."))
        if previous.was_left_undone:
            decision = ending("refuse", "no_tool", "No call is waiting for a yes or a no.")
            return (yield from self._unmatched(self._reply(speech.NOTHING_OFFERED, decision)))
        return None

    def _take_request(self) -> Steps[Reply]:
        task = self.task
        if not task.actions:
            return (yield from self._hand_off()) or (yield from self._take_without_tools())
        started = time.perf_counter()
        proposal, decision = propose_and_judge(task, self.pipeline, self.router)
        reply = entries.enter_step(self.journal, task, Reply.of(proposal, decision), time.perf_counter() - started)
        if task.turns and decision.cause in ("finished", "repeated"):
            return (yield from self._finish(reply.saying(task.results, finished())))
        rivals = () if decision.cause == "no_tool" else task.actions
        if decision.cause in ELSEWHERE and (handed := (yield from self._hand_off(rivals))):
            return handed
        is_only_to_fill = decision.cause == "no_tool" and task.schemas
        can_ask, thresholds = self.has_reviewer or self.router.confirm is not None, self.router.thresholds(proposal)
        leaves = goes_to_fallback(decision, thresholds, can_ask=can_ask, unmatched=self.escalate_unmatched)
        if self.fallback and leaves and not is_only_to_fill:
            return (yield from self._escalate(reply, decision.reason))
        if decision.cause == "no_tool":
            return (yield from self._finish(reply.saying(speech.withheld_text(decision))))
        return (yield from self._release(reply, decision))

    def _take_without_tools(self) -> Steps[Reply]:
        task = self.task
        if task.turns or task.schemas:
            return (yield from self._finish(self._reply(task.results, finished())))
        decision = ending("refuse", "no_tool", "No agent fits the request." if task.agents else NO_TOOLS)
        text = speech.withheld_text(decision) if task.agents else NO_TOOLS
        reply = entries.enter_step(self.journal, task, self._reply(text, decision), skipped="no_tools")
        return (yield from self._unmatched(reply))

    def _release(self, reply: Reply, shown: Decision) -> Steps[Reply]:
        """Ask the hook if need be. Only calls that may run leave as calls."""
        task, router, decision = self.task, self.router, shown
        if shown.action == "confirm" and router.confirm:
            decision = yield Wait(partial(router.ask, shown, task.tools), partial(router.aask, shown, task.tools))
            decision = pending.without_repeats(decision, task.made, task.tools)
            entries.enter_verdict(reply.notes, decision)
        if decision.action == "execute":
            return replace(reply, calls=decision.calls, decision=decision).noting(**pending.edit_notes(shown, decision))
        if decision.action == "confirm":
            reply = reply.noting(pending=pending.pending_entry(decision, task, router))
            if decision.authorisation.outcome == "pass" and not self.has_reviewer:  # A doubt is the user's to settle.
                reply = reply.noting(offer=pending.offer_entry(decision.calls))
                return reply.saying(speech.offer_text(decision.calls, task.results), decision)
        return reply.saying(speech.withheld_text(decision, task.tools, task.results), decision)

    def _judge(self, calls: list[Call], model: str = "") -> Decision:
        """Pass calls that the local model did not just write through the form and authorisation gates."""
        task = self.task
        return self.router.judge(fallback_proposal(calls, task.tools, task.conversation, model), task.origins)

    def _escalate(self, reply: Reply, reason: str) -> Steps[Reply]:
        assert self.fallback
        task, started = self.task, time.perf_counter()
        remote: Remote = yield self.fallback(task.shareable)
        calls = [call for call in remote.calls if call.name not in task.outputs]
        entries.enter_fallback(self.journal, task, reply, remote, time.perf_counter() - started)
        given_up = reply.decision and replace(reply.decision, action="escalate", calls=[])
        reply = replace(reply, text=remote.text, decision=given_up).by(remote, "fallback").noting(escalated=reason)
        if new := unmade(calls, task.made, task.tools):
            return (yield from self._release(reply, self._judge(new, remote.model)))
        if calls:
            return reply.saying(task.results, finished())
        if findings := check_form(remote.calls, task.schemas):  # Filling a schema runs nothing: form is all.
            return reply.saying(unfilled_text((finding.message for finding in findings), task.results))
        if remote.calls:
            return replace(reply, calls=remote.calls)
        return reply.saying(remote.text or task.results or speech.NOT_UNDERSTOOD)

    def _escalate_or_raise(self, error: InputError, why: Skipped) -> Steps[Reply]:
        if not self.fallback:
            raise error
        return (yield from self._escalate(self._skip(why), str(error)))

    def _unmatched(self, reply: Reply) -> Steps[Reply]:
        if self.fallback and self.escalate_unmatched:
            return (yield from self._escalate(reply, "No tool fits the request."))
        return (yield from self._worded(reply))

    def _hand_off(self, rivals: tuple[Tool, ...] = ()) -> Steps[Reply | None]:
        request, agents = self.task.request.text, self.task.untried_agents
        name = choose_agent(self.pipeline, request, agents, self.task.tool_choice != "auto", rivals) if agents else None
        if name is None:
            return None
        call = Call(HANDOFF, {"to_agent": name, "reason": request})
        return (yield from self._release(self._reply(), self._judge([call])))

    def _finish(self, reply: Reply) -> Steps[Reply]:
        if not self.task.schemas:
            return (yield from self._worded(reply))
        filled, error = fill_schema(self.task, self.pipeline, self.router)
        return (yield from self._unfilled(filled, [str(error)])) if error else filled

    def _unfilled(self, reply: Reply, reasons: list[str]) -> Steps[Reply]:
        if self.fallback:
            return (yield from self._escalate(reply, " ".join(reasons)))
        return reply.saying(unfilled_text(reasons, self.task.results))

    def _worded(self, reply: Reply) -> Steps[Reply]:
        if self.answer_with is None:
            return reply
        remote: Remote = yield self.answer_with(wording_messages(self.task))
        return reply.saying(remote.text or reply.text).by(remote, "answer_with")

    def _reply(self, text: str = "", decision: Decision | None = None) -> Reply:
        return Reply(text, model=self.pipeline.model.name, decision=decision)

    def _skip(self, why: Skipped) -> Reply:
        """Start the reply of a step that goes straight to the fallback."""
        return entries.enter_step(self.journal, self.task, Reply(), skipped=why)
