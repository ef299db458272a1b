"""Values that are all in the request, but in the wrong places."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

from needle_core.gates.case import Case, finding
from needle_core.gates.grounding.moments import parts
from needle_core.gates.grounding.tracing import TracedCall, Value
from needle_core.gates.slots import Slot, slot_at
from needle_core.text.lexicon import stem, word_set
from needle_core.text.passage import Passage
from needle_core.text.words import in_words, keywords, senses_of
from needle_core.types.results import Finding
from needle_core.types.tool import Tool

MAX_COMPARED = 20
PREPOSITIONS = {"origin": ("from",), "target": ("to", "into"), "maker": ("by",)}
_AFTER_LABEL = word_set("the my a our of is $")
_BESIDE_SUBJECT = re.compile(r"\blist (?=\w)| (?:by|in|of|for|from) .*")  # Leaves "cards" of "list cards in list".
_SHARING = word_set("each both same square equal all cube")


def check_roles(case: Case) -> Iterator[Finding]:
    """Two arguments must not hold the same words, nor each stand beside the other's name."""
    request = case.request
    may_share = any(word.text in _SHARING for word in request.words)
    for call in case.calls:
        values = [value for value in call.stated if not isinstance(value.value, bool)][:MAX_COMPARED]
        for one, other in combinations(values, 2):
            if one.slot.key == other.slot.key or one.slot.path[:-1] != other.slot.path[:-1]:
                continue
            both = f"{one.slot} and {other.slot.label}"
            if _share_words(one, other, request) and not (may_share and not parts(one.value)):
                message = f'The request gives "{request.excerpt(other.places[0])}" once, but it fills both {both}.'
                yield finding("invented", message, other.slot)
            elif one.slot.types == other.slot.types and one.value != other.value and _are_crossed(one, other, request):
                yield finding("contradicted", f"The values of {both} seem to be swapped.", one.slot)


def check_pairing(case: Case) -> Iterator[Finding]:
    """Two calls must not draw on the same two clauses, as they would if they crossed "Ann 20 and Bob 30"."""

    def clauses(own: TracedCall, other: TracedCall) -> set[range]:
        single = (value for value in own.stated if len(value.places) == 1 and value.indices.isdisjoint(other.held))
        return {case.request.clause_of(value.places[0].start) for value in single}

    def verbs(call: TracedCall) -> set[range]:
        return set(
            map(case.request.clause_of, case.request.matching(stem(word.text) for word in call.meaning.name[:1]))
        )

    for one, other in combinations(case.calls[:MAX_COMPARED], 2) if "respectively" not in case.request.text else ():
        own, theirs = clauses(one, other), clauses(other, one)
        are_exchanged = own and theirs and own == verbs(other) != theirs == verbs(one)
        if (len(own) == 2 and own == theirs) or are_exchanged:
            message = f"The values of {one.tool.name} and {other.tool.name} seem to be mixed up."
            yield Finding("contradicted", message, other.tool.name)


def check_swallowed(case: Case) -> Iterator[Finding]:
    """A text must not take in the day or time that the tool has an argument for: "meeting on March 3" as a title."""
    request = case.request
    spans = (place for place, each in request.quantities if each.unit in ("minute", "hour"))
    whens = {index for place in spans for index in place}
    whens.update(*(place for place, _ in request.moments))
    whens.difference_update(*request.quotations)
    for call in case.calls:
        if any(value.slot.is_date or "HH:MM" in value.slot.description for value in call.values):
            for value in (value for value in call.stated if value.is_text and value.slot.is_for("free_text")):
                if len(value.places) == 1 and whens & value.indices:
                    yield finding("unexplained", f"{value} holds a day or a time.", value.slot)


def check_kinds(case: Case) -> Iterator[Finding]:
    """The id of a card is no `list_id`, in a catalogue that has both cards and lists."""
    for value in case.values:
        if not (value.record and (wanted := _kind_of(value.slot.key))):
            continue
        is_own_id = all(key in ("", "id") for key, text in value.record.fields if text == str(value.value))
        listed = keywords(_BESIDE_SUBJECT.sub("", in_words(value.record.title.rpartition(". ")[2])))
        known = _kinds(tuple(case.tools.values()))
        if is_own_id and wanted in known and wanted not in listed and not known.isdisjoint(listed):
            yield finding("contradicted", f"{value} is the id of another kind of thing.", value.slot)


def _kind_of(argument: str) -> str:
    *_, kind, last = ["", "", *keywords(argument)]
    return kind if last == "id" else ""


@lru_cache(maxsize=16)
def _kinds(tools: tuple[Tool, ...]) -> set[str]:
    """The things that some tool is named for, and that some tool takes the id of."""
    named = {word for tool in tools for word in keywords(tool.name)}
    return named & {_kind_of(key) for tool in tools for key in slot_at(tool).keys}


def _end_of(slot: Slot) -> str:
    """Whether an argument is where something comes from, or where it goes."""
    names = slot.name if slot.takes_name or slot.options else ()
    return next((end for end in PREPOSITIONS for word in names if word.is_a(end)), "")


def _share_words(one: Value, other: Value, request: Passage) -> bool:
    """Free text may repeat another value, unless that is all it has: "text Ann" is no text to send to Ann."""
    if len(one.places) > 1 or len(other.places) > 1 or one.indices.isdisjoint(other.indices):
        return False
    if one.record and other.record and one.value != other.value:  # Two fields of the entry that the words name.
        return False
    are_names = all(
        each.is_text and each.slot.takes_name and each.is_exact and not each.record for each in (one, other)
    )
    rest = request.content(one.indices ^ other.indices)
    is_echo = one.is_text and other.is_text and rest == [0] and request.is_a(0, "acting")
    is_clock = {one.slot.key, other.slot.key} <= {"hour", "minute", "minutes", "day", "month", "year"}
    is_one_number = one.places == other.places and any(each.slot.is_for("identifier") for each in (one, other))
    return are_names or is_echo or is_one_number or (str(one.value) == str(other.value) and not is_clock)


def _are_crossed(one: Value, other: Value, request: Passage) -> bool:
    pairs = ((one, other), (other, one))
    is_in_place = any(_is_beside(own, own.slot, rest.slot, request) for own, rest in pairs)
    return not is_in_place and any(_is_beside(own, rest.slot, own.slot, request) for own, rest in pairs)


def _is_beside(value: Value, role: Slot, other_role: Slot, request: Passage) -> bool:
    """Whether the word next to a value names one argument and not the other: "from Oslo", "3 adults", "width 4"."""
    labels = request.matching(senses_of(role.name) - senses_of(other_role.name))
    prepositions = (
        PREPOSITIONS.get(_end_of(role), ())
        if _end_of(other_role) != _end_of(role) and (_end_of(other_role) or role.is_for("maker"))
        else ()
    )
    for place in value.places[:MAX_COMPARED]:
        clause = request.clause_of(place.start)
        before = next((at for at in reversed(range(place.start)) if request.word_at(at) not in _AFTER_LABEL), -1)
        if request.word_at(before) in prepositions:
            return True
        # A label between two numbers could be either's.
        leads = before in labels and before in clause and not request.word_at(before - 1)[:1].isdigit()
        beyond = request.word_at(place.stop + 1)
        follows = place.stop in labels and place.stop in clause and not (beyond in ("of", "is") or beyond[:1].isdigit())
        if not isinstance(value.value, str) and (leads or follows):
            return True
    return False
