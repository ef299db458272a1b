"""Three gates, form, selection and authorisation, between a proposal and its execution."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from needle_core.gates import hooks
from needle_core.gates.confidence import load_calibration
from needle_core.gates.form import check_form
from needle_core.gates.guards import Listed, Origins, ToolList, origins_of
from needle_core.gates.hooks import Approval, Confirm, Policy
from needle_core.gates.rulings import Ruling, ruling_on
from needle_core.gates.selection import MALFORMED, REFUSED, select
from needle_core.tools.definitions import as_tools
from needle_core.types.calibration import Calibration
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError
from needle_core.types.results import Action, Decision, Finding, Proposal
from needle_core.types.tool import Tool

ToolSource = Tool | Callable[..., object] | Mapping[str, object]
STRICTEST_FIRST: tuple[Action, ...] = ("refuse", "escalate", "confirm", "execute")


class Router:
    """Decides whether a proposal's calls execute, need confirming, go to a better model or are refused.

    Args:
        execute_from: The confidence from which calls run unasked. The default is the model's calibrated one.
        floor: The confidence below which a proposal escalates.
        extract_from: The confidence from which an extracted value is trusted.
        always_confirm: Functions, tools or names that never run without approval.
        read_only: Those that change nothing, and so may run from a lower confidence.
        allow_destructive: Those that may run unasked although they are declared destructive, or True for all.
        policy: Given each call, returns "allow", "deny" or "ask".
        confirm: Given a pending decision, returns True, False or edited calls. It may be async.
        calibration: A file saved by `needle-adapters eval`.
    """

    def __init__(
        self,
        *,
        execute_from: float | None = None,
        floor: float | None = None,
        extract_from: float | None = None,
        always_confirm: Listed | Iterable[Listed] = (),
        read_only: Listed | Iterable[Listed] = (),
        allow_destructive: bool | Listed | Iterable[Listed] = False,
        policy: Policy | None = None,
        confirm: Confirm | None = None,
        calibration: Calibration | str | Path | None = None,
    ) -> None:
        for name, threshold in (("execute_from", execute_from), ("floor", floor), ("extract_from", extract_from)):
            if threshold is not None and not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
                raise InputError(f"{name} must be between 0 and 1, not {threshold!r}.")
        if floor is not None and execute_from is not None and floor > execute_from:
            raise InputError(f"floor ({floor}) must not exceed execute_from ({execute_from}).")
        for name, hook in (("policy", policy), ("confirm", confirm)):
            if hook is not None and not callable(hook):
                raise InputError(f"{name} must be a function, not {hook!r}.")
        allowed = () if isinstance(allow_destructive, bool) else allow_destructive
        self.execute_from = execute_from
        self.floor = floor
        self.extract_from = extract_from
        self._guarded = ToolList.of("always_confirm", always_confirm)
        self._read_only = ToolList.of("read_only", read_only)
        self._allowed, self._allows_all = ToolList.of("allow_destructive", allowed), allow_destructive is True
        self.policy = policy
        self.confirm = confirm
        self.calibration = load_calibration(calibration) if isinstance(calibration, str | Path) else calibration

    @property
    def always_confirm(self) -> frozenset[str]:
        """The names of the guarded tools, as they were given."""
        return self._guarded.names

    @property
    def lists_tools(self) -> bool:
        """Whether any option lists tools. If none does, their functions need not be looked at."""
        return bool(self._guarded.names or self._read_only.names or self._allowed.names)

    def decide(self, proposal: Proposal) -> Decision:
        """Pass a proposal through the gates, and put a pending decision to the `confirm` hook if there is one."""
        return self.ask(self.judge(proposal), proposal.tools)

    async def adecide(self, proposal: Proposal) -> Decision:
        """Like `decide`. The policy and a sync hook run in a thread, since they may block."""
        decision = await asyncio.to_thread(self.judge, proposal) if self.policy else self.judge(proposal)
        return await self.aask(decision, proposal.tools)

    def ask(self, decision: Decision, tools: Iterable[ToolSource]) -> Decision:
        """Let the `confirm` hook settle a pending decision. It sees a copy, so only its reply changes what runs."""
        if decision.action != "confirm" or self.confirm is None:
            return decision
        return self.settle(decision, hooks.call(self.confirm, deepcopy(decision)), tools)

    async def aask(self, decision: Decision, tools: Iterable[ToolSource]) -> Decision:
        if decision.action != "confirm" or self.confirm is None:
            return decision
        reply = await hooks.acall(self.confirm, deepcopy(decision))
        return await asyncio.to_thread(self.settle, decision, reply, tools)

    def judge(self, proposal: Proposal, origins: Origins | None = None) -> Decision:
        """The three gates alone. The `confirm` hook is not called, so the decision may be left pending.

        `origins` names the functions behind tools that a framework has reduced to their schemas.
        """
        reads, guarded = self.classify(proposal.tools, origins)
        thresholds, confidence = self.thresholds(proposal), proposal.confidence
        if self.calibration and not proposal.from_fallback:
            confidence = self.calibration.confidence(proposal.signals)
        form = _form(proposal.findings, otherwise="refuse" if proposal.from_fallback else "escalate")
        acting = [call for call in proposal.calls if call.name not in reads]
        selection = select(proposal, confidence, thresholds, not acting)
        if proposal.from_fallback and (doubled := _names(call.name for call in acting if acting.count(call) > 1)):
            selection = Ruling("confirm", "repeated", f"The same call to {doubled} is listed more than once.")
        authorisation = self._authorise(proposal.calls, guarded)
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

    def settle(self, decision: Decision, reply: Approval, tools: Iterable[ToolSource]) -> Decision:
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
        elif (authorisation := self._authorise(calls, {})).action != "refuse":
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

    def classify(self, tools: Sequence[Tool], origins: Origins | None = None) -> tuple[set[str], dict[str, str]]:
        """Return the tools that only read, and those that always need confirming, with the words to name them by.

        Raise if a name that this router lists looks misspelt.
        """
        bound = {tool.name: (origins or {}).get(tool.name) or origins_of(tool) for tool in tools if self.lists_tools}
        destructive = {tool.name for tool in tools if tool.effect == "destroys"}
        reads = {tool.name for tool in tools if tool.effect == "reads"} | (self._read_only.surely(bound) - destructive)
        asked = set() if self._allows_all else destructive - self._allowed.surely(bound)
        guarded = {name: f"the destructive tool {name}" for name in asked}
        return reads, guarded | {name: name for name in self._guarded.possibly(bound)}

    def thresholds(self, proposal: Proposal) -> Calibration:
        """Return the calibration that applies to a proposal, with this router's own thresholds in place."""
        calibration = self.calibration or proposal.calibration or Calibration()
        if self.calibration and not proposal.from_fallback and calibration.digest != proposal.digest:
            raise InputError(
                f"This calibration was fitted to other weights ({calibration.model}, {calibration.digest[:8]}) than "
                f"those that answered ({proposal.model}, {proposal.digest[:8]}), as happens when a release retrains a "
                "model. Refit it: needle-adapters eval EXAMPLES --tools TOOLS --target-error RATE --save FILE"
            )
        if (given := self.execute_from) is not None:
            floor = min(calibration.floor, given)
            calibration = replace(calibration, execute_from=given, read_from=None, extract_from=given, floor=floor)
        if self.extract_from is not None:
            calibration = replace(calibration, extract_from=self.extract_from)
        return calibration if self.floor is None else replace(calibration, floor=self.floor)

    def _authorise(self, calls: Sequence[Call], guarded: Mapping[str, str]) -> Ruling:
        if not calls:
            return Ruling("execute", "confident", "There is no call to authorise.", skipped=True)
        permissions = [(call.name, hooks.permission(self.policy, call)) for call in calls]
        if denied := _names(name for name, permission in permissions if permission == "deny"):
            return Ruling("refuse", "denied", f"The policy does not allow {denied}.")
        if asked := _names(guarded.get(name, name) for name, given in permissions if given == "ask" or name in guarded):
            return Ruling("confirm", "policy", f"Confirmation is needed for {asked}.")
        return Ruling("execute", "confident", "The policy allows these calls.")


def _form(findings: Sequence[Finding], otherwise: Action) -> Ruling:
    if malformed := [finding for finding in findings if finding.kind in MALFORMED]:
        return ruling_on(otherwise, malformed)
    return Ruling("execute", "confident", "The answer is well formed.")


def _names(names: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(names))
