"""The selection gate: do the findings and the confidence let these calls run?"""

import math

from needle_core.gates.rulings import Ruling, ruling_on
from needle_core.types.calibration import Calibration
from needle_core.types.results import Action, Cause, Kind, Proposal

# Every other finding escalates, since a better model or the user's next turn could resolve it.
REFUSED: frozenset[Kind] = frozenset({"negated", "retracted", "quoted", "repeated"})
DOUBTS: frozenset[Kind] = frozenset({"ambiguous", "untrusted", "unexplained", "inferred"})  # For a person to settle.
HARMLESS_TO_READ: frozenset[Kind] = frozenset({"unexplained", "inferred"})
MALFORMED: frozenset[Kind] = frozenset({"invalid", "truncated"})


def select(proposal: Proposal, confidence: float | None, thresholds: Calibration, only_reads: bool) -> Ruling:
    """`only_reads` says that every called tool is declared read-only."""
    if proposal.from_fallback:
        action: Action = "execute" if proposal.calls else "refuse"
        cause: Cause = "confident" if proposal.calls else "no_tool"
        return Ruling(action, cause, "The fallback model answered.", skipped=True)
    passed = MALFORMED | HARMLESS_TO_READ if only_reads else MALFORMED
    findings = [finding for finding in proposal.findings if finding.kind not in passed]
    if refused := [finding for finding in findings if finding.kind in REFUSED]:
        return ruling_on("refuse", refused)
    if escalated := [finding for finding in findings if finding.kind not in DOUBTS or not proposal.calls]:
        return ruling_on("escalate", escalated)
    if not proposal.calls and proposal.conversation.request is None and proposal.conversation.history:
        return Ruling("refuse", "finished", "The request is finished.")
    floor, read_from = thresholds.floor, thresholds.read_from
    execute_from = read_from if only_reads and read_from is not None else thresholds.execute_from
    shown = f"{math.floor(100 * round(confidence or 0, 9)) / 100:.2f}"  # Rounded down, so never up to a threshold.
    if confidence is not None and confidence < floor:
        return Ruling("escalate", "unsure", f"The model's confidence, {shown}, is below {floor:.2f}.")
    if not proposal.calls:
        return Ruling("refuse", "no_tool", "No tool fits the request.")
    if findings:
        return ruling_on("confirm", findings)
    if confidence is None:
        action = "confirm" if execute_from else "execute"
        return Ruling(action, "unsure" if execute_from else "confident", "This model reports no confidence.")
    if confidence < execute_from:
        reason = f"The model's confidence, {shown}, is below the {execute_from:.2f} needed to run unasked."
        return Ruling("confirm", "unsure", reason)
    return Ruling("execute", "confident", f"The request supports every value, at confidence {shown}.")
