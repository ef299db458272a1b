"""The numbers that a calibration turns into a confidence."""

import math
from collections.abc import Iterable

from needle_core.decoding.answer import Answer
from needle_core.decoding.tools import Tool
from needle_core.gates.arguments import CheckedCall

from needle_core.gates.coverage import Coverage, name_match
from needle_core.gates.profiles import profile
from needle_core.results import Finding

# Signals are reported, and measured, in these groups.
GROUPS = {
    "model": ("own_odds", "least", "total", "list", "name", "key", "value", "calls"),
    "mask": ("overrides",),
    "findings": (
        "findings",
        "doubts",
        "dropped",
        "repairs",
        "inferred",
        "loose",
        "borrowed",
        "unused",
        "unexplained",
        "cut",
        "name_match",
        "purpose_match",
        "rival_match",
    ),
    "encoder": ("encoder_score", "encoder_margin", "encoder_unserved"),
}


def model_signals(answer: Answer, called: set[str]) -> dict[str, float]:
    """The decoder's probabilities as log-odds, the mask's overrides, and the encoder's opinion of the tools."""
    probabilities = [choice.probability for choice in answer.choices]
    signals = {"least": _odds(min(probabilities, default=1.0)), "total": _odds(math.prod(probabilities))}
    for place in ("list", "name", "key", "value"):
        signals[place] = _odds(math.prod(choice.probability for choice in answer.choices if choice.place == place))
    signals["overrides"] = min(len(answer.overrides), 2)
    if answer.confidence is not None:
        signals |= {"own": answer.confidence, "own_odds": _odds(answer.confidence)}
    if scores := answer.tool_scores:
        best_other = max((score for name, score in scores.items() if name not in called), default=0.0)
        own = min((scores.get(name, 0.0) for name in called), default=best_other)
        signals["encoder_score"] = own
        signals["encoder_margin"] = max(min(own - best_other, 0.1), -0.3) * 10
        signals["encoder_unserved"] = max(
            (match.score for match in answer.clause_matches if match.tool not in called), default=0.0
        )
    return signals


def evidence_signals(
    calls: list[CheckedCall], findings: list[Finding], coverage: Coverage, rivals: list[Tool]
) -> dict[str, float]:
    """What the gates saw, including things too weak to be findings."""
    request, free = coverage.request, coverage.live - coverage.used
    values = [traced for checked in calls for traced in checked.values]
    supports = [traced.support for traced in values if traced.support]
    content = sum(request.words[index].is_content for index in coverage.live)
    own = [name_match(checked.tool, request, free) for checked in calls]
    names = [
        traced.support.places[0]
        for traced in values
        if isinstance(traced.value, str)
        and not traced.slot.options
        and traced.support
        and traced.support.passage is request
        and traced.support.places
    ]
    return {
        "findings": _count(finding.kind not in ("ambiguous", "untrusted") for finding in findings),
        "doubts": _count(finding.kind in ("ambiguous", "untrusted") for finding in findings),
        "dropped": min(sum(checked.dropped for checked in calls), 2),
        "repairs": _count(repair.startswith("Changed") for checked in calls for repair in checked.repairs),
        "inferred": _count(not traced.support for traced in values),
        "loose": _count(not support.is_exact for support in supports),
        "borrowed": _count(support.passage is not request for support in supports),
        "unused": min(len(coverage.unused_values), 2),
        "unexplained": len(coverage.unexplained) / (content + 1),
        # A copied name with an unexplained word right beside it may have been cut short.
        "cut": _count(place.start - 1 in coverage.unexplained or place.stop in coverage.unexplained for place in names),
        "name_match": min(own, default=0.0),
        "purpose_match": min(
            (min(len(request.matching(profile(checked.tool).purpose) & free), 3) / 3 for checked in calls), default=0.0
        ),
        "rival_match": max(
            max((name_match(rival, request, free) for rival in rivals), default=0.0) - min(own, default=0.0), 0.0
        ),
    }


def _odds(probability: float) -> float:
    probability = min(max(probability, 0.01), 0.9999)
    return math.log(probability / (1 - probability))


def _count(conditions: Iterable[bool]) -> int:
    return min(sum(conditions), 2)
