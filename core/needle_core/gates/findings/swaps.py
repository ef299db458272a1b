"""Values that are all in the request, but in the wrong places."""

from itertools import combinations, permutations

from needle_core.gates.evidence.profiles import Slot
from needle_core.gates.evidence.traces import CheckedCall, Traced, words_of
from needle_core.gates.reading.passages import Passage
from needle_core.text.lexicon import is_a
from needle_core.text.words import senses_of

MAX_COMPARED = 20
_PREPOSITIONS = {"origin": ("from",), "target": ("to", "into")}


def check_roles(checked: CheckedCall, request: Passage) -> None:
    """Two arguments must not hold the same words, nor each stand beside the other's name."""
    values = [traced for traced in checked.stated if not traced.is_flag][:MAX_COMPARED]
    for traced in (traced for traced in values if traced.is_text):
        if _is_filler(traced, checked, request):
            checked.find("missing", f"{checked.tool.name} needs a value for {traced.slot.label}.", traced.slot)
    for one, other in combinations(values, 2):
        if one.slot.name == other.slot.name or one.slot.path[:-1] != other.slot.path[:-1]:
            continue
        both = f"{one.slot} and {other.slot.label}"
        if _share_words(one, other) and not request.has_class(range(len(request.words)), "sharing"):
            message = f'The request gives "{request.quote(other.places[0])}" once, but it fills both {both}.'
            checked.find("invented", message, other.slot)
        elif one.slot.types == other.slot.types and one.value != other.value and _are_crossed(one, other, request):
            checked.find("contradicted", f"The values of {both} seem to be swapped.", one.slot)


def check_pairing(calls: list[CheckedCall], request: Passage) -> None:
    """Two calls must not draw on the same two clauses, as they would if they crossed "Ann 20 and Bob 30"."""

    def clauses(own: CheckedCall, other: CheckedCall) -> set[range]:
        single = (traced for traced in own.stated if len(traced.places) == 1 and traced.indices.isdisjoint(other.used))
        return {request.clause_of(traced.places[0].start) for traced in single}

    for one, other in combinations(calls[:MAX_COMPARED], 2) if "respectively" not in request.text else ():
        if len(clauses(one, other)) == 2 and clauses(one, other) == clauses(other, one):
            other.find("contradicted", f"The values of {one.tool.name} and {other.tool.name} seem to be mixed up.")


def check_alternatives(calls: list[CheckedCall], request: Passage) -> None:
    """ "Pay Bob or Ann" asks for one call and does not say which. Looking both up does no harm."""
    acting = [checked for checked in calls[:MAX_COMPARED] if not checked.profile.only_reads]
    for one, other in permutations(acting, 2):
        own, theirs = one.used - other.used, other.used - one.used
        between = range(max(own) + 1, min(theirs)) if own and theirs else ()
        if any(request.word_at(index) == "or" for index in between):
            other.find("conditional", f"The request offers a choice, but {other.tool.name} would run as well.")


def _is_filler(traced: Traced, checked: CheckedCall, request: Passage) -> bool:
    """Words that have another job: "today" as a city, or "text Ann" as the text to send to Ann."""
    if traced.slot.names_a_thing and traced.slot.name[-1].text not in ("id", "name"):
        return any(traced.places == [place] and not day.is_period for place, day in request.dates)
    others = words_of(other for other in checked.stated if other is not traced and len(other.places) == 1)
    content = set(request.content(traced.indices))
    is_repeated = bool(content & others) and content <= others | request.having([checked.profile.purpose])
    return traced.slot.is_free_text and is_repeated and min(content) == min(request.content(range(len(request.words))))


def _share_words(one: Traced, other: Traced) -> bool:
    if len(one.places) > 1 or len(other.places) > 1 or one.indices.isdisjoint(other.indices):
        return False
    are_names = all(each.is_text and each.slot.takes_name and each.is_exact for each in (one, other))
    return are_names or str(one.value) == str(other.value)


def _are_crossed(one: Traced, other: Traced, request: Passage) -> bool:
    pairs = ((one, other), (other, one))
    is_in_place = any(_is_beside(own, own.slot, rest.slot, request) for own, rest in pairs)
    return not is_in_place and any(_is_beside(own, rest.slot, own.slot, request) for own, rest in pairs)


def _is_beside(traced: Traced, role: Slot, other_role: Slot, request: Passage) -> bool:
    """Whether the word next to a value names one argument and not the other: "from Oslo", "3 adults", "width 4"."""
    labels = request.matching(senses_of(role.name) - senses_of(other_role.name))
    prepositions = _PREPOSITIONS.get(_end(role), ()) if _end(other_role) not in ("", _end(role)) else ()
    for place in traced.places:
        clause = request.clause_of(place.start)
        earlier = reversed(range(place.start))
        before = next((index for index in earlier if not request.has_class([index], "after_label")), -1)
        if request.word_at(before) in prepositions:
            return True
        # A label between two numbers could be either's.
        leads = before in labels and before in clause and not request.word_at(before - 1)[:1].isdigit()
        beyond = request.word_at(place.stop + 1)
        follows = place.stop in labels and place.stop in clause and not (beyond in ("of", "is") or beyond[:1].isdigit())
        if not isinstance(traced.value, str) and (leads or follows):
            return True
    return False


def _end(slot: Slot) -> str:
    """Whether an argument is where something comes from, or where it goes."""
    names = slot.name if slot.takes_name or slot.options else ()
    return next((end for end in _PREPOSITIONS for word in names if is_a(word.text, end)), "")
