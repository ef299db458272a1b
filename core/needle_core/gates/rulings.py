"""What one gate would do with a proposal."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from needle_core.types.results import Action, Cause, Finding, Verdict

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


def ruling_on(action: Action, findings: Sequence[Finding]) -> Ruling:
    return Ruling(action, findings[0].kind, " ".join(dict.fromkeys(finding.message for finding in findings)))
