"""The numbers that a calibration turns into a confidence."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from needle_core.gates.case import Case
from needle_core.gates.coverage import Role, coverage_of
from needle_core.gates.meanings import name_match
from needle_core.gates.scope import scope_of
from needle_core.gates.selection import DOUBTS
from needle_core.tools.roles import question_argument
from needle_core.types.answer import Answer
from needle_core.types.results import Finding, Repair

_PLACES = ("list", "name", "key", "value")
_LEFT: tuple[Role, ...] = ("name", "operator", "beside", "word", "other_verb", "verb", "purpose", "remark")
# Each group's share of the confidence is measured on its own.
GROUPS = {
    "model": ("own_odds", "total", *_PLACES, "calls", "retried", "stepped"),
    "mask": ("overrides",),
    "findings": ("findings", "doubts", "dropped", "repairs", "inferred", "loose", "borrowed", "defaults"),
    "wording": (
        *(f"left_{role}" for role in _LEFT),
        "cut",
        "room",
        "open_slots",
        "unfilled",
        "name_match",
        "purpose_match",
        "rival_match",
    ),
    "encoder": ("encoder_score", "encoder_margin", "encoder_unserved"),
}
# Whether a signal speaks for an answer (1), against it (-1), or may do either (0).
CALL_SIGNS = {name: -1 for names in GROUPS.values() for name in names} | dict.fromkeys(GROUPS["model"], 1)
CALL_SIGNS |= {"name_match": 1, "purpose_match": 1, "encoder_score": 1, "encoder_margin": 1}
CALL_SIGNS |= {"calls": 0, "repairs": 0, "retried": -1, "stepped": 0}
REFUSAL_SIGNS = {"own_odds": 1, "total": 1, "list": 1, "findings": 0, "overrides": 0}
REFUSAL_SIGNS |= {"rival_match": -1, "encoder_score": 0, "encoder_unserved": -1}
# When the caller has settled the tool, the encoder is not asked, and counts as agreeing.
_AGREEING_ENCODER = {"encoder_score": 0.5, "encoder_margin": 1.0, "encoder_unserved": 0.0}


def signals_of(case: Case, findings: Sequence[Finding], repairs: Sequence[Repair]) -> dict[str, float]:
    values = [value for value in case.values if value.ground != "empty"]
    return {
        **_of_model(_without_settled(case)),
        **_of_encoder(case),
        **({} if case.extracting or case.answer.lost_tokens else _of_wording(case)),
        "findings": _count(each.kind not in DOUBTS for each in findings),
        "doubts": _count(each.kind in DOUBTS for each in findings),
        "dropped": _count(each.kind == "dropped_argument" and each.before is not None for each in repairs),
        "repairs": _count(each.kind in ("changed", "changed_tool") for each in repairs),
        "inferred": _count(value.ground in ("none", "partly") for value in values),
        "defaults": _count(value.ground == "default" for value in values),
        "loose": _count(not value.is_exact for value in values),
        "borrowed": _count(bool(value.sources - {"request"}) for value in values),
    }


def _without_settled(case: Case) -> Answer:
    """Doubt about how to word a search, or to spell an entry that the request names, is no doubt about the call."""
    answer = case.answer
    settled = {
        (value.slot.tool.name, value.slot.path)
        for value in case.values
        if (value.record and value.record.is_whole) or value.slot.key == question_argument(value.slot.tool)
    }
    values = (each for each in answer.choices if each.place == "value" and each.call in range(len(answer.calls)))
    skipped = [each for each in values if (answer.calls[each.call or 0].name, each.path) in settled]
    kept = tuple(each for each in answer.choices if each not in skipped)
    if not (skipped and kept) or case.family.is_archive:
        return answer
    return replace(answer, choices=kept, confidence=min(each.probability for each in kept))


def _of_model(answer: Answer) -> dict[str, float]:
    """The decoder's probabilities as log-odds. An answer made elsewhere has only its one confidence."""
    own = {} if answer.confidence is None else {"own": answer.confidence, "own_odds": _odds(answer.confidence)}
    chances = {
        place: math.prod(each.probability for each in answer.choices if each.place == place) for place in _PLACES
    }
    chances["total"] = math.prod(chances.values())
    known = {name: _odds(chance if answer.choices else answer.confidence or 0.5) for name, chance in chances.items()}
    return (
        own
        | known
        | {
            "overrides": min(len(answer.overrides), 2),
            "retried": answer.attempt == "second",
            "stepped": answer.attempt in ("search", "look_up"),
        }
    )


def _of_encoder(case: Case) -> dict[str, float]:
    scores, called = case.answer.tool_scores, {call.name for call in case.proposed}
    if not scores:
        return _AGREEING_ENCODER
    best_other = max((score for name, score in scores.items() if name not in called), default=0.0)
    own = min((scores.get(name, 0.0) for name in called), default=best_other)
    unserved = (each.score for each in case.answer.clause_matches if each.tool not in called)
    return {
        "encoder_score": own,
        "encoder_margin": 10 * min(max(own - best_other, -0.3), 0.1),
        "encoder_unserved": max(unserved, default=0.0),
    }


def _of_wording(case: Case) -> dict[str, float]:
    """How well the calls account for the request's words, in ways too weak to be findings."""
    request, free = case.request, scope_of(case).live - case.held
    left = coverage_of(case).leftovers if case.calls else {}
    roles = Counter(left.values())
    own = min((name_match(call.tool, request, free) for call in case.calls), default=0.0)
    purposes = [len(free & request.matching(call.meaning.purpose)) for call in case.calls]
    texts = [value.places[0] for value in case.values if value.is_text and value.places]
    unfilled = {slot for call in case.calls for slot in call.unfilled}
    return {f"left_{role}": math.log1p(roles[role]) for role in _LEFT} | {
        # A copied text with a word left over right beside it may have been cut short.
        "cut": _count(place.start - 1 in left or place.stop in left for place in texts),
        "room": min(len(unfilled), roles.total() - roles["remark"], 3),
        "unfilled": math.log1p(len(unfilled)),
        # Each copied text might have belonged in another argument.
        "open_slots": min(len(texts), 3)
        * math.log1p(sum("string" in each.types and not each.options for each in unfilled)),
        "name_match": own,
        "purpose_match": min([3, *purposes]) / 3,
        "rival_match": max([own, *(name_match(rival, request, free) for rival in case.rivals)]) - own,
    }


def _odds(probability: float) -> float:
    probability = min(max(probability, 0.01), 0.9999)
    return math.log(probability / (1 - probability))


def _count(conditions: Iterable[bool]) -> int:
    return min(sum(conditions), 2)
