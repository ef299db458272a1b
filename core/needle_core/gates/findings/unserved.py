"""What the request asks and the calls leave out, apart from steps that must wait for their results."""

import re
from collections.abc import Iterable

from needle_core.decoding.tools import Tool
from needle_core.gates.evidence.profiles import profile
from needle_core.gates.findings.unused import STATING, Usage
from needle_core.gates.lexicon import PRONOUNS, word_set
from needle_core.gates.reading.passages import Passage
from needle_core.results import Finding

MAX_REPORTED = 5
_JOINERS = word_set("and also then plus as but additionally next")
_WANTING = word_set("want need like")
_EARLIER_RESULT = PRONOUNS | {"result", "results"}
_TIGHT = "[*/×÷^x]"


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
    return [Finding("unserved", f'No call serves "{request.quote(place)[:200]}".') for place in distinct]


def _is_second_request(clause: range, usage: Usage, rivals: list[Tool]) -> bool:
    request = usage.request
    content = request.content(usage.live.intersection(clause))
    if len(request.clauses) == 1 or not content or not usage.used.isdisjoint(clause) or _has_bare_call(clause, usage):
        return False
    if request.has(range(clause.start, content[0]), STATING) and not request.has(clause, _WANTING):
        return False
    is_joined = request.has([clause.start, clause.stop], _JOINERS)
    has_verb = request.has_class(content[:1], "command", "read_only")
    own = max(name_match(checked.tool, request, content) for checked in usage.calls)
    other = max((name_match(rival, request, content) for rival in rivals), default=0.0)
    if other > own and (has_verb or (is_joined and other == 1)):
        return True
    # An option or flag that the model inferred may be what this clause asks for.
    is_inferred = any(not (each.support or each.is_default) for checked in usage.calls for each in checked.values)
    if is_inferred or usage.unexplained.isdisjoint(content):
        return False
    # It opens like a clause that is served, as in "Find cat photos. Find dog photos."
    served = (request.content(each)[:1] for each in request.clauses if not usage.used.isdisjoint(each))
    is_parallel = any(request.has(opening, {request.word_at(content[0])}) for opening in served)
    is_unrelated = other >= own or request.has_class(content[:1], "generic")
    return (is_parallel and not request.has(clause, PRONOUNS)) or (has_verb and is_joined and is_unrelated)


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
    refers_back = clause.start > 0 and usage.request.has(clause, _EARLIER_RESULT)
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
    if re.search(r"[()]", inside) or any(min(usage.used) < place.start < max(usage.used) for place in usage.unused):
        return False
    is_bracketed = before.endswith("(") and after.startswith(")")
    has_tighter_neighbour = re.search(rf"\d\s*{_TIGHT}$", before) or re.match(rf"{_TIGHT}\s*[\d(]", after)
    return is_bracketed or not has_tighter_neighbour or bool(re.search(_TIGHT, inside))
