"""Three gates, form, selection and authorisation, between a proposal and its execution."""

import asyncio
import math
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from needle_core.conversation import Call
from needle_core.decoding.tools import Tool, as_tools
from needle_core.errors import InputError
from needle_core.gates import hooks
from needle_core.gates.confidence import Calibration
from needle_core.gates.form import check_form
from needle_core.gates.hooks import Confirm, Policy, Reply
from needle_core.results import Action, Cause, Decision, Finding, Kind, Proposal, Verdict

# Every other finding escalates, since a better model or the user's next turn could resolve it.
REFUSED: frozenset[Kind] = frozenset({"negated", "retracted", "quoted", "repeated"})
CONFIRMED: frozenset[Kind] = frozenset({"ambiguous", "untrusted"})
MALFORMED: frozenset[Kind] = frozenset({"invalid", "truncated"})
STRICTEST_FIRST: tuple[Action, ...] = ("refuse", "escalate", "confirm", "execute")
OUTCOMES: dict[Action, Literal["pass", "ask", "fail"]] = {
    "execute": "pass",
    "confirm": "ask",
    "escalate": "fail",
    "refuse": "fail",
}


class Ruling(NamedTuple):
    """What one gate would do."""

    action: Action
    cause: Cause
    reason: str
    skipped: bool = False

    @property
    def verdict(self) -> Verdict:
        return Verdict("skipped" if self.skipped else OUTCOMES[self.action], self.reason)


class Router:
    """Decides whether a proposal's calls execute, need confirming, go to a better model or are refused.

    Args:
        execute_from: The confidence from which calls run unasked. The default is the model's calibrated one.
        floor: The confidence below which a proposal escalates.
        always_confirm: Tools, or their names, that never run without approval.
        policy: Given each call, returns "allow", "deny" or "ask".
        confirm: Given a pending decision, returns True, False or edited calls. It may be async.
        calibration: A file saved by `needle-adapters eval`.
    """

    def __init__(
        self,
        *,
        execute_from: float | None = None,
        floor: float | None = None,
        always_confirm: Iterable[Any] = (),
        policy: Policy | None = None,
        confirm: Confirm | None = None,
        calibration: Calibration | str | Path | None = None,
    ) -> None:
        for name, threshold in (("execute_from", execute_from), ("floor", floor)):
            if threshold is not None and not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
                raise InputError(f"{name} must be between 0 and 1, not {threshold!r}.")
        if floor is not None and execute_from is not None and floor > execute_from:
            raise InputError(f"floor ({floor}) must not exceed execute_from ({execute_from}).")
        for name, hook in (("policy", policy), ("confirm", confirm)):
            if hook is not None and not callable(hook):
                raise InputError(f"{name} must be a function, not {hook!r}.")
        single = isinstance(always_confirm, str | dict) or callable(always_confirm)
        guarded = [always_confirm] if single else list(always_confirm)
        self.execute_from = execute_from
        self.floor = floor
        self.always_confirm = frozenset(map(hooks.name_of, guarded))
        self.policy = policy
        self.confirm = confirm
        self.calibration = Calibration.load(calibration) if isinstance(calibration, str | Path) else calibration
        self._typed_names = frozenset(name for name in guarded if isinstance(name, str))

    def decide(self, proposal: Proposal) -> Decision:
        """Pass a proposal through the gates, and put a pending decision to the `confirm` hook if there is one."""
        return self.ask(self.judge(proposal), proposal.tools)

    async def adecide(self, proposal: Proposal) -> Decision:
        """Like `decide`. The policy and a sync hook run in a thread, since they may block."""
        decision = await asyncio.to_thread(self.judge, proposal) if self.policy else self.judge(proposal)
        return await self.aask(decision, proposal.tools)

    def ask(self, decision: Decision, tools: Iterable[Any]) -> Decision:
        """Let the `confirm` hook settle a pending decision. It sees a copy, so only its reply changes what runs."""
        if decision.action != "confirm" or self.confirm is None:
            return decision
        return self.settle(decision, hooks.call(self.confirm, deepcopy(decision)), tools)

    async def aask(self, decision: Decision, tools: Iterable[Any]) -> Decision:
        if decision.action != "confirm" or self.confirm is None:
            return decision
        reply = await hooks.acall(self.confirm, deepcopy(decision))
        return await asyncio.to_thread(self.settle, decision, reply, tools)

    def judge(self, proposal: Proposal) -> Decision:
        """The three gates alone. The `confirm` hook is not called, so the decision may be left pending."""
        self.check_names(proposal.tools)
        calibration = self.calibration or proposal.calibration or Calibration()
        confidence = proposal.confidence
        if self.calibration and not proposal.from_fallback:
            if calibration.digest != proposal.digest:
                raise InputError(
                    f"This calibration was fitted to other weights ({calibration.model}) than those that answered "
                    f"({proposal.model}). Fit it again with `needle-adapters eval`."
                )
            confidence = calibration.confidence(proposal.signals)
        form = _form(proposal.findings, otherwise="refuse" if proposal.from_fallback else "escalate")
        selection = self._select(proposal, confidence, calibration)
        authorisation = self._authorise(proposal.calls)
        if form.action != "execute" and not proposal.calls and selection.cause not in REFUSED:
            selection = Ruling("execute", "confident", "There is no well-formed call to judge.", skipped=True)
        rulings = (form, authorisation, selection) if authorisation.action != "execute" else (selection, form)
        ruling = min(rulings, key=lambda ruling: STRICTEST_FIRST.index(ruling.action))
        reason = ruling.reason
        if ruling is authorisation and ruling.action == selection.action == "confirm":
            reason = f"{reason} {selection.reason}"
        return Decision(
            action=ruling.action,
            calls=list(proposal.calls) if ruling.action in ("execute", "confirm") else [],
            reason=reason,
            cause=ruling.cause,
            form=form.verdict,
            selection=selection.verdict,
            authorisation=authorisation.verdict,
            confidence=confidence,
            findings=list(proposal.findings),
            model=proposal.model,
        )

    def settle(self, decision: Decision, reply: Reply, tools: Iterable[Any]) -> Decision:
        """Approve (True), reject (False) or edit (calls) a pending decision.

        The calls that would run pass form and the policy again: both may have changed while the decision waited.
        """
        if decision.action != "confirm":
            raise InputError(f"Only a pending decision can be settled; this one is {decision.action!r}.")
        calls = decision.calls if reply is True else hooks.edited_calls(reply)
        findings = check_form(calls, as_tools(tools))
        form = _form(findings, otherwise="refuse")
        if not calls:
            authorisation = Ruling("refuse", "rejected", "The calls were not approved, so nothing ran.")
        elif findings:
            authorisation = Ruling("execute", "approved", "There is no well-formed call to authorise.", skipped=True)
        elif (authorisation := self._authorise(calls)).action != "refuse":
            authorisation = Ruling("execute", "approved", "Approved." if reply is True else "Approved with edits.")
        ruling = form if findings else authorisation
        return replace(
            decision,
            action=ruling.action,
            calls=list(calls) if ruling.action == "execute" else [],
            reason=ruling.reason,
            cause=ruling.cause,
            form=form.verdict,
            authorisation=authorisation.verdict,
            findings=decision.findings + findings,
        )

    def check_names(self, tools: Iterable[Tool]) -> None:
        """Raise if a name in `always_confirm` looks like a misspelling of one of these tools."""
        if self._typed_names:
            hooks.check_spelling(self._typed_names, frozenset(tool.name for tool in tools), self.always_confirm)

    def _select(self, proposal: Proposal, confidence: float | None, calibration: Calibration) -> Ruling:
        if proposal.from_fallback:
            action: Action = "execute" if proposal.calls else "refuse"
            cause: Cause = "confident" if proposal.calls else "no_tool"
            return Ruling(action, cause, "The fallback model answered.", skipped=True)
        findings = [finding for finding in proposal.findings if finding.kind not in MALFORMED]
        if refused := [finding for finding in findings if finding.kind in REFUSED]:
            return _ruling("refuse", refused)
        if escalated := [finding for finding in findings if finding.kind not in CONFIRMED or not proposal.calls]:
            return _ruling("escalate", escalated)
        if not proposal.calls and proposal.conversation.request is None and proposal.conversation.history:
            return Ruling("refuse", "finished", "The request is finished.")
        execute_from = calibration.execute_from if self.execute_from is None else self.execute_from
        floor = min(calibration.floor, execute_from) if self.floor is None else self.floor
        shown = f"{math.floor(100 * round(confidence or 0, 9)) / 100:.2f}"  # Rounded down, so never up to a threshold.
        if confidence is not None and confidence < floor:
            return Ruling("escalate", "unsure", f"The model's confidence, {shown}, is below {floor:.2f}.")
        if not proposal.calls:
            return Ruling("refuse", "no_tool", "No tool fits the request.")
        if findings:
            return _ruling("confirm", findings)
        if confidence is None:
            action = "confirm" if execute_from else "execute"
            return Ruling(action, "unsure" if execute_from else "confident", "This model reports no confidence.")
        if confidence < execute_from:
            reason = f"The model's confidence, {shown}, is below the {execute_from:.2f} needed to run unasked."
            return Ruling("confirm", "unsure", reason)
        return Ruling("execute", "confident", f"The request supports every value, at confidence {shown}.")

    def _authorise(self, calls: Sequence[Call]) -> Ruling:
        if not calls:
            return Ruling("execute", "confident", "There is no call to authorise.", skipped=True)
        permissions = [(call.name, hooks.permission(self.policy, call)) for call in calls]
        if denied := _names(name for name, permission in permissions if permission == "deny"):
            return Ruling("refuse", "denied", f"The policy does not allow {denied}.")
        if asked := _names(name for name, given in permissions if given == "ask" or name in self.always_confirm):
            return Ruling("confirm", "policy", f"Confirmation is needed for {asked}.")
        return Ruling("execute", "confident", "The policy allows these calls.")


def _form(findings: Sequence[Finding], otherwise: Action) -> Ruling:
    if malformed := [finding for finding in findings if finding.kind in MALFORMED]:
        return _ruling(otherwise, malformed)
    return Ruling("execute", "confident", "The answer is well formed.")


def _ruling(action: Action, findings: Sequence[Finding]) -> Ruling:
    return Ruling(action, findings[0].kind, " ".join(dict.fromkeys(finding.message for finding in findings)))


def _names(names: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(names))
