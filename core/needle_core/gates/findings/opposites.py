"""Calls that do something else than what the request says: the opposite action or option, or another tool's job."""

import re

from needle_core.gates.evidence.choices import flag_subject, named_options, stated_flags
from needle_core.gates.evidence.profiles import profile, slot_at
from needle_core.gates.evidence.traces import CheckedCall, Traced, words_of
from needle_core.gates.reading.passages import Passage
from needle_core.gates.reading.polarity import polar_words
from needle_core.text.lexicon import UP, has_opposite, is_a, opposites, stem
from needle_core.text.words import Word, name_words, senses_of
from needle_core.types.tool import Tool

_SHARE = re.compile(r"(?i)percent|%|discount|tip|volume|bright|dim|humid|charg")
_RELATIVE = frozenset(map(stem, ("adjust", "delta", "step", "offset", "relative", "amount", "move", "shift")))


def check_polarity(checked: CheckedCall, calls: list[CheckedCall], request: Passage, live: set[int]) -> None:
    """The word that governs a call's values must not be the opposite of its tool, option or flag."""
    stated = [traced for other in calls for traced in other.stated]
    used, free = words_of(stated), live - words_of(traced for traced in stated if traced.is_text)
    anchors = _anchors(checked, request, live)
    if not anchors and len(calls) > 1:  # Nothing ties this call to a clause, so the word may be another call's.
        free -= used | request.having(other.profile.purpose for other in calls)
    # Another call's verb says nothing about this one, unless it stands beside this one's values.
    beside = {index for anchor in anchors for index in request.clause_of(anchor)}
    free -= names_of_others(checked, calls, request) - beside
    for word in () if checked.profile.only_reads else checked.profile.name:
        against = _against_verb(word, checked, request, live) & free
        if against and (said := _overruling(request, polar_words(request, word.senses) & live, against, anchors)):
            checked.find("contradicted", f'The request says "{said}", the opposite of {checked.tool.name}.')
            break
    for traced in (traced for traced in checked.values if traced.is_choice):
        against = _against(traced, request, used) & free - (set() if traced.is_flag else checked.used)
        if against and (said := _overruling(request, traced.indices & live, against, anchors)):
            message = f'The request says "{said}", but {traced.slot} is {traced.value!r}.'
            checked.find("contradicted", message, traced.slot)


def check_degree(checked: CheckedCall, request: Passage) -> None:
    """Neither is "extra large" the option `large`, nor "20%" an amount of 20."""
    shares = [place for place, quantity in request.quantities if quantity.unit and quantity.unit.dimension == "percent"]
    for traced in checked.stated:
        slot, before = traced.slot, [place.start - 1 for place in traced.places]
        is_qualified = all(request.has_class([index], "degree") and index not in checked.used for index in before)
        if slot.options and is_qualified:
            checked.find("out_of_range", f"The request asks for what {slot} does not offer{slot.limits}.", slot)
        is_tally = bool(slot.name) and is_a(slot.name[-1].text, "tally") and not slot.unit
        takes_share = _SHARE.search(f"{slot.description} {checked.tool.name} {checked.tool.description}")
        if is_tally and not (takes_share or traced.is_text) and all(place in shares for place in traced.places):
            checked.find("contradicted", f"The request gives a percentage, but {slot} would be {traced.value}.", slot)


def check_change(checked: CheckedCall, request: Passage) -> None:
    """The 10 of "turn it up by 10" is no value for a tool that sets a level."""
    directions = opposites([UP]) | {UP}
    if checked.profile.vocabulary.isdisjoint(directions | _RELATIVE) and request.matching(directions):
        for traced in (traced for traced in checked.stated if not isinstance(traced.value, str)):
            if all(request.word_at(place.start - 1) == "by" for place in traced.places):
                message = f"The request changes something by {traced.value}, but {traced.slot} would be set to it."
                checked.find("contradicted", message, traced.slot)


def check_verb(checked: CheckedCall, request: Passage, rivals: list[Tool], free: set[int]) -> None:
    """The verb of a call's clause must not undo what its tool does, nor be another tool's."""
    clause = request.clause_of(min(checked.used)) if checked.used else range(len(request.words))
    verbs = [request.words[index] for index in request.content(clause)[:1] if index in free]
    if not verbs or (not checked.used and len(request.clauses) > 1):
        return
    verb, name = verbs[0], checked.tool.name
    if is_a(verb.text, "generic") or verb.senses & checked.profile.vocabulary:
        return
    if is_a(verb.text, "undoing") and _only_creates(checked):
        checked.find("contradicted", f'The request says "{verb.text}", the opposite of {name}.')
        return
    for rival in rivals:
        has_verb = any(stem(word.text) == stem(verb.text) for word in name_words(rival.name)[:1])
        if has_verb and not _could_stand_for(checked, rival, request, free):
            checked.find("contradicted", f'"{verb.text}" asks for {rival.name} rather than {name}.')
            return


def _only_creates(checked: CheckedCall) -> bool:
    has_reverse = any(sense.startswith("!") for sense in checked.profile.vocabulary)
    can_undo = has_reverse or any(traced.is_choice for traced in checked.values)
    return not can_undo and any(is_a(word.text, "creating") for word in name_words(checked.tool.name))


def _could_stand_for(checked: CheckedCall, rival: Tool, request: Passage, free: set[int]) -> bool:
    """The request names the called tool too, or the call is a look-up that may be the first step towards the rival."""
    lacks = any(is_required and key not in checked.arguments for key, is_required in slot_at(rival).keys.items())
    is_first_step = checked.profile.only_reads and (profile(rival).only_reads or lacks)
    telling = senses_of(checked.profile.name) - profile(rival).purpose
    return is_first_step or not free.isdisjoint(request.matching(telling))


def names_of_others(checked: CheckedCall, calls: list[CheckedCall], request: Passage) -> set[int]:
    others = (other for other in calls if other.tool.name != checked.tool.name)
    return request.having(senses_of(other.profile.name) for other in others)


def _anchors(checked: CheckedCall, request: Passage, live: set[int]) -> set[int]:
    """The words for what a call acts on. In "bluetooth on", that is an option itself."""
    values = words_of(traced for traced in checked.stated if not traced.is_choice) & live
    return values or {index for index in checked.used & live if not has_opposite(request.words[index].senses)}


def _against_verb(word: Word, checked: CheckedCall, request: Passage, live: set[int]) -> set[int]:
    """The words for the opposite action. "The item that I added" asks for none, but "keep it locked" does."""
    if word.text.endswith(("ed", "ing", "s")):  # A noun, as in `release_booking`.
        return set()
    against = polar_words(request, opposites(word.senses) - senses_of(checked.profile.name)) - checked.used
    is_kept = request.has_class(live, "keeping")
    return {index for index in against if is_kept or not request.word_at(index).endswith(("ed", "ing"))}


def _against(traced: Traced, request: Passage, used: set[int]) -> set[int]:
    """The words for the other value of a flag, for an option's opposite, or for another option when it has none."""
    if traced.is_flag:
        stated = stated_flags(traced.slot, request) if len(flag_subject(traced.slot)) <= 1 else {}
        return {index for index, said in stated.items() if said != traced.value}
    others = {} if traced.places else named_options(traced.slot, request)
    named = {index for support in others.values() if support.is_exact for index in support.indices}
    return polar_words(request, opposites(senses_of(name_words(traced.value)))) | named - used


def _overruling(request: Passage, agreeing: set[int], against: set[int], anchors: set[int]) -> str:
    """The opposing word in the anchors' clause or, if that clause has no verb, the last one before it."""
    found = []
    for clause in {request.clause_of(index) for index in anchors}:
        start = clause.start if request.has_class(clause, "command", "generic") else 0
        governing = [index for index in agreeing | against if start <= index < clause.stop]
        if not agreeing.isdisjoint(clause) or max(governing, default=None) in agreeing:
            return ""
        found += sorted(governing)[-1:]
    if not found and not agreeing and (not anchors or len(request.clauses) <= 2):
        found = list(against)
    return request.word_at(min(found, default=-1))
