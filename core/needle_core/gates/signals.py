"""The numbers that a calibration turns into a confidence."""

import math
from collections.abc import Iterable

from needle_core.gates.evidence.traces import CheckedCall
from needle_core.gates.findings.unserved import name_match
from needle_core.gates.findings.unused import Usage
from needle_core.types.answer import Answer
from needle_core.types.results import Finding
from needle_core.types.tool import Tool

# Each group's share of the confidence is measured on its own.
GROUPS = {
    "model": ("own_odds", "total", "list", "name", "key", "value", "calls"),
    "mask": ("overrides",),
    "findings": ("findings", "doubts", "dropped", "repairs", "inferred", "loose", "borrowed"),
    "wording": ("unused", "unexplained", "cut", "unfilled", "name_match", "purpose_match", "rival_match"),
    "encoder": ("encoder_score", "encoder_margin", "encoder_unserved"),
}
# Whether a signal speaks for an answer (1), against it (-1), or may do either (0).
CALL_SIGNS = {name: -1 for names in GROUPS.values() for name in names} | dict.fromkeys(GROUPS["model"], 1)
CALL_SIGNS |= {"name_match": 1, "purpose_match": 1, "encoder_score": 1, "encoder_margin": 1, "calls": 0, "repairs": 0}
REFUSAL_SIGNS = {"own_odds": 1, "total": 1, "list": 1, "findings": 0, "overrides": 0, "unused": 0, "borrowed": -1}
REFUSAL_SIGNS |= {"rival_match": -1, "encoder_score": 0, "encoder_unserved": -1}
# When the caller has settled the tool, the encoder is not asked, and counts as agreeing.
_AGREEING_ENCODER = {"encoder_score": 0.5, "encoder_margin": 1.0, "encoder_unserved": 0.0}


def model_signals(answer: Answer, calls: list[CheckedCall]) -> dict[str, float]:
    """The decoder's probabilities as log-odds, the mask's overrides, and the encoder's opinion of the tools."""
    signals = {"total": _odds(math.prod(choice.probability for choice in answer.choices))}
    for place in ("list", "name", "key", "value"):
        signals[place] = _odds(math.prod(choice.probability for choice in answer.choices if choice.place == place))
    signals["overrides"] = min(len(answer.overrides), 2)
    if answer.confidence is not None:
        signals |= {"own": answer.confidence, "own_odds": _odds(answer.confidence)}
    if not answer.tool_scores:
        return signals | _AGREEING_ENCODER
    called = {checked.tool.name for checked in calls}
    best_other = max((score for name, score in answer.tool_scores.items() if name not in called), default=0.0)
    own = min((answer.tool_scores.get(name, 0.0) for name in called), default=best_other)
    return signals | {
        "encoder_score": own,
        "encoder_margin": 10 * min(max(own - best_other, -0.3), 0.1),
        "encoder_unserved": max((each.score for each in answer.clause_matches if each.tool not in called), default=0.0),
    }


def finding_signals(calls: list[CheckedCall], findings: list[Finding]) -> dict[str, float]:
    values = [traced for checked in calls for traced in checked.values]
    return {
        "findings": _count(finding.kind not in ("ambiguous", "untrusted") for finding in findings),
        "doubts": _count(finding.kind in ("ambiguous", "untrusted") for finding in findings),
        "dropped": min(sum(checked.dropped for checked in calls), 2),
        "repairs": _count(repair.startswith("Changed") for checked in calls for repair in checked.repairs),
        "inferred": _count(not traced.support for traced in values),
        "loose": _count(not traced.support.is_exact for traced in values if traced.support),
        "borrowed": _count(traced.source not in (None, "request") for traced in values),
    }


def wording_signals(calls: list[CheckedCall], usage: Usage, rivals: list[Tool]) -> dict[str, float]:
    """How well the calls account for the request's words, in ways too weak to be findings."""
    request, free, unexplained = usage.request, usage.live - usage.used, usage.unexplained
    own = min((name_match(checked.tool, request, free) for checked in calls), default=0.0)
    texts = [traced.places[0] for checked in calls for traced in checked.stated if traced.is_text]
    purposes = [len(free & request.having([checked.profile.purpose])) for checked in calls]
    return {
        "unused": min(len(usage.unused), 2),
        "unexplained": len(unexplained) / (len(request.content(usage.live)) + 1),
        # A copied text with an unexplained word right beside it may have been cut short.
        "cut": _count(place.start - 1 in unexplained or place.stop in unexplained for place in texts),
        "unfilled": min(len(usage.unfilled), len(unexplained), 3),
        "name_match": own,
        "purpose_match": min([3, *purposes]) / 3,
        "rival_match": max([own, *(name_match(rival, request, free) for rival in rivals)]) - own,
    }


def _odds(probability: float) -> float:
    probability = min(max(probability, 0.01), 0.9999)
    return math.log(probability / (1 - probability))


def _count(conditions: Iterable[bool]) -> int:
    return min(sum(conditions), 2)
