"""Findings about single values."""

import re
from collections.abc import Iterator
from itertools import pairwise

from needle_core.gates.case import Case, finding
from needle_core.gates.grounding import numbers, strings
from needle_core.gates.grounding.tracing import Value
from needle_core.gates.meanings import meaning
from needle_core.gates.slots import Slot
from needle_core.gates.taught import cues_of
from needle_core.text.lexicon import UP, opposites, stem
from needle_core.text.passage import Passage
from needle_core.text.quantities import Quantity
from needle_core.text.units import is_money
from needle_core.types.results import Finding

# How sure a model must be of an option or flag that no word names, if it was trained to leave such values out.
SURE = 0.8

_SHARE = re.compile(r"(?i)percent|%|discount|tip|volume|bright|dim|humid|charg")
_CODE = re.compile(r"[A-Z]{2,5}|[A-Z]\w+/[A-Z]\w+")  # Such as OSL or Europe/Oslo.
_RANGE = re.compile(r"(?i)\s*(?:[-–]|\.\.|to|through|thru)\s*#?")
_WORDS = re.compile(r"[#@]?[A-Z]?[a-z]+(?: [A-Za-z]+)*")
_LIST = re.compile(r"(?:[a-z]+(?: [a-z]+)?, )+[a-z]+(?: [a-z]+)?,? and [a-z ]+")
_DIRECTIONS = opposites([UP]) | {UP}


def check_grounds(case: Case) -> Iterator[Finding]:
    """Every value comes from somewhere, and every required argument has one."""
    for value in case.values:
        slot = value.slot
        is_lacking = value.ground == "empty" and slot.is_required and not (value.value is None and "null" in slot.types)
        if (is_lacking or value.ground == "none" or not value.is_exact) and (stated := _out_of_range(case, slot)):
            yield finding("out_of_range", f"{stated} is not possible for {slot}{slot.limits}.", slot)
        elif is_lacking and not isinstance(slot.path[-1], int):
            yield finding("missing", f"{slot.tool.name} needs a value for {slot.label}{slot.limits}.", slot)
        elif value.ground == "none" and value.is_choice and any(each.wanted for each in case.tokens(value)):
            yield finding("out_of_range", f"The request asks for what {slot} does not offer{slot.limits}.", slot)
        elif value.ground == "partly" or (value.ground == "none" and _may_be_known(value, case)):
            yield finding("inferred", f"{value} takes more than the request's words.", slot)
        elif value.ground == "none" and not is_implied(value, case):
            yield finding("invented", f"Nothing in the conversation gives {value.value!r:.80} for {slot}.", slot)
        for support in (support for support in value.supports if support.doubt):
            yield finding("ambiguous", f"{support.doubt}; {slot} is {value.value}.", slot)
        if "result_prose" in value.sources:  # A page that a tool fetched must not be able to supply a payee.
            yield finding("untrusted", f"{value} appears only in the text of a tool result.", slot)


def check_shapes(case: Case) -> Iterator[Finding]:
    """A word is no id or address, English is no SQL, a day is no place, and a list is not one thing."""
    for value in (value for value in case.values if value.is_text and value.places and not value.record):
        if not case.sources.was_passed(value.slot.key, value.value) and (needed := _needed_shape(value, case)):
            yield finding("missing", f"{value.slot} needs {needed}, not {value.value!r:.80}.", value.slot)


def check_amounts(case: Case) -> Iterator[Finding]:
    """A number that the request states may still be a change, a share or another currency."""
    at = dict(case.request.quantities)
    for call in case.calls:
        names = (*call.meaning.name, *(word for value in call.values for word in value.slot.name))
        takes_change = call.meaning.vocabulary & _DIRECTIONS or any(word.is_a("relative") for word in names)
        has_currency = any("currency" in value.slot.key.lower() for value in call.stated)
        for value in (value for value in call.stated if all(place in at for place in value.places)):
            slot, quantity = value.slot, at[value.places[0]]
            takes_share = slot.unit or _SHARE.search(f"{slot.description} {call.tool.name} {call.tool.description}")
            is_change = all(
                _is_change(case.request, place, not call.meaning.purpose.isdisjoint(("set", "record")))
                for place in value.places
            )
            if is_change and not (value.is_text or takes_change):
                message = f"The request changes something by {value.value}, but {slot} would be set to it."
                yield finding("contradicted", message, slot)
            elif quantity.unit == "percent" and slot.is_for("tally") and not takes_share:
                yield finding("contradicted", f"The request gives a percentage, but {value} is an amount.", slot)
            elif (quantity.unit == "percent" or is_money(quantity.unit)) and slot.counts and not takes_share:
                yield finding("contradicted", f"The request gives an amount, but {value} is a count.", slot)
            elif numbers.has_foreign_currency(quantity, slot) and not has_currency:
                yield finding("unexplained", f"The request gives {quantity.unit}, and {slot} names no currency.", slot)


def check_wholes(case: Case) -> Iterator[Finding]:
    """A number must not be a piece of what was said: the 20 of "1h20", the 6 of "6:45", or the 2 of "my 2 orders"."""
    request = case.request
    sums = [place for place, each in request.quantities if each.unit and len(place) > 2]
    off_the_hour = {place for place, each in request.times if all(reading.minute for reading in each.values)}
    has_minutes = any(value.slot.key.startswith("min") and value.places for value in case.values)
    for value in (value for value in case.values if len(value.places) == 1):
        place, slot = value.places[0], value.slot
        is_piece = not value.is_text and any(
            place.start in each and not case.held.issuperset(request.content(each)) for each in sums
        )
        noun = request.word_at(place.stop)
        is_count = (
            slot.is_for("identifier")
            and noun.endswith("s")
            and stem(noun) in slot.senses
            and len(request.quote(place)) < 3
        )
        if is_piece or is_count or (slot.key == "hour" and place in off_the_hour and not has_minutes):
            yield finding("contradicted", f"{value} is only a part of what the request says.", slot)


def check_ranges(case: Case) -> Iterator[Finding]:
    """ "Tickets 3 to 7" are five, not two."""
    request = case.request
    stated = sorted((value for value in case.values if value.places), key=lambda value: value.places[0].start)
    for low, high in pairwise(stated):
        between = request.text[request.extent(low.places[0])[1] : request.extent(high.places[0])[0]]
        is_one_argument = (low.slot.tool, low.slot.key) == (high.slot.tool, high.slot.key)
        takes_range = not low.slot.senses.isdisjoint(("rang", "interv", "bound"))
        if is_one_argument and not takes_range and _RANGE.fullmatch(between) and str(low.value)[-1].isdigit():
            yield finding("unexplained", f"{low.slot} takes only the ends of a range.", low.slot)


def is_implied(value: Value, case: Case) -> bool:
    """An option that no word names, from a model that would have left it out had it been in doubt.

    A tuned model is always sure, so a value that its examples always had words for needs one of them.
    """
    cues = cues_of(value.value, value.slot, case.tracer.taught)
    is_custom = cues == [] and isinstance(value.value, str)
    chances = [token.probability for token in case.tokens(value)] or [case.answer.confidence or 0.0]
    is_sure = (case.family.declines_to_guess or is_custom) and not cues and min(chances) >= SURE
    return (value.is_choice or is_custom) and (case.extracting or is_sure)


def spare_quantities(case: Case) -> list[Quantity]:
    """The numbers that no value holds, and that are no part of a day or a time."""
    request = case.request
    taken = case.held.union(*(place for place, _ in (*request.dates, *request.times) if len(place) > 1))
    return [each for place, each in request.quantities if taken.isdisjoint(place) and not each.is_vague]


def _out_of_range(case: Case, slot: Slot) -> str:
    """A stated number that nothing uses and this argument cannot take, if there is one."""
    for quantity in spare_quantities(case) if slot.types & {"integer", "number"} else ():
        if (amounts := numbers.amounts(quantity, slot)) and not any(map(slot.allows, amounts)):
            return f"{amounts[0]:g}"
    return ""


def _may_be_known(value: Value, case: Case) -> bool:
    """A code, when the request has a name that it may stand for."""
    request = case.request
    names = (at for at in range(1, len(request.words)) if request.is_capitalised(at) and request.words[at].is_content)
    return value.is_text and bool(_CODE.fullmatch(value.value)) and any(at not in case.held for at in names)


def _needed_shape(value: Value, case: Case) -> str:
    request, slot, place = case.request, value.slot, value.places[0]
    if shape := strings.shape_of(slot):
        return "" if shape.pattern.search(value.value) else shape.name
    if request.word_at(place.start - 1) == "id" or any(place.start in each for each in request.quotations):
        return ""
    if slot.is_for("identifier") and "name" not in slot.description.lower() and _WORDS.fullmatch(value.value):
        return "an id"
    is_day = any(place == other and not day.is_period for other, day in request.dates)
    if is_day and slot.is_for("entity") and not slot.is_for("identifier") and slot.name[-1].text != "name":
        return "a name"
    if not (slot.is_for("free_text") or slot.key.endswith("s")) and _LIST.fullmatch(value.value):
        return "one thing"
    if len(place) == 1 and request.is_a(place.start, "universal") and slot.is_for("item"):
        return "one thing"
    if len(place) <= 2 and request.word_at(place[-1]) in ("on", "off") and slot.is_for("free_text", "item"):
        return "a thing"
    is_command = place.start == 0 and len(place) > 1 and request.is_a(0, "acting", "asking", "light_verb")
    return "what follows the command" if is_command and meaning(slot.tool).acts and slot.key != "command" else ""


def _is_change(request: Passage, place: range, is_level: bool) -> bool:
    """As in "up by 10", "3 degrees warmer" and "down 2", but not "down to 2" or "pick up 3"."""
    directions = request.matching(_DIRECTIONS).intersection(request.clause_of(place.start))
    before = request.word_at(place.start - 1)
    if before in ("by", "another") or (before, request.word_at(place.stop)) == ("add", "to"):
        return bool(directions) or is_level
    leads = is_level and place.start - 1 in directions and request.word_at(place.stop) != "to"
    follows = place.stop in directions or (place.stop + 1 in directions and not request.is_a(place.stop, "finite"))
    return leads or (before not in ("to", "at") and follows)
