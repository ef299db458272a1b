"""Three gates, form, selection and authorisation, between a proposal and its execution."""

import asyncio
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from needle_core.gates import hooks
from needle_core.gates.confidence import load_calibration
from needle_core.gates.form import check_form
from needle_core.gates.hooks import Approval, Confirm, Policy
from needle_core.gates.rulings import Ruling, ruling_on
from needle_core.gates.selection import MALFORMED, REFUSED, select
from needle_core.tools.definitions import as_tools
from needle_core.types.calibration import Calibration
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError
from needle_core.types.results import Action, Decision, Finding, Proposal
from needle_core.types.tool import Tool

STRICTEST_FIRST: tuple[Action, ...] = ("refuse", "escalate", "confirm", "execute")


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
        self.calibration = load_calibration(calibration) if isinstance(calibration, str | Path) else calibration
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
        effects = {tool.name: tool.effect for tool in proposal.tools}
        only_reads = all(effects.get(call.name) == "reads" for call in proposal.calls)
        selection = select(proposal, confidence, self._thresholds(calibration), only_reads)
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

    def settle(self, decision: Decision, reply: Approval, tools: Iterable[Any]) -> Decision:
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

    def _thresholds(self, calibration: Calibration) -> Calibration:
        if self.execute_from is not None:
            floor = min(calibration.floor, self.execute_from)
            calibration = replace(calibration, execute_from=self.execute_from, read_from=None, floor=floor)
        return calibration if self.floor is None else replace(calibration, floor=self.floor)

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
        return ruling_on(otherwise, malformed)
    return Ruling("execute", "confident", "The answer is well formed.")


def _names(names: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(names))
