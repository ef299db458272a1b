"""The part of a request that must wait for a result: "find Ann, then text her", or the rest of a sum."""

import re

from needle_core.gates.case import Case
from needle_core.gates.meanings import meaning, name_match
from needle_core.gates.scope import scope_of
from needle_core.gates.slots import slot_at
from needle_core.text.words import senses_of
from needle_core.types.tool import Tool

_TIGHT = r"[*/×÷^x]"  # Operators that bind before + and -.


def waiting_words(case: Case) -> set[int]:
    """Only look-ups may leave words for later, since until then nothing has changed."""
    request, calls = case.request, case.calls
    if case.answer.attempt == "look_up":
        return scope_of(case).live
    if not calls or not case.only_looks_up:
        return set()
    rest = set(request.content(scope_of(case).live - case.held))
    if all(call.meaning.is_arithmetic for call in calls):
        numbers = {index for place, each in request.quantities if not each.is_vague for index in place}
        return rest if rest & numbers and _is_step_of_a_sum(case, rest & numbers) else set()
    rest -= request.matching(sense for call in calls for sense in senses_of(call.meaning.name))
    refers_back = [each for each in request.clauses[1:] if request.has(each, "pronoun") and case.held.isdisjoint(each)]
    for rival in case.rivals:
        if name_match(rival, request, rest) >= 0.5 and _is_fed(case, rival):
            return rest
        if later := [clause for clause in refers_back if name_match(rival, request, rest.intersection(clause)) >= 0.5]:
            return rest.intersection(range(later[0].start, len(request.words)))
    return set()


def _is_fed(case: Case, rival: Tool) -> bool:
    """Whether the look-ups are for something that another tool requires and they do not take themselves."""
    taken = {value.slot.key for value in case.values}
    needs = (slot_at(rival, (key,)) for key, is_required in slot_at(rival).keys.items() if is_required)
    given = {sense for call in case.calls for sense in call.meaning.purpose}
    return any(slot.key not in taken and senses_of(slot.name) & given for slot in needs)


def _is_step_of_a_sum(case: Case, unused: set[int]) -> bool:
    """It takes neighbouring numbers that no bracket or tighter operator claims."""
    request, held = case.request, case.held
    if not any(meaning(rival).is_arithmetic for rival in case.rivals):
        return False
    if len(case.serving) > 1 or not held:
        return True
    start, end = request.extent(range(min(held), max(held) + 1))
    before, inside, after = request.text[:start].rstrip(), request.text[start:end], request.text[end:].lstrip()
    if re.search(r"[()]", inside) or any(min(held) < index < max(held) for index in unused):
        return False
    has_tighter_neighbour = re.search(rf"\d\s*{_TIGHT}$", before[-20:]) or re.match(rf"{_TIGHT}\s*[\d(]", after)
    return (
        (before.endswith("(") and after.startswith(")")) or not has_tighter_neighbour or bool(re.search(_TIGHT, inside))
    )
