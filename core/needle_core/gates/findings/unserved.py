"""What the request asks and the calls leave out, apart from steps that must wait for their results."""

import re
from collections.abc import Iterable

from needle_core.gates.evidence.profiles import profile
from needle_core.gates.findings.unused import Usage
from needle_core.gates.reading.passages import Passage
from needle_core.types.results import Finding
from needle_core.types.tool import Tool

MAX_REPORTED = 5
_BRACKET = re.compile(r"[()]")
_TIGHT = re.compile(r"[*/×÷^x]")  # Operators that bind before + and -.
_TIGHT_BEFORE = re.compile(rf"\d\s*{_TIGHT.pattern}$")
_TIGHT_AFTER = re.compile(rf"{_TIGHT.pattern}\s*[\d(]")


def unserved(usage: Usage, rivals: list[Tool]) -> list[Finding]:
    """`rivals` are the tools on offer that were not called."""
    if _is_step_of_a_sum(usage, rivals):
        return []
    clauses = [clause for clause in usage.request.clauses if _is_second_request(clause, usage, rivals)]
    values = [place for place in usage.meant_for_the_calls() if not any(place.start in one for one in clauses)]
    return _findings([clause for clause in clauses if not _must_wait(clause, usage)] + values, usage.request)


def unfinished(usage: Usage, rivals: list[Tool]) -> list[Finding]:
    """The steps that were left to wait, when the model stops without taking them."""
    request = usage.request
    if all(checked.profile.is_arithmetic for checked in usage.calls):
        return _findings(usage.meant_for_the_calls(), request)
    actions = [tool for tool in rivals if not profile(tool).only_reads]
    waiting = [each for each in request.clauses if _must_wait(each, usage) and _is_second_request(each, usage, rivals)]
    return _findings([each for each in waiting if any(name_match(tool, request, each) for tool in actions)], request)


def name_match(tool: Tool, request: Passage, indices: Iterable[int]) -> float:
    """The share of a tool's name that these words use."""
    name = profile(tool).name
    said = {sense for index in indices for sense in request.words[index].senses}
    return sum(not said.isdisjoint(word.senses) for word in name) / len(name) if name else 0.0


def _findings(places: list[range], request: Passage) -> list[Finding]:
    places = places[:MAX_REPORTED]
    distinct = [place for at, place in enumerate(places) if not any(place.start in one for one in places[:at])]
    return [Finding("unserved", f'No call serves "{request.excerpt(place)}".') for place in distinct]


def _is_second_request(clause: range, usage: Usage, rivals: list[Tool]) -> bool:
    """A clause that no call serves, and that names another tool or asks for something new."""
    request = usage.request
    content = request.content(usage.live.intersection(clause))
    if len(request.clauses) == 1 or not content or not usage.used.isdisjoint(clause) or _has_bare_call(clause, usage):
        return False
    if request.has_class(range(clause.start, content[0]), "stating") and not request.has_class(clause, "wanting"):
        return False
    is_joined = request.has_class([clause.start, clause.stop], "joining")
    has_verb = request.has_class(content[:1], "command", "read_only")
    own = max(name_match(checked.tool, request, content) for checked in usage.calls)
    other = max((name_match(rival, request, content) for rival in rivals), default=0.0)
    if other > own and other >= 0.5 and (has_verb or (is_joined and other == 1)):
        return True
    is_unrelated = other >= own or (
        request.has_class(content[:1], "generic") and not request.has_class(clause, "pronoun")
    )
    return _is_new(content, usage) and (
        _is_parallel(clause, content[0], usage) or (has_verb and is_joined and is_unrelated)
    )


def _is_new(content: list[int], usage: Usage) -> bool:
    """Whether the calls leave these words unaccounted for. An option that the model inferred may account for any."""
    is_inferred = any(not (each.support or each.is_default) for checked in usage.calls for each in checked.values)
    return not is_inferred and any(index in usage.unexplained or usage.is_spare(index) for index in content)


def _is_parallel(clause: range, verb: int, usage: Usage) -> bool:
    """It opens like a clause that is served, as in "Find cat photos. Find dog photos."."""
    request = usage.request
    served = (request.content(each)[:1] for each in request.clauses if not usage.used.isdisjoint(each))
    return any(request.has(opening, {request.word_at(verb)}) for opening in served) and not request.has_class(
        clause, "pronoun"
    )


def _has_bare_call(clause: range, usage: Usage) -> bool:
    """A call with no value from the request serves the clause that is closest to its purpose."""
    request = usage.request
    purposes = (request.having([checked.profile.purpose]) for checked in usage.calls if not checked.used)
    return any(
        len(words.intersection(clause)) == max(len(words.intersection(other)) for other in request.clauses)
        for words in purposes
    )


def _must_wait(clause: range, usage: Usage) -> bool:
    """A later step can serve "look up Ann, then text her", and until then nothing has changed."""
    refers_back = clause.start > 0 and usage.request.has_class(clause, "pronoun", "result")
    return refers_back and all(checked.profile.only_reads for checked in usage.calls)


def _is_step_of_a_sum(usage: Usage, rivals: list[Tool]) -> bool:
    """Arithmetic may leave numbers for later, if it takes neighbours that no bracket or tighter operator claims."""
    if not (
        all(each.profile.is_arithmetic for each in usage.calls) and any(profile(each).is_arithmetic for each in rivals)
    ):
        return False
    if len(usage.calls) > 1 or not usage.used:
        return True
    request = usage.request
    start, end = request.extent(range(min(usage.used), max(usage.used) + 1))
    before, inside, after = request.text[:start].rstrip(), request.text[start:end], request.text[end:].lstrip()
    if _BRACKET.search(inside) or any(min(usage.used) < place.start < max(usage.used) for place in usage.unused):
        return False
    is_bracketed = before.endswith("(") and after.startswith(")")
    has_tighter_neighbour = _TIGHT_BEFORE.search(before) or _TIGHT_AFTER.match(after)
    return is_bracketed or not has_tighter_neighbour or bool(_TIGHT.search(inside))
